/* Gets a snapshot of a session from the daemon, as the bytes of a trace file. Any thread. */
#pragma once
#include "clients/c/snapshot_fetch.h"

/* As snapshot_fetch, for one that a trigger has saved. If `id` is empty, it makes a recording of
 * what the history holds now, and fails if that is nothing. Those parts do not say the size. */
bool snapshot_get(const etwd_options *options, const char *session, const char *id,
                  snapshot_part_taker *take, void *context, struct error *err);
