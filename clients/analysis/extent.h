/* The time that a trace's events cover. A file's header, and the records that describe its machine,
 * may be hours from the other events, and then do not count. Nor does the time between separate
 * traces. A zeroed struct is empty. */
#pragma once
#include "clients/c/reading.h"

#define EXTENT_MAX_SOURCES 256 /* any more are taken together with the last */

struct event_extent {
    size_t count, latest;
    struct source_extent {
        uint64_t source;
        bool has_activity; /* some event that does not merely describe it */
        int64_t from_utc_ns, until_utc_ns;
        int64_t run_utc_ns; /* since when its events have followed each other closely */
    } sources[EXTENT_MAX_SOURCES];
};

struct covered_time {
    size_t parts; /* with time between them; 0 if nothing is covered */
    int64_t from_utc_ns, until_utc_ns;
    uint64_t ns; /* of the parts together */
};

void extent_add(struct event_extent *extent, const struct event_span *span);
struct covered_time extent_measure(const struct event_extent *extent, struct time_window window);
