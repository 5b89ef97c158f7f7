#include "daemon/engine/cut/last_switches.h"

#include "daemon/engine/etl/record_writer.h"

#include <stdlib.h>

void last_switches_release(struct last_switches *switches)
{
    free(switches->by_cpu);
    *switches = (struct last_switches){0};
}

void last_switches_put(struct last_switches *switches, uint16_t cpu, int64_t ticks,
                       const void *bytes, size_t size)
{
    if (UNLIKELY(cpu >= switches->count)) {
        struct stored_switch *grown = realloc(switches->by_cpu, (cpu + 1U) * sizeof *grown);
        if (!grown)
            return;
        memset(grown + switches->count, 0, (cpu + 1U - switches->count) * sizeof *grown);
        *switches = (struct last_switches){grown, cpu + 1U};
    }
    struct stored_switch *last = &switches->by_cpu[cpu];
    last->ticks = ticks;
    last->size = size <= sizeof last->bytes ? (uint16_t)size : 0;
    memcpy(last->bytes, bytes, last->size);
}

void last_switches_write_all(struct last_switches *switches, int64_t ticks,
                             struct etl_writer *writer)
{
    for (size_t cpu = 0; cpu < switches->count; cpu++) {
        struct stored_switch *last = &switches->by_cpu[cpu];
        if (!last->size)
            continue;
        record_set_ticks(last->bytes, last->size, ticks);
        etl_writer_add(writer, (uint16_t)cpu, ticks, last->bytes, last->size);
    }
    last_switches_release(switches);
}
