#include "daemon/server/outputs/archive.h"

#include "daemon/engine/cut/cut.h"
#include "daemon/engine/recording/recording.h"
#include "proto/common/base/calendar.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/disk.h"
#include "proto/common/os/path.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_ATTEMPTS 16
#define SWEEP_INTERVAL_NS (10 * NS_PER_S)
#define TAG_BYTES 9 /* with its dash */

static atomic_int_fast64_t first_archive_us; /* in UTC. No file of this daemon's began before it */

static const char *const extensions[] = {[OUTPUT_ETWD] = RECORDING_EXTENSION,
                                         [OUTPUT_JSON] = ".jsonl",
                                         [OUTPUT_CSV] = ".csv",
                                         [OUTPUT_ETL] = ETL_EXTENSION};

/* ---- Names. Files outlive releases, so how a name is made must never change. ---- */

static uint64_t mix(uint64_t sum, const char *text, size_t size)
{
    return (sum ^ recording_checksum(text, size)) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static uint64_t mix_text(uint64_t sum, const char *text)
{
    return text ? mix(sum, text, strlen(text)) : sum + 1;
}

/* A hash of the output's format, its selection and the last component of its folder. The rest of
 * the path depends on how etwd was started. */
static uint64_t identity_of(const struct output_spec *spec)
{
    const char *folder = spec->folder.text;
    size_t end = strlen(folder);
    while (end && path_is_separator(folder[end - 1]))
        end--;
    size_t start = end;
    while (start && !path_is_separator(folder[start - 1]))
        start--;
    uint64_t sum = mix_text(mix(0, folder + start, end - start), extensions[spec->format]);
    for (size_t i = 0; i < spec->events.count; i++)
        sum = mix_text(sum, spec->events.items[i].text);
    return mix_text(sum, spec->where.text);
}

void archive_init(struct archive *archive, const struct session_spec *session,
                  const struct output_spec *spec)
{
    *archive = (struct archive){spec, session->name, spec == session->snapshots};
    atomic_compare_exchange_strong(&first_archive_us, &(int_fast64_t){0}, clock_utc_ns() / 1000);
    uint64_t twins_before = 0;
    for (size_t i = 0; i < session->output_count && &session->outputs[i] != spec; i++)
        twins_before += identity_of(&session->outputs[i]) == identity_of(spec);
    archive->identity = mix_text(identity_of(spec), session->name) +
                        (archive->is_for_snapshots ? UINT64_MAX : twins_before);
}

static void format_tag(const struct archive *archive, const char *stem, size_t size,
                       char tag[TAG_BYTES + 1])
{
    (void)snprintf(tag, TAG_BYTES + 1, "-%08x",
                   (unsigned)(mix(archive->identity, stem, size) >> 32));
}

static bool is_own(const struct archive *archive, const char *name, const char *suffix)
{
    char end[32];
    size_t size = strlen(name);
    size_t end_size = TAG_BYTES + strlen(extensions[archive->spec->format]) + strlen(suffix);
    if (size <= end_size || strncmp(name, archive->session, strlen(archive->session)) != 0)
        return false;
    format_tag(archive, name, size - end_size, end);
    (void)snprintf(end + TAG_BYTES, sizeof end - TAG_BYTES, "%s%s",
                   extensions[archive->spec->format], suffix);
    return strcmp(name + size - end_size, end) == 0;
}

size_t archive_stem_size(const struct archive *archive, const char *name, bool *is_part)
{
    *is_part = is_own(archive, name, ARCHIVE_PART_SUFFIX);
    return *is_part || is_own(archive, name, "") ? (size_t)(strrchr(name, '-') - name) : 0;
}

static void begin_path(const struct archive *archive, struct buffer *path)
{
    buffer_clear(path);
    buffer_append_text(path, archive->spec->folder.text);
    if (path->size && !path_is_separator(path->data[path->size - 1]))
        buffer_append_char(path, '/');
}

static bool next_path(struct archive *archive, const char *label, struct buffer *path)
{
    archive->last_name_us = MAX(archive->last_name_us + 1, clock_utc_ns() / 1000);
    char time[TIME_TEXT_BYTES];
    calendar_format_for_name(archive->last_name_us * 1000, ARCHIVE_TIME_DECIMALS, time);
    begin_path(archive, path);
    size_t stem = path->size;
    buffer_printf(path, "%s-%s%s%s", archive->session, time, label ? "-" : "", label ? label : "");
    if (path->failed)
        return false;
    char tag[TAG_BYTES + 1];
    format_tag(archive, path->data + stem, path->size - stem, tag);
    buffer_printf(path, "%s%s%s", tag, extensions[archive->spec->format],
                  archive->is_for_snapshots ? ARCHIVE_PART_SUFFIX : "");
    return !path->failed;
}

/* Takes .part off a file's name, and off `path`. */
static bool name_as_whole(struct buffer *path, struct error *err)
{
    char *part = strdup(buffer_text(path));
    if (!part || path->failed) {
        free(part);
        return fail_no_memory(err);
    }
    path->size -= strlen(ARCHIVE_PART_SUFFIX);
    bool ok = path_kind(buffer_text(path)) == PATH_MISSING
                  ? path_rename(part, buffer_text(path), err)
                  : fail(err, STATUS_ALREADY_EXISTS, "cannot rename %s: the name is taken", part);
    free(part);
    return ok;
}

/* ---- The folder ---- */

static bool is_own_and_whole(const void *context, const char *name)
{
    const struct archive *archive = context;
    for (struct archive_file *file = archive->open_files; file; file = file->next)
        if (strcmp(path_name(buffer_text(&file->path)), name) == 0)
            return false;
    return is_own(archive, name, "");
}

/* After a reload, the session that this one replaces may still be finishing its snapshots. Only an
 * earlier daemon's were left by a crash. Names sort by the time at which their files began. */
static bool is_of_earlier_daemon(const struct archive *archive, const char *name)
{
    char start[TIME_TEXT_BYTES];
    calendar_format_for_name(first_archive_us * 1000, ARCHIVE_TIME_DECIMALS, start);
    return strncmp(name + strlen(archive->session) + 1, start, strlen(start)) < 0;
}

static bool is_own_part(const void *archive, const char *name)
{
    return is_own(archive, name, ARCHIVE_PART_SUFFIX) && is_of_earlier_daemon(archive, name);
}

static bool is_own_temporary(const void *archive, const char *name)
{
    return is_own(archive, name, ARCHIVE_PART_SUFFIX CUT_TEMPORARY_SUFFIX) &&
           is_of_earlier_daemon(archive, name);
}

/* A crash may leave half a cut beside the draft of an .etl. */
static void remove_temporaries(const struct archive *archive)
{
    struct file_set temporaries = {archive->spec->folder.text, is_own_temporary, archive};
    struct file_listing listing;
    struct error ignored;
    bool is_listed = file_set_list(&temporaries, &listing, &ignored);
    for (size_t i = 0; is_listed && i < listing.count; i++)
        path_remove(listing.files[i].path, &ignored);
    file_listing_release(&listing);
}

static bool recover(struct archive *archive, struct error *err)
{
    struct file_set parts = {archive->spec->folder.text, is_own_part, archive};
    struct file_listing listing;
    struct buffer path = {0};
    remove_temporaries(archive);
    archive->has_recovered = file_set_list(&parts, &listing, err);
    for (size_t i = 0; archive->has_recovered && i < listing.count; i++) {
        struct error ignored; /* it can be read under either name */
        buffer_clear(&path);
        buffer_append_text(&path, listing.files[i].path);
        name_as_whole(&path, &ignored);
    }
    buffer_release(&path);
    file_listing_release(&listing);
    return archive->has_recovered;
}

bool archive_prepare(struct archive *archive, struct error *err)
{
    return folder_prepare(archive->spec->folder.text, err) &&
           (archive->has_recovered || recover(archive, err));
}

static struct file_set own_files(const struct archive *archive)
{
    struct file_set set = {archive->spec->folder.text, is_own_and_whole, archive,
                           archive->open_files != NULL};
    for (const struct archive_file *file = archive->open_files; file; file = file->next)
        set.open_bytes += file->bytes;
    return set;
}

void archive_log(const struct archive *archive, enum log_level level, const char *what,
                 const char *why)
{
    log_write(level, "session '%s': %s %s: %s%s", archive->session,
              archive->is_for_snapshots ? "snapshots in" : "output to", archive->spec->folder.text,
              what, why);
}

void archive_sweep(struct archive *archive)
{
    struct file_set set = own_files(archive);
    struct error err;
    bool has_failed = archive->has_recovered && !retention_sweep(&archive->spec->keep, &set, &err);
    if (has_failed && !archive->has_sweep_failed)
        archive_log(archive, LOG_WARNING, "old files were not deleted: ", err.message);
    archive->has_sweep_failed = has_failed;
}

int64_t archive_sweep_interval_ns(const struct archive *archive)
{
    int64_t age_ns = archive->spec->keep.age_ns;
    return age_ns ? MIN(age_ns / 4, SWEEP_INTERVAL_NS) : SWEEP_INTERVAL_NS;
}

bool archive_make_room(struct archive *archive, struct error *err)
{
    struct file_set set = own_files(archive);
    return retention_make_room(&archive->spec->keep, &set, err);
}

/* ---- Files ---- */

bool archive_create(struct archive *archive, const char *label, struct archive_file *file,
                    struct error *err)
{
    for (int attempt = 1; !file->file; attempt++) {
        if (!next_path(archive, label, &file->path))
            return fail_no_memory(err);
        file->file = file_create(buffer_text(&file->path), FILE_NEW, true, err);
        if (!file->file && (err->status != STATUS_ALREADY_EXISTS || attempt == NAME_ATTEMPTS))
            return false;
    }
    file->bytes = 0;
    file->next = archive->open_files;
    archive->open_files = file;
    return true;
}

bool archive_write(struct archive_file *file, const void *bytes, size_t size, struct error *err)
{
    if (file_write(file->file, bytes, size, err)) {
        file->bytes += size;
        return true;
    }
    struct error ignored; /* readers accept a truncated file */
    path_truncate(buffer_text(&file->path), file->bytes, &ignored);
    return false;
}

bool archive_close(struct archive *archive, struct archive_file *file, struct error *err)
{
    struct archive_file **link = &archive->open_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    file_close(file->file);
    file->file = NULL;
    if (!file->bytes)
        return path_remove(buffer_text(&file->path), err);
    return !archive->is_for_snapshots || name_as_whole(&file->path, err);
}
