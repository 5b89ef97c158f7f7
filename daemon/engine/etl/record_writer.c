#include "daemon/engine/etl/record_writer.h"

#include "daemon/engine/etl/records.h"

#define OPCODE_IMAGE_LOAD 10
#define MESSAGE_TIMESTAMP 0x08

static void append_type(struct buffer *out, enum header_kind kind, const struct record *record)
{
    uint8_t type = 0;
    while (header_shapes[type].kind != kind ||
           header_shapes[type].pointer_size != record->pointer_size)
        type++;
    buffer_append_le(out, MARKER_HEADER << 8 | type, 2);
}

static void append_ids(struct buffer *out, const struct record *record)
{
    buffer_append_le(out, (uint64_t)record->pid << 32 | record->tid, 8);
}

static void write_kernel_header(const struct record *record, uint64_t processor_time,
                                struct buffer *out)
{
    bool has_ids =
        record->group == CLASS_HEADER || record->pid != ID_UNKNOWN || record->tid != ID_UNKNOWN;
    size_t counter_count = MIN(record->counter_count, EXTRAS_COUNTERS);
    /* The kernel logs an image load under the Process class. */
    bool is_load = record->group == CLASS_IMAGE && record->opcode == OPCODE_IMAGE_LOAD;
    buffer_append_le(out, counter_count << 8 | (uint8_t)record->version, 2);
    append_type(out, has_ids ? HEADER_SYSTEM : HEADER_PERFINFO, record);
    buffer_append_le(out, 0, 2); /* the size */
    buffer_append_le(out, (unsigned)(is_load ? CLASS_PROCESS : record->group) << 8 | record->opcode,
                     2);
    if (has_ids)
        append_ids(out, record);
    buffer_append_le(out, (uint64_t)record->ticks, 8);
    buffer_append_le(out, processor_time, has_ids ? 8 : 0);
    buffer_append(out, record->counters, counter_count * sizeof(uint64_t));
}

static void write_classic_header(const struct record *record, uint64_t processor_time,
                                 struct buffer *out)
{
    buffer_append_le(out, 0, 2);
    append_type(out, HEADER_FULL, record);
    buffer_append_le(out, (uint32_t)record->version << 16 | record->level << 8 | record->opcode, 4);
    append_ids(out, record);
    buffer_append_le(out, (uint64_t)record->ticks, 8);
    buffer_append(out, &record->guid, sizeof record->guid);
    buffer_append_le(out, processor_time, 8);
}

static void write_event_header(const struct record *record, uint64_t processor_time,
                               struct buffer *out)
{
    const uint8_t descriptor[] = {(uint8_t)record->version, record->channel, record->level,
                                  record->opcode};
    buffer_append_le(out, 0, 2);
    append_type(out, HEADER_EVENT, record);
    buffer_append_le(out,
                     (record->extended_size ? EVENT_HAS_ITEMS : 0) |
                         (record->is_string ? EVENT_IS_STRING : 0),
                     4);
    append_ids(out, record);
    buffer_append_le(out, (uint64_t)record->ticks, 8);
    buffer_append(out, &record->guid, sizeof record->guid);
    buffer_append_le(out, record->id, 2);
    buffer_append(out, descriptor, sizeof descriptor);
    buffer_append_le(out, record->task, 2);
    buffer_append_le(out, record->keywords, 8);
    buffer_append_le(out, processor_time, 8);
    buffer_append(out, &record->activity, sizeof record->activity);
    buffer_append(out, record->extended, record->extended_size);
}

static void write_message_header(const struct record *record, struct buffer *out)
{
    buffer_append_le(out, (uint32_t)MARKER_MESSAGE << 24, 4);
    buffer_append_le(out, record->id, 2);
    buffer_append_le(out,
                     MESSAGE_GUID | MESSAGE_TIMESTAMP | MESSAGE_IDS |
                         (record->pointer_size == 4 ? MESSAGE_32_BIT : MESSAGE_64_BIT),
                     2);
    buffer_append(out, &record->guid, sizeof record->guid);
    buffer_append_le(out, (uint64_t)record->ticks, 8);
    append_ids(out, record);
}

bool record_write(const struct record *record, uint64_t processor_time, struct buffer *out)
{
    size_t start = out->size;
    if (record->kind == RECORD_KERNEL)
        write_kernel_header(record, processor_time, out);
    else if (record->kind == RECORD_CLASSIC)
        write_classic_header(record, processor_time, out);
    else if (record->kind == RECORD_EVENT)
        write_event_header(record, processor_time, out);
    else
        write_message_header(record, out);
    buffer_append(out, record->payload, record->payload_size);
    if (out->failed || out->size - start > UINT16_MAX) {
        out->size = start;
        return false;
    }
    uint16_t size = (uint16_t)(out->size - start);
    memcpy(out->data + start + (record->kind == RECORD_KERNEL ? 4 : 0), &size, sizeof size);
    return true;
}

void record_set_ticks(uint8_t *bytes, size_t size, int64_t ticks)
{
    struct outline outline;
    if (!record_outline(bytes, size, &outline) || !outline.has_time)
        return;
    size_t at = outline.kind != HEADER_MESSAGE ? header_shapes[bytes[2]].ticks_at
                : bytes[6] & MESSAGE_IDS       ? outline.header_size - 2 * sizeof ticks
                                               : outline.header_size - sizeof ticks;
    memcpy(bytes + at, &ticks, sizeof ticks);
}
