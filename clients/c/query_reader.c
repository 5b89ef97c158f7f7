#include "clients/c/query_reader.h"

#include "clients/c/named_rows.h"
#include "clients/c/trace.h"
#include "daemon/engine/query/query_run.h"
#include "proto/common/os/clock.h"
#include "proto/wire/frame_ids.h"
#include "proto/wire/protobuf.h"

#include <stdlib.h>

/* Each event may end many windows, whose tables wait in memory until they are read. */
#define WINDOWED_SLICE_EVENTS 32

struct query_reader {
    Etwd__V1__QueryResult *last;
    bool has_restarted; /* the next window lacks what came before the restart */

    struct frame_namer *namer;

    /* For a session. */
    size_t top; /* to apply once functions have their names; or 0 */
    bool has_warned;

    /* For files. */
    bool is_running, has_windows;
    struct query_run run;
    struct buffer waiting; /* encoded results, each as a field */
    size_t taken_bytes;
    void (*observe)(void *context, const struct event_span *span); /* or NULL */
    void *observer;
    bool has_observed_rest;
};

static void forget_last(struct query_reader *reader)
{
    if (reader->last)
        protobuf_c_message_free_unpacked(&reader->last->base, NULL);
    reader->last = NULL;
}

void query_reader_destroy(struct query_reader *reader)
{
    if (!reader)
        return;
    forget_last(reader);
    query_run_release(&reader->run);
    buffer_release(&reader->waiting);
    free(reader);
}

const Etwd__V1__QueryResult *trace_last_result(const etwd_trace *trace)
{
    return trace->query_reader ? trace->query_reader->last : NULL;
}

static bool fits_columns(const result_table *table)
{
    for (size_t i = 0; table && i < table->n_rows; i++)
        if ((table->rows[i]->n_by && table->rows[i]->n_by != table->n_by) ||
            table->rows[i]->n_values != table->n_values)
            return false;
    return !table || table->n_values;
}

Etwd__V1__QueryResult *query_result_unpack(const void *bytes, size_t size, struct error *err)
{
    Etwd__V1__QueryResult *result = etwd__v1__query_result__unpack(NULL, size, bytes);
    if (result && (result->table || result->totals) && fits_columns(result->table) &&
        fits_columns(result->totals))
        return result;
    if (result)
        protobuf_c_message_free_unpacked(&result->base, NULL);
    fail(err, STATUS_DATA_LOSS, "a query's result is malformed, or too large for the memory");
    return NULL;
}

static void keep_result(void *context, const struct buffer *result)
{
    struct query_reader *reader = context;
    reader->waiting.failed |= result->failed;
    put_bytes(&reader->waiting, ID_FRAME_RESULT, result->data, result->size);
}

/* The query applies the time window itself, since spans and CPU time begin before it. */
static bool begin_on_files(etwd_trace *trace, const query_message *message, struct error *err)
{
    struct query_reader *reader = trace->query_reader;
    if (message->name && *message->name)
        return fail(err, STATUS_INVALID_ARGUMENT, "only a session has named queries");
    struct query *query = query_parse(message, NULL, err);
    if (!query)
        return false;
    struct query_run_options options = {.window = trace->input->window,
                                        .take = keep_result,
                                        .context = reader,
                                        .namer = reader->namer};
    trace->input->window = ALL_TIME;
    reader->has_windows = query->every_ns;
    reader->is_running = query_run_init(&reader->run, query, &options);
    query_drop(query);
    return (reader->is_running || fail_no_memory(err)) &&
           trace->input->methods->add(trace->input, (const char *[]){"*"}, 1, NULL, err);
}

static bool may_be_by_function(const query_message *message)
{
    struct error ignored;
    struct query *query = query_parse(message, NULL, &ignored);
    bool is_by_function = query && query_groups_by_function(query);
    query_drop(query);
    return is_by_function || (message->name && *message->name);
}

