/* The ETW source, as the session thread runs it: takes reports from the ETW session's threads and
 * records from the intake, and returns batches. */
#include "daemon/live/etw/source.h"

#include "daemon/live/etw/describer.h"
#include "daemon/live/etw/explain.h"
#include "daemon/live/etw/intake.h"
#include "daemon/live/live_pipeline.h"
#include "daemon/live/unlisted.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/log.h"
#include "proto/common/os/trust.h"

#include <stdlib.h>

/* The groups whose events keep a table up to date. */
static const enum kernel_group table_groups[] = {
    [TABLE_IMAGES] = GROUP_IMAGE_LOAD,
    [TABLE_FILES] = GROUP_FILE_NAME,
    [TABLE_OPEN_FILES] = GROUP_FILE_IO,
    [TABLE_KEYS] = GROUP_REGISTRY,
};

struct etw_source {
    struct source source;
    const struct trace_spec *trace;
    struct etw_session *etw;
    struct pipeline *pipeline;
    struct image_lookup *images;
    struct unlisted unlisted;
    struct provider_filter providers;
    struct describer *describer;
    struct intake intake;
    struct timebase timebase;
    int64_t group_change_ticks[COUNT(table_groups)];
    int64_t methods_change_ticks;
    struct drives drives;
    uint64_t drives_number;
    int64_t settle_ns;  /* when to stop waiting for the latest enabled set; or NEVER_NS */
    int64_t give_up_ns; /* when to stop waiting for the ETW session to end; or NEVER_NS */
    bool is_over;       /* the queue gets no more */
    bool is_drained;
};

static struct etw_source *from_source(struct source *source)
{
    return CONTAINER(source, struct etw_source, source);
}

static void map_drives(struct etw_source *self, const struct drives *drives)
{
    for (size_t i = 0; i < DRIVE_COUNT; i++)
        pipeline_map_volume(self->pipeline, self->drives.devices[i], "");
    self->drives = *drives;
    pipeline_map_volume(self->pipeline, "\\SystemRoot", drives->system_root);
    for (size_t i = DRIVE_COUNT; i-- > 0;)
        pipeline_map_volume(self->pipeline, drives->devices[i], (char[]){(char)('A' + i), ':', 0});
}

/* The caller holds the ETW session's mutex. */
static void take_group_changes(struct etw_source *self)
{
    for (enum pipeline_table table = 0; table < COUNT(table_groups); table++) {
        int64_t ticks = self->etw->group_change_ticks[table_groups[table]];
        if (ticks != self->group_change_ticks[table])
            intake_clear_table(&self->intake, table, ticks);
        self->group_change_ticks[table] = ticks;
    }
    if (self->methods_change_ticks != self->etw->methods_change_ticks)
        intake_clear_table(&self->intake, TABLE_METHODS, self->etw->methods_change_ticks);
    self->methods_change_ticks = self->etw->methods_change_ticks;
}

static void take_reports(struct etw_source *self)
{
    struct etw_session *etw = self->etw;
    mutex_lock(&etw->mutex);
    self->timebase = etw->timebase;
    struct gap gap = etw->gap;
    struct buffer notices = etw->notices;
    etw->gap = (struct gap){0};
    etw->notices = (struct buffer){0};
    struct flush_mark flush = etw->flush;
    take_group_changes(self);
    if (self->drives_number != etw->drives_number)
        map_drives(self, &etw->drives);
    self->drives_number = etw->drives_number;
    if (etw_session_is_stopping(etw))
        self->give_up_ns = etw->stop_ns + ETW_SESSION_STOP_TIMEOUT_NS;
    self->is_over = etw->has_exited[ETW_SESSION_WATCHER] || clock_now_ns() >= self->give_up_ns;
    mutex_unlock(&etw->mutex);

    pipeline_set_timebase(self->pipeline, &self->timebase);
    for (size_t at = 0; at < notices.size; at += strlen(notices.data + at) + 1)
        pipeline_push_notice(self->pipeline, notices.data + at);
    buffer_release(&notices);
    if (describer_take_delay(self->describer))
        pipeline_push_notice(self->pipeline,
                             "Windows is slow to describe an event (TDH); until it has, events of "
                             "new kinds come undecoded. A manifest in 'schemas' avoids this");
    intake_add_reports(&self->intake, &flush, &gap, clock_now_ns());
}

/* Returns when there will be more to do. */
static int64_t take_turn(struct etw_source *self)
{
    take_reports(self);
    int64_t now_ns = clock_now_ns();
    if (!self->is_over) {
        int64_t due_ns = intake_take_turn(&self->intake, now_ns);
        return MIN(due_ns, self->give_up_ns);
    }
    self->is_drained = intake_drain(&self->intake, now_ns);
    return now_ns;
}

