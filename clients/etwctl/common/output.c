#include "clients/etwctl/common/output.h"

#include "clients/etwctl/common/extensions.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/since.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/terminal/console.h"
#include "daemon/engine/etl/etl.h"
#include "daemon/engine/export/event_recording.h"
#include "daemon/engine/export/event_text.h"
#include "daemon/engine/export/profile.h"
#include "daemon/engine/files/trace_files.h"
#include "daemon/engine/recording/recording.h"
#include "proto/common/base/calendar.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"
#include "proto/common/os/same_file.h"
#include "proto/common/os/this_machine.h"

#define FLUSH_BYTES (64 * KIB) /* what a pipe holds, and small enough to stay in the cache */
/* Events formatted between checks of the buffer's size. One event can be large. */
#define SLICE_EVENTS 32
#define INTERRUPT_POLL_MS 200

struct output {
    struct file *file;
    struct formatter *formatter;
    struct symbolizer *symbolizer; /* or NULL */
    struct buffer pending;
    uint64_t events_left;
    int64_t began_ns;
    uint64_t duration_ms;
    /* The progress bar to end before any output, because both may go to one terminal; or NULL. */
    struct progress *conflict;
    const char *name; /* of the file, for a notice in it */
    bool is_finite;   /* the input has an end, so an interrupt cuts the output short */
    struct profile_loss loss;
    bool has_samples; /* known only for a profile */
};

/* Detects `-o *.etwd`, which the shell expands so that a folder's first recording becomes the
 * output and the others become inputs. */
static bool looks_like_a_glob(const char *path, const char *extension, const struct words *inputs)
{
    size_t folder = (size_t)(path_name(path) - path);
    for (size_t i = 0; i < inputs->count; i++) {
        const char *input = inputs->items[i];
        if (!path_has_extension(input, extension) || strcmp(path, input) > 0 ||
            strncmp(path, input, folder) != 0 || path_name(input) != input + folder)
            return false;
    }
    return true;
}

/* Whether the file is a part that etwctl has taken of some trace, and so can be made again. What a
 * trigger has saved cannot. */
static bool is_replaceable_etl(const struct arguments *arguments, const char *path)
{
    struct etl *etl = output_is_etl(arguments) ? etl_open(path, &(struct error){0}) : NULL;
    const struct etl_file *file = etl ? etl_get_file(etl) : NULL;
    const char *coverage = file ? file->header.provenance.coverage : "";
    bool is_replaceable = *coverage ? !strstr(coverage, COVERAGE_CAUSE)
                                    : file && file->omission_count && file->header.end_utc_ns;
    etl_close(etl);
    return is_replaceable;
}

bool output_check_path(const struct arguments *arguments, struct error *err)
{
    /* After the shell expands `-o *.etl`, the first trace is the output and is not among the
     * inputs, so files with these extensions are not overwritten. */
    static const char *const input_paths[] = {".etl", ".zip", ".diagsession",
                                              ".man", ".tmf", ".pdb"};
    const char *path = output_path(arguments);
    const struct format *format = output_format(arguments);
    if (!path && format->is_binary && terminal_stream_kind(STANDARD_OUTPUT) == STREAM_TERMINAL)
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "the %s format is not for a terminal; give -o FILE", format->name);
    if (!path || path_kind(path) != PATH_FILE)
        return true;
    struct words inputs[2] = {{0}, arguments->operands};
    if (!argument_words(arguments, &schemas_option, &inputs[0], err))
        return false;
    for (size_t kind = 0; kind < COUNT(inputs); kind++)
        for (size_t i = 0; i < inputs[kind].count; i++)
            if (path_is_same_file(path, inputs[kind].items[i]))
                return fail(err, STATUS_INVALID_ARGUMENT,
                            "-o %s would overwrite the input %s; choose another name", path,
                            inputs[kind].items[i]);
    for (size_t i = 0; i < COUNT(input_paths); i++)
        if (path_has_extension(path, input_paths[i]) && !is_replaceable_etl(arguments, path))
            return fail(err, STATUS_INVALID_ARGUMENT,
                        "-o %s would overwrite an existing %s file; choose another name, or remove "
                        "it first",
                        path, input_paths[i]);
    if (path_has_extension(path, RECORDING_EXTENSION) &&
        looks_like_a_glob(path, RECORDING_EXTENSION, &arguments->operands))
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "-o %s would overwrite a recording that lies among the inputs; choose another "
                    "name, or remove it first",
                    path);
    return true;
}

