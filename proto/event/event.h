/* A decoded event, and the values, process, stack and modules that it points to. Its schema belongs
 * to a catalog, and everything else to its batch. The daemon and the clients share this
 * representation, so events from a file and from a stream look the same. */
#pragma once
#include "proto/event/schema.h"

#define ID_UNKNOWN UINT32_MAX      /* a pid or tid that the event does not have */
#define ID_HIDDEN (UINT32_MAX - 1) /* a pid or tid that the subscriber may not see */

/* The most struct members and array elements in one event. Without it, a few bytes that describe
 * arrays of empty structs could take unbounded memory. */
#define EVENT_MAX_VALUES (128 * 1024)
#define STACK_MAX_FRAMES 1024

struct blob {
    uint32_t size;
    char data[]; /* followed by a NUL, which `size` does not count */
};

union value {
    uint64_t u;
    int64_t i;
    double f;
    const struct blob *blob;
    const struct list *list;
};

struct list {
    size_t count;
    union value items[];
};

/* A process instance. A reused pid, or an exec, starts a new instance. */
struct process {
    uint32_t pid;
    /* A unique id across all pids and sources. It is a hash and not a counter, so it reveals
     * nothing about the processes that a view hides. */
    uint64_t instance;
    const char *name; /* "" if unknown */
    /* The remaining members are for access control, and are never sent to a client. */
    const char *user;    /* a SID, or a uid in decimal; "" if unknown */
    int64_t start_ticks; /* INT64_MIN if the process started before the session */
    /* Records were lost since this process, or the event's thread, was last seen, so the id may
     * have been reused. A Start event or a rundown confirms it again. */
    bool is_unconfirmed;
};

#define DEBUG_ID_MAX_BYTES 32
#define PDB_PATH_BYTES 512

/* The identifiers needed to find an image's symbols. Unknown values are 0 or NULL. */
struct image_id {
    uint32_t link_time; /* a PE file's TimeDateStamp */
    uint32_t pdb_age;
    const char *pdb; /* the PDB's path when it was linked */
    uint8_t debug_id_size;
    uint8_t debug_id[DEBUG_ID_MAX_BYTES]; /* the PDB's GUID as it is stored, or an ELF build id */
};

/* Two modules of Linux that have no file. The kernel's holds its loadable modules too, and its
 * `debug_id` is the id of the boot, since its addresses change with each. */
#define LINUX_KERNEL_MODULE "[kernel]"
#define LINUX_VDSO_MODULE "[vdso]"

/* An executable, library or driver, as one process has it mapped. */
struct module {
    const char *name; /* without its folder */
    const char *path; /* or NULL */
    uint64_t base;
    uint64_t size; /* or 0 */
    struct image_id id;
    uint64_t fingerprint; /* a hash of all the above */
};

/* A .NET method, as the runtime's own events name it. */
struct managed_method {
    uint64_t fingerprint; /* a hash of the name */
    char name[];          /* Namespace.Type.Method */
};

struct stack_frame {
    uint64_t address;
    const struct module *module;         /* NULL if the address is in no known module */
    const struct managed_method *method; /* or NULL. A precompiled method has a module too */
};

struct stack {
    size_t depth;
    struct stack_frame frames[]; /* the innermost first */
};

/* What was left out of a file on purpose, as far as figures depend on it. These values are sent on
 * the wire; do not renumber them. */
enum omitted {
    OMITS_EVENTS = 1 << 0,    /* some events, or parts of them */
    OMITS_PROCESSES = 1 << 1, /* all the samples of some processes, or their sides of switches */
    OMITS_SWITCHES = 1 << 2,  /* some switches into or out of the processes that are left */
    OMITS_SAMPLES = 1 << 3,   /* some samples of the processes that are left */
    OMITS_UNKNOWN = 1 << 4,   /* the file does not say */
    OMITS_EDGES = 1 << 5,     /* the first and last switches and samples, which bound its period */
    OMITS_OF_EVERY_KIND =
        OMITS_EVENTS | OMITS_PROCESSES | OMITS_SWITCHES | OMITS_SAMPLES | OMITS_EDGES,
    OMITS_ANY = OMITS_OF_EVERY_KIND | OMITS_UNKNOWN,
};

/* Where an event came from. */
struct origin {
    /* Identifies one run of a session, or one set of files recorded together. Pids, tids and
     * processor numbers from different sources are unrelated. */
    uint64_t source;
    int64_t boot_utc_ns;   /* of its machine; or 0 */
    const char *file;      /* the trace file, without its folder; or NULL */
    bool lacks_processors; /* its events' `cpu` is as logged, and means nothing */
    uint8_t omits;         /* bits of enum omitted */
};

