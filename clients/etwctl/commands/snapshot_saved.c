#include "clients/etwctl/commands/snapshot_saved.h"

#include "clients/c/snapshot_fetch.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/common/since.h"
#include "clients/etwctl/common/symbols.h"
#include "clients/etwctl/terminal/console.h"
#include "proto/common/os/path.h"

const struct option saved_option = {
    .name = "--saved",
    .value = "ID",
    .help = "In place of the history, copy a trigger's snapshot, which `etwctl firings` lists",
};

struct snapshot_copy {
    const struct arguments *arguments;
    const char *path;
    struct file *file;
};

bool saved_snapshot_check(const struct arguments *arguments, struct error *err)
{
    static const struct option *const refused[] = {
        &since_option, &event_option, &where_option, &symbols_option, &event_format_option, NULL};
    return !argument_given(arguments, &saved_option) ||
           refuse_options(arguments, refused,
                          "does not go with --saved, which copies the file as it is", err);
}

/* Without -o the copy gets the snapshot's own name, and replaces nothing. */
static bool create_copy(struct snapshot_copy *copy, const char *name, struct error *err)
{
    const char *given = output_path(copy->arguments);
    const char *extension = strrchr(name, '.');
    if (given && extension && !path_has_extension(given, extension))
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "-o %s: the snapshot is a %s file, so name it that way; `etwctl dump` then "
                    "converts it",
                    given, extension);
    copy->path = given ? given : arena_text(copy->arguments->arena, path_name(name));
    if (!copy->path)
        return fail_no_memory(err);
    copy->file = file_create(copy->path, given ? FILE_REPLACE : FILE_NEW, false, err);
    return copy->file != NULL;
}

static bool write_part(void *context, const Etwd__V1__ReadSnapshotReply *part, struct error *err)
{
    struct snapshot_copy *copy = context;
    return (copy->file || create_copy(copy, part->file, err)) &&
           file_write(copy->file, part->data.data, part->data.len, err);
}

bool saved_snapshot_copy(const struct arguments *arguments, struct error *err)
{
    etwd_options options = ETWD_OPTIONS_INIT;
    options.endpoint = argument_text(arguments, &socket_option);
    struct snapshot_copy copy = {arguments};
    struct error cause, ignored;
    if (output_path(arguments) && !output_check_path(arguments, err))
        return false;
    bool ok = snapshot_fetch(&options, arguments->operands.items[0],
                             argument_text(arguments, &saved_option), write_part, &copy, &cause);
    file_close(copy.file);
    if (!ok && copy.file)
        path_remove(copy.path, &ignored);
    if (!ok)
        return fail_from_libetwd(err, (int)cause.status, cause.message);
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", copy.path);
    return console_print(&line, err);
}
