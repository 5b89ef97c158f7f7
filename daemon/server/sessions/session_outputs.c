#include "daemon/server/sessions/session_outputs.h"

#include "daemon/server/outputs/saved_snapshots.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/log.h"

#include <stdio.h>

/* How long a session may run before a name that no event has had is reported. */
#define WARNING_DELAY_NS (60 * NS_PER_S)

/* A session that keeps raw records has this part of `history` for its decoded events, which are
 * about that much smaller. */
#define DECODED_SHARE 4

/* What an output selects; with NULL, everything. The caller releases `wanted` even if this
 * fails. */
static bool make_subscription_spec(struct budget *budget, const struct output_spec *output,
                                   struct subscription_spec *wanted, struct error *err)
{
    *wanted = (struct subscription_spec){
        .selection = selection_create(), .budget = budget, .wants_blocks = true};
    if (!wanted->selection)
        return fail_no_memory(err);
    if (!output)
        return selection_add(wanted->selection, "*", NULL, err);
    if (!output->events.count && !selection_add(wanted->selection, "*", output->where.text, err))
        return fail_within(err, "where"), fail_at(err, output->where.place);
    for (size_t i = 0; i < output->events.count; i++)
        if (!selection_add(wanted->selection, output->events.items[i].text, output->where.text,
                           err))
            return fail_at(err, output->events.items[i].place);
    return true;
}

bool session_outputs_check(const struct session_spec *spec, struct error *err)
{
    struct named_queries *queries = named_queries_create(spec, true, err);
    struct triggers *triggers =
        queries ? triggers_create(spec, &(struct triggers_options){0}, err) : NULL;
    bool ok = triggers != NULL;
    named_queries_destroy(queries);
    triggers_destroy(triggers);
    for (size_t i = 0; ok && i < spec->output_count; i++) {
        struct subscription_spec wanted;
        ok = make_subscription_spec(NULL, &spec->outputs[i], &wanted, err);
        subscription_spec_release(&wanted);
    }
    return ok;
}

static void log_warning(void *context, const char *message)
{
    const struct session_outputs *outputs = context;
    log_write(LOG_WARNING, "session '%s': %s", outputs->spec->name, message);
}

static void fire(void *context, const struct firing *firing);

static bool create_histories(struct session_outputs *outputs, struct error *err)
{
    const struct session_spec *spec = outputs->spec;
    bool keeps_records = spec->trace && session_has_etl_snapshots(spec);
    uint64_t decoded_bytes = spec->history_bytes / (keeps_records ? DECODED_SHARE : 1);
    outputs->history = history_create(decoded_bytes);
    if (keeps_records)
        outputs->raw_history = raw_history_create(spec->history_bytes - decoded_bytes);
    return (outputs->history && (outputs->raw_history || !keeps_records)) || fail_no_memory(err);
}

struct draft_source session_outputs_draft_source(const struct session_outputs *outputs)
{
    return (struct draft_source){outputs->spec, outputs->history, outputs->raw_history};
}

static bool create_snapshot_recorder(struct session_outputs *outputs, struct error *err)
{
    const struct session_spec *spec = outputs->spec;
    const struct draft_source source = session_outputs_draft_source(outputs);
    if (session_has_etl_snapshots(spec))
        outputs->etl_snapshots = etl_recorder_create(&source, err);
    else
        outputs->snapshots = outputs->services.create_recorder(spec, spec->snapshots, err);
    return outputs->snapshots || outputs->etl_snapshots;
}

