/* The gaps of a trace: their totals, and a bounded list with each one's times and its file or
 * session. A zeroed struct is empty. */
#pragma once
#include "clients/analysis/parts.h"
#include "clients/c/reading.h"
#include "daemon/engine/export/json.h"

#define GAP_LIST_MAX 100
#define GAP_LIST_MAX_CAUSES 8

struct timed_gap {
    struct gap gap;
    int64_t from_utc_ns, until_utc_ns;
    char file[REPORT_NAME_BYTES], session[REPORT_NAME_BYTES]; /* each may be "" */
    const char *cause;                                        /* as in the span; or NULL */
};

struct gap_list {
    uint64_t count;
    uint64_t lost_events, lost_buffers;      /* of the gaps that lie wholly in the window */
    bool has_uncounted;                      /* so more events may have been lost */
    int64_t from_utc_ns, until_utc_ns;       /* of them all */
    uint64_t explained;                      /* the gaps that have a cause */
    const char *causes[GAP_LIST_MAX_CAUSES]; /* each once, and then NULL */
    size_t oldest;                           /* its place in `rows` */
    struct timed_gap rows[GAP_LIST_MAX];
};

/* Adds the span's gap if it touches the window. A full list keeps the first, or the latest. */
void gap_list_add(struct gap_list *list, const struct event_span *span, struct time_window window,
                  bool keeps_latest);
/* In the order in which they came. NULL: past the last that is listed. */
const struct timed_gap *gap_list_at(const struct gap_list *list, size_t index);

/* Appends "at least 7 events were lost, in 2 gaps …"; or nothing, if there are none. */
void gap_list_describe(struct buffer *out, const struct gap_list *list);
void gap_list_write(struct json *json, const struct gap_list *list); /* adds "gaps" */
