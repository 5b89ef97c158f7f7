#include "daemon/server/history/raw_history.h"

#include "daemon/engine/cut/context_table.h"
#include "daemon/engine/cut/last_switches.h"
#include "daemon/engine/etl/record_writer.h"
#include "daemon/engine/etl/records.h"
#include "proto/common/os/thread.h"

#include <stdlib.h>

#define CHUNK_USUAL_BYTES (64 * KIB) /* the unit of eviction */

/* Each item in a chunk starts with this, and a record as an .etl stores it or a gap follows. */
struct raw_item_header {
    uint16_t size;
    uint16_t cpu;
    enum { ITEM_RECORD, ITEM_GAP, ITEM_NEW_SOURCE } kind;
};

struct raw_chunk {
    struct raw_chunk *next;
    int64_t first_ticks, last_ticks;
    size_t size;
    uint8_t items[];
};

struct raw_reader {
    struct raw_history *history;
    /* Under the history's mutex. */
    struct raw_reader *next;
    struct raw_chunk *chunk; /* the next to read; NULL at the end */
    struct gap overtaken;
    /* The reader's own. */
    bool has_context;
    struct buffer items;
    struct reader rest;
};

struct raw_history {
    atomic_size_t holders;
    uint64_t capacity_bytes;

    /* The session thread's. */
    struct record_tap tap;
    struct buffer open;
    int64_t first_ticks, last_ticks; /* of `open`; the second also of all before it */
    bool is_source_new;
    struct gap lost; /* for lack of memory, and not yet in the ring */
    struct context_finder finder;

    struct mutex mutex; /* for all below */
    struct raw_chunk *first, *last;
    uint64_t ring_bytes;
    int64_t evicted_ticks;
    struct context_table context;  /* each entry has one item */
    struct last_switches switches; /* of those that were evicted */
    struct raw_reader *readers;
    uint8_t fixed_part[LOGFILE_FIXED_BYTES];
};

/* ---- Items ---- */

static struct raw_item_header read_item(struct reader *in, struct record *record, struct gap *gap)
{
    struct raw_item_header item;
    memcpy(&item, read_bytes(in, sizeof item), sizeof item);
    const uint8_t *bytes = read_bytes(in, item.size);
    struct outline outline;
    if (item.kind != ITEM_RECORD) {
        memcpy(gap, bytes, sizeof *gap);
    } else if (record_outline(bytes, item.size, &outline) &&
               record_parse(bytes, &outline, record)) {
        record->cpu = item.cpu;
    } else { /* ETW gave it extended items that no file could hold */
        *gap = (struct gap){GAP_SOURCE, 1, 0, outline.ticks, outline.ticks};
        item.kind = ITEM_GAP;
    }
    return item;
}

static void note_time(struct raw_history *history, int64_t ticks)
{
    history->first_ticks = MIN(history->first_ticks, ticks);
    history->last_ticks = MAX(history->last_ticks, ticks);
}

static void append_gap(struct raw_history *history, const struct gap *gap, int kind)
{
    const struct raw_item_header item = {sizeof *gap, 0, kind};
    if (!buffer_reserve(&history->open, sizeof item + sizeof *gap)) {
        history->open.failed = false;
        gap_merge(&history->lost, gap);
        return;
    }
    buffer_append(&history->open, &item, sizeof item);
    buffer_append(&history->open, gap, sizeof *gap);
}

static void add_gap(struct record_tap *tap, const struct gap *gap)
{
    append_gap(CONTAINER(tap, struct raw_history, tap), gap, ITEM_GAP);
}

static void keep_header(struct raw_history *history, const struct record *record)
{
    mutex_lock(&history->mutex);
    if (record->pointer_size == sizeof(uint64_t) && record->payload_size >= LOGFILE_FIXED_BYTES)
        memcpy(history->fixed_part, record->payload, LOGFILE_FIXED_BYTES);
    mutex_unlock(&history->mutex);
}

