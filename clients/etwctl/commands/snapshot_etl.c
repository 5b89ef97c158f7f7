#include "clients/etwctl/commands/snapshot_etl.h"

#include "clients/c/snapshot_fetch.h"
#include "clients/etwctl/common/etl_output.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/common/output.h"
#include "clients/etwctl/terminal/console.h"
#include "daemon/engine/cut/cut.h"
#include "daemon/engine/files/etl_source.h"
#include "proto/common/os/path.h"

static bool write_part(void *file, const Etwd__V1__ReadSnapshotReply *part, struct error *err)
{
    return file_write(file, part->data.data, part->data.len, err);
}

/* The file is beside the output, where there is room for one of that size. */
static struct file *fetch(const struct arguments *arguments, const etwd_options *options,
                          struct error *err)
{
    const char *folder = path_folder(arguments->arena, output_path(arguments));
    struct file *file = folder || fail_no_memory(err) ? file_create_temporary(folder, err) : NULL;
    struct error cause;
    bool lacks_context;
    if (!file)
        return NULL;
    if (!snapshot_take(options, arguments->operands.items[0], write_part, file, &lacks_context,
                       &cause)) {
        file_close(file);
        fail_from_libetwd(err, (int)cause.status, cause.message);
        return NULL;
    }
    if (lacks_context)
        console_warn("the session has forgotten some of its processes, images or names for lack of "
                     "room; raise its 'history'");
    return file;
}

bool snapshot_save_etl(const struct arguments *arguments, const etwd_options *options,
                       struct error *err)
{
    struct source *source =
        etl_output_check(arguments, err)
            ? cut_open_source(fetch(arguments, options, err), "the snapshot", err)
            : NULL;
    if (!source)
        return false;
    const struct etl_provenance *taken =
        &etl_get_file(etl_source_files(file_source_of(source))->files[0])->header.provenance;
    bool ok = etl_output_write(arguments, &source, 1, taken->window, taken->coverage, err);
    source_destroy(source);
    return ok;
}
