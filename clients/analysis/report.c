#include "clients/analysis/report.h"

#include "clients/c/trace.h"
#include "clients/c/typed.h"

#include <stdlib.h>

static void charge_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                         bool is_known)
{
    struct process_row *row = cpu->owner;
    if (row && is_known)
        add_to(&row->cpu_ns, cpu_tracker_overlap_ns(tracker, cpu->since_ns, until_ns));
}

struct report *report_create(struct report_scope scope)
{
    struct report *report = calloc(1, sizeof *report);
    if (report) {
        report->scope = scope;
        report->modules.by_module = true;
        report->cpu.on_slice = charge_slice;
        cpu_tracker_set_period(&report->cpu, scope.window);
    }
    return report;
}

/* Frees everything except the CPU tracker. */
static void release_findings(struct report *report)
{
    process_list_release(&report->processes);
    flame_release(&report->modules);
    flame_release(&report->addresses);
    connections_release(&report->connections);
    free(report->busiest);
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    release_findings(report);
    cpu_tracker_release(&report->cpu);
    free(report);
}

bool report_restart(struct report *report, int64_t ns)
{
    struct process_list running = {0};
    bool ok = true;
    struct tracked_cpu *cpu;
    for (size_t at = 0; (cpu = cpu_tracker_next_running(&report->cpu, &at));) {
        cpu->owner = cpu->owner ? process_list_adopt(&running, cpu->owner) : NULL;
        ok &= cpu->owner != NULL;
    }
    cpu_tracker_clear_counts(&report->cpu);
    cpu_tracker_set_period(&report->cpu, (struct time_window){ns, INT64_MAX});
    struct cpu_tracker tracker = report->cpu;
    struct report_scope scope = report->scope;
    release_findings(report);
    memset(report, 0, sizeof *report);
    report->scope = scope;
    report->modules.by_module = true;
    report->processes = running;
    report->cpu = tracker;
    return ok;
}

static bool add_sample(struct report *report, struct process_row *process_row,
                       const struct stack *stack)
{
    return process_row_is_idle(process_row) ||
           (flame_add(&report->modules, process_row, stack, 1) &&
            flame_add(&report->addresses, process_row, stack, 1));
}

/* The tracker's time. A session's is monotonic, so that setting the clock stretches no slice. */
static int64_t cpu_time_ns(const struct report *report, const struct timebase *clock, int64_t ticks)
{
    return report->cpu.options.is_one_source ? timebase_now_ns(clock, ticks)
                                             : timebase_utc_ns(clock, ticks);
}

static bool count_sample(struct report *report, const struct analysed_event *seen, int64_t ns,
                         struct process_row *row)
{
    struct tracked_sample sample;
    if (!cpu_tracker_sample(&report->cpu, seen->event, ns, &sample))
        return false;
    if (sample.begun)
        sample.begun->owner = row;
    if (time_window_holds(report->scope.window, seen->utc_ns)) {
        row->samples++;
        row->counted_samples += sample.source != NULL;
    }
    return true;
}

static bool add_switch(struct report *report, const struct analysed_event *seen, int64_t ns,
                       struct process_row *row)
{
    const struct time_window window = report->scope.window;
    uint64_t switches = report->cpu.switches, unmatched = report->cpu.unmatched;
    struct tracked_cpu *cpu;
    if (!cpu_tracker_switch(&report->cpu, seen->event, ns, &cpu))
        return false;
    if (time_window_holds(window, seen->utc_ns)) {
        report->switches += report->cpu.switches - switches;
        report->unmatched += report->cpu.unmatched - unmatched;
    }
    if (cpu)
        cpu->owner = row;
    return true;
}

/* A file's request, or its completion. */
static bool is_file_operation(const struct meaning *meaning)
{
    return meaning->topic == TOPIC_FILE_IO && !(meaning->traits & (TRAIT_DISK | TRAIT_WAITS)) &&
           meaning->irp != FIELD_ABSENT;
}

