#include "daemon/engine/tdh/tdh_lookup.h"

const struct layout *tdh_look_up(void *context, const struct record *record, struct arena *scratch)
{
    (void)context, (void)record, (void)scratch;
    return NULL;
}

void tdh_fetch_schema(const struct record *record, struct arena *scratch, tdh_schema_taker *take,
                      void *context)
{
    (void)record, (void)scratch, (void)take, (void)context;
}
