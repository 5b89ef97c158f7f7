/* Finds how often a trace's samples are taken, which they do not say, from the intervals between
 * those of each processor. A zeroed struct has seen none. */
#pragma once
#include "proto/common/base/macros.h"

#include <stdbool.h>

#define SAMPLE_RATE_BUCKETS 160 /* eight for each doubling, from 2 µs to 2 s */

struct sample_rate {
    bool has_idle; /* for the caller to set: some sample was of the idle thread */
    uint64_t count;
    struct interval_bucket {
        uint64_t count, total_ns;
    } buckets[SAMPLE_RATE_BUCKETS];
};

void sample_rate_add(struct sample_rate *rate, uint64_t interval_ns);
/* The mean of the usual intervals. 0: it is not known, since they are not regular. */
double sample_rate_interval_ns(const struct sample_rate *rate);
