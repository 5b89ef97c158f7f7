#include "proto/wire/frame_reader.h"

#include "proto/event/block_cursor.h"
#include "proto/wire/blocks_reader.h"
#include "proto/wire/events_reader.h"
#include "proto/wire/frame_ids.h"
#include "proto/wire/protobuf.h"
#include "proto/wire/schema_reader.h"

#include <stdlib.h>

#define FRAME_MAX_EVENTS (256 * KIB)

struct frame_reader {
    struct catalog *catalog;
    const struct schema **schemas; /* the catalog's, by id */
    size_t capacity;
    struct dictionaries dictionaries; /* whose entries are in the catalog's arena */
    struct timebase timebase;
    bool keeps_blocks;
    bool recycles;
    struct batch_recycler frames, parts;

    /* A frame whose blocks are being turned into events. Its batch has the blocks, and no events.
     */
    size_t part_events;
    struct frame whole;
    struct block_cursor cursor;
};

struct frame_reader *frame_reader_create(size_t part_events)
{
    struct frame_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->timebase = (struct timebase){.kind = TICKS_COUNTER, .frequency = NS_PER_S};
    reader->part_events = part_events;
    reader->catalog = catalog_create();
    if (reader->catalog)
        return reader;
    free(reader);
    return NULL;
}

void frame_reader_destroy(struct frame_reader *reader)
{
    if (!reader)
        return;
    catalog_drop(reader->catalog);
    batch_recycler_release(&reader->frames);
    batch_recycler_release(&reader->parts);
    batch_drop(reader->whole.batch);
    dictionaries_release(&reader->dictionaries);
    free(reader->schemas);
    free(reader);
}

size_t frame_reader_bytes(const struct frame_reader *reader)
{
    const struct dictionaries *d = &reader->dictionaries;
    size_t entries = reader->capacity + d->processes.capacity + d->modules.capacity +
                     d->origins.capacity + d->stacks.capacity + d->pointer_arrays.capacity;
    return sizeof *reader + catalog_arena(reader->catalog)->bytes + entries * sizeof(union entry) +
           (reader->whole.batch ? batch_bytes(reader->whole.batch) : 0);
}

const struct schema *frame_reader_schema(const struct frame_reader *reader, uint32_t id)
{
    return id < catalog_count(reader->catalog) ? reader->schemas[id] : NULL;
}

void frame_reader_recycle(struct frame_reader *reader)
{
    reader->recycles = true;
}

void frame_reader_keep_blocks(struct frame_reader *reader, bool keeps_blocks)
{
    reader->keeps_blocks = keeps_blocks;
}

static struct batch *take_batch(struct frame_reader *reader, struct batch_recycler *recycler,
                                size_t count)
{
    return reader->recycles
               ? batch_recycler_take(recycler, reader->catalog, &reader->timebase, count)
               : batch_create(reader->catalog, &reader->timebase, count);
}

static bool read_timebase(struct reader message, struct timebase *timebase)
{
    struct wire_field fields[TIMEBASE_IDS];
    uint64_t frequency =
        read_fields(message, fields, COUNT(fields)) ? fields[ID_TIMEBASE_FREQUENCY].number : 0;
    if (!frequency || frequency > INT64_MAX)
        return false;
    *timebase = (struct timebase){
        .kind = (enum tick_kind)fields[ID_TIMEBASE_KIND].number,
        .frequency = frequency,
        .ticks = unzigzag(fields[ID_TIMEBASE_TICKS].number),
        .utc_ns = unzigzag(fields[ID_TIMEBASE_UTC].number),
        .now_ns = unzigzag(fields[ID_TIMEBASE_MONOTONIC].number),
        .is_live = fields[ID_TIMEBASE_LIVE].number,
    };
    return true;
}

