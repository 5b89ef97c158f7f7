#include "clients/etwctl/dashboard/source_query.h"

#include "clients/c/query_reader.h"
#include "daemon/engine/query/query_run.h"
#include "proto/common/os/clock.h"

#define SLICE_EVENTS 32 /* each event may end many windows, whose tables wait to be sent */
#define READING_POLL_NS (10 * NS_PER_MS)

struct source_query {
    struct api_stream *stream;
    table_writer *write;
    struct viewed_source *source;
    struct time_window window;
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

/* Returns its time, from which offsets count; or 0 if there is none. */
static int64_t await_first_event(struct viewed_source *source)
{
    for (;; thread_sleep_until(clock_now_ns() + READING_POLL_NS)) {
        mutex_lock(&source->mutex);
        int64_t first_utc_ns = source->first_utc_ns;
        bool may_come = source->is_reading && !source->is_session;
        mutex_unlock(&source->mutex);
        if (first_utc_ns || !may_come)
            return first_utc_ns;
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
    if (!api_window(request, await_first_event(query->source), &query->window, err))
        return false;
    struct query *parsed = query_parse(message, NULL, err);
    if (!parsed)
        return false;
    struct query_run_options options = {.window = query->window,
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

/* Loads the chunk that has `*row`, or a later one, and moves `*row` past it. There is none if the
 * batch is then NULL. `*is_growing` says whether more of a trace is to come. */
static bool load_next(struct source_query *query, uint64_t *row, bool *is_growing,
                      struct error *err)
{
    struct viewed_source *source = query->source;
    batch_drop(query->chunk.batch);
    query->chunk.batch = NULL;
    mutex_lock(&source->mutex);
    size_t index = event_store_find(source->store, *row);
    bool ok = true;
    if (index < event_store_count(source->store)) {
        const struct chunk_summary *summary = event_store_summary(source->store, index);
        if (summary->first_row > *row && summary->from_utc_ns > query->window.from_utc_ns)
            api_stream_notice(query->stream, "some of the events are no longer kept");
        *row = summary->first_row + summary->rows;
        ok = event_store_load(source->store, index, &query->chunk, err);
    }
    *is_growing = source->is_reading && !source->is_session;
    if (!query->chunk.batch && !*is_growing && !source->is_session && source->failure.status)
        api_stream_notice(query->stream, source->failure.message);
    mutex_unlock(&source->mutex);
    return ok;
}

bool source_query_run(struct source_query *query, struct error *err)
{
    struct viewed_source *source = query->source;
    mutex_lock(&source->mutex);
    uint64_t end_row = source->is_session ? event_store_end_row(source->store) : UINT64_MAX;
    mutex_unlock(&source->mutex);
    for (uint64_t row = 0; row < end_row;) {
        bool is_growing;
        if (!load_next(query, &row, &is_growing, err) ||
            (query->chunk.batch && !add_chunk(query, err)) ||
            !api_stream_send(query->stream, false, err))
            return false;
        if (!query->chunk.batch && !is_growing)
            break;
        if (!query->chunk.batch)
            thread_sleep_until(clock_now_ns() + READING_POLL_NS);
    }
    query_run_finish(&query->run);
    query_run_warn(&query->run, true, take_warning, query->stream);
    return true;
}
