/* A growable byte buffer, and a helper for growable arrays. An allocation failure sets a sticky
 * flag, so one check covers many appends. A zeroed struct is an empty buffer. */
#pragma once
#include "proto/common/base/macros.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* out of memory: the content is incomplete */
};

void buffer_release(struct buffer *buffer); /* leaves it empty and usable */
char *buffer_grow(struct buffer *buffer, size_t more);

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Returns space for `more` bytes at the end, or NULL if out of memory. The caller adds the number
 * of bytes that it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (LIKELY(more < buffer->capacity - buffer->size))
        return buffer->data + buffer->size;
    return buffer_grow(buffer, more);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    char *end = buffer_reserve(buffer, size);
    if (LIKELY(end && size)) {
        memcpy(end, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_append_char(struct buffer *buffer, char c)
{
    buffer_append(buffer, &c, 1);
}

/* Appends the lowest `width` bytes of `value`, little-endian. `width` is at most 8. */
static inline void buffer_append_le(struct buffer *buffer, uint64_t value, size_t width)
{
    buffer_append(buffer, &value, width);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF(2, 0);

/* The content with a NUL after it; "" if memory ran out. Borrowed until the next change. */
const char *buffer_text(struct buffer *buffer);

/* Makes room for at least `needed` items of `item_size` in the malloc'd array that `array` points
 * to. New room is zeroed. False: out of memory, and the array is unchanged. */
bool array_reserve(void *array, size_t *capacity, size_t needed, size_t item_size);
