/* Decodes a stream's frames into batches. Frames are untrusted input. One thread. */
#pragma once
#include "proto/common/base/error.h"
#include "proto/event/batch.h"
#include "proto/event/block.h"

struct frame {
    uint64_t sequence;
    /* The caller drops the batch. It may be empty, and it does not point into the frame's bytes.
     * Its catalog changes when the stream restarts its schema ids from 0. */
    struct batch *batch;
    /* NULL, unless the reader keeps blocks and the frame had some. They are in the batch's arena,
     * and last until the next frame is read. The batch then has no events. */
    const struct blocks *blocks;
    const struct blob *result; /* an encoded QueryResult in the batch's arena, or NULL */
    bool is_last;
    struct error end; /* if it is the last: STATUS_OK or why the stream ended */
};

struct frame_reader;

/* As many events as stay in a core's cache until they are read. */
#define FRAME_PART_EVENTS 256

/* A frame's blocks become batches of at most `part_events` events. NULL: out of memory. */
struct frame_reader *frame_reader_create(size_t part_events);
void frame_reader_destroy(struct frame_reader *reader);

/* About what the stream's definitions and an unfinished frame take. */
size_t frame_reader_bytes(const struct frame_reader *reader);

/* NULL if the stream has not defined it. */
const struct schema *frame_reader_schema(const struct frame_reader *reader, uint32_t id);

/* Makes the reader use a batch_recycler. */
void frame_reader_recycle(struct frame_reader *reader);

/* Whether a frame's blocks are returned as they are. Otherwise, as at first, they become events. */
void frame_reader_keep_blocks(struct frame_reader *reader, bool keeps_blocks);

/* Takes every frame of one stream, in order. Checking the sequence is left to the caller. */
bool frame_read(struct frame_reader *reader, const void *bytes, size_t size, struct frame *frame,
                struct error *err);

/* Whether the last frame has more events. They must all be read before the next frame is. */
bool frame_reader_has_rest(const struct frame_reader *reader);
bool frame_read_rest(struct frame_reader *reader, struct frame *frame, struct error *err);
