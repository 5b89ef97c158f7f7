/* Helpers for terminal output: ANSI styles, the column width of text, and counts with thousands
 * separators. */
#pragma once
#include "proto/common/base/buffer.h"
#include "proto/common/base/units.h"

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_BOLD,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_MAGENTA,
    STYLE_CYAN,
    STYLE_ALERT,
};

/* The escape sequence that replaces the current style. */
const char *style_code(enum style style);

/* The columns that printable text takes: two for East Asian characters, none for accents. */
size_t display_width(const char *text, size_t size);
void append_spaces(struct buffer *out, size_t count);
