#include "clients/etwctl/common/options.h"

#include "daemon/engine/etl/logfile_header.h"
#include "daemon/engine/export/event_text.h"
#include "daemon/engine/export/formats.h"
#include "daemon/engine/filter/selection.h"
#include "proto/common/base/units.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/path.h"

/* Reports a bad pattern or filter as a usage error, before any file or daemon is opened. */
static bool check_selector(const char *pattern, const char *filter, struct error *err)
{
    struct selection *selection = selection_create();
    bool ok = selection ? selection_add(selection, pattern, filter, err) : fail_no_memory(err);
    selection_destroy(selection);
    return ok;
}

static bool parse_pattern(const char *text, uint64_t *number, struct error *err)
{
    (void)number;
    return check_selector(text, NULL, err);
}

static bool parse_filter(const char *text, uint64_t *number, struct error *err)
{
    (void)number;
    return check_selector("*", text, err);
}

static bool parse_event_format(const char *text, uint64_t *number, struct error *err)
{
    (void)number;
    if (ascii_equal(text, ETL_FORMAT) || format_named(text, err))
        return true;
    struct error others = *err;
    return fail(err, others.status, "%s; 'dump' and 'snapshot' also write " ETL_FORMAT,
                others.message);
}

static bool parse_report_format(const char *text, uint64_t *is_json, struct error *err)
{
    *is_json = ascii_equal(text, "json");
    return *is_json || ascii_equal(text, "text") ||
           fail(err, STATUS_INVALID_ARGUMENT, "there is no format '%s' here; use text or json",
                text);
}

bool refuse_options(const struct arguments *arguments, const struct option *const *options,
                    const char *why, struct error *err)
{
    for (; *options; options++)
        if (argument_given(arguments, *options))
            return fail(err, STATUS_INVALID_ARGUMENT, "%s %s", (*options)->name, why);
    return true;
}

bool wants_json(const struct arguments *arguments)
{
    return argument_number(arguments, &report_format_option, false);
}

const char *output_path(const struct arguments *arguments)
{
    const char *path = argument_text(arguments, &output_option);
    return path && strcmp(path, "-") != 0 ? path : NULL;
}

const struct format *output_format(const struct arguments *arguments)
{
    const char *path = output_path(arguments);
    const char *name = argument_text(arguments, &event_format_option);
    struct error ignored; /* the name has been checked */
    if (output_is_etl(arguments))
        return &text_format;
    return name ? format_named(name, &ignored) : format_for_path(path ? path : "");
}

bool output_is_etl(const struct arguments *arguments)
{
    const char *path = output_path(arguments);
    const char *name = argument_text(arguments, &event_format_option);
    return name ? ascii_equal(name, ETL_FORMAT) : path && path_has_extension(path, ETL_EXTENSION);
}

const struct option socket_option = {
    .name = "--socket",
    .value = "PATH",
    .help = "The daemon's endpoint, in place of ETWD_SOCKET or the default",
};

const struct option schemas_option = {
    .name = "--schemas",
    .value = "PATH",
    .help = "A manifest, binary, PDB or .tmf file to decode with, or a folder of them",
    .repeats = true,
};

const struct option event_option = {
    .name = "--event",
    .value = "PATTERN",
    .help = "Only these events: Event or Provider:Event, with *",
    .parse = parse_pattern,
    .repeats = true,
};

const struct option where_option = {
    .name = "--where",
    .value = "EXPR",
    .help = "Only events for which this holds, such as 'pid == 4 and fields.TransferSize > 1MiB'",
    .parse = parse_filter,
};

const struct option count_option = {
    .name = "--count",
    .alias = "-n",
    .value = "N",
    .help = "Stop after N events",
    .parse = number_parse,
};

const struct option recorded_state_option = {
    .name = "--state",
    .help = "Also the processes, threads and images that each recording begins with",
};

const struct option event_format_option = {
    .name = "--format",
    .value = "FORMAT",
    .help =
        "text, json, csv, parquet, perfetto, folded, pprof, etwd or etl. The default is text, or "
        "what the extension after -o says",
    .parse = parse_event_format,
};

const struct option output_option = {
    .name = "--output",
    .alias = "-o",
    .value = "FILE",
    .help = "Write to FILE, replacing it",
};

const struct option report_format_option = {
    .name = "--format",
    .value = "FORMAT",
    .help = "text (the default) or json",
    .parse = parse_report_format,
};
