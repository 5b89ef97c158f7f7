#include "daemon/engine/cut/context.h"

#include "daemon/engine/attribution/clr_records.h"
#include "daemon/engine/attribution/process_entries.h"
#include "daemon/engine/decode/extended.h"
#include "daemon/engine/decode/kernel/kernel.h"
#include "proto/event/clr.h"

#define OPCODE_KERNEL_BASE 33
#define OPCODE_HYPERCALL_PAGE 34
#define OPCODE_SET_INTERVAL 72
#define OPCODE_SPIN_LOCK_COLLECTION_END 76
#define OPCODE_FIRST_VERBOSE_METHOD 37
#define CLR_STACK_EVENT 82

static const struct guid runtime = CLR_RUNTIME_GUID, rundown = CLR_RUNDOWN_GUID;

/* PerfView needs a method's module for its name. */
static enum phase clr_module_phase(const struct record *record)
{
    uint16_t id = record->kind == RECORD_EVENT ? record->id : 0;
    if (id < 149 || id > 154)
        return PHASE_NONE;
    if (guid_equal(&record->guid, &rundown))
        return id >= 153 ? PHASE_EXISTS : PHASE_NONE;
    if (!guid_equal(&record->guid, &runtime))
        return PHASE_NONE;
    return id <= 150   ? PHASE_EXISTS
           : id == 152 ? PHASE_BEGINS
           : id == 153 ? PHASE_ENDS
                       : PHASE_NONE;
}

static enum context_role provider_role(const struct record *record)
{
    if (decoder_learns_from(record))
        return ROLE_SCHEMA;
    if (clr_method_phase(record) || clr_module_phase(record))
        return ROLE_METHOD;
    return extended_is_user_stack(record) ||
                   (record->id == CLR_STACK_EVENT && guid_equal(&record->guid, &runtime))
               ? ROLE_STACK
               : ROLE_NONE;
}

bool context_is_of_providers(const struct record *record)
{
    return provider_role(record) != ROLE_NONE;
}

/* The header that a provider's event had. A classic one has no id. */
static struct record header_of(const struct schema *schema)
{
    return (struct record){.kind = schema->id ? RECORD_EVENT : RECORD_CLASSIC,
                           .guid = schema->guid,
                           .id = schema->id,
                           .opcode = schema->opcode};
}

static bool describes_machine(int class_number, uint8_t opcode)
{
    if (class_number == CLASS_IMAGE)
        return opcode == OPCODE_KERNEL_BASE || opcode == OPCODE_HYPERCALL_PAGE;
    if (class_number == CLASS_PERF_INFO) /* the rates of sampling */
        return opcode >= OPCODE_SET_INTERVAL && opcode <= OPCODE_SPIN_LOCK_COLLECTION_END;
    return (class_number == CLASS_HEADER && opcode) || class_number == CLASS_SYSTEM_CONFIG ||
           class_number == CLASS_SYS_CONFIG || class_number == CLASS_WINSAT;
}

enum context_role context_role_of(const struct schema *schema)
{
    const struct meaning *meaning = &schema->meaning;
    if (!schema->is_kernel) {
        struct record header = header_of(schema);
        return meaning->traits & TRAIT_CLR_STACK ? ROLE_STACK : provider_role(&header);
    }
    static const uint8_t by_topic[] = {
        [TOPIC_THREAD_NAME] = ROLE_THREAD,
        [TOPIC_STACK] = ROLE_STACK,
        [TOPIC_CACHED_STACK] = ROLE_CACHED_STACK,
        [TOPIC_PROCESS] = ROLE_PROCESS,
        [TOPIC_THREAD] = ROLE_THREAD,
        [TOPIC_IMAGE] = ROLE_IMAGE,
        [TOPIC_FILE_NAME] = ROLE_FILE_NAME,
        [TOPIC_FILE_IO] = ROLE_REQUEST,
        [TOPIC_KEY_NAME] = ROLE_KEY_NAME,
        [TOPIC_KEY_IO] = ROLE_NONE,
    };
    int class_number = kernel_class_of(&schema->guid);
    if (class_number == CLASS_IMAGE_ID)
        return ROLE_IMAGE_ID;
    if (describes_machine(class_number, schema->opcode))
        return ROLE_MACHINE;
    return meaning->topic == TOPIC_FILE_IO && meaning->phase ? ROLE_OPEN_FILE
                                                             : by_topic[meaning->topic];
}

static uint64_t key_of(uint64_t first, uint64_t second)
{
    return hash_bytes(&first, sizeof first, second) | 1;
}

uint64_t context_process_key(uint32_t pid)
{
    return key_of(pid, 0);
}

uint64_t context_thread_name_key(uint64_t thread_key)
{
    return key_of(thread_key, TOPIC_THREAD_NAME);
}

static void read_thread(const struct event *event, struct context *context)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint32_t tid = id_at(event, meaning->tid);
    /* Each processor has an idle thread with the same id. The field after the id is its stack. */
    context->key = key_of(tid, tid == IDLE_ID ? number_at(event, meaning->tid + 1) : 0);
    context->identity = key_of(context->pid, 0);
    if (meaning->topic == TOPIC_THREAD_NAME)
        *context = (struct context){
            ROLE_THREAD, PHASE_BEGINS, context->pid, context_thread_name_key(context->key),
            0,           event->ticks};
}

