#include "daemon/server/outputs/etl_draft.h"

#include "daemon/engine/cut/context.h"
#include "daemon/engine/cut/last_switches.h"
#include "daemon/engine/etl/switches.h"
#include "daemon/server/outputs/record_supply.h"
#include "proto/common/os/clock.h"

#include <stdlib.h>

/* How long before the snapshot a request may have begun, and how long after it a stack may come. */
#define MARGIN_NS (60 * NS_PER_S)
#define RECORDS_PER_WRITE 65536
#define FLUSH_NS NS_PER_S /* a crash loses at most the records of this long */

struct etl_draft {
    const struct session_spec *spec;
    struct history *history;
    struct record_supply *supply;
    struct playback_range range;
    struct timebase base; /* the session's, when the draft was created */
    bool lacks_context;
    atomic_int_fast64_t stop_ns; /* where the session stopped; or NEVER_NS */

    int64_t asked_ticks;             /* the snapshot's start, which may have been evicted */
    int64_t from_ticks, until_ticks; /* inclusive */
    int64_t margin_ticks;
    bool is_last; /* the session has reached the end */
    int64_t reached_ticks;
    int64_t flush_ns;
    char coverage[COVERAGE_TEXT_BYTES];
    struct etl_writer *writer;
    struct context_finder finder;
    struct last_switches earlier_switches;
    bool has_later_switch[ETL_MAX_PROCESSORS];
};

static int64_t ticks_at(const struct timebase *base, int64_t time_ns)
{
    return timebase_ticks_at(base, ticks_add(base->utc_ns, ticks_minus(time_ns, base->now_ns)));
}

static void find_start(struct etl_draft *draft, const struct history_extent *extent,
                       struct raw_history *raw)
{
    const struct timebase *base = &draft->base;
    int64_t kept_ticks = ticks_at(base, extent->from_ns);
    if (raw) {
        struct raw_extent records = raw_history_extent(raw);
        kept_ticks = MAX(records.from_ticks, ticks_at(base, extent->start_ns));
        draft->lacks_context = records.has_lost_context;
    }
    int64_t asked_ns = draft->range.from_ns;
    draft->asked_ticks =
        asked_ns == INT64_MIN ? kept_ticks : ticks_at(base, MAX(asked_ns, extent->start_ns));
    draft->from_ticks = MAX(draft->asked_ticks, kept_ticks);
}

struct etl_draft *etl_draft_create(const struct draft_source *source,
                                   const struct playback_range *range, struct error *err)
{
    struct history_extent extent = history_extent(source->history);
    if (extent.is_empty) {
        fail(err, STATUS_FAILED_PRECONDITION, "session '%s' has not run, so its history is empty",
             source->spec->name);
        return NULL;
    }
    struct etl_draft *draft = calloc(1, sizeof *draft);
    if (draft)
        draft->supply = source->raw ? live_supply_create(source->raw)
                                    : replay_supply_create(source->spec->replay);
    if (!draft || !draft->supply) {
        free(draft);
        fail_no_memory(err);
        return NULL;
    }
    draft->spec = source->spec;
    draft->history = history_hold(source->history);
    draft->range = *range;
    draft->base = extent.timebase;
    draft->stop_ns = range->ends_with_history ? extent.until_ns : NEVER_NS;
    draft->until_ticks = ticks_add(ticks_at(&draft->base, ticks_add(range->until_ns, 1)), -1);
    draft->margin_ticks = ns_to_ticks(MARGIN_NS, draft->base.frequency);
    find_start(draft, &extent, source->raw);
    draft->reached_ticks = draft->from_ticks;
    return draft;
}

void etl_draft_destroy(struct etl_draft *draft)
{
    if (!draft)
        return;
    etl_writer_destroy(draft->writer);
    draft->supply->destroy(draft->supply);
    history_drop(draft->history);
    context_finder_release(&draft->finder);
    last_switches_release(&draft->earlier_switches);
    free(draft);
}

void etl_draft_stop(struct etl_draft *draft)
{
    int_fast64_t running = NEVER_NS;
    atomic_compare_exchange_strong(&draft->stop_ns, &running,
                                   history_extent(draft->history).until_ns);
}

/* Finds out how far the session has come, and at the end what the snapshot covers. */
static void follow_session(struct etl_draft *draft)
{
    struct history_extent extent = history_extent(draft->history);
    int64_t stop_ns = draft->stop_ns; /* a replay that starts again has been stopped first */
    int64_t reached_ticks = ticks_at(&draft->base, stop_ns == NEVER_NS ? extent.until_ns : stop_ns);
    draft->is_last = stop_ns != NEVER_NS || reached_ticks > draft->until_ticks;
    draft->reached_ticks = MAX(MIN(reached_ticks, draft->until_ticks), draft->from_ticks);
    if (!draft->is_last)
        return;
    draft->until_ticks = draft->reached_ticks;
    coverage_describe(draft->coverage, timebase_utc_ns(&draft->base, draft->from_ticks),
                      timebase_utc_ns(&draft->base, draft->until_ticks), draft->range.cause);
}

