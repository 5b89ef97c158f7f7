#include "daemon/engine/export/display.h"

#include "proto/common/base/utf.h"

const char *style_code(enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\x1b[0m",        [STYLE_FAINT] = "\x1b[0;2m",
        [STYLE_BOLD] = "\x1b[0;1m",       [STYLE_RED] = "\x1b[0;31m",
        [STYLE_GREEN] = "\x1b[0;32m",     [STYLE_YELLOW] = "\x1b[0;33m",
        [STYLE_MAGENTA] = "\x1b[0;35m",   [STYLE_CYAN] = "\x1b[0;36m",
        [STYLE_ALERT] = "\x1b[0;1;7;31m",
    };
    return codes[style];
}

/* Covers only the main Unicode blocks. wcwidth depends on the locale, and Windows lacks it. */
static size_t character_width(uint32_t c)
{
    static const struct {
        uint32_t first, last, width;
    } blocks[] = {
        {0x0300, 0x036f, 0}, {0x1100, 0x115f, 2},   {0x200b, 0x200d, 0},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xff01, 0xff60, 2},
        {0xffe0, 0xffe6, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < COUNT(blocks) && c >= blocks[i].first; i++)
        if (c <= blocks[i].last)
            return blocks[i].width;
    return 1;
}

size_t display_width(const char *text, size_t size)
{
    size_t width = 0;
    for (const char *end = size ? text + size : text; text < end;)
        width += character_width(utf8_next(&text, end));
    return width;
}

void append_spaces(struct buffer *out, size_t count)
{
    char *end = buffer_reserve(out, count);
    if (end) {
        memset(end, ' ', count);
        out->size += count;
    }
}