static void add_record(struct record_tap *tap, const struct record *record, uint64_t processor_time)
{
    struct raw_history *history = CONTAINER(tap, struct raw_history, tap);
    if (UNLIKELY(record_is_logfile_header(record))) {
        keep_header(history, record);
        return;
    }
    if (UNLIKELY(history->is_source_new)) {
        history->is_source_new = false;
        append_gap(history,
                   &(struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, history->last_ticks,
                                 MAX(history->last_ticks, record->ticks)},
                   ITEM_NEW_SOURCE);
    }
    struct buffer *open = &history->open;
    struct raw_item_header item = {0, record->cpu, ITEM_RECORD};
    size_t start = open->size;
    buffer_append(open, &item, sizeof item);
    if (UNLIKELY(!record_write(record, processor_time, open))) {
        open->size = start;
        open->failed = false;
        append_gap(history, &(struct gap){GAP_DAEMON, 1, 0, record->ticks, record->ticks},
                   ITEM_GAP);
        return;
    }
    item.size = (uint16_t)(open->size - start - sizeof item);
    memcpy(open->data + start, &item, sizeof item);
    note_time(history, record->ticks);
    if (open->size >= CHUNK_USUAL_BYTES)
        raw_history_flush(history);
}

/* ---- The ring ---- */

static void keep_context(struct raw_history *history, const struct raw_chunk *chunk)
{
    for (struct reader in = reader_over(chunk->items, chunk->size); in.left;) {
        const uint8_t *start = in.next;
        struct record record;
        struct gap gap;
        struct raw_item_header item = read_item(&in, &record, &gap);
        if (item.kind != ITEM_RECORD)
            last_switches_release(&history->switches);
        if (item.kind == ITEM_NEW_SOURCE) {
            context_table_clear(&history->context);
        } else if (item.kind == ITEM_GAP) {
            context_table_note_gap(&history->context);
        } else if (record_is_switch(&record)) {
            last_switches_put(&history->switches, item.cpu, record.ticks, start,
                              (size_t)(in.next - start));
        } else if (context_finder_role(&history->finder, &record) != ROLE_NONE) {
            struct context context = context_finder_read(&history->finder, &record);
            size_t size = (size_t)(in.next - start);
            struct context_entry *entry = context_table_apply(&history->context, &context, size);
            if (entry)
                memcpy(entry->data, start, size);
        }
    }
}

static void evict(struct raw_history *history)
{
    struct raw_chunk *chunk = history->first;
    for (struct raw_reader *reader = history->readers; reader; reader = reader->next) {
        if (reader->chunk != chunk)
            continue;
        reader->chunk = chunk->next;
        gap_merge(&reader->overtaken,
                  &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0,
                                MIN(chunk->first_ticks, chunk->last_ticks), chunk->last_ticks});
    }
    keep_context(history, chunk);
    history->first = chunk->next;
    history->ring_bytes -= sizeof *chunk + chunk->size;
    history->evicted_ticks = chunk->last_ticks;
    free(chunk);
}

static uint64_t used_bytes(const struct raw_history *history)
{
    return history->ring_bytes + context_table_bytes(&history->context);
}

static bool is_awaited(const struct raw_history *history)
{
    for (const struct raw_reader *reader = history->readers; reader; reader = reader->next)
        if (reader->chunk == history->first)
            return true;
    return false;
}

static void link_chunk(struct raw_history *history, struct raw_chunk *chunk)
{
    mutex_lock(&history->mutex);
    *(history->first ? &history->last->next : &history->first) = chunk;
    history->last = chunk;
    history->ring_bytes += sizeof *chunk + chunk->size;
    for (struct raw_reader *reader = history->readers; reader; reader = reader->next)
        reader->chunk = reader->chunk ? reader->chunk : chunk;
    while (history->first != chunk &&
           used_bytes(history) > history->capacity_bytes * (1U + is_awaited(history)))
        evict(history);
    mutex_unlock(&history->mutex);
}

