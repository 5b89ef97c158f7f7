/* `etwctl stats`: counts, sums, percentiles and CPU shares by group, of files or of a session. */
#include "clients/analysis/missing.h"
#include "clients/c/query_reader.h"
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/commands/stats_output.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/since.h"
#include "clients/etwctl/common/span_options.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/quit_guard.h"
#include "daemon/engine/query/query.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#define INTERRUPT_POLL_MS 100
#define LAST_TOTALS_WAIT_NS NS_PER_S

static const struct option session_option = {
    .name = "--session",
    .value = "NAME",
    .help = "A session of the daemon, in place of files",
};

static const struct option query_option = {
    .name = "--query",
    .value = "NAME",
    .help = "One of that session's own queries",
};

static const struct option by_option = {
    .name = "--by",
    .value = "NAME",
    .help = "Group by function, or by a name of filters such as process, path or fields.Status",
    .repeats = true,
};

static const struct option value_option = {
    .name = "--value",
    .value = "VALUE",
    .help = "count (the default), cpu_percent, or a name in sum(), min(), max(), avg(), p50() to "
            "p99.9(), distinct() or histogram()",
    .repeats = true,
};

static const struct option every_option = {
    .name = "--every",
    .value = "DURATION",
    .help = "A table for each window of this length, such as 1s",
    .parse = parse_nanoseconds,
};

static bool parse_top(const char *text, uint64_t *number, struct error *err)
{
    return number_parse(text, number, err) &&
           (*number || fail(err, STATUS_INVALID_ARGUMENT, "it must be at least 1"));
}

static const struct option top_option = {
    .name = "--top",
    .value = "N",
    .help = "Only the N groups with the largest first value",
    .parse = parse_top,
};

static bool make_query(const struct arguments *arguments, query_message *query, struct error *err)
{
    if (!query_of_arguments(arguments, query, err))
        return false;
    if (argument_given(arguments, &query_option))
        query->name = (char *)argument_text(arguments, &query_option);
    query->every_ns = argument_number(arguments, &every_option, 0);
    query->top = (uint32_t)MIN(argument_number(arguments, &top_option, 0), UINT32_MAX);
    return argument_list(arguments, &by_option, &query->by, &query->n_by, err) &&
           argument_list(arguments, &value_option, &query->values, &query->n_values, err);
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    static const struct option *const for_files[] = {&from_option, &until_option, &schemas_option,
                                                     NULL};
    static const struct option *const for_sessions[] = {&query_option, &for_option, &since_option,
                                                        NULL};
    static const struct option *const in_a_query[] = {
        &event_option, &where_option, &by_option, &value_option, &every_option, SPAN_OPTIONS, NULL};
    bool has_session = argument_given(arguments, &session_option);
    if (has_session == (arguments->operands.count > 0))
        return fail(err, STATUS_INVALID_ARGUMENT, "'stats' needs FILE... or --session NAME%s",
                    has_session ? ", not both" : "");
    query_message message;
    if (!(has_session ? refuse_options(arguments, for_files, "is for files", err)
                      : refuse_options(arguments, for_sessions, "needs --session", err)) ||
        (argument_given(arguments, &query_option) &&
         !refuse_options(arguments, in_a_query, "does not go with --query", err)) ||
        !make_query(arguments, &message, err))
        return false;
    struct query *query = query_parse(&message, NULL, err);
    query_drop(query);
    return query != NULL;
}

static bool open_input(struct input *input, const struct arguments *arguments,
                       const query_message *query, struct frame_namer *namer, struct error *err)
{
    struct quit_guard guard = {0};
    if (arguments->operands.count) {
        if (!input_begin_files(input, arguments, err))
            return false;
        trace_set_window(input->trace, input->window);
        trace_add_query(input->trace, query, RESULTS_TABLES, namer);
        return input_check(input, err);
    }
    etwd_options options = ETWD_OPTIONS_INIT;
    options.endpoint = argument_text(arguments, &socket_option);
    options.since_ms = argument_number(arguments, &since_option, 0);
    terminal_catch_interrupts();
    quit_guard_begin(&guard);
    input->trace = etwd_begin_with(argument_text(arguments, &session_option), &options);
    trace_add_query(input->trace, query, RESULTS_WITH_OPEN_WINDOW, namer);
    quit_guard_end(&guard);
    return input_check(input, err);
}

/* A session's query is asked to stop at `stop_ns`, and gets a moment more for its next table, so
 * that the table has all the events until then. */
