#include "clients/etwctl/common/input.h"

#include "clients/etwctl/common/hints.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/span_input.h"
#include "clients/etwctl/common/span_options.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/common/wpp_search.h"
#include "clients/etwctl/terminal/console.h"
#include "daemon/engine/export/display.h"
#include "daemon/engine/export/event_recording.h"
#include "daemon/engine/files/selection_omission.h"
#include "proto/common/os/file.h"

#include <stdio.h>

bool input_check(const struct input *input, struct error *err)
{
    const etwd_trace *trace = input->trace;
    return !etwd_error(trace) ||
           fail_from_libetwd(err, etwd_error_status(trace), etwd_error(trace));
}

/* The filter on spans needs their durations, so it is applied here and not by the source. */
static const char *filter_of(const struct input *input, const struct arguments *arguments)
{
    return input->spans ? NULL : argument_text(arguments, &where_option);
}

/* A command that has no formats of events, such as `report`, may be given any file's name. */
static bool wants_profile(const struct arguments *arguments)
{
    for (const struct option *const *option = arguments->command->options; *option; option++)
        if (*option == &event_format_option)
            return output_format(arguments)->is_profile;
    return false;
}

static bool find_patterns(struct input *input, const struct arguments *arguments,
                          struct words *patterns, struct error *err)
{
    if (span_is_wanted(arguments))
        return (input->spans = span_input_create(arguments, patterns, err)) != NULL;
    if (!argument_words(arguments, &event_option, patterns, err))
        return false;
    if (patterns->count)
        return true;
    if (!wants_profile(arguments)) {
        patterns->items[patterns->count++] = "*";
        return true;
    }
    patterns->items = arena_array(arguments->arena, CATEGORY_MAX_PATTERNS, sizeof(char *));
    patterns->count = patterns->items ? category_patterns(CATEGORY_SAMPLE, patterns->items) : 0;
    return patterns->items || fail_no_memory(err);
}

static bool select_events(struct input *input, const struct arguments *arguments, struct error *err)
{
    struct words patterns;
    if (!find_patterns(input, arguments, &patterns, err))
        return false;
    trace_add_patterns(input->trace, patterns.items, patterns.count, filter_of(input, arguments));
    /* A file has no watermarks, so only its other events show that a span has timed out. */
    if (argument_given(arguments, &timeout_option) && trace_files_of(input->trace))
        etwd_add_named(input->trace, "*", NULL);
    return input_check(input, err);
}

/* A recording always begins with the state, even without --state. */
static etwd_options for_output(const struct arguments *arguments, etwd_options options)
{
    options.state |= output_format(arguments) == &recording_format;
    return options;
}

bool input_begin_files(struct input *input, const struct arguments *arguments, struct error *err)
{
    *input = (struct input){.progress = progress_begin("Reading")};
    struct words schemas;
    if (!argument_words(arguments, &schemas_option, &schemas, err))
        return false;
    etwd_options options = ETWD_OPTIONS_INIT;
    options.schema_paths = schemas.items;
    options.schema_path_count = (uint32_t)schemas.count;
    options.state = argument_given(arguments, &recorded_state_option);
    options.progress = progress_update;
    options.context = &input->progress;
    options = for_output(arguments, options);
    input->trace = etwd_begin_files(arguments->operands.items, arguments->operands.count, &options);
    return input_check(input, err) &&
           window_of_arguments(arguments, trace_files_of(input->trace), &input->window, err) &&
           wpp_search(trace_files_of(input->trace), arguments, err);
}

bool input_open_whole_files(struct input *input, const struct arguments *arguments,
                            struct error *err)
{
    return input_begin_files(input, arguments, err) && select_events(input, arguments, err);
}

bool input_open_files(struct input *input, const struct arguments *arguments, struct error *err)
{
    if (!input_open_whole_files(input, arguments, err))
        return false;
    if (!input->spans) /* they may start before it */
        trace_set_window(input->trace, input->window);
    return true;
}

bool input_open_sessions(struct input *input, const struct arguments *arguments,
                         const etwd_options *options, struct error *err)
{
    etwd_options all = for_output(arguments, *options);
    *input = (struct input){
        trace_begin_sessions(arguments->operands.items, arguments->operands.count, &all)};
    if (select_events(input, arguments, err))
        return true;
    const char *first = arguments->operands.items[0];
    if (hint_is_trace_name(first) && path_kind(first) == PATH_FILE)
        return fail(err, STATUS_INVALID_ARGUMENT, "%s is a file, not a session; %s", first,
                    hint_advice(first));
    return false;
}

