/* Describes the machine that events came from: its OS version, processors and boot time. */
#pragma once
#include "proto/common/base/macros.h"

#include <stdbool.h>

/* The numbers are those of the recording format. */
enum os_kind { OS_UNKNOWN = 0, OS_WINDOWS = 1, OS_LINUX = 2 };

/* Unknown values are 0. */
struct machine_facts {
    enum os_kind os;
    uint32_t os_major, os_minor, os_build;
    uint32_t processors;
    uint32_t cpu_mhz;
    uint32_t pointer_size;
    int64_t boot_utc_ns;
};

/* Each file has its own reading of the time of the boot. */
static inline bool is_same_boot(int64_t a_utc_ns, int64_t b_utc_ns)
{
    return (uint64_t)MAX(a_utc_ns, b_utc_ns) - (uint64_t)MIN(a_utc_ns, b_utc_ns) <= 2 * NS_PER_S;
}
