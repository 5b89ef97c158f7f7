/* The event source for the daemon's sessions. It reads their streams round-robin. A stream that is
 * disconnected resumes after a gap. */
#include "clients/c/event_source.h"

#include "clients/c/options.h"
#include "clients/c/subscription.h"
#include "daemon/engine/attribution/backfill.h"
#include "proto/common/os/clock.h"
#include "proto/wire/frame_reader.h"

#include <inttypes.h>
#include <stdlib.h>

#define EVENT_SOURCE_MAX_SESSIONS 256

struct session_stream {
    struct client_subscription *subscription;
    struct frame_reader *reader;
    struct backfill backfill;
    const struct blocks *blocks; /* of the last batch, or NULL */
    const struct blob *result;   /* likewise */
    uint64_t sequence;
    bool is_over;
    struct error end; /* the status in the stream's last frame */
    /* The time that the stream has reached, for the gap that follows a disconnection. */
    struct timebase timebase;
    int64_t reached_ticks;
};

struct sessions_event_source {
    struct event_source input;
    bool reconnects;
    struct batch *batch; /* of the last span */
    size_t turn;
    struct session_stream streams[];
};

static int64_t last_ticks(const struct blocks *blocks)
{
    const struct block *block = blocks->items[column_at(&blocks->order, blocks->event_count - 1)];
    return (int64_t)column_at(&block->columns[COLUMN_TICKS], block->rows - 1);
}

static void note_progress(struct session_stream *stream, const struct batch *batch)
{
    bool has_blocks = stream->blocks && stream->blocks->event_count;
    if (!batch->count && !has_blocks && !batch->gap.stage && batch->watermark_ticks == INT64_MIN)
        return; /* such a batch may have no timebase */
    stream->timebase = batch->timebase;
    stream->reached_ticks = batch->watermark_ticks;
    if (batch->gap.stage)
        stream->reached_ticks = MAX(stream->reached_ticks, batch->gap.until_ticks);
    if (batch->count)
        stream->reached_ticks = MAX(stream->reached_ticks, batch->events[batch->count - 1].ticks);
    if (has_blocks)
        stream->reached_ticks = MAX(stream->reached_ticks, last_ticks(stream->blocks));
}

static bool take_frame(struct session_stream *stream, const struct frame *frame,
                       struct batch **batch, struct error *err)
{
    *batch = frame->batch;
    stream->blocks = frame->blocks;
    stream->result = frame->result;
    if (!backfill_apply(&stream->backfill, frame->batch, (uintptr_t)stream << 16))
        return fail_no_memory(err);
    if (!frame_reader_has_rest(stream->reader))
        subscription_consumed(stream->subscription, frame->sequence, frame->is_last);
    note_progress(stream, frame->batch);
    if (frame->is_last) {
        stream->end = frame->end;
        stream->is_over = frame->end.status != STATUS_UNAVAILABLE; /* else a disconnect follows */
    }
    return true;
}

static bool read_frame(struct session_stream *stream, nng_msg *message, struct batch **batch,
                       struct error *err)
{
    struct frame frame;
    bool is_read =
        frame_read(stream->reader, nng_msg_body(message), nng_msg_len(message), &frame, err);
    nng_msg_free(message);
    if (!is_read)
        return fail_within(err, "session '%s'", subscription_session(stream->subscription));
    if (frame.sequence == ++stream->sequence)
        return take_frame(stream, &frame, batch, err);
    *batch = frame.batch;
    return fail(err, STATUS_DATA_LOSS,
                "session '%s': frame %" PRIu64 " came where %" PRIu64 " was due",
                subscription_session(stream->subscription), frame.sequence, stream->sequence);
}

static bool report_disconnect(struct session_stream *stream, bool reconnects, struct batch **batch,
                              struct error *err)
{
    struct error why;
    fail(&why, STATUS_UNAVAILABLE, "session '%s': lost the daemon at %s%s%s%s",
         subscription_session(stream->subscription), subscription_endpoint(stream->subscription),
         stream->end.status ? ": " : "", stream->end.status ? stream->end.message : "",
         reconnects ? "; reconnecting" : "");
    if (!reconnects) {
        *err = why;
        return false;
    }
    subscription_renew(stream->subscription);
    *batch = notice_create(&stream->timebase, why.message, err);
    return *batch != NULL;
}

