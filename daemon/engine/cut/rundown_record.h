/* Turns a record from outside a window into the one that a rundown at the window's edge would have
 * logged: a process's Start into its DCStart, a file's deletion into its rundown. */
#pragma once
#include "daemon/engine/record.h"
#include "proto/common/base/buffer.h"

enum rundown_edge { RUNDOWN_OPENING, RUNDOWN_CLOSING };

/* Appends a record that was read from an .etl, as it is stored but with the time `ticks`. One that
 * no rundown has changes in nothing else. */
void rundown_record_write(const struct record *record, enum rundown_edge edge, int64_t ticks,
                          struct buffer *out);
