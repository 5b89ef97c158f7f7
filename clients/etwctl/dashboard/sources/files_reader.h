/* Reads the dashboard's files once, on a thread of its own, into a source for each machine. A
 * machine is one boot, since times and ids mean nothing from one to another. Any thread. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/dashboard/sources/viewed_source.h"
#include "daemon/engine/export/json.h"

#define MACHINES_MAX 256

struct files_reader;

/* Opens the files, and fails if one is not a trace. */
struct files_reader *files_reader_open(const char *const *paths, size_t count,
                                       const etwd_options *options, struct time_window window,
                                       struct error *err);
void files_reader_close(struct files_reader *reader); /* accepts NULL */

/* Until the first files_reader_find. */
const struct trace_files *files_reader_files(const struct files_reader *reader);

/* Finds "machine:1" or a later one, which the caller drops. The first call starts the reading. The
 * files' headers tell of most machines, but a recording that merges several tells only when it is
 * read: until then the error is UNAVAILABLE. */
struct viewed_source *files_reader_find(struct files_reader *reader, const char *name,
                                        struct error *err);

/* Adds an object to the open list for each machine, with its `name` and its first `files`. */
void files_reader_write(struct files_reader *reader, struct json *json);