/* Details of a file operation, copied from its start event to its completion, which lacks them. */
struct file_request {
    const char *operation; /* such as "Read" */
    uint64_t offset;
    uint64_t bytes;
    bool waits; /* see TRAIT_WAITS */
};

/* Rarely present members, kept apart so that struct event stays small. */
struct event_extras {
    struct guid activity; /* all zero if there is none */
    struct guid related_activity;
    const struct blob *user;    /* the writer's SID, or NULL */
    const struct blob *raw;     /* the payload, if not decoded or truncated; or NULL */
    const struct blob *surplus; /* the payload's bytes after the last field, or NULL */
    /* The writer's process start key, which Windows never reuses within a boot; or 0. */
    uint64_t start_key;
    const struct blob *container;       /* the id of the writer's container, or NULL */
    const struct file_request *request; /* or NULL; only with a duration */
    bool has_timed_out; /* it is a span's start, and stands for the stop that did not come */
};

struct event {
    const struct schema *schema;
    int64_t ticks;
    const union value *values;         /* of the schema's first `value_count` fields */
    const struct process *process;     /* the subject's, or NULL if unknown */
    const struct process *other;       /* the outgoing process of a context switch, or NULL */
    const struct blob *path;           /* the file or registry key, or NULL */
    const struct stack *stack;         /* or NULL */
    const struct event_extras *extras; /* or NULL */
    const struct origin *origin;
    const struct module *module; /* that holds the address in the schema's `routine`; or NULL */
    int64_t duration_ns;         /* 0 without `has_duration` */
    uint32_t pid;                /* the subject's */
    uint32_t tid;
    uint16_t cpu;
    /* Less than the schema's field count if optional fields are absent, or if `truncated`. */
    uint16_t value_count;
    /* The event ends a disk or file operation, a hard fault, a DPC, an interrupt or a span. */
    bool has_duration;
    /* Its fields are not decoded yet, so `values`, `value_count`, `truncated` and `extras` may not
     * be read. Only a source that was asked to defer fields gives such events: see
     * daemon/engine/decode/deferred.h. */
    bool is_deferred;
    bool truncated; /* the payload ended inside a field */
    /* Set by the redactor: the encoder must omit the folders of the event's modules and PDBs, and
     * its origin's file and boot time. The flag saves the redactor from copying every stack. */
    bool hides_paths;
};

static inline bool has_timed_out(const struct event *event)
{
    return event->extras && event->extras->has_timed_out;
}

/* A key for the subject's process instance. If the process is unknown or hidden, all processes with
 * that pid in that source share one key. */
static inline uint64_t process_key(const struct origin *origin, uint32_t pid,
                                   const struct process *process)
{
    return (origin ? origin->source : 0) + (process ? process->instance : pid);
}

/* Each returns NULL when memory has run out. The caller fills a list's items. */
static inline struct blob *blob_create(struct arena *arena, const void *bytes, size_t size)
{
    struct blob *blob = arena_alloc(arena, sizeof *blob + size + 1);
    if (LIKELY(blob)) {
        blob->size = (uint32_t)size;
        if (size)
            memcpy(blob->data, bytes, size);
        blob->data[size] = '\0';
    }
    return blob;
}

static inline struct list *list_create(struct arena *arena, size_t count)
{
    struct list *list = arena_alloc(arena, sizeof *list + count * sizeof list->items[0]);
    if (LIKELY(list))
        list->count = count;
    return list;
}

/* These read a field that the schema, or a truncated event, may lack. */
static inline bool has_field(const struct event *event, uint16_t position)
{
    return position < event->value_count;
}

static inline uint64_t number_at(const struct event *event, uint16_t position) /* or 0 */
{
    return has_field(event, position) ? event->values[position].u : 0;
}

static inline uint32_t id_at(const struct event *event, uint16_t position) /* or ID_UNKNOWN */
{
    return has_field(event, position) ? (uint32_t)event->values[position].u : ID_UNKNOWN;
}

static inline const struct blob *text_at(const struct event *event, uint16_t position) /* or NULL */
{
    return has_field(event, position) && event->values[position].blob->size
               ? event->values[position].blob
               : NULL;
}

/* The pid that a process, thread or image event is about. The oldest versions of image events have
 * no pid field, but are logged by the process that maps the image. */
static inline uint32_t owner_pid(const struct event *event)
{
    const struct meaning *meaning = &event->schema->meaning;
    bool is_mapper = meaning->topic == TOPIC_IMAGE && meaning->subject == SUBJECT_HEADER &&
                     meaning->pid == FIELD_ABSENT;
    return is_mapper ? event->pid : id_at(event, meaning->pid);
}
