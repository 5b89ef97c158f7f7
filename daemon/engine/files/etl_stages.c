#include "daemon/engine/files/etl_stages.h"

#include "daemon/engine/decode/deferred.h"
#include "proto/common/os/stages.h"

#include <stdlib.h>

#define PAYLOADS_USUAL_BYTES (512 * KIB) /* of one slot's records */
/* Events can take hundreds of times their payload. Beyond this, each slot gets only one. */
#define WAITING_USUAL_BYTES (32 * MIB)

/* What follows some consecutive records, and the batches that became ready when those were
 * attributed. */
struct etl_slot {
    const char *warning; /* or NULL */
    const struct loss *loss;
    size_t loss_origin;
    size_t decoded_bytes;
    bool is_last;
    bool is_out_of_memory;
    struct batch **batches;
    size_t batch_count, batch_capacity;
};

/* What one thread passes from stage to stage. */
struct etl_worker {
    size_t count;
    struct record records[BATCH_EVENTS];
    uint16_t origins[BATCH_EVENTS];
    struct arena payloads;
    struct batch_recycler recycler;
    struct batch *batch; /* or NULL, if memory ran out */
};

struct etl_stages {
    struct stages *stages;
    atomic_size_t waiting_bytes; /* of the slots' decoded events */
    /* Each stage has its own. */
    struct etl_merge *merge;
    struct decoder *decoder;
    bool has_warned;
    struct pipeline *pipeline;
    int64_t watermark_ticks;
    /* The caller's. */
    struct etl_slot *current; /* or NULL */
    size_t next_batch;
    struct etl_slot slots[STAGES_SLOTS];
    struct etl_worker workers[STAGES_MAX_WORKERS];
};

static bool merge_records(void *context, size_t index, size_t worker)
{
    struct etl_stages *self = context;
    struct etl_slot *slot = &self->slots[index];
    struct etl_worker *own = &self->workers[worker];
    struct etl_merge *merge = self->merge;
    size_t most = self->waiting_bytes > WAITING_USUAL_BYTES ? 1 : BATCH_EVENTS, count = 0,
           bytes = 0;
    const struct loss *loss = NULL;
    bool ok = true;
    arena_recycle(&own->payloads);
    while (ok && count < most && bytes < PAYLOADS_USUAL_BYTES && !loss &&
           etl_merge_has_item(merge)) {
        struct record *record = &own->records[count];
        slot->loss_origin = merge->entries[0].place;
        if (etl_take(merge->entries[0].sequence, record, &loss) == ETL_RECORD) {
            ok = record_keep(record, &own->payloads);
            bytes += record->payload_size;
            own->origins[count++] = (uint16_t)merge->entries[0].place;
        }
        etl_merge_advance(merge);
    }
    own->count = ok ? count : 0;
    slot->loss = loss;
    slot->is_out_of_memory = !ok;
    slot->is_last = !ok || !etl_merge_has_item(merge);
    return !slot->is_last;
}

static bool decode_records(void *context, size_t index, size_t worker)
{
    static const struct timebase set_later = {TICKS_COUNTER, NS_PER_S};
    struct etl_stages *self = context;
    struct etl_slot *slot = &self->slots[index];
    struct etl_worker *own = &self->workers[worker];
    struct decoder *decoder = self->decoder;
    struct batch *batch =
        batch_recycler_take(&own->recycler, decoder_catalog(decoder), &set_later, BATCH_EVENTS);
    size_t count = 0;
    while (batch && count < own->count &&
           decoder_decode(decoder, &own->records[count], &batch->arena, &batch->events[count]))
        count++;
    if ((own->batch = batch)) {
        batch->count = count;
        batch->changes_threads = worker != 0;
    }
    slot->is_out_of_memory |= count < own->count;
    slot->decoded_bytes = batch ? batch->arena.bytes : 0;
    self->waiting_bytes += slot->decoded_bytes;
    slot->warning = self->has_warned ? NULL : decoder_warning(decoder);
    self->has_warned |= slot->warning != NULL;
    return true;
}

