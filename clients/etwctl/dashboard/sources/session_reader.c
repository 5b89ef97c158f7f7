#include "clients/etwctl/dashboard/sources/session_reader.h"

#include "clients/etwctl/dashboard/sources/catch_up.h"
#include "proto/common/base/units.h"
#include "proto/common/os/clock.h"

#define PUBLISH_MS 100
#define RETRY_NS (250 * NS_PER_MS)
/* If time goes back by more than this after a gap, it has restarted. */
#define DISORDER_NS (100 * NS_PER_MS)
#define PROBE_MS 1000
#define HISTORY_MARGIN_MS 2000 /* before the last event that was read */
#define WHOLE_HISTORY UINT64_MAX

static const char not_running[] = "the session was not running";
static const char not_shown[] = "no page was showing the session";

struct session_reader {
    struct viewed_source *source;
    char session[SOURCE_NAME_BYTES];
    etwd_options options;
    struct thread *thread;

    struct mutex mutex; /* guards the next three members */
    struct condition changed;
    struct session_demand demand;
    bool is_closing;

    /* For the thread. */
    struct catalog *no_schemas;
    uint64_t run;            /* the `source` of the last event's origin */
    int64_t run_utc_ns;      /* of the first event that had it */
    int64_t reached_utc_ns;  /* INT64_MIN until the first event */
    int64_t reached_ns;      /* when that was, on clock_now_ns() */
    int64_t shift_ns;        /* added to a replay's times, so that they never go back */
    const char *break_cause; /* of a gap that lasts until the stream goes on; or NULL */
    enum gap_stage break_stage;
    struct catch_up catch_up;
    bool is_after_gap;
    bool is_waiting; /* this subscription has had no event yet */
};

static bool is_passing(enum status status)
{
    return status == STATUS_UNAVAILABLE || status == STATUS_DEADLINE_EXCEEDED;
}

/* ---- Keeping time in order ---- */

/* `text` is "" to withdraw the last one. That times are shifted is said for as long as they are. */
static void set_notice(struct session_reader *reader, const char *text)
{
    struct error notice;
    error_set(&notice, STATUS_OK,
              "%s%sthe session's clock has started again, as a replay's does, so the latest "
              "times are shown %s.%03d s later than they were recorded",
              text, *text ? "; " : "", count_format((uint64_t)(reader->shift_ns / NS_PER_S)).text,
              (int)(reader->shift_ns / NS_PER_MS % 1000));
    viewed_source_set_notice(reader->source, reader->shift_ns ? notice.message : text);
}

static void begin_break(struct session_reader *reader, enum status status)
{
    if (reader->break_cause == not_running && status == STATUS_CANCELLED)
        reader->break_cause = "the session was stopped and then not watched";
    if (reader->break_cause)
        return;
    reader->break_stage = status && !is_passing(status) ? GAP_SUBSCRIBER : GAP_SOURCE;
    reader->break_cause = !status                      ? not_running
                          : is_passing(status)         ? "the daemon was away"
                          : status == STATUS_CANCELLED ? not_shown
                                                       : "the subscription had failed";
}

static bool add_break(struct session_reader *reader, int64_t until_utc_ns)
{
    const struct timebase utc = {TICKS_MONOTONIC, NS_PER_S};
    struct batch *batch = batch_create(reader->no_schemas, &utc, 0);
    if (!batch)
        return false;
    batch->notice = reader->break_cause;
    batch->gap = (struct gap){reader->break_stage, COUNT_UNKNOWN, 0, reader->reached_utc_ns,
                              MAX(until_utc_ns, reader->reached_utc_ns)};
    viewed_source_add(reader->source,
                      &(struct event_span){batch, reader->session, .gap = &batch->gap,
                                           .gap_cause = reader->break_cause});
    batch_drop(batch);
    reader->break_cause = NULL;
    return true;
}