static struct formatter *create_formatter(const struct arguments *arguments, struct input *input,
                                          struct frame_namer *namer, struct omissions omissions)
{
    const struct trace_files *files = trace_files_of(input->trace);
    bool is_one = arguments->operands.count == 1 && !input->fleet;
    struct recording_facts facts = {is_one ? arguments->operands.items[0] : NULL};
    struct format_options options = {
        .colour = !output_path(arguments) && console_has_colour(STANDARD_OUTPUT),
        .namer = namer,
        .facts = &facts,
        .names_sessions = files || !is_one,
    };
    if (files)
        facts = (struct recording_facts){files->facts[0].session, files->facts[0].machine};
    else if (!input->fleet)
        options.live_machine = this_machine();
    facts.omissions = omissions;
    return output_format(arguments)->create(&options);
}

static bool output_open(struct output *output, const struct arguments *arguments,
                        struct input *input, struct error *err)
{
    const char *path = output_path(arguments);
    const struct format *format = output_format(arguments);
    /* Whatever reads a pipe usually prints to the same terminal. */
    bool is_in_view = path ? path_kind(path) == PATH_OTHER && !path_is_same_file(path, "/dev/null")
                           : terminal_stream_kind(STANDARD_OUTPUT) != STREAM_FILE;
    output->conflict = is_in_view ? &input->progress : NULL;
    output->name = path ? path_name(path) : "the recording";
    output->is_finite = trace_files_of(input->trace) || input->tells_coverage;
    output->events_left = argument_number(arguments, &count_option, UINT64_MAX);
    output->began_ns = clock_now_ns();
    output->duration_ms = argument_number(arguments, &for_option, UINT64_MAX);
    if (format != &recording_format && !(output->symbolizer = symbols_open(arguments, err)))
        return false;
    if (output->symbolizer && !format->is_profile && !symbols_requested(arguments))
        symbolizer_skip_nameless(output->symbolizer);
    struct omissions omissions = {0};
    if (format->is_binary && !input_find_omissions(input, arguments, &omissions, err))
        return false;
    output->formatter =
        create_formatter(arguments, input, symbolizer_namer(output->symbolizer), omissions);
    if (!output->formatter)
        return fail_no_memory(err);
    if (format->begin)
        format->begin(output->formatter, &output->pending);
    output->file = path ? file_create(path, FILE_REPLACE, false, err) : file_standard_output(err);
    return output->file != NULL;
}

static bool output_flush(struct output *output, struct error *err)
{
    if (output->pending.failed)
        return fail_no_memory(err);
    size_t size = output->pending.size;
    if (size && output->conflict)
        progress_end(output->conflict);
    buffer_clear(&output->pending);
    return file_write(output->file, output->pending.data, size, err);
}

static void count_samples(struct output *output, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        if (!is_sample(event))
            continue;
        output->has_samples = true;
        if (event->pid == 0) /* as in the report, idle time makes no module important */
            continue;
        if (event->stack)
            symbolizer_count_stack(output->symbolizer, event->stack, 1);
        else
            symbolizer_count_module(output->symbolizer, event->module, 1);
    }
}

static bool output_span(struct output *output, const struct event_span *span, struct error *err)
{
    const struct format *format = output->formatter->format;
    struct format_context context = {span->batch, span->session};
    if (span->gap)
        format->gap(output->formatter, &output->pending, &context, span->gap);
    if (span->gap)
        profile_loss_add(&output->loss, span->gap);
    size_t count = span->count;
    /* A recording's state events are hidden by default, so they don't count towards --count. */
    if (!span->batch->is_state || format != &recording_format) {
        count = (size_t)MIN(count, output->events_left);
        output->events_left -= count;
    }
    if (format->is_profile)
        count_samples(output, span->events, count);
    for (size_t at = 0; at < count; at += SLICE_EVENTS) {
        format->events(output->formatter, &output->pending, &context, span->events + at,
                       MIN(count - at, SLICE_EVENTS));
        if (output->pending.size >= FLUSH_BYTES && !output_flush(output, err))
            return false;
    }
    return output->pending.size < FLUSH_BYTES || output_flush(output, err);
}

static uint64_t output_ms_left(const struct output *output)
{
    uint64_t spent_ms = (uint64_t)((clock_now_ns() - output->began_ns) / NS_PER_MS);
    return output->duration_ms - MIN(spent_ms, output->duration_ms);
}

