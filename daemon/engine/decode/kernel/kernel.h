/* Looks up the names and layouts of kernel events in the built-in tables. An event class is
 * identified by its group, the number in a kernel record's header. The classes that merging adds to
 * an .etl get group numbers here too. */
#pragma once
#include "daemon/engine/record.h"
#include "daemon/engine/schemas/layout.h"
#include "proto/event/kernel_classes.h"

#define KERNEL_NAME_BYTES 64

int kernel_class_of(const struct guid *guid); /* -1 if it is not a kernel class */
struct guid kernel_class_guid(uint8_t group); /* all zero if the group is unknown */
/* -1 if it is not a kernel record. */
static inline int record_kernel_class(const struct record *record)
{
    if (LIKELY(record->kind == RECORD_KERNEL))
        return record->group;
    return record->kind == RECORD_CLASSIC ? kernel_class_of(&record->guid) : -1;
}

/* The group that an event belongs to, which is not always the one that it is logged under. */
uint8_t kernel_owning_class(uint8_t group, uint8_t opcode);
/* A RECORD_KERNEL as Windows and manifests identify it: a classic record with its class's GUID. Any
 * other record is returned as it is. */
struct record kernel_as_classic(const struct record *record);

/* The last version of an event that the tables have. False: they have none. */
bool kernel_newest_version(uint8_t group, uint8_t opcode, uint16_t *version,
                           bool *is_for_attribution);
bool kernel_knows(uint8_t group, uint8_t opcode, uint16_t version);
/* Fills `layout`, and writes the event's name to `name`. False: the event is not in the tables, so
 * it gets a generic name and no fields. */
bool kernel_describe(uint8_t group, uint8_t opcode, uint16_t version, char name[KERNEL_NAME_BYTES],
                     struct layout *layout);

/* Lists each known event, at the first version of each of its layouts. False: past the last. */
bool kernel_event_at(size_t index, uint8_t *group, uint8_t *opcode, uint16_t *version);
