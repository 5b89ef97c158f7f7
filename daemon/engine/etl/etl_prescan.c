#include "daemon/engine/etl/etl_prescan.h"

#include "daemon/engine/etl/buffer_walk.h"
#include "daemon/engine/etl/cursor.h"
#include "daemon/engine/etl/walk_ahead.h"
#include "proto/common/base/calendar.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NOTICE_BYTES 256

struct prescan_state {
    struct etl_file *file;
    const struct prescan_observer *observer;
    struct etl_prescan *prescan;
    struct etl_cursor cursor;
    size_t run_capacity;
    size_t extra_runs;
    uint64_t buffer_count;
    struct time_span whole;
    struct time_span after_header;            /* of all buffers but the first */
    uint16_t current_run[ETL_MAX_PROCESSORS]; /* its index plus one, or 0 */
};

/* A gap with an unknown event count. losses_finish later clamps its range to the trace's. */
static struct gap gap_between(int64_t from_ticks, int64_t until_ticks)
{
    return (struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, from_ticks, until_ticks};
}

PRINTF(3, 4)
static void report_loss(struct prescan_state *s, struct gap gap, const char *format, ...)
{
    char notice[NOTICE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notice, sizeof notice, format, arguments);
    va_end(arguments);
    losses_add(&s->prescan->losses, gap, LOSS_ANYWHERE, s->file->path, notice);
}

static struct buffer_run *current_run(const struct prescan_state *s, size_t cpu)
{
    return s->current_run[cpu] ? &s->prescan->runs[s->current_run[cpu] - 1] : NULL;
}

/* The time up to which every processor's records have been seen. A lost buffer starts after it. */
static int64_t complete_until(const struct prescan_state *s)
{
    if (s->prescan->losses.count >= LOSSES_MAX || s->file->header.is_circular)
        return INT64_MIN;
    int64_t ticks = s->whole.latest;
    size_t buffer_sets = s->file->header.shares_its_buffers ? 1 : s->file->header.processors;
    for (size_t cpu = 0; cpu < MIN(buffer_sets, ETL_MAX_PROCESSORS); cpu++) {
        const struct buffer_run *run = current_run(s, cpu);
        ticks = MIN(ticks, run ? run->last_ticks : INT64_MIN);
    }
    return ticks;
}

/* Divides the first buffer into its parts. It leaves none if the buffer is in order, or is not as
 * Windows writes it. */
static void find_header_parts(struct prescan_state *s, const struct etl_buffer *buffer)
{
    struct etl_prescan *prescan = s->prescan;
    struct etl_cursor *cursor = &s->cursor;
    struct record record;
    size_t count = 0;
    bool is_plain = !(buffer->flags & BUFFER_COMPRESSED);
    etl_cursor_open(cursor, buffer);
    for (int64_t latest = INT64_MAX; is_plain && etl_cursor_peek(cursor);) {
        if (!count || cursor->outline.ticks < latest) {
            if (count == PRESCAN_MAX_HEADER_PARTS)
                return;
            prescan->header_parts[count++] = (struct header_part){
                etl_cursor_position(cursor), .first_ticks = cursor->outline.ticks};
        }
        latest = cursor->outline.ticks;
        is_plain = !cursor->outline.is_switch_batch && etl_cursor_take(cursor, &record);
        prescan->header_parts[count - 1].until = etl_cursor_position(cursor);
    }
    if (is_plain && count > 1 && !cursor->is_damaged && !cursor->has_bad_time) {
        prescan->header_buffer = *buffer;
        prescan->header_part_count = count;
    }
}

static bool goes_back(const struct buffer_run *run, const struct time_span *records,
                      const struct time_span *switches)
{
    return (records->is_set && records->first < run->last_ticks) ||
           (switches->is_set && run->has_switches && switches->first < run->last_switch_ticks);
}

