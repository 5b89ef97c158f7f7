/* Summarizes a trace in bounded memory: its CPU use, stacks, I/O, connections and processes.
 * etwctl's `report` and `top` use it. One thread at a time.
 *
 *     struct report *report = report_create(scope);
 *     while (trace_read_span(trace, &span, ETWD_FOREVER) > 0)
 *         report_add(report, &span);
 *     cpu_tracker_finish(&report->cpu);
 *     report_finish(report);
 *     report_write(&json, report, &analysis->flame);
 */
#pragma once
#include "clients/analysis/connections.h"
#include "clients/analysis/flame.h"
#include "clients/analysis/io.h"
#include "clients/analysis/process_list.h"
#include "clients/analysis/report_scope.h"
#include "clients/analysis/sections.h"
#include "clients/c/reading.h"
#include "daemon/engine/attribution/cpu_tracker.h"

struct report {
    /* The report is still given every event, to know what was running and what the processes are.
     */
    struct report_scope scope;

    uint64_t gap_count;
    struct process_list processes;
    struct cpu_tracker cpu;
    uint64_t switches, unmatched; /* the tracker's counts, within the window */
    struct flame modules, addresses;
    struct io_ranking disk, files;
    struct connections connections;

    /* Set by report_finish. Idle time is in the totals, but not among the busiest. So is that of
     * the processes that the scope leaves out. */
    struct process_row **busiest;
    size_t busy_count;
    uint64_t cpu_ns, idle_ns, samples, idle_samples;
    uint64_t period_ns; /* what the rows' percentages are of; with several traces, of them all */
    size_t processors;  /* that have had a switch or a sample */
    /* The part of those processors' time that was not idle. Negative if it is not known, as when
     * some processes are hidden. */
    double busy_percent;
};

struct report *report_create(struct report_scope scope); /* NULL: out of memory */
void report_destroy(struct report *report);              /* accepts NULL */

/* For each of these, false means that memory has run out. */
bool report_add(struct report *report, const struct event_span *span);
bool report_finish(struct report *report);
/* Resets the report for the next interval of a session, from `ns` on. It keeps only which process
 * is running on each processor. */
bool report_restart(struct report *report, int64_t ns);

/* "switches", "samples", or NULL if the trace has neither. Switches that a filter has thinned out
 * do not count: see cpu_tracker_is_reliable. */
const char *report_cpu_source(const struct report *report);

/* Whether the times are lower limits, from a lenient tracker's switches. */
bool report_cpu_lacks_switches(const struct report *report);

/* Each adds members to the open object: all of them, or only "cpu". */
void report_write(struct json *json, const struct report *report, const struct flame *by_function);
void report_write_cpu(struct json *json, const struct report *report);
