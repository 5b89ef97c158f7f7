#include "clients/analysis/io.h"

#include <stdlib.h>

static void rank(struct io_ranking *ranking, const struct io_operation *operation)
{
    struct io_operation *slowest = ranking->slowest;
    size_t place = ranking->count;
    while (place > 0 && slowest[place - 1].duration_ns < operation->duration_ns)
        place--;
    ranking->timed++;
    if (place == IO_MAX_SLOWEST)
        return;
    ranking->count = MIN(ranking->count + 1, IO_MAX_SLOWEST);
    memmove(slowest + place + 1, slowest + place, (ranking->count - place - 1) * sizeof *slowest);
    slowest[place] = *operation;
}

void io_count(struct io_ranking *ranking, uint64_t bytes)
{
    ranking->operations++;
    add_to(&ranking->bytes, bytes);
}

void io_rank(struct io_ranking *ranking, const struct analysed_event *seen,
             const struct process_row *process_row)
{
    const struct event *event = seen->event;
    if (!event->has_duration)
        return;
    int64_t duration_ns = event->duration_ns;
    const struct file_request *request = event->extras ? event->extras->request : NULL;
    if (request && request->waits)
        return;
    struct io_operation operation = {
        .process_row = process_row,
        .utc_ns = request ? MAX(seen->utc_ns, INT64_MIN + duration_ns) - duration_ns : seen->utc_ns,
        .duration_ns = (uint64_t)duration_ns,
        .bytes = request ? request->bytes : number_at(event, seen->meaning->size),
        .offset = request ? request->offset : number_at(event, seen->meaning->offset),
    };
    copy_cut(operation.name, sizeof operation.name,
             request ? request->operation : schema_operation(event->schema));
    copy_cut(operation.path, sizeof operation.path, event->path ? event->path->data : "");
    copy_cut(operation.file, sizeof operation.file, event->origin->file ? event->origin->file : "");
    rank(ranking, &operation);
}
