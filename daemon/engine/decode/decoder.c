#include "daemon/engine/decode/decoder.h"

#include "daemon/engine/decode/describe.h"
#include "daemon/engine/decode/kernel/kernel.h"
#include "daemon/engine/decode/payload.h"
#include "daemon/engine/decode/providers/variants.h"

#include <errno.h>
#include <stdlib.h>

#define FAST_SLOT_BITS 10
/* Known kernel events up to this version are exempt from the cache's quotas, so that a flood of
 * other record types cannot keep out the events that attribution needs. */
#define RESERVED_MAX_VERSION 15

/* An entry of a direct-mapped cache that finds a kernel record's type without hashing its
 * identity. */
struct fast_slot {
    uint64_t key;
    const struct layout *given;
    const struct record_type *type;
};

struct decoder {
    struct catalog *catalog;
    struct describers describers;
    struct cache cache;
    bool defers_fields;
    struct event blank; /* copying it is faster than the instruction with which GCC clears one */
    struct fast_slot fast_slots[1 << FAST_SLOT_BITS];
};

struct decoder *decoder_create(struct schema_registry *registry)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    struct catalog *catalog = decoder ? catalog_create() : NULL;
    if (!catalog) {
        free(decoder);
        return NULL;
    }
    decoder->catalog = catalog;
    decoder->cache.arena = catalog_arena(catalog);
    decoder->describers.registry = registry ? schema_registry_hold(registry) : NULL;
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    cache_release(&decoder->cache);
    embedded_release(&decoder->describers.embedded);
    schema_registry_drop(decoder->describers.registry);
    catalog_drop(decoder->catalog);
    free(decoder);
}

struct catalog *decoder_catalog(struct decoder *decoder)
{
    return decoder->catalog;
}

void decoder_set_lookup(struct decoder *decoder, decoder_lookup *lookup, void *context)
{
    decoder->describers.lookup = lookup;
    decoder->describers.lookup_context = context;
}

void decoder_defer_fields(struct decoder *decoder)
{
    decoder->defers_fields = true;
}

const char *decoder_warning(const struct decoder *decoder)
{
    return decoder->describers.warning[0] ? decoder->describers.warning : NULL;
}

void decoder_learn(struct decoder *decoder, const struct record *record)
{
    if (record->kind != RECORD_KERNEL)
        embedded_learn(&decoder->describers.embedded, record);
}

bool decoder_learns_from(const struct record *record)
{
    return embedded_is_schema(record);
}

/* Builds the cache key. A kernel event gets the same key whether its header has a group or a
 * GUID. */
static void identify(const struct decoder *decoder, const struct record *record,
                     const struct extended *extended, struct record_type_key *key)
{
    *key = (struct record_type_key){.metadata = extended->tracelogging.next,
                                    .name = extended->provider_name.next};
    struct record_identity *identity = &key->identity;
    identity->given = record->layout;
    identity->version = record->version;
    identity->opcode = record->opcode;
    identity->pointer_size = record->pointer_size;
    int group = record_kernel_class(record);
    if (group >= 0) {
        identity->record_kind = RECORD_KERNEL;
        identity->counter_count = record->counter_count;
        identity->group = kernel_owning_class((uint8_t)group, record->opcode);
        identity->guid = kernel_class_guid(identity->group);
        return;
    }
    identity->record_kind = (uint8_t)record->kind;
    identity->guid = record->guid;
    identity->id = record->id;
    identity->level = record->level;
    identity->metadata_size = (uint16_t)extended->tracelogging.left;
    identity->name_size = (uint16_t)extended->provider_name.left;
    if (record->kind == RECORD_EVENT) {
        identity->keywords = record->keywords;
        identity->is_string = record->is_string;
        identity->variant = (uint8_t)builtin_variant_of(record);
    }
    if (!identity->metadata_size)
        identity->origin = embedded_origin(&decoder->describers.embedded, record);
}

static bool is_reserved(const struct record_identity *identity)
{
    uint16_t newest;
    bool is_for_attribution = false;
    if (identity->record_kind != RECORD_KERNEL || identity->version > RESERVED_MAX_VERSION)
        return false;
    kernel_newest_version(identity->group, identity->opcode, &newest, &is_for_attribution);
    return identity->given || is_for_attribution ||
           kernel_knows(identity->group, identity->opcode, identity->version);
}

static const struct record_type *add_type(struct decoder *decoder, const struct record *record,
                                          struct record_type_key key)
{
    errno = 0;
    bool is_pending;
    struct record_type *type =
        describe_record(&decoder->describers, record, &key, decoder->catalog, &is_pending);
    if (is_pending) {
        key.identity.skips_lookup = true;
        const struct record_type *placeholder = cache_find(&decoder->cache, &key);
        return placeholder ? placeholder : add_type(decoder, record, key);
    }
    if (type && !type->schema.is_decoded && errno == ENOMEM)
        return NULL; /* or the type would be cached forever as having no schema */
    if (type)
        type->can_wait = payload_can_wait(type);
    return type && cache_add(&decoder->cache, &key, type) ? type : NULL;
}

/* NULL: out of memory. */
static const struct record_type *find_type(struct decoder *decoder, const struct record *record,
                                           const struct record_type_key *key)
{
    struct cache *cache = &decoder->cache;
    const struct record_type *type = cache_find(cache, key);
    if (LIKELY(type))
        return type;
    if (is_reserved(&key->identity))
        return add_type(decoder, record, *key);

    struct schema_quota *quota = cache_quota(cache, &key->identity.guid);
    if (!quota && cache->quotas.count < CACHE_MAX_PROVIDERS)
        return NULL;
    if (quota && cache_has_room(cache, quota)) {
        size_t used_before = cache_used(cache);
        type = add_type(decoder, record, *key);
        if (cache_used(cache) != used_before)
            cache_charge(cache, quota, used_before);
        return type;
    }
    struct record_type **overflow = quota ? &quota->overflow : &cache->total.overflow;
    if (!*overflow)
        *overflow = describe_overflow(quota ? &key->identity.guid : NULL, decoder->catalog);
    return *overflow;
}

