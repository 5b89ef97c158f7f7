/* Writes a finished report as JSON. report.h declares these functions. */
#include "clients/analysis/report.h"

#define MAX_BUSIEST 500
#define MAX_CONNECTIONS 1000
#define MAX_PROCESSES 4000

static void write_id(struct json *json, const char *name, uint32_t id)
{
    if (id < ID_HIDDEN)
        json_unsigned(json, name, id);
}

static void write_usage(struct json *json, const struct process_row *row)
{
    report_open_process(json, NULL, row);
    json_unsigned(json, "cpu_ns", row->cpu_ns);
    json_unsigned(json, "samples", row->samples);
    if (row->estimated_ns)
        json_unsigned(json, "estimated_ns", row->estimated_ns);
    if (row->cpu_percent >= 0) {
        json_real(json, "cpu_percent", row->cpu_percent);
        json_unsigned(json, "period_ns", row->period_ns);
    }
    json_close(json, '}');
}

void report_write_cpu(struct json *json, const struct report *report)
{
    json_open(json, "cpu", '{');
    json_text(json, "source", report_cpu_source(report));
    json_unsigned(json, "cpu_ns", report->cpu_ns);
    json_unsigned(json, "idle_ns", report->idle_ns);
    json_unsigned(json, "samples", report->samples);
    json_unsigned(json, "idle_samples", report->idle_samples);
    /* The whole trace decides whether switches are reliable, so if not, its counts say why. */
    bool is_reliable = cpu_tracker_is_reliable(&report->cpu);
    json_unsigned(json, "unmatched_switches",
                  is_reliable ? report->unmatched : report->cpu.unmatched);
    json_unsigned(json, "switches", is_reliable ? report->switches : report->cpu.switches);
    json_boolean(json, "switches_are_reliable", is_reliable);
    json_unsigned(json, "period_ns", report->period_ns);
    json_unsigned(json, "traces", report->cpu.source_count);
    json_unsigned(json, "processors", report->processors);
    if (report->busy_percent >= 0)
        json_real(json, "busy_percent", report->busy_percent);
    json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(report->busy_count, MAX_BUSIEST); i++)
        write_usage(json, report->busiest[i]);
    report_close_rows(json, report->busy_count, MAX_BUSIEST);
}

static void write_io(struct json *json, const char *name, const struct io_ranking *ranking)
{
    json_open(json, name, '{');
    json_unsigned(json, "operations", ranking->operations);
    json_unsigned(json, "timed", ranking->timed);
    json_unsigned(json, "bytes", ranking->bytes);
    json_open(json, "rows", '[');
    for (size_t i = 0; i < ranking->count; i++) {
        const struct io_operation *operation = &ranking->slowest[i];
        report_open_process_in(json, NULL, operation->process_row, operation->file);
        json_time(json, "time", operation->utc_ns);
        json_text(json, "operation", operation->name);
        json_unsigned(json, "duration_ns", operation->duration_ns);
        json_unsigned(json, "bytes", operation->bytes);
        json_unsigned(json, "offset", operation->offset);
        json_text(json, "path", operation->path);
        json_close(json, '}');
    }
    report_close_rows(json, ranking->timed, IO_MAX_SLOWEST);
}

static void write_connections(struct json *json, const struct connections *connections)
{
    json_open(json, "connections", '{');
    json_unsigned(json, "sent_bytes", connections->sent_bytes);
    json_unsigned(json, "received_bytes", connections->received_bytes);
    json_unsigned(json, "unplaced_events", connections->unplaced_events);
    json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(connections->count, MAX_CONNECTIONS); i++) {
        const struct network_flow *connection = connections->all[i];
        report_open_process(json, NULL, connection->process_row);
        json_text(json, "protocol", connection->key.is_udp ? "udp" : "tcp");
        json_text(json, "local", endpoint_format(&connection->key.local).text);
        json_text(json, "remote", endpoint_format(&connection->key.remote).text);
        json_unsigned(json, "sent_bytes", connection->sent_bytes);
        json_unsigned(json, "received_bytes", connection->received_bytes);
        json_unsigned(json, "retransmits", connection->retransmits);
        json_close(json, '}');
    }
    report_close_rows(json, connections->count, MAX_CONNECTIONS);
}

static void write_process_row(struct json *json, const struct process_row *process_row)
{
    report_open_process(json, NULL, process_row);
    write_id(json, "parent_pid", process_row->parent_pid);
    if (process_row->parent && process_row->parent->index < MAX_PROCESSES)
        json_unsigned(json, "parent", process_row->parent->index);
    if (process_row->has_started)
        json_time(json, "start", process_row->start_utc_ns);
    if (process_row->has_ended) {
        json_time(json, "end", process_row->end_utc_ns);
        json_signed(json, "exit_status", process_row->exit_status);
    }
    if (process_row->command_line)
        json_text(json, "command_line", process_row->command_line);
    json_close(json, '}');
}

static void write_processes(struct json *json, const struct process_list *processes)
{
    json_open(json, "processes", '{');
    json_boolean(json, "overflowed", processes->other != NULL);
    json_open(json, "rows", '[');
    for (size_t i = 0; i < MIN(processes->count, MAX_PROCESSES); i++)
        write_process_row(json, processes->all[i]);
    report_close_rows(json, processes->count, MAX_PROCESSES);
}

void report_write(struct json *json, const struct report *report, const struct flame *by_function)
{
    report_write_cpu(json, report);
    json_open(json, "flame", '{');
    flame_write(json, "modules", &report->modules);
    flame_write(json, "addresses", &report->addresses);
    flame_write(json, "functions", by_function);
    json_close(json, '}');
    write_io(json, "disk_io", &report->disk);
    write_io(json, "file_io", &report->files);
    write_connections(json, &report->connections);
    write_processes(json, &report->processes);
}
