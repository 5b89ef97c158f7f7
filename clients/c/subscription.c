#include "clients/c/subscription.h"

#include "clients/c/connection.h"
#include "clients/c/options.h"
#include "proto/common/base/arena.h"
#include "proto/common/os/clock.h"
#include "proto/wire/protocol.h"

#include <stdlib.h>

#define INBOX_FRAMES (STREAM_MAX_WINDOW + 1) /* the last frame does not have to wait for credit */
#define SUBSCRIPTION_MAX_SELECTORS 1024      /* the daemon's own limit is lower */
#define RETRY_FIRST_NS (20 * NS_PER_MS)
#define RETRY_LONGEST_NS (500 * NS_PER_MS)

struct client_subscription {
    Etwd__V1__SubscribeRequest request;
    const ProtobufCMessage *temporary; /* sent instead, unless it is NULL */
    bool is_snapshot;
    bool reconnects;
    struct ready_signal *ready;
    struct thread *thread;
    struct channel stream;

    /* Held during each call. While `is_attached` is false, only the background thread uses the
     * connection. */
    struct mutex calling;
    struct daemon_connection connection;
    bool is_attached;
    uint64_t id;
    struct arena arena;
    Etwd__V1__Selector *selectors[SUBSCRIPTION_MAX_SELECTORS];
    size_t selector_count;
    Etwd__V1__SelectQueryRequest *query; /* in place of the selectors; or NULL */

    struct mutex mutex; /* guards the members below; never held for long */
    struct condition changed;
    uint32_t window;
    bool has_reconnected; /* reported before the inbox's frames */
    nng_msg *inbox[INBOX_FRAMES];
    size_t inbox_first;
    size_t inbox_count;
    enum subscription_arrival outcome; /* reported after the inbox's frames: none, lost or failed */
    struct error failure;
    uint64_t credit; /* the sequence to report */
    bool wants_renewal;
    bool is_closing;
    Etwd__V1__SubscribeReply *reply; /* the latest, until the reader takes it; or NULL */

    Etwd__V1__SubscribeReply *taken_reply; /* for the reader alone; or NULL */
};

/* ---- Calls ---- */

static bool subscribe(struct client_subscription *sub, struct error *err)
{
    struct daemon_connection *connection = &sub->connection;
    if (!connection_open(connection, err))
        return false;
    Etwd__V1__SubscribeReply *reply =
        (void *)(sub->temporary
                     ? connection_call(connection, "SubscribeTemporary", sub->temporary, err)
                     : connection_call(connection, sub->is_snapshot ? "Snapshot" : "Subscribe",
                                       &sub->request.base, err));
    if (!reply)
        return false;
    sub->request.since_ms = 0; /* a later stream must not repeat the past */
    sub->id = reply->subscription;
    mutex_lock(&sub->mutex);
    sub->window = reply->window;
    sub->credit = 0;
    mutex_unlock(&sub->mutex);

    struct channel_address address = {reply->endpoint, connection->endpoint.data, reply->window};
    bool is_open =
        reply->window >= 1 && reply->window <= STREAM_MAX_WINDOW
            ? channel_open(&sub->stream, &address, connection_deadline_ns(connection), err)
            : fail(err, STATUS_INTERNAL, "the daemon offers a window of %u frames, not 1 to %d",
                   reply->window, STREAM_MAX_WINDOW);
    mutex_lock(&sub->mutex);
    reply_discard((ProtobufCMessage *)sub->reply);
    sub->reply = reply;
    mutex_unlock(&sub->mutex);
    return is_open;
}

/* Sends the selectors from `first` on. The caller holds `calling`. */
static bool select_from(struct client_subscription *sub, size_t first, struct error *err)
{
    if (sub->query) {
        sub->query->subscription = sub->id;
        return reply_discard(
            connection_call(&sub->connection, "SelectQuery", &sub->query->base, err));
    }
    Etwd__V1__SelectRequest request = ETWD__V1__SELECT_REQUEST__INIT;
    request.subscription = sub->id;
    request.selectors = sub->selectors + first;
    request.n_selectors = sub->selector_count - first;
    return !request.n_selectors ||
           reply_discard(connection_call(&sub->connection, "Select", &request.base, err));
}

