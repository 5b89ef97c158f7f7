/* `etwctl tail`: prints live events from the daemon's sessions, a temporary session or NATS. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/nats_options.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/since.h"
#include "clients/etwctl/common/span_options.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/common/temporary.h"
#include "clients/etwctl/forward/subject.h"
#include "clients/etwctl/terminal/quit_guard.h"
#include "proto/common/os/terminal.h"

static const struct option state_option = {
    .name = "--state",
    .help = "Start with the processes, threads and images that already exist",
};

static const struct option all_option = {
    .name = "--all",
    .help = "With --nats, start at the oldest message that the stream has",
};

static const struct option no_follow_option = {
    .name = "--no-follow",
    .help = "With --nats, end after what is stored now",
};

static bool check_fleet_usage(const struct arguments *arguments, struct error *err)
{
    static const struct option *const local[] = {
        &state_option,  &queue_option, &provider_option, &kernel_option, &stacks_option,
        &socket_option, NULL};
    bool has_all = argument_given(arguments, &all_option);
    bool has_since = argument_given(arguments, &since_option);
    if (arguments->operands.count != 1)
        return fail(err, STATUS_INVALID_ARGUMENT, "--nats needs one subject, such as \"etwd.>\"");
    if (has_all && has_since)
        return fail(err, STATUS_INVALID_ARGUMENT, "give --all or --since, not both");
    if (!has_all && !has_since && argument_given(arguments, &no_follow_option))
        return fail(err, STATUS_INVALID_ARGUMENT, "--no-follow needs --all or --since");
    return refuse_options(arguments, local, "is for a daemon, and does not go with --nats", err) &&
           nats_settings_of(arguments, err) &&
           subject_check_filter(arguments->operands.items[0], err);
}

static bool check_usage(const struct arguments *arguments, struct error *err)
{
    static const struct option *const remote[] = {&all_option, &no_follow_option,
                                                  NATS_LOGIN_OPTIONS, NULL};
    if (!span_check_usage(arguments, err))
        return false;
    if (argument_given(arguments, &nats_option))
        return check_fleet_usage(arguments, err);
    if (!refuse_options(arguments, remote, "needs --nats", err))
        return false;
    if (temporary_is_wanted(arguments) && arguments->operands.count)
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "--provider, --kernel and --stacks make a session of their own, so name none; "
                    "to narrow '%s', use --event",
                    arguments->operands.items[0]);
    if (temporary_is_wanted(arguments) && argument_given(arguments, &since_option))
        return fail(err, STATUS_INVALID_ARGUMENT, "a temporary session has no past for --since");
    return temporary_is_wanted(arguments) || arguments->operands.count ||
           fail(err, STATUS_INVALID_ARGUMENT, "'tail' needs SESSION..., or --provider or --kernel");
}

static bool open_fleet(struct input *input, const struct arguments *arguments, struct error *err)
{
    uint64_t since_ms = MIN(argument_number(arguments, &since_option, 0), INT64_MAX / NS_PER_MS);
    struct fleet_options options = {
        .settings = nats_settings_of(arguments, err),
        .subject = arguments->operands.items[0],
        .since_ns =
            argument_given(arguments, &all_option) ? INT64_MAX : (int64_t)since_ms * NS_PER_MS,
        .follows = !argument_given(arguments, &no_follow_option),
        .is_interrupted = terminal_interrupted,
    };
    return options.settings && input_open_fleet(input, arguments, options, err);
}

static bool open_input(struct input *input, const struct arguments *arguments, struct error *err)
{
    if (argument_given(arguments, &nats_option))
        return open_fleet(input, arguments, err);
    etwd_options options = ETWD_OPTIONS_INIT;
    options.endpoint = argument_text(arguments, &socket_option);
    options.queue_bytes = argument_number(arguments, &queue_option, 0);
    options.state = argument_given(arguments, &state_option);
    options.since_ms = argument_number(arguments, &since_option, 0);
    if (arguments->operands.count)
        return input_open_sessions(input, arguments, &options, err);

    Etwd__V1__TemporaryRequest *request = temporary_request(arguments, err);
    if (!request)
        return false;
    request->queue_bytes = options.queue_bytes;
    request->blocks = true;
    return input_open_temporary(input, arguments, &request->base, &options, err);
}

static bool tail(const struct arguments *arguments, struct error *err)
{
    terminal_catch_interrupts();
    struct input input = {0};
    struct quit_guard guard = {0};
    quit_guard_begin(&guard);
    bool ok = output_check_path(arguments, err) && open_input(&input, arguments, err);
    quit_guard_end(&guard);
    if (ok)
        input_tell_of_views(&input);
    ok = ok && output_events(arguments, &input, err);
    input_close(&input);
    return ok;
}

const struct command tail_command = {
    .name = "tail",
    .operands = "[SESSION...]",
    .max_operands = MANY,
    .summary = "Print the events of the daemon's sessions as they arrive",
    .details =
        "It runs until the sessions end or you press Ctrl-C. Every loss is shown as a gap. If "
        "the daemon goes away, it says so and reconnects. With --provider or --kernel in place of "
        "a session, it makes a temporary one that ends when it does; that needs the 'create' "
        "right. With --nats, it reads what 'etwctl forward' has sent: name a subject, such as "
        "\"etwd.>\", in place of a session.",
    .example = "etwctl tail kernel --event \"Process/*\" --state",
    .options = {&event_option, &where_option, &count_option, &for_option, SPAN_OPTIONS,
                &state_option, &since_option, &queue_option, &provider_option, &kernel_option,
                &stacks_option, &symbols_option, &event_format_option, &output_option,
                &socket_option, &nats_option, &all_option, &no_follow_option, NATS_LOGIN_OPTIONS},
    .check = check_usage,
    .run = tail,
};
