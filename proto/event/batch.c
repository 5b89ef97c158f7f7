#include "proto/event/batch.h"
#include "proto/event/batch_index.h"

#include <stdlib.h>

#define RECYCLED_MAX_BYTES MIB /* of a batch's arena */

static void begin(struct batch *batch, struct catalog *catalog, const struct timebase *timebase,
                  size_t capacity, struct arena arena)
{
    *batch = (struct batch){
        .holders = 1,
        .catalog = catalog,
        .arena = arena,
        .timebase = *timebase,
        .watermark_ticks = INT64_MIN,
        .capacity = capacity,
    };
}

struct batch *batch_create(struct catalog *catalog, const struct timebase *timebase,
                           size_t capacity)
{
    struct batch *batch = malloc(sizeof *batch + capacity * sizeof batch->events[0]);
    if (batch)
        begin(batch, catalog_hold(catalog), timebase, capacity, (struct arena){0});
    return batch;
}

/* Empties a batch that no one else holds, and keeps its memory. */
static void recycle(struct batch *batch, struct catalog *catalog, const struct timebase *timebase)
{
    catalog_hold(catalog);
    catalog_drop(batch->catalog);
    batch_drop(batch->parent);
    batch_index_destroy(batch->index);
    arena_release(&batch->late_arena);
    arena_recycle(&batch->arena);
    begin(batch, catalog, timebase, batch->capacity, batch->arena);
}

/* The flag is cleared first, so that no one takes a reader's reference for the recycler's. */
static void forget(struct batch *batch)
{
    if (batch)
        atomic_store(&batch->is_recycled, false);
    batch_drop(batch);
}

void batch_recycler_release(struct batch_recycler *recycler)
{
    for (size_t i = 0; i < RECYCLED_BATCHES; i++)
        forget(recycler->batches[i]);
    *recycler = (struct batch_recycler){0};
}

struct batch *batch_recycler_take(struct batch_recycler *recycler, struct catalog *catalog,
                                  const struct timebase *timebase, size_t capacity)
{
    struct batch **place = NULL;
    for (size_t i = 0; !place && i < RECYCLED_BATCHES; i++)
        if (!recycler->batches[i] || atomic_load(&recycler->batches[i]->holders) == 1)
            place = &recycler->batches[i];
    if (place && *place && (*place)->capacity >= capacity &&
        (*place)->arena.bytes <= RECYCLED_MAX_BYTES) {
        recycle(*place, catalog, timebase);
    } else {
        place = place ? place : &recycler->batches[recycler->next++ % RECYCLED_BATCHES];
        forget(*place);
        if (!(*place = batch_create(catalog, timebase, capacity)))
            return NULL;
    }
    atomic_store(&(*place)->is_recycled, true);
    return batch_hold(*place);
}

struct batch *batch_hold(struct batch *batch)
{
    atomic_fetch_add(&batch->holders, 1);
    return batch;
}

/* The memory will be filled again by the thread that first did. Where processors share no cache,
 * each of its stores would wait for the reader's copy of that line to be invalidated, which takes
 * several times as long as the decoding. Overwriting it all at once takes those copies away for
 * almost nothing. */
static void overwrite_if_last(struct batch *batch)
{
    size_t holders = batch->changes_threads ? atomic_load(&batch->holders) : 0;
    if (holders != 1U + atomic_load(&batch->is_recycled)) /* in this order; see `forget` */
        return;
    memset(batch->events, 0, batch->count * sizeof batch->events[0]);
    arena_overwrite(&batch->arena);
}

void batch_drop(struct batch *batch)
{
    if (batch)
        overwrite_if_last(batch);
    if (!batch || atomic_fetch_sub(&batch->holders, 1) > 1)
        return;
    batch_drop(batch->parent);
    batch_index_destroy(batch->index);
    arena_release(&batch->late_arena);
    arena_release(&batch->arena);
    catalog_drop(batch->catalog);
    free(batch);
}

size_t batch_bytes(const struct batch *batch)
{
    return sizeof *batch + batch->capacity * sizeof batch->events[0] + batch->arena.bytes +
           batch->borrowed_bytes;
}

bool notice_is_coverage(const char *notice)
{
    size_t size = strlen(COVERAGE_NOTICE);
    return strncmp(notice, COVERAGE_NOTICE, size) == 0 && notice[size] >= '0' &&
           notice[size] <= '9';
}

const char *batch_coverage(const struct batch *batch)
{
    return batch->notice && notice_is_coverage(batch->notice) ? batch->notice : NULL;
}

const char *batch_warning(const struct batch *batch)
{
    return batch_coverage(batch) ? NULL : batch->notice;
}

struct batch_index *batch_get_index(struct batch *batch)
{
    struct batch_index *index = atomic_load(&batch->index);
    if (index)
        return index;
    struct batch_index *made = batch_index_create(batch->events, batch->count);
    if (!made || atomic_compare_exchange_strong(&batch->index, &index, made))
        return made;
    batch_index_destroy(made); /* another thread was first */
    return index;
}

const char *gap_stage_name(enum gap_stage stage)
{
    return stage == GAP_SUBSCRIBER ? "subscriber" : stage == GAP_DAEMON ? "daemon" : "source";
}

void gap_merge(struct gap *gap, const struct gap *more)
{
    if (gap->stage == GAP_NONE) {
        *gap = *more;
        return;
    }
    if (__builtin_add_overflow(gap->events, more->events, &gap->events))
        gap->events = COUNT_UNKNOWN;
    gap->buffers += more->buffers;
    gap->is_unplaced |= more->is_unplaced;
    gap->from_ticks = MIN(gap->from_ticks, more->from_ticks);
    gap->until_ticks = MAX(gap->until_ticks, more->until_ticks);
}
