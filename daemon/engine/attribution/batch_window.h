/* The pipeline's output queue of batches. A batch is first open and being filled, then held back
 * because a stack or a late Start event may still arrive for its events, and finally ready to be
 * taken. Part of a pipeline, and used on its thread. */
#pragma once
#include "proto/common/base/table.h"
#include "proto/event/batch.h"

#define WINDOW_MAX_BATCHES 64
#define WINDOW_MAX_BYTES (16 * MIB)
#define WINDOW_MIN_EVENTS 512 /* an event is held until this many more have followed it */
#define READY_MAX_BATCHES 4096
#define BATCH_FULL_BYTES MIB

enum stack_half { HALF_KERNEL = 1, HALF_USER = 2, HALF_BOTH = 3 };

/* The state that stacks.c keeps for each event, to attach its stack later. */
struct stack_mark {
    uint32_t tid;    /* of the thread that logged it, as far as that is known */
    uint16_t halves; /* the stack halves that the event has, or cannot get */
    bool is_late;    /* the event is out of time order */
    /* Distance back to the thread's previous event that awaits a user half, or 0. */
    uint32_t previous;
};

struct held_batch {
    struct batch *batch;
    uint64_t number;      /* from 1 */
    uint64_t first_event; /* the number of events in all batches before it */
    int64_t until_ticks;  /* held until this time, because a stack may still arrive */
    int64_t unsure_ticks; /* of its last event whose subject had ended; or INT64_MIN */
    struct table modules; /* the modules and methods copied into the batch, by their entries */
    struct stack_mark marks[BATCH_EVENTS];
    uint64_t match_ids[BATCH_EVENTS]; /* set only for a provider's event with half a stack */
};

struct batch_window {
    struct catalog *catalog;      /* borrowed */
    const struct origin *origins; /* in the catalog's arena */
    size_t origin_count;
    struct timebase timebase;
    bool is_timebase_new;
    int64_t watermark_ticks;
    int64_t complete_ticks;              /* every Start event before this time has arrived */
    struct gap pending;                  /* a gap that is not yet in any batch */
    const struct origin *pending_origin; /* its file, if it is of only one; or NULL */

    struct held_batch *open; /* the newest, if it still takes events; or NULL */
    uint64_t oldest;         /* the numbers from `oldest` up to `next` are held */
    uint64_t next;
    uint64_t event_count; /* of all closed batches */
    struct held_batch *held[WINDOW_MAX_BATCHES];
    struct held_batch *spare[WINDOW_MAX_BATCHES];
    size_t spare_count;

    size_t ready_first;
    size_t ready_count;
    struct batch *ready[READY_MAX_BATCHES];
};

void window_init(struct batch_window *window, struct catalog *catalog,
                 const struct timebase *timebase);
void window_release(struct batch_window *window);

/* Begins a batch, if none is open. NULL: out of memory. */
struct held_batch *window_open(struct batch_window *window);
/* The same with the caller's empty batch, which it takes on success. None may be open. */
struct held_batch *window_open_with(struct batch_window *window, struct batch *batch);

/* Ends the open batch, and holds it at least until `until_ticks` if there is room. */
void window_close(struct batch_window *window, int64_t until_ticks);
/* Marks as ready the closed batches that wait for nothing after `ticks`, except the newest
 * `kept`. */
void window_advance(struct batch_window *window, int64_t ticks, size_t kept);
/* Marks all batches as ready. None may be open. */
void window_flush(struct batch_window *window, int64_t watermark_ticks);
/* Marks as ready the batches that wait for nothing after `ticks`. If that is all of them, this is
 * the same as window_flush. None may be open. */
void window_flush_until(struct batch_window *window, int64_t ticks, int64_t watermark_ticks);
/* Puts a gap at the start of the next batch. None may be open. */
void window_add_gap(struct batch_window *window, const struct gap *gap,
                    const struct origin *origin);
struct batch *window_take(struct batch_window *window);

/* The batch of that number, or NULL if it is not held. */
static inline struct held_batch *window_batch(const struct batch_window *window, uint64_t number)
{
    return number >= window->oldest && number < window->next
               ? window->held[number % WINDOW_MAX_BATCHES]
               : NULL;
}

/* An event's place is its sequence number in the window. It rises with each event, and is never
 * 0. */
static inline uint64_t place_of(const struct held_batch *held, size_t index)
{
    return held->number * BATCH_EVENTS + index;
}
