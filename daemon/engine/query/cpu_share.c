#include "daemon/engine/query/cpu_share.h"

#include "daemon/engine/export/display.h"

#include <stdlib.h>

#define IDLE_THREAD 0
#define NOTABLE_SLICE_SHARE 100 /* a slice of unknown length matters from 1/100 of the period */
#define SLIVER_NS (10 * NS_PER_MS)
#define SLIVER_SHARE 100 /* of a window */

struct shared_cpu {
    struct buffer key; /* of the running thread's group */
    bool is_lost;
};

/* NULL: there is no room. */
static struct cpu_tally *find_tally(struct cpu_share *share, const struct buffer *key,
                                    const struct tracked_source *source)
{
    struct group *group = groups_find(share->groups, key);
    return group ? groups_find_tally(share->groups, group, source) : NULL;
}

static void charge_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                         bool is_known)
{
    struct cpu_share *share = CONTAINER(tracker, struct cpu_share, tracker);
    if (!cpu->owner)
        return;
    uint64_t ns =
        cpu_tracker_overlap_ns(tracker, cpu->since_ns, is_known ? until_ns : share->now_ns);
    bool matters = is_known || ns > cpu_tracker_overlap_ns(tracker, share->from_ns, share->now_ns) /
                                        NOTABLE_SLICE_SHARE;
    struct cpu_tally *tally =
        ns && matters ? find_tally(share, cpu->owner, cpu->tracked_source) : NULL;
    if (tally && is_known)
        tally->cpu_ns += ns;
    else if (tally)
        tally->has_unknown_slice = true;
}

void cpu_share_init(struct cpu_share *share, struct groups *groups, bool is_in_daemon,
                    int64_t every_ns, struct time_window window)
{
    *share = (struct cpu_share){
        groups,
        every_ns,
        {charge_slice, {.is_one_source = is_in_daemon, .is_lenient = is_in_daemon || every_ns}}};
    cpu_tracker_set_period(&share->tracker, window);
}

void cpu_share_release(struct cpu_share *share)
{
    for (size_t i = 0; i < share->cpus.capacity; i++) {
        struct shared_cpu *cpu = share->cpus.slots[i].value;
        if (cpu)
            buffer_release(&cpu->key);
        free(cpu);
    }
    table_release(&share->cpus);
    cpu_tracker_release(&share->tracker);
}

/* NULL: out of memory. */
static struct shared_cpu *find_cpu(struct cpu_share *share, struct tracked_cpu *tracked)
{
    if (LIKELY(tracked->track))
        return tracked->track;
    struct shared_cpu *cpu = calloc(1, sizeof *cpu);
    if (cpu && table_put(&share->cpus, tracked->source + tracked->number, cpu))
        return tracked->track = cpu;
    free(cpu);
    return NULL;
}

static void begin_slice(struct cpu_share *share, struct tracked_cpu *tracked,
                        const struct buffer *key)
{
    struct shared_cpu *cpu = tracked ? find_cpu(share, tracked) : NULL;
    if (!cpu) {
        share->was_lost = true;
        return;
    }
    share->lost_cpus -= cpu->is_lost;
    cpu->is_lost = false;
    if (!key || tracked->tid == IDLE_THREAD)
        return;
    buffer_clear(&cpu->key);
    buffer_append(&cpu->key, key->data, key->size);
    cpu->key.failed |= key->failed;
    tracked->owner = &cpu->key;
}

/* Samples are counted beside switches, since only the end shows which of them can be used. */
static void add_sample(struct cpu_share *share, const struct event *event, const struct buffer *key)
{
    struct tracked_sample sample;
    share->was_lost |= !cpu_tracker_sample(&share->tracker, event, share->now_ns, &sample);
    if (sample.begun)
        begin_slice(share, sample.begun, key);
    bool counts = sample.source && key && event->tid != IDLE_THREAD &&
                  time_window_holds(share->tracker.period, share->now_ns);
    struct cpu_tally *tally = counts ? find_tally(share, key, sample.source) : NULL;
    if (tally)
        tally->samples++;
}

void cpu_share_enter(struct cpu_share *share, const struct origin *origin)
{
    share->source = origin && !share->tracker.options.is_one_source ? origin->source : 0;
}

