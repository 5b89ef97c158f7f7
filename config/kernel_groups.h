/* The groups of kernel events that a session can list in `kernel`. The table in kernel_groups.c has
 * each group's YAML name, ETW enable mask, event class and opcodes. */
#pragma once
#include "proto/common/base/macros.h"
#include "proto/event/kernel_classes.h"

#include <stdbool.h>

/* A set of groups is a uint64_t of GROUP_BITs. */
enum kernel_group {
    GROUP_PROCESS,
    GROUP_THREAD,
    GROUP_IMAGE_LOAD,
    GROUP_CSWITCH,
    GROUP_PROFILE,
    GROUP_READY_THREAD,
    GROUP_PROCESS_COUNTERS,
    GROUP_DISK_IO,
    GROUP_DISK_IO_INIT,
    GROUP_FILE_IO,
    GROUP_FILE_NAME,
    GROUP_SPLIT_IO,
    GROUP_DRIVER,
    GROUP_TCPIP,
    GROUP_REGISTRY,
    GROUP_ALPC,
    GROUP_PAGE_FAULT,
    GROUP_HARD_FAULT,
    GROUP_VIRTUAL_ALLOC,
    GROUP_MAPPED_FILE,
    GROUP_DPC,
    GROUP_INTERRUPT,
    GROUP_SYSCALL,
    GROUP_DEBUG_PRINT,
    GROUP_JOB,
    /* The groups from here on are in ETW's extended masks. */
    GROUP_MEMORY,
    GROUP_MEMORY_INFO,
    GROUP_WORKING_SET_INFO,
    GROUP_WORKING_SET,
    GROUP_FOOTPRINT,
    GROUP_REFERENCE_SET,
    GROUP_CONTIGUOUS_MEMORY,
    GROUP_SESSION,
    GROUP_POOL,
    GROUP_HEAP,
    GROUP_PMC_PROFILE,
    GROUP_THREAD_AFFINITY,
    GROUP_PRIORITY,
    GROUP_ANTI_STARVATION,
    GROUP_SPINLOCK,
    GROUP_SYNC_OBJECTS,
    GROUP_KERNEL_QUEUE,
    GROUP_WORKER_THREAD,
    GROUP_PROCESS_FREEZE,
    GROUP_WAKE,
    GROUP_DPC_QUEUE,
    GROUP_WDF_DPC,
    GROUP_WDF_INTERRUPT,
    GROUP_CLOCK_INTERRUPT,
    GROUP_INTERRUPT_STEERING,
    GROUP_IPI,
    GROUP_SHOULD_YIELD,
    GROUP_TIMER,
    GROUP_IDLE_STATES,
    GROUP_POWER,
    GROUP_CACHE_FLUSH,
    GROUP_CACHE_MANAGER,
    GROUP_OPTICAL_IO,
    GROUP_FILTER_IO,
    GROUP_REGISTRY_HIVE,
    GROUP_REGISTRY_NOTIFY,
    GROUP_HANDLE,
    GROUP_OBJECT,
    GROUP_COUNT,
};

#define GROUP_BIT(group) (UINT64_C(1) << (group))
#define GROUP_MAX_OPCODES 20

struct group_facts {
    const char *name; /* as in YAML */
    /* The ETW flags that enable the group. The top three bits choose one of eight 32-bit masks. */
    uint32_t etw_mask;
    uint8_t class_number;
    /* The events that can carry a stack. A zero ends the list. */
    uint8_t opcodes[GROUP_MAX_OPCODES];
    /* The group's other events: rundown, and others that describe state. */
    uint8_t state_opcodes[4];
    bool has_more; /* it may also produce events of its class that no group lists */
};

const struct group_facts *kernel_group_facts(enum kernel_group group);
const char *kernel_group_name(enum kernel_group group);

/* The groups that can produce an event. 0 for the events that every kernel session has. */
uint64_t kernel_groups_of_event(uint8_t class_number, uint8_t opcode);
