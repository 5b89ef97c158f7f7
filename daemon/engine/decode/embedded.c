#include "daemon/engine/decode/embedded.h"

#include "daemon/engine/decode/event_info.h"
#include "daemon/engine/decode/kernel/fields.h"
#include "daemon/engine/decode/manifest_history.h"

#include <stdlib.h>

#define ENTRY_OVERHEAD_BYTES 256
#define SCHEMA_REGISTRY_OVERHEAD_BYTES (4 * KIB)

static const struct guid metadata_class = METADATA_CLASS_GUID;

struct provider {
    const char *name;
    size_t bytes;
    size_t map_count;
    struct manifest_history manifests; /* of all processes */
};

struct embedded_manifest {
    struct schema_registry *registry; /* NULL if the text was not a manifest */
};

/* Entries are looked up by hash alone. The seed is an address, which a trace's author cannot know,
 * so collisions cannot be crafted. */
static uint64_t provider_key(const struct embedded *embedded, const struct guid *guid)
{
    return hash_bytes(guid, sizeof *guid, (uintptr_t)embedded);
}

static uint64_t info_key(uint64_t provider, bool is_classic, uint16_t id, uint16_t version)
{
    return provider + ((uint64_t)is_classic << 32 | (uint64_t)id << 16 | version);
}

static uint64_t map_key(uint64_t provider, const char *name)
{
    return hash_bytes(name, strlen(name), provider);
}

/* Charges `size` bytes to the provider, and returns it. NULL if that would exceed a limit. */
static struct provider *charge(struct embedded *embedded, uint64_t key, size_t size)
{
    size += ENTRY_OVERHEAD_BYTES;
    if (embedded->bytes + size > EMBEDDED_MAX_BYTES)
        return NULL;
    struct provider *provider = table_get(&embedded->providers, key);
    if (!provider) {
        provider = arena_array(&embedded->arena, 1, sizeof *provider);
        if (!provider || !table_put(&embedded->providers, key, provider))
            return NULL;
    }
    if (provider->bytes + size > EMBEDDED_MAX_BYTES_PER_PROVIDER)
        return NULL;
    provider->bytes += size;
    embedded->bytes += size;
    return provider;
}

/* Keeps only the first description for a key, so a second pass over the file changes nothing. */
static struct provider *keep_first(struct embedded *embedded, struct table *table,
                                   uint64_t of_provider, uint64_t key, struct reader bytes)
{
    struct provider *provider =
        table_get(table, key) ? NULL : charge(embedded, of_provider, bytes.left);
    struct blob *copy = provider ? blob_create(&embedded->arena, bytes.next, bytes.left) : NULL;
    return copy && table_put(table, key, copy) ? provider : NULL;
}

static void learn_info(struct embedded *embedded, struct reader info)
{
    struct event_info_subject subject;
    if (!event_info_identify(info, &subject))
        return;
    uint64_t key = provider_key(embedded, &subject.guid);
    struct provider *provider =
        keep_first(embedded, &embedded->infos, key,
                   info_key(key, subject.is_classic, subject.id, subject.version), info);
    if (provider && !provider->name)
        provider->name = event_info_provider(info, &embedded->arena);
}

/* The provider's GUID comes first, and the map's offsets count from after it. */
static void learn_map(struct embedded *embedded, struct reader in)
{
    struct guid guid = read_guid(&in);
    uint64_t key = provider_key(embedded, &guid);
    struct arena scratch = {0};
    const char *name = event_map_name(in, &scratch);
    struct provider *provider =
        name ? keep_first(embedded, &embedded->maps, key, map_key(key, name), in) : NULL;
    if (provider)
        provider->map_count++;
    arena_release(&scratch);
}

/* Each distinct manifest gets its own schema registry, which is used only for the provider that
 * sent it. So a manifest cannot redefine another provider's events. */
