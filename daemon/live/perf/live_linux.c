/* Implements live.h for Linux, with perf. It works in rounds: each round reads the rings up to the
 * present, and scans a few processes in /proc. So a long rundown and busy rings never starve each
 * other. */
#include "daemon/live/live.h"

#include "daemon/live/live_pipeline.h"
#include "daemon/live/perf/ring_merge.h"
#include "daemon/live/perf/support.h"
#include "daemon/live/perf/translator.h"
#include "daemon/live/unlisted.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#include <stdio.h>
#include <stdlib.h>

/* How often to refresh the timebase, and check for changes of processors and of users. */
#define MAINTENANCE_INTERVAL_NS NS_PER_S
#define RUNDOWN_INTERVAL_NS (200 * NS_PER_MS) /* the minimum between rundowns after loss */
#define MAX_RETRIES 1024                      /* others wait for run_maintenance */
#define SCANS_PER_ROUND 64
#define OPENING_MAX_BATCHES 4096

enum round_stage {
    STAGE_IDLE,
    STAGE_ROUND,
    STAGE_SCANS,   /* the round's records are pushed, and its /proc snapshots come next */
    STAGE_DRAINED, /* the caller is taking the last batches before the source goes idle */
};

struct perf_source {
    struct source source;
    const struct session_spec *spec;
    struct pipeline *pipeline;
    struct image_lookup *images;
    struct unlisted unlisted;
    struct rings rings;
    struct ring_merge merge;
    struct translator translator;
    enum round_stage stage;
    bool is_finishing;
    bool is_last_round;
    bool has_kernel_image;
    struct error failure; /* reported once all before it has been read */
    int64_t flushed_ticks;
    int64_t maintenance_ns;

    struct pid_list scans; /* the processes to scan, from `next_scan` on */
    size_t next_scan;
    unsigned scan_parts;
    bool is_catching_up;                             /* the scans are for a `set_enabled` call */
    struct proc_snapshot snapshots[SCANS_PER_ROUND]; /* taken before this round */
    size_t proc_snapshot_count;
    size_t next_proc_snapshot;
    int64_t round_ns; /* how long the last round took */
    struct proc_snapshot new_process;
    struct pid_list retries; /* seen in the middle of an exec: scan again at `retry_ns` */
    int64_t retry_ns;
    uint64_t rundown_loss_epoch;
    int64_t rundown_ns;

    struct batch *opening[OPENING_MAX_BATCHES]; /* the first rundown, taken while opening */
    size_t opening_count;
    size_t next_opening;
};

static struct perf_source *perf_of(struct source *source)
{
    return CONTAINER(source, struct perf_source, source);
}

static struct timebase timebase_now(void)
{
    int64_t now_ns = clock_now_ns();
    return (struct timebase){TICKS_MONOTONIC, NS_PER_S, now_ns, clock_utc_ns(), now_ns, true};
}

static unsigned image_parts(const struct perf_source *perf)
{
    return perf->translator.tracker.wants_images ? PROC_MAPPINGS : 0;
}

static bool has_scans(const struct perf_source *perf)
{
    return perf->next_scan < perf->scans.count ||
           perf->next_proc_snapshot < perf->proc_snapshot_count;
}

static void plan_rundown(struct perf_source *perf)
{
    struct process_tracker *tracker = &perf->translator.tracker;
    perf->scans.count = perf->next_scan = 0;
    perf->scan_parts = PROC_THREADS | image_parts(perf);
    process_tracker_list_gone(tracker, &perf->scans);
    procfs_list_processes(&perf->scans);
    perf->rundown_loss_epoch = tracker->loss_epoch;
    perf->rundown_ns = clock_now_ns();
}

static void run_maintenance(struct perf_source *perf)
{
    struct timebase timebase = timebase_now();
    pipeline_set_timebase(perf->pipeline, &timebase);
    perf->maintenance_ns = timebase.now_ns + MAINTENANCE_INTERVAL_NS;
    if (!perf->failure.status && !rings_check(&perf->rings, &perf->failure))
        perf->is_finishing = true;
    if (has_scans(perf))
        return;
    perf->scans.count = perf->next_scan = 0;
    perf->scan_parts = PROC_THREADS;
    process_tracker_list_unconfirmed(&perf->translator.tracker, &perf->scans);
}