void raw_history_flush(struct raw_history *history)
{
    struct buffer *open = &history->open;
    if (!open->size)
        return;
    struct raw_chunk *chunk = malloc(sizeof *chunk + open->size);
    struct gap lost = history->lost;
    history->lost.stage = GAP_NONE;
    if (chunk) {
        *chunk = (struct raw_chunk){NULL, history->first_ticks, history->last_ticks, open->size};
        memcpy(chunk->items, open->data, open->size);
        link_chunk(history, chunk);
    } else {
        gap_merge(&lost, &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0,
                                       MIN(history->first_ticks, history->last_ticks),
                                       history->last_ticks});
    }
    buffer_clear(open);
    history->first_ticks = INT64_MAX;
    if (lost.stage != GAP_NONE)
        append_gap(history, &lost, ITEM_GAP);
}

struct raw_history *raw_history_create(uint64_t capacity_bytes)
{
    struct raw_history *history = calloc(1, sizeof *history);
    if (!history)
        return NULL;
    history->capacity_bytes = capacity_bytes;
    history->tap = (struct record_tap){add_record, add_gap};
    history->first_ticks = INT64_MAX;
    history->last_ticks = history->evicted_ticks = INT64_MIN;
    context_table_init(&history->context, (size_t)capacity_bytes / 2);
    return raw_history_hold(history);
}

struct raw_history *raw_history_hold(struct raw_history *history)
{
    atomic_fetch_add(&history->holders, 1);
    return history;
}

void raw_history_drop(struct raw_history *history)
{
    if (!history || atomic_fetch_sub(&history->holders, 1) > 1)
        return;
    for (struct raw_chunk *chunk; (chunk = history->first); free(chunk))
        history->first = chunk->next;
    context_table_clear(&history->context);
    last_switches_release(&history->switches);
    context_finder_release(&history->finder);
    buffer_release(&history->open);
    free(history);
}

struct record_tap *raw_history_tap(struct raw_history *history)
{
    return &history->tap;
}

void raw_history_begin_source(struct raw_history *history)
{
    history->is_source_new = history->last_ticks != INT64_MIN;
}

struct raw_extent raw_history_extent(struct raw_history *history)
{
    mutex_lock(&history->mutex);
    int64_t evicted_ticks = history->evicted_ticks;
    struct raw_extent extent = {used_bytes(history), evicted_ticks + (evicted_ticks != INT64_MIN),
                                history->context.overflows > 0};
    mutex_unlock(&history->mutex);
    return extent;
}

/* ---- Readers ---- */

struct raw_reader *raw_reader_create(struct raw_history *history)
{
    struct raw_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    mutex_lock(&history->mutex);
    *reader = (struct raw_reader){raw_history_hold(history), history->readers, history->first};
    history->readers = reader;
    mutex_unlock(&history->mutex);
    return reader;
}

void raw_reader_destroy(struct raw_reader *reader)
{
    if (!reader)
        return;
    struct raw_history *history = reader->history;
    mutex_lock(&history->mutex);
    struct raw_reader **link = &history->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    mutex_unlock(&history->mutex);
    raw_history_drop(history);
    buffer_release(&reader->items);
    free(reader);
}

/* A place in the reader's copy of the context. */
struct context_item {
    int64_t ticks;
    uint64_t order;
    size_t offset, size;
};

static int compare_items(const void *left, const void *right)
{
    const struct context_item *a = left, *b = right;
    return a->ticks != b->ticks ? (a->ticks > b->ticks) - (a->ticks < b->ticks)
                                : (a->order > b->order) - (a->order < b->order);
}

