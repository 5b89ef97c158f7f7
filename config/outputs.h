/* The parsed settings of the files that a session writes: its `outputs` and `snapshots` keys. */
#pragma once
#include "config/config.h"
#include "proto/common/os/retention.h"

#define SESSION_MAX_OUTPUTS 8

/* The loader converts an OUTPUT_ETL output to the session's `etl` setting, so that format never
 * appears in a loaded session's outputs. Snapshots can have it. */
enum output_format { OUTPUT_ETWD, OUTPUT_JSON, OUTPUT_CSV, OUTPUT_ETL };

/* For each limit, 0 means no limit. */
struct output_spec {
    struct place place;
    struct placed_text folder; /* resolved */
    enum output_format format;
    struct place format_place; /* for snapshots */
    struct text_list events;   /* patterns; empty means all */
    struct placed_text where;  /* its text is NULL if there is none */
    uint64_t queue_bytes;
    uint64_t rotate_bytes;
    int64_t rotate_ns;
    struct retention keep;
    bool has_keep; /* false: `keep` holds the defaults */
};

static inline bool session_has_etl_snapshots(const struct session_spec *session)
{
    return session->snapshots && session->snapshots->format == OUTPUT_ETL;
}
