#include "clients/c/snapshot_fetch.h"

#include "clients/c/connection.h"
#include "clients/c/include/etwd_control.h"
#include "clients/c/reading.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/thread.h"

#define TAKE_TIMEOUT_MS (10 * 60 * 1000) /* a history can have gigabytes */
#define RETRY_NS (100 * NS_PER_MS)
#define RETRIES 30 /* for longer than the burst of the limit of calls takes to come back */

static Etwd__V1__ReadSnapshotReply *
ask_for_part(etwd_control *control, const Etwd__V1__ReadSnapshotRequest *request, struct error *err)
{
    for (int retries = 0;; retries++) {
        ProtobufCMessage *reply = control_call(control, "ReadSnapshot", &request->base, err);
        if (reply || err->status != STATUS_RESOURCE_EXHAUSTED || retries == RETRIES)
            return (Etwd__V1__ReadSnapshotReply *)reply;
        err->status = STATUS_OK;
        thread_sleep_until(clock_now_ns() + RETRY_NS);
    }
}

static bool is_connected(const etwd_control *control, struct error *err)
{
    return !etwd_control_error(control) ||
           fail(err, (enum status)etwd_control_error_status(control), "%s",
                etwd_control_error(control));
}

static bool fetch_parts(etwd_control *control, const char *session, const char *id,
                        snapshot_part_taker *take, void *context, struct error *err)
{
    Etwd__V1__ReadSnapshotRequest request = ETWD__V1__READ_SNAPSHOT_REQUEST__INIT;
    request.session = (char *)session;
    request.id = (char *)id;
    bool ok = true;
    for (uint64_t size = 0; ok && (!request.offset || request.offset < size);) {
        Etwd__V1__ReadSnapshotReply *part = ask_for_part(control, &request, err);
        if (!part) {
            ok = false;
            break;
        }
        size = request.offset ? size : part->bytes;
        ok = part->bytes == size && part->data.len
                 ? take(context, part, err)
                 : fail(err, STATUS_DATA_LOSS, "snapshot '%s' %s", id,
                        size ? "has changed while it was read" : "is empty");
        request.offset += part->data.len;
        protobuf_c_message_free_unpacked(&part->base, NULL);
    }
    return ok;
}

bool snapshot_fetch(const etwd_options *options, const char *session, const char *id,
                    snapshot_part_taker *take, void *context, struct error *err)
{
    etwd_control *control = etwd_connect(options);
    bool ok = is_connected(control, err) && fetch_parts(control, session, id, take, context, err);
    etwd_disconnect(control);
    return ok;
}

bool snapshot_take(const etwd_options *options, const char *session, snapshot_part_taker *take,
                   void *context, bool *lacks_context, struct error *err)
{
    Etwd__V1__TakeSnapshotRequest request = ETWD__V1__TAKE_SNAPSHOT_REQUEST__INIT;
    request.session = (char *)session;
    request.since_ms = options->since_ms;
    etwd_control *control = etwd_connect(options);
    ProtobufCMessage *reply = NULL;
    if (is_connected(control, err)) {
        etwd_set_timeout(control, TAKE_TIMEOUT_MS);
        reply = control_call(control, "TakeSnapshot", &request.base, err);
        etwd_set_timeout(control, 0);
    }
    const Etwd__V1__TakeSnapshotReply *taken = (const void *)reply;
    bool ok = taken && fetch_parts(control, session, taken->id, take, context, err);
    *lacks_context = taken && taken->lacks_context;
    reply_discard(reply);
    etwd_disconnect(control);
    return ok;
}
