#include "daemon/engine/etl/etl_file.h"

#include "daemon/engine/etl/records.h"

#include <inttypes.h>
#include <stdlib.h>

#define START_BYTES 8192 /* holds the logfile header, with names of the longest kind */

/* Recognises other formats by their magic bytes, for a better error. Traces often come in
 * archives. */
static const char *explain_start(struct reader start)
{
    static const struct {
        const char *magic, *reason;
    } others[] = {
        {"PK\x03\x04", "it is a zip archive; unpack it first"},
        {"7z\xbc\xaf", "it is a 7-Zip archive; unpack it first"},
        {"Rar!", "it is a RAR archive; unpack it first"},
        {"MSCF", "it is a cabinet; unpack it first, with expand or cabextract"},
        {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
        {"BZh", "it is compressed with bzip2; unpack it first"},
        {"\3757zXZ", "it is compressed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
        {"ElfFile", "it is an event log (.evtx), which etwd does not read"},
        {"Nettrace", "it is an EventPipe trace (.nettrace), which etwd does not read"},
        {"PERFILE2", "it is a perf.data file, which etwd does not read"},
        {"version https://git-lfs", "it is a Git LFS pointer; run 'git lfs pull'"},
    };
    for (size_t i = 0; i < COUNT(others); i++) {
        size_t size = strlen(others[i].magic);
        if (size <= start.left && memcmp(start.next, others[i].magic, size) == 0)
            return others[i].reason;
    }
    return "it does not start with a logfile header";
}

static bool parse_header(struct etl_file *file, struct reader in, struct error *err)
{
    static const char not_a_trace[] = "this is not an .etl trace";
    if (!in.left)
        return fail(err, STATUS_INVALID_ARGUMENT, "%s: the file is empty", not_a_trace);
    const struct reader start = in;
    struct outline outline;
    struct record record;
    bool starts_well = read_bytes(&in, BUFFER_HEADER_BYTES) &&
                       record_outline(in.next, in.left, &outline) && outline.kind == HEADER_SYSTEM;
    if (starts_well) {
        outline.size = (uint16_t)MIN(outline.size, in.left);
        starts_well = outline.header_size <= outline.size &&
                      record_parse(in.next, &outline, &record) && record_is_logfile_header(&record);
    }
    if (!starts_well)
        return fail(err, STATUS_INVALID_ARGUMENT, "%s: %s", not_a_trace, explain_start(start));
    return logfile_header_read(&record, &file->header, err) ||
           (err->status == STATUS_DATA_LOSS &&
            fail(err, STATUS_DATA_LOSS, "the logfile header is cut off at offset %d",
                 BUFFER_HEADER_BYTES + outline.size));
}

/* A snapshot has a window too, and tells of it in its coverage. */
static void list_omissions(struct etl_file *file)
{
    const struct etl_provenance *provenance = &file->header.provenance;
    if (provenance->omits)
        file->omissions[file->omission_count++] =
            (struct omission){OMISSION_PART, provenance->omits, "the events that a filter chose",
                              "", .from_file = ""};
    if (!*provenance->coverage && !time_window_is_all(provenance->window))
        file->omissions[file->omission_count++] =
            (struct omission){OMISSION_WINDOW, 0, "", "", provenance->window, ""};
}

bool etl_file_open(struct etl_file *file, struct file *handle, const char *path, struct error *err)
{
    file->handle = handle;
    file->path = strdup(path);
    if (!file->path)
        return fail_no_memory(err);
    uint8_t start[START_BYTES];
    size_t size;
    if (!file_read_at(file->handle, 0, start, sizeof start, &size, err))
        return false;
    file->size = file_size(file->handle);
    if (!parse_header(file, reader_over(start, size), err))
        return fail_within(err, "%s", path);
    list_omissions(file);
    return true;
}

void etl_file_close(struct etl_file *file)
{
    file_close(file->handle);
    free(file->header.session);
    free(file->path);
}

size_t etl_file_read(struct etl_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset >= file->size || etl_file_failed(file))
        return 0;
    size_t wanted = MIN(size, file->size - offset);
    size_t got = 0;
    if (file_read_at(file->handle, offset, bytes, wanted, &got, &file->failure) && got < wanted)
        fail(&file->failure, STATUS_DATA_LOSS,
             "%s: the file was cut short while it was being read, before offset %" PRIu64,
             file->path, offset + wanted);
    return got;
}
