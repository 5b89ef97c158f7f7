#include "clients/etwctl/dashboard/views/event_scan.h"

#include "daemon/engine/export/event_json.h"
#include "daemon/engine/files/name_check.h"

static bool touches(const struct event_scan *scan, const struct chunk_summary *summary)
{
    return time_window_touches(scan->plan.window, summary->from_utc_ns, summary->until_utc_ns);
}

/* Leaves out the chunks at either end that are beside the window, so that progress is even. */
static void find_rows(struct event_scan *scan, const struct event_store *store)
{
    struct scan_plan *plan = &scan->plan;
    plan->end_row = MIN(plan->end_row, event_store_end_row(store));
    plan->first_row = MIN(plan->first_row, plan->end_row);
    scan->from_row = scan->until_row = plan->end_row;
    for (size_t i = event_store_find(store, plan->first_row); i < event_store_count(store); i++) {
        const struct chunk_summary *summary = event_store_summary(store, i);
        if (summary->first_row >= plan->end_row)
            break;
        if (touches(scan, summary)) {
            scan->from_row = MIN(scan->from_row, MAX(summary->first_row, plan->first_row));
            scan->until_row = MIN(summary->first_row + summary->rows, plan->end_row);
        }
    }
    scan->row_count = scan->until_row - scan->from_row;
}

bool event_scan_begin(struct event_scan *scan, struct view_request *view, struct scan_plan plan,
                      struct error *err)
{
    *scan = (struct event_scan){view, plan};
    struct api_list filters = api_list(view->request, "where");
    if (filters.count > SCAN_MAX_FILTERS)
        return fail(err, STATUS_INVALID_ARGUMENT, "there are more than %d filters",
                    SCAN_MAX_FILTERS);
    for (size_t i = 0; i < filters.count; i++) {
        struct selection *filter = scan->filters[scan->filter_count++] = selection_create();
        if (!(filter ? selection_add(filter, "*", filters.items[i], err) : fail_no_memory(err)))
            return false;
    }
    mutex_lock(&view->source->mutex);
    find_rows(scan, view->source->store);
    mutex_unlock(&view->source->mutex);
    return true;
}

void event_scan_release(struct event_scan *scan)
{
    batch_drop(scan->chunk.batch);
    schema_map_release(&scan->predicates);
    for (size_t i = 0; i < scan->filter_count; i++)
        selection_destroy(scan->filters[i]);
    formatter_destroy(scan->json);
}

/* The chunk at the end of what is left that the scan is at. NULL: there is none. */
static const struct chunk_summary *take_chunk(struct event_scan *scan,
                                              const struct event_store *store)
{
    if (scan->from_row >= scan->until_row)
        return NULL;
    size_t index =
        event_store_find(store, scan->plan.is_backward ? scan->until_row - 1 : scan->from_row);
    const struct chunk_summary *summary =
        index < event_store_count(store) ? event_store_summary(store, index) : NULL;
    if (!summary || summary->first_row >= scan->until_row)
        return NULL;
    if (scan->plan.is_backward)
        scan->until_row = MAX(summary->first_row, scan->from_row);
    else
        scan->from_row = MIN(summary->first_row + summary->rows, scan->until_row);
    return summary;
}

bool event_scan_next(struct event_scan *scan)
{
    struct viewed_source *source = scan->view->source;
    const struct chunk_summary *summary;
    scan->share = 1 - (double)(scan->until_row - scan->from_row) / (double)MAX(scan->row_count, 1);
    mutex_lock(&source->mutex);
    while ((summary = take_chunk(scan, source->store)) && !touches(scan, summary))
        continue;
    if (summary)
        scan->summary = *summary;
    mutex_unlock(&source->mutex);
    return summary != NULL;
}

