#include "clients/analysis/functions.h"

#include "clients/analysis/sections.h"

#include <stdio.h>
#include <stdlib.h>

void functions_release(struct functions *functions)
{
    free(functions->all);
    free(functions->unnamed);
    table_release(&functions->by_name);
    table_release(&functions->by_module);
    table_release(&functions->stacks);
    arena_release(&functions->arena);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text), seed) : ~seed;
}

/* `name` and `module` may be NULL. Names are told apart by their hashes, so two that are cut to the
 * same text stay two functions. */
static struct function *intern(struct functions *functions, const char *module,
                               const struct frame_name *name)
{
    uint64_t key = hash_text(module, 0);
    if (name)
        key = hash_text(name->function, key + name->source);
    struct function *function = table_get(&functions->by_name, key);
    if (LIKELY(function))
        return function;
    if (name ? functions->count >= FUNCTIONS_MAX
             : module && functions->count >= FUNCTIONS_MAX + FUNCTIONS_MAX_MODULES) {
        functions->has_overflowed = true;
        return intern(functions, name ? module : NULL, NULL);
    }
    struct arena *arena = &functions->arena;
    function = arena_alloc(arena, sizeof *function);
    if (!function || !array_reserve(&functions->all, &functions->capacity, functions->count + 1,
                                    sizeof *functions->all))
        return NULL;
    *function = (struct function){.source = name ? name->source : 0, .index = functions->count};
    if ((module && !(function->module = keep_cut(arena, module, REPORT_NAME_BYTES))) ||
        (name && !(function->name = keep_cut(arena, name->function, FUNCTION_NAME_BYTES))) ||
        !table_put(&functions->by_name, key, function))
        return NULL;
    return functions->all[functions->count++] = function;
}

static struct function *find(struct functions *functions, const struct stack_frame *frame,
                             bool is_return_address)
{
    struct frame_name name;
    bool is_named =
        frame_find_name(symbolizer_namer(functions->symbolizer), frame, is_return_address, &name);
    return intern(functions, frame->module ? frame->module->name : NULL, is_named ? &name : NULL);
}

static void count_sample(struct sample_count *count, uint64_t number, uint64_t samples,
                         bool is_innermost)
{
    count->own += is_innermost ? samples : 0;
    count->total += count->last != number ? samples : 0;
    count->last = number;
}

static const char *explain(struct functions *functions, const struct module *module)
{
    if (!module)
        return "no image or .NET method in the trace covers these addresses";
    return functions->symbolizer ? symbolizer_explain(functions->symbolizer, module)
                                 : "no symbols were looked for";
}

/* Modules with the same name and reason are one row, whichever processes have them mapped. */
static bool count_unnamed(struct functions *functions, const struct module *module,
                          uint64_t samples, bool is_innermost)
{
    const char *name = module ? module->name : NULL, *reason = explain(functions, module);
    if (!reason)
        return true;
    uint64_t key = hash_text(reason, hash_text(name, 0));
    struct unnamed_module *row = table_get(&functions->by_module, key);
    if (!row) {
        if (functions->unnamed_count >= FUNCTIONS_MAX_MODULES)
            return functions->has_overflowed = true;
        struct arena *arena = &functions->arena;
        if (!(row = arena_alloc(arena, sizeof *row)))
            return false;
        *row = (struct unnamed_module){.index = functions->unnamed_count};
        if ((name && !(row->name = keep_cut(arena, name, REPORT_NAME_BYTES))) ||
            !(row->reason = keep_cut(arena, reason, REPORT_TEXT_BYTES)) ||
            !array_reserve(&functions->unnamed, &functions->unnamed_capacity,
                           functions->unnamed_count + 1, sizeof *functions->unnamed) ||
            !table_put(&functions->by_module, key, row))
            return false;
        functions->unnamed[functions->unnamed_count++] = row;
    }
    count_sample(&row->samples, functions->samples, samples, is_innermost);
    return true;
}

static void extend_path(struct functions *functions, struct function *function)
{
    if (function->name || !functions->depth || functions->path[functions->depth - 1] != function)
        functions->path[functions->depth++] = function;
}

static bool add_frames(struct functions *functions, const struct stack_frame *frames, size_t depth,
                       uint64_t samples)
{
    const struct function *last = NULL;
    for (size_t i = 0; i < MIN(depth, STACK_MAX_FRAMES); i++) {
        struct function *function = find(functions, &frames[i], i > 0);
        if (!function)
            return false;
        functions->frames += samples;
        functions->named_frames += function->name ? samples : 0;
        if (function != last && (!function->name || function->source == NAME_FROM_EXPORTS) &&
            !count_unnamed(functions, frames[i].module, samples, i == 0))
            return false;
        count_sample(&function->samples, functions->samples, samples, i == 0);
        extend_path(functions, function);
        last = function;
    }
    return true;
}

static struct stack_frame routine_of(const struct event *event)
{
    uint16_t position = event->schema->meaning.routine;
    return (struct stack_frame){number_at(event, position),
                                has_field(event, position) ? event->module : NULL};
}

bool functions_add_samples(struct functions *functions, const struct event *event, uint64_t samples)
{
    functions->samples += samples;
    functions->depth = 0;
    if (event->stack && event->stack->depth)
        return add_frames(functions, event->stack->frames, event->stack->depth, samples);
    struct stack_frame frame = routine_of(event);
    return !frame.module || add_frames(functions, &frame, 1, samples);
}

const struct function *functions_find_routine(struct functions *functions,
                                              const struct event *event)
{
    struct stack_frame frame = routine_of(event);
    return frame.module || !event->module ? find(functions, &frame, false)
                                          : intern(functions, event->module->name, NULL);
}

