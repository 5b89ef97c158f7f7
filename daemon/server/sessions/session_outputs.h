/* Owns the consumers of a session's events that need no client: its output files, its history, its
 * named queries, its triggers and their snapshots. Session thread only, except where noted. */
#pragma once
#include "config/outputs.h"
#include "daemon/engine/source.h"
#include "daemon/server/delivery/dispatcher.h"
#include "daemon/server/outputs/etl_recorder.h"
#include "daemon/server/triggers/firing_log.h"
#include "daemon/server/triggers/named_queries.h"
#include "daemon/server/triggers/triggers.h"
#include "proto/common/os/thread.h"

/* What the session outputs need from the rest of the daemon. */
struct session_outputs_services {
    struct recorder *(*create_recorder)(const struct session_spec *session,
                                        const struct output_spec *spec, struct error *err);
    /* Has another session run for a while. It is called on the session's thread. */
    void (*run_session)(void *context, const char *name, int64_t duration_ns);
    void *context;
    struct budget *budget; /* for the work of outputs and snapshots */
};

struct output_run {
    struct recorder *recorder;
    struct subscription *subscription; /* while the session runs */
};

struct session_outputs {
    const struct session_spec *spec;
    struct session_outputs_services services;
    struct dispatcher dispatcher; /* outputs and snapshots, which keep no session running */
    struct output_run outputs[SESSION_MAX_OUTPUTS];
    /* These four may be NULL. The two recorders are for the two formats. */
    struct recorder *snapshots;
    struct etl_recorder *etl_snapshots;
    struct history *history;
    struct raw_history *raw_history;
    struct named_queries *queries;
    struct triggers *triggers;
    struct firing_log *firings;
    int64_t warning_ns;    /* when to log what keeps the queries from working; NEVER_NS once done */
    struct source *source; /* borrowed while it is being read */
    bool is_in_a_run;

    struct mutex mutex; /* for `counts` */
    struct trigger_counts counts[SESSION_MAX_TRIGGERS];
};

/* Fails, with the place, if a filter or pattern of the session's outputs, queries or triggers is
 * bad. */
bool session_outputs_check(const struct session_spec *spec, struct error *err);

/* `outputs` is zeroed. Release it even if this fails. */
bool session_outputs_init(struct session_outputs *outputs, const struct session_spec *spec,
                          const struct session_outputs_services *services, struct error *err);
/* Waits for the files to be written. It leaves `queries` and `firings`, which other threads read,
 * to the caller. */
void session_outputs_release(struct session_outputs *outputs);

/* Whether there is an output, a history, a query or a trigger, any of which needs every event. */
bool session_outputs_is_active(const struct session_outputs *outputs);

/* Call it before a source opens. NULL: the session keeps no raw records. */
struct record_tap *session_outputs_begin_tap(struct session_outputs *outputs);
/* Any thread, if the session has a history and its snapshots are .etl files. */
struct draft_source session_outputs_draft_source(const struct session_outputs *outputs);

/* Between its start and its stop a session may use several sources, if one fails. `source` is NULL
 * between them. */
void session_outputs_use_source(struct session_outputs *outputs, struct source *source);
void session_outputs_publish(struct session_outputs *outputs, struct batch *batch);
void session_outputs_flush(struct session_outputs *outputs);
void session_outputs_end_run(struct session_outputs *outputs, const struct error *reason);

/* Fires a trigger on request. False: the trigger is in its cooldown. */
bool session_outputs_fire_trigger(struct session_outputs *outputs,
                                  const struct trigger_spec *trigger, int64_t time_ns,
                                  int64_t utc_ns);

struct session_outputs_status {
    struct recorder_status outputs[SESSION_MAX_OUTPUTS];
    struct recorder_status snapshots;
    struct history_extent history;
    struct trigger_counts triggers[SESSION_MAX_TRIGGERS];
};

/* Any thread. */
void session_outputs_get_status(struct session_outputs *outputs,
                                struct session_outputs_status *status);
