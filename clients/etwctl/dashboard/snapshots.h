/* Gets a snapshot of a session from the daemon, as the bytes of a trace file or as a source. Any
 * thread. */
#pragma once
#include "clients/c/snapshot_fetch.h"
#include "clients/etwctl/dashboard/dashboard_source.h"

/* As snapshot_fetch, for one that a trigger has saved. If `id` is empty, it makes a recording of
 * what the history holds now, and fails if that is nothing. Those parts do not say the size. */
bool snapshot_get(const etwd_options *options, const char *session, const char *id,
                  snapshot_part_taker *take, void *context, struct error *err);

/* Makes it one of the dashboard's sources, and appends that source's name. */
bool snapshot_open(const struct dashboard_source *source, const char *session, const char *id,
                   struct buffer *name, struct error *err);
