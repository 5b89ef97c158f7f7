#include "daemon/server/sessions/source_supervisor.h"

#include "daemon/engine/decode/deferred.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/log.h"

#define FIRST_BACK_OFF_NS (100 * NS_PER_MS)
#define LONGEST_BACK_OFF_NS (30 * NS_PER_S) /* running this long also resets it */
#define DRAIN_NS (2 * NS_PER_S)
#define DRAIN_POLL_NS (2 * NS_PER_MS)
#define PACING_PAUSE_NS (NS_PER_MS / 4)
#define ORDINARY_COST 2 /* times what the session itself spends on an event */

static const struct session_spec *spec_of(const struct source_supervisor *supervisor)
{
    return supervisor->plan.options.spec;
}

void source_supervisor_get_status(struct source_supervisor *supervisor,
                                  struct session_status *status)
{
    mutex_lock(&supervisor->mutex);
    *status = supervisor->status;
    mutex_unlock(&supervisor->mutex);
}

static void set_state(struct source_supervisor *supervisor, enum session_state state,
                      const struct error *failure)
{
    mutex_lock(&supervisor->mutex);
    supervisor->status.state = state;
    supervisor->status.failure = failure ? *failure : (struct error){0};
    supervisor->status.table_count = supervisor->status.busiest_count = 0;
    mutex_unlock(&supervisor->mutex);
}

void source_supervisor_explain_delay(struct source_supervisor *supervisor, const struct error *why)
{
    set_state(supervisor, SESSION_STOPPED, why);
}

static void flush(struct source_supervisor *supervisor)
{
    struct session_status *status = &supervisor->status;
    struct table_usage tables[SOURCE_MAX_TABLES];
    size_t table_count = supervisor->source->methods->usage(supervisor->source, tables);
    mutex_lock(&supervisor->mutex);
    memcpy(status->tables, tables, table_count * sizeof *tables);
    status->table_count = table_count;
    status->busiest_count = provider_counts_busiest(&supervisor->counts, status->busiest);
    mutex_unlock(&supervisor->mutex);
    session_outputs_flush(&supervisor->outputs);
    dispatcher_flush(&supervisor->dispatcher);
    supervisor->flushed_ns = clock_now_ns();
}

static void count_and_publish(struct source_supervisor *supervisor, struct batch *batch)
{
    mutex_lock(&supervisor->mutex);
    supervisor->status.events += batch->count;
    if (batch->gap.stage != GAP_NONE) {
        supervisor->status.gaps++;
        supervisor->status.lost_events +=
            batch->gap.events == COUNT_UNKNOWN ? 0 : batch->gap.events;
        supervisor->status.lost_buffers += batch->gap.buffers;
    }
    mutex_unlock(&supervisor->mutex);
    dispatcher_publish(&supervisor->dispatcher, batch);
    session_outputs_publish(&supervisor->outputs, batch);
}

/* Tells subscribers and outputs of an outage, with a batch that has no events. */
static void publish_notice(struct source_supervisor *supervisor, const char *notice,
                           const struct gap *gap)
{
    struct batch *batch =
        supervisor->counts.counters.catalog
            ? batch_create(supervisor->counts.counters.catalog, &supervisor->timebase, 0)
            : NULL;
    if (!batch)
        return;
    batch->notice = notice ? arena_text(&batch->arena, notice) : NULL;
    if (gap)
        batch->gap = *gap;
    count_and_publish(supervisor, batch);
    batch_drop(batch);
    session_outputs_flush(&supervisor->outputs);
    dispatcher_flush(&supervisor->dispatcher);
}

static void report_outage(struct source_supervisor *supervisor)
{
    if (!supervisor->needs_gap)
        return;
    supervisor->needs_gap = false;
    const struct timebase *base = &supervisor->timebase;
    int64_t now_ticks = base->ticks + ns_to_ticks(clock_now_ns() - base->now_ns, base->frequency);
    publish_notice(supervisor, NULL,
                   &(struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, supervisor->complete_ticks,
                                 MAX(now_ticks, supervisor->complete_ticks)});
}

static void publish(struct source_supervisor *supervisor, struct batch *batch)
{
    if (batch_warning(batch))
        log_write(LOG_WARNING, "session '%s': %s", spec_of(supervisor)->name, batch->notice);
    if (batch->catalog != supervisor->counts.counters.catalog)
        supervisor->complete_ticks = batch->timebase.ticks;
    supervisor->timebase = batch->timebase;
    supervisor->complete_ticks = MAX(supervisor->complete_ticks, batch->watermark_ticks);
    if (batch->count)
        supervisor->complete_ticks =
            MAX(supervisor->complete_ticks, batch->events[batch->count - 1].ticks);
    provider_counts_add(&supervisor->counts, batch);
    batch->changes_threads = !dispatcher_is_empty(&supervisor->dispatcher);
    bool reads_all = supervisor->outputs.history || spec_of(supervisor)->trigger_count ||
                     spec_of(supervisor)->query_count;
    if (reads_all && !deferred_decode_all(batch)) {
        gap_merge(&batch->gap, &(struct gap){GAP_DAEMON, batch->count, 0, batch->events[0].ticks,
                                             batch->events[batch->count - 1].ticks});
        batch->count = 0;
    }
    count_and_publish(supervisor, batch);
    batch_drop(batch);
}

