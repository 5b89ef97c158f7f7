/* Writes whole buffers to an .etl file, one after another. One thread. */
#pragma once
#include "daemon/engine/etl/buffers.h"

/* Set `file`, and zero the rest. */
struct buffer_writer {
    struct file *file;
    uint64_t bytes; /* of the buffers that were written whole */
    uint32_t count;
    struct buffer compressed;
};

void buffer_writer_release(struct buffer_writer *writer);

/* `bytes` has `buffer->size` bytes, with the records from BUFFER_HEADER_BYTES up to
 * `buffer->filled`. This fills in the rest. `buffer->offset` is ignored. A buffer that is to be
 * compressed stays as it is if it would not get smaller. */
bool buffer_writer_add(struct buffer_writer *writer, const struct etl_buffer *buffer,
                       uint8_t *bytes, struct error *err);
