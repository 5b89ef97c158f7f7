#include "daemon/engine/decode/kernel/kernel.h"

#include "daemon/engine/decode/kernel/tables.h"

#include <stdio.h>

#define OPCODE_IMAGE_LOAD 10

// clang-format off
static const struct kernel_class {
    uint8_t group;
    const char *name;
    struct guid guid;
    const struct kernel_row *rows;
} classes[] = {
    {0, "Header", GUID_OF(0x68fdd900, 0x4a3e, 0x11d1, 0x84f4, 0x0000f80464e3), kernel_header_rows},
    {1, "DiskIo", GUID_OF(0x3d6fa8d4, 0xfe05, 0x11d0, 0x9dda, 0x00c04fd7ba7c), kernel_disk_rows},
    {2, "PageFault", GUID_OF(0x3d6fa8d3, 0xfe05, 0x11d0, 0x9dda, 0x00c04fd7ba7c),
     kernel_page_fault_rows},
    {CLASS_PROCESS, "Process", GUID_OF(0x3d6fa8d0, 0xfe05, 0x11d0, 0x9dda, 0x00c04fd7ba7c),
     kernel_process_rows},
    {4, "FileIo", GUID_OF(0x90cbdc39, 0x4a3e, 0x11d1, 0x84f4, 0x0000f80464e3), kernel_file_rows},
    {5, "Thread", GUID_OF(0x3d6fa8d1, 0xfe05, 0x11d0, 0x9dda, 0x00c04fd7ba7c), kernel_thread_rows},
    {6, "TcpIp", GUID_OF(0x9a280ac0, 0xc8e0, 0x11d1, 0x84e2, 0x00c04fb998a2), kernel_tcp_rows},
    {7, "Job", GUID_OF(0x3282fc76, 0xfeed, 0x498e, 0x8aa7, 0xe70f459d430e), kernel_job_rows},
    {8, "UdpIp", GUID_OF(0xbf3a50c5, 0xa9c9, 0x4988, 0xa005, 0x2df0b7c80f80), kernel_udp_rows},
    {9, "Registry", GUID_OF(0xae53722e, 0xc863, 0x11d2, 0x8659, 0x00c04fa321a1),
     kernel_registry_rows},
    {10, "DbgPrint", GUID_OF(0x13976d09, 0xa327, 0x438c, 0x950b, 0x7f03192815c7),
     kernel_debug_print_rows},
    {11, "SystemConfig", GUID_OF(0x01853a65, 0x418f, 0x4f36, 0xaefc, 0xdc0f1d2fd235),
     kernel_system_config_rows},
    {13, "Wnf", GUID_OF(0x42695762, 0xea50, 0x497a, 0x9068, 0x5cbbb35e0b95)},
    {14, "Pool", GUID_OF(0x0268a8b6, 0x74fd, 0x4302, 0x9dd0, 0x6e8f1795c0cf), kernel_pool_rows},
    {15, "PerfInfo", GUID_OF(0xce1dbfb4, 0x137e, 0x4da6, 0x87b0, 0x3f59aa102cbc),
     kernel_perf_info_rows},
    {16, "Heap", GUID_OF(0x222962ab, 0x6180, 0x4b88, 0xa825, 0x346b75f2a24a), kernel_heap_rows},
    {17, "Object", GUID_OF(0x89497f50, 0xeffe, 0x4440, 0x8cf2, 0xce6b1cdcaca7), kernel_object_rows},
    {18, "Power", GUID_OF(0xe43445e0, 0x0903, 0x48c3, 0xb878, 0xff0fccebdd04), kernel_power_rows},
    {19, "ModBound", GUID_OF(0xa9152f00, 0x3f58, 0x4bee, 0x92a1, 0x70c7d079d5dd)},
    {CLASS_IMAGE, "Image", GUID_OF(0x2cb15d1d, 0x5fc1, 0x11d2, 0xabe1, 0x00a0c911f518),
     kernel_image_rows},
    {21, "Dpc", GUID_OF(0xb2d14872, 0x7c5b, 0x463d, 0x8419, 0xee9bf7d23e04)},
    {22, "Cache", GUID_OF(0x7687a439, 0xf752, 0x45b8, 0xb741, 0x321aec0f8df9)},
    {23, "CritSec", GUID_OF(0x3ac66736, 0xcc59, 0x4cff, 0x8115, 0x8df50e39816b)},
    {24, "StackWalk", GUID_OF(0xdef2fe46, 0x7bd6, 0x4b80, 0xbd94, 0xf57fe20d0ce3),
     kernel_stack_walk_rows},
    {25, "Ums", GUID_OF(0x9aec974b, 0x5b8e, 0x4118, 0x9b92, 0x3186d8002ce5), kernel_ums_rows},
    {26, "ALPC", GUID_OF(0x45d8cccd, 0x539f, 0x4b72, 0xa8b7, 0x5c683142609a), kernel_alpc_rows},
    {27, "SplitIo", GUID_OF(0xd837ca92, 0x12b9, 0x44a5, 0xad6a, 0x3a65b3578aa8),
     kernel_split_io_rows},
    {28, "ThreadPool", GUID_OF(0xc861d0e2, 0xa2c1, 0x4d36, 0x9f9c, 0x970bab943a12)},
    {29, "Hypervisor", GUID_OF(0x7f2a405c, 0x69b5, 0x4bf9, 0xa1f5, 0x30e8f1afab5e)},
    {30, "HypervisorX", GUID_OF(0x2ce9a149, 0xeffe, 0x42f0, 0xa635, 0xa1d39e26c8f2)},
    {CLASS_WINSAT, "WinSAT", GUID_OF(0xed54dff8, 0xc409, 0x4cf6, 0xbf83, 0x05e1e61a09c4),
     kernel_winsat_rows},
    {CLASS_IMAGE_ID, "ImageId", GUID_OF(0xb3e675d7, 0x2554, 0x4f18, 0x830b, 0x2762732560de),
     kernel_image_id_rows},
    {CLASS_SYS_CONFIG, "SysConfig", GUID_OF(0x9b79ee91, 0xb5fd, 0x41c0, 0xa243, 0x4248e266e9d0),
     kernel_sys_config_rows},
};
// clang-format on

