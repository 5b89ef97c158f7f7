/* Writes the result of `etwctl report` as a text summary. */
#include "clients/etwctl/report/text_section.h"
#include "proto/common/base/calendar.h"

void append_machine(struct buffer *out, const struct machine_facts *machine)
{
    if (!machine->os) {
        buffer_append_text(out, "An unknown machine");
        return;
    }
    buffer_printf(out, machine->os == OS_LINUX ? "Linux %u.%u.%u" : "Windows %u.%u build %u",
                  (unsigned)machine->os_major, (unsigned)machine->os_minor,
                  (unsigned)machine->os_build);
    buffer_printf(out, ", %u-bit", (unsigned)machine->pointer_size * 8);
    if (machine->processors)
        buffer_printf(out, ", %u processor%s", (unsigned)machine->processors,
                      machine->processors == 1 ? "" : "s");
    if (machine->cpu_mhz)
        buffer_printf(out, "%s %s MHz", machine->processors ? " at" : ",",
                      count_format(machine->cpu_mhz).text);
}

void append_window(struct buffer *out, struct time_window window)
{
    char from[TIME_TEXT_BYTES], until[TIME_TEXT_BYTES];
    calendar_format_ns(window.from_utc_ns, from);
    calendar_format_ns(window.until_utc_ns, until);
    bool has_start = window.from_utc_ns != INT64_MIN;
    if (has_start)
        buffer_printf(out, "from %s", from);
    if (window.until_utc_ns != INT64_MAX)
        buffer_printf(out, "%suntil %s", has_start ? " " : "", until);
}

struct grid begin_section(const struct page_text *page, const char *alignment, const char *title,
                          const char *note, ...)
{
    buffer_printf(page->out, "%s%s%s%s: ", page->out->size ? "\n" : "",
                  page->colour ? style_code(STYLE_BOLD) : "", title,
                  page->colour ? style_code(STYLE_PLAIN) : "");
    va_list arguments;
    va_start(arguments, note);
    buffer_vprintf(page->out, note, arguments);
    va_end(arguments);
    buffer_append_char(page->out, '\n');
    return (struct grid){alignment, 2, page->colour};
}

void end_section(const struct page_text *page, struct grid *grid, uint64_t rows)
{
    grid_finish(grid, page->out);
    if (rows > MAX_ROWS)
        buffer_printf(page->out, "  and %s more\n", count_format(rows - MAX_ROWS).text);
}

void grid_add_time(struct grid *grid, int64_t utc_ns)
{
    char text[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, text);
    grid_add(grid, STYLE_PLAIN, "%.23sZ", text);
}

void grid_add_process_row(struct grid *grid, const struct process_row *process_row,
                          const char *file)
{
    if (process_row->pid < ID_HIDDEN)
        grid_add(grid, STYLE_PLAIN, "%u", (unsigned)process_row->pid);
    else
        grid_add(grid, STYLE_PLAIN, "-");
    bool has_more = file && file == process_row->file && process_row->is_in_more_files;
    grid_add(grid, STYLE_CYAN, "%s%s%s%s", process_row_name(process_row), file ? " in " : "",
             file ? file : "", has_more ? " and more" : "");
}

static void add_owner(const struct page_text *page, struct grid *grid,
                      const struct process_row *process_row)
{
    grid_add_process_row(grid, process_row, page->names_files ? process_row->file : NULL);
}

struct missing_lines {
    struct buffer *out;
    const char *prefix;
    size_t count;
};

static void append_item(void *context, const struct missing_item *item)
{
    struct missing_lines *lines = context;
    buffer_append_text(lines->out, lines->prefix);
    utf8_append_printable(lines->out, item->text, strlen(item->text));
    buffer_printf(lines->out, "%s%s\n", item->advice ? "; " : "", item->advice ? item->advice : "");
    lines->count++;
}

size_t append_missing(struct buffer *out, const struct missing *missing, const char *prefix)
{
    struct missing_lines lines = {out, prefix};
    if (!missing_visit(missing, append_item, &lines))
        out->failed = true;
    return lines.count;
}

static void describe_scope(const struct page_text *page, const struct report_scope *scope)
{
    struct buffer text = {0};
    append_window(&text, scope->window);
    if (text.size)
        begin_section(page, "l", "Window", "%s", buffer_text(&text));
    buffer_clear(&text);
    for (size_t i = 0; i < scope->process_count; i++) {
        buffer_append_text(&text, i ? ", " : "");
        utf8_append_printable(&text, scope->processes[i], strlen(scope->processes[i]));
    }
    if (text.size)
        begin_section(page, "l", "Only",
                      "%s; loss and how busy the CPU was are the whole machine's",
                      buffer_text(&text));
    page->out->failed |= text.failed;
    buffer_release(&text);
}

