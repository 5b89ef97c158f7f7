#include "daemon/engine/recording/recording.h"

#include "daemon/engine/recording/omissions_message.h"
#include "proto/wire/protobuf.h"
#include "proto/wire/schema_reader.h"

#ifndef __clang_analyzer__ /* the analyzer takes xxhash's NULL check as proof of a NULL pointer */
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>
#include <zstd.h>

#define CHECKED_BYTES (BLOCK_HEADER_BYTES - 4)

enum {
    ID_FACTS_SESSION = 1,
    ID_FACTS_OS,
    ID_FACTS_OS_MAJOR,
    ID_FACTS_OS_MINOR,
    ID_FACTS_OS_BUILD,
    ID_FACTS_PROCESSORS,
    ID_FACTS_CPU_MHZ,
    ID_FACTS_POINTER_SIZE,
    ID_FACTS_BOOT,
    ID_FACTS_SERIES,
    ID_FACTS_PART,
    ID_FACTS_OMISSIONS,
    FACTS_IDS
};

uint32_t recording_checksum(const void *bytes, size_t size)
{
    return XXH32(bytes, size, 0);
}

static void put_u32(struct buffer *out, uint32_t value)
{
    buffer_append(out, &value, sizeof value);
}

void recording_put_header(struct buffer *out, uint32_t version)
{
    buffer_append(out, RECORDING_MAGIC, RECORDING_MAGIC_BYTES);
    put_u32(out, version);
}

void block_header_put(struct buffer *out, const struct block_header *header)
{
    buffer_append(out, BLOCK_MARKER, BLOCK_MARKER_BYTES);
    put_u32(out, header->kind);
    put_u32(out, header->number);
    buffer_append(out, &header->events_before, sizeof header->events_before);
    put_u32(out, header->stored_bytes);
    put_u32(out, header->plain_bytes);
    put_u32(out, header->checksum);
    if (!out->failed)
        put_u32(out, recording_checksum(out->data + out->size - CHECKED_BYTES, CHECKED_BYTES));
}

bool block_header_read(struct reader in, struct block_header *header)
{
    const uint8_t *start = read_bytes(&in, BLOCK_MARKER_BYTES);
    header->kind = read_u32(&in);
    header->number = read_u32(&in);
    header->events_before = read_u64(&in);
    header->stored_bytes = read_u32(&in);
    header->plain_bytes = read_u32(&in);
    header->checksum = read_u32(&in);
    uint32_t checksum = read_u32(&in);
    return start && !in.overrun && memcmp(start, BLOCK_MARKER, BLOCK_MARKER_BYTES) == 0 &&
           checksum == recording_checksum(start, CHECKED_BYTES) &&
           header->stored_bytes <= BLOCK_MAX_BYTES && header->plain_bytes <= BLOCK_MAX_BYTES;
}

ZSTD_DCtx *block_decompressor_create(void)
{
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    if (decompressor)
        ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, RECORDING_WINDOW_LOG);
    return decompressor;
}

bool block_decompress(ZSTD_DCtx *decompressor, const struct block_header *header,
                      struct reader stored, struct buffer *plain)
{
    size_t size = header->plain_bytes;
    buffer_clear(plain);
    /* The extra byte detects a block that decompresses to more than its header says. */
    ZSTD_outBuffer out = {buffer_reserve(plain, size + 1), size + 1, 0};
    ZSTD_inBuffer in = {stored.next, stored.left, 0};
    if (header->kind == BLOCK_FIRST)
        ZSTD_DCtx_reset(decompressor, ZSTD_reset_session_only);
    if (!out.dst || ZSTD_isError(ZSTD_decompressStream(decompressor, &out, &in)))
        return false;
    plain->size = out.pos;
    return in.pos == in.size && out.pos == size;
}

void recording_facts_put(struct buffer *out, const struct recording_facts *facts, uint32_t version)
{
    const struct machine_facts *machine = &facts->machine;
    size_t message = put_begin(out, ID_CONTENT_FACTS);
    put_text(out, ID_FACTS_SESSION, facts->session);
    put_number(out, ID_FACTS_OS, machine->os);
    put_number(out, ID_FACTS_OS_MAJOR, machine->os_major);
    put_number(out, ID_FACTS_OS_MINOR, machine->os_minor);
    put_number(out, ID_FACTS_OS_BUILD, machine->os_build);
    put_number(out, ID_FACTS_PROCESSORS, machine->processors);
    put_number(out, ID_FACTS_CPU_MHZ, machine->cpu_mhz);
    put_number(out, ID_FACTS_POINTER_SIZE, machine->pointer_size);
    put_number(out, ID_FACTS_BOOT, zigzag(machine->boot_utc_ns));
    put_number(out, ID_FACTS_SERIES, facts->series);
    put_number(out, ID_FACTS_PART, facts->part);
    if (version > RECORDING_FIRST_VERSION) {
        size_t omissions = put_begin(out, ID_FACTS_OMISSIONS); /* even an empty list */
        omissions_put(out, &facts->omissions);
        put_end(out, omissions);
    }
    put_end(out, message);
}

bool recording_facts_read(struct reader message, struct arena *arena, struct recording_facts *facts)
{
    struct wire_field fields[FACTS_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return false;
    uint64_t os = fields[ID_FACTS_OS].number;
    *facts = (struct recording_facts){
        .session = wire_text(arena, fields[ID_FACTS_SESSION].bytes),
        .machine = {.os = os <= OS_LINUX ? (enum os_kind)os : OS_UNKNOWN,
                    .os_major = (uint32_t)fields[ID_FACTS_OS_MAJOR].number,
                    .os_minor = (uint32_t)fields[ID_FACTS_OS_MINOR].number,
                    .os_build = (uint32_t)fields[ID_FACTS_OS_BUILD].number,
                    .processors = (uint32_t)fields[ID_FACTS_PROCESSORS].number,
                    .cpu_mhz = (uint32_t)fields[ID_FACTS_CPU_MHZ].number,
                    .pointer_size = (uint32_t)fields[ID_FACTS_POINTER_SIZE].number,
                    .boot_utc_ns = unzigzag(fields[ID_FACTS_BOOT].number)},
        .series = fields[ID_FACTS_SERIES].number,
        .part = fields[ID_FACTS_PART].number,
    };
    static const struct omission unstated = {OMISSION_UNKNOWN, OMITS_UNKNOWN,
                                             "an earlier release of etwd wrote it"};
    return facts->session &&
           (fields[ID_FACTS_OMISSIONS].id
                ? omissions_read(fields[ID_FACTS_OMISSIONS].bytes, arena, &facts->omissions)
                : omissions_add(&facts->omissions, arena, &unstated));
}
