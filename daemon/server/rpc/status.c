#include "daemon/server/rpc/status.h"

#include "daemon/server/rpc/reply.h"
#include "daemon/server/rpc/streams.h"
#include "daemon/server/sessions/sources.h"

#include <stdlib.h>

static int by_pid(const void *a, const void *b)
{
    uint32_t left = (*(Etwd__V1__SubscriberStatus *const *)a)->pid;
    uint32_t right = (*(Etwd__V1__SubscriberStatus *const *)b)->pid;
    return (left > right) - (left < right);
}

static void add_subscriber(struct call *call, const struct stream *stream,
                           Etwd__V1__SessionStatus *out)
{
    Etwd__V1__SubscriberStatus *row = reply_add_message(
        call, &etwd__v1__subscriber_status__descriptor, &out->subscribers, &out->n_subscribers);
    if (!row)
        return;
    struct subscription_counts counts = subscription_get_counts(stream->subscription);
    row->pid = stream->connection->identity.pid;
    row->user = (char *)stream->connection->user_name;
    row->program = reply_text(call, stream->connection->program);
    row->matched = counts.matched;
    row->delivered = counts.delivered;
    row->dropped = counts.dropped;
    row->queued = counts.queued;
    row->queued_bytes = counts.queued_bytes;
    row->queue_limit_bytes = counts.limit_bytes;
    row->skips = counts.skips;
    row->lag_ms = (uint64_t)(counts.lag_ns / NS_PER_MS);
}

/* On Windows a user's processes may be elevated or not, and an unelevated one must not see the
 * elevated ones. */
static bool is_same_user(const struct identity *a, const struct identity *b)
{
    return strcmp(a->user, b->user) == 0 && a->is_administrator == b->is_administrator;
}

static void add_subscribers(struct call *call, const struct session *session, bool may_inspect,
                            Etwd__V1__SessionStatus *out)
{
    const struct stream *stream;
    for (size_t at = 0; (stream = streams_next(call->server, &at));)
        if (stream->is_listed && stream->session == session &&
            (may_inspect ||
             is_same_user(&stream->connection->identity, &call->connection->identity)))
            add_subscriber(call, stream, out);
    if (out->n_subscribers)
        qsort(out->subscribers, out->n_subscribers, sizeof *out->subscribers, by_pid);
}

static void add_counts(struct call *call, const struct session_status *status,
                       Etwd__V1__SessionStatus *out)
{
    out->has_events_case = ETWD__V1__SESSION_STATUS__HAS_EVENTS_EVENTS;
    out->events = status->events;
    out->has_gaps_case = ETWD__V1__SESSION_STATUS__HAS_GAPS_GAPS;
    out->gaps = status->gaps;
    out->has_lost_events_case = ETWD__V1__SESSION_STATUS__HAS_LOST_EVENTS_LOST_EVENTS;
    out->lost_events = status->lost_events;
    out->has_lost_buffers_case = ETWD__V1__SESSION_STATUS__HAS_LOST_BUFFERS_LOST_BUFFERS;
    out->lost_buffers = status->lost_buffers;

    for (size_t i = 0; i < status->table_count; i++) {
        Etwd__V1__TableStatus *row = reply_add_message(call, &etwd__v1__table_status__descriptor,
                                                       &out->tables, &out->n_tables);
        if (!row)
            return;
        row->name = (char *)status->tables[i].name;
        row->entries = status->tables[i].entries;
        row->limit = status->tables[i].limit;
        row->overflows = status->tables[i].overflows;
    }
    for (size_t i = 0; i < status->busiest_count; i++) {
        Etwd__V1__ProviderCount *row = reply_add_message(
            call, &etwd__v1__provider_count__descriptor, &out->busiest, &out->n_busiest);
        if (!row)
            return;
        row->provider = reply_text(call, status->busiest[i].name);
        row->events = status->busiest[i].events;
    }
}

static void add_output(struct call *call, const char *kind, const struct output_spec *spec,
                       const struct recorder_status *status, Etwd__V1__SessionStatus *out)
{
    Etwd__V1__OutputStatus *row = reply_add_message(call, &etwd__v1__output_status__descriptor,
                                                    &out->outputs, &out->n_outputs);
    if (!row)
        return;
    row->kind = (char *)kind;
    row->folder = (char *)spec->folder.text;
    row->matched = status->counts.matched;
    row->delivered = status->counts.delivered;
    row->dropped = status->counts.dropped;
    row->queued = status->counts.queued;
    row->skips = status->counts.skips;
    row->files = status->files;
    row->bytes = status->bytes;
    row->file = reply_text(call, status->file);
    row->error = reply_text(call, status->failure.status ? status->failure.message : NULL);
}

