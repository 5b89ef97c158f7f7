#include "clients/etwctl/dashboard/api_stream.h"

#include "daemon/engine/export/digits.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#define CHUNK_BYTES (64 * KIB)
#define HEARTBEAT_NS (15 * NS_PER_S) /* proxies close a connection that stays silent */
#define EVENT_STREAM "text/event-stream"
#define LAST_ID "end"

void api_stream_open_record(struct api_stream *stream, int64_t utc_ns)
{
    if (!stream->is_sse)
        return;
    if (utc_ns > 0) {
        append_literal(stream->out, "id: ");
        append_signed(stream->out, utc_ns);
        buffer_append_char(stream->out, '\n');
    }
    append_literal(stream->out, "data: ");
}

void api_stream_close_record(struct api_stream *stream)
{
    if (stream->is_sse)
        buffer_append_char(stream->out, '\n');
}

static struct json open_object(struct api_stream *stream)
{
    struct json json = {stream->out};
    api_stream_open_record(stream, 0);
    json_open(&json, NULL, '{');
    return json;
}

static void close_object(struct api_stream *stream)
{
    append_literal(stream->out, "}\n");
    api_stream_close_record(stream);
}

void api_stream_notice(struct api_stream *stream, const char *text)
{
    struct json json = open_object(stream);
    json_text(&json, "notice", text);
    close_object(stream);
}

bool api_stream_send(struct api_stream *stream, bool is_idle, struct error *err)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - stream->polled_ns >= API_POLL_MS * NS_PER_MS) {
        stream->polled_ns = now_ns;
        if (!http_reply_check_wanted(stream->reply, err))
            return false;
    } else if (!is_idle && stream->out->size < CHUNK_BYTES) {
        return true;
    }
    if (stream->is_sse && !stream->out->size && now_ns - stream->sent_ns >= HEARTBEAT_NS)
        append_literal(stream->out, ":\n\n");
    if (stream->out->size)
        stream->sent_ns = now_ns;
    return http_reply_flush(stream->reply, err);
}

static bool choose_format(struct api_stream *stream, struct error *err)
{
    const char *format = http_parameter(stream->request, "format");
    const char *accept = stream->request->accept;
    stream->is_sse = *format ? strcmp(format, "sse") == 0 : accept && strstr(accept, EVENT_STREAM);
    stream->reply->type = stream->is_sse ? EVENT_STREAM : "application/x-ndjson";
    return !*format || stream->is_sse || strcmp(format, "json") == 0 ||
           fail(err, STATUS_INVALID_ARGUMENT, "there is no format '%s' here; use json or sse",
                format);
}

/* A browser reconnects by itself, with the last id that it got. */
static bool resume(struct api_stream *stream, const char *id, struct error *err)
{
    stream->is_resumed = true;
    stream->options.since_ms = 0; /* it has had those events */
    if (stream->is_of_files)
        return fail(err, STATUS_FAILED_PRECONDITION, "a stream of files cannot be resumed");
    return number_parse(id, &stream->last_utc_ns, err) || fail_within(err, "Last-Event-ID");
}

static bool read_request(struct api_stream *stream, const struct api_producer *producer,
                         struct error *err)
{
    const struct http_request *request = stream->request;
    bool is_of_files = stream->is_of_files =
        stream->source->file_count ||
        (producer->takes_source && *http_parameter(request, "source"));
    uint64_t since_ns = 0;
    if (!api_parameters_check(request, producer->parameters, is_of_files, err) ||
        !choose_format(stream, err) || !api_duration(request, "since", &since_ns, err) ||
        !api_duration(request, "for", &stream->for_ns, err))
        return false;
    if (!is_of_files && !*http_parameter(request, "session"))
        return fail(err, STATUS_INVALID_ARGUMENT, "%s needs a 'session'", request->path);
    stream->options.since_ms = (since_ns + NS_PER_MS - 1) / NS_PER_MS;
    stream->last_utc_ns = (uint64_t)MAX(clock_utc_ns() - (int64_t)since_ns, 0);
    return !stream->is_sse || !request->last_event_id ||
           resume(stream, request->last_event_id, err);
}

