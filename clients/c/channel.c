#include "clients/c/channel.h"

#include "proto/common/os/clock.h"
#include "proto/common/os/endpoint.h"
#include "proto/wire/protocol.h"

#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/req.h>

/* nng cannot cancel a dial that it has not yet begun, so each gets at least this long. */
#define DIAL_MIN_WAIT_NS (250 * NS_PER_MS)

/* nng redials by itself, and cannot be told not to. A second connection would not own our
 * subscription, so it is refused. */
static void on_pipe_offered(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
    (void)event;
    struct channel *channel = argument;
    mutex_lock(&channel->mutex);
    bool is_accepted = !channel->has_connected &&
                       endpoint_verify_server(pipe, channel->address.endpoint, &channel->refusal);
    channel->has_connected = true;
    mutex_unlock(&channel->mutex);
    if (!is_accepted)
        nng_pipe_close(pipe);
}

static void raise_flag(struct channel *channel, bool *flag)
{
    mutex_lock(&channel->mutex);
    *flag = true;
    if (channel->is_busy)
        nng_aio_cancel(channel->aio);
    mutex_unlock(&channel->mutex);
}

static void on_pipe_removed(nng_pipe pipe, nng_pipe_ev event, void *argument)
{
    (void)pipe;
    (void)event;
    struct channel *channel = argument;
    raise_flag(channel, &channel->is_lost);
}

static int open_requests(nng_socket *socket)
{
    int code = nng_req0_open(socket);
    if (!code) /* a call that is sent again could run twice */
        code = nng_socket_set_ms(*socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE);
    return code ? code : nng_socket_set_size(*socket, NNG_OPT_RECVMAXSZ, ANSWER_MAX_BYTES);
}

static int open_stream(nng_socket *socket, uint32_t window)
{
    int code = nng_sub0_open(socket);
    if (!code)
        code = nng_socket_set(*socket, NNG_OPT_SUB_SUBSCRIBE, "", 0);
    if (!code) /* the last frame does not have to wait for credit */
        code = nng_socket_set_int(*socket, NNG_OPT_RECVBUF, (int)window + 1);
    return code ? code : nng_socket_set_size(*socket, NNG_OPT_RECVMAXSZ, FRAME_MAX_BYTES);
}

static int prepare(struct channel *channel, nng_dialer *dialer)
{
    uint32_t window = channel->address.window;
    /* nng starts with its first socket, and checks whether it has without taking a lock. */
    static struct mutex opening;
    mutex_lock(&opening);
    int code = window ? open_stream(&channel->socket, window) : open_requests(&channel->socket);
    mutex_unlock(&opening);
    if (!code)
        code = nng_aio_alloc(&channel->aio, NULL, NULL);
    if (!code)
        code = nng_socket_set_ms(channel->socket, NNG_OPT_RECONNMINT, INT32_MAX / 2);
    if (!code)
        code = nng_pipe_notify(channel->socket, NNG_PIPE_EV_ADD_PRE, on_pipe_offered, channel);
    if (!code)
        code = nng_pipe_notify(channel->socket, NNG_PIPE_EV_REM_POST, on_pipe_removed, channel);
    return code ? code : nng_dialer_create(dialer, channel->socket, channel->address.url);
}

/* Runs on its own thread, because only a blocking dial reports why it failed, and a blocking dial
 * has no timeout. The threads that nng starts on first use also inherit this thread's signal mask,
 * so they never take a signal that the application is waiting for. */
static void dial(void *argument)
{
    struct channel *channel = argument;
    nng_dialer dialer = NNG_DIALER_INITIALIZER;
    int code = prepare(channel, &dialer);
    mutex_lock(&channel->mutex);
    channel->dialer = dialer;
    mutex_unlock(&channel->mutex);

    if (!code)
        code = nng_dialer_start(dialer, 0);
    mutex_lock(&channel->mutex);
    channel->dial_code = code;
    channel->is_dialled = true;
    condition_wake_all(&channel->changed);
    mutex_unlock(&channel->mutex);
}

/* False: the dial timed out or was aborted. */
static bool await_dial(struct channel *channel, int64_t deadline_ns)
{
    nng_dialer overdue = NNG_DIALER_INITIALIZER;
    mutex_lock(&channel->mutex);
    while (!channel->is_dialled && !overdue.id) {
        int64_t look_ns = clock_now_ns() + DIAL_MIN_WAIT_NS;
        if (!condition_wait(&channel->changed, &channel->mutex, look_ns) && !channel->is_dialled &&
            (channel->is_aborted || look_ns >= deadline_ns))
            overdue = channel->dialer;
    }
    mutex_unlock(&channel->mutex);
    if (overdue.id)
        nng_dialer_close(overdue);
    return !overdue.id;
}