static void add_outputs_status(struct call *call, struct session *session, bool may_inspect,
                               Etwd__V1__SessionStatus *out)
{
    const struct session_spec *spec = session_spec(session);
    struct session_outputs_status status;
    session_get_outputs_status(session, &status);
    for (size_t i = 0; may_inspect && i < spec->output_count; i++)
        add_output(call, "output", &spec->outputs[i], &status.outputs[i], out);
    if (may_inspect && spec->snapshots)
        add_output(call, "snapshots", spec->snapshots, &status.snapshots, out);

    for (size_t i = 0; i < spec->trigger_count; i++) {
        Etwd__V1__TriggerStatus *row = reply_add_message(
            call, &etwd__v1__trigger_status__descriptor, &out->triggers, &out->n_triggers);
        if (!row)
            return;
        row->name = (char *)spec->triggers[i].name;
        row->fired = status.triggers[i].fired;
        row->suppressed = status.triggers[i].suppressed;
    }
    out->history =
        spec->history_bytes ? reply_message(call, &etwd__v1__history_status__descriptor) : NULL;
    if (out->history) {
        out->history->bytes = status.history.bytes;
        out->history->limit_bytes = spec->history_bytes;
        out->history->span_ms =
            ((uint64_t)status.history.until_ns - (uint64_t)status.history.from_ns) / NS_PER_MS;
    }
}

static void add_texts(struct call *call, const struct text_list *texts, char ***list, size_t *count)
{
    for (size_t i = 0; i < texts->count; i++)
        reply_add_text(call, list, count, texts->items[i].text);
}

static void add_query_settings(struct call *call, const struct query_spec *spec,
                               Etwd__V1__SessionStatus *out)
{
    Etwd__V1__Query *query = reply_add_message(call, &etwd__v1__query__descriptor,
                                               &out->query_settings, &out->n_query_settings);
    if (!query)
        return;
    query->name = (char *)spec->name;
    query->where = reply_text(call, spec->where.text);
    query->every_ns = (uint64_t)spec->every_ns;
    add_texts(call, &spec->events, &query->events, &query->n_events);
    add_texts(call, &spec->by, &query->by, &query->n_by);
    add_texts(call, &spec->values, &query->values, &query->n_values);
    Etwd__V1__Query__Span *span = query->span =
        spec->span ? reply_message(call, &etwd__v1__query__span__descriptor) : NULL;
    if (!span)
        return;
    span->timeout_ns = (uint64_t)spec->span->timeout_ns;
    add_texts(call, &spec->span->start, &span->start, &span->n_start);
    add_texts(call, &spec->span->stop, &span->stop, &span->n_stop);
    add_texts(call, &spec->span->key, &span->key, &span->n_key);
    add_texts(call, &spec->span->stop_key, &span->stop_key, &span->n_stop_key);
}

/* A query's settings may name what is hidden. */
static void add_queries(struct call *call, const struct session_spec *spec,
                        Etwd__V1__SessionStatus *out)
{
    if (policy_shows_everything(call->server->manager.loaded.policy, &call->connection->identity,
                                spec->name, RIGHT_SUBSCRIBE))
        for (size_t i = 0; i < spec->query_count; i++)
            add_query_settings(call, &spec->queries[i], out);
    out->queries = arena_array(&call->arena, spec->query_count, sizeof *out->queries);
    call->is_out_of_memory |= !out->queries;
    for (; out->queries && out->n_queries < spec->query_count; out->n_queries++)
        out->queries[out->n_queries] = (char *)spec->queries[out->n_queries].name;
}

static void add_session(struct call *call, struct session *session, bool may_count,
                        bool may_inspect, Etwd__V1__StatusReply *reply)
{
    static const char *const states[] = {"stopped", "running", "failed"};
    static const char *const starts[] = {"always", "on_demand", "manual", "scheduled"};
    Etwd__V1__SessionStatus *out = reply_add_message(call, &etwd__v1__session_status__descriptor,
                                                     &reply->sessions, &reply->n_sessions);
    if (!out)
        return;
    const struct session_spec *spec = session_spec(session);
    struct session_status status;
    session_get_status(session, &status);
    out->name = (char *)spec->name;
    out->state = (char *)states[status.state];
    out->error = reply_text(call, status.failure.message);
    out->start = (char *)starts[spec->start];
    out->source = (char *)source_kind_name(spec);
    if (may_count) {
        add_counts(call, &status, out);
        add_outputs_status(call, session, may_inspect, out);
    }
    add_subscribers(call, session, may_inspect, out);
    if (spec->query_count && policy_rights(call->server->manager.loaded.policy,
                                           &call->connection->identity, spec->name) &
                                 RIGHT_SUBSCRIBE)
        add_queries(call, spec, out);
}

