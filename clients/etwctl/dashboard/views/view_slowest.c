/* Finds the slowest operations. It takes the chunks by their longest, so it can stop at the first
 * that has none slow enough. */
#include "clients/etwctl/dashboard/views/event_scan.h"
#include "clients/etwctl/dashboard/views/views.h"

#define SLOWEST_ROWS 50

struct slowest {
    struct chunk_summary *chunks;
    size_t chunk_count, chunk_capacity;
    size_t count;
    struct slow_operation {
        int64_t duration_ns;
        uint64_t row;
        const struct chunk_summary *chunk;
    } operations[SLOWEST_ROWS + 1]; /* the extra one is that which drops out */
};

static int compare_longest(const void *left, const void *right)
{
    const struct chunk_summary *a = left, *b = right;
    int order = larger_first((uint64_t)a->longest_ns, (uint64_t)b->longest_ns);
    return order ? order : larger_first(b->first_row, a->first_row);
}

/* False: out of memory. */
static bool list_chunks(struct slowest *slowest, struct event_scan *scan)
{
    while (event_scan_next(scan)) {
        if (scan->summary.longest_ns < 0)
            continue;
        if (!array_reserve(&slowest->chunks, &slowest->chunk_capacity, slowest->chunk_count + 1,
                           sizeof *slowest->chunks))
            return false;
        slowest->chunks[slowest->chunk_count++] = scan->summary;
    }
    if (slowest->chunks)
        qsort(slowest->chunks, slowest->chunk_count, sizeof *slowest->chunks, compare_longest);
    return true;
}

/* On a tie the earlier comes first, as in the report. */
static bool is_slower(struct slow_operation a, struct slow_operation b)
{
    return a.duration_ns > b.duration_ns || (a.duration_ns == b.duration_ns && a.row < b.row);
}

static bool would_rank(const struct slowest *slowest, struct slow_operation operation)
{
    return slowest->count < SLOWEST_ROWS ||
           is_slower(operation, slowest->operations[SLOWEST_ROWS - 1]);
}

static void rank_chunk(struct slowest *slowest, struct event_scan *scan,
                       const struct chunk_summary *chunk)
{
    for (size_t i = 0; i < scan->count; i++) {
        const struct event *event = &scan->chunk.batch->events[i];
        struct slow_operation operation = {event->duration_ns, chunk->first_row + i, chunk};
        if (!is_timed_operation(event) || !would_rank(slowest, operation) ||
            !event_scan_selects(scan, i))
            continue;
        size_t at = slowest->count;
        for (; at > 0 && is_slower(operation, slowest->operations[at - 1]); at--)
            slowest->operations[at] = slowest->operations[at - 1];
        slowest->operations[at] = operation;
        slowest->count = MIN(slowest->count + 1, SLOWEST_ROWS);
    }
}

static bool find_slowest(struct slowest *slowest, struct event_scan *scan, struct error *err)
{
    for (size_t i = 0; i < slowest->chunk_count; i++) {
        const struct chunk_summary *chunk = &slowest->chunks[i];
        if (!would_rank(slowest, (struct slow_operation){chunk->longest_ns, chunk->first_row}))
            break;
        scan->summary = *chunk;
        scan->share = (double)i / (double)slowest->chunk_count;
        if (!event_scan_load(scan, err))
            return false;
        rank_chunk(slowest, scan, chunk);
    }
    return true;
}

static bool write_slowest(const struct slowest *slowest, struct event_scan *scan, struct error *err)
{
    for (size_t i = 0; i < slowest->count; i++) {
        const struct slow_operation *operation = &slowest->operations[i];
        scan->summary = *operation->chunk;
        if (!event_scan_load(scan, err))
            return false;
        if (scan->count)
            event_scan_write_row(scan, operation->row - operation->chunk->first_row);
    }
    view_open_answer(scan->view);
    return true;
}

bool view_slowest(struct view_request *view, struct error *err)
{
    struct slowest slowest = {0};
    struct event_scan scan;
    bool ok = event_scan_begin(&scan, view, SCAN_OF(view->window), err) &&
              (list_chunks(&slowest, &scan) || fail_no_memory(err)) &&
              find_slowest(&slowest, &scan, err) && write_slowest(&slowest, &scan, err);
    event_scan_release(&scan);
    free(slowest.chunks);
    return ok;
}
