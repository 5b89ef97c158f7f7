/* libetwd's internal interface, for etwctl. It reads the same traces as etwd.h, but returns spans
 * of decoded events, which daemon/engine/export can format. Not installed, and not public. */
#pragma once
#include "daemon/engine/omissions.h"
#include "proto/common/base/error.h"
#include "proto/event/batch.h"

struct etwd_trace;
struct ProtobufCMessage;

/* Consecutive events of one batch. It lasts until the next read. */
struct event_span {
    const struct batch *batch;
    const char *session;   /* NULL for a file */
    const char *notice;    /* a warning, which comes first; or NULL */
    const struct gap *gap; /* comes before the events; or NULL */
    const struct event *events;
    size_t count;
    const char *coverage; /* at the end of a snapshot, a sentence on the time that it covers */
    /* Of a gap in which nothing was being read: a static text, such as "the daemon was away". */
    const char *gap_cause;
};

/* False if the trace has failed, and then `err` is its error. */
bool trace_check(const struct etwd_trace *trace, struct error *err);

/* Like etwd_read: 1 for a span, 0 for nothing yet, ETWD_ENDED or ETWD_FAILED. */
int trace_read_span(struct etwd_trace *trace, struct event_span *span, int timeout_ms);

/* What to add to timebase_now_ns of the last span's ticks, to get a time like etwd_event's. */
int64_t trace_shift_ns(const struct etwd_trace *trace);

/* The time that the reads have reached, by events that were not selected too; or INT64_MIN. */
int64_t trace_reached_utc_ns(const struct etwd_trace *trace);

/* One trace of several sessions, whose events come as they arrive. It ends when all have. */
struct etwd_options;
struct etwd_trace *trace_begin_sessions(const char *const *sessions, size_t count,
                                        const struct etwd_options *options);

/* A trace of a temporary session, which ends with the trace and is created again after a
 * reconnection. `request` is a TemporaryRequest, and must outlast the trace. */
struct etwd_trace *trace_begin_temporary(const struct ProtobufCMessage *request,
                                         const struct etwd_options *options);

/* Adds several patterns at once, each with `filter`, so that none misses the first events. */
void trace_add_patterns(struct etwd_trace *trace, const char *const *patterns, size_t count,
                        const char *filter);

/* Narrows a trace of files, before its first read, to the events in the window and the gaps that
 * touch it. If the trace wants the state, it gets that of the window's start. */
void trace_set_window(struct etwd_trace *trace, struct time_window window);

/* The files of a trace, with the facts from their headers. NULL for a trace of the daemon, or if
 * the files failed to open. */
const struct trace_files *trace_files_of(struct etwd_trace *trace);

/* The name of the trace's session at `index`, or NULL if there is none. `view` gets what the daemon
 * says that the client's rules hide of it, whose `omits` is 0 if that is nothing. Its text lasts
 * until the next call or read. */
const char *trace_view_of(struct etwd_trace *trace, size_t index, struct omission *view);
/* Calls `take` with a sentence for each session of which access rules hide something. False: out of
 * memory. */
bool trace_describe_views(struct etwd_trace *trace,
                          void (*take)(void *context, const char *sentence), void *context);
/* Adds what was left out of the trace's files, or is hidden of its sessions, for a recording of the
 * trace. False: out of memory. */
bool trace_add_omissions(struct etwd_trace *trace, struct omissions *list, struct arena *arena);

/* Calls a method of the service in proto/etwd/v1/service.proto, such as "Status", and waits. The
 * caller frees the reply with protobuf_c_message_free_unpacked. NULL: it failed. */
struct etwd_control;
struct ProtobufCMessage *control_call(struct etwd_control *control, const char *method,
                                      const struct ProtobufCMessage *request, struct error *err);
