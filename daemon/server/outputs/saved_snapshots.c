#include "daemon/server/outputs/saved_snapshots.h"

#include "daemon/server/outputs/archive.h"
#include "proto/common/base/calendar.h"
#include "proto/common/os/path.h"
#include "proto/common/os/trust.h"

#include <stdio.h>
#include <stdlib.h>

#define TIME_SIZE (SNAPSHOT_TIME_BYTES - 1)

/* ---- Names ---- */

struct snapshot_label snapshot_label(const char *trigger, int64_t fired_utc_ns)
{
    struct snapshot_label label;
    char time[TIME_TEXT_BYTES];
    calendar_format_for_name(fired_utc_ns, ARCHIVE_TIME_DECIMALS, time);
    (void)snprintf(label.text, sizeof label.text, "%.64s-%.*s", trigger, (int)TIME_SIZE, time);
    return label;
}

/* Reads TIME_SIZE characters. */
static bool parse_time(const char *text, int64_t *utc_ns)
{
    char time[TIME_TEXT_BYTES];
    (void)snprintf(time, sizeof time, "%.4s-%.2s-%.5s:%.2s:%.10s", text, text + 4, text + 6,
                   text + 11, text + 13);
    int64_t step_ns;
    struct error ignored;
    return calendar_parse(time, utc_ns, &step_ns, &ignored);
}

/* False: the file is not one of the archive's. */
static bool parse_name(const struct archive *archive, const char *name,
                       struct saved_snapshot *snapshot)
{
    *snapshot = (struct saved_snapshot){.fired_utc_ns = INT64_MIN};
    size_t stem_size = archive_stem_size(archive, name, &snapshot->is_unfinished);
    size_t id_at = strlen(archive->session) + 1, label_at = id_at + TIME_SIZE + 1;
    if (stem_size <= label_at || strlen(name) >= sizeof snapshot->file ||
        !parse_time(name + id_at, &snapshot->began_utc_ns))
        return false;
    memcpy(snapshot->id, name + id_at, TIME_SIZE);
    memcpy(snapshot->file, name,
           strlen(name) - (snapshot->is_unfinished ? strlen(ARCHIVE_PART_SUFFIX) : 0));

    size_t trigger_size = stem_size - label_at;
    int64_t fired_utc_ns;
    if (trigger_size > TIME_SIZE + 1 && parse_time(name + stem_size - TIME_SIZE, &fired_utc_ns)) {
        snapshot->fired_utc_ns = fired_utc_ns;
        trigger_size -= TIME_SIZE + 1;
    }
    memcpy(snapshot->trigger, name + label_at, MIN(trigger_size, sizeof snapshot->trigger - 1));
    return true;
}

/* ---- The folder ---- */

struct snapshot_search {
    struct archive archive;
    const char *id; /* or NULL, for all */
    struct saved_snapshots *found;
    size_t limit; /* `found` has room for twice as many */
};

/* A file that is renamed during the search may be found twice. Its whole name then comes first. */
static int latest_first(const void *a, const void *b)
{
    const struct saved_snapshot *left = a, *right = b;
    int order = strcmp(right->id, left->id);
    return order ? order : left->is_unfinished - right->is_unfinished;
}

static void keep_latest(struct saved_snapshots *found, size_t limit)
{
    qsort(found->items, found->count, sizeof *found->items, latest_first);
    size_t count = 0;
    for (size_t i = 0; i < found->count; i++)
        if (!count || strcmp(found->items[count - 1].file, found->items[i].file) != 0)
            found->items[count++] = found->items[i];
    found->count = MIN(count, limit);
    found->omitted += count - found->count;
}

static bool consider(void *context, const char *name, struct error *err)
{
    (void)err;
    struct snapshot_search *search = context;
    struct saved_snapshots *found = search->found;
    struct saved_snapshot *next = &found->items[found->count];
    if ((search->id && !strstr(name, search->id)) || !parse_name(&search->archive, name, next) ||
        (search->id && strcmp(next->id, search->id) != 0))
        return true;
    if (++found->count == 2 * search->limit)
        keep_latest(found, search->limit);
    return true;
}

/* Whoever could write to the folder could have a privileged daemon hand out any file. */
static bool search_folder(const struct session_spec *session, struct snapshot_search search,
                          struct error *err)
{
    const char *folder = session->snapshots->folder.text;
    archive_init(&search.archive, session, session->snapshots);
    if (path_kind(folder) != PATH_MISSING &&
        !(folder_check_trusted(folder, err) && folder_list(folder, consider, &search, err)))
        return false;
    keep_latest(search.found, search.limit);
    return true;
}

/* Sets its size, and puts its path in `path`. False: it has gone, or is not a regular file. */
static bool describe(const struct session_spec *session, struct saved_snapshot *snapshot,
                     struct buffer *path)
{
    struct file_facts facts;
    buffer_clear(path);
    buffer_printf(path, "%s/%s%s", session->snapshots->folder.text, snapshot->file,
                  snapshot->is_unfinished ? ARCHIVE_PART_SUFFIX : "");
    if (path_describe(buffer_text(path), &facts)) {
        snapshot->bytes = facts.bytes;
        return true;
    }
    return snapshot->is_unfinished; /* it may just have been renamed */
}

bool saved_snapshots_list(const struct session_spec *session, struct arena *arena,
                          struct saved_snapshots *list, struct error *err)
{
    *list = (struct saved_snapshots){arena_alloc(arena, SAVED_SNAPSHOTS_BYTES)};
    if (!list->items)
        return fail_no_memory(err);
    struct snapshot_search search = {.found = list, .limit = SNAPSHOTS_LISTED};
    bool is_listed = search_folder(session, search, err);
    size_t found_count = list->count;
    list->count = 0;
    if (!is_listed)
        return false;
    struct buffer path = {0};
    for (size_t i = 0; i < found_count; i++)
        if (describe(session, &list->items[i], &path))
            list->items[list->count++] = list->items[i];
    bool ok = !path.failed || fail_no_memory(err);
    buffer_release(&path);
    return ok;
}

struct file *saved_snapshot_open(const struct session_spec *session, const char *id,
                                 struct saved_snapshot *snapshot, struct error *err)
{
    struct saved_snapshot room[2];
    struct saved_snapshots found = {room};
    if (!session->snapshots) {
        fail(err, STATUS_FAILED_PRECONDITION, "session '%s' has no folder of 'snapshots'",
             session->name);
        return NULL;
    }
    if (!search_folder(session, (struct snapshot_search){.id = id, .found = &found, .limit = 1},
                       err))
        return NULL;
    struct buffer path = {0};
    struct file *file = NULL;
    if (!found.count || !describe(session, room, &path))
        fail(err, STATUS_NOT_FOUND,
             "session '%s' has no saved snapshot '%.64s'; `etwctl firings %s` lists them",
             session->name, id, session->name);
    else if (room->is_unfinished)
        fail(err, STATUS_FAILED_PRECONDITION, "snapshot '%s' is still being written", id);
    else if (path_check_trusted(buffer_text(&path), err))
        file = file_open(buffer_text(&path), err);
    if (file)
        *snapshot = *room;
    buffer_release(&path);
    return file;
}
