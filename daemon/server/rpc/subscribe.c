#include "daemon/server/rpc/subscribe.h"

#include "daemon/server/grpc/stream_replies.h"
#include "daemon/server/rpc/guards.h"
#include "daemon/server/rpc/select.h"
#include "daemon/server/rpc/streams.h"
#include "daemon/server/rpc/temporary.h"
#include "daemon/server/rpc/view_omission.h"
#include "proto/common/base/units.h"
#include "proto/common/os/trust.h"
#include "proto/wire/protocol.h"

#include <stdio.h>

static bool has_room(const struct call *call, uint64_t queue_bytes, struct error *err)
{
    const struct connection *connection = call->connection;
    bool is_administrator = connection->identity.is_administrator;
    if (queue_bytes < QUEUE_MIN_BYTES || queue_bytes > QUEUE_MAX_BYTES)
        return fail(err, STATUS_INVALID_ARGUMENT, "a queue of %s is out of range; use %s to %s",
                    size_format(queue_bytes).text, size_format(QUEUE_MIN_BYTES).text,
                    size_format(QUEUE_MAX_BYTES).text);
    if (connection->is_closed)
        return fail(err, STATUS_CANCELLED, "the connection has closed");
    if (call->server->unfreed_streams >=
        MAX_SUBSCRIPTIONS - (is_administrator ? 0 : KEPT_FOR_ADMINISTRATORS))
        return fail(err, STATUS_RESOURCE_EXHAUSTED,
                    "the daemon is at its limit of %d subscriptions", MAX_SUBSCRIPTIONS);
    if (call->method->is_streaming &&
        !budget_check_memory(connection->quota->budget, STREAM_REPLIES_USUAL_BYTES,
                             "another subscription", err))
        return false;
    return is_administrator ||
           quota_check_subscription(connection->quota, &call->server->manager.loaded.config->limits,
                                    queue_bytes, err);
}

/* A limit that is below the usual default still leaves room for a few subscriptions. */
static uint64_t default_queue_bytes(const struct call *call)
{
    uint64_t limit = call->server->manager.loaded.config->limits.queue_bytes;
    bool fits = call->connection->identity.is_administrator || limit >= QUEUE_DEFAULT_BYTES;
    return fits ? QUEUE_DEFAULT_BYTES : MAX(limit / 4, QUEUE_MIN_BYTES);
}

static void reply_with_endpoint(struct call *call, const struct stream *stream, struct buffer *url)
{
    Etwd__V1__SubscribeReply reply = ETWD__V1__SUBSCRIBE_REPLY__INIT;
    reply.subscription = stream->id;
    reply.endpoint = (char *)buffer_text(url);
    reply.window = subscription_window(stream->subscription);
    Etwd__V1__SubscribeReply__View view = ETWD__V1__SUBSCRIBE_REPLY__VIEW__INIT;
    struct buffer text = {0};
    if (stream->view) {
        view_describe(&text, stream->view);
        view.omits = view_omits(stream->view);
    }
    view.text = (char *)buffer_text(&text);
    reply.view = &view;
    call->is_out_of_memory |= text.failed;
    call_reply(call, &reply.base);
    buffer_release(&text);
}

/* If `right` is RIGHT_CREATE, creates a temporary session from the request; otherwise uses
 * `call->session`. */
static void open_and_reply(struct call *call, enum right right,
                           const Etwd__V1__SubscribeRequest *asked)
{
    const Etwd__V1__TemporaryRequest *temporary = right == RIGHT_CREATE ? call->request : NULL;
    struct connection *connection = call->connection;
    struct view *view = NULL;
    uint64_t queue_bytes = asked->queue_bytes ? asked->queue_bytes : default_queue_bytes(call);
    if (!has_room(call, queue_bytes, &call->error) ||
        !view_create(call->server->manager.loaded.policy, &connection->identity,
                     &connection->viewer, call->session_name, right, &view, &call->error) ||
        (temporary && !temporary_create(call, temporary, view))) {
        view_drop(view);
        call_fail(call);
        return;
    }

    struct buffer url = {0};
    struct stream *stream = stream_open(call, view, temporary != NULL, queue_bytes, &url);
    if (stream) {
        stream->right = right;
        stream->wants_state = asked->state;
        stream->wants_blocks = asked->blocks;
        stream->since_ns = asked->since_ms < NEVER_NS / NS_PER_MS / 2
                               ? (int64_t)asked->since_ms * NS_PER_MS
                               : NEVER_NS;
        if (right == RIGHT_SNAPSHOT && !stream->since_ns)
            stream->since_ns = NEVER_NS;
        if (call->method->is_streaming)
            select_for_streaming_call(call, stream);
        else
            reply_with_endpoint(call, stream, &url);
    } else {
        call_fail(call);
    }
    buffer_release(&url);
}

