#include "daemon/engine/recording/recording_reader.h"

#include "daemon/engine/recording/pooled_stream.h"
#include "daemon/engine/recording/recording_blocks.h"
#include "proto/common/base/calendar.h"
#include "proto/wire/protobuf.h"
#include "proto/wire/schema_reader.h"
#include "proto/wire/table_entries.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NOTICES_MAX 20 /* damage notices for one file; later damage gives only gaps */
#define SESSION_NAME_MAX_BYTES 1024

struct recording_reader {
    const char *path;
    struct recording_blocks blocks;
    enum block_result result; /* the last */
    struct reader content;    /* what is left of the block */
    struct recording_facts facts;
    struct arena facts_arena;

    /* State of the current section. */
    struct pooled_stream stream;
    struct buffer session, host;
    struct buffer gap_origin; /* the encoded origin of the next frame's gap; or empty */

    const char *batch_session;
    struct batch *held;       /* the next batch, returned after any report of damage */
    struct timebase timebase; /* of the last event or gap; its frequency is 0 before the first */
    int64_t last_ticks;
    uint64_t events; /* as a block's header counts them */
    uint64_t lost_events;
    unsigned notices;
    bool has_reported_end;
};

struct recording_reader *recording_reader_open(const char *path, struct schema_pool *pool,
                                               size_t batch_events, struct error *err)
{
    struct recording_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        fail_no_memory(err);
        return NULL;
    }
    reader->path = path;
    reader->stream = (struct pooled_stream){pool, batch_events};
    if (recording_blocks_open(&reader->blocks, path, err))
        return reader;
    recording_reader_close(reader);
    return NULL;
}

void recording_reader_close(struct recording_reader *reader)
{
    if (!reader)
        return;
    recording_blocks_close(&reader->blocks);
    pooled_stream_reset(&reader->stream);
    batch_drop(reader->held);
    arena_release(&reader->facts_arena);
    buffer_release(&reader->session);
    buffer_release(&reader->host);
    buffer_release(&reader->gap_origin);
    free(reader);
}

const char *recording_reader_session(const struct recording_reader *reader)
{
    return reader->batch_session;
}

uint64_t recording_reader_offset(const struct recording_reader *reader)
{
    return reader->blocks.offset;
}

/* ---- Frames ---- */

/* False if `batch` is NULL. */
static bool hold(struct recording_reader *reader, struct batch *batch)
{
    if (!batch)
        return false;
    batch->watermark_ticks = INT64_MIN;
    reader->events += batch->is_state ? 0 : batch->count;
    reader->held = batch;
    return true;
}

/* A batch without events has no other origin. False: out of memory. */
static bool take_gap_origin(struct recording_reader *reader, struct batch *batch)
{
    struct reader message = reader_over(reader->gap_origin.data, reader->gap_origin.size);
    buffer_clear(&reader->gap_origin);
    if (!message.left || !batch->gap.stage || batch->count)
        return true;
    struct origin *origin = arena_alloc(&batch->arena, sizeof *origin);
    enum entry_result result =
        origin ? origin_entry_read(message, &batch->arena, origin) : ENTRY_NO_MEMORY;
    if (result == ENTRY_READ) {
        batch->origins = batch->gap_origin = origin;
        batch->origin_count = 1;
    }
    return result != ENTRY_NO_MEMORY;
}

/* What a file inherits from those that it was made from is in its events' origins already. */
static void mark_origins(const struct omissions *omissions, struct batch *batch)
{
    for (size_t i = 0; i < omissions->count; i++)
        for (size_t at = 0; !*omissions->items[i].from_file && at < batch->origin_count; at++)
            ((struct origin *)batch->origins)[at].omits |= (uint8_t)omissions->items[i].omits;
}

static bool read_entry(struct recording_reader *reader, struct error *err)
{
    struct wire_field field;
    if (!read_field(&reader->content, &field))
        return fail(err, STATUS_DATA_LOSS, "a block is malformed");
    if (field.id == ID_CONTENT_FRAME)
        return hold(reader, pooled_stream_read(&reader->stream, field.bytes, err));
    if (field.id == ID_CONTENT_FACTS) {
        arena_clear(&reader->facts_arena);
        reader->facts = (struct recording_facts){0};
        return recording_facts_read(field.bytes, &reader->facts_arena, &reader->facts) ||
               fail(err, STATUS_DATA_LOSS, "the facts are malformed");
    }
    if (field.id == ID_CONTENT_GAP_ORIGIN) {
        buffer_clear(&reader->gap_origin);
        buffer_append(&reader->gap_origin, field.bytes.next, field.bytes.left);
        return !reader->gap_origin.failed || fail_no_memory(err);
    }
    if (field.id != ID_CONTENT_SESSION && field.id != ID_CONTENT_HOST)
        return true;
    struct buffer *name = field.id == ID_CONTENT_HOST ? &reader->host : &reader->session;
    buffer_clear(name);
    buffer_append(name, field.bytes.next, MIN(field.bytes.left, SESSION_NAME_MAX_BYTES));
    return !name->failed || fail_no_memory(err);
}

