#include "clients/etwctl/terminal/console.h"

#include "daemon/engine/export/display.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/file.h"
#include "proto/common/os/log.h"
#include "proto/common/os/system.h"

#include <stdio.h>

static bool uses_log; /* a process has one console */

void console_use_log(void)
{
    uses_log = true;
}

bool console_has_colour(enum standard_stream stream)
{
    struct buffer value = {0};
    bool is_refused = system_environment("NO_COLOR", &value);
    buffer_release(&value);
    return !is_refused && terminal_stream_kind(stream) == STREAM_TERMINAL;
}

bool console_print(struct buffer *text, struct error *err)
{
    if (uses_log) {
        const char *line = buffer_text(text);
        log_write(LOG_INFO, "%.*s", (int)strcspn(line, "\n"), line);
        buffer_release(text);
        return true;
    }
    struct file *file = file_standard_output(err);
    bool ok = file &&
              (text->failed ? fail_no_memory(err) : file_write(file, text->data, text->size, err));
    file_close(file);
    buffer_release(text);
    return ok;
}

static void say(enum style style, const char *kind, const char *message, const char *line_ends)
{
    if (uses_log) {
        log_write(style == STYLE_RED      ? LOG_ERROR
                  : style == STYLE_YELLOW ? LOG_WARNING
                                          : LOG_INFO,
                  "%s", message);
        return;
    }
    bool colour = console_has_colour(STANDARD_ERROR);
    struct buffer text = {0};
    buffer_printf(&text, "etwctl: %s%s:%s ", colour ? style_code(style) : "", kind,
                  colour ? style_code(STYLE_PLAIN) : "");
    while (*message) {
        size_t size = strcspn(message, line_ends);
        utf8_append_printable(&text, message, size);
        message += size + (message[size] != '\0');
        buffer_append_text(&text, *message ? "\n  " : "");
    }
    buffer_append_char(&text, '\n');
    const char *line = buffer_text(&text);
    fputs(*line ? line : "etwctl: error: out of memory\n", stderr);
    fflush(stderr);
    buffer_release(&text);
}

void console_note(const char *message)
{
    say(STYLE_PLAIN, "note", message, "");
}

void console_note_lines(const char *message)
{
    say(STYLE_PLAIN, "note", message, "\n");
}

void console_warn(const char *message)
{
    say(STYLE_YELLOW, "warning", message, "");
}

void console_error(const char *message)
{
    say(STYLE_RED, "error", message, "\n");
}

bool fail_from_libetwd(struct error *err, int status, const char *message)
{
    const char *name = status_name((enum status)status);
    /* These two are about the request, and scripts and people look for them by name. */
    bool is_named = status == STATUS_PERMISSION_DENIED || status == STATUS_NOT_FOUND;
    if (is_named && !strstr(message, name))
        return fail(err, (enum status)status, "%s (%s)", message, name);
    return fail(err, status == STATUS_CANCELLED ? STATUS_ABORTED : (enum status)status, "%s",
                message);
}
