#include "clients/etwctl/dashboard/sources/viewed_source.h"

#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#define DEFINITIONS_SHARE 16 /* of a source's room, at which its store begins new ones */
#define CPU_NAMES_MAX_BYTES (16 * MIB)
#define OUTAGE_SHOWN_NS (10 * NS_PER_S) /* more would push what came before it out of sight */
#define EXACT_IN_JAVASCRIPT ((UINT64_C(1) << 53) - 1)

static size_t max_bytes(bool is_session)
{
    return is_session ? SESSION_SOURCE_MAX_BYTES : TRACE_SOURCE_MAX_BYTES;
}

struct viewed_source *viewed_source_create(const char *name, bool is_session,
                                           struct time_window window)
{
    struct viewed_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    copy_cut(source->name, sizeof source->name, name);
    source->id = (uint64_t)clock_utc_ns() & EXACT_IN_JAVASCRIPT;
    source->is_session = is_session;
    source->window = window;
    source->holders = 1;
    source->store = event_store_create(max_bytes(is_session) / DEFINITIONS_SHARE);
    cpu_index_init(&source->cpu, window, is_session);
    source->missing = missing_create(window);
    source->kept_utc_ns = source->reached_utc_ns = INT64_MIN;
    source->is_reading = true;
    if (source->store && source->missing)
        return source;
    viewed_source_drop(source);
    return NULL;
}

struct viewed_source *viewed_source_hold(struct viewed_source *source)
{
    atomic_fetch_add(&source->holders, 1);
    return source;
}

void viewed_source_drop(struct viewed_source *source)
{
    if (!source || atomic_fetch_sub(&source->holders, 1) > 1)
        return;
    event_store_destroy(source->store);
    cpu_index_release(&source->cpu);
    missing_destroy(source->missing);
    free(source);
}

void viewed_source_add_file(struct viewed_source *source, const struct trace_facts *facts)
{
    mutex_lock(&source->mutex);
    if (!missing_add_file(source->missing, facts))
        fail_no_memory(&source->failure);
    mutex_unlock(&source->mutex);
}

void viewed_source_add_trace(struct viewed_source *source, struct etwd_trace *trace)
{
    struct omission view = {0};
    mutex_lock(&source->mutex);
    if (trace_view_of(trace, 0, &view) && view.kind == OMISSION_VIEW)
        source->cpu.view_omits |= view.omits;
    if (!missing_add_trace(source->missing, trace))
        fail_no_memory(&source->failure);
    mutex_unlock(&source->mutex);
}

static bool is_full(const struct viewed_source *source)
{
    return event_store_count(source->store) > STORE_MAX_CHUNKS ||
           event_store_bytes(source->store) + cpu_index_bytes(&source->cpu) >
               max_bytes(source->is_session);
}

/* A session that runs for long sees ever more processes and threads. */
static void make_room_in_session(struct viewed_source *source)
{
    if (source->cpu.processes.other || source->cpu.arena.bytes > CPU_NAMES_MAX_BYTES) {
        unsigned view_omits = source->cpu.view_omits;
        cpu_index_release(&source->cpu);
        cpu_index_init(&source->cpu, source->window, true);
        source->cpu.view_omits = view_omits;
    }
    while (is_full(source) && event_store_count(source->store) > 1) {
        event_store_drop_oldest(source->store);
        int64_t from_utc_ns = event_store_summary(source->store, 0)->from_utc_ns;
        source->kept_utc_ns = MAX(source->kept_utc_ns, from_utc_ns);
        cpu_index_forget_before(&source->cpu, from_utc_ns);
    }
}

/* What is before the window is kept while there is room, for the spans that begin there. */
static bool make_room_in_trace(struct viewed_source *source, struct error *err)
{
    while (is_full(source) && event_store_count(source->store) > 1 &&
           event_store_summary(source->store, 0)->until_utc_ns < source->window.from_utc_ns)
        event_store_drop_oldest(source->store);
    return !is_full(source) ||
           fail(err, STATUS_RESOURCE_EXHAUSTED,
                "the trace needs more than %s, so only its first part is shown; choose a part "
                "with --from and --until",
                size_format(TRACE_SOURCE_MAX_BYTES).text);
}