/* The last header says how many events there should have been by now. */
static void count_lost(struct recording_reader *reader)
{
    uint64_t before = reader->blocks.header.events_before;
    if (reader->blocks.is_damaged && reader->lost_events != COUNT_UNKNOWN)
        reader->lost_events =
            before < reader->events ? COUNT_UNKNOWN : reader->lost_events + before - reader->events;
    reader->events = before;
}

static bool read_block(struct recording_reader *reader, struct error *err)
{
    struct recording_blocks *blocks = &reader->blocks;
    reader->result = recording_blocks_next(blocks, err);
    if (reader->result == BLOCK_READ || reader->result == BLOCKS_CLOSED)
        count_lost(reader);
    else
        reader->lost_events = COUNT_UNKNOWN;
    if (reader->result != BLOCK_READ)
        return reader->result != BLOCKS_FAILED;
    reader->content = reader_over(blocks->plain.data, blocks->plain.size);
    if (blocks->header.kind == BLOCK_FIRST) {
        pooled_stream_reset(&reader->stream);
        buffer_clear(&reader->session);
        buffer_clear(&reader->host);
        buffer_clear(&reader->gap_origin);
    }
    return true;
}

/* Reads until a batch is held, or the file ends. */
static bool fill(struct recording_reader *reader, struct error *err)
{
    while (!reader->held && reader->result == BLOCK_READ) {
        if (pooled_stream_has_rest(&reader->stream)) {
            if (!hold(reader, pooled_stream_read_rest(&reader->stream, err)))
                return fail_within(err, "%s", reader->path);
        } else if (!reader->content.left) {
            if (!read_block(reader, err))
                return false;
        } else if (!read_entry(reader, err)) {
            if (err->status == STATUS_RESOURCE_EXHAUSTED)
                return fail_within(err, "%s", reader->path);
            *err = (struct error){0};
            recording_blocks_reject(&reader->blocks);
            reader->content = (struct reader){0};
        }
    }
    return true;
}

/* ---- Losses ---- */

/* The time of the batch's gap or first event. False: the batch has neither. */
static bool find_start(const struct batch *batch, int64_t *ticks)
{
    *ticks = batch->gap.stage ? batch->gap.from_ticks : batch->count ? batch->events[0].ticks : 0;
    return batch->gap.stage || batch->count;
}

/* Creates a batch with a notice and a gap, which spans from the last event or gap read to the next.
 * NULL: out of memory. */
static struct batch *report_loss(struct recording_reader *reader, uint64_t events,
                                 const char *notice)
{
    struct timebase timebase = reader->timebase;
    struct gap gap = {GAP_SOURCE, events, 0, reader->last_ticks, reader->last_ticks};
    int64_t next_ticks;
    if (reader->held && find_start(reader->held, &next_ticks)) {
        const struct timebase *next = &reader->held->timebase;
        if (!timebase.frequency) {
            timebase = *next;
            gap.from_ticks = gap.until_ticks = next_ticks;
        } else if (timebase.kind == next->kind && timebase.frequency == next->frequency) {
            gap.until_ticks = MAX(gap.until_ticks, next_ticks);
        }
    }
    bool has_gap = events && timebase.frequency;
    if (!timebase.frequency)
        timebase = (struct timebase){TICKS_COUNTER, NS_PER_S};
    struct batch *batch = batch_create(reader->stream.pool->catalog, &timebase, 0);
    if (batch && has_gap)
        batch->gap = gap;
    if (batch && notice && !(batch->notice = arena_text(&batch->arena, notice))) {
        batch_drop(batch);
        return NULL;
    }
    return batch;
}

/* For the notice of a file that ends early. */
static void append_time_of_loss(const struct recording_reader *reader, struct error *notice)
{
    char time[TIME_TEXT_BYTES];
    size_t size = strlen(notice->message);
    if (!reader->timebase.frequency) {
        snprintf(notice->message + size, sizeof notice->message - size, CUT_NOTICE "the start");
        return;
    }
    calendar_format_ns(timebase_utc_ns(&reader->timebase, reader->last_ticks), time);
    snprintf(notice->message + size, sizeof notice->message - size, CUT_NOTICE "%.10s %.12sZ on",
             time, time + 11);
}

