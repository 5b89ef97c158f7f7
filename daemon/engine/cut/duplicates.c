#include "daemon/engine/cut/duplicates.h"

#include "daemon/engine/cut/context.h"
#include "daemon/engine/files/etl_source.h"
#include "proto/common/base/calendar.h"
#include "proto/common/base/table.h"

#include <stdlib.h>

#define MAX_TIES 64 /* records of one time that are compared */

struct duplicate_finder {
    struct context_finder context;
    int64_t ticks;
    size_t count;
    struct {
        uint64_t hash;
        const struct etl *file;
    } ties[MAX_TIES];
};

static uint64_t hash_record(const struct record *record)
{
    const uint32_t header[] = {record->cpu, record->tid, record->group, record->opcode, record->id};
    uint64_t hash =
        hash_bytes(header, sizeof header, hash_bytes(&record->guid, sizeof record->guid, 0));
    return hash_bytes(record->payload, record->payload_size, hash);
}

/* Cuts of one trace by different filters share their context, which does no harm. */
static bool may_be_shared(struct duplicate_finder *finder, const struct record *record)
{
    return (record->kind == RECORD_KERNEL && record->group == CLASS_HEADER) ||
           (!record->layout && context_finder_role(&finder->context, record) != ROLE_NONE);
}

/* The other file that has had this record, or NULL. */
static const struct etl *find_twin(struct duplicate_finder *finder, const struct etl *file,
                                   const struct record *record)
{
    if (record->ticks != finder->ticks)
        finder->count = 0;
    finder->ticks = record->ticks;
    uint64_t hash = hash_record(record);
    for (size_t i = 0; i < finder->count; i++)
        if (finder->ties[i].hash == hash && finder->ties[i].file != file)
            return may_be_shared(finder, record) ? NULL : finder->ties[i].file;
    if (finder->count < MAX_TIES) {
        finder->ties[finder->count].hash = hash;
        finder->ties[finder->count++].file = file;
    }
    return NULL;
}

static bool refuse(const struct etl *first, const struct etl *second, int64_t utc_ns,
                   struct error *err)
{
    char time[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, time);
    return fail(err, STATUS_INVALID_ARGUMENT,
                "%s and %s have the same events from %s on, which would count twice; first cut one "
                "with --from or --until, so that it ends where the other begins",
                etl_get_file(first)->path, etl_get_file(second)->path, time);
}

bool duplicates_check(struct file_source *source, struct time_window window, struct error *err)
{
    if (etl_source_files(source)->file_count == 1)
        return true;
    struct duplicate_finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return fail_no_memory(err);
    int64_t from_ticks = timebase_ticks_at(&source->timebase, window.from_utc_ns);
    int64_t until_ticks = timebase_ticks_at(&source->timebase, window.until_utc_ns);
    struct etl_merge *merge = etl_source_reread(source);
    bool ok = true;
    for (; ok && etl_merge_has_item(merge) && merge->entries[0].ticks < until_ticks;
         etl_merge_advance(merge)) {
        struct etl *file = merge->entries[0].sequence;
        struct record record;
        const struct loss *loss;
        if (etl_take(file, &record, &loss) != ETL_RECORD || record.ticks < from_ticks)
            continue;
        const struct etl *twin = find_twin(finder, file, &record);
        ok = !twin || refuse(twin, file, timebase_utc_ns(&source->timebase, record.ticks), err);
    }
    context_finder_release(&finder->context);
    free(finder);
    return ok;
}
