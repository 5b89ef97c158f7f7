/* Counts disk or file operations for the report, and keeps the slowest. Zeroed structs are
 * empty. */
#pragma once
#include "clients/analysis/process_list.h"

#define IO_MAX_SLOWEST 50

struct io_operation {
    const struct process_row *process_row;
    char name[24];  /* "Read" */
    int64_t utc_ns; /* when a disk operation completed, or a file operation was requested */
    uint64_t duration_ns;
    uint64_t bytes, offset;
    char file[REPORT_NAME_BYTES]; /* the trace's; or "" */
    char path[REPORT_TEXT_BYTES];
};

struct io_ranking {
    uint64_t operations, bytes;
    uint64_t timed; /* operations whose duration is known */
    size_t count;
    struct io_operation slowest[IO_MAX_SLOWEST]; /* the slowest first; on a tie, the earliest */
};

/* Counts one operation, whether or not its duration is ever known. */
void io_count(struct io_ranking *ranking, uint64_t bytes);

/* Ranks the operation that an event completes, if it has a duration. */
void io_rank(struct io_ranking *ranking, const struct analysed_event *seen,
             const struct process_row *process_row);
