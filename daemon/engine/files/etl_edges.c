#include "daemon/engine/files/etl_edges.h"

static const struct etl_header *header_of(const struct etl *file)
{
    return &etl_get_file(file)->header;
}

/* These two are INT64_MIN and INT64_MAX, unless etwd has cut the file there. */
static int64_t window_from_ticks(const struct etl *file)
{
    return timebase_ticks_at(&header_of(file)->timebase,
                             header_of(file)->provenance.window.from_utc_ns);
}

static int64_t window_until_ticks(const struct etl *file)
{
    return timebase_ticks_at(&header_of(file)->timebase,
                             header_of(file)->provenance.window.until_utc_ns);
}

int64_t etl_start_ticks(const struct etl *file)
{
    return MAX(header_of(file)->timebase.ticks, window_from_ticks(file));
}

/* With the closing rundown. */
static int64_t last_ticks(const struct etl *file)
{
    const struct etl_header *header = header_of(file);
    return MAX(etl_get_prescan(file)->last_ticks,
               timebase_ticks_at(&header->timebase, header->end_utc_ns));
}

int64_t etl_end_ticks(const struct etl *file)
{
    return MIN(last_ticks(file), window_until_ticks(file));
}

static bool has_switches(const struct etl *file)
{
    return etl_get_prescan(file)->has_plain_switches || etl_get_prescan(file)->has_compact_switches;
}

/* Whether `other` has, for its own time, the kinds of events that `file` has. */
static bool can_stand_in(const struct etl *other, const struct etl *file)
{
    const struct etl_header *own = header_of(file), *others = header_of(other);
    return (!others->provenance.omits || others->provenance.omits == own->provenance.omits) &&
           (has_switches(file) ? has_switches(other) : strcmp(others->session, own->session) == 0);
}

static bool has_pause_between(const struct etl *file, const struct etl *later)
{
    int64_t ticks = ticks_minus(etl_start_ticks(later), last_ticks(file));
    if (window_until_ticks(file) != INT64_MAX && window_from_ticks(later) != INT64_MIN)
        return ticks > 0; /* a window is exact */
    /* The counter and the wall clock drift apart in a long file, so both must show it. */
    const struct etl_header *header = header_of(file);
    int64_t start_utc_ns = timebase_utc_ns(&header_of(later)->timebase, etl_start_ticks(later));
    return ticks > ns_to_ticks(ETL_SHORTEST_PAUSE_NS, header->timebase.frequency) &&
           ticks_minus(start_utc_ns, header->end_utc_ns) > ETL_SHORTEST_PAUSE_NS;
}

/* What some of the other files have after one file's end. */
struct sequel {
    bool is_seamless;
    int64_t from_ticks, until_ticks; /* INT64_MAX and INT64_MIN if they have nothing */
};

static struct sequel find_sequel(const struct etl_merge *merge, const struct etl *file,
                                 bool must_stand_in)
{
    struct sequel sequel = {false, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < merge->file_count; i++) {
        const struct etl *other = merge->files[i];
        if (etl_end_ticks(other) <= etl_end_ticks(file) ||
            (must_stand_in && !can_stand_in(other, file)))
            continue;
        sequel.is_seamless |= !has_pause_between(file, other);
        sequel.from_ticks = MIN(sequel.from_ticks, etl_start_ticks(other));
        sequel.until_ticks = MAX(sequel.until_ticks, etl_end_ticks(other));
    }
    return sequel;
}

/* The end of the gap that follows the file, or INT64_MAX if none does. */
static int64_t find_gap_end(const struct etl_merge *merge, const struct etl *file,
                            struct sequel alike)
{
    if (alike.from_ticks != INT64_MAX)
        return alike.is_seamless ? INT64_MAX : alike.from_ticks;
    struct sequel any = find_sequel(merge, file, false);
    /* Without a gap, the threads of a cut's last switches would seem to run on. */
    if (has_switches(file) && window_until_ticks(file) != INT64_MAX &&
        any.until_ticks > last_ticks(file))
        return any.until_ticks;
    return any.is_seamless ? INT64_MAX : any.from_ticks;
}

static bool follows_seamlessly(const struct etl_merge *merge, const struct etl *file)
{
    for (size_t i = 0; i < merge->file_count; i++) {
        const struct etl *other = merge->files[i];
        if (etl_start_ticks(other) < etl_start_ticks(file) && can_stand_in(other, file) &&
            !has_pause_between(other, file))
            return true;
    }
    return false;
}

bool etl_edges_settle(const struct etl_merge *merge)
{
    for (size_t i = 0; i < merge->file_count; i++) {
        struct etl *file = merge->files[i];
        struct sequel alike = find_sequel(merge, file, true);
        etl_limit_switches(file,
                           follows_seamlessly(merge, file) ? window_from_ticks(file) : INT64_MIN,
                           alike.is_seamless ? window_until_ticks(file) : INT64_MAX);
        struct gap gap = {GAP_SOURCE, COUNT_UNKNOWN, 0, last_ticks(file),
                          find_gap_end(merge, file, alike)};
        if (gap.until_ticks != INT64_MAX && !etl_add_final_gap(file, gap))
            return false;
    }
    return true;
}
