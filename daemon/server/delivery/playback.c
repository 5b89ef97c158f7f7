#include "daemon/server/delivery/playback.h"

#include "proto/common/base/calendar.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/thread.h"

#include <stdio.h>
#include <stdlib.h>

struct playback {
    struct task task;
    struct charge charge;
    struct subscription *subscription;
    struct history *history;
    struct history_cursor cursor;
    struct playback_range range;
    struct history_extent extent; /* as it was at the start */

    /* The pool thread's. */
    struct subscriber_group *group; /* NULL once it has finished */
    struct batch *state;
    bool has_begun;
    bool has_caught_up;
    bool has_passed_the_end;
    int64_t reached_ns;
    struct timebase timebase;

    struct mutex mutex; /* for all below */
    struct subscriber_group *next_subscriber_group;
    uint64_t end; /* of the entries to read */
    struct error reason;
};

static bool is_snapshot(const struct playback *playback)
{
    return playback->range.until_ns != NEVER_NS;
}

/* Switches to the new subscriber group, if there is one. Returns where to stop reading. */
static uint64_t apply_pending_changes(struct playback *playback)
{
    mutex_lock(&playback->mutex);
    struct subscriber_group *next = playback->next_subscriber_group;
    playback->next_subscriber_group = NULL;
    uint64_t end = playback->end;
    mutex_unlock(&playback->mutex);
    if (next) {
        subscriber_group_remove(playback->group, playback->subscription);
        subscriber_group_destroy(playback->group);
        playback->group = next;
        subscriber_group_add(next, playback->subscription);
    }
    return end;
}

/* Leaves in the batch only what is in the range. */
static void trim(struct playback *playback, struct batch *batch)
{
    struct playback_range *range = &playback->range;
    if (range->from_ns != INT64_MIN && !is_snapshot(playback) &&
        history_extent(playback->history).clears != playback->extent.clears)
        range->from_ns = INT64_MIN; /* a replay has begun again, and all of that is new */
    const struct timebase *base = &batch->timebase;
    int64_t latest_ticks = batch->watermark_ticks;
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++) {
        int64_t time_ns = timebase_now_ns(base, batch->events[i].ticks);
        latest_ticks = MAX(latest_ticks, batch->events[i].ticks);
        if (time_ns >= range->from_ns && time_ns <= range->until_ns)
            batch->events[kept++] = batch->events[i];
    }
    batch->count = kept;
    if (timebase_now_ns(base, batch->gap.until_ticks) < range->from_ns ||
        timebase_now_ns(base, batch->gap.from_ticks) > range->until_ns)
        batch->gap.stage = GAP_NONE;

    playback->timebase = *base;
    playback->reached_ns = MAX(playback->reached_ns, timebase_now_ns(base, latest_ticks));
    playback->has_passed_the_end = playback->reached_ns > range->until_ns;
    if (playback->has_passed_the_end)
        batch->watermark_ticks = INT64_MIN;
}

static int64_t ticks_at(const struct timebase *base, int64_t time_ns)
{
    return base->ticks + ns_to_ticks(time_ns - base->now_ns, base->frequency);
}

/* Reports a gap for the part of the requested range that has been evicted. */
static void report_evicted(struct playback *playback)
{
    const struct history_extent *extent = &playback->extent;
    int64_t from_ns = playback->range.from_ns;
    if (!extent->has_evicted || from_ns == INT64_MIN || from_ns >= extent->from_ns)
        return;
    const struct timebase *base = &extent->timebase;
    from_ns = base->is_live ? from_ns : MAX(from_ns, 0);
    subscriber_group_report_gap(playback->group, base,
                                &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0, ticks_at(base, from_ns),
                                              ticks_at(base, extent->from_ns)});
}

static void append_cause(char text[COVERAGE_TEXT_BYTES], const char *cause)
{
    size_t size = strlen(text);
    if (*cause)
        snprintf(text + size, COVERAGE_TEXT_BYTES - size, COVERAGE_CAUSE "%s", cause);
}

void coverage_describe(char text[COVERAGE_TEXT_BYTES], int64_t from_utc_ns, int64_t until_utc_ns,
                       const char *cause)
{
    char from[TIME_TEXT_BYTES];
    char until[TIME_TEXT_BYTES];
    calendar_format_ns(from_utc_ns, from);
    calendar_format_ns(until_utc_ns, until);
    snprintf(text, COVERAGE_TEXT_BYTES, COVERAGE_NOTICE "%s, from %s to %s",
             duration_format(until_utc_ns - from_utc_ns).text, from, until);
    append_cause(text, cause);
}

static void report_coverage(struct playback *playback)
{
    char notice[COVERAGE_TEXT_BYTES] = COVERAGE_OF_NO_RUN;
    const struct timebase *base = &playback->timebase;
    if (playback->extent.is_empty) {
        append_cause(notice, playback->range.cause);
    } else {
        int64_t from_ns = MAX(playback->range.from_ns, playback->extent.from_ns);
        int64_t until_ns = MAX(MIN(playback->range.until_ns, playback->reached_ns), from_ns);
        coverage_describe(notice, base->utc_ns + (from_ns - base->now_ns),
                          base->utc_ns + (until_ns - base->now_ns), playback->range.cause);
    }
    subscriber_group_flush(playback->group);
    subscription_warn(playback->subscription, notice);
}

