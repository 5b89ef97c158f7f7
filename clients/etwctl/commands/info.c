/* `etwctl info`: summarises trace files: machine, time span, clock, loss and counts by event. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/input.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/report/trace_report.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/grid.h"
#include "daemon/engine/export/json.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/base/calendar.h"

#include <stdio.h>

struct trace_summary {
    struct trace_stats stats;
    struct event_extent extent;
    struct missing *missing;
};

/* Which trigger saved the snapshot, and on what values; or NULL. */
static const char *cause_of(const struct trace_stats *stats)
{
    const char *cause = stats->snapshots == 1 ? strstr(stats->coverage, COVERAGE_CAUSE) : NULL;
    return cause ? cause + strlen(COVERAGE_CAUSE) : NULL;
}

static const char *const os_names[] = {[OS_WINDOWS] = "windows", [OS_LINUX] = "linux"};

/* Uses the same names as a session's `clock` key. */
static const char *clock_name(enum tick_kind kind)
{
    return kind == TICKS_COUNTER       ? "qpc"
           : kind == TICKS_SYSTEM_TIME ? "system"
           : kind == TICKS_CYCLES      ? "cycles"
                                       : "monotonic";
}

static void write_time(struct json *json, const char *name, bool is_known, int64_t utc_ns)
{
    if (is_known)
        json_time(json, name, utc_ns);
    else
        json_text(json, name, NULL);
}

static void write_file(struct json *json, const struct trace_facts *facts)
{
    json_open(json, NULL, '{');
    json_text(json, "path", facts->path);
    json_unsigned(json, "bytes", facts->bytes);
    json_text(json, "format", facts->is_recording ? "etwd" : "etl");
    json_boolean(json, "closed", facts->is_closed);
    json_boolean(json, "compressed", facts->is_compressed);
    json_text(json, "session", facts->session);
    json_text(json, "os", os_names[facts->machine.os]);
    json_unsigned(json, "os_major", facts->machine.os_major);
    json_unsigned(json, "os_minor", facts->machine.os_minor);
    json_unsigned(json, "os_build", facts->machine.os_build);
    json_unsigned(json, "processors", facts->machine.processors);
    json_unsigned(json, "cpu_mhz", facts->machine.cpu_mhz);
    json_unsigned(json, "pointer_size", facts->machine.pointer_size);
    json_text(json, "clock", facts->has_clock ? clock_name(facts->timebase.kind) : NULL);
    json_unsigned(json, "clock_frequency", facts->has_clock ? facts->timebase.frequency : 0);
    write_time(json, "boot", facts->machine.boot_utc_ns > 0, facts->machine.boot_utc_ns);
    write_time(json, "start", facts->has_clock, facts->timebase.utc_ns);
    write_time(json, "end", facts->end_utc_ns != 0, facts->end_utc_ns);
    json_unsigned(json, "lost_events", facts->events_lost);
    json_unsigned(json, "lost_buffers", facts->buffers_lost);
    json_close(json, '}');
}

static void write_event_count(struct json *json, const struct event_count *row)
{
    char guid[GUID_TEXT_BYTES];
    guid_format(&row->guid, guid);
    json_open(json, NULL, '{');
    json_text(json, "provider", row->provider);
    json_text(json, "event", row->event);
    if (*row->opcode)
        json_text(json, "opcode_name", row->opcode);
    json_text(json, "guid", guid);
    json_unsigned(json, "events", row->events);
    json_unsigned(json, "decoded", row->decoded);
    if (row->surplus)
        json_unsigned(json, "surplus", row->surplus);
    json_close(json, '}');
}

