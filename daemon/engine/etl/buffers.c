#include "daemon/engine/etl/buffers.h"

#include "daemon/engine/etl/records.h"

#define BUFFER_TYPES 16 /* half of them are in use */
#define CANDIDATE_BYTES (BUFFER_HEADER_BYTES + RECORD_PEEK_BYTES)
#define SEARCH_BYTES 4096

/* Bytes that may be a buffer's header. */
struct buffer_candidate {
    struct etl_buffer buffer;
    uint32_t saved; /* repeats `filled`, except in the first buffer */
    bool is_plausible;
    bool starts_with_record;
};

static struct buffer_candidate parse_candidate(struct reader in, uint64_t offset)
{
    struct buffer_candidate found = {.buffer.offset = offset};
    struct etl_buffer *buffer = &found.buffer;
    buffer->size = read_u32(&in);
    found.saved = read_u32(&in);
    read_bytes(&in, 8);
    buffer->flush_ticks = (int64_t)read_u64(&in);
    read_bytes(&in, 16);
    buffer->cpu = read_u16(&in);
    read_bytes(&in, 6);
    buffer->filled = read_u32(&in);
    buffer->flags = read_u16(&in);
    uint16_t type = read_u16(&in);
    read_bytes(&in, 16);
    if (!(buffer->flags & BUFFER_PROCESSOR_INDEX))
        buffer->cpu &= 0xFF;
    found.is_plausible = !in.overrun && buffer->cpu < ETL_MAX_PROCESSORS && type < BUFFER_TYPES;
    struct outline outline;
    found.starts_with_record = !in.overrun && record_outline(in.next, in.left, &outline);
    return found;
}

static struct buffer_candidate read_candidate(struct etl_file *file, uint64_t offset)
{
    uint8_t bytes[CANDIDATE_BYTES] = {0};
    size_t size = etl_file_read(file, offset, bytes, sizeof bytes);
    return parse_candidate(reader_over(bytes, size), offset);
}

static bool is_in_range(uint64_t size)
{
    return size >= BUFFER_HEADER_BYTES && size <= ETL_MAX_BUFFER_BYTES;
}

static bool can_fill(const struct etl_buffer *buffer, uint32_t filled)
{
    return is_in_range(filled) && (buffer->flags & BUFFER_COMPRESSED || filled <= buffer->size);
}

static bool is_sound(const struct buffer_candidate *found)
{
    const struct etl_buffer *buffer = &found->buffer;
    return found->is_plausible && is_in_range(buffer->size) && can_fill(buffer, buffer->filled);
}

/* A stricter check, for a header that was found by scanning and not from the previous buffer's
 * size. */
static bool is_certain(const struct etl_file *file, const struct buffer_candidate *found)
{
    const struct etl_buffer *buffer = &found->buffer;
    bool sizes_agree = found->saved == buffer->filled;
    if (!is_sound(found))
        return false;
    if (buffer->flags & BUFFER_COMPRESSED)
        return file->header.is_compressed && sizes_agree &&
               buffer->filled <= file->header.buffer_size && buffer->size / 2 <= buffer->filled;
    return found->starts_with_record && (sizes_agree || buffer->size == file->header.buffer_size);
}

/* The offset of the next header that passes is_certain, or the file's size. Buffers need not be
 * aligned. */
static uint64_t search(struct etl_file *file, uint64_t offset)
{
    uint8_t bytes[SEARCH_BYTES + CANDIDATE_BYTES];
    for (size_t size; (size = etl_file_read(file, offset, bytes, sizeof bytes)) > 0;
         offset += SEARCH_BYTES) {
        for (size_t i = 0; i < MIN(size, SEARCH_BYTES); i++) {
            struct reader in = reader_over(bytes + i, size - i);
            struct reader first = in;
            if (!is_in_range(read_u32(&first)))
                continue;
            struct buffer_candidate found = parse_candidate(in, offset + i);
            if (is_certain(file, &found))
                return offset + i;
        }
    }
    return file->size;
}

/* Repairs a size that is plausible but too large, which would silently skip whole buffers. */
static void check_size(struct etl_file *file, struct etl_buffer *buffer)
{
    uint64_t end = buffer->offset + buffer->size;
    if (buffer->flags & BUFFER_COMPRESSED) {
        struct buffer_candidate next = read_candidate(file, end);
        if (end == file->size || is_certain(file, &next))
            return;
    } else if (buffer->size <= file->header.buffer_size) {
        return;
    }
    uint64_t next = search(file, buffer->offset + BUFFER_HEADER_BYTES);
    if (next < MIN(end, file->size)) {
        buffer->size = (uint32_t)(next - buffer->offset);
        if (!can_fill(buffer, buffer->filled))
            buffer->filled = buffer->size;
        buffer->is_repaired = true;
    }
}

/* Repairs a `filled` that is too small, which would silently drop the last records. */
static void check_filled(struct buffer_candidate *found)
{
    struct etl_buffer *buffer = &found->buffer;
    if (buffer->offset && found->saved > buffer->filled && can_fill(buffer, found->saved)) {
        buffer->filled = found->saved;
        buffer->is_repaired = true;
    }
}

/* Repairs a damaged header if `size` matches the distance to the next buffer, or `saved` matches
 * `filled`. Otherwise nothing in it can be trusted, including its records' processor number. The
 * file's first buffer is always accepted, since its first record was validated on opening. */
static bool repair(struct buffer_candidate *found, uint64_t next)
{
    struct etl_buffer *buffer = &found->buffer;
    uint64_t room = next - buffer->offset;
    bool is_first = buffer->offset == 0;
    bool size_holds = buffer->size == room;
    bool filled_holds = found->saved == buffer->filled && is_in_range(buffer->filled);
    if (is_first)
        *buffer = (struct etl_buffer){0};
    else if (!found->is_plausible || !(size_holds || filled_holds) || !is_in_range(room))
        return false;
    buffer->size = (uint32_t)MIN(room, ETL_MAX_BUFFER_BYTES);
    buffer->filled = !is_first && can_fill(buffer, found->saved) ? found->saved : buffer->size;
    buffer->is_repaired = true;
    return true;
}

bool etl_buffer_find(struct etl_file *file, uint64_t offset, struct etl_buffer *buffer)
{
    while (offset + BUFFER_HEADER_BYTES <= file->size && !etl_file_failed(file)) {
        struct buffer_candidate found = read_candidate(file, offset);
        if (is_sound(&found)) {
            check_filled(&found);
            check_size(file, &found.buffer);
        } else {
            offset = search(file, offset + 1);
            if (!repair(&found, MAX(offset, found.buffer.offset + BUFFER_HEADER_BYTES)))
                continue;
        }
        *buffer = found.buffer;
        return true;
    }
    return false;
}

bool etl_buffer_tail_is_blank(struct etl_file *file, uint64_t offset)
{
    static const uint8_t zeros[SEARCH_BYTES];
    uint8_t bytes[SEARCH_BYTES];
    for (size_t size; (size = etl_file_read(file, offset, bytes, sizeof bytes)) > 0; offset += size)
        if (memcmp(bytes, zeros, size) != 0)
            return false;
    return true;
}
