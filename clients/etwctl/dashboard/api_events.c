#include "clients/etwctl/dashboard/api_events.h"

#include "clients/c/reading.h"
#include "daemon/engine/export/event_json.h"
#include "proto/common/os/clock.h"

#define SEND_EVERY_EVENTS 16 /* bounds what gathers, since one event may be large */

static const struct api_parameter parameters[] = {
    {"session", API_REPEATS | API_FOR_SESSIONS},
    {"event", API_REPEATS},
    {"where"},
    {"state"},
    {"count"},
    API_STREAM_PARAMETERS,
    {0},
};

static bool begin(struct api_stream *stream, struct error *err)
{
    const struct http_request *request = stream->request;
    bool wants_state = false;
    if (!api_boolean(request, "state", &wants_state, err) ||
        !api_number(request, "count", &(uint64_t){0}, err))
        return false;
    stream->options.state = wants_state;
    struct api_list sessions = api_list(request, "session"), patterns = api_list(request, "event");
    if (!patterns.count)
        patterns.items[patterns.count++] = "*";
    if (!stream->is_of_files)
        stream->trace = trace_begin_sessions(sessions.items, sessions.count, &stream->options);
    else if (!api_stream_begin_files(stream, err))
        return false;
    trace_add_patterns(stream->trace, patterns.items, patterns.count,
                       http_parameter(request, "where"));
    return true;
}

static bool write_span(struct api_stream *stream, struct formatter *json,
                       const struct event_span *span, struct error *err)
{
    struct format_context context = {span->batch, span->session};
    if (span->notice)
        api_stream_notice(stream, span->notice);
    if (span->gap) {
        api_stream_open_record(stream, 0);
        json_format.gap(json, stream->out, &context, span->gap);
        api_stream_close_record(stream);
    }
    for (size_t i = 0; i < span->count; i++) {
        const struct event *event = &span->events[i];
        api_stream_open_record(stream, timebase_utc_ns(&span->batch->timebase, event->ticks));
        json_format.events(json, stream->out, &context, event, 1);
        api_stream_close_record(stream);
        if ((i + 1) % SEND_EVERY_EVENTS == 0 && !api_stream_send(stream, false, err))
            return false;
    }
    return true;
}

static void tell_of_view(void *stream, const char *sentence)
{
    api_stream_notice(stream, sentence);
}

static bool copy(struct api_stream *stream, struct error *err)
{
    uint64_t events_left = UINT64_MAX;
    struct formatter *json = json_format.create(&(struct format_options){0});
    bool ok = json ? api_number(stream->request, "count", &events_left, err) : fail_no_memory(err);
    trace_describe_views(stream->trace, tell_of_view, stream);
    for (int got = 1; ok && got >= 0 && events_left && clock_now_ns() < stream->stop_ns;) {
        struct event_span span;
        got = trace_read_span(stream->trace, &span, got ? ETWD_NO_WAIT : API_POLL_MS);
        if (got > 0) {
            span.count = (size_t)MIN(span.count, events_left);
            events_left -= span.count;
            ok = write_span(stream, json, &span, err);
        }
        ok = ok && api_stream_send(stream, got == 0, err);
    }
    formatter_destroy(json);
    return ok;
}

const struct api_producer api_events = {parameters, begin, copy};
