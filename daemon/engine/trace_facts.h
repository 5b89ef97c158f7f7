/* Metadata about a trace file (.etl or .etwd): its session, machine, clock and loss counts. */
#pragma once
#include "daemon/engine/omissions.h"
#include "proto/common/base/machine_facts.h"
#include "proto/event/timebase.h"

struct trace_facts {
    const char *path;
    const char *session;
    uint64_t bytes;
    struct machine_facts machine;
    struct timebase timebase;
    int64_t end_utc_ns; /* 0 if it is not known */
    uint64_t events_lost;
    uint64_t buffers_lost;
    /* What was left out when the file was made: by a filter, a window or access rules. The source
     * of an .etl file gives its events' origins the bits of them all. */
    struct omissions omissions;
    bool is_compressed;
    bool is_recording;
    bool is_closed; /* the writer finished the file */
    bool has_clock; /* false: a recording with no events, whose `timebase` means nothing */
};