static bool read_gap(struct reader message, struct gap *gap)
{
    struct wire_field fields[GAP_IDS];
    bool ok = read_fields(message, fields, COUNT(fields));
    uint64_t stage = fields[ID_GAP_STAGE].number;
    *gap = (struct gap){
        .stage =
            stage == GAP_SOURCE || stage == GAP_SUBSCRIBER ? (enum gap_stage)stage : GAP_DAEMON,
        .events = fields[ID_GAP_COUNTED].number ? fields[ID_GAP_EVENTS].number : COUNT_UNKNOWN,
        .buffers = fields[ID_GAP_BUFFERS].number,
        .from_ticks = unzigzag(fields[ID_GAP_FROM].number),
        .until_ticks = unzigzag(fields[ID_GAP_UNTIL].number),
        .is_unplaced = fields[ID_GAP_UNPLACED].number != 0,
    };
    return ok;
}

static bool read_end(struct reader message, struct frame *frame)
{
    struct wire_field fields[END_IDS];
    bool ok = read_fields(message, fields, COUNT(fields));
    const char *text = wire_text(&frame->batch->arena, fields[ID_END_MESSAGE].bytes);
    uint64_t status = fields[ID_END_STATUS].number;
    error_set(&frame->end, status <= STATUS_UNAUTHENTICATED ? (enum status)status : STATUS_UNKNOWN,
              "%s", text ? text : "");
    frame->is_last = true;
    return ok;
}

static bool add_schema(struct frame_reader *reader, struct reader message, struct error *err)
{
    struct wire_field fields[ID_SCHEMA_ID + 1];
    read_fields(message, fields, COUNT(fields));
    uint64_t id = fields[ID_SCHEMA_ID].number;
    if (id == 0 && catalog_count(reader->catalog)) {
        struct catalog *fresh = catalog_create();
        if (!fresh)
            return fail_no_memory(err);
        catalog_drop(reader->catalog);
        reader->catalog = fresh;
        dictionaries_release(&reader->dictionaries);
    }
    struct arena *arena = catalog_arena(reader->catalog);
    if (id != catalog_count(reader->catalog))
        return fail(err, STATUS_DATA_LOSS, "schema %llu is out of order", (unsigned long long)id);
    if (!definitions_check_room(arena, err))
        return false;

    struct schema *schema = arena_alloc(arena, sizeof *schema);
    if (!schema || !array_reserve(&reader->schemas, &reader->capacity, id + 1, sizeof schema))
        return fail_no_memory(err);
    if (!schema_read(message, arena, schema, err))
        return false;
    catalog_add(reader->catalog, schema);
    reader->schemas[id] = schema;
    return true;
}

/* Schemas come first, since schema 0 empties the dictionaries. */
static bool add_definitions(struct frame_reader *reader, struct reader message, bool has_schemas,
                            struct error *err)
{
    struct wire_field field;
    for (struct reader in = message; has_schemas && read_field(&in, &field);)
        if (field.id == ID_FRAME_SCHEMAS && !add_schema(reader, field.bytes, err))
            return false;
    return dictionaries_add(&reader->dictionaries, message, catalog_arena(reader->catalog), err);
}

/* The first part has the frame's notice and gap, and the last its watermark and end. */
bool frame_read_rest(struct frame_reader *reader, struct frame *frame, struct error *err)
{
    struct batch *whole = reader->whole.batch;
    struct block_cursor *cursor = &reader->cursor;
    size_t total = cursor->blocks->event_count;
    size_t count = MIN(cursor->events_left, reader->part_events);
    bool is_first = cursor->events_left == total, is_last = cursor->events_left == count;
    struct batch *part = take_batch(reader, &reader->parts, count);
    bool ok = part && block_cursor_take(cursor, part->events, count, &part->arena);
    if (ok) {
        part->parent = batch_hold(whole);
        part->borrowed_bytes = batch_bytes(whole) / MAX(total, 1) * count;
        part->count = count;
        part->is_state = whole->is_state;
        part->notice = is_first ? whole->notice : NULL;
        part->gap = is_first ? whole->gap : (struct gap){0};
        part->watermark_ticks = is_last ? whole->watermark_ticks : INT64_MIN;
    } else {
        batch_drop(part);
    }
    frame->sequence = reader->whole.sequence;
    frame->batch = ok ? part : NULL;
    frame->blocks = NULL;
    frame->result = NULL;
    frame->is_last = is_last && reader->whole.is_last;
    if (frame->is_last)
        frame->end = reader->whole.end;
    if (is_last || !ok) {
        batch_drop(whole);
        reader->whole.batch = NULL;
    }
    return ok || fail_no_memory(err);
}

