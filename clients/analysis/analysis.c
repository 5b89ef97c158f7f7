#include "clients/analysis/analysis.h"

#include "clients/c/typed.h"

#include <stdlib.h>

struct analysis *analysis_create(struct report_scope scope, struct symbolizer *symbolizer)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    if (analysis) {
        analysis->context.scope = scope;
        analysis->context.functions.symbolizer = symbolizer;
        analysis->context.lost_until_utc_ns = INT64_MIN;
        analysis->flame.by_function = true;
        analysis->dotnet.context = &analysis->context;
        waits_init(&analysis->waits, &analysis->context);
    }
    return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;
    drivers_release(&analysis->drivers);
    dotnet_release(&analysis->dotnet);
    waits_release(&analysis->waits);
    flame_release(&analysis->flame);
    functions_release(&analysis->context.functions);
    process_list_release(&analysis->context.processes);
    free(analysis);
}

static bool add_sample(struct analysis *analysis, const struct analysed_event *seen)
{
    struct analysis_context *context = &analysis->context;
    const struct event *event = seen->event;
    if (!scope_has_event(&context->scope, event, seen->utc_ns))
        return true;
    const struct process_row *row = process_list_subject(&context->processes, seen);
    return row && (process_row_is_idle(row) ||
                   (functions_add_samples(&context->functions, event, 1) &&
                    flame_add_functions(&analysis->flame, row, &context->functions,
                                        event->stack && event->stack->depth, 1)));
}

static bool add_kernel_event(struct analysis *analysis, const struct event *event,
                             const struct timebase *clock)
{
    struct analysis_context *context = &analysis->context;
    const struct meaning *meaning = &event->schema->meaning;
    enum topic topic = meaning->topic;
    bool is_driver = topic == TOPIC_DPC || topic == TOPIC_INTERRUPT;
    bool is_thread = meaning->category == CATEGORY_SWITCH || topic == TOPIC_READY ||
                     topic == TOPIC_THREAD || topic == TOPIC_THREAD_NAME;
    if (meaning->category == CATEGORY_IMAGE)
        process_list_rename(&context->processes, event);
    if (!is_driver && !is_thread && meaning->category != CATEGORY_SAMPLE &&
        meaning->category != CATEGORY_PROCESS)
        return true;
    struct analysed_event seen = {event, meaning, .utc_ns = timebase_utc_ns(clock, event->ticks)};
    if (is_thread)
        return waits_add(&analysis->waits, &seen);
    if (is_driver) /* they are no process's, and delay any */
        return !time_window_holds(context->scope.window, seen.utc_ns) ||
               drivers_add(&analysis->drivers, &context->functions, &seen);
    if (meaning->category == CATEGORY_SAMPLE)
        return add_sample(analysis, &seen);
    typed_fill(event, &seen.typed);
    return process_list_note(&context->processes, &seen);
}

bool analysis_add(struct analysis *analysis, const struct event_span *span)
{
    struct analysis_context *context = &analysis->context;
    if (span->gap) {
        context->gaps++;
        int64_t from_utc_ns = timebase_utc_ns(&span->batch->timebase, span->gap->from_ticks);
        int64_t until_utc_ns = timebase_utc_ns(&span->batch->timebase, span->gap->until_ticks);
        context->lost_until_utc_ns = MAX(context->lost_until_utc_ns, until_utc_ns);
        cpu_tracker_add_gap(&analysis->waits.cpu, span->batch, from_utc_ns, until_utc_ns);
    }
    if (!span->count)
        return true;
    const struct timebase *clock = &span->batch->timebase;
    schema_map_use(&analysis->dotnet.layouts, span->batch->catalog);
    for (const struct event *event = span->events; event < span->events + span->count; event++)
        if (!(event->schema->is_kernel ? add_kernel_event(analysis, event, clock)
                                       : dotnet_add(&analysis->dotnet, event, clock)))
            return false;
    return true;
}

bool analysis_finish(struct analysis *analysis)
{
    if (!waits_finish(&analysis->waits))
        return false;
    dotnet_finish(&analysis->dotnet);
    drivers_finish(&analysis->drivers);
    functions_finish(&analysis->context.functions);
    return true;
}

void analysis_write(struct json *json, const struct analysis *analysis)
{
    functions_write(json, &analysis->context.functions);
    waits_write(json, &analysis->waits);
    dotnet_write(json, &analysis->dotnet);
    drivers_write(json, &analysis->drivers);
}
