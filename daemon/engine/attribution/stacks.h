/* Attaches stacks to the events in the batch window, and resolves their frames to modules and .NET
 * methods. ETW logs a stack after its event, often as separate kernel and user halves. If memory
 * runs out, the stack is not attached, but its own record still has it. Part of a pipeline, and
 * used on its thread. */
#pragma once
#include "daemon/engine/attribution/batch_window.h"
#include "daemon/engine/attribution/method_table.h"
#include "daemon/engine/attribution/process_table.h"

#define STACKS_CPU_SLOTS 256
#define STACKS_THREAD_SLOTS 256

#define RECENT_STACK_BITS 7

/* The times for which a stack's frames have the same methods, inclusive. */
struct method_validity {
    int64_t from_ticks, until_ticks;
};

/* A stack of the open batch. Most of a batch's stacks are the same as an earlier one, and then
 * share its memory, so that neither attribution nor any encoder need go through the frames again.
 */
struct recent_stack {
    uint64_t batch; /* the number of that batch */
    uint32_t pid;
    bool is_in_batch;
    const struct list *frames;
    const struct stack *stack; /* with its modules; or NULL */
    uint64_t changes;          /* as they were when it was resolved */
    struct method_validity validity;
};

struct stacks {
    struct batch_window *window; /* these three are borrowed */
    struct process_table *table;
    struct method_table *methods;
    uint64_t first_waiting; /* events before this place precede a gap, and get no user half */
    /* The place of each processor's last event: the likeliest target. */
    uint64_t last_on_cpu[STACKS_CPU_SLOTS];
    /* By a hash of the tid: the place before which a provider's event was last filtered out. */
    uint64_t last_dropped[STACKS_THREAD_SLOTS];
    uint64_t changes;      /* of processes and images */
    int64_t changed_ticks; /* the latest of them */
    struct recent_stack recent[1 << RECENT_STACK_BITS];
    bool notes_records; /* it fills each batch's `stack_records` */
    struct store split; /* the threads whose provider events wait for a user half */
};

void stacks_init(struct stacks *stacks, struct batch_window *window, struct process_table *table,
                 struct method_table *methods);
/* Call after event loss: the events so far stop waiting for a user half. Frees all memory. */
void stacks_forget_waiting(struct stacks *stacks);

/* Call it when a process or an image begins or ends. */
void stacks_note_change(struct stacks *stacks, int64_t ticks);

/* A StackWalk record. */
struct stack_walk {
    int64_t event_ticks;
    uint32_t pid;
    uint32_t tid;
    uint16_t cpu;
    uint8_t pointer_size;
    const struct list *frames;
    bool is_late;
    bool is_in_batch; /* the frames are in the open batch, and not in the prescan's cache */
};

/* Returns an equal list of frames from the same place, which may be the walk's own. */
const struct list *stacks_join(struct stacks *stacks, const struct stack_walk *walk);

/* Resolves the modules of the open batch's next event, whose record included its stack. True: that
 * is one half of a stack, and the other half is in a separate record. */
bool stacks_resolve(struct stacks *stacks, const struct record *record, struct event *event);

/* Gives the frames of a CLRStackWalk record, which is the open batch's next event, to the event
 * that its thread logged before it. */
void stacks_join_clr(struct stacks *stacks, const struct record *record);
/* Call it for a provider's event that is filtered out, so that no other gets its CLR stack. */
void stacks_note_dropped(struct stacks *stacks, const struct record *record);

/* Sets the module of the open batch's next event, whose schema has a `routine`. */
void stacks_find_routine(struct stacks *stacks, struct event *event);
