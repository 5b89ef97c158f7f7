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

static bool check_pair(const struct etl *a, const struct etl *b, struct error *err)
{
    if (!etl_get_prescan(a)->has_compact_switches || !etl_get_prescan(b)->has_compact_switches)
        return true;
    const struct etl_file *first = etl_get_file(a), *second = etl_get_file(b);
    const struct timebase *base = &first->header.timebase;
    bool is_exact = first->header.provenance.is_by_etwd && second->header.provenance.is_by_etwd;
    int64_t from_ticks = MAX(etl_start_ticks(a), etl_start_ticks(b));
    int64_t shared_ticks = ticks_minus(MIN(etl_end_ticks(a), etl_end_ticks(b)), from_ticks);
    if (shared_ticks <= (is_exact ? 1 : ns_to_ticks(ETL_SHORTEST_PAUSE_NS, base->frequency)))
        return true;
    char time[TIME_TEXT_BYTES];
    calendar_format_ns(timebase_utc_ns(base, from_ticks), time);
    return fail(err, STATUS_INVALID_ARGUMENT,
                "%s and %s both have compact context switches from %s on, which would count twice; "
                "first cut one with --from or --until, so that it ends where the other begins",
                first->path, second->path, time);
}

bool duplicates_check_batches(const struct etl_merge *files, struct error *err)
{
    for (size_t i = 0; i < files->file_count; i++)
        for (size_t j = 0; j < i; j++)
            if (!check_pair(files->files[j], files->files[i], err))
                return false;
    return true;
}
