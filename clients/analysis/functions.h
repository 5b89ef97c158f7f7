/* Names stack frames for the report, and keeps one record for each function and each stack, so that
 * they can be compared as pointers. It also counts samples by function, and by module that lacks
 * symbols. To initialize it, set `symbolizer` and zero the rest. */
#pragma once
#include "clients/analysis/parts.h"
#include "clients/symbols/symbolizer.h"
#include "daemon/engine/export/json.h"
#include "proto/common/base/table.h"

#define FUNCTIONS_MAX 131072 /* the frames of any more fall back to their module */
#define FUNCTIONS_MAX_MODULES 16384
#define FUNCTION_NAME_BYTES 512
#define FUNCTIONS_MAX_ROWS 500 /* by own samples, and as many again by total */
#define UNNAMED_MAX_ROWS 200
#define STACK_MAX_KEPT 64 /* the innermost functions */
#define STACKS_MAX_BYTES (32 * MIB)

struct sample_count {
    uint64_t own;   /* samples whose innermost frame is here */
    uint64_t total; /* samples with any frame here */
    uint64_t last;  /* the number of the last sample in `total`, which counts each once */
};

/* A function, or all the frames of a module that have no name. */
struct function {
    const char *name;   /* or NULL */
    const char *module; /* or NULL */
    enum name_source source;
    struct sample_count samples;
    size_t index; /* in order of first appearance */
    bool is_listed;
};

/* A module with frames that have no name, or only an export's. */
struct unnamed_module {
    const char *name; /* NULL for the frames that are in no module */
    const char *reason;
    struct sample_count samples;
    size_t index;
};

/* Consecutive frames of one module that have no name are one entry. */
struct named_stack {
    size_t depth;
    bool is_cut;
    const struct function *functions[]; /* the innermost first */
};

struct functions {
    struct symbolizer *symbolizer; /* borrowed; or NULL */

    uint64_t samples;
    uint64_t frames, named_frames; /* of the samples */
    bool has_overflowed;
    /* After functions_finish, both are in order of samples. */
    struct function **all;
    size_t count, capacity;
    struct unnamed_module **unnamed;
    size_t unnamed_count, unnamed_capacity;

    /* The last stack that was named, the innermost first. */
    struct function *path[STACK_MAX_FRAMES];
    size_t depth;

    struct table by_name, by_module, stacks;
    size_t stack_bytes;
    struct arena arena;
};

void functions_release(struct functions *functions);

/* For each of these, false or NULL means that memory has run out. */

/* Counts that many samples like `event`, and leaves their functions in `path`. */
bool functions_add_samples(struct functions *functions, const struct event *event,
                           uint64_t samples);
/* The function of the address in an event's `routine`. */
const struct function *functions_find_routine(struct functions *functions,
                                              const struct event *event);
/* `*kept` is NULL if `stack` is, or if too many stacks are kept. */
bool functions_keep_stack(struct functions *functions, const struct stack *stack,
                          const struct named_stack **kept);
/* Sorts by own samples, and marks the functions that are listed. */
void functions_finish(struct functions *functions);

/* For qsort, on pointers to functions. */
int function_compare_total(const void *left, const void *right);

/* "ntdll.dll!RtlAllocateHeap", with " (export)" if that is where the name is from. */
void function_append_label(struct buffer *out, const struct function *function);
/* Adds "function", "module" and "source" to the open object, where they are known. */
void function_write(struct json *json, const struct function *function);
void function_write_origin(struct json *json, const struct function *function); /* the last two */
/* Adds a list of functions, and NAME_is_cut if it is; or nothing, for NULL. */
void named_stack_write(struct json *json, const char *name, const struct named_stack *stack);
/* Adds the sections "functions" and "missing_symbols". */
void functions_write(struct json *json, const struct functions *functions);