/* Call it with the stream's first time after a gap or a break. False: out of memory. */
static bool resume(struct session_reader *reader, int64_t utc_ns)
{
    reader->is_after_gap = false;
    if (reader->reached_utc_ns == INT64_MIN) {
        reader->break_cause = NULL;
        return true;
    }
    int64_t back_ns = ticks_minus(reader->reached_utc_ns, ticks_add(utc_ns, reader->shift_ns));
    if (back_ns > (reader->break_cause ? 0 : DISORDER_NS)) {
        int64_t least_ns =
            ticks_add(ticks_add(reader->shift_ns, back_ns), clock_now_ns() - reader->reached_ns);
        /* In whole seconds, so that the daemon's windows still begin on them. */
        reader->shift_ns = ticks_add(least_ns, NS_PER_S - 1) / NS_PER_S * NS_PER_S;
        atomic_store(&reader->source->shift_ns, reader->shift_ns);
        set_notice(reader, "");
    }
    return !reader->break_cause || add_break(reader, ticks_add(utc_ns, reader->shift_ns));
}

static void reach(struct session_reader *reader, int64_t utc_ns)
{
    utc_ns = ticks_add(utc_ns, reader->shift_ns);
    if (utc_ns > reader->reached_utc_ns) {
        reader->reached_utc_ns = utc_ns;
        reader->reached_ns = clock_now_ns();
    }
}

/* False: out of memory. */
static bool add_shifted(struct session_reader *reader, struct event_span span)
{
    const struct batch *batch = span.batch;
    struct batch *shifted =
        reader->shift_ns ? batch_create(batch->catalog, &batch->timebase, 0) : NULL;
    if (shifted) {
        shifted->timebase.utc_ns = ticks_add(batch->timebase.utc_ns, reader->shift_ns);
        shifted->notice = batch->notice;
        shifted->origins = batch->origins;
        shifted->origin_count = batch->origin_count;
        shifted->gap = batch->gap;
        shifted->gap_origin = batch->gap_origin;
        shifted->is_state = batch->is_state;
        span.batch = shifted;
    } else if (reader->shift_ns) {
        return false;
    }
    viewed_source_add(reader->source, &span);
    batch_drop(shifted);
    return true;
}

/* The history of a stopped session and its next run come in one stream, with nothing between. The
 * runs of a replay have one origin, but each goes back to the first time. */
static bool begins_run(struct session_reader *reader, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    uint64_t run = span->events->origin ? span->events->origin->source : 0;
    int64_t utc_ns = timebase_utc_ns(clock, span->events->ticks);
    bool goes_back = !clock->is_live && utc_ns <= reader->run_utc_ns &&
                     ticks_add(utc_ns, reader->shift_ns) < reader->reached_utc_ns;
    if (run == reader->run && !goes_back)
        return false;
    reader->run = run;
    reader->run_utc_ns = utc_ns;
    return true;
}

/* What was said before the first event, such as that the session is not running, ends with it. */
static bool add_span(struct session_reader *reader, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    bool has_events = span->count && !span->batch->is_state;
    if (span->notice && !span->gap)
        set_notice(reader, span->notice);
    else if (has_events && reader->is_waiting)
        set_notice(reader, "");
    reader->is_waiting &= !has_events;
    if (has_events && begins_run(reader, span) && !span->gap && !reader->is_after_gap)
        begin_break(reader, STATUS_OK);
    if (span->gap) {
        struct event_span gap = *span;
        gap.count = 0;
        if ((reader->break_cause &&
             !resume(reader, timebase_utc_ns(clock, span->gap->from_ticks))) ||
            !add_shifted(reader, gap))
            return false;
        reader->is_after_gap = !clock->is_live;
    }
    if (has_events && (reader->is_after_gap || reader->break_cause) &&
        !resume(reader, timebase_utc_ns(clock, span->events[0].ticks)))
        return false;
    if (has_events)
        reach(reader, timebase_utc_ns(clock, span->events[span->count - 1].ticks));
    struct event_span events = *span;
    events.gap = NULL;
    catch_up_note(&reader->catch_up, span);
    return add_shifted(reader, events);
}