static void describe_gaps(const struct page_text *page, const struct gap_list *gaps)
{
    struct grid grid = begin_section(page, "lllrrl", "Gaps", "%s", count_format(gaps->count).text);
    grid_add_heading(&grid,
                     (const char *[]){"FROM", "UNTIL", "STAGE", "EVENTS", "BUFFERS", "FILE"});
    for (size_t i = 0; i < MIN(gaps->count, MAX_ROWS); i++) {
        const struct timed_gap *timed = gap_list_at(gaps, i);
        grid_add_time(&grid, timed->from_utc_ns);
        grid_add_time(&grid, timed->until_utc_ns);
        grid_add(&grid, STYLE_PLAIN, "%s", gap_stage_name(timed->gap.stage));
        grid_add(&grid, STYLE_RED, "%s",
                 timed->gap.events == COUNT_UNKNOWN ? "unknown"
                                                    : count_format(timed->gap.events).text);
        grid_add_count(&grid, STYLE_PLAIN, timed->gap.buffers);
        grid_add(&grid, STYLE_PLAIN, "%s", timed->file);
    }
    end_section(page, &grid, gaps->count);
}

static void describe_missing(const struct page_text *page, const struct missing *missing)
{
    struct buffer lines = {0};
    size_t count = append_missing(&lines, missing, "  ");
    if (count)
        begin_section(page, "l", "Missing", "the figures are of what is left");
    else
        begin_section(page, "l", "Missing", "nothing");
    buffer_append(page->out, lines.data, lines.size);
    page->out->failed |= lines.failed;
    buffer_release(&lines);
    if (missing_gaps(missing)->count > 1) /* the statement has all that there is to say of one */
        describe_gaps(page, missing_gaps(missing));
}

/* "13,845 events in 2s, from 2026-03-01T09:30:00.000Z" */
static void append_span(struct buffer *out, const struct machine_report *machine)
{
    char from[TIME_TEXT_BYTES];
    calendar_format_ns(machine->span.from_utc_ns, from);
    buffer_printf(out, "%s events in %s", count_format(machine->stats.events).text,
                  time_span(machine->span.ns).text);
    if (machine->span.parts > 1)
        buffer_printf(out, ", in %zu parts", machine->span.parts);
    if (machine->span.parts)
        buffer_printf(out, ", from %.23sZ", from);
}

static void describe_files(const struct page_text *page, const struct trace_report *all)
{
    struct buffer text = {0};
    if (all->machine_count == 1)
        append_span(&text, all->machines[0]);
    else
        buffer_printf(&text, "%s%zu machines, each reported apart",
                      all->has_more_machines ? "the first " : "", all->machine_count);
    struct grid grid = begin_section(page, "ll", "Trace", "%s", buffer_text(&text));
    for (size_t i = 0; i < MIN(all->files->file_count, MAX_ROWS); i++) {
        buffer_clear(&text);
        append_machine(&text, &all->files->facts[i].machine);
        grid_add(&grid, STYLE_PLAIN, "%s", all->files->facts[i].path);
        grid_add(&grid, STYLE_PLAIN, "%s", buffer_text(&text));
    }
    end_section(page, &grid, all->files->file_count);
    buffer_release(&text);
}

static void describe_machine(const struct page_text *page, const struct machine_report *machine,
                             size_t number, size_t count)
{
    struct buffer title = {0}, text = {0};
    buffer_printf(&title, "==== Machine %zu of %zu", number, count);
    utf8_append_printable(&text, machine->host, strlen(machine->host));
    for (size_t i = 0; i < machine->file_count; i++) {
        buffer_append_text(&text, text.size ? ", " : "");
        utf8_append_printable(&text, machine->files[i], strlen(machine->files[i]));
    }
    buffer_append_text(&text, machine->has_more_files ? " and more\n  " : "\n  ");
    append_machine(&text, &machine->facts);
    char boot[TIME_TEXT_BYTES];
    calendar_format_ns(machine->boot_utc_ns, boot);
    if (machine->boot_utc_ns > 0)
        buffer_printf(&text, ", booted %.19sZ", boot);
    buffer_append_text(&text, "\n  ");
    append_span(&text, machine);
    begin_section(page, "l", buffer_text(&title), "%s", buffer_text(&text));
    page->out->failed |= title.failed || text.failed;
    buffer_release(&title);
    buffer_release(&text);
}

