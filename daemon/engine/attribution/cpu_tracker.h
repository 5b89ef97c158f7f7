/* Works out from context switches, or else from samples, who ran on each processor and for how
 * long. The report, `stats`, `top`, the dashboard and the Perfetto export all use it, so they
 * agree. docs/attribution.md has the rules. One thread at a time.
 *
 *     struct cpu_tracker tracker = {on_slice};
 *     for each span:
 *         cpu_tracker_add_gap, if it has a gap
 *         cpu_tracker_switch or cpu_tracker_sample for those events, cpu_tracker_note for others
 *     cpu_tracker_finish(&tracker);
 *     cpu_period_percent(cpu_tracker_period(&tracker, source, NEVER_NS), cpu_ns, samples)
 *
 * A slice is one thread's uninterrupted time on a processor. Times are the caller's, on any one
 * scale. Give every event of the trace with its true time, and to count only a part of the trace,
 * measure each slice with cpu_tracker_overlap_ns. */
#pragma once
#include "daemon/engine/attribution/sample_rate.h"
#include "daemon/engine/time_window.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/table.h"

/* Of all sources. The events of any more are not counted. */
#define CPU_TRACKER_MAX_CPUS 65536
#define CPU_TRACKER_MAX_SOURCES 4096

#define CPU_TRACKER_GAPS 16 /* the latest, since the gaps of several processors can overlap */

/* What a source's CPU figures are made from, and the time that they are shares of. */
struct cpu_period {
    enum cpu_basis { CPU_UNKNOWN, CPU_FROM_SWITCHES, CPU_FROM_SAMPLES } basis;
    int64_t ns;          /* from its first switch or sample to its end, less its gaps */
    double sample_ns;    /* what a sample stands for, with CPU_FROM_SAMPLES */
    bool lacks_switches; /* too many to be reliable */
    bool lacks_edges;    /* a filter may have made `ns` too short, so no share of it is known */
};

/* One trace, or one run of a session. */
struct tracked_source {
    uint64_t id;
    unsigned omits; /* bits of enum omitted */
    bool has_switches;
    size_t processors;        /* that have had a switch or a sample */
    struct cpu_period period; /* for the caller */

    bool has_begun;
    bool is_stopping;   /* its closing rundown has begun */
    bool is_in_rundown; /* a closing rundown or a description has come since its last switch or
                           sample */
    int64_t first_ns, last_cpu_ns, last_event_ns;
    int64_t lost_from_ns, lost_until_ns; /* the latest gap, with those that overlap it */
    int64_t earlier_lost_ns;             /* of the period, in the gaps before that */
    uint64_t switches, unmatched;
    struct sample_rate *sample_rate; /* or NULL */
    struct tracked_cpu *cpus;
};

/* One processor of one source. */
struct tracked_cpu {
    uint64_t source;
    uint16_t number;
    bool is_running; /* false: it is not known what runs, or a view hides it */
    uint32_t tid;
    int64_t since_ns; /* from when the running slice is yet to be charged */
    uint64_t switches, unmatched;
    struct tracked_source *tracked_source;
    void *owner; /* for the caller: what the running slice is charged to */
    void *track; /* for the caller: kept from one slice to the next */

    bool has_had_slice;
    int64_t began_ns; /* of the running slice */
    int64_t sampled_ns;
    uint32_t sampled_tid, samples_in_a_row;
    struct tracked_cpu *next; /* of its source */
};

/* Set `on_slice` and any of the options, and zero the rest. */
struct cpu_tracker {
    /* Called when the running slice of `cpu` ends, at `until_ns`. If `is_known` is false, the
     * slice's length is unknown or it lies in a gap, and `until_ns` is its start. */
    void (*on_slice)(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                     bool is_known);
    struct cpu_tracker_options {
        bool is_one_source;  /* the events are of one session, in however many runs */
        bool counts_in_gaps; /* for a timeline, which shows the gaps beside the slices */
        /* Switches are used until a quarter are unmatched, as a lower limit. A short window of a
         * session on Linux would otherwise seldom have a figure. */
        bool is_lenient;
    } options;

    uint64_t switches;
    uint64_t unmatched; /* switches whose outgoing thread is not the one last switched in */
    uint64_t earlier_switches, earlier_unmatched; /* before cpu_tracker_clear_counts */
    bool has_hidden; /* an access rule has hidden one thread of some switch */
    struct tracked_source **sources;
    size_t source_count;

    bool is_live, has_period;
    struct time_window period;
    struct tracked_gap {
        uint64_t source; /* 0: any */
        int64_t from_ns, until_ns;
        bool is_placed;
    } gaps[CPU_TRACKER_GAPS];
    size_t gap_count; /* ever */
    size_t source_capacity;
    struct table cpus, sources_by_id;
    struct arena arena;
};

void cpu_tracker_release(struct cpu_tracker *tracker); /* leaves it empty and usable */

/* ---- Events ---- */

/* Ends the slice on the processor of a TOPIC_SWITCH event, and begins the next. The caller then
 * sets the `owner` of `*cpu`, unless `*cpu` is NULL because there are too many processors. False:
 * out of memory. */
bool cpu_tracker_switch(struct cpu_tracker *tracker, const struct event *event, int64_t ns,
                        struct tracked_cpu **cpu);

