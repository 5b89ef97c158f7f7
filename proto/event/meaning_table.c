/* The one table that says what each kernel event means. It implements meaning.h. */
#include "proto/common/base/utf.h"
#include "proto/common/base/wildcard.h"
#include "proto/event/clr.h"
#include "proto/event/schema.h"

#define KERNEL(name) KERNEL_PROVIDER ":" name

enum { OPCODE_START = 1, OPCODE_STOP = 2 };

/* The first row whose pattern matches a kernel event's name applies. `key` and `name` are the names
 * of those two fields, which differ between classes. */
static const struct meaning_row {
    const char *pattern;
    enum subject subject;
    enum topic topic;
    enum phase phase;
    enum category category;
    enum action action;
    unsigned traits;
    const char *key;
    const char *name;
} rows[] = {
    {KERNEL("Process/Start"), SUBJECT_CALLER, TOPIC_PROCESS, PHASE_BEGINS, CATEGORY_PROCESS,
     ACTION_START, .key = "UniqueProcessKey"},
    {KERNEL("Process/End"), SUBJECT_CALLER, TOPIC_PROCESS, PHASE_ENDS, CATEGORY_PROCESS,
     ACTION_EXIT, .key = "UniqueProcessKey"},
    {KERNEL("Process/DCStart"), SUBJECT_PAYLOAD, TOPIC_PROCESS, PHASE_EXISTS, CATEGORY_PROCESS,
     ACTION_EXISTS, .key = "UniqueProcessKey"},
    {KERNEL("Process/DCEnd"), SUBJECT_PAYLOAD, TOPIC_PROCESS, PHASE_EXISTS, CATEGORY_PROCESS,
     ACTION_STILL_EXISTS, .key = "UniqueProcessKey"},
    {KERNEL("Process/Defunct"), SUBJECT_PAYLOAD, TOPIC_PROCESS, PHASE_DEFUNCT,
     .key = "UniqueProcessKey"},
    {KERNEL("Process/PerfCtrRundown"), SUBJECT_PAYLOAD},

    {KERNEL("Thread/Start"), SUBJECT_PAYLOAD, TOPIC_THREAD, PHASE_BEGINS, CATEGORY_THREAD,
     ACTION_START},
    {KERNEL("Thread/End"), SUBJECT_PAYLOAD, TOPIC_THREAD, PHASE_ENDS, CATEGORY_THREAD, ACTION_EXIT},
    {KERNEL("Thread/DCStart"), SUBJECT_PAYLOAD, TOPIC_THREAD, PHASE_EXISTS, CATEGORY_THREAD,
     ACTION_EXISTS},
    {KERNEL("Thread/DCEnd"), SUBJECT_PAYLOAD, TOPIC_THREAD, PHASE_EXISTS, CATEGORY_THREAD,
     ACTION_STILL_EXISTS},
    {KERNEL("Thread/CSwitch"), SUBJECT_PAYLOAD, TOPIC_SWITCH, .category = CATEGORY_SWITCH,
     .traits = TRAIT_OWN_STACK},
    {KERNEL("Thread/ReadyThread"), SUBJECT_CALLER, TOPIC_READY},
    {KERNEL("Thread/SetName"), SUBJECT_CALLER, TOPIC_THREAD_NAME},

    {KERNEL("Image/Load"), SUBJECT_CALLER, TOPIC_IMAGE, PHASE_BEGINS, CATEGORY_IMAGE, ACTION_START,
     .key = "ImageBase"},
    {KERNEL("Image/Unload"), SUBJECT_CALLER, TOPIC_IMAGE, PHASE_ENDS, CATEGORY_IMAGE, ACTION_EXIT,
     .key = "ImageBase"},
    {KERNEL("Image/DCStart"), SUBJECT_PAYLOAD, TOPIC_IMAGE, PHASE_EXISTS, CATEGORY_IMAGE,
     ACTION_EXISTS, .key = "ImageBase"},
    {KERNEL("Image/DCEnd"), SUBJECT_PAYLOAD, TOPIC_IMAGE, PHASE_EXISTS, CATEGORY_IMAGE,
     ACTION_STILL_EXISTS, .key = "ImageBase"},
    {KERNEL("ImageId/Info"), SUBJECT_CALLER, TOPIC_IMAGE_ID, .traits = TRAIT_DESCRIBES,
     .key = "ImageBase"},
    {KERNEL("ImageId/DbgIdRSDS"), SUBJECT_CALLER, TOPIC_IMAGE_ID, .traits = TRAIT_DESCRIBES,
     .key = "ImageBase"},

    {KERNEL("DiskIo/*Init"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO,
     .traits = TRAIT_OWN_STACK | TRAIT_DISK},
    {KERNEL("DiskIo/Read"), SUBJECT_ISSUER, TOPIC_FILE_IO, .category = CATEGORY_DISK, ACTION_READ,
     .traits = TRAIT_DISK | TRAIT_TIMED, .key = "FileObject"},
    {KERNEL("DiskIo/Write"), SUBJECT_ISSUER, TOPIC_FILE_IO, .category = CATEGORY_DISK, ACTION_WRITE,
     .traits = TRAIT_DISK | TRAIT_TIMED, .key = "FileObject"},
    {KERNEL("DiskIo/FlushBuffers"), SUBJECT_ISSUER, TOPIC_FILE_IO, .category = CATEGORY_DISK,
     ACTION_FLUSH, .traits = TRAIT_DISK | TRAIT_TIMED, .key = "FileObject"},
    {KERNEL("DiskIo/Optical*"), SUBJECT_ISSUER, TOPIC_FILE_IO, .traits = TRAIT_DISK | TRAIT_TIMED,
     .key = "FileObject"},
    {KERNEL("DiskIo/*"), SUBJECT_ISSUER, TOPIC_FILE_IO, .traits = TRAIT_DISK, .key = "FileObject"},

    {KERNEL("PageFault/TransitionFault"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_SOFT_FAULT, .traits = TRAIT_OWN_STACK},
    {KERNEL("PageFault/DemandZeroFault"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_SOFT_FAULT, .traits = TRAIT_OWN_STACK},
    {KERNEL("PageFault/CopyOnWrite"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_SOFT_FAULT, .traits = TRAIT_OWN_STACK},
    {KERNEL("PageFault/GuardPageFault"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_ACCESS_FAULT, .traits = TRAIT_OWN_STACK},
    {KERNEL("PageFault/AccessViolation"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_ACCESS_FAULT},
    {KERNEL("PageFault/HardPageFault"), SUBJECT_CALLER, .category = CATEGORY_PAGE_FAULT,
     ACTION_HARD_FAULT, .traits = TRAIT_OWN_STACK},
    {KERNEL("PageFault/HardFault"), SUBJECT_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_PAGE_FAULT,
     ACTION_PAGE_READ, .traits = TRAIT_OWN_STACK | TRAIT_TIMED, .key = "FileObject"},
    {KERNEL("PageFault/VirtualAllocDC*"), SUBJECT_PAYLOAD},
    {KERNEL("PageFault/HeapRangeRundown"), SUBJECT_PAYLOAD},

    {KERNEL("FileIo/Name"), SUBJECT_NOBODY, TOPIC_FILE_NAME, PHASE_EXISTS,
     .traits = TRAIT_OWN_STACK, .key = "FileObject"},
    {KERNEL("FileIo/FileCreate"), SUBJECT_HEADER, TOPIC_FILE_NAME, PHASE_BEGINS,
     .traits = TRAIT_OWN_STACK, .key = "FileObject"},
    {KERNEL("FileIo/FileDelete"), SUBJECT_HEADER, TOPIC_FILE_NAME, PHASE_ENDS,
     .traits = TRAIT_OWN_STACK, .key = "FileObject"},
    {KERNEL("FileIo/FileRundown"), SUBJECT_NOBODY, TOPIC_FILE_NAME, PHASE_EXISTS,
     .traits = TRAIT_OWN_STACK, .key = "FileObject"},
    {KERNEL("FileIo/Create"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, PHASE_BEGINS, CATEGORY_FILE,
     ACTION_OPEN, .traits = TRAIT_OWN_STACK, .name = "OpenPath"},
    {KERNEL("FileIo/Close"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, PHASE_ENDS, CATEGORY_FILE,
     ACTION_CLOSE, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/Read"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_FILE,
     ACTION_READ, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/Write"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_FILE,
     ACTION_WRITE, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/Flush"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_FILE,
     ACTION_FLUSH, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/Delete"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_FILE,
     ACTION_DELETE, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/Rename"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .category = CATEGORY_FILE,
     ACTION_RENAME, .traits = TRAIT_OWN_STACK, .key = "FileKey"},
    {KERNEL("FileIo/OperationEnd"), SUBJECT_ISSUER, TOPIC_FILE_IO},
    {KERNEL("FileIo/MapFileDC*"), SUBJECT_PAYLOAD, TOPIC_FILE_IO, .traits = TRAIT_OWN_STACK,
     .key = "FileObject"},
    {KERNEL("FileIo/MapFile"), SUBJECT_CALLER, TOPIC_FILE_IO, .traits = TRAIT_OWN_STACK,
     .key = "FileObject"},
    {KERNEL("FileIo/UnmapFile"), SUBJECT_CALLER, TOPIC_FILE_IO, .traits = TRAIT_OWN_STACK,
     .key = "FileObject"},
    /* A minifilter's part in an operation, which is not the start of another. */
    {KERNEL("FileIo/PreOp*"), SUBJECT_HEADER, .traits = TRAIT_OWN_STACK},
    {KERNEL("FileIo/PostOp*"), SUBJECT_HEADER, .traits = TRAIT_OWN_STACK},
    /* Their FileName is a search pattern. */
    {KERNEL("FileIo/DirEnum"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .traits = TRAIT_OWN_STACK,
     .key = "FileKey", .name = ""},
    {KERNEL("FileIo/DirNotify"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO,
     .traits = TRAIT_OWN_STACK | TRAIT_WAITS, .key = "FileKey", .name = ""},
    {KERNEL("FileIo/*"), SUBJECT_HEADER_OR_PAYLOAD, TOPIC_FILE_IO, .traits = TRAIT_OWN_STACK,
     .key = "FileKey"},

    {KERNEL("Registry/KCBCreate"), SUBJECT_HEADER, TOPIC_KEY_NAME, PHASE_BEGINS,
     .traits = TRAIT_OWN_STACK, .key = "KeyHandle", .name = "KeyName"},
    {KERNEL("Registry/KCBDelete"), SUBJECT_HEADER, TOPIC_KEY_NAME, PHASE_ENDS,
     .traits = TRAIT_OWN_STACK, .key = "KeyHandle", .name = "KeyName"},
    {KERNEL("Registry/KCBRundown*"), SUBJECT_NOBODY, TOPIC_KEY_NAME, PHASE_EXISTS,
     .traits = TRAIT_OWN_STACK, .key = "KeyHandle", .name = "KeyName"},
    {KERNEL("Registry/HiveDC*"), SUBJECT_NOBODY, .traits = TRAIT_OWN_STACK},
    /* Their KeyName is that of a value. */
    {KERNEL("Registry/SetValue"), SUBJECT_HEADER, TOPIC_KEY_IO, .traits = TRAIT_OWN_STACK,
     .key = "KeyHandle"},
    {KERNEL("Registry/DeleteValue"), SUBJECT_HEADER, TOPIC_KEY_IO, .traits = TRAIT_OWN_STACK,
     .key = "KeyHandle"},
    {KERNEL("Registry/QueryValue"), SUBJECT_HEADER, TOPIC_KEY_IO, .traits = TRAIT_OWN_STACK,
     .key = "KeyHandle"},
    {KERNEL("Registry/*"), SUBJECT_HEADER, TOPIC_KEY_IO, .traits = TRAIT_OWN_STACK,
     .key = "KeyHandle", .name = "KeyName"},

    /* A trailing `*` also matches the IPv6 variant of a network event. */
    {KERNEL("TcpIp/Send*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_SEND},
    {KERNEL("TcpIp/Recv*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_RECEIVE},
    {KERNEL("TcpIp/Connect*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_CONNECT},
    {KERNEL("TcpIp/Accept*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_ACCEPT},
    {KERNEL("TcpIp/Disconnect*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_DISCONNECT},
    {KERNEL("TcpIp/Retransmit*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_RETRANSMIT},
    {KERNEL("TcpIp/*"), SUBJECT_PAYLOAD},
    {KERNEL("UdpIp/Send*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_SEND,
     .traits = TRAIT_UDP},
    {KERNEL("UdpIp/Recv*"), SUBJECT_PAYLOAD, .category = CATEGORY_NETWORK, ACTION_RECEIVE,
     .traits = TRAIT_UDP},
    {KERNEL("UdpIp/*"), SUBJECT_PAYLOAD, .traits = TRAIT_UDP},

    {KERNEL("PerfInfo/SampledProfile"), SUBJECT_CALLER, .category = CATEGORY_SAMPLE,
     .traits = TRAIT_OWN_STACK},
    {KERNEL("PerfInfo/PmcSample"), SUBJECT_CALLER, .traits = TRAIT_OWN_STACK},
    {KERNEL("PerfInfo/SysCall*"), SUBJECT_CALLER, .traits = TRAIT_OWN_STACK},
    {KERNEL("PerfInfo/WdfWorkItem"), SUBJECT_HEADER},
    {KERNEL("PerfInfo/Wdf*"), SUBJECT_NOBODY},
    {KERNEL("PerfInfo/ISR-Unexpected"), SUBJECT_NOBODY},
    {KERNEL("PerfInfo/*DPC"), SUBJECT_NOBODY, TOPIC_DPC, .traits = TRAIT_TIMED},
    {KERNEL("PerfInfo/*ISR*"), SUBJECT_NOBODY, TOPIC_INTERRUPT, .traits = TRAIT_TIMED},
    {KERNEL("PerfInfo/IOTimer"), SUBJECT_NOBODY, .traits = TRAIT_TIMED},
    {KERNEL("PerfInfo/ExpireKTimer2"), SUBJECT_NOBODY},

    {KERNEL("StackWalk/Stack*"), SUBJECT_PAYLOAD, TOPIC_STACK, .traits = TRAIT_OWN_STACK,
     .key = "StackKey"},
    {KERNEL("StackWalk/KeyCreate"), SUBJECT_NOBODY, TOPIC_CACHED_STACK, PHASE_BEGINS,
     .traits = TRAIT_OWN_STACK, .key = "Key"},
    {KERNEL("StackWalk/Key*"), SUBJECT_NOBODY, TOPIC_CACHED_STACK, PHASE_ENDS,
     .traits = TRAIT_OWN_STACK, .key = "Key"},
    {KERNEL("StackWalk/*"), SUBJECT_CALLER, TOPIC_STACK, .traits = TRAIT_OWN_STACK},

    {KERNEL("ALPC/*"), SUBJECT_CALLER, .traits = TRAIT_OWN_STACK},
    {KERNEL("SysConfig/VolumeMapping"), SUBJECT_HEADER, TOPIC_VOLUME, .traits = TRAIT_DESCRIBES,
     .name = "NtPath"},
    {KERNEL("Header/*"), SUBJECT_CALLER, .traits = TRAIT_DESCRIBES},
    {KERNEL("ImageId/*"), SUBJECT_CALLER, .traits = TRAIT_DESCRIBES},
    {KERNEL("SysConfig/*"), SUBJECT_CALLER, .traits = TRAIT_DESCRIBES},
    {KERNEL("SystemConfig/*"), SUBJECT_CALLER, .traits = TRAIT_DESCRIBES},
    /* Any other event is about the pid or tid in its payload, if it has one. */
    {KERNEL("*"), SUBJECT_CALLER},
};

enum field_shape { SHAPE_INTEGER, SHAPE_TEXT, SHAPE_INTEGERS };

static bool has_shape(const struct field *field, enum field_shape shape)
{
    if (shape == SHAPE_TEXT)
        return field->type == FIELD_TEXT && !field->is_array;
    return field->type <= FIELD_POINTER && field->is_array == (shape == SHAPE_INTEGERS);
}

/* The position of the first of `names` (NULL-terminated) that the schema has with that shape, or
 * FIELD_ABSENT. Always FIELD_ABSENT for a schema that is not the kernel's. */
static uint16_t find_any(const struct schema *schema, enum field_shape shape,
                         const char *const *names)
{
    for (; schema->is_kernel && *names; names++) {
        int position = schema_find_field(schema, *names);
        if (position >= 0 && has_shape(&schema->fields[position], shape))
            return (uint16_t)position;
    }
    return FIELD_ABSENT;
}

#define FIND(shape, ...) find_any(schema, shape, (const char *const[]){__VA_ARGS__, NULL})
#define INTEGER(...) FIND(SHAPE_INTEGER, __VA_ARGS__)
#define TEXT(...) FIND(SHAPE_TEXT, __VA_ARGS__)

static struct meaning apply_row(const struct meaning_row *row, const struct schema *schema)
{
    return (struct meaning){
        .subject = row->subject,
        .topic = row->topic,
        .phase = row->phase,
        .category = schema->is_decoded ? row->category : CATEGORY_OTHER,
        .action = schema->is_decoded ? row->action : ACTION_NONE,
        .traits = (uint8_t)row->traits,
        .pid = INTEGER("ProcessId", "PID", "StackProcess", "HRPid"),
        .tid = INTEGER("TThreadId", "ThreadId", "NewThreadId", "IssuingThreadId", "TTID",
                       "StackThread"),
        .uid = INTEGER("UserId"),
        .parent_pid = INTEGER("ParentId"),
        .exit_status = INTEGER("ExitStatus"),
        .old_tid = INTEGER("OldThreadId"),
        .old_priority = INTEGER("OldThreadPriority"),
        .new_priority = INTEGER("NewThreadPriority"),
        .old_state = INTEGER("OldThreadState"),
        .wait_reason = INTEGER("OldThreadWaitReason"),
        .ready_flags = row->topic == TOPIC_READY ? INTEGER("Flag") : FIELD_ABSENT,
        .key = INTEGER(row->key, "BaseAddress"),
        .object = INTEGER("FileObject"),
        .irp = INTEGER("Irp", "IrpPtr"),
        .size = INTEGER("ImageSize", "ModuleSize", "TransferSize", "IoSize", "size", "ByteCount"),
        .offset = INTEGER("ByteOffset", "Offset"),
        .address = INTEGER("InstructionPointer", "ProgramCounter", "Win32StartAddr"),
        .routine = INTEGER("InstructionPointer", "Routine", "RoutineAddr", "ThreadRoutine",
                           "CallbackRoutine", "TimerRoutine", "SysCallAddress"),
        .fault_address = INTEGER("VirtualAddress"),
        .disk = INTEGER("DiskNumber"),
        .source_port = INTEGER("sport"),
        .destination_port = INTEGER("dport"),
        .link_time = INTEGER("TimeDateStamp"),
        .checksum = INTEGER("ImageChecksum"),
        .pdb_age = INTEGER("Age"),
        .stamp = INTEGER("EventTimeStamp"),
        .start_time = INTEGER("InitialTime"),
        .response_time = INTEGER(RESPONSE_TIME_FIELD),
        .name = row->name ? TEXT(row->name) : TEXT("FileName", "ImageFileName", "ThreadName"),
        .command_line = TEXT("CommandLine"),
        .sid = TEXT("UserSID"),
        .drive = TEXT("DosPath"),
        .source = TEXT("saddr"),
        .destination = TEXT("daddr"),
        .pdb_guid = TEXT("Guid"),
        .pdb_name = TEXT("PdbName"),
        .frames = FIND(SHAPE_INTEGERS, "Stack"),
    };
}

static struct meaning kernel_meaning(const struct schema *schema)
{
    const struct meaning_row *row = rows;
    while (!wildcard_match(row->pattern + strlen(KERNEL("")), schema->event))
        row++;
    struct meaning meaning = apply_row(row, schema);
    meaning.traits |= TRAIT_KERNEL_MODE;
    if (meaning.object == meaning.key) /* disk events call the file's key FileObject */
        meaning.object = FIELD_ABSENT;
    if (meaning.subject == SUBJECT_CALLER && meaning.pid == FIELD_ABSENT &&
        meaning.tid == FIELD_ABSENT && meaning.topic != TOPIC_PROCESS)
        meaning.subject = SUBJECT_HEADER;
    return meaning;
}

/* The built-in providers that run in kernel mode. */
static const struct guid drivers[] = {
    GUID_OF(0x22fb2cd6, 0x0e7b, 0x422b, 0xa0c7, 0x2fad1fd0e716), /* Kernel-Process */
    GUID_OF(0xedd08927, 0x9cc4, 0x4e65, 0xb970, 0xc2560fb5c289), /* Kernel-File */
    GUID_OF(0x7dd42a49, 0x5329, 0x4832, 0x8dfd, 0x43d979153a88), /* Kernel-Network */
    GUID_OF(0x70eb4f03, 0xc1de, 0x4f73, 0xa051, 0x33d13d5413bd), /* Kernel-Registry */
    GUID_OF(0xdd5ef90a, 0x6398, 0x47a4, 0xad34, 0x4dcecdef795f), /* HttpService */
};

/* By GUID and id, since each schema names these differently, and they may have none. */
static bool is_clr_stack(const struct schema *schema)
{
    static const struct guid classic = GUID_OF(0xd3363dc0, 0x243a, 0x4620, 0xa4d0, 0x8a07d772f533);
    static const struct {
        struct guid provider;
        uint16_t id;
    } events[] = {
        {CLR_RUNTIME_GUID, 82},
        {CLR_RUNDOWN_GUID, 0},
        {CLR_PRIVATE_GUID, 151},
        {GUID_OF(0xcc2bcbba, 0x16b6, 0x4cf3, 0x8990, 0xd74c2e8af500), 1}, /* Stress */
    };
    for (size_t i = 0; i < COUNT(events); i++)
        if (schema->id == events[i].id && guid_equal(&events[i].provider, &schema->guid))
            return true;
    return guid_equal(&classic, &schema->guid);
}

static struct meaning provider_meaning(const struct schema *schema)
{
    struct meaning_row row = {.traits = TRAIT_OWN_STACK};
    if (schema->is_decoded && (schema->opcode == OPCODE_START || schema->opcode == OPCODE_STOP))
        row.phase = schema->opcode == OPCODE_START ? PHASE_BEGINS : PHASE_ENDS;
    for (size_t i = 0; i < COUNT(drivers); i++)
        if (guid_equal(&drivers[i], &schema->guid))
            row.traits |= TRAIT_KERNEL_MODE;
    if (is_clr_stack(schema))
        row.traits |= TRAIT_CLR_STACK;
    return apply_row(&row, schema);
}

void schema_set_meaning(struct schema *schema)
{
    schema->meaning = schema->is_kernel ? kernel_meaning(schema) : provider_meaning(schema);
}

size_t category_patterns(int category, const char *patterns[CATEGORY_MAX_PATTERNS])
{
    size_t count = 0;
    for (size_t i = 0; category && i < COUNT(rows) && count < CATEGORY_MAX_PATTERNS; i++)
        if ((int)rows[i].category == category)
            patterns[count++] = rows[i].pattern;
    return count;
}

const char *topic_rundown_event(enum topic topic)
{
    return topic == TOPIC_PROCESS  ? "Process/DCStart"
           : topic == TOPIC_THREAD ? "Thread/DCStart"
                                   : "Image/DCStart";
}

bool is_clr_stack_name(const char *event)
{
    static const char *const tasks[] = {"CLRStack/", "CLRStackRundown/", "CLRStackPrivate/",
                                        "CLRStackStress/"};
    for (size_t i = 0; i < COUNT(tasks); i++)
        if (ascii_starts_with(event, tasks[i]))
            return true;
    return false;
}

bool kernel_field_is_parent(const char *name)
{
    return ascii_equal(name, "ParentId");
}

bool kernel_field_is_page_table(const char *name)
{
    return ascii_equal(name, "DirectoryTableBase") || ascii_equal(name, "PageDirectoryBase");
}

enum switch_side switch_field_side(const char *name)
{
    return ascii_starts_with(name, "Old")   ? SIDE_OLD
           : ascii_starts_with(name, "New") ? SIDE_NEW
                                            : SIDE_BOTH;
}
