/* The constants, headers and checksums of the .etwd file format, shared by its writer and reader. A
 * file is a series of compressed blocks, grouped into sections that can each be read alone.
 * docs/recording-format.md specifies it byte for byte. */
#pragma once
#include "daemon/engine/omissions.h"
#include "proto/common/base/arena.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/machine_facts.h"
#include "proto/common/base/reader.h"

#define RECORDING_EXTENSION ".etwd"
#define RECORDING_MAGIC "\211ETWD\r\n\032"
#define RECORDING_MAGIC_BYTES 8
#define RECORDING_HEADER_BYTES 12
#define RECORDING_FIRST_VERSION 1 /* its frames have no blocks */
#define RECORDING_VERSION 2
#define RECORDING_WINDOW_LOG 20

#define BLOCK_MARKER "\347BLK"
#define BLOCK_MARKER_BYTES 4
#define BLOCK_HEADER_BYTES 36
#define BLOCK_MAX_BYTES (64 * MIB) /* compressed or not */
#define END_BLOCK_BYTES (BLOCK_HEADER_BYTES + 8)

enum block_kind {
    BLOCK_FIRST = 1, /* starts a section, which depends on no earlier block */
    BLOCK_NEXT = 2,
    BLOCK_END = 3,
};

/* A decompressed block is a protobuf message. These are its field numbers. */
enum {
    ID_CONTENT_FRAME = 1,
    ID_CONTENT_FACTS,
    ID_CONTENT_SESSION,
    ID_CONTENT_HOST,
    ID_CONTENT_GAP_ORIGIN
};

struct block_header {
    uint32_t kind;
    uint32_t number;
    uint64_t events_before; /* in this file, not counting state */
    uint32_t stored_bytes;
    uint32_t plain_bytes;
    uint32_t checksum; /* of the compressed bytes */
};

static inline bool recording_version_is_known(uint32_t version)
{
    return version >= RECORDING_FIRST_VERSION && version <= RECORDING_VERSION;
}

uint32_t recording_checksum(const void *bytes, size_t size);
void recording_put_header(struct buffer *out, uint32_t version);
void block_header_put(struct buffer *out, const struct block_header *header);
/* False: the bytes do not start with a whole, undamaged header. */
bool block_header_read(struct reader in, struct block_header *header);

struct ZSTD_DCtx_s *block_decompressor_create(void); /* NULL: out of memory */
/* Decompresses a block, replacing the contents of `plain`. A section's blocks must be passed in
 * order. False: the block is damaged, or memory ran out. */
bool block_decompress(struct ZSTD_DCtx_s *decompressor, const struct block_header *header,
                      struct reader stored, struct buffer *plain);

struct recording_facts {
    const char *session; /* or NULL */
    struct machine_facts machine;
    uint64_t series; /* the same in all files that an output writes until it stops; otherwise 0 */
    uint64_t part;   /* the file's position in its series */
    struct omissions omissions;
};

/* Appends `facts` as a field of a block's content. The first version has no omissions. */
void recording_facts_put(struct buffer *out, const struct recording_facts *facts, uint32_t version);
/* Facts that do not state their omissions get an OMISSION_UNKNOWN. False: it is malformed, or
 * memory ran out. */
bool recording_facts_read(struct reader message, struct arena *arena,
                          struct recording_facts *facts);
