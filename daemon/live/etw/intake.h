/* Moves an ETW session's records from its queue into a pipeline, sorted by time, with each gap at
 * the right position. A record is held until the flush that covers it has been delivered, or until
 * too many are held. Session thread only. */
#pragma once
#include "daemon/engine/attribution/pipeline.h"
#include "daemon/live/etw/etw_session.h"
#include "daemon/live/etw/horizon.h"
#include "daemon/live/etw/provider_filter.h"
#include "daemon/live/etw/sorter.h"

#define INTAKE_MAX_HELD_BYTES (32 * MIB) /* the rest of the queue is for ETW's bursts */
#define INTAKE_FLUSH_BYTES (8 * MIB)     /* this much since the last flush triggers another */

/* An action that is scheduled for a timestamp, and runs between two records. */
enum intake_step {
    INTAKE_SOURCE_GAP,
    INTAKE_DAEMON_GAP,
    INTAKE_LOSS_ENDS,
    INTAKE_CLEAR_IMAGES, /* these five are in the order of enum pipeline_table */
    INTAKE_CLEAR_FILES,
    INTAKE_CLEAR_OPEN_FILES,
    INTAKE_CLEAR_KEYS,
    INTAKE_CLEAR_METHODS,
    INTAKE_END_BATCH,
    INTAKE_STEP_COUNT,
};

struct intake {
    struct etw_session *etw; /* these three are borrowed */
    struct pipeline *pipeline;
    struct provider_filter *providers;
    struct record_tap *tap; /* or NULL; the caller sets it */
    enum tick_kind clock;
    uint64_t frequency;
    int64_t stack_wait_ticks;
    int64_t timer_ticks; /* how old a record is when ETW has surely flushed it by itself */

    struct sorter sorter;
    struct horizon horizon;
    struct watermark watermark;
    struct flush_mark flush;
    size_t unflushed_bytes;
    int64_t now_ticks;
    int64_t arrival_ticks; /* of the last record to arrive */
    int64_t arrival_ns;
    bool has_clock_gone_back;

    int64_t horizon_ticks;
    int64_t pushed_ticks; /* of the last record that was pushed in order */
    uint64_t late_count;
    int64_t step_ticks[INTAKE_STEP_COUNT]; /* INT64_MAX for a step that is not due */
    int64_t next_step_ticks;
    struct gap gaps[2]; /* for the first two steps */
};

/* For a zeroed struct. `has_stacks`: stacks may follow their events. False: out of memory. */
bool intake_init(struct intake *intake, struct etw_session *etw, struct pipeline *pipeline,
                 struct provider_filter *providers, const struct timebase *timebase,
                 bool has_stacks);
void intake_release(struct intake *intake); /* accepts a zeroed struct */

/* Takes the watcher's reports. `gap` is the loss that it found by the end of `flush`, or is
 * empty. */
void intake_add_reports(struct intake *intake, const struct flush_mark *flush,
                        const struct gap *gap, int64_t now_ns);
/* Empties the table when the stream reaches `ticks`. */
void intake_clear_table(struct intake *intake, enum pipeline_table table, int64_t ticks);

/* Pushes up to a batch's worth of records, and releases the events that have waited long enough.
 * Returns when there will be more to do. */
int64_t intake_take_turn(struct intake *intake, int64_t now_ns);
/* The same, for when nothing more will be queued, so no record is held back. True: everything has
 * been released. */
bool intake_drain(struct intake *intake, int64_t now_ns);
