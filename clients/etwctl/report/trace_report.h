/* The result of analysing trace files for `etwctl report`, and its text and JSON writers. */
#pragma once
#include "clients/analysis/missing.h"
#include "clients/etwctl/report/machine_report.h"
#include "clients/etwctl/terminal/grid.h"
#include "proto/common/base/units.h"

#define REPORT_MAX_WARNINGS 64
#define REPORT_MAX_MACHINES 32

struct trace_report {
    const struct trace_files *files;
    struct report_scope scope;
    struct symbolizer *symbolizer;
    struct missing *missing;
    struct machine_report *machines[REPORT_MAX_MACHINES]; /* once finished, at least one */
    size_t machine_count;
    bool has_more_machines;
    struct machine_report *combined; /* of all the machines together; or NULL */
    const char *warnings[REPORT_MAX_WARNINGS];
    uint64_t warning_count; /* includes warnings that did not fit in the array */
    bool *has_seen_process; /* for each of the scope's processes: whether an event was about it */
    struct arena arena;
};

/* The caller has set `scope` and `symbolizer`, and zeroed the rest. With `combines`, a report of
 * several machines also has their figures together. For both, false means that memory has run
 * out. */
bool trace_report_begin(struct trace_report *all, struct etwd_trace *trace, bool combines);
bool trace_report_add(struct trace_report *all, const struct event_span *span);
/* Fails if the scope names a process that the trace does not have. */
bool trace_report_finish(struct trace_report *all, struct error *err);
void trace_report_release(struct trace_report *all);

void trace_report_as_json(struct buffer *out, const struct trace_report *all);
void trace_report_as_text(struct buffer *out, const struct trace_report *all, bool colour);

/* Adds two cells: the pid and the process name, with `file` after it unless that is NULL. */
void grid_add_process_row(struct grid *grid, const struct process_row *process_row,
                          const char *file);
/* "Windows 10.0 build 22631, 64-bit, 8 processors at 3,000 MHz" */
void append_machine(struct buffer *out, const struct machine_facts *machine);
/* "from … until …", or nothing for ALL_TIME */
void append_window(struct buffer *out, struct time_window window);
/* Appends a line for each item of the statement, after `prefix`. Returns how many. */
size_t append_missing(struct buffer *out, const struct missing *missing, const char *prefix);