static void append_cpu_note(struct buffer *out, const struct machine_report *machine)
{
    const struct report *report = machine->report;
    if (report->busy_percent >= 0) {
        buffer_printf(out, "%.1f%% of %zu processor%s busy", report->busy_percent,
                      report->processors, report->processors == 1 ? "" : "s");
        if (report->processors < machine->facts.processors)
            buffer_printf(out, " (nothing is known of the other %zu)",
                          machine->facts.processors - report->processors);
    } else {
        buffer_append_text(out, "of the processes that are in the trace");
    }
    buffer_append_text(out, report->cpu_ns ? ", from context switches" : ", from samples");
    bool lacks_shares = false;
    for (size_t i = 0; i < report->busy_count; i++) {
        const struct process_row *row = report->busiest[i];
        const struct tracked_source *source = cpu_tracker_source(&report->cpu, row->source);
        lacks_shares |= (row->cpu_ns || row->estimated_ns) && source && source->period.lacks_edges;
    }
    if (report->period_ns && report->cpu.source_count > 1)
        buffer_append_text(out, "; below, 100% is one processor for the PERIOD of the row's file");
    else if (report->period_ns)
        buffer_printf(out, "; below, 100%% is one processor for %s",
                      time_span(report->period_ns).text);
    else if (!lacks_shares)
        buffer_append_text(out, "; their time cannot be known");
    if (lacks_shares)
        buffer_append_text(out, "; a file of only some processes has percentages only for a window "
                                "within their activity");
}

static void describe_cpu(const struct page_text *page, const struct machine_report *machine)
{
    const struct report *report = machine->report;
    if (!report_cpu_source(report)) {
        if (!cpu_tracker_is_reliable(&report->cpu))
            begin_section(page, "l", "CPU", "cannot be known, since context switches are missing");
        else
            begin_section(page, "l", "CPU", "the %s has %s",
                          time_window_is_all(report->scope.window) ? "trace" : "window",
                          report->switches ? "no samples, and no two consecutive context switches"
                                           : "neither context switches nor samples");
        return;
    }
    struct buffer note = {0};
    append_cpu_note(&note, machine);
    bool has_samples = !report->cpu_ns;
    bool has_periods = report->cpu.source_count > 1 && report->period_ns;
    const char *alignment = "rrrrrl";
    struct grid grid = begin_section(page, alignment + !has_samples + !has_periods, "CPU", "%s",
                                     buffer_text(&note));
    buffer_release(&note);
    const char *titles[] = {"SAMPLES", "TIME", "CPU", "PID", "PROCESS"};
    const char *with_period[] = {"SAMPLES", "TIME", "CPU", "PERIOD", "PID", "PROCESS"};
    grid_add_heading(&grid, (has_periods ? with_period : titles) + !has_samples);
    for (size_t i = 0; i < MIN(report->busy_count, MAX_ROWS); i++) {
        const struct process_row *row = report->busiest[i];
        uint64_t ns = MAX(row->cpu_ns, row->estimated_ns);
        const char *about = row->estimated_ns ? "~" : "";
        if (has_samples)
            grid_add_count(&grid, STYLE_PLAIN, row->samples);
        grid_add(&grid, STYLE_PLAIN, "%s%s", about, ns ? time_span(ns).text : "-");
        if (row->cpu_percent >= 0)
            grid_add(&grid, STYLE_PLAIN, "%s%.1f%%", about, row->cpu_percent);
        else
            grid_add(&grid, STYLE_PLAIN, "-");
        if (has_periods)
            grid_add(&grid, STYLE_PLAIN, "%s",
                     row->cpu_percent >= 0 ? time_span(row->period_ns).text : "-");
        add_owner(page, &grid, row);
    }
    end_section(page, &grid, report->busy_count);
}

