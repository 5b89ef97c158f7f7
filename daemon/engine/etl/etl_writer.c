#include "daemon/engine/etl/etl_writer.h"

#include "daemon/engine/etl/buffer_writer.h"
#include "daemon/engine/etl/record_writer.h"
#include "daemon/engine/etl/records.h"

#include <stdlib.h>

#define SECTOR_BYTES 512

/* One processor's buffer. */
struct open_buffer {
    uint8_t *bytes; /* NULL until it is first needed */
    uint32_t filled;
    bool has_gap;
    /* Of its last record or the end of its gap. It never goes back, since readers order a
     * processor's buffers by it. */
    int64_t flush_ticks;
};

struct etl_writer {
    struct etl_header header;
    struct buffer_writer out;
    struct error failure;
    struct buffer scratch;
    /* The records that share the logfile header's buffer, which waits for any other to come. */
    struct buffer beside_header;
    size_t header_room;
    bool has_header;
    int64_t last_ticks;
    uint16_t last_cpu;
    struct open_buffer buffers[ETL_MAX_PROCESSORS];
};

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static struct open_buffer *buffer_of(struct etl_writer *writer, uint16_t cpu)
{
    struct open_buffer *open = &writer->buffers[cpu % ETL_MAX_PROCESSORS];
    if (UNLIKELY(!open->bytes)) {
        *open = (struct open_buffer){malloc(writer->header.buffer_size), BUFFER_HEADER_BYTES,
                                     .flush_ticks = INT64_MIN};
        if (!open->bytes)
            fail_no_memory(&writer->failure);
        writer->header.processors = MAX(writer->header.processors, cpu % ETL_MAX_PROCESSORS + 1U);
    }
    return writer->failure.status ? NULL : open;
}

static bool encode_header(struct etl_writer *writer, struct error *err)
{
    buffer_clear(&writer->scratch);
    logfile_header_write(&writer->header, &writer->scratch);
    return !writer->scratch.failed || fail_no_memory(err);
}

static void write_header_buffer(struct etl_writer *writer)
{
    const struct etl_header *header = &writer->header;
    struct buffer bytes = {0};
    writer->has_header = true;
    if (!buffer_reserve(&bytes, header->buffer_size) || writer->beside_header.failed) {
        fail_no_memory(&writer->failure);
        buffer_release(&bytes);
        return;
    }
    memset(bytes.data, 0, header->buffer_size);
    bytes.size = BUFFER_HEADER_BYTES;
    logfile_header_write(header, &bytes);
    bytes.size = round_up(bytes.size, RECORD_ALIGNMENT);
    buffer_append(&bytes, writer->beside_header.data, writer->beside_header.size);
    const struct etl_buffer buffer = {
        .size = header->is_compressed ? (uint32_t)round_up(bytes.size, SECTOR_BYTES)
                                      : header->buffer_size,
        .filled = (uint32_t)bytes.size,
        .flags = BUFFER_FLUSHED,
    };
    if (bytes.failed)
        fail_no_memory(&writer->failure);
    else
        buffer_writer_add(&writer->out, &buffer, (uint8_t *)bytes.data, &writer->failure);
    buffer_release(&bytes);
}

/* As in Windows' files, the header's buffer has the records of its class that share its time. */
static bool add_beside_header(struct etl_writer *writer, uint16_t cpu, const void *bytes,
                              size_t size)
{
    struct outline outline;
    struct record record;
    size_t padded_size = round_up(size, RECORD_ALIGNMENT);
    if (cpu || padded_size > writer->header_room || !record_outline(bytes, size, &outline) ||
        outline.ticks != writer->header.timebase.ticks || !record_parse(bytes, &outline, &record) ||
        record.kind != RECORD_KERNEL || record.group != CLASS_HEADER)
        return false;
    buffer_append(&writer->beside_header, bytes, size);
    buffer_append_le(&writer->beside_header, 0, padded_size - size);
    writer->header_room -= padded_size;
    return true;
}

static void write_buffer(struct etl_writer *writer, struct open_buffer *open, uint16_t flags)
{
    const struct etl_buffer buffer = {
        .flush_ticks = open->flush_ticks,
        .size = writer->header.buffer_size,
        .filled = open->filled,
        .cpu = (uint16_t)(open - writer->buffers),
        .flags = flags | (open->has_gap ? BUFFER_EVENTS_LOST : 0) |
                 (writer->header.is_compressed ? BUFFER_COMPRESSED : 0),
    };
    if (!writer->has_header)
        write_header_buffer(writer);
    if (!writer->failure.status)
        buffer_writer_add(&writer->out, &buffer, open->bytes, &writer->failure);
    open->filled = BUFFER_HEADER_BYTES;
    open->has_gap = false;
}

struct etl_writer *etl_writer_create(struct file *file, const struct etl_header *header,
                                     struct error *err)
{
    struct etl_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        fail_no_memory(err);
        return NULL;
    }
    writer->header = *header;
    writer->header.end_utc_ns = 0;
    writer->header.buffers_written = 1;
    writer->out.file = file;
    writer->last_ticks = header->timebase.ticks;
    if (!encode_header(writer, err)) {
        etl_writer_destroy(writer);
        return NULL;
    }
    size_t filled = BUFFER_HEADER_BYTES + round_up(writer->scratch.size, RECORD_ALIGNMENT);
    writer->header.buffer_size = (uint32_t)round_up(MAX(header->buffer_size, filled), KIB);
    writer->header_room = writer->header.buffer_size - filled;
    return writer;
}

