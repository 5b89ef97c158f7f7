/* Starts, reads and stops a session's source, and passes its batches to the dispatcher and the
 * session outputs. When a live source fails, it keeps the subscriptions, retries with back-off, and
 * reports the outage as a gap. Session thread only, except where noted. */
#pragma once
#include "daemon/live/live.h"
#include "daemon/server/sessions/provider_counts.h"
#include "daemon/server/sessions/session_outputs.h"
#include "proto/common/os/thread.h"

struct session_plan {
    struct config *config; /* the one that the spec is in */
    /* The session fills in `enabled`, `wake` and `context`. */
    struct live_options options;
    /* Opens any kind of source, on the session's thread, at each start. */
    struct source *(*open)(const struct live_options *options, struct error *err);
    struct session_outputs_services services;
    struct budget *owner; /* of a temporary session, which pays for its thread; otherwise NULL */
};

enum session_state { SESSION_STOPPED, SESSION_RUNNING, SESSION_FAILED };

struct session_status {
    enum session_state state;
    struct error failure;
    /* Since the daemon started. */
    uint64_t events;
    uint64_t gaps;
    uint64_t lost_events;
    uint64_t lost_buffers;
    /* Since the session last started. */
    struct table_usage tables[SOURCE_MAX_TABLES];
    size_t table_count;
    struct provider_count busiest[PROVIDER_COUNTS_BUSIEST];
    size_t busiest_count;
};

/* Zero it, set `plan` and `due_ns`, and initialise `outputs`. */
struct source_supervisor {
    struct session_plan plan;
    struct dispatcher dispatcher;
    struct session_outputs outputs;
    struct source *source; /* NULL unless it is running */
    int64_t due_ns;        /* when source_supervisor_step has something to do */
    bool is_pinned;        /* started by hand: collects everything, even with no subscriber */

    bool is_scheduled; /* started by its schedule or a trigger; likewise */

    int64_t flushed_ns;
    int64_t charged_cpu_ns; /* the thread's clock when its owner was last charged */
    struct provider_counts counts;
    /* After a live source has failed. */
    bool will_retry;
    int64_t back_off_ns;
    int64_t started_ns;
    struct timebase timebase; /* the last seen; its frequency is 0 if there was none */
    int64_t complete_ticks;   /* how far events have been delivered */
    bool needs_gap;

    struct mutex mutex;                           /* for all below */
    struct schema_registry *next_schema_registry; /* held, for the next start; or NULL */
    struct session_status status;
};

bool source_supervisor_start(struct source_supervisor *supervisor, struct error *err);
/* Delivers what the source still has, and ends every stream with `reason`. */
void source_supervisor_stop(struct source_supervisor *supervisor, const struct error *reason);

/* Reads once, or tries to start again. */
void source_supervisor_step(struct source_supervisor *supervisor);

/* Whether the session runs only for its subscribers. */
bool source_supervisor_is_on_demand(const struct source_supervisor *supervisor);
/* Makes a live source collect what the subscribers and outputs currently need. */
void source_supervisor_update_enabled_set(struct source_supervisor *supervisor);
bool source_supervisor_is_settled(struct source_supervisor *supervisor);

/* The session's current time, on the scale of timebase_now_ns. */
int64_t source_supervisor_present_ns(const struct source_supervisor *supervisor);
/* The same in UTC, by the clock of its events. */
int64_t source_supervisor_present_utc_ns(const struct source_supervisor *supervisor);

/* Puts in the status why the session has not started yet; NULL clears that. */
void source_supervisor_explain_delay(struct source_supervisor *supervisor, const struct error *why);

/* Any thread. */
void source_supervisor_get_status(struct source_supervisor *supervisor,
                                  struct session_status *status);
/* Also any thread. Takes effect at the next start. */
void source_supervisor_use_schema_registry(struct source_supervisor *supervisor,
                                           struct schema_registry *registry);
