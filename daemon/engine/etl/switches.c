#include "daemon/engine/etl/switches.h"

#include "daemon/engine/decode/kernel/value_names.h"
#include "daemon/engine/schemas/layout.h"
#include "proto/event/timebase.h"

#define SWITCH_VERSION 2
#define STATE_WAITING 5

enum packet_form { FORM_IDLE_SHORT, FORM_IDLE, FORM_LITE, FORM_FULL };

void switch_table_read(struct reader *in, struct switch_table *table)
{
    table->ticks = (int64_t)read_u64(in);
    for (size_t i = 0; i < SWITCH_TABLE_THREADS; i++)
        table->tids[i] = read_u32(in);
    for (size_t i = 0; i < SWITCH_TABLE_THREADS; i++)
        table->base_priorities[i] = read_u8(in);
}

static uint32_t take_bits(uint64_t *bits, unsigned count)
{
    uint32_t value = (uint32_t)(*bits & ((UINT64_C(1) << count) - 1));
    *bits >>= count;
    return value;
}

struct switch_packet switch_packet_read(struct reader *in, struct switch_table *table)
{
    uint64_t bits = read_u16(in);
    enum packet_form form = bits & 3;
    bits |= read_le(in, form == FORM_FULL ? 6 : form == FORM_IDLE_SHORT ? 0 : 2) << 16;
    bits >>= 2;

    struct switch_packet packet = {.is_idle = form <= FORM_IDLE};
    uint32_t delta = form == FORM_LITE ? 0 : take_bits(&bits, 30);
    size_t thread = take_bits(&bits, 4);
    if (form == FORM_LITE) {
        packet.old_priority = (uint8_t)(table->base_priorities[thread] + take_bits(&bits, 3));
        packet.old_state_or_reason = (uint8_t)take_bits(&bits, 6);
        delta = take_bits(&bits, 17);
    } else if (form == FORM_FULL) {
        packet.old_state_or_reason = (uint8_t)take_bits(&bits, 6);
        packet.old_priority = (uint8_t)take_bits(&bits, 5);
        packet.new_wait_time = take_bits(&bits, 17);
        packet.has_wait_time = true;
    }
    packet.old_tid = packet.is_idle ? 0 : table->tids[thread];
    packet.ticks = table->ticks = (int64_t)((uint64_t)table->ticks + delta);
    return packet;
}

bool switch_batch_cut(const struct record *batch, int64_t from_ticks, int64_t until_ticks,
                      enum switch_part part, struct buffer *out)
{
    struct reader in = reader_over(batch->payload, batch->payload_size);
    struct switch_table table;
    switch_table_read(&in, &table);
    const uint8_t *first = NULL, *end = NULL;
    int64_t base_ticks = 0;
    while (in.left && !in.overrun && !(first && part == SWITCHES_AFTER)) {
        const uint8_t *start = in.next;
        int64_t previous_ticks = table.ticks, ticks = switch_packet_read(&in, &table).ticks;
        if (in.overrun || (int)part != (ticks >= from_ticks) + (ticks >= until_ticks))
            continue;
        end = in.next;
        if (first && part == SWITCHES_WITHIN)
            continue;
        first = start;
        base_ticks = ticks_minus(MIN(ticks, until_ticks), ticks_minus(ticks, previous_ticks));
    }
    if (!first)
        return false;
    static const uint8_t idle_packet[2] = {FORM_IDLE_SHORT};
    if (part == SWITCHES_BEFORE) {
        first = idle_packet;
        end = first + sizeof idle_packet;
        base_ticks = from_ticks - 1;
    }
    const uint8_t *header = record_stored_bytes(batch);
    size_t header_size = (size_t)(batch->payload - header);
    buffer_append(out, header, 4);
    buffer_append_le(out, header_size + SWITCH_TABLE_BYTES + (size_t)(end - first), 2);
    buffer_append(out, header + 6, header_size - 6);
    buffer_append_le(out, (uint64_t)base_ticks, 8);
    buffer_append(out, batch->payload + 8, SWITCH_TABLE_BYTES - 8);
    buffer_append(out, first, (size_t)(end - first));
    return true;
}

