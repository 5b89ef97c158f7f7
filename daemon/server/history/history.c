#include "daemon/server/history/history.h"

#include "proto/common/os/thread.h"
#include "proto/event/block_cursor.h"
#include "proto/event/schema_map.h"
#include "proto/wire/blocks_reader.h"
#include "proto/wire/blocks_writer.h"
#include "proto/wire/frame_ids.h"
#include "proto/wire/protobuf.h"

#include <stdlib.h>

#define ENTRY_USUAL_BYTES (32 * KIB) /* the unit of eviction */

/* Immutable once it is in the ring, except for `next`. */
struct history_entry {
    struct history_entry *next;
    atomic_size_t holders;
    size_t bytes;
    struct catalog *catalog;
    struct timebase timebase;
    struct gap gap; /* before its events */
    int64_t from_ticks;
    int64_t until_ticks;
    size_t size; /* of the frame, which follows the schemas and has dictionaries of its own */
    size_t schema_count;
    const struct schema *schemas[];
};

/* The entry being gathered. */
struct history_draft {
    struct blocks_writer *writer;
    struct catalog *catalog;
    struct timebase timebase;
    struct gap gap;
    uint64_t events;
    int64_t from_ticks;
    int64_t until_ticks;
    int64_t watermark_ticks;
    struct buffer schemas; /* of pointers, by the entry's own id */
    struct schema_map ids; /* of uint32_t; an id is valid only if `schemas` agrees */
    struct buffer encoding;
};

struct history {
    atomic_size_t holders;
    uint64_t capacity_bytes;
    struct history_draft draft; /* the session thread's */

    struct mutex mutex; /* for all below */
    struct history_entry *first;
    struct history_entry *last;
    uint64_t first_position;
    uint64_t end_position;
    struct history_cursor *cursors;
    struct history_extent extent;
    struct catalog *catalog; /* the latest, for batches with no events */
    int64_t watermark_ticks;
    uint64_t flushes;
};

static void entry_drop(struct history_entry *entry)
{
    if (atomic_fetch_sub(&entry->holders, 1) > 1)
        return;
    catalog_drop(entry->catalog);
    free(entry);
}

struct history *history_create(uint64_t capacity_bytes)
{
    struct history *history = calloc(1, sizeof *history);
    if (!history)
        return NULL;
    history->capacity_bytes = capacity_bytes;
    history->extent.is_empty = true;
    history->draft.watermark_ticks = history->watermark_ticks = INT64_MIN;
    history->draft.writer = blocks_writer_create(&history->draft.encoding, BLOCKS_FOR_HISTORY);
    if (history->draft.writer)
        return history_hold(history);
    free(history);
    return NULL;
}

struct history *history_hold(struct history *history)
{
    atomic_fetch_add(&history->holders, 1);
    return history;
}

static void evict(struct history *history)
{
    struct history_entry *entry = history->first;
    struct gap lost = {GAP_DAEMON, COUNT_UNKNOWN, 0, entry->from_ticks, entry->until_ticks};
    for (struct history_cursor *cursor = history->cursors; cursor; cursor = cursor->next) {
        if (cursor->entry == entry) {
            gap_merge(&cursor->overtaken, &lost);
            cursor->entry = entry->next;
            cursor->position++;
        }
    }
    history->first = entry->next;
    history->first_position++;
    history->extent.bytes -= entry->bytes;
    history->extent.from_ns = timebase_now_ns(&entry->timebase, entry->until_ticks);
    history->extent.has_evicted = true;
    entry_drop(entry);
}

void history_drop(struct history *history)
{
    if (!history || atomic_fetch_sub(&history->holders, 1) > 1)
        return;
    while (history->first)
        evict(history);
    blocks_writer_destroy(history->draft.writer);
    catalog_drop(history->draft.catalog);
    catalog_drop(history->catalog);
    buffer_release(&history->draft.schemas);
    buffer_release(&history->draft.encoding);
    schema_map_release(&history->draft.ids);
    free(history);
}

/* Whether some reader still needs the oldest entry, and its budget covers the bytes beyond the
 * capacity. */
static bool is_paid_for(const struct history *history)
{
    for (const struct history_cursor *cursor = history->cursors; cursor; cursor = cursor->next)
        if (cursor->entry == history->first &&
            budget_allows(cursor->kept.budget, history->extent.bytes - history->capacity_bytes, 0))
            return true;
    return false;
}

static void link_entry(struct history *history, struct history_entry *entry)
{
    *(history->first ? &history->last->next : &history->first) = entry;
    history->last = entry;
    history->end_position++;
    history->extent.bytes += entry->bytes;
    for (struct history_cursor *cursor = history->cursors; cursor; cursor = cursor->next)
        cursor->entry = cursor->entry ? cursor->entry : entry;
    uint64_t capacity = history->capacity_bytes;
    while (history->first != entry && history->extent.bytes > capacity &&
           (history->extent.bytes > 2 * capacity || !is_paid_for(history)))
        evict(history);
    uint64_t excess = history->extent.bytes - MIN(history->extent.bytes, capacity);
    for (struct history_cursor *cursor = history->cursors; cursor; cursor = cursor->next)
        charge_set(&cursor->kept, cursor->entry == history->first ? excess : 0);
}

