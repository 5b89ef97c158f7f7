#include "daemon/engine/query/aggregator.h"

#include "daemon/engine/query/counting.h"
#include "daemon/engine/query/cpu_share.h"
#include "daemon/engine/query/spans.h"

#include <stdlib.h>

/* A longer run of windows with no events is given as one. */
#define MAX_EMPTY_WINDOWS 1000
#define MAX_EMPTY_WINDOWS_IN_DAEMON 100
#define LATE_NS NS_PER_MS /* an event that is earlier than its window by less is in it */
#define CLOCK_STEP_NS (10 * NS_PER_MS) /* a smaller change of the system's clock is ignored */

struct aggregator {
    struct query *query;
    struct aggregator_options options;
    struct counting counting;
    struct span_tracker *spans; /* or NULL */
    struct cpu_share cpu;
    bool counts_events, tracks_cpu;
    bool times_each_event;

    /* Times are in UTC. For a live session they follow the monotonic clock from the start, so that
     * no window is stretched when someone sets the system's clock. */
    int64_t zero_utc_ns; /* when the monotonic clock read 0, as it was at the start */
    int64_t step_ns;     /* how far the system's clock has moved from that */

    bool has_begun, has_ended;
    int64_t began_ns, reached_ns;
    int64_t from_ns, until_ns; /* of the open window */
    bool is_incomplete;
    int64_t gap_until_ns;
    uint64_t gaps;
    bool has_overflowed;
};

struct aggregator_options aggregator_defaults(const struct query *query, bool is_in_daemon)
{
    return (struct aggregator_options){
        .every_ns = query->every_ns,
        .functions = query->functions,
        .top = query->top,
        .max_groups = QUERY_MAX_GROUPS,
        .max_bytes = is_in_daemon ? SESSION_QUERY_MAX_BYTES : FILE_QUERY_MAX_BYTES,
        .is_in_daemon = is_in_daemon,
        .window = ALL_TIME,
    };
}

struct aggregator *aggregator_create(struct query *query, const struct aggregator_options *options)
{
    struct aggregator *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    size_t span_bytes = query->span ? options->max_bytes / 2 : 0;
    size_t module_bytes = query_groups_by_function(query) ? FUNCTION_KEYS_MAX_BYTES : 0;
    self->counting.functions.namer = options->namer;
    self->query = query_hold(query);
    self->options = *options;
    self->counting.groups = (struct groups){query, options->functions, options->max_groups,
                                            options->max_bytes - span_bytes - module_bytes};
    cpu_share_init(&self->cpu, &self->counting.groups, options->is_in_daemon, options->every_ns,
                   options->window);
    self->tracks_cpu = query->functions & options->functions & FUNCTION_BIT(FUNCTION_CPU_PERCENT);
    self->counts_events = options->functions & ~FUNCTION_BIT(FUNCTION_CPU_PERCENT);
    self->times_each_event = options->every_ns || query->span || self->tracks_cpu ||
                             !time_window_is_all(options->window);
    self->gap_until_ns = INT64_MIN;
    if (counting_init(&self->counting) &&
        (!query->span || (self->spans = span_tracker_create(query->span, span_bytes))))
        return self;
    aggregator_destroy(self);
    return NULL;
}

void aggregator_destroy(struct aggregator *aggregator)
{
    if (!aggregator)
        return;
    span_tracker_destroy(aggregator->spans);
    cpu_share_release(&aggregator->cpu);
    counting_release(&aggregator->counting);
    query_drop(aggregator->query);
    free(aggregator);
}

/* ---- Time ---- */

static int64_t time_of(struct aggregator *self, const struct timebase *clock, int64_t ticks)
{
    if (!self->options.is_in_daemon || !clock->is_live)
        return timebase_utc_ns(clock, ticks);
    int64_t zero_utc_ns = ticks_minus(clock->utc_ns, clock->now_ns);
    if (!self->has_begun)
        self->zero_utc_ns = zero_utc_ns;
    int64_t step_ns = ticks_minus(zero_utc_ns, self->zero_utc_ns);
    if (llabs(ticks_minus(step_ns, self->step_ns)) > CLOCK_STEP_NS)
        self->step_ns = step_ns / NS_PER_MS * NS_PER_MS;
    return ticks_add(timebase_now_ns(clock, ticks), self->zero_utc_ns);
}

