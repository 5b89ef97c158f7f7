#include "clients/etwctl/dashboard/sources/source_list.h"

#include "proto/common/os/clock.h"

#include <stdio.h>

#define SESSION_PREFIX "session:"
#define SNAPSHOT_READ_TIMEOUT_MS 30000

struct listed_source {
    struct viewed_source *source;  /* NULL: the place is free */
    struct session_reader *reader; /* or NULL */
    int64_t used_ns;               /* for a session, until when it is wanted */
    char *coverage;                /* a snapshot's notice of its time and its cause; or NULL */
};

struct source_list {
    etwd_options options;
    struct files_reader *files; /* or NULL */
    struct mutex mutex;
    struct listed_source sessions[SOURCES_MAX_SESSIONS], snapshots[SOURCES_MAX_SNAPSHOTS];
};

/* Not with the mutex, since a reader may be waiting for the daemon. */
static void release(struct listed_source listed)
{
    session_reader_destroy(listed.reader);
    viewed_source_drop(listed.source);
    free(listed.coverage);
}

struct source_list *source_list_create(const etwd_options *options, struct files_reader *files)
{
    struct source_list *list = calloc(1, sizeof *list);
    if (list)
        *list = (struct source_list){*options, files};
    return list;
}

void source_list_destroy(struct source_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < COUNT(list->sessions); i++)
        release(list->sessions[i]);
    for (size_t i = 0; i < COUNT(list->snapshots); i++)
        release(list->snapshots[i]);
    free(list);
}

static bool is_named(const struct listed_source *listed, const char *name)
{
    return listed->source && strcmp(listed->source->name, name) == 0;
}

/* The place that has that name, or else a free one, or else the one unused the longest. */
static struct listed_source *place_for(struct listed_source *places, size_t count, const char *name)
{
    struct listed_source *oldest = places;
    for (size_t i = 0; i < count; i++) {
        if (is_named(&places[i], name))
            return &places[i];
        oldest = places[i].used_ns < oldest->used_ns ? &places[i] : oldest;
    }
    return oldest;
}

static bool check_name(const char *name, struct error *err)
{
    return strlen(name) < SOURCE_NAME_BYTES - sizeof SNAPSHOT_PREFIX ||
           fail(err, STATUS_INVALID_ARGUMENT, "the source's name is too long");
}

/* ---- Snapshots ---- */

static bool read_snapshot(struct listed_source *listed, etwd_trace *trace, struct error *err)
{
    struct viewed_source *source = listed->source;
    viewed_source_add_trace(source, trace);
    etwd_add_named(trace, "*", NULL);
    struct event_span span;
    int got;
    while ((got = trace_read_span(trace, &span, SNAPSHOT_READ_TIMEOUT_MS)) > 0) {
        viewed_source_add(source, &span);
        if (span.coverage && !listed->coverage && !(listed->coverage = strdup(span.coverage)))
            return fail_no_memory(err);
    }
    viewed_source_publish(source, INT64_MIN);
    viewed_source_set_state(source, false, NULL);
    return got ? trace_check(trace, err)
               : fail(err, STATUS_DEADLINE_EXCEEDED, "the snapshot stopped coming");
}

bool source_list_add_snapshot(struct source_list *list, const char *name, etwd_trace *trace,
                              struct error *err)
{
    char whole[SOURCE_NAME_BYTES];
    snprintf(whole, sizeof whole, SNAPSHOT_PREFIX "%s", name);
    struct listed_source listed = {viewed_source_create(whole, false, ALL_TIME)};
    bool ok = (listed.source || fail_no_memory(err)) && check_name(name, err) &&
              read_snapshot(&listed, trace, err);
    etwd_end(trace);
    if (ok) {
        mutex_lock(&list->mutex);
        struct listed_source *place = place_for(list->snapshots, COUNT(list->snapshots), whole);
        struct listed_source old = *place;
        *place = listed;
        place->used_ns = clock_now_ns();
        listed = old;
        mutex_unlock(&list->mutex);
    }
    release(listed);
    return ok;
}

