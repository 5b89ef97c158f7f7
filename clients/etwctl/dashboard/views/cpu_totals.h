/* Sums a window of a cpu_index by thread and by process, into the figures that a report of that
 * window gives. A zeroed struct is empty. */
#pragma once
#include "clients/etwctl/dashboard/sources/cpu_index.h"

struct cpu_amounts {
    uint64_t cpu_ns; /* 0 unless its trace's figures are from switches */
    uint64_t samples;
    uint64_t counted_samples; /* those that are in no gap */
};

struct cpu_totals {
    struct cpu_amounts *by_owner;
    /* These two go by a process row's index. */
    struct cpu_amounts *by_process;
    struct cpu_period *periods; /* of the process's own trace */
};

/* False: out of memory. */
bool cpu_totals_sum(struct cpu_totals *totals, const struct cpu_index *index,
                    struct time_window window);
void cpu_totals_release(struct cpu_totals *totals);
