#include "daemon/engine/cut/context_table.h"

#include <stdlib.h>

static const struct store_limits role_limits = {"context", SIZE_MAX, SIZE_MAX / 2, 4096};

static void leave_process(struct table *by_process, struct context_entry *entry)
{
    struct link *members = entry->sibling.next;
    if (members == &entry->sibling)
        return;
    link_remove(&entry->sibling);
    link_init(&entry->sibling);
    if (members->next == members)
        free(table_remove(by_process, entry->context.pid));
}

static void forget(struct store *store, struct store_entry *entry)
{
    leave_process(CONTAINER(store, struct context_store, store)->by_process,
                  (struct context_entry *)entry);
}

static void join_process(struct table *by_process, struct context_entry *entry)
{
    struct link *members = table_get(by_process, entry->context.pid);
    if (!members && (members = malloc(sizeof *members))) {
        link_init(members);
        if (!table_put(by_process, entry->context.pid, members)) {
            free(members);
            return;
        }
    }
    if (members)
        link_append(members, &entry->sibling);
}

void context_table_init(struct context_table *table, size_t max_bytes)
{
    *table = (struct context_table){.max_bytes = max_bytes};
    for (size_t role = 0; role < CONTEXT_TABLE_ROLES; role++) {
        store_init(&table->roles[role].store, &role_limits, forget);
        table->roles[role].by_process = &table->by_process;
    }
}

void context_table_clear(struct context_table *table)
{
    for (size_t role = 0; role < CONTEXT_TABLE_ROLES; role++)
        store_clear(&table->roles[role].store);
    table_release(&table->by_process);
}

size_t context_table_bytes(const struct context_table *table)
{
    size_t bytes = 0;
    for (size_t role = 0; role < CONTEXT_TABLE_ROLES; role++)
        bytes += table->roles[role].store.bytes;
    return bytes;
}

void context_table_note_gap(struct context_table *table)
{
    for (size_t role = ROLE_FILE_NAME; role <= ROLE_KEY_NAME; role++)
        store_clear(&table->roles[role].store);
}

static void make_room(struct context_table *table, size_t bytes)
{
    for (size_t used; (used = context_table_bytes(table)) && used + bytes > table->max_bytes;) {
        struct store *victim = &table->roles[0].store;
        for (size_t role = 1; role < CONTEXT_TABLE_ROLES && !victim->ended_count; role++) {
            struct store *store = &table->roles[role].store;
            if (store->ended_count || store->bytes > victim->bytes)
                victim = store;
        }
        struct link *oldest = victim->ended_count ? victim->ended.next : victim->live.next;
        table->overflows += !victim->ended_count;
        store_remove(victim, &context_entry_at(oldest)->entry);
    }
}

static void end_object(struct context_table *table, struct context_entry *entry, int64_t ticks)
{
    leave_process(&table->by_process, entry);
    if (!entry->entry.is_ended)
        entry->end_ticks = ticks;
    store_end(&table->roles[entry->context.role].store, &entry->entry);
}

static void end_process(struct context_table *table, const struct context *context)
{
    for (struct link *members; (members = table_get(&table->by_process, context->pid));)
        end_object(table, CONTAINER(members->next, struct context_entry, sibling), context->ticks);
}

struct context_entry *context_table_apply(struct context_table *table,
                                          const struct context *context, size_t data_bytes)
{
    if (context->role >= CONTEXT_TABLE_ROLES || !context->key)
        return NULL;
    struct store *store = &table->roles[context->role].store;
    bool ends = context->phase == PHASE_ENDS || context->phase == PHASE_DEFUNCT;
    struct context_entry *entry = store_get(store, context->key);
    bool is_known = entry != NULL;
    bool is_same = entry && context->identity && entry->context.identity == context->identity;
    if (context->phase == PHASE_EXISTS && is_same && !entry->entry.is_ended)
        return NULL;
    if (context->phase == PHASE_DEFUNCT && entry && !is_same) /* its pid has been reused */
        return NULL;
    if (context->role == ROLE_PROCESS && (context->phase != PHASE_EXISTS || (entry && !is_same)))
        end_process(table, context);
    else if (ends && entry)
        end_object(table, entry, context->ticks);
    if (context->role == ROLE_THREAD && context->phase != PHASE_EXISTS)
        store_remove(store, store_get(store, context_thread_name_key(context->key)));
    /* The event that closes a file has no name, but other objects' ends describe them in full. */
    if (ends && (is_known || context->role == ROLE_OPEN_FILE))
        return NULL;

    make_room(table, sizeof *entry + data_bytes + ENTRY_OVERHEAD_BYTES);
    entry = store_add(store, context->key, sizeof *entry + data_bytes);
    table->overflows += !entry;
    if (!entry)
        return NULL;
    entry->context = *context;
    link_init(&entry->sibling);
    if (ends)
        end_object(table, entry, context->ticks);
    else if (context->pid != ID_UNKNOWN)
        join_process(&table->by_process, entry);
    return entry;
}
