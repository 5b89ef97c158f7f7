#include "daemon/engine/etl/buffer_writer.h"

#include "daemon/engine/etl/xpress_compress.h"

#define BUFFER_STATE_FLUSHED 3
#define BUFFER_TYPE_HEADER 4

/* Laid out as WMI_BUFFER_HEADER. Readers differ in which of the three offsets they trust. */
struct stored_buffer_header {
    uint32_t size;
    uint32_t saved_offset;
    uint32_t current_offset;
    uint32_t references;
    int64_t ticks;
    uint64_t sequence;
    uint64_t clock;
    uint16_t cpu;
    uint16_t logger_id;
    uint32_t state;
    uint32_t offset;
    uint16_t flags;
    uint16_t type;
    uint8_t unused[16];
};

_Static_assert(sizeof(struct stored_buffer_header) == BUFFER_HEADER_BYTES, "it has no padding");

void buffer_writer_release(struct buffer_writer *writer)
{
    buffer_release(&writer->compressed);
}

bool buffer_writer_add(struct buffer_writer *writer, const struct etl_buffer *buffer,
                       uint8_t *bytes, struct error *err)
{
    struct stored_buffer_header header = {
        .size = buffer->size,
        .saved_offset = buffer->filled,
        .current_offset = buffer->filled,
        .ticks = buffer->flush_ticks,
        .sequence = writer->count,
        .cpu = buffer->cpu,
        .state = BUFFER_STATE_FLUSHED,
        .offset = buffer->filled,
        .flags = (buffer->flags & ~BUFFER_COMPRESSED) | BUFFER_PROCESSOR_INDEX,
        .type = writer->count ? 0 : BUFFER_TYPE_HEADER,
    };
    struct buffer *compressed = &writer->compressed;
    buffer_clear(compressed);
    if (buffer->flags & BUFFER_COMPRESSED) {
        buffer_append(compressed, &header, sizeof header);
        xpress_compress(bytes + sizeof header, buffer->filled - sizeof header, compressed);
    }
    if (compressed->size && !compressed->failed && compressed->size < buffer->size) {
        bytes = (uint8_t *)compressed->data;
        header.size = (uint32_t)compressed->size;
        header.flags |= BUFFER_COMPRESSED;
    } else {
        memset(bytes + buffer->filled, 0xFF, buffer->size - buffer->filled);
    }
    memcpy(bytes, &header, sizeof header);
    if (!file_write(writer->file, bytes, header.size, err))
        return false;
    writer->bytes += header.size;
    writer->count++;
    return true;
}
