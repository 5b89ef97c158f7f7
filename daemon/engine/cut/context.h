/* Says which events are *context*: those that make others readable, such as a process's start, a
 * file's name or a schema. A part of a trace needs its context from outside that part. */
#pragma once
#include "daemon/engine/decode/decoder.h"
#include "proto/event/kernel_classes.h"

enum context_role {
    ROLE_NONE,
    /* These describe an object for as long as it exists. */
    ROLE_PROCESS,
    ROLE_THREAD,
    ROLE_IMAGE,
    ROLE_METHOD, /* of .NET, or one of its modules */
    ROLE_FILE_NAME,
    ROLE_OPEN_FILE,
    ROLE_KEY_NAME,
    /* These hold for the whole trace. */
    ROLE_SCHEMA,
    ROLE_MACHINE,
    /* These belong to other records. */
    ROLE_IMAGE_ID,
    ROLE_CACHED_STACK,
    ROLE_STACK,
    ROLE_REQUEST, /* the start or the end of a request */
    ROLE_SWITCH,  /* a processor's last before a window, or first after it. No schema has this role
                   */
    ROLE_COUNT,
};

/* What one event says of an object. */
struct context {
    enum context_role role;
    enum phase phase;
    uint32_t pid;      /* of the process that the object ends with; or ID_UNKNOWN */
    uint64_t key;      /* within the role; 0 if the event names no object */
    uint64_t identity; /* equal for the events about one object; 0 if the latest is always best */
    int64_t ticks;
};

enum context_role context_role_of(const struct schema *schema);
/* Whether a provider's record has a role. */
bool context_is_of_providers(const struct record *record);
/* The event's fields must have been decoded. Only the roles up to ROLE_KEY_NAME get a key. */
struct context context_of(enum context_role role, const struct event *event);
uint64_t context_process_key(uint32_t pid);
/* The key of the Thread/SetName events of the thread with that key. */
uint64_t context_thread_name_key(uint64_t thread_key);

/* Finds the context among raw records, and decodes no others. A zeroed struct is ready. One
 * thread. */
struct context_finder {
    struct decoder *decoder;
    struct arena scratch;
    struct kernel_kind {
        bool is_known, starts_with_time;
        uint8_t role;
    } kernel_kinds[CLASS_COUNT][UINT8_MAX + 1]; /* by class and opcode */
};

void context_finder_release(struct context_finder *finder);
/* Decodes the payload alone. The event lasts until the next call. False: out of memory. */
bool context_finder_decode(struct context_finder *finder, const struct record *record,
                           struct event *event);
enum context_role context_finder_role(struct context_finder *finder, const struct record *record);
/* Whether the payload begins with a timestamp, as those of a stack and a DPC do. */
bool context_finder_starts_with_time(struct context_finder *finder, const struct record *record);
/* Schemas and the machine's description get a key too, from their bytes. */
struct context context_finder_read(struct context_finder *finder, const struct record *record);