/* Windows begin at multiples of their length, counted from 1970. */
static int64_t window_start_ns(const struct aggregator *self, int64_t ns)
{
    int64_t rest_ns = ns % self->options.every_ns;
    return ticks_add(ns - rest_ns, rest_ns < 0 ? -self->options.every_ns : 0);
}

enum table_kind { TABLE_PROVISIONAL, TABLE_WHOLE, TABLE_AT_END_OF_TRACE };

static void give_table(struct aggregator *self, int64_t until_ns, enum table_kind kind)
{
    bool is_provisional = kind == TABLE_PROVISIONAL;
    const struct groups *groups = &self->counting.groups;
    struct period_facts facts = {self->is_incomplete || groups->has_failed, self->options.top};
    if (self->tracks_cpu)
        cpu_share_settle(&self->cpu, until_ns, kind == TABLE_AT_END_OF_TRACE, &facts);
    self->has_overflowed |= groups->other && self->query->by_count;

    result_table table = ETWD__V1__TABLE__INIT;
    table.window = self->options.every_ns != 0;
    table.partial = table.window && (self->began_ns > self->from_ns || until_ns < self->until_ns);
    table.provisional = is_provisional;
    table.gaps = self->gaps;
    if (self->has_begun) {
        table.from_utc_ns = ticks_add(self->from_ns, self->step_ns);
        table.until_utc_ns = ticks_add(table.window ? self->until_ns : until_ns, self->step_ns);
    }
    struct arena arena = {0};
    bool ok = counting_describe(&self->counting, &arena, &table) &&
              group_rows_fill(groups, &facts, &arena, &table);
    self->options.take(self->options.context, ok ? &table : NULL);
    arena_release(&arena);
    if (self->tracks_cpu && is_provisional)
        cpu_share_unsettle(&self->cpu, until_ns);
}

static void open_window(struct aggregator *self, int64_t from_ns, int64_t until_ns)
{
    groups_clear(&self->counting.groups);
    function_keys_clear(&self->counting.functions);
    cpu_share_begin_period(&self->cpu, from_ns);
    self->from_ns = from_ns;
    self->until_ns = until_ns;
    self->is_incomplete = self->gap_until_ns >= from_ns;
}

/* A run of empty windows that is given as one still ends where a gap does. */
static void end_windows(struct aggregator *self, int64_t ns)
{
    const int64_t every_ns = self->options.every_ns;
    const int64_t most =
        self->options.is_in_daemon ? MAX_EMPTY_WINDOWS_IN_DAEMON : MAX_EMPTY_WINDOWS;
    while (ns >= self->until_ns && self->until_ns != NEVER_NS) {
        give_table(self, self->until_ns, TABLE_WHOLE);
        int64_t from_ns = self->until_ns, until_ns = ticks_add(from_ns, every_ns);
        int64_t quiet_ns = self->gap_until_ns >= from_ns ? MIN(ns, self->gap_until_ns) : ns;
        if (ticks_between(from_ns, quiet_ns) / every_ns > most)
            until_ns = window_start_ns(self, quiet_ns);
        open_window(self, from_ns, until_ns);
    }
}

static void reach(struct aggregator *self, const struct timebase *clock, int64_t ns)
{
    const struct time_window window = self->options.window;
    if (self->has_ended || ns < window.from_utc_ns) {
        self->reached_ns = self->has_ended ? self->reached_ns : window.from_utc_ns;
        return;
    }
    if (UNLIKELY(!self->has_begun)) {
        bool has_lead_in =
            window.from_utc_ns != INT64_MIN && self->reached_ns == window.from_utc_ns;
        int64_t began_ns = has_lead_in ? window.from_utc_ns : MIN(ns, window.until_utc_ns);
        bool has_windows = self->options.every_ns;
        self->has_begun = true;
        self->began_ns = self->reached_ns = began_ns;
        self->from_ns = has_windows ? window_start_ns(self, began_ns) : began_ns;
        self->until_ns = has_windows ? ticks_add(self->from_ns, self->options.every_ns) : NEVER_NS;
        cpu_share_begin_period(&self->cpu, began_ns);
        if (self->options.is_in_daemon && clock->is_live)
            cpu_tracker_begin_live(&self->cpu.tracker, began_ns);
    }
    self->has_ended = !time_window_holds(window, ns);
    if (UNLIKELY(ns >= self->until_ns))
        end_windows(self, self->has_ended ? window.until_utc_ns - 1 : ns);
    self->reached_ns = MAX(self->reached_ns, MIN(ns, window.until_utc_ns));
}

