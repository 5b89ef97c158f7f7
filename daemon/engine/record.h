/* A record: one raw, undecoded event from ETW, perf or a file. Its pointers are borrowed, and the
 * bytes are untrusted input. */
#pragma once
#include "proto/event/event.h"

enum record_kind {
    RECORD_KERNEL,  /* a system, compact or perfinfo header: `group` stands for the GUID */
    RECORD_CLASSIC, /* a full or instance header: the GUID is the event class's */
    RECORD_EVENT,   /* a manifest or TraceLogging provider's */
    RECORD_MESSAGE, /* WPP: the GUID is the message's, and `id` its number */
};

struct record {
    enum record_kind kind;
    int64_t ticks;
    uint32_t pid; /* from the header, or ID_UNKNOWN */
    uint32_t tid;
    uint16_t cpu;
    uint8_t pointer_size; /* 4 or 8 */
    uint8_t group;        /* RECORD_KERNEL only */
    uint16_t version;
    uint8_t opcode;
    uint8_t counter_count;   /* RECORD_KERNEL only: hardware counters that came with the header */
    const uint8_t *counters; /* that many u64, perhaps unaligned */
    const uint8_t *payload;
    uint32_t payload_size;
    uint16_t stored_size; /* in an .etl, where the record ends with its payload; otherwise 0 */

    /* Optional: the payload's layout, from a source that synthesises its records. The layout must
     * outlive the decoder, and all records that use it must have the same identity. */
    const struct layout *layout;

    /* The rest is not set for RECORD_KERNEL. */
    struct guid guid;
    uint16_t id;
    uint8_t level;

    /* The rest is set for RECORD_EVENT only. */
    uint8_t channel;
    uint16_t task;
    uint64_t keywords;
    bool is_string; /* the payload is one UTF-16 string */
    struct guid activity;
    const uint8_t *extended; /* the chain of extended items, laid out as in an .etl */
    uint32_t extended_size;
};

/* The bytes of a record that was read from an .etl, and has not been copied since. */
static inline const uint8_t *record_stored_bytes(const struct record *record)
{
    return record->payload + record->payload_size - record->stored_size;
}

/* Makes the record point to copies in `arena`. False: out of memory. */
static inline bool record_keep(struct record *record, struct arena *arena)
{
    record->payload = arena_copy(arena, record->payload, record->payload_size);
    if (record->kind == RECORD_KERNEL && UNLIKELY(record->counter_count))
        return (record->counters = arena_copy(arena, record->counters,
                                              record->counter_count * sizeof(uint64_t))) &&
               record->payload;
    if (record->kind == RECORD_EVENT && record->extended_size)
        return (record->extended = arena_copy(arena, record->extended, record->extended_size)) &&
               record->payload;
    return record->payload != NULL;
}
