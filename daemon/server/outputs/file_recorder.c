#include "daemon/server/outputs/file_recorder.h"

#include "daemon/engine/files/trace_files.h"
#include "daemon/engine/recording/pooled_stream.h"
#include "daemon/server/outputs/file_series.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/this_machine.h"
#include "proto/common/os/thread.h"

#include <stdlib.h>

#define FAILURE_LOG_INTERVAL_NS (60 * NS_PER_S)
#define HUNG_NS (2 * NS_PER_S) /* a disk call that takes longer is reported in the status */
#define JOBS_MAX_WAITING 4     /* while the disk fails; older jobs that have ended are discarded */

/* The subscription's window bounds how many there are. */
struct queued_frame {
    struct queued_frame *next;
    size_t size;
    char bytes[];
};

struct recorder_job {
    struct sink sink;
    struct file_recorder *recorder;
    struct subscription *subscription;
    char *label;

    struct queued_frame *first, *last; /* under `inbox` */

    /* Under the recorder's `mutex`. */
    struct recorder_job *next;
    struct series_counts counts;
    uint64_t state_events;

    /* The recorder's thread alone uses the rest. */
    struct file_series *series;
    struct schema_pool pool;
    struct pooled_stream stream;
    uint64_t frames;
    bool has_last_frame;
};

struct file_recorder {
    struct recorder recorder;
    const struct session_spec *session;
    struct thread *thread;
    atomic_bool wants_state;
    atomic_int_fast64_t busy_since_ns; /* when the thread last made progress; NEVER_NS if idle */

    struct mutex inbox; /* taken under a subscription's lock */
    struct condition arrival;
    bool has_work;
    bool is_closing;

    struct mutex mutex;        /* a subscription's lock is taken under it */
    struct recorder_job *jobs; /* the oldest first */
    size_t job_count;
    struct recorder_status status; /* its counts cover only the finished jobs */

    /* The recorder's thread alone uses the rest. */
    struct output_state output;
    int64_t retry_ns;
    int64_t sweep_ns;
    int64_t next_failure_log_ns; /* the earliest time to log another failure */
    bool has_logged_failure;     /* the current failure has been logged */
};

static struct file_recorder *from_recorder(struct recorder *recorder)
{
    return CONTAINER(recorder, struct file_recorder, recorder);
}

/* ---- Frames ---- */

static bool receive(struct sink *sink, const struct piece pieces[FRAME_PIECES], struct chunk *chunk)
{
    (void)chunk;
    struct recorder_job *job = CONTAINER(sink, struct recorder_job, sink);
    size_t size = 0;
    for (size_t i = 0; i < FRAME_PIECES; i++)
        size += pieces[i].size;
    struct queued_frame *arrival = malloc(sizeof *arrival + size);
    if (!arrival)
        return false;
    *arrival = (struct queued_frame){0};
    for (size_t i = 0; i < FRAME_PIECES; arrival->size += pieces[i++].size)
        memcpy(arrival->bytes + arrival->size, pieces[i].bytes, pieces[i].size);

    struct file_recorder *self = job->recorder;
    mutex_lock(&self->inbox);
    *(job->first ? &job->last->next : &job->first) = arrival;
    job->last = arrival;
    self->has_work = true;
    condition_wake_all(&self->arrival);
    mutex_unlock(&self->inbox);
    return true;
}

/* The caller frees it. NULL: there is none. */
static struct queued_frame *take_arrival(struct recorder_job *job)
{
    mutex_lock(&job->recorder->inbox);
    struct queued_frame *arrival = job->first;
    if (arrival)
        job->first = arrival->next;
    mutex_unlock(&job->recorder->inbox);
    return arrival;
}

