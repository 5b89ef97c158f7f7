#include "clients/etwctl/dashboard/sources/cpu_index.h"

#include "clients/c/typed.h"
#include "proto/common/base/buffer.h"

#define SERIES_FIRST_CAPACITY 256

/* ---- Series ---- */

static void series_release(struct owner_series *series)
{
    free(series->utc_ns);
    free(series->owners);
}

/* Not array_reserve, which would touch all the new room. False: out of memory. */
static bool series_grow(struct owner_series *series)
{
    size_t count = series->end - series->first;
    if (series->first) {
        memmove(series->utc_ns, series->utc_ns + series->first, count * sizeof *series->utc_ns);
        memmove(series->owners, series->owners + series->first, count * sizeof *series->owners);
    }
    series->first = 0;
    series->end = count;
    size_t capacity = MAX(count + count / 2, SERIES_FIRST_CAPACITY);
    series->capacity = MIN(series->capacity, capacity);
    int64_t *times = realloc(series->utc_ns, capacity * sizeof *times);
    series->utc_ns = times ? times : series->utc_ns;
    uint32_t *owners = realloc(series->owners, capacity * sizeof *owners);
    series->owners = owners ? owners : series->owners;
    series->capacity = times && owners ? capacity : series->capacity;
    return times && owners;
}

static int64_t series_last_ns(const struct owner_series *series)
{
    return series->end > series->first ? series->utc_ns[series->end - 1] : INT64_MIN;
}

static void series_append(struct cpu_index *index, struct owner_series *series, int64_t utc_ns,
                          uint32_t owner)
{
    if (UNLIKELY(series->end == series->capacity) && !series_grow(series)) {
        index->lacks_memory = true;
        return;
    }
    series->utc_ns[series->end] = MAX(utc_ns, series_last_ns(series));
    series->owners[series->end++] = owner;
    index->entry_count++;
}

static void series_insert(struct cpu_index *index, struct owner_series *series, int64_t utc_ns,
                          uint32_t owner)
{
    series_append(index, series, utc_ns, owner);
    if (index->lacks_memory)
        return;
    size_t at = owner_series_find(series, utc_ns), later = series->end - 1 - at;
    memmove(series->utc_ns + at + 1, series->utc_ns + at, later * sizeof *series->utc_ns);
    memmove(series->owners + at + 1, series->owners + at, later * sizeof *series->owners);
    series->utc_ns[at] = utc_ns;
    series->owners[at] = owner;
}