/* The parts of a provider's event that are not in its payload. */
static bool add_extras(const struct record *record, const struct extended *extended,
                       struct arena *arena, struct event *event)
{
    struct event_extras extras = {.activity = record->activity};
    if (!extended_apply(extended, arena, event, &extras))
        return false;
    if (!extras.user && !extras.start_key && !extras.container && guid_is_zero(&extras.activity) &&
        guid_is_zero(&extras.related_activity))
        return true;
    event->extras = arena_copy(arena, &extras, sizeof extras);
    return event->extras != NULL;
}

static struct reader payload_of(const struct record *record)
{
    return reader_over(record->payload, record->payload_size);
}

static inline size_t run_program(const struct record_type *type, const struct record *record,
                                 struct arena *arena, struct event *event)
{
    size_t counter_bytes = type->key.identity.counter_count * sizeof(uint64_t);
    if (LIKELY(!counter_bytes))
        return program_run(&type->program, record->payload, record->payload_size, arena, event);
    uint8_t *joined = arena_alloc(arena, counter_bytes + record->payload_size);
    if (!joined)
        return RUN_NO_MEMORY;
    memcpy(joined, record->counters, counter_bytes);
    if (record->payload_size)
        memcpy(joined + counter_bytes, record->payload, record->payload_size);
    return program_run(&type->program, joined, counter_bytes + record->payload_size, arena, event);
}

/* `unread` is what run_program returned, which counts the header's counters too. */
static bool finish_payload(const struct record_type *type, const struct record *record,
                           size_t unread, struct arena *arena, struct event *event)
{
    return unread != RUN_NO_MEMORY &&
           payload_keep_rest(type, payload_of(record), MIN(unread, record->payload_size), arena,
                             event);
}

/* The slow path. Fills `fast_slot`, unless it is NULL. Not inlined, so that the fast path does not
 * pay for its large stack frame. */
__attribute__((noinline)) static bool decode_by_identity(struct decoder *decoder,
                                                         const struct record *record,
                                                         const struct record_type **fast_slot,
                                                         struct arena *arena, struct event *event)
{
    decoder_learn(decoder, record);
    struct extended extended;
    struct record_type_key key;
    extended_parse(record, &extended);
    identify(decoder, record, &extended, &key);
    const struct record_type *type = find_type(decoder, record, &key);
    if (!type)
        return false;
    if (fast_slot && type->schema.is_decoded && !type->key.identity.skips_lookup)
        *fast_slot = type;
    event->schema = &type->schema;
    if (record->kind == RECORD_EVENT && !add_extras(record, &extended, arena, event))
        return false;
    if (decoder->defers_fields && type->can_wait && !fast_slot)
        return payload_defer(type, payload_of(record), arena, event);
    if (type->is_overflow && !overflow_run(type, &key.identity, arena, event))
        return false;
    size_t unread = type->is_overflow ? 0 : run_program(type, record, arena, event);
    return finish_payload(type, record, unread, arena, event);
}

bool decoder_decode(struct decoder *decoder, const struct record *record, struct arena *arena,
                    struct event *event)
{
    /* These are the lines for the events that come a few after this one. */
    PREFETCH_FOR_WRITE(event, 1024);
    PREFETCH_FOR_WRITE(event, 1024 + 64);
    PREFETCH_FOR_WRITE(arena->next, 1024);
    PREFETCH_FOR_WRITE(arena->next, 1024 + 64);
    *event = decoder->blank;
    event->ticks = record->ticks;
    event->pid = record->pid;
    event->tid = record->tid;
    event->cpu = record->cpu;
    int group = record_kernel_class(record);
    if (group < 0)
        return decode_by_identity(decoder, record, NULL, arena, event);

    uint64_t key = (uint64_t)record->counter_count << 40 | (uint64_t)record->pointer_size << 32 |
                   (uint64_t)record->version << 16 | (uint64_t)group << 8 | record->opcode;
    struct fast_slot *fast_slot =
        &decoder->fast_slots[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FAST_SLOT_BITS)];
    const struct record_type *type = fast_slot->type;
    if (UNLIKELY(!type || fast_slot->key != key || fast_slot->given != record->layout)) {
        *fast_slot = (struct fast_slot){key, record->layout};
        return decode_by_identity(decoder, record, &fast_slot->type, arena, event);
    }
    event->schema = &type->schema;
    size_t unread = run_program(type, record, arena, event);
    return LIKELY(!unread && !event->truncated) ||
           finish_payload(type, record, unread, arena, event);
}

bool decoder_visit_kernel_schemas(void (*visit)(void *context, const struct schema *schema),
                                  void *context)
{
    struct decoder *decoder = decoder_create(NULL);
    struct arena arena = {0};
    struct record record = {.kind = RECORD_KERNEL, .pointer_size = 8};
    bool ok = decoder != NULL;
    for (size_t i = 0; ok && kernel_event_at(i, &record.group, &record.opcode, &record.version);
         i++) {
        struct event event;
        ok = decoder_decode(decoder, &record, &arena, &event);
        if (ok)
            visit(context, event.schema);
    }
    arena_release(&arena);
    decoder_destroy(decoder);
    return ok;
}