void switch_write_from_idle(const struct record *record, struct buffer *out)
{
    const size_t id_bytes = sizeof(uint32_t); /* NewThreadId and OldThreadId come first */
    buffer_append(out, record_stored_bytes(record), record->stored_size);
    if (!out->failed && record->payload_size >= 2 * id_bytes)
        memset(out->data + out->size - record->payload_size + id_bytes, 0, id_bytes);
}

/* The kernel's MaximumWaitReason. A packet's states are numbered from there. */
static uint8_t wait_reason_count(uint32_t os_build)
{
    static const struct {
        uint32_t first_build;
        uint8_t count;
    } releases[] = {{26100, 43}, {20348, 42}, {16299, 40}, {9200, 39}};
    for (size_t i = 0; i < COUNT(releases); i++)
        if (os_build >= releases[i].first_build)
            return releases[i].count;
    return 37;
}

/* NewThreadId comes first, so that a layout without it is the rest of the same list. */
#define THREAD_FIELDS                                                                              \
    {.name = "NewThreadId", .in = IN_U32},                                                         \
    {                                                                                              \
        .name = "OldThreadId", .in = IN_U32                                                        \
    }
#define OLD_THREAD_FIELDS                                                                          \
    {.name = "OldThreadPriority", .in = IN_I8, .is_optional = true},                               \
        {.name = "OldThreadState",                                                                 \
         .in = IN_I8,                                                                              \
         .is_optional = true,                                                                      \
         .map = &kernel_thread_states},                                                            \
        {.name = "OldThreadWaitReason",                                                            \
         .in = IN_I8,                                                                              \
         .is_optional = true,                                                                      \
         .map = &kernel_wait_reasons},
#define LAYOUT(list, first)                                                                        \
    {.provider = KERNEL_PROVIDER,                                                                  \
     .event = "Thread/CSwitch",                                                                    \
     .is_kernel = true,                                                                            \
     .field_count = COUNT(list) - (first),                                                         \
     .fields = (list) + (first)}

static const struct layout_field lite_fields[] = {THREAD_FIELDS, OLD_THREAD_FIELDS};
static const struct layout_field full_fields[] = {
    THREAD_FIELDS, {.name = "NewThreadWaitTime", .in = IN_U32}, OLD_THREAD_FIELDS};

/* Indexed by [the wait time is known][the new thread is known]. */
static const struct layout layouts[2][2] = {
    {LAYOUT(lite_fields, 1), LAYOUT(lite_fields, 0)},
    {LAYOUT(full_fields, 1), LAYOUT(full_fields, 0)},
};

static uint8_t *put_u32(uint8_t *at, uint32_t value)
{
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

void switch_to_record(const struct switch_packet *packet, const struct switch_packet *next,
                      uint32_t os_build, uint8_t payload[SWITCH_PAYLOAD_MAX_BYTES],
                      struct record *record)
{
    uint8_t *end = next ? put_u32(payload, next->old_tid) : payload;
    end = put_u32(end, packet->old_tid);
    if (packet->has_wait_time)
        end = put_u32(end, packet->new_wait_time);
    if (!packet->is_idle) {
        uint8_t code = packet->old_state_or_reason;
        uint8_t reasons = wait_reason_count(os_build);
        *end++ = packet->old_priority;
        *end++ = code < reasons ? STATE_WAITING : code - reasons;
        if (code < reasons)
            *end++ = code;
    }
    *record = (struct record){
        .kind = RECORD_KERNEL,
        .ticks = packet->ticks,
        .pid = ID_UNKNOWN,
        .tid = ID_UNKNOWN,
        .group = CLASS_THREAD,
        .version = SWITCH_VERSION,
        .opcode = OPCODE_SWITCH,
        .payload = payload,
        .payload_size = (uint32_t)(end - payload),
        .layout = &layouts[packet->has_wait_time][next != NULL],
    };
}
