/* The part of `etwctl report` that is about one machine: one boot of one. The figures of different
 * machines have nothing in common, so each has all the sections. */
#pragma once
#include "clients/analysis/analysis.h"
#include "clients/analysis/extent.h"
#include "clients/analysis/report.h"
#include "clients/etwctl/report/trace_stats.h"
#include "daemon/engine/files/trace_files.h"

#define MACHINE_MAX_FILES 16 /* that are named */

struct machine_report {
    struct trace_stats stats; /* of the events in the report's scope */
    struct report *report;
    struct analysis *analysis;

    int64_t boot_utc_ns;                              /* or 0 */
    char host[REPORT_NAME_BYTES];                     /* that forwarded its events; or "" */
    char files[MACHINE_MAX_FILES][REPORT_NAME_BYTES]; /* as its events name them */
    size_t file_count;
    bool has_more_files;

    /* Set by machine_report_finish. */
    struct machine_facts facts;
    struct covered_time span; /* the part of the window that its events cover */

    uint64_t first_source;
    struct event_extent extent;
};

/* `origin` is that of its first event or gap, and `host` that batch's. Each may be NULL. It borrows
 * `symbolizer`. NULL: out of memory. */
struct machine_report *machine_report_create(struct report_scope scope,
                                             struct symbolizer *symbolizer,
                                             const struct origin *origin, const char *host);
void machine_report_destroy(struct machine_report *machine); /* accepts NULL */

bool machine_report_owns(const struct machine_report *machine, const struct origin *origin,
                         const char *host);

/* For both, false means that memory has run out. `is_only`: all the files are of this machine. */
bool machine_report_add(struct machine_report *machine, const struct event_span *span);
bool machine_report_finish(struct machine_report *machine, const struct trace_files *files,
                           bool is_only);