static void add_temporary_sessions(struct call *call, Etwd__V1__StatusReply *reply)
{
    const struct identity *caller = &call->connection->identity;
    const struct stream *stream;
    for (size_t at = 0; (stream = streams_next(call->server, &at));)
        if (stream->owns_session && stream->session &&
            (caller->is_administrator || is_same_user(caller, &stream->connection->identity)))
            add_session(call, stream->session,
                        caller->is_administrator || view_shows_every_event(stream->view), true,
                        reply);
}

static bool may_know_own_usage(const struct call *call)
{
    const struct session_manager *manager = &call->server->manager;
    const struct identity *caller = &call->connection->identity;
    for (size_t i = 0; i <= manager->slot_count; i++) {
        const char *name =
            i < manager->slot_count ? session_spec(manager->slots[i].session)->name : NULL;
        unsigned rights = policy_rights(manager->loaded.policy, caller, name) &
                          (RIGHT_SUBSCRIBE | RIGHT_SNAPSHOT | RIGHT_CREATE);
        for (unsigned right = 1; right <= rights; right <<= 1)
            if (rights & right &&
                !policy_allows_counts(manager->loaded.policy, caller, name, right))
                return false;
    }
    return true;
}

static void add_user(struct call *call, const struct quota *quota, bool may_count,
                     Etwd__V1__StatusReply *reply)
{
    Etwd__V1__UserStatus *row =
        reply_add_message(call, &etwd__v1__user_status__descriptor, &reply->users, &reply->n_users);
    if (!row)
        return;
    const struct user_limits *limits = &call->server->manager.loaded.config->limits;
    struct budget_usage usage = budget_usage(quota->budget);
    row->user = reply_text(call, quota->name);
    row->administrator = !quota->budget->is_limited;
    row->connections = quota->connections;
    row->subscriptions = quota->subscriptions;
    row->queue_bytes = quota->queue_bytes;
    row->slowed = usage.is_slowed;
    if (quota->budget->is_limited) {
        row->queue_limit_bytes = limits->queue_bytes;
        row->memory_limit_bytes = limits->memory_bytes;
        row->cpu_limit_percent = limits->cpu_percent;
    }
    if (!may_count)
        return;
    row->has_memory_bytes_case = ETWD__V1__USER_STATUS__HAS_MEMORY_BYTES_MEMORY_BYTES;
    row->memory_bytes = usage.memory_bytes;
    row->has_cpu_percent_case = ETWD__V1__USER_STATUS__HAS_CPU_PERCENT_CPU_PERCENT;
    row->cpu_percent = usage.cpu_percent;
    row->has_cpu_ms_case = ETWD__V1__USER_STATUS__HAS_CPU_MS_CPU_MS;
    row->cpu_ms = (uint64_t)(usage.cpu_ns / NS_PER_MS);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(Etwd__V1__UserStatus *const *)a)->user,
                  (*(Etwd__V1__UserStatus *const *)b)->user);
}

static void add_users(struct call *call, Etwd__V1__StatusReply *reply)
{
    if (!call->connection->identity.is_administrator) {
        add_user(call, call->connection->quota, may_know_own_usage(call), reply);
        return;
    }
    struct quotas *quotas = &call->server->quotas;
    mutex_lock(&quotas->mutex);
    for (size_t i = 0; i < quotas->users.capacity; i++) {
        const struct quota *quota = quotas->users.slots[i].value;
        if (quota && (quota->connections || quota->budget->memory_bytes))
            add_user(call, quota, true, reply);
    }
    mutex_unlock(&quotas->mutex);
    if (reply->n_users && !call->is_out_of_memory)
        qsort(reply->users, reply->n_users, sizeof *reply->users, by_name);
}

void method_status(struct call *call)
{
    const struct session_manager *manager = &call->server->manager;
    const struct identity *caller = &call->connection->identity;
    Etwd__V1__StatusReply reply = ETWD__V1__STATUS_REPLY__INIT;
    for (size_t i = 0; i < manager->slot_count; i++) {
        struct session *session = manager->slots[i].session;
        const char *name = session_spec(session)->name;
        unsigned rights = policy_rights(manager->loaded.policy, caller, name);
        if (rights & RIGHT_STATUS && (!call->session || call->session == session))
            add_session(call, session,
                        policy_allows_counts(manager->loaded.policy, caller, name, RIGHT_STATUS),
                        rights & RIGHT_INSPECT, &reply);
    }
    if (!call->session) {
        add_temporary_sessions(call, &reply);
        add_users(call, &reply);
    }
    if (reply.n_sessions || caller->is_administrator)
        call_reply(call, &reply.base);
    else
        call_refuse(call, STATUS_PERMISSION_DENIED,
                    "no access rule allows user %s 'status' on any session", caller->user);
}
