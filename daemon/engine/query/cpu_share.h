/* Charges processor time to a query's groups, for cpu_percent. A cpu_tracker follows the switches
 * and the samples. Idle time is not charged. The caller gives each event's time, on any one scale.
 * One thread at a time. */
#pragma once
#include "daemon/engine/attribution/cpu_tracker.h"
#include "daemon/engine/query/group_rows.h"
#include "daemon/engine/query/name_usage.h"

/* It must not move. */
struct cpu_share {
    struct groups *groups;
    int64_t every_ns;           /* 0: there are no windows */
    struct cpu_tracker tracker; /* with windows, its counts are of this one */
    struct table cpus;          /* of struct shared_cpu, by source and number */
    uint64_t source;            /* of the latest event */
    int64_t now_ns;
    int64_t from_ns;  /* of this period */
    size_t lost_cpus; /* whose thread has not been known since a gap */
    bool was_lost;    /* so it was at some time in this period */
    bool has_counted; /* the filter has let some switch or sample through */

    /* Of all periods. */
    bool was_lower_limit; /* switches were used, though too many were missing */
    bool was_unusable;    /* so many that they were not */
    bool lacked_edges;    /* see struct cpu_period */
};

/* `is_in_daemon`: the events are of one session. Only what is in `window` is charged. */
void cpu_share_init(struct cpu_share *share, struct groups *groups, bool is_in_daemon,
                    int64_t every_ns, struct time_window window);
void cpu_share_release(struct cpu_share *share);

/* Call it for every event or gap, before any period that its time ends is settled. `origin` may be
 * NULL. */
void cpu_share_enter(struct cpu_share *share, const struct origin *origin);

/* For a switch or a sample. `key` is that of its group, or NULL if the query's filter rejects it.
 * Give other events to cpu_tracker_note. */
void cpu_share_add(struct cpu_share *share, const struct event *event, int64_t ns,
                   const struct buffer *key);
/* Whether the thread that this switch takes off its processor has run there since the period began,
 * unseen. The caller then makes a switch to that thread, and gives it to the next function first.
 */
bool cpu_share_has_missed(const struct cpu_share *share, const struct event *event);
void cpu_share_add_missed(struct cpu_share *share, const struct event *turned,
                          const struct buffer *key);

/* `batch` has the gap, or is NULL if the gap may be of any source. */
void cpu_share_add_gap(struct cpu_share *share, const struct batch *batch, int64_t from_ns,
                       int64_t until_ns);

/* Charges the running threads up to `ns`, and fills in the facts about the processors. With
 * `is_end`, the trace has ended by then. */
void cpu_share_settle(struct cpu_share *share, int64_t ns, bool is_end, struct period_facts *facts);
/* One of these follows. The first is for a provisional table, which must not change later ones. */
void cpu_share_unsettle(struct cpu_share *share, int64_t ns);
void cpu_share_begin_period(struct cpu_share *share, int64_t ns);

void cpu_share_warn(const struct cpu_share *share, warning_taker *take, void *context);
