#include "daemon/server/sessions/check.h"

#include "daemon/engine/recording/recording_blocks.h"
#include "daemon/live/live.h"
#include "daemon/server/access/policy.h"
#include "daemon/server/sessions/session_outputs.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/path.h"

static bool check_name(const struct session_spec *session, struct error *err)
{
    const char *number = session->name + strlen(TEMPORARY_PREFIX);
    if (!ascii_starts_with(session->name, TEMPORARY_PREFIX) || number[strspn(number, "0123456789")])
        return true;
    fail(err, STATUS_INVALID_ARGUMENT, "the name '%s' is kept for temporary sessions",
         session->name);
    return fail_at(err, session->place);
}

static bool check_etl_snapshots(const struct session_spec *session, struct error *err)
{
    if (!session_has_etl_snapshots(session))
        return true;
    const char *replayed = session->replay ? session->replay->file.text : NULL;
    if (replayed && (is_recording(replayed) || path_has_extension(replayed, RECORDING_EXTENSION)))
        fail(err, STATUS_INVALID_ARGUMENT,
             "'format: etl' needs ETW's raw records, and a replay of a recording has none; replay "
             "an .etl, or use 'format: etwd'");
    else if (!replayed && live_lacks_raw_records(session))
        fail(
            err, STATUS_INVALID_ARGUMENT,
            "'format: etl' needs ETW's raw records, and the %s source has none; use 'format: etwd'",
            live_kind_name());
    else if (!session->history_bytes)
        fail(err, STATUS_INVALID_ARGUMENT,
             "'format: etl' needs a history to take snapshots of, such as 'history: 64MiB'");
    else
        return true;
    return fail_at(err, session->snapshots->format_place);
}

bool config_check(struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->session_count; i++)
        if (!check_name(&config->sessions[i], err) ||
            !check_etl_snapshots(&config->sessions[i], err) ||
            !session_outputs_check(&config->sessions[i], err))
            return false;
    struct policy *policy = policy_create(config, &(struct policy_lookups){0}, err);
    policy_drop(policy);
    return policy != NULL;
}
