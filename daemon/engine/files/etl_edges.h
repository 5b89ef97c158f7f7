/* Decides what happens where one file of a trace ends and another begins, as with a session's
 * snapshots. A pause between them becomes a gap. Where there is none, the switches that a cut has
 * moved to its edge are left out, since the other file has them at their true times. */
#pragma once
#include "daemon/engine/files/etl_merge.h"

/* Changing files takes ETW less, and a header's times come from a clock that ticks each 16 ms. */
#define ETL_SHORTEST_PAUSE_NS (32 * NS_PER_MS)

/* Call it after the files' prescans. False: out of memory. */
bool etl_edges_settle(const struct etl_merge *merge);

/* A cut's records from outside its window do not count for these. */
int64_t etl_start_ticks(const struct etl *file);
int64_t etl_end_ticks(const struct etl *file);
