#include "clients/analysis/report.h"

#include "clients/c/trace.h"
#include "clients/c/typed.h"

#include <stdlib.h>

static void charge_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                         bool is_known)
{
    (void)tracker;
    struct process_row *row = cpu->owner;
    if (row && is_known)
        add_to(&row->cpu_ns, ns_between(cpu->since_ns, until_ns));
}

struct report *report_create(void)
{
    struct report *report = calloc(1, sizeof *report);
    if (report) {
        report->scope.window = ALL_TIME;
        report->modules.by_module = true;
        report->cpu.on_slice = charge_slice;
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

bool report_restart(struct report *report)
{
    struct process_list running = {0};
    bool ok = true;
    struct tracked_cpu *cpu;
    for (size_t at = 0; (cpu = cpu_tracker_next_running(&report->cpu, &at));) {
        cpu->owner = cpu->owner ? process_list_adopt(&running, cpu->owner) : NULL;
        ok &= cpu->owner != NULL;
    }
    struct cpu_tracker tracker = report->cpu;
    tracker.switches = tracker.unmatched = 0;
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

/* A switch outside the window counts as being at its edge, so a slice is charged only for its part
 * that is inside. */
static bool add_switch(struct report *report, const struct analysed_event *seen,
                       const struct timebase *clock, struct process_row *row)
{
    const struct time_window window = report->scope.window;
    int64_t ns = time_window_is_all(window) ? timebase_now_ns(clock, seen->event->ticks)
                                            : time_window_clamp(window, seen->utc_ns);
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
    bool is_in_window = time_window_holds(report->scope.window, seen.utc_ns);
    row->is_active |= is_in_window;
    if (meaning->category == CATEGORY_SWITCH)
        return add_switch(report, &seen, clock, row);
    row->samples += is_in_window && meaning->category == CATEGORY_SAMPLE;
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

static void add_gap(struct report *report, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    cpu_tracker_interrupt(&report->cpu, span->batch);
    if (!time_window_touches_gap(report->scope.window, clock, span->gap))
        return;
    if (report->gap_count < REPORT_MAX_GAPS)
        report->gaps[report->gap_count] =
            (struct timed_gap){*span->gap, timebase_utc_ns(clock, span->gap->from_ticks),
                               timebase_utc_ns(clock, span->gap->until_ticks)};
    report->gap_count++;
}

bool report_add(struct report *report, const struct event_span *span)
{
    if (span->gap)
        add_gap(report, span);
    for (const struct event *event = span->events; event < span->events + span->count; event++)
        if (is_wanted(&event->schema->meaning) && !add_event(report, event, &span->batch->timebase))
            return false;
    return true;
}

static int compare_use(const void *left, const void *right)
{
    const struct process_row *a = *(struct process_row *const *)left,
                             *b = *(struct process_row *const *)right;
    int order = larger_first(a->cpu_ns, b->cpu_ns);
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

bool report_finish(struct report *report)
{
    report->busiest = calloc(report->processes.count + 1, sizeof *report->busiest);
    if (!report->busiest)
        return false;
    process_list_link(&report->processes);
    for (size_t i = 0; i < report->processes.count; i++) {
        struct process_row *process_row = report->processes.all[i];
        if (!scope_is_everything(&report->scope))
            apply_scope(&report->scope, process_row);
        if (!cpu_tracker_is_reliable(&report->cpu))
            process_row->cpu_ns = 0;
        add_to(&report->cpu_ns, process_row->cpu_ns);
        report->samples += process_row->samples;
        if (process_row_is_idle(process_row)) {
            add_to(&report->idle_ns, process_row->cpu_ns);
            report->idle_samples += process_row->samples;
        } else if ((process_row->cpu_ns || process_row->samples) && !process_row->is_dropped) {
            report->busiest[report->busy_count++] = process_row;
        }
    }
    qsort(report->busiest, report->busy_count, sizeof *report->busiest, compare_use);
    process_list_drop(&report->processes);
    connections_sort(&report->connections);
    return true;
}

const char *report_cpu_source(const struct report *report)
{
    return report->cpu_ns ? "switches" : report->samples ? "samples" : NULL;
}