static void read_image(const struct event *event, struct context *context)
{
    const struct meaning *meaning = &event->schema->meaning;
    const struct blob *name = text_at(event, meaning->name);
    uint64_t base = number_at(event, meaning->key);
    if (base >> 63)
        context->pid = IDLE_ID;
    context->key = key_of(base, context->pid);
    context->identity =
        hash_bytes(name ? name->data : "", name ? name->size : 0, number_at(event, meaning->size));
}

/* The runtime's events begin with 64-bit ids, whichever schema describes them, or none. */
static uint64_t leading_number(const struct event *event, uint16_t position)
{
    const struct blob *raw = event->extras ? event->extras->raw : NULL;
    struct reader in = reader_over(raw ? raw->data : NULL, raw ? raw->size : 0);
    read_bytes(&in, position * sizeof(uint64_t));
    return raw ? read_u64(&in) : number_at(event, position);
}

static void read_method(const struct event *event, struct context *context)
{
    struct record header = header_of(event->schema);
    enum phase module_phase = clr_module_phase(&header);
    /* An event without names must not take the place of one that has them. */
    uint64_t kind = module_phase ? 2 : header.opcode >= OPCODE_FIRST_VERBOSE_METHOD;
    context->phase = module_phase ? module_phase : clr_method_phase(&header);
    context->pid = event->pid;
    context->key = key_of(leading_number(event, module_phase ? 0 : 2), kind << 32 | event->pid);
}

struct context context_of(enum context_role role, const struct event *event)
{
    const struct meaning *meaning = &event->schema->meaning;
    struct context context = {role, meaning->phase,
                              role <= ROLE_IMAGE ? owner_pid(event) : ID_UNKNOWN,
                              .ticks = event->ticks};
    if (role == ROLE_PROCESS) {
        context.key = context_process_key(context.pid);
        context.identity = key_of(number_at(event, meaning->key), 0);
    } else if (role == ROLE_THREAD) {
        read_thread(event, &context);
    } else if (role == ROLE_IMAGE) {
        read_image(event, &context);
    } else if (role == ROLE_METHOD) {
        read_method(event, &context);
    } else if (role <= ROLE_KEY_NAME) {
        context.key = number_at(event, role == ROLE_OPEN_FILE ? meaning->object : meaning->key);
    }
    return context;
}

void context_finder_release(struct context_finder *finder)
{
    if (finder->decoder)
        decoder_destroy(finder->decoder);
    arena_release(&finder->scratch);
}

bool context_finder_decode(struct context_finder *finder, const struct record *record,
                           struct event *event)
{
    if (!finder->decoder && !(finder->decoder = decoder_create(NULL)))
        return false;
    struct record bare = *record; /* so that a provider cannot add schemas without end */
    bare.extended_size = bare.counter_count = 0;
    bare.keywords = bare.level = 0;
    arena_clear(&finder->scratch);
    return decoder_decode(finder->decoder, &bare, &finder->scratch, event);
}

static struct kernel_kind find_kind(struct context_finder *finder, const struct record *record)
{
    int class_number = record_kernel_class(record);
    if (class_number < 0)
        return (struct kernel_kind){true, .role = (uint8_t)provider_role(record)};
    struct kernel_kind unshared = {0};
    struct kernel_kind *kind = class_number < CLASS_COUNT
                                   ? &finder->kernel_kinds[class_number][record->opcode]
                                   : &unshared;
    struct event event;
    if (UNLIKELY(!kind->is_known) && context_finder_decode(finder, record, &event)) {
        const struct meaning *meaning = &event.schema->meaning;
        *kind = (struct kernel_kind){true, meaning->stamp == 0 || meaning->start_time == 0,
                                     (uint8_t)context_role_of(event.schema)};
    }
    return *kind;
}

enum context_role context_finder_role(struct context_finder *finder, const struct record *record)
{
    return find_kind(finder, record).role;
}

bool context_finder_starts_with_time(struct context_finder *finder, const struct record *record)
{
    return find_kind(finder, record).starts_with_time;
}

struct context context_finder_read(struct context_finder *finder, const struct record *record)
{
    enum context_role role = context_finder_role(finder, record);
    struct context context = {role, PHASE_EXISTS, ID_UNKNOWN, .ticks = record->ticks};
    struct event event;
    if (role == ROLE_SCHEMA || role == ROLE_MACHINE) {
        /* An EventSource's manifest is that of the process which sent it. */
        if (record->kind == RECORD_EVENT)
            context.pid = record->pid;
        uint64_t seed = (uint64_t)context.pid << 16 | record->group << 8 | record->opcode;
        context.key = hash_bytes(record->payload, record->payload_size,
                                 hash_bytes(&record->guid, sizeof record->guid, seed));
    } else if (role && role <= ROLE_KEY_NAME && context_finder_decode(finder, record, &event)) {
        context = context_of(role, &event);
    }
    return context;
}
