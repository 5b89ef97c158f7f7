/* A pool task that serves a subscription from the session's history. It reads only as fast as the
 * subscriber does, so a history far larger than the queue arrives complete. Once it has caught up,
 * it drops and counts events like any other subscription. Only the session thread calls these
 * functions. */
#pragma once
#include "daemon/server/delivery/subscriber_group.h"
#include "daemon/server/history/history.h"

#define SNAPSHOT_CAUSE_BYTES 640

/* On the scale of timebase_now_ns. */
struct playback_range {
    int64_t from_ns;  /* INT64_MIN: all that there is */
    int64_t until_ns; /* NEVER_NS: it goes on. Otherwise it is a snapshot, which never drops. */
    bool ends_with_history;           /* a snapshot that does not wait for `until_ns` */
    char cause[SNAPSHOT_CAUSE_BYTES]; /* why the snapshot was taken, or "" */
};

#define COVERAGE_TEXT_BYTES (256 + SNAPSHOT_CAUSE_BYTES)

/* The notice that ends a snapshot. `cause` is that of its range. */
void coverage_describe(char text[COVERAGE_TEXT_BYTES], int64_t from_utc_ns, int64_t until_utc_ns,
                       const char *cause);

/* Charged to the budget for the batch that a playback has decoded. */
#define PLAYBACK_FIXED_BYTES (512 * KIB)

struct playback;

/* `state`, which may be NULL, is sent first. Takes `group`, which has no members yet, even on
 * failure. Flush the history first. NULL: out of memory. */
struct playback *playback_create(struct subscription *subscription, struct subscriber_group *group,
                                 struct history *history, const struct playback_range *range,
                                 struct batch *state);
/* Drops the caller's reference. With a `reason`, the playback reads what the history has at this
 * point, and then ends with that reason. `reason` may be NULL only if the playback ends with the
 * history, or its subscription has ended. */
void playback_release(struct playback *playback, const struct error *reason);

void playback_wake(struct playback *playback); /* the history has more */
/* Takes ownership of `group`. */
void playback_change_subscriber_group(struct playback *playback, struct subscriber_group *group);
