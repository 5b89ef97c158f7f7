#include "daemon/server/outputs/etl_recorder.h"

#include "daemon/engine/cut/cut.h"
#include "daemon/server/outputs/archive.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/disk.h"
#include "proto/common/os/thread.h"

#include <stdio.h>
#include <stdlib.h>

#define POLL_NS (20 * NS_PER_MS) /* while a snapshot waits for its `after` */

struct etl_job {
    struct etl_job *next; /* under the recorder's mutex */
    struct etl_draft *draft;
    struct archive_file file;
    char label[];
};

struct etl_recorder {
    struct draft_source source;
    struct thread *thread;

    struct mutex mutex; /* for these four */
    struct condition change;
    struct etl_job *jobs; /* the oldest first */
    bool has_work, is_closing;
    struct recorder_status shown;

    /* The recorder's thread alone uses the rest. */
    struct archive archive;
    struct recorder_status status;
    bool is_folder_ready;
    bool is_folder_at_fault; /* so the failure ends when the folder is ready */
    int64_t sweep_ns;
};

static void note_failure(struct etl_recorder *self, const struct error *err, bool is_of_folder)
{
    if (!self->status.failure.status || !is_of_folder || !self->is_folder_at_fault)
        archive_log(&self->archive, LOG_ERROR, "", err->message);
    self->status.failure = *err;
    self->is_folder_at_fault = is_of_folder;
}

static void maintain_folder(struct etl_recorder *self)
{
    struct archive *archive = &self->archive;
    struct error err;
    self->is_folder_ready = archive_prepare(archive, &err) && archive_make_room(archive, &err);
    if (!self->is_folder_ready)
        note_failure(self, &err, true);
    else if (self->is_folder_at_fault)
        self->status.failure.status = STATUS_OK;
    archive_sweep(archive);
    self->sweep_ns = clock_now_ns() + (!self->is_folder_ready ? ARCHIVE_RETRY_NS
                                                              : archive_sweep_interval_ns(archive));
}

/* Replaces the draft with the snapshot. If that fails, the draft is the snapshot. */
static void cut_draft(struct etl_recorder *self, struct etl_job *job)
{
    const char *path = buffer_text(&job->file.path);
    const struct cut_request request = {etl_draft_window(job->draft), .max_events = UINT64_MAX,
                                        .coverage = etl_draft_coverage(job->draft)};
    struct cut_summary summary;
    struct buffer temporary = {0};
    struct error err;
    if (cut_to_temporary(path, &request, &temporary, &summary, &err) &&
        path_rename(buffer_text(&temporary), path, &err)) {
        job->file.bytes = summary.bytes;
        self->status.counts.matched += summary.selected;
        self->status.counts.delivered += summary.selected;
    } else {
        path_remove(buffer_text(&temporary), &(struct error){0});
        archive_log(&self->archive, LOG_WARNING,
                    "a snapshot starts earlier than it should, and is larger: ", err.message);
    }
    buffer_release(&temporary);
}

/* `failure` is NULL if the draft is whole. */
static void close_file(struct etl_recorder *self, struct etl_job *job, const struct error *failure)
{
    struct error err;
    job->file.bytes = etl_draft_bytes(job->draft);
    file_close(job->file.file);
    job->file.file = NULL;
    if (failure)
        path_truncate(buffer_text(&job->file.path), job->file.bytes, &err);
    else
        cut_draft(self, job);
    if (!failure && etl_draft_lacks_context(job->draft))
        archive_log(&self->archive, LOG_WARNING,
                    "a snapshot lacks some of its processes, images or names; raise 'history'", "");
    if (!archive_close(&self->archive, &job->file, &err) && !failure)
        failure = &err;
    if (failure)
        note_failure(self, failure, false);
    else
        self->status.failure.status = STATUS_OK;
    self->status.bytes += job->file.bytes;
    (void)snprintf(self->status.file, sizeof self->status.file, "%s", buffer_text(&job->file.path));
    self->sweep_ns = 0;
}

/* A job waits for a folder that cannot be written, unless the recorder is closing. */
static enum draft_progress serve_job(struct etl_recorder *self, struct etl_job *job,
                                     bool is_closing)
{
    struct error err;
    bool is_open = job->file.file != NULL;
    if (!is_open) {
        if (self->is_folder_ready)
            maintain_folder(self);
        if (self->is_folder_ready &&
            !archive_create(&self->archive, job->label, &job->file, &err)) {
            note_failure(self, &err, true);
            self->is_folder_ready = false;
            self->sweep_ns = clock_now_ns() + ARCHIVE_RETRY_NS;
        }
        if (!self->is_folder_ready)
            return is_closing ? DRAFT_FAILED : DRAFT_WAITS;
        self->status.files++;
        is_open = etl_draft_open(job->draft, job->file.file, &err);
    }
    enum draft_progress progress = is_open ? etl_draft_write(job->draft, &err) : DRAFT_FAILED;
    job->file.bytes = etl_draft_bytes(job->draft);
    if (progress == DRAFT_IS_COMPLETE && !etl_draft_finish(job->draft, &err))
        progress = DRAFT_FAILED;
    if (progress == DRAFT_IS_COMPLETE || progress == DRAFT_FAILED)
        close_file(self, job, progress == DRAFT_FAILED ? &err : NULL);
    return progress;
}