static bool add(struct viewed_source *source, const struct event_span *span, struct error *err)
{
    struct event_span rows = *span;
    rows.count = span->batch->is_state ? 0 : span->count; /* the state only gives names */
    if (!cpu_index_add(&source->cpu, span) || !missing_add(source->missing, &rows))
        return fail_no_memory(err);
    if (!event_store_add(source->store, &rows, err))
        return false;
    extent_add(&source->extent, &rows);
    source->version++;
    if (source->is_session)
        make_room_in_session(source);
    return source->is_session || make_room_in_trace(source, err);
}

void viewed_source_add(struct viewed_source *source, const struct event_span *span)
{
    mutex_lock(&source->mutex);
    if (!source->failure.status)
        add(source, span, &source->failure);
    mutex_unlock(&source->mutex);
}

void viewed_source_publish(struct viewed_source *source, int64_t reached_utc_ns)
{
    mutex_lock(&source->mutex);
    struct error err;
    bool ok = event_store_seal(source->store, &err);
    if (ok && reached_utc_ns != INT64_MIN && source->extent.count) {
        source->reached_utc_ns = reached_utc_ns;
        ok = cpu_index_advance(&source->cpu, reached_utc_ns) || fail_no_memory(&err);
    }
    if (!ok && !source->failure.status)
        source->failure = err;
    source->version++;
    mutex_unlock(&source->mutex);
}

void viewed_source_set_state(struct viewed_source *source, bool is_reading,
                             const struct error *failure)
{
    mutex_lock(&source->mutex);
    source->is_reading = is_reading;
    if (!is_reading && !source->is_session)
        cpu_tracker_finish(&source->cpu.tracker);
    if (failure)
        source->failure = *failure;
    else if (is_reading)
        source->failure.status = STATUS_OK;
    if (source->is_session && source->failure.status == STATUS_UNAVAILABLE && !source->outage_ns)
        source->outage_ns = clock_now_ns();
    source->outage_ns = is_reading ? 0 : source->outage_ns;
    source->version++;
    mutex_unlock(&source->mutex);
}

void viewed_source_set_notice(struct viewed_source *source, const char *text)
{
    mutex_lock(&source->mutex);
    error_set(&source->notice, STATUS_OK, "%s", text);
    mutex_unlock(&source->mutex);
}

/* Where missing switches leave a lower limit, the CPU screen says that instead. */
void viewed_source_write_missing(struct viewed_source *source, struct json *json)
{
    const struct cpu_index *cpu = &source->cpu;
    bool has_figures =
        source->is_session && cpu_index_period(cpu, 0, ALL_TIME).basis == CPU_FROM_SWITCHES;
    json->out->failed |= !missing_check_switches(
        source->missing, has_figures ? &(struct cpu_tracker){0} : &cpu->tracker);
    missing_write(json, source->missing);
}

struct time_window viewed_source_extent(const struct viewed_source *source)
{
    struct covered_time covered = extent_measure(&source->extent, source->window);
    if (!covered.parts)
        return (struct time_window){0, 0};
    int64_t until_utc_ns = MAX(ticks_add(covered.until_utc_ns, 1), source->reached_utc_ns);
    return (struct time_window){MAX(covered.from_utc_ns, source->kept_utc_ns),
                                time_window_clamp(source->window, until_utc_ns)};
}

struct time_window viewed_source_shown(const struct viewed_source *source)
{
    struct time_window shown = viewed_source_extent(source);
    if (source->outage_ns && !time_window_is_empty(shown))
        shown.until_utc_ns =
            ticks_add(shown.until_utc_ns, MIN(clock_now_ns() - source->outage_ns, OUTAGE_SHOWN_NS));
    return shown;
}

bool viewed_source_load(struct viewed_source *source, const struct chunk_summary *summary,
                        struct loaded_chunk *chunk, struct error *err)
{
    mutex_lock(&source->mutex);
    size_t index = event_store_find(source->store, summary->first_row);
    bool is_kept = index < event_store_count(source->store) &&
                   event_store_summary(source->store, index)->first_row == summary->first_row;
    chunk->batch = NULL;
    bool ok = !is_kept || event_store_load(source->store, index, chunk, err);
    mutex_unlock(&source->mutex);
    return ok;
}