/* Copies the context of the objects that exist, and sorts it after the lock is released. */
static void take_context(struct raw_reader *reader)
{
    struct raw_history *history = reader->history;
    struct buffer copy = {0}, places = {0};
    mutex_lock(&history->mutex);
    for (size_t role = 0; role < CONTEXT_TABLE_ROLES; role++) {
        FOR_EACH_LINK(at, &history->context.roles[role].store.live)
        {
            const struct context_entry *entry = context_entry_at(at);
            struct raw_item_header item;
            memcpy(&item, entry->data, sizeof item);
            const struct context_item place = {entry->context.ticks, places.size, copy.size,
                                               sizeof item + item.size};
            buffer_append(&places, &place, sizeof place);
            buffer_append(&copy, entry->data, place.size);
        }
    }
    for (size_t cpu = 0; cpu < history->switches.count; cpu++) {
        const struct stored_switch *last = &history->switches.by_cpu[cpu];
        const struct context_item place = {last->ticks, places.size, copy.size, last->size};
        buffer_append(&places, &place, last->size ? sizeof place : 0);
        buffer_append(&copy, last->bytes, last->size);
    }
    int64_t evicted_ticks = history->evicted_ticks;
    mutex_unlock(&history->mutex);
    const struct context_item *items = (const void *)places.data;
    size_t count = copy.failed || places.failed ? 0 : places.size / sizeof *items;
    if (count)
        qsort(places.data, count, sizeof *items, compare_items);
    for (size_t i = 0; i < count; i++)
        buffer_append(&reader->items, copy.data + items[i].offset, items[i].size);
    reader->rest = reader_over(reader->items.data, reader->items.failed ? 0 : reader->items.size);
    reader->has_context = true;
    if (copy.failed || places.failed || reader->items.failed) {
        mutex_lock(&history->mutex);
        gap_merge(&reader->overtaken,
                  &(struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0, evicted_ticks, evicted_ticks});
        mutex_unlock(&history->mutex);
    }
    buffer_release(&copy);
    buffer_release(&places);
}

/* Copies the next chunk, unless there is a gap to report first. */
static void take_chunk(struct raw_reader *reader, struct gap *gap)
{
    mutex_lock(&reader->history->mutex);
    const struct raw_chunk *chunk = reader->overtaken.stage ? NULL : reader->chunk;
    *gap = reader->overtaken;
    reader->overtaken.stage = GAP_NONE;
    buffer_clear(&reader->items);
    if (chunk) {
        buffer_append(&reader->items, chunk->items, chunk->size);
        reader->chunk = chunk->next;
        if (reader->items.failed)
            *gap =
                (struct gap){GAP_DAEMON, COUNT_UNKNOWN, 0, chunk->first_ticks, chunk->last_ticks};
    }
    mutex_unlock(&reader->history->mutex);
    reader->rest = reader_over(reader->items.data, reader->items.size);
}

enum raw_item raw_reader_next(struct raw_reader *reader, struct record *record, struct gap *gap)
{
    if (UNLIKELY(!reader->has_context))
        take_context(reader);
    if (!reader->rest.left) {
        take_chunk(reader, gap);
        if (!reader->rest.left)
            return gap->stage ? RAW_GAP : RAW_NOTHING;
    }
    return read_item(&reader->rest, record, gap).kind == ITEM_RECORD ? RAW_RECORD : RAW_GAP;
}

int64_t raw_reader_first_ticks(struct raw_reader *reader)
{
    if (!reader->has_context)
        take_context(reader);
    struct reader first = reader->rest;
    struct record record = {.ticks = INT64_MAX};
    if (first.left)
        read_item(&first, &record, &(struct gap){0});
    mutex_lock(&reader->history->mutex);
    for (const struct raw_chunk *chunk = reader->chunk; chunk; chunk = chunk->next)
        record.ticks = MIN(record.ticks, chunk->first_ticks);
    mutex_unlock(&reader->history->mutex);
    return record.ticks;
}

void raw_reader_copy_header(struct raw_reader *reader, uint8_t fixed_part[LOGFILE_FIXED_BYTES])
{
    mutex_lock(&reader->history->mutex);
    memcpy(fixed_part, reader->history->fixed_part, LOGFILE_FIXED_BYTES);
    mutex_unlock(&reader->history->mutex);
}