/* Gives the series its next batch. False: none has come. */
static bool take_frame(struct recorder_job *job)
{
    bool has_rest = pooled_stream_has_rest(&job->stream);
    struct queued_frame *arrival = has_rest ? NULL : take_arrival(job);
    if (!has_rest && !arrival)
        return false;
    atomic_store(&job->recorder->busy_since_ns, clock_now_ns());
    struct error err;
    struct batch *batch =
        has_rest
            ? pooled_stream_read_rest(&job->stream, &err)
            : pooled_stream_read(&job->stream, reader_over(arrival->bytes, arrival->size), &err);
    free(arrival);
    if (batch) {
        mutex_lock(&job->recorder->mutex);
        job->state_events += batch->is_state ? batch->count : 0;
        mutex_unlock(&job->recorder->mutex);
        file_series_give(job->series, batch);
    } else { /* Out of memory. A request for the state makes the session resend its schemas. */
        file_series_miss(job->series);
        job->recorder->output.failure = err;
        job->recorder->output.wants_state = true;
    }
    if (!pooled_stream_has_rest(&job->stream)) {
        subscription_credit(job->subscription, ++job->frames);
        job->has_last_frame = subscription_is_over(job->subscription);
    }
    return true;
}

/* ---- Jobs ---- */

static void add_counts(struct subscription_counts *sum, struct recorder_job *job)
{
    struct subscription_counts counts = subscription_get_counts(job->subscription);
    uint64_t matched = counts.matched - job->state_events;
    uint64_t dropped = counts.dropped + job->counts.lost;
    sum->matched += matched;
    sum->delivered += job->counts.written;
    sum->dropped += dropped;
    sum->queued += matched - dropped - job->counts.written;
    sum->skips += counts.skips;
    sum->queued_bytes += counts.queued_bytes;
    sum->lag_ns = MAX(sum->lag_ns, counts.lag_ns);
}

static void job_destroy(struct recorder_job *job)
{
    if (job->subscription)
        subscription_set_sink(job->subscription, NULL);
    subscription_drop(job->subscription);
    for (struct queued_frame *arrival; (arrival = take_arrival(job));)
        free(arrival);
    file_series_destroy(job->series);
    pooled_stream_reset(&job->stream);
    schema_pool_release(&job->pool);
    free(job->label);
    free(job);
}

/* Copies the thread's progress into the status. If `is_over`, adds the job's counts to the totals
 * and destroys the job. */
static void publish(struct file_recorder *self, struct recorder_job *job, bool is_over)
{
    struct recorder_status *status = &self->status;
    mutex_lock(&self->mutex);
    status->files = self->output.files;
    status->bytes = self->output.bytes;
    status->failure = self->output.failure;
    memcpy(status->file, self->output.latest_path,
           MIN(sizeof status->file, sizeof self->output.latest_path));
    if (job && job->series)
        job->counts = file_series_counts(job->series);
    if (is_over) {
        add_counts(&status->counts, job);
        status->counts = (struct subscription_counts){
            status->counts.matched, status->counts.delivered,
            status->counts.dropped + status->counts.queued, .skips = status->counts.skips};
        struct recorder_job **link = &self->jobs;
        while (*link != job)
            link = &(*link)->next;
        *link = job->next;
        self->job_count--;
    }
    mutex_unlock(&self->mutex);
    if (is_over)
        job_destroy(job);
}

static void give_up(struct recorder_job *job)
{
    if (job->series) {
        do
            file_series_discard(job->series);
        while (take_frame(job));
    }
}

/* Writes what has come, up to a window's worth. False: the disk failed. */
static bool write_job(struct file_recorder *self, struct recorder_job *job, bool *is_over)
{
    if (!job->series && !(job->series = file_series_create(&self->output, job->label)))
        return fail_no_memory(&self->output.failure);
    if (!file_series_write(job->series))
        return false;
    for (uint32_t left = subscription_window(job->subscription); left && take_frame(job); left--) {
        if (!file_series_write(job->series))
            return false;
        if (self->output.wants_state || self->output.wants_sweep)
            break;
    }
    *is_over = job->has_last_frame && file_series_finish(job->series);
    return *is_over == job->has_last_frame;
}

static bool has_arrival(struct recorder_job *job)
{
    mutex_lock(&job->recorder->inbox);
    bool has_one = job->first != NULL;
    mutex_unlock(&job->recorder->inbox);
    return has_one;
}

