#include "daemon/engine/etl/etl_copy.h"

#include "daemon/engine/etl/buffer_writer.h"

bool etl_can_copy(const struct etl *etl)
{
    const struct losses *losses = &etl_get_prescan(etl)->losses;
    for (size_t i = 0; i < losses->count; i++)
        if (losses->items[i].notice)
            return false;
    return true;
}

/* The padding between records may be stale memory, so it is left behind. */
static bool copy_buffer(struct etl_cursor *cursor, struct etl_buffer buffer, struct buffer *content,
                        struct buffer_writer *writer, struct error *err)
{
    if (buffer.flags & BUFFER_COMPRESSED)
        buffer.size = MAX(cursor->window.file->header.buffer_size, buffer.filled);
    buffer_clear(content);
    uint8_t *bytes = (uint8_t *)buffer_reserve(content, buffer.size + RECORD_ALIGNMENT);
    if (!bytes)
        return fail_no_memory(err);
    size_t filled = BUFFER_HEADER_BYTES;
    etl_cursor_open(cursor, &buffer);
    for (struct record record; etl_cursor_peek(cursor);) {
        if (!etl_cursor_take(cursor, &record))
            continue;
        memcpy(bytes + filled, record_stored_bytes(&record), record.stored_size);
        memset(bytes + filled + record.stored_size, 0, RECORD_ALIGNMENT);
        filled += record_padded_size(&cursor->outline);
    }
    buffer.filled = (uint32_t)MIN(filled, buffer.filled);
    return buffer_writer_add(writer, &buffer, bytes, err);
}

bool etl_copy(const struct etl *etl, struct file *file,
              bool (*goes_on)(void *context, struct error *err), void *context, uint64_t *bytes,
              struct error *err)
{
    struct etl_file source = *etl_get_file(etl); /* a copy, to hold the error of a read */
    struct etl_cursor cursor = {.window = {&source, WALK_STRIDE}};
    struct buffer_writer writer = {file};
    struct buffer content = {0};
    bool ok = true;
    for (struct etl_buffer buffer = {0};
         ok && etl_buffer_find(&source, buffer.offset + buffer.size, &buffer);)
        ok = copy_buffer(&cursor, buffer, &content, &writer, err) &&
             (!goes_on || goes_on(context, err));
    *bytes = writer.bytes;
    etl_window_release(&cursor.window);
    buffer_writer_release(&writer);
    buffer_release(&content);
    if (etl_file_failed(&source))
        *err = source.failure;
    return ok && !etl_file_failed(&source);
}
