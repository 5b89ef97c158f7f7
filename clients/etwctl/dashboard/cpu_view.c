#include "clients/etwctl/dashboard/cpu_view.h"

#include "clients/etwctl/dashboard/cpu_chart.h"
#include "daemon/engine/attribution/cpu_tracker.h"

#include <stdlib.h>

/* The most that a JavaScript number holds exactly: 104 days. */
#define LONGEST_NS (INT64_C(1) << 53)
/* If time goes back by more than this after a gap, a replay has restarted. */
#define DISORDER_NS (100 * NS_PER_MS)

struct cpu_view {
    /* Each tracked_cpu's `owner` is a struct cpu_thread, and its `track` is a track index + 1. */
    struct cpu_tracker tracker;
    struct cpu_threads thread_table;
    struct cpu_chart chart;
    struct cpu_tracks tracks;
    bool has_begun, has_switches, is_after_gap, has_run_ended, lacks_memory;
    int64_t origin_ns, origin_utc_ns;
    struct time_window window;
    int64_t now_ns, end_ns; /* from the origin; the end is the window's */
};

/* The tracker's callback for a finished slice. Slices with no known thread are left blank. */
static void add_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                      bool is_known)
{
    struct cpu_view *view = CONTAINER(tracker, struct cpu_view, tracker);
    struct cpu_thread *thread = cpu->owner;
    if (!thread || !is_known || !until_ns || cpu->since_ns == view->end_ns)
        return;
    cpu_chart_add_time(&view->chart, thread->process, cpu->since_ns, until_ns);
    if (cpu->track)
        view->lacks_memory |= !cpu_tracks_add(&view->tracks, (uintptr_t)cpu->track - 1, thread,
                                              cpu->since_ns, until_ns);
}

struct cpu_view *cpu_view_create(bool follows, struct time_window window)
{
    struct cpu_view *view = calloc(1, sizeof *view);
    if (view) {
        view->chart = (struct cpu_chart){&view->thread_table, follows};
        view->window = window;
        view->tracker.on_slice = add_slice;
    }
    return view;
}

void cpu_view_destroy(struct cpu_view *view)
{
    if (!view)
        return;
    cpu_tracks_release(&view->tracks);
    cpu_tracker_release(&view->tracker);
    cpu_threads_release(&view->thread_table);
    free(view);
}

static int64_t since_origin(const struct cpu_view *view, int64_t time_ns)
{
    uint64_t ns = (uint64_t)time_ns - (uint64_t)view->origin_ns;
    return time_ns < view->origin_ns ? 0 : (int64_t)MIN(ns, (uint64_t)view->end_ns);
}

static void begin(struct cpu_view *view, int64_t time_ns, int64_t utc_ns, bool has_switches)
{
    cpu_tracker_release(&view->tracker);
    cpu_tracks_release(&view->tracks);
    cpu_chart_clear(&view->chart);
    if (view->chart.slides && cpu_threads_are_full(&view->thread_table))
        cpu_threads_release(&view->thread_table);
    view->has_begun = true;
    view->has_switches = has_switches;
    view->has_run_ended = false;
    view->origin_utc_ns = time_window_clamp(view->window, utc_ns);
    view->origin_ns = ticks_add(time_ns, ticks_minus(view->origin_utc_ns, utc_ns));
    view->end_ns =
        view->window.until_utc_ns == INT64_MAX
            ? LONGEST_NS
            : MIN(ticks_between(view->origin_utc_ns, view->window.until_utc_ns), LONGEST_NS);
    view->now_ns = 0;
}

/* Returns the event's time from the origin. */
static int64_t move_to(struct cpu_view *view, const struct event *event,
                       const struct timebase *clock, int64_t shift_ns)
{
    int64_t time_ns = ticks_add(timebase_now_ns(clock, event->ticks), shift_ns);
    bool is_switch = event->schema->meaning.category == CATEGORY_SWITCH;
    bool went_back = view->is_after_gap && since_origin(view, time_ns) < view->now_ns - DISORDER_NS;
    if (!view->has_begun || view->has_run_ended || (!view->has_switches && is_switch) ||
        (view->chart.slides && (went_back || cpu_threads_are_full(&view->thread_table))))
        begin(view, time_ns, timebase_utc_ns(clock, event->ticks), is_switch);
    view->is_after_gap = false;
    int64_t at_ns = since_origin(view, time_ns);
    view->now_ns = MAX(view->now_ns, at_ns);
    return at_ns;
}

