#include "clients/analysis/extent.h"

#include "clients/analysis/parts.h"

#define CLOSE_NS NS_PER_S

static bool describes(const struct event *event)
{
    return event->schema->meaning.traits & TRAIT_DESCRIBES;
}

static struct source_extent *find(struct event_extent *extent, uint64_t source, int64_t utc_ns)
{
    if (LIKELY(extent->count && extent->sources[extent->latest].source == source))
        return &extent->sources[extent->latest];
    size_t at = 0;
    while (at < extent->count && extent->sources[at].source != source)
        at++;
    if (at == extent->count && at < EXTENT_MAX_SOURCES)
        extent->sources[extent->count++] =
            (struct source_extent){source, false, utc_ns, utc_ns, utc_ns};
    extent->latest = MIN(at, EXTENT_MAX_SOURCES - 1);
    return &extent->sources[extent->latest];
}

static void add_event(struct event_extent *extent, const struct event *event, int64_t utc_ns)
{
    struct source_extent *own = find(extent, event->origin ? event->origin->source : 0, utc_ns);
    bool is_apart = ns_between(own->until_utc_ns, utc_ns) > CLOSE_NS;
    if (own->has_activity && describes(event) && (is_apart || utc_ns < own->from_utc_ns))
        return;
    if (is_apart)
        own->run_utc_ns = utc_ns;
    if (!own->has_activity && !describes(event)) {
        own->has_activity = true;
        own->from_utc_ns = own->run_utc_ns;
    }
    own->from_utc_ns = MIN(own->from_utc_ns, utc_ns);
    own->until_utc_ns = MAX(own->until_utc_ns, utc_ns);
}

static bool are_alike(const struct event *a, const struct event *b)
{
    return a->origin == b->origin && !describes(a) && !describes(b);
}

void extent_add(struct event_extent *extent, const struct event_span *span)
{
    for (size_t i = 0; i < span->count; i++) {
        const struct event *event = &span->events[i];
        if (!i || i + 1 == span->count || !are_alike(event - 1, event) ||
            !are_alike(event, event + 1))
            add_event(extent, event, timebase_utc_ns(&span->batch->timebase, event->ticks));
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct time_window *a = left, *b = right;
    return (a->from_utc_ns > b->from_utc_ns) - (a->from_utc_ns < b->from_utc_ns);
}

struct covered_time extent_measure(const struct event_extent *extent, struct time_window window)
{
    struct time_window parts[EXTENT_MAX_SOURCES];
    size_t count = 0;
    for (const struct source_extent *own = extent->sources; own < extent->sources + extent->count;
         own++)
        if (time_window_touches(window, own->from_utc_ns, own->until_utc_ns))
            parts[count++] = (struct time_window){time_window_clamp(window, own->from_utc_ns),
                                                  time_window_clamp(window, own->until_utc_ns)};
    qsort(parts, count, sizeof *parts, compare_starts);
    struct covered_time covered = {0};
    for (size_t i = 0; i < count; i++) {
        if (!i)
            covered.from_utc_ns = covered.until_utc_ns = parts->from_utc_ns;
        covered.parts += !i || parts[i].from_utc_ns > covered.until_utc_ns;
        add_to(&covered.ns,
               ns_between(MAX(parts[i].from_utc_ns, covered.until_utc_ns), parts[i].until_utc_ns));
        covered.until_utc_ns = MAX(covered.until_utc_ns, parts[i].until_utc_ns);
    }
    return covered;
}
