/* Where a snapshot as .etl gets its raw records: a live session's raw history, or the file that a
 * session replays. A replay therefore keeps no records in memory. One thread at a time. */
#pragma once
#include "config/config.h"
#include "daemon/engine/cut/cut_request.h"
#include "daemon/server/history/raw_history.h"

/* Each kind embeds this. */
struct record_supply {
    /* May block. It gets ready to give the records from `from_ticks` on, and the context before
     * them. It describes the machine in `header`, and sets `header->timebase.ticks` to a time that
     * no record is before. `base` is the session's timebase. */
    bool (*open)(struct record_supply *supply, const struct timebase *base, int64_t from_ticks,
                 struct etl_header *header, struct error *err);
    /* As raw_reader_next, for the records that the session has had by `reached_ticks`. With
     * `is_last`, it goes on with any that it has beyond that, since they may be context. */
    enum raw_item (*next)(struct record_supply *supply, int64_t reached_ticks, bool is_last,
                          struct record *record, struct gap *gap);
    void (*destroy)(struct record_supply *supply);
    struct record_supplement *merger; /* once it is open; or NULL */
    const struct error *failure;      /* of a read; or NULL */
};

/* Neither blocks, and each returns NULL if memory has run out. A live supply keeps the history from
 * evicting what it has now. */
struct record_supply *live_supply_create(struct raw_history *history);
struct record_supply *replay_supply_create(const struct replay_spec *replay);
