/* Computes the rows of a table of results from a query's groups, and sorts them. */
#pragma once
#include "daemon/engine/query/groups.h"

/* What is known of a period as a whole. */
struct period_facts {
    bool is_incomplete;
    size_t top; /* or 0 */
    /* The periods of the sources whose CPU time is known, added together; 0 if there are none. */
    int64_t cpu_period_ns;
    bool is_from_samples; /* for all of those */
};

/* Sets the table's `rows` and `omitted_groups`. They point into `arena` and into the groups. False:
 * out of memory. */
bool group_rows_fill(const struct groups *groups, const struct period_facts *facts,
                     struct arena *arena, result_table *table);