void cpu_share_add(struct cpu_share *share, const struct event *event, int64_t ns,
                   const struct buffer *key)
{
    share->has_counted |= key != NULL;
    share->now_ns = ns;
    if (event->schema->meaning.category == CATEGORY_SAMPLE) {
        add_sample(share, event, key);
        return;
    }
    struct tracked_cpu *tracked = NULL;
    cpu_tracker_switch(&share->tracker, event, ns, &tracked);
    begin_slice(share, tracked, key);
}

bool cpu_share_has_missed(const struct cpu_share *share, const struct event *event)
{
    uint32_t tid = id_at(event, event->schema->meaning.old_tid);
    return share->tracker.is_live && tid != IDLE_THREAD && tid < ID_HIDDEN && !share->was_lost &&
           !cpu_tracker_find(&share->tracker, event);
}

void cpu_share_add_missed(struct cpu_share *share, const struct event *turned,
                          const struct buffer *key)
{
    begin_slice(share, cpu_tracker_assume(&share->tracker, turned, share->from_ns), key);
}

static void mark_running(struct cpu_share *share, bool is_lost)
{
    struct tracked_cpu *tracked;
    for (size_t at = 0; (tracked = cpu_tracker_next_running(&share->tracker, &at));)
        if (tracked->track)
            ((struct shared_cpu *)tracked->track)->is_lost = is_lost;
}

void cpu_share_add_gap(struct cpu_share *share, const struct batch *batch, int64_t from_ns,
                       int64_t until_ns)
{
    mark_running(share, true);
    cpu_tracker_add_gap(&share->tracker, batch, from_ns, until_ns);
    mark_running(share, false); /* they are of another source */
    share->lost_cpus = 0;
    for (size_t i = 0; i < share->cpus.capacity; i++) {
        const struct shared_cpu *cpu = share->cpus.slots[i].value;
        share->lost_cpus += cpu && cpu->is_lost;
    }
    share->was_lost |=
        share->every_ns || time_window_touches(share->tracker.period, from_ns, until_ns);
}

/* Only the source whose event has ended the period is known to go on until then. */
static int64_t reach_of(const struct cpu_share *share, const struct tracked_source *source,
                        int64_t ns)
{
    return source->id == share->source ? ns : MIN(ns, source->last_event_ns);
}

static void charge_running(struct cpu_share *share, int64_t until_ns, bool takes_back)
{
    struct tracked_cpu *tracked;
    for (size_t at = 0; (tracked = cpu_tracker_next_running(&share->tracker, &at));) {
        const struct tracked_source *source = tracked->tracked_source;
        int64_t end_ns = cpu_source_end_ns(source, reach_of(share, source, until_ns));
        if (cpu_tracker_may_have_ended(&share->tracker, tracked, end_ns))
            continue;
        uint64_t ns = cpu_tracker_overlap_ns(&share->tracker, tracked->since_ns, end_ns);
        struct cpu_tally *tally =
            tracked->owner && ns ? find_tally(share, tracked->owner, source) : NULL;
        if (tally)
            tally->cpu_ns =
                takes_back ? tally->cpu_ns - MIN(ns, tally->cpu_ns) : tally->cpu_ns + ns;
    }
}

void cpu_share_unsettle(struct cpu_share *share, int64_t ns)
{
    charge_running(share, ns, true);
}

static void end_trace(struct cpu_share *share, int64_t ns)
{
    struct cpu_tracker *tracker = &share->tracker;
    if (tracker->options.is_one_source && tracker->source_count) /* it was given few events */
        tracker->sources[0]->last_event_ns = MAX(tracker->sources[0]->last_event_ns, ns);
    share->now_ns = INT64_MIN; /* the last slices are short, so they make no row incomplete */
    cpu_tracker_finish(tracker);
}

/* Whether a trace only just reaches into the window, as a cut's edge does with its rundown and its
 * moved switches. A trace that is that short as a whole still has its figure. */
static bool is_sliver(const struct cpu_share *share, const struct tracked_source *source,
                      int64_t period_ns, bool is_end)
{
    bool is_whole = source->first_ns >= share->from_ns && (is_end || source->id != share->source);
    return !share->tracker.is_live && !is_whole &&
           period_ns < MIN(SLIVER_NS, share->every_ns / SLIVER_SHARE);
}

