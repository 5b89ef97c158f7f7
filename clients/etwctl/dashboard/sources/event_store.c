#include "clients/etwctl/dashboard/sources/event_store.h"

#include "daemon/engine/export/schema_cache.h"
#include "proto/common/base/table.h"
#include "proto/wire/blocks_writer.h"
#include "proto/wire/frame_reader.h"
#include "proto/wire/frame_writer.h"

#include <stdlib.h>

/* The definitions that consecutive chunks share. Their reader has been given all of them, so it can
 * decode those chunks in any order. */
struct store_epoch {
    struct frame_reader *reader;
    size_t bytes, chunk_count;
    struct store_epoch *next;
};

struct stored_chunk {
    struct chunk_summary summary;
    struct store_epoch *epoch; /* NULL for a gap */
    struct batch *gap;         /* or NULL */
    char *data; /* its clocks; each event's clock, if there are several; and then its frame */
    size_t size, clock_count;
    const char *gap_session;
};

struct event_store {
    struct stored_chunk *chunks; /* those before `first` have been dropped */
    size_t first, end, capacity;
    struct store_epoch *oldest, *newest;
    size_t bytes, definition_bytes;
    uint64_t end_row;
    struct table names; /* of sessions and hosts */
    struct arena name_arena;
    struct catalog *no_schemas; /* for the gaps, which would otherwise keep their streams' alive */

    /* For the newest epoch. */
    struct blocks_writer *writer;
    struct buffer definitions, frame;
    struct schema_cache ids; /* of uint32_t */
    uint32_t schema_count;

    /* The chunk that is being filled. */
    struct chunk_summary open;
    size_t clock_count;
    struct chunk_clock clocks[CHUNK_MAX_CLOCKS];
    uint8_t clock_of[CHUNK_MAX_EVENTS];
};

static const struct chunk_summary empty_summary = {
    .from_utc_ns = INT64_MAX, .until_utc_ns = INT64_MIN, .longest_ns = -1};

static bool begin_epoch(struct event_store *store)
{
    struct store_epoch *epoch = calloc(1, sizeof *epoch);
    if (!epoch)
        return false;
    *(store->newest ? &store->newest->next : &store->oldest) = epoch;
    store->newest = epoch;
    blocks_writer_restart(store->writer);
    schema_cache_release(&store->ids);
    store->schema_count = 0;
    return (epoch->reader = frame_reader_create(CHUNK_MAX_EVENTS)) != NULL;
}

static void drop_oldest_epoch(struct event_store *store)
{
    struct store_epoch *epoch = store->oldest;
    store->oldest = epoch->next;
    store->bytes -= epoch->bytes;
    frame_reader_destroy(epoch->reader);
    free(epoch);
}

struct event_store *event_store_create(size_t definition_bytes)
{
    struct event_store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    store->definition_bytes = definition_bytes;
    store->open = empty_summary;
    store->no_schemas = catalog_create();
    store->writer = blocks_writer_create(&store->definitions, BLOCKS_FOR_FILE);
    if (store->no_schemas && store->writer && begin_epoch(store))
        return store;
    event_store_destroy(store);
    return NULL;
}

void event_store_destroy(struct event_store *store)
{
    if (!store)
        return;
    while (event_store_count(store))
        event_store_drop_oldest(store);
    while (store->oldest)
        drop_oldest_epoch(store);
    free(store->chunks);
    table_release(&store->names);
    arena_release(&store->name_arena);
    catalog_drop(store->no_schemas);
    blocks_writer_destroy(store->writer);
    buffer_release(&store->definitions);
    buffer_release(&store->frame);
    schema_cache_release(&store->ids);
    free(store);
}

/* ---- Adding ---- */

static bool make_room(struct event_store *store)
{
    if (store->first > store->end / 2) {
        store->end -= store->first;
        memmove(store->chunks, store->chunks + store->first, store->end * sizeof *store->chunks);
        store->first = 0;
    }
    return array_reserve(&store->chunks, &store->capacity, store->end + 1, sizeof *store->chunks);
}

static void append(struct event_store *store, struct stored_chunk chunk)
{
    chunk.summary.first_row = store->end_row;
    store->end_row += chunk.summary.rows;
    store->bytes += sizeof chunk + chunk.size;
    store->chunks[store->end++] = chunk;
}

static bool pass_on_definitions(struct event_store *store, struct error *err)
{
    struct store_epoch *epoch = store->newest;
    struct frame frame;
    if (store->definitions.failed)
        return fail_no_memory(err);
    if (!store->definitions.size)
        return true;
    if (!frame_read(epoch->reader, store->definitions.data, store->definitions.size, &frame, err))
        return false;
    batch_drop(frame.batch);
    buffer_clear(&store->definitions);
    store->bytes += frame_reader_bytes(epoch->reader) - epoch->bytes;
    epoch->bytes = frame_reader_bytes(epoch->reader);
    return true;
}

