/* Builds the report's flame graphs from the samples of a selection. Most samples repeat a stack, so
 * they are first counted by stack, and each stack is named once. */
#include "clients/analysis/flame.h"
#include "clients/etwctl/dashboard/views/event_scan.h"
#include "clients/etwctl/dashboard/views/views.h"

#define TALLIES_MAX (256 * KIB)

struct stack_tally {
    const struct process_row *process;
    const struct stack *stack;
    uint64_t samples;
};

struct flame_builder {
    struct view_request *view;
    struct process_list processes;
    struct functions functions;
    struct flame by_function, by_module, by_address;

    struct catalog *catalog; /* held, since the tallies' stacks are in it; or NULL */
    struct stack_tally **tallies;
    size_t tally_count, tally_capacity;
    struct table by_stack;
    struct arena arena;
};

static void forget_tallies(struct flame_builder *builder)
{
    catalog_drop(builder->catalog);
    builder->catalog = NULL;
    builder->tally_count = 0;
    table_release(&builder->by_stack);
    arena_release(&builder->arena);
}

/* False: out of memory. */
static bool add_samples(struct flame_builder *builder, const struct process_row *process,
                        const struct event *event, uint64_t samples)
{
    const struct stack *stack = event->stack;
    mutex_lock(&builder->view->symbols->mutex);
    bool is_named = functions_add_samples(&builder->functions, event, samples);
    mutex_unlock(&builder->view->symbols->mutex);
    return is_named &&
           flame_add_functions(&builder->by_function, process, &builder->functions,
                               stack && stack->depth, samples) &&
           flame_add(&builder->by_module, process, stack, samples) &&
           flame_add(&builder->by_address, process, stack, samples);
}

static bool add_tallies(struct flame_builder *builder, double share, struct error *err)
{
    for (size_t i = 0; i < builder->tally_count; i++) {
        const struct stack_tally *tally = builder->tallies[i];
        if (!add_samples(builder, tally->process, &(struct event){.stack = tally->stack},
                         tally->samples))
            return fail_no_memory(err);
        if (!view_report(builder->view, share, err))
            return false;
    }
    forget_tallies(builder);
    return true;
}

/* False: out of memory. */
static bool count_sample(struct flame_builder *builder, const struct event *event)
{
    const struct process_row *process =
        process_list_find(&builder->processes, event->origin, event->pid, event->process);
    if (!process || process_row_is_idle(process))
        return process != NULL;
    if (!event->stack || !event->stack->depth)
        return add_samples(builder, process, event, 1);
    uint64_t key = (uint64_t)process->index << 48 ^ (uintptr_t)event->stack;
    struct stack_tally *tally;
    while ((tally = table_get(&builder->by_stack, key)) &&
           (tally->stack != event->stack || tally->process != process))
        key++;
    if (!tally) {
        tally = arena_copy(&builder->arena, &(struct stack_tally){process, event->stack},
                           sizeof *tally);
        if (!tally || !table_put(&builder->by_stack, key, tally) ||
            !array_reserve(&builder->tallies, &builder->tally_capacity, builder->tally_count + 1,
                           sizeof *builder->tallies))
            return false;
        builder->tallies[builder->tally_count++] = tally;
    }
    tally->samples++;
    return true;
}

static bool count_chunk(struct flame_builder *builder, struct event_scan *scan, struct error *err)
{
    const struct batch *batch = scan->chunk.batch;
    if (batch->catalog != builder->catalog || builder->tally_count > TALLIES_MAX) {
        if (!add_tallies(builder, scan->share, err))
            return false;
        builder->catalog = catalog_hold(batch->catalog);
    }
    for (size_t i = 0; i < scan->count; i++)
        if (batch->events[i].schema->meaning.category == CATEGORY_SAMPLE &&
            event_scan_selects(scan, i) && !count_sample(builder, &batch->events[i]))
            return fail_no_memory(err);
    return true;
}

static bool build(struct flame_builder *builder, struct event_scan *scan, struct error *err)
{
    while (event_scan_next(scan))
        if (scan->summary.samples &&
            (!event_scan_load(scan, err) || (scan->count && !count_chunk(builder, scan, err))))
            return false;
    if (!add_tallies(builder, 1, err))
        return false;
    struct json *json = &builder->view->json;
    view_open_answer(builder->view);
    json_open(json, "flame", '{');
    flame_write(json, "functions", &builder->by_function);
    flame_write(json, "modules", &builder->by_module);
    flame_write(json, "addresses", &builder->by_address);
    json_close(json, '}');
    functions_finish(&builder->functions);
    functions_write(json, &builder->functions);
    return true;
}

bool view_flame(struct view_request *view, struct error *err)
{
    struct flame_builder builder = {view, .functions.symbolizer = view->symbols->symbolizer,
                                    .by_function.by_function = true, .by_module.by_module = true};
    struct event_scan scan;
    bool ok =
        event_scan_begin(&scan, view, SCAN_OF(view->window), err) && build(&builder, &scan, err);
    event_scan_release(&scan);
    forget_tallies(&builder);
    free(builder.tallies);
    flame_release(&builder.by_function);
    flame_release(&builder.by_module);
    flame_release(&builder.by_address);
    functions_release(&builder.functions);
    process_list_release(&builder.processes);
    return ok;
}
