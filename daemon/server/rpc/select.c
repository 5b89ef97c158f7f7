#include "daemon/server/rpc/select.h"

#include "daemon/server/delivery/group_query.h"
#include "daemon/server/rpc/query.h"
#include "daemon/server/rpc/streams.h"
#include "daemon/server/rpc/view_omission.h"
#include "proto/common/os/trust.h"

#define START_TIME_NOISE_NS (20 * NS_PER_MS) /* between two readings for one process */

/* What a call asks for, borrowed from its request. */
struct select_request {
    Etwd__V1__Selector *const *selectors;
    size_t n_selectors;
    Etwd__V1__SelectQueryRequest query;
};

/* What a Select call adds to a stream. It holds references to all that the pool thread needs, since
 * the stream may close meanwhile. */
struct addition {
    struct select_request request;
    struct view *view;
    struct config *config;
    const struct session_spec *session;
    struct schema_registry *registry;

    struct selection *selection; /* NULL if it was refused */
    struct query *query;         /* of SelectQuery, whose input the selection is */
    size_t metrics_groups;
    bool reports_open_window;
    struct enabled_set enabled;
    struct error warning; /* for the subscriber, if it has a status */
};

static void release_addition(struct call *call)
{
    struct addition *addition = call->context;
    view_drop(addition->view);
    config_drop(addition->config);
    schema_registry_drop(addition->registry);
    selection_destroy(addition->selection);
    query_drop(addition->query);
}

/* ---- In the pool ---- */

static const char *filter_of(const Etwd__V1__Selector *selector)
{
    return *selector->filter ? selector->filter : NULL;
}

/* A request is refused if one of its filters is, or if every one of its patterns is: `etwd_add`
 * asks for a family of events, of which a rule may grant only some. */
static bool is_permitted(const struct view *view, const struct select_request *request,
                         struct call *call)
{
    size_t refused = 0;
    for (size_t i = 0; i < request->n_selectors; i++) {
        const Etwd__V1__Selector *selector = request->selectors[i];
        if (!view_permits(view, selector->pattern, NULL, &call->error))
            refused++;
        else if (!view_permits(view, selector->pattern, filter_of(selector), &call->error))
            return false;
    }
    return !refused || refused < request->n_selectors;
}

/* A connection can be handed to another process and outlive the process that made it, whose pid is
 * then reused. */
static bool client_is_running(const struct view *view, struct error *err)
{
    const struct viewer *viewer = view ? &view->viewer : NULL;
    if (!viewer || viewer->started_ns == INT64_MIN || viewer->started_ns == NEVER_NS ||
        process_start_ns(viewer->pid) <= viewer->started_ns + START_TIME_NOISE_NS)
        return true;
    return fail(err, STATUS_PERMISSION_DENIED, "the process that made this connection has ended");
}

/* Finds what the selection needs enabled, and warns if the session lacks what `checked` needs. */
static void find_groups(struct addition *addition, const struct selection *checked)
{
    const struct trace_spec *trace = addition->session->trace;
    if (!trace)
        return;
    addition->enabled = enabled_set_of_selection(trace, addition->selection, addition->registry);
    enabled_set_check_groups(trace, checked, &addition->warning);
}

static void parse(struct call *call)
{
    struct addition *addition = call->context;
    const struct select_request *request = &addition->request;
    struct selection *selection = selection_create();
    bool ok = selection || fail_no_memory(&call->error);
    for (size_t i = 0; ok && i < request->n_selectors; i++)
        ok = selection_add(selection, request->selectors[i]->pattern,
                           filter_of(request->selectors[i]), &call->error);
    if (!ok || !is_permitted(addition->view, request, call) ||
        !client_is_running(addition->view, &call->error)) {
        selection_destroy(selection);
        return;
    }
    addition->selection = selection;
    find_groups(addition, selection);
}

static void parse_query(struct call *call)
{
    struct addition *addition = call->context;
    const Etwd__V1__SelectQueryRequest *request = &addition->request.query;
    addition->reports_open_window = request->open_window;
    const struct query *query = addition->query = query_of_request(
        request, addition->session, addition->view, &addition->metrics_groups, &call->error);
    if (!query || !client_is_running(addition->view, &call->error))
        return;
    if (!(addition->selection = selection_copy(query->input))) {
        fail_no_memory(&call->error);
        return;
    }
    /* For cpu_percent the input has both switches and samples, and either will do. */
    find_groups(addition, query->switches ? query->events : query->input);
}

/* ---- On the control thread ---- */

/* Whether the stream can take another selection. If not, this answers the call. */
static bool takes_selection(const struct stream *stream, struct call *call)
{
    if (!stream || !stream->session) /* its last frame says why */
        call_reply(call, NULL);
    else if (stream->right == RIGHT_SNAPSHOT && !stream->since_ns)
        call_refuse(call, STATUS_FAILED_PRECONDITION,
                    "a snapshot is taken at its first selection, and takes no other");
    else if (stream->has_query ||
             (stream->has_selected && call->method->run == method_select_query))
        call_refuse(call, STATUS_FAILED_PRECONDITION,
                    "a query needs a subscription of its own, with no other selection");
    else if (stream->waiting)
        call_refuse(call, STATUS_FAILED_PRECONDITION,
                    "an earlier Select still waits for the client to connect to the stream");
    else
        return true;
    return false;
}

/* The stream and its subscriber group each have a copy, and share what was parsed. */
static uint64_t bytes_of(const struct selection *selection)
{
    return selection_bytes(selection) + selection_own_bytes(selection);
}

