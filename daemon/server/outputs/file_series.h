/* Formats one recorder job (an output from a session's start to its stop, or one snapshot) into a
 * sequence of rotated files. A file is created only when there is something to write. Recorder
 * thread only. */
#pragma once
#include "daemon/server/outputs/archive.h"
#include "proto/common/base/machine_facts.h"
#include "proto/event/batch.h"

/* Gaps that have not been written to a file yet. */
struct pending_gaps {
    struct timebase timebase;
    struct gap gaps[GAP_SUBSCRIBER + 1]; /* by stage */
};

/* The state that all file series of one recorder share. */
struct output_state {
    struct archive archive;
    struct machine_facts machine;
    struct pending_gaps pending_gaps; /* for an output, carried over from one job to the next */
    bool wants_state;                 /* these two are for the recorder to act on, and clear */
    bool wants_sweep;

    struct error failure; /* why nothing can be written now; STATUS_OK if it can */
    /* The folder failed, not a write, so fixing the folder ends the failure. */
    bool is_folder_at_fault;
    uint64_t files;
    uint64_t bytes;
    char latest_path[1024];
};

/* Counts of events, not including state events. */
struct series_counts {
    uint64_t written;
    uint64_t lost;
};

struct file_series;

/* `label` is a snapshot_label, or NULL; it must outlast the series. NULL: out of memory. */
struct file_series *file_series_create(struct output_state *output, const char *label);
void file_series_destroy(struct file_series *series); /* accepts NULL */
struct series_counts file_series_counts(const struct file_series *series);

/* Takes ownership of the next batch, once `file_series_write` has dealt with the last. */
void file_series_give(struct file_series *series, struct batch *batch);
/* Each returns false, and sets the output's `failure`, if it should be retried later. The unwritten
 * events are then lost and counted; the rest of the batch is kept. */
bool file_series_write(struct file_series *series);
bool file_series_finish(struct file_series *series);

/* Counts what is left of the batch as lost. */
void file_series_discard(struct file_series *series);
/* Records a gap of unknown size at the current position. */
void file_series_miss(struct file_series *series);

/* Flushes and rotates by the clock. Returns when to call it next, or NEVER_NS. */
int64_t file_series_tick(struct file_series *series, int64_t now_ns);
