#include "daemon/server/sessions/session.h"

#include "proto/common/os/clock.h"

#include <stdlib.h>

#define PREDECESSOR_TIMEOUT_NS (2 * NS_PER_S) /* to finish its files; the disk may hang */
/* Then for its source to close, before the status reports the delay. */
#define SOURCE_TIMEOUT_NS (100 * NS_PER_MS)
/* The pause between two listings of the state, as a multiple of their cost. */
#define STATE_PAUSE_FACTOR 9

struct session {
    atomic_size_t holders; /* the session manager, and a successor that waits for it */
    struct mailbox mailbox;
    struct thread *thread;
    struct mailbox_message wake;
    atomic_flag wake_is_posted;
    struct mailbox_message last_message;
    struct error last_reason;

    /* The session thread's. */
    struct session *predecessor;
    struct source_supervisor supervisor;
    struct session_request *unsettled; /* done, but not yet in force */
    /* Selections that wait for the state. */
    struct session_request *first_for_state, *last_for_state;
    int64_t next_state_ns;
    bool is_retired;

    struct mutex mutex; /* for the two below */
    struct condition advanced;
    enum session_stage { STAGE_SERVING, STAGE_SOURCE_CLOSED, STAGE_FINISHED } stage;
};

const struct session_spec *session_spec(const struct session *session)
{
    return session->supervisor.plan.options.spec;
}

struct config *session_config(const struct session *session)
{
    return session->supervisor.plan.config;
}

void session_get_status(struct session *session, struct session_status *status)
{
    source_supervisor_get_status(&session->supervisor, status);
}

void session_get_outputs_status(struct session *session, struct session_outputs_status *status)
{
    session_outputs_get_status(&session->supervisor.outputs, status);
}

struct draft_source session_draft_source(const struct session *session)
{
    return session_outputs_draft_source(&session->supervisor.outputs);
}

struct firing_log *session_firing_log(const struct session *session)
{
    return session->supervisor.outputs.firings;
}

void session_copy_query_result(struct session *session, const struct query_spec *query,
                               struct buffer *out)
{
    named_queries_copy_result(session->supervisor.outputs.queries, query, out);
}

void session_use_schema_registry(struct session *session, struct schema_registry *registry)
{
    source_supervisor_use_schema_registry(&session->supervisor, registry);
}

static void reply(struct session_request *request)
{
    mailbox_post(request->reply_to, &request->message, request->done);
}

static void reply_when_settled(struct session_request *request)
{
    source_supervisor_update_enabled_set(&request->session->supervisor);
    request->next = request->session->unsettled;
    request->session->unsettled = request;
}

static void reach_stage(struct session *session, enum session_stage stage)
{
    mutex_lock(&session->mutex);
    session->stage = stage;
    condition_wake_all(&session->advanced);
    mutex_unlock(&session->mutex);
}

static bool await_stage(struct session *session, enum session_stage stage, int64_t deadline_ns)
{
    mutex_lock(&session->mutex);
    while (session->stage < stage &&
           condition_wait(&session->advanced, &session->mutex, deadline_ns))
        continue;
    bool is_there = session->stage >= stage;
    mutex_unlock(&session->mutex);
    return is_there;
}

static void session_drop(struct session *session)
{
    if (session && atomic_fetch_sub(&session->holders, 1) == 1)
        free(session);
}

/* Two sessions of one name cannot have their source open at once. */
static void await_predecessor(struct session *session)
{
    static const struct error stuck = {
        STATUS_UNAVAILABLE,
        "it waits for the session that it replaces, which is stuck in a call into the OS"};
    struct session *predecessor = session->predecessor;
    if (!await_stage(predecessor, STAGE_FINISHED, clock_now_ns() + PREDECESSOR_TIMEOUT_NS) &&
        !await_stage(predecessor, STAGE_SOURCE_CLOSED, clock_now_ns() + SOURCE_TIMEOUT_NS)) {
        source_supervisor_explain_delay(&session->supervisor, &stuck);
        await_stage(predecessor, STAGE_SOURCE_CLOSED, NEVER_NS);
        source_supervisor_explain_delay(&session->supervisor, NULL);
    }
    session_drop(predecessor);
}

