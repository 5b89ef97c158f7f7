#include "proto/wire/events_writer.h"

#include "proto/common/base/table.h"
#include "proto/wire/frame_ids.h"
#include "proto/wire/protobuf.h"
#include "proto/wire/table_entries.h"

#include <stdlib.h>

/* Table entries are deduplicated through direct-mapped caches. A collision only costs a duplicate
 * entry. The caches are never cleared: a hit counts only if the entry that it points to matches. */
#define ADDRESS_SLOT_BITS 12
#define TABLE_SLOT_BITS 9

/* A subject, a module or an origin that is in one of the message's tables. */
struct known_entry {
    uint64_t key;         /* a subject's two ids, a module's address or an origin's source */
    uint64_t fingerprint; /* a hash of the rest of the encoded entry */
    const void *object;   /* the last object that matched; valid only during `batch` */
    uint64_t batch;
};

struct entry_table {
    struct known_entry *entries;
    size_t count;
    size_t capacity;
    uint32_t slots[1 << TABLE_SLOT_BITS];
};

struct events_writer {
    struct buffer columns[ID_EVENTS_ADDRESSES + 1];         /* by field number */
    struct buffer durations, origin_changes, event_modules; /* the columns that most events skip */
    struct buffer messages; /* table entries, writers and requests, each with its field number */
    size_t event_count;
    size_t last_timed; /* the position of the last event that had a duration */
    size_t last_with_module;
    struct entry_table subjects, modules, origins;
    uint32_t address_slots[1 << ADDRESS_SLOT_BITS];
    uint64_t batch;
    int64_t last_ticks;
    const struct origin *last_origin; /* in this batch, or NULL */
    bool last_hid_paths;
    uint32_t origin_index;
    size_t other_bytes; /* the estimated size of structs and of the per-event columns */
};

struct events_writer *events_writer_create(void)
{
    return calloc(1, sizeof(struct events_writer));
}

void events_writer_destroy(struct events_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < COUNT(writer->columns); i++)
        buffer_release(&writer->columns[i]);
    buffer_release(&writer->durations);
    buffer_release(&writer->origin_changes);
    buffer_release(&writer->event_modules);
    buffer_release(&writer->messages);
    free(writer->origins.entries);
    free(writer->subjects.entries);
    free(writer->modules.entries);
    free(writer);
}

void events_writer_begin_batch(struct events_writer *writer)
{
    writer->batch++;
    writer->last_origin = NULL;
}

static inline size_t slot_of(uint64_t key, int bits)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

/* Fast path: returns the index of the cached entry for `object`, or -1 on a cache miss. */
static inline int64_t find_object(const struct events_writer *writer,
                                  const struct entry_table *table, uint64_t key, const void *object)
{
    uint32_t index = table->slots[slot_of(key, TABLE_SLOT_BITS)];
    if (UNLIKELY(index >= table->count))
        return -1;
    const struct known_entry *entry = &table->entries[index];
    bool is_same = entry->key == key && entry->object == object && entry->batch == writer->batch;
    return LIKELY(is_same) ? (int64_t)index : -1;
}

