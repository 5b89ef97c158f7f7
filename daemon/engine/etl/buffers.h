/* Finds the buffers of an .etl file from their headers, and resynchronises after damage. The same
 * offset always gives the same result, so every pass over a file sees the same buffers. */
#pragma once
#include "daemon/engine/etl/etl_file.h"

#define ETL_MAX_PROCESSORS 2048         /* Windows' own limit */
#define ETL_MAX_BUFFER_BYTES (64 * MIB) /* four times Windows' own */

#define BUFFER_FLUSHED 0x01 /* it was written before it was full */
#define BUFFER_EVENTS_LOST 0x02
#define BUFFER_BUFFER_LOST 0x04
#define BUFFER_PROCESSOR_INDEX 0x20
#define BUFFER_COMPRESSED 0x40

struct etl_buffer {
    uint64_t offset;
    int64_t flush_ticks;
    uint32_t size;   /* in the file, which may end sooner */
    uint32_t filled; /* the end of the records, header included, after expansion */
    uint16_t cpu;
    uint16_t flags;
    bool is_repaired; /* a size was wrong, but the rest of the header was plausible */
};

/* Finds the first buffer at or after `offset`, which is 0, or the start or end of a buffer found
 * earlier. False: there are no more. */
bool etl_buffer_find(struct etl_file *file, uint64_t offset, struct etl_buffer *buffer);

/* Whether only zeros lie from `offset` on, as in the unused part of a preallocated file. */
bool etl_buffer_tail_is_blank(struct etl_file *file, uint64_t offset);
