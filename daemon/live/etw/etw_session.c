#include "daemon/live/etw/etw_session.h"

#include "daemon/live/etw/explain.h"
#include "daemon/live/etw/planner.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/log.h"

#include <stdlib.h>

/* How long the consumer waits for the first enabled set to be applied, so that reading starts right
 * after the capture-state requests. */
#define FIRST_ENABLING_WAIT_NS (500 * NS_PER_MS)
#define THREAD_EXIT_TIMEOUT_NS NS_PER_S

static void wake_session(struct etw_session *etw)
{
    mutex_lock(&etw->wake_mutex);
    if (etw->wake)
        etw->wake(etw->wake_context);
    mutex_unlock(&etw->wake_mutex);
}

void etw_session_announce(struct etw_session *etw)
{
    condition_wake_all(&etw->change);
    wake_session(etw);
}

static void stop(struct etw_session *etw, const struct error *failure)
{
    mutex_lock(&etw->mutex);
    if (!etw_session_is_stopping(etw)) {
        etw->stop_ns = clock_now_ns();
        if (failure)
            etw->failure = *failure;
    }
    mutex_unlock(&etw->mutex);
    etw_session_announce(etw);
}

void etw_session_stop(struct etw_session *etw)
{
    stop(etw, NULL);
}

void etw_session_fail(struct etw_session *etw, const struct error *err)
{
    stop(etw, err);
}

void etw_session_notify(struct etw_session *etw, const char *notice)
{
    mutex_lock(&etw->mutex);
    if (etw->notices.size < ETW_SESSION_MAX_NOTICE_BYTES)
        buffer_append(&etw->notices, notice, strlen(notice) + 1);
    mutex_unlock(&etw->mutex);
    etw_session_announce(etw);
}

bool etw_session_pause(struct etw_session *etw, int64_t until_ns)
{
    mutex_lock(&etw->mutex);
    while (!etw_session_is_stopping(etw) && condition_wait(&etw->change, &etw->mutex, until_ns)) {
    }
    bool goes_on = !etw_session_is_stopping(etw);
    mutex_unlock(&etw->mutex);
    return goes_on;
}

bool etw_session_await_start(struct etw_session *etw)
{
    mutex_lock(&etw->mutex);
    while (!etw->is_started && !etw_session_is_stopping(etw))
        condition_wait(&etw->change, &etw->mutex, NEVER_NS);
    bool is_started = etw->is_started;
    mutex_unlock(&etw->mutex);
    return is_started;
}

static void drop_reference(struct etw_session *etw)
{
    mutex_lock(&etw->mutex);
    bool is_last = --etw->holders == 0;
    mutex_unlock(&etw->mutex);
    if (!is_last)
        return;
    etl_files_release(&etw->files);
    arena_release(&etw->plan.arena);
    queue_release(&etw->queue);
    buffer_release(&etw->notices);
    buffer_release(&etw->closed_files);
    free(etw);
}

static void exit_thread(struct etw_session *etw, enum etw_session_thread thread)
{
    mutex_lock(&etw->mutex);
    etw->has_exited[thread] = true;
    mutex_unlock(&etw->mutex);
    etw_session_announce(etw);
    drop_reference(etw);
}

static bool after_buffer(struct etw_consumer *consumer)
{
    struct etw_session *etw = CONTAINER(consumer, struct etw_session, consumer);
    wake_session(etw);
    mutex_lock(&etw->mutex);
    etw->has_delivered = true;
    bool goes_on = !etw->is_closed;
    mutex_unlock(&etw->mutex);
    return goes_on;
}

static void consume(struct etw_session *etw)
{
    int64_t deadline_ns = clock_now_ns() + FIRST_ENABLING_WAIT_NS;
    mutex_lock(&etw->mutex);
    while (!etw->settled_number && !etw_session_is_stopping(etw) &&
           condition_wait(&etw->change, &etw->mutex, deadline_ns)) {
    }
    bool is_wanted = etw->is_consuming = !etw_session_is_stopping(etw);
    mutex_unlock(&etw->mutex);
    if (!is_wanted)
        return;
    uint32_t code = etw_consume(&etw->consumer);
    struct error err;
    fail_etw(&err, STEP_READ, code ? code : ETW_NOT_RUNNING, etw->plan.name);
    etw_session_fail(etw, &err);
}

