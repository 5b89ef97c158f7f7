/* A source that replays a trace file in real time, or at another speed, as if its events were live.
 * A session can use it in place of ETW. One thread. */
#pragma once
#include "daemon/engine/files/file_source.h"

struct replay_options {
    const char *path;
    double speed;       /* a multiple of real time; 0 is as fast as the caller reads */
    uint64_t repeat;    /* 0 is forever */
    int64_t latency_ns; /* the longest that an event which is due may be held */
    struct schema_registry *registry;
};

/* The clock starts at the first read. Each repeat shifts the file's times by the file's
 * duration. */
struct source *replay_open(const struct replay_options *options, struct error *err);

/* How much later each round's times are than those of the round before. */
static inline int64_t replay_shift_ticks(const struct file_source *file)
{
    return MAX(ticks_between(file->first_ticks, file->last_ticks), 1);
}

/* As replay_open, on the given clock. It takes ownership of `file` even if it fails. */
struct source *replay_create(struct file_source *file, const struct replay_options *options,
                             int64_t (*now_ns)(void), struct error *err);
