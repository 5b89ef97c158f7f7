#include "daemon/engine/files/etl_source.h"

#include "daemon/engine/attribution/pipeline.h"
#include "daemon/engine/files/etl_edges.h"
#include "daemon/engine/files/etl_stages.h"
#include "daemon/engine/files/provider_pdbs.h"
#include "proto/common/base/merge_heap.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"

#include <stdlib.h>

/* Tolerances. Each file has its own reading of the wall clock, which is coarse and drifts. */
#define SAME_CLOCK_NS (100 * NS_PER_MS)
#define SAME_BOOT_NS (2 * NS_PER_S)
#define SAME_TIME_NS (10 * NS_PER_S) /* the longest pause between files recorded together */

struct etl_source {
    struct file_source file;
    struct pipeline *pipeline;
    int64_t shift_ticks;
    int64_t late_ticks;    /* the most that a record can be behind an earlier one */
    int64_t flushed_ticks; /* the limit of the last flush */
    bool is_flushed;       /* nothing has been pushed since */

    struct file_progress *progress;
    uint64_t prescanned_bytes; /* of the file being prescanned */
    double bytes_per_record;
    struct provider_pdbs provider_pdbs;

    size_t helpers;            /* the threads that it may start */
    struct etl_stages *stages; /* once those have started */
    struct etl_merge merge;
};

struct trace_facts etl_facts(const struct etl *etl)
{
    const struct etl_file *file = etl_get_file(etl);
    const struct etl_header *header = &file->header;
    return (struct trace_facts){
        .path = file->path,
        .session = header->session,
        .bytes = file->size,
        .machine = {OS_WINDOWS, header->os_major, header->os_minor, header->os_build,
                    header->processors, header->cpu_mhz, header->pointer_size, header->boot_utc_ns},
        .timebase = header->timebase,
        .end_utc_ns = header->end_utc_ns,
        .events_lost = header->events_lost,
        .buffers_lost = header->buffers_lost,
        .omissions = {file->omissions, file->omission_count},
        .is_compressed = header->is_compressed,
        .is_closed = header->end_utc_ns != 0,
        .has_clock = true,
    };
}

static bool is_near(int64_t a, int64_t b, int64_t tolerance)
{
    return ticks_between(MIN(a, b), MAX(a, b)) <= tolerance;
}

static bool ends_long_before(const struct etl_header *a, const struct etl_header *b)
{
    return a->end_utc_ns && ticks_add(a->end_utc_ns, SAME_TIME_NS) < b->timebase.utc_ns;
}

bool etl_are_of_one_boot(const struct etl *a, const struct etl *b)
{
    const struct etl_header *one = &etl_get_file(a)->header;
    const struct etl_header *other = &etl_get_file(b)->header;
    return one->timebase.kind == other->timebase.kind &&
           one->timebase.frequency == other->timebase.frequency &&
           is_near(one->boot_utc_ns, other->boot_utc_ns, SAME_BOOT_NS);
}

bool etl_are_companions(const struct etl *a, const struct etl *b)
{
    const struct etl_header *one = &etl_get_file(a)->header;
    const struct etl_header *other = &etl_get_file(b)->header;
    int64_t other_start_ns = timebase_utc_ns(&one->timebase, other->timebase.ticks);
    bool are_parts = one->provenance.is_by_etwd && other->provenance.is_by_etwd &&
                     strcmp(one->session, other->session) == 0;
    return etl_are_of_one_boot(a, b) &&
           is_near(other_start_ns, other->timebase.utc_ns, SAME_CLOCK_NS) &&
           (are_parts || (!ends_long_before(one, other) && !ends_long_before(other, one)));
}

static void start_round(struct etl_source *self)
{
    etl_merge_start(&self->merge);
    self->is_flushed = false;
}

static void push_loss(struct etl_source *self, const struct loss *loss)
{
    if (loss->notice && !self->shift_ticks) /* a replay warns in its first round only */
        pipeline_push_notice(self->pipeline, loss->notice);
    struct gap gap = loss->gap;
    gap.from_ticks = ticks_add(gap.from_ticks, self->shift_ticks);
    gap.until_ticks = ticks_add(gap.until_ticks, self->shift_ticks);
    if (gap.stage != GAP_NONE)
        pipeline_push_gap(self->pipeline, &gap);
}

