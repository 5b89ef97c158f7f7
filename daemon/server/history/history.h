/* A ring buffer of a session's recent events, encoded, and bounded in bytes. The session thread
 * appends and never waits. Readers follow with cursors at their own pace, on any thread. Times are
 * on the scale of timebase_now_ns. */
#pragma once
#include "daemon/server/pool/budget.h"
#include "proto/common/base/error.h"
#include "proto/event/batch.h"

struct history;

/* Entries that a reader has not reached are kept for it, up to twice the capacity and as far as its
 * budget allows. NULL: out of memory. */
struct history *history_create(uint64_t capacity_bytes);
struct history *history_hold(struct history *history); /* returns it; any thread */
void history_drop(struct history *history);            /* accepts NULL; any thread */

/* For the session's thread. Readers see what was appended after the next flush. */
void history_append(struct history *history, const struct batch *batch);
void history_flush(struct history *history);
void history_clear(struct history *history); /* for a replay whose timestamps restart */

struct history_extent {
    uint64_t bytes;
    int64_t start_ns; /* when it began */
    int64_t from_ns;  /* the history is complete from this time */
    int64_t until_ns; /* the latest that the source has reached */
    bool has_evicted; /* older entries have been evicted */
    bool is_empty;    /* nothing has been appended, so the times mean nothing */
    uint64_t clears;  /* the number of calls of history_clear */
    struct timebase timebase;
};

struct history_extent history_extent(struct history *history); /* any thread */

/* A reader's position. The members are private to history.c. */
struct history_cursor {
    struct history_cursor *next;
    struct history_entry *entry; /* the next to read; NULL at the end */
    uint64_t position;           /* the number of that entry */
    uint64_t seen_flushes;
    struct gap overtaken;
    struct charge kept; /* what the history holds only for this reader */
};

/* Any thread. It starts a little before `from_ns`, or else as early as it can. */
void history_attach(struct history *history, struct history_cursor *cursor, int64_t from_ns,
                    struct budget *budget);
void history_detach(struct history *history, struct history_cursor *cursor);
/* The gap that the reader has missed, and that history_read has not returned yet. */
struct gap history_unreported_gap(struct history *history, const struct history_cursor *cursor);

/* The number that the next entry will have. */
uint64_t history_end(struct history *history);

/* The next batch before the entry numbered `end`. The caller may change the batch, and must drop
 * it. At the end of the ring, returns a batch with only a watermark if that has moved, and then
 * NULL. The batch has a gap if unread entries were evicted, or memory ran out. */
struct batch *history_read(struct history *history, struct history_cursor *cursor, uint64_t end);
