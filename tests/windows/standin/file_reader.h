/* Reads a finished .etl file for OpenTraceW and ProcessTrace. It goes by the SDK's structs, and is
 * stricter than etwd's reader: it stops at the first thing that Windows would not have written. */
#pragma once
#include "tests/windows/standin/entry.h"

/* Reads the whole file, and fills in what OpenTraceW does. */
ULONG file_reader_open(EVENT_TRACE_LOGFILEW *logfile, struct buffer *bytes);

/* Gives each record with its time as a FILETIME, buffer by buffer. */
ULONG file_reader_read(const TRACE_LOGFILE_HEADER *header, const struct buffer *bytes,
                       void (*take)(void *context, const struct record *record, int64_t filetime),
                       void *context);
