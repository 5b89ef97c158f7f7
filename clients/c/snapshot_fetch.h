/* Fetches the file of a snapshot, part by part. For etwctl; not public. */
#pragma once
#include "clients/c/include/etwd.h"
#include "etwd/v1/service.pb-c.h"
#include "proto/common/base/error.h"

/* Gets each part in order, and at least one. False: stop. */
typedef bool snapshot_part_taker(void *context, const Etwd__V1__ReadSnapshotReply *part,
                                 struct error *err);

/* `id` is from the Firings call. It slows down at the user's limit of calls. */
bool snapshot_fetch(const etwd_options *options, const char *session, const char *id,
                    snapshot_part_taker *take, void *context, struct error *err);
/* The same for an .etl of the session's history, as far back as `options->since_ms`. */
bool snapshot_take(const etwd_options *options, const char *session, snapshot_part_taker *take,
                   void *context, bool *lacks_context, struct error *err);
