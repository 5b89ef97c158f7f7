/* Implements record_supply.h for a live session. */
#include "daemon/server/outputs/record_supply.h"
#include "proto/common/os/this_machine.h"

#include <stdlib.h>

struct live_supply {
    struct record_supply supply;
    struct raw_reader *reader;
};

static struct raw_reader *reader_of(struct record_supply *supply)
{
    return CONTAINER(supply, struct live_supply, supply)->reader;
}

/* What ETW tells a live consumer in its logfile header is not all true, so little of it is used. */
static bool open_supply(struct record_supply *supply, const struct timebase *base,
                        int64_t from_ticks, struct etl_header *header, struct error *err)
{
    (void)base;
    struct machine_facts machine = this_machine();
    *header = (struct etl_header){
        .os_major = machine.os_major,
        .os_minor = machine.os_minor,
        .os_build = machine.os_build,
        .processors = machine.processors,
        .cpu_mhz = machine.cpu_mhz,
        .pointer_size = sizeof(void *),
        .timebase.ticks = MIN(from_ticks, raw_reader_first_ticks(reader_of(supply))),
        .boot_utc_ns = machine.boot_utc_ns,
    };
    raw_reader_copy_header(reader_of(supply), header->fixed_part);
    supply->merger = live_create_merger();
    return supply->merger || fail_no_memory(err);
}

static enum raw_item next_item(struct record_supply *supply, int64_t reached_ticks, bool is_last,
                               struct record *record, struct gap *gap)
{
    (void)reached_ticks, (void)is_last;
    return raw_reader_next(reader_of(supply), record, gap);
}

static void destroy(struct record_supply *supply)
{
    if (supply->merger)
        supply->merger->destroy(supply->merger);
    raw_reader_destroy(reader_of(supply));
    free(CONTAINER(supply, struct live_supply, supply));
}

struct record_supply *live_supply_create(struct raw_history *history)
{
    struct live_supply *self = malloc(sizeof *self);
    if (self)
        *self = (struct live_supply){{open_supply, next_item, destroy}, raw_reader_create(history)};
    if (self && self->reader)
        return &self->supply;
    free(self);
    return NULL;
}