bool session_outputs_init(struct session_outputs *outputs, const struct session_spec *spec,
                          const struct session_outputs_services *services, struct error *err)
{
    outputs->spec = spec;
    outputs->services = *services;
    for (size_t i = 0; i < spec->output_count; i++) {
        outputs->outputs[i].recorder = services->create_recorder(spec, &spec->outputs[i], err);
        if (!outputs->outputs[i].recorder)
            return false;
    }
    if ((spec->history_bytes && !create_histories(outputs, err)) ||
        (spec->snapshots && !create_snapshot_recorder(outputs, err)))
        return false;
    outputs->firings = firing_log_create(spec);
    if (!outputs->firings)
        return fail_no_memory(err);
    triggers_warn_of_mistakes(spec, log_warning, outputs);
    outputs->queries = named_queries_create(spec, true, err);
    if (outputs->queries)
        outputs->triggers =
            triggers_create(spec, &(struct triggers_options){true, fire, outputs}, err);
    return outputs->triggers != NULL;
}

void session_outputs_release(struct session_outputs *outputs)
{
    for (size_t i = 0; i < SESSION_MAX_OUTPUTS; i++)
        if (outputs->outputs[i].recorder)
            outputs->outputs[i].recorder->destroy(outputs->outputs[i].recorder);
    if (outputs->snapshots)
        outputs->snapshots->destroy(outputs->snapshots);
    etl_recorder_destroy(outputs->etl_snapshots);
    history_drop(outputs->history);
    raw_history_drop(outputs->raw_history);
    triggers_destroy(outputs->triggers);
}

bool session_outputs_is_active(const struct session_outputs *outputs)
{
    return outputs->spec->output_count || outputs->history || outputs->spec->trigger_count ||
           outputs->spec->query_count;
}

static void log_failure(const struct session_outputs *outputs, const char *what,
                        const struct error *err)
{
    log_write(LOG_ERROR, "session '%s': %s: %s", outputs->spec->name, what, err->message);
}

static void close_output(struct session_outputs *outputs, size_t index, const struct error *err)
{
    struct output_run *output = &outputs->outputs[index];
    log_failure(outputs, "an output has stopped until the session next starts", err);
    if (output->subscription)
        subscription_end(output->subscription, err);
    subscription_drop(output->subscription);
    output->subscription = NULL;
}

static void join_output(struct session_outputs *outputs, size_t index)
{
    struct subscription *subscription = outputs->outputs[index].subscription;
    struct subscription_spec wanted = {0};
    struct error err;
    bool is_made = (subscription || fail_no_memory(&err)) &&
                   make_subscription_spec(outputs->services.budget, &outputs->spec->outputs[index],
                                          &wanted, &err);
    snprintf(wanted.session, sizeof wanted.session, "%s", outputs->spec->name);
    if (!is_made || !dispatcher_select(&outputs->dispatcher, subscription, &wanted, &err))
        close_output(outputs, index, &err);
    subscription_spec_release(&wanted);
}

struct record_tap *session_outputs_begin_tap(struct session_outputs *outputs)
{
    if (!outputs->raw_history)
        return NULL;
    raw_history_begin_source(outputs->raw_history);
    return raw_history_tap(outputs->raw_history);
}

void session_outputs_use_source(struct session_outputs *outputs, struct source *source)
{
    outputs->source = source;
    if (!source || outputs->is_in_a_run)
        return;
    outputs->is_in_a_run = true;
    outputs->warning_ns = clock_now_ns() + WARNING_DELAY_NS;
    struct error err;
    if (!triggers_restart(outputs->triggers, outputs->spec->replay != NULL, &err))
        log_failure(outputs, "some triggers will fire only on request", &err);
    if (!named_queries_begin(outputs->queries) && !fail_no_memory(&err))
        log_failure(outputs, "some queries will have no metrics", &err);
    if (outputs->spec->replay && outputs->history)
        history_clear(outputs->history);
    for (size_t i = 0; i < outputs->spec->output_count; i++) {
        struct recorder *recorder = outputs->outputs[i].recorder;
        outputs->outputs[i].subscription = recorder->open_job(recorder, NULL);
        join_output(outputs, i);
    }
}

static struct batch *present_state(const struct session_outputs *outputs)
{
    return outputs->source ? outputs->source->methods->state(outputs->source) : NULL;
}

