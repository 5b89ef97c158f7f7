#include "daemon/engine/files/recording_source.h"

#include "daemon/engine/attribution/backfill.h"
#include "daemon/engine/attribution/state_tracker.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/path.h"
#include "proto/event/event_copy.h"
#include "proto/wire/frame_reader.h"

#include <stdlib.h>

/* Two timebases count as the same clock if they agree on UTC to within this. */
#define SAME_CLOCK_NS (10 * NS_PER_S)
#define MAX_SEEN_SOURCES 16 /* with more, a gap that names no origin is taken for any source's */

struct recording_source {
    struct file_source file;
    struct arena arena;
    const char **paths;
    size_t path_count;
    size_t position; /* among the sources that are merged */
    bool renames;
    struct file_progress *progress;

    struct schema_pool *pool;        /* zeroed until the first read */
    struct schema_pool own_pool;     /* of a replay */
    struct recording_reader *reader; /* or NULL, between files */
    size_t next_path;
    int64_t boot_utc_ns;
    struct backfill backfill;
    uint64_t reported_offset;
    struct origin seen[MAX_SEEN_SOURCES]; /* one for each source, without its file */
    size_t seen_count;                    /* one more than fit, once there are too many */

    /* For a replay. */
    struct batch *batch; /* the next, with the file's own times; NULL at the end */
    size_t played;       /* of its events */
    struct state_tracker tracker;
    struct error failure;
    int64_t shift_ticks;
    int64_t late_ticks;            /* the most that an event is behind an earlier one */
    int64_t watermark_limit_ticks; /* the limit that the last watermark was made from */
    struct timebase timebase;      /* of the last event, or else of the first */
    int64_t ticks;
};

static struct recording_source *from_source(struct source *source)
{
    return CONTAINER(source, struct recording_source, file.source);
}

/* ---- Clocks ---- */

static bool is_file_source_clock(const struct file_source *file, const struct timebase *base)
{
    int64_t stray = ticks_minus(timebase_utc_ns(&file->timebase, base->ticks), base->utc_ns);
    return base->frequency == file->timebase.frequency && llabs(stray) <= SAME_CLOCK_NS;
}

/* A recording can mix clocks. The source uses the first, and converts the others through UTC. */
static int64_t file_source_ticks(const struct file_source *file, const struct timebase *base,
                                 int64_t ticks)
{
    if (timebase_equal(base, &file->timebase) || is_file_source_clock(file, base))
        return ticks;
    int64_t ns = ticks_minus(timebase_utc_ns(base, ticks), file->timebase.utc_ns);
    return ticks_add(file->timebase.ticks, ns_to_ticks(ns, file->timebase.frequency));
}

/* Converts a live timebase to one whose times count from the start of the source. */
static void convert_live_timebase(const struct file_source *file, struct timebase *base)
{
    if (!base->is_live)
        return;
    int64_t ticks = ticks_minus(file_source_ticks(file, base, base->ticks), file->timebase.ticks);
    base->now_ns = ticks_to_ns(ticks, file->timebase.frequency);
    base->is_live = false;
}

/* ---- Reading ---- */

static void note_source(struct recording_source *self, const struct origin *origin)
{
    for (size_t i = 0; i < MIN(self->seen_count, MAX_SEEN_SOURCES); i++)
        if (self->seen[i].source == origin->source)
            return;
    if (self->seen_count < MAX_SEEN_SOURCES)
        self->seen[self->seen_count] = (struct origin){origin->source, origin->boot_utc_ns};
    self->seen_count = MIN(self->seen_count + 1, MAX_SEEN_SOURCES + 1);
}

/* A gap that names no origin, such as one of damage, is the recording's own. It touches the sources
 * that the recording has had so far, and not those of the files beside it. False: out of memory. */
static bool place_gap(struct recording_source *self, struct batch *batch, const char *name)
{
    struct origin *own = arena_alloc(&batch->arena, sizeof *own);
    if (!own)
        return false;
    *own = (struct origin){self->position + 1, self->boot_utc_ns,
                           arena_utf8(&batch->arena, name, strlen(name))};
    batch->gap_origin = own;
    if (batch->count || self->seen_count > MAX_SEEN_SOURCES)
        return own->file != NULL;
    batch->origin_count = MAX(self->seen_count, 1);
    batch->origins = self->seen_count
                         ? arena_copy(&batch->arena, self->seen, self->seen_count * sizeof *own)
                         : own;
    return own->file && batch->origins;
}

