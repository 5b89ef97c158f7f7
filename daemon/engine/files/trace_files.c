/* Turns paths into file sources. This is the one place that knows which formats there are. */
#include "daemon/engine/files/trace_files.h"

#include "daemon/engine/files/etl_source.h"
#include "daemon/engine/files/recording_source.h"
#include "daemon/engine/files/zip_archive.h"
#include "daemon/engine/recording/recording_blocks.h"
#include "proto/common/os/thread.h"

#include <stdlib.h>

#define THREADS_MIN_BYTES MIB  /* less is read in a few milliseconds */
#define THREADED_MAX_SOURCES 4 /* each has threads and buffers of its own */

struct opened {
    struct trace_files files;
    struct file_progress progress;
    bool is_for_replay;
    bool is_for_facts;          /* only the first file's header is wanted */
    struct schema_pool schemas; /* of all the recordings */
    struct arena arena;
    struct trace_facts *facts;
    struct recording_outline *recordings;
    size_t recording_count;
    struct etl *waiting[ETL_FILES_MAX]; /* NULL once a source owns the file */
    size_t etl_count;
    size_t threaded_count;
};

static struct file_progress *progress_of(struct opened *opened)
{
    return opened->progress.options.progress ? &opened->progress : NULL;
}

static bool has_room_for_etls(const struct opened *opened, size_t count, struct error *err)
{
    return count <= ETL_FILES_MAX - opened->etl_count ||
           fail(err, STATUS_INVALID_ARGUMENT, "there are too many .etl files; the limit is %d",
                ETL_FILES_MAX);
}

static bool add_etl(struct opened *opened, struct etl *etl)
{
    if (!etl)
        return false;
    opened->waiting[opened->etl_count++] = etl;
    opened->facts[opened->files.file_count++] = etl_facts(etl);
    return true;
}

static bool open_archive(struct opened *opened, const char *path, struct error *err)
{
    struct zip_archive *zip = zip_open(path, err);
    size_t count = !zip ? 0 : opened->is_for_facts ? 1 : zip_trace_count(zip);
    bool ok = zip && has_room_for_etls(opened, count, err);
    if (ok)
        opened->progress.total += 3 * (double)zip_unpacked_bytes(zip);
    for (size_t i = 0; ok && i < count; i++) {
        struct file *file = zip_unpack(zip, i, opened->is_for_facts, progress_of(opened), err);
        ok = file && add_etl(opened, etl_open_handle(file, zip_trace_name(zip, i), err));
    }
    zip_close(zip);
    return ok;
}

static void extend_span(struct trace_files *files, int64_t first_utc_ns, int64_t last_utc_ns)
{
    files->first_utc_ns = MIN(files->first_utc_ns, first_utc_ns);
    files->last_utc_ns = MAX(files->last_utc_ns, last_utc_ns);
}

static bool open_recording(struct opened *opened, const char *path, struct error *err)
{
    struct recording_outline *outline = &opened->recordings[opened->recording_count++];
    if (!recording_outline_read(path, &opened->arena, outline, err))
        return false;
    opened->facts[opened->files.file_count++] = outline->facts;
    if (outline->first_utc_ns != INT64_MIN)
        extend_span(&opened->files, outline->first_utc_ns,
                    outline->facts.end_utc_ns ? outline->facts.end_utc_ns : INT64_MAX);
    opened->progress.total += (double)outline->facts.bytes;
    return true;
}

static bool open_path(struct opened *opened, const char *path, struct error *err)
{
    if (is_zip_archive(path))
        return open_archive(opened, path, err);
    if (is_recording(path))
        return open_recording(opened, path, err);
    if (!has_room_for_etls(opened, 1, err) || !add_etl(opened, etl_open(path, err)))
        return false;
    opened->progress.total += 2 * (double)opened->facts[opened->files.file_count - 1].bytes;
    return true;
}

static bool add_file_source(struct opened *opened, struct file_source *file)
{
    if (file)
        opened->files.sources[opened->files.source_count++] = &file->source;
    return file != NULL;
}

/* How many threads should help to read these files. */
static size_t helpers_for(struct opened *opened, struct etl *const *group, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += etl_get_file(group[i])->size;
    if (opened->is_for_replay || bytes < THREADS_MIN_BYTES ||
        opened->threaded_count == THREADED_MAX_SOURCES)
        return 0;
    opened->threaded_count++;
    return processor_count() - 1;
}

/* Creates one source from the waiting file at `first` and all that were recorded together with it,
 * directly or through another file. */
static bool add_etl_source(struct opened *opened, size_t first, struct error *err)
{
    struct etl *group[ETL_FILES_MAX] = {opened->waiting[first]};
    size_t count = 1;
    opened->waiting[first] = NULL;
    for (size_t member = 0; member < count; member++) {
        for (size_t i = first + 1; i < opened->etl_count; i++) {
            if (opened->waiting[i] && etl_are_companions(group[member], opened->waiting[i])) {
                group[count++] = opened->waiting[i];
                opened->waiting[i] = NULL;
            }
        }
    }
    struct file_source *file =
        etl_source_create(group, count, &opened->progress.options, progress_of(opened),
                          helpers_for(opened, group, count), err);
    if (file)
        extend_span(&opened->files, timebase_utc_ns(&file->timebase, file->first_ticks),
                    timebase_utc_ns(&file->timebase, file->last_ticks));
    return add_file_source(opened, file);
}

