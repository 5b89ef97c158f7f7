#include "daemon/engine/attribution/pipeline.h"

#include "daemon/engine/attribution/activities.h"
#include "daemon/engine/attribution/image_ids.h"
#include "daemon/engine/attribution/images.h"
#include "daemon/engine/attribution/late_start.h"
#include "daemon/engine/attribution/requests.h"
#include "daemon/engine/attribution/stacks.h"
#include "daemon/engine/attribution/state.h"
#include "daemon/engine/attribution/subject.h"
#include "daemon/engine/decode/deferred.h"
#include "daemon/engine/decode/extended.h"
#include "proto/common/base/utf.h"

#include <stdlib.h>

/* Held back for late stacks when no prescan says which events will get one. */
#define BATCHES_HELD_WITHOUT_PRESCAN 8

struct pipeline {
    struct decoder *decoder;
    const struct origin *origin; /* of the records that are being pushed */
    struct schema_map rundown_schemas;
    bool is_round_begun;
    bool has_stacks;
    bool has_split_stacks; /* the prescan does not say which events wait for these */
    bool is_live_etw;
    bool is_lossy;
    bool lacks_unloads;
    bool has_warned;      /* or the decoder is on another thread, which asks it */
    const char *warning;  /* to follow the record that is being pushed; or NULL */
    event_filter *filter; /* or NULL */
    void *filter_context;
    int64_t stack_wait_ticks;
    int64_t loss_ticks; /* end of the last gap; earlier records confirm nothing */
    int64_t last_ticks;
    int64_t shift_ticks; /* what a replay has added to the file's times */
    struct store requests;
    struct store activities;
    struct stacks stacks;
    struct process_table table;
    struct batch_window window;
    struct paths paths;
    struct prescan prescan;
    struct method_table methods;
};

