/* Makes and changes records in the form in which an .etl stores them. */
#pragma once
#include "daemon/engine/record.h"
#include "proto/common/base/buffer.h"

/* Appends the record with the header that Windows would give it in a file, and no padding.
 * `processor_time` is as in an EVENT_HEADER. False, with nothing appended: the record is larger
 * than a header can say. */
bool record_write(const struct record *record, uint64_t processor_time, struct buffer *out);

/* Changes the timestamp in a stored record's header, if that has one. */
void record_set_ticks(uint8_t *bytes, size_t size, int64_t ticks);
