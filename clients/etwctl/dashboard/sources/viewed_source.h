/* One source as the page shows it: a session, a snapshot, or one machine's part of the dashboard's
 * files. One thread reads events into it, and the threads of all requests share it. */
#pragma once
#include "clients/analysis/extent.h"
#include "clients/analysis/missing.h"
#include "clients/etwctl/dashboard/sources/cpu_index.h"
#include "clients/etwctl/dashboard/sources/event_store.h"
#include "proto/common/os/thread.h"

#define SESSION_SOURCE_MAX_BYTES (128 * MIB) /* then its oldest events are dropped */
#define TRACE_SOURCE_MAX_BYTES (2 * GIB)     /* then the rest is left out */
#define SOURCE_NAME_BYTES 320

struct viewed_source {
    /* These never change. */
    char name[SOURCE_NAME_BYTES];
    uint64_t id; /* differs between two readings, whose rows are numbered differently */
    bool is_session;
    struct time_window window;

    atomic_size_t holders;
    atomic_int percent_read; /* of a trace */
    atomic_bool has_history; /* the daemon has given a session's */
    atomic_int_fast64_t
        shift_ns; /* how much later than the daemon's a session's latest times are */

    struct mutex mutex; /* guards the members below */
    struct event_store *store;
    struct cpu_index cpu;
    struct missing *missing;
    struct event_extent extent;
    int64_t kept_utc_ns, reached_utc_ns; /* of a session, from when and up to when; or INT64_MIN */
    uint64_t version;                    /* grows whenever there is more to show */
    bool is_reading;
    struct error failure; /* why the reading has stopped early; or STATUS_OK */
    int64_t outage_ns;    /* when the daemon went away, on clock_now_ns(); or 0 */
    struct error notice;  /* the latest of a session; only its message is used */
};

/* NULL: out of memory. */
struct viewed_source *viewed_source_create(const char *name, bool is_session,
                                           struct time_window window);
struct viewed_source *viewed_source_hold(struct viewed_source *source); /* returns it */
void viewed_source_drop(struct viewed_source *source);                  /* accepts NULL */

/* ---- For the thread that reads. Each takes the mutex. ---- */

/* Before the events of a file that it may have a part of, and of each subscription. */
void viewed_source_add_file(struct viewed_source *source, const struct trace_facts *facts);
void viewed_source_add_trace(struct viewed_source *source, struct etwd_trace *trace);
/* A source that runs out of room or memory keeps that as its `failure`, and takes nothing more. */
void viewed_source_add(struct viewed_source *source, const struct event_span *span);
/* Shows all that has been added. A session also gives the time up to which that is complete, and a
 * trace INT64_MIN. */
void viewed_source_publish(struct viewed_source *source, int64_t reached_utc_ns);
/* `failure` is NULL if all is well. */
void viewed_source_set_state(struct viewed_source *source, bool is_reading,
                             const struct error *failure);
void viewed_source_set_notice(struct viewed_source *source, const char *text);

/* ---- For requests ---- */

/* For these three, the caller has the mutex. */
void viewed_source_write_missing(struct viewed_source *source, struct json *json);
/* The time of the events that it keeps, which is empty if there are none. */
struct time_window viewed_source_extent(const struct viewed_source *source);
/* The time that charts show: that, and the start of an outage. */
struct time_window viewed_source_shown(const struct viewed_source *source);

/* It takes the mutex. The batch is left NULL if the chunk has been dropped. */
bool viewed_source_load(struct viewed_source *source, const struct chunk_summary *summary,
                        struct loaded_chunk *chunk, struct error *err);

static inline bool time_window_is_empty(struct time_window window)
{
    return window.from_utc_ns >= window.until_utc_ns;
}