static bool explain_dial(int code, const char *endpoint, struct error *err)
{
    switch (code) {
    case NNG_ECONNREFUSED:
    case NNG_ENOENT:
        return fail(err, STATUS_UNAVAILABLE,
                    "no daemon is listening at %s; start etwd, or set ETWD_SOCKET to its endpoint",
                    endpoint);
    case NNG_EPERM:
        return fail(err, STATUS_PERMISSION_DENIED,
                    "cannot connect to %s: permission denied; check who may open it and its folder",
                    endpoint);
    case NNG_ENOMEM:
        return fail_no_memory(err);
    case NNG_ETIMEDOUT:
        return fail(err, STATUS_DEADLINE_EXCEEDED, "the daemon at %s does not answer", endpoint);
    default:
        return fail(err, STATUS_UNAVAILABLE, "cannot connect to the daemon at %s: %s", endpoint,
                    nng_strerror(code));
    }
}

bool channel_open(struct channel *channel, const struct channel_address *address,
                  int64_t deadline_ns, struct error *err)
{
    channel->address = *address;
    struct thread *thread = thread_start("etwd dial", dial, channel, err);
    if (!thread)
        return false;
    bool is_in_time = await_dial(channel, deadline_ns);
    thread_join(thread);

    int code = is_in_time ? channel->dial_code : NNG_ETIMEDOUT;
    if (code)
        explain_dial(code, address->endpoint, err);
    else if (channel->refusal.status)
        *err = channel->refusal;
    else if (!channel->has_connected) /* nng could not keep the connection, and does not say so */
        fail_no_memory(err);
    else
        return true;
    channel_close(channel);
    return false;
}

void channel_close(struct channel *channel)
{
    if (channel->socket.id)
        nng_close(channel->socket); /* it waits for the callbacks */
    if (channel->aio)
        nng_aio_free(channel->aio);
    channel->socket = (nng_socket)NNG_SOCKET_INITIALIZER;
    channel->aio = NULL;

    mutex_lock(&channel->mutex);
    channel->dialer = (nng_dialer)NNG_DIALER_INITIALIZER;
    channel->refusal.status = STATUS_OK;
    channel->is_dialled = channel->has_connected = channel->is_lost = false;
    mutex_unlock(&channel->mutex);
}

static nng_duration time_left(int64_t deadline_ns)
{
    if (deadline_ns == NEVER_NS)
        return NNG_DURATION_INFINITE;
    int64_t left_ms = (deadline_ns - clock_now_ns()) / NS_PER_MS + 1;
    return (nng_duration)MIN(MAX(left_ms, 0), INT32_MAX);
}

/* Runs one send or receive. Setting a flag cancels the operation, and the loop then acts on that
 * flag. */
static int perform(struct channel *channel, void (*start)(nng_socket, nng_aio *),
                   int64_t deadline_ns)
{
    int code = NNG_ECANCELED;
    mutex_lock(&channel->mutex);
    while (code == NNG_ECANCELED && !channel->is_aborted && !channel->is_interrupted) {
        bool was_lost = channel->is_lost;
        nng_aio_set_timeout(channel->aio, was_lost ? NNG_DURATION_ZERO : time_left(deadline_ns));
        start(channel->socket, channel->aio);
        channel->is_busy = true;
        mutex_unlock(&channel->mutex);
        nng_aio_wait(channel->aio);
        mutex_lock(&channel->mutex);
        channel->is_busy = false;
        code = nng_aio_result(channel->aio);
        if (code && was_lost)
            code = NNG_ECONNRESET;
    }
    if (code == NNG_ECANCELED) {
        code = channel->is_aborted ? NNG_ECLOSED : NNG_EINTR;
        channel->is_interrupted = false;
    }
    mutex_unlock(&channel->mutex);
    return code;
}

int channel_send(struct channel *channel, nng_msg *message, int64_t deadline_ns)
{
    nng_aio_set_msg(channel->aio, message);
    int code = perform(channel, nng_send_aio, deadline_ns);
    if (code)
        nng_msg_free(message);
    return code;
}

int channel_receive(struct channel *channel, nng_msg **message, int64_t deadline_ns)
{
    int code = perform(channel, nng_recv_aio, deadline_ns);
    *message = code ? NULL : nng_aio_get_msg(channel->aio);
    return code;
}

bool channel_is_connected(struct channel *channel)
{
    mutex_lock(&channel->mutex);
    bool is_connected = channel->has_connected && !channel->is_lost;
    mutex_unlock(&channel->mutex);
    return is_connected;
}

void channel_interrupt(struct channel *channel)
{
    raise_flag(channel, &channel->is_interrupted);
}

void channel_abort(struct channel *channel)
{
    raise_flag(channel, &channel->is_aborted);
}