static bool is_wanted(const struct meaning *meaning)
{
    enum category category = meaning->category;
    return category == CATEGORY_PROCESS || category == CATEGORY_SWITCH ||
           category == CATEGORY_SAMPLE || category == CATEGORY_DISK ||
           category == CATEGORY_NETWORK || category == CATEGORY_IMAGE || is_file_operation(meaning);
}

static bool add_event(struct report *report, const struct event *event,
                      const struct timebase *clock)
{
    const struct meaning *meaning = &event->schema->meaning;
    if (meaning->category == CATEGORY_IMAGE) {
        process_list_rename(&report->processes, event);
        return true;
    }
    struct analysed_event seen = {event, meaning, .utc_ns = timebase_utc_ns(clock, event->ticks)};
    if (meaning->category == CATEGORY_PROCESS || meaning->category == CATEGORY_NETWORK)
        typed_fill(event, &seen.typed);
    if (meaning->category == CATEGORY_PROCESS)
        return process_list_note(&report->processes, &seen);
    if (is_file_operation(meaning) && meaning->subject == SUBJECT_ISSUER && !event->has_duration)
        return true;
    struct process_row *row = process_list_subject(&report->processes, &seen);
    if (!row)
        return false;
    row->is_active |= time_window_holds(report->scope.window, seen.utc_ns);
    if (meaning->category == CATEGORY_SWITCH)
        return add_switch(report, &seen, cpu_time_ns(report, clock, event->ticks), row);
    if (meaning->category == CATEGORY_SAMPLE &&
        !count_sample(report, &seen, cpu_time_ns(report, clock, event->ticks), row))
        return false;
    if (!scope_has_event(&report->scope, event, seen.utc_ns))
        return true;
    if (meaning->category == CATEGORY_SAMPLE)
        return add_sample(report, row, event->stack);
    if (meaning->category == CATEGORY_NETWORK)
        return connections_add(&report->connections, &seen, row);
    struct io_ranking *ranking = meaning->traits & TRAIT_DISK ? &report->disk : &report->files;
    if (ranking == &report->disk || meaning->subject != SUBJECT_ISSUER)
        io_count(ranking, number_at(event, meaning->size));
    io_rank(ranking, &seen, row);
    return true;
}

bool report_add(struct report *report, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    if (span->gap) {
        cpu_tracker_add_gap(&report->cpu, span->batch,
                            cpu_time_ns(report, clock, span->gap->from_ticks),
                            cpu_time_ns(report, clock, span->gap->until_ticks));
        report->gap_count += time_window_touches_gap(report->scope.window, clock, span->gap);
    }
    const struct event *end = span->events + span->count;
    for (const struct event *event = span->events; event < end; event++) {
        if (is_wanted(&event->schema->meaning) && !add_event(report, event, clock))
            return false;
        if (cpu_tracker_wants(event, end))
            cpu_tracker_note(&report->cpu, event, cpu_time_ns(report, clock, event->ticks));
    }
    return true;
}

static int compare_use(const void *left, const void *right)
{
    const struct process_row *a = *(struct process_row *const *)left,
                             *b = *(struct process_row *const *)right;
    int order = larger_first(MAX(a->cpu_ns, a->estimated_ns), MAX(b->cpu_ns, b->estimated_ns));
    order = order ? order : larger_first(a->samples, b->samples);
    return order ? order : larger_first(b->index, a->index);
}

/* Marks a process that is not in the scope, and forgets a start or an end outside the window. */
static void apply_scope(const struct report_scope *scope, struct process_row *row)
{
    bool lives_in_window =
        row->is_described &&
        time_window_touches(scope->window, row->has_started ? row->start_utc_ns : INT64_MIN,
                            row->has_ended ? row->end_utc_ns : INT64_MAX);
    row->is_dropped = !(row->is_active || row->cpu_ns || lives_in_window) ||
                      !scope_has_process(scope, row->pid, row->name);
    row->has_started &= time_window_holds(scope->window, row->start_utc_ns);
    row->has_ended &= time_window_holds(scope->window, row->end_utc_ns);
}

