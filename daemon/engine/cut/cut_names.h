/* The part of a cut's plan that finds the records behind the handles in kept events: the names of
 * files and registry keys, and the frames of cached stacks. Each may be logged before or after its
 * use, so this follows the same rules as paths.c and stack_prescan.c do. One thread. */
#pragma once
#include "daemon/engine/attribution/paths.h"
#include "daemon/engine/cut/context_table.h"
#include "daemon/engine/cut/cut_marks.h"

/* What a plan keeps in each entry of its context table. */
struct object_note {
    uint64_t number; /* of the record */
    /* A thread's id, the need of an image's identity, or a hash of an open file's path. */
    uint64_t detail;
    uint64_t process; /* the id, for a need, of the process that it belongs to */
};

static inline struct object_note *object_note_of(struct context_entry *entry)
{
    return (struct object_note *)entry->data;
}

/* Set the first four members, and zero the rest. */
struct cut_names {
    struct cut_marks *marks;
    struct context_table *objects;
    int64_t until_ticks; /* of the window */
    int64_t linger_ticks;
    struct table wanted;         /* the handles whose next record is needed */
    struct table created_stacks; /* by key: 1 + the number of its KeyCreate */
};

void cut_names_release(struct cut_names *names);
/* For every event with the role of a name, an open file or a cached stack. */
void cut_names_note(struct cut_names *names, enum context_role role, const struct event *event,
                    uint64_t number);
/* For a kept event that is about a file or a key, or is a stack. `file` is that of its request. */
void cut_names_use(struct cut_names *names, const struct event *event, struct file_handle file);