static int compare_recordings(const void *left, const void *right)
{
    const struct recording_outline *a = left, *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return strcmp(a->facts.path, b->facts.path);
}

/* Whether more files than a series' own `count` are of its boot. They may all be parts of one
 * trace, whose name would then not tell them apart. */
static bool shares_boot(const struct opened *opened, const struct recording_outline *series,
                        size_t count)
{
    int64_t boot_utc_ns = series->facts.machine.boot_utc_ns;
    size_t found = 0;
    for (size_t i = 0; boot_utc_ns && i < opened->files.file_count && found <= count; i++)
        found += is_same_boot(opened->facts[i].machine.boot_utc_ns, boot_utc_ns);
    return found > count;
}

/* Consecutive files of one series share a source, which keeps their exact order. The time of a file
 * that is left out is then no source's. */
static bool add_recording_sources(struct opened *opened, struct error *err)
{
    struct recording_outline *all = opened->recordings;
    qsort(all, opened->recording_count, sizeof *all, compare_recordings);
    for (size_t first = 0, end = 1; first < opened->recording_count; first = end++) {
        while (end < opened->recording_count && all[end].series &&
               all[end].series == all[first].series && all[end].part == all[end - 1].part + 1)
            end++;
        if (!add_file_source(opened, recording_source_create(
                                         all + first, end - first, opened->files.source_count,
                                         shares_boot(opened, all + first, end - first),
                                         opened->is_for_replay ? NULL : &opened->schemas,
                                         progress_of(opened), err)))
            return false;
    }
    return true;
}

/* Every path is checked before the first long pass. */
static bool open_all(struct opened *opened, const char *const *paths, size_t count,
                     struct error *err)
{
    if (count > TRACE_FILES_MAX)
        return fail(err, STATUS_INVALID_ARGUMENT, "%zu files are too many; the limit is %d", count,
                    TRACE_FILES_MAX);
    size_t most = count + ETL_FILES_MAX; /* an archive may hold many */
    opened->files.sources = arena_array(&opened->arena, most, sizeof *opened->files.sources);
    opened->files.facts = opened->facts = arena_array(&opened->arena, most, sizeof *opened->facts);
    opened->recordings = arena_array(&opened->arena, count, sizeof *opened->recordings);
    if (!opened->files.sources || !opened->facts || !opened->recordings)
        return fail_no_memory(err);
    for (size_t i = 0; i < count; i++)
        if (!open_path(opened, paths[i], err))
            return false;
    for (size_t i = 0; i < opened->etl_count; i++)
        if (opened->waiting[i] && !add_etl_source(opened, i, err))
            return false;
    return add_recording_sources(opened, err);
}

static struct trace_files *open_files(const char *const *paths, size_t count,
                                      const struct trace_options *options, bool is_for_replay,
                                      struct error *err)
{
    struct opened *opened = calloc(1, sizeof *opened);
    if (!opened) {
        fail_no_memory(err);
        return NULL;
    }
    opened->is_for_replay = is_for_replay;
    opened->files.first_utc_ns = INT64_MAX;
    opened->files.last_utc_ns = INT64_MIN;
    if (options)
        opened->progress.options = *options;
    opened->files.registry = opened->progress.options.registry;
    if (!open_all(opened, paths, count, err)) {
        trace_files_close(&opened->files);
        return NULL;
    }
    return &opened->files;
}

struct trace_files *trace_files_open(const char *const *paths, size_t count,
                                     const struct trace_options *options, struct error *err)
{
    return open_files(paths, count, options, false, err);
}

void trace_files_close(struct trace_files *files)
{
    if (!files)
        return;
    struct opened *opened = CONTAINER(files, struct opened, files);
    for (size_t i = 0; i < files->source_count; i++)
        source_destroy(files->sources[i]);
    for (size_t i = 0; i < opened->etl_count; i++)
        etl_close(opened->waiting[i]);
    schema_pool_release(&opened->schemas);
    arena_release(&opened->arena);
    free(opened);
}

struct file_source *file_source_open(const char *path, struct schema_registry *registry,
                                     struct error *err)
{
    struct trace_files *files =
        open_files(&path, 1, &(struct trace_options){.registry = registry}, true, err);
    if (!files)
        return NULL;
    struct file_source *file = files->source_count == 1 ? file_source_of(files->sources[0]) : NULL;
    if (file)
        files->source_count = 0;
    else
        fail(err, STATUS_INVALID_ARGUMENT,
             "%s: its traces were not recorded together, so they cannot be replayed as one; "
             "'etwctl dump' can merge them into a recording",
             path);
    trace_files_close(files);
    return file;
}

struct machine_facts trace_file_machine(const char *path)
{
    struct trace_facts facts = {0};
    struct recording_outline outline;
    struct opened opened = {.facts = &facts, .recordings = &outline, .is_for_facts = true};
    struct error ignored;
    open_path(&opened, path, &ignored);
    etl_close(opened.waiting[0]);
    arena_release(&opened.arena);
    return facts.machine;
}
