/* Writes the draft of a snapshot as .etl: a merged file with the records of the snapshot's time,
 * and all the context that there is, at the times when it was logged. A draft can be read as it is,
 * and a cut to its window makes it the snapshot. One thread at a time.
 *
 *     etl_draft_create, etl_draft_open, etl_draft_write until it is complete, etl_draft_finish */
#pragma once
#include "daemon/server/delivery/playback.h"
#include "daemon/server/history/raw_history.h"
#include "proto/common/os/file.h"

/* What a session has for such snapshots. */
struct draft_source {
    const struct session_spec *spec; /* must outlast the draft */
    struct history *history;
    struct raw_history *raw; /* NULL for a replay */
};

struct etl_draft;

/* Any thread. It does not block, and the history keeps from now on what the draft needs. */
struct etl_draft *etl_draft_create(const struct draft_source *source,
                                   const struct playback_range *range, struct error *err);
void etl_draft_destroy(struct etl_draft *draft); /* accepts NULL */

/* Says that the session has stopped, so the draft ends where the history does now. Any thread. */
void etl_draft_stop(struct etl_draft *draft);

/* The rest may block. The draft borrows `file`. */
bool etl_draft_open(struct etl_draft *draft, struct file *file, struct error *err);

enum draft_progress { DRAFT_HAS_MORE, DRAFT_WAITS, DRAFT_IS_COMPLETE, DRAFT_FAILED };

/* Writes some of the records that have come. DRAFT_WAITS: call it again a little later. */
enum draft_progress etl_draft_write(struct etl_draft *draft, struct error *err);
bool etl_draft_finish(struct etl_draft *draft, struct error *err);

uint64_t etl_draft_bytes(const struct etl_draft *draft); /* of the buffers written whole */
/* For the cut, once the draft is complete. The text lasts as long as the draft. */
struct time_window etl_draft_window(const struct etl_draft *draft);
const char *etl_draft_coverage(const struct etl_draft *draft);
/* Whether the session has forgotten some of its context for lack of room. */
bool etl_draft_lacks_context(const struct etl_draft *draft);
