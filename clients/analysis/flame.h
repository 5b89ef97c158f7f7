/* The report's flame graph: sampled stacks merged into a call tree, with a root for each process.
 * To initialize it, set `by_module` or `by_function` or neither, and zero the rest. */
#pragma once
#include "clients/analysis/functions.h"
#include "clients/analysis/process_list.h"
#include "daemon/engine/export/json.h"

/* Beyond this, a stack is truncated at its deepest frame that is already in the tree. */
#define FLAME_MAX_NODES 262144
#define FLAME_MAX_MODULES 16384
#define FLAME_MAX_WRITTEN 10000 /* the nodes with the most samples are written */

struct flame {
    bool by_module;   /* merge consecutive frames of the same module */
    bool by_function; /* it is filled by flame_add_functions */
    uint64_t samples;
    uint64_t shortened; /* samples truncated by FLAME_MAX_NODES */

    struct flame_node **nodes; /* a parent comes before its children */
    size_t count, capacity;
    struct table children;
    struct table modules;
    struct arena arena;
};

void flame_release(struct flame *flame);
/* Adds that many samples of one stack, which may be NULL. False: out of memory. */
bool flame_add(struct flame *flame, const struct process_row *process_row,
               const struct stack *stack, uint64_t samples);
/* Adds the samples that `functions` has just counted, and borrows its functions. */
bool flame_add_functions(struct flame *flame, const struct process_row *process_row,
                         const struct functions *functions, bool has_stack, uint64_t samples);
void flame_write(struct json *json, const char *name, const struct flame *flame);
