/* The interface to a writer of one of a session's outputs, or of its snapshots. A recorder receives
 * events through subscriptions and writes them on its own thread. Only `destroy` waits for the
 * disk. */
#pragma once
#include "daemon/server/delivery/subscription.h"

#define SNAPSHOTS_MAX_AT_ONCE 16 /* that one session is writing */

struct recorder_status {
    struct subscription_counts counts; /* over all its jobs; `delivered` is what has been written */
    uint64_t files;                    /* begun since the daemon started */
    uint64_t bytes;
    char file[1024];      /* the latest one's path, or "" */
    struct error failure; /* what is wrong now; STATUS_OK if nothing is */
};

/* Each kind embeds this. The session's thread makes every call but `get_status`. */
struct recorder {
    /* A new subscription, which the caller drops. What it is given is written to new files, until
     * it ends. Several may be open at once. `label` is a snapshot_label, or NULL for an output.
     * NULL: out of memory. */
    struct subscription *(*open_job)(struct recorder *recorder, const char *label);

    /* Whether the recorder has asked for the state (the processes, threads and images that exist)
     * since the last call. The session then sends the state, unfiltered, so that the next file can
     * begin with it. Called for every batch. */
    bool (*take_state_request)(struct recorder *recorder);

    void (*get_status)(struct recorder *recorder, struct recorder_status *status); /* any thread */

    /* End every job's subscription first. Waits until all are written. */
    void (*destroy)(struct recorder *recorder);
};