static bool begin(etwd_trace *trace, const query_message *query, enum query_results results,
                  struct frame_namer *namer, struct error *err)
{
    if (trace->query_reader || trace->has_selected)
        return fail(err, STATUS_FAILED_PRECONDITION, QUERY_NEEDS_A_TRACE);
    if (!(trace->query_reader = calloc(1, sizeof *trace->query_reader)))
        return fail_no_memory(err);
    trace->query_reader->namer = namer;
    if (trace->input->files)
        return begin_on_files(trace, query, err);
    Etwd__V1__SelectQueryRequest request = ETWD__V1__SELECT_QUERY_REQUEST__INIT;
    query_message sent = *query;
    if (namer && may_be_by_function(query)) {
        trace->query_reader->top = query->top;
        sent.top = 0;
    }
    request.query = &sent;
    request.as_metrics = results == RESULTS_METRICS;
    request.open_window = results == RESULTS_WITH_OPEN_WINDOW;
    return trace->input->methods->add_query(trace->input, &request.base, err);
}

void trace_add_query(etwd_trace *trace, const query_message *query, enum query_results results,
                     struct frame_namer *namer)
{
    struct error err;
    if (!trace_has_failed(trace) && !trace->has_ended && !begin(trace, query, results, namer, &err))
        trace_stop(trace, &err);
}

void trace_observe_spans(etwd_trace *trace,
                         void (*observe)(void *context, const struct event_span *span),
                         void *context)
{
    if (trace->query_reader) {
        trace->query_reader->observe = observe;
        trace->query_reader->observer = context;
    }
}

/* ---- Reading ---- */

static bool take_result(etwd_trace *trace, const void *bytes, size_t size)
{
    struct error err;
    forget_last(trace->query_reader);
    if (!(trace->query_reader->last = query_result_unpack(bytes, size, &err)))
        trace_stop(trace, &err);
    return trace->query_reader->last != NULL;
}

static bool take_waiting(etwd_trace *trace)
{
    struct query_reader *reader = trace->query_reader;
    struct buffer *waiting = &reader->waiting;
    if (waiting->failed)
        trace_run_out_of_memory(trace);
    if (waiting->failed || !waiting->size)
        return false;
    struct reader in =
        reader_over(waiting->data + reader->taken_bytes, waiting->size - reader->taken_bytes);
    struct wire_field field;
    read_field(&in, &field);
    reader->taken_bytes = in.left ? waiting->size - in.left : 0;
    waiting->size = in.left ? waiting->size : 0;
    return take_result(trace, field.bytes.next, field.bytes.left);
}

static void run_on_slice(struct query_reader *reader, struct event_span *span)
{
    if (reader->observe && !reader->has_observed_rest)
        reader->observe(reader->observer, span);
    if (span->gap)
        query_run_add_gap(&reader->run, &span->batch->timebase, span->gap, span->batch);
    size_t count = reader->has_windows ? MIN(span->count, WINDOWED_SLICE_EVENTS) : span->count;
    query_run_add(&reader->run, &(struct filter_context){span->batch, span->session}, span->events,
                  count);
    span->gap = NULL;
    span->events += count;
    span->count -= count;
    reader->has_observed_rest = span->count != 0;
}

static void mark_incomplete(result_table *table)
{
    for (size_t i = 0; i < table->n_rows; i++)
        table->rows[i]->incomplete = true;
}

/* Tables have been lost. Totals start again, so those so far become final. A window stands for the
 * lost ones, as one incomplete row. False: there is no table to say so in. */
