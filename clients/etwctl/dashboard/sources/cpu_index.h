/* What ran on each processor of one machine and when, and which thread each sample was of. It takes
 * 12 bytes for each switch or sample, so that a pass over any range needs no decoding. The slices
 * are cpu_tracker's, as in the report. It must not move. One thread at a time. */
#pragma once
#include "clients/analysis/process_list.h"
#include "clients/c/reading.h"
#include "daemon/engine/attribution/cpu_tracker.h"

#define CPU_INDEX_MAX_TRACKS 2048
#define CPU_INDEX_MAX_THREADS (256 * KIB) /* any more count for their process alone */

/* An owner is a thread's number, from 1, or this. */
#define OWNER_UNKNOWN 0
#define SAMPLE_IN_GAP (UINT32_C(1) << 31) /* added to a sample's owner */

struct indexed_thread {
    const struct process_row *process;
    uint32_t tid; /* or ID_UNKNOWN */
    uint32_t owner;
    const char *name; /* or NULL */
};

/* Owners in order of time. Those before `first` have been forgotten. */
struct owner_series {
    int64_t *utc_ns;
    uint32_t *owners;
    size_t first, end, capacity;
};

/* Each slice lasts until the next begins. The last is OWNER_UNKNOWN, as is the time before the
 * first. */
struct indexed_track {
    uint16_t cpu;
    uint64_t source; /* of its latest slice */
    struct owner_series slices;
};

/* Time that a trace's figures leave out. */
struct lost_time {
    const struct tracked_source *source;
    int64_t from_utc_ns, until_utc_ns;
};

struct cpu_index {
    struct cpu_tracker tracker;
    struct time_window window; /* what is outside is only followed, or has been forgotten */
    struct process_list processes;
    struct indexed_thread **threads;
    size_t thread_count, thread_capacity;
    struct indexed_track *tracks;
    size_t track_count, track_capacity;
    struct owner_series samples;
    struct lost_time *losses; /* but for each source's latest, which the tracker has */
    size_t loss_count, loss_capacity;
    unsigned view_omits; /* for the caller to set: what access rules leave out of a session */

    size_t entry_count; /* of all series */
    struct table by_tid;
    struct arena arena;
    bool lacks_memory;
};

void cpu_index_init(struct cpu_index *index, struct time_window window, bool is_session);
void cpu_index_release(struct cpu_index *index);
size_t cpu_index_bytes(const struct cpu_index *index);

/* For both, false means that memory has run out. The second is as cpu_tracker_advance. */
bool cpu_index_add(struct cpu_index *index, const struct event_span *span);
bool cpu_index_advance(struct cpu_index *index, int64_t utc_ns);
void cpu_index_forget_before(struct cpu_index *index, int64_t utc_ns);

/* What a report of that window would base the figures of an origin's `source` on. */
struct cpu_period cpu_index_period(const struct cpu_index *index, uint64_t source,
                                   struct time_window window);

static inline size_t cpu_index_owners(const struct cpu_index *index)
{
    return index->thread_count + 1;
}

/* The position of the first entry at or after that time; `end` if there is none. */
size_t owner_series_find(const struct owner_series *series, int64_t utc_ns);

/* Goes through the slices of a track that are in a window, cut to it. They leave no time out. */
struct slice_cursor {
    const struct owner_series *slices;
    size_t next;
    int64_t end_utc_ns;

    int64_t from_utc_ns, until_utc_ns;
    uint32_t owner;
};

static inline struct slice_cursor slice_cursor_at(const struct indexed_track *track,
                                                  struct time_window window)
{
    return (struct slice_cursor){&track->slices,
                                 owner_series_find(&track->slices, window.from_utc_ns + 1),
                                 window.until_utc_ns, .until_utc_ns = window.from_utc_ns};
}

static inline uint64_t slice_ns(const struct slice_cursor *slice)
{
    return (uint64_t)slice->until_utc_ns - (uint64_t)slice->from_utc_ns;
}

/* False: there are no more. */
static inline bool slice_cursor_next(struct slice_cursor *cursor)
{
    const struct owner_series *slices = cursor->slices;
    size_t next = cursor->next++;
    cursor->from_utc_ns = cursor->until_utc_ns;
    if (cursor->from_utc_ns >= cursor->end_utc_ns)
        return false;
    cursor->owner = next > slices->first ? slices->owners[next - 1] : OWNER_UNKNOWN;
    cursor->until_utc_ns =
        next < slices->end ? MIN(slices->utc_ns[next], cursor->end_utc_ns) : cursor->end_utc_ns;
    return true;
}
