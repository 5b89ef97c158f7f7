#include "daemon/live/etw/delivery.h"

#include "config/kernel_groups.h"
#include "daemon/engine/decode/kernel/kernel.h"

#define ITEM_HEADER_BYTES 8
#define ITEM_PEBS_INDEX 7
#define ITEM_COUNTERS 8
#define ITEM_PROVIDER_TRAITS 12

/* The extended items follow, chained as in an .etl, and then the payload. */
struct delivered_event {
    struct etw_header header;
    uint16_t cpu;
    uint16_t payload_size;
    uint32_t items_size;
};

static size_t packed_size(const struct etw_item *item)
{
    return ITEM_HEADER_BYTES + (((size_t)item->size + 7) & ~(size_t)7);
}

/* Writes the header and the padding, and returns where the data goes. */
static uint8_t *begin_item(uint8_t *out, const struct etw_item *item, bool has_next)
{
    size_t size = packed_size(item);
    uint16_t header[] = {(uint16_t)size, item->type, has_next, item->size};
    memset(out + size - 8, 0, 8);
    memcpy(out, header, sizeof header);
    return out + sizeof header;
}

static uint8_t *pack_item(uint8_t *out, const struct etw_item *item, bool has_next)
{
    uint8_t *data = begin_item(out, item, has_next);
    if (item->size)
        memcpy(data, item->data, item->size);
    return out + packed_size(item);
}

void delivery_copy(struct queue *queue, const struct etw_event *event)
{
    size_t items_size = 0;
    for (size_t i = 0; i < event->item_count; i++)
        items_size += packed_size(&event->items[i]);
    struct delivered_event *entry =
        queue_reserve(queue, sizeof *entry + items_size + event->payload_size, event->header.ticks);
    if (UNLIKELY(!entry))
        return;
    *entry = (struct delivered_event){event->header, event->cpu, event->payload_size,
                                      (uint32_t)items_size};
    uint8_t *out = (uint8_t *)(entry + 1);
    for (size_t i = 0; i < event->item_count; i++)
        out = pack_item(out, &event->items[i], i + 1 < event->item_count);
    if (event->payload_size)
        memcpy(out, event->payload, event->payload_size);
    queue_commit(queue);
}

/* Whether the header was written by TraceEvent or TraceEventInstance. This works only where ETW
 * preserves the header's type. */
static bool has_provider_header(const struct etw_header *header)
{
    uint8_t type = (uint8_t)header->type;
    return type == 0x0A || type == 0x0B || type == 0x14 || type == 0x15;
}

/* A classic provider can use any event class GUID, including the kernel's. Real kernel headers have
 * no level, unless ETW puts their number of hardware counters there, and they are the only classic
 * headers with extended items. The classes that merging adds to a file never come from the
 * kernel. */
static bool may_be_kernel(const struct delivered_event *entry, int class_number, bool has_kernel)
{
    return (has_kernel || class_number == CLASS_HEADER) && class_number < CLASS_COUNT &&
           (!entry->header.level || entry->items_size) && !has_provider_header(&entry->header);
}

/* ETW turns the hardware counters in a kernel header into extended items. False: the event has an
 * item that no kernel header could produce. */
static bool read_kernel_items(const struct delivered_event *entry, struct record *record)
{
    struct reader in = reader_over(entry + 1, entry->items_size);
    struct reader counters = {0};
    while (in.left) {
        read_u16(&in);
        uint16_t type = read_u16(&in);
        read_u16(&in);
        struct reader data = read_part(&in, read_u16(&in));
        read_bytes(&in, -data.left & 7);
        if (type == ITEM_COUNTERS)
            counters = data;
        else if (type != ITEM_PEBS_INDEX)
            return false;
    }
    record->counters = counters.next;
    record->counter_count = (uint8_t)MIN(counters.left / sizeof(uint64_t), UINT8_MAX);
    return true;
}

