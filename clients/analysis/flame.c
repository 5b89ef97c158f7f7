#include "clients/analysis/flame.h"

#include "daemon/engine/export/digits.h"

#include <stdlib.h>

static const char no_module[] = NO_MODULE;
static const char no_stack[] = "(no stack)";

/* Identifies a node in the tree. It is hashed, so it has no padding. */
struct flame_key {
    const struct flame_node *parent; /* NULL for a process */
    const void *owner;               /* its process row, its function, or its module's name */
    uint64_t offset;
};

struct flame_node {
    struct flame_key place;
    uint64_t samples;
    size_t position; /* among those written */
};

void flame_release(struct flame *flame)
{
    free(flame->nodes);
    table_release(&flame->children);
    table_release(&flame->modules);
    arena_release(&flame->arena);
}

/* Returns the same pointer for equal names. NULL: out of memory. */
static const char *intern(struct flame *flame, const char *name)
{
    char cut[REPORT_NAME_BYTES];
    copy_cut(cut, sizeof cut, name);
    uint64_t key = hash_bytes(cut, strlen(cut), 0);
    char *known;
    for (; (known = table_get(&flame->modules, key)); key++)
        if (strcmp(known, cut) == 0)
            return known;
    if (flame->modules.count >= FLAME_MAX_MODULES)
        return "(other)";
    known = arena_text(&flame->arena, cut);
    return known && table_put(&flame->modules, key, known) ? known : NULL;
}

/* Counts samples at `place`. `*node` is NULL if the tree is full. False: out of memory. */
static bool enter(struct flame *flame, struct flame_key place, uint64_t samples,
                  struct flame_node **node)
{
    uint64_t key = hash_bytes(&place, sizeof place, 0);
    while ((*node = table_get(&flame->children, key)) &&
           memcmp(&(*node)->place, &place, sizeof place) != 0)
        key++;
    if (!*node && place.parent && flame->count >= FLAME_MAX_NODES) {
        flame->shortened += samples;
        return true;
    }
    if (!*node) {
        *node = arena_alloc(&flame->arena, sizeof **node);
        if (!*node ||
            !array_reserve(&flame->nodes, &flame->capacity, flame->count + 1,
                           sizeof *flame->nodes) ||
            !table_put(&flame->children, key, *node))
            return false;
        **node = (struct flame_node){place};
        flame->nodes[flame->count++] = *node;
    }
    (*node)->samples += samples;
    return true;
}

bool flame_add(struct flame *flame, const struct process_row *process_row,
               const struct stack *stack, uint64_t samples)
{
    struct flame_node *node;
    flame->samples += samples;
    if (!enter(flame, (struct flame_key){NULL, process_row}, samples, &node))
        return false;
    if (!stack || !stack->depth)
        return enter(flame, (struct flame_key){node, no_stack}, samples, &node);

    const struct module *module = NULL;
    const char *name = no_module;
    for (size_t i = stack->depth; node && i-- > 0;) {
        const struct stack_frame *frame = &stack->frames[i];
        if (frame->module != module) {
            module = frame->module;
            name = module ? intern(flame, module->name) : no_module;
        }
        if (flame->by_module && name == node->place.owner)
            continue;
        uint64_t offset = flame->by_module ? 0 : frame->address - (module ? module->base : 0);
        if (!name || !enter(flame, (struct flame_key){node, name, offset}, samples, &node))
            return false;
    }
    return true;
}

bool flame_add_functions(struct flame *flame, const struct process_row *process_row,
                         const struct functions *functions, bool has_stack, uint64_t samples)
{
    struct flame_node *node;
    flame->samples += samples;
    if (!enter(flame, (struct flame_key){NULL, process_row}, samples, &node) ||
        (!has_stack && !enter(flame, (struct flame_key){node, no_stack}, samples, &node)))
        return false;
    for (size_t i = functions->depth; node && i-- > 0;)
        if (!enter(flame, (struct flame_key){node, functions->path[i]}, samples, &node))
            return false;
    return true;
}

static bool is_function(const struct flame *flame, const struct flame_key *place)
{
    return flame->by_function && place->parent && place->owner != no_stack;
}

static size_t count_wider(const struct flame *flame, uint64_t samples)
{
    size_t count = 0;
    for (size_t i = 0; i < flame->count; i++)
        count += flame->nodes[i]->samples > samples;
    return count;
}

/* The sample count at or below which nodes are left out. No child has more samples than its parent,
 * so the remaining nodes form a tree. */
static uint64_t find_cutoff(const struct flame *flame)
{
    uint64_t low = 0, high = flame->samples;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (count_wider(flame, middle) > FLAME_MAX_WRITTEN)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void append_label(struct buffer *out, const struct flame *flame,
                         const struct flame_key *place)
{
    if (is_function(flame, place)) {
        const struct function *function = place->owner;
        buffer_append_text(out, function->name     ? function->name
                                : function->module ? function->module
                                                   : no_module);
    } else if (!place->parent) {
        const struct process_row *process_row = place->owner;
        buffer_append_text(out, process_row_name(process_row));
        if (process_row->pid < ID_HIDDEN)
            buffer_printf(out, " (%u)", (unsigned)process_row->pid);
    } else if (flame->by_module || place->owner == no_stack) {
        buffer_append_text(out, place->owner);
    } else {
        if (place->owner != no_module)
            buffer_printf(out, "%s+", (const char *)place->owner);
        append_hex(out, place->offset);
    }
}

static void write_node(struct json *json, const struct flame_node *node, const char *label,
                       const struct function *function)
{
    json_open(json, NULL, '{');
    json_text(json, "name", label);
    if (function)
        function_write_origin(json, function);
    if (node->place.parent)
        json_unsigned(json, "parent", node->place.parent->position);
    json_unsigned(json, "samples", node->samples);
    json_close(json, '}');
}

void flame_write(struct json *json, const char *name, const struct flame *flame)
{
    uint64_t cutoff = find_cutoff(flame);
    struct buffer label = {0};
    size_t written = 0;
    json_open(json, name, '{');
    json_unsigned(json, "samples", flame->samples);
    json_open(json, "frames", '[');
    for (size_t i = 0; i < flame->count; i++) {
        struct flame_node *node = flame->nodes[i];
        if (node->samples <= cutoff)
            continue;
        node->position = written++;
        buffer_clear(&label);
        append_label(&label, flame, &node->place);
        write_node(json, node, buffer_text(&label),
                   is_function(flame, &node->place) ? node->place.owner : NULL);
        json->out->failed |= label.failed;
    }
    json_close(json, ']');
    json_unsigned(json, "left_out", flame->count - written);
    json_unsigned(json, "shortened", flame->shortened);
    json_close(json, '}');
    buffer_release(&label);
}
