#include "daemon/engine/cut/duplicates.h"

#include "daemon/engine/files/etl_edges.h"
#include "proto/common/base/calendar.h"
#include "proto/common/base/table.h"

#define MAX_TIES 4096 /* records of one time that are compared */

/* A file may have equal records of its own, so each stands for only one in each other file. */
struct tie {
    uint64_t hash;
    const struct etl *last_file; /* that has had it */
};

void duplicates_release(struct duplicates *duplicates)
{
    buffer_release(&duplicates->ties);
}

bool duplicates_add(struct duplicates *duplicates, const struct etl *file,
                    const struct record *record)
{
    if (record->ticks != duplicates->ticks)
        duplicates->ties.size = 0;
    duplicates->ticks = record->ticks;
    const struct tie added = {
        hash_bytes(record_stored_bytes(record), record->stored_size, record->cpu), file};
    struct tie *ties = (void *)duplicates->ties.data;
    size_t count = duplicates->ties.size / sizeof *ties;
    for (size_t i = 0; i < count; i++) {
        if (ties[i].hash == added.hash && ties[i].last_file != file) {
            ties[i].last_file = file;
            return true;
        }
    }
    if (count < MAX_TIES)
        buffer_append(&duplicates->ties, &added, sizeof added);
    return false;
}

bool duplicates_check_batches(const struct etl_merge *files, struct error *err)
{
    for (size_t i = 0; i < files->file_count; i++) {
        for (size_t j = 0; j < i; j++) {
            const struct etl *a = files->files[j], *b = files->files[i];
            const struct timebase *base = &etl_get_file(a)->header.timebase;
            int64_t from_ticks = MAX(etl_start_ticks(a), etl_start_ticks(b));
            int64_t ticks = ticks_minus(MIN(etl_end_ticks(a), etl_end_ticks(b)), from_ticks);
            bool is_exact = etl_get_file(a)->header.provenance.is_by_etwd &&
                            etl_get_file(b)->header.provenance.is_by_etwd;
            if (!etl_get_prescan(a)->has_compact_switches ||
                !etl_get_prescan(b)->has_compact_switches ||
                ticks <= (is_exact ? 1 : ns_to_ticks(ETL_SHORTEST_PAUSE_NS, base->frequency)))
                continue;
            char time[TIME_TEXT_BYTES];
            calendar_format_ns(timebase_utc_ns(base, from_ticks), time);
            return fail(err, STATUS_INVALID_ARGUMENT,
                        "%s and %s both have compact context switches from %s on, which would "
                        "count twice; first cut one "
                        "with --from or --until, so that it ends where the other begins",
                        etl_get_file(a)->path, etl_get_file(b)->path, time);
        }
    }
    return true;
}
