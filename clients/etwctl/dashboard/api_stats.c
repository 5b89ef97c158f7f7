#include "clients/etwctl/dashboard/api_stats.h"

#include "clients/c/query_reader.h"
#include "clients/c/reading.h"
#include "clients/etwctl/dashboard/source_query.h"
#include "daemon/engine/export/json.h"
#include "daemon/engine/query/result_text.h"
#include "proto/common/os/clock.h"

#define LAST_TABLE_WAIT_NS NS_PER_S

static const struct api_parameter parameters[] = {
    {"session", API_FOR_SESSIONS},
    {"query", API_FOR_SESSIONS},
    {"source"},
    {"event", API_REPEATS},
    {"where"},
    {"by", API_REPEATS},
    {"value", API_REPEATS},
    {"every"},
    {"top"},
    {"start", API_REPEATS},
    {"stop", API_REPEATS},
    {"key", API_REPEATS},
    {"stop_key", API_REPEATS},
    {"timeout"},
    {"columns"},
    API_STREAM_PARAMETERS,
    {0},
};

static table_writer write_table;

static bool begin(struct api_stream *stream, struct error *err)
{
    const struct http_request *request = stream->request;
    query_message query = ETWD__V1__QUERY__INIT;
    span_message span = ETWD__V1__QUERY__SPAN__INIT;
    uint64_t top = 0;
    bool has_columns;
    if (!api_boolean(request, "columns", &has_columns, err) ||
        !api_duration(request, "every", &query.every_ns, err) ||
        !api_duration(request, "timeout", &span.timeout_ns, err) ||
        !api_number(request, "top", &top, err))
        return false;
    query.top = (uint32_t)MIN(top, UINT32_MAX);
    query.name = (char *)http_parameter(request, "query");
    query.where = (char *)http_parameter(request, "where");

    struct {
        const char *name;
        char ***items;
        size_t *count;
        struct api_list given;
    } lists[] = {
        {"event", &query.events, &query.n_events},
        {"by", &query.by, &query.n_by},
        {"value", &query.values, &query.n_values},
        {"start", &span.start, &span.n_start},
        {"stop", &span.stop, &span.n_stop},
        {"key", &span.key, &span.n_key},
        {"stop_key", &span.stop_key, &span.n_stop_key},
    };
    for (size_t i = 0; i < COUNT(lists); i++) {
        lists[i].given = api_list(request, lists[i].name);
        *lists[i].items = (char **)lists[i].given.items;
        *lists[i].count = lists[i].given.count;
    }
    if (span.n_start || span.n_stop || span.n_key || span.n_stop_key || span.timeout_ns)
        query.span = &span;

    if (*http_parameter(request, "source"))
        return (stream->context = source_query_create(stream, &query, write_table, err)) != NULL;
    if (!stream->is_of_files)
        stream->trace = etwd_begin_with(http_parameter(request, "session"), &stream->options);
    else if (!api_stream_begin_files(stream, err))
        return false;
    trace_add_query(stream->trace, &query, RESULTS_TABLES, &stream->source->symbols->namer);
    return true;
}

static void write_columns(struct json *json, const char *name, result_column *const *columns,
                          size_t count)
{
    static const char *const units[] = {"number", "nanoseconds", "bytes", "percent", "time"};
    json_open(json, name, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", columns[i]->name);
        json_text(json, "unit", units[columns[i]->unit < COUNT(units) ? columns[i]->unit : 0]);
        if (*columns[i]->function)
            json_text(json, "function", columns[i]->function);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_table(struct api_stream *stream, const result_table *table)
{
    struct json json = {stream->out};
    api_stream_open_record(stream, table->window ? table->until_utc_ns : 0);
    json_open(&json, NULL, '{');
    if (table->window) {
        json_time(&json, "from", table->from_utc_ns);
        json_time(&json, "until", table->until_utc_ns);
    }
    if (strcmp(http_parameter(stream->request, "columns"), "true") == 0) {
        json_open(&json, "columns", '{');
        write_columns(&json, "by", table->by, table->n_by);
        write_columns(&json, "values", table->values, table->n_values);
        json_close(&json, '}');
    }
    json_open(&json, "rows", '[');
    for (size_t i = 0; i < table->n_rows; i++) {
        buffer_append_text(stream->out, i ? "," : "");
        row_append_json(stream->out, table, table->rows[i]);
    }
    json_close(&json, ']');
    if (table->omitted_groups)
        json_unsigned(&json, "omitted_groups", table->omitted_groups);
    if (table->provisional)
        json_boolean(&json, "provisional", true);
    json_close(&json, '}');
    buffer_append_char(stream->out, '\n');
    api_stream_close_record(stream);
}

/* After `stop_ns` it waits a moment for the next table, which has all the events until then. */
static bool copy(struct api_stream *stream, struct error *err)
{
    if (stream->context)
        return source_query_run(stream->context, err);
    int64_t deadline_ns = ticks_add(stream->stop_ns, LAST_TABLE_WAIT_NS);
    for (int got = 1; got >= 0 && clock_now_ns() < deadline_ns;) {
        const Etwd__V1__QueryResult *result;
        bool is_stopping = clock_now_ns() >= stream->stop_ns;
        got = trace_read_result(stream->trace, &result, API_POLL_MS);
        for (const char *warning; (warning = etwd_next_warning(stream->trace));)
            api_stream_notice(stream, warning);
        if (got == 1 && result->table)
            write_table(stream, result->table);
        if (!api_stream_send(stream, !stream->is_of_files, err))
            return false;
        if (is_stopping && got == 1)
            break;
    }
    if (!stream->is_of_files && !trace_last_result(stream->trace) && !etwd_error(stream->trace))
        api_stream_notice(
            stream, "there is no result: the session is not running, or has sent nothing yet");
    return true;
}

static void end(struct api_stream *stream)
{
    source_query_destroy(stream->context);
}

const struct api_producer api_stats = {parameters, begin, copy, .takes_source = true, end};