static void finish(struct playback *playback)
{
    static const struct error whole = {STATUS_OK, "the snapshot is complete"};
    mutex_lock(&playback->mutex);
    struct error reason = playback->has_passed_the_end || playback->range.ends_with_history
                              ? whole
                              : playback->reason;
    mutex_unlock(&playback->mutex);
    struct gap unreported = history_unreported_gap(playback->history, &playback->cursor);
    if (unreported.stage != GAP_NONE && !playback->has_passed_the_end)
        subscriber_group_report_gap(playback->group, &playback->timebase, &unreported);
    if (is_snapshot(playback))
        report_coverage(playback);
    subscriber_group_end(playback->group, &reason);
}

static void stop_reading(struct playback *playback)
{
    history_detach(playback->history, &playback->cursor);
    subscriber_group_destroy(playback->group);
    playback->group = NULL;
}

/* Gives the subscriber group its next batch. False: there is none for now. */
static bool advance(struct playback *playback)
{
    if (playback->state) {
        subscriber_group_begin(playback->group, playback->state);
        batch_drop(playback->state);
        playback->state = NULL;
        return true;
    }
    if (!playback->has_begun) {
        charge_set(&playback->charge, PLAYBACK_FIXED_BYTES);
        report_evicted(playback);
        playback->has_begun = true;
    }
    if ((is_snapshot(playback) || !playback->has_caught_up) &&
        !subscription_await_room(playback->subscription, &playback->task))
        return false;
    uint64_t end = apply_pending_changes(playback);
    struct batch *batch = playback->has_passed_the_end
                              ? NULL
                              : history_read(playback->history, &playback->cursor, end);
    if (batch) {
        trim(playback, batch);
        subscriber_group_begin(playback->group, batch);
        batch_drop(batch);
    } else if (playback->has_passed_the_end || end != UINT64_MAX) {
        finish(playback);
        stop_reading(playback);
    } else {
        playback->has_caught_up = true;
        subscriber_group_flush(playback->group);
    }
    return batch != NULL;
}

static bool run(struct task *task, int64_t until_ns)
{
    struct playback *playback = CONTAINER(task, struct playback, task);
    if (playback->group && subscription_has_ended(playback->subscription))
        stop_reading(playback);
    while (playback->group) {
        if (!subscriber_group_work(playback->group, until_ns) || clock_now_ns() >= until_ns)
            return true;
        if (!advance(playback))
            break;
    }
    return false;
}

static void destroy(struct task *task)
{
    struct playback *playback = CONTAINER(task, struct playback, task);
    if (playback->group)
        stop_reading(playback);
    subscriber_group_destroy(playback->next_subscriber_group);
    batch_drop(playback->state);
    history_drop(playback->history);
    subscription_drop(playback->subscription);
    charge_release(&playback->charge);
    free(playback);
}

void playback_wake(struct playback *playback)
{
    task_wake(&playback->task);
}

void playback_change_subscriber_group(struct playback *playback, struct subscriber_group *group)
{
    mutex_lock(&playback->mutex);
    struct subscriber_group *unused = playback->next_subscriber_group;
    playback->next_subscriber_group = group;
    mutex_unlock(&playback->mutex);
    subscriber_group_destroy(unused);
    playback_wake(playback);
}

void playback_release(struct playback *playback, const struct error *reason)
{
    uint64_t position = history_end(playback->history);
    mutex_lock(&playback->mutex);
    if (reason && playback->end == UINT64_MAX) {
        playback->end = position;
        playback->reason = *reason;
    }
    mutex_unlock(&playback->mutex);
    playback_wake(playback);
    task_drop(&playback->task);
}

struct playback *playback_create(struct subscription *subscription, struct subscriber_group *group,
                                 struct history *history, const struct playback_range *range,
                                 struct batch *state)
{
    struct playback *playback = calloc(1, sizeof *playback);
    if (!playback) {
        subscriber_group_destroy(group);
        return NULL;
    }
    struct budget *budget = subscriber_group_spec(group)->budget;
    playback->task = (struct task){run, destroy, budget, TASK_COMPUTES, .holders = 1};
    charge_init(&playback->charge, budget, PLAYBACK_FIXED_BYTES + (state ? batch_bytes(state) : 0));
    playback->subscription = subscription_hold(subscription);
    playback->history = history_hold(history);
    playback->range = *range;
    playback->extent = history_extent(history);
    playback->timebase = playback->extent.timebase;
    playback->reached_ns = range->ends_with_history ? playback->extent.until_ns : INT64_MIN;
    playback->group = group;
    playback->state = state ? batch_hold(state) : NULL;
    playback->end = range->ends_with_history ? history_end(history) : UINT64_MAX;
    subscriber_group_add(group, subscription);
    history_attach(history, &playback->cursor, range->from_ns, budget);
    playback_wake(playback);
    return playback;
}