static bool report_loss(etwd_trace *trace, const struct gap *gap)
{
    const Etwd__V1__QueryResult *last = trace->query_reader->last;
    result_table *table = last && !last->totals ? last->table : NULL;
    trace->uncounted_gaps++;
    trace_keep_warning(trace, gap->stage == GAP_SOURCE
                                  ? "the query has started again, and lacks the time in between"
                                  : "some of the query's results were lost, as they were not read "
                                    "in time");
    if (!table || (!table->window && gap->stage != GAP_SOURCE))
        return false;
    mark_incomplete(table);
    table->provisional = false;
    if (!table->window)
        return true;

    result_cell none = ETWD__V1__TABLE__CELL__INIT, *cells[QUERY_MAX_VALUES];
    result_row row = ETWD__V1__TABLE__ROW__INIT, *rows = &row;
    for (; row.n_values < MIN(table->n_values, COUNT(cells)); row.n_values++)
        cells[row.n_values] = &none;
    row.values = cells;
    row.incomplete = true;
    result_table lost = *table;
    lost.rows = &rows;
    lost.n_rows = 1;
    lost.omitted_groups = 0;
    if (!table->partial) { /* otherwise the loss begins in that window */
        lost.from_utc_ns = table->until_utc_ns;
        lost.until_utc_ns =
            ticks_add(table->until_utc_ns, ticks_minus(table->until_utc_ns, table->from_utc_ns));
    }
    trace->query_reader->has_restarted |= gap->stage == GAP_SOURCE;
    Etwd__V1__QueryResult result = ETWD__V1__QUERY_RESULT__INIT;
    result.table = &lost;
    struct buffer bytes = {0};
    if (buffer_reserve(&bytes, etwd__v1__query_result__get_packed_size(&result)))
        bytes.size = etwd__v1__query_result__pack(&result, (uint8_t *)bytes.data);
    bool is_taken = take_result(trace, bytes.data, bytes.size);
    buffer_release(&bytes);
    return is_taken;
}

static bool name_functions(etwd_trace *trace, result_table *table)
{
    struct query_reader *reader = trace->query_reader;
    struct error err;
    if (!table_name_functions(table, reader->namer, &err)) {
        if (err.status != STATUS_INVALID_ARGUMENT)
            trace_stop(trace, &err);
        else if (!reader->has_warned)
            trace_keep_warning(trace, err.message);
        reader->has_warned = true;
    }
    table_keep_top(table, reader->top);
    return !trace_has_failed(trace);
}

/* True: there is a new result. */
static bool take_rest(etwd_trace *trace)
{
    struct source_span *rest = &trace->rest;
    const struct blob *result = rest->result;
    const struct gap *gap = rest->span.gap;
    trace_take_notice(trace);
    if (trace->input->files) {
        run_on_slice(trace->query_reader, &rest->span);
        return false;
    }
    *rest = (struct source_span){0};
    if (gap)
        return report_loss(trace, gap);
    if (!result || !take_result(trace, result->data, result->size))
        return false;
    struct query_reader *reader = trace->query_reader;
    if (reader->has_restarted && reader->last->table) {
        mark_incomplete(reader->last->table);
        reader->has_restarted = reader->last->table->provisional;
    }
    return !reader->namer || !reader->last->table || name_functions(trace, reader->last->table);
}

static void keep_warning(void *trace, const char *culprit, const char *message)
{
    (void)culprit;
    trace_keep_warning(trace, message);
}

int trace_read_result(etwd_trace *trace, const Etwd__V1__QueryResult **result, int timeout_ms)
{
    static const struct error no_query = {STATUS_FAILED_PRECONDITION, "the trace has no query"};
    struct query_reader *reader = trace->query_reader;
    if (!reader)
        trace_stop(trace, &no_query);
    int64_t deadline_ns = trace_deadline_ns(timeout_ms);
    while (reader && !trace_has_failed(trace)) {
        bool is_ready = take_waiting(trace);
        int got = is_ready || trace_has_rest(trace) ? 1 : trace_advance(trace, deadline_ns);
        if (is_ready || (got == 1 && take_rest(trace))) {
            *result = reader->last;
            return 1;
        }
        if (got == ETWD_ENDED && reader->is_running) {
            reader->is_running = false;
            query_run_finish(&reader->run);
            query_run_warn(&reader->run, true, keep_warning, trace);
            query_run_release(&reader->run);
        } else if (got != 1) {
            return got;
        } else if (deadline_ns != NO_WAIT_NS && deadline_ns != NEVER_NS && !reader->waiting.size &&
                   clock_now_ns() >= deadline_ns) {
            return 0;
        }
    }
    return ETWD_FAILED;
}