static bool attach(struct client_subscription *sub, struct error *err)
{
    channel_close(&sub->stream);
    if (!subscribe(sub, err))
        return false;
    mutex_lock(&sub->calling);
    bool is_attached = sub->is_attached = select_from(sub, 0, err);
    mutex_unlock(&sub->calling);
    return is_attached;
}

static void detach(struct client_subscription *sub)
{
    mutex_lock(&sub->calling);
    sub->is_attached = false;
    mutex_unlock(&sub->calling);
    channel_close(&sub->stream);
    channel_close(&sub->connection.channel);
}

/* False: closing. */
static bool pause_for(struct client_subscription *sub, int64_t pause_ns)
{
    int64_t deadline_ns = clock_now_ns() + pause_ns;
    mutex_lock(&sub->mutex);
    while (!sub->is_closing && condition_wait(&sub->changed, &sub->mutex, deadline_ns))
        continue;
    bool goes_on = !sub->is_closing;
    mutex_unlock(&sub->mutex);
    return goes_on;
}

/* A lost credit would stall the stream forever, so it is retried, unless the subscription has
 * ended, which the stream will report. */
static void send_credit(struct client_subscription *sub)
{
    Etwd__V1__CreditRequest request = ETWD__V1__CREDIT_REQUEST__INIT;
    request.subscription = sub->id;
    mutex_lock(&sub->mutex);
    request.sequence = sub->credit;
    mutex_unlock(&sub->mutex);
    if (!request.sequence) /* the interrupt was meant for an earlier stream */
        return;

    struct error err;
    mutex_lock(&sub->calling);
    bool is_sent = reply_discard(connection_call(&sub->connection, "Credit", &request.base, &err));
    mutex_unlock(&sub->calling);
    if (!is_sent && err.status != STATUS_NOT_FOUND && err.status != STATUS_OUT_OF_RANGE &&
        channel_is_connected(&sub->connection.channel) && pause_for(sub, RETRY_FIRST_NS))
        channel_interrupt(&sub->stream);
}

/* ---- The thread ---- */

static bool deliver(struct client_subscription *sub, nng_msg *frame, struct error *err)
{
    mutex_lock(&sub->mutex);
    bool has_room = sub->inbox_count < INBOX_FRAMES;
    if (has_room)
        sub->inbox[(sub->inbox_first + sub->inbox_count++) % INBOX_FRAMES] = frame;
    mutex_unlock(&sub->mutex);
    if (!has_room) {
        nng_msg_free(frame);
        return fail(err, STATUS_DATA_LOSS, "the daemon sent more frames than it had credit for");
    }
    ready_signal_set(sub->ready);
    return true;
}

/* True when the stream is lost or closed. */
static bool receive_frames(struct client_subscription *sub, struct error *err)
{
    for (;;) {
        nng_msg *frame;
        int code = channel_receive(&sub->stream, &frame, NEVER_NS);
        if (code == NNG_EINTR)
            send_credit(sub);
        else if (code)
            return true;
        else if (!deliver(sub, frame, err))
            return false;
    }
}

/* Only the reader knows whether the last frame ended the stream for good. False: closing. */
static bool await_renewal(struct client_subscription *sub)
{
    mutex_lock(&sub->mutex);
    sub->outcome = ARRIVAL_LOST;
    ready_signal_set(sub->ready);
    while (!sub->wants_renewal && !sub->is_closing)
        condition_wait(&sub->changed, &sub->mutex, NEVER_NS);
    sub->wants_renewal = false;
    bool goes_on = !sub->is_closing;
    mutex_unlock(&sub->mutex);
    return goes_on;
}

