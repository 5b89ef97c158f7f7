/* The interface to the live event source: ETW on Windows, perf on Linux. Each OS has one
 * implementation. The server's sessions call it. */
#pragma once
#include "daemon/engine/attribution/pipeline.h"
#include "daemon/engine/source.h"
#include "daemon/live/enabled_set.h"

/* Gets a source's raw records and its gaps, in the order of its events and before their batch. */
struct record_tap {
    /* `processor_time` is as in an EVENT_HEADER. */
    void (*add)(struct record_tap *tap, const struct record *record, uint64_t processor_time);
    void (*add_gap)(struct record_tap *tap, const struct gap *gap);
};

struct live_options {
    const struct session_spec *spec; /* has a `trace`, and outlasts the source */
    const char *endpoint; /* daemons at different endpoints keep their OS sessions apart */
    struct schema_registry *registry;
    struct enabled_set enabled; /* what to enable at first */
    /* A callback that makes the session call `read` and `is_settled` soon. Any thread may call it
     * until the source is destroyed. */
    void (*wake)(void *context);
    void *context;
    struct record_tap *tap; /* or NULL. Only ETW has raw records */
};

/* Returns once `options->enabled` has taken effect. The source has `set_enabled`, `is_settled` and
 * `finish`. When the OS ends the session, `read` returns SOURCE_FAILED; the session then reports
 * the gap and opens another source, with back-off. Error messages say what to do. */
struct source *live_open(const struct live_options *options, struct error *err);

/* Makes the OS start at boot just those sessions that have `boot: true`, and logs what fails. Call
 * it before live_clean_up, and after each reload. It looks up provider names in the OS. */
void live_sync_boot(const char *endpoint, const struct config *config,
                    struct schema_registry *registry);

/* Called once, before any session starts, by the only daemon at `endpoint`. It removes what an
 * earlier daemon at that endpoint left running, and nothing else. It spares a session that the OS
 * started at boot, if live_sync_boot found it to be as configured. */
void live_clean_up(const char *endpoint);

/* What an .etl of this machine's records needs in order to be read on another. NULL: out of memory,
 * or the source has no raw records. */
struct record_supplement *live_create_merger(void);
/* Whether the session would run here, on a source that has no raw records. A session that needs
 * ETW is taken to be meant for Windows. */
bool live_lacks_raw_records(const struct session_spec *spec);

/* The GUID of a provider that is installed on this machine. It can take a while. */
bool live_find_provider(const char *name, struct guid *guid);

const char *live_kind_name(void); /* "etw" or "perf" */
