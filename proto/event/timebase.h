/* Converts a trace's raw timestamps (ticks) to nanoseconds, UTC and the monotonic clock. */
#pragma once
#include "proto/common/base/macros.h"

#include <stdbool.h>

/* The numbers are the protocol's, and the first three are ETW's. */
enum tick_kind {
    TICKS_COUNTER = 1,     /* the performance counter */
    TICKS_SYSTEM_TIME = 2, /* FILETIME */
    TICKS_CYCLES = 3,
    TICKS_MONOTONIC = 4, /* Linux's CLOCK_MONOTONIC, in nanoseconds */
};

/* One instant in ticks, in UTC and on the monotonic clock. A live source updates it regularly, so
 * that UTC times follow a change of the system clock. */
struct timebase {
    enum tick_kind kind;
    uint64_t frequency; /* ticks a second; never 0 */
    int64_t ticks;
    int64_t utc_ns;
    /* On clock_now_ns() if live. Otherwise 0, and the instant is the trace's start. */
    int64_t now_ns;
    bool is_live;
};

/* Exact, rounded down, and clamped to 64 bits. */
int64_t ticks_to_ns(int64_t ticks, uint64_t frequency);
int64_t ns_to_ticks(int64_t ns, uint64_t frequency);

int64_t timebase_utc_ns(const struct timebase *base, int64_t ticks);
int64_t timebase_now_ns(const struct timebase *base, int64_t ticks);
/* The first tick at or after a UTC time. The limits of 64 bits stay as they are. */
int64_t timebase_ticks_at(const struct timebase *base, int64_t utc_ns);

bool timebase_equal(const struct timebase *a, const struct timebase *b);

/* These three saturate at the limits of 64 bits, since a damaged file can hold any time. */

static inline int64_t ticks_add(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

/* From an earlier time to a later one. */
static inline int64_t ticks_between(int64_t from, int64_t until)
{
    return (int64_t)MIN((uint64_t)until - (uint64_t)from, INT64_MAX);
}

static inline int64_t ticks_minus(int64_t a, int64_t b)
{
    return a >= b ? ticks_between(b, a) : -ticks_between(a, b);
}
