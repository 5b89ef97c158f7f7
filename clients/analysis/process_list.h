/* The report's list of processes, with a row for each process instance and links to parents. A
 * zeroed struct is empty. */
#pragma once
#include "clients/analysis/parts.h"
#include "proto/common/base/table.h"

#define PROCESS_LIST_MAX 32768 /* any more are counted together, as "(other)" */

struct process_row {
    size_t index;        /* in order of first appearance */
    uint64_t key;        /* as process_key gives it */
    uint64_t source;     /* as in struct origin */
    uint32_t pid;        /* ID_UNKNOWN for the events that have none, and for "(other)" */
    uint32_t parent_pid; /* or ID_UNKNOWN */
    const struct process_row *parent;         /* or NULL; complete after process_list_link */
    const struct process_row *first_with_pid; /* may be this row */
    bool has_started, has_ended;
    bool is_described; /* by a process event */
    bool is_active;    /* for the caller: it did something that the report counts */
    bool is_dropped;   /* for the caller: see process_list_drop */
    int64_t start_utc_ns, end_utc_ns;
    int32_t exit_status;
    uint64_t cpu_ns, samples;
    uint64_t counted_samples; /* those that are in no gap */
    uint64_t estimated_ns;    /* from those, where switches cannot be used; or 0 */
    double cpu_percent;       /* of one processor; negative if it is not known */
    uint64_t period_ns;       /* what that is a share of */
    const char *file;         /* that first showed it; or NULL */
    const char *origin_file;  /* the latest event's, only to be compared as a pointer */
    bool is_in_more_files;
    const char *command_line; /* or NULL */
    char name[REPORT_NAME_BYTES];
};

struct process_list {
    struct process_row **all;
    size_t count;
    struct process_row *other; /* or NULL; the last of `all` */

    size_t capacity;
    struct table by_key;
    struct table files;  /* their names, by their hashes */
    struct table latest; /* the latest row for each source and pid, to find parents */
    struct arena arena;
};

void process_list_release(struct process_list *processes);

/* Finds or adds a row for the same process as `row`, which is in another list. Its figures are not
 * copied. NULL: out of memory. */
struct process_row *process_list_adopt(struct process_list *processes,
                                       const struct process_row *row);
/* Finds or adds the row for an event's subject. NULL: out of memory. */
struct process_row *process_list_subject(struct process_list *processes,
                                         const struct analysed_event *seen);
/* The same for any process. `process` may be NULL. */
struct process_row *process_list_find(struct process_list *processes, const struct origin *origin,
                                      uint32_t pid, const struct process *process);
/* Gives the subject's row, if it has one, the name that an image event may have mended. */
void process_list_rename(struct process_list *processes, const struct event *event);
/* Updates the list from an ETWD_PROCESS event. False: out of memory. */
bool process_list_note(struct process_list *processes, const struct analysed_event *seen);

/* Finds the parents of the processes that existed before the trace began. The result has no
 * cycle. */
void process_list_link(struct process_list *processes);

/* Takes the rows that are `is_dropped` out of `all`, after linking. They stay valid. */
void process_list_drop(struct process_list *processes);

static inline bool process_row_is_idle(const struct process_row *row)
{
    return row->pid == 0;
}

static inline const char *process_row_name(const struct process_row *row)
{
    return *row->name ? row->name : process_row_is_idle(row) ? "Idle" : "(unknown)";
}