static void consumer_thread(void *etw)
{
    thread_set_high_priority(true);
    if (etw_session_await_start(etw))
        consume(etw);
    exit_thread(etw, ETW_SESSION_CONSUMER);
}

static void controller_thread(void *etw)
{
    controller_run(etw);
    exit_thread(etw, ETW_SESSION_CONTROLLER);
}

static void watcher_thread(void *etw)
{
    if (etw_session_await_start(etw))
        watcher_run(etw);
    exit_thread(etw, ETW_SESSION_WATCHER);
}

static void merger_thread(void *etw)
{
    if (etw_session_await_start(etw))
        file_merger_run(etw);
    exit_thread(etw, ETW_SESSION_MERGER);
}

static bool start_thread(struct etw_session *etw, enum etw_session_thread thread, const char *name,
                         void (*body)(void *), struct error *err)
{
    mutex_lock(&etw->mutex); /* so that the thread cannot exit before it is counted */
    etw->threads[thread] = thread_start(name, body, etw, err);
    etw->holders += etw->threads[thread] != NULL;
    mutex_unlock(&etw->mutex);
    return etw->threads[thread] != NULL;
}

struct etw_session *etw_session_start(const struct live_options *options,
                                      const struct enabled_set *wanted, struct error *err)
{
    struct etw_session *etw = calloc(1, sizeof *etw);
    if (!etw) {
        fail_no_memory(err);
        return NULL;
    }
    etw->consumer = (struct etw_consumer){&etw->queue, after_buffer};
    etw->wake = options->wake;
    etw->wake_context = options->context;
    etw->holders = 1;
    etw->stop_ns = NEVER_NS;
    etw->wanted = *wanted;
    etw->wanted_number = 1;
    if (etw_plan_make(options, &etw->plan, err) &&
        start_thread(etw, ETW_SESSION_WATCHER, "etw-watcher", watcher_thread, err) &&
        start_thread(etw, ETW_SESSION_CONSUMER, "etw-consumer", consumer_thread, err) &&
        (!etw->plan.etl.file.text ||
         start_thread(etw, ETW_SESSION_MERGER, "etw-merger", merger_thread, err)) &&
        start_thread(etw, ETW_SESSION_CONTROLLER, "etw-controller", controller_thread, err))
        return etw;
    etw_session_destroy(etw);
    return NULL;
}

static void release_nothing(void *etw)
{
    (void)etw;
}

static void join_or_abandon(struct etw_session *etw, enum etw_session_thread thread,
                            int64_t deadline_ns)
{
    if (!etw->threads[thread])
        return;
    mutex_lock(&etw->mutex);
    while (!etw->has_exited[thread] && condition_wait(&etw->change, &etw->mutex, deadline_ns)) {
    }
    bool has_exited = etw->has_exited[thread];
    mutex_unlock(&etw->mutex);
    if (has_exited)
        thread_join(etw->threads[thread]);
    else if (thread == ETW_SESSION_MERGER) /* it goes on, if the daemon does */
        thread_abandon(etw->threads[thread], release_nothing);
    else
        log_write(LOG_WARNING,
                  "a call into ETW for the session '%s' has not returned; abandoning its thread",
                  etw->plan.name);
}

void etw_session_destroy(struct etw_session *etw)
{
    mutex_lock(&etw->wake_mutex);
    etw->wake = NULL;
    mutex_unlock(&etw->wake_mutex);
    etw_session_stop(etw); /* from now on `stop_ns` stays as it is */
    join_or_abandon(etw, ETW_SESSION_WATCHER, etw->stop_ns + ETW_SESSION_STOP_TIMEOUT_NS);
    int64_t deadline_ns =
        MIN(clock_now_ns() + THREAD_EXIT_TIMEOUT_NS, etw->stop_ns + ETW_SESSION_STOP_TIMEOUT_NS);
    join_or_abandon(etw, ETW_SESSION_CONSUMER, deadline_ns);
    join_or_abandon(etw, ETW_SESSION_CONTROLLER, deadline_ns);
    join_or_abandon(etw, ETW_SESSION_MERGER, etw->stop_ns + ETW_SESSION_STOP_TIMEOUT_NS);
    drop_reference(etw);
}