static void close_source(struct source_supervisor *supervisor)
{
    session_outputs_flush(&supervisor->outputs);
    session_outputs_use_source(&supervisor->outputs, NULL);
    source_destroy(supervisor->source);
    supervisor->source = NULL;
    supervisor->due_ns = NEVER_NS;
    supervisor->will_retry = false;
}

static void end_streams(struct source_supervisor *supervisor, const struct error *reason)
{
    report_outage(supervisor);
    session_outputs_end_run(&supervisor->outputs, reason);
    dispatcher_end(&supervisor->dispatcher, reason);
    provider_counts_release(&supervisor->counts);
    supervisor->is_pinned = false;
}

/* `was_running`: the subscribers have had events, and so are kept through the outage. */
static void give_up(struct source_supervisor *supervisor, bool was_running, struct error *err)
{
    const struct session_spec *spec = spec_of(supervisor);
    err->status = STATUS_FAILED_PRECONDITION;
    fail_within(err, "session '%s' failed", spec->name);
    if (strcmp(err->message, supervisor->status.failure.message) != 0)
        log_write(LOG_ERROR, "%s", err->message);
    close_source(supervisor);
    set_state(supervisor, SESSION_FAILED, err);

    bool keeps_streams = spec->trace && was_running;
    if (!keeps_streams)
        end_streams(supervisor, err);
    else if (!supervisor->needs_gap)
        publish_notice(supervisor, "the session was interrupted; the daemon is starting it again",
                       NULL);
    supervisor->needs_gap = keeps_streams;
    supervisor->will_retry =
        keeps_streams || (spec->trace && (spec->start == START_ALWAYS || supervisor->is_scheduled));
    if (supervisor->will_retry) {
        supervisor->back_off_ns =
            MIN(MAX(2 * supervisor->back_off_ns, FIRST_BACK_OFF_NS), LONGEST_BACK_OFF_NS);
        supervisor->due_ns = clock_now_ns() + supervisor->back_off_ns;
    }
}

bool source_supervisor_is_on_demand(const struct source_supervisor *supervisor)
{
    return spec_of(supervisor)->start == START_ON_DEMAND && !supervisor->is_pinned &&
           !supervisor->is_scheduled;
}

static struct enabled_set present_enabled_set(const struct source_supervisor *supervisor)
{
    const struct session_spec *spec = spec_of(supervisor);
    if (!spec->trace)
        return (struct enabled_set){0};
    return source_supervisor_is_on_demand(supervisor) &&
                   !session_outputs_is_active(&supervisor->outputs)
               ? dispatcher_enabled_set(&supervisor->dispatcher)
               : enabled_set_everything(spec->trace);
}

void source_supervisor_use_schema_registry(struct source_supervisor *supervisor,
                                           struct schema_registry *registry)
{
    mutex_lock(&supervisor->mutex);
    schema_registry_drop(supervisor->next_schema_registry);
    supervisor->next_schema_registry = schema_registry_hold(registry);
    mutex_unlock(&supervisor->mutex);
}

static void take_next_schema_registry(struct source_supervisor *supervisor)
{
    mutex_lock(&supervisor->mutex);
    if (supervisor->next_schema_registry) {
        schema_registry_drop(supervisor->plan.options.registry);
        supervisor->plan.options.registry = supervisor->next_schema_registry;
        supervisor->next_schema_registry = NULL;
    }
    mutex_unlock(&supervisor->mutex);
}

int64_t source_supervisor_present_ns(const struct source_supervisor *supervisor)
{
    if (spec_of(supervisor)->trace)
        return clock_now_ns();
    return supervisor->timebase.frequency
               ? timebase_now_ns(&supervisor->timebase, supervisor->complete_ticks)
               : 0;
}

int64_t source_supervisor_present_utc_ns(const struct source_supervisor *supervisor)
{
    return spec_of(supervisor)->trace || !supervisor->timebase.frequency
               ? clock_utc_ns()
               : timebase_utc_ns(&supervisor->timebase, supervisor->complete_ticks);
}

bool source_supervisor_start(struct source_supervisor *supervisor, struct error *err)
{
    if (supervisor->source)
        return true;
    take_next_schema_registry(supervisor);
    supervisor->plan.options.enabled = present_enabled_set(supervisor);
    supervisor->plan.options.tap = session_outputs_begin_tap(&supervisor->outputs);
    supervisor->source = supervisor->plan.open(&supervisor->plan.options, err);
    if (!supervisor->source) {
        give_up(supervisor, supervisor->needs_gap, err);
        return false;
    }
    source_defer_fields(supervisor->source);
    session_outputs_use_source(&supervisor->outputs, supervisor->source);
    report_outage(supervisor);
    supervisor->will_retry = false;
    supervisor->due_ns = 0;
    supervisor->started_ns = clock_now_ns();
    set_state(supervisor, SESSION_RUNNING, NULL);
    log_write(LOG_INFO, "session '%s' started", spec_of(supervisor)->name);
    return true;
}

