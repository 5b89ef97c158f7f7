/* Stores the schemas that are embedded in a trace as special records: EventSource manifests, and
 * the TDH descriptions that merging adds. A schema is dropped if it is damaged, exceeds a limit or
 * does not fit in memory, and its events then stay undecoded. A zeroed struct is empty. */
#pragma once
#include "daemon/engine/decode/chunks.h"
#include "daemon/engine/schemas/schema_registry.h"
#include "proto/common/base/table.h"

/* The classic events in which merging adds schemas. */
#define METADATA_CLASS_GUID GUID_OF(0xbbccf6c1, 0x6cd1, 0x48c4, 0x80ff, 0x839482e37671)
#define OPCODE_EVENT_INFO 32
#define OPCODE_MAP_INFO 33

#define EMBEDDED_MAX_BYTES (48 * MIB)
#define EMBEDDED_MAX_BYTES_PER_PROVIDER (8 * MIB)
#define EMBEDDED_MAX_SENDERS 65536 /* processes whose own manifest is remembered */

struct embedded {
    struct arena arena;
    size_t bytes;
    struct table providers;
    struct table infos;
    struct table maps;
    struct table manifests; /* by provider and text */
    struct table senders;   /* a manifest_history for each provider and process */
    struct chunks chunks;
};

/* The embedded schemas seen so far that apply to one record. Equal origins give equal layouts, so
 * this is part of the decoder's cache key. */
struct schema_origin {
    const char *provider; /* its name, or NULL */
    const struct blob *info;
    size_t map_count;
    const struct schema_registry *manifest;
};

void embedded_release(struct embedded *embedded);
bool embedded_is_schema(const struct record *record); /* or a part of one */
void embedded_learn(struct embedded *embedded, const struct record *record);

struct schema_origin embedded_origin(const struct embedded *embedded, const struct record *record);
/* NULL if the origin has no layout for the record. It may live in `scratch`. */
const struct layout *embedded_layout(const struct embedded *embedded,
                                     const struct schema_origin *origin,
                                     const struct record *record, struct arena *scratch);

/* The layout of a record that itself carries a schema, or NULL. */
const struct layout *embedded_carrier_layout(const struct record *record);
