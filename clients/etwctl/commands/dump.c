/* `etwctl dump`: prints or converts the events of trace files, without a daemon. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/etl_output.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/span_options.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/terminal/console.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/terminal.h"

static bool dump_etl(const struct arguments *arguments, struct input *input, struct error *err)
{
    if (!etl_output_check(arguments, err) || !input_begin_files(input, arguments, err))
        return false;
    const struct trace_files *files = trace_files_of(input->trace);
    for (size_t i = 0; i < files->file_count; i++)
        if (files->facts[i].is_recording)
            return fail(err, STATUS_INVALID_ARGUMENT,
                        "%s is a recording, which has decoded events and not ETW's records, so it "
                        "cannot become an .etl; use .etwd, or have the session save its snapshots "
                        "with 'format: etl'",
                        files->facts[i].path);
    return etl_output_write(arguments, files->sources, files->source_count, input->window, NULL,
                            err);
}

static bool dump(const struct arguments *arguments, struct error *err)
{
    struct input input = {0};
    bool ok = output_is_etl(arguments)
                  ? dump_etl(arguments, &input, err)
                  : output_check_path(arguments, err) && input_open_files(&input, arguments, err) &&
                        output_all_events(arguments, &input, err);
    input_close(&input);
    return ok;
}

const struct command dump_command = {
    .name = "dump",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = MANY,
    .summary = "Print the events of trace files, merged by time",
    .details =
        "It needs no daemon. A damaged file gives every record that is left, with a warning. "
        "With -o FILE.etl it cuts .etl files down to one, for WPA or PerfView.",
    .example = "etwctl dump slow.etl --event \"DiskIo/*\" --where \"fields.TransferSize > 1MiB\"",
    .options = {&event_option, &where_option, &from_option, &until_option, &count_option,
                SPAN_OPTIONS, &recorded_state_option, &schemas_option, &symbols_option,
                &event_format_option, &output_option},
    .check = span_check_usage,
    .run = dump,
};
