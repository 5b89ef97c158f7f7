/* The dashboard's sources, by the names that the page's URL has: "machine:1" and on for its files,
 * "session:NAME" and "snapshot:NAME". Any thread. */
#pragma once
#include "clients/etwctl/dashboard/sources/files_reader.h"
#include "clients/etwctl/dashboard/sources/session_reader.h"

#define SNAPSHOT_PREFIX "snapshot:"

/* For each, a new one replaces the one that has gone unused the longest. */
#define SOURCES_MAX_SESSIONS 8
#define SOURCES_MAX_SNAPSHOTS 4
#define SESSION_KEPT_NS (600 * NS_PER_S) /* after the last page has left it */

struct source_list;

/* `options` are those of its sessions. It borrows `files`, which is NULL in a dashboard of the
 * daemon. NULL: out of memory. */
struct source_list *source_list_create(const etwd_options *options, struct files_reader *files);
void source_list_destroy(struct source_list *list); /* accepts NULL */

/* Makes the source "snapshot:NAME", in place of any of that name. `trace` must end by itself: it
 * has begun on a fetched file, or with the option `snapshot`, and has selected nothing. The option
 * `state` gives its threads their names. This reads it to its end and ends it, even on failure, so
 * a file may be deleted afterwards. */
bool source_list_add_snapshot(struct source_list *list, const char *name, etwd_trace *trace,
                              struct error *err);

/* The caller drops the result. With `demand`, a session that is not a source yet becomes one. */
struct viewed_source *source_list_find(struct source_list *list, const char *name,
                                       const struct session_demand *demand, struct error *err);

/* Writes a list of the machines and the snapshots, each with its `name`. */
void source_list_write(struct source_list *list, struct json *json, const char *name);

void source_list_sweep(struct source_list *list); /* frees the sessions that are no longer kept */
