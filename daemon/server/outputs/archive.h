/* Names, creates and deletes the files of one output in its folder.
 *
 *     kernel-20260301T093000.576288Z[-label]-5d41402a.etwd
 *
 * The last part of a name is a checksum of the rest and of the output's identity. That is how an
 * output recognises its own files after a restart, whatever their format. One thread. */
#pragma once
#include "config/outputs.h"
#include "proto/common/os/file.h"
#include "proto/common/os/log.h"

#define ARCHIVE_PART_SUFFIX ".part"
#define ARCHIVE_TIME_DECIMALS 6   /* of the times in a name */
#define ARCHIVE_RETRY_NS NS_PER_S /* after a disk has failed */

/* A file that is being written. */
struct archive_file {
    struct archive_file *next;
    struct file *file; /* NULL if there is none */
    struct buffer path;
    uint64_t bytes;
};

struct archive {
    const struct output_spec *spec;
    const char *session;
    bool is_for_snapshots; /* whose names end in .part until they are whole */
    uint64_t identity;
    int64_t last_name_us;
    struct archive_file *open_files;
    bool has_recovered, has_sweep_failed;
};

void archive_init(struct archive *archive, const struct session_spec *session,
                  const struct output_spec *spec);

/* If the file is one of the archive's, whole or not: the size of its name before the checksum's
 * dash. Otherwise 0. Any thread. */
size_t archive_stem_size(const struct archive *archive, const char *name, bool *is_part);

/* Creates and checks the folder. The first time, it also renames the .part files that a crash
 * left. */
bool archive_prepare(struct archive *archive, struct error *err);

/* Fails if free disk space is below the minimum, even after deleting old files. */
bool archive_make_room(struct archive *archive, struct error *err);

/* Deletes what is too old, or over the total. It logs the first of a run of failures. */
void archive_sweep(struct archive *archive);
/* How often to sweep while no file closes. */
int64_t archive_sweep_interval_ns(const struct archive *archive);

/* Logs `what` and then `why`, after the names of the session and the folder. */
void archive_log(const struct archive *archive, enum log_level level, const char *what,
                 const char *why);

/* `label` may be NULL. `file` is zeroed or closed, and must not move until it is closed. */
bool archive_create(struct archive *archive, const char *label, struct archive_file *file,
                    struct error *err);
/* A write that fails leaves the file as it was before. */
bool archive_write(struct archive_file *file, const void *bytes, size_t size, struct error *err);
/* Closes the file, and removes it if it is empty. `file->path` is then its final name, which the
 * caller releases. */
bool archive_close(struct archive *archive, struct archive_file *file, struct error *err);
