#include "daemon/engine/attribution/requests.h"

#include "proto/event/event_copy.h"

static const struct store_limits request_limits = {"io_requests", 16384, 4 * MIB};

struct io_request {
    struct store_entry entry;
    uint32_t pid;
    uint32_t tid;
    struct file_handle file;
    int64_t ticks;
    const struct schema *schema;
    uint64_t offset;
    uint64_t bytes;
};

void requests_init(struct store *requests)
{
    store_init(requests, &request_limits, NULL);
}

static bool is_disk(const struct event *event)
{
    return event->schema->meaning.traits & TRAIT_DISK;
}

/* One IRP can be a file operation and then a disk operation, each with its own completion. An
 * IRP's address is even, which leaves a bit to tell them apart. */
uint64_t request_key(const struct event *event)
{
    uint64_t irp = number_at(event, event->schema->meaning.irp);
    return irp ? irp ^ is_disk(event) : 0;
}

/* Evicts a quarter of the requests. It keeps the oldest half, which may turn out to be the slowest,
 * and the newest quarter, which are the likeliest to complete. */
static void make_room(struct store *requests)
{
    size_t count = requests->index.count;
    struct link *at = requests->live.next;
    for (size_t i = 0; i < count * 3 / 4; i++) {
        struct store_entry *entry = CONTAINER(at, struct store_entry, link);
        at = at->next;
        if (i >= count / 2) {
            store_remove(requests, entry);
            requests->overflows++;
        }
    }
}

bool requests_begin(struct store *requests, const struct event *event, struct file_handle file)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint64_t key = request_key(event);
    if (!key)
        return true;
    if (UNLIKELY(requests->index.count >= request_limits.entries))
        make_room(requests);
    struct io_request *request = store_add(requests, key, sizeof *request);
    if (!request)
        return false;
    *request = (struct io_request){request->entry,
                                   event->pid,
                                   event->tid,
                                   file,
                                   event->ticks,
                                   event->schema,
                                   number_at(event, meaning->offset),
                                   number_at(event, meaning->size)};
    return true;
}

void requests_forget(struct store *requests, const struct event *event)
{
    store_remove(requests, store_get(requests, request_key(event)));
}

/* A time that runs backwards gives no duration. False: out of memory. */
static bool set_duration(struct event *event, struct batch *batch, uint64_t ticks,
                         const struct file_request *request)
{
    if (ticks > INT64_MAX)
        return true;
    event->has_duration = true;
    event->duration_ns = ticks_to_ns((int64_t)ticks, batch->timebase.frequency);
    if (!request)
        return true;
    struct event_extras *extras = event_edit_extras(event, &batch->arena);
    return extras && (extras->request = arena_copy(&batch->arena, request, sizeof *request));
}

bool requests_complete(struct store *requests, struct event *event, struct batch *batch,
                       struct file_handle *file)
{
    struct io_request *request = store_get(requests, request_key(event));
    if (!request) {
        /* Windows 7 logs a disk's completion under the IRP's own thread, if it has one. */
        if (!is_disk(event) || event->tid == IDLE_ID)
            event->pid = event->tid = ID_UNKNOWN;
        return true;
    }
    event->pid = request->pid;
    event->tid = request->tid;
    if (!file->key && !file->object)
        *file = request->file;
    struct file_request details = {schema_operation(request->schema), request->offset,
                                   request->bytes, request->schema->meaning.traits & TRAIT_WAITS};
    uint64_t ticks = (uint64_t)event->ticks - (uint64_t)request->ticks;
    store_remove(requests, &request->entry);
    return is_disk(event) || set_duration(event, batch, ticks, &details);
}

/* Both fields are in performance counter ticks, whose frequency is known only if the trace uses
 * that clock. */
bool duration_from_fields(struct event *event, struct batch *batch, int64_t logged_ticks)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint64_t response = number_at(event, meaning->response_time);
    uint64_t start = number_at(event, meaning->start_time);
    if (batch->timebase.kind != TICKS_COUNTER || (!response && !start))
        return true;
    return set_duration(event, batch, response ? response : (uint64_t)logged_ticks - start, NULL);
}
