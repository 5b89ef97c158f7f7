#include "daemon/engine/export/perfetto.h"

#include "daemon/engine/attribution/activities.h"
#include "daemon/engine/export/display.h"
#include "daemon/engine/export/perfetto_fields.h"
#include "daemon/engine/export/perfetto_hosts.h"
#include "daemon/engine/export/perfetto_sched.h"
#include "daemon/engine/export/perfetto_slices.h"
#include "daemon/engine/export/perfetto_tasks.h"
#include "daemon/engine/export/schema_cache.h"

/* A live source recalibrates its clock against UTC each second. Applying every update would make
 * slices jitter, so only a step of at least this size is applied. */
#define CLOCK_STEP_NS (10 * NS_PER_MS)
#define LATEST_NS (INT64_MAX - NS_PER_S) /* leaves room to add to a time */

struct perfetto {
    struct formatter base;
    struct frame_namer *namer;
    struct schema_cache cache;
    struct perfetto_tasks tasks;
    struct perfetto_hosts hosts;
    struct perfetto_sched sched;
    struct perfetto_slices slices;
    struct timebase clock; /* its frequency is 0 before the first event */
    int64_t first_ns, last_ns;
    uint64_t next_iid;
    uint64_t system_track; /* for the events of no process; 0 until it is needed */
    struct buffer details, scratch;
};

struct perfetto_schema {
    uint64_t iid, slice_name_iid;
    uint64_t pair;
};

/* A provider's start or stop event. */
/* Whether the event is the start or rundown of a process or thread, or gives a thread a new
 * name. */
static bool describes(const struct meaning *meaning, enum topic topic)
{
    return (meaning->topic == topic && meaning->action != ACTION_NONE &&
            meaning->action != ACTION_EXIT) ||
           (topic == TOPIC_THREAD && meaning->topic == TOPIC_THREAD_NAME);
}

static const struct perfetto_schema *prepare(struct perfetto *self, struct buffer *out,
                                             struct schema_map *map, const struct schema *schema,
                                             int64_t ns)
{
    struct perfetto_schema *prepared = arena_alloc(&map->arena, sizeof *prepared);
    size_t stem = activity_name_size(schema);
    struct schema slice = {.provider = schema->provider,
                           .event = arena_copy(&map->arena, schema->event, stem)};
    if (!prepared || !slice.event)
        return NULL;
    *prepared = (struct perfetto_schema){self->next_iid};
    prepared->pair = activity_kind(schema);
    self->next_iid = put_schema_names(out, ns, schema, self->next_iid);
    if (is_activity(schema) && schema->meaning.phase == PHASE_BEGINS) {
        prepared->slice_name_iid = self->next_iid;
        self->next_iid = put_schema_names(out, ns, &slice, self->next_iid);
    }
    return schema_map_put(map, schema, prepared);
}

/* ---- Time ---- */

static int64_t time_on(const struct timebase *clock, int64_t ticks)
{
    int64_t ns = timebase_utc_ns(clock, ticks);
    return MAX(MIN(ns, LATEST_NS), 1);
}

static void follow_clock(struct perfetto *self, struct buffer *out, const struct timebase *clock,
                         int64_t ticks)
{
    int64_t ns = time_on(clock, ticks);
    self->last_ns = ns;
    if (!self->clock.frequency)
        put_clocks(out, self->first_ns = ns);
    else if (self->clock.frequency == clock->frequency &&
             llabs(time_on(&self->clock, ticks) - ns) < CLOCK_STEP_NS)
        return;
    self->clock = *clock;
}

/* ---- Events ---- */

static struct sched_side side_of(struct perfetto *self, struct buffer *out,
                                 const struct task_info *info, int64_t priority)
{
    const struct perfetto_task *thread = perfetto_thread(&self->tasks, out, info);
    return (struct sched_side){is_task_id(info->tid) ? info->tid : 0, priority,
                               thread ? thread->name : NULL};
}

/* Writes a context switch or a ready-thread event. False: the event is neither, or its processor
 * has no track. */