bool event_store_seal(struct event_store *store, struct error *err)
{
    if (!store->open.rows)
        return true;
    struct buffer *data = &store->frame;
    buffer_clear(data);
    buffer_append(data, store->clocks, store->clock_count * sizeof *store->clocks);
    buffer_append(data, store->clock_of, store->clock_count > 1 ? store->open.rows : 0);
    blocks_writer_finish(store->writer, false, data);
    if (!pass_on_definitions(store, err))
        return false;
    char *kept = !data->failed && make_room(store) ? malloc(data->size) : NULL;
    if (!kept)
        return fail_no_memory(err);
    memcpy(kept, data->data, data->size);
    append(store, (struct stored_chunk){store->open, store->newest, NULL, kept, data->size,
                                        store->clock_count});
    store->newest->chunk_count++;
    store->open = empty_summary;
    store->clock_count = 0;
    return store->newest->bytes < store->definition_bytes || begin_epoch(store) ||
           fail_no_memory(err);
}

/* A batch with only the other's gap, notice and origins. NULL: out of memory. */
static struct batch *copy_gap(struct event_store *store, const struct batch *batch,
                              const struct gap *gap)
{
    struct batch *copy = batch_create(store->no_schemas, &batch->timebase, 0);
    if (!copy)
        return NULL;
    copy->gap = *gap;
    struct origin *origins = arena_array(&copy->arena, batch->origin_count + 1, sizeof *origins);
    bool ok =
        origins && (!batch->notice || (copy->notice = arena_text(&copy->arena, batch->notice)));
    for (size_t i = 0; ok && i < batch->origin_count + (batch->gap_origin != NULL); i++) {
        origins[i] = i < batch->origin_count ? batch->origins[i] : *batch->gap_origin;
        ok = !origins[i].file || (origins[i].file = arena_text(&copy->arena, origins[i].file));
    }
    copy->origins = origins;
    copy->origin_count = batch->origin_count;
    copy->gap_origin = ok && batch->gap_origin ? &origins[batch->origin_count] : NULL;
    if (!ok)
        batch_drop(copy);
    return ok ? copy : NULL;
}

static bool add_gap(struct event_store *store, const struct event_span *span,
                    const struct chunk_clock *clock, struct error *err)
{
    if (!event_store_seal(store, err))
        return false;
    struct batch *gap = make_room(store) ? copy_gap(store, span->batch, span->gap) : NULL;
    if (!gap)
        return fail_no_memory(err);
    gap->host = clock->host;
    struct chunk_summary summary = {
        .rows = 1,
        .is_gap = true,
        .from_utc_ns = timebase_utc_ns(&gap->timebase, gap->gap.from_ticks),
        .until_utc_ns = timebase_utc_ns(&gap->timebase, gap->gap.until_ticks),
        .longest_ns = -1,
    };
    append(store, (struct stored_chunk){summary, .gap = gap, .gap_session = clock->session,
                                        .size = batch_bytes(gap)});
    return true;
}

/* False: out of memory. */
static bool keep_name(struct event_store *store, const char *name, const char **kept)
{
    *kept = NULL;
    if (!name)
        return true;
    uint64_t key = hash_bytes(name, strlen(name), 0);
    char *known = table_get(&store->names, key);
    if (!known && (known = arena_text(&store->name_arena, name)))
        store->bytes += strlen(name) + sizeof(struct table_slot);
    *kept = known;
    return known && table_put(&store->names, key, known);
}

/* Its index in the open chunk, or CHUNK_MAX_CLOCKS if that has no room for another. */
static size_t find_clock(struct event_store *store, const struct chunk_clock *clock)
{
    size_t i = 0;
    while (i < store->clock_count &&
           (store->clocks[i].session != clock->session || store->clocks[i].host != clock->host ||
            !timebase_equal(&store->clocks[i].timebase, &clock->timebase)))
        i++;
    if (i == store->clock_count && i < CHUNK_MAX_CLOCKS)
        store->clocks[store->clock_count++] = *clock;
    return i;
}

/* NULL: out of memory. */
static const uint32_t *define(struct event_store *store, struct schema_map *ids,
                              const struct schema *schema)
{
    uint32_t id = store->schema_count++;
    frame_put_schema(&store->definitions, schema, id);
    return schema_map_put(ids, schema, arena_copy(&ids->arena, &id, sizeof id));
}

