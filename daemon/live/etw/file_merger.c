/* The merger thread: rewrites each file that ETW has closed, with what merger.h adds. The file is
 * replaced in one step, so it is whole at every moment, and a failure only leaves it unmerged. */
#include "daemon/engine/cut/cut.h"
#include "daemon/engine/etl/etl.h"
#include "daemon/live/etw/etw_session.h"
#include "daemon/live/etw/merger.h"
#include "proto/common/os/log.h"

#define CLOSE_TRIES 20
#define CLOSE_WAIT_NS (100 * NS_PER_MS)

/* ETW sets the end time when it closes a file. */
static bool await_closing(const char *path, struct error *err)
{
    for (int tries = 1;; tries++) {
        struct etl *etl = etl_open(path, err);
        bool is_closed = etl && etl_get_file(etl)->header.end_utc_ns;
        etl_close(etl);
        if (is_closed)
            return true;
        if (tries == CLOSE_TRIES || path_kind(path) != PATH_FILE)
            return etl && fail(err, STATUS_UNAVAILABLE, "ETW has not finished it");
        thread_sleep_until(clock_now_ns() + CLOSE_WAIT_NS);
    }
}

static void merge_file(struct etw_session *etw, const char *path)
{
    struct cut_request request = CUT_EVERYTHING;
    struct cut_summary summary;
    struct buffer merged = {0};
    struct error err;
    etl_files_remove_temporaries(&etw->files);
    request.supplement = merger_create();
    bool ok = (request.supplement || fail_no_memory(&err)) && await_closing(path, &err) &&
              cut_to_temporary(path, &request, &merged, &summary, &err) &&
              etl_files_replace(&etw->files, buffer_text(&merged), path, &err);
    if (ok)
        log_write(LOG_INFO, "merged %s", path);
    else if (path_kind(path) != PATH_MISSING) /* retention may have deleted it */
        log_write(LOG_WARNING, "%s lacks its image identities and schemas: %s", path, err.message);
    if (request.supplement)
        request.supplement->destroy(request.supplement);
    buffer_release(&merged);
}

void file_merger_add(struct etw_session *etw, const char *path)
{
    mutex_lock(&etw->mutex);
    bool has_room = etw->closed_files.size < ETW_SESSION_MAX_CLOSED_BYTES;
    if (has_room)
        buffer_append(&etw->closed_files, path, strlen(path) + 1);
    mutex_unlock(&etw->mutex);
    condition_wake_all(&etw->change);
    if (!has_room)
        log_write(
            LOG_WARNING,
            "%s lacks its image identities and schemas: files close faster than they can be merged",
            path);
}

void file_merger_run(struct etw_session *etw)
{
    thread_set_high_priority(false);
    for (bool is_over = false; !is_over;) {
        mutex_lock(&etw->mutex);
        while (!(is_over = etw->has_exited[ETW_SESSION_WATCHER] &&
                           etw->has_exited[ETW_SESSION_CONTROLLER]) &&
               !etw->closed_files.size)
            condition_wait(&etw->change, &etw->mutex, NEVER_NS);
        struct buffer paths = etw->closed_files;
        etw->closed_files = (struct buffer){0};
        mutex_unlock(&etw->mutex);
        for (size_t at = 0; at < paths.size; at += strlen(paths.data + at) + 1)
            merge_file(etw, paths.data + at);
        buffer_release(&paths);
    }
    if (etw->files.path.size)
        merge_file(etw, buffer_text(&etw->files.path));
}
