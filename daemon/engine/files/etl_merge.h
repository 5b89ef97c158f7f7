/* Merges the records of .etl files that were recorded together into time order. One thread at a
 * time. */
#pragma once
#include "daemon/engine/etl/etl.h"
#include "daemon/engine/files/file_source.h"
#include "proto/common/base/merge_heap.h"

/* Set `files` and `file_count`, and zero the rest. It must not move. */
struct etl_merge {
    size_t file_count;
    struct etl *files[ETL_FILES_MAX];
    const struct error *failure; /* of a read; or NULL */
    struct merge_heap heap;      /* the files that have records left */
    struct merge_entry entries[ETL_FILES_MAX];
};

/* False: the file has no more. */
static inline bool etl_merge_peek(struct etl_merge *merge, struct merge_entry *entry)
{
    if (LIKELY(etl_peek(entry->sequence, &entry->ticks)))
        return true;
    const struct etl_file *file = etl_get_file(entry->sequence);
    if (etl_file_failed(file))
        merge->failure = &file->failure;
    return false;
}

/* Call it after the files' prescans, and again after they are rewound. */
static inline void etl_merge_start(struct etl_merge *merge)
{
    merge->heap.entries = merge->entries;
    for (size_t i = 0; i < merge->file_count; i++) {
        struct merge_entry entry = {.place = i, .sequence = merge->files[i]};
        if (etl_merge_peek(merge, &entry))
            merge_add(&merge->heap, entry);
    }
}

/* If so, `entries[0]` has the next item's time and its file, whose position is its `place`. Take
 * the item with etl_take, and call etl_merge_advance once it is no longer needed. */
static inline bool etl_merge_has_item(const struct etl_merge *merge)
{
    return merge->heap.count && !merge->failure;
}

static inline void etl_merge_advance(struct etl_merge *merge)
{
    struct merge_entry entry = merge->entries[0];
    if (UNLIKELY(!etl_merge_peek(merge, &entry)))
        merge_remove_first(&merge->heap);
    else if (merge->heap.count > 1)
        merge_replace_first(&merge->heap, entry);
    else
        merge->entries[0].ticks = entry.ticks;
}

/* As etl_skip. No item may have been taken since the last advance. */
static inline uint64_t etl_merge_skip(struct etl_merge *merge, int64_t until_ticks)
{
    uint64_t count = 0;
    for (size_t i = 0; i < merge->file_count; i++)
        count += etl_skip(merge->files[i], until_ticks);
    merge->heap.count = 0;
    etl_merge_start(merge);
    return count;
}
