/* Writes the result of `etwctl report` as JSON, which is also the data of the HTML report. */
#include "clients/etwctl/report/trace_report.h"
#include "proto/common/os/path.h"

#define MAX_FILES 256
#define MAX_KINDS 2000

static void write_cut(struct json *json, const char *name, const char *text)
{
    char cut[2 * REPORT_NAME_BYTES];
    copy_cut(cut, sizeof cut, text);
    json_text(json, name, cut);
}

static void write_files(struct json *json, const struct trace_files *files)
{
    struct buffer machine = {0};
    report_open_rows(json, "files");
    for (size_t i = 0; i < MIN(files->file_count, MAX_FILES); i++) {
        const struct trace_facts *facts = &files->facts[i];
        buffer_clear(&machine);
        append_machine(&machine, &facts->machine);
        json_open(json, NULL, '{');
        json_text(json, "name", path_name(facts->path)); /* no folder: reports get shared */
        json_unsigned(json, "bytes", facts->bytes);
        write_cut(json, "session", facts->session ? facts->session : "");
        json_text(json, "machine", buffer_text(&machine));
        if (facts->has_clock)
            json_time(json, "start", facts->timebase.utc_ns);
        json_close(json, '}');
        json->out->failed |= machine.failed;
    }
    report_close_rows(json, files->file_count, MAX_FILES);
    buffer_release(&machine);
}

static void write_warnings(struct json *json, const struct trace_report *all)
{
    report_open_rows(json, "warnings");
    for (size_t i = 0; i < MIN(all->warning_count, REPORT_MAX_WARNINGS); i++)
        json_text(json, NULL, all->warnings[i]);
    report_close_rows(json, all->warning_count, REPORT_MAX_WARNINGS);
}

static void write_counts(struct json *json, const struct trace_stats *stats)
{
    report_open_rows(json, "counts");
    for (size_t i = 0; i < MIN(stats->kind_count, MAX_KINDS); i++) {
        json_open(json, NULL, '{');
        write_cut(json, "provider", stats->event_counts[i]->provider);
        write_cut(json, "event", stats->event_counts[i]->event);
        if (*stats->event_counts[i]->opcode)
            json_text(json, "opcode_name", stats->event_counts[i]->opcode);
        json_unsigned(json, "events", stats->event_counts[i]->events);
        json_unsigned(json, "decoded", stats->event_counts[i]->decoded);
        json_close(json, '}');
    }
    report_close_rows(json, stats->kind_count, MAX_KINDS);
}

static void write_scope(struct json *json, const struct report_scope *scope)
{
    json_window(json, scope->window);
    if (!scope->process_count)
        return;
    json_open(json, "only_processes", '[');
    for (size_t i = 0; i < scope->process_count; i++)
        json_text(json, NULL, scope->processes[i]);
    json_close(json, ']');
}

static void write_span(struct json *json, const struct machine_report *machine)
{
    if (machine->span.parts) {
        json_time(json, "from", machine->span.from_utc_ns);
        json_time(json, "until", machine->span.until_utc_ns);
    }
    json_unsigned(json, "span_ns", machine->span.ns);
    json_unsigned(json, "events", machine->stats.events);
    json_unsigned(json, "decoded", machine->stats.decoded);
}

static void write_sections(struct json *json, const struct machine_report *machine)
{
    report_write(json, machine->report, &machine->analysis->flame);
    analysis_write(json, machine->analysis);
    write_counts(json, &machine->stats);
}

static void write_machine(struct json *json, const struct machine_report *machine,
                          bool has_sections)
{
    struct buffer text = {0};
    append_machine(&text, &machine->facts);
    json_open(json, NULL, '{');
    json_text(json, "machine", buffer_text(&text));
    if (*machine->host)
        json_text(json, "host", machine->host);
    if (machine->boot_utc_ns > 0)
        json_time(json, "boot", machine->boot_utc_ns);
    if (machine->facts.processors)
        json_unsigned(json, "processors", machine->facts.processors);
    json_open(json, "traces", '[');
    for (size_t i = 0; i < machine->file_count; i++)
        json_text(json, NULL, machine->files[i]);
    json_close(json, ']');
    json_boolean(json, "has_more_traces", machine->has_more_files);
    write_span(json, machine);
    if (has_sections)
        write_sections(json, machine);
    json_close(json, '}');
    json->out->failed |= text.failed;
    buffer_release(&text);
}

void trace_report_as_json(struct buffer *out, const struct trace_report *all)
{
    const struct gap_list *gaps = missing_gaps(all->missing);
    const struct machine_report *whole = all->machine_count == 1 ? all->machines[0] : all->combined;
    struct json json = {out};
    json_open(&json, NULL, '{');
    missing_write(&json, all->missing);
    json_unsigned(&json, "lost_events", gaps->lost_events);
    json_unsigned(&json, "lost_buffers", gaps->lost_buffers);
    gap_list_write(&json, gaps);
    write_warnings(&json, all);
    write_files(&json, all->files);
    write_scope(&json, &all->scope);
    json_open(&json, "machines", '[');
    for (size_t i = 0; i < all->machine_count; i++)
        write_machine(&json, all->machines[i], all->machine_count > 1);
    json_close(&json, ']');
    json_boolean(&json, "has_more_machines", all->has_more_machines);
    if (whole) {
        write_span(&json, whole);
        write_sections(&json, whole);
    }
    json_close(&json, '}');
}
