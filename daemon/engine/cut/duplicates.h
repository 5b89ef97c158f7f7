/* Checks that the files of a cut do not have the same events, as two snapshots of a session may. In
 * one .etl those would count twice, and no reader could tell. */
#pragma once
#include "daemon/engine/files/file_source.h"

/* Fails, with the two files and the time, if they do within the window. It reads the source's
 * records, so only etl_source_reread may follow. */
bool duplicates_check(struct file_source *source, struct time_window window, struct error *err);
