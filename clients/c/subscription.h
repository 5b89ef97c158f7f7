/* The client's side of a subscription to one session. A background thread receives frames, sends
 * credit and reconnects, so that the reader never waits for the daemon. These calls are for the
 * reader's thread. */
#pragma once
#include "clients/c/options.h"
#include "clients/c/ready_signal.h"
#include "daemon/engine/omissions.h"

#include <nng/nng.h>

struct ProtobufCMessage;
struct client_subscription;

/* Connects and subscribes. It sets `ready` whenever there is something to take. If `temporary`, a
 * borrowed TemporaryRequest, is not NULL, the session is created from it and `session` is only a
 * label. */
struct client_subscription *subscription_open(const char *session,
                                              const struct ProtobufCMessage *temporary,
                                              const etwd_options *options,
                                              struct ready_signal *ready, struct error *err);
void subscription_close(struct client_subscription *subscription); /* accepts NULL */

const char *subscription_session(const struct client_subscription *subscription);
const char *subscription_endpoint(const struct client_subscription *subscription);
/* As trace_view_of gives it. */
struct omission subscription_view(struct client_subscription *subscription);

/* Waits until the selection is in force. While disconnected, it is saved and sent on
 * reconnection. */
bool subscription_add(struct client_subscription *subscription, const char *const *patterns,
                      size_t count, const char *filter, struct error *err);
/* The same for a SelectQueryRequest, which is copied. */
bool subscription_add_query(struct client_subscription *subscription,
                            const struct ProtobufCMessage *request, struct error *err);

enum subscription_arrival {
    ARRIVAL_NONE,
    ARRIVAL_FRAME,       /* the caller frees it */
    ARRIVAL_LOST,        /* disconnected; nothing follows until subscription_renew */
    ARRIVAL_RECONNECTED, /* reconnected; a new stream begins */
    ARRIVAL_FAILED,      /* nothing follows, and the error says why */
};

/* None of these waits. */
enum subscription_arrival subscription_take(struct client_subscription *subscription,
                                            nng_msg **frame, struct error *err);
/* Says that a frame of the present stream has been consumed. */
void subscription_consumed(struct client_subscription *subscription, uint64_t sequence,
                           bool is_last);
void subscription_renew(struct client_subscription *subscription); /* after ARRIVAL_LOST */
