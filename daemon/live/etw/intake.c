#include "daemon/live/etw/intake.h"

#include "daemon/engine/cut/context.h"

#define RECORDS_PER_TURN BATCH_EVENTS
/* The interval between flushes takes half of the latency. The waits for sorting and for stacks take
 * the latency divided by these numbers. */
#define SORT_WAIT_SHARE 5
#define STACK_WAIT_SHARE 8
#define LONGEST_SORT_WAIT_NS (250 * NS_PER_MS)
#define ETW_FLUSH_TIMER_NS NS_PER_S
/* How long ETW's thread may be held up in the middle of a buffer. */
#define BUFFER_TIMEOUT_NS (250 * NS_PER_MS)

/* How long to allow for ETW's flush timer. An attached session waits the full second only if it has
 * kernel events, since attribution depends on their order. */
static int64_t timer_wait_ns(const struct etw_session *etw)
{
    if (etw->plan.is_attached && !etw->has_kernel)
        return MIN(etw->plan.latency_ns / 2, ETW_FLUSH_TIMER_NS);
    return ETW_FLUSH_TIMER_NS + (etw->plan.is_attached ? 0 : etw->plan.latency_ns / 2);
}

bool intake_init(struct intake *intake, struct etw_session *etw, struct pipeline *pipeline,
                 struct provider_filter *providers, const struct timebase *timebase,
                 bool has_stacks)
{
    int64_t latency_ns = etw->plan.latency_ns;
    intake->etw = etw;
    intake->pipeline = pipeline;
    intake->providers = providers;
    intake->clock = timebase->kind;
    intake->frequency = timebase->frequency;
    if (has_stacks)
        intake->stack_wait_ticks = ns_to_ticks(latency_ns / STACK_WAIT_SHARE, intake->frequency);
    intake->timer_ticks = ns_to_ticks(timer_wait_ns(etw), intake->frequency);
    intake->horizon = horizon_start(MIN(latency_ns / SORT_WAIT_SHARE, LONGEST_SORT_WAIT_NS));
    intake->watermark = watermark_start();
    intake->now_ticks = timebase->ticks;
    intake->horizon_ticks = intake->pushed_ticks = INT64_MIN;
    intake->next_step_ticks = INT64_MAX;
    for (size_t i = 0; i < INTAKE_STEP_COUNT; i++)
        intake->step_ticks[i] = INT64_MAX;
    pipeline_expect_late_records(pipeline, intake->stack_wait_ticks);
    return sorter_init(&intake->sorter);
}

void intake_release(struct intake *intake)
{
    if (intake->etw)
        sorter_release(&intake->sorter, &intake->etw->queue);
}

static void read_clock(struct intake *intake)
{
    int64_t ticks = etw_read_clock(intake->clock);
    if (ticks < intake->now_ticks - ns_to_ticks(intake->horizon.wait_ns, intake->frequency))
        intake->has_clock_gone_back = true;
    intake->now_ticks = ticks;
}

/* Schedules a step to run before the first record with that timestamp. */
static void plan_step(struct intake *intake, enum intake_step step, int64_t ticks)
{
    intake->step_ticks[step] = ticks;
    intake->next_step_ticks = INT64_MAX;
    for (size_t i = 0; i < INTAKE_STEP_COUNT; i++)
        intake->next_step_ticks = MIN(intake->next_step_ticks, intake->step_ticks[i]);
}

static void plan_gap(struct intake *intake, enum intake_step step, const struct gap *gap,
                     int64_t ticks)
{
    gap_merge(&intake->gaps[step], gap);
    plan_step(intake, step, MIN(ticks, MIN(intake->step_ticks[step], intake->now_ticks)));
}

static void push_gap(struct intake *intake, struct gap *gap)
{
    /* The timestamps of the lost records cannot be trusted, so clamp to the present. */
    read_clock(intake);
    int64_t until_ticks = MIN(gap->until_ticks, intake->now_ticks) + 1;
    if (intake->step_ticks[INTAKE_LOSS_ENDS] != INT64_MAX)
        until_ticks = MAX(until_ticks, intake->step_ticks[INTAKE_LOSS_ENDS]);
    if (intake->tap)
        intake->tap->add_gap(intake->tap, gap);
    pipeline_push_gap(intake->pipeline, gap);
    pipeline_set_lossy(intake->pipeline, true);
    plan_step(intake, INTAKE_LOSS_ENDS, until_ticks);
    *gap = (struct gap){0};
    etw_session_ask_for_rundown(intake->etw);
}

