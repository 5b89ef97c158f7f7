/* Counts a source's events over time. */
#include "clients/etwctl/dashboard/views/event_scan.h"
#include "clients/etwctl/dashboard/views/views.h"

struct overview {
    struct time_columns columns;
    uint64_t all[VIEW_MAX_COLUMNS], matched[VIEW_MAX_COLUMNS];
    uint64_t selected; /* those that match, and are in the range */
};

/* With no filter, a chunk that is no longer than a column needs no decoding: its count is exact,
 * and only its place in the picture is rough. False: it must be decoded. */
static bool count_whole(struct overview *overview, const struct event_scan *scan)
{
    const struct chunk_summary *chunk = &scan->summary;
    const struct time_columns *columns = &overview->columns;
    struct time_window range = scan->view->window;
    int64_t length_ns = ticks_between(chunk->from_utc_ns, chunk->until_utc_ns);
    bool is_inside = time_window_holds(range, chunk->from_utc_ns) &&
                     time_window_holds(range, chunk->until_utc_ns);
    if (scan->filter_count || length_ns > columns->column_ns ||
        (!is_inside && time_window_touches(range, chunk->from_utc_ns, chunk->until_utc_ns)))
        return false;
    size_t first = time_column_of(columns, chunk->from_utc_ns);
    size_t last = time_column_of(columns, chunk->until_utc_ns);
    int64_t last_utc_ns = columns->window.from_utc_ns + (int64_t)last * columns->column_ns;
    double late_share =
        first == last ? 0 : (double)(chunk->until_utc_ns - last_utc_ns) / (double)length_ns;
    uint64_t late = (uint64_t)(late_share * chunk->rows);
    overview->all[first] += chunk->rows - late;
    overview->all[last] += late;
    overview->selected += is_inside ? chunk->rows : 0;
    return true;
}

static void count_each(struct overview *overview, struct event_scan *scan)
{
    for (size_t i = 0; i < scan->count; i++) {
        int64_t utc_ns = event_scan_utc_ns(scan, i);
        size_t column = time_column_of(&overview->columns, utc_ns);
        bool matches = event_scan_selects(scan, i);
        overview->all[column] += time_window_holds(scan->plan.window, utc_ns);
        overview->matched[column] += matches;
        overview->selected += matches && time_window_holds(scan->view->window, utc_ns);
    }
}

static bool count_events(struct overview *overview, struct event_scan *scan, struct error *err)
{
    while (event_scan_next(scan)) {
        if (scan->summary.is_gap || count_whole(overview, scan))
            continue;
        if (!event_scan_load(scan, err))
            return false;
        count_each(overview, scan);
    }
    struct view_request *view = scan->view;
    view_open_answer(view);
    mutex_lock(&view->source->mutex);
    view_write_columns(view, &overview->columns);
    mutex_unlock(&view->source->mutex);
    view_write_numbers(view, "all", overview->all, overview->columns.count);
    if (scan->filter_count)
        view_write_numbers(view, "matched", overview->matched, overview->columns.count);
    json_unsigned(&view->json, "selected", overview->selected);
    event_scan_write_warning(scan);
    return true;
}

bool view_overview(struct view_request *view, struct error *err)
{
    struct viewed_source *source = view->source;
    mutex_lock(&source->mutex);
    struct time_window shown = viewed_source_shown(source);
    struct scan_plan plan = {source->window, 0, event_store_end_row(source->store)};
    mutex_unlock(&source->mutex);
    if (time_window_is_empty(shown))
        shown = (struct time_window){0, 1};
    struct overview *overview = calloc(1, sizeof *overview);
    struct event_scan scan;
    bool ok = event_scan_begin(&scan, view, plan, err) && (overview || fail_no_memory(err)) &&
              view_columns(view, shown, 1, &overview->columns, err) &&
              count_events(overview, &scan, err);
    event_scan_release(&scan);
    free(overview);
    return ok;
}
