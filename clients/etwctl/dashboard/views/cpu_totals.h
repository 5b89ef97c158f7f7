/* Sums a window of a cpu_index by thread and by process. A zeroed struct is empty. */
#pragma once
#include "clients/etwctl/dashboard/sources/cpu_index.h"

struct cpu_amounts {
    uint64_t cpu_ns, samples;
};

struct cpu_totals {
    struct cpu_amounts *by_owner;   /* with OWNER_UNKNOWN and OWNER_IDLE */
    struct cpu_amounts *by_process; /* by a row's index */
    struct cpu_amounts busy;        /* of all threads */
};

/* False: out of memory. */
bool cpu_totals_sum(struct cpu_totals *totals, const struct cpu_index *index,
                    struct time_window window);
void cpu_totals_release(struct cpu_totals *totals);