bool api_stream_begin_files(struct api_stream *stream, struct error *err)
{
    const struct dashboard_source *source = stream->source;
    struct time_window window = source->window;
    stream->trace = etwd_begin_files(source->files, source->file_count, &stream->options);
    if (!trace_check(stream->trace, err))
        return false;
    int64_t first_utc_ns = trace_files_of(stream->trace)->first_utc_ns;
    if (!api_window(stream->request, first_utc_ns == INT64_MAX ? 0 : first_utc_ns, &window, err))
        return false;
    trace_set_window(stream->trace, window);
    return true;
}

static bool check_trace(const struct api_stream *stream, struct error *err)
{
    return !stream->trace || trace_check(stream->trace, err);
}

static void write_reconnection(struct api_stream *stream, int64_t from_utc_ns)
{
    struct json json = open_object(stream);
    json_open(&json, "gap", '{');
    json_text(&json, "stage", "subscriber");
    json_text(&json, "events", NULL);
    json_time(&json, "from", from_utc_ns);
    json_time(&json, "until", MAX(clock_utc_ns(), from_utc_ns));
    json_close(&json, '}');
    close_object(stream);
}

/* The head goes out at once, and tells the client that it is subscribed. */
static bool send_start(struct api_stream *stream, struct error *err)
{
    int64_t last_utc_ns = (int64_t)MIN(stream->last_utc_ns, (uint64_t)INT64_MAX);
    stream->polled_ns = stream->sent_ns = clock_now_ns();
    stream->stop_ns = ticks_add(stream->sent_ns, (int64_t)stream->for_ns);
    if (stream->is_sse)
        buffer_printf(stream->out, "id: %lld\n\n", (long long)last_utc_ns);
    if (stream->is_resumed)
        write_reconnection(stream, last_utc_ns);
    return http_reply_flush(stream->reply, err);
}

static void write_error(struct api_stream *stream, const struct error *err)
{
    struct json json = open_object(stream);
    json_open(&json, "error", '{');
    json_text(&json, "status", status_name(err->status));
    json_text(&json, "message", err->message);
    json_close(&json, '}');
    close_object(stream);
}

/* Lines that end with an error also lack the final chunk, so that any HTTP client fails.
 * Server-sent events end in order, since a browser would take that for a reason to reconnect. */
static bool send_end(struct api_stream *stream, struct error *err)
{
    bool ok = check_trace(stream, err);
    if (!ok)
        write_error(stream, err);
    if (stream->is_sse)
        append_literal(stream->out, "id: " LAST_ID "\nevent: end\ndata: {}\n\n");
    return http_reply_flush(stream->reply, err) && (ok || stream->is_sse);
}

bool api_stream_serve(const struct api_producer *producer, const struct dashboard_source *source,
                      atomic_int *open_streams, const struct http_request *request,
                      struct http_reply *reply, struct error *err)
{
    /* 204 tells a browser to stop reconnecting. */
    reply->is_empty = request->last_event_id && strcmp(request->last_event_id, LAST_ID) == 0;
    if (reply->is_empty)
        return true;
    struct api_stream stream = {source,       request,         reply,
                                &reply->body, source->options, .for_ns = NEVER_NS};
    if (!read_request(&stream, producer, err))
        return false;
    bool ok = atomic_fetch_add(open_streams, 1) < API_MAX_STREAMS ||
              fail(err, STATUS_RESOURCE_EXHAUSTED,
                   "this dashboard has %d streams open, which is its limit", API_MAX_STREAMS);
    ok = ok && producer->begin(&stream, err) && check_trace(&stream, err) &&
         send_start(&stream, err) && producer->copy(&stream, err) && send_end(&stream, err);
    etwd_end(stream.trace);
    if (producer->end)
        producer->end(&stream);
    atomic_fetch_sub(open_streams, 1);
    return ok;
}
