#include "daemon/live/etw/etl_files.h"

#include "daemon/engine/cut/cut.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/disk.h"
#include "proto/common/os/path.h"
#include "proto/common/os/thread.h"
#include "proto/common/os/trust.h"

#include <stdio.h>

#define TIME_SHAPE "-00000000T000000Z-" /* a zero stands for any digit */
#define DIGITS "0123456789"
#define NAME_ATTEMPTS 1000
#define FILE_NAME_BYTES 1024
#define STALE_NS (10 * NS_PER_S)

static bool is_numbered(const struct etl_files *files, const char *name)
{
    const char *stem = path_name(files->stem);
    if (!ascii_starts_with(name, stem))
        return false;
    name += strlen(stem);
    for (const char *shape = TIME_SHAPE; *shape; shape++, name++)
        if (*shape == '0' ? !strspn(name, DIGITS) : *name != *shape)
            return false;
    return strspn(name, DIGITS) && strcmp(name + strspn(name, DIGITS), ETL_EXTENSION) == 0;
}

static bool is_own(const void *context, const char *name)
{
    const struct etl_files *files = context;
    return files->spec->mode == ETL_NUMBERED
               ? is_numbered(files, name)
               : ascii_equal(name, path_name(files->spec->file.text)) ||
                     ascii_equal(name, path_name(files->previous));
}

static bool is_own_and_closed(const void *context, const char *name)
{
    const struct etl_files *files = context;
    return is_numbered(files, name) && !ascii_equal(name, path_name(files->path.data));
}

/* Earlier releases of etwd left these files with their folder's permissions. */
static bool make_earlier_files_private(const struct etl_files *files, struct error *err)
{
    struct file_listing listing;
    bool ok = file_set_list(&(struct file_set){files->folder, is_own, files}, &listing, err);
    for (size_t i = 0; ok && i < listing.count; i++)
        ok = path_check_private(listing.files[i].path, err) ||
             path_make_private(listing.files[i].path, err);
    file_listing_release(&listing);
    return ok;
}

static bool create(struct etl_files *files, struct error *err)
{
    const char *path = buffer_text(&files->path);
    if (files->path.failed)
        return fail_no_memory(err);
    struct file *file = file_create(path, FILE_NEW, true, err);
    file_close(file);
    return file != NULL;
}

static void swap_paths(struct etl_files *files)
{
    struct buffer path = files->path;
    files->path = files->earlier_path;
    files->earlier_path = path;
}

bool etl_files_add(struct etl_files *files, struct error *err)
{
    swap_paths(files);
    /* An ETW session that started in the same second may have used some of the numbers. */
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        buffer_clear(&files->path);
        buffer_printf(&files->path, "%s-%s-%u" ETL_EXTENSION, files->stem, files->time,
                      ++files->number);
        if (create(files, err))
            return true;
        if (err->status != STATUS_ALREADY_EXISTS)
            break;
    }
    files->number--;
    swap_paths(files);
    return false;
}

/* ETW would overwrite an earlier file, and with it the events from just before a crash. */
static bool create_only_file(struct etl_files *files, struct error *err)
{
    const char *path = files->spec->file.text;
    files->has_set_aside = path_kind(path) == PATH_FILE;
    if (files->has_set_aside && !path_rename(path, files->previous, err))
        return files->has_set_aside = false;
    buffer_append_text(&files->path, path);
    if (create(files, err))
        return true;
    buffer_clear(&files->path);
    return false;
}

static bool make_names(struct etl_files *files)
{
    const char *path = files->spec->file.text;
    size_t stem_size =
        strlen(path) - (path_has_extension(path, ETL_EXTENSION) ? strlen(ETL_EXTENSION) : 0);
    size_t previous_size = stem_size + sizeof ".previous" ETL_EXTENSION;
    char *stem = arena_text(&files->arena, path);
    char *previous = arena_alloc(&files->arena, previous_size);
    files->folder = path_folder(&files->arena, path);
    if (!stem || !previous || !files->folder)
        return false;
    stem[stem_size] = '\0';
    snprintf(previous, previous_size, "%s.previous" ETL_EXTENSION, stem);
    files->stem = stem;
    files->previous = previous;

    calendar_format_for_name(clock_utc_ns(), 0, files->time);
    return true;
}

/* A list of the files in use by all ETW sessions. Without it, a second session would rename the
 * file that the first is writing. */
static struct mutex claims_mutex;
static struct etl_files *claims;