static void take_next_step(struct intake *intake)
{
    enum intake_step step = 0;
    while (intake->step_ticks[step] != intake->next_step_ticks)
        step++;
    plan_step(intake, step, INT64_MAX);
    if (step == INTAKE_SOURCE_GAP || step == INTAKE_DAEMON_GAP)
        push_gap(intake, &intake->gaps[step]);
    else if (step == INTAKE_LOSS_ENDS)
        pipeline_set_lossy(intake->pipeline, false);
    else if (step == INTAKE_END_BATCH)
        pipeline_end_batch(intake->pipeline);
    else
        pipeline_clear_table(intake->pipeline, (enum pipeline_table)(step - INTAKE_CLEAR_IMAGES));
}

void intake_add_reports(struct intake *intake, const struct flush_mark *flush,
                        const struct gap *gap, int64_t now_ns)
{
    /* Events were lost after the counters were last read, which was after the last flush began. A
     * lost buffer may be older than any record that is being held. */
    if (gap->stage != GAP_NONE) {
        read_clock(intake);
        bool is_placed = intake->flush.number && !gap->buffers && gap->events != COUNT_UNKNOWN;
        plan_gap(intake, INTAKE_SOURCE_GAP, gap,
                 is_placed ? MIN(gap->from_ticks, intake->flush.begun_ticks) : INT64_MIN);
    }
    if (flush->number == intake->flush.number)
        return;
    intake->flush = *flush;
    intake->unflushed_bytes = 0;
    horizon_add_flush(&intake->horizon, flush->begun_ticks, now_ns);
}

void intake_clear_table(struct intake *intake, enum pipeline_table table, int64_t ticks)
{
    plan_step(intake, (enum intake_step)(INTAKE_CLEAR_IMAGES + table), ticks);
}

/* False: the entry is a loss notification, not a record. */
static bool admit(struct intake *intake, struct queue_entry *entry, int64_t *oldest_ticks,
                  int64_t *newest_ticks)
{
    enum delivery_kind kind = delivery_kind_of(entry->data);
    if (UNLIKELY(kind == DELIVERY_LOSS))
        return false;
    /* A record from the future would wait for ever. */
    if (UNLIKELY(entry->ticks > intake->now_ticks)) {
        read_clock(intake);
        entry->ticks = MIN(entry->ticks, intake->now_ticks);
    }
    if (LIKELY(kind == DELIVERY_RECORD)) {
        watermark_see(&intake->watermark, entry->ticks);
        *oldest_ticks = MIN(*oldest_ticks, entry->ticks);
        *newest_ticks = MAX(*newest_ticks, entry->ticks);
        intake->arrival_ticks = entry->ticks;
    }
    intake->unflushed_bytes += entry->size;
    sorter_add(&intake->sorter, entry);
    return true;
}

/* Takes all that ETW has delivered. */
static void take_arrivals(struct intake *intake, int64_t now_ns)
{
    struct etw_session *etw = intake->etw;
    int64_t oldest_ticks = INT64_MAX;
    int64_t newest_ticks = INT64_MIN;
    bool is_in_buffer = atomic_load(&etw->consumer.is_in_buffer);
    for (;;) {
        struct gap gap;
        gap.stage = GAP_NONE;
        struct queue_entry *entry = queue_take(&etw->queue, &gap);
        if (!entry && gap.stage == GAP_NONE)
            break;
        if (UNLIKELY(!entry)) {
            plan_gap(intake, INTAKE_DAEMON_GAP, &gap, gap.from_ticks);
        } else if (UNLIKELY(!admit(intake, entry, &oldest_ticks, &newest_ticks))) {
            queue_drop(&etw->queue, entry);
            etw_session_ask(etw, &etw->was_loss_announced);
        }
    }
    if (oldest_ticks < intake->pushed_ticks)
        horizon_see_late(&intake->horizon, now_ns);
    if (oldest_ticks != INT64_MAX)
        intake->arrival_ns = now_ns;
    else if (is_in_buffer && now_ns - intake->arrival_ns < BUFFER_TIMEOUT_NS)
        oldest_ticks = intake->arrival_ticks;
    horizon_see(&intake->horizon, oldest_ticks, newest_ticks, now_ns);
    if (intake->unflushed_bytes >= INTAKE_FLUSH_BYTES) {
        intake->unflushed_bytes = 0;
        etw_session_ask(etw, &etw->wants_flush);
    }
}

/* The tap gets the record as ETW delivered it, unless the session's own filters drop it. */
static void tap_record(struct intake *intake, const struct queue_entry *entry)
{
    struct record record;
    delivery_read(entry->data, intake->etw->has_kernel, &record);
    if (record.kind != RECORD_EVENT || !intake->providers->has_dropped ||
        context_is_of_providers(&record))
        intake->tap->add(intake->tap, &record, delivery_processor_time(entry->data));
}

