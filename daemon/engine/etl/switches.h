/* Expands ETW's compact context switches into ordinary CSwitch records. They are logged as batches
 * of packets, and each packet names only the outgoing thread. The incoming thread is the next
 * packet's outgoing thread. */
#pragma once
#include "daemon/engine/record.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/reader.h"
#include "proto/event/kernel_classes.h"

#define OPCODE_SWITCH 36
#define OPCODE_SWITCH_BATCH 37
#define SWITCH_TABLE_THREADS 16
#define SWITCH_TABLE_BYTES (8 + SWITCH_TABLE_THREADS * 5)
#define SWITCH_PACKET_MAX_BYTES 8
#define SWITCH_PAYLOAD_MAX_BYTES 16

static inline bool record_is_switch(const struct record *record)
{
    return record->kind == RECORD_KERNEL && record->group == CLASS_THREAD &&
           record->opcode == OPCODE_SWITCH;
}

static inline bool record_is_switch_batch(const struct record *record)
{
    return record->kind == RECORD_KERNEL && record->group == CLASS_THREAD &&
           record->opcode == OPCODE_SWITCH_BATCH;
}

/* What a batch starts with. */
struct switch_table {
    int64_t ticks; /* of the last packet read */
    uint32_t tids[SWITCH_TABLE_THREADS];
    uint8_t base_priorities[SWITCH_TABLE_THREADS];
};

struct switch_packet {
    int64_t ticks;
    uint32_t old_tid;
    bool is_idle; /* nothing below is known */
    uint8_t old_priority;
    uint8_t old_state_or_reason;
    bool has_wait_time;
    uint32_t new_wait_time;
};

void switch_table_read(struct reader *in, struct switch_table *table);
/* Check `in` for an overrun afterwards. */
struct switch_packet switch_packet_read(struct reader *in, struct switch_table *table);

/* The parts of a batch that a window needs. */
enum switch_part {
    SWITCHES_BEFORE, /* if it has a packet before the window: one from idle, a tick before */
    SWITCHES_WITHIN,
    SWITCHES_AFTER, /* the first packet after it, moved to its end */
};

/* Appends a stored batch with only that part's packets. False, with nothing appended: it has none.
 */
bool switch_batch_cut(const struct record *batch, int64_t from_ticks, int64_t until_ticks,
                      enum switch_part part, struct buffer *out);

/* Appends a stored CSwitch record, with the idle thread in place of its old thread. */
void switch_write_from_idle(const struct record *record, struct buffer *out);

/* Builds a CSwitch record with only the fields that are known. The caller sets its `cpu` and
 * `pointer_size`. `next` is the processor's following packet, or NULL if that was lost. */
void switch_to_record(const struct switch_packet *packet, const struct switch_packet *next,
                      uint32_t os_build, uint8_t payload[SWITCH_PAYLOAD_MAX_BYTES],
                      struct record *record);