static struct buffer_run *start_run(struct prescan_state *s, const struct etl_buffer *buffer,
                                    int64_t ticks)
{
    struct etl_prescan *prescan = s->prescan;
    if (!array_reserve(&prescan->runs, &s->run_capacity, prescan->run_count + 1,
                       sizeof *prescan->runs)) {
        fail_no_memory(&s->file->failure);
        return NULL;
    }
    /* The first buffer's times say nothing about whether a circular file has wrapped. */
    const struct buffer_run *before = current_run(s, buffer->cpu);
    s->extra_runs += before && before->last_offset;
    struct buffer_run *run = &prescan->runs[prescan->run_count++];
    s->current_run[buffer->cpu] = (uint16_t)prescan->run_count;
    *run = (struct buffer_run){.cpu = buffer->cpu,
                               .first_offset = buffer->offset,
                               .first_ticks = ticks,
                               .last_ticks = ticks};
    span_add(&s->whole, ticks);
    return run;
}

static void add_to_run(struct prescan_state *s, const struct etl_buffer *buffer,
                       const struct time_span *records, const struct time_span *switches)
{
    struct buffer_run *run = current_run(s, buffer->cpu);
    if (!run || (goes_back(run, records, switches) && s->extra_runs < PRESCAN_MAX_EXTRA_RUNS)) {
        int64_t flush_ticks = MAX(buffer->flush_ticks, s->file->header.timebase.ticks);
        int64_t otherwise = switches->is_set ? switches->first : flush_ticks;
        run = start_run(s, buffer, records->is_set ? records->first : otherwise);
        if (!run)
            return;
    }
    run->last_offset = buffer->offset;
    run->flush_ticks = buffer->flush_ticks;
    run->buffer_count++;
    if (records->is_set) {
        note_lateness(&s->prescan->late_ticks, records->earliest, run->last_ticks);
        run->last_ticks = MAX(run->last_ticks, records->latest);
    }
    if (switches->is_set) {
        if (!run->has_switches)
            run->first_switch_ticks = run->last_switch_ticks = switches->first;
        run->has_switches = true;
        note_lateness(&s->prescan->late_ticks, switches->earliest, run->last_switch_ticks);
        run->last_switch_ticks = MAX(run->last_switch_ticks, switches->latest);
    }
}

/* `gap` covers all that the buffer could have held. */
static void report_buffer_losses(struct prescan_state *s, const struct etl_buffer *buffer,
                                 const struct etl_cursor *cursor, struct gap gap)
{
    bool is_cut_off = buffer->offset + buffer->size > s->file->size; /* reported at the end */
    if (buffer->flags & (BUFFER_EVENTS_LOST | BUFFER_BUFFER_LOST))
        losses_add(&s->prescan->losses, gap, buffer->cpu, NULL, NULL);
    if (cursor->has_bad_time)
        report_loss(s, (struct gap){.from_ticks = gap.from_ticks},
                    "a timestamp in the buffer at offset %" PRIu64
                    " is damaged; its record is given the time of a neighbour",
                    buffer->offset);
    if (buffer->is_repaired)
        report_loss(s, gap, "the header of the buffer at offset %" PRIu64 " is damaged",
                    buffer->offset);
    else if (!cursor->is_damaged || (is_cut_off && cursor->window.pending))
        return;
    else if (buffer->flags & BUFFER_COMPRESSED)
        report_loss(s, gap, "the compressed buffer at offset %" PRIu64 " is damaged",
                    buffer->offset);
    else
        report_loss(s, gap, "the record at offset %" PRIu64 " is damaged",
                    buffer->offset + cursor->damage_at);
}

