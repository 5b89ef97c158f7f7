#include "clients/etwctl/report/machine_report.h"

struct machine_report *machine_report_create(struct report_scope scope,
                                             struct symbolizer *symbolizer,
                                             const struct origin *origin, const char *host)
{
    struct machine_report *machine = calloc(1, sizeof *machine);
    if (!machine || !(machine->report = report_create(scope)) ||
        !(machine->analysis = analysis_create(scope, symbolizer))) {
        machine_report_destroy(machine);
        return NULL;
    }
    machine->boot_utc_ns = origin ? origin->boot_utc_ns : 0;
    machine->first_source = origin ? origin->source : 0;
    copy_cut(machine->host, sizeof machine->host, host ? host : "");
    return machine;
}

void machine_report_destroy(struct machine_report *machine)
{
    if (!machine)
        return;
    report_destroy(machine->report);
    analysis_destroy(machine->analysis);
    trace_stats_release(&machine->stats);
    free(machine);
}

static bool is_same_name(const char *kept, const char *name)
{
    return strncmp(kept, name ? name : "", REPORT_NAME_BYTES - 2 * sizeof "…") == 0;
}

static bool has_file(const struct machine_report *machine, const char *name)
{
    for (size_t i = 0; i < machine->file_count; i++)
        if (is_same_name(machine->files[i], name))
            return true;
    return false;
}

/* With no boot time and no host, only a source or a file is known to be of one machine. */
bool machine_report_owns(const struct machine_report *machine, const struct origin *origin,
                         const char *host)
{
    if (origin->source == machine->first_source)
        return true;
    return is_same_name(machine->host, host) &&
           is_same_boot(machine->boot_utc_ns, origin->boot_utc_ns) &&
           (origin->boot_utc_ns || *machine->host || has_file(machine, origin->file));
}

static void note_files(struct machine_report *machine, const struct event_span *span)
{
    for (size_t i = 0; i < span->count && !machine->has_more_files; i++) {
        const struct origin *origin = span->events[i].origin;
        if ((i && origin == span->events[i - 1].origin) || !origin->file ||
            has_file(machine, origin->file))
            continue;
        if (machine->file_count < MACHINE_MAX_FILES)
            copy_cut(machine->files[machine->file_count++], REPORT_NAME_BYTES, origin->file);
        else
            machine->has_more_files = true;
    }
}

/* Counts the events that are in the scope. */
static bool count_part(struct machine_report *machine, const struct event_span *span)
{
    const struct timebase *clock = &span->batch->timebase;
    struct event_span run = *span;
    run.count = 0;
    for (const struct event *event = span->events; event < span->events + span->count; event++) {
        if (scope_has_event(&machine->report->scope, event, timebase_utc_ns(clock, event->ticks))) {
            run.count++;
            continue;
        }
        if (!trace_stats_add(&machine->stats, &run))
            return false;
        run = (struct event_span){span->batch, span->session, .events = event + 1};
    }
    return trace_stats_add(&machine->stats, &run);
}

bool machine_report_add(struct machine_report *machine, const struct event_span *span)
{
    note_files(machine, span);
    extent_add(&machine->extent, span);
    return (scope_is_everything(&machine->report->scope) ? trace_stats_add(&machine->stats, span)
                                                         : count_part(machine, span)) &&
           report_add(machine->report, span) && analysis_add(machine->analysis, span);
}

bool machine_report_finish(struct machine_report *machine, const struct trace_files *files,
                           bool is_only)
{
    for (size_t i = 0; i < files->file_count; i++) {
        const struct machine_facts *facts = &files->facts[i].machine;
        bool is_own = is_only || (facts->boot_utc_ns &&
                                  is_same_boot(facts->boot_utc_ns, machine->boot_utc_ns));
        if (is_own && (!machine->facts.os || facts->processors > machine->facts.processors))
            machine->facts = *facts;
    }
    machine->analysis->waits.processors = machine->facts.processors;
    machine->span = extent_measure(&machine->extent, machine->report->scope.window);
    trace_stats_sort(&machine->stats);
    cpu_tracker_finish(&machine->report->cpu);
    return report_finish(machine->report) && analysis_finish(machine->analysis);
}
