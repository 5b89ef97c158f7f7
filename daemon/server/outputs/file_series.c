#include "daemon/server/outputs/file_series.h"

#include "daemon/engine/attribution/state_tracker.h"
#include "daemon/engine/export/event_csv.h"
#include "daemon/engine/export/event_json.h"
#include "daemon/engine/export/event_recording.h"
#include "daemon/engine/files/selection_omission.h"
#include "daemon/engine/recording/recording.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/system.h"

#include <stdio.h>

#define WRITE_BYTES (64 * KIB)
#define SLICE_EVENTS 32 /* between checks of the file's size */
#define FLUSH_NS (500 * NS_PER_MS)
#define STATE_LEAD_NS (250 * NS_PER_MS) /* how long before a rotation the state is asked for */
#define STATE_LEAD_SHARE 64             /* by size, it is asked for when 1/64 of the file is left */
#define STATE_FRESH_NS (2 * NS_PER_S)

static const struct format *const formats[] = {
    [OUTPUT_ETWD] = &recording_format, [OUTPUT_JSON] = &json_format, [OUTPUT_CSV] = &csv_format};

struct file_series {
    struct output_state *output;
    const struct output_spec *spec;
    const struct format *format;
    const char *label;
    struct recording_facts facts;
    struct series_counts counts;
    struct pending_gaps *pending_gaps;
    struct pending_gaps own_pending_gaps;

    /* For an output of recordings, each of which begins with the state. */
    bool keeps_state;
    struct state_tracker tracker;
    int64_t state_ns; /* when the session last sent it; 0 if it never has */

    struct batch *batch; /* or NULL */
    size_t next;         /* of its events */
    bool needs_notice;
    struct timebase timebase; /* of the last event */
    int64_t ticks;

    /* The open file. */
    struct archive_file file;
    struct formatter *formatter;
    struct buffer pending;
    struct pending_gaps unflushed_gaps; /* what will be lost if the next write fails */
    uint64_t unflushed_events;          /* the events that are formatted but not yet written */
    uint64_t state_bytes;
    int64_t flush_ns; /* NEVER_NS if all is written */
    int64_t rotate_ns;
    bool has_asked;   /* the state has been requested for the next file */
    bool lacks_state; /* so the next state is written to this file */
};

struct file_series *file_series_create(struct output_state *output, const char *label)
{
    struct file_series *series = calloc(1, sizeof *series);
    if (!series)
        return NULL;
    const struct archive *archive = &output->archive;
    *series = (struct file_series){
        .output = output,
        .spec = archive->spec,
        .format = formats[archive->spec->format],
        .label = label,
        .facts = {archive->session, output->machine},
        .pending_gaps =
            archive->is_for_snapshots ? &series->own_pending_gaps : &output->pending_gaps,
        .keeps_state = !archive->is_for_snapshots && archive->spec->format == OUTPUT_ETWD,
    };
    struct error ignored; /* without a series, readers order the files by time */
    if (!system_random(&series->facts.series, sizeof series->facts.series, &ignored))
        series->facts.series = 0;
    return series;
}

struct series_counts file_series_counts(const struct file_series *series)
{
    return series->counts;
}

/* ---- Losses ---- */

static void add_gap(struct pending_gaps *pending_gaps, const struct timebase *timebase,
                    const struct gap *gap)
{
    if (gap->stage == GAP_NONE)
        return;
    pending_gaps->timebase = *timebase;
    gap_merge(&pending_gaps->gaps[gap->stage], gap);
}

static void add_lost_events(struct pending_gaps *pending_gaps, const struct batch *batch,
                            size_t first, size_t count)
{
    if (!count || batch->is_state)
        return;
    int64_t from = batch->events[first].ticks, until = batch->events[first + count - 1].ticks;
    add_gap(pending_gaps, &batch->timebase,
            &(struct gap){GAP_SUBSCRIBER, count, 0, MIN(from, until), MAX(from, until)});
}

static void move_pending_gaps(struct pending_gaps *from, struct pending_gaps *to)
{
    for (size_t i = 0; i < COUNT(from->gaps); i++)
        add_gap(to, &from->timebase, &from->gaps[i]);
    *from = (struct pending_gaps){0};
}

static bool has_pending_gaps(const struct pending_gaps *pending_gaps)
{
    return pending_gaps->timebase.frequency != 0;
}

static void drop_batch(struct file_series *series)
{
    batch_drop(series->batch);
    series->batch = NULL;
}

void file_series_discard(struct file_series *series)
{
    const struct batch *batch = series->batch;
    if (batch && !batch->is_state) {
        add_lost_events(series->pending_gaps, batch, series->next, batch->count - series->next);
        series->counts.lost += batch->count - series->next;
    }
    drop_batch(series);
}

void file_series_miss(struct file_series *series)
{
    if (series->timebase.frequency)
        add_gap(series->pending_gaps, &series->timebase,
                &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0, series->ticks, series->ticks});
}

/* ---- Files ---- */

static void show_path(struct file_series *series)
{
    struct output_state *output = series->output;
    (void)snprintf(output->latest_path, sizeof output->latest_path, "%s",
                   buffer_text(&series->file.path));
}

