/* Converts the EVENT_RECORDs that ETW delivers in real time. ETW's callback copies them into the
 * queue, and the session thread turns the queue's entries into records. */
#pragma once
#include "daemon/engine/record.h"
#include "daemon/live/etw/queue.h"
#include "proto/common/base/buffer.h"

#define ETW_HEADER_IS_STRING 0x004U
#define ETW_HEADER_IS_MESSAGE 0x008U
#define ETW_HEADER_32_BIT 0x020U
#define ETW_HEADER_64_BIT 0x040U
#define ETW_HEADER_IS_CLASSIC 0x100U
#define ETW_HEADER_HAS_CPU_INDEX 0x200U

/* These three are laid out as EVENT_HEADER, EVENT_HEADER_EXTENDED_DATA_ITEM and EVENT_RECORD. */
struct etw_header {
    uint16_t size;
    uint16_t type;
    uint16_t flags;
    uint16_t properties;
    uint32_t tid;
    uint32_t pid;
    int64_t ticks;
    struct guid guid;
    uint16_t id;
    uint8_t version;
    uint8_t channel;
    uint8_t level;
    uint8_t opcode;
    uint16_t task;
    uint64_t keywords;
    uint64_t processor_time;
    struct guid activity;
};

struct etw_item {
    uint16_t reserved;
    uint16_t type;
    uint16_t linkage;
    uint16_t size;
    const void *data;
};

struct etw_event {
    struct etw_header header;
    uint16_t cpu;
    uint16_t logger_id;
    uint16_t item_count;
    uint16_t payload_size;
    const struct etw_item *items;
    const void *payload;
    void *context;
};

void delivery_copy(struct queue *queue, const struct etw_event *event);

enum delivery_kind {
    DELIVERY_RECORD,
    /* A record whose timestamp says nothing of the stream's progress: it describes the session, or
     * comes from a classic provider, which can set any timestamp. */
    DELIVERY_UNTIMED,
    DELIVERY_LOSS, /* not a record: ETW's notification of lost events or buffers */
};

/* `queued` is the data of an entry of the queue. */
enum delivery_kind delivery_kind_of(const void *queued);
/* `record` borrows from `queued`. `has_kernel` says whether the kernel logs to the session. */
void delivery_read(const void *queued, bool has_kernel, struct record *record);
uint64_t delivery_processor_time(const void *queued);

/* Adds a provider traits item with `name` to a RECORD_EVENT, for use when no schema names the
 * provider. The event's own traits take precedence. The record then borrows from `scratch`. */
void delivery_name_provider(struct record *record, const char *name, struct buffer *scratch);
