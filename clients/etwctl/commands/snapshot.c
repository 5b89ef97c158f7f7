/* `etwctl snapshot`: saves or prints the events in a session's history. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/commands/snapshot_etl.h"
#include "clients/etwctl/commands/snapshot_saved.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/since.h"
#include "clients/etwctl/common/symbols.h"
#include "proto/common/os/path.h"

static bool snapshot(const struct arguments *arguments, struct error *err)
{
    if (argument_given(arguments, &saved_option))
        return saved_snapshot_copy(arguments, err);
    const char *path = argument_text(arguments, &output_option);
    const char *format = argument_text(arguments, &event_format_option);
    etwd_options options = ETWD_OPTIONS_INIT;
    options.endpoint = argument_text(arguments, &socket_option);
    options.since_ms = argument_number(arguments, &since_option, 0);
    if (output_is_etl(arguments))
        return snapshot_save_etl(arguments, &options, err);
    options.snapshot = 1;
    /* A recording includes the state, so that the file is self-contained. */
    options.state =
        format ? strcmp(format, "etwd") == 0 : path && path_has_extension(path, ".etwd");
    struct input input = {0};
    bool ok =
        output_check_path(arguments, err) && input_open_sessions(&input, arguments, &options, err);
    input.tells_coverage = true;
    if (ok)
        input_tell_of_views(&input);
    ok = ok && output_all_events(arguments, &input, err);
    input_close(&input);
    return ok;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "SESSION",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Save what a session's history holds, as far as you may see it",
    .details = "It says how much time the snapshot covers. A file whose name ends in .etwd is a "
               "recording. One that ends in .etl is for WPA or PerfView, and needs a session whose "
               "snapshots have 'format: etl'.",
    .example = "etwctl snapshot hitch -o hitch.etwd",
    .options = {&output_option, &since_option, &event_option, &where_option, &symbols_option,
                &event_format_option, &saved_option, &socket_option},
    .check = saved_snapshot_check,
    .run = snapshot,
};
