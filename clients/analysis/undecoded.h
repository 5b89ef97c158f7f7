/* Counts the events that are not decoded, by the reason. A zeroed struct is empty. */
#pragma once
#include "clients/analysis/parts.h"
#include "clients/c/reading.h"

#define UNDECODED_MAX_PROVIDERS 3 /* that are named: the first to come */

struct undecoded {
    uint64_t without_schema; /* a provider's, which a manifest or a .tmf file could describe */
    uint64_t of_kernel;      /* whose layout is not in etwd's tables */
    uint64_t truncated;
    char providers[UNDECODED_MAX_PROVIDERS][REPORT_NAME_BYTES];
    size_t provider_count;
    bool has_more_providers;
};

void undecoded_add(struct undecoded *undecoded, const struct event_span *span,
                   struct time_window window);

/* Each appends a sentence, or nothing: on the events without a schema; and on the others. */
void undecoded_describe_unknown(struct buffer *out, const struct undecoded *undecoded);
void undecoded_describe_rest(struct buffer *out, const struct undecoded *undecoded);
