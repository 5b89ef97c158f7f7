#include "daemon/engine/export/event_recording.h"

#include "daemon/engine/export/schema_cache.h"
#include "daemon/engine/recording/recording.h"
#include "proto/wire/frame_encoder.h"
#include "proto/wire/frame_writer.h"
#include "proto/wire/protobuf.h"
#include "proto/wire/table_entries.h"

#include <zstd.h>

#define BLOCK_USUAL_BYTES (32 * KIB)    /* uncompressed; the most that a truncated file loses */
#define SECTION_USUAL_BYTES (512 * KIB) /* the most that one damaged byte loses */
#define COMPRESSION_LEVEL 3

/* A schema's id in the last section that had it. */
struct announcement {
    uint64_t section;
    uint32_t id;
};

struct recording {
    struct formatter formatter;
    struct recording_facts facts;
    struct machine_facts live_machine; /* copied into `facts` when the first live batch arrives */
    bool names_sessions;
    uint32_t version;
    struct arena arena;
    ZSTD_CCtx *compressor;
    struct schema_cache announcements;
    int64_t latest_utc_ns;

    /* The open section. */
    uint64_t section; /* counts from 1 */
    size_t section_bytes;
    uint32_t schema_count;
    struct timebase timebase; /* its frequency is 0 until one is written */
    struct buffer session, host;
    bool has_facts;

    /* The open block. */
    struct block_header header;
    uint64_t events;
    struct buffer content;
    struct buffer stored;

    /* The open frame. */
    struct buffer frame; /* all but its events */
    struct frame_encoder encoder;
    size_t events_bytes;
    bool is_state;
};

static struct recording *recording_of(struct formatter *formatter)
{
    return CONTAINER(formatter, struct recording, formatter);
}

static void close_frame(struct recording *self)
{
    if (self->events_bytes)
        frame_encoder_finish(&self->encoder, self->is_state, &self->frame);
    put_bytes(&self->content, ID_CONTENT_FRAME, self->frame.data, self->frame.size);
    self->content.failed |= self->frame.failed;
    buffer_clear(&self->frame);
    self->events_bytes = 0;
}

static void put_block(struct recording *self, struct buffer *out, const void *stored, size_t size)
{
    self->header.stored_bytes = (uint32_t)size;
    self->header.checksum = recording_checksum(stored, size);
    block_header_put(out, &self->header);
    buffer_append(out, stored, size);
    self->header.number++;
    self->header.events_before = self->events;
}

static bool compress(struct recording *self, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer plain = {self->content.data, self->content.size, 0};
    buffer_clear(&self->stored);
    for (size_t left = 1; left;) {
        size_t room = ZSTD_compressBound(plain.size - plain.pos) + left;
        ZSTD_outBuffer stored = {buffer_reserve(&self->stored, room), room, 0};
        if (!stored.dst)
            return false;
        left = ZSTD_compressStream2(self->compressor, &stored, &plain, directive);
        if (ZSTD_isError(left))
            return false;
        self->stored.size += stored.pos;
    }
    return true;
}

static void close_block(struct recording *self, struct buffer *out, bool ends_section)
{
    close_frame(self);
    self->header.kind = self->section_bytes ? BLOCK_NEXT : BLOCK_FIRST;
    self->header.plain_bytes = (uint32_t)self->content.size;
    self->section_bytes += self->content.size;
    ends_section |= self->section_bytes >= SECTION_USUAL_BYTES;
    if (self->content.failed || !compress(self, ends_section ? ZSTD_e_end : ZSTD_e_flush))
        out->failed = true;
    else
        put_block(self, out, self->stored.data, self->stored.size);
    buffer_clear(&self->content);
    if (ends_section) {
        self->section++;
        self->section_bytes = self->schema_count = 0;
        self->timebase.frequency = 0;
        self->has_facts = false;
        frame_encoder_restart(&self->encoder);
        buffer_clear(&self->session);
        buffer_clear(&self->host);
    }
}