/* Returns when the job next needs the thread, if no frame comes before. */
static int64_t serve_job(struct file_recorder *self, struct recorder_job *job, bool is_expendable,
                         bool is_closing, bool may_write)
{
    subscription_retry(job->subscription);
    bool is_over = false;
    bool is_blocked = !may_write || !write_job(self, job, &is_over);
    if (is_blocked && may_write)
        self->retry_ns = clock_now_ns() + ARCHIVE_RETRY_NS;
    /* While the recorder closes, the last events may still be in transit, waiting for room in the
     * queue. */
    bool has_ended = subscription_has_ended(job->subscription);
    if (is_blocked && (is_closing || (is_expendable && has_ended))) {
        give_up(job);
        is_over = has_ended;
    }
    int64_t due_ns =
        is_over || !job->series ? NEVER_NS : file_series_tick(job->series, clock_now_ns());
    if (!is_over && (is_blocked || self->output.failure.status))
        due_ns = MIN(due_ns, is_blocked ? self->retry_ns : clock_now_ns() + ARCHIVE_RETRY_NS);
    if (!is_over && !is_blocked && has_arrival(job))
        due_ns = 0;
    publish(self, job, is_over);
    return due_ns;
}

/* ---- The thread ---- */

/* A disk that fails on and off is logged once a minute at most. */
static void report(struct file_recorder *self, int64_t now_ns)
{
    bool is_failing = self->output.failure.status != STATUS_OK;
    if (is_failing && !self->has_logged_failure && now_ns >= self->next_failure_log_ns) {
        archive_log(&self->output.archive, LOG_ERROR, "", self->output.failure.message);
        self->has_logged_failure = true;
        self->next_failure_log_ns = now_ns + FAILURE_LOG_INTERVAL_NS;
    } else if (!is_failing && self->has_logged_failure) {
        archive_log(&self->output.archive, LOG_INFO, "it can write again", "");
        self->has_logged_failure = false;
    }
}

/* Checks the folder and deletes old files, even while no events come. */
static void maintain_folder(struct file_recorder *self, int64_t now_ns)
{
    struct output_state *output = &self->output;
    struct archive *archive = &output->archive;
    struct error err;
    if (!archive_prepare(archive, &err) || !archive_make_room(archive, &err)) {
        output->failure = err;
        output->is_folder_at_fault = true;
    } else if (output->is_folder_at_fault) {
        output->failure.status = STATUS_OK;
        output->is_folder_at_fault = false;
    }
    archive_sweep(archive);
    self->sweep_ns =
        now_ns + (output->failure.status ? ARCHIVE_RETRY_NS : archive_sweep_interval_ns(archive));
    output->wants_sweep = false;
    publish(self, NULL, false);
}

static struct recorder_job *job_after(struct file_recorder *self, const struct recorder_job *job,
                                      size_t *count)
{
    mutex_lock(&self->mutex);
    struct recorder_job *next = job ? job->next : self->jobs;
    *count = self->job_count;
    mutex_unlock(&self->mutex);
    return next;
}

/* Returns when to do it again, if no frame comes before. */
static int64_t serve(struct file_recorder *self, bool is_closing)
{
    int64_t now_ns = clock_now_ns();
    int64_t due_ns = NEVER_NS;
    bool may_write = is_closing || now_ns >= self->retry_ns;
    size_t count;
    for (struct recorder_job *job = job_after(self, NULL, &count), *next; job; job = next) {
        next = job_after(self, job, &count);
        int64_t job_ns = serve_job(self, job, count > JOBS_MAX_WAITING, is_closing, may_write);
        due_ns = MIN(due_ns, job_ns);
    }
    if (self->output.wants_state)
        atomic_store(&self->wants_state, true);
    self->output.wants_state = false;
    if (self->output.wants_sweep || now_ns >= self->sweep_ns)
        maintain_folder(self, now_ns);
    report(self, now_ns);
    return MIN(due_ns, self->sweep_ns);
}