bool frame_reader_has_rest(const struct frame_reader *reader)
{
    return reader->whole.batch != NULL;
}

static bool read_blocks(struct frame_reader *reader, struct reader message, struct frame *frame,
                        struct error *err)
{
    struct stream_definitions defined = {reader->schemas, catalog_count(reader->catalog),
                                         &reader->dictionaries};
    frame->blocks = blocks_read(message, &defined, frame->batch, err);
    if (!frame->blocks || reader->keeps_blocks)
        return frame->blocks != NULL;
    if (!block_cursor_init(&reader->cursor, frame->blocks, &frame->batch->arena))
        return fail_no_memory(err);
    reader->whole = *frame;
    return frame_read_rest(reader, frame, err);
}

static bool fill_batch(struct frame_reader *reader, const struct wire_field *fields,
                       struct frame *frame, struct error *err)
{
    struct batch *batch = frame->batch;
    if (fields[ID_FRAME_NOTICE].bytes.left) {
        batch->notice = wire_text(&batch->arena, fields[ID_FRAME_NOTICE].bytes);
        if (!batch->notice)
            return fail_no_memory(err);
    }
    struct reader result = fields[ID_FRAME_RESULT].bytes;
    if (result.left && !(frame->result = blob_create(&batch->arena, result.next, result.left)))
        return fail_no_memory(err);
    if (fields[ID_FRAME_WATERMARK].number)
        batch->watermark_ticks = unzigzag(fields[ID_FRAME_WATERMARK].number);
    if ((fields[ID_FRAME_GAP].id && !read_gap(fields[ID_FRAME_GAP].bytes, &batch->gap)) ||
        (fields[ID_FRAME_END].id && !read_end(fields[ID_FRAME_END].bytes, frame)))
        return fail(err, STATUS_DATA_LOSS, "its gap or its end is malformed");
    if (fields[ID_FRAME_BLOCKS].id)
        return read_blocks(reader, fields[ID_FRAME_BLOCKS].bytes, frame, err);
    return !fields[ID_FRAME_EVENTS].id ||
           events_read(fields[ID_FRAME_EVENTS].bytes, reader->schemas,
                       catalog_count(reader->catalog), batch, err);
}

static bool read_frame(struct frame_reader *reader, struct reader message, struct frame *frame,
                       struct error *err)
{
    struct wire_field fields[FRAME_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return fail(err, STATUS_DATA_LOSS, "it is not a protobuf message");
    frame->sequence = fields[ID_FRAME_SEQUENCE].number;
    if (fields[ID_FRAME_TIMEBASE].id &&
        !read_timebase(fields[ID_FRAME_TIMEBASE].bytes, &reader->timebase))
        return fail(err, STATUS_DATA_LOSS, "its timebase is malformed");
    if (!add_definitions(reader, message, fields[ID_FRAME_SCHEMAS].id, err))
        return false;

    bool has_blocks = fields[ID_FRAME_BLOCKS].id;
    size_t count = has_blocks ? blocks_event_count(fields[ID_FRAME_BLOCKS].bytes)
                              : events_count(fields[ID_FRAME_EVENTS].bytes);
    if (count > FRAME_MAX_EVENTS)
        return fail(err, STATUS_DATA_LOSS, "it has %zu events; the limit is %d", count,
                    (int)FRAME_MAX_EVENTS);
    count = has_blocks ? 0 : count;
    frame->batch = take_batch(reader, &reader->frames, count);
    if (!frame->batch)
        return fail_no_memory(err);
    frame->batch->count = count;
    return fill_batch(reader, fields, frame, err);
}

bool frame_read(struct frame_reader *reader, const void *bytes, size_t size, struct frame *frame,
                struct error *err)
{
    frame->sequence = 0;
    frame->batch = NULL;
    frame->blocks = NULL;
    frame->result = NULL;
    frame->is_last = false;
    frame->end.status = STATUS_OK;
    frame->end.message[0] = '\0';
    if (read_frame(reader, reader_over(bytes, size), frame, err))
        return true;
    batch_drop(frame->batch);
    frame->batch = NULL;
    return fail_within(err, "frame %llu", (unsigned long long)frame->sequence);
}
