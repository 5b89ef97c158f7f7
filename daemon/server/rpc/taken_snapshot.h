/* The file of a snapshot that a client has asked for, until the client has read it. It counts
 * against its user's limit. Any thread. */
#pragma once
#include "daemon/server/rpc/quota.h"
#include "proto/common/os/file.h"

struct taken_snapshot {
    atomic_size_t holders;
    struct quota *quota; /* whoever holds the snapshot holds a connection of this user */
    struct file *file;   /* NULL until it is created; it is deleted when it is closed */
    char session[SESSION_NAME_MAX_BYTES + 1];
    int64_t taken_utc_ns;
};

struct taken_snapshot *taken_snapshot_create(struct quota *quota, const char *session,
                                             struct error *err);
struct taken_snapshot *taken_snapshot_hold(struct taken_snapshot *snapshot); /* returns it */
void taken_snapshot_drop(struct taken_snapshot *snapshot);                   /* accepts NULL */
