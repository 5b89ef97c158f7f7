/* Lists and reads the snapshots that a session's triggers have saved, in this run of the daemon or
 * an earlier one. All that is known of a snapshot is in its name, whatever its format:
 *
 *     SESSION-BEGAN-TRIGGER-FIRED-CHECKSUM.etwd
 *
 * Release 0.1 wrote no FIRED. Any thread; all but snapshot_label may wait for the disk. */
#pragma once
#include "config/outputs.h"
#include "proto/common/os/file.h"

#define SNAPSHOTS_LISTED 500 /* the latest */
#define SNAPSHOT_TIME_BYTES sizeof "20260301T093000.576288Z"
#define SNAPSHOT_NAME_BYTES 256

struct snapshot_label {
    char text[SESSION_NAME_MAX_BYTES + 1 + SNAPSHOT_TIME_BYTES];
};

/* TRIGGER-FIRED, for the archive. */
struct snapshot_label snapshot_label(const char *trigger, int64_t fired_utc_ns);

struct saved_snapshot {
    char id[SNAPSHOT_TIME_BYTES];   /* BEGAN, which no two of a session's share */
    char file[SNAPSHOT_NAME_BYTES]; /* the name that it has once it is whole */
    char trigger[SESSION_NAME_MAX_BYTES + 1];
    int64_t began_utc_ns;
    int64_t fired_utc_ns; /* to the microsecond; INT64_MIN if the name does not say */
    uint64_t bytes;
    bool is_unfinished;
};

struct saved_snapshots {
    struct saved_snapshot *items; /* the latest first */
    size_t count;
    uint64_t omitted;
};

/* What a listing allocates. */
#define SAVED_SNAPSHOTS_BYTES (sizeof(struct saved_snapshot) * 2 * SNAPSHOTS_LISTED)

/* The session must have `snapshots`. The items are in `arena`. */
bool saved_snapshots_list(const struct session_spec *session, struct arena *arena,
                          struct saved_snapshots *list, struct error *err);

/* Opens the whole snapshot with that id. The id is only compared with those in the folder, and is
 * never part of a path. NULL: it failed. */
struct file *saved_snapshot_open(const struct session_spec *session, const char *id,
                                 struct saved_snapshot *snapshot, struct error *err);