static bool write_sched(struct perfetto *self, struct buffer *out, const struct event *event,
                        const struct task_info *next)
{
    const struct meaning *meaning = &event->schema->meaning;
    if (meaning->topic == TOPIC_READY && !event->truncated && is_task_id(event->tid))
        return sched_wake(&self->sched, out, event, next->ns, side_of(self, out, next, 0));
    if (meaning->category != CATEGORY_SWITCH)
        return false;
    struct task_info old = {next->ns, event->other ? event->other->pid : ID_UNKNOWN,
                            (uint32_t)number_at(event, meaning->old_tid), event->other};
    struct sched_switch change = {next->ns,
                                  .from_state = (int64_t)number_at(event, meaning->old_state)};
    change.from = side_of(self, out, &old, (int64_t)number_at(event, meaning->old_priority));
    change.from.name = NULL; /* named when it was switched in; the next call may free the name */
    change.to = side_of(self, out, next, (int64_t)number_at(event, meaning->new_priority));
    return sched_switch(&self->sched, out, event, change);
}

/* The track for an event: its thread's, or else its process's, or else the system track. */
static uint64_t find_track(struct perfetto *self, struct buffer *out, const struct event *event,
                           struct task_info info)
{
    const struct meaning *meaning = &event->schema->meaning;
    bool is_process = describes(meaning, TOPIC_PROCESS);
    const struct blob *text = text_at(event, is_process ? meaning->command_line : meaning->name);
    struct task_info described = info;
    described.is_start = meaning->phase == PHASE_BEGINS;
    described.text = text ? text->data : "";
    described.parent_pid = (uint32_t)number_at(event, meaning->parent_pid);
    info.may_be_other_process = event->schema->is_kernel;

    const struct perfetto_task *task = NULL;
    if (!is_process)
        task = perfetto_thread(&self->tasks, out,
                               describes(meaning, TOPIC_THREAD) ? &described : &info);
    if (!task)
        task = perfetto_process(&self->tasks, out, is_process ? &described : &info);
    if (task)
        return task->track;
    if (!self->system_track) {
        self->system_track = ++self->tasks.last_track;
        put_named_track(out, info.ns, self->system_track, "System events");
    }
    return self->system_track;
}

static void write_mark(struct perfetto *self, struct buffer *out,
                       const struct perfetto_schema *prepared, const struct event *event,
                       const struct task_info *info)
{
    buffer_clear(&self->details);
    put_event_details(&self->details, &self->scratch, self->namer, event, prepared->iid);
    if (self->details.failed) {
        out->failed = true;
        return;
    }
    struct track_event mark = {info->ns,          find_track(self, out, event, *info),
                               prepared->iid,     prepared->slice_name_iid,
                               prepared->pair,    self->details.data,
                               self->details.size};
    bool can_pair = is_activity(event->schema) && is_task_id(event->pid) && is_task_id(event->tid);
    if (can_pair && event->extras && !guid_is_zero(&event->extras->activity))
        mark.pair = hash_bytes(&event->extras->activity, sizeof(struct guid), mark.pair);
    if (can_pair)
        (event->schema->meaning.phase == PHASE_BEGINS ? slices_start : slices_stop)(&self->slices,
                                                                                    out, &mark);
    else
        put_mark(out, &mark, PF_INSTANT);
}

static void write_forwarded(struct perfetto *self, struct buffer *out, const struct batch *batch,
                            const struct perfetto_schema *prepared, const struct event *event)
{
    int64_t ns = time_on(&batch->timebase, event->ticks);
    uint64_t track =
        perfetto_host_track(&self->hosts, out, ns, batch->host, event, &self->tasks.last_track);
    buffer_clear(&self->details);
    put_event_details(&self->details, &self->scratch, self->namer, event, prepared->iid);
    out->failed |= self->details.failed;
    put_mark(out,
             &(struct track_event){ns, track, prepared->iid, 0, 0, self->details.data,
                                   self->details.size},
             PF_INSTANT);
}

