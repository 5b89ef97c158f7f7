#include "daemon/server/triggers/firing_log.h"

#include "proto/common/base/utf.h"
#include "proto/common/os/thread.h"

#include <stdio.h>
#include <stdlib.h>

struct firing_ring {
    uint64_t added;
    struct logged_firing firings[FIRINGS_KEPT];
};

struct firing_log {
    const struct session_spec *session;
    struct mutex mutex; /* for all below */
    uint64_t added;
    struct firing_ring rings[]; /* one for each trigger */
};

struct firing_log *firing_log_create(const struct session_spec *session)
{
    struct firing_log *log = calloc(1, sizeof *log + session->trigger_count * sizeof *log->rings);
    if (log)
        log->session = session;
    return log;
}

void firing_log_destroy(struct firing_log *log)
{
    free(log);
}

void firing_log_add(struct firing_log *log, const struct firing *firing, int64_t noted_utc_ns,
                    const char *error)
{
    struct logged_firing entry = {firing->trigger, 0, firing->utc_ns, noted_utc_ns};
    snprintf(entry.cause, sizeof entry.cause, "%s", firing->cause);
    memcpy(entry.error, error, utf8_cut(error, strlen(error), sizeof entry.error - 1));
    struct firing_ring *ring = &log->rings[firing->trigger - log->session->triggers];
    mutex_lock(&log->mutex);
    entry.number = log->added++;
    ring->firings[ring->added++ % FIRINGS_KEPT] = entry;
    mutex_unlock(&log->mutex);
}

static int latest_first(const void *a, const void *b)
{
    uint64_t left = ((const struct logged_firing *)a)->number;
    uint64_t right = ((const struct logged_firing *)b)->number;
    return (left < right) - (left > right);
}

struct logged_firing *firing_log_copy(struct firing_log *log, struct arena *arena, size_t *count)
{
    size_t ring_count = log->session->trigger_count;
    *count = 0;
    mutex_lock(&log->mutex);
    struct logged_firing *copy =
        arena_array(arena, (size_t)MIN(log->added, ring_count * FIRINGS_KEPT) + 1, sizeof *copy);
    for (size_t i = 0; copy && i < ring_count; i++) {
        size_t kept = (size_t)MIN(log->rings[i].added, FIRINGS_KEPT);
        memcpy(copy + *count, log->rings[i].firings, kept * sizeof *copy);
        *count += kept;
    }
    mutex_unlock(&log->mutex);
    if (copy)
        qsort(copy, *count, sizeof *copy, latest_first);
    return copy;
}
