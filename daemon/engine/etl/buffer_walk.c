#include "daemon/engine/etl/buffer_walk.h"

#include "daemon/engine/etl/switches.h"

static void walk_switches(struct etl_cursor *cursor, const struct record *batch,
                          struct buffer_summary *summary)
{
    struct reader in = reader_over(batch->payload, batch->payload_size);
    struct switch_table table;
    switch_table_read(&in, &table);
    while (in.left) {
        int64_t ticks = switch_packet_read(&in, &table).ticks;
        if (in.overrun) {
            etl_cursor_note_damage(cursor);
            return;
        }
        span_add(&summary->switches, ticks);
        note_lateness(&summary->late_ticks, ticks, summary->switches.latest);
        summary->record_count++;
    }
}

struct buffer_summary buffer_walk(struct etl_cursor *cursor, const struct etl_buffer *buffer,
                                  int64_t earlier_ticks, const struct prescan_observer *observer)
{
    struct buffer_summary summary = {0};
    struct record record;
    etl_cursor_open(cursor, buffer);
    cursor->outline.ticks = earlier_ticks;
    while (etl_cursor_peek(cursor)) {
        if (!etl_cursor_take(cursor, &record))
            continue;
        if (UNLIKELY(cursor->outline.is_switch_batch)) {
            walk_switches(cursor, &record, &summary);
            continue;
        }
        if (LIKELY(cursor->outline.has_time)) {
            span_add(&summary.records, record.ticks);
            note_lateness(&summary.late_ticks, record.ticks, summary.records.latest);
        } else {
            summary.uses_earlier_time |= !summary.records.is_set;
        }
        summary.record_count++;
        summary.has_plain_switches |= record_is_switch(&record);
        observer->record(observer->context, &record);
    }
    return summary;
}