/* A profile has no place for gaps, and an empty one does not say why. */
static void warn_about_profile(const struct output *output, struct input *input)
{
    if (!output->has_samples)
        input_warn(input, "the profile is empty: there are no CPU samples, which the kernel group "
                          "'profile' collects");
    if (output->loss.gaps) {
        struct buffer text = {0};
        profile_loss_describe(&output->loss, &text);
        input_warn(input, buffer_text(&text));
        buffer_release(&text);
    }
}

/* The file is closed as usual, so only this shows later that it ends early. */
static void note_interrupt(struct output *output, const struct input *input)
{
    char time[TIME_TEXT_BYTES];
    int64_t utc_ns = trace_reached_utc_ns(input->trace);
    calendar_format_ns(utc_ns, time);
    struct buffer text = {0};
    buffer_printf(&text, "%s: its writing was interrupted" CUT_NOTICE, output->name);
    if (utc_ns == INT64_MIN)
        buffer_append_text(&text, "the start");
    else
        buffer_printf(&text, "%.10s %.12sZ on", time, time + 11);
    output->formatter->format->notice(output->formatter, &output->pending, buffer_text(&text));
    buffer_release(&text);
}

/* False only if writing failed. A failure to read fills `reading`. */
static bool output_copy(struct output *output, struct input *input, struct error *reading,
                        struct error *err)
{
    const struct format *format = output->formatter->format;
    int timeout_ms = ETWD_NO_WAIT;
    while (output->events_left > 0 && !terminal_interrupted()) {
        struct event_span span = {0};
        int result = input_read(input, &span, timeout_ms, reading);
        if (result < 0)
            break;
        /* Flush before waiting for input, and before a notice so that it follows earlier events. */
        if (result == 0 && format->flush && !trace_files_of(input->trace))
            format->flush(output->formatter, &output->pending);
        if (span.notice && format->notice)
            format->notice(output->formatter, &output->pending, span.notice);
        if (span.coverage && format->notice)
            format->notice(output->formatter, &output->pending, span.coverage);
        if ((result == 0 || span.notice || span.coverage) && !output_flush(output, err))
            return false;
        if (span.notice)
            input_warn(input, span.notice);
        if (span.coverage && input->tells_coverage)
            console_note(span.coverage);
        if (result > 0 && !output_span(output, &span, err))
            return false;
        uint64_t ms_left = output_ms_left(output);
        if (!ms_left)
            break;
        timeout_ms = result > 0 ? ETWD_NO_WAIT : (int)MIN(ms_left, INTERRUPT_POLL_MS);
    }
    if (format == &recording_format && output->is_finite && terminal_interrupted())
        note_interrupt(output, input);
    if (format->is_profile && reading->status == STATUS_OK)
        warn_about_profile(output, input);
    if (format->end)
        format->end(output->formatter, &output->pending);
    struct buffer warning = {0};
    if (format->warn)
        format->warn(output->formatter, &warning);
    if (warning.size)
        input_warn(input, buffer_text(&warning));
    buffer_release(&warning);
    return output_flush(output, err);
}

bool output_events(const struct arguments *arguments, struct input *input, struct error *err)
{
    struct output output = {0};
    struct error reading = {0};
    if (argument_given(arguments, &event_format_option) && output_is_etl(arguments))
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "only 'etwctl dump' and 'etwctl snapshot' write an .etl; use --format etwd");
    bool ok = (argument_given(arguments, &event_format_option) ||
               output_format(arguments) != &text_format || extension_check(arguments, "", err)) &&
              output_open(&output, arguments, input, err) &&
              output_copy(&output, input, &reading, err);
    if (ok && output.symbolizer &&
        (output.formatter->format->is_profile || symbols_requested(arguments))) {
        progress_hide(&input->progress);
        symbols_warn(output.symbolizer);
    }
    file_close(output.file);
    formatter_destroy(output.formatter);
    symbolizer_destroy(output.symbolizer);
    buffer_release(&output.pending);
    if (reading.status != STATUS_OK)
        *err = reading;
    return ok && reading.status == STATUS_OK;
}

bool output_all_events(const struct arguments *arguments, struct input *input, struct error *err)
{
    /* Catch Ctrl-C so that a file ends after a complete event. A write to a pipe or a terminal may
     * be blocked, so there Ctrl-C ends the program at once. */
    if (argument_given(arguments, &output_option) ||
        terminal_stream_kind(STANDARD_OUTPUT) == STREAM_FILE)
        terminal_catch_interrupts();
    if (!output_events(arguments, input, err))
        return false;
    if (terminal_interrupted()) {
        input_close(input);
        console_error("interrupted: the output has only the events until then");
        terminal_exit_interrupted();
    }
    return true;
}