static void draft_lose(struct history_draft *draft, int64_t from_ticks, int64_t until_ticks)
{
    gap_merge(&draft->gap, &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0, from_ticks, until_ticks});
}

/* NULL if there is nothing to keep, or no memory; the next entry then has a gap. */
static struct history_entry *draft_finish(struct history_draft *draft)
{
    if (!draft->events && draft->gap.stage == GAP_NONE)
        return NULL;
    blocks_writer_finish(draft->writer, false, &draft->encoding);
    size_t bytes = sizeof(struct history_entry) + draft->schemas.size + draft->encoding.size;
    struct history_entry *entry = draft->encoding.failed ? NULL : malloc(bytes);
    if (entry) {
        bool has_gap = draft->gap.stage != GAP_NONE;
        *entry = (struct history_entry){
            .holders = 1,
            .bytes = bytes,
            .catalog = catalog_hold(draft->catalog),
            .timebase = draft->timebase,
            .gap = draft->gap,
            .from_ticks = has_gap ? draft->gap.from_ticks : draft->from_ticks,
            .until_ticks = draft->events ? draft->until_ticks : draft->gap.until_ticks,
            .size = draft->encoding.size,
            .schema_count = draft->schemas.size / sizeof entry->schemas[0],
        };
        memcpy(entry->schemas, buffer_text(&draft->schemas), draft->schemas.size);
        memcpy(entry->schemas + entry->schema_count, draft->encoding.data, entry->size);
        draft->gap.stage = GAP_NONE;
    } else if (draft->events) {
        draft_lose(draft, draft->from_ticks, draft->until_ticks);
    }
    draft->events = 0;
    buffer_clear(&draft->schemas);
    buffer_clear(&draft->encoding);
    blocks_writer_restart(draft->writer);
    return entry;
}

void history_flush(struct history *history)
{
    struct history_draft *draft = &history->draft;
    if (!draft->catalog)
        return;
    struct history_entry *entry = draft_finish(draft);
    mutex_lock(&history->mutex);
    struct history_extent *extent = &history->extent;
    if (extent->is_empty) {
        int64_t first_ticks =
            entry ? MIN(entry->from_ticks, draft->timebase.ticks) : draft->timebase.ticks;
        extent->start_ns = extent->from_ns = extent->until_ns =
            timebase_now_ns(&draft->timebase, first_ticks);
        extent->is_empty = false;
    }
    int64_t reached_ticks = MAX(draft->watermark_ticks, entry ? entry->until_ticks : INT64_MIN);
    extent->until_ns = MAX(extent->until_ns, timebase_now_ns(&draft->timebase, reached_ticks));
    extent->timebase = draft->timebase;
    if (entry)
        link_entry(history, entry);
    catalog_drop(history->catalog);
    history->catalog = catalog_hold(draft->catalog);
    history->watermark_ticks = draft->watermark_ticks;
    history->flushes++;
    mutex_unlock(&history->mutex);
}

/* False: out of memory. */
static inline bool find_id(struct history_draft *draft, const struct schema *schema, uint32_t *id)
{
    const struct schema *const *known = (const void *)draft->schemas.data;
    size_t count = draft->schemas.size / sizeof schema;
    uint32_t *last_id = schema_map_get(&draft->ids, schema);
    if (LIKELY(last_id && (*id = *last_id) < count && known[*id] == schema))
        return true;
    if (!last_id)
        last_id =
            schema_map_put(&draft->ids, schema, arena_array(&draft->ids.arena, 1, sizeof *id));
    if (!last_id || !buffer_reserve(&draft->schemas, sizeof schema)) {
        draft->schemas.failed = false;
        return false;
    }
    buffer_append(&draft->schemas, &schema, sizeof schema);
    *id = *last_id = (uint32_t)count;
    return true;
}

void history_append(struct history *history, const struct batch *batch)
{
    struct history_draft *draft = &history->draft;
    if (batch->gap.stage != GAP_NONE || batch->catalog != draft->catalog ||
        !timebase_equal(&batch->timebase, &draft->timebase)) {
        history_flush(history);
        catalog_drop(draft->catalog);
        draft->catalog = catalog_hold(batch->catalog);
        draft->timebase = batch->timebase;
        if (batch->gap.stage != GAP_NONE)
            gap_merge(&draft->gap, &batch->gap);
    }
    blocks_writer_begin_batch(draft->writer);
    for (size_t i = 0; i < batch->count; i++) {
        const struct event *event = &batch->events[i];
        uint32_t id;
        if (UNLIKELY(!find_id(draft, event->schema, &id))) {
            draft_lose(draft, event->ticks, event->ticks);
            continue;
        }
        draft->from_ticks = draft->events ? MIN(draft->from_ticks, event->ticks) : event->ticks;
        draft->until_ticks = draft->events++ ? MAX(draft->until_ticks, event->ticks) : event->ticks;
        size_t bytes = blocks_writer_add(draft->writer, event, id);
        if (bytes >= ENTRY_USUAL_BYTES || draft->encoding.size >= ENTRY_USUAL_BYTES)
            history_flush(history);
    }
    draft->watermark_ticks = MAX(draft->watermark_ticks, batch->watermark_ticks);
}

