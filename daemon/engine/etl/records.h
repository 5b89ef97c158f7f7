/* Parses the record headers in an .etl buffer, in two stages: record_outline reads only a record's
 * size and time, and record_parse fills a struct record. record_writer.h does the reverse. */
#pragma once
#include "daemon/engine/etl/switches.h"
#include "daemon/engine/record.h"

#define RECORD_ALIGNMENT 8
#define RECORD_PEEK_BYTES 40 /* enough to reach the timestamp in any header */

#define MARKER_HEADER 0xC0
#define MARKER_MESSAGE 0x90

#define EXTRAS_COUNTERS 0x07
#define EXTRAS_PEBS_INDEX 0x80

#define EVENT_HAS_ITEMS 0x01
#define EVENT_IS_STRING 0x04

#define MESSAGE_SEQUENCE 0x01
#define MESSAGE_GUID 0x02
#define MESSAGE_COMPONENT 0x04
#define MESSAGE_TIME 0x18 /* either of two flags */
#define MESSAGE_IDS 0x20
#define MESSAGE_32_BIT 0x40
#define MESSAGE_64_BIT 0x80

#define HEADER_TYPES 0x16

/* For the hot path, which every record takes in both passes. GCC would not inline it unasked. */
#define PER_RECORD static inline __attribute__((always_inline))

enum header_kind {
    HEADER_UNKNOWN,
    HEADER_SYSTEM,
    HEADER_COMPACT,
    HEADER_PERFINFO,
    HEADER_FULL,
    HEADER_INSTANCE,
    HEADER_EVENT,
    HEADER_MESSAGE,
};

/* The part of a header that is needed to sort a record and to skip it. */
struct outline {
    int64_t ticks;
    uint16_t size;        /* header included, padding not */
    uint16_t header_size; /* at most `size` */
    uint8_t kind;         /* an enum header_kind */
    uint8_t pointer_size; /* 0 if a message does not say */
    bool has_time;        /* otherwise `ticks` is left as it was */
    bool is_switch_batch; /* compact context switches */
};

struct header_shape {
    uint8_t kind;
    uint8_t pointer_size;
    uint8_t header_size;
    uint8_t ticks_at;
};

extern const struct header_shape header_shapes[HEADER_TYPES]; /* by a header's third byte */

bool record_outline_message(const uint8_t *bytes, size_t size, struct outline *outline);
bool record_parse_provider(struct reader header, enum header_kind kind, struct record *record);

/* Reads a record's first RECORD_PEEK_BYTES, or as many as there are. False: not a valid header. */
PER_RECORD bool record_outline(const uint8_t *bytes, size_t size, struct outline *outline)
{
    struct reader in = reader_over(bytes, size);
    uint16_t first = read_u16(&in);
    uint8_t type = read_u8(&in);
    uint8_t marker = read_u8(&in);
    if (UNLIKELY(marker != MARKER_HEADER || type >= HEADER_TYPES || !header_shapes[type].kind))
        return marker == MARKER_MESSAGE && record_outline_message(bytes, size, outline);

    struct header_shape shape = header_shapes[type];
    unsigned header_size = shape.header_size;
    outline->size = first;
    outline->is_switch_batch = false;
    if (shape.kind <= HEADER_PERFINFO) {
        unsigned extras = first >> 8;
        header_size += 8 * ((extras & EXTRAS_COUNTERS) + !!(extras & EXTRAS_PEBS_INDEX));
        outline->size = read_u16(&in);
        if (UNLIKELY(read_u16(&in) == (CLASS_THREAD << 8 | OPCODE_SWITCH_BATCH)))
            outline->is_switch_batch = outline->size >= header_size + SWITCH_TABLE_BYTES;
    }
    in = reader_at(reader_over(bytes, size), shape.ticks_at);
    outline->ticks = (int64_t)read_u64(&in);
    outline->header_size = (uint16_t)header_size;
    outline->kind = shape.kind;
    outline->pointer_size = shape.pointer_size;
    outline->has_time = true;
    return !in.overrun && header_size <= outline->size;
}

static inline void record_read_ids(struct reader *in, struct record *record)
{
    record->tid = read_u32(in);
    record->pid = read_u32(in);
}

PER_RECORD void record_parse_kernel(struct reader in, bool has_ids, struct record *record)
{
    record->kind = RECORD_KERNEL;
    record->version = read_u8(&in);
    read_bytes(&in, 5);
    record->opcode = read_u8(&in);
    record->group = read_u8(&in);
    if (has_ids)
        record_read_ids(&in, record);
}

/* Needs all `outline->size` bytes. Sets every member except `cpu`. False: the record is damaged. */
PER_RECORD bool record_parse(const uint8_t *bytes, const struct outline *outline,
                             struct record *record)
{
    /* Copying is several times faster than the string instruction that GCC would clear it with. */
    static const struct record blank = {.pid = ID_UNKNOWN, .tid = ID_UNKNOWN};
    memcpy(record, &blank, sizeof blank);
    record->ticks = outline->ticks;
    record->pointer_size = outline->pointer_size;
    record->stored_size = outline->size;
    record->payload = bytes + outline->header_size;
    record->payload_size = (uint32_t)outline->size - outline->header_size;

    struct reader header = reader_over(bytes, outline->header_size);
    if (outline->kind > HEADER_PERFINFO)
        return record_parse_provider(header, outline->kind, record);
    record_parse_kernel(header, outline->kind != HEADER_PERFINFO, record);
    return true;
}
