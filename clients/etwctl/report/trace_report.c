/* Gathers the result of `etwctl report` from a trace's events. */
#include "clients/etwctl/report/trace_report.h"

#include "proto/common/base/suggest.h"

bool trace_report_begin(struct trace_report *all, struct etwd_trace *trace, bool combines)
{
    all->files = trace_files_of(trace);
    bool may_have_several = all->files->source_count > 1 || all->files->facts[0].is_recording;
    all->missing = missing_create(all->scope.window);
    all->has_seen_process = arena_array(&all->arena, all->scope.process_count + 1, sizeof(bool));
    return all->missing && all->has_seen_process && missing_add_trace(all->missing, trace) &&
           (!combines || !may_have_several ||
            (all->combined = machine_report_create(all->scope, all->symbolizer, NULL, NULL)));
}

static bool keep_warning(struct trace_report *all, const char *text)
{
    uint64_t index = all->warning_count++;
    return index >= REPORT_MAX_WARNINGS || (all->warnings[index] = arena_text(&all->arena, text));
}

static void note_processes(struct trace_report *all, const struct event_span *span)
{
    for (size_t i = 0; i < all->scope.process_count; i++)
        for (const struct event *event = span->events;
             !all->has_seen_process[i] && event < span->events + span->count; event++)
            all->has_seen_process[i] = scope_entry_matches(
                all->scope.processes[i], event->pid, event->process ? event->process->name : "");
}

/* `*found` is NULL if there are too many. */
static bool find_machine(struct trace_report *all, const struct origin *origin, const char *host,
                         struct machine_report **found)
{
    for (size_t i = 0; i < all->machine_count; i++)
        if (machine_report_owns(*found = all->machines[i], origin, host))
            return true;
    *found = NULL;
    all->has_more_machines |= all->machine_count == REPORT_MAX_MACHINES;
    if (all->has_more_machines)
        return true;
    *found = machine_report_create(all->scope, all->symbolizer, origin, host);
    return *found && (all->machines[all->machine_count++] = *found);
}

static bool has_gap_of(const struct machine_report *machine, const struct batch *batch)
{
    for (size_t i = 0; i < batch->origin_count; i++)
        if (machine_report_owns(machine, &batch->origins[i], batch->host))
            return true;
    return !batch->origin_count;
}

/* A gap may come before its machine's first event. */
static bool add_gap(struct trace_report *all, const struct event_span *span)
{
    const struct batch *batch = span->batch;
    const struct event_span gap = {batch, span->session, .gap = span->gap, .events = span->events};
    struct machine_report *machine;
    if (batch->origin_count && !find_machine(all, batch->origins, batch->host, &machine))
        return false;
    for (size_t i = 0; i < all->machine_count; i++)
        if (has_gap_of(all->machines[i], batch) && !machine_report_add(all->machines[i], &gap))
            return false;
    return true;
}

static bool add_events(struct trace_report *all, const struct event_span *span)
{
    for (size_t first = 0, end = 1; first < span->count; first = end++) {
        const struct origin *origin = span->events[first].origin;
        while (end < span->count && span->events[end].origin->source == origin->source)
            end++;
        const struct event_span run = {span->batch, span->session, .events = span->events + first,
                                       .count = end - first};
        struct machine_report *machine;
        if (!find_machine(all, origin, span->batch->host, &machine) ||
            (machine && !machine_report_add(machine, &run)))
            return false;
    }
    return true;
}

bool trace_report_add(struct trace_report *all, const struct event_span *span)
{
    note_processes(all, span);
    return (!span->notice || keep_warning(all, span->notice)) && missing_add(all->missing, span) &&
           (!span->gap || add_gap(all, span)) && add_events(all, span) &&
           (!all->combined || machine_report_add(all->combined, span));
}

static bool refuse_process(const struct trace_report *all, const char *typed, struct error *err)
{
    struct suggestion nearest = {.typed = typed};
    for (size_t m = 0; m < all->machine_count; m++) {
        const struct process_list *processes = &all->machines[m]->report->processes;
        for (size_t i = 0; i < processes->count; i++)
            if (*processes->all[i]->name)
                suggestion_consider(&nearest, processes->all[i]->name);
    }
    return suggestion_is_close(&nearest)
               ? fail(err, STATUS_NOT_FOUND, "the trace has no process '%s'; the nearest is '%s'",
                      typed, nearest.best)
               : fail(err, STATUS_NOT_FOUND, "the trace has no process '%s'", typed);
}

/* Those that have had only gaps are dropped, and a trace with no events gets an empty one. */
static bool settle_machines(struct trace_report *all)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->machine_count; i++) {
        if (all->machines[i]->extent.count)
            all->machines[kept++] = all->machines[i];
        else
            machine_report_destroy(all->machines[i]);
    }
    all->machine_count = kept;
    if (kept <= 1) {
        machine_report_destroy(all->combined);
        all->combined = NULL;
    }
    return kept ||
           ((all->machines[0] = machine_report_create(all->scope, all->symbolizer, NULL, NULL)) &&
            ++all->machine_count);
}

bool trace_report_finish(struct trace_report *all, struct error *err)
{
    for (size_t i = 0; i < all->scope.process_count; i++)
        if (!all->has_seen_process[i])
            return refuse_process(all, all->scope.processes[i], err);
    bool ok = settle_machines(all);
    for (size_t i = 0; ok && i < all->machine_count; i++) {
        struct machine_report *machine = all->machines[i];
        ok = machine_report_finish(machine, all->files, all->machine_count == 1) &&
             (all->machine_count == 1
                  ? missing_check_switches(all->missing, &machine->report->cpu)
                  : missing_check_switches_of(all->missing, &machine->report->cpu,
                                              machine->files[0]));
    }
    if (ok && all->combined) {
        ok = machine_report_finish(all->combined, all->files, true);
        all->combined->report->busy_percent = -1;
    }
    return ok || fail_no_memory(err);
}

void trace_report_release(struct trace_report *all)
{
    for (size_t i = 0; i < all->machine_count; i++)
        machine_report_destroy(all->machines[i]);
    machine_report_destroy(all->combined);
    missing_destroy(all->missing);
    arena_release(&all->arena);
}