/* Fills in the batch's origins. Two recordings of one session get different source ids, because the
 * events between them are unknown. A live session's events name no file, so they get the
 * recording's name. False: out of memory. */
static bool complete_batch(struct recording_source *self, struct batch *batch)
{
    convert_live_timebase(&self->file, &batch->timebase);
    const int64_t series[] = {self->file.start_utc_ns, (int64_t)self->position};
    if (!backfill_apply(&self->backfill, batch, hash_bytes(series, sizeof series, 0)))
        return false;
    const char *name = path_name(self->paths[self->next_path - 1]);
    for (size_t i = 0; i < batch->origin_count; i++) {
        struct origin *origin = (struct origin *)&batch->origins[i]; /* not shared yet */
        if (self->position)
            origin->source = hash_bytes(&origin->source, sizeof origin->source, self->position) | 1;
        if (!origin->boot_utc_ns && batch->origin_count == 1)
            origin->boot_utc_ns = self->boot_utc_ns;
        if ((!origin->file || self->renames) &&
            !(origin->file = arena_utf8(&batch->arena, name, strlen(name))))
            return false;
        if (batch->count)
            note_source(self, origin);
    }
    return !batch->gap.stage || batch->gap_origin || place_gap(self, batch, name);
}

static enum source_result read_batch(struct recording_source *self, struct batch **batch,
                                     struct error *err)
{
    for (*batch = NULL; self->reader || self->next_path < self->path_count;) {
        if (!self->pool->catalog && !schema_pool_init(self->pool, err))
            return SOURCE_FAILED;
        if (!self->reader) {
            /* A merge has a batch of each file at once, and a replay's subscribers pay for each
             * batch. */
            size_t batch_events = self->pool == &self->own_pool ? BATCH_EVENTS : FRAME_PART_EVENTS;
            self->reader = recording_reader_open(self->paths[self->next_path++], self->pool,
                                                 batch_events, err);
            self->reported_offset = 0;
        }
        enum source_result result =
            self->reader ? recording_reader_next(self->reader, batch, err) : SOURCE_FAILED;
        if (result == SOURCE_BATCH && !complete_batch(self, *batch)) {
            batch_drop(*batch);
            *batch = NULL;
            fail_no_memory(err);
            return SOURCE_FAILED;
        }
        if (result != SOURCE_ENDED)
            return result;
        recording_reader_close(self->reader);
        self->reader = NULL;
    }
    return SOURCE_ENDED;
}

static enum source_result read_through(struct source *source, struct source_reading *reading,
                                       struct error *err)
{
    struct recording_source *self = from_source(source);
    *reading = (struct source_reading){.due_ns = NEVER_NS};
    enum source_result result = read_batch(self, &reading->batch, err);
    if (result != SOURCE_BATCH)
        return result;
    uint64_t offset = recording_reader_offset(self->reader);
    file_progress_add(self->progress, (double)offset - (double)self->reported_offset);
    self->reported_offset = offset;
    self->file.session = recording_reader_session(self->reader);
    return result;
}

/* ---- Replaying ---- */

/* Reads the next batch of events, passing any state batches before it to the tracker. */
static void advance(struct recording_source *self)
{
    self->played = 0;
    while (read_batch(self, &self->batch, &self->failure) == SOURCE_BATCH &&
           self->batch->is_state) {
        bool is_noted = state_tracker_note(&self->tracker, self->batch, self->batch->events,
                                           self->batch->count);
        batch_drop(self->batch);
        self->batch = NULL;
        if (!is_noted && !fail_no_memory(&self->failure))
            return;
    }
}

static int64_t shift_on(const struct recording_source *self, const struct timebase *base)
{
    uint64_t frequency = self->file.timebase.frequency;
    return base->frequency == frequency
               ? self->shift_ticks
               : ns_to_ticks(ticks_to_ns(self->shift_ticks, frequency), base->frequency);
}

