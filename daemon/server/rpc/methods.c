#include "daemon/server/rpc/methods.h"

#include "daemon/server/rpc/doctor.h"
#include "daemon/server/rpc/explain.h"
#include "daemon/server/rpc/firings.h"
#include "daemon/server/rpc/providers.h"
#include "daemon/server/rpc/query.h"
#include "daemon/server/rpc/reload.h"
#include "daemon/server/rpc/select.h"
#include "daemon/server/rpc/snapshot_files.h"
#include "daemon/server/rpc/status.h"
#include "daemon/server/rpc/subscribe.h"
#include "daemon/server/rpc/tokens.h"
#include "daemon/server/rpc/trigger.h"
#include "proto/wire/protocol.h"

#include <errno.h>
#include <stdlib.h>

static void method_hello(struct call *call)
{
    Etwd__V1__HelloReply reply = ETWD__V1__HELLO_REPLY__INIT;
    reply.oldest_version = reply.newest_version = PROTOCOL_VERSION;
    reply.release = ETWD_RELEASE;
    call_reply(call, &reply.base);
}

static void method_start(struct call *call)
{
    session_start(call->session, &call->to_session);
}

static void method_stop(struct call *call)
{
    session_stop(call->session, &call->to_session);
}

static const struct method methods[] = {
    {"Hello", method_hello, GUARD_NONE},
    {"Watch", method_watch, GUARD_SESSION, RIGHT_SUBSCRIBE, .is_audited = true,
     .is_streaming = true},
    {"Query", method_query, GUARD_SESSION, RIGHT_SUBSCRIBE, .is_audited = true,
     .is_streaming = true},
    {"Subscribe", method_subscribe, GUARD_SESSION, RIGHT_SUBSCRIBE, .is_audited = true},
    {"SubscribeTemporary", method_subscribe_temporary, GUARD_CREATE, .is_audited = true},
    {"Select", method_select, GUARD_OWN_STREAM, .is_audited = true},
    {"SelectQuery", method_select_query, GUARD_OWN_STREAM, .is_audited = true},
    {"Metrics", method_metrics, GUARD_SESSION, RIGHT_SUBSCRIBE},
    {"Credit", method_credit, GUARD_OWN_STREAM, .is_credit = true},
    {"Status", method_status, GUARD_EACH_SESSION, RIGHT_STATUS},
    {"Start", method_start, GUARD_SESSION, RIGHT_CONTROL, .is_audited = true},
    {"Stop", method_stop, GUARD_SESSION, RIGHT_CONTROL, .is_audited = true},
    {"Snapshot", method_snapshot, GUARD_SESSION, RIGHT_SNAPSHOT, .is_audited = true},
    {"Trigger", method_trigger, GUARD_SESSION, RIGHT_TRIGGER, .is_audited = true},
    {"Firings", method_firings, GUARD_SESSION},
    {"ReadSnapshot", method_read_snapshot, GUARD_SESSION, RIGHT_SNAPSHOT, .is_audited = true},
    {"TakeSnapshot", method_take_snapshot, GUARD_SESSION, RIGHT_SNAPSHOT, .is_audited = true},
    {"Reload", method_reload, GUARD_ADMINISTRATOR, .is_audited = true},
    {"Plan", method_plan, GUARD_ADMINISTRATOR},
    {"WhoAmI", method_who_am_i, GUARD_NONE},
    {"Token", method_token, GUARD_NONE, .is_audited = true},
    {"Explain", method_explain, GUARD_SESSION},
    {"Providers", method_providers, GUARD_ANY_SESSION, RIGHT_STATUS},
    {"Diagnose", method_diagnose, GUARD_ADMINISTRATOR},
};

static const struct method *find_method(const char *path)
{
    if (strncmp(path, METHOD_PREFIX, strlen(METHOD_PREFIX)) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT(methods); i++)
        if (strcmp(methods[i].name, path + strlen(METHOD_PREFIX)) == 0)
            return &methods[i];
    return NULL;
}

static void *allocate_and_count(void *bytes, size_t size)
{
    *(size_t *)bytes += size + 2 * sizeof(size_t); /* and about what malloc adds */
    return malloc(size);
}

static void release(void *bytes, void *memory)
{
    (void)bytes;
    free(memory);
}

/* protobuf-c does not say why it failed, but malloc does. */
static ProtobufCMessage *unpack(const ProtobufCMessageDescriptor *type, const void *bytes,
                                size_t size, const char *what, struct parsed_call *parsed,
                                struct error *err)
{
    ProtobufCAllocator allocator = {allocate_and_count, release, &parsed->bytes};
    parsed->bytes = 0;
    errno = 0;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && errno == ENOMEM)
        fail_no_memory(err);
    else if (!message)
        fail(err, STATUS_INVALID_ARGUMENT, "the %s is not an %s", what, type->name);
    return message;
}

bool method_parse_request(const char *path, const void *bytes, size_t size,
                          struct parsed_call *parsed, struct error *err)
{
    parsed->method = find_method(path);
    if (!parsed->method)
        return fail(err, STATUS_UNIMPLEMENTED, "etwd %s has no method '%.200s'", ETWD_RELEASE,
                    path);
    const ProtobufCMessageDescriptor *type = protobuf_c_service_descriptor_get_method_by_name(
                                                 &etwd__v1__etwd__descriptor, parsed->method->name)
                                                 ->input;
    parsed->request = unpack(type, bytes, size, "request", parsed, err);
    return parsed->request != NULL;
}

static bool parse_request(const Etwd__V1__Call *call, struct parsed_call *parsed, struct error *err)
{
    const struct method *method = find_method(call->method);
    parsed->timeout_ms = call->timeout_ms;
    if (call->version != PROTOCOL_VERSION && !(method && method->run == method_hello))
        return fail(err, STATUS_FAILED_PRECONDITION,
                    "the call is of protocol version %u, and this daemon speaks version %d",
                    (unsigned)call->version, PROTOCOL_VERSION);
    if (method && method->is_streaming)
        return fail(err, STATUS_UNIMPLEMENTED, "%s is only for gRPC; over nng, call Subscribe",
                    method->name);
    return method_parse_request(call->method, call->request.data, call->request.len, parsed, err);
}

bool method_parse(const void *bytes, size_t size, struct parsed_call *parsed, struct error *err)
{
    *parsed = (struct parsed_call){0};
    Etwd__V1__Call *call =
        (void *)unpack(&etwd__v1__call__descriptor, bytes, size, "message", parsed, err);
    if (!call)
        return false;
    bool ok = parse_request(call, parsed, err);
    etwd__v1__call__free_unpacked(call, NULL);
    return ok;
}