static bool reconnect(struct client_subscription *sub, struct error *err)
{
    for (int64_t pause_ns = RETRY_FIRST_NS; pause_for(sub, pause_ns);
         pause_ns = MIN(2 * pause_ns, RETRY_LONGEST_NS)) {
        if (attach(sub, err)) {
            mutex_lock(&sub->mutex);
            sub->has_reconnected = true;
            mutex_unlock(&sub->mutex);
            ready_signal_set(sub->ready);
            return true;
        }
        if (err->status != STATUS_UNAVAILABLE && err->status != STATUS_DEADLINE_EXCEEDED)
            return fail_within(err, "cannot subscribe again");
    }
    return false;
}

static void run(void *argument)
{
    struct client_subscription *sub = argument;
    struct error err = {STATUS_CANCELLED, "the subscription is closed"};
    while (receive_frames(sub, &err)) {
        detach(sub);
        if (!await_renewal(sub) || !reconnect(sub, &err))
            break;
    }
    detach(sub);
    mutex_lock(&sub->mutex);
    sub->outcome = ARRIVAL_FAILED;
    sub->failure = err;
    mutex_unlock(&sub->mutex);
    ready_signal_set(sub->ready);
}

/* ---- The reader ---- */

struct client_subscription *subscription_open(const char *session,
                                              const ProtobufCMessage *temporary,
                                              const etwd_options *options,
                                              struct ready_signal *ready, struct error *err)
{
    struct client_subscription *sub = calloc(1, sizeof *sub);
    if (!sub) {
        fail_no_memory(err);
        return NULL;
    }
    sub->ready = ready;
    sub->temporary = temporary;
    sub->is_snapshot = options->snapshot != 0;
    sub->reconnects = options_reconnect(options);
    etwd__v1__subscribe_request__init(&sub->request);
    sub->request.session = arena_text(&sub->arena, session);
    sub->request.queue_bytes = options->queue_bytes;
    sub->request.state = options->state != 0;
    sub->request.since_ms = options->since_ms;
    sub->request.blocks = true;
    if ((sub->request.session || fail_no_memory(err)) &&
        connection_prepare(&sub->connection, options, err) && attach(sub, err))
        sub->thread = thread_start("etwd stream", run, sub, err);
    if (sub->thread)
        return sub;
    subscription_close(sub);
    return NULL;
}

static void tell_thread(struct client_subscription *sub, bool *flag)
{
    mutex_lock(&sub->mutex);
    *flag = true;
    condition_wake_all(&sub->changed);
    mutex_unlock(&sub->mutex);
}

void subscription_close(struct client_subscription *sub)
{
    if (!sub)
        return;
    tell_thread(sub, &sub->is_closing);
    channel_abort(&sub->stream);
    channel_abort(&sub->connection.channel);
    thread_join(sub->thread);
    channel_close(&sub->stream);
    connection_release(&sub->connection);
    for (size_t i = 0; i < sub->inbox_count; i++)
        nng_msg_free(sub->inbox[(sub->inbox_first + i) % INBOX_FRAMES]);
    if (sub->query)
        protobuf_c_message_free_unpacked(&sub->query->base, NULL);
    reply_discard((ProtobufCMessage *)sub->reply);
    reply_discard((ProtobufCMessage *)sub->taken_reply);
    arena_release(&sub->arena);
    free(sub);
}

const char *subscription_session(const struct client_subscription *sub)
{
    return sub->request.session;
}

const char *subscription_endpoint(const struct client_subscription *sub)
{
    return sub->connection.endpoint.data;
}

struct omission subscription_view(struct client_subscription *sub)
{
    mutex_lock(&sub->mutex);
    if (sub->reply) {
        reply_discard((ProtobufCMessage *)sub->taken_reply);
        sub->taken_reply = sub->reply;
        sub->reply = NULL;
    }
    mutex_unlock(&sub->mutex);
    const Etwd__V1__SubscribeReply__View *view = sub->taken_reply->view;
    if (!view)
        return (struct omission){OMISSION_UNKNOWN, OMITS_UNKNOWN,
                                 "a daemon of an earlier release sent its events"};
    return (struct omission){OMISSION_VIEW, view->omits & OMITS_ANY, view->text};
}