struct pipeline *pipeline_create(struct schema_registry *registry, const struct timebase *timebase)
{
    struct pipeline *pipeline = calloc(1, sizeof *pipeline);
    struct decoder *decoder = pipeline ? decoder_create(registry) : NULL;
    if (!decoder) {
        free(pipeline);
        return NULL;
    }
    pipeline->decoder = decoder;
    pipeline->last_ticks = timebase->ticks;
    pipeline->loss_ticks = INT64_MIN;
    stacks_init(&pipeline->stacks, &pipeline->window, &pipeline->table, &pipeline->methods);
    method_table_init(&pipeline->methods, &pipeline->prescan.methods);
    requests_init(&pipeline->requests);
    activities_init(&pipeline->activities);
    process_table_init(&pipeline->table, &pipeline->paths.volumes);
    window_init(&pipeline->window, decoder_catalog(decoder), timebase);
    paths_init(&pipeline->paths, &pipeline->prescan, timebase);
    prescan_init(&pipeline->prescan, decoder, &pipeline->paths.volumes, timebase);
    if (pipeline_set_origins(pipeline, &(struct origin){0}, 1))
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

bool pipeline_set_origins(struct pipeline *pipeline, const struct origin *origins, size_t count)
{
    struct arena *arena = catalog_arena(decoder_catalog(pipeline->decoder));
    struct origin *copies = arena_copy(arena, origins, count * sizeof *origins);
    const struct timebase *timebase = &pipeline->window.timebase;
    int64_t start[] = {timebase->ticks, timebase->utc_ns, INT64_MAX};
    for (size_t i = 0; i < count; i++)
        start[2] = MIN(start[2], origins[i].boot_utc_ns);
    pipeline->table.source = hash_bytes(start, sizeof start, 0) | 1;
    for (size_t i = 0; copies && i < count; i++) {
        copies[i].source = pipeline->table.source;
        if (origins[i].file &&
            !(copies[i].file = arena_utf8(arena, origins[i].file, strlen(origins[i].file))))
            return false;
    }
    if (!copies)
        return false;
    pipeline->origin = pipeline->window.origins = copies;
    pipeline->window.origin_count = count;
    return true;
}

void pipeline_use_origin(struct pipeline *pipeline, size_t index)
{
    pipeline->origin = &pipeline->window.origins[index];
}

void pipeline_set_image_lookup(struct pipeline *pipeline, struct image_lookup *lookup)
{
    pipeline->table.image_lookup = lookup;
}

/* After event loss, clears the IRP, file and registry maps, and stops waiting for user stacks. A
 * lost record may have reused any handle, and unlike a process, a handle cannot be marked
 * unconfirmed. */
static void forget_handles(struct pipeline *pipeline)
{
    store_clear(&pipeline->requests);
    store_clear(&pipeline->activities);
    paths_clear(&pipeline->paths);
    stacks_forget_waiting(&pipeline->stacks);
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    forget_handles(pipeline);
    process_table_clear(&pipeline->table);
    method_table_clear(&pipeline->methods, 0);
    window_release(&pipeline->window);
    prescan_release(&pipeline->prescan);
    schema_map_release(&pipeline->rundown_schemas);
    decoder_destroy(pipeline->decoder);
    free(pipeline);
}

void pipeline_set_lookup(struct pipeline *pipeline, decoder_lookup *lookup, void *context)
{
    decoder_set_lookup(pipeline->decoder, lookup, context);
}

void pipeline_defer_fields(struct pipeline *pipeline)
{
    decoder_defer_fields(pipeline->decoder);
}

void pipeline_note_stack_records(struct pipeline *pipeline)
{
    pipeline->stacks.notes_records = true;
}

void pipeline_set_start_lookup(struct pipeline *pipeline, start_lookup *lookup, void *context)
{
    pipeline->table.start_lookup = lookup;
    pipeline->table.start_lookup_context = context;
}

void pipeline_set_filter(struct pipeline *pipeline, event_filter *filter, void *context)
{
    pipeline->filter = filter;
    pipeline->filter_context = context;
}

void pipeline_expect_image(struct pipeline *pipeline, uint32_t pid, uint64_t base, int64_t ticks,
                           const struct image_id *id)
{
    images_expect_id(&pipeline->table, pid, base, ticks, id);
}

const struct module *pipeline_find_module(struct pipeline *pipeline, uint32_t pid, uint64_t address)
{
    struct process_table *table = &pipeline->table;
    struct image_entry *image = images_search(table, store_get(&table->processes, pid), address);
    return image ? &image->module : NULL;
}

const struct module *pipeline_find_overlap(struct pipeline *pipeline, uint32_t pid, uint64_t first,
                                           uint64_t last)
{
    struct image_entry *image =
        images_find_overlap(store_get(&pipeline->table.processes, pid), first, last);
    return image ? &image->module : NULL;
}

void pipeline_map_volume(struct pipeline *pipeline, const char *nt_path, const char *dos_path)
{
    volumes_map(&pipeline->paths.volumes, nt_path, dos_path);
}

void pipeline_prescan(struct pipeline *pipeline, const struct record *record)
{
    prescan_add(&pipeline->prescan, record);
}

bool pipeline_prescan_wants(const struct pipeline *pipeline, const struct record *record)
{
    return prescan_wants(&pipeline->prescan, record);
}

static void begin_round(struct pipeline *pipeline)
{
    if (!pipeline->is_round_begun)
        prescan_begin_round(&pipeline->prescan, &pipeline->table);
    pipeline->is_round_begun = true;
}

/* A file's times may be anything, so these wrap instead of overflowing. */
static int64_t shifted(const struct pipeline *pipeline, int64_t file_ticks)
{
    return (int64_t)((uint64_t)file_ticks + (uint64_t)pipeline->shift_ticks);
}

static int64_t unshifted(const struct pipeline *pipeline, int64_t ticks)
{
    return (int64_t)((uint64_t)ticks - (uint64_t)pipeline->shift_ticks);
}

static void close_batch(struct pipeline *pipeline)
{
    if (!pipeline->window.open)
        return;
    int64_t arrival = INT64_MIN;
    if (pipeline->window.open->batch->count && pipeline->stack_wait_ticks)
        arrival = pipeline->last_ticks + pipeline->stack_wait_ticks;
    else if (pipeline->window.open->batch->count)
        arrival = stack_prescan_last_arrival(&pipeline->prescan.stacks,
                                             unshifted(pipeline, pipeline->last_ticks));
    window_close(&pipeline->window, arrival == INT64_MIN ? arrival : shifted(pipeline, arrival));
}

static void release_old_batches(struct pipeline *pipeline, size_t kept)
{
    bool is_blind = !pipeline->prescan.has_run || pipeline->prescan.stacks.late_overflows;
    if ((pipeline->has_stacks && is_blind) || pipeline->has_split_stacks)
        kept = BATCHES_HELD_WITHOUT_PRESCAN;
    window_advance(&pipeline->window, pipeline->last_ticks, kept);
}

static void join_stack(struct pipeline *pipeline, const struct record *record,
                       const struct meaning *meaning, const struct event *event, bool is_late)
{
    if (!has_field(event, meaning->stamp))
        return;
    struct stack_walk walk = {
        .event_ticks = shifted(pipeline, event->values[meaning->stamp].i),
        .pid = event->pid,
        .tid = event->tid,
        .cpu = event->cpu,
        .pointer_size = record->pointer_size,
        .is_late = is_late,
        .is_in_batch = has_field(event, meaning->frames),
    };
    if (walk.is_in_batch)
        walk.frames = event->values[meaning->frames].list;
    else if (has_field(event, meaning->key))
        walk.frames =
            stack_prescan_frames(&pipeline->prescan.stacks, number_at(event, meaning->key),
                                 unshifted(pipeline, event->ticks));
    pipeline->has_stacks = true;
    const struct list *frames = stacks_join(&pipeline->stacks, &walk);
    if (walk.is_in_batch) /* the open batch is not shared yet */
        ((union value *)event->values)[meaning->frames].list = frames;
}

/* False: out of memory. */
static bool apply_lifetime_event(struct pipeline *pipeline, const struct lifetime_event *change)
{
    bool is_image = change->meaning->topic == TOPIC_IMAGE;
    if (change->meaning->topic != TOPIC_THREAD)
        stacks_note_change(&pipeline->stacks, change->event->ticks);
    if (change->meaning->topic == TOPIC_PROCESS && change->phase != PHASE_EXISTS &&
        change->phase != PHASE_DEFUNCT && !pipeline->prescan.has_run)
        method_table_end_process(&pipeline->methods, owner_pid(change->event),
                                 change->event->ticks);
    if (!pipeline->has_warned)
        pipeline->warning = decoder_warning(pipeline->decoder);
    if (change->is_late && change->event->ticks < pipeline->loss_ticks)
        return true;
    /* Ignore images in a closing rundown. Image events may stop after it, and then no event would
     * ever unload them. */
    if (is_image && pipeline->is_live_etw && change->record->opcode == OPCODE_DC_END)
        return true;
    if (!process_table_apply(&pipeline->table, change))
        return false;
    if (pipeline->is_lossy && !is_image)
        process_table_note_loss(&pipeline->table);
    if (change->is_late && change->phase == PHASE_BEGINS && !is_image)
        late_start_correct(&pipeline->window, &pipeline->table, change);
    return true;
}

/* For the events that change a table or have a path. False: out of memory. */
static bool attribute_with_tables(struct pipeline *pipeline, struct subject_context *context,
                                  const struct record *record, const struct meaning *meaning,
                                  struct event *event)
{
    struct path_request request = {
        .event = event,
        .meaning = meaning,
        .arena = &context->batch->arena,
        .file_ticks = unshifted(pipeline, event->ticks),
        .file = {number_at(event, meaning->key), number_at(event, meaning->object)},
        .is_late = context->is_late,
    };
    if (meaning->topic == TOPIC_IMAGE_ID)
        images_expect(&pipeline->table, event);
    struct lifetime_event change = {record, event, meaning, meaning->phase, context->is_late};
    if ((meaning->topic == TOPIC_PROCESS || meaning->topic == TOPIC_THREAD ||
         meaning->topic == TOPIC_IMAGE) &&
        !apply_lifetime_event(pipeline, &change))
        return false;
    /* An IRP is reused within microseconds, so it cannot be trusted in a late record or during
     * loss. */
    bool is_irp_unsure = context->is_late || pipeline->is_lossy;
    if (is_irp_unsure)
        requests_forget(&pipeline->requests, event);
    if (meaning->subject == SUBJECT_ISSUER &&
        !requests_complete(&pipeline->requests, event, context->batch, &request.file))
        return false;
    if (!subject_apply(context, meaning, event))
        return false;
    if (meaning->topic == TOPIC_FILE_IO && meaning->subject != SUBJECT_ISSUER && !is_irp_unsure &&
        !requests_begin(&pipeline->requests, event, request.file))
        return false;
    bool ok = paths_apply(&pipeline->paths, &request);
    if (pipeline->is_lossy || (context->is_late && event->ticks < pipeline->loss_ticks))
        paths_forget(&pipeline->paths, &request);
    return ok;
}

static void apply_method_event(struct pipeline *pipeline, const struct record *record)
{
    method_table_apply(&pipeline->methods, record);
    if (pipeline->lacks_unloads || pipeline->is_lossy || record->ticks < pipeline->loss_ticks)
        method_table_note_loss(&pipeline->methods, record->ticks);
}

/* Attributes the event that has been decoded at the end of the batch. False: out of memory. */
static bool add_event(struct pipeline *pipeline, struct held_batch *open,
                      const struct record *record, bool is_late)
{
    struct batch *batch = open->batch;
    struct event *event = &batch->events[batch->count];
    if (event->is_deferred && !deferred_add(batch, event))
        return false;
    event->origin = pipeline->origin;
    const struct meaning *meaning = &event->schema->meaning;
    struct subject_context context = {&pipeline->table, batch, open->number, is_late};
    if (!(meaning->topic <= TOPIC_CACHED_STACK
              ? subject_apply(&context, meaning, event)
              : attribute_with_tables(pipeline, &context, record, meaning, event)))
        return false;
    if (UNLIKELY(meaning->traits & TRAIT_TIMED) &&
        !duration_from_fields(event, batch, unshifted(pipeline, event->ticks)))
        return false;
    if (UNLIKELY(is_activity(event->schema)) && record->kind == RECORD_EVENT &&
        !activities_apply(&pipeline->activities, event, &record->activity, &batch->timebase))
        return false;
    if (meaning->routine != FIELD_ABSENT)
        stacks_find_routine(&pipeline->stacks, event);
    if (UNLIKELY(clr_may_be_method(record)) && !pipeline->prescan.has_run)
        apply_method_event(pipeline, record);
    if (UNLIKELY(pipeline->filter && record->kind == RECORD_EVENT) &&
        !pipeline->filter(pipeline->filter_context, record, event)) {
        /* It may still be the user half of other events' stacks. */
        if (event->stack && extended_is_user_stack(record))
            stacks_resolve(&pipeline->stacks, record, event);
        stacks_note_dropped(&pipeline->stacks, record);
        return true;
    }
    /* A process event identifies its own process, so it need not wait for a late Start. */
    if (UNLIKELY(context.has_ended_owner) && meaning->topic != TOPIC_PROCESS)
        open->unsure_ticks = event->ticks;

    if (UNLIKELY(meaning->traits & TRAIT_CLR_STACK) && record->kind == RECORD_EVENT) {
        stacks_join_clr(&pipeline->stacks, record);
        pipeline->has_split_stacks = true;
    }

    struct stack_mark *mark = &open->marks[batch->count];
    PREFETCH_FOR_WRITE(mark, 256);
    *mark = (struct stack_mark){record->tid != ID_UNKNOWN ? record->tid : event->tid, HALF_BOTH,
                                is_late};
    if (meaning->topic == TOPIC_STACK) {
        mark->tid = ID_UNKNOWN;
        join_stack(pipeline, record, meaning, event, is_late);
    } else if (UNLIKELY(event->stack)) {
        pipeline->has_split_stacks |= stacks_resolve(&pipeline->stacks, record, event);
    } else if (meaning->topic != TOPIC_CACHED_STACK) {
        mark->halves = 0;
        pipeline->stacks.last_on_cpu[event->cpu % STACKS_CPU_SLOTS] = place_of(open, batch->count);
    }
    batch->count++;
    return true;
}

static void push(struct pipeline *pipeline, const struct record *record, bool is_late)
{
    struct held_batch *open = pipeline->window.open;
    if (UNLIKELY(!open)) {
        open = window_open(&pipeline->window);
        release_old_batches(pipeline, 1);
        images_take_answers(&pipeline->table);
    }
    if (UNLIKELY(!pipeline->is_round_begun))
        begin_round(pipeline);
    struct batch *batch = open ? open->batch : NULL;
    if (UNLIKELY(!open ||
                 !decoder_decode(pipeline->decoder, record, &batch->arena,
                                 &batch->events[batch->count]) ||
                 !add_event(pipeline, open, record, is_late))) {
        pipeline_push_gap(pipeline, &(struct gap){GAP_DAEMON, 1, 0, record->ticks, record->ticks});
        return;
    }
    if (LIKELY(!is_late))
        pipeline->last_ticks = record->ticks;
    if (UNLIKELY(batch->count == BATCH_EVENTS || batch->arena.bytes >= BATCH_FULL_BYTES))
        close_batch(pipeline);
    else if (UNLIKELY(batch->count == WINDOW_MIN_EVENTS))
        release_old_batches(pipeline, 0);
    if (UNLIKELY(pipeline->warning)) {
        pipeline_push_notice(pipeline, pipeline->warning);
        pipeline->warning = NULL;
        pipeline->has_warned = true;
    }
}

void pipeline_push(struct pipeline *pipeline, const struct record *record)
{
    push(pipeline, record, false);
}

void pipeline_push_late(struct pipeline *pipeline, const struct record *record)
{
    push(pipeline, record, true);
}

struct decoder *pipeline_lend_decoder(struct pipeline *pipeline)
{
    begin_round(pipeline);
    pipeline->has_warned = true;
    return pipeline->decoder;
}

bool pipeline_push_decoded(struct pipeline *pipeline, struct batch *batch,
                           const struct record *records, const uint16_t *origins)
{
    size_t count = batch->count;
    if (!count) { /* opening it would keep the gaps on either side of it from merging */
        batch_drop(batch);
        return true;
    }
    batch->count = 0;
    close_batch(pipeline);
    struct held_batch *open = window_open_with(&pipeline->window, batch);
    if (!open) {
        batch_drop(batch);
        return false;
    }
    release_old_batches(pipeline, 1);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        pipeline_use_origin(pipeline, origins[i]);
        ok = add_event(pipeline, open, &records[i], false);
        pipeline->last_ticks = records[i].ticks;
        if (UNLIKELY(batch->count == WINDOW_MIN_EVENTS))
            release_old_batches(pipeline, 0);
    }
    close_batch(pipeline);
    return ok;
}

