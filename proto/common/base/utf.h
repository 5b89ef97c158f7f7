/* Unicode conversion and validation, and ASCII case helpers. Text inside etwd is always well-formed
 * UTF-8, and these functions convert outside text to that. */
#pragma once
#include "proto/common/base/arena.h"
#include "proto/common/base/buffer.h"

#define UTF_REPLACEMENT 0xFFFDU
#define UTF8_MAX_GROWTH 3 /* bytes out for each byte or UTF-16 unit in */

/* Both write at most UTF8_MAX_GROWTH bytes for each input unit or byte, replace ill-formed input
 * with U+FFFD, and return the size written. `units` is little-endian and need not be aligned. */
size_t utf8_from_utf16(char *out, const void *units, size_t unit_count);
size_t utf8_from_bytes(char *out, const void *bytes, size_t size);

/* The count of UTF-16 units before the first NUL, or `unit_count` if there is none. */
size_t utf16_length(const uint8_t *units, size_t unit_count);

/* Decodes the character at `*text`, which is before `end`, and steps over it. */
uint32_t utf8_next(const char **text, const char *end);
size_t utf8_put(char out[4], uint32_t character);

/* The size of the longest well-formed prefix. */
size_t utf8_valid_size(const char *text, size_t size);
/* The largest size within `limit` that does not split a character. */
size_t utf8_cut(const char *text, size_t size, size_t limit);

/* Appends a text file's content as UTF-8, with no byte-order mark. It accepts UTF-8, and UTF-16 in
 * either byte order with or without a mark. Anything else is read as Windows-1252. */
void utf8_append_file_text(struct buffer *out, const void *bytes, size_t size);

/* Appends well-formed UTF-8 as little-endian UTF-16, with a NUL after it. */
void utf16_append_text(struct buffer *out, const char *text);

/* Appends text with control characters and direction overrides escaped, as `\n`, `\x1b` or
 * `\u202e`, so that it cannot send commands to a terminal or fake a log line. */
void utf8_append_printable(struct buffer *out, const char *text, size_t size);

/* These three fold the case of ASCII letters only, in any locale. */
static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}
bool ascii_equal(const char *a, const char *b);
bool ascii_starts_with(const char *text, const char *prefix);

int hex_digit_value(char c); /* -1 if `c` is not a hex digit */

/* A well-formed copy of `size` bytes, with a NUL after it. NULL: out of memory. */
char *arena_utf8(struct arena *arena, const void *bytes, size_t size);
