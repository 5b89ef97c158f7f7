/* A map from IRP to pending I/O request, and the calculation of durations. A request completes in
 * an arbitrary thread, so its completion event gets the issuing thread, the file and the start time
 * from this map. Used by the pipeline and by backfill. One thread. */
#pragma once
#include "daemon/engine/attribution/paths.h"

void requests_init(struct store *requests);

/* These three take a TOPIC_FILE_IO event. False: out of memory. */

/* Remembers a request, once its event has its subject. */
bool requests_begin(struct store *requests, const struct event *event, struct file_handle file);

/* For a completion, before it has its subject. It puts the issuer in place of the header's ids,
 * fills in `file` if the event names none, and gives a file operation its duration. */
bool requests_complete(struct store *requests, struct event *event, struct batch *batch,
                       struct file_handle *file);

/* Forgets the request that has the event's IRP, if there is one. */
void requests_forget(struct store *requests, const struct event *event);

/* Gives a TRAIT_TIMED event its duration. `logged_ticks` is its time before a replay shifted it. */
bool duration_from_fields(struct event *event, struct batch *batch, int64_t logged_ticks);

/* What the start and the completion of one request have in common; 0 if the event has no IRP. */
uint64_t request_key(const struct event *event);
