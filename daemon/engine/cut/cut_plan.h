/* The first pass of a cut. It reads a source's events, decoded and attributed as any reader gets
 * them, and marks the records that are selected and the context that those need. One thread. */
#pragma once
#include "daemon/engine/cut/cut_marks.h"
#include "daemon/engine/cut/cut_request.h"

/* Set the first three members, and zero the rest. */
struct cut_plan {
    int64_t from_ticks, until_ticks; /* the window; it ends sooner if `events_left` runs out */
    uint64_t events_left;

    struct cut_marks marks;
    uint64_t selected;
    uint64_t moved_count; /* of the context before the window; it may be too high */
    int64_t first_ticks;  /* of the window, or of an earlier record that keeps its time */
    bool keeps_compact_switches;
    bool has_overflowed; /* some context was forgotten for lack of room */
};

/* Reads the source, which is of .etl files, to its end. Release `plan->marks` even if it fails. */
bool cut_plan_make(struct cut_plan *plan, struct file_source *source,
                   const struct cut_request *request, struct error *err);
