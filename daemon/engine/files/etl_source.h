/* A file source for .etl files that were recorded together. It merges their records by time into
 * one pipeline. One thread. */
#pragma once
#include "daemon/engine/files/etl_merge.h"

/* The result's strings last as long as `etl`. */
struct trace_facts etl_facts(const struct etl *etl);

bool etl_are_of_one_boot(const struct etl *a, const struct etl *b); /* and on the same clock */
/* Whether two files were recorded together: in one boot, and at about the same time or as cuts or
 * snapshots of one session. */
bool etl_are_companions(const struct etl *a, const struct etl *b);

/* Prescans the files, of which there is at least one. Takes ownership of them even if it fails.
 * `progress` may be NULL, and must outlast the source. With `helpers` it starts that many threads,
 * and can then only be read through once, as a plain source. */
struct file_source *etl_source_create(struct etl *const *files, size_t count,
                                      const struct trace_options *options,
                                      struct file_progress *progress, size_t helpers,
                                      struct error *err);

/* The files of a source that this module made; NULL for any other source. */
const struct etl_merge *etl_source_files(struct file_source *file);
/* Call it before the first read. See pipeline_note_stack_records. */
void etl_source_note_stack_records(struct file_source *file);
/* Ends the reading of events, and goes back to the start to read the same records in the same
 * order, along with the batches of compact switches. */
struct etl_merge *etl_source_reread(struct file_source *file);