static void plan_retries(struct perf_source *perf)
{
    struct pid_list done = perf->scans;
    perf->scans = perf->retries;
    perf->retries = done;
    perf->retries.count = perf->next_scan = 0;
    perf->scan_parts = PROC_THREADS;
}

/* When a rundown is due because of event loss; or NEVER_NS. */
static int64_t rundown_due_ns(const struct perf_source *perf)
{
    return perf->rundown_loss_epoch == perf->translator.tracker.loss_epoch || has_scans(perf)
               ? NEVER_NS
               : perf->rundown_ns + RUNDOWN_INTERVAL_NS;
}

/* The snapshots may take as long as the last round did. */
static void take_snapshots(struct perf_source *perf)
{
    int64_t deadline_ns = clock_now_ns() + MIN(perf->round_ns, perf->spec->latency_ns);
    process_tracker_begin_scans(&perf->translator.tracker);
    perf->proc_snapshot_count = perf->next_proc_snapshot = 0;
    do
        proc_snapshot_take(&perf->snapshots[perf->proc_snapshot_count++],
                           perf->scans.pids[perf->next_scan++], perf->scan_parts);
    while (perf->next_scan < perf->scans.count && perf->proc_snapshot_count < SCANS_PER_ROUND &&
           clock_now_ns() < deadline_ns);
}

static void begin_round(struct perf_source *perf)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns >= rundown_due_ns(perf))
        plan_rundown(perf);
    if (now_ns >= perf->maintenance_ns)
        run_maintenance(perf);
    if (perf->retries.count && now_ns >= perf->retry_ns && !has_scans(perf))
        plan_retries(perf);
    if (has_scans(perf) && !perf->is_finishing)
        take_snapshots(perf);
    perf->is_last_round = perf->is_finishing;
    merge_begin_round(&perf->merge);
    perf->stage = STAGE_ROUND;
}

static void end_records(struct perf_source *perf)
{
    perf->translator.out.ticks = perf->merge.ticks;
    perf->translator.out.cpu = 0;
    if (perf->translator.tracker.wants_images && !perf->has_kernel_image)
        emit_kernel_image(&perf->translator.out);
    perf->has_kernel_image = perf->translator.tracker.wants_images;
    perf->round_ns = clock_now_ns() - perf->merge.horizon_ticks;
    perf->stage = STAGE_SCANS;
}

static void end_round(struct perf_source *perf)
{
    process_tracker_end_scans(&perf->translator.tracker);
    bool goes_on = !perf->is_last_round && (perf->is_finishing || has_scans(perf));
    perf->is_catching_up &= goes_on;
    perf->stage = goes_on ? STAGE_IDLE : STAGE_DRAINED;
    if (!goes_on || perf->merge.ticks - perf->flushed_ticks >= perf->spec->latency_ns) {
        pipeline_flush(perf->pipeline, perf->merge.ticks);
        perf->flushed_ticks = perf->merge.ticks;
    }
}

/* A /proc snapshot of the process instance that the record started; NULL if /proc may already show
 * a later instance. */
static const struct proc_snapshot *read_new_process(struct perf_source *perf,
                                                    const struct perf_record *record)
{
    uint32_t pid = record->task.pid;
    if (record->ticks <= perf->translator.tracker.lost_until_ticks ||
        !merge_is_still_current(&perf->merge, pid))
        return NULL;
    proc_snapshot_take(&perf->new_process, pid, record->kind == PERF_FORK ? image_parts(perf) : 0);
    bool is_same = perf->new_process.presence == PRESENCE_SEEN &&
                   perf->new_process.start_time_ticks <= record->ticks &&
                   merge_is_still_current(&perf->merge, pid);
    if (is_same && record->kind == PERF_EXEC && !perf->new_process.command_line.size &&
        perf->retries.count < MAX_RETRIES) {
        if (!perf->retries.count)
            perf->retry_ns = perf->merge.horizon_ticks + perf->spec->latency_ns / 2;
        pid_list_add(&perf->retries, pid);
    }
    return is_same ? &perf->new_process : NULL;
}

