/* The state of a source, which the page polls. */
#include "clients/etwctl/dashboard/views/views.h"

static void write_extent(struct json *json, const struct viewed_source *source)
{
    struct time_window shown = viewed_source_shown(source);
    if (!time_window_is_empty(shown)) {
        json_time(json, "from", shown.from_utc_ns);
        json_time(json, "until", shown.until_utc_ns);
    }
    const struct event_store *store = source->store;
    uint64_t end_row = event_store_end_row(store);
    json_unsigned(json, "first_row",
                  event_store_count(store) ? event_store_summary(store, 0)->first_row : end_row);
    json_unsigned(json, "end_row", end_row);
}

bool view_source(struct view_request *view, struct error *err)
{
    (void)err;
    struct viewed_source *source = view->source;
    struct json *json = &view->json;
    view_open_answer(view);
    json_unsigned(json, "id", source->id);
    json_signed(json, "percent_read", atomic_load(&source->percent_read));
    json_boolean(json, "has_history", atomic_load(&source->has_history));
    json_signed(json, "shift_s", atomic_load(&source->shift_ns) / NS_PER_S);
    mutex_lock(&source->mutex);
    json_unsigned(json, "version", source->version);
    json_boolean(json, "is_reading", source->is_reading);
    if (source->failure.status) {
        json_open(json, "failure", '{');
        json_text(json, "status", status_name(source->failure.status));
        json_text(json, "message", source->failure.message);
        json_close(json, '}');
    }
    if (*source->notice.message)
        json_text(json, "notice", source->notice.message);
    write_extent(json, source);
    json_boolean(json, "has_cpu", source->cpu.tracker.switches || source->cpu.samples.end);
    viewed_source_write_missing(source, json);
    mutex_unlock(&source->mutex);
    return true;
}
