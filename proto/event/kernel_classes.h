/* The kernel's event classes, by the number in a kernel record's header. */
#pragma once

enum kernel_class_number {
    CLASS_HEADER = 0,
    CLASS_DISK_IO = 1,
    CLASS_PAGE_FAULT = 2,
    CLASS_PROCESS = 3,
    CLASS_FILE_IO = 4,
    CLASS_THREAD = 5,
    CLASS_TCPIP = 6,
    CLASS_JOB = 7,
    CLASS_UDPIP = 8,
    CLASS_REGISTRY = 9,
    CLASS_DEBUG_PRINT = 10,
    CLASS_SYSTEM_CONFIG = 11,
    CLASS_POOL = 14,
    CLASS_PERF_INFO = 15,
    CLASS_HEAP = 16,
    CLASS_OBJECT = 17,
    CLASS_POWER = 18,
    CLASS_IMAGE = 20,
    CLASS_CACHE = 22,
    CLASS_STACK_WALK = 24,
    CLASS_ALPC = 26,
    CLASS_SPLIT_IO = 27,
    CLASS_COUNT = 31,
    /* Merging adds these three classes to a file, under their GUIDs. The numbers are etwd's own. */
    CLASS_WINSAT = 253,
    CLASS_IMAGE_ID = 254,
    CLASS_SYS_CONFIG = 255,
};