static bool attribute_records(void *context, size_t index, size_t worker)
{
    struct etl_stages *self = context;
    struct etl_slot *slot = &self->slots[index];
    struct etl_worker *own = &self->workers[worker];
    slot->is_out_of_memory |= !own->batch || !pipeline_push_decoded(self->pipeline, own->batch,
                                                                    own->records, own->origins);
    if (slot->warning)
        pipeline_push_notice(self->pipeline, slot->warning);
    if (slot->loss && slot->loss->notice)
        pipeline_push_notice(self->pipeline, slot->loss->notice);
    if (slot->loss && slot->loss->gap.stage != GAP_NONE) {
        pipeline_use_origin(self->pipeline, slot->loss_origin);
        pipeline_push_gap(self->pipeline, &slot->loss->gap);
    }
    if (slot->is_last)
        pipeline_flush(self->pipeline, self->watermark_ticks);
    for (struct batch *batch; (batch = pipeline_take(self->pipeline));) {
        if (array_reserve(&slot->batches, &slot->batch_capacity, slot->batch_count + 1,
                          sizeof batch)) {
            slot->batches[slot->batch_count++] = batch;
        } else {
            slot->is_out_of_memory = true;
            batch_drop(batch);
        }
    }
    return true;
}

static bool decode_fields(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct etl_slot *slot = &((struct etl_stages *)context)->slots[index];
    for (size_t i = 0; i < slot->batch_count; i++)
        deferred_decode_ahead(slot->batches[i]);
    return true;
}

struct etl_stages *etl_stages_create(struct etl_merge *merge, struct pipeline *pipeline,
                                     int64_t watermark_ticks, size_t helpers)
{
    static const struct stage list[] = {{merge_records},
                                        {decode_records},
                                        {attribute_records},
                                        {decode_fields, .is_parallel = true}};
    struct etl_stages *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->merge = merge;
    self->decoder = pipeline_lend_decoder(pipeline);
    self->pipeline = pipeline;
    self->watermark_ticks = watermark_ticks;
    self->stages = stages_create(list, COUNT(list), self, helpers);
    if (self->stages)
        return self;
    free(self);
    return NULL;
}

void etl_stages_destroy(struct etl_stages *stages)
{
    if (!stages)
        return;
    stages_destroy(stages->stages);
    for (struct etl_slot *slot = stages->slots; slot < stages->slots + STAGES_SLOTS; slot++) {
        for (size_t i = 0; i < slot->batch_count; i++)
            batch_drop(slot->batches[i]);
        free(slot->batches);
    }
    for (size_t i = 0; i < STAGES_MAX_WORKERS; i++) {
        arena_release(&stages->workers[i].payloads);
        batch_recycler_release(&stages->workers[i].recycler);
    }
    free(stages);
}

enum source_result etl_stages_read(struct etl_stages *stages, struct batch **batch,
                                   struct error *err)
{
    *batch = NULL;
    for (struct etl_slot *slot; !(slot = stages->current) ||
                                stages->next_batch >= slot->batch_count ||
                                slot->is_out_of_memory;) {
        if (slot && slot->is_out_of_memory) {
            fail_no_memory(err);
            return SOURCE_FAILED;
        }
        if (slot && slot->is_last) {
            if (!stages->merge->failure)
                return SOURCE_ENDED;
            *err = *stages->merge->failure;
            return SOURCE_FAILED;
        }
        if (slot) {
            slot->batch_count = 0;
            stages->waiting_bytes -= slot->decoded_bytes;
        }
        stages->current = &stages->slots[stages_next(stages->stages)];
        stages->next_batch = 0;
    }
    *batch = stages->current->batches[stages->next_batch];
    stages->current->batches[stages->next_batch++] = NULL;
    return SOURCE_BATCH;
}
