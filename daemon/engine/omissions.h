/* What was left out of a file or a stream on purpose: by a filter, a window or access rules. Loss
 * is no omission, but a gap. A zeroed list is empty, which says that nothing was left out. */
#pragma once
#include "daemon/engine/time_window.h"
#include "proto/common/base/buffer.h"

#define OMISSIONS_MAX 32         /* in one list; any more are not kept */
#define OMISSION_TEXT_BYTES 2048 /* a longer text is cut */

/* These values are stored in files; do not renumber them. */
enum omission_kind {
    OMISSION_PART = 0,      /* `text` says what was kept: "the first 10 events" */
    OMISSION_SELECTION = 1, /* `text` has the patterns and `filter` the filter; either may be "" */
    OMISSION_WINDOW = 2,    /* only `window` was kept */
    OMISSION_VIEW = 3,      /* `text` says what the access rules showed, and names them */
    OMISSION_UNKNOWN = 4,   /* it is not known whether anything was left out; `text` says why */
};

struct omission {
    enum omission_kind kind;
    unsigned omits; /* bits of enum omitted */
    const char *text, *filter;
    struct time_window window;
    /* If the file was made from others: the name of the one that this was left out of. Else "". */
    const char *from_file;
};

struct omissions {
    const struct omission *items;
    size_t count;
};

/* Adds a copy in `arena`, unless the list has one that differs only in `from_file`. A text may be
 * NULL, and is "" in the copy. False: out of memory. */
bool omissions_add(struct omissions *list, struct arena *arena, const struct omission *omission);
/* `from_file` is the name of the file that has `more`, or NULL if they are the list's own. */
bool omissions_add_all(struct omissions *list, struct arena *arena, const struct omissions *more,
                       const char *from_file);

/* The `omits` of them all. */
unsigned omissions_bits(const struct omissions *list);
/* The `omits` of an .etl file that is read with others as one trace. They may have other processes,
 * for other times. */
static inline uint8_t omits_when_joined(uint8_t omits)
{
    return omits & OMITS_PROCESSES ? omits | OMITS_SAMPLES : omits;
}
uint64_t omission_hash(const struct omission *omission); /* of all but `from_file` */

/* Appends what a sentence says after the name of the file: " was filtered, and has only …". */
void omission_describe(struct buffer *out, const struct omission *omission);
/* Appends the sentence that tells a client of its own OMISSION_VIEW. */
void omission_describe_view(struct buffer *out, const char *session, const char *text);
