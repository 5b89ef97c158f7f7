/* The latest firings of each of a session's triggers, so that a frequent trigger does not evict a
 * rare one's. The session's thread adds them, and any thread copies them. */
#pragma once
#include "daemon/server/triggers/triggers.h"

#define FIRINGS_KEPT 50 /* of each trigger */

struct logged_firing {
    const struct trigger_spec *trigger;
    uint64_t number;      /* among all of the session's, from 0 */
    int64_t utc_ns;       /* by the events' clock */
    int64_t noted_utc_ns; /* by the machine's, before its snapshot began */
    char cause[TRIGGER_CAUSE_BYTES];
    char error[128]; /* why no snapshot was begun, or "" */
};

struct firing_log;

/* Borrows `session`. NULL: out of memory. */
struct firing_log *firing_log_create(const struct session_spec *session);
void firing_log_destroy(struct firing_log *log); /* accepts NULL */

void firing_log_add(struct firing_log *log, const struct firing *firing, int64_t noted_utc_ns,
                    const char *error);

/* The latest first. NULL: out of memory. */
struct logged_firing *firing_log_copy(struct firing_log *log, struct arena *arena, size_t *count);
