#include "clients/etwctl/dashboard/views/cpu_pictures.h"

#include "clients/analysis/sections.h"

/* ---- The chart ---- */

/* `sums` has a row of columns for each series. */
static void chart_track(const struct cpu_picture *picture, const struct indexed_track *track,
                        uint64_t *sums)
{
    const struct time_columns *columns = &picture->columns;
    size_t column = 0;
    int64_t column_end_ns = columns->window.from_utc_ns + columns->column_ns;
    for (struct slice_cursor slice = slice_cursor_at(track, columns->window);
         slice_cursor_next(&slice);) {
        uint64_t *row = sums + picture->owners[slice.owner].slice_series * columns->count;
        int64_t from_ns = slice.from_utc_ns;
        for (; slice.until_utc_ns > column_end_ns; column++) {
            row[column] += ns_between(from_ns, column_end_ns);
            from_ns = column_end_ns;
            column_end_ns = ticks_add(column_end_ns, columns->column_ns);
        }
        row[column] += ns_between(from_ns, slice.until_utc_ns);
    }
}

static void chart_samples(const struct cpu_picture *picture, const struct owner_series *samples,
                          uint64_t *sums)
{
    const struct time_columns *columns = &picture->columns;
    size_t end = owner_series_find(samples, columns->window.until_utc_ns);
    for (size_t i = owner_series_find(samples, columns->window.from_utc_ns); i < end; i++) {
        struct drawn_owner owner = picture->owners[samples->owners[i] & ~SAMPLE_IN_GAP];
        if (owner.sample_amount &&
            (picture->counts_samples || !(samples->owners[i] & SAMPLE_IN_GAP)))
            sums[owner.sample_series * columns->count +
                 time_column_of(columns, samples->utc_ns[i])] += owner.sample_amount;
    }
}

bool cpu_picture_write_chart(const struct cpu_picture *picture)
{
    struct view_request *view = picture->view;
    const struct cpu_index *index = &view->source->cpu;
    size_t count = picture->columns.count;
    uint64_t *sums = calloc(SERIES_COUNT * count, sizeof *sums);
    if (!sums)
        return false;
    chart_samples(picture, &index->samples, sums);
    for (size_t i = 0; picture->has_slices && i < index->track_count; i++)
        chart_track(picture, &index->tracks[i], sums);
    json_open(&view->json, "chart", '{');
    json_open(&view->json, "processes", '[');
    for (size_t i = 0; i < picture->charted; i++)
        view_write_numbers(view, NULL, sums + i * count, count);
    json_close(&view->json, ']');
    view_write_numbers(view, "others", sums + SERIES_OTHERS * count, count);
    view_write_numbers(view, "unknown", sums + SERIES_UNKNOWN * count, count);
    json_close(&view->json, '}');
    free(sums);
    return true;
}

/* ---- The timeline ---- */

struct timeline_bar {
    int64_t from_utc_ns, until_utc_ns;
    uint64_t busy_ns, selected_ns, unknown_ns, slices;
    /* Of the longest slice; that of a selected thread, if it has any. */
    uint32_t owner;
    int64_t longest_utc_ns;
    uint64_t longest_ns;
};

static void write_bar(const struct cpu_picture *picture, const struct timeline_bar *bar,
                      bool *is_drawn)
{
    if (!bar->busy_ns && !bar->unknown_ns)
        return;
    int64_t origin_ns = picture->columns.window.from_utc_ns;
    const uint64_t numbers[] = {ns_between(origin_ns, bar->from_utc_ns),
                                ns_between(origin_ns, bar->until_utc_ns),
                                bar->busy_ns,
                                bar->selected_ns,
                                bar->unknown_ns,
                                bar->slices,
                                bar->owner,
                                ns_between(origin_ns, bar->longest_utc_ns)};
    view_write_numbers(picture->view, NULL, numbers, COUNT(numbers));
    is_drawn[bar->owner] = true;
}

static inline void add_to_bar(struct timeline_bar *bar, const struct slice_cursor *slice,
                              struct drawn_owner owner)
{
    bool is_selected = owner.is_selected;
    uint64_t ns = slice_ns(slice);
    bar->until_utc_ns = slice->until_utc_ns;
    if (owner.slice_series == SERIES_UNKNOWN) {
        bar->unknown_ns += ns;
        return;
    }
    if (is_selected ? ns > bar->longest_ns || !bar->selected_ns
                    : ns > bar->longest_ns && !bar->selected_ns) {
        bar->owner = slice->owner;
        bar->longest_utc_ns = slice->from_utc_ns;
        bar->longest_ns = ns;
    }
    bar->busy_ns += ns;
    bar->selected_ns += is_selected ? ns : 0;
    bar->slices++;
}

static void write_track(const struct cpu_picture *picture, const struct indexed_track *track,
                        uint64_t least_ns, bool *is_drawn)
{
    struct json *json = &picture->view->json;
    json_open(json, NULL, '{');
    json_unsigned(json, "cpu", track->cpu);
    json_open(json, "bars", '[');
    struct timeline_bar bar = {INT64_MIN};
    for (struct slice_cursor slice = slice_cursor_at(track, picture->columns.window);
         slice_cursor_next(&slice);) {
        if (picture->owners[slice.owner].slice_series == SERIES_IDLE)
            continue;
        if (slice_ns(&slice) >= least_ns ||
            ns_between(bar.from_utc_ns, slice.from_utc_ns) >= least_ns) {
            write_bar(picture, &bar, is_drawn);
            bar = (struct timeline_bar){slice.from_utc_ns};
        }
        add_to_bar(&bar, &slice, picture->owners[slice.owner]);
    }
    write_bar(picture, &bar, is_drawn);
    json_close(json, ']');
    json_close(json, '}');
}

bool cpu_picture_write_timeline(const struct cpu_picture *picture)
{
    const struct cpu_index *index = &picture->view->source->cpu;
    const struct time_columns *columns = &picture->columns;
    struct json *json = &picture->view->json;
    bool *is_drawn = calloc(cpu_index_owners(index), sizeof *is_drawn);
    if (!is_drawn)
        return false;
    uint64_t least_ns = ns_between(columns->window.from_utc_ns, columns->window.until_utc_ns) /
                        MIN(TIMELINE_MAX_BARS / MAX(index->track_count, 1), columns->count);
    json_open(json, "timeline", '{');
    json_open(json, "tracks", '[');
    for (size_t i = 0; i < index->track_count; i++)
        write_track(picture, &index->tracks[i], least_ns, is_drawn);
    json_close(json, ']');
    json_open(json, "threads", '[');
    for (size_t i = 0; i < index->thread_count; i++) {
        if (is_drawn[index->threads[i]->owner]) {
            cpu_open_thread(json, index->threads[i]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
    json_close(json, '}');
    free(is_drawn);
    return true;
}

void cpu_open_process(struct json *json, const struct process_row *process)
{
    report_open_process(json, NULL, process);
    json_unsigned(json, "process_id", process->index);
    if (*process->name && process->pid < ID_HIDDEN)
        json_boolean(json, "is_named", true);
}

void cpu_open_thread(struct json *json, const struct indexed_thread *thread)
{
    cpu_open_process(json, thread->process);
    json_unsigned(json, "owner", thread->owner);
    if (thread->tid != ID_UNKNOWN)
        json_unsigned(json, "tid", thread->tid);
    if (thread->name)
        json_text(json, "thread", thread->name);
}