static void start_again(struct file_source *file, int64_t shift_ticks)
{
    struct recording_source *self = from_source(&file->source);
    self->shift_ticks = ticks_add(self->shift_ticks, shift_ticks);
    self->next_path = 0;
    self->watermark_limit_ticks = INT64_MIN;
    self->timebase = file->timebase;
    self->ticks = ticks_add(file->first_ticks, self->shift_ticks);
    state_tracker_release(&self->tracker);
    advance(self);
}

/* The index just past the last event that is due by `until_ticks`. */
static size_t end_of_due(const struct recording_source *self, int64_t until_ticks)
{
    const struct batch *batch = self->batch;
    size_t end = until_ticks == INT64_MAX ? batch->count : self->played;
    while (end < batch->count && file_source_ticks(&self->file, &batch->timebase,
                                                   batch->events[end].ticks) <= until_ticks)
        end++;
    return end;
}

/* Copies the unplayed events up to `end`. The first part also gets the batch's gap and notice.
 * NULL: out of memory. */
static struct batch *copy_part(const struct recording_source *self, size_t end)
{
    const struct batch *whole = self->batch;
    struct batch *part = batch_create(whole->catalog, &whole->timebase, end - self->played);
    bool ok = part != NULL;
    if (ok && !self->played) {
        part->gap = whole->gap;
        ok = !whole->notice || (part->notice = arena_text(&part->arena, whole->notice));
    }
    for (size_t i = self->played; ok && i < end; i++)
        ok = event_copy(&part->events[part->count++], &whole->events[i], &part->arena);
    if (ok)
        return part;
    batch_drop(part);
    return NULL;
}

static void shift(struct recording_source *self, struct batch *batch)
{
    int64_t ticks = shift_on(self, &batch->timebase);
    if (ticks) { /* a replay warns in its first round only */
        batch->notice = NULL;
        batch->gap.from_ticks = ticks_add(batch->gap.from_ticks, ticks);
        batch->gap.until_ticks = ticks_add(batch->gap.until_ticks, ticks);
        for (size_t i = 0; i < batch->count; i++)
            batch->events[i].ticks = ticks_add(batch->events[i].ticks, ticks);
    }
    if (batch->count) {
        self->timebase = batch->timebase;
        self->ticks = batch->events[batch->count - 1].ticks;
    } else if (!batch->gap.stage) {
        batch->timebase = self->timebase;
    }
}

/* NULL: out of memory. */
static struct batch *take_due(struct recording_source *self, size_t end)
{
    struct batch *whole = self->batch;
    bool is_all = !self->played && end == whole->count;
    struct batch *batch = is_all ? batch_hold(whole) : copy_part(self, end);
    if (!batch || !state_tracker_note(&self->tracker, batch, batch->events, batch->count)) {
        batch_drop(batch);
        return NULL;
    }
    shift(self, batch);
    if (batch->count && is_file_source_clock(&self->file, &batch->timebase))
        batch->watermark_ticks = ticks_add(self->ticks, -self->late_ticks);
    self->played = end;
    if (end == whole->count) {
        batch_drop(whole);
        advance(self);
    }
    return batch;
}

/* NULL: out of memory. */
static struct batch *create_watermark_batch(struct recording_source *self, int64_t reached_ticks)
{
    struct batch *batch = batch_create(self->pool->catalog, &self->timebase, 0);
    if (batch && is_file_source_clock(&self->file, &self->timebase))
        batch->watermark_ticks =
            ticks_add(ticks_add(reached_ticks, self->shift_ticks), -self->late_ticks);
    self->watermark_limit_ticks = reached_ticks;
    return batch;
}

