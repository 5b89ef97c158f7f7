#include "proto/wire/frame_writer.h"

#include "proto/wire/frame_ids.h"
#include "proto/wire/protobuf.h"

/* Each field repeats its value map on the wire, so a schema with one large shared map could outgrow
 * a frame. Past this size the remaining fields are sent without maps. */
#define MAPS_MAX_BYTES (2 * MIB)

size_t frame_write_sequence(char out[FRAME_SEQUENCE_MAX_BYTES], uint64_t sequence)
{
    out[0] = ID_FRAME_SEQUENCE << 3;
    return (size_t)(varint_write(out + 1, sequence) - out);
}

void frame_put_timebase(struct buffer *out, const struct timebase *timebase)
{
    size_t message = put_begin(out, ID_FRAME_TIMEBASE);
    put_number(out, ID_TIMEBASE_KIND, timebase->kind);
    put_number(out, ID_TIMEBASE_FREQUENCY, timebase->frequency);
    put_number(out, ID_TIMEBASE_TICKS, zigzag(timebase->ticks));
    put_number(out, ID_TIMEBASE_UTC, zigzag(timebase->utc_ns));
    put_number(out, ID_TIMEBASE_MONOTONIC, zigzag(timebase->now_ns));
    put_number(out, ID_TIMEBASE_LIVE, timebase->is_live);
    put_end(out, message);
}

static void put_map(struct buffer *out, const struct value_map *map)
{
    size_t message = put_begin(out, ID_FIELD_MAP);
    put_number(out, ID_MAP_KIND, map->kind);
    size_t values = put_begin(out, ID_MAP_VALUES);
    for (size_t i = 0; i < map->count; i++)
        put_varint(out, map->entries[i].value);
    put_end(out, values);
    for (size_t i = 0; i < map->count; i++) {
        size_t name = put_begin(out, ID_MAP_NAMES); /* even an empty one */
        buffer_append_text(out, map->entries[i].name);
        put_end(out, name);
    }
    put_end(out, message);
}

static void put_fields(struct buffer *out, uint32_t id, const struct field *fields, size_t count,
                       size_t maps_end)
{
    for (size_t i = 0; i < count; i++) {
        const struct field *field = &fields[i];
        size_t message = put_begin(out, id);
        put_text(out, ID_FIELD_NAME, field->name);
        put_number(out, ID_FIELD_TYPE, field->type);
        put_number(out, ID_FIELD_HINT, field->hint);
        put_number(out, ID_FIELD_WIDTH, field->width);
        put_number(out, ID_FIELD_ARRAY, field->is_array);
        put_fields(out, ID_FIELD_MEMBERS, field->members, field->member_count, maps_end);
        if (field->map && out->size < maps_end)
            put_map(out, field->map);
        put_end(out, message);
    }
}

void frame_put_schema(struct buffer *out, const struct schema *schema, uint32_t id)
{
    char guid[GUID_TEXT_BYTES];
    guid_format(&schema->guid, guid);
    size_t message = put_begin(out, ID_FRAME_SCHEMAS);
    put_number(out, ID_SCHEMA_ID, id);
    put_text(out, ID_SCHEMA_PROVIDER, schema->provider);
    put_text(out, ID_SCHEMA_EVENT, schema->event);
    put_text(out, ID_SCHEMA_GUID, guid);
    put_number(out, ID_SCHEMA_EVENT_ID, schema->id);
    put_number(out, ID_SCHEMA_VERSION, schema->version);
    put_number(out, ID_SCHEMA_OPCODE, schema->opcode);
    put_number(out, ID_SCHEMA_HAS_LEVEL, schema->has_level);
    put_number(out, ID_SCHEMA_LEVEL, schema->level);
    put_number(out, ID_SCHEMA_KEYWORDS, schema->keywords);
    put_number(out, ID_SCHEMA_KERNEL, schema->is_kernel);
    put_number(out, ID_SCHEMA_DECODED, schema->is_decoded);
    put_text(out, ID_SCHEMA_MESSAGE, schema->message);
    put_fields(out, ID_SCHEMA_FIELDS, schema->fields, schema->field_count,
               out->size + MAPS_MAX_BYTES);
    put_end(out, message);
}

void frame_put_notice(struct buffer *out, const char *text)
{
    put_text(out, ID_FRAME_NOTICE, text);
}

void frame_put_gap(struct buffer *out, const struct gap *gap)
{
    size_t message = put_begin(out, ID_FRAME_GAP);
    put_number(out, ID_GAP_STAGE, gap->stage);
    if (gap->events != COUNT_UNKNOWN) {
        put_number(out, ID_GAP_COUNTED, true);
        put_number(out, ID_GAP_EVENTS, gap->events);
    }
    put_number(out, ID_GAP_BUFFERS, gap->buffers);
    put_number(out, ID_GAP_FROM, zigzag(gap->from_ticks));
    put_number(out, ID_GAP_UNTIL, zigzag(gap->until_ticks));
    put_number(out, ID_GAP_UNPLACED, gap->is_unplaced);
    put_end(out, message);
}

void frame_put_watermark(struct buffer *out, int64_t ticks)
{
    if (ticks != INT64_MIN)
        put_number(out, ID_FRAME_WATERMARK, zigzag(ticks));
}

void frame_put_end(struct buffer *out, const struct error *reason)
{
    size_t message = put_begin(out, ID_FRAME_END);
    put_number(out, ID_END_STATUS, reason->status);
    put_text(out, ID_END_MESSAGE, reason->message);
    put_end(out, message);
}

size_t frame_cut_definitions(const char *definitions, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    struct reader in = reader_over(definitions, size);
    size_t cut = 0;
    for (struct wire_field field; read_field(&in, &field) && (!cut || size - in.left <= limit ||
                                                              field.id == ID_FRAME_STACK_METHODS);)
        cut = size - in.left;
    return cut;
}
