/* Runs a query on the events that a source keeps, for /api/v1/stats. It belongs to its
 * connection's thread. */
#pragma once
#include "clients/etwctl/dashboard/api_stream.h"
#include "daemon/engine/query/results.h"

typedef void table_writer(struct api_stream *stream, const result_table *table);

struct source_query;

/* The request names the source and the range. NULL: it failed. */
struct source_query *source_query_create(struct api_stream *stream, const query_message *message,
                                         table_writer *write, struct error *err);
void source_query_destroy(struct source_query *query); /* accepts NULL */

/* It reads a trace to its end, and a session up to the present. */
bool source_query_run(struct source_query *query, struct error *err);
