/* A batch: the reference-counted unit in which events pass through etwd. It has an optional notice,
 * an optional gap, and then events in order. One thread fills it. From then on it is immutable, but
 * for deferred fields, and any thread may hold, read and drop it. */
#pragma once
#include "proto/event/event.h"
#include "proto/event/timebase.h"

#include <stdatomic.h>

#define BATCH_EVENTS 1024 /* the target size, at which a batch fits in a core's cache */
#define COUNT_UNKNOWN UINT64_MAX

/* These values are sent on the wire; do not renumber them. */
enum gap_stage {
    GAP_NONE = 0,
    GAP_SOURCE = 1,     /* the kernel lost it, a file is damaged, or the session was down */
    GAP_DAEMON = 2,     /* etwd could not keep up */
    GAP_SUBSCRIBER = 3, /* the subscriber's queue was full */
};

struct gap {
    enum gap_stage stage;
    uint64_t events;  /* or COUNT_UNKNOWN */
    uint64_t buffers; /* whole buffers lost, whose events are not in `events`; or 0 */
    int64_t from_ticks;
    int64_t until_ticks;
    /* It is a count for a whole trace, which does not say when the events were lost. */
    bool is_unplaced;
};

struct batch {
    atomic_size_t holders;
    struct catalog *catalog;
    struct arena arena;   /* for all that the batch and its events point to */
    struct batch *parent; /* held, if the events point into another batch too; or NULL */
    size_t
        borrowed_bytes; /* its share of that one's memory, and the most that `late_arena` takes */
    /* If some events' fields are deferred, the lock for decoding them; otherwise NULL. */
    struct mutex *deferred;
    struct arena late_arena; /* for those fields */
    struct timebase timebase;
    const char *notice;           /* a human-readable warning, or NULL */
    const char *host;             /* the machine that forwarded it, or NULL */
    const struct origin *origins; /* includes all its events' origins; empty if unknown */
    size_t origin_count;
    struct gap gap;
    const struct origin *gap_origin; /* of the one file that has the gap; or NULL */
    bool
        changes_threads; /* another thread than the one that filled it may be the last to read it */
    atomic_bool is_recycled; /* a batch_recycler holds it too */
    bool is_state;           /* the events describe what already existed when the reader joined */
    int64_t watermark_ticks; /* no later batch has an earlier event; INT64_MIN if not known */
    /* For each event, how many events later the two records are that gave it its stack; 0 for none.
     * NULL if there are none, or the source was not asked to say. */
    uint32_t (*stack_records)[2];
    struct batch_index *_Atomic index; /* or NULL; see batch_index.h */
    size_t count;
    size_t capacity;
    struct event events[];
};

/* Takes a reference to `catalog`. NULL: out of memory. */
struct batch *batch_create(struct catalog *catalog, const struct timebase *timebase,
                           size_t capacity);
struct batch *batch_hold(struct batch *batch); /* returns it */
void batch_drop(struct batch *batch);          /* accepts NULL */
size_t batch_bytes(const struct batch *batch);
/* It is made on first use, once the batch is immutable. NULL: out of memory. */
struct batch_index *batch_get_index(struct batch *batch);

#define RECYCLED_BATCHES 20

/* Keeps the batches that it has made, and reuses each once all others have dropped it. In a fast
 * stream, malloc would otherwise return their pages to the OS and fault them in again. A zeroed
 * struct is empty. One thread at a time. */
struct batch_recycler {
    struct batch *batches[RECYCLED_BATCHES];
    size_t next; /* to replace */
};

void batch_recycler_release(struct batch_recycler *recycler);
/* As batch_create. */
struct batch *batch_recycler_take(struct batch_recycler *recycler, struct catalog *catalog,
                                  const struct timebase *timebase, size_t capacity);

/* The notice that ends a snapshot starts with this, and then a duration. */
#define COVERAGE_NOTICE "the snapshot covers "
#define COVERAGE_OF_NO_RUN COVERAGE_NOTICE "no time, since the session has not run"
#define COVERAGE_CAUSE "; " /* then, if a trigger saved it, which one and on what values */

/* The notice of a file that ends early has this, and then the time and " on", or "the start". */
#define CUT_NOTICE "; events may be missing from "

bool notice_is_coverage(const char *notice);
/* The batch's notice, unless it only says what time a snapshot covers; and the reverse. */
const char *batch_warning(const struct batch *batch);
const char *batch_coverage(const struct batch *batch);

const char *gap_stage_name(enum gap_stage stage);
/* Widens `gap`, which may be empty, to cover `more` of the same stage. */
void gap_merge(struct gap *gap, const struct gap *more);