static bool remember(struct client_subscription *sub, const char *pattern, const char *filter,
                     struct error *err)
{
    for (size_t i = 0; i < sub->selector_count; i++)
        if (strcmp(sub->selectors[i]->pattern, pattern) == 0 &&
            strcmp(sub->selectors[i]->filter, filter) == 0)
            return true;
    if (sub->selector_count == SUBSCRIPTION_MAX_SELECTORS)
        return fail(err, STATUS_RESOURCE_EXHAUSTED, "too many patterns have been added");
    Etwd__V1__Selector *selector = arena_alloc(&sub->arena, sizeof *selector);
    if (!selector)
        return fail_no_memory(err);
    etwd__v1__selector__init(selector);
    selector->pattern = arena_text(&sub->arena, pattern);
    selector->filter = arena_text(&sub->arena, filter);
    if (!selector->pattern || !selector->filter)
        return fail_no_memory(err);
    sub->selectors[sub->selector_count++] = selector;
    return true;
}

/* If the stream is over, or the daemon is going, the reads that follow deal with it. */
static bool select_if_attached(struct client_subscription *sub, size_t first, struct error *err)
{
    return !sub->is_attached || select_from(sub, first, err) ||
           !channel_is_connected(&sub->stream) ||
           (sub->reconnects && err->status == STATUS_UNAVAILABLE);
}

bool subscription_add(struct client_subscription *sub, const char *const *patterns, size_t count,
                      const char *filter, struct error *err)
{
    mutex_lock(&sub->calling);
    size_t first = sub->selector_count;
    bool is_added = true;
    for (size_t i = 0; is_added && i < count; i++)
        is_added = remember(sub, patterns[i], filter ? filter : "", err);
    is_added = is_added && select_if_attached(sub, first, err);
    mutex_unlock(&sub->calling);
    return is_added;
}

bool subscription_add_query(struct client_subscription *sub, const ProtobufCMessage *request,
                            struct error *err)
{
    mutex_lock(&sub->calling);
    uint8_t *bytes = arena_alloc(&sub->arena, protobuf_c_message_get_packed_size(request));
    if (bytes)
        sub->query = etwd__v1__select_query_request__unpack(
            NULL, protobuf_c_message_pack(request, bytes), bytes);
    bool is_added = sub->query ? select_if_attached(sub, 0, err) : fail_no_memory(err);
    mutex_unlock(&sub->calling);
    return is_added;
}

enum subscription_arrival subscription_take(struct client_subscription *sub, nng_msg **frame,
                                            struct error *err)
{
    enum subscription_arrival arrival;
    mutex_lock(&sub->mutex);
    if (sub->has_reconnected) {
        arrival = ARRIVAL_RECONNECTED;
        sub->has_reconnected = false;
    } else if (sub->inbox_count) {
        arrival = ARRIVAL_FRAME;
        *frame = sub->inbox[sub->inbox_first];
        sub->inbox_first = (sub->inbox_first + 1) % INBOX_FRAMES;
        sub->inbox_count--;
    } else {
        arrival = sub->outcome;
        sub->outcome = ARRIVAL_NONE;
        if (arrival == ARRIVAL_FAILED)
            *err = sub->failure;
    }
    mutex_unlock(&sub->mutex);
    return arrival;
}

void subscription_consumed(struct client_subscription *sub, uint64_t sequence, bool is_last)
{
    mutex_lock(&sub->mutex);
    bool is_due = is_last || sequence - sub->credit >= sub->window / 2;
    if (is_due)
        sub->credit = sequence;
    mutex_unlock(&sub->mutex);
    if (is_due)
        channel_interrupt(&sub->stream);
}

void subscription_renew(struct client_subscription *sub)
{
    tell_thread(sub, &sub->wants_renewal);
}