static inline void push_next(struct etl_source *self)
{
    struct merge_entry entry = self->merge.entries[0];
    struct record record;
    const struct loss *loss;
    enum etl_item item = etl_take(entry.sequence, &record, &loss);
    if (LIKELY(item == ETL_RECORD)) {
        record.ticks = ticks_add(record.ticks, self->shift_ticks);
        if (UNLIKELY(self->merge.file_count > 1))
            pipeline_use_origin(self->pipeline, entry.place);
        pipeline_push(self->pipeline, &record);
    } else if (item == ETL_LOSS) {
        pipeline_use_origin(self->pipeline, entry.place);
        push_loss(self, loss);
    }
    etl_merge_advance(&self->merge);
    self->is_flushed = false;
}

static void flush(struct etl_source *self, int64_t until_ticks)
{
    int64_t reached = MIN(until_ticks, self->file.last_ticks);
    if (self->is_flushed && reached <= self->flushed_ticks)
        return;
    int64_t watermark = ticks_add(ticks_add(reached, self->shift_ticks), -self->late_ticks);
    pipeline_flush(self->pipeline, watermark);
    self->flushed_ticks = reached;
    self->is_flushed = true;
}

static enum source_result play(struct file_source *file, int64_t until_ticks, struct batch **batch,
                               struct error *err)
{
    struct etl_source *self = CONTAINER(file, struct etl_source, file);
    while (!(*batch = pipeline_take(self->pipeline))) {
        if (UNLIKELY(!etl_merge_has_item(&self->merge) ||
                     self->merge.entries[0].ticks > until_ticks)) {
            flush(self, until_ticks);
            *batch = pipeline_take(self->pipeline);
            break;
        }
        push_next(self);
    }
    if (*batch) {
        file_progress_add(self->progress, self->bytes_per_record * (double)(*batch)->count);
        return SOURCE_BATCH;
    }
    if (self->merge.failure) {
        *err = *self->merge.failure;
        return SOURCE_FAILED;
    }
    return self->merge.heap.count ? SOURCE_WAIT : SOURCE_ENDED;
}

static void start_again(struct file_source *file, int64_t shift_ticks)
{
    struct etl_source *self = CONTAINER(file, struct etl_source, file);
    self->shift_ticks = ticks_add(self->shift_ticks, shift_ticks);
    pipeline_rewind(self->pipeline, shift_ticks);
    for (size_t i = 0; i < self->merge.file_count; i++)
        etl_rewind(self->merge.files[i]);
    start_round(self);
}

static struct etl_source *from_source(struct source *source)
{
    return CONTAINER(source, struct etl_source, file.source);
}

static enum source_result read_through(struct source *source, struct source_reading *reading,
                                       struct error *err)
{
    struct etl_source *self = from_source(source);
    if (self->helpers && !self->file.shares_its_catalog)
        self->stages =
            etl_stages_create(&self->merge, self->pipeline,
                              ticks_add(self->file.last_ticks, -self->late_ticks), self->helpers);
    self->helpers = 0;
    if (!self->stages)
        return file_source_read(source, reading, err);
    *reading = (struct source_reading){.due_ns = NEVER_NS};
    enum source_result result = etl_stages_read(self->stages, &reading->batch, err);
    if (result == SOURCE_BATCH)
        file_progress_add(self->progress, self->bytes_per_record * (double)reading->batch->count);
    return result;
}

static void defer_fields(struct source *source)
{
    pipeline_defer_fields(from_source(source)->pipeline);
}

static struct batch *get_state(struct source *source)
{
    return pipeline_state(from_source(source)->pipeline);
}

static size_t get_usage(struct source *source, struct table_usage usage[SOURCE_MAX_TABLES])
{
    return pipeline_usage(from_source(source)->pipeline, usage);
}

static void destroy(struct source *source)
{
    struct etl_source *self = from_source(source);
    etl_stages_destroy(self->stages);
    pipeline_destroy(self->pipeline);
    for (size_t i = 0; i < self->merge.file_count; i++)
        etl_close(self->merge.files[i]);
    provider_pdbs_release(&self->provider_pdbs);
    free(self);
}

static void on_prescan_record(void *context, const struct record *record)
{
    struct etl_source *self = context;
    if (UNLIKELY(provider_pdbs_want(&self->provider_pdbs, record)))
        provider_pdbs_note(&self->provider_pdbs, record);
    pipeline_prescan(self->pipeline, record);
}

static bool is_wanted_by_prescan(void *context, const struct record *record)
{
    const struct etl_source *self = context;
    return pipeline_prescan_wants(self->pipeline, record) ||
           provider_pdbs_want(&self->provider_pdbs, record);
}

static void on_prescan_progress(void *context, uint64_t offset)
{
    struct etl_source *self = context;
    file_progress_add(self->progress, (double)(offset - self->prescanned_bytes));
    self->prescanned_bytes = offset;
}

