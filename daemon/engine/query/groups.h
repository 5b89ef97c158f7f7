/* The groups of one period of a query, within limits of number and memory. Events of the groups
 * that do not fit are counted in one more, `other`, so that totals stay exact. One thread at a
 * time. */
#pragma once
#include "daemon/engine/attribution/cpu_tracker.h"
#include "daemon/engine/query/summary.h"

/* A group's use of the processors in one source. */
struct cpu_tally {
    const struct tracked_source *source;
    uint64_t cpu_ns, samples;
    bool has_unknown_slice;
    struct cpu_tally *next;
};

struct group {
    uint64_t count;
    struct cpu_tally *tallies;
    bool is_incomplete;

    /* For groups.c and group_rows.c. */
    uint64_t hash;
    size_t key_size;
    const char *key;
    struct summary summaries[]; /* for each of the query's measures */
};

struct groups {
    const struct query *query;
    unsigned functions; /* those of the query's that are computed */
    size_t max_count, max_bytes;

    struct table by_key;
    struct group *other; /* or NULL. Once it exists, no group is added. */
    size_t bytes;        /* which includes what a table of the results would take */
    bool has_failed;     /* memory ran out, so something was not counted */
};

/* Set the first four members, and zero the rest. This leaves it empty and usable. */
void groups_clear(struct groups *groups);

/* The group of that key, or `other`. It lasts until groups_settle returns false, or the groups are
 * cleared. NULL: out of memory. */
struct group *groups_find(struct groups *groups, const struct buffer *key);

/* NULL: there is no room, and the group is now incomplete. */
struct cpu_tally *groups_find_tally(struct groups *groups, struct group *group,
                                    const struct tracked_source *source);
void groups_add_value(struct groups *groups, struct group *group, size_t measure,
                      const struct datum *datum);
/* Call it after an event's values. False: the group has outgrown the memory, and has become part of
 * `other`. */
bool groups_settle(struct groups *groups, struct group *group);

/* For group_rows.c. An empty group that is not among them; or NULL. */
struct group *group_create(const struct groups *groups, size_t key_size);
void group_destroy(const struct groups *groups, struct group *group); /* accepts NULL */
bool group_merge(const struct groups *groups, struct group *group, const struct group *more);
