/* A cursor over one buffer run of an .etl file (see prescan.h), which yields either the run's
 * ordinary records or its compact context switches, in time order. etl.c merges these cursors.
 * Switches need a separate cursor that reads ahead, because ETW writes a batch of them after they
 * have happened. */
#pragma once
#include "daemon/engine/etl/cursor.h"
#include "daemon/engine/etl/routes.h"
#include "daemon/engine/etl/switches.h"

struct buffer_cursor {
    struct etl_cursor cursor;
    const struct etl_prescan *prescan;
    struct routes *routes; /* NULL for a part of the first buffer, which no other follows */
    size_t route;
    uint32_t part_from; /* where that part begins; otherwise 0 */
    bool is_started;    /* memory is allocated only once it has started */
    bool gives_batches; /* it yields batches of switches too, at the time of the record before */
    int64_t ticks;      /* of the next record; a lower bound until the cursor has started */

    /* The rest is for compact switches. */
    bool is_switches;
    struct switch_table table;
    size_t packet_bytes, padding_bytes; /* what is left of the batch */
    struct switch_packet packet;        /* the next to be taken */
    bool has_packet;
    bool is_chain_broken; /* packets may have been lost since the last one */
    uint8_t payload[SWITCH_PAYLOAD_MAX_BYTES];
};

bool buffer_cursor_next_buffer(struct buffer_cursor *run_cursor);
bool buffer_cursor_peek_switch(struct buffer_cursor *run_cursor);
void buffer_cursor_take_switch(struct buffer_cursor *run_cursor, struct record *record);

/* Sets `ticks` to the time of the next record. False: there are no more. */
PER_RECORD bool buffer_cursor_peek(struct buffer_cursor *run_cursor)
{
    if (UNLIKELY(run_cursor->is_switches))
        return buffer_cursor_peek_switch(run_cursor);
    struct etl_cursor *cursor = &run_cursor->cursor;
    for (;;) {
        if (UNLIKELY(!etl_cursor_peek(cursor))) {
            if (!buffer_cursor_next_buffer(run_cursor))
                return false;
        } else if (UNLIKELY(cursor->outline.is_switch_batch)) {
            if (run_cursor->gives_batches)
                return true;
            struct record batch;
            etl_cursor_take(cursor, &batch);
        } else {
            run_cursor->ticks = cursor->outline.ticks;
            return true;
        }
    }
}

/* The record is valid until the next peek. False: it is damaged, which the prescan has reported. */
PER_RECORD bool buffer_cursor_take(struct buffer_cursor *run_cursor, struct record *record)
{
    if (LIKELY(!run_cursor->is_switches))
        return etl_cursor_take(&run_cursor->cursor, record);
    buffer_cursor_take_switch(run_cursor, record);
    return true;
}
