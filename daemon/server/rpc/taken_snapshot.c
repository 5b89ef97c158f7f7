#include "daemon/server/rpc/taken_snapshot.h"

#include "proto/common/os/clock.h"

#include <stdio.h>
#include <stdlib.h>

struct taken_snapshot *taken_snapshot_create(struct quota *quota, const char *session,
                                             struct error *err)
{
    if (quota->budget->is_limited && quota->taken_snapshots >= USER_MAX_TAKEN_SNAPSHOTS) {
        fail(err, STATUS_RESOURCE_EXHAUSTED,
             "you have %d snapshots as .etl that are not read yet, which is the limit",
             USER_MAX_TAKEN_SNAPSHOTS);
        return NULL;
    }
    struct taken_snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot) {
        fail_no_memory(err);
        return NULL;
    }
    *snapshot = (struct taken_snapshot){1, quota, .taken_utc_ns = clock_utc_ns()};
    (void)snprintf(snapshot->session, sizeof snapshot->session, "%s", session);
    atomic_fetch_add(&quota->taken_snapshots, 1);
    return snapshot;
}

struct taken_snapshot *taken_snapshot_hold(struct taken_snapshot *snapshot)
{
    atomic_fetch_add(&snapshot->holders, 1);
    return snapshot;
}

void taken_snapshot_drop(struct taken_snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->holders, 1) > 1)
        return;
    file_close(snapshot->file);
    atomic_fetch_sub(&snapshot->quota->taken_snapshots, 1);
    free(snapshot);
}