bool event_scan_load(struct event_scan *scan, struct error *err)
{
    struct viewed_source *source = scan->view->source;
    batch_drop(scan->chunk.batch);
    scan->chunk.batch = NULL;
    scan->count = 0;
    if (!view_report(scan->view, scan->share, err) ||
        !viewed_source_load(source, &scan->summary, &scan->chunk, err))
        return false;
    scan->is_inside = time_window_holds(scan->plan.window, scan->summary.from_utc_ns) &&
                      time_window_holds(scan->plan.window, scan->summary.until_utc_ns);
    scan->count = scan->chunk.batch ? scan->chunk.batch->count : 0;
    if (scan->count)
        schema_map_use(&scan->predicates, scan->chunk.batch->catalog);
    return true;
}

/* One for each filter. NULL: out of memory. */
static const struct predicate *compile(struct event_scan *scan, const struct schema *schema)
{
    struct arena *arena = &scan->predicates.arena;
    struct predicate *predicates = arena_array(arena, scan->filter_count, sizeof *predicates);
    for (size_t i = 0; predicates && i < scan->filter_count; i++)
        if (!selection_compile(scan->filters[i], schema, arena, &predicates[i]))
            return NULL;
    return schema_map_put(&scan->predicates, schema, predicates);
}

bool event_scan_selects(struct event_scan *scan, size_t position)
{
    const struct event *event = loaded_chunk_event(&scan->chunk, position);
    if (!scan->is_inside &&
        !time_window_holds(scan->plan.window, event_scan_utc_ns(scan, position)))
        return false;
    if (!scan->filter_count)
        return true;
    const struct predicate *predicates = schema_map_get(&scan->predicates, event->schema);
    if (UNLIKELY(!predicates) && !(predicates = compile(scan, event->schema))) {
        scan->view->json.out->failed = true;
        return false;
    }
    const struct filter_context context = {scan->chunk.batch, scan->chunk.session};
    for (size_t i = 0; i < scan->filter_count; i++)
        if (!predicate_passes(&predicates[i], event, &context))
            return false;
    return true;
}

/* The format writes a line, of which the record takes the object. */
static void unend_line(struct buffer *out)
{
    out->size -= out->size && out->data[out->size - 1] == '\n';
}

void event_scan_write_row(struct event_scan *scan, size_t position)
{
    struct view_request *view = scan->view;
    struct json json = {view->json.out};
    struct format_options options = {.namer =
                                         view_flag(view, "names") ? &view->symbols->namer : NULL};
    if (!scan->json && !(scan->json = json_format.create(&options))) {
        json.out->failed = true;
        return;
    }
    const struct batch *batch = scan->chunk.batch;
    bool is_gap = !scan->count;
    const struct event *event = is_gap ? NULL : loaded_chunk_event(&scan->chunk, position);
    const struct origin *origin = is_gap ? batch->gap_origin : event->origin;
    const struct format_context context = {batch, scan->chunk.session};
    json_open(&json, NULL, '{');
    json_unsigned(&json, "row", scan->summary.first_row + position);
    if (origin && origin->file)
        json_text(&json, "file", origin->file);
    if (is_gap && batch->notice)
        json_text(&json, "cause", batch->notice);
    buffer_append_text(json.out, ",\"record\":");
    if (is_gap)
        json_format.gap(scan->json, json.out, &context, &batch->gap);
    else
        json_format.events(scan->json, json.out, &context, event, 1);
    unend_line(json.out);
    buffer_append_text(json.out, "}\n");
}

static void note_schema(void *check, const struct schema *schema)
{
    name_check_note(check, schema);
}

void event_scan_write_warning(const struct event_scan *scan)
{
    struct view_request *view = scan->view;
    struct api_list filters = api_list(view->request, "where");
    struct error miss = {0};
    for (size_t i = 0; i < filters.count && !miss.status; i++) {
        struct name_check *check =
            name_check_create((const char *[]){"*"}, 1, filters.items[i], &miss);
        if (!check)
            break;
        mutex_lock(&view->source->mutex);
        bool has_events = event_store_end_row(view->source->store);
        event_store_visit_schemas(view->source->store, note_schema, check);
        mutex_unlock(&view->source->mutex);
        if (!has_events || (name_check_fields(check, &miss) && name_check_patterns(check, &miss)))
            miss.status = STATUS_OK;
        name_check_destroy(check);
    }
    if (miss.status)
        json_text(&view->json, "warning", miss.message);
}
