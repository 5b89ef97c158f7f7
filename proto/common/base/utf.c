#include "proto/common/base/utf.h"

size_t utf8_put(char out[4], uint32_t character)
{
    if (character < 0x80) {
        out[0] = (char)character;
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3F));
    out[0] = (char)(0xFF00U >> size | character);
    return size;
}

uint32_t utf8_next(const char **text, const char *end)
{
    uint8_t first = (uint8_t)*(*text)++;
    if (first < 0x80)
        return first;
    if (first < 0xC2 || first > 0xF4)
        return UTF_REPLACEMENT;

    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    uint8_t high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    int more = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
    uint32_t character = first & (0x3FU >> more);
    for (; more > 0; more--, low = 0x80, high = 0xBF) {
        if (*text == end || (uint8_t)**text < low || (uint8_t)**text > high)
            return UTF_REPLACEMENT;
        character = character << 6 | ((uint8_t)*(*text)++ & 0x3FU);
    }
    return character;
}

static uint32_t unit_at(const uint8_t *units, size_t i, bool big_endian)
{
    return (uint32_t)units[2 * i + big_endian] | (uint32_t)units[2 * i + !big_endian] << 8;
}

static inline size_t from_utf16(char *out, const uint8_t *units, size_t count, bool big_endian)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = unit_at(units, i, big_endian);
        if (LIKELY(character < 0x80)) {
            out[size++] = (char)character;
            continue;
        }
        if (character >> 10 == 0x36 && i + 1 < count &&
            unit_at(units, i + 1, big_endian) >> 10 == 0x37)
            character =
                0x10000 + ((character & 0x3FF) << 10 | (unit_at(units, ++i, big_endian) & 0x3FF));
        else if (character >> 11 == 0x1B)
            character = UTF_REPLACEMENT;
        size += utf8_put(out + size, character);
    }
    return size;
}

size_t utf8_from_utf16(char *out, const void *units, size_t unit_count)
{
    return from_utf16(out, units, unit_count, false);
}

size_t utf8_from_bytes(char *out, const void *bytes, size_t size)
{
    size_t written = 0;
    for (const char *next = bytes, *end = size ? next + size : next; next < end;)
        if (LIKELY((uint8_t)*next < 0x80))
            out[written++] = *next++;
        else
            written += utf8_put(out + written, utf8_next(&next, end));
    return written;
}

size_t utf8_valid_size(const char *text, size_t size)
{
    size_t valid = 0;
    while (valid < size) {
        uint64_t eight = 0x80;
        if (size - valid >= sizeof eight)
            memcpy(&eight, text + valid, sizeof eight);
        if (!(eight & UINT64_C(0x8080808080808080))) {
            valid += sizeof eight;
            continue;
        }
        const char *start = text + valid;
        const char *next = start;
        if (utf8_next(&next, text + size) == UTF_REPLACEMENT &&
            (next - start != 3 || (uint8_t)*start != 0xEF))
            break;
        valid += (size_t)(next - start);
    }
    return valid;
}

size_t utf8_cut(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    while (limit > 0 && ((uint8_t)text[limit] & 0xC0) == 0x80)
        limit--;
    return limit;
}

static size_t from_windows_1252(char *out, const uint8_t *bytes, size_t size)
{
    static const uint16_t from_0x80[32] = {
        0x20AC, 0xFFFD, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
        0x2039, 0x0152, 0xFFFD, 0x017D, 0xFFFD, 0xFFFD, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0xFFFD, 0x017E, 0x0178,
    };
    size_t written = 0;
    for (size_t i = 0; i < size; i++)
        written +=
            utf8_put(out + written, bytes[i] >> 5 == 4 ? from_0x80[bytes[i] & 31] : bytes[i]);
    return written;
}

/* Looks at four units at a time. */
size_t utf16_length(const uint8_t *units, size_t unit_count)
{
    const uint64_t ones = UINT64_C(0x0001000100010001);
    size_t count = 0;
    for (uint64_t four; unit_count - count >= 4; count += 4) {
        memcpy(&four, units + 2 * count, sizeof four);
        uint64_t nuls = (four - ones) & ~four & ones << 15;
        if (nuls)
            return count + (size_t)__builtin_ctzll(nuls) / 16;
    }
    while (count < unit_count && (units[2 * count] | units[2 * count + 1]))
        count++;
    return count;
}

void utf8_append_file_text(struct buffer *out, const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    char *end = buffer_reserve(out, size * UTF8_MAX_GROWTH);
    if (!end || !size)
        return;

    uint32_t first = size >= 2 ? unit_at(in, 0, false) : 0;
    bool has_mark = first == 0xFEFF || first == 0xFFFE;
    if (has_mark || (size >= 2 && !in[0] != !in[1])) {
        size_t skip = has_mark ? 2 : 0;
        out->size += from_utf16(end, in + skip, (size - skip) / 2, first == 0xFFFE || !in[0]);
    } else if (size >= 3 && memcmp(in, "\xEF\xBB\xBF", 3) == 0) {
        out->size += utf8_from_bytes(end, in + 3, size - 3);
    } else if (utf8_valid_size(bytes, size) == size) {
        buffer_append(out, bytes, size);
    } else {
        out->size += from_windows_1252(end, in, size);
    }
}

static bool is_layout_control(uint32_t c)
{
    return c == 0x061C || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

void utf8_append_printable(struct buffer *out, const char *text, size_t size)
{
    for (const char *end = size ? text + size : text; text < end;) {
        char bytes[4];
        uint32_t c = utf8_next(&text, end);
        if (c == '\n' || c == '\r' || c == '\t')
            buffer_append_text(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else if (c < 0x20 || (c >= 0x7F && c < 0xA0))
            buffer_printf(out, "\\x%02x", (unsigned)c);
        else if (is_layout_control(c))
            buffer_printf(out, "\\u%04x", (unsigned)c);
        else
            buffer_append(out, bytes, utf8_put(bytes, c));
    }
}

bool ascii_starts_with(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (ascii_lower(*text) != ascii_lower(*prefix))
            return false;
    return true;
}

bool ascii_equal(const char *a, const char *b)
{
    return ascii_starts_with(a, b) && !a[strlen(b)];
}

int hex_digit_value(char c)
{
    c = ascii_lower(c);
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

char *arena_utf8(struct arena *arena, const void *bytes, size_t size)
{
    if (utf8_valid_size(bytes, size) == size)
        return arena_copy(arena, bytes, size);
    char *text = arena_alloc(arena, size * UTF8_MAX_GROWTH + 1);
    if (text)
        text[utf8_from_bytes(text, bytes, size)] = '\0';
    return text;
}

void utf16_append_text(struct buffer *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = utf8_next(&text, end);
        if (character > 0xFFFF) {
            buffer_append_le(out, 0xD800 + ((character - 0x10000) >> 10), 2);
            character = 0xDC00 + (character & 0x3FF);
        }
        buffer_append_le(out, character, 2);
    }
    buffer_append_le(out, 0, 2);
}