static void answer_state_requests(struct session_outputs *outputs)
{
    for (size_t i = 0; outputs->source && i < outputs->spec->output_count; i++) {
        struct output_run *output = &outputs->outputs[i];
        if (!output->subscription || !output->recorder->take_state_request(output->recorder))
            continue;
        struct batch *state = present_state(outputs);
        struct subscription_spec wanted = {0};
        struct error err;
        if (!(state || fail_no_memory(&err)) ||
            !make_subscription_spec(outputs->services.budget, NULL, &wanted, &err) ||
            !dispatcher_send_once(&outputs->dispatcher, output->subscription, &wanted, state, &err))
            log_failure(outputs, "a file will lack the processes that exist", &err);
        subscription_spec_release(&wanted);
        batch_drop(state);
        join_output(outputs, i);
    }
}

static bool save_recording(struct session_outputs *outputs, const char *label,
                           const struct playback_range *range, struct error *err)
{
    dispatcher_remove_ended(&outputs->dispatcher);
    if (outputs->dispatcher.playback_count >= SNAPSHOTS_MAX_AT_ONCE)
        return fail(err, STATUS_RESOURCE_EXHAUSTED, "%d snapshots are still being written",
                    SNAPSHOTS_MAX_AT_ONCE);
    struct subscription *subscription = outputs->snapshots->open_job(outputs->snapshots, label);
    if (!subscription)
        return fail_no_memory(err);
    struct batch *state = present_state(outputs);
    struct subscription_spec wanted;
    bool ok = make_subscription_spec(outputs->services.budget, NULL, &wanted, err) &&
              dispatcher_play_back(&outputs->dispatcher, subscription, &wanted, outputs->history,
                                   range, state, err);
    if (!ok)
        subscription_end(subscription, err);
    subscription_spec_release(&wanted);
    batch_drop(state);
    subscription_drop(subscription);
    return ok;
}

static bool save_snapshot(struct session_outputs *outputs, const struct firing *firing,
                          struct error *err)
{
    const struct trigger_spec *trigger = firing->trigger;
    struct playback_range range = {
        INT64_MIN, MIN(firing->time_ns, NEVER_NS - 1 - trigger->after_ns) + trigger->after_ns};
    snprintf(range.cause, sizeof range.cause, "trigger '%s' fired on %s", trigger->name,
             firing->cause);
    if (trigger->before_ns != NEVER_NS)
        range.from_ns = MAX(firing->time_ns, INT64_MIN + trigger->before_ns) - trigger->before_ns;
    const struct snapshot_label label = snapshot_label(trigger->name, firing->utc_ns);
    history_flush(outputs->history);
    return outputs->etl_snapshots
               ? etl_recorder_save(outputs->etl_snapshots, label.text, &range, err)
               : save_recording(outputs, label.text, &range, err);
}

static void fire(void *context, const struct firing *firing)
{
    struct session_outputs *outputs = context;
    const struct trigger_spec *trigger = firing->trigger;
    log_write(LOG_INFO, "session '%s': trigger '%s' fired on %s", outputs->spec->name,
              trigger->name, firing->cause);
    struct error err;
    int64_t noted_utc_ns = clock_utc_ns();
    bool has_failed = trigger->saves_snapshot && !save_snapshot(outputs, firing, &err);
    if (has_failed)
        log_failure(outputs, "no snapshot was saved", &err);
    firing_log_add(outputs->firings, firing, noted_utc_ns, has_failed ? err.message : "");
    if (trigger->run.text)
        outputs->services.run_session(outputs->services.context, trigger->run.text,
                                      trigger->run_ns);
}