static void job_destroy(struct etl_job *job)
{
    etl_draft_destroy(job->draft);
    buffer_release(&job->file.path);
    free(job);
}

/* The mutex is held, and is released while it works. Returns when to do it again. */
static int64_t serve(struct etl_recorder *self)
{
    bool is_closing = self->is_closing;
    int64_t due_ns = NEVER_NS;
    mutex_unlock(&self->mutex);
    if (clock_now_ns() >= self->sweep_ns)
        maintain_folder(self);
    mutex_lock(&self->mutex);
    for (struct etl_job **link = &self->jobs, *job; (job = *link);) {
        mutex_unlock(&self->mutex);
        enum draft_progress progress = serve_job(self, job, is_closing);
        mutex_lock(&self->mutex);
        if (progress == DRAFT_HAS_MORE || progress == DRAFT_WAITS) {
            due_ns = MIN(due_ns, progress == DRAFT_WAITS ? clock_now_ns() + POLL_NS : 0);
            link = &job->next;
            continue;
        }
        *link = job->next;
        self->shown = self->status;
        mutex_unlock(&self->mutex);
        job_destroy(job);
        mutex_lock(&self->mutex);
    }
    self->shown = self->status;
    return MIN(due_ns, self->sweep_ns);
}

static void work(void *argument)
{
    struct etl_recorder *self = argument;
    thread_set_high_priority(false);
    mutex_lock(&self->mutex);
    while (self->jobs || !self->is_closing) {
        self->has_work = false;
        int64_t due_ns = serve(self);
        if (!self->has_work && (self->jobs || !self->is_closing))
            condition_wait(&self->change, &self->mutex, due_ns);
    }
    mutex_unlock(&self->mutex);
}

struct etl_recorder *etl_recorder_create(const struct draft_source *source, struct error *err)
{
    struct etl_recorder *self = calloc(1, sizeof *self);
    if (!self) {
        fail_no_memory(err);
        return NULL;
    }
    self->source = *source;
    archive_init(&self->archive, source->spec, source->spec->snapshots);
    self->thread = thread_start("etwd-snapshots", work, self, err);
    if (self->thread)
        return self;
    free(self);
    return NULL;
}

void etl_recorder_destroy(struct etl_recorder *recorder)
{
    if (!recorder)
        return;
    etl_recorder_end_run(recorder);
    mutex_lock(&recorder->mutex);
    recorder->is_closing = recorder->has_work = true;
    condition_wake_all(&recorder->change);
    mutex_unlock(&recorder->mutex);
    thread_join(recorder->thread);
    free(recorder);
}

bool etl_recorder_save(struct etl_recorder *recorder, const char *label,
                       const struct playback_range *range, struct error *err)
{
    struct etl_job *job = calloc(1, sizeof *job + strlen(label) + 1);
    if (!job)
        return fail_no_memory(err);
    memcpy(job->label, label, strlen(label) + 1);
    mutex_lock(&recorder->mutex);
    size_t count = 0;
    struct etl_job **link = &recorder->jobs;
    for (; *link; link = &(*link)->next)
        count++;
    if (count >= SNAPSHOTS_MAX_AT_ONCE)
        fail(err, STATUS_RESOURCE_EXHAUSTED, "%d snapshots are still being written",
             SNAPSHOTS_MAX_AT_ONCE);
    else
        job->draft = etl_draft_create(&recorder->source, range, err);
    bool ok = job->draft != NULL;
    if (ok)
        *link = job;
    recorder->has_work = true;
    condition_wake_all(&recorder->change);
    mutex_unlock(&recorder->mutex);
    if (!ok)
        free(job);
    return ok;
}

void etl_recorder_end_run(struct etl_recorder *recorder)
{
    mutex_lock(&recorder->mutex);
    for (struct etl_job *job = recorder->jobs; job; job = job->next)
        etl_draft_stop(job->draft);
    mutex_unlock(&recorder->mutex);
}

void etl_recorder_get_status(struct etl_recorder *recorder, struct recorder_status *status)
{
    mutex_lock(&recorder->mutex);
    *status = recorder->shown;
    mutex_unlock(&recorder->mutex);
}
