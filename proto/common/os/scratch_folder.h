/* A folder for temporary files that no other user can enter, made when it is first needed. */
#pragma once
#include "proto/common/base/arena.h"
#include "proto/common/base/error.h"

/* Set `arena`, and zero the rest. */
struct scratch_folder {
    struct arena *arena;
    const char *path;
};

const char *scratch_folder_path(struct scratch_folder *folder, struct error *err); /* or NULL */
void scratch_folder_remove(struct scratch_folder *folder); /* with its files, if it was made */