static void select_with_state(struct session *session);

static void run(void *argument)
{
    struct session *session = argument;
    struct source_supervisor *supervisor = &session->supervisor;
    struct error err;
    /* A kernel that is not read in time loses events for everyone. */
    if (session_spec(session)->trace && !supervisor->plan.owner)
        thread_set_high_priority(true);
    if (session->predecessor)
        await_predecessor(session);
    if (session_spec(session)->start == START_ALWAYS)
        source_supervisor_start(supervisor, &err);
    while (!session->is_retired) {
        int64_t state_ns = session->first_for_state ? session->next_state_ns : NEVER_NS;
        mailbox_handle_next(&session->mailbox, MIN(supervisor->due_ns, state_ns));
        if (session->first_for_state && session->next_state_ns <= clock_now_ns())
            select_with_state(session);
        if (supervisor->due_ns <= clock_now_ns())
            source_supervisor_step(supervisor);
        while (session->unsettled && source_supervisor_is_settled(supervisor)) {
            struct session_request *request = session->unsettled;
            session->unsettled = request->next;
            reply(request);
        }
    }
    reach_stage(session, STAGE_SOURCE_CLOSED);
    session_outputs_release(&supervisor->outputs);
    reach_stage(session, STAGE_FINISHED);
}

static void on_wake(struct mailbox_message *message)
{
    struct session *session = CONTAINER(message, struct session, wake);
    atomic_flag_clear(&session->wake_is_posted);
    if (session->supervisor.source)
        session->supervisor.due_ns = 0;
}

static void wake(void *context)
{
    struct session *session = context;
    if (!atomic_flag_test_and_set(&session->wake_is_posted))
        mailbox_post(&session->mailbox, &session->wake, on_wake);
}

struct session *session_create(const struct session_plan *plan, struct session *predecessor,
                               struct error *err)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        fail_no_memory(err);
        return NULL;
    }
    session->supervisor.plan = *plan;
    session->supervisor.plan.options.wake = wake;
    session->supervisor.plan.options.context = session;
    session->supervisor.due_ns = NEVER_NS;
    session->holders = 1;
    session->predecessor = predecessor;
    if (predecessor)
        atomic_fetch_add(&predecessor->holders, 1);
    if (plan->owner)
        budget_hold(plan->owner);
    config_hold(plan->config);
    schema_registry_hold(plan->options.registry);
    if (session_outputs_init(&session->supervisor.outputs, plan->options.spec, &plan->services,
                             err))
        session->thread = thread_start("etwd-session", run, session, err);
    if (session->thread)
        return session;
    session_outputs_release(&session->supervisor.outputs);
    session_drop(predecessor);
    session->stage = STAGE_FINISHED;
    session_destroy(session, 0);
    return NULL;
}

static void on_retire(struct mailbox_message *message)
{
    struct session *session = CONTAINER(message, struct session, last_message);
    if (session->first_for_state)
        select_with_state(session);
    source_supervisor_stop(&session->supervisor, &session->last_reason);
    session->is_retired = true;
}

void session_retire(struct session *session, const struct error *reason)
{
    session->last_reason = *reason;
    mailbox_post(&session->mailbox, &session->last_message, on_retire);
}

bool session_destroy(struct session *session, int64_t deadline_ns)
{
    bool is_finished = await_stage(session, STAGE_FINISHED, deadline_ns);
    if (is_finished) {
        thread_join(session->thread);
        named_queries_destroy(session->supervisor.outputs.queries); /* this thread reads them */
        firing_log_destroy(session->supervisor.outputs.firings);
        schema_registry_drop(session->supervisor.next_schema_registry);
        schema_registry_drop(session->supervisor.plan.options.registry);
        config_drop(session->supervisor.plan.config);
        budget_drop(session->supervisor.plan.owner);
        session_drop(session);
    }
    return is_finished;
}

