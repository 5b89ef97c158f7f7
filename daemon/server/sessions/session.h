/* A session: a thread that reads one source and serves its subscriptions. A call that blocks there,
 * such as opening the source, delays no other session and no status request. Only the control
 * thread calls the functions below, and only session_destroy waits. */
#pragma once
#include "daemon/server/sessions/source_supervisor.h"
#include "proto/common/os/mailbox.h"

struct session;

/* Holds the plan's configuration and schema registry. `predecessor` is the retired session of the
 * same name that this one replaces, or NULL. A session with `start: always` starts once the
 * predecessor has closed its source, or at once if there is none. */
struct session *session_create(const struct session_plan *plan, struct session *predecessor,
                               struct error *err);
/* Takes effect at the session's next start. */
void session_use_schema_registry(struct session *session, struct schema_registry *registry);

/* Asks it to stop for good, ending its streams with `reason`. No request may follow. */
void session_retire(struct session *session, const struct error *reason);
/* Waits for a retired session's thread. False, with nothing freed, if the deadline passes. */
bool session_destroy(struct session *session, int64_t deadline_ns);

const struct session_spec *session_spec(const struct session *session);
struct config *session_config(const struct session *session); /* which holds the spec */

/* A mailbox message to the session thread, which posts it back to `reply_to` with the result. */
struct session_request {
    struct mailbox_message message;
    struct mailbox *reply_to;
    void (*done)(struct mailbox_message *message);
    struct error result;

    struct subscription *subscription; /* must stay valid until the reply arrives */
    struct subscription_spec wanted;   /* replaces any earlier selection; the session owns it */
    struct subscription_spec state;    /* which existing processes to send first; also owned */

    /* How much history a new subscription gets first, as a duration. 0: none. NEVER_NS: all. A
     * snapshot ends at the present. */
    int64_t since_ns;
    bool is_snapshot;

    const struct trigger_spec *trigger;
    bool has_fired;

    /* For the session's own use. */
    struct session *session;
    struct session_request *next;
};

void session_start(struct session *session, struct session_request *request);
void session_stop(struct session *session, struct session_request *request);
/* Begin and end a run that a schedule or a trigger asked for. Ending it does not stop a session
 * that is wanted for another reason, such as an on-demand subscriber. */
void session_begin_scheduled_run(struct session *session, struct session_request *request);
void session_end_scheduled_run(struct session *session, struct session_request *request);
/* Fires `request->trigger`. */
void session_fire_trigger(struct session *session, struct session_request *request);
/* Adds the subscription, or changes its selection. */
void session_select(struct session *session, struct session_request *request);
/* Removes the subscription, once it has ended. */
void session_leave(struct session *session, struct session_request *request);

/* As named_queries_copy_result. */
void session_copy_query_result(struct session *session, const struct query_spec *query,
                               struct buffer *out);
struct draft_source session_draft_source(const struct session *session);
struct firing_log *session_firing_log(const struct session *session);
void session_get_status(struct session *session, struct session_status *status);
void session_get_outputs_status(struct session *session, struct session_outputs_status *status);
