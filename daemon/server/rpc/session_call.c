#include "daemon/server/rpc/session_call.h"

void session_call_release(struct call *call)
{
    struct session_call *context = call->context;
    charge_release(&context->charge);
    config_drop(context->config);
}

void *session_call_begin(struct call *call, size_t size, uint64_t bytes, const char *what)
{
    struct budget *budget = call->connection->quota->budget;
    if (!budget_check_memory(budget, bytes, what, &call->error))
        return NULL;
    struct session_call *context = call->context = arena_array(&call->arena, 1, size);
    if (!context) {
        fail_no_memory(&call->error);
        return NULL;
    }
    context->config = config_hold(session_config(call->session));
    context->spec = session_spec(call->session);
    charge_init(&context->charge, budget, bytes);
    call->release_context = session_call_release;
    return context;
}
