#include "proto/common/os/scratch_folder.h"

#include "proto/common/os/disk.h"
#include "proto/common/os/path.h"
#include "proto/common/os/system.h"

#define MAX_FILES 1024

const char *scratch_folder_path(struct scratch_folder *folder, struct error *err)
{
    uint64_t unique;
    if (folder->path || !system_random(&unique, sizeof unique, err))
        return folder->path;
    struct buffer parent = {0}, name = {0};
    folder_for_temporaries(&parent);
    buffer_printf(&name, "etwctl-%016llx", (unsigned long long)unique);
    const char *path = path_join(folder->arena, buffer_text(&parent), buffer_text(&name));
    if (!path || parent.failed || name.failed)
        (void)fail_no_memory(err);
    else if (folder_create(path, err))
        folder->path = path;
    buffer_release(&parent);
    buffer_release(&name);
    return folder->path;
}

void scratch_folder_remove(struct scratch_folder *folder)
{
    struct error ignored;
    struct path_list files = {0};
    if (!folder->path)
        return;
    if (folder_paths(folder->path, MAX_FILES, folder->arena, &files, &ignored))
        for (size_t i = 0; i < files.count; i++)
            path_remove(files.paths[i], &ignored);
    path_remove(folder->path, &ignored);
    folder->path = NULL;
}