static bool is_counting(const struct aggregator *self, int64_t ns)
{
    return self->has_begun && time_window_holds(self->options.window, ns);
}

static void move_to(struct aggregator *self, const struct timebase *clock, int64_t ns)
{
    for (int64_t timeout_ns;
         self->spans && (timeout_ns = span_tracker_timeout_ns(self->spans)) < ns;) {
        struct filter_context context;
        struct batch *batch = span_tracker_take_timeout(self->spans, &context.session);
        context.batch = batch;
        reach(self, clock, timeout_ns);
        self->counting.is_timeout = true;
        if (is_counting(self, timeout_ns))
            counting_add(&self->counting, &context, batch->events, 1);
        self->counting.is_timeout = false;
        batch_drop(batch);
    }
    reach(self, clock, ns);
}

void aggregator_advance(struct aggregator *aggregator, const struct timebase *timebase,
                        int64_t ticks)
{
    if (ticks != INT64_MIN)
        move_to(aggregator, timebase, time_of(aggregator, timebase, ticks));
}

/* ---- Events ---- */

static const struct buffer *cpu_key(struct aggregator *self, const struct query_plan *plan,
                                    const struct event *event, const struct filter_context *context)
{
    return predicate_passes(&plan->charges_cpu, event, context)
               ? counting_key(&self->counting, plan, event, context)
               : NULL;
}

/* For totals, the switches are followed past the time window, as the report follows them. They show
 * how the window's last slices end, and whether the trace is filtered. */
static bool is_past_cpu(const struct aggregator *self)
{
    return self->has_ended && self->options.every_ns;
}

static void follow_cpu(struct aggregator *self, const struct filter_context *context,
                       const struct event *event, int64_t ns)
{
    const struct meaning *meaning = &event->schema->meaning;
    bool is_switch = meaning->category == CATEGORY_SWITCH;
    if (!is_switch && meaning->category != CATEGORY_SAMPLE) {
        cpu_tracker_note(&self->cpu.tracker, event, ns);
        return;
    }
    struct schema_map *map = counting_map(&self->counting, context);
    const struct query_plan *plan = map ? counting_plan(&self->counting, map, event->schema) : NULL;
    if (!plan)
        return;
    if (is_switch && UNLIKELY(cpu_share_has_missed(&self->cpu, event))) {
        struct event turned = *event;
        turned.process = event->other;
        turned.pid = event->other ? event->other->pid : ID_UNKNOWN;
        turned.tid = id_at(event, meaning->old_tid);
        turned.other = NULL;
        turned.stack = NULL;
        turned.value_count = 0;
        cpu_share_add_missed(&self->cpu, &turned, cpu_key(self, plan, &turned, context));
    }
    cpu_share_add(&self->cpu, event, ns, cpu_key(self, plan, event, context));
}

static void add_timed(struct aggregator *self, const struct filter_context *context,
                      const struct event *event)
{
    const struct timebase *clock = &context->batch->timebase;
    int64_t ns = time_of(self, clock, event->ticks);
    if (self->tracks_cpu)
        cpu_share_enter(&self->cpu, event->origin);
    move_to(self, clock, ns);
    if (self->tracks_cpu && !is_past_cpu(self))
        follow_cpu(self, context, event, ns);
    if (self->has_ended)
        return;
    struct event stop;
    enum span_outcome outcome =
        self->spans ? span_tracker_add(self->spans, event, context, ns, &stop) : SPAN_NONE;
    if (!is_counting(self, ns))
        return;
    bool is_late = self->options.every_ns && ns < ticks_add(self->from_ns, -LATE_NS);
    self->is_incomplete |= is_late || outcome == SPAN_LOST;
    if (self->spans ? outcome == SPAN_ENDED : self->counts_events)
        counting_add(&self->counting, context, self->spans ? &stop : event, 1);
}

