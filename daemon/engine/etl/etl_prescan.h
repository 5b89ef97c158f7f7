/* The first pass over an .etl file, in file order. It finds the damage and the time range, and
 * divides each processor's buffers into sorted runs, which the second pass merges into time
 * order. */
#pragma once
#include "daemon/engine/etl/buffer_walk.h"
#include "daemon/engine/etl/buffers.h"
#include "daemon/engine/etl/losses.h"
#include "daemon/engine/record.h"

/* The limit on runs beyond each processor's first. A wrapped circular file needs one extra for each
 * processor. Past the limit no record is lost, but some are out of order. */
#define PRESCAN_MAX_EXTRA_RUNS 2048
#define PRESCAN_MAX_SKIPS 64
#define PRESCAN_MAX_HEADER_PARTS 1024

/* A sorted run, as in a merge sort: consecutive buffers of one processor that are in time order. */
struct buffer_run {
    uint16_t cpu;
    uint64_t first_offset, last_offset;
    uint64_t buffer_count;
    int64_t first_ticks, last_ticks; /* of its records */
    int64_t flush_ticks;             /* of its last buffer */
    bool has_switches;               /* compact ones */
    int64_t first_switch_ticks, last_switch_ticks;
};

/* Consecutive records of the file's first buffer that are in time order. Windows adds records to
 * the logfile header from several sources, each with a time of its own. */
struct header_part {
    uint32_t from, until; /* offsets in the buffer */
    int64_t first_ticks;
};

struct etl_prescan {
    struct buffer_run *runs; /* by processor, then by offset */
    size_t run_count;
    /* Only if the first buffer is out of order. It is then in no run. */
    struct etl_buffer header_buffer;
    struct header_part header_parts[PRESCAN_MAX_HEADER_PARTS];
    size_t header_part_count;
    struct losses losses;
    uint64_t record_count;
    bool has_plain_switches, has_compact_switches;
    int64_t first_ticks, last_ticks;
    int64_t kept_from_ticks; /* `first_ticks`, unless a circular file has overwritten its start */
    uint64_t late_ticks;     /* the furthest that a record is out of order within its run */
    /* Offsets where damage hides whole buffers. When the array is full, its last entry is the
     * latest. */
    uint64_t skips[PRESCAN_MAX_SKIPS];
    size_t skip_count;
};

/* `prescan` starts zeroed. False: `file->failure` has the error. */
bool etl_prescan_file(struct etl_file *file, const struct prescan_observer *observer,
                      struct etl_prescan *prescan);
void etl_prescan_release(struct etl_prescan *prescan);

/* Whether a buffer, of any processor, may be missing between two offsets. */
bool etl_prescan_skipped_between(const struct etl_prescan *prescan, uint64_t from, uint64_t until);