/* `walked` may be NULL. */
static void prescan_buffer(struct prescan_state *s, const struct etl_buffer *buffer,
                           const struct walked_buffer *walked)
{
    static const struct etl_cursor undamaged;
    const struct buffer_run *run = current_run(s, buffer->cpu);
    int64_t before = run ? run->last_ticks : s->file->header.timebase.ticks;
    int64_t earlier_flush_ticks = run && run->last_offset ? run->flush_ticks : INT64_MIN;
    if (!buffer->offset)
        find_header_parts(s, buffer);
    bool is_walked = walked && walked->is_usable;
    for (size_t i = 0; is_walked && i < walked->record_count; i++)
        s->observer->record(s->observer->context, &walked->records[i]);
    struct buffer_summary summary =
        is_walked ? walked->summary : buffer_walk(&s->cursor, buffer, before, s->observer);
    struct time_span records = summary.records, switches = summary.switches;
    s->prescan->record_count += summary.record_count;
    s->prescan->has_plain_switches |= summary.has_plain_switches;
    s->prescan->has_compact_switches |= switches.is_set;
    s->prescan->late_ticks = MAX(s->prescan->late_ticks, summary.late_ticks);
    if (!buffer->offset && s->prescan->header_part_count)
        s->prescan->late_ticks = 0; /* merging the parts will put them in order */
    else
        add_to_run(s, buffer, &records, &switches);

    span_join(&records, &switches);
    span_join(&s->whole, &records);
    if (buffer->offset)
        span_join(&s->after_header, &records);
    span_add(&records, before);
    struct gap gap = gap_between(records.earliest, MAX(records.latest, buffer->flush_ticks));
    /* etwd's writer puts a gap's times in the two flush times, since a batch of switches may reach
     * far beyond it. */
    if (buffer->flags & BUFFER_EVENTS_LOST && s->file->header.provenance.is_by_etwd)
        gap = gap_between(MIN(MAX(gap.from_ticks, earlier_flush_ticks), buffer->flush_ticks),
                          buffer->flush_ticks);
    report_buffer_losses(s, buffer, is_walked ? &undamaged : &s->cursor, gap);
    s->buffer_count++;
}

/* `end` is where the last buffer ends, by its header. */
static void report_ending(struct prescan_state *s, uint64_t end)
{
    const struct etl_header *header = &s->file->header;
    uint64_t size = s->file->size;
    bool is_finished = header->end_utc_ns != 0;
    bool lacks_buffers = is_finished && !header->is_circular && !s->prescan->skip_count &&
                         s->buffer_count < header->buffers_written;
    bool has_leftovers = end < size && !etl_buffer_tail_is_blank(s->file, end);
    struct gap rest = gap_between(complete_until(s), INT64_MAX);

    char time[TIME_TEXT_BYTES], loss[sizeof CUT_NOTICE + TIME_TEXT_BYTES + sizeof " on"];
    calendar_format_ns(timebase_utc_ns(&header->timebase, MAX(rest.from_ticks, s->whole.earliest)),
                       time);
    snprintf(loss, sizeof loss, CUT_NOTICE "%.10s %.12sZ on", time, time + 11);

    if (end > size || (has_leftovers && size - end < BUFFER_HEADER_BYTES))
        report_loss(s, rest, "the file is cut off at offset %" PRIu64 ", inside a buffer%s", size,
                    loss);
    else if (has_leftovers)
        report_loss(s, rest, "the file is damaged from offset %" PRIu64 " to its end%s", end, loss);
    else if (lacks_buffers)
        report_loss(s, rest,
                    "the file is cut off at offset %" PRIu64 ", after %" PRIu64 " of its %" PRIu32
                    " buffers%s",
                    end, s->buffer_count, header->buffers_written, loss);
    else if (!is_finished) /* each processor's last buffer was never written */
        report_loss(
            s, rest.from_ticks < s->whole.latest ? rest : (struct gap){.from_ticks = INT64_MAX},
            "the trace was never finished, and ends at offset %" PRIu64 "%s", end, loss);
}

static void prescan_buffers(struct prescan_state *s)
{
    uint64_t end = 0;
    struct walk_ahead *ahead =
        s->observer->helpers ? walk_ahead_create(s->file, s->observer) : NULL;
    for (struct etl_buffer buffer;;) {
        const struct walked_buffer *walked = ahead ? walk_ahead_next(ahead) : NULL;
        if (walked && !etl_file_failed(s->file))
            buffer = walked->buffer;
        else if (!etl_buffer_find(s->file, end, &buffer))
            break;
        if (buffer.offset > end) {
            /* Buffers are written in the order of their flushes, until a circular file wraps. */
            int64_t until = s->file->header.is_circular ? INT64_MAX : buffer.flush_ticks;
            report_loss(s, gap_between(complete_until(s), MAX(until, s->whole.latest)),
                        "skipped %" PRIu64 " damaged bytes at offset %" PRIu64, buffer.offset - end,
                        end);
            s->prescan->skip_count = MIN(s->prescan->skip_count + 1, PRESCAN_MAX_SKIPS);
            s->prescan->skips[s->prescan->skip_count - 1] = end;
        }
        prescan_buffer(s, &buffer, walked);
        end = buffer.offset + buffer.size;
        s->observer->progress(s->observer->context, MIN(end, s->file->size));
    }
    walk_ahead_destroy(ahead);
    report_ending(s, end);
}

