/* Writes a part of some .etl files as one .etl. The records that are selected keep their bytes and
 * their times. The context that they need goes along, and what lay outside the window becomes a
 * rundown at its edges. One thread.
 *
 *     struct cut *cut = cut_create(sources, count, &request, err);
 *     ... create the file ...
 *     cut_write(cut, file, &summary, err);
 *     cut_destroy(cut); */
#pragma once
#include "daemon/engine/cut/cut_request.h"
#include "daemon/engine/cut/process_names.h"

struct cut_summary {
    uint64_t bytes; /* of the buffers that were written whole, also after a failure */
    uint64_t selected;
    uint64_t duplicates; /* selected records that another file had too; not in `selected` */
    uint64_t context[ROLE_COUNT];
    uint64_t extra_switches; /* compact ones, which cannot be kept singly */
    int64_t lead_ns;         /* how long before the window the earliest kept request began */
    bool has_overflowed;     /* some context was forgotten for lack of room */
    char process_names[PROCESS_NAMES_BYTES]; /* of the context, if there is a selection */
    struct etl_header header;
};

struct cut;

/* Reads the sources, which are of .etl files and have not been read, and decides what to keep. It
 * borrows them and `request`. It fails if they are not all of one boot. */
struct cut *cut_create(struct source *const *sources, size_t count,
                       const struct cut_request *request, struct error *err);
void cut_destroy(struct cut *cut); /* accepts NULL */

/* Call it once, with an empty file. */
bool cut_write(struct cut *cut, struct file *file, struct cut_summary *summary, struct error *err);

/* Opens one .etl as a source that starts no threads. It takes `file` even if it fails, and accepts
 * NULL if `err` says why. */
struct source *cut_open_source(struct file *file, const char *name, struct error *err);

#define CUT_TEMPORARY_SUFFIX ".tmp"

/* Cuts the file at `path` into a private one beside it, whose path has CUT_TEMPORARY_SUFFIX and is
 * left in `temporary`. The caller renames it. After a failure there is no such file. */
bool cut_to_temporary(const char *path, const struct cut_request *request, struct buffer *temporary,
                      struct cut_summary *summary, struct error *err);