static struct embedded_manifest *load_manifest(struct embedded *embedded, uint64_t of_provider,
                                               const char *text, size_t size)
{
    uint64_t key = hash_bytes(text, size, of_provider);
    struct embedded_manifest *manifest = table_get(&embedded->manifests, key);
    if (manifest || !charge(embedded, of_provider, size + SCHEMA_REGISTRY_OVERHEAD_BYTES))
        return manifest;
    manifest = arena_array(&embedded->arena, 1, sizeof *manifest);
    if (!manifest || !table_put(&embedded->manifests, key, manifest))
        return NULL;
    struct schema_registry *registry = schema_registry_create();
    struct error err;
    if (registry &&
        schema_registry_add_manifest(registry, "EventSource manifest", text, size, &err))
        manifest->registry = registry;
    else
        schema_registry_drop(registry);
    return manifest;
}

static void forget_senders(struct embedded *embedded)
{
    for (size_t i = 0; i < embedded->senders.capacity; i++) {
        struct manifest_history *history = embedded->senders.slots[i].value;
        if (history)
            manifest_history_release(history);
        free(history);
    }
    table_release(&embedded->senders);
}

/* NULL: out of memory. */
static struct manifest_history *history_of_sender(struct embedded *embedded, uint64_t key)
{
    struct manifest_history *history = table_get(&embedded->senders, key);
    if (history)
        return history;
    if (embedded->senders.count >= EMBEDDED_MAX_SENDERS)
        forget_senders(embedded);
    history = calloc(1, sizeof *history);
    if (history && table_put(&embedded->senders, key, history))
        return history;
    free(history);
    return NULL;
}

static void learn_manifest(struct embedded *embedded, const struct record *record, const char *text,
                           size_t size)
{
    while (size && !text[size - 1])
        size--;
    uint64_t key = provider_key(embedded, &record->guid);
    struct embedded_manifest *manifest = size ? load_manifest(embedded, key, text, size) : NULL;
    struct provider *provider = table_get(&embedded->providers, key);
    if (!provider || !manifest || !manifest->registry)
        return;
    manifest_history_add(&provider->manifests, record->ticks, manifest->registry);
    if (!provider->name)
        provider->name = schema_registry_provider_name(manifest->registry, &record->guid);
    struct manifest_history *own = history_of_sender(embedded, key + record->pid);
    if (own)
        manifest_history_add(own, record->ticks, manifest->registry);
}

static bool is_metadata(const struct record *record, uint8_t opcode)
{
    return record->kind == RECORD_CLASSIC && record->opcode == opcode &&
           guid_equal(&record->guid, &metadata_class);
}

bool embedded_is_schema(const struct record *record)
{
    return is_metadata(record, OPCODE_EVENT_INFO) || is_metadata(record, OPCODE_MAP_INFO) ||
           record_is_manifest_chunk(record);
}

void embedded_learn(struct embedded *embedded, const struct record *record)
{
    struct reader payload = reader_over(record->payload, record->payload_size);
    if (is_metadata(record, OPCODE_EVENT_INFO)) {
        learn_info(embedded, payload);
    } else if (is_metadata(record, OPCODE_MAP_INFO)) {
        learn_map(embedded, payload);
    } else if (record_is_manifest_chunk(record)) {
        struct buffer text = {0};
        if (chunks_add(&embedded->chunks, record, &text))
            learn_manifest(embedded, record, text.data, text.size);
        buffer_release(&text);
    }
}

struct schema_origin embedded_origin(const struct embedded *embedded, const struct record *record)
{
    bool is_classic = record->kind == RECORD_CLASSIC;
    if (!embedded->providers.count || !(is_classic || record->kind == RECORD_EVENT))
        return (struct schema_origin){0};
    uint64_t key = provider_key(embedded, &record->guid);
    const struct provider *provider = table_get(&embedded->providers, key);
    if (!provider)
        return (struct schema_origin){0};
    struct schema_origin origin = {.provider = provider->name};
    origin.info = table_get(
        &embedded->infos,
        info_key(key, is_classic, is_classic ? record->opcode : record->id, record->version));
    origin.map_count = origin.info ? provider->map_count : 0;
    /* Two processes can run different builds of one EventSource. */
    const struct manifest_history *own = table_get(&embedded->senders, key + record->pid);
    origin.manifest = manifest_history_at(own ? own : &provider->manifests, record->ticks);
    return origin;
}

