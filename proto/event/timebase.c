#include "proto/event/timebase.h"

static int64_t clamp(__int128_t value)
{
    return (int64_t)MIN(MAX(value, INT64_MIN), INT64_MAX);
}

/* value * times / over, rounded down. */
static __int128_t scale(__int128_t value, uint64_t times, uint64_t over)
{
    uint64_t small; /* one division of 64 bits is several times faster */
    if (LIKELY(!__builtin_mul_overflow(value, times, &small)))
        return small / over;
    __int128_t product = value * times;
    return product / over - (product % over < 0);
}

int64_t ticks_to_ns(int64_t ticks, uint64_t frequency)
{
    return clamp(scale(ticks, NS_PER_S, frequency));
}

int64_t ns_to_ticks(int64_t ns, uint64_t frequency)
{
    return clamp(scale(ns, frequency, NS_PER_S));
}

int64_t timebase_utc_ns(const struct timebase *base, int64_t ticks)
{
    return clamp(base->utc_ns + scale((__int128_t)ticks - base->ticks, NS_PER_S, base->frequency));
}

int64_t timebase_now_ns(const struct timebase *base, int64_t ticks)
{
    return clamp(base->now_ns + scale((__int128_t)ticks - base->ticks, NS_PER_S, base->frequency));
}

bool timebase_equal(const struct timebase *a, const struct timebase *b)
{
    return a->kind == b->kind && a->frequency == b->frequency && a->ticks == b->ticks &&
           a->utc_ns == b->utc_ns && a->now_ns == b->now_ns && a->is_live == b->is_live;
}

int64_t timebase_ticks_at(const struct timebase *base, int64_t utc_ns)
{
    if (utc_ns == INT64_MIN || utc_ns == INT64_MAX)
        return utc_ns;
    int64_t ticks =
        ticks_add(base->ticks, ns_to_ticks(ticks_minus(utc_ns, base->utc_ns), base->frequency));
    return ticks_add(ticks, timebase_utc_ns(base, ticks) < utc_ns);
}
