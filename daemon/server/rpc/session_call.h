/* What a call holds while the pool works for it on one session's files or lists. */
#pragma once
#include "daemon/server/rpc/call.h"

struct session_call {
    struct config *config; /* held, for `spec` */
    const struct session_spec *spec;
    struct charge charge;
};

/* Makes `call->context`, which is zeroed, has `size` bytes and begins with a session_call. The
 * caller is charged for `bytes` until the call ends. NULL: see `call->error`. */
void *session_call_begin(struct call *call, size_t size, uint64_t bytes, const char *what);
/* The call's `release_context`. A method that replaces it calls this too. */
void session_call_release(struct call *call);
