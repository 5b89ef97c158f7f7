#include "daemon/engine/etl/records.h"

#define ITEM_HEADER_BYTES 8

const struct header_shape header_shapes[HEADER_TYPES] = {
    [0x01] = {HEADER_SYSTEM, 4, 32, 16},   [0x02] = {HEADER_SYSTEM, 8, 32, 16},
    [0x03] = {HEADER_COMPACT, 4, 24, 16},  [0x04] = {HEADER_COMPACT, 8, 24, 16},
    [0x10] = {HEADER_PERFINFO, 4, 16, 8},  [0x11] = {HEADER_PERFINFO, 8, 16, 8},
    [0x0A] = {HEADER_FULL, 4, 48, 16},     [0x14] = {HEADER_FULL, 8, 48, 16},
    [0x0B] = {HEADER_INSTANCE, 4, 72, 16}, [0x15] = {HEADER_INSTANCE, 8, 72, 16},
    [0x12] = {HEADER_EVENT, 4, 80, 16},    [0x13] = {HEADER_EVENT, 8, 80, 16},
};

/* A message's GUID, or its component id as the first group of one. */
static struct guid read_message_source(struct reader *in, uint16_t flags)
{
    read_bytes(in, flags & MESSAGE_SEQUENCE ? 4 : 0);
    if (flags & MESSAGE_COMPONENT) {
        uint32_t component = read_u32(in);
        return (struct guid)GUID_OF(component, 0, 0, 0, 0);
    }
    return flags & MESSAGE_GUID ? read_guid(in) : (struct guid){{0}};
}

bool record_outline_message(const uint8_t *bytes, size_t size, struct outline *outline)
{
    struct reader in = reader_over(bytes, size);
    outline->size = read_u16(&in);
    read_bytes(&in, 4);
    uint16_t flags = read_u16(&in);
    read_message_source(&in, flags);
    outline->has_time = flags & MESSAGE_TIME;
    if (outline->has_time)
        outline->ticks = (int64_t)read_u64(&in);
    outline->header_size = (uint16_t)(size - in.left + (flags & MESSAGE_IDS ? 8 : 0));
    outline->kind = HEADER_MESSAGE;
    outline->pointer_size = flags & MESSAGE_64_BIT ? 8 : flags & MESSAGE_32_BIT ? 4 : 0;
    outline->is_switch_batch = false;
    return !in.overrun && outline->header_size <= outline->size;
}

static void parse_classic(struct reader in, struct record *record)
{
    record->kind = RECORD_CLASSIC;
    read_bytes(&in, 4);
    record->opcode = read_u8(&in);
    record->level = read_u8(&in);
    record->version = read_u16(&in);
    record_read_ids(&in, record);
    read_bytes(&in, 8); /* the timestamp */
    record->guid = read_guid(&in);
}

/* Moves the chain of extended items out of the payload. */
static bool split_items(struct record *record)
{
    struct reader in = reader_over(record->payload, record->payload_size);
    for (bool more = true; more;) {
        uint16_t size = read_u16(&in);
        read_u16(&in); /* the type */
        more = read_u16(&in) & 1;
        uint16_t data_size = read_u16(&in);
        if (size < ITEM_HEADER_BYTES + data_size || data_size > in.left)
            return false;
        /* With no payload after it, the last item's padding may be left out. */
        read_bytes(&in, MIN(in.left, (size_t)size - ITEM_HEADER_BYTES));
    }
    record->extended = record->payload;
    record->extended_size = record->payload_size - (uint32_t)in.left;
    record->payload = in.next;
    record->payload_size = (uint32_t)in.left;
    return !in.overrun;
}

static bool parse_event(struct reader in, struct record *record)
{
    record->kind = RECORD_EVENT;
    read_bytes(&in, 4);
    uint16_t flags = read_u16(&in);
    read_u16(&in); /* properties */
    record_read_ids(&in, record);
    read_bytes(&in, 8); /* the timestamp */
    record->guid = read_guid(&in);
    record->id = read_u16(&in);
    record->version = read_u8(&in);
    record->channel = read_u8(&in);
    record->level = read_u8(&in);
    record->opcode = read_u8(&in);
    record->task = read_u16(&in);
    record->keywords = read_u64(&in);
    read_bytes(&in, 8); /* processor times */
    record->activity = read_guid(&in);
    record->is_string = flags & EVENT_IS_STRING;
    return !(flags & EVENT_HAS_ITEMS) || split_items(record);
}

static void parse_message(struct reader in, struct record *record)
{
    record->kind = RECORD_MESSAGE;
    read_bytes(&in, 4);
    record->id = read_u16(&in);
    uint16_t flags = read_u16(&in);
    record->guid = read_message_source(&in, flags);
    read_bytes(&in, flags & MESSAGE_TIME ? 8 : 0);
    if (flags & MESSAGE_IDS)
        record_read_ids(&in, record);
}

bool record_parse_provider(struct reader header, enum header_kind kind, struct record *record)
{
    if (kind == HEADER_EVENT)
        return parse_event(header, record);
    if (kind == HEADER_MESSAGE)
        parse_message(header, record);
    else
        parse_classic(header, record);
    return true;
}