/* Finds an entry with the same content, or adds one. True: it is new, and must be encoded. */
static bool find_or_add(struct events_writer *writer, struct entry_table *table,
                        struct known_entry wanted, uint32_t *index)
{
    uint32_t *slot = &table->slots[slot_of(wanted.key, TABLE_SLOT_BITS)];
    bool is_new = *slot >= table->count || table->entries[*slot].key != wanted.key ||
                  table->entries[*slot].fingerprint != wanted.fingerprint;
    *index = 0;
    if (is_new &&
        !array_reserve(&table->entries, &table->capacity, table->count + 1, sizeof wanted)) {
        writer->messages.failed = true;
        return false;
    }
    if (is_new)
        *slot = (uint32_t)table->count++;
    wanted.batch = writer->batch;
    table->entries[ *index = *slot] = wanted;
    return is_new;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static uint32_t add_subject(struct events_writer *writer, uint64_t key,
                            struct subject_entry subject)
{
    const struct process *process = subject.process;
    struct known_entry wanted = {key, process ? hash_text(process->name, process->instance) : 0,
                                 process};
    uint32_t index;
    if (find_or_add(writer, &writer->subjects, wanted, &index))
        subject_entry_put(&writer->messages, ID_EVENTS_SUBJECT_TABLE, subject, false);
    return index;
}

static inline uint32_t subject_index(struct events_writer *writer, uint32_t pid, uint32_t tid,
                                     const struct process *process)
{
    uint64_t key = (uint64_t)pid << 32 | tid;
    int64_t index = find_object(writer, &writer->subjects, key, process);
    return LIKELY(index >= 0) ? (uint32_t)index
                              : add_subject(writer, key, (struct subject_entry){pid, tid, process});
}

static inline uint32_t module_index(struct events_writer *writer, const struct module *module,
                                    bool hides_paths)
{
    uint64_t key = module->base + hides_paths;
    int64_t found = find_object(writer, &writer->modules, key, module);
    uint32_t index = (uint32_t)found;
    if (UNLIKELY(found < 0) &&
        find_or_add(writer, &writer->modules,
                    (struct known_entry){key, module->fingerprint, module}, &index))
        module_entry_put(&writer->messages, ID_EVENTS_MODULE_TABLE, module, hides_paths);
    return index;
}

static void change_origin(struct events_writer *writer, const struct event *event)
{
    const struct origin *origin = event->origin;
    struct known_entry wanted = {origin->source + origin->lacks_processors +
                                 2 * (uint64_t)origin->omits};
    if (!event->hides_paths) /* a key for each file, since merged files alternate */
        wanted.key += wanted.fingerprint = hash_text(origin->file, (uint64_t)origin->boot_utc_ns);
    uint32_t index;
    if (find_or_add(writer, &writer->origins, wanted, &index))
        origin_entry_put(&writer->messages, ID_EVENTS_ORIGIN_TABLE, origin, event->hides_paths);
    if (index != writer->origin_index) {
        put_varint(&writer->origin_changes, writer->event_count);
        put_varint(&writer->origin_changes, index);
    }
    writer->origin_index = index;
    writer->last_origin = origin;
    writer->last_hid_paths = event->hides_paths;
}

static inline uint32_t address_index(struct events_writer *writer, uint64_t address)
{
    struct buffer *table = &writer->columns[ID_EVENTS_ADDRESSES];
    uint32_t *slot = &writer->address_slots[slot_of(address, ADDRESS_SLOT_BITS)];
    size_t offset = *slot * sizeof address;
    if (offset >= table->size || memcmp(table->data + offset, &address, sizeof address) != 0) {
        *slot = (uint32_t)(table->size / sizeof address);
        buffer_append(table, &address, sizeof address);
    }
    return *slot;
}

static inline void add_number(struct events_writer *writer, uint64_t number)
{
    put_varint(&writer->columns[ID_EVENTS_NUMBERS], number);
}

static void add_sized(struct events_writer *writer, const void *bytes, size_t size)
{
    add_number(writer, size);
    buffer_append(&writer->columns[ID_EVENTS_DATA], bytes, size);
}

static void add_fields(struct events_writer *writer, const struct field *fields,
                       const union value *values, size_t count);

static inline void add_element(struct events_writer *writer, const struct field *field,
                               union value value)
{
    if (field->type == FIELD_POINTER) {
        add_number(writer, address_index(writer, value.u));
    } else if (field->type < FIELD_TEXT) {
        add_number(writer, field->type == FIELD_SIGNED ? zigzag(value.i) : value.u);
    } else if (field->type == FIELD_STRUCT) {
        writer->other_bytes += STRUCT_WEIGHT_BYTES;
        add_fields(writer, field->members, value.list->items, field->member_count);
    } else {
        add_sized(writer, value.blob->data, value.blob->size);
    }
}

static void add_fields(struct events_writer *writer, const struct field *fields,
                       const union value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (LIKELY(!fields[i].is_array)) {
            add_element(writer, &fields[i], values[i]);
            continue;
        }
        const struct list *list = values[i].list;
        add_number(writer, list->count);
        for (size_t j = 0; j < list->count; j++)
            add_element(writer, &fields[i], list->items[j]);
    }
}

static void add_stack(struct events_writer *writer, const struct stack *stack, bool hides_paths)
{
    add_number(writer, stack->depth);
    const struct module *module = NULL;
    uint32_t number = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i].module != module) {
            module = stack->frames[i].module;
            number = module ? 1 + module_index(writer, module, hides_paths) : 0;
        }
        add_number(writer, address_index(writer, stack->frames[i].address));
        add_number(writer, number);
    }
}

/* Writers, surpluses, durations and requests are not encoded as Part bits, because older readers
 * reject unknown bits. */
static void add_writer_message(struct events_writer *writer, const struct event_extras *extras)
{
    struct buffer *out = &writer->messages;
    size_t message = put_begin(out, ID_EVENTS_WRITERS);
    put_number(out, ID_WRITER_EVENT, writer->event_count);
    put_number(out, ID_WRITER_START_KEY, extras->start_key);
    put_text(out, ID_WRITER_CONTAINER, extras->container ? extras->container->data : NULL);
    put_end(out, message);
}

static void add_surplus(struct events_writer *writer, const struct blob *surplus)
{
    struct buffer *out = &writer->messages;
    size_t message = put_begin(out, ID_EVENTS_SURPLUSES);
    put_number(out, ID_SURPLUS_EVENT, writer->event_count);
    put_bytes(out, ID_SURPLUS_DATA, surplus->data, surplus->size);
    put_end(out, message);
}

static void add_duration(struct events_writer *writer, const struct event *event)
{
    const struct event_extras *extras = event->extras;
    put_varint(&writer->durations, writer->event_count - writer->last_timed);
    put_varint(&writer->durations, (uint64_t)event->duration_ns);
    writer->last_timed = writer->event_count;
    if (!extras || !extras->request)
        return;
    struct buffer *out = &writer->messages;
    size_t message = put_begin(out, ID_EVENTS_REQUESTS);
    put_number(out, ID_REQUEST_EVENT, writer->event_count);
    put_text(out, ID_REQUEST_OPERATION, extras->request->operation);
    put_number(out, ID_REQUEST_OFFSET, extras->request->offset);
    put_number(out, ID_REQUEST_BYTES, extras->request->bytes);
    put_number(out, ID_REQUEST_WAITS, extras->request->waits);
    put_end(out, message);
}