void session_outputs_publish(struct session_outputs *outputs, struct batch *batch)
{
    if (outputs->raw_history) /* first, since a snapshot takes its end from the other */
        raw_history_flush(outputs->raw_history);
    if (outputs->history)
        history_append(outputs->history, batch);
    dispatcher_publish(&outputs->dispatcher, batch);
    answer_state_requests(outputs);
    if (batch->gap.stage != GAP_NONE) {
        named_queries_add_gap(outputs->queries, batch);
        triggers_add_gap(outputs->triggers, batch);
    }
    named_queries_add(outputs->queries, batch, batch->events, batch->count);
    if (!triggers_add(outputs->triggers, batch, batch->events, batch->count))
        log_write(LOG_ERROR, "session '%s': out of memory; a trigger may have missed an event",
                  outputs->spec->name);
    named_queries_advance(outputs->queries, &batch->timebase, batch->watermark_ticks);
    triggers_advance(outputs->triggers, &batch->timebase, batch->watermark_ticks);
}

static void log_warnings(struct session_outputs *outputs)
{
    if (outputs->warning_ns != NEVER_NS)
        named_queries_warn(outputs->queries, log_warning, outputs);
    outputs->warning_ns = NEVER_NS;
}

static void publish_counts(struct session_outputs *outputs)
{
    mutex_lock(&outputs->mutex);
    for (size_t i = 0; i < outputs->spec->trigger_count; i++)
        outputs->counts[i] = triggers_counts(outputs->triggers, i);
    mutex_unlock(&outputs->mutex);
}

void session_outputs_flush(struct session_outputs *outputs)
{
    if (outputs->history)
        history_flush(outputs->history);
    answer_state_requests(outputs);
    dispatcher_remove_ended(&outputs->dispatcher);
    dispatcher_flush(&outputs->dispatcher);
    publish_counts(outputs);
    if (!outputs->is_in_a_run || !outputs->spec->query_count)
        return;
    named_queries_report(outputs->queries);
    if (clock_now_ns() >= outputs->warning_ns)
        log_warnings(outputs);
}

void session_outputs_end_run(struct session_outputs *outputs, const struct error *reason)
{
    if (outputs->is_in_a_run) {
        triggers_finish(outputs->triggers);
        publish_counts(outputs);
        named_queries_finish(outputs->queries);
        log_warnings(outputs);
    }
    if (outputs->etl_snapshots)
        etl_recorder_end_run(outputs->etl_snapshots);
    dispatcher_end(&outputs->dispatcher, reason);
    for (size_t i = 0; i < outputs->spec->output_count; i++) {
        subscription_drop(outputs->outputs[i].subscription);
        outputs->outputs[i].subscription = NULL;
    }
    outputs->is_in_a_run = false;
}

bool session_outputs_fire_trigger(struct session_outputs *outputs,
                                  const struct trigger_spec *trigger, int64_t time_ns,
                                  int64_t utc_ns)
{
    bool fires = triggers_fire(outputs->triggers, trigger, time_ns, utc_ns);
    session_outputs_flush(outputs);
    return fires;
}

/* The two histories reach back equally far only by chance, and the status has the shorter. */
static void add_raw_extent(struct history_extent *extent, struct raw_extent raw)
{
    extent->bytes += raw.bytes;
    if (!extent->is_empty && raw.from_ticks != INT64_MIN)
        extent->from_ns =
            MIN(MAX(extent->from_ns, timebase_now_ns(&extent->timebase, raw.from_ticks)),
                extent->until_ns);
}

void session_outputs_get_status(struct session_outputs *outputs,
                                struct session_outputs_status *status)
{
    for (size_t i = 0; i < outputs->spec->output_count; i++)
        outputs->outputs[i].recorder->get_status(outputs->outputs[i].recorder, &status->outputs[i]);
    if (outputs->snapshots)
        outputs->snapshots->get_status(outputs->snapshots, &status->snapshots);
    if (outputs->etl_snapshots)
        etl_recorder_get_status(outputs->etl_snapshots, &status->snapshots);
    status->history = outputs->history ? history_extent(outputs->history)
                                       : (struct history_extent){.is_empty = true};
    if (outputs->raw_history)
        add_raw_extent(&status->history, raw_history_extent(outputs->raw_history));
    mutex_lock(&outputs->mutex);
    memcpy(status->triggers, outputs->counts, sizeof outputs->counts);
    mutex_unlock(&outputs->mutex);
}