bool functions_keep_stack(struct functions *functions, const struct stack *stack,
                          const struct named_stack **kept)
{
    *kept = NULL;
    functions->depth = 0;
    for (size_t i = 0; stack && i < stack->depth && functions->depth <= STACK_MAX_KEPT; i++) {
        struct function *function = find(functions, &stack->frames[i], i > 0);
        if (!function)
            return false;
        extend_path(functions, function);
    }
    if (!functions->depth)
        return true;
    size_t depth = MIN(functions->depth, STACK_MAX_KEPT), bytes = depth * sizeof *functions->path;
    bool is_cut = functions->depth > depth;
    uint64_t key = hash_bytes(functions->path, bytes, is_cut);
    if ((*kept = table_get(&functions->stacks, key)))
        return true;
    if (functions->stack_bytes >= STACKS_MAX_BYTES)
        return functions->has_overflowed = true;
    struct named_stack *made = arena_alloc(&functions->arena, sizeof *made + bytes);
    if (!made || !table_put(&functions->stacks, key, made))
        return false;
    *made = (struct named_stack){depth, is_cut};
    memcpy(made->functions, functions->path, bytes);
    functions->stack_bytes += sizeof *made + bytes + 2 * sizeof(struct table_slot);
    *kept = made;
    return true;
}

int function_compare_total(const void *left, const void *right)
{
    const struct function *a = *(struct function *const *)left,
                          *b = *(struct function *const *)right;
    int order = larger_first(a->samples.total, b->samples.total);
    return order ? order : larger_first(b->index, a->index);
}

static int compare_own(const void *left, const void *right)
{
    const struct function *a = *(struct function *const *)left,
                          *b = *(struct function *const *)right;
    int order = larger_first(a->samples.own, b->samples.own);
    return order ? order : function_compare_total(left, right);
}

static int compare_unnamed(const void *left, const void *right)
{
    const struct unnamed_module *a = *(struct unnamed_module *const *)left,
                                *b = *(struct unnamed_module *const *)right;
    int order = larger_first(a->samples.own, b->samples.own);
    order = order ? order : larger_first(a->samples.total, b->samples.total);
    return order ? order : larger_first(b->index, a->index);
}

static void list_first(struct functions *functions, int (*compare)(const void *, const void *))
{
    sort_pointers(functions->all, functions->count, compare);
    for (size_t i = 0; i < MIN(functions->count, FUNCTIONS_MAX_ROWS); i++)
        functions->all[i]->is_listed = true;
}

void functions_finish(struct functions *functions)
{
    size_t sampled = 0;
    for (size_t i = 0; i < functions->count; i++)
        if (functions->all[i]->samples.total)
            functions->all[sampled++] = functions->all[i];
    functions->count = sampled;
    list_first(functions, function_compare_total);
    list_first(functions, compare_own);
    sort_pointers(functions->unnamed, functions->unnamed_count, compare_unnamed);
}

void function_append_label(struct buffer *out, const struct function *function)
{
    if (function->module || !function->name)
        buffer_append_text(out, function->module ? function->module : NO_MODULE);
    if (function->name)
        buffer_printf(out, "%s%s%s", function->module ? "!" : "", function->name,
                      function->source == NAME_FROM_EXPORTS ? " (export)" : "");
}

void function_write_origin(struct json *json, const struct function *function)
{
    static const char *const sources[] = {[NAME_FROM_SYMBOLS] = "symbols",
                                          [NAME_FROM_EXPORTS] = "exports",
                                          [NAME_FROM_TRACE] = "trace"};
    if (function->module)
        json_text(json, "module", function->module);
    if (function->name)
        json_text(json, "source", sources[function->source]);
}

void function_write(struct json *json, const struct function *function)
{
    if (function->name)
        json_text(json, "function", function->name);
    function_write_origin(json, function);
}

void named_stack_write(struct json *json, const char *name, const struct named_stack *stack)
{
    if (!stack)
        return;
    json_open(json, name, '[');
    for (size_t i = 0; i < stack->depth; i++) {
        json_open(json, NULL, '{');
        function_write(json, stack->functions[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
    if (stack->is_cut) {
        char flag[64];
        snprintf(flag, sizeof flag, "%s_is_cut", name);
        json_boolean(json, flag, true);
    }
}

static void close_row(struct json *json, const struct sample_count *samples)
{
    json_unsigned(json, "own_samples", samples->own);
    json_unsigned(json, "total_samples", samples->total);
    json_close(json, '}');
}

void functions_write(struct json *json, const struct functions *functions)
{
    json_open(json, "functions", '{');
    json_unsigned(json, "samples", functions->samples);
    json_unsigned(json, "frames", functions->frames);
    json_unsigned(json, "named_frames", functions->named_frames);
    json_boolean(json, "overflowed", functions->has_overflowed);
    json_open(json, "rows", '[');
    size_t listed = 0;
    for (size_t i = 0; i < functions->count; i++) {
        if (!functions->all[i]->is_listed)
            continue;
        listed++;
        json_open(json, NULL, '{');
        function_write(json, functions->all[i]);
        close_row(json, &functions->all[i]->samples);
    }
    report_close_rows(json, functions->count, listed);

    report_open_rows(json, "missing_symbols");
    for (size_t i = 0; i < MIN(functions->unnamed_count, UNNAMED_MAX_ROWS); i++) {
        const struct unnamed_module *row = functions->unnamed[i];
        json_open(json, NULL, '{');
        if (row->name)
            json_text(json, "module", row->name);
        json_text(json, "reason", row->reason);
        close_row(json, &row->samples);
    }
    report_close_rows(json, functions->unnamed_count, UNNAMED_MAX_ROWS);
}
