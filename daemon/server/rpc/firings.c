#include "daemon/server/rpc/firings.h"

#include "daemon/server/outputs/saved_snapshots.h"
#include "daemon/server/rpc/reply.h"
#include "daemon/server/rpc/session_call.h"
#include "daemon/server/rpc/snapshot_files.h"
#include "daemon/server/triggers/trigger_text.h"
#include "proto/common/base/calendar.h"

typedef Etwd__V1__FiringsReply__Firing firing_message;

/* A pool thread's, between call_offload and the answer. */
struct firings_call {
    struct session_call session;
    struct logged_firing *logged;
    size_t logged_count;
    Etwd__V1__FiringsReply firings;
};

static void answer(struct call *call)
{
    const struct firings_call *context = call->context;
    if (call->error.status)
        call_fail(call);
    else
        call_reply(call, &context->firings.base);
}

static bool may_see_firings(const struct call *call, struct error *err)
{
    const struct identity *caller = &call->connection->identity;
    return policy_allows_counts(call->server->manager.loaded.policy, caller, call->session_name,
                                RIGHT_STATUS | RIGHT_SNAPSHOT) ||
           fail(err, STATUS_PERMISSION_DENIED,
                "no access rule allows user %s 'status' or 'snapshot' on session '%s' with every "
                "event shown: no narrower 'scope' than all, stacks, and no 'events' or 'where'",
                caller->user, call->session_name);
}

static char *time_text(struct call *call, int64_t utc_ns)
{
    char text[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, text);
    return reply_text(call, text);
}

static char *trigger_text(struct call *call, const struct trigger_spec *trigger,
                          void (*append)(struct buffer *out, const struct trigger_spec *trigger))
{
    struct buffer text = {0};
    append(&text, trigger);
    char *copy = reply_text(call, buffer_text(&text));
    call->is_out_of_memory |= text.failed;
    buffer_release(&text);
    return copy;
}

static void add_triggers(struct call *call, Etwd__V1__FiringsReply *reply)
{
    const struct session_spec *spec = session_spec(call->session);
    struct session_outputs_status status;
    session_get_outputs_status(call->session, &status);
    for (size_t i = 0; i < spec->trigger_count; i++) {
        Etwd__V1__FiringsReply__Trigger *row =
            reply_add_message(call, &etwd__v1__firings_reply__trigger__descriptor, &reply->triggers,
                              &reply->n_triggers);
        if (!row)
            return;
        row->name = (char *)spec->triggers[i].name;
        row->saves_snapshot = spec->triggers[i].saves_snapshot;
        if (!*reply->causes_denied) {
            row->condition = trigger_text(call, &spec->triggers[i], trigger_append_condition);
            row->action = trigger_text(call, &spec->triggers[i], trigger_append_action);
        }
        if (!*reply->firings_denied) {
            row->has_fired_case = ETWD__V1__FIRINGS_REPLY__TRIGGER__HAS_FIRED_FIRED;
            row->fired = status.triggers[i].fired;
            row->has_suppressed_case = ETWD__V1__FIRINGS_REPLY__TRIGGER__HAS_SUPPRESSED_SUPPRESSED;
            row->suppressed = status.triggers[i].suppressed;
        }
    }
}

static firing_message *add_firing(struct call *call, Etwd__V1__FiringsReply *reply)
{
    return reply_add_message(call, &etwd__v1__firings_reply__firing__descriptor, &reply->firings,
                             &reply->n_firings);
}

static void add_logged_firings(struct call *call, struct firings_call *context)
{
    context->logged =
        firing_log_copy(session_firing_log(call->session), &call->arena, &context->logged_count);
    call->is_out_of_memory |= !context->logged;
    for (size_t i = 0; context->logged && i < context->logged_count; i++) {
        struct logged_firing *firing = &context->logged[i];
        firing_message *row = add_firing(call, &context->firings);
        if (!row)
            return;
        row->trigger = (char *)firing->trigger->name;
        row->time = time_text(call, firing->utc_ns);
        if (!*context->firings.causes_denied) {
            row->cause = firing->cause;
            row->error = firing->error;
        }
    }
}