static void write_events(struct formatter *formatter, struct buffer *out,
                         const struct format_context *context, const struct event *events,
                         size_t count)
{
    struct perfetto *self = CONTAINER(formatter, struct perfetto, base);
    struct schema_map *map = schema_cache_map(&self->cache, context);
    out->failed |= !map;
    if (count)
        follow_clock(self, out, &context->batch->timebase, events->ticks);
    for (const struct event *event = events; map && event < events + count; event++) {
        struct task_info info = {time_on(&self->clock, event->ticks), event->pid, event->tid,
                                 event->process};
        const struct perfetto_schema *prepared = schema_map_get(map, event->schema);
        if (UNLIKELY(!prepared))
            prepared = prepare(self, out, map, event->schema, info.ns);
        if (UNLIKELY(!prepared))
            out->failed = true;
        else if (UNLIKELY(context->batch->host))
            write_forwarded(self, out, context->batch, prepared, event);
        else if (!write_sched(self, out, event, &info))
            write_mark(self, out, prepared, event, &info);
    }
}

/* Gaps may overlap, so each has a track. Perfetto shows tracks of one name as one. */
static void write_gap(struct formatter *formatter, struct buffer *out,
                      const struct format_context *context, const struct gap *gap)
{
    struct perfetto *self = CONTAINER(formatter, struct perfetto, base);
    follow_clock(self, out, &context->batch->timebase, gap->from_ticks);
    int64_t from_ns = time_on(&self->clock, gap->from_ticks);
    int64_t until_ns = time_on(&self->clock, MAX(gap->from_ticks, gap->until_ticks));
    sched_add_gap(&self->sched, out, context->batch, from_ns, until_ns);
    slices_abandon(&self->slices, out);

    uint64_t track = ++self->tasks.last_track;
    const char *host = context->batch->host;
    buffer_clear(&self->scratch);
    buffer_printf(&self->scratch, "%s%sLost events", host ? host : "", host ? ": " : "");
    put_named_track(out, from_ns, track, buffer_text(&self->scratch));
    struct packet packet = packet_begin_mark(out, from_ns, track, PF_SLICE_BEGIN);
    put_text(out, PF_EVENT_NAME, "Gap");
    put_gap_details(out, gap);
    packet_end(out, &packet);
    packet = packet_begin_mark(out, until_ns, track, PF_SLICE_END);
    packet_end(out, &packet);
}

static void begin(struct formatter *formatter, struct buffer *out)
{
    CONTAINER(formatter, struct perfetto, base)->next_iid = 1;
    put_sequence_start(out);
}
/* The slices are already written and cannot be withdrawn, so add a warning track that spans the
 * whole trace. */
static void warn_of_missing_switches(struct perfetto *self, struct buffer *out)
{
    buffer_clear(&self->scratch);
    cpu_tracker_explain(&self->scratch, &self->sched.tracker);
    uint64_t track = ++self->tasks.last_track;
    put_named_track(out, self->first_ns, track, "Warning: CPU time cannot be known");
    struct packet packet = packet_begin_mark(out, self->first_ns, track, PF_SLICE_BEGIN);
    put_text(out, PF_EVENT_NAME, buffer_text(&self->scratch));
    packet_end(out, &packet);
    packet = packet_begin_mark(out, MAX(self->last_ns, self->first_ns), track, PF_SLICE_END);
    packet_end(out, &packet);
}

static void end(struct formatter *formatter, struct buffer *out)
{
    struct perfetto *self = CONTAINER(formatter, struct perfetto, base);
    sched_finish(&self->sched, out);
    slices_abandon(&self->slices, out);
    if (!cpu_tracker_is_reliable(&self->sched.tracker))
        warn_of_missing_switches(self, out);
}

static struct formatter *create(const struct format_options *options)
{
    struct formatter *formatter = formatter_allocate(&perfetto_format, sizeof(struct perfetto));
    if (formatter) {
        struct perfetto *self = CONTAINER(formatter, struct perfetto, base);
        self->namer = options->namer;
        sched_init(&self->sched);
    }
    return formatter;
}

static void destroy(struct formatter *formatter)
{
    struct perfetto *self = CONTAINER(formatter, struct perfetto, base);
    slices_abandon(&self->slices, NULL);
    sched_release(&self->sched);
    perfetto_hosts_release(&self->hosts);
    perfetto_tasks_release(&self->tasks);
    schema_cache_release(&self->cache);
    buffer_release(&self->details);
    buffer_release(&self->scratch);
    free(self);
}

const struct format perfetto_format = {
    .name = "perfetto",
    .is_binary = true,
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .end = end,
    .events = write_events,
    .gap = write_gap,
};