bool input_open_temporary(struct input *input, const struct arguments *arguments,
                          const struct ProtobufCMessage *request, const etwd_options *options,
                          struct error *err)
{
    *input = (struct input){trace_begin_temporary(request, options)};
    return select_events(input, arguments, err);
}

bool input_open_fleet(struct input *input, const struct arguments *arguments,
                      struct fleet_options options, struct error *err)
{
    struct words patterns;
    *input = (struct input){0};
    if (!find_patterns(input, arguments, &patterns, err))
        return false;
    options.patterns = patterns.items;
    options.pattern_count = patterns.count;
    options.filter = filter_of(input, arguments);
    input->fleet = fleet_open(&options, err);
    return input->fleet != NULL;
}

bool input_find_omissions(struct input *input, const struct arguments *arguments,
                          struct omissions *list, struct error *err)
{
    static const struct omission spans = {OMISSION_PART, OMITS_OF_EVERY_KIND,
                                          "the ends of spans, from --start and --stop"};
    static const struct omission fleet = {OMISSION_UNKNOWN, OMITS_UNKNOWN,
                                          "its events were forwarded"};
    struct arena *arena = arguments->arena;
    struct words patterns;
    if (!argument_words(arguments, &event_option, &patterns, err) ||
        !omissions_add_selection(list, arena, patterns.items, patterns.count,
                                 argument_text(arguments, &where_option), err))
        return false;
    bool is_of_files = trace_files_of(input->trace) != NULL;
    struct omission window = {OMISSION_WINDOW, .window = input->window};
    char first[64];
    snprintf(first, sizeof first, "the events up to a --count of %s",
             count_format(argument_number(arguments, &count_option, 0)).text);
    return ((!input->spans || omissions_add(list, arena, &spans)) &&
            (!input->fleet || omissions_add(list, arena, &fleet)) &&
            (!is_of_files || time_window_is_all(input->window) ||
             omissions_add(list, arena, &window)) &&
            (!is_of_files || !argument_given(arguments, &count_option) ||
             omissions_add(list, arena, &(struct omission){OMISSION_PART, .text = first})) &&
            trace_add_omissions(input->trace, list, arena)) ||
           fail_no_memory(err);
}

void input_close(struct input *input)
{
    span_input_destroy(input->spans);
    input->spans = NULL;
    fleet_close(input->fleet);
    input->fleet = NULL;
    progress_end(&input->progress);
    etwd_end(input->trace);
    input->trace = NULL;
}

static int read_events(struct input *input, struct event_span *span, int timeout_ms,
                       struct error *err)
{
    if (input->fleet)
        return fleet_read(input->fleet, span, timeout_ms, err);
    int result = trace_read_span(input->trace, span, timeout_ms);
    if (result == ETWD_FAILED)
        input_check(input, err);
    return result;
}

/* It returns 0 for events that end no span, so that the caller can see to its limits. */
static int read_spans(struct input *input, struct event_span *span, int timeout_ms,
                      struct error *err)
{
    bool is_of_files = trace_files_of(input->trace) != NULL;
    struct time_window window = is_of_files ? input->window : ALL_TIME;
    if (span_input_take(input->spans, window, span))
        return 1;
    struct event_span read;
    int result = read_events(input, &read, timeout_ms, err);
    if (result == 1)
        span_input_give(input->spans, &read);
    if (input->trace)
        span_input_advance(input->spans, trace_reached_utc_ns(input->trace));
    if (span_input_take(input->spans, window, span))
        return 1;
    *span = (struct event_span){0};
    if (result == ETWD_ENDED && !input->has_warned_of_spans) {
        input->has_warned_of_spans = true;
        progress_hide(&input->progress);
        span_input_warn(input->spans);
    }
    return MIN(result, 0);
}

int input_read(struct input *input, struct event_span *span, int timeout_ms, struct error *err)
{
    return (input->spans ? read_spans : read_events)(input, span, timeout_ms, err);
}

void input_warn(struct input *input, const char *notice)
{
    progress_hide(&input->progress);
    console_warn(notice);
}

static void note_view(void *context, const char *sentence)
{
    (void)context;
    console_note(sentence);
}

void input_tell_of_views(struct input *input)
{
    trace_describe_views(input->trace, note_view, NULL);
}