static struct listed_source *find_snapshot(struct source_list *list, const char *name,
                                           struct error *err)
{
    struct listed_source *listed = place_for(list->snapshots, COUNT(list->snapshots), name);
    if (is_named(listed, name)) {
        listed->used_ns = clock_now_ns();
        return listed;
    }
    error_set(err, STATUS_NOT_FOUND,
              "this dashboard has no source '%s'; it keeps a snapshot only while it runs, and only "
              "the last %d",
              name, SOURCES_MAX_SNAPSHOTS);
    return NULL;
}

/* ---- Sessions ---- */

static bool open_session(struct source_list *list, struct listed_source *place, const char *name,
                         struct error *err)
{
    *place = (struct listed_source){viewed_source_create(name, true, ALL_TIME)};
    if (!place->source)
        return fail_no_memory(err);
    place->reader =
        session_reader_create(place->source, name + strlen(SESSION_PREFIX), &list->options, err);
    if (place->reader)
        return true;
    viewed_source_drop(place->source);
    place->source = NULL;
    return false;
}

/* `replaced` gets the source that has made way. */
static struct listed_source *find_session(struct source_list *list, const char *name,
                                          const struct session_demand *demand,
                                          struct listed_source *replaced, struct error *err)
{
    struct listed_source *listed = place_for(list->sessions, COUNT(list->sessions), name);
    bool ok = is_named(listed, name);
    if (!ok && !demand) {
        error_set(err, STATUS_NOT_FOUND, "no page has opened the source '%s'", name);
    } else if (!ok && listed->used_ns > clock_now_ns()) {
        error_set(err, STATUS_RESOURCE_EXHAUSTED,
                  "this dashboard shows %d sessions, which is its limit; close a tab",
                  SOURCES_MAX_SESSIONS);
    } else if (!ok) {
        *replaced = *listed;
        ok = open_session(list, listed, name, err);
    }
    if (ok && demand) {
        listed->used_ns = MAX(listed->used_ns, demand->until_ns);
        session_reader_demand(listed->reader, demand);
    }
    return ok ? listed : NULL;
}

void source_list_sweep(struct source_list *list)
{
    for (size_t i = 0; i < COUNT(list->sessions); i++) {
        struct listed_source old = {0};
        mutex_lock(&list->mutex);
        if (list->sessions[i].used_ns < clock_now_ns() - SESSION_KEPT_NS) {
            old = list->sessions[i];
            list->sessions[i] = (struct listed_source){0};
        }
        mutex_unlock(&list->mutex);
        release(old);
    }
}

/* ---- All kinds ---- */

struct viewed_source *source_list_find(struct source_list *list, const char *name,
                                       const struct session_demand *demand, struct error *err)
{
    if (!check_name(name, err))
        return NULL;
    if (list->files)
        return files_reader_find(list->files, name, err);
    struct listed_source replaced = {0};
    mutex_lock(&list->mutex);
    struct listed_source *listed = strncmp(name, SESSION_PREFIX, strlen(SESSION_PREFIX)) == 0
                                       ? find_session(list, name, demand, &replaced, err)
                                       : find_snapshot(list, name, err);
    struct viewed_source *source = listed ? viewed_source_hold(listed->source) : NULL;
    mutex_unlock(&list->mutex);
    release(replaced);
    return source;
}

void source_list_write(struct source_list *list, struct json *json, const char *name)
{
    json_open(json, name, '[');
    if (list->files)
        files_reader_write(list->files, json);
    mutex_lock(&list->mutex);
    for (size_t i = 0; i < COUNT(list->snapshots); i++) {
        if (!list->snapshots[i].source)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "name", list->snapshots[i].source->name);
        if (list->snapshots[i].coverage)
            json_text(json, "coverage", list->snapshots[i].coverage);
        json_close(json, '}');
    }
    mutex_unlock(&list->mutex);
    json_close(json, ']');
}