static void describe_io(const struct page_text *page, const char *title,
                        const struct io_ranking *ranking)
{
    if (!ranking->operations)
        return;
    struct grid grid = begin_section(
        page, page->gives_times ? "lrlrrll" : "rlrrll", title, "%s operations, %s; %s",
        count_format(ranking->operations).text, size_format(ranking->bytes).text,
        ranking->count ? "the slowest" : "none has a known duration");
    const char *titles[] = {"AT", "TOOK", "OPERATION", "SIZE", "PID", "PROCESS", "PATH"};
    if (ranking->count)
        grid_add_heading(&grid, titles + !page->gives_times);
    for (size_t i = 0; i < MIN(ranking->count, MAX_ROWS); i++) {
        const struct io_operation *operation = &ranking->slowest[i];
        if (page->gives_times)
            grid_add_time(&grid, operation->utc_ns);
        grid_add(&grid, STYLE_PLAIN, "%s", time_span(operation->duration_ns).text);
        grid_add(&grid, STYLE_PLAIN, "%s", operation->name);
        grid_add(&grid, STYLE_PLAIN, "%s", size_format(operation->bytes).text);
        grid_add_process_row(&grid, operation->process_row,
                             page->names_files ? operation->file : NULL);
        grid_add(&grid, STYLE_PLAIN, "%s", operation->path);
    }
    end_section(page, &grid, 0);
}

static void describe_connections(const struct page_text *page, const struct connections *all)
{
    if (!all->count)
        return;
    struct grid grid =
        begin_section(page, "rrllrl", "Connections", "%s sent, %s received",
                      size_format(all->sent_bytes).text, size_format(all->received_bytes).text);
    grid_add_heading(&grid, (const char *[]){"SENT", "RECEIVED", "", "REMOTE", "PID", "PROCESS"});
    for (size_t i = 0; i < MIN(all->count, MAX_ROWS); i++) {
        const struct network_flow *connection = all->all[i];
        grid_add(&grid, STYLE_PLAIN, "%s", size_format(connection->sent_bytes).text);
        grid_add(&grid, STYLE_PLAIN, "%s", size_format(connection->received_bytes).text);
        grid_add(&grid, STYLE_PLAIN, "%s", connection->key.is_udp ? "udp" : "tcp");
        grid_add(&grid, STYLE_PLAIN, "%s", endpoint_format(&connection->key.remote).text);
        add_owner(page, &grid, connection->process_row);
    }
    end_section(page, &grid, all->count);
}

static void describe_processes(const struct page_text *page, const struct process_list *processes)
{
    uint64_t known = 0, started = 0, ended = 0;
    for (size_t i = 0; i < processes->count; i++) {
        known += processes->all[i]->pid < ID_HIDDEN;
        started += processes->all[i]->has_started;
        ended += processes->all[i]->has_ended;
    }
    if (known)
        begin_section(page, "l", "Processes", "%s%s, of which %s started and %s ended",
                      processes->other ? "more than " : "", count_format(known).text,
                      count_format(started).text, count_format(ended).text);
}

static void describe_counts(const struct page_text *page, const struct trace_stats *stats)
{
    if (!stats->events)
        return;
    struct grid grid =
        begin_section(page, "rl", "Events", "%s kind%s", count_format(stats->kind_count).text,
                      stats->kind_count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(stats->kind_count, MAX_ROWS); i++) {
        grid_add_count(&grid, STYLE_PLAIN, stats->event_counts[i]->events);
        grid_add(&grid, STYLE_PLAIN, "%s:%s", stats->event_counts[i]->provider,
                 stats->event_counts[i]->title);
    }
    end_section(page, &grid, stats->kind_count);
}

static bool spans_days(struct covered_time span)
{
    char from[TIME_TEXT_BYTES], until[TIME_TEXT_BYTES];
    calendar_format_ns(span.from_utc_ns, from);
    calendar_format_ns(span.until_utc_ns, until);
    return strncmp(from, until, strlen("2026-03-01")) != 0;
}

static void describe_sections(const struct page_text *page, const struct machine_report *machine)
{
    describe_cpu(page, machine);
    describe_analysis(page, machine->analysis);
    describe_io(page, "Disk I/O", &machine->report->disk);
    describe_io(page, "File I/O", &machine->report->files);
    describe_connections(page, &machine->report->connections);
    describe_processes(page, &machine->report->processes);
    describe_counts(page, &machine->stats);
}

void trace_report_as_text(struct buffer *out, const struct trace_report *all, bool colour)
{
    struct page_text page = {out, colour};
    describe_scope(&page, &all->scope);
    describe_missing(&page, all->missing);
    describe_files(&page, all);
    for (size_t i = 0; i < all->machine_count; i++) {
        const struct machine_report *machine = all->machines[i];
        page.names_files = machine->file_count > 1;
        page.gives_times = all->machine_count > 1 || page.names_files || spans_days(machine->span);
        if (all->machine_count > 1)
            describe_machine(&page, machine, i + 1, all->machine_count);
        describe_sections(&page, machine);
    }
    buffer_append_text(out, "\nFor the flame graph, the process tree and the rest, add "
                            "-o report.html.\n");
}
