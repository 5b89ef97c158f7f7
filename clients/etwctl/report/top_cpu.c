#include "clients/etwctl/report/top_cpu.h"

#include "proto/common/os/clock.h"

#define CALL_TIMEOUT_MS 2000             /* keys are not read meanwhile */
#define SWITCH_WAIT_NS (300 * NS_PER_MS) /* then also subscribe to samples, which cost more */
/* Then unsubscribe from sessions that sent nothing, so that on-demand sessions can stop. */
#define TRIAL_NS (5 * NS_PER_S)
#define RETRY_NS (30 * NS_PER_S)

static void watch_release(struct cpu_watch *watch)
{
    etwd_end(watch->trace);
    report_destroy(watch->report);
    missing_destroy(watch->missing);
    *watch = (struct cpu_watch){0};
}

void top_cpu_release(struct top_cpu *cpu)
{
    while (cpu->count)
        watch_release(&cpu->watches[--cpu->count]);
}

const struct cpu_watch *top_cpu_chosen(const struct top_cpu *cpu)
{
    return cpu->count == 1 && cpu->watches->has_events ? cpu->watches : NULL;
}

static bool begin_statement(struct cpu_watch *watch)
{
    missing_destroy(watch->missing);
    watch->missing = missing_create(ALL_TIME);
    return watch->missing && missing_add_trace(watch->missing, watch->trace);
}

static void subscribe(struct top_cpu *cpu, const char *endpoint, const char *session)
{
    etwd_options options = ETWD_OPTIONS_INIT;
    options.endpoint = endpoint;
    options.timeout_ms = CALL_TIMEOUT_MS;
    options.no_reconnect = 1;
    struct cpu_watch *watch = &cpu->watches[cpu->count];
    watch->trace = etwd_begin_with(session, &options);
    copy_cut(watch->session, sizeof watch->session, session);
    etwd_add(watch->trace, ETWD_CONTEXT_SWITCH);
    if (etwd_error(watch->trace)) {
        error_set(&cpu->unavailable, STATUS_UNAVAILABLE, "%s", etwd_error(watch->trace));
        watch_release(watch);
    } else if (!begin_statement(watch)) {
        fail_no_memory(&cpu->unavailable);
        watch_release(watch);
    } else {
        cpu->count++;
    }
}

static bool is_candidate(const Etwd__V1__SessionStatus *session, bool is_replay)
{
    if ((strcmp(session->source, "replay") == 0) != is_replay)
        return false;
    return strcmp(session->state, "running") == 0 ||
           (!is_replay && strcmp(session->state, "stopped") == 0 &&
            strcmp(session->start, "on_demand") == 0);
}

void top_cpu_attach(struct top_cpu *cpu, const char *endpoint, const Etwd__V1__StatusReply *status)
{
    if (cpu->count || clock_now_ns() < cpu->retry_ns)
        return;
    error_set(&cpu->unavailable, STATUS_NOT_FOUND, "no session is running");
    for (int is_replay = 0; is_replay <= 1; is_replay++) /* live sessions first */
        for (size_t i = 0; i < status->n_sessions && cpu->count < TOP_MAX_WATCHES; i++)
            if (is_candidate(status->sessions[i], is_replay))
                subscribe(cpu, endpoint, status->sessions[i]->name);
    cpu->tried_ns = clock_now_ns();
    if (cpu->count)
        error_set(&cpu->unavailable, STATUS_NOT_FOUND, "no context switches or samples have come");
}

static bool take_span(struct cpu_watch *watch, const struct event_span *span)
{
    if (span->count) {
        const struct timebase *clock = &span->batch->timebase;
        if (!watch->has_events)
            watch->from_ns = timebase_now_ns(clock, span->events[0].ticks);
        watch->has_events = true;
        watch->until_ns = timebase_now_ns(clock, span->events[span->count - 1].ticks);
    }
    if (!watch->report && (watch->report = report_create((struct report_scope){ALL_TIME})))
        watch->report->cpu.options =
            (struct cpu_tracker_options){.is_one_source = true, .is_lenient = true};
    return watch->report && report_add(watch->report, span) && missing_add(watch->missing, span);
}

/* Reads at least once even after the deadline, so that no watch is starved. */
static bool watch_read(struct cpu_watch *watch, int64_t deadline_ns, bool may_wait)
{
    for (int result = 1; watch->trace && result > 0;) {
        struct event_span span;
        int64_t left_ms = MAX(deadline_ns - clock_now_ns(), 0) / NS_PER_MS;
        result = trace_read_span(watch->trace, &span, may_wait ? (int)left_ms : ETWD_NO_WAIT);
        if (result > 0 && !take_span(watch, &span))
            return false;
        if (result < 0) {
            etwd_end(watch->trace);
            watch->trace = NULL;
        }
        if (!left_ms)
            break;
    }
    return true;
}

bool top_cpu_read(struct top_cpu *cpu, int64_t deadline_ns)
{
    for (struct cpu_watch *watch = cpu->watches; watch < cpu->watches + cpu->count; watch++) {
        if (!watch_read(watch, deadline_ns, cpu->count == 1))
            return false;
        if (watch->trace && !watch->has_events && !watch->wants_samples &&
            clock_now_ns() - cpu->tried_ns > SWITCH_WAIT_NS) {
            watch->wants_samples = true;
            etwd_add(watch->trace, ETWD_SAMPLE);
        }
    }
    return true;
}

static void choose(struct top_cpu *cpu)
{
    for (size_t i = 0; i < cpu->count; i++)
        if (cpu->watches[i].has_events) {
            struct cpu_watch best = cpu->watches[i];
            cpu->watches[i] = (struct cpu_watch){0};
            top_cpu_release(cpu);
            cpu->watches[cpu->count++] = best;
            return;
        }
    if (cpu->count && clock_now_ns() - cpu->tried_ns > TRIAL_NS) {
        top_cpu_release(cpu);
        cpu->retry_ns = clock_now_ns() + RETRY_NS;
    }
}

/* Advances the tracker to the end of the frame, so that a thread that has run with no context
 * switch is still charged for its time. */
bool top_cpu_end_frame(struct top_cpu *cpu)
{
    choose(cpu);
    if (!top_cpu_chosen(cpu))
        return true;
    struct cpu_watch *watch = cpu->watches;
    if (watch->trace)
        watch->until_ns = MAX(watch->until_ns, etwd_watermark_ns(watch->trace));
    cpu_tracker_advance(&watch->report->cpu, watch->until_ns);
    struct omission view; /* the frame gives the period, so its lack of edges does not matter */
    for (size_t i = 0; i < watch->report->cpu.source_count; i++)
        if (trace_view_of(watch->trace, 0, &view) && view.kind == OMISSION_VIEW)
            watch->report->cpu.sources[i]->omits |= view.omits & ~(unsigned)OMITS_EDGES;
    return report_finish(watch->report) &&
           (report_cpu_lacks_switches(watch->report) ||
            missing_check_switches(watch->missing, &watch->report->cpu));
}

bool top_cpu_begin_frame(struct top_cpu *cpu)
{
    struct cpu_watch *watch = cpu->watches;
    if (cpu->count == 1 && !watch->trace)
        top_cpu_release(cpu);
    watch->from_ns = watch->until_ns;
    return !top_cpu_chosen(cpu) ||
           (report_restart(watch->report, watch->from_ns) && begin_statement(watch));
}
