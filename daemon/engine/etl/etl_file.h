/* Opens an .etl file, finds its logfile header, and reads its bytes with a sticky error. */
#pragma once
#include "daemon/engine/etl/logfile_header.h"
#include "daemon/engine/omissions.h"
#include "proto/common/os/file.h"

#define BUFFER_HEADER_BYTES 72

struct etl_file {
    char *path;
    struct file *handle;
    uint64_t size; /* when it was opened: what is written later is not read */
    struct etl_header header;
    struct omission omissions[2]; /* as the header's provenance gives them */
    size_t omission_count;
    struct error failure; /* sticky: the first read error or allocation failure */
};

/* `file` starts zeroed, and is closed whether or not this succeeds. It takes ownership of `handle`,
 * and calls it `path`. */
bool etl_file_open(struct etl_file *file, struct file *handle, const char *path, struct error *err);
void etl_file_close(struct etl_file *file);

/* Returns the size read, which is less only at the end of the file or after a failure. */
size_t etl_file_read(struct etl_file *file, uint64_t offset, void *bytes, size_t size);

static inline bool etl_file_failed(const struct etl_file *file)
{
    return file->failure.status != STATUS_OK;
}