/* `failure` does not change once the ETW session is stopping, so no lock is needed. */
static enum source_result report_end(const struct etw_session *etw, struct error *err)
{
    if (!etw->failure.status)
        return SOURCE_ENDED;
    *err = etw->failure;
    return SOURCE_FAILED;
}

static enum source_result read_batch(struct source *source, struct source_reading *reading,
                                     struct error *err)
{
    struct etw_source *self = from_source(source);
    *reading = (struct source_reading){pipeline_take(self->pipeline), NEVER_NS};
    if (!reading->batch && !self->is_drained) {
        reading->due_ns = take_turn(self);
        reading->batch = pipeline_take(self->pipeline);
    }
    if (unlisted_remove(&self->unlisted, reading->batch))
        return SOURCE_BATCH;
    return self->is_drained ? report_end(self->etw, err) : SOURCE_WAIT;
}

static void defer_fields(struct source *source)
{
    pipeline_defer_fields(from_source(source)->pipeline);
}

static struct batch *get_state(struct source *source)
{
    struct etw_source *self = from_source(source);
    return unlisted_remove(&self->unlisted, pipeline_state(self->pipeline));
}

static size_t get_usage(struct source *source, struct table_usage usage[SOURCE_MAX_TABLES])
{
    struct etw_source *self = from_source(source);
    struct etw_session *etw = self->etw;
    const struct intake *intake = &self->intake;
    struct queue_usage queue = queue_usage(&etw->queue);
    mutex_lock(&etw->mutex);
    struct etw_session_info info = etw->session;
    mutex_unlock(&etw->mutex);
    const struct table_usage own[] = {
        {"etw_buffers", info.buffers, info.max_buffers, info.losses.live_buffers},
        {"etw_pool_bytes", info.buffers * info.buffer_bytes, info.max_buffers * info.buffer_bytes,
         info.losses.events},
        {"etw_queue_bytes", queue.bytes, QUEUE_MAX_CHUNKS * QUEUE_CHUNK_BYTES, queue.lost_count},
        {"etw_sort_ms", (uint64_t)(intake->horizon.wait_ns / NS_PER_MS),
         HORIZON_MAX_WAIT_NS / NS_PER_MS, intake->late_count},
        {"etw_silence_ms", (uint64_t)(intake->watermark.silence_ns / NS_PER_MS),
         WATERMARK_MAX_SILENCE_NS / NS_PER_MS, intake->watermark.late_count},
    };
    /* If the tables do not all fit, omit the pipeline's last ones, which only file sources use. */
    size_t count = pipeline_usage(self->pipeline, usage);
    count = MIN(count, SOURCE_MAX_TABLES - COUNT(own));
    memcpy(usage + count, own, sizeof own);
    return count + COUNT(own);
}

static void destroy(struct source *source)
{
    struct etw_source *self = from_source(source);
    if (self->intake.late_count) /* the status counts them only while the run lasts */
        log_write(LOG_WARNING,
                  "records of the ETW session '%s' that came too late to be sorted: %s; events "
                  "near them may name the wrong process, and a longer 'latency' avoids this",
                  self->etw->plan.name, count_format(self->intake.late_count).text);
    intake_release(&self->intake);
    if (self->etw)
        etw_session_destroy(self->etw);
    pipeline_destroy(self->pipeline);
    image_reader_destroy(self->images);
    describer_destroy(self->describer);
    provider_filter_release(&self->providers);
    unlisted_release(&self->unlisted);
    free(self);
}

static struct enabled_set widened(const struct trace_spec *trace, struct enabled_set enabled)
{
    enabled.groups = enabled_set_groups_to_collect(trace, enabled.groups);
    return enabled;
}

static void set_enabled(struct source *source, const struct enabled_set *enabled)
{
    struct etw_source *self = from_source(source);
    struct etw_session *etw = self->etw;
    struct enabled_set wanted = widened(self->trace, *enabled);
    mutex_lock(&etw->mutex);
    if (memcmp(&wanted, &etw->wanted, sizeof wanted) != 0) {
        etw->wanted = wanted;
        etw->wanted_number++;
        self->settle_ns = clock_now_ns() + ETW_SESSION_ENABLE_TIMEOUT_NS;
    }
    mutex_unlock(&etw->mutex);
    condition_wake_all(&etw->change);
}

/* Gives up after a timeout, so that a hung ETW call does not keep subscribers from the events that
 * do arrive. */
