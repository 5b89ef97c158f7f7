#include "clients/etwctl/dashboard/source_query.h"

#include "clients/c/query_reader.h"
#include "daemon/engine/query/query_run.h"
#include "proto/common/base/calendar.h"
#include "proto/common/os/clock.h"

#define SLICE_EVENTS 32 /* each event may end many windows, whose tables wait to be sent */
#define READING_POLL_NS (10 * NS_PER_MS)

struct source_query {
    struct api_stream *stream;
    table_writer *write;
    struct viewed_source *source;
    struct time_window window;
    struct time_window kept; /* the time of the source's events */
    uint64_t end_row;
    struct error failure; /* that kept a trace from being read to its end */
    struct query_run run;
    struct loaded_chunk chunk;
};

static void take_result(void *context, const struct buffer *bytes)
{
    struct source_query *query = context;
    Etwd__V1__QueryResult *result =
        bytes->failed ? NULL : query_result_unpack(bytes->data, bytes->size, &(struct error){0});
    query->stream->out->failed |= !result;
    if (result && result->table)
        query->write(query->stream, result->table);
    if (result)
        protobuf_c_message_free_unpacked(&result->base, NULL);
}

static void take_warning(void *stream, const char *culprit, const char *message)
{
    (void)culprit;
    api_stream_notice(stream, message);
}

/* Waits until a trace has been read. Offsets count from `*first_utc_ns`. */
static bool await_source(struct source_query *query, int64_t *first_utc_ns, struct error *err)
{
    struct viewed_source *source = query->source;
    for (;; thread_sleep_until(clock_now_ns() + READING_POLL_NS)) {
        mutex_lock(&source->mutex);
        bool is_ready = source->is_session || !source->is_reading;
        *first_utc_ns = extent_measure(&source->extent, ALL_TIME).from_utc_ns;
        query->kept = viewed_source_extent(source);
        query->end_row = event_store_end_row(source->store);
        query->failure = source->is_session ? (struct error){0} : source->failure;
        mutex_unlock(&source->mutex);
        if (is_ready || !http_reply_check_wanted(query->stream->reply, err))
            return is_ready;
    }
}

static bool begin(struct source_query *query, const query_message *message, struct error *err)
{
    const struct dashboard_source *all = query->stream->source;
    const struct http_request *request = query->stream->request;
    query->source = source_list_find(all->viewed, http_parameter(request, "source"), NULL, err);
    if (!query->source)
        return false;
    query->window = query->source->window;
    int64_t first_utc_ns;
    if (!await_source(query, &first_utc_ns, err) ||
        !api_window(request, first_utc_ns, &query->window, err))
        return false;
    struct query *parsed = query_parse(message, NULL, err);
    if (!parsed)
        return false;
    struct query_run_options options = {.is_in_daemon = query->source->is_session,
                                        .window = query->window,
                                        .take = take_result,
                                        .context = query,
                                        .namer = &all->symbols->namer};
    bool ok = query_run_init(&query->run, parsed, &options);
    query_drop(parsed);
    return ok || fail_no_memory(err);
}

struct source_query *source_query_create(struct api_stream *stream, const query_message *message,
                                         table_writer *write, struct error *err)
{
    struct source_query *query = calloc(1, sizeof *query);
    if (!query) {
        fail_no_memory(err);
        return NULL;
    }
    query->stream = stream;
    query->write = write;
    if (begin(query, message, err))
        return query;
    source_query_destroy(query);
    return NULL;
}

void source_query_destroy(struct source_query *query)
{
    if (!query)
        return;
    query_run_release(&query->run);
    batch_drop(query->chunk.batch);
    viewed_source_drop(query->source);
    free(query);
}

static bool add_chunk(struct source_query *query, struct error *err)
{
    struct loaded_chunk *chunk = &query->chunk;
    const struct batch *batch = chunk->batch;
    if (batch->gap.stage)
        query_run_add_gap(&query->run, &batch->timebase, &batch->gap, batch);
    for (size_t i = 0, step = chunk->clock_count > 1 ? 1 : SLICE_EVENTS; i < batch->count;
         i += step) {
        const struct event *first = loaded_chunk_event(chunk, i);
        query_run_add(&query->run, &(struct filter_context){batch, chunk->session}, first,
                      MIN(step, batch->count - i));
        if (query->stream->out->size && !api_stream_send(query->stream, false, err))
            return false;
    }
    return true;
}

/* Loads the chunk that has `*row`, or the next that is kept, and moves `*row` past it. */
static bool load_next(struct source_query *query, uint64_t *row, struct error *err)
{
    struct viewed_source *source = query->source;
    batch_drop(query->chunk.batch);
    mutex_lock(&source->mutex);
    size_t index = event_store_find(source->store, *row);
    const struct chunk_summary *summary = event_store_summary(source->store, index);
    if (summary->first_row > *row && summary->from_utc_ns > query->window.from_utc_ns)
        api_stream_notice(query->stream, "some of the events are no longer kept");
    *row = summary->first_row + summary->rows;
    bool ok = event_store_load(source->store, index, &query->chunk, err);
    mutex_unlock(&source->mutex);
    return ok;
}

/* One instant makes the totals incomplete, or the window at the edge of what is kept. */
static void add_unwatched(struct source_query *query, int64_t edge_utc_ns)
{
    const struct timebase utc = {TICKS_MONOTONIC, NS_PER_S};
    int64_t utc_ns =
        MAX(MIN(edge_utc_ns, query->window.until_utc_ns - 1), query->window.from_utc_ns);
    query_run_add_gap(&query->run, &utc,
                      &(struct gap){GAP_SUBSCRIBER, COUNT_UNKNOWN, 0, utc_ns, utc_ns}, NULL);
}

static void tell_of_unwatched(struct source_query *query)
{
    char from[TIME_TEXT_BYTES], until[TIME_TEXT_BYTES];
    calendar_format_ns(query->kept.from_utc_ns, from);
    calendar_format_ns(query->kept.until_utc_ns, until);
    struct error notice;
    error_set(&notice, STATUS_OK, "the dashboard has this %s only from %s to %s",
              query->source->is_session ? "session" : "trace", from, until);
    api_stream_notice(query->stream, time_window_is_empty(query->kept)
                                         ? "the dashboard has nothing of this session so far"
                                         : notice.message);
}

bool source_query_run(struct source_query *query, struct error *err)
{
    if (query->failure.status)
        api_stream_notice(query->stream, query->failure.message);
    struct time_window asked = query->window, kept = query->kept;
    /* A trace is whole, so only a range that misses it altogether is not known. */
    if (!query->source->is_session &&
        (time_window_is_empty(kept) ||
         time_window_touches(asked, kept.from_utc_ns, kept.until_utc_ns - 1)))
        kept = ALL_TIME;
    bool begins_early = asked.from_utc_ns != INT64_MIN && asked.from_utc_ns < kept.from_utc_ns;
    bool ends_late = (asked.until_utc_ns != INT64_MAX && asked.until_utc_ns > kept.until_utc_ns) ||
                     asked.from_utc_ns >= kept.until_utc_ns;
    if (begins_early || ends_late)
        tell_of_unwatched(query);
    if (begins_early)
        add_unwatched(query, kept.from_utc_ns);
    for (uint64_t row = 0; row < query->end_row;)
        if (!load_next(query, &row, err) || !add_chunk(query, err) ||
            !api_stream_send(query->stream, false, err))
            return false;
    if (ends_late)
        add_unwatched(query, kept.until_utc_ns);
    query_run_finish(&query->run);
    query_run_warn(&query->run, true, take_warning, query->stream);
    return true;
}
