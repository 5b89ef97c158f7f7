#include "daemon/engine/attribution/cpu_tracker.h"

#include "proto/common/base/units.h"

#include <stdlib.h>

#define IDLE_THREAD 0

/* An unfiltered trace has no unmatched switches, and a few stray ones hardly change the totals. */
#define TOLERATED_UNMATCHED 4
#define SWITCHES_PER_TOLERATED_UNMATCHED 100
#define SWITCHES_PER_LENIENT_UNMATCHED 4

/* The kernel stops logging switches some time before a trace's last event, so a slice whose end is
 * not seen counts only if it has lasted this long: that of a thread that is never switched out. */
#define LONG_SLICE_NS (100 * NS_PER_MS)
/* After the closing rundown has begun, this long with no switch or sample means that the kernel has
 * stopped logging them, though the trace may go on. */
#define STOPPED_NS (50 * NS_PER_MS)
/* A thread that this many samples in a row find on a processor is taken to be running there. */
#define CONVINCING_SAMPLES 8
/* If time goes back by more than this after a gap, a replay has restarted. */
#define DISORDER_NS (100 * NS_PER_MS)

void cpu_tracker_release(struct cpu_tracker *tracker)
{
    free(tracker->sources);
    table_release(&tracker->cpus);
    table_release(&tracker->sources_by_id);
    arena_release(&tracker->arena);
    *tracker = (struct cpu_tracker){tracker->on_slice, tracker->options};
}

/* ---- Sources and processors ---- */

static uint64_t source_of(const struct event *event)
{
    return event->origin ? event->origin->source : 0;
}

struct tracked_source *cpu_tracker_source(const struct cpu_tracker *tracker, uint64_t id)
{
    return table_get(&tracker->sources_by_id, tracker->options.is_one_source ? 0 : id);
}

/* NULL: out of memory. */
static struct tracked_source *add_source(struct cpu_tracker *tracker, uint64_t id)
{
    struct tracked_source *source = arena_alloc(&tracker->arena, sizeof *source);
    id = tracker->options.is_one_source ? 0 : id;
    if (!source ||
        !array_reserve(&tracker->sources, &tracker->source_capacity, tracker->source_count + 1,
                       sizeof *tracker->sources) ||
        !table_put(&tracker->sources_by_id, id, source))
        return NULL;
    *source = (struct tracked_source){id, .last_cpu_ns = INT64_MIN, .last_event_ns = INT64_MIN,
                                      .lost_from_ns = INT64_MIN, .lost_until_ns = INT64_MIN};
    return tracker->sources[tracker->source_count++] = source;
}

static void begin_source(struct tracked_source *source, int64_t ns)
{
    source->first_ns = source->has_begun ? source->first_ns : ns;
    source->has_begun = true;
}

/* A source id is a hash, so adding the processor's number does not collide with another source. */
static struct tracked_cpu *look_up(const struct cpu_tracker *tracker, const struct event *event)
{
    return table_get(&tracker->cpus, source_of(event) + event->cpu);
}

struct tracked_cpu *cpu_tracker_find(const struct cpu_tracker *tracker, const struct event *event)
{
    struct tracked_cpu *cpu = look_up(tracker, event);
    return cpu && cpu->has_had_slice ? cpu : NULL;
}

/* `*added` is NULL if there are too many. */
static bool add_cpu(struct cpu_tracker *tracker, const struct event *event,
                    struct tracked_cpu **added)
{
    struct tracked_source *source = cpu_tracker_source(tracker, source_of(event));
    if (tracker->cpus.count >= CPU_TRACKER_MAX_CPUS ||
        (!source && tracker->source_count >= CPU_TRACKER_MAX_SOURCES))
        return true;
    struct tracked_cpu *cpu = arena_alloc(&tracker->arena, sizeof *cpu);
    if (!cpu || !(source || (source = add_source(tracker, source_of(event)))) ||
        !table_put(&tracker->cpus, source_of(event) + event->cpu, cpu))
        return false;
    *cpu = (struct tracked_cpu){source_of(event),        event->cpu,
                                .since_ns = INT64_MIN,   .tracked_source = source,
                                .sampled_ns = INT64_MIN, .next = source->cpus};
    source->cpus = *added = cpu;
    source->processors++;
    return true;
}