void pipeline_push_gap(struct pipeline *pipeline, const struct gap *gap)
{
    close_batch(pipeline);
    window_add_gap(&pipeline->window, gap, pipeline->origin);
    process_table_note_loss(&pipeline->table);
    forget_handles(pipeline);
    method_table_note_loss(&pipeline->methods, gap->from_ticks);
    pipeline->loss_ticks = gap->until_ticks;
}

void pipeline_push_notice(struct pipeline *pipeline, const char *text)
{
    /* A batch's notice comes before its gap. */
    if (pipeline->window.pending.stage != GAP_NONE)
        window_open(&pipeline->window);
    close_batch(pipeline);
    struct held_batch *open = window_open(&pipeline->window);
    if (open)
        open->batch->notice = arena_text(&open->batch->arena, text);
}

void pipeline_set_timebase(struct pipeline *pipeline, const struct timebase *timebase)
{
    if (timebase_equal(&pipeline->window.timebase, timebase))
        return;
    close_batch(pipeline);
    pipeline->window.timebase = *timebase;
    pipeline->window.is_timebase_new = true;
}

void pipeline_flush(struct pipeline *pipeline, int64_t watermark_ticks)
{
    close_batch(pipeline);
    window_flush(&pipeline->window, watermark_ticks);
}

void pipeline_expect_late_records(struct pipeline *pipeline, int64_t stack_wait_ticks)
{
    pipeline->is_live_etw = true;
    pipeline->stack_wait_ticks = stack_wait_ticks;
    pipeline->window.complete_ticks = INT64_MIN;
}

