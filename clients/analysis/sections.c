#include "clients/analysis/sections.h"

void report_open_process_in(struct json *json, const char *name,
                            const struct process_row *process_row, const char *file)
{
    json_open(json, name, '{');
    if (process_row->pid < ID_HIDDEN)
        json_unsigned(json, "pid", process_row->pid);
    json_text(json, "process", process_row_name(process_row));
    if (file && *file)
        json_text(json, "file", file);
}

void report_open_process(struct json *json, const char *name, const struct process_row *process_row)
{
    report_open_process_in(json, name, process_row, process_row->file);
    if (process_row->is_in_more_files)
        json_boolean(json, "in_more_files", true);
}

void report_open_rows(struct json *json, const char *section)
{
    json_open(json, section, '{');
    json_open(json, "rows", '[');
}

void report_close_rows(struct json *json, uint64_t count, uint64_t limit)
{
    json_close(json, ']');
    json_unsigned(json, "left_out", count - MIN(count, limit));
    json_close(json, '}');
}