/* Finds the processor of a switch or a sample, and moves its source on. */
static inline bool enter_cpu(struct cpu_tracker *tracker, const struct event *event, int64_t ns,
                             struct tracked_cpu **cpu)
{
    if (UNLIKELY(!(*cpu = look_up(tracker, event))) && !add_cpu(tracker, event, cpu))
        return false;
    if (UNLIKELY(!*cpu))
        return true;
    struct tracked_source *source = (*cpu)->tracked_source;
    if (UNLIKELY(ns < source->lost_from_ns &&
                 ticks_between(ns, source->lost_from_ns) > DISORDER_NS))
        source->lost_from_ns = source->lost_until_ns = source->last_cpu_ns = INT64_MIN;
    begin_source(source, ns);
    source->is_in_rundown = false;
    source->omits |= event->origin ? event->origin->omits : 0;
    source->last_cpu_ns = MAX(source->last_cpu_ns, ns);
    source->last_event_ns = MAX(source->last_event_ns, ns);
    return true;
}

struct tracked_cpu *cpu_tracker_next_running(const struct cpu_tracker *tracker, size_t *position)
{
    while (*position < tracker->cpus.capacity) {
        struct tracked_cpu *cpu = tracker->cpus.slots[(*position)++].value;
        if (cpu && cpu->is_running)
            return cpu;
    }
    return NULL;
}

/* ---- Slices ---- */

static bool is_in_gap(const struct tracked_source *source, int64_t ns)
{
    return ns >= source->lost_from_ns && ns < source->lost_until_ns;
}

static void begin_slice(struct tracked_cpu *cpu, uint32_t tid, int64_t ns)
{
    const struct tracked_source *source = cpu->tracked_source;
    cpu->tid = tid;
    cpu->is_running = tid < ID_HIDDEN;
    cpu->since_ns = cpu->began_ns = is_in_gap(source, ns) ? source->lost_until_ns : ns;
    cpu->has_had_slice = true;
    cpu->samples_in_a_row = 0;
    cpu->owner = NULL;
}

static void end_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t ns,
                      bool is_known)
{
    if (cpu->is_running)
        tracker->on_slice(tracker, cpu, is_known ? ns : cpu->since_ns, is_known);
    cpu->is_running = false;
}

/* Whether the running slice overlaps a gap by more than that part of the gap. Some gaps do not say
 * where their loss is, and slices count in those. But one that covers most of such a gap is where
 * that processor's buffer was lost, and the same thread happened to run at both ends. */
static bool overlaps_a_gap(const struct cpu_tracker *tracker, const struct tracked_cpu *cpu,
                           int64_t until_ns, int percent)
{
    for (size_t i = 0; i < MIN(tracker->gap_count, CPU_TRACKER_GAPS); i++) {
        const struct tracked_gap *gap = &tracker->gaps[i];
        int64_t overlap =
            ticks_minus(MIN(until_ns, gap->until_ns), MAX(cpu->began_ns, gap->from_ns));
        if ((!gap->source || gap->source == cpu->source) && overlap > 0 &&
            overlap > ticks_minus(gap->until_ns, gap->from_ns) / 100 * percent)
            return true;
    }
    return false;
}

bool cpu_tracker_may_have_ended(const struct cpu_tracker *tracker, const struct tracked_cpu *cpu,
                                int64_t ns)
{
    for (size_t i = 0; i < MIN(tracker->gap_count, CPU_TRACKER_GAPS); i++) {
        const struct tracked_gap *gap = &tracker->gaps[i];
        if (gap->is_placed && (!gap->source || gap->source == cpu->source) && ns <= gap->until_ns &&
            ticks_minus(ns, MAX(cpu->began_ns, gap->from_ns)) >= LONG_SLICE_NS)
            return true;
    }
    return false;
}

/* Ends slices whose closing switches will not be seen. */
static void cut_slices(struct cpu_tracker *tracker, struct tracked_source *source, int64_t ns)
{
    for (struct tracked_cpu *cpu = source->cpus; cpu; cpu = cpu->next) {
        end_slice(tracker, cpu, ns,
                  cpu->is_running && ns >= cpu->since_ns &&
                      ticks_minus(ns, cpu->began_ns) >= LONG_SLICE_NS &&
                      !overlaps_a_gap(tracker, cpu, ns, 0));
        cpu->since_ns = cpu->sampled_ns = INT64_MIN; /* a replay that restarts goes back in time */
        cpu->samples_in_a_row = 0;
    }
}

