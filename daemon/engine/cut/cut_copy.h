/* The second pass of a cut. It reads a source's records again without decoding them, and writes
 * those that the plan has marked. One thread. */
#pragma once
#include "daemon/engine/cut/cut_plan.h"
#include "daemon/engine/cut/process_names.h"

/* Set all but the last three members. */
struct cut_copy {
    const struct cut_request *request;
    const struct cut_plan *plan; /* NULL: everything is kept */
    struct etl_writer *writer;
    int64_t start_ticks;                 /* of the file that is written */
    struct process_names *process_names; /* gets those that a filter did not select */

    uint16_t last_cpu; /* of a record other than a batch, which may be logged long after its time */
    uint64_t records;
    uint64_t duplicates;     /* selected ones that were not written again */
    uint64_t extra_switches; /* compact ones that were not selected */
    uint64_t edge_switches;  /* compact ones from outside the window */
};

bool cut_copy_source(struct cut_copy *copy, struct file_source *source, struct error *err);
