#include "daemon/engine/cut/cut_names.h"

/* Why a handle's next record is wanted. Only the addresses matter. */
static char for_its_name, for_its_end;

void cut_names_release(struct cut_names *names)
{
    table_release(&names->wanted);
    table_release(&names->created_stacks);
}

static uint64_t wanted_key(enum context_role role, uint64_t handle)
{
    return hash_bytes(&handle, sizeof handle, role);
}

static void want(struct cut_names *names, enum context_role role, uint64_t handle, char *reason)
{
    names->marks->candidates.failed |= !table_put(&names->wanted, wanted_key(role, handle), reason);
}

static uint64_t hash_path(const struct event *event)
{
    return event->path ? hash_bytes(event->path->data, event->path->size, 0) : 0;
}

static void note_cached_stack(struct cut_names *names, const struct event *event, uint64_t number)
{
    uint64_t key = number_at(event, event->schema->meaning.key);
    if (event->schema->meaning.phase != PHASE_BEGINS)
        table_remove(&names->created_stacks, key);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table holds a number */
    else if (!table_put(&names->created_stacks, key, (void *)(uintptr_t)(number + 1)))
        names->marks->candidates.failed = true;
}

void cut_names_note(struct cut_names *names, enum context_role role, const struct event *event,
                    uint64_t number)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint64_t handle = number_at(event, role == ROLE_OPEN_FILE ? meaning->object : meaning->key);
    const char *reason = table_remove(&names->wanted, wanted_key(role, handle));
    /* A record in the window keeps a later name from the events before it. */
    if (reason && (event->ticks < names->until_ticks ||
                   (reason == &for_its_name && meaning->phase != PHASE_BEGINS)))
        cut_marks_set(names->marks, number, MARK_CONTEXT, role);
    if (role == ROLE_CACHED_STACK) {
        note_cached_stack(names, event, number);
        return;
    }
    struct context context = context_of(role, event);
    struct context_entry *entry =
        context_table_apply(names->objects, &context, sizeof(struct object_note));
    if (entry)
        *object_note_of(entry) =
            (struct object_note){number, role == ROLE_OPEN_FILE ? hash_path(event) : 0};
}

/* The note of the record that names the handle at the event's time; or NULL. */
static const struct object_note *find(const struct cut_names *names, enum context_role role,
                                      uint64_t handle, const struct event *event)
{
    struct context_entry *entry = context_table_find(names->objects, role, handle);
    return entry && (!entry->entry.is_ended ||
                     ticks_minus(event->ticks, entry->end_ticks) <= names->linger_ticks)
               ? object_note_of(entry)
               : NULL;
}

static void use_name(struct cut_names *names, enum context_role role, const struct event *event,
                     struct file_handle handle)
{
    const struct object_note *name = find(names, role, handle.key, event);
    const struct object_note *opening =
        name ? NULL : find(names, ROLE_OPEN_FILE, handle.object, event);
    if (!name && !opening) /* the source may be a cut itself */
        name = find(names, ROLE_FILE_NAME, handle.object, event);
    if (name && cut_marks_get(names->marks, name->number) == MARK_NONE) {
        cut_marks_set(names->marks, name->number, MARK_CONTEXT, role);
        want(names, role, handle.key, &for_its_end);
    }
    if (opening && opening->detail == hash_path(event))
        cut_marks_set(names->marks, opening->number, MARK_CONTEXT, ROLE_OPEN_FILE);
    else if (handle.key && !find(names, role, handle.key, event))
        want(names, role, handle.key, &for_its_name);
}

void cut_names_use(struct cut_names *names, const struct event *event, struct file_handle file)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint64_t key = number_at(event, meaning->key);
    if (meaning->topic == TOPIC_STACK && key) {
        uintptr_t created = (uintptr_t)table_get(&names->created_stacks, key);
        if (created)
            cut_marks_set(names->marks, created - 1, MARK_CONTEXT, ROLE_CACHED_STACK);
        want(names, ROLE_CACHED_STACK, key, &for_its_name);
    } else if (event->path && meaning->topic == TOPIC_KEY_IO) {
        use_name(names, ROLE_KEY_NAME, event, (struct file_handle){key});
    } else if (event->path && meaning->phase != PHASE_BEGINS) {
        use_name(names, ROLE_FILE_NAME, event, file);
    }
}