bool cpu_tracker_switch(struct cpu_tracker *tracker, const struct event *event, int64_t ns,
                        struct tracked_cpu **found)
{
    if (!enter_cpu(tracker, event, ns, found))
        return false;
    struct tracked_cpu *cpu = *found;
    if (UNLIKELY(!cpu))
        return true;
    struct tracked_source *source = cpu->tracked_source;
    const struct meaning *meaning = &event->schema->meaning;
    bool is_matched = cpu->tid == id_at(event, meaning->old_tid);
    bool is_unmatched = cpu->is_running && !is_matched;
    tracker->switches++;
    source->switches++;
    cpu->switches++;
    tracker->unmatched += is_unmatched;
    source->unmatched += is_unmatched;
    cpu->unmatched += is_unmatched;
    source->has_switches = true;
    tracker->has_hidden |= meaning->old_tid == FIELD_ABSENT || meaning->tid == FIELD_ABSENT;
    bool is_lost = is_in_gap(source, ns);
    ns = MAX(ns, cpu->since_ns);
    end_slice(tracker, cpu, ns, is_matched && !is_lost && !overlaps_a_gap(tracker, cpu, ns, 50));
    begin_slice(cpu, id_at(event, meaning->tid), ns);
    return true;
}

struct tracked_cpu *cpu_tracker_assume(struct cpu_tracker *tracker, const struct event *event,
                                       int64_t ns)
{
    struct tracked_cpu *cpu = look_up(tracker, event);
    if (cpu || (add_cpu(tracker, event, &cpu) && cpu))
        begin_slice(cpu, event->tid, ns);
    return cpu;
}

bool cpu_tracker_sample(struct cpu_tracker *tracker, const struct event *event, int64_t ns,
                        struct tracked_sample *sample)
{
    struct tracked_cpu *cpu;
    *sample = (struct tracked_sample){0};
    if (!enter_cpu(tracker, event, ns, &cpu))
        return false;
    if (!cpu || is_in_gap(cpu->tracked_source, ns))
        return true;
    struct tracked_source *source = sample->source = cpu->tracked_source;
    if (UNLIKELY(!source->sample_rate) &&
        !(source->sample_rate = arena_array(&tracker->arena, 1, sizeof *source->sample_rate)))
        return false;
    if (cpu->sampled_ns != INT64_MIN && ns > cpu->sampled_ns)
        sample_rate_add(source->sample_rate, (uint64_t)ticks_between(cpu->sampled_ns, ns));
    source->sample_rate->has_idle |= event->tid == IDLE_THREAD;
    cpu->sampled_ns = ns;
    if (cpu->is_running || event->tid >= ID_HIDDEN || !source->has_switches)
        return true;
    cpu->samples_in_a_row = event->tid == cpu->sampled_tid ? cpu->samples_in_a_row + 1 : 1;
    cpu->sampled_tid = event->tid;
    if (cpu->samples_in_a_row == CONVINCING_SAMPLES)
        begin_slice(sample->begun = cpu, event->tid, ns);
    return true;
}

void cpu_tracker_note(struct cpu_tracker *tracker, const struct event *event, int64_t ns)
{
    struct tracked_source *source = cpu_tracker_source(tracker, source_of(event));
    if (!source)
        return;
    source->is_in_rundown |= cpu_tracker_is_rundown(event) && !tracker->is_live;
    if (event->schema->meaning.traits & TRAIT_DESCRIBES)
        return;
    /* A cut's rundown takes a tick for each record, which is no time of the trace's. */
    if (!source->is_in_rundown || ticks_minus(ns, source->last_cpu_ns) > STOPPED_NS)
        source->last_event_ns = MAX(source->last_event_ns, ns);
    source->is_stopping |=
        event->schema->meaning.action == ACTION_STILL_EXISTS && !tracker->is_live;
}

/* ---- Gaps and ends ---- */

int64_t cpu_source_end_ns(const struct tracked_source *source, int64_t reached_ns)
{
    int64_t ns = reached_ns == NEVER_NS ? source->last_event_ns : reached_ns;
    bool has_stopped = source->is_stopping && ticks_minus(ns, source->last_cpu_ns) > STOPPED_NS;
    return has_stopped ? source->last_cpu_ns : ns;
}