static struct session_request *request_of(struct mailbox_message *message)
{
    return CONTAINER(message, struct session_request, message);
}

static void on_start(struct mailbox_message *message)
{
    struct session_request *request = request_of(message);
    request->session->supervisor.is_pinned = true;
    source_supervisor_start(&request->session->supervisor, &request->result);
    reply_when_settled(request);
}

static void on_stop(struct mailbox_message *message)
{
    static const struct error reason = {STATUS_OK, "it was stopped on request"};
    struct session_request *request = request_of(message);
    struct source_supervisor *supervisor = &request->session->supervisor;
    supervisor->is_scheduled = false;
    if (supervisor->status.state != SESSION_STOPPED) /* else its subscribers go on waiting */
        source_supervisor_stop(supervisor, &reason);
    reply(request);
}

static void on_begin_scheduled_run(struct mailbox_message *message)
{
    struct session_request *request = request_of(message);
    request->session->supervisor.is_scheduled = true;
    source_supervisor_start(&request->session->supervisor, &request->result);
    reply_when_settled(request);
}

static void stop_if_unwanted(struct source_supervisor *supervisor, const struct error *reason)
{
    bool is_wanted = supervisor->is_pinned || supervisor->is_scheduled ||
                     (source_supervisor_is_on_demand(supervisor) &&
                      !dispatcher_is_empty(&supervisor->dispatcher));
    if ((supervisor->source || supervisor->will_retry) && !is_wanted)
        source_supervisor_stop(supervisor, reason);
    source_supervisor_update_enabled_set(supervisor);
}

static void on_end_scheduled_run(struct mailbox_message *message)
{
    static const struct error reason = {STATUS_OK, "its time is up"};
    struct session_request *request = request_of(message);
    struct source_supervisor *supervisor = &request->session->supervisor;
    supervisor->is_scheduled = false;
    supervisor->is_pinned &= session_spec(request->session)->start != START_SCHEDULED;
    stop_if_unwanted(supervisor, &reason);
    reply(request);
}

static void on_fire_trigger(struct mailbox_message *message)
{
    struct session_request *request = request_of(message);
    struct source_supervisor *supervisor = &request->session->supervisor;
    if (supervisor->source)
        request->has_fired = session_outputs_fire_trigger(
            &supervisor->outputs, request->trigger, source_supervisor_present_ns(supervisor),
            source_supervisor_present_utc_ns(supervisor));
    else
        fail(&request->result, STATUS_FAILED_PRECONDITION, "session '%s' is not running",
             session_spec(request->session)->name);
    reply(request);
}

static bool join_in_the_past(struct source_supervisor *supervisor, struct session_request *request,
                             struct batch *state)
{
    int64_t present_ns = source_supervisor_present_ns(supervisor);
    struct playback_range range = {
        .from_ns =
            request->since_ns == NEVER_NS ? INT64_MIN : MAX(present_ns, 0) - request->since_ns,
        .until_ns = request->is_snapshot ? MIN(present_ns, NEVER_NS - 1) : NEVER_NS,
        .ends_with_history = request->is_snapshot,
    };
    history_flush(supervisor->outputs.history);
    return dispatcher_play_back(&supervisor->dispatcher, request->subscription, &request->wanted,
                                supervisor->outputs.history, &range, state, &request->result);
}

static bool wants_state(const struct source_supervisor *supervisor,
                        const struct session_request *request)
{
    return request->state.selection && supervisor->source; /* a later start has its own rundown */
}

static bool join(struct source_supervisor *supervisor, struct session_request *request,
                 struct batch *state)
{
    struct error *err = &request->result;
    if (request->since_ns)
        return join_in_the_past(supervisor, request, state);
    return (!state || dispatcher_send_once(&supervisor->dispatcher, request->subscription,
                                           &request->state, state, err)) &&
           dispatcher_select(&supervisor->dispatcher, request->subscription, &request->wanted, err);
}