struct map_search {
    const struct embedded *embedded;
    uint64_t provider;
    struct arena *scratch;
    struct table parsed; /* by the address of the bytes */
};

#define MAP_SEARCH_MAX_BYTES (4 * MIB)

static const struct value_map *find_map(void *context, const char *name)
{
    struct map_search *search = context;
    const struct blob *bytes = table_get(&search->embedded->maps, map_key(search->provider, name));
    const struct value_map *map = table_get(&search->parsed, (uintptr_t)bytes);
    if (map || !bytes || search->scratch->bytes > MAP_SEARCH_MAX_BYTES)
        return map;
    map = event_map_parse(reader_over(bytes->data, bytes->size), search->scratch);
    return map && table_put(&search->parsed, (uintptr_t)bytes, (void *)map) ? map : NULL;
}

const struct layout *embedded_layout(const struct embedded *embedded,
                                     const struct schema_origin *origin,
                                     const struct record *record, struct arena *scratch)
{
    const struct layout *layout = NULL;
    if (origin->manifest && record->kind == RECORD_EVENT)
        layout = schema_registry_find(origin->manifest, record);
    if (layout || !origin->info)
        return layout;
    struct reader info = reader_over(origin->info->data, origin->info->size);
    struct reader start = info;
    struct guid provider = read_guid(&start);
    struct map_search search = {embedded, provider_key(embedded, &provider), scratch};
    layout = event_info_parse(info, find_map, &search, scratch);
    table_release(&search.parsed);
    return layout;
}

void embedded_release(struct embedded *embedded)
{
    for (size_t i = 0; i < embedded->manifests.capacity; i++) {
        const struct embedded_manifest *manifest = embedded->manifests.slots[i].value;
        if (manifest)
            schema_registry_drop(manifest->registry);
    }
    for (size_t i = 0; i < embedded->providers.capacity; i++) {
        struct provider *provider = embedded->providers.slots[i].value;
        if (provider)
            manifest_history_release(&provider->manifests);
    }
    table_release(&embedded->providers);
    table_release(&embedded->infos);
    table_release(&embedded->maps);
    table_release(&embedded->manifests);
    forget_senders(embedded);
    chunks_release(&embedded->chunks);
    arena_release(&embedded->arena);
}

// clang-format off
#define TEXT_AT(name) {#name, IN_UTF16_OFFSET}
#define MAP_TEXT_AT(name) {#name, IN_UTF16_OFFSET, .length = {EXTENT_FIXED, sizeof(struct guid)}}

static const struct layout chunk_layout = {NULL, "ManifestData", FIELDS(
    U8(Format), U8(MajorVersion), U8(MinorVersion), U8(Magic), U16(TotalChunks), U16(ChunkNumber),
    {"Text", IN_UNTERMINATED_ANSI})};
static const struct layout info_layout = {"TraceMetadata", "EventInfo", FIELDS(
    UUID(ProviderGuid), UUID(EventGuid), U16(Id), U8(Version), U8(Channel), U8(Level), U8(Opcode),
    U16(Task), HEX64(Keywords), U32(DecodingSource), TEXT_AT(ProviderName), TEXT_AT(LevelName),
    TEXT_AT(ChannelName), TEXT_AT(KeywordName), TEXT_AT(TaskName), TEXT_AT(OpcodeName),
    TEXT_AT(EventMessage))};
static const struct layout map_layout = {"TraceMetadata", "MapInfo", FIELDS(
    UUID(ProviderGuid), MAP_TEXT_AT(MapName), HEX32(Flags), U32(EntryCount), U32(ValueType),
    {"Entries", IN_STRUCT, .count = {EXTENT_FIELD, .field = "EntryCount"},
     MEMBERS(MAP_TEXT_AT(Name), U32(Value))})};
// clang-format on

const struct layout *embedded_carrier_layout(const struct record *record)
{
    if (record_is_manifest_chunk(record))
        return &chunk_layout;
    if (is_metadata(record, OPCODE_EVENT_INFO))
        return &info_layout;
    return is_metadata(record, OPCODE_MAP_INFO) ? &map_layout : NULL;
}
