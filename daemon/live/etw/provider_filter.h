/* Applies each provider's configured filters to decoded events. Each of ETW's own filters covers
 * only some providers (processes: not kernel-mode; ids: not TraceLogging; names: only
 * TraceLogging), so etwd applies every filter again. Session thread only. */
#pragma once
#include "daemon/live/etw/plan.h"
#include "proto/common/base/table.h"

struct provider_filter {
    const struct trace_spec *trace; /* both borrowed */
    const struct etw_plan *plan;
    struct table by_guid; /* of struct etw_provider_settings, by a hash of its GUID */
    bool has_dropped;     /* the last event that it was asked about */
    bool has_groups;
    struct buffer named_items;
};

/* For a zeroed struct. False: out of memory. */
bool provider_filter_init(struct provider_filter *filter, const struct trace_spec *trace,
                          const struct etw_plan *plan);
void provider_filter_release(struct provider_filter *filter);

/* Gives a RECORD_EVENT the provider name from the configuration. Otherwise a pattern with that name
 * would miss the events that have no schema. The record borrows from `filter` until the next
 * call. */
void provider_filter_name(struct provider_filter *filter, struct record *record);

/* An event_filter. */
bool provider_filter_passes(void *filter, const struct record *record, struct event *event);