static void report_header_losses(struct prescan_state *s)
{
    const struct etl_header *header = &s->file->header;
    if (header->is_clock_guessed)
        report_loss(s, (struct gap){.from_ticks = INT64_MIN},
                    "the logfile header gives no clock frequency; times assume 10 MHz");
    if (*header->provenance.coverage)
        losses_add(&s->prescan->losses, (struct gap){.from_ticks = INT64_MAX}, LOSS_ANYWHERE, NULL,
                   header->provenance.coverage);
    if (!header->events_lost && !header->buffers_lost)
        return;
    struct gap gap = gap_between(INT64_MIN, INT64_MAX);
    bool is_wider = header->provenance.has_wider_losses;
    gap.events = header->events_lost && !is_wider ? header->events_lost : COUNT_UNKNOWN;
    gap.buffers = is_wider ? 0 : header->buffers_lost;
    gap.is_unplaced = true;
    losses_add(&s->prescan->losses, gap, LOSS_IN_HEADER, s->file->path,
               is_wider ? "its counts of loss are those of the longer trace that it was cut from, "
                          "so it may have lost fewer events, or none"
                        : NULL);
}

static void report_overwriting(struct prescan_state *s)
{
    const struct etl_header *header = &s->file->header;
    s->prescan->kept_from_ticks = s->whole.earliest;
    if (!header->is_circular || !s->after_header.is_set || !s->extra_runs)
        return;
    s->prescan->kept_from_ticks = s->after_header.earliest;
    losses_add(&s->prescan->losses, gap_between(INT64_MIN, s->after_header.earliest), LOSS_ANYWHERE,
               NULL, NULL);
}

/* When the session stopped. A cut-off file's records end sooner. */
static int64_t end_ticks(const struct prescan_state *s)
{
    const struct etl_header *header = &s->file->header;
    const struct timebase *base = &header->timebase;
    int64_t span_ns;
    int64_t ticks;
    if (!header->end_utc_ns || __builtin_sub_overflow(header->end_utc_ns, base->utc_ns, &span_ns) ||
        __builtin_add_overflow(base->ticks, ns_to_ticks(span_ns, base->frequency), &ticks))
        return s->whole.latest;
    return MAX(ticks, s->whole.latest);
}

static int compare_runs(const void *left, const void *right)
{
    const struct buffer_run *a = left;
    const struct buffer_run *b = right;
    if (a->cpu != b->cpu)
        return a->cpu - b->cpu;
    return (a->first_offset > b->first_offset) - (a->first_offset < b->first_offset);
}

bool etl_prescan_file(struct etl_file *file, const struct prescan_observer *observer,
                      struct etl_prescan *prescan)
{
    struct prescan_state s = {.file = file,
                              .observer = observer,
                              .prescan = prescan,
                              .cursor.window = {.file = file, .stride = WALK_STRIDE}};
    span_add(&s.whole, file->header.timebase.ticks);
    report_header_losses(&s);
    prescan_buffers(&s);
    report_overwriting(&s);
    etl_window_release(&s.cursor.window);

    prescan->first_ticks = s.whole.earliest;
    prescan->last_ticks = s.whole.latest;
    losses_finish(&prescan->losses, s.whole.earliest, end_ticks(&s));
    if (prescan->run_count)
        qsort(prescan->runs, prescan->run_count, sizeof *prescan->runs, compare_runs);
    if (prescan->losses.failed)
        fail_no_memory(&file->failure);
    return !etl_file_failed(file);
}

void etl_prescan_release(struct etl_prescan *prescan)
{
    free(prescan->runs);
    losses_release(&prescan->losses);
}

bool etl_prescan_skipped_between(const struct etl_prescan *prescan, uint64_t from, uint64_t until)
{
    for (size_t i = 0; i < prescan->skip_count; i++) {
        /* When the array is full, its last entry covers everything since the entry before it. */
        uint64_t start = prescan->skips[i == PRESCAN_MAX_SKIPS - 1 ? i - 1 : i];
        if (from < prescan->skips[i] && start < until)
            return true;
    }
    return false;
}
