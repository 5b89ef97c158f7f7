/* Reads a session into a source, on a thread of its own, for as long as some page wants it. All
 * pages share the one subscription. The session's history fills the time for which no page wanted
 * it. Whatever other time it is not subscribed becomes a gap. Any thread. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/dashboard/sources/viewed_source.h"

/* What a page asks for, each time that it polls. */
struct session_demand {
    int64_t until_ns; /* on clock_now_ns() */
    bool has_history; /* or may have, for all that its user is told */
    /* Wait for the next run when one ends. That would start a session that starts on demand. */
    bool outlasts_runs;
    bool starts_again; /* after an end or a refusal */
};

struct session_reader;

/* Holds `source`. `options` points to what outlives the reader. */
struct session_reader *session_reader_create(struct viewed_source *source, const char *session,
                                             const etwd_options *options, struct error *err);
void session_reader_destroy(struct session_reader *reader); /* accepts NULL */

void session_reader_demand(struct session_reader *reader, const struct session_demand *demand);
