#include "clients/etwctl/record/capture.h"

#include "clients/c/reading.h"
#include "clients/etwctl/record/process_tree.h"
#include "clients/etwctl/terminal/console.h"
#include "daemon/engine/export/event_recording.h"
#include "daemon/engine/export/profile.h"
#include "daemon/engine/recording/recording.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/file.h"
#include "proto/common/os/system.h"
#include "proto/common/os/this_machine.h"

#define POLL_MS 20
#define FLUSH_INTERVAL_NS NS_PER_S /* the most that is lost if etwctl is killed */
#define DRAIN_TIMEOUT_NS (10 * NS_PER_S)
#define WARNINGS_MAX_BYTES (16 * KIB)

struct capture {
    struct file *file;
    struct formatter *formatter;
    struct buffer pending;
    struct buffer warnings; /* each ends with a NUL */
    struct process_tree tree;
    struct capture_totals *totals;
};

static void keep_warning(struct capture *capture, const char *text)
{
    recording_format.notice(capture->formatter, &capture->pending, text);
    if (capture->warnings.size < WARNINGS_MAX_BYTES)
        buffer_append(&capture->warnings, text, strlen(text) + 1);
}

static void take_span(struct capture *capture, const struct event_span *span)
{
    struct format_context context = {span->batch};
    if (span->notice)
        keep_warning(capture, span->notice);
    if (span->gap) {
        recording_format.gap(capture->formatter, &capture->pending, &context, span->gap);
        capture->tree.has_had_gap = true;
        capture->totals->gaps++;
    }
    for (size_t first = 0, at = 0; at <= span->count; at++) {
        if (at < span->count && process_tree_admit(&capture->tree, &span->events[at])) {
            capture->totals->samples += is_sample(&span->events[at]);
            continue;
        }
        if (at > first)
            recording_format.events(capture->formatter, &capture->pending, &context,
                                    span->events + first, at - first);
        first = at + 1;
    }
}

static bool write_pending(struct capture *capture, struct error *err)
{
    if (capture->pending.failed || capture->tree.is_out_of_memory)
        return fail_no_memory(err);
    size_t size = capture->pending.size;
    buffer_clear(&capture->pending);
    return !size || file_write(capture->file, capture->pending.data, size, err);
}

/* False only if writing failed. A failure to read fills `reading`. */
static bool follow(struct capture *capture, etwd_trace *trace, struct child_program *program,
                   struct error *reading, struct error *err)
{
    int64_t ended_ns = NEVER_NS, flushed_ns = clock_now_ns(), news_ns = flushed_ns;
    for (int64_t reached_ns = INT64_MIN; reached_ns < ended_ns;) {
        struct event_span span;
        int result = trace_read_span(trace, &span, POLL_MS);
        if (result == ETWD_FAILED)
            fail_from_libetwd(reading, etwd_error_status(trace), etwd_error(trace));
        if (result == ETWD_ENDED)
            fail(reading, STATUS_ABORTED, "the session was stopped before the program's end");
        if (result < 0)
            break;
        if (result)
            take_span(capture, &span);
        if (ended_ns == NEVER_NS && program_has_ended(program))
            news_ns = ended_ns = clock_now_ns();
        int64_t now_ns = clock_now_ns();
        if (etwd_watermark_ns(trace) > reached_ns)
            news_ns = now_ns;
        reached_ns = etwd_watermark_ns(trace);
        if (ended_ns != NEVER_NS && now_ns - news_ns > DRAIN_TIMEOUT_NS) {
            keep_warning(capture, "the daemon did not confirm that it has sent the program's last "
                                  "events, so they may be missing");
            break;
        }
        if (now_ns - flushed_ns >= FLUSH_INTERVAL_NS) {
            recording_format.flush(capture->formatter, &capture->pending);
            flushed_ns = now_ns;
        }
        if (!write_pending(capture, err))
            return false;
    }
    return true;
}

/* A hidden child shows as a fork with no end, as one that outlives the program does. */
static void warn_of_what_is_missing(struct capture *capture, bool is_under_rules)
{
    if (!capture->tree.has_root)
        keep_warning(capture, "the program's start was not seen, so nothing of it is recorded; "
                              "'scope: user' hides a program that is privileged, or that ends "
                              "before the daemon has read whose it is");
    else if (capture->tree.running && is_under_rules)
        keep_warning(capture, "the samples of short-lived children may be hidden, which makes the "
                              "shares wrong: some children's end was not seen, and on Linux "
                              "'scope: user' hides a command that ends within about 50 ms. "
                              "Give --no-daemon to see them, if you may trace without the daemon");
    else if (capture->tree.running && !capture->totals->gaps)
        keep_warning(capture, "the recording ends with the program, and the end of some processes "
                              "that it started was not seen");
}

/* The switches of other processes are kept only where they border on the program's, so they do not
 * chain. NULL: out of memory. */
static struct formatter *create_formatter(etwd_trace *trace)
{
    static const struct omission program = {
        OMISSION_PART, OMITS_EVENTS | OMITS_PROCESSES | OMITS_SWITCHES,
        "the events of the program that 'etwctl record' ran, and of its children"};
    struct arena arena = {0};
    struct recording_facts facts = {0};
    struct format_options options = {.facts = &facts, .live_machine = this_machine()};
    struct omission view;
    bool ok = omissions_add(&facts.omissions, &arena, &program);
    if (ok && trace_view_of(trace, 0, &view) && view.omits) {
        view.omits &= ~(unsigned)OMITS_EDGES; /* the period is the program's own run */
        ok = omissions_add(&facts.omissions, &arena, &view);
    }
    struct formatter *formatter = ok ? recording_format.create(&options) : NULL;
    arena_release(&arena);
    return formatter;
}

bool capture_program(const struct record_session *session, struct child_program *program,
                     const char *path, struct capture_totals *totals, struct error *err)
{
    struct error reading = {0};
    struct capture capture = {
        .file = file_create(path, FILE_REPLACE, false, err),
        .formatter = create_formatter(session->trace),
        .tree = {program_pid(program), system_process_id()},
        .totals = totals,
    };
    bool ok = capture.file && (capture.formatter || fail_no_memory(err));
    if (ok)
        recording_format.begin(capture.formatter, &capture.pending);
    ok = ok && follow(&capture, session->trace, program, &reading, err);
    if (ok) {
        if (reading.status)
            recording_format.notice(capture.formatter, &capture.pending, reading.message);
        else
            warn_of_what_is_missing(&capture, session->is_under_rules);
        recording_format.end(capture.formatter, &capture.pending);
        ok = write_pending(&capture, err);
    }
    file_close(capture.file);
    program_wait(program);
    for (size_t at = 0; at < capture.warnings.size; at += strlen(capture.warnings.data + at) + 1)
        console_warn(capture.warnings.data + at);
    formatter_destroy(capture.formatter);
    process_tree_release(&capture.tree);
    buffer_release(&capture.pending);
    buffer_release(&capture.warnings);
    if (ok && reading.status)
        *err = reading;
    return ok && !reading.status;
}