/* The next batch; NULL once the rings are drained and no scan is left. */
static struct batch *advance(struct perf_source *perf)
{
    struct batch *batch;
    struct perf_record record;
    while (!(batch = pipeline_take(perf->pipeline)) && perf->stage != STAGE_DRAINED) {
        if (perf->stage == STAGE_IDLE)
            begin_round(perf);
        else if (perf->stage == STAGE_SCANS && perf->next_proc_snapshot < perf->proc_snapshot_count)
            process_tracker_scan(&perf->translator.tracker,
                                 &perf->snapshots[perf->next_proc_snapshot++]);
        else if (perf->stage == STAGE_SCANS)
            end_round(perf);
        else if (!merge_next(&perf->merge, &record))
            end_records(perf);
        else
            translator_push(&perf->translator, &record,
                            record_starts_process(&record) ? read_new_process(perf, &record)
                                                           : NULL);
    }
    return batch;
}

static enum source_result perf_read(struct source *source, struct source_reading *reading,
                                    struct error *err)
{
    struct perf_source *perf = perf_of(source);
    struct batch *batch = perf->next_opening < perf->opening_count
                              ? perf->opening[perf->next_opening++]
                              : advance(perf);
    reading->batch = unlisted_remove(&perf->unlisted, batch);
    if (batch)
        return SOURCE_BATCH;
    if (perf->is_last_round) {
        *err = perf->failure;
        return perf->failure.status ? SOURCE_FAILED : SOURCE_ENDED;
    }
    perf->stage = STAGE_IDLE;
    /* A ring's wakeup may have come while the last batches were being taken. */
    bool is_pressed = perf->is_finishing || has_scans(perf) || merge_is_filling(&perf->merge);
    int64_t due_ns = MIN(perf->merge.ticks + perf->spec->latency_ns, perf->maintenance_ns);
    reading->due_ns = is_pressed ? 0 : MIN(due_ns, rundown_due_ns(perf));
    return SOURCE_WAIT;
}

static struct batch *perf_state(struct source *source)
{
    struct perf_source *perf = perf_of(source);
    return unlisted_remove(&perf->unlisted, pipeline_state(perf->pipeline));
}

static size_t perf_usage(struct source *source, struct table_usage usage[SOURCE_MAX_TABLES])
{
    return pipeline_usage(perf_of(source)->pipeline, usage);
}

static bool needs_images(const struct perf_source *perf, uint64_t groups)
{
    return groups & (GROUP_BIT(GROUP_IMAGE_LOAD) | perf->spec->trace->stack_groups);
}

static bool set_probes(struct perf_source *perf, uint64_t groups, struct error *err)
{
    return rings_set_probe(&perf->rings, PROBE_SWITCHES, groups & GROUP_BIT(GROUP_CSWITCH), err) &&
           rings_set_probe(&perf->rings, PROBE_SAMPLES, groups & GROUP_BIT(GROUP_PROFILE), err);
}

static void perf_finish(struct source *source)
{
    struct perf_source *perf = perf_of(source);
    struct error unused;
    set_probes(perf, 0, &unused);
    perf->is_finishing = true;
}

static void perf_set_enabled(struct source *source, const struct enabled_set *enabled)
{
    struct perf_source *perf = perf_of(source);
    struct process_tracker *tracker = &perf->translator.tracker;
    if (perf->is_finishing)
        return;
    bool had_images = tracker->wants_images;
    tracker->wants_images = needs_images(perf, enabled->groups);
    if (tracker->wants_images && !had_images) {
        plan_rundown(perf);
        perf->is_catching_up = true;
    }
    if (!set_probes(perf, enabled->groups, &perf->failure))
        perf_finish(source);
    if (perf->is_catching_up || perf->is_finishing)
        perf->rings.wake(perf->rings.context);
}

static bool perf_is_settled(struct source *source)
{
    return !perf_of(source)->is_catching_up && !perf_of(source)->failure.status;
}