size_t owner_series_find(const struct owner_series *series, int64_t utc_ns)
{
    size_t low = series->first;
    for (size_t high = series->end; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (series->utc_ns[middle] < utc_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void series_forget(struct cpu_index *index, struct owner_series *series, size_t first)
{
    index->entry_count -= first - series->first;
    series->first = first;
}

/* ---- Slices ---- */

/* A processor's track goes on through a session's runs, and through files that follow each other.
 * It gets another if two traces of it overlap. NULL: there are too many, or no memory. */
static struct indexed_track *find_track(struct cpu_index *index, struct tracked_cpu *cpu)
{
    size_t *position = cpu->track;
    if (LIKELY(position && index->tracks[*position].source == cpu->source))
        return &index->tracks[*position];
    size_t i = 0;
    while (i < index->track_count && (index->tracks[i].cpu != cpu->number ||
                                      series_last_ns(&index->tracks[i].slices) >
                                          time_window_clamp(index->window, cpu->since_ns)))
        i++;
    if (i == CPU_INDEX_MAX_TRACKS)
        return NULL;
    if (!position)
        cpu->track = position = arena_alloc(&index->arena, sizeof *position);
    if (!position ||
        !array_reserve(&index->tracks, &index->track_capacity, i + 1, sizeof *index->tracks)) {
        index->lacks_memory = true;
        cpu->track = NULL;
        return NULL;
    }
    index->track_count = MAX(index->track_count, i + 1);
    index->tracks[i].cpu = cpu->number;
    index->tracks[i].source = cpu->source;
    return &index->tracks[*position = i];
}

/* A trace's last slices end when all the files have been read, and by then a later file may have
 * gone on in their track. False: that is not so, or the later file has that time too. */
static bool insert_late_slice(struct cpu_index *index, const struct tracked_cpu *cpu,
                              int64_t since_ns, int64_t until_ns, uint32_t owner)
{
    const size_t *position = cpu->track;
    if (LIKELY(position && index->tracks[*position].source == cpu->source))
        return false;
    for (size_t i = 0; i < index->track_count; i++) {
        struct owner_series *slices = &index->tracks[i].slices;
        if (index->tracks[i].cpu != cpu->number)
            continue;
        if (until_ns <= since_ns) /* it needs no track of its own */
            return true;
        size_t next = owner_series_find(slices, since_ns + 1);
        bool is_first = next == slices->first;
        if (next == slices->end || slices->utc_ns[next] < until_ns ||
            (!is_first && slices->owners[next - 1] != OWNER_UNKNOWN))
            continue;
        bool leaves_time = slices->utc_ns[next] > until_ns;
        if (!is_first && slices->utc_ns[next - 1] == since_ns)
            slices->owners[next - 1] = owner;
        else
            series_insert(index, slices, since_ns, owner);
        if (leaves_time)
            series_insert(index, slices, until_ns, OWNER_UNKNOWN);
        return true;
    }
    return false;
}

static void add_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                      bool is_known)
{
    struct cpu_index *index = CONTAINER(tracker, struct cpu_index, tracker);
    const struct indexed_thread *thread = cpu->owner;
    int64_t since_ns = time_window_clamp(index->window, cpu->since_ns);
    until_ns = time_window_clamp(index->window, until_ns);
    if (!thread ||
        insert_late_slice(index, cpu, since_ns, until_ns, is_known ? thread->owner : OWNER_UNKNOWN))
        return;
    struct indexed_track *track = find_track(index, cpu);
    if (!track || !is_known || until_ns <= MAX(since_ns, series_last_ns(&track->slices)))
        return;
    struct owner_series *slices = &track->slices;
    uint32_t owner = thread->owner;
    if (series_last_ns(slices) < since_ns) {
        series_append(index, slices, since_ns, owner);
    } else if (slices->end - slices->first > 1 && slices->owners[slices->end - 2] == owner) {
        slices->utc_ns[slices->end - 1] = until_ns;
        return;
    } else if (slices->end > slices->first) {
        slices->owners[slices->end - 1] = owner;
    }
    series_append(index, slices, until_ns, OWNER_UNKNOWN);
}

void cpu_index_init(struct cpu_index *index, struct time_window window, bool is_session)
{
    *index = (struct cpu_index){
        {add_slice, {.is_one_source = is_session, .is_lenient = is_session}}, window};
}

void cpu_index_release(struct cpu_index *index)
{
    cpu_tracker_release(&index->tracker);
    process_list_release(&index->processes);
    free(index->threads);
    for (size_t i = 0; i < index->track_count; i++)
        series_release(&index->tracks[i].slices);
    free(index->tracks);
    series_release(&index->samples);
    free(index->losses);
    table_release(&index->by_tid);
    arena_release(&index->arena);
}

size_t cpu_index_bytes(const struct cpu_index *index)
{
    return index->entry_count * (sizeof(int64_t) + sizeof(uint32_t)) + index->arena.bytes +
           index->processes.arena.bytes + index->by_tid.capacity * sizeof(struct table_slot);
}

/* ---- Events ---- */

/* NULL: out of memory. */
static struct indexed_thread *thread_of(struct cpu_index *index, const struct process_row *process,
                                        uint32_t tid)
{
    uint64_t key = (uint64_t)process->index << 32 | tid;
    struct indexed_thread *thread = table_get(&index->by_tid, key);
    if (LIKELY(thread))
        return thread;
    if (index->thread_count >= CPU_INDEX_MAX_THREADS && tid != ID_UNKNOWN)
        return thread_of(index, process, ID_UNKNOWN);
    struct indexed_thread model = {process, tid, (uint32_t)cpu_index_owners(index)};
    thread = arena_copy(&index->arena, &model, sizeof model);
    if (!thread ||
        !array_reserve(&index->threads, &index->thread_capacity, index->thread_count + 1,
                       sizeof *index->threads) ||
        !table_put(&index->by_tid, key, thread))
        return NULL;
    return index->threads[index->thread_count++] = thread;
}

static struct indexed_thread *subject_of(struct cpu_index *index, const struct event *event)
{
    const struct process_row *process =
        process_list_find(&index->processes, event->origin, event->pid, event->process);
    return process ? thread_of(index, process, event->tid < ID_HIDDEN ? event->tid : ID_UNKNOWN)
                   : NULL;
}

static bool name_thread(struct cpu_index *index, const struct event *event)
{
    const struct blob *name = text_at(event, event->schema->meaning.name);
    if (!name)
        return true;
    struct indexed_thread *thread = subject_of(index, event);
    if (!thread || thread->tid == ID_UNKNOWN ||
        (thread->name && strcmp(thread->name, name->data) == 0))
        return thread != NULL;
    return (thread->name = keep_cut(&index->arena, name->data, REPORT_NAME_BYTES)) != NULL;
}

static bool add_switch(struct cpu_index *index, const struct event *event, int64_t utc_ns)
{
    struct tracked_cpu *cpu;
    return cpu_tracker_switch(&index->tracker, event, utc_ns, &cpu) &&
           (!cpu || (cpu->owner = subject_of(index, event)));
}

static bool add_sample(struct cpu_index *index, const struct event *event, int64_t utc_ns)
{
    struct indexed_thread *thread = subject_of(index, event);
    struct tracked_sample sample;
    if (!cpu_tracker_sample(&index->tracker, event, utc_ns, &sample))
        return false;
    if (sample.begun)
        sample.begun->owner = thread;
    if (thread && time_window_holds(index->window, utc_ns))
        series_append(index, &index->samples, utc_ns,
                      thread->owner | (sample.source ? 0 : SAMPLE_IN_GAP));
    return thread != NULL;
}

static bool add_event(struct cpu_index *index, const struct event *event,
                      const struct timebase *clock)
{
    const struct meaning *meaning = &event->schema->meaning;
    if (meaning->category == CATEGORY_SWITCH)
        return add_switch(index, event, timebase_utc_ns(clock, event->ticks));
    if (meaning->category == CATEGORY_SAMPLE)
        return add_sample(index, event, timebase_utc_ns(clock, event->ticks));
    if (meaning->topic == TOPIC_THREAD || meaning->topic == TOPIC_THREAD_NAME)
        return name_thread(index, event);
    if (meaning->category == CATEGORY_IMAGE)
        process_list_rename(&index->processes, event);
    if (meaning->category != CATEGORY_PROCESS)
        return true;
    struct analysed_event seen = {event, meaning, .utc_ns = timebase_utc_ns(clock, event->ticks)};
    typed_fill(event, &seen.typed);
    return process_list_note(&index->processes, &seen);
}

/* Keeps each source's latest loss, if the tracker then goes on to another. */
static bool add_gap(struct cpu_index *index, const struct event_span *span)
{
    struct cpu_tracker *tracker = &index->tracker;
    const struct timebase *clock = &span->batch->timebase;
    size_t count = tracker->source_count;
    if (!array_reserve(&index->losses, &index->loss_capacity, index->loss_count + count + 1,
                       sizeof *index->losses))
        return false;
    struct lost_time *before = index->losses + index->loss_count;
    for (size_t i = 0; i < count; i++)
        before[i] = (struct lost_time){tracker->sources[i], tracker->sources[i]->lost_from_ns,
                                       tracker->sources[i]->lost_until_ns};
    cpu_tracker_add_gap(tracker, span->batch, timebase_utc_ns(clock, span->gap->from_ticks),
                        timebase_utc_ns(clock, span->gap->until_ticks));
    for (size_t i = 0; i < count; i++)
        if (before[i].from_utc_ns != before[i].source->lost_from_ns)
            index->losses[index->loss_count++] = before[i];
    return true;
}

bool cpu_index_add(struct cpu_index *index, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    if (span->gap && !add_gap(index, span))
        return false;
    if (span->count && clock->is_live && index->tracker.options.is_one_source &&
        !span->batch->is_state)
        cpu_tracker_begin_live(&index->tracker, timebase_utc_ns(clock, span->events->ticks));
    const struct event *end = span->events + span->count;
    for (const struct event *event = span->events; event < end; event++) {
        if (!add_event(index, event, clock))
            return false;
        if (cpu_tracker_wants(event, end))
            cpu_tracker_note(&index->tracker, event, timebase_utc_ns(clock, event->ticks));
    }
    if (index->view_omits && index->tracker.source_count)
        index->tracker.sources[0]->omits |= index->view_omits;
    return !index->lacks_memory;
}

bool cpu_index_advance(struct cpu_index *index, int64_t utc_ns)
{
    cpu_tracker_advance(&index->tracker, utc_ns);
    return !index->lacks_memory;
}

void cpu_index_forget_before(struct cpu_index *index, int64_t utc_ns)
{
    index->window.from_utc_ns = MAX(index->window.from_utc_ns, utc_ns);
    size_t old = 0;
    while (old < index->loss_count && index->losses[old].until_utc_ns < utc_ns)
        old++;
    index->loss_count -= old;
    if (old)
        memmove(index->losses, index->losses + old, index->loss_count * sizeof *index->losses);
    series_forget(index, &index->samples, owner_series_find(&index->samples, utc_ns));
    for (size_t i = 0; i < index->track_count; i++) {
        struct owner_series *slices = &index->tracks[i].slices;
        size_t next = owner_series_find(slices, utc_ns);
        if (next > slices->first) /* the slice before it reaches that time */
            series_forget(index, slices, next - 1);
    }
}

/* It asks a copy of the tracker, as that would be if the window had been its period all along. */
struct cpu_period cpu_index_period(const struct cpu_index *index, uint64_t source,
                                   struct time_window window)
{
    const struct tracked_source *found = cpu_tracker_source(&index->tracker, source);
    if (!found)
        return (struct cpu_period){CPU_UNKNOWN};
    struct cpu_tracker tracker = index->tracker;
    struct tracked_source own = *found, *only = &own;
    tracker.sources = &only;
    tracker.source_count = 1;
    window.from_utc_ns = MAX(window.from_utc_ns, index->window.from_utc_ns);
    cpu_tracker_set_period(&tracker, window);
    for (size_t i = 0; i < index->loss_count; i++)
        if (index->losses[i].source == found)
            own.earlier_lost_ns =
                ticks_add(own.earlier_lost_ns,
                          (int64_t)cpu_tracker_overlap_ns(&tracker, index->losses[i].from_utc_ns,
                                                          index->losses[i].until_utc_ns));
    return cpu_tracker_period(&tracker, &own, NEVER_NS);
}
