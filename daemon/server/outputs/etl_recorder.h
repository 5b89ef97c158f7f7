/* Saves a session's snapshots as .etl files, on a thread of its own. Each is first a draft under
 * the name of an unfinished snapshot, so that a crash or a full disk leaves a file that opens. Only
 * `destroy` waits for the disk. The session's thread makes every call but `get_status`. */
#pragma once
#include "daemon/server/outputs/etl_draft.h"
#include "daemon/server/outputs/recorder.h"

struct etl_recorder;

struct etl_recorder *etl_recorder_create(const struct draft_source *source, struct error *err);
void etl_recorder_destroy(struct etl_recorder *recorder); /* accepts NULL */

/* `label` goes into the file's name. */
bool etl_recorder_save(struct etl_recorder *recorder, const char *label,
                       const struct playback_range *range, struct error *err);
/* The session has stopped, so its snapshots end with what they have. */
void etl_recorder_end_run(struct etl_recorder *recorder);

void etl_recorder_get_status(struct etl_recorder *recorder, struct recorder_status *status);
