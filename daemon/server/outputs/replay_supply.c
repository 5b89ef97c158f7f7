/* Implements record_supply.h for a replay, by reading its file again. */
#include "daemon/engine/cut/context.h"
#include "daemon/engine/etl/record_writer.h"
#include "daemon/engine/etl/switches.h"
#include "daemon/engine/files/etl_source.h"
#include "daemon/engine/files/replay.h"
#include "daemon/engine/files/trace_files.h"
#include "daemon/server/outputs/record_supply.h"

#include <stdlib.h>

struct replay_supply {
    struct record_supply supply;
    const struct replay_spec *replay;
    struct file_source *file;
    struct etl_merge *merge;
    bool is_taken; /* the merge must advance first */
    uint64_t round;
    int64_t shift_ticks; /* of that round */
    struct context_finder finder;
    uint8_t shifted[UINT16_MAX];
};

static struct replay_supply *from_supply(struct record_supply *supply)
{
    return CONTAINER(supply, struct replay_supply, supply);
}

static void describe_files(const struct etl_merge *files, struct etl_header *header)
{
    *header = etl_get_file(files->files[0])->header;
    for (size_t i = 1; i < files->file_count; i++)
        logfile_header_join(header, &etl_get_file(files->files[i])->header);
    if (files->file_count > 1)
        header->provenance.omits = omits_when_joined(header->provenance.omits);
    header->provenance.has_wider_losses = header->events_lost || header->buffers_lost;
    header->is_compressed = false;
}

static bool open_supply(struct record_supply *supply, const struct timebase *base,
                        int64_t from_ticks, struct etl_header *header, struct error *err)
{
    struct replay_supply *self = from_supply(supply);
    const char *path = self->replay->file.text;
    struct file_source *file = self->file = file_source_open(path, NULL, err);
    if (!file)
        return false;
    if (!etl_source_files(file))
        return fail(err, STATUS_FAILED_PRECONDITION, "%s is a recording, which has no raw records",
                    path);
    if (!timebase_equal(&file->timebase, base))
        return fail(err, STATUS_FAILED_PRECONDITION, "%s has changed since the replay began", path);
    self->merge = etl_source_reread(file);
    int64_t round_ticks = replay_shift_ticks(file);
    self->round = (uint64_t)(MAX(ticks_minus(from_ticks, file->first_ticks) - 1, 0) / round_ticks);
    self->round = MIN(self->round, self->replay->repeat - 1); /* 0 is for ever, and wraps */
    self->shift_ticks = (int64_t)self->round * round_ticks;
    describe_files(self->merge, header);
    header->timebase.ticks = MIN(from_ticks, ticks_add(file->first_ticks, self->shift_ticks));
    return true;
}

/* A later round has later times, also where a payload refers to one. */
static void shift_record(struct replay_supply *self, struct record *record)
{
    uint8_t *bytes = memcpy(self->shifted, record_stored_bytes(record), record->stored_size);
    uint8_t *payload = bytes + record->stored_size - record->payload_size;
    uint64_t time;
    if (record->payload_size >= sizeof time &&
        (record_is_switch_batch(record) ||
         context_finder_starts_with_time(&self->finder, record))) {
        memcpy(&time, payload, sizeof time);
        time += time ? (uint64_t)self->shift_ticks : 0;
        memcpy(payload, &time, sizeof time);
    }
    record->payload = payload;
    record->ticks = ticks_add(record->ticks, self->shift_ticks);
    record_set_ticks(bytes, record->stored_size, record->ticks);
}

/* False: the session has not come to the next round. */
static bool begin_next_round(struct replay_supply *self, int64_t reached_ticks)
{
    int64_t shift_ticks = ticks_add(self->shift_ticks, replay_shift_ticks(self->file));
    if (self->merge->failure || self->round + 1 == self->replay->repeat ||
        ticks_add(self->file->first_ticks, shift_ticks) > reached_ticks)
        return false;
    self->round++;
    self->shift_ticks = shift_ticks;
    self->merge = etl_source_reread(self->file);
    return true;
}

static enum raw_item next_item(struct record_supply *supply, int64_t reached_ticks, bool is_last,
                               struct record *record, struct gap *gap)
{
    struct replay_supply *self = from_supply(supply);
    for (;;) {
        if (self->is_taken)
            etl_merge_advance(self->merge);
        self->is_taken = false;
        supply->failure = self->merge->failure;
        if (!etl_merge_has_item(self->merge) &&
            !(begin_next_round(self, reached_ticks) && etl_merge_has_item(self->merge)))
            return RAW_NOTHING;
        if (!is_last && ticks_add(self->merge->entries[0].ticks, self->shift_ticks) > reached_ticks)
            return RAW_NOTHING;
        self->is_taken = true;
        const struct loss *loss;
        enum etl_item item = etl_take(self->merge->entries[0].sequence, record, &loss);
        if (item == ETL_LOSS && loss->gap.stage && loss->place != LOSS_IN_HEADER) {
            *gap = loss->gap;
            gap->from_ticks = ticks_add(gap->from_ticks, self->shift_ticks);
            gap->until_ticks = ticks_add(gap->until_ticks, self->shift_ticks);
            return RAW_GAP;
        }
        if ((item == ETL_RECORD || item == ETL_SWITCH_BATCH) && record->stored_size &&
            !record_is_logfile_header(record)) {
            if (self->shift_ticks)
                shift_record(self, record);
            return RAW_RECORD;
        }
    }
}

static void destroy(struct record_supply *supply)
{
    struct replay_supply *self = from_supply(supply);
    source_destroy(self->file ? &self->file->source : NULL);
    context_finder_release(&self->finder);
    free(self);
}

struct record_supply *replay_supply_create(const struct replay_spec *replay)
{
    struct replay_supply *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->supply = (struct record_supply){open_supply, next_item, destroy};
    self->replay = replay;
    return &self->supply;
}