/* Closes the file as it is. Whatever has not reached it is lost. */
static bool release_file(struct file_series *series, struct error *err)
{
    series->counts.lost += series->unflushed_events;
    series->unflushed_events = 0;
    move_pending_gaps(&series->unflushed_gaps, series->pending_gaps);
    formatter_destroy(series->formatter);
    series->formatter = NULL;
    buffer_clear(&series->pending);
    if (!series->file.file)
        return true;
    bool ok = archive_close(&series->output->archive, &series->file, err);
    if (series->file.bytes)
        show_path(series);
    series->output->wants_sweep = true;
    return ok;
}

static bool abandon(struct file_series *series, const struct error *cause)
{
    struct error ignored;
    series->output->failure = *cause;
    series->output->is_folder_at_fault = false;
    release_file(series, &ignored);
    return false;
}

void file_series_destroy(struct file_series *series)
{
    if (!series)
        return;
    struct error ignored;
    release_file(series, &ignored);
    drop_batch(series);
    state_tracker_release(&series->tracker);
    buffer_release(&series->pending);
    buffer_release(&series->file.path);
    free(series);
}

/* The caller has flushed the formatter. */
static bool write_pending(struct file_series *series)
{
    struct output_state *output = series->output;
    struct buffer *pending = &series->pending;
    struct error err;
    bool is_first = !series->file.bytes;
    if (pending->failed ? !fail_no_memory(&err)
                        : !archive_write(&series->file, pending->data, pending->size, &err))
        return abandon(series, &err);
    if (is_first)
        show_path(series);
    output->files += is_first;
    output->bytes += pending->size;
    output->failure.status = STATUS_OK;
    buffer_clear(pending);
    series->counts.written += series->unflushed_events;
    series->unflushed_events = 0;
    series->unflushed_gaps = (struct pending_gaps){0};
    series->flush_ns = NEVER_NS;
    return true;
}

static bool close_file(struct file_series *series)
{
    struct error err;
    if (series->format->end)
        series->format->end(series->formatter, &series->pending);
    return write_pending(series) && (release_file(series, &err) || abandon(series, &err));
}

static bool flush(struct file_series *series)
{
    if (series->format->flush)
        series->format->flush(series->formatter, &series->pending);
    if (!write_pending(series))
        return false;
    struct error err;
    if (archive_make_room(&series->output->archive, &err))
        return true;
    return close_file(series) && abandon(series, &err);
}

static uint64_t file_bytes(const struct file_series *series)
{
    return series->file.bytes + series->pending.size;
}

static bool put_state(struct file_series *series, const struct timebase *timebase, int64_t ticks)
{
    struct batch *state = state_tracker_state(&series->tracker, timebase, ticks);
    if (!state)
        return false;
    series->format->events(series->formatter, &series->pending, &(struct format_context){state},
                           state->events, state->count);
    series->format->flush(series->formatter, &series->pending);
    series->state_bytes = series->pending.size;
    batch_drop(state);
    series->lacks_state = !series->state_ns || clock_now_ns() - series->state_ns > STATE_FRESH_NS;
    series->output->wants_state |= series->lacks_state && series->facts.part > 1;
    return true;
}

/* NULL: out of memory. */
static struct formatter *create_formatter(const struct file_series *series)
{
    const struct text_list *events = &series->spec->events;
    const char *patterns[SELECTION_MAX_SELECTORS];
    size_t count = MIN(events->count, COUNT(patterns));
    for (size_t i = 0; i < count; i++)
        patterns[i] = events->items[i].text;
    struct recording_facts facts = series->facts;
    struct arena arena = {0};
    struct error err;
    struct formatter *formatter =
        omissions_add_selection(&facts.omissions, &arena, patterns, count, series->spec->where.text,
                                &err)
            ? series->format->create(&(struct format_options){.facts = &facts})
            : NULL;
    arena_release(&arena);
    return formatter;
}

static bool open_file(struct file_series *series)
{
    struct archive *archive = &series->output->archive;
    struct error err;
    if (!archive_prepare(archive, &err) || !archive_make_room(archive, &err) ||
        !archive_create(archive, series->label, &series->file, &err))
        return abandon(series, &err);
    series->facts.part++;
    series->formatter = create_formatter(series);
    if (series->formatter && series->format->begin)
        series->format->begin(series->formatter, &series->pending);

    const struct batch *batch = series->batch;
    if (batch && series->next < batch->count) {
        series->timebase = batch->timebase;
        series->ticks = batch->events[series->next].ticks;
    }
    if (!series->formatter ||
        (series->keeps_state && !put_state(series, &series->timebase, series->ticks)))
        return fail_no_memory(&err) || abandon(series, &err);
    int64_t now_ns = clock_now_ns();
    series->rotate_ns = series->spec->rotate_ns ? now_ns + series->spec->rotate_ns : NEVER_NS;
    series->flush_ns = now_ns;
    series->has_asked = false;
    return true;
}

