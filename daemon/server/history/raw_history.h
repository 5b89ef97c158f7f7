/* A ring buffer of a live session's raw records, for snapshots as .etl. When a record is evicted
 * that still describes a process, an image, a name or a schema, it stays as context. Both together
 * are bounded in bytes. The session thread appends and never waits for a reader. */
#pragma once
#include "daemon/engine/etl/logfile_header.h"
#include "daemon/live/live.h"

struct raw_history;

struct raw_history *raw_history_create(uint64_t capacity_bytes);   /* NULL: out of memory */
struct raw_history *raw_history_hold(struct raw_history *history); /* returns it; any thread */
void raw_history_drop(struct raw_history *history);                /* accepts NULL; any thread */

/* For the session's thread. Readers see what the tap was given after the next flush. */
struct record_tap *raw_history_tap(struct raw_history *history);
void raw_history_flush(struct raw_history *history);
/* Call it before a source opens. The time since the last one closed becomes a gap. */
void raw_history_begin_source(struct raw_history *history);

struct raw_extent {
    uint64_t bytes;
    int64_t from_ticks; /* the ring is complete from this time; INT64_MIN if nothing was evicted */
    bool has_lost_context; /* some was forgotten for lack of room */
};

/* The rest is for any thread. */
struct raw_extent raw_history_extent(struct raw_history *history);

/* A reader starts with the context, and goes on through the ring. What it has not reached is kept
 * for it, up to twice the capacity. */
struct raw_reader;

struct raw_reader *raw_reader_create(struct raw_history *history); /* NULL: out of memory */
void raw_reader_destroy(struct raw_reader *reader);                /* accepts NULL */

enum raw_item { RAW_NOTHING, RAW_RECORD, RAW_GAP };

/* The record lasts until the next call. RAW_NOTHING: there is no more for now. */
enum raw_item raw_reader_next(struct raw_reader *reader, struct record *record, struct gap *gap);
/* The time of the earliest record that the reader may get; INT64_MAX if there is none so far. */
int64_t raw_reader_first_ticks(struct raw_reader *reader);
/* The `fixed_part` of the session's logfile header; zeros if ETW has delivered none. */
void raw_reader_copy_header(struct raw_reader *reader, uint8_t fixed_part[LOGFILE_FIXED_BYTES]);