static void settle_sources(struct report *report)
{
    for (size_t i = 0; i < report->cpu.source_count; i++) {
        struct tracked_source *source = report->cpu.sources[i];
        source->period = cpu_tracker_period(&report->cpu, source, NEVER_NS);
        if (source->period.basis != CPU_UNKNOWN && !source->period.lacks_edges)
            add_to(&report->period_ns, (uint64_t)source->period.ns);
        report->processors = MAX(report->processors, source->processors);
    }
}

/* A row with no source, as "(other)", may be of any. */
static void settle_row(const struct report *report, struct process_row *row)
{
    const struct tracked_source *source = cpu_tracker_source(&report->cpu, row->source);
    struct cpu_period period = source ? source->period : (struct cpu_period){CPU_UNKNOWN};
    if (source ? period.basis != CPU_FROM_SWITCHES
               : row->cpu_ns && !cpu_tracker_is_reliable(&report->cpu))
        row->cpu_ns = 0;
    if (period.basis == CPU_FROM_SAMPLES)
        row->estimated_ns = (uint64_t)(cpu_period_time_ns(period, 0, row->counted_samples) + 0.5);
    /* One that has only samples ran for a time that is not known, and not for none. */
    row->cpu_percent = row->cpu_ns || row->estimated_ns
                           ? cpu_period_percent(period, row->cpu_ns, row->counted_samples)
                           : -1;
    row->period_ns = (uint64_t)period.ns;
}

/* With no idle samples, they were filtered, or are from a kernel that takes none. With no idle
 * time, a file that may have been filtered probably was. */
static double busy_percent(const struct report *report)
{
    bool is_timed = report->cpu_ns != 0;
    unsigned omits = 0;
    for (size_t i = 0; i < report->cpu.source_count; i++)
        if (!is_timed || report->cpu.sources[i]->period.basis == CPU_FROM_SWITCHES)
            omits |= report->cpu.sources[i]->omits;
    uint64_t all = is_timed ? report->cpu_ns : report->samples;
    uint64_t idle = is_timed ? report->idle_ns : report->idle_samples;
    if (report->cpu.has_hidden || (!is_timed && omits & (OMITS_PROCESSES | OMITS_SAMPLES)) ||
        (!idle && (!is_timed || omits & OMITS_UNKNOWN)))
        return -1;
    return 100 - 100 * (double)idle / (double)all;
}

bool report_finish(struct report *report)
{
    report->busiest = calloc(report->processes.count + 1, sizeof *report->busiest);
    if (!report->busiest)
        return false;
    process_list_link(&report->processes);
    settle_sources(report);
    for (size_t i = 0; i < report->processes.count; i++) {
        struct process_row *process_row = report->processes.all[i];
        if (!scope_is_everything(&report->scope))
            apply_scope(&report->scope, process_row);
        settle_row(report, process_row);
        add_to(&report->cpu_ns, process_row->cpu_ns);
        report->samples += process_row->samples;
        if (process_row_is_idle(process_row)) {
            add_to(&report->idle_ns, process_row->cpu_ns);
            report->idle_samples += process_row->samples;
        } else if ((process_row->cpu_ns || process_row->samples) && !process_row->is_dropped) {
            report->busiest[report->busy_count++] = process_row;
        }
    }
    report->busy_percent = busy_percent(report);
    qsort(report->busiest, report->busy_count, sizeof *report->busiest, compare_use);
    process_list_drop(&report->processes);
    connections_sort(&report->connections);
    return true;
}

const char *report_cpu_source(const struct report *report)
{
    return report->cpu_ns ? "switches" : report->samples ? "samples" : NULL;
}

bool report_cpu_lacks_switches(const struct report *report)
{
    return report->cpu_ns && !cpu_tracker_is_reliable(&report->cpu);
}
