/* The semantics of each event type: which process it is about, which state it changes, and which of
 * its fields is the pid, the size or the key. Every schema has a struct meaning, which
 * meaning_table.c derives from the names of the event and its fields. No other code compares a
 * kernel event's name.
 *
 * The meaning is not sent with a schema. Each reader derives it again, so old recordings get it
 * too. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct schema;

/* Where the process and thread that an event is about are found. */
enum subject {
    SUBJECT_HEADER,
    SUBJECT_NOBODY,            /* none: the header's thread only happened to be running */
    SUBJECT_PAYLOAD,           /* the fields `pid`, `tid` or both */
    SUBJECT_CALLER,            /* the same, with the header's tid if the pids match */
    SUBJECT_HEADER_OR_PAYLOAD, /* the header if it has ids */
    SUBJECT_ISSUER,            /* `tid`, or else the thread that issued the request `irp` */
};

/* What an event is about. Topics up to TOPIC_CACHED_STACK change none of the attribution tables. */
enum topic {
    TOPIC_NONE,
    TOPIC_SWITCH,
    TOPIC_READY, /* a thread has become ready to run */
    TOPIC_THREAD_NAME,
    TOPIC_DPC,       /* a deferred procedure call has ended */
    TOPIC_INTERRUPT, /* an interrupt's service routine has ended */
    TOPIC_STACK,     /* frames or a cached stack's key, for the event at `stamp` */
    TOPIC_CACHED_STACK,
    TOPIC_PROCESS,
    TOPIC_THREAD,
    TOPIC_IMAGE,
    TOPIC_IMAGE_ID, /* in a merged .etl, just before the image event that it identifies */
    TOPIC_VOLUME,
    TOPIC_FILE_NAME,
    TOPIC_FILE_IO, /* on a disk or a file; its phase is that of the file object */
    TOPIC_KEY_NAME,
    TOPIC_KEY_IO,
};

/* Where an event stands in the lifetime of a process, a file name or a provider's activity. */
enum phase {
    PHASE_NONE,
    PHASE_BEGINS,
    PHASE_EXISTS, /* a rundown */
    PHASE_ENDS,
    PHASE_DEFUNCT, /* it had already ended */
};

/* The events that have a typed form in etwd.h, whose numbers these two enums share. */
enum category {
    CATEGORY_OTHER = 0,
    CATEGORY_SWITCH = 2,
    CATEGORY_PROCESS,
    CATEGORY_THREAD,
    CATEGORY_IMAGE,
    CATEGORY_SAMPLE,
    CATEGORY_DISK,
    CATEGORY_FILE,
    CATEGORY_NETWORK,
    CATEGORY_PAGE_FAULT,
};

enum action {
    ACTION_NONE,
    ACTION_START,
    ACTION_EXIT,
    ACTION_EXISTS,
    ACTION_STILL_EXISTS,
    ACTION_READ,
    ACTION_WRITE,
    ACTION_FLUSH,
    ACTION_OPEN,
    ACTION_CLOSE,
    ACTION_DELETE,
    ACTION_RENAME,
    ACTION_SEND,
    ACTION_RECEIVE,
    ACTION_CONNECT,
    ACTION_ACCEPT,
    ACTION_DISCONNECT,
    ACTION_RETRANSMIT,
    ACTION_SOFT_FAULT,
    ACTION_HARD_FAULT,
    ACTION_PAGE_READ,
    ACTION_ACCESS_FAULT,
};

enum trait {
    /* The subject logs the event itself, so the event's stack is the subject's. Access control
     * relies on this. Other events can carry someone else's stack: an I/O completion interrupts an
     * arbitrary thread, and a thread is started or woken by another thread. */
    TRAIT_OWN_STACK = 1 << 0,
    TRAIT_DISK = 1 << 1,  /* a disk's request or completion, and not a file's */
    TRAIT_UDP = 1 << 2,   /* other network events are TCP's */
    TRAIT_TIMED = 1 << 3, /* it has a `start_time` or a `response_time` */
    TRAIT_WAITS = 1 << 4, /* the request waits for something to happen, so it is slow by design */
    TRAIT_KERNEL_MODE = 1 << 5, /* the kernel or a driver logs it, so its bytes may be addresses */
    TRAIT_CLR_STACK = 1 << 6,   /* its payload is a call stack that the .NET runtime has walked */
    /* It describes the file or the machine, and may bear a time far from the other events'. */
    TRAIT_DESCRIBES = 1 << 7,
};

#define FIELD_ABSENT UINT16_MAX

/* The positions are FIELD_ABSENT where the schema has no such field, or a view has hidden it. */
struct meaning {
    uint8_t subject, topic, phase, category, action; /* of the enums above */
    uint8_t traits;                                  /* bits of enum trait */

    /* Positions of integer fields. */
    uint16_t pid, tid, uid, parent_pid, exit_status;
    uint16_t old_tid, old_priority, new_priority, old_state, wait_reason;
    uint16_t ready_flags;   /* of a thread that becomes ready */
    uint16_t key;           /* of a process, file, registry key or stack; an image's base */
    uint16_t object, irp;   /* a file object (one open of a file), and an I/O request */
    uint16_t size, offset;  /* in bytes */
    uint16_t address;       /* the code address of a sample, a fault or a thread's start */
    uint16_t routine;       /* the code that ran, whose module is the event's */
    uint16_t fault_address; /* the data address of a page fault */
    uint16_t disk, source_port, destination_port;
    uint16_t link_time, checksum, pdb_age; /* of an image */
    uint16_t stamp;                        /* the ticks of the event that a stack belongs to */
    uint16_t start_time, response_time;    /* in ticks of the performance counter */

    /* Positions of text fields. `name` is that of a process, thread, image, file or registry
     * key. */
    uint16_t name, command_line, sid, drive, source, destination, pdb_guid, pdb_name;

    /* The position of an integer array field. */
    uint16_t frames;
};

/* Sets `schema->meaning`. Adding a schema to a catalog does this. */
void schema_set_meaning(struct schema *schema);

#define CATEGORY_MAX_PATTERNS 16

/* The event patterns that select a category. Returns how many: 0 if it is no category. */
size_t category_patterns(int category, const char *patterns[CATEGORY_MAX_PATTERNS]);

/* The name of the rundown event for a process, a thread or an image. */
const char *topic_rundown_event(enum topic topic);

#define READY_FROM_DPC 1 /* in `ready_flags` */

#define OPCODE_DC_START 3
#define OPCODE_DC_END 4

/* For access rules, which are also checked against names that a user has typed in any case. */

#define STACK_EVENTS "StackWalk/"          /* how the names of the kernel's stack records start */
bool is_clr_stack_name(const char *event); /* it starts as those of .NET's stack events do */

#define RESPONSE_TIME_FIELD "HighResResponseTime" /* of a disk, which is its duration */

bool kernel_field_is_parent(const char *name);
bool kernel_field_is_page_table(const char *name); /* its physical address */

/* Which thread a field of a context switch is about. */
enum switch_side { SIDE_BOTH, SIDE_OLD, SIDE_NEW };
enum switch_side switch_field_side(const char *name);
