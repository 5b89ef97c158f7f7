/* The Firings method: what a session's triggers have done, and what they saved. Control thread
 * only. */
#pragma once
#include "daemon/server/rpc/call.h"

void method_firings(struct call *call);
