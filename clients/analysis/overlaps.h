/* Finds the files that have the same time of one machine, as two snapshots of a session may. Their
 * events are merged, so those that both have count twice. A kernel trace and an application's trace
 * beside it do not overlap, since they have different kinds of events. A zeroed struct is empty. */
#pragma once
#include "clients/analysis/parts.h"
#include "clients/c/reading.h"
#include "proto/common/base/table.h"

#define OVERLAPS_MAX 16 /* pairs of files; of any more, it is only known that they exist */
#define OVERLAPS_MAX_ENTRIES (64 * KIB) /* in each table; what does not fit is not compared */

struct overlap {
    const struct compared_file *first, *second;
    int64_t from_utc_ns, until_utc_ns;
};

struct overlaps {
    struct overlap pairs[OVERLAPS_MAX];
    size_t count;
    bool has_more;

    /* Private. */
    struct compared_file *first_machine;
    struct table files, kinds, kinds_of_files;
    struct arena arena;
};

void overlaps_release(struct overlaps *overlaps);
/* The spans come in order of time. Unless `has_several` files, it saves the work until a second
 * trace shows in the one. False: out of memory. */
bool overlaps_add(struct overlaps *overlaps, const struct event_span *span,
                  struct time_window window, bool has_several);

/* Appends "a.etwd and b.etwd overlap from …", and returns the name that it begins with. */
const char *overlap_describe(struct buffer *out, const struct overlap *overlap);
