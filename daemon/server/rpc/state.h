/* The server's and the connections' state, shared by the files of this folder and of ../grpc.
 * Control thread only, except where noted. */
#pragma once
#include "daemon/server/rpc/quota.h"
#include "daemon/server/sessions/session_manager.h"
#include "proto/common/base/table.h"
#include "proto/common/os/listener.h"

#define MAX_CONNECTIONS 4096
#define MAX_SUBSCRIPTIONS 4096
#define KEPT_FOR_ADMINISTRATORS 256 /* of each of the two limits above */

/* One client's connection, over nng or gRPC; or the maker of a token, as whom the calls that carry
 * it run. Its calls and streams hold it, so it can outlast its pipe. */
struct connection {
    struct server *server;
    struct arena arena;
    struct identity identity; /* immutable; any thread may read it */
    const char *user_name;    /* NULL until it has been looked up */
    const char *program;      /* looked up with the name; NULL if it is not known */
    struct viewer viewer;     /* `started_ns` is looked up with the name */
    struct quota *quota;
    bool is_over_limit;                 /* admitted only so that its calls can get an error */
    int64_t expires_ns, expires_utc_ns; /* of a token; immutable */
    atomic_size_t holders;
    size_t call_count;
    struct taken_snapshot *snapshot; /* the latest that it has taken and not read; or NULL */
    atomic_bool is_closed;
    struct mailbox_message closed;
};

/* A call as it came, which carries the route for its answer. At most one is set. */
struct received_call {
    nng_msg *message;
    struct grpc_call *grpc;
};

struct server {
    struct mailbox mailbox;
    const char *config_path;
    struct session_manager manager;
    struct listener *listener;
    struct pool *pool;
    struct worker helper;        /* reads the configuration for a reload */
    struct worker socket_closer; /* closes sockets */

    nng_socket socket;
    int64_t listen_retry_ns; /* NEVER_NS once it listens */
    struct thread *receiver;
    nng_aio *receiving;

    struct mutex connections_mutex; /* nng's threads add and remove, and the receiver reads */
    struct table connections;       /* by pipe id */

    struct grpc_endpoints *grpc;
    atomic_size_t grpc_connection_count; /* any thread; includes those that are closing */
    uint16_t grpc_port;                  /* 0 unless it is open */
    struct error grpc_port_error;        /* why a configured port is not open */

    struct mutex tokens_mutex; /* to change the table, and for the pool to read it */
    struct table tokens;

    struct quotas quotas;
    atomic_size_t connections_per_user; /* a copy of the limit, for nng's threads */

    struct call *calls; /* those not yet finished */
    size_t call_count;
    int64_t call_deadline_ns; /* no unfinished call has an earlier deadline */

    struct mutex streams_mutex; /* to change the table, and for the receiver to read it */
    struct table streams;       /* by id */
    size_t unfreed_streams;     /* includes the streams that are being closed */
    int64_t retry_ns;           /* when to call streams_retry */

    size_t reload_count;          /* reloads in progress */
    atomic_flag reload_is_posted; /* any thread */
    struct mailbox_message reload;

    atomic_flag stop_was_requested; /* any thread */
    struct mailbox_message stop;
    atomic_bool is_stopping;
};