static void perf_destroy(struct source *source)
{
    struct perf_source *perf = perf_of(source);
    rings_close(&perf->rings);
    merge_release(&perf->merge);
    translator_release(&perf->translator);
    for (size_t i = 0; i < SCANS_PER_ROUND; i++)
        proc_snapshot_release(&perf->snapshots[i]);
    proc_snapshot_release(&perf->new_process);
    while (perf->next_opening < perf->opening_count)
        batch_drop(perf->opening[perf->next_opening++]);
    pipeline_destroy(perf->pipeline);
    image_reader_destroy(perf->images);
    unlisted_release(&perf->unlisted);
    free(perf->scans.pids);
    free(perf->retries.pids);
    free(perf);
}

static void tell_of_small_rings(struct perf_source *perf)
{
    char notice[256];
    snprintf(notice, sizeof notice,
             "each processor's buffer is %s instead of %s: raise the limit on locked memory "
             "(ulimit -l), or grant etwd CAP_IPC_LOCK",
             size_format(perf->rings.ring_bytes).text, size_format(perf->rings.wanted_bytes).text);
    pipeline_push_notice(perf->pipeline, notice);
}

/* Switches and samples come last, so that every thread that they name is known. */
static bool start(struct perf_source *perf, const struct live_options *options, struct error *err)
{
    bool is_in_pid_namespace;
    if (!linux_supports(perf->spec, err) || !rings_open(&perf->rings, perf->spec->trace, err) ||
        !procfs_check(&is_in_pid_namespace, err))
        return false;
    struct timebase timebase = timebase_now();
    perf->maintenance_ns = timebase.now_ns + MAINTENANCE_INTERVAL_NS;
    perf->pipeline = live_pipeline_create(options->registry, &timebase, &perf->images);
    if (!perf->pipeline || !merge_init(&perf->merge, &perf->rings))
        return fail_no_memory(err);
    translator_init(&perf->translator, perf->pipeline, is_in_pid_namespace);
    if (perf->rings.ring_bytes < perf->rings.wanted_bytes)
        tell_of_small_rings(perf);
    if (perf->rings.skips_kernel)
        pipeline_push_notice(perf->pipeline,
                             "time in the kernel is not sampled, which needs root, or the sysctl "
                             "kernel.perf_event_paranoid at 1 or less");

    perf->translator.tracker.wants_images = needs_images(perf, options->enabled.groups);
    plan_rundown(perf);
    for (struct batch *batch; perf->opening_count < OPENING_MAX_BATCHES && (batch = advance(perf));)
        perf->opening[perf->opening_count++] = batch;
    return set_probes(perf, options->enabled.groups, err) &&
           rings_watch(&perf->rings, options->wake, options->context, err);
}

struct source *live_open(const struct live_options *options, struct error *err)
{
    static const struct source_methods methods = {
        perf_read,        perf_state,      perf_usage,  perf_destroy,
        perf_set_enabled, perf_is_settled, perf_finish,
    };
    struct perf_source *perf = calloc(1, sizeof *perf);
    if (!perf) {
        fail_no_memory(err);
        return NULL;
    }
    perf->source.methods = &methods;
    perf->spec = options->spec;
    perf->unlisted = unlisted_of(options->spec->trace);
    if (start(perf, options, err))
        return &perf->source;
    perf_destroy(&perf->source);
    return NULL;
}

void live_sync_boot(const char *endpoint, const struct config *config,
                    struct schema_registry *registry)
{
    (void)endpoint, (void)config, (void)registry; /* `boot` needs `providers`, which are refused */
}

void live_clean_up(const char *endpoint)
{
    (void)endpoint; /* perf events end with the process that opened them */
}

bool live_find_provider(const char *name, struct guid *guid)
{
    (void)name;
    (void)guid;
    return false;
}

const char *live_kind_name(void)
{
    return "perf";
}

struct record_supplement *live_create_merger(void)
{
    return NULL;
}

bool live_lacks_raw_records(const struct session_spec *spec)
{
    return linux_supports(spec, &(struct error){0});
}