/* NULL for the idle thread, and for one that is hidden. */
static struct cpu_thread *thread_of(struct cpu_view *view, const struct event *event, uint32_t tid,
                                    const char *name)
{
    return tid == 0 || tid >= ID_HIDDEN ? NULL
                                        : cpu_threads_find(&view->thread_table, event, tid, name);
}

static bool add_switch(struct cpu_view *view, const struct event *event, int64_t at_ns)
{
    struct tracked_cpu *cpu;
    if (!cpu_tracker_switch(&view->tracker, event, at_ns, &cpu))
        return false;
    if (!cpu)
        return true;
    cpu->owner = thread_of(view, event, cpu->tid, NULL);
    if (!cpu->track)
        cpu->track = (void *)(uintptr_t)cpu_tracks_claim(&view->tracks, event->cpu);
    return true;
}

static void add_sample(struct cpu_view *view, const struct event *event, int64_t at_ns)
{
    struct cpu_thread *thread = thread_of(view, event, event->tid, NULL);
    if (thread)
        cpu_chart_add_sample(&view->chart, thread->process, at_ns);
}

bool cpu_view_add(struct cpu_view *view, const struct event_span *span, int64_t shift_ns)
{
    const struct timebase *clock = &span->batch->timebase;
    if (span->gap) {
        int64_t from_ns = ticks_add(timebase_now_ns(clock, span->gap->from_ticks), shift_ns);
        int64_t until_ns = ticks_add(timebase_now_ns(clock, span->gap->until_ticks), shift_ns);
        view->is_after_gap = true;
        cpu_tracker_add_gap(&view->tracker, span->batch, since_origin(view, from_ns),
                            since_origin(view, until_ns));
    }
    for (const struct event *event = span->events; event < span->events + span->count; event++) {
        const struct meaning *meaning = &event->schema->meaning;
        const struct blob *name = text_at(event, meaning->name);
        if (meaning->category == CATEGORY_SWITCH)
            view->lacks_memory |= !add_switch(view, event, move_to(view, event, clock, shift_ns));
        else if (meaning->category == CATEGORY_SAMPLE &&
                 (!view->has_switches || view->has_run_ended) &&
                 time_window_holds(view->window, timebase_utc_ns(clock, event->ticks)))
            add_sample(view, event, move_to(view, event, clock, shift_ns));
        else if (meaning->category == CATEGORY_THREAD)
            thread_of(view, event, event->tid, name ? name->data : "");
    }
    return !view->lacks_memory;
}

void cpu_view_advance(struct cpu_view *view, int64_t watermark_ns)
{
    int64_t at_ns = since_origin(view, watermark_ns);
    if (view->has_begun && !view->is_after_gap && !view->has_run_ended && at_ns < LONGEST_NS)
        view->now_ns = MAX(view->now_ns, at_ns);
}

void cpu_view_end_run(struct cpu_view *view)
{
    view->has_run_ended = true;
}

void cpu_view_write(struct cpu_view *view, struct json *json, struct cpu_window window)
{
    if (!view->has_begun)
        return;
    if (view->chart.slides && !view->has_run_ended)
        cpu_tracker_advance(&view->tracker, view->now_ns);
    json_open(json, "cpu", '{');
    json_time(json, "origin", view->origin_utc_ns);
    json_boolean(json, "is_incomplete", cpu_threads_are_full(&view->thread_table));
    json_unsigned(json, "switches", view->tracker.switches);
    json_unsigned(json, "unmatched_switches", view->tracker.unmatched);
    json_boolean(json, "switches_are_reliable", cpu_tracker_is_reliable(&view->tracker));
    cpu_chart_write(&view->chart, json, view->now_ns);
    if (view->has_switches)
        cpu_tracks_write(&view->tracks, json, window, view->now_ns);
    json_close(json, '}');
}
