/* Keeps a source's events in memory, to be read again in any order. They are encoded as a stream's
 * frames are, in about 20 bytes each, and decoded a chunk at a time. Each event and each gap is a
 * row, and rows are numbered from 0 in the order in which they came. One thread at a time. */
#pragma once
#include "clients/c/reading.h"

#define CHUNK_MAX_EVENTS 2048 /* so that a decoded chunk fits in a core's cache */
#define CHUNK_MAX_CLOCKS 16
#define STORE_MAX_CHUNKS (256 * KIB) /* some requests look at every summary */

/* What is known of a chunk without decoding it. A gap has a chunk to itself. */
struct chunk_summary {
    uint64_t first_row;
    uint32_t rows, samples;
    bool is_gap;
    int64_t from_utc_ns, until_utc_ns; /* of its earliest and latest events, or of its gap */
    int64_t longest_ns;                /* of its operations; or -1 */
};

/* The events of files that were recorded apart alternate, each with its own clock. */
struct chunk_clock {
    struct timebase timebase;
    const char *session, *host; /* each lasts as long as the store; or NULL */
};

/* A decoded chunk. It belongs to its reader, and stays valid whatever the store does next. */
struct loaded_chunk {
    struct batch *batch; /* the reader drops it */
    const char *session; /* see loaded_chunk_event */
    size_t clock_count;
    struct chunk_clock clocks[CHUNK_MAX_CLOCKS];
    uint8_t clock_of[CHUNK_MAX_EVENTS]; /* if there are several */
};

/* Also sets `session`, and the batch's timebase and host, to those of that event. */
static inline const struct event *loaded_chunk_event(struct loaded_chunk *chunk, size_t position)
{
    if (UNLIKELY(chunk->clock_count > 1)) {
        const struct chunk_clock *clock = &chunk->clocks[chunk->clock_of[position]];
        chunk->batch->timebase = clock->timebase;
        chunk->batch->host = clock->host;
        chunk->session = clock->session;
    }
    return &chunk->batch->events[position];
}

/* Whether an event ends something whose duration shows how slow it was. */
static inline bool is_timed_operation(const struct event *event)
{
    return event->has_duration &&
           !(event->extras && event->extras->request && event->extras->request->waits);
}

struct event_store;

/* Schemas, processes and stacks are kept once for all chunks, until they take `definition_bytes`.
 * Later chunks then get their own, so that dropping the earlier ones frees them. NULL: out of
 * memory. */
struct event_store *event_store_create(size_t definition_bytes);
void event_store_destroy(struct event_store *store); /* accepts NULL */

/* Adds the span's gap and events. The last few can be read only after event_store_seal. After a
 * failure of either, nothing more may be added. */
bool event_store_add(struct event_store *store, const struct event_span *span, struct error *err);
bool event_store_seal(struct event_store *store, struct error *err);

size_t event_store_bytes(const struct event_store *store);
size_t event_store_count(const struct event_store *store); /* of chunks, the oldest first */
void event_store_drop_oldest(struct event_store *store);
uint64_t event_store_end_row(const struct event_store *store);

const struct chunk_summary *event_store_summary(const struct event_store *store, size_t index);
/* The index of the first chunk that has `row` or a later one; the count if there is none. */
size_t event_store_find(const struct event_store *store, uint64_t row);
bool event_store_load(struct event_store *store, size_t index, struct loaded_chunk *chunk,
                      struct error *err);

/* Calls `visit` with every schema of the chunks, some perhaps more than once. */
void event_store_visit_schemas(const struct event_store *store,
                               void (*visit)(void *context, const struct schema *schema),
                               void *context);