/* Takes events from the front of `span` until the chunk is full. False: out of memory. */
static bool fill(struct event_store *store, struct event_span *span, size_t clock, bool *is_full)
{
    struct schema_map *ids =
        schema_cache_map(&store->ids, &(struct format_context){span->batch, span->session});
    struct chunk_summary *open = &store->open;
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    blocks_writer_begin_batch(store->writer);
    for (; ids && span->count && !*is_full; span->count--) {
        const struct event *event = span->events++;
        const uint32_t *id = schema_map_get(ids, event->schema);
        if (UNLIKELY(!id) && !(id = define(store, ids, event->schema)))
            return false;
        store->clock_of[open->rows++] = (uint8_t)clock;
        open->samples += event->schema->meaning.category == CATEGORY_SAMPLE;
        if (is_timed_operation(event))
            open->longest_ns = MAX(open->longest_ns, event->duration_ns);
        earliest = MIN(earliest, event->ticks);
        latest = MAX(latest, event->ticks);
        *is_full = blocks_writer_add(store->writer, event, *id) >= FRAME_USUAL_BYTES ||
                   open->rows == CHUNK_MAX_EVENTS;
    }
    const struct timebase *timebase = &span->batch->timebase;
    open->from_utc_ns = MIN(open->from_utc_ns, timebase_utc_ns(timebase, earliest));
    open->until_utc_ns = MAX(open->until_utc_ns, timebase_utc_ns(timebase, latest));
    return ids != NULL;
}

bool event_store_add(struct event_store *store, const struct event_span *span, struct error *err)
{
    struct chunk_clock clock = {span->batch->timebase};
    if (!keep_name(store, span->session, &clock.session) ||
        !keep_name(store, span->batch->host, &clock.host))
        return fail_no_memory(err);
    if (span->gap && !add_gap(store, span, &clock, err))
        return false;
    for (struct event_span rest = *span; rest.count;) {
        size_t index = find_clock(store, &clock);
        bool is_full = index == CHUNK_MAX_CLOCKS;
        if (!is_full && !fill(store, &rest, index, &is_full))
            return fail_no_memory(err);
        if (is_full && !event_store_seal(store, err))
            return false;
    }
    return true;
}

void event_store_drop_oldest(struct event_store *store)
{
    struct stored_chunk *chunk = &store->chunks[store->first++];
    store->bytes -= sizeof *chunk + chunk->size;
    batch_drop(chunk->gap);
    free(chunk->data);
    if (chunk->epoch)
        chunk->epoch->chunk_count--;
    while (store->oldest != store->newest && !store->oldest->chunk_count)
        drop_oldest_epoch(store);
}

/* ---- Reading ---- */

size_t event_store_bytes(const struct event_store *store)
{
    return store->bytes;
}

size_t event_store_count(const struct event_store *store)
{
    return store->end - store->first;
}

uint64_t event_store_end_row(const struct event_store *store)
{
    return store->end_row;
}

const struct chunk_summary *event_store_summary(const struct event_store *store, size_t index)
{
    return &store->chunks[store->first + index].summary;
}

size_t event_store_find(const struct event_store *store, uint64_t row)
{
    size_t low = 0;
    for (size_t high = event_store_count(store); low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct chunk_summary *summary = event_store_summary(store, middle);
        if (summary->first_row + summary->rows <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool event_store_load(struct event_store *store, size_t index, struct loaded_chunk *chunk,
                      struct error *err)
{
    const struct stored_chunk *stored = &store->chunks[store->first + index];
    chunk->batch = stored->gap ? batch_hold(stored->gap) : NULL;
    chunk->session = stored->gap_session;
    chunk->clock_count = stored->clock_count;
    if (stored->gap)
        return true;
    size_t clock_bytes = stored->clock_count * sizeof *chunk->clocks;
    size_t order_bytes = stored->clock_count > 1 ? stored->summary.rows : 0;
    memcpy(chunk->clocks, stored->data, clock_bytes);
    memcpy(chunk->clock_of, stored->data + clock_bytes, order_bytes);
    size_t start = clock_bytes + order_bytes;
    struct frame frame;
    if (!frame_read(stored->epoch->reader, stored->data + start, stored->size - start, &frame, err))
        return false;
    chunk->batch = frame.batch;
    chunk->batch->timebase = chunk->clocks->timebase;
    chunk->batch->host = chunk->clocks->host;
    chunk->session = chunk->clocks->session;
    return true;
}

void event_store_visit_schemas(const struct event_store *store,
                               void (*visit)(void *context, const struct schema *schema),
                               void *context)
{
    for (const struct store_epoch *epoch = store->oldest; epoch && epoch->reader;
         epoch = epoch->next) {
        const struct schema *schema;
        for (uint32_t id = 0; (schema = frame_reader_schema(epoch->reader, id)); id++)
            visit(context, schema);
    }
}