static bool prescan_files(struct etl_source *self, struct error *err)
{
    const struct prescan_observer observer = {on_prescan_record, on_prescan_progress, self,
                                              self->helpers, is_wanted_by_prescan};
    struct file_source *file = &self->file;
    uint64_t bytes = 0;
    uint64_t records = 0;
    for (size_t i = 0; i < self->merge.file_count; i++) {
        self->prescanned_bytes = 0;
        const struct etl_prescan *prescan = etl_prescan(self->merge.files[i], &observer, err);
        if (!prescan)
            return false;
        file->first_ticks = MIN(file->first_ticks, prescan->first_ticks);
        file->last_ticks = MAX(file->last_ticks, prescan->last_ticks);
        file->play_from_ticks = MIN(file->play_from_ticks, prescan->kept_from_ticks);
        self->late_ticks = MAX(self->late_ticks, (int64_t)MIN(prescan->late_ticks, INT64_MAX));
        bytes += etl_get_file(self->merge.files[i])->size;
        records += prescan->record_count;
    }
    file->is_in_order = !self->late_ticks;
    self->bytes_per_record = (double)bytes / (double)MAX(records, 1);
    return etl_edges_settle(&self->merge) || fail_no_memory(err);
}

static bool set_origins(struct etl_source *self)
{
    struct origin origins[ETL_FILES_MAX];
    for (size_t i = 0; i < self->merge.file_count; i++) {
        const struct etl_file *file = etl_get_file(self->merge.files[i]);
        origins[i] = (struct origin){0, file->header.boot_utc_ns, path_name(file->path),
                                     file->header.shares_its_buffers};
        struct trace_facts facts = etl_facts(self->merge.files[i]);
        origins[i].omits = (uint8_t)omissions_bits(&facts.omissions);
        if (self->merge.file_count > 1)
            origins[i].omits = omits_when_joined(origins[i].omits);
    }
    return pipeline_set_origins(self->pipeline, origins, self->merge.file_count);
}

/* The timebase of the file that starts first, so that times do not depend on the order of the
 * paths. */
static struct timebase shared_timebase(struct etl *const *files, size_t count)
{
    struct timebase base = etl_get_file(files[0])->header.timebase;
    for (size_t i = 1; i < count; i++)
        if (etl_get_file(files[i])->header.timebase.ticks < base.ticks)
            base = etl_get_file(files[i])->header.timebase;
    return base;
}

struct file_source *etl_source_create(struct etl *const *files, size_t count,
                                      const struct trace_options *options,
                                      struct file_progress *progress, size_t helpers,
                                      struct error *err)
{
    static const struct source_methods source_methods = {read_through, get_state, get_usage,
                                                         destroy, .defer_fields = defer_fields};
    static const struct file_source_methods file_source_methods = {play, start_again};
    struct etl_source *self = calloc(1, sizeof *self);
    if (!self) {
        for (size_t i = 0; i < count; i++)
            etl_close(files[i]);
        fail_no_memory(err);
        return NULL;
    }
    self->file = (struct file_source){.source.methods = &source_methods,
                                      .methods = &file_source_methods,
                                      .timebase = shared_timebase(files, count),
                                      .first_ticks = INT64_MAX,
                                      .last_ticks = INT64_MIN,
                                      .play_from_ticks = INT64_MAX,
                                      .start_utc_ns = INT64_MIN,
                                      .provider_pdbs = &self->provider_pdbs};
    self->provider_pdbs.registry = options->registry;
    self->progress = progress;
    self->helpers = helpers;
    self->merge.file_count = count;
    memcpy(self->merge.files, files, count * sizeof *files);
    self->pipeline = pipeline_create(options->registry, &self->file.timebase);
    if (self->pipeline)
        pipeline_set_lookup(self->pipeline, options->lookup, options->lookup_context);
    if (self->pipeline && set_origins(self) ? !prescan_files(self, err) : !fail_no_memory(err)) {
        destroy(&self->file.source);
        return NULL;
    }
    start_round(self);
    return &self->file;
}

const struct etl_merge *etl_source_files(struct file_source *file)
{
    return file->methods->play == play ? &from_source(&file->source)->merge : NULL;
}

void etl_source_note_stack_records(struct file_source *file)
{
    pipeline_note_stack_records(from_source(&file->source)->pipeline);
}

struct etl_merge *etl_source_reread(struct file_source *file)
{
    struct etl_source *self = from_source(&file->source);
    etl_stages_destroy(self->stages);
    self->stages = NULL;
    for (size_t i = 0; i < self->merge.file_count; i++) {
        etl_give_switch_batches(self->merge.files[i]);
        etl_rewind(self->merge.files[i]);
    }
    self->merge.heap.count = 0;
    etl_merge_start(&self->merge);
    return &self->merge;
}