void aggregator_add(struct aggregator *aggregator, const struct filter_context *context,
                    const struct event *events, size_t count)
{
    if (!count || context->batch->is_state)
        return;
    if (aggregator->times_each_event) {
        for (size_t i = 0; i < count; i++)
            add_timed(aggregator, context, &events[i]);
        return;
    }
    if (!aggregator->has_begun)
        aggregator_advance(aggregator, &context->batch->timebase, events->ticks);
    aggregator_advance(aggregator, &context->batch->timebase, events[count - 1].ticks);
    if (aggregator->counts_events)
        counting_add(&aggregator->counting, context, events, count);
}

void aggregator_add_gap(struct aggregator *aggregator, const struct timebase *timebase,
                        const struct gap *gap, const struct batch *batch)
{
    struct aggregator *self = aggregator;
    int64_t from_ns = time_of(self, timebase, gap->from_ticks);
    int64_t until_ns = time_of(self, timebase, gap->until_ticks);
    if (self->tracks_cpu && batch && batch->origin_count)
        cpu_share_enter(&self->cpu, batch->origins);
    move_to(self, timebase, from_ns);
    if (self->tracks_cpu && !is_past_cpu(self))
        cpu_share_add_gap(&self->cpu, batch, from_ns, until_ns);
    if (self->has_ended)
        return;
    if (self->spans)
        span_tracker_forget(self->spans);
    if (!time_window_touches(self->options.window, from_ns, until_ns))
        return;
    self->gaps++;
    self->is_incomplete = true;
    self->gap_until_ns = MAX(self->gap_until_ns, until_ns);
}

void aggregator_report(struct aggregator *aggregator)
{
    if (aggregator->has_begun || !aggregator->options.every_ns)
        give_table(aggregator, aggregator->reached_ns, TABLE_PROVISIONAL);
}

void aggregator_finish(struct aggregator *aggregator)
{
    struct aggregator *self = aggregator;
    bool ends_in_gap = !self->has_ended && self->gap_until_ns > self->reached_ns;
    if (ends_in_gap) /* no trace is known to go on after its last event */
        cpu_share_enter(&self->cpu, NULL);
    if (ends_in_gap && self->has_begun)
        reach(self, NULL, self->gap_until_ns);
    bool is_end = !self->cpu.tracker.is_live && !is_past_cpu(self);
    if (self->has_begun || !self->options.every_ns)
        give_table(self, self->reached_ns, is_end ? TABLE_AT_END_OF_TRACE : TABLE_WHOLE);
    self->has_ended = true;
}

void aggregator_warn(const struct aggregator *aggregator, bool checks_input, warning_taker *take,
                     void *context)
{
    const struct aggregator *self = aggregator;
    const struct selection *events = self->counting.events;
    struct error err;
    if (query_counts_events(self->query) && (checks_input || self->spans) &&
        (!selection_check_names(events, &err) || !selection_check_values(events, &err)))
        take(context, NULL, err.message);
    if (self->spans)
        span_tracker_warn(self->spans, checks_input, self->has_ended, take, context);
    counting_warn(&self->counting, take, context);
    if (self->tracks_cpu)
        cpu_share_warn(&self->cpu, take, context);
    if (self->has_overflowed)
        take(context, NULL,
             "the groups did not all fit, so some are counted together as 'other', and one of "
             "those may be larger than any that is shown");
}

size_t aggregator_cache_bytes(const struct aggregator *aggregator)
{
    return schema_cache_bytes(&aggregator->counting.plans) +
           (aggregator->spans ? span_tracker_cache_bytes(aggregator->spans) : 0);
}

void aggregator_clear_cache(struct aggregator *aggregator)
{
    schema_cache_release(&aggregator->counting.plans);
    if (aggregator->spans)
        span_tracker_clear_cache(aggregator->spans);
}
