/* Finds a session that can show a program and its children, and subscribes to it: a temporary one
 * of the daemon, or else its session `kernel`; or, where no daemon runs, one of etwctl's own. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/common/command.h"
#include "clients/etwctl/record/own_daemon.h"
#include "proto/common/os/scratch_folder.h"

extern const struct option no_daemon_option;

/* Zero it. */
struct record_session {
    etwd_trace *trace;
    struct own_daemon daemon;
    bool is_under_rules; /* of a daemon, which may hide processes from this user */
};

/* Returns once events are being collected. `pid` is as for own_daemon_start. Call
 * record_session_close even if this fails. */
bool record_session_open(struct record_session *session, const struct arguments *arguments,
                         struct scratch_folder *folder, uint32_t pid, struct error *err);
void record_session_close(struct record_session *session);
