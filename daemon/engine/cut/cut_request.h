/* What to keep of a trace, when it is written as an .etl. */
#pragma once
#include "daemon/engine/etl/etl_writer.h"
#include "daemon/engine/files/file_source.h"
#include "daemon/engine/files/name_check.h"
#include "daemon/engine/filter/selection.h"

/* Adds records of its own in front of those that are kept. */
struct record_supplement {
    void (*add_before)(struct record_supplement *supplement, const struct record *record,
                       struct etl_writer *writer);
    void (*destroy)(struct record_supplement *supplement);
};

/* The pointers may be NULL, and are borrowed. */
struct cut_request {
    struct time_window window;
    struct selection *selection; /* NULL selects every event */
    uint64_t max_events;         /* UINT64_MAX: no limit */
    unsigned omits;              /* what the selection leaves out, as bits of enum omitted */
    struct name_check *names;    /* is shown each schema */
    const char *coverage;        /* for a snapshot */
    struct record_supplement *supplement; /* only if everything is kept */
    /* Called every few thousand records. If it fails, so does the cut. */
    bool (*goes_on)(void *context, struct error *err);
    void *context;
};

#define CUT_EVERYTHING {ALL_TIME, .max_events = UINT64_MAX}

static inline bool cut_goes_on(const struct cut_request *request, struct error *err)
{
    return !request->goes_on || request->goes_on(request->context, err);
}