static bool copy_tables(struct input *input, struct stats_output *output, int64_t stop_ns,
                        struct error *err)
{
    bool is_live = !trace_files_of(input->trace), has_result = false;
    for (int got = 0; got >= 0;) {
        const Etwd__V1__QueryResult *result;
        stop_ns = terminal_interrupted() ? MIN(stop_ns, clock_now_ns()) : stop_ns;
        bool is_stopping = clock_now_ns() >= stop_ns;
        if (is_stopping && (!has_result || clock_now_ns() - stop_ns >= LAST_TOTALS_WAIT_NS))
            break;
        got = trace_read_result(input->trace, &result, is_live ? INTERRUPT_POLL_MS : ETWD_FOREVER);
        if (got == 1 && result->table) {
            has_result = true;
            progress_end(&input->progress);
            if (!stats_output_table(output, result->table, err))
                return false;
        }
        for (const char *warning; (warning = etwd_next_warning(input->trace));) {
            if (!stats_output_erase(output, err))
                return false;
            input_warn(input, warning);
        }
        if (is_stopping && got == 1)
            break;
    }
    if (is_live && !trace_last_result(input->trace) && !etwd_error(input->trace))
        console_warn("there is no result: the session is not running, or has sent nothing yet");
    return stats_output_finish(output, err) && input_check(input, err);
}

/* Of files. The daemon says what a session's results lack, and so do the files' own notices. */
struct stats_missing {
    struct missing *missing;
    bool has_failed;
};

static void observe_span(void *context, const struct event_span *span)
{
    struct stats_missing *self = context;
    self->has_failed |= !missing_add(self->missing, span);
}

static bool follow_missing(struct stats_missing *self, struct input *input, struct error *err)
{
    if (!trace_files_of(input->trace))
        return true;
    if (!(self->missing = missing_create(input->window)) ||
        !missing_add_trace(self->missing, input->trace))
        return fail_no_memory(err);
    trace_observe_spans(input->trace, observe_span, self);
    return true;
}

/* A query warns by itself of the fields that it does not find, so undecoded events are left out. */
static void warn_of_item(void *context, const struct missing_item *item)
{
    (void)context;
    if (item->kind != MISSING_CUT && item->kind != MISSING_WARNING &&
        item->kind != MISSING_UNDECODED)
        console_warn(item->text);
}

static bool warn_of_missing(const struct stats_missing *self, struct error *err)
{
    return !self->missing ||
           (!self->has_failed && missing_visit(self->missing, warn_of_item, NULL)) ||
           fail_no_memory(err);
}

static bool stats(const struct arguments *arguments, struct error *err)
{
    struct input input = {0};
    struct stats_output output = {0};
    struct symbolizer *symbolizer = NULL;
    struct stats_missing missing = {0};
    query_message query;
    uint64_t for_ms = MIN(argument_number(arguments, &for_option, NEVER_NS), NEVER_NS / NS_PER_MS);
    bool ok =
        make_query(arguments, &query, err) && output_check_path(arguments, err) &&
        (symbolizer = symbols_open(arguments, err)) &&
        open_input(&input, arguments, &query, symbolizer_namer(symbolizer), err) &&
        follow_missing(&missing, &input, err) &&
        stats_output_open(&output, arguments, !arguments->operands.count, err) &&
        copy_tables(&input, &output, ticks_add(clock_now_ns(), (int64_t)for_ms * NS_PER_MS), err);
    stats_output_close(&output);
    input_close(&input);
    ok = ok && warn_of_missing(&missing, err);
    missing_destroy(missing.missing);
    if (ok && arguments->operands.count)
        symbols_warn(symbolizer);
    else if (ok)
        symbols_warn_without_counts(symbolizer);
    symbolizer_destroy(symbolizer);
    return ok;
}

const struct command stats_command = {
    .name = "stats",
    .operands = "[FILE...]",
    .max_operands = MANY,
    .summary = "Count events, and sum or time them, by group and by window",
    .details =
        "It reads files with no daemon. For a session the daemon does the work, until the session "
        "ends or you press Ctrl-C, and on a terminal the table is redrawn in place. The largest "
        "first value comes first. A row that a gap has touched is marked as incomplete.",
    .example = "etwctl stats slow.etl --event \"DiskIo/*\" --by path --value \"p99(duration)\"",
    .options = {&by_option, &value_option, &event_option, &where_option, &every_option, &top_option,
                SPAN_OPTIONS, &from_option, &until_option, &schemas_option, &symbols_option,
                &session_option, &query_option, &for_option, &since_option, &stats_format_option,
                &output_option, &socket_option},
    .check = check_usage,
    .run = stats,
};