struct client_facts {
    const char *user_name;
    const char *program;
    int64_t started_ns;
};

static void look_up_client(struct call *call)
{
    const struct identity *identity = &call->connection->identity;
    struct client_facts *facts = call->context = arena_alloc(&call->arena, sizeof *facts);
    if (!facts)
        return;
    *facts = (struct client_facts){account_name(ACCOUNT_USER, identity->user, &call->arena),
                                   .started_ns = NEVER_NS};
    if (!identity->is_from_token) {
        facts->program = process_name(identity->pid, &call->arena);
        facts->started_ns = process_start_ns(identity->pid);
    }
}

static void store_facts_and_rerun(struct call *call)
{
    struct connection *connection = call->connection;
    const struct client_facts *facts = call->context;
    if (facts && !connection->user_name) {
        /* If the process started after the connection, the client's pid has been reused. */
        connection->viewer.started_ns =
            facts->started_ns > connection->viewer.connected_ns ? NEVER_NS : facts->started_ns;
        if (facts->program && connection->viewer.started_ns != NEVER_NS)
            connection->program = arena_text(&connection->arena, facts->program);
        connection->user_name = arena_text(&connection->arena, facts->user_name);
        snprintf(connection->quota->name, sizeof connection->quota->name, "%s", facts->user_name);
    }
    if (connection->user_name)
        method_run(call); /* the rules are checked afresh, since they may have been reloaded */
    else
        call_refuse_no_memory(call);
}

static void subscribe(struct call *call, enum right right, const Etwd__V1__SubscribeRequest *asked)
{
    if (call->connection->identity.is_from_token && !call->method->is_streaming)
        call_refuse(call, STATUS_FAILED_PRECONDITION,
                    "%s opens a stream for the calling process, which a token does not identify; "
                    "call Watch or Query",
                    call->method->name);
    else if ((right == RIGHT_SNAPSHOT || asked->since_ms) &&
             !session_spec(call->session)->history_bytes)
        call_refuse(
            call, STATUS_FAILED_PRECONDITION,
            "session '%s' keeps no history; give it one in its YAML, such as 'history: 64MiB'",
            call->session_name);
    else if (call->connection->user_name)
        open_and_reply(call, right, asked);
    else
        call_offload(call, TASK_BLOCKS, look_up_client, store_facts_and_rerun);
}

void method_watch(struct call *call)
{
    const Etwd__V1__WatchRequest *request = call->request;
    Etwd__V1__SubscribeRequest asked = ETWD__V1__SUBSCRIBE_REQUEST__INIT;
    asked.queue_bytes = request->queue_bytes;
    asked.state = request->state;
    asked.since_ms = request->since_ms;
    asked.blocks = true;
    subscribe(call, RIGHT_SUBSCRIBE, &asked);
}

void method_query(struct call *call)
{
    Etwd__V1__SubscribeRequest asked = ETWD__V1__SUBSCRIBE_REQUEST__INIT;
    asked.blocks = true;
    subscribe(call, RIGHT_SUBSCRIBE, &asked);
}

void method_subscribe(struct call *call)
{
    subscribe(call, RIGHT_SUBSCRIBE, call->request);
}

void method_snapshot(struct call *call)
{
    subscribe(call, RIGHT_SNAPSHOT, call->request);
}

void method_subscribe_temporary(struct call *call)
{
    const Etwd__V1__TemporaryRequest *request = call->request;
    Etwd__V1__SubscribeRequest asked = ETWD__V1__SUBSCRIBE_REQUEST__INIT;
    asked.queue_bytes = request->queue_bytes;
    asked.blocks = request->blocks;
    subscribe(call, RIGHT_CREATE, &asked);
}

void method_credit(struct call *call)
{
    const Etwd__V1__CreditRequest *request = call->request;
    struct stream *stream = call->context;
    if (!subscription_credit(stream->subscription, request->sequence)) {
        call_refuse(call, STATUS_OUT_OF_RANGE, "frame %llu has not been sent",
                    (unsigned long long)request->sequence);
        return;
    }
    if (subscription_is_over(stream->subscription))
        stream_close(stream);
    call_reply(call, NULL);
}
