/* A file source for a series of consecutive .etwd files. One file is open at a time. One thread. */
#pragma once
#include "daemon/engine/files/file_source.h"
#include "daemon/engine/recording/recording_reader.h"

/* There is at least one file, and they are in order. `position` counts the sources that are merged
 * with this one and were created before it. With `renames`, its events name the recording as their
 * file, and not the trace that they were first in.
 *
 * Merged sources use one `shared` pool, so that their reader sees each schema once. If `shared` is
 * NULL, the source is for a replay: it prescans the files, can be paced and rewound, and keeps
 * state batches for its `state` method instead of returning them. `progress` may be NULL. Both it
 * and the pool must outlast the source. */
struct file_source *recording_source_create(const struct recording_outline *files, size_t count,
                                            size_t position, bool renames,
                                            struct schema_pool *shared,
                                            struct file_progress *progress, struct error *err);
