/* Writes a sequential .etl file as the kernel does: the logfile header in a buffer of its own, and
 * then each processor's buffers as they fill. The header is completed last, so a file that a crash
 * or a full disk cuts short opens as one that was never finished. One thread. */
#pragma once
#include "daemon/engine/etl/buffers.h"

#define ETL_ANY_RECORD_BUFFER_BYTES (68 * KIB) /* whole pages, with room for the largest record */

struct etl_writer;

/* Writes the header. It borrows `file`, which is empty, and `header->session`. No record may be
 * earlier than `header->timebase.ticks`. */
struct etl_writer *etl_writer_create(struct file *file, const struct etl_header *header,
                                     struct error *err);
void etl_writer_destroy(struct etl_writer *writer); /* accepts NULL */

/* The calls that add do nothing after an error, which this returns. NULL: there has been none. */
const struct error *etl_writer_failure(const struct etl_writer *writer);
const struct timebase *etl_writer_timebase(const struct etl_writer *writer);
uint64_t etl_writer_bytes(const struct etl_writer *writer); /* of the buffers written whole */

/* Adds a record as it is stored. Each processor's records come in time order. One that is larger
 * than a buffer is counted as lost. */
void etl_writer_add(struct etl_writer *writer, uint16_t cpu, int64_t ticks, const void *bytes,
                    size_t size);
/* Encodes and adds a record that does not come from a file. */
void etl_writer_add_record(struct etl_writer *writer, const struct record *record);

/* Says that events are missing from the last record until `until_ticks`. */
void etl_writer_add_gap(struct etl_writer *writer, int64_t until_ticks);
/* The same from the last record of one processor. */
void etl_writer_add_gap_on(struct etl_writer *writer, uint16_t cpu, int64_t until_ticks);
/* The same from `from_ticks`, if that is later than the processor's last record. */
void etl_writer_add_gap_between(struct etl_writer *writer, uint16_t cpu, int64_t from_ticks,
                                int64_t until_ticks);
/* Adds to the header's counts. `events` may be COUNT_UNKNOWN. */
void etl_writer_count_loss(struct etl_writer *writer, uint64_t events, uint64_t buffers);

/* Writes the buffers that are not full, so that a crash loses none of their records. */
void etl_writer_flush(struct etl_writer *writer);
/* Flushes, and completes the header. The file ends at `end_utc_ns` or at its last record, whichever
 * is later. */
bool etl_writer_finish(struct etl_writer *writer, int64_t end_utc_ns, struct error *err);