struct tracked_sample {
    struct tracked_source *source; /* NULL if the sample does not count, as in a gap */
    /* If samples show that their thread runs where none was known to, the processor on which its
     * slice has now begun. The caller sets its `owner`. Otherwise NULL. */
    struct tracked_cpu *begun;
};

/* For a CATEGORY_SAMPLE event. False: out of memory. */
bool cpu_tracker_sample(struct cpu_tracker *tracker, const struct event *event, int64_t ns,
                        struct tracked_sample *sample);

/* For any other event, which shows that its trace goes on. It needs only those that the next
 * function picks. */
void cpu_tracker_note(struct cpu_tracker *tracker, const struct event *event, int64_t ns);

static inline bool cpu_tracker_is_rundown(const struct event *event)
{
    return event->schema->meaning.traits & TRAIT_DESCRIBES ||
           event->schema->meaning.action == ACTION_STILL_EXISTS;
}

/* `end` is just past the last of the events that `event` is among. */
static inline bool cpu_tracker_wants(const struct event *event, const struct event *end)
{
    return event + 1 == end || event[1].origin != event->origin ||
           cpu_tracker_is_rundown(event + 1) || cpu_tracker_is_rundown(event);
}

/* Begins a slice of the event's own thread on its processor, where it is not known what runs.
 * Returns as cpu_tracker_switch gives `*cpu`, or NULL. */
struct tracked_cpu *cpu_tracker_assume(struct cpu_tracker *tracker, const struct event *event,
                                       int64_t ns);

/* Call it for the gap of `batch`, with the gap's times. It ends the running slices of the batch's
 * sources, or with a NULL `batch` of all, and nothing more is charged until the gap ends. */
void cpu_tracker_add_gap(struct cpu_tracker *tracker, const struct batch *batch, int64_t from_ns,
                         int64_t until_ns);

/* Call it at the end of a trace, to end the running slices. */
void cpu_tracker_finish(struct cpu_tracker *tracker);

/* ---- Live streams ---- */

/* Says that the one source is known from `ns` on, and not only from its first switch or sample. */
void cpu_tracker_begin_live(struct cpu_tracker *tracker, int64_t ns);

/* For a stream that is complete up to `ns`: ends each running slice there, and begins another of
 * the same thread. Otherwise a thread that never leaves its processor would never be charged. */
void cpu_tracker_advance(struct cpu_tracker *tracker, int64_t ns);

/* Counts the switches, and so judges how reliable they are, from now on. */
void cpu_tracker_clear_counts(struct cpu_tracker *tracker);

/* ---- Results ---- */

/* The processor that an event happened on, if it has had a slice; or NULL. */
struct tracked_cpu *cpu_tracker_find(const struct cpu_tracker *tracker, const struct event *event);
/* By the `source` of an origin; or NULL. */
struct tracked_source *cpu_tracker_source(const struct cpu_tracker *tracker, uint64_t id);

/* Iterates over the processors whose running thread is known. Start with `*position` at 0. */
struct tracked_cpu *cpu_tracker_next_running(const struct cpu_tracker *tracker, size_t *position);

/* Whether the running slice has lasted long, by `ns`, and within a gap. Its processor's records may
 * have ended, as in a file that is cut off. */
bool cpu_tracker_may_have_ended(const struct cpu_tracker *tracker, const struct tracked_cpu *cpu,
                                int64_t ns);

/* Limits what the next three measure, from now on. Until it is called, they measure all time. */
void cpu_tracker_set_period(struct cpu_tracker *tracker, struct time_window period);
uint64_t cpu_tracker_overlap_ns(const struct cpu_tracker *tracker, int64_t from_ns,
                                int64_t until_ns);
/* `reached_ns` is how far the source is known to go on, or NEVER_NS for up to its last event. */
int64_t cpu_source_end_ns(const struct tracked_source *source, int64_t reached_ns);
struct cpu_period cpu_tracker_period(const struct cpu_tracker *tracker,
                                     const struct tracked_source *source, int64_t reached_ns);

/* Whether the source is a file or a replay of only some processes. That does not show whether its
 * trace ran before their first switch or sample, or after their last. */
bool cpu_tracker_lacks_edges(const struct cpu_tracker *tracker,
                             const struct tracked_source *source);

/* The CPU time of what had that much time in slices and that many samples, whichever the period
 * goes by; 0 if it goes by neither. */
static inline double cpu_period_time_ns(struct cpu_period period, uint64_t cpu_ns, uint64_t samples)
{
    return period.basis == CPU_FROM_SWITCHES ? (double)cpu_ns : (double)samples * period.sample_ns;
}

/* The same as a percentage, where 100 is one processor. Negative if it is not known. */
static inline double cpu_period_percent(struct cpu_period period, uint64_t cpu_ns, uint64_t samples)
{
    return period.basis == CPU_UNKNOWN || !period.ns || period.lacks_edges
               ? -1
               : 100 * cpu_period_time_ns(period, cpu_ns, samples) / (double)period.ns;
}

/* False if a filter has removed some of a source's switches, or if so many are missing, in all or
 * on one processor, that the totals are meaningless: most slices are then left out, and some of the
 * rest span switches that were not seen. */
bool cpu_tracker_is_reliable(const struct cpu_tracker *tracker);
/* Appends the sentence that says why not. */
void cpu_tracker_explain(struct buffer *out, const struct cpu_tracker *tracker);