void pipeline_expect_no_unloads(struct pipeline *pipeline)
{
    pipeline->lacks_unloads = true;
}

void pipeline_set_lossy(struct pipeline *pipeline, bool is_lossy)
{
    pipeline->is_lossy = is_lossy;
}

void pipeline_end_batch(struct pipeline *pipeline)
{
    close_batch(pipeline);
}

void pipeline_set_complete(struct pipeline *pipeline, int64_t ticks)
{
    pipeline->window.complete_ticks = ticks;
}

void pipeline_flush_until(struct pipeline *pipeline, int64_t ticks, int64_t watermark_ticks)
{
    close_batch(pipeline);
    window_flush_until(&pipeline->window, ticks, watermark_ticks);
}

void pipeline_clear_table(struct pipeline *pipeline, enum pipeline_table table)
{
    struct store *const stores[] = {
        [TABLE_IMAGES] = &pipeline->table.images,      [TABLE_FILES] = &pipeline->paths.files,
        [TABLE_OPEN_FILES] = &pipeline->paths.objects, [TABLE_KEYS] = &pipeline->paths.keys,
        [TABLE_METHODS] = &pipeline->methods.store,
    };
    store_clear(stores[table]);
    stacks_note_change(&pipeline->stacks, INT64_MIN);
}