static bool add_unread(struct session_reader *reader, struct event_span span)
{
    if (catch_up_skip(&reader->catch_up, &span) && reader->break_cause == not_shown)
        reader->break_cause = NULL;
    return add_span(reader, &span);
}

/* Time goes on in a quiet session, once it is known to go on from where it was. */
static void publish(struct session_reader *reader, const etwd_trace *trace)
{
    bool goes_on = !reader->is_waiting && !reader->is_after_gap;
    if (goes_on)
        reach(reader, trace_reached_utc_ns(trace));
    viewed_source_publish(reader->source, goes_on ? reader->reached_utc_ns : INT64_MIN);
}

/* ---- Subscribing ---- */

static bool is_wanted(const struct session_reader *reader)
{
    return !reader->is_closing && clock_now_ns() < reader->demand.until_ns;
}

static bool check_wanted(struct session_reader *reader, struct error *err)
{
    mutex_lock(&reader->mutex);
    bool ok = is_wanted(reader);
    mutex_unlock(&reader->mutex);
    return ok || fail(err, STATUS_CANCELLED, "no page shows the session");
}

/* True: the session's run has ended. */
static bool read_stream(struct session_reader *reader, etwd_trace *trace, struct error *err)
{
    reader->is_waiting = true;
    for (int got = 0; got >= 0;) {
        int64_t due_ns = clock_now_ns() + PUBLISH_MS * NS_PER_MS;
        for (int64_t left_ns; got >= 0 && (left_ns = due_ns - clock_now_ns()) > 0;) {
            struct event_span span;
            got = trace_read_span(trace, &span, (int)(left_ns / NS_PER_MS) + 1);
            if (got > 0 && !add_unread(reader, span))
                return fail_no_memory(err);
        }
        publish(reader, trace);
        if (!check_wanted(reader, err))
            return false;
    }
    return trace_check(trace, err);
}

static etwd_trace *subscribe(const struct session_reader *reader, uint64_t since_ms)
{
    etwd_options options = reader->options;
    options.state = 1; /* for the names of threads */
    options.no_reconnect = 1;
    options.since_ms = since_ms;
    etwd_trace *trace = etwd_begin_with(reader->session, &options);
    etwd_add_named(trace, "*", NULL);
    int status = etwd_error_status(trace);
    if (since_ms && !status)
        atomic_store(&reader->source->has_history, true);
    if (!since_ms || (status != STATUS_FAILED_PRECONDITION && status != STATUS_PERMISSION_DENIED))
        return trace;
    etwd_end(trace);
    return subscribe(reader, 0);
}

/* The time that a replay has come to; or INT64_MIN. */
static int64_t probe_replay(const struct session_reader *reader)
{
    etwd_trace *trace = subscribe(reader, HISTORY_MARGIN_MS);
    int64_t reached_utc_ns = INT64_MIN, due_ns = clock_now_ns() + PROBE_MS * NS_PER_MS;
    int64_t last_utc_ns = timebase_utc_ns(&reader->catch_up.clock, reader->catch_up.ticks);
    struct event_span span;
    while (reached_utc_ns < last_utc_ns && clock_now_ns() < due_ns &&
           trace_read_span(trace, &span, PUBLISH_MS) >= 0)
        reached_utc_ns = trace_reached_utc_ns(trace);
    etwd_end(trace);
    return reached_utc_ns;
}

/* How much of the history to ask for. A replay's runs look alike, so one has started again only if
 * it is behind what has been read. */