void cpu_share_settle(struct cpu_share *share, int64_t ns, bool is_end, struct period_facts *facts)
{
    const struct cpu_tracker *tracker = &share->tracker;
    if (is_end)
        end_trace(share, ns);
    else
        charge_running(share, ns, false);
    bool has_unknown = false, has_switches = false, has_samples = false;
    for (size_t i = 0; i < tracker->source_count; i++) {
        struct tracked_source *source = tracker->sources[i];
        int64_t reached_ns = is_end ? NEVER_NS : reach_of(share, source, ns);
        struct cpu_period period = cpu_tracker_period(tracker, source, reached_ns);
        if (is_sliver(share, source, period.ns, is_end))
            period.ns = 0;
        period.lacks_edges |=
            cpu_tracker_lacks_edges(tracker, source) && !is_end && reached_ns < ns;
        if (period.lacks_edges && period.ns && period.basis != CPU_UNKNOWN) {
            period = (struct cpu_period){CPU_UNKNOWN, period.ns};
            share->lacked_edges = true;
        }
        source->period = period;
        if (period.basis != CPU_UNKNOWN)
            facts->cpu_period_ns = ticks_add(facts->cpu_period_ns, period.ns);
        has_unknown |= period.ns && period.basis == CPU_UNKNOWN;
        has_switches |= period.ns && period.basis == CPU_FROM_SWITCHES;
        has_samples |= period.ns && period.basis == CPU_FROM_SAMPLES;
        facts->is_incomplete |= period.lacks_switches && period.basis != CPU_FROM_SAMPLES;
        share->was_lower_limit |= period.lacks_switches && period.basis == CPU_FROM_SWITCHES;
        share->was_unusable |= period.lacks_switches && period.basis != CPU_FROM_SWITCHES;
    }
    facts->is_incomplete |= share->was_lost || (has_unknown && facts->cpu_period_ns);
    facts->is_from_samples = has_samples && !has_switches;
}

void cpu_share_begin_period(struct cpu_share *share, int64_t ns)
{
    share->from_ns = ns;
    share->was_lost = share->lost_cpus > 0;
    if (!share->every_ns)
        return;
    cpu_tracker_clear_counts(&share->tracker);
    cpu_tracker_set_period(&share->tracker,
                           (struct time_window){ns, share->tracker.period.until_utc_ns});
}

static void describe_problem(struct buffer *out, const struct cpu_share *share)
{
    const struct cpu_tracker *tracker = &share->tracker;
    bool is_unusable = share->was_unusable, is_lower_limit = share->was_lower_limit;
    size_t usable = 0;
    for (size_t i = 0; i < tracker->source_count; i++) {
        struct cpu_period period = cpu_tracker_period(tracker, tracker->sources[i], NEVER_NS);
        usable += period.basis != CPU_UNKNOWN;
        *(period.basis == CPU_FROM_SWITCHES ? &is_lower_limit : &is_unusable) |=
            period.lacks_switches;
    }
    if (is_unusable)
        cpu_tracker_explain(out, tracker);
    else if (is_lower_limit)
        buffer_printf(
            out,
            "cpu_percent is incomplete: a switch is missing before %s of the %s context "
            "switches, as when a trace is filtered, or the kernel does not log some threads",
            count_format(tracker->earlier_unmatched + tracker->unmatched).text,
            count_format(tracker->earlier_switches + tracker->switches).text);
    else if (!usable)
        buffer_append_text(out, "cpu_percent is not known: it needs context switches, from the "
                                "kernel group 'cswitch', or all of a process's regular samples");
    else if (!share->has_counted)
        buffer_append_text(out,
                           "cpu_percent has counted nothing, since no context switch is selected");
}

static bool groups_by_file(const struct query *query)
{
    for (size_t i = 0; i < query->by_count; i++)
        if (query->by[i].term.operand == OPERAND_FILE || query->by[i].term.operand == OPERAND_HOST)
            return true;
    return false;
}

void cpu_share_warn(const struct cpu_share *share, warning_taker *take, void *context)
{
    struct buffer text = {0};
    describe_problem(&text, share);
    if (text.size)
        take(context, "cpu_percent", buffer_text(&text));
    buffer_release(&text);
    if (share->lacked_edges)
        take(context, NULL,
             "cpu_percent cannot be known outside the first and last switch or sample of a trace "
             "that has only some processes; choose a window between those");
    if (share->tracker.source_count > 1 && !groups_by_file(share->groups->query))
        take(context, NULL,
             "the files are separate traces, so a row's cpu_percent is its average over those in "
             "which it ran; group by 'file' too, to keep them apart");
}