struct batch *pipeline_take(struct pipeline *pipeline)
{
    return pipeline->window.ready_count ? window_take(&pipeline->window) : NULL;
}

void pipeline_rewind(struct pipeline *pipeline, int64_t shift_ticks)
{
    forget_handles(pipeline);
    process_table_clear(&pipeline->table);
    pipeline->shift_ticks = shifted(pipeline, shift_ticks);
    method_table_clear(&pipeline->methods, pipeline->shift_ticks);
    pipeline->is_round_begun = false;
}

struct batch *pipeline_state(struct pipeline *pipeline)
{
    begin_round(pipeline);
    return state_create(&(struct state_sources){
        .decoder = pipeline->decoder,
        .rundown_schemas = &pipeline->rundown_schemas,
        .table = &pipeline->table,
        .volumes = &pipeline->paths.volumes,
        .timebase = &pipeline->window.timebase,
        .origin = pipeline->window.origins,
        .ticks = pipeline->last_ticks,
    });
}

size_t pipeline_usage(const struct pipeline *pipeline, struct table_usage usage[SOURCE_MAX_TABLES])
{
    const struct table_usage all[] = {
        store_usage(&pipeline->table.processes),
        store_usage(&pipeline->table.threads),
        store_usage(&pipeline->table.images),
        store_usage(&pipeline->paths.files),
        store_usage(&pipeline->paths.objects),
        store_usage(&pipeline->paths.keys),
        store_usage(&pipeline->requests),
        store_usage(&pipeline->activities),
        volumes_usage(&pipeline->paths.volumes),
        store_usage(&pipeline->stacks.split),
        store_usage(&pipeline->methods.store),
        rundown_index_usage(&pipeline->prescan.table),
        rundown_index_usage(&pipeline->prescan.names),
        rundown_index_usage(&pipeline->prescan.image_ids),
        stack_prescan_cached_usage(&pipeline->prescan.stacks),
        stack_prescan_late_usage(&pipeline->prescan.stacks),
        method_prescan_usage(&pipeline->prescan.methods),
    };
    _Static_assert(COUNT(all) <= SOURCE_MAX_TABLES, "the caller's array holds them all");
    memcpy(usage, all, sizeof all);
    return COUNT(all);
}