/* A live source holds up to a latency's worth of events, and ETW adds a closing rundown. */
static void drain(struct source_supervisor *supervisor)
{
    struct source *source = supervisor->source;
    source->methods->finish(source);
    for (int64_t deadline_ns = clock_now_ns() + DRAIN_NS; clock_now_ns() < deadline_ns;) {
        struct source_reading reading = {0};
        struct error err;
        enum source_result result = source->methods->read(source, &reading, &err);
        if (result == SOURCE_ENDED)
            return;
        if (result == SOURCE_FAILED)
            break;
        if (result == SOURCE_BATCH)
            publish(supervisor, reading.batch);
        else
            thread_sleep_until(MIN(reading.due_ns, clock_now_ns() + DRAIN_POLL_NS));
    }
    supervisor->needs_gap = true;
}

static void stop(struct source_supervisor *supervisor, const struct error *reason)
{
    if (supervisor->source)
        log_write(LOG_INFO, "session '%s' stopped: %s", spec_of(supervisor)->name, reason->message);
    close_source(supervisor);
    supervisor->back_off_ns = 0;
    /* First, so that a client that sees its stream end finds the session stopped. */
    set_state(supervisor, SESSION_STOPPED, NULL);
    end_streams(supervisor, reason);
}

void source_supervisor_stop(struct source_supervisor *supervisor, const struct error *reason)
{
    if (supervisor->source && supervisor->source->methods->finish &&
        (!dispatcher_is_empty(&supervisor->dispatcher) ||
         session_outputs_is_active(&supervisor->outputs)))
        drain(supervisor);
    stop(supervisor, reason);
}

/* A replay at full speed can wait, and does so for its outputs and its ordinary readers. It waits
 * for a costly reader, or one who is over its share, only while nobody else is ready for more. */
static bool is_ahead_of_readers(struct source_supervisor *supervisor)
{
    const struct replay_spec *replay = spec_of(supervisor)->replay;
    if (!replay || replay->speed != 0)
        return false;
    double own_ns = (double)clock_thread_ns() / (double)(supervisor->status.events + 1);
    struct pace pace = {0};
    dispatcher_measure_pace(&supervisor->outputs.dispatcher, 0, &pace);
    if (pace.is_any_behind)
        return true;
    dispatcher_measure_pace(&supervisor->dispatcher, ORDINARY_COST * own_ns, &pace);
    return pace.is_ordinary_behind || (pace.is_any_behind && !pace.is_any_ready);
}

/* When the source may next be read, if that is not now. */
static int64_t held_until_ns(struct source_supervisor *supervisor)
{
    struct budget *owner = supervisor->plan.owner;
    if (!owner)
        return is_ahead_of_readers(supervisor) ? clock_now_ns() + PACING_PAUSE_NS : 0;
    int64_t cpu_ns = clock_thread_ns();
    budget_charge_cpu(owner, cpu_ns - supervisor->charged_cpu_ns);
    supervisor->charged_cpu_ns = cpu_ns;
    int64_t until_ns = budget_slowed_until_ns(owner);
    return until_ns > clock_now_ns() ? until_ns : 0;
}

void source_supervisor_step(struct source_supervisor *supervisor)
{
    static const struct error ended = {STATUS_OK, "it has reached its end"};
    struct source_reading reading = {0};
    struct error err;
    if (!supervisor->source) {
        supervisor->due_ns = NEVER_NS;
        if (supervisor->will_retry)
            source_supervisor_start(supervisor, &err);
        return;
    }
    supervisor->due_ns = held_until_ns(supervisor);
    if (supervisor->due_ns)
        return;
    switch (supervisor->source->methods->read(supervisor->source, &reading, &err)) {
    case SOURCE_BATCH:
        publish(supervisor, reading.batch);
        supervisor->due_ns = 0;
        if (clock_now_ns() - supervisor->flushed_ns >= spec_of(supervisor)->latency_ns)
            flush(supervisor);
        break;
    case SOURCE_WAIT:
        flush(supervisor);
        supervisor->due_ns = reading.due_ns;
        break;
    case SOURCE_ENDED:
        stop(supervisor, &ended);
        break;
    case SOURCE_FAILED:
        if (clock_now_ns() - supervisor->started_ns >= LONGEST_BACK_OFF_NS)
            supervisor->back_off_ns = 0;
        give_up(supervisor, true, &err);
        break;
    }
}

void source_supervisor_update_enabled_set(struct source_supervisor *supervisor)
{
    struct enabled_set enabled = present_enabled_set(supervisor);
    struct enabled_set *in_force = &supervisor->plan.options.enabled;
    if (!supervisor->source || !supervisor->source->methods->set_enabled ||
        memcmp(&enabled, in_force, sizeof enabled) == 0)
        return;
    *in_force = enabled;
    supervisor->source->methods->set_enabled(supervisor->source, in_force);
    supervisor->due_ns = 0;
}

bool source_supervisor_is_settled(struct source_supervisor *supervisor)
{
    const struct source *source = supervisor->source;
    return !source || !source->methods->is_settled ||
           source->methods->is_settled(supervisor->source);
}
