/* Decides when a session's triggers fire. It goes by the events' own times, so a file gives the
 * same answers as the live session did. One thread. */
#pragma once
#include "config/triggers.h"
#include "daemon/server/triggers/configured_query.h"
#include "proto/event/batch.h"

#define TRIGGER_MIN_COOLDOWN_NS NS_PER_S /* applies even if `cooldown` is shorter */
#define TRIGGER_CAUSE_BYTES 512

/* How long after firing it cannot fire again. */
static inline int64_t trigger_cooldown_ns(const struct trigger_spec *trigger)
{
    return MAX(MAX(trigger->cooldown_ns, trigger->after_ns), TRIGGER_MIN_COOLDOWN_NS);
}

struct firing {
    const struct trigger_spec *trigger;
    int64_t time_ns; /* on the scale of timebase_now_ns */
    int64_t utc_ns;
    const struct event *event; /* that it fired on, or NULL */
    const result_table *table; /* for a query, with the row that it fired on; or NULL */
    const result_row *row;
    const char *cause; /* the same in printable words; "request" if it was fired on request */
};

struct triggers_options {
    bool is_in_daemon; /* otherwise the events are of trace files */
    void (*fire)(void *context, const struct firing *firing);
    void *context;
};

struct triggers;

/* Borrows `session`. A bad filter or query is an error, with its place. */
struct triggers *triggers_create(const struct session_spec *session,
                                 const struct triggers_options *options, struct error *err);
void triggers_destroy(struct triggers *triggers);

/* Each of these may fire some. The events are of `batch`. False: memory ran out, and some events
 * were not looked at. */
bool triggers_add(struct triggers *triggers, const struct batch *batch, const struct event *events,
                  size_t count);
void triggers_add_gap(struct triggers *triggers, const struct batch *batch);
void triggers_advance(struct triggers *triggers, const struct timebase *timebase, int64_t ticks);
void triggers_finish(struct triggers *triggers);
/* For a new run of the session: it forgets the events so far. With `rearms`, for a replay whose
 * timestamps restart, it also ends the cooldowns. */
bool triggers_restart(struct triggers *triggers, bool rearms, struct error *err);

/* Fires it on request. False: it is suppressed, as it is after firing until its cooldown and its
 * `after` are both over. */
bool triggers_fire(struct triggers *triggers, const struct trigger_spec *trigger, int64_t time_ns,
                   int64_t utc_ns);

/* Warns of what has kept them from working on the events so far. */
void triggers_warn(const struct triggers *triggers, config_warning_taker *take, void *context);
/* Warns of the filters and queries that are valid, but cannot mean what their author did. */
void triggers_warn_of_mistakes(const struct session_spec *session, config_warning_taker *take,
                               void *context);

struct trigger_counts {
    uint64_t fired;
    uint64_t suppressed; /* during a cooldown */
};

struct trigger_counts triggers_counts(const struct triggers *triggers, size_t index);