static bool claim(struct etl_files *files, struct error *err)
{
    mutex_lock(&claims_mutex);
    const struct etl_files *other = claims;
    while (other &&
           !(ascii_equal(other->stem, files->stem) && strcmp(other->owner, files->owner) != 0))
        other = other->next_claim;
    if (other) {
        fail(err, STATUS_ALREADY_EXISTS,
             "the ETW session '%s' already writes %s; give each session an 'etl' file of its own",
             other->owner, files->spec->file.text);
    } else {
        for (struct etl_files *earlier = claims; earlier; earlier = earlier->next_claim)
            earlier->is_superseded |= ascii_equal(earlier->stem, files->stem);
        files->next_claim = claims;
        claims = files;
    }
    mutex_unlock(&claims_mutex);
    return !other;
}

static void drop_claim(const struct etl_files *files)
{
    mutex_lock(&claims_mutex);
    struct etl_files **link = &claims;
    while (*link && *link != files)
        link = &(*link)->next_claim;
    if (*link)
        *link = files->next_claim;
    mutex_unlock(&claims_mutex);
}

bool etl_files_replace(struct etl_files *files, const char *merged, const char *path,
                       struct error *err)
{
    mutex_lock(&claims_mutex);
    bool ok = !files->is_superseded && path_kind(path) == PATH_FILE
                  ? path_rename(merged, path, err)
                  : fail(err, STATUS_ABORTED, "the session started again before it was merged");
    mutex_unlock(&claims_mutex);
    if (!ok)
        path_remove(merged, &(struct error){0});
    return ok;
}

static bool is_own_temporary(const void *files, const char *name)
{
    char merged[FILE_NAME_BYTES];
    size_t size = strlen(name) - MIN(strlen(name), strlen(CUT_TEMPORARY_SUFFIX));
    (void)snprintf(merged, sizeof merged, "%.*s", (int)size, name);
    return strcmp(name + size, CUT_TEMPORARY_SUFFIX) == 0 && is_own(files, merged);
}

/* An earlier run's merge may still be at work, and then keeps writing its file. */
void etl_files_remove_temporaries(const struct etl_files *files)
{
    struct file_listing listing;
    struct error ignored;
    bool ok = file_set_list(&(struct file_set){files->folder, is_own_temporary, files}, &listing,
                            &ignored);
    for (size_t i = 0; ok && i < listing.count; i++) {
        struct file_facts facts;
        if (path_describe(listing.files[i].path, &facts) &&
            facts.written_utc_ns < clock_utc_ns() - STALE_NS)
            path_remove(listing.files[i].path, &ignored);
    }
    file_listing_release(&listing);
}

bool etl_files_begin(struct etl_files *files, const struct etl_spec *spec, const char *owner,
                     struct error *err)
{
    files->spec = spec;
    files->owner = owner;
    if (!*path_name(spec->file.text) ||
        (spec->mode != ETL_NUMBERED && path_kind(spec->file.text) == PATH_FOLDER))
        return fail(err, STATUS_INVALID_ARGUMENT, "%s is a folder, and 'etl' names a file",
                    spec->file.text);
    if (!make_names(files))
        return fail_no_memory(err);
    etl_files_remove_temporaries(files);
    return (spec->mode == ETL_NUMBERED || claim(files, err)) &&
           folder_prepare(files->folder, err) && make_earlier_files_private(files, err) &&
           (spec->mode == ETL_NUMBERED ? etl_files_add(files, err) : create_only_file(files, err));
}

void etl_files_release(struct etl_files *files)
{
    drop_claim(files);
    arena_release(&files->arena);
    buffer_release(&files->path);
    buffer_release(&files->earlier_path);
}

void etl_files_undo(struct etl_files *files)
{
    struct error ignored; /* the error that caused the undo is the one to report */
    if (files->has_set_aside)
        path_rename(files->previous, files->spec->file.text, &ignored);
    else if (files->path.size)
        path_remove(buffer_text(&files->path), &ignored);
    files->has_set_aside = false;
    files->number -= files->number > 0;
    buffer_clear(&files->path);
    swap_paths(files);
}

static uint64_t open_bytes(const struct etl_files *files)
{
    struct file_facts facts;
    return path_describe(files->path.data, &facts) ? facts.bytes : 0;
}

void etl_files_mark_open(struct etl_files *files, int64_t now_ns)
{
    files->opening_bytes = open_bytes(files);
    files->opened_ns = now_ns;
}

/* A file always has room for events, even if its rundown alone exceeds the size limit. */
bool etl_files_is_full(const struct etl_files *files, int64_t now_ns)
{
    const struct etl_spec *spec = files->spec;
    return (spec->rotate_ns && now_ns - files->opened_ns >= spec->rotate_ns) ||
           open_bytes(files) >= MAX(spec->size_bytes, files->opening_bytes + spec->size_bytes / 2);
}

bool etl_files_sweep(const struct etl_files *files, struct error *err)
{
    struct file_set set = {files->folder, is_own_and_closed, files, true, open_bytes(files)};
    return retention_sweep(&files->spec->keep, &set, err) &&
           retention_make_room(&files->spec->keep, &set, err);
}