/* Checks the budget early. The session checks again, but a refusal there would end the stream. */
static bool can_afford(const struct stream *stream, const struct selection *selection,
                       const struct query *query, struct error *err)
{
    const struct charge *charge = &stream->selection_charge;
    uint64_t bytes = bytes_of(selection) +
                     SUBSCRIBER_GROUP_FIXED_BYTES * (1 + stream->wants_state) +
                     (stream->since_ns ? PLAYBACK_FIXED_BYTES : 0) +
                     (query ? group_query_reserved_bytes(query) : 0);
    return budget_check_memory(charge->budget, bytes - MIN(bytes, charge->bytes),
                               query ? "this query" : "this selection", err);
}

/* Leaves the stream as it was if it fails. */
static bool extend_selection(struct stream *stream, struct call *call)
{
    struct addition *addition = call->context;
    struct subscription_spec *wanted = &call->to_session.wanted;
    struct subscription_spec *state = &call->to_session.state;
    wanted->selection = selection_copy(stream->selection);
    if (!wanted->selection)
        return fail_no_memory(&call->error);
    if (!selection_add_all(wanted->selection, addition->selection, &call->error) ||
        !can_afford(stream, wanted->selection, addition->query, &call->error))
        return false;
    struct selection *copy = selection_copy(wanted->selection);
    if (!copy)
        return fail_no_memory(&call->error);
    selection_destroy(stream->selection);
    stream->selection = copy;
    charge_set(&stream->selection_charge, bytes_of(copy));
    enabled_set_unite(&stream->enabled, &addition->enabled);

    stream->has_selected = true;
    stream->has_query = addition->query != NULL;
    wanted->query = query_hold(addition->query);
    wanted->metrics_groups = addition->metrics_groups;
    wanted->reports_open_window = addition->reports_open_window;
    if (stream->wants_state && !addition->query) {
        state->selection = addition->selection;
        addition->selection = NULL;
    }
    wanted->enabled = state->enabled = stream->enabled;
    wanted->budget = state->budget = stream->selection_charge.budget;
    wanted->wants_blocks = state->wants_blocks = stream->wants_blocks;
    memcpy(wanted->session, stream->session_name, sizeof wanted->session);
    memcpy(state->session, stream->session_name, sizeof state->session);
    wanted->view = view_hold(stream->view);
    state->view = view_hold(stream->view);
    call->to_session.since_ns = stream->since_ns;
    call->to_session.is_snapshot = stream->right == RIGHT_SNAPSHOT;
    stream->since_ns = 0;
    return true;
}

/* With a notice, for a query, and for a call that gets no SubscribeReply. */
static void tell_of_view(const struct stream *stream)
{
    struct buffer rules = {0}, notice = {0};
    view_describe(&rules, stream->view);
    omission_describe_view(&notice, stream->session_name, buffer_text(&rules));
    subscription_warn(stream->subscription, buffer_text(&notice));
    buffer_release(&rules);
    buffer_release(&notice);
}

static void apply(struct call *call)
{
    const struct addition *addition = call->context;
    struct stream *stream = stream_find(call->connection, call->stream_id);
    if (!addition->selection) {
        call_fail(call);
        return;
    }
    if (!takes_selection(stream, call))
        return;
    if (!extend_selection(stream, call)) {
        call_fail(call);
        return;
    }
    if (addition->warning.status)
        subscription_warn(stream->subscription, addition->warning.message);
    if (stream->view && (addition->query || call->method->is_streaming))
        tell_of_view(stream);
    stream_select(stream, call);
}

static void select_with(struct call *call, struct select_request request,
                        void (*parse_request)(struct call *call))
{
    const struct stream *stream = call->context;
    if (!takes_selection(stream, call))
        return;
    struct addition *addition = arena_alloc(&call->arena, sizeof *addition);
    if (!addition) {
        call_refuse_no_memory(call);
        return;
    }
    *addition = (struct addition){
        request, view_hold(stream->view), config_hold(session_config(stream->session)),
        session_spec(stream->session), schema_registry_hold(call->server->manager.loaded.registry)};
    call->context = addition;
    call->release_context = release_addition;
    /* For a client with a view it reads /proc. */
    call_offload(call, stream->view ? TASK_BLOCKS : TASK_COMPUTES, parse_request, apply);
}

void method_select(struct call *call)
{
    const Etwd__V1__SelectRequest *request = call->request;
    select_with(call, (struct select_request){request->selectors, request->n_selectors}, parse);
}

void method_select_query(struct call *call)
{
    const Etwd__V1__SelectQueryRequest *request = call->request;
    select_with(call, (struct select_request){.query = *request}, parse_query);
}

void select_for_streaming_call(struct call *call, struct stream *stream)
{
    static const Etwd__V1__Selector every_event = {.pattern = "*", .filter = ""};
    static Etwd__V1__Selector *const all[] = {(Etwd__V1__Selector *)&every_event};
    struct select_request request = {all, COUNT(all), ETWD__V1__SELECT_QUERY_REQUEST__INIT};
    call->context = stream;
    call->stream_id = stream->id;
    if (((const ProtobufCMessage *)call->request)->descriptor ==
        &etwd__v1__query_request__descriptor) {
        request.query.query = ((const Etwd__V1__QueryRequest *)call->request)->query;
        select_with(call, request, parse_query);
        return;
    }
    const Etwd__V1__WatchRequest *watch = call->request;
    if (watch->n_selectors)
        request = (struct select_request){watch->selectors, watch->n_selectors};
    select_with(call, request, parse);
}
