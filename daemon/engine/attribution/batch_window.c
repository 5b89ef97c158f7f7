#include "daemon/engine/attribution/batch_window.h"

#include <stdlib.h>

void window_init(struct batch_window *window, struct catalog *catalog,
                 const struct timebase *timebase)
{
    memset(window, 0, sizeof *window);
    window->catalog = catalog;
    window->timebase = *timebase;
    window->watermark_ticks = INT64_MIN;
    window->complete_ticks = INT64_MAX;
    window->oldest = window->next = 1;
}

/* Frees unused capacity. A history is charged for each batch's capacity, and a quiet session makes
 * many nearly empty batches. */
static struct batch *shrink(struct batch *batch)
{
    if (batch->count > batch->capacity / 2 || atomic_load(&batch->holders) > 1)
        return batch;
    batch->capacity = batch->count;
    struct batch *smaller = realloc(batch, sizeof *batch + batch->count * sizeof batch->events[0]);
    return smaller ? smaller : batch;
}

static void add_pending_gap(struct batch_window *window, const struct gap *gap)
{
    if (gap->stage != GAP_NONE)
        gap_merge(&window->pending, gap);
}

static void make_ready(struct batch_window *window, struct batch *batch)
{
    if (window->ready_count < READY_MAX_BATCHES) {
        window->ready[(window->ready_first + window->ready_count++) % READY_MAX_BATCHES] =
            shrink(batch);
        return;
    }
    if (batch->count)
        add_pending_gap(window, &(struct gap){GAP_DAEMON, batch->count, 0, batch->events[0].ticks,
                                              batch->events[batch->count - 1].ticks});
    add_pending_gap(window, &batch->gap);
    batch_drop(batch);
}

static void release_oldest(struct batch_window *window)
{
    struct held_batch *held = window->held[window->oldest++ % WINDOW_MAX_BATCHES];
    make_ready(window, held->batch);
    table_release(&held->modules);
    window->spare[window->spare_count++] = held;
}

void window_release(struct batch_window *window)
{
    while (window->oldest < window->next)
        release_oldest(window);
    while (window->ready_count)
        batch_drop(window_take(window));
    while (window->spare_count)
        free(window->spare[--window->spare_count]);
}

struct held_batch *window_open(struct batch_window *window)
{
    if (window->open)
        return window->open;
    struct batch *batch = batch_create(window->catalog, &window->timebase, BATCH_EVENTS);
    if (batch && !window_open_with(window, batch))
        batch_drop(batch);
    return window->open;
}

struct held_batch *window_open_with(struct batch_window *window, struct batch *batch)
{
    if (!window->spare_count) {
        window->spare[0] = calloc(1, sizeof *window->spare[0]);
        if (!window->spare[0])
            return NULL;
        window->spare_count++;
    }
    batch->timebase = window->timebase;
    batch->watermark_ticks = window->watermark_ticks;
    batch->origins = window->origins;
    batch->origin_count = window->origin_count;
    batch->gap = window->pending;
    batch->gap_origin = window->pending_origin;
    window->pending = (struct gap){0};
    window->pending_origin = NULL;
    window->is_timebase_new = false;

    struct held_batch *held = window->spare[--window->spare_count];
    held->batch = batch;
    held->number = window->next++;
    held->first_event = window->event_count;
    held->unsure_ticks = INT64_MIN;
    window->held[held->number % WINDOW_MAX_BATCHES] = held;
    return window->open = held;
}

void window_close(struct batch_window *window, int64_t until_ticks)
{
    window->open->until_ticks = until_ticks;
    window->event_count += window->open->batch->count;
    window->open = NULL;

    size_t bytes = 0;
    for (uint64_t number = window->oldest; number < window->next; number++)
        bytes += batch_bytes(window_batch(window, number)->batch);
    while (window->next - window->oldest == WINDOW_MAX_BATCHES || bytes > WINDOW_MAX_BYTES) {
        bytes -= batch_bytes(window_batch(window, window->oldest)->batch);
        release_oldest(window);
    }
}

static bool is_waiting(const struct batch_window *window, uint64_t number, int64_t ticks)
{
    const struct held_batch *held = window_batch(window, number);
    return held->until_ticks >= ticks || held->unsure_ticks > window->complete_ticks;
}

void window_advance(struct batch_window *window, int64_t ticks, size_t kept)
{
    size_t staying = kept + (window->open != NULL);
    while (window->next - window->oldest > staying && !is_waiting(window, window->oldest, ticks))
        release_oldest(window);
}

void window_flush(struct batch_window *window, int64_t watermark_ticks)
{
    bool must_tell = watermark_ticks > window->watermark_ticks && window->oldest == window->next;
    window->watermark_ticks = MAX(window->watermark_ticks, watermark_ticks);
    if ((must_tell || window->is_timebase_new || window->pending.stage != GAP_NONE) &&
        window_open(window))
        window_close(window, INT64_MIN);
    if (window->oldest < window->next)
        window_batch(window, window->next - 1)->batch->watermark_ticks = window->watermark_ticks;
    while (window->oldest < window->next)
        release_oldest(window);
}

void window_flush_until(struct batch_window *window, int64_t ticks, int64_t watermark_ticks)
{
    uint64_t staying = window->oldest;
    while (staying < window->next && !is_waiting(window, staying, ticks))
        staying++;
    if (staying == window->next) {
        window_flush(window, watermark_ticks);
        return;
    }
    if (staying == window->oldest)
        return;
    for (uint64_t number = staying; number < window->next; number++) {
        const struct batch *batch = window_batch(window, number)->batch;
        if (batch->count)
            watermark_ticks = MIN(watermark_ticks, batch->events[0].ticks);
    }
    window->watermark_ticks = MAX(window->watermark_ticks, watermark_ticks);
    for (uint64_t number = staying - 1; number < window->next; number++)
        window_batch(window, number)->batch->watermark_ticks = window->watermark_ticks;
    while (window->oldest < staying)
        release_oldest(window);
}

void window_add_gap(struct batch_window *window, const struct gap *gap, const struct origin *origin)
{
    bool is_another = window->pending.stage != gap->stage || window->pending_origin != origin;
    if (window->pending.stage != GAP_NONE && is_another && window_open(window))
        window_close(window, INT64_MIN);
    add_pending_gap(window, gap);
    window->pending_origin = origin;
}

struct batch *window_take(struct batch_window *window)
{
    if (!window->ready_count)
        return NULL;
    struct batch *batch = window->ready[window->ready_first];
    window->ready_first = (window->ready_first + 1) % READY_MAX_BATCHES;
    window->ready_count--;
    return batch;
}
