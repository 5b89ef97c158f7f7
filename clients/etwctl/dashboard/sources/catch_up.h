/* Joins a session's history to the events that an earlier subscription has read, so that none is
 * lost or repeated. A zeroed struct has read nothing. */
#pragma once
#include "clients/c/reading.h"

struct catch_up {
    /* Of the last event that was read. */
    uint64_t run; /* its origin's `source` */
    struct timebase clock;
    int64_t ticks;
    size_t ties; /* the events in a row that have had that time; 0 until there is one */

    bool is_skipping; /* set it, with the next two zeroed, when the history is about to come */
    bool has_skipped;
    size_t skipped_ties;
};

/* Call it with each span that is kept. */
void catch_up_note(struct catch_up *self, const struct event_span *span);
/* Takes from the span what has been read before. True: the history joins it here. */
bool catch_up_skip(struct catch_up *self, struct event_span *span);