static int64_t ticks_now(const struct timebase *timebase)
{
    int64_t ticks;
    int64_t since = ns_to_ticks(clock_now_ns() - MAX(timebase->now_ns, 0), timebase->frequency);
    return __builtin_add_overflow(timebase->ticks, since, &ticks) ? INT64_MAX : ticks;
}

static bool start_stream(struct session_stream *stream, struct error *err)
{
    frame_reader_destroy(stream->reader);
    stream->reader = frame_reader_create(FRAME_PART_EVENTS);
    if (stream->reader)
        frame_reader_recycle(stream->reader);
    stream->sequence = 0;
    stream->end.status = STATUS_OK;
    return stream->reader || fail_no_memory(err);
}

static bool report_reconnect(struct session_stream *stream, struct batch **batch, struct error *err)
{
    const char *session = subscription_session(stream->subscription);
    struct omission view = subscription_view(stream->subscription);
    struct buffer notice = {0};
    buffer_printf(&notice, "session '%s': reconnected to the daemon at %s", session,
                  subscription_endpoint(stream->subscription));
    if (view.kind == OMISSION_VIEW && view.omits) { /* the rules may have changed meanwhile */
        buffer_append_text(&notice, "; ");
        omission_describe_view(&notice, session, view.text);
    }
    *batch = notice_create(&stream->timebase, buffer_text(&notice), err);
    buffer_release(&notice);
    if (!*batch || !start_stream(stream, err))
        return false;
    int64_t from = stream->reached_ticks;
    if (stream->timebase.is_live) /* a replay's clock stops while the daemon is down */
        stream->reached_ticks = MAX(from, ticks_now(&stream->timebase));
    (*batch)->gap = (struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, from, stream->reached_ticks};
    return true;
}

/* Leaves `*batch` NULL if nothing has come. The caller drops it, even after a failure. */
static bool take_batch(struct session_stream *stream, bool reconnects, struct batch **batch,
                       struct error *err)
{
    if (stream->is_over) {
        if (stream->end.status)
            *err = stream->end;
        return !stream->end.status;
    }
    if (frame_reader_has_rest(stream->reader)) {
        struct frame frame;
        return frame_read_rest(stream->reader, &frame, err) &&
               take_frame(stream, &frame, batch, err);
    }
    nng_msg *message;
    switch (subscription_take(stream->subscription, &message, err)) {
    case ARRIVAL_NONE:
        return true;
    case ARRIVAL_FRAME:
        return read_frame(stream, message, batch, err);
    case ARRIVAL_LOST:
        return report_disconnect(stream, reconnects, batch, err);
    case ARRIVAL_RECONNECTED:
        return report_reconnect(stream, batch, err);
    default:
        return false;
    }
}

static enum event_source_result sessions_next(struct event_source *base,
                                              struct source_span *next_span, struct error *err)
{
    struct sessions_event_source *input = CONTAINER(base, struct sessions_event_source, input);
    batch_drop(input->batch);
    input->batch = NULL;
    bool are_all_over = true;
    for (size_t i = 0; i < base->source_count; i++) {
        size_t source = input->turn++ % base->source_count;
        struct session_stream *stream = &input->streams[source];
        stream->blocks = NULL;
        stream->result = NULL;
        frame_reader_keep_blocks(stream->reader, base->keeps_blocks);
        if (!take_batch(stream, input->reconnects, &input->batch, err))
            return EVENT_SOURCE_FAILED;
        const struct batch *batch = input->batch;
        if (batch) {
            *next_span = (struct source_span){
                .span = {batch, subscription_session(stream->subscription), batch_warning(batch),
                         batch->gap.stage ? &batch->gap : NULL, batch->events, batch->count,
                         batch_coverage(batch)},
                .source = source,
                .watermark_ticks = batch->watermark_ticks,
                .blocks = stream->blocks,
                .result = stream->result,
            };
            return EVENT_SOURCE_SPAN;
        }
        are_all_over &= stream->is_over;
    }
    return are_all_over ? EVENT_SOURCE_ENDED : EVENT_SOURCE_EMPTY;
}

