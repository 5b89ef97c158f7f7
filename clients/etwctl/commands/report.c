/* `etwctl report`: analyses trace files, and writes the result as text, JSON or a web page. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/extensions.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/common/window.h"
#include "clients/etwctl/dashboard/page.h"
#include "clients/etwctl/report/trace_report.h"
#include "clients/etwctl/terminal/console.h"
#include "proto/common/os/file.h"
#include "proto/common/os/path.h"

enum report_form { FORM_TEXT, FORM_JSON, FORM_HTML };

static bool parse_form(const char *text, uint64_t *form, struct error *err)
{
    static const char *const names[] = {"text", "json", "html"};
    for (*form = 0; *form < COUNT(names); ++*form)
        if (ascii_equal(text, names[*form]))
            return true;
    return fail(err, STATUS_INVALID_ARGUMENT,
                "there is no format '%s' here; use text, json or html", text);
}

static const struct option form_option = {
    .name = "--format",
    .value = "FORMAT",
    .help = "text, json or html. The default is text; with -o it is html, unless FILE ends in "
            ".json or .txt",
    .parse = parse_form,
};

static enum report_form wanted_form(const struct arguments *arguments)
{
    const char *path = output_path(arguments);
    enum report_form implied = !path || path_has_extension(path, ".txt") ? FORM_TEXT
                               : path_has_extension(path, ".json")       ? FORM_JSON
                                                                         : FORM_HTML;
    return (enum report_form)argument_number(arguments, &form_option, implied);
}

static const struct option process_option = {
    .name = "--process",
    .value = "NAME|PID",
    .help = "Show only this process. Its CPU time is the same as in the whole report",
    .repeats = true,
};

static bool analyse(struct trace_report *all, struct input *input, struct symbolizer *symbolizer,
                    const struct arguments *arguments, struct error *err)
{
    struct words processes;
    if (!argument_words(arguments, &process_option, &processes, err))
        return false;
    all->scope = (struct report_scope){input->window, processes.items, processes.count};
    all->symbolizer = symbolizer;
    if (!trace_report_begin(all, input->trace, wanted_form(arguments) == FORM_JSON))
        return fail_no_memory(err);
    int result;
    struct event_span span;
    while ((result = input_read(input, &span, ETWD_FOREVER, err)) >= 0) {
        if (result && span.notice)
            input_warn(input, span.notice);
        if (result && !trace_report_add(all, &span))
            return fail_no_memory(err);
    }
    return result != ETWD_FAILED && trace_report_finish(all, err);
}

static void render(struct buffer *out, const struct trace_report *all,
                   const struct arguments *arguments, const struct page *page)
{
    if (page) {
        struct buffer json = {0};
        trace_report_as_json(&json, all);
        page_append(out, page, buffer_text(&json));
        out->failed |= json.failed;
        buffer_release(&json);
    } else if (wanted_form(arguments) == FORM_JSON) {
        trace_report_as_json(out, all);
        buffer_append_char(out, '\n');
    } else {
        trace_report_as_text(out, all,
                             !output_path(arguments) && console_has_colour(STANDARD_OUTPUT));
    }
}

static bool deliver(struct buffer *text, const char *path, struct error *err)
{
    if (!path || text->failed)
        return console_print(text, err);
    struct file *file = file_create(path, FILE_REPLACE, false, err);
    bool ok = file && file_write(file, text->data, text->size, err);
    file_close(file);
    buffer_release(text);
    return ok;
}

static bool report(const struct arguments *arguments, struct error *err)
{
    const struct page *page = NULL;
    if (!output_check_path(arguments, err) ||
        (!argument_given(arguments, &form_option) &&
         !extension_check(arguments, ".html .htm .json", err)) ||
        (wanted_form(arguments) == FORM_HTML && !(page = page_find("report", err))))
        return false;
    struct symbolizer *symbolizer = symbols_open(arguments, err);
    if (!symbolizer)
        return false;
    struct input input;
    struct trace_report all = {0};
    struct buffer text = {0};
    bool ok = input_open_whole_files(&input, arguments, err) &&
              analyse(&all, &input, symbolizer, arguments, err);
    if (ok)
        render(&text, &all, arguments, page);
    trace_report_release(&all);
    input_close(&input);
    symbolizer_destroy(symbolizer);
    return ok && deliver(&text, output_path(arguments), err);
}

const struct command report_command = {
    .name = "report",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = MANY,
    .summary = "Explain trace files: CPU, functions, waits, .NET, drivers, slow I/O and loss",
    .details = "It needs no daemon. With -o it writes one web page that needs nothing else, and "
               "without it prints a summary. Several files combine into one report, in which each "
               "machine is apart.",
    .example = "etwctl report slow.etl -o slow.html",
    .options = {&from_option, &until_option, &process_option, &output_option, &form_option,
                &schemas_option, &symbols_option},
    .run = report,
};