static void push_first_record(struct intake *intake)
{
    struct queue_entry *entry = sorter_take(&intake->sorter);
    struct record record;
    delivery_read(entry->data, intake->etw->has_kernel, &record);
    bool is_timed = delivery_kind_of(entry->data) == DELIVERY_RECORD;
    if (record.kind == RECORD_EVENT)
        provider_filter_name(intake->providers, &record);
    if (LIKELY(record.ticks == entry->ticks && record.ticks >= intake->pushed_ticks)) {
        if (LIKELY(is_timed))
            intake->pushed_ticks = record.ticks;
        pipeline_push(intake->pipeline, &record);
    } else {
        intake->late_count += is_timed;
        pipeline_push_late(intake->pipeline, &record);
    }
    if (intake->tap)
        tap_record(intake, entry);
    queue_drop(&intake->etw->queue, entry);
}

/* Pushes the records before `until_ticks`, and more while over INTAKE_MAX_HELD_BYTES are held.
 * False: it stopped at RECORDS_PER_TURN. */
static bool push_records(struct intake *intake, int64_t until_ticks)
{
    for (size_t i = 0; i < RECORDS_PER_TURN; i++) {
        int64_t ticks = sorter_first_ticks(&intake->sorter);
        bool is_due = ticks < until_ticks || intake->sorter.bytes > INTAKE_MAX_HELD_BYTES;
        int64_t reached_ticks = is_due ? ticks : MIN(until_ticks, INT64_MAX - 1);
        while (UNLIKELY(intake->next_step_ticks <= reached_ticks))
            take_next_step(intake);
        if (!is_due)
            return true;
        push_first_record(intake);
    }
    return false;
}

/* Only the performance counter is monotonic, so the other clocks give no watermark. */
static int64_t update_watermark(struct intake *intake, int64_t now_ns)
{
    return intake->clock == TICKS_COUNTER
               ? watermark_update(&intake->watermark, &intake->flush, now_ns)
               : INT64_MIN;
}

/* If flushes fail, or the session is another program's, relies on ETW's own flush timer. */
static void add_timer_flush(struct intake *intake, int64_t now_ns)
{
    const struct horizon *horizon = &intake->horizon;
    size_t count = horizon->flush_count;
    if (!count || now_ns - horizon->flushes[count - 1].known_ns >= 2 * horizon->wait_ns)
        horizon_add_flush(&intake->horizon, intake->now_ticks - intake->timer_ticks, now_ns);
}

static void move_horizon(struct intake *intake, int64_t now_ns)
{
    add_timer_flush(intake, now_ns);
    int64_t ticks = horizon_update(&intake->horizon, now_ns);
    /* The events just before the horizon wait for their stacks, and the earlier ones need not. */
    if (ticks > intake->horizon_ticks && intake->stack_wait_ticks)
        plan_step(intake, INTAKE_END_BATCH, ticks - intake->stack_wait_ticks);
    intake->horizon_ticks = ticks;
}

bool intake_drain(struct intake *intake, int64_t now_ns)
{
    if (!intake->has_clock_gone_back) {
        read_clock(intake);
        take_arrivals(intake, now_ns);
    }
    if (!push_records(intake, INT64_MAX))
        return false;
    pipeline_flush(intake->pipeline, intake->watermark.ticks);
    if (!intake->has_clock_gone_back)
        return true;
    /* Timestamps from before the clock went back cannot be compared with later ones. */
    intake->has_clock_gone_back = false;
    intake->horizon = horizon_start(intake->horizon.shortest_wait_ns);
    intake->horizon_ticks = intake->pushed_ticks = INT64_MIN;
    return false;
}

int64_t intake_take_turn(struct intake *intake, int64_t now_ns)
{
    read_clock(intake);
    if (UNLIKELY(intake->has_clock_gone_back)) {
        intake_drain(intake, now_ns);
        return now_ns;
    }
    take_arrivals(intake, now_ns);
    move_horizon(intake, now_ns);
    int64_t watermark_ticks = update_watermark(intake, now_ns);
    bool is_done = push_records(intake, intake->horizon_ticks);

    int64_t reached_ticks = MIN(intake->horizon_ticks, sorter_first_ticks(&intake->sorter));
    /* A buffer that misses its flush comes with the next. */
    int64_t flushed_ticks = MAX(MIN(watermark_ticks, intake->horizon.settled_ticks),
                                intake->now_ticks - intake->timer_ticks);
    pipeline_set_complete(intake->pipeline, MIN(reached_ticks, flushed_ticks));
    pipeline_flush_until(intake->pipeline, MAX(reached_ticks, intake->pushed_ticks),
                         MIN(reached_ticks, watermark_ticks));
    if (!is_done)
        return now_ns;
    /* If the watcher's call hangs, nothing else wakes the session. */
    int64_t due_ns = horizon_due_ns(&intake->horizon, now_ns);
    return MIN(due_ns, now_ns + ETW_FLUSH_TIMER_NS / 2);
}
