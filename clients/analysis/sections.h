/* Writes the parts that the sections of the report's JSON share. */
#pragma once
#include "clients/analysis/process_list.h"
#include "daemon/engine/export/json.h"

/* A section is an object with a list of `rows`, and the number of them that were `left_out`. */
void report_open_rows(struct json *json, const char *section);
void report_close_rows(struct json *json, uint64_t count, uint64_t limit);
/* Opens an object, with "pid", "process" and "file". The second is for a row that has its own file.
 */
void report_open_process(struct json *json, const char *name,
                         const struct process_row *process_row);
void report_open_process_in(struct json *json, const char *name,
                            const struct process_row *process_row, const char *file);
