/* The shared state of one ETW session, from its start to its stop. Several threads serve it,
 * because any call into ETW may hang and must not block the rest:
 *
 *     controller.c   starts the session, and changes its groups, providers and files
 *     etw_session.c  consumes its events
 *     watcher.c      flushes it, polls its counters and the clocks, and stops it
 *     file_merger.c  merges the files that ETW has closed, if it writes any
 *
 * The session thread (source.c) waits for them only with a timeout. The struct is reference
 * counted, and the last thread to finish frees it. */
#pragma once
#include "daemon/live/etw/calls.h"
#include "daemon/live/etw/etl_files.h"
#include "daemon/live/etw/watermark.h"
#include "proto/common/os/clock.h"

#define ETW_SESSION_START_TIMEOUT_NS (5 * NS_PER_S)
#define ETW_SESSION_ENABLE_TIMEOUT_NS (2 * NS_PER_S)
#define ETW_SESSION_DRAIN_TIMEOUT_NS (2 * NS_PER_S)
/* Shorter than the time that a stopping daemon waits for a session. */
#define ETW_SESSION_STOP_TIMEOUT_NS (4 * NS_PER_S)
#define ETW_SESSION_MAX_NOTICE_BYTES (8 * KIB)
#define ETW_SESSION_MAX_CLOSED_BYTES (64 * KIB)

enum etw_session_thread {
    ETW_SESSION_CONTROLLER,
    ETW_SESSION_CONSUMER,
    ETW_SESSION_WATCHER,
    ETW_SESSION_MERGER,
    ETW_SESSION_THREAD_COUNT
};

struct etw_session {
    struct etw_plan plan;
    struct queue queue;
    struct thread *threads[ETW_SESSION_THREAD_COUNT]; /* the session thread's */

    /* The controller sets these before `is_started`. */
    struct etw_consumer consumer;
    bool has_kernel;
    struct etl_files files; /* the controller's until it exits */

    struct mutex wake_mutex;
    void (*wake)(void *context); /* NULL once the source is gone */
    void *wake_context;

    struct mutex mutex; /* for all that follows */
    struct condition change;
    unsigned holders;
    bool has_exited[ETW_SESSION_THREAD_COUNT];
    bool is_started;
    bool is_consuming;
    bool has_delivered;
    bool is_closed;
    int64_t stop_ns;      /* when it was told to stop, or failed; NEVER_NS until then */
    struct error failure; /* the first, if it came before the stop */

    /* Requests to the controller and the watcher. */
    struct enabled_set wanted; /* includes the groups needed only for attribution */
    uint64_t wanted_number;
    uint64_t settled_number;
    bool wants_rundown;
    /* The first and the latest request since the last rundown. */
    int64_t first_request_ns, last_request_ns;
    bool wants_flush; /* flush at once, ahead of the schedule */
    bool was_loss_announced;
    struct buffer closed_files; /* for the merger; each path ends in a NUL */

    /* Reports to the source. */
    const char *enabling; /* the provider that the controller is busy with, or NULL */
    /* The time just before each group was last turned off or on again; 0 if it never was. */
    int64_t group_change_ticks[GROUP_COUNT];
    int64_t methods_change_ticks; /* the same for the .NET runtime's provider */
    struct etw_session_info session;
    struct timebase timebase;
    struct flush_mark flush;
    struct gap gap;
    struct buffer notices; /* each ends in a NUL */
    struct drives drives;
    uint64_t drives_number;
};

/* Starts the threads. `wanted` is the first enabled set. */
struct etw_session *etw_session_start(const struct live_options *options,
                                      const struct enabled_set *wanted, struct error *err);
/* Stops the session, waits for its threads with a timeout, and drops the caller's reference. */
void etw_session_destroy(struct etw_session *etw);

/* The caller holds the mutex. */
static inline bool etw_session_is_stopping(const struct etw_session *etw)
{
    return etw->stop_ns != NEVER_NS;
}

/* These lock the mutex themselves. */
void etw_session_stop(struct etw_session *etw);
void etw_session_fail(struct etw_session *etw, const struct error *err); /* stops it too */
void etw_session_notify(struct etw_session *etw, const char *notice);
bool etw_session_pause(struct etw_session *etw, int64_t until_ns); /* false: it is stopping */
bool etw_session_await_start(struct etw_session *etw);             /* false: it will never start */

/* Sets one of the request flags above, and wakes the threads. */
static inline void etw_session_ask(struct etw_session *etw, bool *flag)
{
    mutex_lock(&etw->mutex);
    *flag = true;
    mutex_unlock(&etw->mutex);
    condition_wake_all(&etw->change);
}

static inline void etw_session_ask_for_rundown(struct etw_session *etw)
{
    mutex_lock(&etw->mutex);
    etw->last_request_ns = clock_now_ns();
    if (!etw->wants_rundown)
        etw->first_request_ns = etw->last_request_ns;
    mutex_unlock(&etw->mutex);
    etw_session_ask(etw, &etw->wants_rundown);
}

/* Tells the other threads and the session of a change. Call it without the mutex. */
void etw_session_announce(struct etw_session *etw);

void controller_run(struct etw_session *etw);
void watcher_run(struct etw_session *etw);
void file_merger_run(struct etw_session *etw);
void file_merger_add(struct etw_session *etw, const char *path);
/* Stops the ETW session if its GUID still matches the plan's, and returns its final counters in
 * `session`. */
uint32_t stop_own_session(const struct etw_plan *plan, struct etw_session_info *session);