static void work(void *argument)
{
    struct file_recorder *self = argument;
    const struct replay_spec *replay = self->session->replay;
    self->output.machine = replay ? trace_file_machine(replay->file.text) : this_machine();
    size_t count;
    for (bool is_closing = false;;) {
        atomic_store(&self->busy_since_ns, clock_now_ns());
        int64_t due_ns = serve(self, is_closing);
        atomic_store(&self->busy_since_ns, NEVER_NS);
        if (is_closing && !job_after(self, NULL, &count))
            return;
        mutex_lock(&self->inbox);
        if (!self->has_work && is_closing == self->is_closing)
            condition_wait(&self->arrival, &self->inbox, due_ns);
        self->has_work = false;
        is_closing = self->is_closing;
        mutex_unlock(&self->inbox);
    }
}

/* ---- For the session ---- */

static struct subscription *open_job(struct recorder *recorder, const char *label)
{
    struct file_recorder *self = from_recorder(recorder);
    const struct archive *archive = &self->output.archive;
    struct recorder_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    *job = (struct recorder_job){{receive},
                                 self,
                                 subscription_create(archive->spec->queue_bytes, NULL),
                                 label ? strdup(label) : NULL,
                                 .stream = {&job->pool, BATCH_EVENTS}};
    struct error err;
    if (!job->subscription || (label && !job->label) || !schema_pool_init(&job->pool, &err)) {
        job_destroy(job);
        return NULL;
    }
    subscription_repeat_timebase(job->subscription); /* take_frame may have to start afresh */
    struct subscription *subscription = subscription_hold(job->subscription);
    subscription_set_sink(subscription, &job->sink);
    mutex_lock(&self->mutex);
    struct recorder_job **link = &self->jobs;
    while (*link)
        link = &(*link)->next;
    *link = job;
    self->job_count++;
    mutex_unlock(&self->mutex);
    if (!archive->is_for_snapshots && archive->spec->format == OUTPUT_ETWD)
        atomic_store(&self->wants_state, true);
    return subscription;
}

static void get_status(struct recorder *recorder, struct recorder_status *status)
{
    struct file_recorder *self = from_recorder(recorder);
    mutex_lock(&self->mutex);
    *status = self->status;
    for (struct recorder_job *job = self->jobs; job; job = job->next)
        add_counts(&status->counts, job);
    mutex_unlock(&self->mutex);
    status->counts.limit_bytes = self->output.archive.spec->queue_bytes;
    int64_t since_ns = atomic_load(&self->busy_since_ns);
    int64_t busy_ns = clock_now_ns() - since_ns;
    if (busy_ns >= HUNG_NS)
        error_set(&status->failure, STATUS_UNAVAILABLE, "the disk has not answered for %lld s",
                  (long long)(busy_ns / NS_PER_S));
}

/* The request waits while the queue is long, so that state never pushes events out of it. */
static bool take_state_request(struct recorder *recorder)
{
    struct file_recorder *self = from_recorder(recorder);
    if (LIKELY(!atomic_load_explicit(&self->wants_state, memory_order_relaxed)))
        return false;
    struct recorder_status status;
    get_status(recorder, &status);
    return status.counts.queued_bytes <= status.counts.limit_bytes / 4 &&
           atomic_exchange(&self->wants_state, false);
}

static void destroy(struct recorder *recorder)
{
    struct file_recorder *self = from_recorder(recorder);
    mutex_lock(&self->inbox);
    self->is_closing = true;
    condition_wake_all(&self->arrival);
    mutex_unlock(&self->inbox);
    thread_join(self->thread);
    free(self);
}

struct recorder *file_recorder_create(const struct session_spec *session,
                                      const struct output_spec *spec, struct error *err)
{
    struct file_recorder *self = calloc(1, sizeof *self);
    if (!self) {
        fail_no_memory(err);
        return NULL;
    }
    self->recorder = (struct recorder){open_job, take_state_request, get_status, destroy};
    self->session = session;
    self->busy_since_ns = NEVER_NS;
    archive_init(&self->output.archive, session, spec);
    self->thread = thread_start("etwd-output", work, self, err);
    if (self->thread)
        return &self->recorder;
    free(self);
    return NULL;
}
