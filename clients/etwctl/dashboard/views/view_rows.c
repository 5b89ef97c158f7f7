/* A page of the list of events. */
#include "clients/etwctl/dashboard/views/event_scan.h"
#include "clients/etwctl/dashboard/views/views.h"

#define PAGE_USUAL_ROWS 200
#define PAGE_MAX_ROWS 10000

/* Whether that row is still there, and may be of that time. A link's row counts from another start
 * if the session has been read again since. */
static bool is_row_at(struct viewed_source *source, uint64_t row, int64_t utc_ns)
{
    mutex_lock(&source->mutex);
    size_t index = event_store_find(source->store, row);
    const struct chunk_summary *summary =
        index < event_store_count(source->store) ? event_store_summary(source->store, index) : NULL;
    bool is_at = summary && summary->first_row <= row && summary->from_utc_ns <= utc_ns &&
                 utc_ns <= summary->until_utc_ns;
    mutex_unlock(&source->mutex);
    return is_at;
}

/* The first event at that time or later, or else the end. */
static bool find_row(struct view_request *view, int64_t utc_ns, uint64_t *row, struct error *err)
{
    struct event_scan scan;
    struct time_window later = {utc_ns, INT64_MAX};
    bool ok = event_scan_begin(&scan, view, SCAN_OF(later), err);
    *row = scan.plan.end_row;
    while (ok && *row == scan.plan.end_row && event_scan_next(&scan)) {
        ok = event_scan_load(&scan, err);
        for (size_t i = scan.count; i-- > 0;)
            if (event_scan_utc_ns(&scan, i) >= utc_ns)
                *row = scan.summary.first_row + i;
    }
    event_scan_release(&scan);
    return ok;
}

static bool plan_page(struct view_request *view, struct scan_plan *plan, struct error *err)
{
    bool is_backward = view_flag(view, "back"), has_row = *http_parameter(view->request, "row");
    uint64_t start = is_backward ? UINT64_MAX : 0, stop = is_backward ? 0 : UINT64_MAX;
    int64_t at_utc_ns = INT64_MIN;
    if (!view_number(view, "row", &start, err) || !view_number(view, "stop", &stop, err) ||
        !api_time(view->request, "at", 0, &at_utc_ns, err))
        return false;
    if (at_utc_ns != INT64_MIN && !(has_row && is_row_at(view->source, start, at_utc_ns)) &&
        !find_row(view, at_utc_ns, &start, err))
        return false;
    *plan = (struct scan_plan){view->window, is_backward ? stop : start, is_backward ? start : stop,
                               is_backward};
    return true;
}

/* Writes rows of the present chunk while `*left` lasts. Returns the row at which to go on. */
static uint64_t write_rows(struct event_scan *scan, uint64_t *left)
{
    const struct scan_plan *plan = &scan->plan;
    uint64_t first = scan->summary.first_row, low = MAX(first, plan->first_row);
    uint64_t high = MIN(first + scan->summary.rows, plan->end_row);
    while (scan->chunk.batch && low < high && *left) {
        size_t position = (plan->is_backward ? --high : low++) - first;
        if (scan->summary.is_gap || event_scan_selects(scan, position)) {
            event_scan_write_row(scan, position);
            --*left;
        }
    }
    return plan->is_backward ? high : low;
}

static bool write_page(struct event_scan *scan, uint64_t left, struct error *err)
{
    const struct scan_plan *plan = &scan->plan;
    uint64_t start = plan->is_backward ? plan->end_row : plan->first_row, next = start;
    while (left && event_scan_next(scan)) {
        if (!event_scan_load(scan, err))
            return false;
        next = write_rows(scan, &left);
    }
    struct json *json = &scan->view->json;
    view_open_answer(scan->view);
    json_unsigned(json, "start", start);
    json_unsigned(json, "next", !left ? next : plan->is_backward ? plan->first_row : plan->end_row);
    json_boolean(json, "is_last", left);
    return true;
}

bool view_rows(struct view_request *view, struct error *err)
{
    uint64_t count = PAGE_USUAL_ROWS;
    struct scan_plan plan;
    if (!view_number(view, "count", &count, err) || !plan_page(view, &plan, err))
        return false;
    struct event_scan scan;
    bool ok = event_scan_begin(&scan, view, plan, err) &&
              write_page(&scan, MIN(count, PAGE_MAX_ROWS), err);
    event_scan_release(&scan);
    return ok;
}
