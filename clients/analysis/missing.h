/* The one statement of what is missing from a trace: its gaps, its cut, filtered and
 * overlapping files, what a view hides, and the events that are not decoded. The report, the
 * dashboard, `info`, `stats` and `top` all say it in these words. Its memory is bounded, so it also
 * serves a session that never ends. One thread at a time.
 *
 *     struct missing *missing = missing_create(ALL_TIME);
 *     missing_add_trace(missing, trace);
 *     while (trace_read_span(trace, &span, ETWD_FOREVER) > 0)
 *         missing_add(missing, &span);
 *     missing_write(&json, missing);
 */
#pragma once
#include "clients/analysis/gap_list.h"
#include "daemon/engine/attribution/cpu_tracker.h"
#include "daemon/engine/trace_facts.h"

#define MISSING_MAX_ITEMS 256   /* of each kind; any more are only counted */
#define MISSING_MAX_WARNINGS 64 /* likewise */

/* The gravest first, which is the order of the items. */
enum missing_kind {
    MISSING_GAPS,
    MISSING_CUT,      /* a file ends early */
    MISSING_OVERLAP,  /* files have the same events, which count twice */
    MISSING_HIDDEN,   /* by access rules, now or when a file was recorded */
    MISSING_FILTERED, /* by patterns, a filter or a window, when a file was made */
    MISSING_SWITCHES, /* so many that CPU time cannot be known from them */
    MISSING_UNDECODED,
    MISSING_UNKNOWN, /* a file does not say whether it was filtered */
    MISSING_WARNING, /* any other notice of a file, such as one of damage */
    MISSING_KINDS
};

struct missing_item {
    enum missing_kind kind;
    const char *text;   /* a sentence with no capital and no full stop; not escaped */
    const char *advice; /* another, on what to do; or NULL */
    const char *file;   /* the name of the file that it is about; or NULL */
};

struct missing;

/* It leaves out the gaps and events that are outside `window`. NULL: out of memory. */
struct missing *missing_create(struct time_window window);
void missing_destroy(struct missing *missing); /* accepts NULL */

/* For each of these, false means that memory has run out. */

/* Takes what is known before the first event: the marks of a trace's files, or what the daemon says
 * of the views of its sessions. Calling it again adds nothing twice, and replaces the views, which
 * may differ after a reconnection. */
bool missing_add_trace(struct missing *missing, struct etwd_trace *trace);
/* In its place, for a statement on only some of a trace's files. */
bool missing_add_file(struct missing *missing, const struct trace_facts *facts);
/* A session's notices are not kept, since what they say does not stay true. */
bool missing_add(struct missing *missing, const struct event_span *span);
/* Says whether context switches are missing, in place of what an earlier call said. The tracker
 * must have been given all of the trace's switches. */
bool missing_check_switches(struct missing *missing, const struct cpu_tracker *tracker);
/* The same for one machine of several, which `file` stands for. Call it once for each. */
bool missing_check_switches_of(struct missing *missing, const struct cpu_tracker *tracker,
                               const char *file);

/* Calls `visit` with each item, which lasts until it returns. */
bool missing_visit(const struct missing *missing,
                   void (*visit)(void *context, const struct missing_item *item), void *context);
const struct gap_list *missing_gaps(const struct missing *missing);

/* Adds "missing" to the open object. docs/missing.md has its members. */
void missing_write(struct json *json, const struct missing *missing);