static bool sessions_add(struct event_source *base, const char *const *patterns, size_t count,
                         const char *filter, struct error *err)
{
    struct sessions_event_source *input = CONTAINER(base, struct sessions_event_source, input);
    for (size_t i = 0; i < base->source_count; i++)
        if (!input->streams[i].is_over &&
            !subscription_add(input->streams[i].subscription, patterns, count, filter, err))
            return false;
    return true;
}

static bool sessions_add_query(struct event_source *base, const struct ProtobufCMessage *request,
                               struct error *err)
{
    struct sessions_event_source *input = CONTAINER(base, struct sessions_event_source, input);
    return subscription_add_query(input->streams[0].subscription, request, err);
}

static const char *sessions_view_of(struct event_source *base, size_t source, struct omission *view)
{
    struct sessions_event_source *input = CONTAINER(base, struct sessions_event_source, input);
    *view = subscription_view(input->streams[source].subscription);
    return subscription_session(input->streams[source].subscription);
}

static void sessions_destroy(struct event_source *base)
{
    struct sessions_event_source *input = CONTAINER(base, struct sessions_event_source, input);
    batch_drop(input->batch);
    for (size_t i = 0; i < base->source_count; i++) {
        subscription_close(input->streams[i].subscription);
        frame_reader_destroy(input->streams[i].reader);
        backfill_release(&input->streams[i].backfill);
    }
    free(input);
}

static bool open_stream(struct session_stream *stream, const char *session,
                        const struct ProtobufCMessage *temporary, const etwd_options *options,
                        struct ready_signal *ready, struct error *err)
{
    /* Use the local clock until the session sends a timebase. */
    int64_t now_ns = clock_now_ns();
    stream->timebase =
        (struct timebase){TICKS_MONOTONIC, NS_PER_S, now_ns, clock_utc_ns(), now_ns, true};
    stream->reached_ticks = now_ns;
    stream->subscription = subscription_open(session, temporary, options, ready, err);
    return stream->subscription && start_stream(stream, err);
}

static struct event_source *open_streams(const char *const *names, size_t count,
                                         const struct ProtobufCMessage *temporary,
                                         const etwd_options *options, struct ready_signal *ready,
                                         struct error *err)
{
    static const struct event_source_methods methods = {
        sessions_add, sessions_next, sessions_destroy, sessions_add_query, sessions_view_of};
    if (count > EVENT_SOURCE_MAX_SESSIONS) {
        fail(err, STATUS_INVALID_ARGUMENT, "%zu sessions are named; the limit is %d", count,
             EVENT_SOURCE_MAX_SESSIONS);
        return NULL;
    }
    struct sessions_event_source *input =
        calloc(1, sizeof *input + count * sizeof input->streams[0]);
    if (!input) {
        fail_no_memory(err);
        return NULL;
    }
    input->input = (struct event_source){&methods, count};
    input->reconnects = options_reconnect(options);
    for (size_t i = 0; i < count; i++) {
        if (!open_stream(&input->streams[i], names[i], temporary, options, ready, err)) {
            sessions_destroy(&input->input);
            return NULL;
        }
    }
    return &input->input;
}

struct event_source *sessions_event_source_open(const char *const *names, size_t count,
                                                const etwd_options *options,
                                                struct ready_signal *ready, struct error *err)
{
    return open_streams(names, count, NULL, options, ready, err);
}

struct event_source *temporary_event_source_open(const struct ProtobufCMessage *request,
                                                 const etwd_options *options,
                                                 struct ready_signal *ready, struct error *err)
{
    return open_streams((const char *[]){"temporary"}, 1, request, options, ready, err);
}
