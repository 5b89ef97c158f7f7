/* Reads a query's results from a trace: from the daemon's frames, or by running the query on the
 * trace's files. For etwd_stats.h and for etwctl; not installed, and not public. */
#pragma once
#include "clients/c/include/etwd_stats.h"
#include "daemon/engine/query/results.h"
#include "proto/event/frame_name.h"

/* What a session sends. See SelectQueryRequest. */
enum query_results { RESULTS_TABLES, RESULTS_WITH_OPEN_WINDOW, RESULTS_METRICS };

/* As etwd_add_query. For files, call trace_set_window before, if at all. `namer` outlives the
 * trace. If it is NULL, `function` is an address. */
void trace_add_query(etwd_trace *trace, const query_message *query, enum query_results results,
                     struct frame_namer *namer);

/* For a query on files: calls `observe` with each span, before the query gets it. */
struct event_span;
void trace_observe_spans(etwd_trace *trace,
                         void (*observe)(void *context, const struct event_span *span),
                         void *context);

/* As etwd_read_table. The result lasts until the next read, and has a table unless it is of
 * metrics. */
int trace_read_result(etwd_trace *trace, const Etwd__V1__QueryResult **result, int timeout_ms);

/* NULL before the first. */
const Etwd__V1__QueryResult *trace_last_result(const etwd_trace *trace);

/* Decodes a QueryResult, and checks that its rows fit its columns. The caller frees it with
 * protobuf_c_message_free_unpacked. NULL: it failed. */
struct error;
Etwd__V1__QueryResult *query_result_unpack(const void *bytes, size_t size, struct error *err);
