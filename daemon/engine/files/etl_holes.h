/* Finds the holes between .etl files that are read as one trace, as between a session's snapshots:
 * times of which nothing is known. */
#pragma once
#include "daemon/engine/files/etl_merge.h"

/* Adds each hole as a gap to the file that it follows. Call it after the files' prescans. False:
 * out of memory. */
bool etl_holes_add(const struct etl_merge *merge);
