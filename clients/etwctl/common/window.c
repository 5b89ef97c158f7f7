#include "clients/etwctl/common/window.h"

#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/progress.h"
#include "proto/common/base/calendar.h"

static bool parse_time(const char *text, uint64_t *number, struct error *err)
{
    (void)number;
    return calendar_parse_or_offset(text, 0, &(int64_t){0}, err);
}

const struct option from_option = {
    .name = "--from",
    .value = "TIME",
    .help = "Start at this UTC time, or this long after the first event, such as 2.5s",
    .parse = parse_time,
};

const struct option until_option = {
    .name = "--until",
    .value = "TIME",
    .help = "End just before this UTC time, or this long after the first event",
    .parse = parse_time,
};

static void warn_if_outside(struct time_window window, const struct trace_files *files)
{
    if (files->first_utc_ns == INT64_MAX ||
        time_window_touches(window, files->first_utc_ns, files->last_utc_ns))
        return;
    char first[TIME_TEXT_BYTES], last[TIME_TEXT_BYTES];
    calendar_format_ns(files->first_utc_ns, first);
    struct buffer text = {0};
    buffer_printf(&text, "the time window lies outside the trace, which runs from %s", first);
    if (files->last_utc_ns != INT64_MAX) {
        calendar_format_ns(files->last_utc_ns, last);
        buffer_printf(&text, " to %s", last);
    }
    progress_clear_line();
    console_warn(buffer_text(&text));
    buffer_release(&text);
}

bool window_of_arguments(const struct arguments *arguments, const struct trace_files *files,
                         struct time_window *window, struct error *err)
{
    const char *from = argument_text(arguments, &from_option);
    const char *until = argument_text(arguments, &until_option);
    int64_t first_utc_ns = files->first_utc_ns == INT64_MAX ? 0 : files->first_utc_ns;
    *window = ALL_TIME;
    if ((from && !calendar_parse_or_offset(from, first_utc_ns, &window->from_utc_ns, err)) ||
        (until && !calendar_parse_or_offset(until, first_utc_ns, &window->until_utc_ns, err)))
        return false;
    char first[TIME_TEXT_BYTES];
    calendar_format_ns(first_utc_ns, first);
    if (from && until && window->from_utc_ns >= window->until_utc_ns)
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "--until %s is not after --from %s; offsets count from the first event, at %s",
                    until, from, first);
    warn_if_outside(*window, files);
    return true;
}