/* The one source that the batch's gap is of, or 0. */
static uint64_t only_source(const struct batch *batch)
{
    for (size_t i = 1; batch && i < batch->origin_count; i++)
        if (batch->origins[i].source != batch->origins->source)
            return 0;
    return batch && batch->origin_count ? batch->origins->source : 0;
}

static bool is_from(const struct batch *batch, uint64_t source)
{
    for (size_t i = 0; batch && i < batch->origin_count; i++)
        if (batch->origins[i].source == source)
            return true;
    return !batch || !batch->origin_count;
}

/* A gap may be reported after some of its time has been charged. That part stays in the period. */
static void leave_out(const struct cpu_tracker *tracker, struct tracked_source *source,
                      int64_t from_ns, int64_t until_ns)
{
    from_ns = MAX(from_ns, source->last_cpu_ns);
    if (until_ns <= MAX(from_ns, source->lost_until_ns))
        return;
    if (from_ns > source->lost_until_ns) {
        uint64_t ns = cpu_tracker_overlap_ns(tracker, source->lost_from_ns, source->lost_until_ns);
        source->earlier_lost_ns = ticks_add(source->earlier_lost_ns, (int64_t)ns);
        source->lost_from_ns = from_ns;
    }
    source->lost_until_ns = until_ns;
}

/* A gap that does not say where its loss is leaves nothing out. In an older recording that shows
 * only in its beginning with the trace. */
void cpu_tracker_add_gap(struct cpu_tracker *tracker, const struct batch *batch, int64_t from_ns,
                         int64_t until_ns)
{
    bool is_one = tracker->options.is_one_source;
    bool is_placed = !batch || !batch->gap.is_unplaced;
    for (size_t i = 0; is_placed && i < tracker->source_count; i++) {
        struct tracked_source *source = tracker->sources[i];
        if (!is_one && !is_from(batch, source->id))
            continue;
        cut_slices(
            tracker, source,
            cpu_source_end_ns(source, is_one ? from_ns : MIN(from_ns, source->last_event_ns)));
        if (!tracker->options.counts_in_gaps && (from_ns > source->first_ns || tracker->is_live))
            leave_out(tracker, source, from_ns, until_ns);
    }
    tracker->gaps[tracker->gap_count++ % CPU_TRACKER_GAPS] =
        (struct tracked_gap){only_source(batch), from_ns, until_ns, is_placed};
}

void cpu_tracker_finish(struct cpu_tracker *tracker)
{
    for (size_t i = 0; i < tracker->source_count; i++)
        cut_slices(tracker, tracker->sources[i], cpu_source_end_ns(tracker->sources[i], NEVER_NS));
}

void cpu_tracker_begin_live(struct cpu_tracker *tracker, int64_t ns)
{
    struct tracked_source *source = cpu_tracker_source(tracker, 0);
    tracker->is_live = true;
    if (source || (source = add_source(tracker, 0)))
        begin_source(source, ns);
}

void cpu_tracker_advance(struct cpu_tracker *tracker, int64_t ns)
{
    for (size_t i = 0; i < tracker->source_count; i++)
        tracker->sources[i]->last_event_ns = MAX(tracker->sources[i]->last_event_ns, ns);
    struct tracked_cpu *cpu;
    for (size_t at = 0; (cpu = cpu_tracker_next_running(tracker, &at));) {
        if (ns > cpu->since_ns) {
            tracker->on_slice(tracker, cpu, ns, true);
            cpu->since_ns = ns;
        }
    }
}

/* ---- Reliability ---- */

void cpu_tracker_clear_counts(struct cpu_tracker *tracker)
{
    tracker->earlier_switches += tracker->switches;
    tracker->earlier_unmatched += tracker->unmatched;
    tracker->switches = tracker->unmatched = 0;
    for (size_t i = 0; i < tracker->source_count; i++) {
        tracker->sources[i]->switches = tracker->sources[i]->unmatched = 0;
        for (struct tracked_cpu *cpu = tracker->sources[i]->cpus; cpu; cpu = cpu->next)
            cpu->switches = cpu->unmatched = 0;
    }
}

static bool is_thinned(const struct tracked_source *source)
{
    return source->has_switches && source->omits & OMITS_SWITCHES;
}

