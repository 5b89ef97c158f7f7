/* `etwctl dashboard`: runs the local web server until the user presses Ctrl-C. */
#include "clients/etwctl/dashboard/dashboard.h"
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/input.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/dashboard/dashboard_token.h"
#include "clients/etwctl/terminal/console.h"
#include "proto/common/base/units.h"

#include <stdio.h>

static bool parse_port(const char *text, uint64_t *port, struct error *err)
{
    return number_parse(text, port, err) &&
           (*port <= UINT16_MAX || fail(err, STATUS_INVALID_ARGUMENT, "a port is at most 65535"));
}

static const struct option port_option = {
    .name = "--port",
    .value = "N",
    .help = "The port on 127.0.0.1; 0 is any free one. The default is 8377, if that is free",
    .parse = parse_port,
};

static const struct option token_file_option = {
    .name = "--token-file",
    .value = "FILE",
    .help = "Keep the token in this file, which is created if it is missing",
};

static bool parse_origin(const char *text, uint64_t *number, struct error *err)
{
    *number = 0;
    return origin_check(text, err);
}

static const struct option origin_option = {
    .name = "--allow-origin",
    .value = "URL",
    .help =
        "Let the pages of this site, such as http://localhost:3000, call /api/v1 with the token",
    .parse = parse_origin,
    .repeats = true,
};

static bool has_window(const struct arguments *arguments)
{
    return argument_given(arguments, &from_option) || argument_given(arguments, &until_option);
}

static bool find_window(const struct arguments *arguments, struct time_window *window,
                        struct error *err)
{
    struct input input;
    bool ok = input_open_files(&input, arguments, err);
    *window = input.window;
    input_close(&input);
    return ok;
}

static struct dashboard *create(const struct arguments *arguments, struct symbolizer *symbolizer,
                                struct error *err)
{
    struct words schemas, origins;
    if (!argument_words(arguments, &schemas_option, &schemas, err) ||
        !argument_words(arguments, &origin_option, &origins, err))
        return NULL;
    struct dashboard_source source = {ETWD_OPTIONS_INIT, arguments->operands.items,
                                      arguments->operands.count, ALL_TIME};
    if (has_window(arguments) && !find_window(arguments, &source.window, err))
        return NULL;
    source.options.endpoint = argument_text(arguments, &socket_option);
    source.options.schema_paths = schemas.items;
    source.options.schema_path_count = (uint32_t)schemas.count;
    struct dashboard_settings settings = {
        .port = argument_given(arguments, &port_option)
                    ? (int)argument_number(arguments, &port_option, 0)
                    : -1,
        .token_file = argument_text(arguments, &token_file_option),
        .origins = {origins.items, origins.count},
        .symbolizer = symbolizer,
    };
    return dashboard_create(&source, &settings, err);
}

static bool check(const struct arguments *arguments, struct error *err)
{
    return !has_window(arguments) || arguments->operands.count ||
           fail(err, STATUS_INVALID_ARGUMENT,
                "--from and --until apply to files, and none is given");
}

static bool serve(const struct arguments *arguments, struct error *err)
{
    struct symbolizer *symbolizer = symbols_open(arguments, err);
    struct dashboard *dashboard = symbolizer ? create(arguments, symbolizer, err) : NULL;
    if (!dashboard) {
        symbolizer_destroy(symbolizer);
        return false;
    }
    terminal_catch_interrupts();
    struct buffer line = {0};
    /* A service's output goes to a log, which must not get a token that lasts. */
    bool shows_token = !argument_given(arguments, &token_file_option) ||
                       terminal_stream_kind(STANDARD_OUTPUT) == STREAM_TERMINAL;
    dashboard_append_url(dashboard, shows_token, &line);
    buffer_append_char(&line, '\n');
    bool ok = console_print(&line, err);
    if (ok && terminal_stream_kind(STANDARD_ERROR) == STREAM_TERMINAL)
        fputs("Open that in a browser. Anyone with the URL has your rights. Ctrl-C stops it.\n",
              stderr);
    while (ok && !terminal_interrupted())
        dashboard_maintain(dashboard);
    dashboard_destroy(dashboard);
    symbolizer_destroy(symbolizer);
    return ok;
}

const struct command dashboard_command = {
    .name = "dashboard",
    .operands = "[FILE...]",
    .max_operands = MANY,
    .summary = "Serve a web page of the daemon's sessions, or of trace files",
    .details = "It prints the page's URL, which holds a random token, and runs until you press "
               "Ctrl-C. It listens on loopback only and has your rights, no more. With the same "
               "token, programs can call /api/v1 and Prometheus can read /metrics. To keep one "
               "token, use --token-file or " TOKEN_VARIABLE ".",
    .example = "etwctl dashboard --port 9000",
    .options = {&port_option, &token_file_option, &origin_option, &from_option, &until_option,
                &schemas_option, &symbols_option, &socket_option},
    .check = check,
    .run = serve,
};
