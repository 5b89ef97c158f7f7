/* Each processor's latest context switch. A part of a trace needs those from before it, or a thread
 * that is running when it begins has no time until it is switched out. A zeroed struct is empty. */
#pragma once
#include "daemon/engine/etl/etl_writer.h"

#define STORED_SWITCH_MAX_BYTES 190 /* with counters, or as a batch of one */

struct stored_switch {
    int64_t ticks;
    uint16_t size; /* 0: there is none */
    uint8_t bytes[STORED_SWITCH_MAX_BYTES];
};

struct last_switches {
    struct stored_switch *by_cpu;
    size_t count;
};

void last_switches_release(struct last_switches *switches); /* leaves it empty */
/* To be written, `bytes` must be a record as an .etl stores it. Nothing is kept if memory has run
 * out. */
void last_switches_put(struct last_switches *switches, uint16_t cpu, int64_t ticks,
                       const void *bytes, size_t size);
/* Writes them with the time `ticks`, and forgets them. */
void last_switches_write_all(struct last_switches *switches, int64_t ticks,
                             struct etl_writer *writer);
