/* etwctl's console output: results go to standard output, and warnings and errors to standard
 * error. */
#pragma once
#include "proto/common/base/buffer.h"
#include "proto/common/base/error.h"
#include "proto/common/os/terminal.h"

/* True on a terminal, unless NO_COLOR is set. */
bool console_has_colour(enum standard_stream stream);

/* For a service, which has no standard streams: from now on everything goes to log_write. Call it
 * before starting threads. */
void console_use_log(void);

/* Writes a whole result to standard output, and releases it. */
bool console_print(struct buffer *text, struct error *err);

/* Both escape control characters. An error may have several lines, and the rest are indented. */
void console_note(const char *message);
void console_note_lines(const char *message); /* like an error, it may have several */
void console_warn(const char *message);
void console_error(const char *message);

/* Fills `err` from a libetwd error, and returns false. CANCELLED becomes ABORTED, because etwctl
 * treats CANCELLED as a closed output pipe and exits 0. */
bool fail_from_libetwd(struct error *err, int status, const char *message);
