#include "clients/etwctl/report/top_frame.h"

#include "clients/etwctl/report/trace_report.h"
#include "daemon/engine/export/message_json.h"
#include "proto/common/os/clock.h"

#define BAR_COLUMNS 20
#define SECTION_LINES 3 /* beside its rows: a blank line, a heading and "and 3 more" */

/* Events a second, or -1 if that is hidden or not known yet. */
static double rate_of(const struct top_frame *frame, const Etwd__V1__SessionStatus *session)
{
    const Etwd__V1__StatusReply *before = frame->before.reply;
    double seconds = (double)(frame->now.ns - frame->before.ns) / NS_PER_S;
    for (size_t i = 0; before && session->has_events_case && i < before->n_sessions; i++) {
        const Etwd__V1__SessionStatus *old = before->sessions[i];
        if (strcmp(old->name, session->name) == 0 && old->has_events_case &&
            old->events <= session->events && seconds > 0)
            return (double)(session->events - old->events) / seconds;
    }
    return -1;
}

void top_frame_as_json(struct buffer *out, const struct top_frame *frame)
{
    const Etwd__V1__StatusReply *reply = frame->now.reply;
    struct json json = {out};
    json_open(&json, NULL, '{');
    json_time(&json, "time", clock_utc_ns());
    json_open(&json, "sessions", '[');
    for (size_t i = 0; i < reply->n_sessions; i++) {
        double rate = rate_of(frame, reply->sessions[i]);
        json_message(&json, NULL, &reply->sessions[i]->base);
        out->size -= !out->failed; /* opens the object again, for one more member */
        if (rate >= 0)
            json_unsigned(&json, "events_per_second", (uint64_t)(rate + 0.5));
        json_close(&json, '}');
    }
    json_close(&json, ']');
    const struct cpu_watch *watch = top_cpu_chosen(&frame->cpu);
    if (watch) {
        json_text(&json, "cpu_session", watch->session);
        json_unsigned(&json, "cpu_span_ns", ns_between(watch->from_ns, watch->until_ns));
        report_write_cpu(&json, watch->report);
    }
    if (frame->cpu.count == 1)
        missing_write(&json, frame->cpu.watches->missing);
    json_close(&json, '}');
    buffer_append_char(out, '\n');
}

static void add_loss(struct grid *grid, uint64_t lost)
{
    grid_add_count(grid, lost ? STYLE_RED : STYLE_PLAIN, lost);
}

static void finish_list(struct grid *grid, struct buffer *out, size_t count, size_t shown)
{
    grid_finish(grid, out);
    if (count > shown)
        buffer_printf(out, "and %s more\n", count_format(count - shown).text);
}

static void add_session(struct grid *grid, const Etwd__V1__SessionStatus *session, double rate)
{
    bool is_running = strcmp(session->state, "running") == 0;
    grid_add(grid, STYLE_BOLD, "%s", session->name);
    grid_add(grid,
             is_running        ? STYLE_GREEN
             : *session->error ? STYLE_RED
                               : STYLE_PLAIN,
             "%s", session->state);
    if (session->has_events_case) {
        grid_add(grid, STYLE_PLAIN, "%s",
                 rate < 0 ? "-" : count_format((uint64_t)(rate + 0.5)).text);
        grid_add_count(grid, STYLE_PLAIN, session->events);
        add_loss(grid, session->gaps);
        add_loss(grid, session->lost_events);
        add_loss(grid, session->lost_buffers);
    } else {
        for (int i = 0; i < 5; i++)
            grid_add(grid, STYLE_FAINT, "hidden");
    }
    grid_add(grid, STYLE_RED, "%s", session->error);
}

static void describe_sessions(struct buffer *out, const struct top_frame *frame, size_t shown,
                              bool colour)
{
    const Etwd__V1__StatusReply *reply = frame->now.reply;
    struct grid grid = {"llrrrrrl", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"SESSION", "STATE", "EVENTS/S", "EVENTS", "GAPS",
                                             "LOST", "LOST BUFFERS", ""});
    for (size_t i = 0; i < shown; i++)
        add_session(&grid, reply->sessions[i], rate_of(frame, reply->sessions[i]));
    finish_list(&grid, out, reply->n_sessions, shown);
}

static void describe_subscribers(struct buffer *out, const Etwd__V1__StatusReply *reply,
                                 size_t count, size_t shown, bool colour)
{
    struct grid grid = {"lrlrrrrr", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"SUBSCRIBED", "PID", "USER", "MATCHED", "DELIVERED",
                                             "DROPPED", "QUEUED", "LAG"});
    size_t left = shown;
    for (size_t s = 0; s < reply->n_sessions; s++)
        for (size_t i = 0; left && i < reply->sessions[s]->n_subscribers; i++, left--) {
            const Etwd__V1__SubscriberStatus *one = reply->sessions[s]->subscribers[i];
            grid_add(&grid, STYLE_BOLD, "%s", reply->sessions[s]->name);
            grid_add(&grid, STYLE_PLAIN, "%u", (unsigned)one->pid);
            grid_add(&grid, STYLE_PLAIN, "%s", one->user);
            grid_add_count(&grid, STYLE_PLAIN, one->matched);
            grid_add_count(&grid, STYLE_PLAIN, one->delivered);
            add_loss(&grid, one->dropped);
            grid_add_count(&grid, STYLE_PLAIN, one->queued);
            grid_add(&grid, STYLE_PLAIN, "%sms", count_format(one->lag_ms).text);
        }
    buffer_append_char(out, '\n');
    finish_list(&grid, out, count, shown);
}