/* The row of the firing that saved the snapshot, which is new if the log lacks that firing. A
 * replay fires at the same times in each run, so the machine's clock tells those apart. */
static firing_message *firing_of(struct call *call, struct firings_call *context,
                                 struct saved_snapshot *snapshot)
{
    for (size_t i = 0; i < context->logged_count; i++) {
        const struct logged_firing *firing = &context->logged[i];
        if (firing->utc_ns / 1000 == snapshot->fired_utc_ns / 1000 &&
            firing->noted_utc_ns / 1000 <= snapshot->began_utc_ns / 1000 &&
            strcmp(firing->trigger->name, snapshot->trigger) == 0)
            return context->firings.firings[i];
    }
    firing_message *row = add_firing(call, &context->firings);
    if (row)
        row->trigger = snapshot->trigger;
    if (row && snapshot->fired_utc_ns != INT64_MIN)
        row->time = time_text(call, snapshot->fired_utc_ns);
    return row;
}

static void add_snapshots(struct call *call)
{
    struct firings_call *context = call->context;
    struct saved_snapshots list;
    struct error err;
    if (!saved_snapshots_list(context->session.spec, &call->arena, &list, &err))
        context->firings.snapshots_error = reply_text(call, err.message);
    context->firings.omitted_snapshots = list.omitted;
    for (size_t i = 0; i < list.count && !call->is_out_of_memory; i++) {
        struct saved_snapshot *snapshot = &list.items[i];
        firing_message *firing = firing_of(call, context, snapshot);
        Etwd__V1__FiringsReply__Snapshot *row =
            firing ? reply_add_message(call, &etwd__v1__firings_reply__snapshot__descriptor,
                                       &firing->snapshots, &firing->n_snapshots)
                   : NULL;
        if (!row)
            return;
        row->id = snapshot->id;
        row->file = snapshot->file;
        row->bytes = snapshot->bytes;
        row->saved = time_text(call, snapshot->began_utc_ns);
        row->unfinished = snapshot->is_unfinished;
    }
}

void method_firings(struct call *call)
{
    const struct session_spec *spec = session_spec(call->session);
    const struct identity *caller = &call->connection->identity;
    if (!(policy_rights(call->server->manager.loaded.policy, caller, spec->name) &
          (RIGHT_STATUS | RIGHT_TRIGGER | RIGHT_SNAPSHOT))) {
        call_refuse(call, STATUS_PERMISSION_DENIED,
                    "no access rule allows user %s 'status', 'trigger' or 'snapshot' on session "
                    "'%s'",
                    caller->user, spec->name);
        return;
    }
    /* The copies, and about as much again for the reply. */
    uint64_t bytes = 2 * (spec->trigger_count * FIRINGS_KEPT * sizeof(struct logged_firing) +
                          (spec->snapshots ? SAVED_SNAPSHOTS_BYTES : 0));
    struct firings_call *context =
        session_call_begin(call, sizeof *context, bytes, "the list of firings");
    if (!context) {
        call_fail(call);
        return;
    }
    Etwd__V1__FiringsReply *reply = &context->firings;
    etwd__v1__firings_reply__init(reply);
    struct error denial;
    bool shows_firings = may_see_firings(call, &denial);
    if (!shows_firings)
        reply->firings_denied = reply_text(call, denial.message);
    if (!may_read_snapshot_files(call, &denial))
        reply->causes_denied = reply_text(call, denial.message);
    if (call->is_out_of_memory) {
        call_refuse_no_memory(call);
        return;
    }
    add_triggers(call, reply);
    if (shows_firings)
        add_logged_firings(call, context);
    if (spec->snapshots && !*reply->causes_denied)
        call_offload(call, TASK_BLOCKS, add_snapshots, answer);
    else
        answer(call);
}
