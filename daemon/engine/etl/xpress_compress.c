#include "daemon/engine/etl/xpress_compress.h"

#include "daemon/engine/etl/xpress.h"

#define HASH_BITS 13
#define SHORTEST_MATCH 3
#define LONGEST_MATCH 32768
#define FLAG_BITS 32

struct xpress_writer {
    uint8_t *next;
    uint8_t *flags_at;
    uint32_t flags;
    unsigned flag_count;
    uint8_t *nibble_at; /* the byte whose high half is free, or NULL */
};

static void put(struct xpress_writer *out, size_t value, size_t width)
{
    memcpy(out->next, &value, width);
    out->next += width;
}

static void begin_flags(struct xpress_writer *out)
{
    out->flags_at = out->next;
    out->next += sizeof out->flags;
    out->flag_count = 0;
}

static void end_item(struct xpress_writer *out, bool is_match)
{
    out->flags = out->flags << 1 | is_match;
    if (++out->flag_count < FLAG_BITS)
        return;
    memcpy(out->flags_at, &out->flags, sizeof out->flags);
    begin_flags(out);
}

static void put_nibble(struct xpress_writer *out, size_t nibble)
{
    if (out->nibble_at) {
        *out->nibble_at |= (uint8_t)(nibble << 4);
        out->nibble_at = NULL;
    } else {
        out->nibble_at = out->next;
        put(out, nibble, 1);
    }
}

/* A length has 3 bits, and when those are full a nibble, a byte and then all of it in two bytes. */
static void put_match(struct xpress_writer *out, size_t distance, size_t length)
{
    length -= SHORTEST_MATCH;
    put(out, (distance - 1) << 3 | MIN(length, 7), 2);
    if (length >= 7)
        put_nibble(out, MIN(length - 7, 15));
    if (length >= 7 + 15)
        put(out, MIN(length - (7 + 15), 255), 1);
    if (length >= 7 + 15 + 255)
        put(out, length, 2);
    end_item(out, true);
}

/* Of the SHORTEST_MATCH bytes there. */
static size_t hash_at(const uint8_t *bytes)
{
    uint32_t value = bytes[0] | bytes[1] << 8 | (uint32_t)bytes[2] << 16;
    return value * UINT32_C(0x9e3779b1) >> (32 - HASH_BITS);
}

static size_t match_length(const uint8_t *bytes, size_t size, size_t earlier, size_t at)
{
    size_t length = 0;
    if (earlier < at && at - earlier <= XPRESS_HISTORY)
        while (length < MIN(size - at, LONGEST_MATCH) &&
               bytes[earlier + length] == bytes[at + length])
            length++;
    return length;
}

void xpress_compress(const uint8_t *bytes, size_t size, struct buffer *out)
{
    uint8_t *start = (uint8_t *)buffer_reserve(out, size + size / 8 + 2 * sizeof(uint32_t));
    if (!start)
        return;
    uint32_t latest[1 << HASH_BITS] = {0}; /* the last position with each hash */
    struct xpress_writer writer = {start};
    begin_flags(&writer);
    for (size_t at = 0; at < size;) {
        size_t earlier = size - at >= SHORTEST_MATCH ? latest[hash_at(bytes + at)] : at;
        size_t length = match_length(bytes, size, earlier, at);
        if (length >= SHORTEST_MATCH) {
            put_match(&writer, at - earlier, length);
        } else {
            length = 1;
            put(&writer, bytes[at], 1);
            end_item(&writer, false);
        }
        for (; length--; at++)
            if (size - at >= SHORTEST_MATCH)
                latest[hash_at(bytes + at)] = (uint32_t)at;
    }
    /* A match with no bytes ends the stream. */
    unsigned unused = FLAG_BITS - writer.flag_count;
    uint32_t flags = (uint32_t)((((uint64_t)writer.flags + 1) << unused) - 1);
    memcpy(writer.flags_at, &flags, sizeof flags);
    out->size += (size_t)(writer.next - start);
}