static void put_pending_gaps(struct file_series *series, struct catalog *catalog)
{
    const struct batch batch = {.catalog = catalog, .timebase = series->pending_gaps->timebase};
    const struct format_context context = {&batch, series->facts.session};
    for (size_t i = 0; i < COUNT(series->pending_gaps->gaps); i++)
        if (series->pending_gaps->gaps[i].stage != GAP_NONE)
            series->format->gap(series->formatter, &series->pending, &context,
                                &series->pending_gaps->gaps[i]);
    move_pending_gaps(series->pending_gaps, &series->unflushed_gaps);
}

/* Opens a file if none is open, and adds the pending gaps to it. */
static bool get_ready(struct file_series *series)
{
    if (!series->file.file && !open_file(series))
        return false;
    if (series->flush_ns == NEVER_NS)
        series->flush_ns = clock_now_ns() + FLUSH_NS;
    if (has_pending_gaps(series->pending_gaps))
        put_pending_gaps(series, series->batch ? series->batch->catalog : NULL);
    return true;
}

/* ---- Rotating ---- */

/* A file always has room for events, even if its state alone exceeds the size limit. */
static uint64_t size_limit(const struct file_series *series)
{
    uint64_t limit = series->spec->rotate_bytes;
    return limit ? MAX(limit, series->state_bytes + limit / 2) : UINT64_MAX;
}

static bool is_nearly_full(const struct file_series *series)
{
    uint64_t limit = size_limit(series);
    return file_bytes(series) >= limit - limit / STATE_LEAD_SHARE;
}

static void ask_for_state(struct file_series *series)
{
    series->output->wants_state |= series->keeps_state && !series->has_asked;
    series->has_asked = true;
}

static bool rotate_or_flush(struct file_series *series)
{
    if (is_nearly_full(series))
        ask_for_state(series);
    if (file_bytes(series) >= size_limit(series))
        return close_file(series);
    return series->pending.size < WRITE_BYTES || flush(series);
}

int64_t file_series_tick(struct file_series *series, int64_t now_ns)
{
    if (series->file.file && now_ns >= series->rotate_ns) {
        ask_for_state(series);
        close_file(series);
    } else if (series->file.file && now_ns >= series->flush_ns) {
        flush(series);
    }
    if (!series->file.file)
        return NEVER_NS;
    int64_t ask_ns = series->rotate_ns - MIN(STATE_LEAD_NS, series->spec->rotate_ns / 2);
    if (now_ns >= ask_ns)
        ask_for_state(series);
    return MIN(series->flush_ns, series->has_asked ? series->rotate_ns : ask_ns);
}

/* ---- Batches ---- */

/* If the state arrives when the file is nearly full, closes the file, so that the next one begins
 * with exactly that state. */
static void take_state(struct file_series *series, const struct batch *batch)
{
    bool is_start = !series->tracker.is_in_state;
    if (is_start && series->file.file && is_nearly_full(series))
        close_file(series);
    series->state_ns = clock_now_ns();
    if (!series->file.file || !series->lacks_state)
        series->next = batch->count;
}

void file_series_give(struct file_series *series, struct batch *batch)
{
    series->batch = batch;
    series->next = 0;
    series->needs_notice = batch->notice && series->format->notice;
    add_gap(series->pending_gaps, &batch->timebase, &batch->gap);
    if (!batch->count)
        return;
    if (!series->timebase.frequency) { /* a gap may open a file before any event is written */
        series->timebase = batch->timebase;
        series->ticks = batch->events[0].ticks;
    }
    if (series->keeps_state) {
        if (batch->is_state)
            take_state(series, batch);
        else if (series->tracker.is_in_state)
            series->lacks_state = false;
        if (!state_tracker_note(&series->tracker, batch, batch->events, batch->count))
            series->output->wants_state = true;
    } else if (batch->is_state && series->format != &recording_format) {
        series->next = batch->count;
    }
}

static void put_slice(struct file_series *series)
{
    const struct batch *batch = series->batch;
    size_t count = MIN(batch->count - series->next, SLICE_EVENTS);
    size_t before = series->pending.size;
    series->format->events(series->formatter, &series->pending,
                           &(struct format_context){batch, series->facts.session},
                           batch->events + series->next, count);
    add_lost_events(&series->unflushed_gaps, batch, series->next, count);
    if (batch->is_state)
        series->state_bytes += series->pending.size - before;
    else
        series->unflushed_events += count;
    series->next += count;
    series->timebase = batch->timebase;
    series->ticks = batch->events[series->next - 1].ticks;
}

bool file_series_write(struct file_series *series)
{
    const struct batch *batch = series->batch;
    while (has_pending_gaps(series->pending_gaps) ||
           (batch && (series->needs_notice || series->next < batch->count))) {
        if (!get_ready(series))
            return false;
        if (batch && series->needs_notice)
            series->format->notice(series->formatter, &series->pending, batch->notice);
        series->needs_notice = false;
        if (batch && series->next < batch->count)
            put_slice(series);
        /* After a failure, one small write shows whether the disk works again. */
        if (series->output->failure.status ? !flush(series) : !rotate_or_flush(series))
            return false;
    }
    drop_batch(series);
    return true;
}

bool file_series_finish(struct file_series *series)
{
    return file_series_write(series) && (!series->file.file || close_file(series));
}
