#include "daemon/engine/cut/rundown_record.h"

#include "daemon/engine/decode/kernel/kernel.h"
#include "daemon/engine/etl/record_writer.h"
#include "proto/event/clr.h"

#define OPCODE_FILE_NAME 0
#define OPCODE_FILE_OPEN 64

/* Places in a stored header. */
enum {
    AT_KERNEL_OPCODE = 6,
    AT_KERNEL_CLASS = 7,
    AT_CLASSIC_OPCODE = 4,
    AT_GUID = 24,
    AT_EVENT_ID = 40,
    AT_EVENT_OPCODE = 45,
    AT_EVENT_TASK = 46,
};

/* The events of a row have the same payload from `first_version` on. */
static const struct kernel_rundown {
    uint8_t class_number, first_version;
    uint8_t opcodes[4];
    uint8_t by_edge[2];
} kernel_rundowns[] = {
    {CLASS_PROCESS, 1, {1, 2, 3, 4}, {OPCODE_DC_START, OPCODE_DC_END}},
    {CLASS_THREAD, 2, {1, 2, 3, 4}, {OPCODE_DC_START, OPCODE_DC_END}},
    {CLASS_IMAGE, 1, {10, 2, 3, 4}, {OPCODE_DC_START, OPCODE_DC_END}},
    {CLASS_FILE_IO, 0, {0, 32, 35, 36}, {OPCODE_FILE_NAME, 36}},
    {CLASS_REGISTRY, 2, {22, 23, 24, 25}, {24, 25}},
    {CLASS_STACK_WALK, 0, {35, 35, 35, 35}, {36, 36}},
};

/* From the runtime's events and the rundown provider's, to the rundown provider's. */
static const struct clr_rundown {
    uint16_t runtime_ids[2], ids[2]; /* a load and an unload; by edge */
    uint8_t opcodes[2];
    uint16_t task;
} clr_rundowns[] = {
    {{141, 142}, {141, 142}, {35, 36}, 1},
    {{143, 144}, {143, 144}, {39, 40}, 1},
    {{152, 153}, {153, 154}, {35, 36}, 2},
};

static void convert_kernel(const struct record *record, uint8_t class_number,
                           enum rundown_edge edge, uint8_t *bytes)
{
    for (const struct kernel_rundown *row = kernel_rundowns;
         row < kernel_rundowns + COUNT(kernel_rundowns); row++) {
        if (row->class_number != class_number || record->version < row->first_version ||
            !memchr(row->opcodes, record->opcode, sizeof row->opcodes))
            continue;
        struct guid guid = kernel_class_guid(class_number);
        if (record->kind == RECORD_KERNEL)
            bytes[AT_KERNEL_CLASS] = class_number;
        else
            memcpy(bytes + AT_GUID, &guid, sizeof guid);
        bytes[record->kind == RECORD_KERNEL ? AT_KERNEL_OPCODE : AT_CLASSIC_OPCODE] =
            row->by_edge[edge];
    }
}

static void convert_clr(const struct record *record, enum rundown_edge edge, uint8_t *bytes)
{
    static const struct guid runtime = CLR_RUNTIME_GUID, rundown = CLR_RUNDOWN_GUID;
    bool is_rundown = guid_equal(&record->guid, &rundown);
    if (!is_rundown && !guid_equal(&record->guid, &runtime))
        return;
    for (const struct clr_rundown *row = clr_rundowns; row < clr_rundowns + COUNT(clr_rundowns);
         row++) {
        const uint16_t *ids = is_rundown ? row->ids : row->runtime_ids;
        if (record->id != ids[0] && record->id != ids[1])
            continue;
        memcpy(bytes + AT_GUID, &rundown, sizeof rundown);
        memcpy(bytes + AT_EVENT_ID, &row->ids[edge], sizeof row->ids[0]);
        bytes[AT_EVENT_OPCODE] = row->opcodes[edge];
        memcpy(bytes + AT_EVENT_TASK, &row->task, sizeof row->task);
    }
}

/* Moving a FileIo/Create would invent an operation. Its file object gets a name instead. */
static void write_open_file(const struct record *record, int64_t ticks, struct buffer *out)
{
    size_t width = record->pointer_size;
    struct reader payload = reader_over(record->payload, record->payload_size);
    struct reader object = reader_at(payload, record->version < 3 ? 2 * width : width);
    struct reader path = reader_at(payload, record->version < 3 ? 3 * width + 12 : 2 * width + 16);
    struct buffer name = {0};
    buffer_append_le(&name, read_le(&object, width), width);
    buffer_append(&name, path.next, path.overrun ? 0 : path.left);
    const struct record named = {RECORD_KERNEL,
                                 ticks,
                                 ID_UNKNOWN,
                                 ID_UNKNOWN,
                                 .pointer_size = record->pointer_size,
                                 .group = CLASS_FILE_IO,
                                 .version = 2,
                                 .opcode = OPCODE_FILE_NAME,
                                 .payload = (const uint8_t *)name.data,
                                 .payload_size = (uint32_t)name.size};
    out->failed |= name.failed || !record_write(&named, 0, out);
    buffer_release(&name);
}

void rundown_record_write(const struct record *record, enum rundown_edge edge, int64_t ticks,
                          struct buffer *out)
{
    int class_number = record_kernel_class(record);
    if (class_number == CLASS_FILE_IO && record->opcode == OPCODE_FILE_OPEN) {
        write_open_file(record, ticks, out);
        return;
    }
    buffer_append(out, record_stored_bytes(record), record->stored_size);
    if (out->failed)
        return;
    uint8_t *bytes = (uint8_t *)out->data + out->size - record->stored_size;
    record_set_ticks(bytes, record->stored_size, ticks);
    if (class_number >= 0)
        convert_kernel(record, kernel_owning_class((uint8_t)class_number, record->opcode), edge,
                       bytes);
    else if (record->kind == RECORD_EVENT)
        convert_clr(record, edge, bytes);
}