static const struct kernel_class *find_class(uint8_t group)
{
    for (size_t i = 0; i < COUNT(classes); i++)
        if (classes[i].group == group)
            return &classes[i];
    return NULL;
}

int kernel_class_of(const struct guid *guid)
{
    for (size_t i = 0; i < COUNT(classes); i++)
        if (guid_equal(&classes[i].guid, guid))
            return classes[i].group;
    return -1;
}

struct record kernel_as_classic(const struct record *record)
{
    struct record classic = *record;
    if (record->kind == RECORD_KERNEL) {
        classic.kind = RECORD_CLASSIC;
        classic.guid = kernel_class_guid(kernel_owning_class(record->group, record->opcode));
    }
    return classic;
}

struct guid kernel_class_guid(uint8_t group)
{
    const struct kernel_class *class = find_class(group);
    return class ? class->guid : (struct guid){{0}};
}

uint8_t kernel_owning_class(uint8_t group, uint8_t opcode)
{
    return group == CLASS_PROCESS && opcode == OPCODE_IMAGE_LOAD ? CLASS_IMAGE : group;
}

static const char *name_in(const struct kernel_row *row, uint8_t opcode)
{
    const struct kernel_opcode *known = row->opcodes;
    while (known->name && known->number != opcode)
        known++;
    return known->name;
}

static const struct kernel_row *find_row(const struct kernel_class *class, uint8_t opcode,
                                         uint16_t version, const char **name)
{
    for (const struct kernel_row *row = class ? class->rows : NULL; row && row->opcodes; row++)
        if (version >= row->first_version && version <= row->last_version &&
            (*name = name_in(row, opcode)))
            return row;
    return NULL;
}

bool kernel_newest_version(uint8_t group, uint8_t opcode, uint16_t *version,
                           bool *is_for_attribution)
{
    const struct kernel_class *class = find_class(group);
    const struct kernel_row *newest = NULL;
    for (const struct kernel_row *row = class ? class->rows : NULL; row && row->opcodes; row++)
        if (name_in(row, opcode) && (!newest || row->last_version > newest->last_version))
            newest = row;
    if (newest) {
        *version = newest->last_version;
        *is_for_attribution = newest->is_for_attribution;
    }
    return newest != NULL;
}

bool kernel_knows(uint8_t group, uint8_t opcode, uint16_t version)
{
    const char *name;
    return find_row(find_class(group), opcode, version, &name) != NULL;
}

bool kernel_describe(uint8_t group, uint8_t opcode, uint16_t version, char name[KERNEL_NAME_BYTES],
                     struct layout *layout)
{
    const struct kernel_class *class = find_class(group);
    const char *opcode_name;
    const struct kernel_row *row = find_row(class, opcode, version, &opcode_name);
    *layout = (struct layout){.event = name, .is_kernel = true};
    if (!class) {
        snprintf(name, KERNEL_NAME_BYTES, "Group%u/Opcode%u", group, opcode);
    } else if (!row) {
        snprintf(name, KERNEL_NAME_BYTES, "%s/Opcode%u", class->name, opcode);
    } else {
        snprintf(name, KERNEL_NAME_BYTES, "%s/%s", class->name, opcode_name);
        layout->field_count = row->field_count;
        layout->fields = row->fields;
    }
    return row != NULL;
}

bool kernel_event_at(size_t index, uint8_t *group, uint8_t *opcode, uint16_t *version)
{
    for (size_t i = 0; i < COUNT(classes); i++)
        for (const struct kernel_row *row = classes[i].rows; row && row->opcodes; row++)
            for (const struct kernel_opcode *known = row->opcodes; known->name; known++)
                if (index-- == 0) {
                    *group = classes[i].group;
                    *opcode = known->number;
                    *version = row->first_version;
                    return true;
                }
    return false;
}