static void start_for_subscriber(struct source_supervisor *supervisor,
                                 struct session_request *request)
{
    enum start_mode start = session_spec(request->session)->start;
    bool should_run = start == START_ON_DEMAND ||
                      (start == START_ALWAYS && supervisor->status.state == SESSION_FAILED);
    if (should_run && !supervisor->needs_gap)
        source_supervisor_start(supervisor, &request->result);
    else
        subscription_warn(request->subscription,
                          "the session is not running; waiting for it to be started");
}

static void perform_select(struct session_request *request, struct batch *state)
{
    struct source_supervisor *supervisor = &request->session->supervisor;
    int64_t cpu_ns = clock_thread_ns();
    bool has_joined = !request->result.status && !subscription_is_ending(request->subscription) &&
                      join(supervisor, request, state);
    subscription_spec_release(&request->state);
    subscription_spec_release(&request->wanted);
    if (request->result.status)
        subscription_end(request->subscription, &request->result);
    if (has_joined && !supervisor->source && !request->is_snapshot)
        start_for_subscriber(supervisor, request);
    if (!supervisor->plan.owner)
        budget_charge_cpu(request->wanted.budget, clock_thread_ns() - cpu_ns);
    reply_when_settled(request);
}

/* Only this thread can list the state. So one listing serves all waiting requests, and the pause
 * between listings limits them to a tenth of the thread's time, however many clients ask. */
static void select_with_state(struct session *session)
{
    struct source *source = session->supervisor.source;
    int64_t cpu_ns = clock_thread_ns();
    struct batch *state = source ? source->methods->state(source) : NULL;
    cpu_ns = clock_thread_ns() - cpu_ns;
    session->next_state_ns = clock_now_ns() + STATE_PAUSE_FACTOR * cpu_ns;
    budget_charge_cpu(session->first_for_state->wanted.budget, cpu_ns);
    while (session->first_for_state) {
        struct session_request *request = session->first_for_state;
        session->first_for_state = request->next;
        if (source && !state)
            fail_no_memory(&request->result);
        perform_select(request, state);
    }
    batch_drop(state);
}

static void on_select(struct mailbox_message *message)
{
    struct session_request *request = request_of(message);
    struct session *session = request->session;
    if (!wants_state(&session->supervisor, request) &&
        !(request->state.selection && session->first_for_state)) {
        perform_select(request, NULL);
        return;
    }
    request->next = NULL;
    *(session->first_for_state ? &session->last_for_state->next : &session->first_for_state) =
        request;
    session->last_for_state = request;
}

static void on_leave(struct mailbox_message *message)
{
    static const struct error reason = {STATUS_OK, "its last subscriber has left"};
    struct session_request *request = request_of(message);
    struct source_supervisor *supervisor = &request->session->supervisor;
    dispatcher_remove_ended(&supervisor->dispatcher);
    if (source_supervisor_is_on_demand(supervisor))
        stop_if_unwanted(supervisor, &reason);
    reply(request);
}

static void post(struct session *session, struct session_request *request,
                 void (*open)(struct mailbox_message *))
{
    request->session = session;
    request->result.status = STATUS_OK;
    mailbox_post(&session->mailbox, &request->message, open);
}

void session_start(struct session *session, struct session_request *request)
{
    post(session, request, on_start);
}

void session_stop(struct session *session, struct session_request *request)
{
    post(session, request, on_stop);
}

void session_begin_scheduled_run(struct session *session, struct session_request *request)
{
    post(session, request, on_begin_scheduled_run);
}

void session_end_scheduled_run(struct session *session, struct session_request *request)
{
    post(session, request, on_end_scheduled_run);
}

void session_fire_trigger(struct session *session, struct session_request *request)
{
    post(session, request, on_fire_trigger);
}

void session_select(struct session *session, struct session_request *request)
{
    post(session, request, on_select);
}

void session_leave(struct session *session, struct session_request *request)
{
    post(session, request, on_leave);
}
