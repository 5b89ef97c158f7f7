/* A long reply of the public API: JSON records, as lines or as server-sent events. Each has its own
 * subscription, and reads it only as fast as its client does, so a slow client fills only its own
 * queue in the daemon. It belongs to its connection's thread. */
#pragma once
#include "clients/etwctl/dashboard/api_parameters.h"
#include "clients/etwctl/dashboard/dashboard_source.h"
#include "clients/etwctl/dashboard/http_server.h"

#include <stdatomic.h>

/* Half of the connections, so that streams leave room for other requests. */
#define API_MAX_STREAMS 32
#define API_POLL_MS 100 /* the longest that a read may wait */

/* The parameters of every stream, for a producer's list. */
#define API_STREAM_PARAMETERS                                                                      \
    {"format"}, {"from", API_FOR_FILES}, {"until", API_FOR_FILES}, {"since", API_FOR_SESSIONS},    \
    {                                                                                              \
        "for", API_FOR_SESSIONS                                                                    \
    }

struct api_stream {
    const struct dashboard_source *source;
    const struct http_request *request;
    struct http_reply *reply;
    struct buffer *out;   /* its body */
    etwd_options options; /* with which to begin the trace */
    bool is_of_files;     /* or of a source: it reads no session */
    etwd_trace *trace;
    void *context;   /* the producer's, in place of a trace */
    int64_t stop_ns; /* from `for`, or NEVER_NS */

    /* Private. */
    bool is_sse, is_resumed;
    uint64_t for_ns, last_utc_ns;
    int64_t polled_ns, sent_ns;
};

struct api_producer {
    const struct api_parameter *parameters;
    /* Sets `trace`, whose own failure the caller checks. Nothing has been sent yet. */
    bool (*begin)(struct api_stream *stream, struct error *err);
    /* Writes records until the trace ends or fails, or the request's limits are reached. */
    bool (*copy)(struct api_stream *stream, struct error *err);
    bool takes_source;                      /* as a parameter, in place of a session or the files */
    void (*end)(struct api_stream *stream); /* frees `context`, if it has one; may be NULL */
};

/* `open_streams` counts those of all threads. */
bool api_stream_serve(const struct api_producer *producer, const struct dashboard_source *source,
                      atomic_int *open_streams, const struct http_request *request,
                      struct http_reply *reply, struct error *err);

/* Sets `trace` to one of the dashboard's files, narrowed by `from` and `until`. */
bool api_stream_begin_files(struct api_stream *stream, struct error *err);

/* Between the first two, append one line of JSON to `out`, with its line break. `utc_ns` is where
 * the gap begins if the client reconnects after this record; 0 leaves that as it was. */
void api_stream_open_record(struct api_stream *stream, int64_t utc_ns);
void api_stream_close_record(struct api_stream *stream);
void api_stream_notice(struct api_stream *stream, const char *text);

/* Call it often. It sends what has gathered if that is much or old, or if the caller is about to
 * wait, and blocks while the client does not read. */
bool api_stream_send(struct api_stream *stream, bool is_idle, struct error *err);
