#include "clients/etwctl/dashboard/views/view.h"

#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#define REPORT_NS (100 * NS_PER_MS)
#define SEND_BYTES (256 * KIB)

void view_open_answer(struct view_request *view)
{
    view->json.needs_comma = false;
    json_open(&view->json, NULL, '{');
    json_open(&view->json, "answer", '{');
}

bool view_report(struct view_request *view, double share, struct error *err)
{
    struct buffer *out = view->json.out;
    int64_t now_ns = clock_now_ns();
    if (now_ns - view->reported_ns < REPORT_NS)
        return out->size < SEND_BYTES || http_reply_flush(view->reply, err);
    view->reported_ns = now_ns;
    buffer_printf(out, "{\"progress\":%de-3}\n", (int)(1000 * share));
    return http_reply_check_wanted(view->reply, err) && http_reply_flush(view->reply, err);
}

bool view_number(const struct view_request *view, const char *name, uint64_t *number,
                 struct error *err)
{
    const char *text = http_parameter(view->request, name);
    return !*text || number_parse(text, number, err) || fail_within(err, "%s", name);
}

bool view_flag(const struct view_request *view, const char *name)
{
    return strcmp(http_parameter(view->request, name), "true") == 0;
}

bool view_columns(const struct view_request *view, struct time_window window, int64_t least_ns,
                  struct time_columns *columns, struct error *err)
{
    uint64_t wanted = 1;
    if (!view_number(view, "columns", &wanted, err))
        return false;
    int64_t length_ns = ticks_between(window.from_utc_ns, window.until_utc_ns);
    if (length_ns == INT64_MAX)
        return fail(err, STATUS_INVALID_ARGUMENT, "the range is too long to draw");
    int64_t column_ns = (length_ns - 1) / (int64_t)MIN(MAX(wanted, 1), VIEW_MAX_COLUMNS) + 1;
    column_ns = MAX(column_ns, MIN(least_ns, length_ns));
    *columns = (struct time_columns){window, column_ns, (size_t)((length_ns - 1) / column_ns + 1)};
    return true;
}

/* Gaps are written as they come, but merged while they are less than a column apart. */
struct gap_writer {
    struct view_request *view;
    const struct time_columns *columns;
    int64_t from_ns, until_ns; /* of the one that is yet to be written */
    size_t count;
};

static void write_last_gap(const struct gap_writer *gaps)
{
    if (gaps->count)
        view_write_numbers(gaps->view, NULL,
                           (uint64_t[]){(uint64_t)gaps->from_ns, (uint64_t)gaps->until_ns}, 2);
}

static void add_gap(struct gap_writer *gaps, int64_t from_utc_ns, int64_t until_utc_ns)
{
    struct time_window window = gaps->columns->window;
    if (!time_window_touches(window, from_utc_ns, until_utc_ns))
        return;
    int64_t from_ns = time_window_clamp(window, from_utc_ns) - window.from_utc_ns;
    int64_t until_ns = MAX(time_window_clamp(window, until_utc_ns) - window.from_utc_ns, from_ns);
    bool is_near =
        MAX(from_ns - gaps->until_ns, gaps->from_ns - until_ns) < gaps->columns->column_ns;
    if (gaps->count && (is_near || gaps->count == VIEW_MAX_GAPS)) {
        from_ns = MIN(from_ns, gaps->from_ns);
        until_ns = MAX(until_ns, gaps->until_ns);
    } else {
        write_last_gap(gaps);
        gaps->count++;
    }
    gaps->from_ns = from_ns;
    gaps->until_ns = until_ns;
}

void view_write_columns(struct view_request *view, const struct time_columns *columns)
{
    const struct viewed_source *source = view->source;
    json_time(&view->json, "from", columns->window.from_utc_ns);
    json_time(&view->json, "until", columns->window.until_utc_ns);
    json_signed(&view->json, "column_ns", columns->column_ns);
    json_open(&view->json, "gaps", '[');
    struct gap_writer gaps = {view, columns};
    for (size_t i = 0; i < event_store_count(source->store); i++) {
        const struct chunk_summary *summary = event_store_summary(source->store, i);
        if (summary->is_gap)
            add_gap(&gaps, summary->from_utc_ns, summary->until_utc_ns);
    }
    if (source->outage_ns)
        add_gap(&gaps, viewed_source_extent(source).until_utc_ns, INT64_MAX);
    write_last_gap(&gaps);
    json_close(&view->json, ']');
}

void view_write_numbers(struct view_request *view, const char *name, const uint64_t *numbers,
                        size_t count)
{
    json_open(&view->json, name, '[');
    for (size_t i = 0; i < count; i++)
        json_unsigned(&view->json, NULL, numbers[i]);
    json_close(&view->json, ']');
}

static bool find_window(struct view_request *view, struct error *err)
{
    struct viewed_source *source = view->source;
    uint64_t last_ns = 0;
    view->window = source->window;
    if (!api_window(view->request, 0, &view->window, err) ||
        !api_duration(view->request, "last", &last_ns, err))
        return false;
    view->has_start = *http_parameter(view->request, "from");
    view->has_end = *http_parameter(view->request, "until");
    mutex_lock(&source->mutex);
    struct time_window shown = viewed_source_shown(source);
    mutex_unlock(&source->mutex);
    if (last_ns && ticks_minus(shown.until_utc_ns, shown.from_utc_ns) > (int64_t)last_ns) {
        view->window.from_utc_ns = shown.until_utc_ns - (int64_t)last_ns;
        view->has_start = true;
    }
    return true;
}

bool view_serve(view_handler *handler, const struct dashboard_source *all,
                const struct session_demand *demand, const struct http_request *request,
                struct http_reply *reply, struct error *err)
{
    struct view_request view = {request, reply, all->symbols, .json = {&reply->body},
                                .reported_ns = clock_now_ns()};
    view.source = source_list_find(all->viewed, http_parameter(request, "source"), demand, err);
    bool ok = view.source && find_window(&view, err) && handler(&view, err);
    buffer_append_text(&reply->body, "}}\n");
    viewed_source_drop(view.source);
    return ok;
}
