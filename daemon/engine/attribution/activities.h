/* Pairs a provider's start and stop events by their activity id, and gives the stop its duration.
 * One thread. */
#pragma once
#include "daemon/engine/attribution/store.h"

/* Whether the schema's events start or stop an activity. Its meaning's phase says which. */
static inline bool is_activity(const struct schema *schema)
{
    return !schema->is_kernel && schema->meaning.phase != PHASE_NONE;
}

/* How much of "Request/Start" or "RequestStop" names the activity. */
size_t activity_name_size(const struct schema *schema);
/* A hash that is the same for the schemas of a start and of its stop. */
uint64_t activity_kind(const struct schema *schema);

void activities_init(struct store *activities);

/* For an event that is_activity, with the activity id of its record. False: out of memory. */
bool activities_apply(struct store *activities, struct event *event, const struct guid *id,
                      const struct timebase *timebase);

/* What the start and the stop of one activity have in common. */
uint64_t activity_key(const struct event *event, const struct guid *id);
