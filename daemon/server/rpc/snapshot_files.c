#include "daemon/server/rpc/snapshot_files.h"

#include "daemon/server/outputs/saved_snapshots.h"
#include "daemon/server/rpc/reply.h"
#include "daemon/server/rpc/session_call.h"
#include "daemon/server/rpc/taken_snapshot.h"
#include "proto/common/os/clock.h"

#include <stdio.h>

#define READ_BYTES MIB
#define DRAFT_BYTES (16 * MIB) /* charged for the buffers and tables of a draft */
#define TAKEN_ID "taken"

/* A pool thread's, between call_offload and the answer. */
struct snapshot_call {
    struct session_call session;
    struct taken_snapshot *taken; /* held; NULL for one that a trigger saved */
    struct etl_draft *draft;
    enum draft_progress progress;
    Etwd__V1__ReadSnapshotReply part;
};

bool may_read_snapshot_files(const struct call *call, struct error *err)
{
    const struct identity *caller = &call->connection->identity;
    return policy_shows_everything(call->server->manager.loaded.policy, caller, call->session_name,
                                   RIGHT_SNAPSHOT) ||
           fail(err, STATUS_PERMISSION_DENIED,
                "no access rule allows user %s 'snapshot' on session '%s' with nothing hidden: "
                "'scope: all', stacks and kernel addresses, and no 'events', 'where' or 'fields'",
                caller->user, call->session_name);
}

static void release(struct call *call)
{
    struct snapshot_call *context = call->context;
    etl_draft_destroy(context->draft);
    taken_snapshot_drop(context->taken);
    session_call_release(call);
}

/* NULL: see `call->error`. */
static struct snapshot_call *begin(struct call *call, uint64_t bytes, const char *what)
{
    struct snapshot_call *context = may_read_snapshot_files(call, &call->error)
                                        ? session_call_begin(call, sizeof *context, bytes, what)
                                        : NULL;
    if (context)
        call->release_context = release;
    return context;
}

/* Takes the reference. `snapshot` may be NULL. */
static void keep_for_connection(struct call *call, struct taken_snapshot *snapshot)
{
    taken_snapshot_drop(call->connection->snapshot);
    call->connection->snapshot = snapshot;
}

/* ---- TakeSnapshot ---- */

static void write_some(struct call *call)
{
    struct snapshot_call *context = call->context;
    struct taken_snapshot *taken = context->taken;
    struct error *err = &call->error;
    if (!taken->file) {
        taken->file = file_create_temporary(context->session.spec->snapshots->folder.text, err);
        if (!taken->file || !etl_draft_open(context->draft, taken->file, err))
            return;
    }
    context->progress = etl_draft_write(context->draft, err);
    if (context->progress == DRAFT_IS_COMPLETE)
        etl_draft_finish(context->draft, err);
}

static void go_on_writing(struct call *call)
{
    struct snapshot_call *context = call->context;
    if (call->error.status) {
        call_fail(call);
    } else if (context->progress != DRAFT_IS_COMPLETE) {
        call_offload(call, TASK_BLOCKS, write_some, go_on_writing);
    } else {
        Etwd__V1__TakeSnapshotReply reply = ETWD__V1__TAKE_SNAPSHOT_REPLY__INIT;
        reply.id = TAKEN_ID;
        reply.bytes = etl_draft_bytes(context->draft);
        reply.lacks_context = etl_draft_lacks_context(context->draft);
        keep_for_connection(call, taken_snapshot_hold(context->taken));
        call_reply(call, &reply.base);
    }
}

static bool create_draft(struct call *call, struct snapshot_call *context)
{
    const Etwd__V1__TakeSnapshotRequest *request = call->request;
    if (!session_has_etl_snapshots(context->session.spec))
        return fail(&call->error, STATUS_FAILED_PRECONDITION,
                    "session '%s' keeps no raw records, which an .etl needs; give its 'snapshots' "
                    "'format: etl' in its YAML, or save a recording (.etwd)",
                    context->session.spec->name);
    const struct draft_source source = session_draft_source(call->session);
    struct playback_range range = {INT64_MIN, history_extent(source.history).until_ns, true};
    if (request->since_ms && request->since_ms < NEVER_NS / NS_PER_MS / 2)
        range.from_ns = ticks_minus(range.until_ns, (int64_t)request->since_ms * NS_PER_MS);
    keep_for_connection(call, NULL);
    context->taken =
        taken_snapshot_create(call->connection->quota, call->session_name, &call->error);
    context->draft = context->taken ? etl_draft_create(&source, &range, &call->error) : NULL;
    return context->draft != NULL;
}

void method_take_snapshot(struct call *call)
{
    struct snapshot_call *context = begin(call, DRAFT_BYTES, "a snapshot as .etl");
    if (context && create_draft(call, context))
        call_offload(call, TASK_BLOCKS, write_some, go_on_writing);
    else
        call_fail(call);
}

/* ---- ReadSnapshot ---- */

static void read_part_of(struct call *call, struct file *file, const char *name)
{
    const Etwd__V1__ReadSnapshotRequest *request = call->request;
    Etwd__V1__ReadSnapshotReply *reply = &((struct snapshot_call *)call->context)->part;
    reply->file = reply_text(call, name);
    reply->bytes = file_size(file);
    size_t size = (size_t)MIN(reply->bytes - MIN(request->offset, reply->bytes), READ_BYTES);
    reply->data.data = arena_alloc(&call->arena, size + 1);
    if (!reply->data.data)
        fail_no_memory(&call->error);
    else if (size)
        file_read_at(file, request->offset, reply->data.data, size, &reply->data.len, &call->error);
}

static void read_snapshot_part(struct call *call)
{
    const Etwd__V1__ReadSnapshotRequest *request = call->request;
    struct snapshot_call *context = call->context;
    struct saved_snapshot snapshot;
    if (context->taken) {
        (void)snprintf(
            snapshot.file, sizeof snapshot.file, "%s" ETL_EXTENSION,
            snapshot_label(context->session.spec->name, context->taken->taken_utc_ns).text);
        read_part_of(call, context->taken->file, snapshot.file);
        return;
    }
    struct file *file =
        saved_snapshot_open(context->session.spec, request->id, &snapshot, &call->error);
    if (file)
        read_part_of(call, file, snapshot.file);
    file_close(file);
}

static void answer_with_part(struct call *call)
{
    const Etwd__V1__ReadSnapshotRequest *request = call->request;
    const struct snapshot_call *context = call->context;
    const Etwd__V1__ReadSnapshotReply *part = &context->part;
    if (call->error.status) {
        call_fail(call);
        return;
    }
    if (context->taken == call->connection->snapshot && part->data.len &&
        request->offset + part->data.len == part->bytes)
        keep_for_connection(call, NULL);
    call_reply(call, &part->base);
}

void method_read_snapshot(struct call *call)
{
    const Etwd__V1__ReadSnapshotRequest *request = call->request;
    struct snapshot_call *context = begin(call, 2 * READ_BYTES, "a part of a snapshot");
    if (!context) {
        call_fail(call);
        return;
    }
    struct taken_snapshot *taken = call->connection->snapshot;
    if (taken && strcmp(request->id, TAKEN_ID) == 0 &&
        strcmp(taken->session, call->session_name) == 0)
        context->taken = taken_snapshot_hold(taken);
    etwd__v1__read_snapshot_reply__init(&context->part);
    call_offload(call, TASK_BLOCKS, read_snapshot_part, answer_with_part);
}