static uint64_t plan_history(struct session_reader *reader, const struct session_demand *demand)
{
    struct catch_up *last = &reader->catch_up;
    last->is_skipping = last->has_skipped = false;
    last->skipped_ties = 0;
    if (!demand->has_history || !last->ties)
        return demand->has_history ? WHOLE_HISTORY : 0;
    if (last->clock.is_live) {
        last->is_skipping = true;
        int64_t age_ns = clock_now_ns() - timebase_now_ns(&last->clock, last->ticks);
        return (uint64_t)(MAX(age_ns, 0) / NS_PER_MS) + HISTORY_MARGIN_MS;
    }
    if (reader->break_cause != not_shown || !demand->outlasts_runs)
        return 0;
    int64_t reached_utc_ns = probe_replay(reader);
    last->is_skipping = reached_utc_ns >= timebase_utc_ns(&last->clock, last->ticks);
    return reached_utc_ns == INT64_MIN ? 0 : WHOLE_HISTORY;
}

/* Returns why it ended. */
static enum status follow(struct session_reader *reader, const struct session_demand *demand)
{
    etwd_trace *trace = subscribe(reader, plan_history(reader, demand));
    struct error err = {0};
    if (trace_check(trace, &err)) {
        viewed_source_set_state(reader->source, true, NULL);
        viewed_source_add_trace(reader->source, trace);
        read_stream(reader, trace, &err);
    }
    etwd_end(trace);
    begin_break(reader, err.status);
    set_notice(reader, "");
    viewed_source_set_state(reader->source, false,
                            err.status && err.status != STATUS_CANCELLED ? &err : NULL);
    return err.status;
}

static void run(void *argument)
{
    struct session_reader *reader = argument;
    mutex_lock(&reader->mutex);
    for (bool is_due = true; !reader->is_closing;) {
        is_due |= reader->demand.starts_again || !is_wanted(reader);
        if (!is_due || !is_wanted(reader)) {
            condition_wait(&reader->changed, &reader->mutex,
                           is_due ? NEVER_NS : reader->demand.until_ns);
            continue;
        }
        struct session_demand demand = reader->demand;
        mutex_unlock(&reader->mutex);
        int64_t retry_ns = clock_now_ns() + RETRY_NS;
        enum status status = follow(reader, &demand);
        thread_sleep_until(status == STATUS_CANCELLED ? 0 : retry_ns);
        mutex_lock(&reader->mutex);
        reader->demand.starts_again &= !demand.starts_again;
        is_due = status ? is_passing(status) || status == STATUS_CANCELLED
                        : reader->demand.outlasts_runs;
    }
    mutex_unlock(&reader->mutex);
}

struct session_reader *session_reader_create(struct viewed_source *source, const char *session,
                                             const etwd_options *options, struct error *err)
{
    struct session_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        fail_no_memory(err);
        return NULL;
    }
    *reader = (struct session_reader){viewed_source_hold(source), .options = *options,
                                      .no_schemas = catalog_create(), .reached_utc_ns = INT64_MIN};
    copy_cut(reader->session, sizeof reader->session, session);
    if ((reader->no_schemas || fail_no_memory(err)) &&
        (reader->thread = thread_start("view session", run, reader, err)))
        return reader;
    session_reader_destroy(reader);
    return NULL;
}

void session_reader_destroy(struct session_reader *reader)
{
    if (!reader)
        return;
    mutex_lock(&reader->mutex);
    reader->is_closing = true;
    condition_wake_all(&reader->changed);
    mutex_unlock(&reader->mutex);
    thread_join(reader->thread);
    catalog_drop(reader->no_schemas);
    viewed_source_drop(reader->source);
    free(reader);
}

void session_reader_demand(struct session_reader *reader, const struct session_demand *demand)
{
    mutex_lock(&reader->mutex);
    struct session_demand before = reader->demand;
    reader->demand = *demand;
    reader->demand.until_ns = MAX(demand->until_ns, before.until_ns);
    reader->demand.starts_again |= before.starts_again;
    condition_wake_all(&reader->changed);
    mutex_unlock(&reader->mutex);
}
