/* Statistics of a trace, for `etwctl info` and `etwctl report`: counts by kind of event. A zeroed
 * struct is empty. */
#pragma once
#include "clients/c/reading.h"
#include "daemon/engine/export/schema_cache.h"
#include "proto/common/base/table.h"

#define TRACE_STATS_MAX_KINDS 65536 /* any more are counted together, as "(other)" */

/* The counts for one provider and event name, across all event versions and files. */
struct event_count {
    const char *provider;
    const char *event;
    struct guid guid;
    const char *opcode; /* as opcode_suffix gives it; each has its own row */
    const char *title;  /* the event, with that opcode after it */
    uint64_t events;
    uint64_t decoded; /* those that have a schema and fit it */
    uint64_t surplus;
};

struct trace_stats {
    uint64_t events, decoded, truncated;
    uint64_t surplus; /* events with bytes after their last field */
    uint64_t snapshots;
    const char *coverage; /* of the first of them, as in an event span; or NULL */
    struct event_count **event_counts;
    size_t kind_count;

    size_t kind_capacity;
    struct arena arena;
    struct table by_name;
    struct schema_cache by_schema;
};

/* False: out of memory. */
bool trace_stats_add(struct trace_stats *stats, const struct event_span *span);
void trace_stats_sort(struct trace_stats *stats); /* the most frequent first */
void trace_stats_release(struct trace_stats *stats);