struct time_window etl_draft_window(const struct etl_draft *draft)
{
    return (struct time_window){timebase_utc_ns(&draft->base, draft->asked_ticks),
                                ticks_add(timebase_utc_ns(&draft->base, draft->until_ticks), 1)};
}

bool etl_draft_open(struct etl_draft *draft, struct file *file, struct error *err)
{
    struct etl_header header;
    if (!draft->supply->open(draft->supply, &draft->base, draft->asked_ticks, &header, err))
        return false;
    follow_session(draft);
    header.session = (char *)draft->spec->name;
    header.buffer_size = ETL_ANY_RECORD_BUFFER_BYTES;
    header.timebase = logfile_header_rebase(&draft->base, header.timebase.ticks);
    header.provenance.is_by_etwd = true;
    header.provenance.window = etl_draft_window(draft);
    logfile_header_set_coverage(&header, draft->coverage);
    draft->writer = etl_writer_create(file, &header, err);
    if (draft->writer && draft->asked_ticks < draft->from_ticks)
        etl_writer_add_gap(draft->writer, draft->from_ticks - 1);
    return draft->writer != NULL;
}

static bool is_wanted(struct etl_draft *draft, const struct record *record)
{
    bool is_before = record->ticks < draft->from_ticks;
    if (!is_before && record->ticks <= draft->until_ticks)
        return true;
    bool is_near = is_before
                       ? ticks_between(record->ticks, draft->from_ticks) <= draft->margin_ticks
                       : ticks_between(draft->until_ticks, record->ticks) <= draft->margin_ticks;
    if (record_is_switch(record)) {
        bool *has_later = &draft->has_later_switch[record->cpu % ETL_MAX_PROCESSORS];
        if (is_before)
            last_switches_put(&draft->earlier_switches, record->cpu, record->ticks,
                              record_stored_bytes(record), record->stored_size);
        return !is_before && !*has_later && (*has_later = true);
    }
    switch (context_finder_role(&draft->finder, record)) {
    case ROLE_NONE:
        return is_near && record_is_switch_batch(record);
    case ROLE_STACK:
        return is_near && !is_before;
    case ROLE_REQUEST:
        return is_near && is_before;
    case ROLE_OPEN_FILE:
        return is_before;
    default:
        return true;
    }
}

static void add_record(struct etl_draft *draft, const struct record *record)
{
    struct record_supplement *merger = draft->supply->merger;
    if (UNLIKELY(draft->earlier_switches.count) && record->ticks >= draft->from_ticks)
        last_switches_write_all(&draft->earlier_switches, draft->from_ticks - 1, draft->writer);
    if (merger)
        merger->add_before(merger, record, draft->writer);
    etl_writer_add(draft->writer, record->cpu, record->ticks, record_stored_bytes(record),
                   record->stored_size);
}

/* An earlier gap is in the draft too, since it ends the names that were known before it. */
static void add_gap(struct etl_draft *draft, const struct gap *gap)
{
    if (gap->from_ticks > draft->until_ticks)
        return;
    last_switches_release(&draft->earlier_switches);
    etl_writer_add_gap(draft->writer, gap->until_ticks);
    if (gap->until_ticks >= draft->from_ticks)
        etl_writer_count_loss(draft->writer, gap->events, gap->buffers);
}

enum draft_progress etl_draft_write(struct etl_draft *draft, struct error *err)
{
    struct record_supply *supply = draft->supply;
    if (!draft->is_last)
        follow_session(draft);
    enum raw_item item = RAW_RECORD;
    for (size_t i = 0; i < RECORDS_PER_WRITE && item != RAW_NOTHING; i++) {
        struct record record;
        struct gap gap;
        item = supply->next(supply, draft->reached_ticks, draft->is_last, &record, &gap);
        if (item == RAW_RECORD && is_wanted(draft, &record))
            add_record(draft, &record);
        else if (item == RAW_GAP)
            add_gap(draft, &gap);
    }
    if (item == RAW_NOTHING && clock_now_ns() >= draft->flush_ns) {
        etl_writer_flush(draft->writer);
        draft->flush_ns = clock_now_ns() + FLUSH_NS;
    }
    const struct error *failure =
        supply->failure ? supply->failure : etl_writer_failure(draft->writer);
    if (failure)
        *err = *failure;
    return failure               ? DRAFT_FAILED
           : item != RAW_NOTHING ? DRAFT_HAS_MORE
           : draft->is_last      ? DRAFT_IS_COMPLETE
                                 : DRAFT_WAITS;
}

bool etl_draft_finish(struct etl_draft *draft, struct error *err)
{
    return etl_writer_finish(draft->writer, etl_draft_window(draft).until_utc_ns, err);
}

uint64_t etl_draft_bytes(const struct etl_draft *draft)
{
    return draft->writer ? etl_writer_bytes(draft->writer) : 0;
}

const char *etl_draft_coverage(const struct etl_draft *draft)
{
    return draft->coverage;
}

bool etl_draft_lacks_context(const struct etl_draft *draft)
{
    return draft->lacks_context;
}