/* In a file that may have been filtered, a few unmatched switches may be all that shows it. */
static bool is_tolerable(const struct tracked_source *source, uint64_t unmatched, uint64_t switches)
{
    return unmatched <= MAX(source->omits & OMITS_UNKNOWN ? 0 : TOLERATED_UNMATCHED,
                            switches / SWITCHES_PER_TOLERATED_UNMATCHED);
}

static bool source_is_reliable(const struct tracked_source *source)
{
    for (const struct tracked_cpu *cpu = source->cpus; cpu; cpu = cpu->next)
        if (!is_tolerable(source, cpu->unmatched, cpu->switches))
            return false;
    return !is_thinned(source) && is_tolerable(source, source->unmatched, source->switches);
}

bool cpu_tracker_is_reliable(const struct cpu_tracker *tracker)
{
    for (size_t i = 0; i < tracker->source_count; i++)
        if (!source_is_reliable(tracker->sources[i]))
            return false;
    return true;
}

void cpu_tracker_explain(struct buffer *out, const struct cpu_tracker *tracker)
{
    buffer_append_text(out, "CPU time cannot be known from the context switches: ");
    for (size_t i = 0; i < tracker->source_count; i++) {
        if (is_thinned(tracker->sources[i])) {
            buffer_append_text(out, "a filter has removed some of them");
            return;
        }
    }
    buffer_printf(out,
                  "a switch is missing before %s of the %s, as in a filtered trace, or one that is "
                  "given twice",
                  count_format(tracker->earlier_unmatched + tracker->unmatched).text,
                  count_format(tracker->earlier_switches + tracker->switches).text);
}

/* ---- Periods ---- */

void cpu_tracker_set_period(struct cpu_tracker *tracker, struct time_window period)
{
    tracker->has_period = true;
    tracker->period = period;
    for (size_t i = 0; i < tracker->source_count; i++)
        tracker->sources[i]->earlier_lost_ns = 0;
}

uint64_t cpu_tracker_overlap_ns(const struct cpu_tracker *tracker, int64_t from_ns,
                                int64_t until_ns)
{
    if (tracker->has_period) {
        from_ns = MAX(from_ns, tracker->period.from_utc_ns);
        until_ns = MIN(until_ns, tracker->period.until_utc_ns);
    }
    return until_ns > from_ns ? (uint64_t)ticks_between(from_ns, until_ns) : 0;
}

bool cpu_tracker_lacks_edges(const struct cpu_tracker *tracker, const struct tracked_source *source)
{
    bool has_every_switch = source->has_switches && !is_thinned(source) && !tracker->has_hidden;
    return source->omits & OMITS_EDGES && !has_every_switch && !tracker->is_live;
}

struct cpu_period cpu_tracker_period(const struct cpu_tracker *tracker,
                                     const struct tracked_source *source, int64_t reached_ns)
{
    int64_t end_ns = cpu_source_end_ns(source, reached_ns);
    uint64_t ns = source->has_begun ? cpu_tracker_overlap_ns(tracker, source->first_ns, end_ns) : 0;
    uint64_t lost_ns =
        (uint64_t)source->earlier_lost_ns +
        cpu_tracker_overlap_ns(tracker, source->lost_from_ns, MIN(source->lost_until_ns, end_ns));
    bool touches_an_edge = !tracker->has_period || tracker->period.from_utc_ns < source->first_ns ||
                           (tracker->period.until_utc_ns > end_ns && end_ns != reached_ns);
    struct cpu_period period = {CPU_UNKNOWN, (int64_t)(ns - MIN(lost_ns, ns)),
                                .lacks_switches = !source_is_reliable(source),
                                .lacks_edges =
                                    cpu_tracker_lacks_edges(tracker, source) && touches_an_edge};
    bool gives_lower_limit = tracker->options.is_lenient && !is_thinned(source) &&
                             source->unmatched <= source->switches / SWITCHES_PER_LENIENT_UNMATCHED;
    if (source->has_switches && (!period.lacks_switches || gives_lower_limit))
        period.basis = CPU_FROM_SWITCHES;
    else if (source->sample_rate && !(source->omits & OMITS_SAMPLES) &&
             (period.sample_ns = sample_rate_interval_ns(source->sample_rate)) != 0)
        period.basis = CPU_FROM_SAMPLES;
    return period;
}
