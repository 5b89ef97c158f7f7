/* The TakeSnapshot and ReadSnapshot methods, which hand out snapshots as whole files. No view can
 * be applied to those. Control thread only. */
#pragma once
#include "daemon/server/rpc/call.h"

/* Whether the caller has `snapshot` on the call's session, from a rule that hides nothing. */
bool may_read_snapshot_files(const struct call *call, struct error *err);

void method_take_snapshot(struct call *call);
void method_read_snapshot(struct call *call);
