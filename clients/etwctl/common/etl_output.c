#include "clients/etwctl/common/etl_output.h"

#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/span_options.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/progress.h"
#include "daemon/engine/cut/cut.h"
#include "daemon/engine/export/display.h"
#include "daemon/engine/files/etl_source.h"
#include "daemon/engine/files/selection_omission.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/disk.h"

bool etl_output_check(const struct arguments *arguments, struct error *err)
{
    static const struct option *const refused[] = {SPAN_OPTIONS, &symbols_option,
                                                   &recorded_state_option, NULL};
    const char *path = output_path(arguments);
    if (!path || path_kind(path) == PATH_OTHER)
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "an .etl's header is written last, so it cannot go to a pipe or a terminal; "
                    "give -o FILE");
    if (!argument_number(arguments, &count_option, 1))
        return fail(err, STATUS_INVALID_ARGUMENT, "--count 0 would leave nothing in the .etl");
    return refuse_options(arguments, refused,
                          "does not go with an .etl, which holds records as they were logged",
                          err) &&
           output_check_path(arguments, err);
}

static bool select_events(const struct arguments *arguments, struct cut_request *request,
                          struct error *err)
{
    static const char *every_event[] = {"*"};
    const char *filter = argument_text(arguments, &where_option);
    struct words patterns;
    if (!argument_words(arguments, &event_option, &patterns, err))
        return false;
    if (!patterns.count)
        patterns = (struct words){every_event, 1};
    if (!(request->selection = selection_create()))
        return fail_no_memory(err);
    for (size_t i = 0; i < patterns.count; i++)
        if (!selection_add(request->selection, patterns.items[i], filter, err))
            return false;
    if (selection_is_everything(request->selection)) {
        selection_destroy(request->selection);
        request->selection = NULL;
        return true;
    }
    struct omissions omissions = {0};
    if (!omissions_add_selection(&omissions, arguments->arena, patterns.items, patterns.count,
                                 filter, err))
        return false;
    request->omits = omissions_bits(&omissions);
    request->names = name_check_create(patterns.items, patterns.count, filter, err);
    return request->names != NULL;
}

static bool check_names(const struct name_check *names, struct error *err)
{
    struct error miss;
    if (names && !name_check_fields(names, err))
        return false;
    if (names && !name_check_patterns(names, &miss))
        console_warn(miss.message);
    return true;
}

static void warn_of_damage(struct source *const *sources, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct etl_merge *files = etl_source_files(file_source_of(sources[i]));
        for (size_t j = 0; j < files->file_count; j++) {
            const struct losses *losses = &etl_get_prescan(files->files[j])->losses;
            for (const struct loss *loss = losses->items; loss < losses->items + losses->count;
                 loss++)
                if (loss->notice && !notice_is_coverage(loss->notice))
                    console_warn(loss->notice);
        }
    }
}

static void add_row(struct buffer *text, uint64_t count, const char *what)
{
    if (count)
        buffer_printf(text, "\n%10s  for %s", count_format(count).text, what);
}