static enum source_result play(struct file_source *file, int64_t until_ticks, struct batch **batch,
                               struct error *err)
{
    struct recording_source *self = from_source(&file->source);
    int64_t reached_ticks = MIN(until_ticks, file->last_ticks);
    size_t end = self->batch ? end_of_due(self, until_ticks) : 0;
    *batch = NULL;
    if (self->failure.status) {
        *err = self->failure;
        return SOURCE_FAILED;
    }
    if (self->batch && (end > self->played || !self->batch->count))
        *batch = take_due(self, end);
    else if (reached_ticks > self->watermark_limit_ticks)
        *batch = create_watermark_batch(self, reached_ticks);
    else
        return self->batch ? SOURCE_WAIT : SOURCE_ENDED;
    return *batch || fail_no_memory(err) ? SOURCE_BATCH : SOURCE_FAILED;
}

static bool prescan(struct recording_source *self, struct error *err)
{
    struct file_source *file = &self->file;
    int64_t first = INT64_MAX, last = INT64_MIN;
    enum source_result result;
    for (struct batch *batch; (result = read_batch(self, &batch, err)) == SOURCE_BATCH;) {
        for (size_t i = 0; !batch->is_state && i < batch->count; i++) {
            int64_t ticks = file_source_ticks(file, &batch->timebase, batch->events[i].ticks);
            first = MIN(first, ticks);
            last = MAX(last, ticks);
            self->late_ticks = MAX(self->late_ticks, ticks_between(ticks, last));
        }
        batch_drop(batch);
    }
    file->first_ticks = file->play_from_ticks = first <= last ? first : file->timebase.ticks;
    file->last_ticks = MAX(last, file->first_ticks);
    return result == SOURCE_ENDED;
}

/* ---- As a source ---- */

static struct batch *get_state(struct source *source)
{
    struct recording_source *self = from_source(source);
    return state_tracker_state(&self->tracker, &self->timebase, self->ticks);
}

static size_t get_usage(struct source *source, struct table_usage usage[SOURCE_MAX_TABLES])
{
    const struct state_tracker *tracker = &from_source(source)->tracker;
    usage[0] = (struct table_usage){"state", tracker->set.by_key.count, STATE_TRACKER_MAX_ENTRIES,
                                    tracker->overflows};
    return 1;
}

static void destroy(struct source *source)
{
    struct recording_source *self = from_source(source);
    batch_drop(self->batch);
    state_tracker_release(&self->tracker);
    backfill_release(&self->backfill);
    recording_reader_close(self->reader);
    schema_pool_release(&self->own_pool);
    arena_release(&self->arena);
    free(self);
}

static bool take_files(struct recording_source *self, const struct recording_outline *files,
                       size_t count, struct error *err)
{
    self->paths = arena_array(&self->arena, count, sizeof *self->paths);
    self->path_count = count;
    self->boot_utc_ns = files->facts.machine.boot_utc_ns;
    for (size_t i = 0; i < count; i++)
        if (!self->paths || !(self->paths[i] = arena_text(&self->arena, files[i].facts.path)))
            return fail_no_memory(err);
    size_t first = 0;
    while (first + 1 < count && !files[first].facts.has_clock)
        first++;
    self->file.start_utc_ns = files[first].first_utc_ns;
    self->file.timebase = files[first].facts.timebase;
    convert_live_timebase(&self->file, &self->file.timebase);
    self->timebase = self->file.timebase;
    return true;
}

struct file_source *recording_source_create(const struct recording_outline *files, size_t count,
                                            size_t position, bool renames,
                                            struct schema_pool *shared,
                                            struct file_progress *progress, struct error *err)
{
    static const struct source_methods reading = {read_through, get_state, get_usage, destroy};
    static const struct source_methods replaying = {file_source_read, get_state, get_usage,
                                                    destroy};
    static const struct file_source_methods file_source_methods = {play, start_again};
    struct recording_source *self = calloc(1, sizeof *self);
    if (!self) {
        fail_no_memory(err);
        return NULL;
    }
    bool is_for_replay = !shared;
    self->pool = shared ? shared : &self->own_pool;
    self->file =
        (struct file_source){{is_for_replay ? &replaying : &reading}, &file_source_methods};
    self->progress = progress;
    self->position = position;
    self->renames = renames;
    if (!take_files(self, files, count, err) || (is_for_replay && !prescan(self, err))) {
        destroy(&self->file.source);
        return NULL;
    }
    if (is_for_replay)
        start_again(&self->file, 0);
    return &self->file;
}