/* `share` is negative if it is not known. */
static void add_usage(struct grid *grid, const struct process_row *process_row, double share)
{
    char bar[BAR_COLUMNS + 1] = {0};
    memset(bar, ' ', BAR_COLUMNS);
    memset(bar, '|', (size_t)(MIN(MAX(share, 0), 1) * BAR_COLUMNS + 0.5));
    if (share < 0)
        grid_add(grid, STYLE_PLAIN, "-");
    else
        grid_add(grid, STYLE_PLAIN, "%s%.1f%%", process_row->estimated_ns ? "~" : "", 100 * share);
    grid_add(grid, STYLE_GREEN, "%s", bar);
    grid_add_process_row(grid, process_row, NULL);
}

static void append_line(struct buffer *out, const char *start, const char *text, const char *end)
{
    buffer_append_text(out, start);
    utf8_append_printable(out, text, strlen(text));
    buffer_append_text(out, end);
}

static void describe_usage(struct buffer *out, const struct cpu_watch *watch, size_t room,
                           bool colour)
{
    const struct report *report = watch->report;
    append_line(out, "\nCPU by process, from ", watch->session,
                report->cpu_ns ? "'s context switches" : "'s samples");
    buffer_append_text(out, report->period_ns ? "; 100% is one processor"
                                              : ", whose rate is not known; 100% is all of them");
    buffer_append_text(out, report_cpu_lacks_switches(report)
                                ? " (incomplete: some switches are missing)\n"
                                : "\n");
    struct grid grid = {"rlrl", .colour = colour};
    grid_add_heading(&grid,
                     (const char *[]){report->period_ns ? "CPU" : "SHARE", "", "PID", "PROCESS"});
    size_t shown = MIN(report->busy_count, room);
    for (size_t i = 0; i < shown; i++) {
        const struct process_row *row = report->busiest[i];
        add_usage(&grid, row,
                  report->period_ns ? row->cpu_percent / 100
                  : report->samples ? (double)row->samples / (double)report->samples
                                    : -1);
    }
    finish_list(&grid, out, report->busy_count, shown);
}

/* What is missing comes first, since a screen cuts off what comes last. */
static void describe_cpu(struct buffer *out, const struct top_cpu *cpu, size_t room, bool colour)
{
    const struct cpu_watch *watch = top_cpu_chosen(cpu);
    struct buffer missing = {0};
    size_t lines = 0;
    for (size_t i = 0; i < cpu->count; i++)
        lines += append_missing(&missing, cpu->watches[i].missing, "Missing: ");
    buffer_printf(out, "%s%s", lines ? "\n" : "", buffer_text(&missing));
    out->failed |= missing.failed;
    buffer_release(&missing);
    if (watch && report_cpu_source(watch->report)) {
        describe_usage(out, watch, room - MIN(room, lines ? lines + 1 : 0), colour);
        return;
    }
    const char *why = !watch ? cpu->unavailable.message
                      : !cpu_tracker_is_reliable(&watch->report->cpu)
                          ? "not known, since too many context switches are missing"
                      : lines ? "nothing was seen to run"
                              : "nothing ran";
    append_line(out, "\nCPU by process: ", why, "\n");
}

void top_frame_as_text(struct buffer *out, const struct top_frame *frame, size_t rows, bool colour)
{
    const Etwd__V1__StatusReply *reply = frame->now.reply;
    if (!reply) {
        append_line(out, "Waiting for the daemon, which does not answer:\n", frame->failure.message,
                    "\n");
        return;
    }
    if (!reply->n_sessions) {
        buffer_append_text(out, "The daemon has no sessions that you may see.\n");
        return;
    }
    size_t subscribers = 0;
    for (size_t i = 0; i < reply->n_sessions; i++)
        subscribers += reply->sessions[i]->n_subscribers;
    size_t room = MAX(rows, 3 * SECTION_LINES + 3) - 3 * SECTION_LINES;
    size_t shown = MIN(reply->n_sessions, room / 3);
    describe_sessions(out, frame, shown, colour);
    room -= shown;
    shown = MIN(subscribers, room / 2);
    if (subscribers)
        describe_subscribers(out, reply, subscribers, shown, colour);
    describe_cpu(out, &frame->cpu, room - shown, colour);
}

/* The only escape sequences in the text are our own styles, which take no room. */
static void append_clipped(struct buffer *out, const char *line, const char *end, size_t columns)
{
    for (size_t used = 0; line < end;) {
        const char *next = line;
        if (*line == '\x1b') {
            next += strcspn(line, "m") + 1;
        } else {
            utf8_next(&next, end);
            used += display_width(line, (size_t)(next - line));
        }
        if (*line == '\x1b' || used <= columns)
            buffer_append(out, line, (size_t)(next - line));
        line = next;
    }
}

void append_redraw(struct buffer *out, const char *text, struct screen_size size)
{
    for (size_t row = 1; row <= size.rows; row++) {
        const char *end = text + strcspn(text, "\n");
        buffer_printf(out, "\x1b[%u;1H\x1b[K", (unsigned)row);
        append_clipped(out, text, end, size.columns);
        text = end + (*end != '\0');
    }
}