/* People cut traces in order to share less, so each row says what it gives away. */
static void describe_context(struct buffer *text, const struct cut_summary *summary)
{
    static const char *const kinds[ROLE_COUNT] = {
        [ROLE_PROCESS] = "processes, with their command lines and users",
        [ROLE_THREAD] = "threads, with their names",
        [ROLE_IMAGE] = "images, with their paths",
        [ROLE_METHOD] = ".NET's methods and modules, with their names",
        [ROLE_FILE_NAME] = "the names of files",
        [ROLE_OPEN_FILE] = "files that were opened, with their paths",
        [ROLE_KEY_NAME] = "the names of registry keys",
        [ROLE_SCHEMA] = "schemas",
        [ROLE_MACHINE] = "the machine, which may include its name, addresses, devices and services",
        [ROLE_IMAGE_ID] =
            "the identities of images, with their versions and the paths of their PDBs",
        [ROLE_CACHED_STACK] = "cached stacks",
        [ROLE_STACK] = "stacks",
        [ROLE_REQUEST] = "the starts and ends of I/O requests and activities",
        [ROLE_SWITCH] = "the threads that were running when the window began and ended",
    };
    uint64_t total = summary->extra_switches;
    for (size_t role = 0; role < ROLE_COUNT; role++)
        total += summary->context[role];
    if (total)
        buffer_printf(text, ", and %s more to make %s readable:", count_format(total).text,
                      summary->selected == 1 ? "it" : "them");
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        add_row(text, summary->context[role], kinds[role]);
        if (role == ROLE_PROCESS && *summary->process_names)
            buffer_printf(text, ": %s", summary->process_names);
    }
    add_row(text, summary->extra_switches,
            "other context switches, which were logged in batches and cannot be kept singly");
    if (summary->duplicates)
        buffer_printf(text,
                      "\nEvents that several files had in common are kept once, which left out %s.",
                      count_format(summary->duplicates).text);
    if (summary->lead_ns)
        buffer_printf(
            text, "\nIt starts %s before the window, when an I/O request began that ends in it.",
            duration_format(summary->lead_ns).text);
}

static void describe(const char *path, const struct cut_summary *summary)
{
    const struct etl_header *header = &summary->header;
    struct buffer text = {0};
    utf8_append_printable(&text, path, strlen(path));
    buffer_printf(&text, " (%s) has %s event%s", size_format(summary->bytes).text,
                  count_format(summary->selected).text, summary->selected == 1 ? "" : "s");
    describe_context(&text, summary);
    console_note_lines(buffer_text(&text));
    buffer_clear(&text);
    if (*header->provenance.coverage)
        console_note(header->provenance.coverage);
    if (header->events_lost || header->buffers_lost) {
        buffer_printf(&text, "its header counts %s lost events and %s lost buffers%s",
                      count_format(header->events_lost).text,
                      count_format(header->buffers_lost).text,
                      header->provenance.has_wider_losses
                          ? ", which are those of the whole trace, since that does not say when"
                          : "");
        console_warn(buffer_text(&text));
    }
    if (summary->has_overflowed)
        console_warn("the trace has too many processes, methods or names to follow, so some of the "
                     "events may lack theirs");
    buffer_release(&text);
}

static bool is_uninterrupted(void *context, struct error *err)
{
    (void)context;
    return !terminal_interrupted() || fail(err, STATUS_CANCELLED, "interrupted");
}

static bool write_file(struct cut *cut, const char *path, struct error *err)
{
    struct cut_summary summary;
    terminal_catch_interrupts();
    struct file *file = file_create(path, FILE_REPLACE, false, err);
    if (!file)
        return false;
    bool ok = cut_write(cut, file, &summary, err);
    file_close(file);
    struct error ignored, cause = *err;
    if (ok)
        describe(path, &summary);
    else if (!summary.bytes)
        path_remove(path, &ignored);
    else if (path_truncate(path, summary.bytes, &ignored))
        fail(err, cause.status, "%s; the file has only its first %s", cause.message,
             size_format(summary.bytes).text);
    if (!ok && terminal_interrupted()) {
        console_error(err->message);
        terminal_exit_interrupted();
    }
    return ok;
}

bool etl_output_write(const struct arguments *arguments, struct source *const *sources,
                      size_t count, struct time_window window, const char *coverage,
                      struct error *err)
{
    struct cut_request request = {window, .coverage = coverage, .goes_on = is_uninterrupted,
                                  .max_events =
                                      argument_number(arguments, &count_option, UINT64_MAX)};
    struct cut *cut =
        select_events(arguments, &request, err) ? cut_create(sources, count, &request, err) : NULL;
    progress_clear_line();
    if (cut)
        warn_of_damage(sources, count);
    bool ok =
        cut && check_names(request.names, err) && write_file(cut, output_path(arguments), err);
    cut_destroy(cut);
    name_check_destroy(request.names);
    selection_destroy(request.selection);
    return ok;
}
