/* The Firings and ReadSnapshot methods: what a session's triggers have done, and what they saved.
 *
 * Triggers run on all of a session's events, with no view. So a firing's time is like a count of
 * events, and is only for a caller who may see every event. A condition, a cause and a saved file
 * can tell the value of any field, and are only for a caller from whom nothing is hidden. */
#pragma once
#include "daemon/server/rpc/call.h"

void method_firings(struct call *call);
void method_read_snapshot(struct call *call);