void etl_writer_destroy(struct etl_writer *writer)
{
    if (!writer)
        return;
    for (size_t cpu = 0; cpu < ETL_MAX_PROCESSORS; cpu++)
        free(writer->buffers[cpu].bytes);
    buffer_writer_release(&writer->out);
    buffer_release(&writer->scratch);
    buffer_release(&writer->beside_header);
    free(writer);
}

const struct error *etl_writer_failure(const struct etl_writer *writer)
{
    return writer->failure.status ? &writer->failure : NULL;
}

const struct timebase *etl_writer_timebase(const struct etl_writer *writer)
{
    return &writer->header.timebase;
}

uint64_t etl_writer_bytes(const struct etl_writer *writer)
{
    return writer->out.bytes;
}

static void lose_record(struct etl_writer *writer, int64_t ticks)
{
    etl_writer_add_gap(writer, ticks);
    etl_writer_count_loss(writer, 1, 0);
}

void etl_writer_add(struct etl_writer *writer, uint16_t cpu, int64_t ticks, const void *bytes,
                    size_t size)
{
    if (UNLIKELY(!writer->has_header)) {
        if (add_beside_header(writer, cpu, bytes, size))
            return;
        write_header_buffer(writer);
    }
    struct open_buffer *open = buffer_of(writer, cpu);
    size_t padded_size = round_up(size, RECORD_ALIGNMENT);
    if (UNLIKELY(!open))
        return;
    if (UNLIKELY(BUFFER_HEADER_BYTES + padded_size > writer->header.buffer_size)) {
        lose_record(writer, ticks);
        return;
    }
    /* Some readers reject an empty buffer, so one with a gap takes at least one record. */
    if (UNLIKELY(
            open->filled + padded_size > writer->header.buffer_size ||
            (open->has_gap && ticks > open->flush_ticks && open->filled > BUFFER_HEADER_BYTES)))
        write_buffer(writer, open, 0);
    uint8_t *room = open->bytes + open->filled;
    memset(room + padded_size - RECORD_ALIGNMENT, 0, RECORD_ALIGNMENT);
    memcpy(room, bytes, size);
    open->filled += (uint32_t)padded_size;
    open->flush_ticks = MAX(open->flush_ticks, ticks);
    writer->last_ticks = MAX(writer->last_ticks, ticks);
    writer->last_cpu = cpu;
}

void etl_writer_add_record(struct etl_writer *writer, const struct record *record)
{
    buffer_clear(&writer->scratch);
    if (record_write(record, 0, &writer->scratch))
        etl_writer_add(writer, record->cpu, record->ticks, writer->scratch.data,
                       writer->scratch.size);
    else
        lose_record(writer, record->ticks);
}

void etl_writer_add_gap_on(struct etl_writer *writer, uint16_t cpu, int64_t until_ticks)
{
    struct open_buffer *open = buffer_of(writer, cpu);
    if (!open)
        return;
    if (open->filled > BUFFER_HEADER_BYTES)
        write_buffer(writer, open, BUFFER_FLUSHED);
    open->has_gap = true;
    open->flush_ticks = MAX(open->flush_ticks, MAX(until_ticks, writer->last_ticks));
}

void etl_writer_add_gap_between(struct etl_writer *writer, uint16_t cpu, int64_t from_ticks,
                                int64_t until_ticks)
{
    struct open_buffer *open = buffer_of(writer, cpu);
    if (open)
        open->flush_ticks = MAX(open->flush_ticks, from_ticks);
    etl_writer_add_gap_on(writer, cpu, until_ticks);
}

void etl_writer_add_gap(struct etl_writer *writer, int64_t until_ticks)
{
    etl_writer_add_gap_on(writer, writer->last_cpu, until_ticks);
}

static void add_count(uint32_t *count, uint64_t more)
{
    *count += (uint32_t)MIN(more, UINT32_MAX - *count);
}

void etl_writer_count_loss(struct etl_writer *writer, uint64_t events, uint64_t buffers)
{
    add_count(&writer->header.events_lost, events == COUNT_UNKNOWN ? 0 : events);
    add_count(&writer->header.buffers_lost, buffers);
}

/* In the order of their times, as the kernel would have. */
void etl_writer_flush(struct etl_writer *writer)
{
    if (!writer->has_header)
        write_header_buffer(writer);
    for (;;) {
        struct open_buffer *first = NULL;
        for (size_t cpu = 0; cpu < ETL_MAX_PROCESSORS; cpu++) {
            struct open_buffer *open = &writer->buffers[cpu];
            if ((open->filled > BUFFER_HEADER_BYTES || open->has_gap) &&
                (!first || open->flush_ticks < first->flush_ticks))
                first = open;
        }
        if (!first)
            return;
        write_buffer(writer, first, BUFFER_FLUSHED);
    }
}

bool etl_writer_finish(struct etl_writer *writer, int64_t end_utc_ns, struct error *err)
{
    struct etl_header *header = &writer->header;
    etl_writer_flush(writer);
    if (writer->failure.status) {
        *err = writer->failure;
        return false;
    }
    header->end_utc_ns = MAX(end_utc_ns, timebase_utc_ns(&header->timebase, writer->last_ticks));
    header->buffers_written = writer->out.count;
    return encode_header(writer, err) &&
           file_write_at(writer->out.file, BUFFER_HEADER_BYTES, writer->scratch.data,
                         writer->scratch.size, err);
}