void history_clear(struct history *history)
{
    history_flush(history);
    catalog_drop(history->draft.catalog);
    history->draft.catalog = NULL;
    history->draft.watermark_ticks = INT64_MIN;
    mutex_lock(&history->mutex);
    while (history->first)
        evict(history);
    history->extent =
        (struct history_extent){.is_empty = true, .clears = history->extent.clears + 1};
    mutex_unlock(&history->mutex);
}

struct history_extent history_extent(struct history *history)
{
    mutex_lock(&history->mutex);
    struct history_extent extent = history->extent;
    mutex_unlock(&history->mutex);
    return extent;
}

void history_attach(struct history *history, struct history_cursor *cursor, int64_t from_ns,
                    struct budget *budget)
{
    mutex_lock(&history->mutex);
    *cursor = (struct history_cursor){
        .next = history->cursors, .entry = history->first, .position = history->first_position};
    for (; cursor->entry &&
           timebase_now_ns(&cursor->entry->timebase, cursor->entry->until_ticks) < from_ns;
         cursor->position++)
        cursor->entry = cursor->entry->next;
    charge_init(&cursor->kept, budget, 0);
    history->cursors = cursor;
    mutex_unlock(&history->mutex);
}

void history_detach(struct history *history, struct history_cursor *cursor)
{
    mutex_lock(&history->mutex);
    struct history_cursor **link = &history->cursors;
    while (*link != cursor)
        link = &(*link)->next;
    *link = cursor->next;
    mutex_unlock(&history->mutex);
    charge_release(&cursor->kept);
}

struct gap history_unreported_gap(struct history *history, const struct history_cursor *cursor)
{
    mutex_lock(&history->mutex);
    struct gap gap = cursor->overtaken;
    mutex_unlock(&history->mutex);
    return gap;
}

uint64_t history_end(struct history *history)
{
    mutex_lock(&history->mutex);
    uint64_t end = history->end_position;
    mutex_unlock(&history->mutex);
    return end;
}

static struct batch *decode(const struct history_entry *entry)
{
    struct reader frame = reader_over(entry->schemas + entry->schema_count, entry->size);
    struct wire_field fields[ID_FRAME_BLOCKS + 1];
    read_fields(frame, fields, COUNT(fields));
    struct reader message = fields[ID_FRAME_BLOCKS].bytes;
    struct batch *batch =
        batch_create(entry->catalog, &entry->timebase, blocks_event_count(message));
    struct dictionaries dictionaries = {0};
    struct stream_definitions defined = {entry->schemas, entry->schema_count, &dictionaries};
    struct error err;
    const struct blocks *blocks =
        batch && dictionaries_add(&dictionaries, frame, &batch->arena, &err)
            ? blocks_read(message, &defined, batch, &err)
            : NULL;
    struct block_cursor cursor;
    bool ok = blocks && block_cursor_init(&cursor, blocks, &batch->arena) &&
              block_cursor_take(&cursor, batch->events, batch->capacity, &batch->arena);
    dictionaries_release(&dictionaries);
    if (!ok) {
        batch_drop(batch);
        return NULL;
    }
    batch->count = batch->capacity;
    batch->gap = entry->gap;
    return batch;
}

/* A batch of the cursor's gap, or else of the watermark. The lock is held. */
static struct batch *read_notices(struct history *history, struct history_cursor *cursor)
{
    struct batch *batch = batch_create(history->catalog, &history->extent.timebase, 0);
    if (!batch)
        return NULL;
    batch->gap = cursor->overtaken;
    cursor->overtaken.stage = GAP_NONE;
    if (batch->gap.stage == GAP_NONE) {
        batch->watermark_ticks = history->watermark_ticks;
        cursor->seen_flushes = history->flushes;
    }
    return batch;
}

struct batch *history_read(struct history *history, struct history_cursor *cursor, uint64_t end)
{
    struct batch *batch = NULL;
    mutex_lock(&history->mutex);
    struct history_entry *entry =
        cursor->position < end && cursor->overtaken.stage == GAP_NONE ? cursor->entry : NULL;
    if (entry) {
        atomic_fetch_add(&entry->holders, 1);
        cursor->entry = entry->next;
        cursor->position++;
        mutex_unlock(&history->mutex);
        batch = decode(entry);
        mutex_lock(&history->mutex);
        if (!batch)
            gap_merge(&cursor->overtaken, &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0,
                                                        entry->from_ticks, entry->until_ticks});
        entry_drop(entry);
    }
    bool has_work = cursor->overtaken.stage != GAP_NONE ||
                    (!cursor->entry && cursor->seen_flushes != history->flushes);
    if (!batch && has_work && !history->extent.is_empty)
        batch = read_notices(history, cursor);
    mutex_unlock(&history->mutex);
    return batch;
}
