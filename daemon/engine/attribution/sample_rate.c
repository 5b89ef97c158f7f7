#include "daemon/engine/attribution/sample_rate.h"

#define SHORTEST_LOG2 11
#define STEP_BITS 3
#define USUAL_BUCKETS 3 /* adjacent ones, which allow for jitter */
#define USUAL_SAMPLE_NS (1.1 * NS_PER_MS)

void sample_rate_add(struct sample_rate *rate, uint64_t interval_ns)
{
    rate->count++;
    if (interval_ns >> SHORTEST_LOG2 == 0)
        return;
    unsigned log2 = 63 - (unsigned)__builtin_clzll(interval_ns);
    size_t index = (log2 - SHORTEST_LOG2) << STEP_BITS |
                   (interval_ns >> (log2 - STEP_BITS) & ((1 << STEP_BITS) - 1));
    if (index < SAMPLE_RATE_BUCKETS) {
        rate->buckets[index].count++;
        rate->buckets[index].total_ns += interval_ns;
    }
}

/* Where idle time has no samples, a thread that wakes regularly would look like a slow sampler, so
 * only the usual rate is believed. */
double sample_rate_interval_ns(const struct sample_rate *rate)
{
    struct interval_bucket best = {0};
    for (size_t first = 0; first + USUAL_BUCKETS <= SAMPLE_RATE_BUCKETS; first++) {
        struct interval_bucket sum = {0};
        for (size_t i = first; i < first + USUAL_BUCKETS; i++) {
            sum.count += rate->buckets[i].count;
            sum.total_ns += rate->buckets[i].total_ns;
        }
        best = sum.count > best.count ? sum : best;
    }
    if (best.count <= rate->count / 2)
        return 0;
    double ns = (double)best.total_ns / (double)best.count;
    return rate->has_idle || ns <= USUAL_SAMPLE_NS ? ns : 0;
}