static void write_json(struct buffer *out, const struct input *input,
                       const struct trace_summary *summary)
{
    const struct trace_stats *stats = &summary->stats;
    const struct gap_list *gaps = missing_gaps(summary->missing);
    struct covered_time span = extent_measure(&summary->extent, ALL_TIME);
    const struct trace_files *files = trace_files_of(input->trace);
    struct json json = {out};
    json_open(&json, NULL, '{');
    json_open(&json, "files", '[');
    for (size_t i = 0; i < files->file_count; i++)
        write_file(&json, &files->facts[i]);
    json_close(&json, ']');
    json_window(&json, input->window);
    write_time(&json, "from", span.parts, span.from_utc_ns);
    write_time(&json, "until", span.parts, span.until_utc_ns);
    json_unsigned(&json, "span_ns", MIN(span.ns, INT64_MAX));
    json_unsigned(&json, "events", stats->events);
    json_unsigned(&json, "decoded", stats->decoded);
    json_unsigned(&json, "truncated", stats->truncated);
    json_unsigned(&json, "surplus", stats->surplus);
    if (cause_of(stats))
        json_text(&json, "cause", cause_of(stats));
    json_unsigned(&json, "gaps", gaps->count);
    json_unsigned(&json, "lost_events", gaps->lost_events);
    json_unsigned(&json, "lost_buffers", gaps->lost_buffers);
    missing_write(&json, summary->missing);
    json_open(&json, "counts", '[');
    for (size_t i = 0; i < stats->kind_count; i++)
        write_event_count(&json, stats->event_counts[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    buffer_append_char(out, '\n');
}

/* Formats a percentage, without ever rounding up to "100%" or down to "0%". */
static struct unit_text share_format(uint64_t part, uint64_t whole)
{
    struct unit_text result = {"0%"};
    double percent = part ? 100.0 * (double)part / (double)whole : 0;
    if (part == whole)
        return (struct unit_text){"100%"};
    if (part && percent < 0.05)
        return (struct unit_text){"<0.1%"};
    if (part)
        (void)snprintf(result.text, sizeof result.text, "%.1f%%", MIN(percent, 99.9));
    return result;
}

static struct unit_text time_format(int64_t utc_ns)
{
    char text[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, text);
    struct unit_text result;
    (void)snprintf(result.text, sizeof result.text, "%.10s %.12sZ", text, text + 11);
    return result;
}

#define ADD_FACT(grid, name, style, ...)                                                           \
    (grid_add(grid, STYLE_FAINT, name), grid_add(grid, style, __VA_ARGS__))

static void describe_machine(struct grid *grid, const struct machine_facts *machine)
{
    struct buffer text = {0};
    append_machine(&text, machine);
    ADD_FACT(grid, "Machine", STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_release(&text);
}

static void describe_file(struct grid *grid, const struct trace_facts *facts)
{
    ADD_FACT(grid, "File", STYLE_BOLD, "%s (%s%s%s)", facts->path, size_format(facts->bytes).text,
             facts->is_compressed ? ", compressed" : "", facts->is_closed ? "" : ", never closed");
    if (facts->session && facts->session[0])
        ADD_FACT(grid, "Session", STYLE_PLAIN, "%s", facts->session);
    if (facts->machine.os)
        describe_machine(grid, &facts->machine);
    if (facts->machine.boot_utc_ns > 0)
        ADD_FACT(grid, "Booted", STYLE_PLAIN, "%s", time_format(facts->machine.boot_utc_ns).text);
    if (facts->has_clock)
        ADD_FACT(grid, "Clock", STYLE_PLAIN, "%s, %s ticks a second",
                 clock_name(facts->timebase.kind), count_format(facts->timebase.frequency).text);
}

static void describe_span(struct grid *grid, struct covered_time span)
{
    char parts[48] = "";
    if (span.parts > 1)
        (void)snprintf(parts, sizeof parts, " in %zu parts", span.parts);
    ADD_FACT(grid, "Span", STYLE_PLAIN, "%s%s, from %s to %s",
             duration_format((int64_t)MIN(span.ns, INT64_MAX)).text, parts,
             time_format(span.from_utc_ns).text, time_format(span.until_utc_ns).text);
}

static void describe_totals(struct grid *grid, const struct trace_summary *summary)
{
    const struct trace_stats *stats = &summary->stats;
    if (stats->events) {
        describe_span(grid, extent_measure(&summary->extent, ALL_TIME));
        ADD_FACT(grid, "Events", STYLE_PLAIN, "%s, %s decoded", count_format(stats->events).text,
                 share_format(stats->decoded, stats->events).text);
    } else {
        ADD_FACT(grid, "Events", STYLE_PLAIN, "none");
    }
    if (stats->snapshots == 1) {
        const char *covered = stats->coverage + strlen(COVERAGE_NOTICE), *cause = cause_of(stats);
        ADD_FACT(grid, "Snapshot", STYLE_PLAIN, "covers %.*s",
                 (int)strcspn(covered, cause ? ";" : ""), covered);
        if (cause)
            ADD_FACT(grid, "Cause", STYLE_PLAIN, "%s", cause);
    }
    if (stats->truncated)
        ADD_FACT(grid, "Truncated", STYLE_YELLOW, "%s", count_format(stats->truncated).text);
    if (stats->surplus)
        ADD_FACT(grid, "Surplus", STYLE_YELLOW, "%s with bytes after the last field",
                 count_format(stats->surplus).text);
}

static void add_missing_item(void *grid, const struct missing_item *item)
{
    enum style style = item->kind <= MISSING_CUT ? STYLE_RED : STYLE_YELLOW;
    ADD_FACT(grid, "Missing", style, "%s%s%s", item->text, item->advice ? "; " : "",
             item->advice ? item->advice : "");
}

static void describe_missing(struct grid *grid, const struct missing *missing)
{
    size_t cells = grid->cell_count;
    if (!missing_visit(missing, add_missing_item, grid))
        grid->cells.failed = true;
    if (grid->cell_count == cells)
        ADD_FACT(grid, "Missing", STYLE_PLAIN, "nothing");
}

static void describe_event_counts(struct buffer *out, const struct trace_stats *stats, bool colour)
{
    struct grid grid = {"rrrll", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"EVENTS", "SHARE", "DECODED", "PROVIDER", "EVENT"});
    for (size_t i = 0; i < stats->kind_count; i++) {
        const struct event_count *row = stats->event_counts[i];
        grid_add_count(&grid, STYLE_PLAIN, row->events);
        grid_add(&grid, STYLE_PLAIN, "%s", share_format(row->events, stats->events).text);
        grid_add(&grid, row->decoded < row->events ? STYLE_YELLOW : STYLE_PLAIN, "%s",
                 share_format(row->decoded, row->events).text);
        grid_add(&grid, STYLE_PLAIN, "%s", row->provider);
        if (row->surplus)
            grid_add(&grid, STYLE_CYAN, "%s (%s with surplus)", row->event,
                     count_format(row->surplus).text);
        else
            grid_add(&grid, STYLE_CYAN, "%s", row->title);
    }
    buffer_append_char(out, '\n');
    grid_finish(&grid, out);
}

static void describe_window(struct grid *grid, struct time_window window)
{
    struct buffer text = {0};
    append_window(&text, window);
    if (!time_window_is_all(window))
        ADD_FACT(grid, "Window", STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_release(&text);
}

static void describe(struct buffer *out, const struct input *input,
                     const struct trace_summary *summary)
{
    const struct trace_files *files = trace_files_of(input->trace);
    bool colour = console_has_colour(STANDARD_OUTPUT);
    struct grid grid = {"ll", .colour = colour};
    for (size_t i = 0; i < files->file_count; i++) {
        describe_file(&grid, &files->facts[i]);
        if (files->file_count > 1)
            grid_add_heading(&grid, (const char *[]){"", ""});
    }
    describe_window(&grid, input->window);
    describe_totals(&grid, summary);
    describe_missing(&grid, summary->missing);
    grid_finish(&grid, out);
    if (summary->stats.events)
        describe_event_counts(out, &summary->stats, colour);
}

static bool count_events(struct input *input, struct trace_summary *summary, struct error *err)
{
    if (!(summary->missing = missing_create(input->window)) ||
        !missing_add_trace(summary->missing, input->trace))
        return fail_no_memory(err);
    for (;;) {
        struct event_span span = {0};
        int result = input_read(input, &span, ETWD_FOREVER, err);
        if (result < 0)
            return result == ETWD_ENDED;
        if (span.notice)
            input_warn(input, span.notice);
        extent_add(&summary->extent, &span);
        if (result &&
            (!trace_stats_add(&summary->stats, &span) || !missing_add(summary->missing, &span)))
            return fail_no_memory(err);
    }
}

static bool info(const struct arguments *arguments, struct error *err)
{
    struct input input;
    struct trace_summary summary = {0};
    struct buffer text = {0};
    bool ok = input_open_files(&input, arguments, err) && count_events(&input, &summary, err);
    if (ok) {
        trace_stats_sort(&summary.stats);
        (wants_json(arguments) ? write_json : describe)(&text, &input, &summary);
    }
    trace_stats_release(&summary.stats);
    missing_destroy(summary.missing);
    input_close(&input);
    return ok && console_print(&text, err);
}

const struct command info_command = {
    .name = "info",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = MANY,
    .summary = "Sum up trace files: machine, span, clock, loss, and counts by event",
    .details = "It needs no daemon. It decodes every field, and shows the share that it could.",
    .example = "etwctl info slow.etl --schemas manifests/",
    .options = {&event_option, &where_option, &from_option, &until_option, &schemas_option,
                &report_format_option},
    .run = info,
};
