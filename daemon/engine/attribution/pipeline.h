/* Turns one source's raw records into batches of events. It decodes each record, finds the event's
 * process, thread and path, and attaches stacks to their events. Every source of raw records owns a
 * pipeline. Not thread-safe. */
#pragma once
#include "daemon/engine/attribution/os_lookups.h"
#include "daemon/engine/decode/decoder.h"
#include "daemon/engine/table_usage.h"
#include "proto/event/batch.h"

struct pipeline;

/* Takes a reference to `registry`, which may be NULL. NULL: out of memory. */
struct pipeline *pipeline_create(struct schema_registry *registry, const struct timebase *timebase);
void pipeline_destroy(struct pipeline *pipeline);

/* Names the files or the machine that records will come from, before any is pushed. They all
 * get the same `source` id. False: out of memory. */
bool pipeline_set_origins(struct pipeline *pipeline, const struct origin *origins, size_t count);
/* Selects the origin of the records and gaps that follow. The default is the first. */
void pipeline_use_origin(struct pipeline *pipeline, size_t index);

/* Live events lack an image's PDB or build id. `lookup` supplies it, and must outlive the
 * pipeline. */
void pipeline_set_image_lookup(struct pipeline *pipeline, struct image_lookup *lookup);
/* For a source that knows the identity: gives it to the image of the next record. */
void pipeline_expect_image(struct pipeline *pipeline, uint32_t pid, uint64_t base, int64_t ticks,
                           const struct image_id *id);
/* The module that a process has at an address, or NULL. Borrowed until the next push. */
const struct module *pipeline_find_module(struct pipeline *pipeline, uint32_t pid,
                                          uint64_t address);
/* The highest of the process's loaded modules that has an address from `first` to `last`. */
const struct module *pipeline_find_overlap(struct pipeline *pipeline, uint32_t pid, uint64_t first,
                                           uint64_t last);

/* Sets the callback that describes events with no known schema: see decoder_set_lookup. */
void pipeline_set_lookup(struct pipeline *pipeline, decoder_lookup *lookup, void *context);

/* See decoder_defer_fields. */
void pipeline_defer_fields(struct pipeline *pipeline);

/* From now on it fills each batch's `stack_records`. */
void pipeline_note_stack_records(struct pipeline *pipeline);

/* Sets the callback that asks the OS when a process started. */
void pipeline_set_start_lookup(struct pipeline *pipeline, start_lookup *lookup, void *context);

/* For a live source: a callback for each RECORD_EVENT, called once the event's process is known. It
 * may remove the event's stack. False: the event is dropped. */
typedef bool event_filter(void *context, const struct record *record, struct event *event);
void pipeline_set_filter(struct pipeline *pipeline, event_filter *filter, void *context);

/* For a live source: says that `nt_path`, such as \Device\HarddiskVolume2, is now `dos_path`, such
 * as C:, or has no letter if that is "". A trace file needs no such call, because its events give
 * the mapping. */
void pipeline_map_volume(struct pipeline *pipeline, const char *nt_path, const char *dos_path);

/* For a file: a first pass over every record, in any order, before any is pushed. It collects
 * facts that are logged after the events that need them: schemas, drive letters, the names in the
 * closing rundown, and cached stacks. Most records cost a comparison or two. */
void pipeline_prescan(struct pipeline *pipeline, const struct record *record);
/* False if the record may be left out of that. Any thread, even while that runs. */
bool pipeline_prescan_wants(const struct pipeline *pipeline, const struct record *record);

/* Each of these appends to the stream. Records come in time order, as far as the source can tell.
 * If memory runs out, the record is replaced by a gap. */
void pipeline_push(struct pipeline *pipeline, const struct record *record);
void pipeline_push_gap(struct pipeline *pipeline, const struct gap *gap);
void pipeline_push_notice(struct pipeline *pipeline, const char *text);
void pipeline_set_timebase(struct pipeline *pipeline, const struct timebase *timebase);

/* For decoding on one thread while another attributes. Once the decoder is lent, the pipeline
 * no longer uses it: records must come through pipeline_push_decoded, the borrower passes on
 * decoder_warning, and pipeline_state and pipeline_rewind may not be called. */
struct decoder *pipeline_lend_decoder(struct pipeline *pipeline);
/* Takes `batch`, which has the event of each record. `origins` has the index of each one's origin.
 * The pipeline may have no filter. False: out of memory. */
bool pipeline_push_decoded(struct pipeline *pipeline, struct batch *batch,
                           const struct record *records, const uint16_t *origins);

/* A bounded number of recent events are held back, because their stacks follow them. This releases
 * them all, and promises that no later record is before `watermark_ticks` (INT64_MIN for no
 * promise). A live source calls it within its latency, even if it has pushed nothing. */
void pipeline_flush(struct pipeline *pipeline, int64_t watermark_ticks);

/* The calls from here to pipeline_flush_until are for live ETW, whose records can arrive out of
 * order. That source calls this first, to set how long an event waits for its
 * stack. From then on an event of a process or thread that has ended is held back too, in case a
 * late Start event shows that the id was reused. */
void pipeline_expect_late_records(struct pipeline *pipeline, int64_t stack_wait_ticks);

/* Pushes a record that is out of time order. Its event gets only a process and path that are known
 * to be valid at its time, and it does not overwrite state from later records. */
void pipeline_push_late(struct pipeline *pipeline, const struct record *record);

/* Says that .NET's methods come only in rundowns. Dynamic ones then name nothing, since their
 * addresses are soon reused. */
void pipeline_expect_no_unloads(struct pipeline *pipeline);

/* Sets whether the records that follow are from a period of event loss. They are not trusted to
 * show who owns a pid, and their I/O requests and names are not remembered. */
void pipeline_set_lossy(struct pipeline *pipeline, bool is_lossy);

/* Closes the current batch, so that its events are not delayed by later ones that must wait
 * longer. */
void pipeline_end_batch(struct pipeline *pipeline);

/* Declares that every record before `ticks` has been pushed, so none can still arrive late. */
void pipeline_set_complete(struct pipeline *pipeline, int64_t ticks);

/* As pipeline_flush, but keeps the events whose stack or Start may still come after `ticks`. */
void pipeline_flush_until(struct pipeline *pipeline, int64_t ticks, int64_t watermark_ticks);

/* Clears a table that may be stale, because the kernel or .NET has stopped or resumed logging its
 * events. */
enum pipeline_table { TABLE_IMAGES, TABLE_FILES, TABLE_OPEN_FILES, TABLE_KEYS, TABLE_METHODS };
void pipeline_clear_table(struct pipeline *pipeline, enum pipeline_table table);

/* The next finished batch, which the caller must release; or NULL. It is cheap enough to ask after
 * every push. */
struct batch *pipeline_take(struct pipeline *pipeline);

/* For a replay that starts again: forgets the processes, files and keys of the last round, and
 * adds `shift_ticks` to the replay's time offset. Call it after a flush. */
void pipeline_rewind(struct pipeline *pipeline, int64_t shift_ticks);

/* The processes, threads and images that exist after the last record pushed, as the DCStart events
 * that a new kernel session would open with, in one batch marked `is_state`. NULL: out of
 * memory. */
struct batch *pipeline_state(struct pipeline *pipeline);

/* Says how full each table is, for `etwctl status`. Returns the number of tables. */
size_t pipeline_usage(const struct pipeline *pipeline, struct table_usage usage[SOURCE_MAX_TABLES]);