static struct batch *report_damage(struct recording_reader *reader)
{
    struct error notice;
    error_set(&notice, STATUS_DATA_LOSS, "%s: the recording is damaged at offset %" PRIu64 "; %s",
              reader->path, reader->blocks.damage_start,
              reader->held ? "reading goes on after it" : "no events can be read after it");
    if (!reader->held)
        append_time_of_loss(reader, &notice);
    uint64_t events = reader->lost_events;
    reader->lost_events = 0;
    reader->blocks.is_damaged = false;
    reader->has_reported_end = !reader->held;
    bool tells = reader->notices++ < NOTICES_MAX || !reader->held;
    return report_loss(reader, events, tells ? notice.message : NULL);
}

static struct batch *report_end(struct recording_reader *reader)
{
    bool is_cut = reader->result == BLOCKS_CUT;
    struct error notice;
    error_set(&notice, STATUS_DATA_LOSS,
              "%s: the recording %s at offset %" PRIu64
              ": it is still being written, its writer was killed, or it is part of a copy",
              reader->path, is_cut ? "is cut off" : "ends without being closed",
              reader->blocks.size);
    append_time_of_loss(reader, &notice);
    reader->has_reported_end = true;
    return report_loss(reader, is_cut ? COUNT_UNKNOWN : 0, notice.message);
}

/* False: out of memory. */
static bool copy_name(struct batch *batch, const struct buffer *name, const char **copy)
{
    return !name->size || (*copy = wire_text(&batch->arena, reader_over(name->data, name->size)));
}

/* NULL: out of memory. */
static struct batch *take_held(struct recording_reader *reader)
{
    struct batch *batch = reader->held;
    if (!copy_name(batch, &reader->session, &reader->batch_session) ||
        !copy_name(batch, &reader->host, &batch->host) || !take_gap_origin(reader, batch))
        return NULL;
    mark_origins(&reader->facts.omissions, batch);
    if (batch->count || batch->gap.stage) {
        reader->timebase = batch->timebase;
        reader->last_ticks =
            batch->count ? batch->events[batch->count - 1].ticks : batch->gap.until_ticks;
    }
    reader->held = NULL;
    return batch;
}

enum source_result recording_reader_next(struct recording_reader *reader, struct batch **batch,
                                         struct error *err)
{
    *batch = NULL;
    reader->batch_session = NULL;
    if (!fill(reader, err))
        return SOURCE_FAILED;
    if (reader->blocks.is_damaged)
        *batch = report_damage(reader);
    else if (reader->held)
        *batch = take_held(reader);
    else if (reader->result != BLOCKS_CLOSED && !reader->has_reported_end)
        *batch = report_end(reader);
    else
        return SOURCE_ENDED;
    return *batch || fail_no_memory(err) ? SOURCE_BATCH : SOURCE_FAILED;
}

/* ---- Outlines ---- */

static bool find_first_time(struct recording_reader *reader, struct recording_outline *outline,
                            struct error *err)
{
    enum source_result result = SOURCE_BATCH;
    for (struct batch *batch; outline->first_utc_ns == INT64_MIN; batch_drop(batch)) {
        result = recording_reader_next(reader, &batch, err);
        int64_t ticks;
        if (result != SOURCE_BATCH)
            break;
        if (!find_start(batch, &ticks))
            continue;
        outline->facts.timebase = batch->timebase;
        outline->facts.has_clock = true;
        if (!batch->is_state)
            outline->first_utc_ns = timebase_utc_ns(&batch->timebase, ticks);
    }
    return result != SOURCE_FAILED;
}

static bool fill_outline(struct recording_reader *reader, struct arena *arena,
                         struct recording_outline *outline, struct error *err)
{
    struct trace_facts *facts = &outline->facts;
    if (!find_first_time(reader, outline, err))
        return false;
    facts->path = arena_text(arena, reader->path);
    facts->session = arena_text(arena, reader->facts.session ? reader->facts.session : "");
    facts->bytes = reader->blocks.size;
    facts->machine = reader->facts.machine;
    facts->is_closed = recording_blocks_find_end(&reader->blocks, &facts->end_utc_ns);
    outline->series = reader->facts.series;
    outline->part = reader->facts.part;
    return (facts->path && facts->session &&
            omissions_add_all(&facts->omissions, arena, &reader->facts.omissions, NULL)) ||
           fail_no_memory(err);
}

bool recording_outline_read(const char *path, struct arena *arena,
                            struct recording_outline *outline, struct error *err)
{
    *outline = (struct recording_outline){
        .facts = {.timebase = {TICKS_COUNTER, NS_PER_S},
                  .is_compressed = true,
                  .is_recording = true},
        .first_utc_ns = INT64_MIN,
    };
    struct schema_pool pool;
    struct recording_reader *reader =
        schema_pool_init(&pool, err) ? recording_reader_open(path, &pool, FRAME_PART_EVENTS, err)
                                     : NULL;
    bool ok = reader && fill_outline(reader, arena, outline, err);
    recording_reader_close(reader);
    schema_pool_release(&pool);
    return ok;
}
