/* The prescan's walk over one buffer, which notes its records' times and shows them to an observer.
 */
#pragma once
#include "daemon/engine/etl/cursor.h"

#define WALK_STRIDE (64 * KIB) /* for the cursor's window */

struct prescan_observer {
    void (*record)(void *context, const struct record *record);
    void (*progress)(void *context, uint64_t offset); /* after each buffer */
    void *context;
    /* That many other threads may walk ahead. They keep only the records that `wants` asks for,
     * which they call while `record` runs. */
    size_t helpers;
    bool (*wants)(void *context, const struct record *record);
};

/* The times of a sequence of records. */
struct time_span {
    bool is_set;
    int64_t first, earliest, latest;
};

static inline void span_add(struct time_span *span, int64_t ticks)
{
    if (UNLIKELY(!span->is_set))
        *span = (struct time_span){true, ticks, ticks, ticks};
    span->earliest = MIN(span->earliest, ticks);
    span->latest = MAX(span->latest, ticks);
}

static inline void span_join(struct time_span *span, const struct time_span *more)
{
    if (more->is_set) {
        span_add(span, more->earliest);
        span_add(span, more->latest);
    }
}

/* Raises `*late_ticks` to how far a record is behind the latest before it. */
static inline void note_lateness(uint64_t *late_ticks, int64_t ticks, int64_t latest)
{
    if (ticks < latest)
        *late_ticks = MAX(*late_ticks, (uint64_t)latest - (uint64_t)ticks);
}

struct buffer_summary {
    struct time_span records, switches; /* the second of compact ones */
    uint64_t record_count;
    uint64_t late_ticks;
    bool has_plain_switches;
    bool uses_earlier_time; /* a record at its start had no time of its own */
};

/* `earlier_ticks` is the time for such a record. Afterwards the cursor says what was damaged. */
struct buffer_summary buffer_walk(struct etl_cursor *cursor, const struct etl_buffer *buffer,
                                  int64_t earlier_ticks, const struct prescan_observer *observer);