static void read_provider_part(const struct delivered_event *entry, struct record *record)
{
    const struct etw_header *header = &entry->header;
    record->guid = header->guid;
    record->level = header->level;
    if (record->kind == RECORD_CLASSIC)
        return;
    record->id = header->id;
    if (record->kind == RECORD_MESSAGE)
        return;
    record->channel = header->channel;
    record->task = header->task;
    record->keywords = header->keywords;
    record->is_string = header->flags & ETW_HEADER_IS_STRING;
    record->activity = header->activity;
    record->extended = (const uint8_t *)(entry + 1);
    record->extended_size = entry->items_size;
}

enum delivery_kind delivery_kind_of(const void *queued)
{
    static const struct guid lost_event =
        GUID_OF(0x6a399ae0, 0x4bc6, 0x4de9, 0x870b, 0x3657f8947e7e);
    static const struct guid header_class =
        GUID_OF(0x68fdd900, 0x4a3e, 0x11d1, 0x84f4, 0x0000f80464e3);
    const struct etw_header *header = &((const struct delivered_event *)queued)->header;
    if (UNLIKELY(guid_equal(&header->guid, &lost_event)))
        return DELIVERY_LOSS;
    return guid_equal(&header->guid, &header_class) || has_provider_header(header)
               ? DELIVERY_UNTIMED
               : DELIVERY_RECORD;
}

void delivery_read(const void *queued, bool has_kernel, struct record *record)
{
    const struct delivered_event *entry = queued;
    const struct etw_header *header = &entry->header;
    *record = (struct record){
        .kind = RECORD_EVENT,
        .ticks = header->ticks,
        .pid = header->pid,
        .tid = header->tid,
        .cpu = header->flags & ETW_HEADER_HAS_CPU_INDEX ? entry->cpu : (uint8_t)entry->cpu,
        .pointer_size = header->flags & ETW_HEADER_32_BIT ? 4 : 8,
        .version = header->version,
        .opcode = header->opcode,
        .payload = (const uint8_t *)(entry + 1) + entry->items_size,
        .payload_size = entry->payload_size,
    };
    if (header->flags & ETW_HEADER_IS_MESSAGE) {
        record->kind = RECORD_MESSAGE;
    } else if (header->flags & ETW_HEADER_IS_CLASSIC) {
        int class_number = kernel_class_of(&header->guid);
        if (class_number >= 0 && may_be_kernel(entry, class_number, has_kernel) &&
            (LIKELY(!entry->items_size) || read_kernel_items(entry, record))) {
            record->kind = RECORD_KERNEL;
            record->group = (uint8_t)class_number;
            return;
        }
        /* The decoder trusts the class of a classic record, so a record that fakes a kernel class
         * stays a RECORD_EVENT. */
        if (class_number < 0)
            record->kind = RECORD_CLASSIC;
    }
    read_provider_part(entry, record);
}

uint64_t delivery_processor_time(const void *queued)
{
    return ((const struct delivered_event *)queued)->header.processor_time;
}

void delivery_name_provider(struct record *record, const char *name, struct buffer *scratch)
{
    /* Provider traits are a 16-bit size followed by the NUL-terminated name. */
    size_t name_size = strlen(name) + 1;
    struct etw_item item = {.type = ITEM_PROVIDER_TRAITS, .size = (uint16_t)(2 + name_size)};
    size_t size = packed_size(&item);
    buffer_clear(scratch);
    uint8_t *chain = (uint8_t *)buffer_reserve(scratch, size + record->extended_size);
    if (!chain)
        return;
    uint8_t *traits = begin_item(chain, &item, record->extended_size != 0);
    memcpy(traits, &item.size, sizeof item.size);
    memcpy(traits + sizeof item.size, name, name_size);
    memcpy(chain + size, record->extended, record->extended_size);
    record->extended = chain;
    record->extended_size += (uint32_t)size;
}
