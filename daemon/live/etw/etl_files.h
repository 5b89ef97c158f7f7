/* Creates, rotates and deletes the .etl files of one ETW session. They hold every event, whatever
 * the access rules say, and ETW would give them their folder's permissions. So each is created
 * here, empty and private, before ETW gets its name. One thread at a time. */
#pragma once
#include "config/trace.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/calendar.h"

struct etl_files {
    const struct etl_spec *spec; /* borrowed */
    const char *owner;           /* the ETW session's name; borrowed */
    struct etl_files *next_claim;
    struct arena arena;
    const char *folder;
    const char *stem; /* the path without its .etl */
    const char *previous;
    char time[TIME_TEXT_BYTES]; /* the start time, which makes the file names unique */
    unsigned number;
    bool has_set_aside;
    bool is_superseded; /* a later ETW session has taken its file; under the lock of the claims */

    struct buffer path; /* of the file that ETW writes, or is about to; empty if there is none */
    struct buffer earlier_path;
    uint64_t opening_bytes;
    int64_t opened_ns;
};

/* For a zeroed struct. Prepares the folder, makes the files of earlier ETW sessions private, and
 * creates the first file. An earlier file of that name becomes NAME.previous.etl. */
bool etl_files_begin(struct etl_files *files, const struct etl_spec *spec, const char *owner,
                     struct error *err);
void etl_files_release(struct etl_files *files);

/* Creates the next numbered file. */
bool etl_files_add(struct etl_files *files, struct error *err);
/* Undoes the last `begin` or `add`, whose file ETW did not write to. So failed starts leave no
 * empty files, and do not overwrite the file from before a crash. */
void etl_files_undo(struct etl_files *files);

/* Notes that the file has its opening rundown, and is ready for events. */
void etl_files_mark_open(struct etl_files *files, int64_t now_ns);
bool etl_files_is_full(const struct etl_files *files, int64_t now_ns);

/* Renames `merged` to `path`, which is one of the closed files, unless that has been deleted or
 * has passed to a later session. If it fails, it deletes `merged`. Any thread. */
bool etl_files_replace(struct etl_files *files, const char *merged, const char *path,
                       struct error *err);

/* Deletes the numbered files that exceed the `keep` limits. */
bool etl_files_sweep(const struct etl_files *files, struct error *err);
/* Removes what merges left when the daemon ended during them. Call it only between merges. */
void etl_files_remove_temporaries(const struct etl_files *files);
