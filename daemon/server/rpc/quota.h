/* Per-user counts and limits of connections, calls, subscriptions and request rate, so that no user
 * can crowd out the rest. Administrators are counted but not limited. Control thread only, except
 * where noted. */
#pragma once
#include "config/config.h"
#include "daemon/server/pool/pool.h"
#include "proto/common/base/table.h"
#include "proto/common/os/identity.h"
#include "proto/common/os/mailbox.h"

#define USER_MAX_TEMPORARY_SESSIONS 2
#define USER_MAX_TAKEN_SNAPSHOTS 2
#define USER_MAX_CALLS 1024 /* unfinished at once */

/* A queue of the user's calls that wait for the control thread. For receiver.c, under
 * `connections_mutex`. */
struct inbox {
    struct mailbox_message message;
    struct server *server;
    struct queued_call *first, *last;
    struct charge charge;
    atomic_bool is_posted;
};

struct quota {
    char name[256];        /* the account's id, until its name has been looked up */
    struct budget *budget; /* any thread */
    struct inbox inbox;
    atomic_size_t connections;
    atomic_size_t tokens; /* like a connection, each keeps the quota from being freed */
    atomic_size_t taken_snapshots;
    size_t calls;
    uint64_t subscriptions;
    uint64_t queue_bytes;
    uint64_t temporary_sessions;
    /* A rate limit: requests advance this time, which may lead the clock by one burst. */
    int64_t paid_until_ns;
    int64_t next_refusal_ns; /* when the audit log may next record a call refused by a limit */
    uint64_t unlogged_refusals;
};

static inline struct shares shares_of(const struct user_limits *limits)
{
    return (struct shares){limits->cpu_percent, limits->memory_bytes};
}

/* Zero it and set `server` and `pool`. */
struct quotas {
    struct server *server;
    struct pool *pool;
    struct mutex mutex;
    struct table users; /* by the hash of the id */
};

/* Any thread. Counts a connection, and returns the quota, which lasts as long as that is counted.
 * NULL: out of memory. */
struct quota *quota_connect(struct quotas *quotas, const struct identity *identity);
void quota_disconnect(struct quota *quota); /* any thread; accepts NULL */
void quotas_release(struct quotas *quotas);

/* Counts an audit log entry against the request rate, in proportion to its size. So no user can
 * flood the log to rotate out its own entries, or make it drop other users' entries. */
void quota_charge_audit(struct quota *quota, const struct user_limits *limits, size_t bytes);

/* Charges a call's processor time on the control thread. A slow call counts as several requests. */
void quota_charge_call(struct quota *quota, const struct user_limits *limits, int64_t cpu_ns);

/* Each fails with RESOURCE_EXHAUSTED, naming the limit. */
bool quota_take_request(struct quota *quota, const struct user_limits *limits, struct error *err);
bool quota_check_subscription(const struct quota *quota, const struct user_limits *limits,
                              uint64_t queue_bytes, struct error *err);
