/* Follows context events in time order, and has for each object the one that describes it now. The
 * caller keeps what it needs of that event in the entry. One thread. */
#pragma once
#include "daemon/engine/attribution/store.h"
#include "daemon/engine/cut/context.h"

#define CONTEXT_TABLE_ROLES (ROLE_MACHINE + 1)

/* An object that has ended stays for a while, because events about it may still follow. */
struct context_entry {
    struct store_entry entry;
    struct link sibling; /* among the objects of its process */
    struct context context;
    int64_t end_ticks;
    uint64_t data[];
};

struct context_store {
    struct store store;
    struct table *by_process; /* the table's */
};

/* It must not move. */
struct context_table {
    struct context_store roles[CONTEXT_TABLE_ROLES];
    struct table by_process; /* of lists of entries */
    size_t max_bytes;
    uint64_t overflows; /* objects that were forgotten while they existed */
};

/* Beyond `max_bytes` it forgets the oldest objects of the role that takes the most. */
void context_table_init(struct context_table *table, size_t max_bytes);
void context_table_clear(struct context_table *table); /* frees all, and leaves it usable */
size_t context_table_bytes(const struct context_table *table);

/* If this event now describes its object, returns its entry, with `data_bytes` of zeros. The entry
 * lasts until the next change. */
struct context_entry *context_table_apply(struct context_table *table,
                                          const struct context *context, size_t data_bytes);
/* After a gap, a handle may have been reused, so the names of files and keys are forgotten. */
void context_table_note_gap(struct context_table *table);

static inline struct context_entry *context_table_find(const struct context_table *table,
                                                       enum context_role role, uint64_t key)
{
    return store_get(&table->roles[role].store, key);
}

/* For the links of a role's `store.live` and `store.ended`. */
static inline struct context_entry *context_entry_at(struct link *link)
{
    return CONTAINER(link, struct context_entry, entry.link);
}