static bool is_settled(struct source *source)
{
    struct etw_source *self = from_source(source);
    struct etw_session *etw = self->etw;
    mutex_lock(&etw->mutex);
    bool is_done = etw->settled_number == etw->wanted_number || etw_session_is_stopping(etw);
    const char *provider = etw->enabling;
    mutex_unlock(&etw->mutex);
    if (!is_done && self->settle_ns != NEVER_NS) {
        if (clock_now_ns() < self->settle_ns)
            return false;
        struct error err;
        fail_etw(&err, provider ? STEP_ENABLE : STEP_GROUPS, ETW_TIMEOUT,
                 provider ? provider : etw->plan.name);
        etw_session_notify(etw, err.message);
    }
    self->settle_ns = NEVER_NS;
    return true;
}

static void finish(struct source *source)
{
    etw_session_stop(from_source(source)->etw);
}

static const struct source_methods methods = {read_batch,  get_state,  get_usage, destroy,
                                              set_enabled, is_settled, finish,    defer_fields};

static bool await_session_start(struct etw_source *self, struct timebase *timebase,
                                struct error *err)
{
    struct etw_session *etw = self->etw;
    int64_t deadline_ns = clock_now_ns() + ETW_SESSION_START_TIMEOUT_NS;
    mutex_lock(&etw->mutex);
    while (!etw->is_started && !etw_session_is_stopping(etw) &&
           condition_wait(&etw->change, &etw->mutex, deadline_ns)) {
    }
    self->settle_ns = clock_now_ns() + ETW_SESSION_ENABLE_TIMEOUT_NS;
    while (etw->is_started && !etw->settled_number && !etw_session_is_stopping(etw) &&
           condition_wait(&etw->change, &etw->mutex, self->settle_ns)) {
    }
    bool is_running = etw->is_started && !etw_session_is_stopping(etw);
    *timebase = etw->timebase;
    *err = etw->failure;
    mutex_unlock(&etw->mutex);
    return is_running ||
           (!err->status && fail_etw(err, etw->plan.is_attached ? STEP_ATTACH : STEP_START,
                                     ETW_TIMEOUT, etw->plan.name));
}

/* A start_lookup. Without it, a client whose Process/Start event was lost would seem to have
 * started after it connected, and would never get its own events. */
static int64_t look_up_start_time(void *context, uint32_t pid)
{
    const struct timebase *base = &((struct etw_source *)context)->timebase;
    int64_t start_ns = process_start_ns(pid);
    if (start_ns == INT64_MIN || start_ns == NEVER_NS)
        return INT64_MAX;
    return base->ticks + ns_to_ticks(start_ns - base->now_ns, base->frequency);
}

static bool has_stacks(const struct trace_spec *trace)
{
    bool has_some = trace->stack_groups || trace->attach;
    for (size_t i = 0; i < trace->provider_count; i++)
        has_some |= trace->providers[i].has_stacks;
    return has_some;
}

static bool start(struct etw_source *self, const struct live_options *options, struct error *err)
{
    struct enabled_set wanted = widened(self->trace, options->enabled);
    struct timebase timebase;
    self->etw = etw_session_start(options, &wanted, err);
    if (!self->etw || !await_session_start(self, &timebase, err))
        return false;
    self->pipeline = live_pipeline_create(options->registry, &timebase, &self->images);
    if (!self->pipeline || !provider_filter_init(&self->providers, self->trace, &self->etw->plan) ||
        !intake_init(&self->intake, self->etw, self->pipeline, &self->providers, &timebase,
                     has_stacks(self->trace) || self->etw->plan.clr.has_stacks))
        return fail_no_memory(err);
    self->intake.tap = options->tap;
    self->describer = describer_create(err);
    if (!self->describer)
        return false;
    self->unlisted.unlisted_groups |= self->etw->plan.added_groups;
    if (!self->etw->plan.is_attached && !self->etw->plan.clr.logs_methods)
        pipeline_expect_no_unloads(self->pipeline);
    pipeline_set_start_lookup(self->pipeline, look_up_start_time, self);
    pipeline_set_lookup(self->pipeline, describer_look_up, self->describer);
    pipeline_set_filter(self->pipeline, provider_filter_passes, &self->providers);
    is_settled(&self->source); /* sends a notice if enabling has timed out */
    return true;
}

struct source *etw_open(const struct live_options *options, struct error *err)
{
    struct etw_source *self = calloc(1, sizeof *self);
    if (!self) {
        fail_no_memory(err);
        return NULL;
    }
    const struct trace_spec *trace = options->spec->trace;
    self->source.methods = &methods;
    self->trace = trace;
    self->unlisted = unlisted_of(trace);
    self->give_up_ns = NEVER_NS;
    if (start(self, options, err))
        return &self->source;
    destroy(&self->source);
    return NULL;
}
