/* Goes through the chunks of a source that touch a window, in either direction, and tests their
 * events against the request's `where`s, all of which must pass. It has the source's mutex only
 * while it decodes a chunk.
 *
 *     ok = event_scan_begin(&scan, view, plan, err);
 *     while (ok && event_scan_next(&scan)) {
 *         ok = event_scan_load(&scan, err);
 *         for (size_t i = 0; i < scan.count; i++)
 *             if (event_scan_selects(&scan, i)) …
 *     }
 *     event_scan_release(&scan);
 */
#pragma once
#include "clients/etwctl/dashboard/views/view.h"
#include "daemon/engine/export/format.h"
#include "daemon/engine/filter/selection.h"
#include "proto/event/schema_map.h"

#define SCAN_MAX_FILTERS 4

struct scan_plan {
    struct time_window window;
    uint64_t first_row, end_row; /* it takes the chunks that have any of these */
    bool is_backward;
};

#define SCAN_OF(window) ((struct scan_plan){window, 0, UINT64_MAX})

struct event_scan {
    struct view_request *view;
    struct scan_plan plan;        /* its `end_row` is at most the source's when the scan began */
    struct chunk_summary summary; /* of the present chunk */
    struct loaded_chunk chunk;
    size_t
        count; /* of its events; 0 for a gap, and for a chunk that the source has since dropped */
    size_t filter_count;
    double share; /* that is done */

    /* Private. */
    uint64_t from_row, until_row, row_count; /* what is left, and what there was */
    bool is_inside;                          /* the whole chunk is in the window */
    struct selection *filters[SCAN_MAX_FILTERS];
    struct schema_map predicates;
    struct formatter *json;
};

/* Release the scan even if this fails. */
bool event_scan_begin(struct event_scan *scan, struct view_request *view, struct scan_plan plan,
                      struct error *err);
void event_scan_release(struct event_scan *scan);

/* Sets `summary` to the next chunk's. False: there is none. */
bool event_scan_next(struct event_scan *scan);
/* Decodes the chunk that has `summary.first_row`, and reports the progress. */
bool event_scan_load(struct event_scan *scan, struct error *err);

/* Makes that event the present one, as loaded_chunk_event does. If memory runs out, the reply
 * fails. */
bool event_scan_selects(struct event_scan *scan, size_t position);

static inline int64_t event_scan_utc_ns(struct event_scan *scan, size_t position)
{
    const struct event *event = loaded_chunk_event(&scan->chunk, position);
    return timebase_utc_ns(&scan->chunk.batch->timebase, event->ticks);
}

/* Writes "row", "file" and a gap's "cause" if known, and the "record" of JSON output. The
 * request's `names` asks for the functions of its stack. */
void event_scan_write_row(struct event_scan *scan, size_t position);
/* Adds "warning", if a filter has a name that none of the source's events has. */
void event_scan_write_warning(const struct event_scan *scan);
