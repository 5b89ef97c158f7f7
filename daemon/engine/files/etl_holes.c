#include "daemon/engine/files/etl_holes.h"

/* Changing files takes ETW less, and a header's times come from a clock that ticks each 16 ms. */
#define SHORTEST_HOLE_NS (32 * NS_PER_MS)

static const struct etl_header *header_of(const struct etl *file)
{
    return &etl_get_file(file)->header;
}

/* A cut may have a few records from before its window. */
static int64_t start_ticks(const struct etl *file)
{
    const struct etl_header *header = header_of(file);
    return MAX(header->timebase.ticks,
               timebase_ticks_at(&header->timebase, header->provenance.window.from_utc_ns));
}

static int64_t end_ticks(const struct etl *file)
{
    const struct etl_header *header = header_of(file);
    return MAX(etl_get_prescan(file)->last_ticks,
               timebase_ticks_at(&header->timebase, header->end_utc_ns));
}

/* The counter and the wall clock drift apart in a long file, so both must show a pause. */
static bool starts_well_after(const struct etl *later, const struct etl *file)
{
    const struct etl_header *header = header_of(file);
    int64_t start_utc_ns = timebase_utc_ns(&header_of(later)->timebase, start_ticks(later));
    return ticks_minus(start_ticks(later), end_ticks(file)) >
               ns_to_ticks(SHORTEST_HOLE_NS, header->timebase.frequency) &&
           ticks_minus(start_utc_ns, header->end_utc_ns) > SHORTEST_HOLE_NS;
}

/* When the next file begins, of that session or else of any. INT64_MAX: no hole follows `file`. */
static int64_t find_hole_end(const struct etl_merge *merge, const struct etl *file,
                             const char *session)
{
    int64_t ticks = INT64_MAX;
    for (size_t i = 0; i < merge->file_count; i++) {
        const struct etl *other = merge->files[i];
        if ((session && strcmp(header_of(other)->session, session) != 0) ||
            end_ticks(other) <= end_ticks(file))
            continue;
        if (!starts_well_after(other, file))
            return INT64_MAX;
        ticks = MIN(ticks, start_ticks(other));
    }
    return ticks;
}

/* Another session's file has other events, so it does not fill a hole between a session's own. */
bool etl_holes_add(const struct etl_merge *merge)
{
    for (size_t i = 0; i < merge->file_count; i++) {
        struct etl *file = merge->files[i];
        int64_t until_ticks = find_hole_end(merge, file, header_of(file)->session);
        if (until_ticks == INT64_MAX)
            until_ticks = find_hole_end(merge, file, NULL);
        if (until_ticks != INT64_MAX &&
            !etl_add_final_gap(
                file, (struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, end_ticks(file), until_ticks}))
            return false;
    }
    return true;
}