static bool is_block_full(const struct recording *self)
{
    return self->content.size + self->frame.size + self->events_bytes >= BLOCK_USUAL_BYTES;
}

static void put_facts(struct recording *self)
{
    if (!self->has_facts)
        recording_facts_put(&self->content, &self->facts, self->version);
    self->has_facts = true;
}

static void put_name(struct recording *self, uint32_t id, struct buffer *current, const char *name)
{
    size_t begun = put_begin(&self->content, id); /* even an empty one */
    buffer_append_text(&self->content, name);
    put_end(&self->content, begun);
    buffer_clear(current);
    buffer_append_text(current, name);
}

/* Prepares the open frame for events or a gap from `context`. A change of session, host, clock or
 * state flag starts a new frame. */
static void use_context(struct recording *self, const struct format_context *context)
{
    const struct batch *batch = context->batch;
    const char *session = self->names_sessions && context->session ? context->session : "";
    bool is_new_session = strcmp(session, buffer_text(&self->session)) != 0;
    const char *host = batch->host ? batch->host : "";
    bool is_new_host = strcmp(host, buffer_text(&self->host)) != 0;
    bool is_new_timebase = !timebase_equal(&self->timebase, &batch->timebase);
    if (is_new_session || is_new_host || is_new_timebase || batch->is_state != self->is_state)
        close_frame(self);
    if (batch->timebase.is_live && self->live_machine.os && !self->facts.machine.os) {
        self->facts.machine = self->live_machine;
        self->has_facts = false;
    }
    put_facts(self);
    if (is_new_session)
        put_name(self, ID_CONTENT_SESSION, &self->session, session);
    if (is_new_host)
        put_name(self, ID_CONTENT_HOST, &self->host, host);
    if (is_new_timebase)
        frame_put_timebase(&self->frame, &batch->timebase);
    self->timebase = batch->timebase;
    self->is_state = batch->is_state;
}

/* NULL: out of memory. */
static inline const struct announcement *announce(struct recording *self, struct schema_map *map,
                                                  const struct schema *schema)
{
    struct announcement *known = schema_map_get(map, schema);
    if (UNLIKELY(!known))
        known = schema_map_put(map, schema, arena_array(&map->arena, 1, sizeof *known));
    if (UNLIKELY(known && known->section != self->section)) {
        *known = (struct announcement){self->section, self->schema_count++};
        frame_put_schema(&self->frame, schema, known->id);
    }
    return known;
}

static void note_time(struct recording *self, const struct format_context *context, int64_t ticks)
{
    int64_t utc_ns = timebase_utc_ns(&context->batch->timebase, ticks);
    self->latest_utc_ns = MAX(self->latest_utc_ns, utc_ns);
}

static void write_events(struct formatter *formatter, struct buffer *out,
                         const struct format_context *context, const struct event *events,
                         size_t count)
{
    struct recording *self = recording_of(formatter);
    struct schema_map *map = schema_cache_map(&self->announcements, context);
    frame_encoder_begin_batch(&self->encoder);
    for (size_t i = 0; i < count;) {
        use_context(self, context);
        do {
            const struct announcement *known = map ? announce(self, map, events[i].schema) : NULL;
            if (UNLIKELY(!known)) {
                out->failed = true;
                return;
            }
            self->events_bytes = frame_encoder_add(&self->encoder, &events[i], known->id);
            self->events += !self->is_state;
        } while (++i < count && !is_block_full(self));
        note_time(self, context, events[i - 1].ticks);
        if (is_block_full(self))
            close_block(self, out, false);
    }
}

static void close_gap_or_notice(struct recording *self, struct buffer *out)
{
    close_frame(self);
    if (is_block_full(self))
        close_block(self, out, false);
}