static void add_module(struct events_writer *writer, const struct event *event)
{
    put_varint(&writer->event_modules, writer->event_count - writer->last_with_module);
    put_varint(&writer->event_modules, module_index(writer, event->module, event->hides_paths));
    writer->last_with_module = writer->event_count;
}

static unsigned add_extras(struct events_writer *writer, const struct event_extras *extras)
{
    if (extras->start_key || extras->container)
        add_writer_message(writer, extras);
    if (extras->surplus)
        add_surplus(writer, extras->surplus);
    unsigned parts = 0;
    if (!guid_is_zero(&extras->activity)) {
        parts |= PART_ACTIVITY;
        add_sized(writer, &extras->activity, sizeof(struct guid));
    }
    if (!guid_is_zero(&extras->related_activity)) {
        parts |= PART_RELATED_ACTIVITY;
        add_sized(writer, &extras->related_activity, sizeof(struct guid));
    }
    if (extras->user) {
        parts |= PART_USER;
        add_sized(writer, extras->user->data, extras->user->size);
    }
    if (extras->raw) {
        parts |= PART_RAW;
        add_sized(writer, extras->raw->data, extras->raw->size);
    }
    return parts;
}

/* Encodes the event's optional parts in the order of their bits, and returns those bits. */
static unsigned add_parts(struct events_writer *writer, const struct event *event)
{
    unsigned parts = event->truncated ? PART_TRUNCATED : 0;
    if (event->value_count != event->schema->field_count) {
        parts |= PART_FEWER_FIELDS;
        add_number(writer, event->value_count);
    }
    if (event->stack) {
        parts |= PART_STACK;
        add_stack(writer, event->stack, event->hides_paths);
    }
    if (event->other) {
        parts |= PART_OTHER_SUBJECT;
        add_number(writer, subject_index(writer, event->other->pid, ID_UNKNOWN, event->other));
    }
    if (event->path) {
        parts |= PART_PATH;
        add_sized(writer, event->path->data, event->path->size);
    }
    if (event->has_duration)
        add_duration(writer, event);
    if (event->module)
        add_module(writer, event);
    return event->extras ? parts | add_extras(writer, event->extras) : parts;
}

size_t events_writer_add(struct events_writer *writer, const struct event *event,
                         uint32_t schema_id)
{
    struct buffer *columns = writer->columns;
    int64_t delta = (int64_t)((uint64_t)event->ticks - (uint64_t)writer->last_ticks);
    writer->last_ticks = event->ticks;
    if (UNLIKELY(event->origin != writer->last_origin ||
                 event->hides_paths != writer->last_hid_paths) &&
        event->origin)
        change_origin(writer, event);
    put_varint(&columns[ID_EVENTS_SCHEMAS], schema_id);
    put_varint(&columns[ID_EVENTS_TICKS], zigzag(delta));
    put_varint(&columns[ID_EVENTS_CPUS], event->cpu);
    put_varint(&columns[ID_EVENTS_SUBJECTS],
               subject_index(writer, event->pid, event->tid, event->process));
    put_varint(&columns[ID_EVENTS_PARTS], add_parts(writer, event));
    add_fields(writer, event->schema->fields, event->values, event->value_count);
    writer->other_bytes += 6;
    writer->event_count++;
    return writer->other_bytes + writer->messages.size + writer->durations.size +
           writer->origin_changes.size + writer->event_modules.size +
           columns[ID_EVENTS_NUMBERS].size + columns[ID_EVENTS_DATA].size +
           columns[ID_EVENTS_ADDRESSES].size;
}

void events_writer_finish(struct events_writer *writer, bool is_state, struct buffer *out)
{
    size_t message = put_begin(out, ID_FRAME_EVENTS);
    for (uint32_t id = ID_EVENTS_SCHEMAS; id < COUNT(writer->columns); id++)
        move_to_field(out, id, &writer->columns[id]);
    put_number(out, ID_EVENTS_STATE, is_state);
    move_to_field(out, ID_EVENTS_DURATIONS, &writer->durations);
    move_to_field(out, ID_EVENTS_ORIGINS, &writer->origin_changes);
    move_to_field(out, ID_EVENTS_MODULES, &writer->event_modules);
    buffer_append(out, writer->messages.data, writer->messages.size);
    out->failed |= writer->messages.failed;
    put_end(out, message);

    buffer_clear(&writer->messages);
    writer->subjects.count = writer->modules.count = writer->origins.count = 0;
    writer->event_count = writer->last_timed = writer->other_bytes = writer->origin_index = 0;
    writer->last_with_module = 0;
    writer->last_ticks = 0;
    writer->last_origin = NULL;
}