/* Says which file and source a gap is of, if it is of only one source. */
static void put_gap_origin(struct recording *self, const struct batch *batch)
{
    if (!batch->gap_origin || !batch->origin_count || self->version == RECORDING_FIRST_VERSION)
        return;
    for (size_t i = 1; i < batch->origin_count; i++)
        if (batch->origins[i].source != batch->origins->source)
            return;
    struct origin origin = *batch->gap_origin;
    origin.source = batch->origins->source;
    origin.boot_utc_ns = batch->origins->boot_utc_ns;
    origin_entry_put(&self->content, ID_CONTENT_GAP_ORIGIN, &origin, false);
}

static void write_gap(struct formatter *formatter, struct buffer *out,
                      const struct format_context *context, const struct gap *gap)
{
    struct recording *self = recording_of(formatter);
    close_frame(self);
    use_context(self, context);
    put_gap_origin(self, context->batch);
    frame_put_gap(&self->frame, gap);
    note_time(self, context, gap->until_ticks);
    close_gap_or_notice(self, out);
}

static void write_notice(struct formatter *formatter, struct buffer *out, const char *text)
{
    struct recording *self = recording_of(formatter);
    close_frame(self);
    put_facts(self);
    frame_put_notice(&self->frame, text);
    close_gap_or_notice(self, out);
}

static void flush(struct formatter *formatter, struct buffer *out)
{
    struct recording *self = recording_of(formatter);
    if (self->content.size || self->content.failed || self->frame.size || self->events_bytes)
        close_block(self, out, false);
}

static void begin(struct formatter *formatter, struct buffer *out)
{
    recording_put_header(out, recording_of(formatter)->version);
}

static void end(struct formatter *formatter, struct buffer *out)
{
    struct recording *self = recording_of(formatter);
    if (self->has_facts || !self->header.number) {
        put_facts(self);
        close_block(self, out, true);
    }
    self->header.kind = BLOCK_END;
    self->header.plain_bytes = sizeof self->latest_utc_ns;
    put_block(self, out, &self->latest_utc_ns, sizeof self->latest_utc_ns);
}

static void destroy(struct formatter *formatter)
{
    struct recording *self = recording_of(formatter);
    ZSTD_freeCCtx(self->compressor);
    frame_encoder_release(&self->encoder);
    schema_cache_release(&self->announcements);
    arena_release(&self->arena);
    buffer_release(&self->session);
    buffer_release(&self->host);
    buffer_release(&self->content);
    buffer_release(&self->stored);
    buffer_release(&self->frame);
    free(self);
}

static struct formatter *create(const struct format_options *options)
{
    struct formatter *formatter = formatter_allocate(&recording_format, sizeof(struct recording));
    if (!formatter)
        return NULL;
    struct recording *self = recording_of(formatter);
    if (options->facts)
        self->facts = *options->facts;
    self->facts.session = arena_text(&self->arena, self->facts.session ? self->facts.session : "");
    struct omissions omissions = self->facts.omissions;
    self->facts.omissions = (struct omissions){0};
    self->live_machine = options->live_machine;
    self->names_sessions = options->names_sessions;
    self->section = 1;
    self->version = options->is_for_old_reader ? RECORDING_FIRST_VERSION : RECORDING_VERSION;
    self->compressor = ZSTD_createCCtx();
    if (!self->facts.session || !self->compressor ||
        !omissions_add_all(&self->facts.omissions, &self->arena, &omissions, NULL) ||
        !frame_encoder_init(&self->encoder, options->is_for_old_reader, &self->frame,
                            BLOCKS_FOR_FILE)) {
        destroy(formatter);
        return NULL;
    }
    ZSTD_CCtx_setParameter(self->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(self->compressor, ZSTD_c_windowLog, RECORDING_WINDOW_LOG);
    return formatter;
}

const struct format recording_format = {
    .name = "etwd",
    .is_binary = true,
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .end = end,
    .events = write_events,
    .gap = write_gap,
    .notice = write_notice,
    .flush = flush,
};
