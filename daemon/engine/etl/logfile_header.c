#include "daemon/engine/etl/logfile_header.h"

#include "daemon/engine/etl/record_writer.h"
#include "proto/common/base/calendar.h"
#include "proto/common/base/utf.h"
#include "proto/event/event.h"

#include <stdio.h>
#include <stdlib.h>

#define MODE_SEQUENTIAL 0x1
#define MODE_CIRCULAR 0x2
#define MODE_COMPRESSED 0x04000000
#define MODE_NO_PER_PROCESSOR_BUFFERING 0x10000000
#define TIME_ZONE_BYTES 176
#define USUAL_TIMER_RESOLUTION 156250
#define AT_TIMER_RESOLUTION 24
#define AT_POINTERS 56
#define REBASE_MAX_TRIES 4096

/* A provenance is these parts in this order, of which only the first is always there. */
#define BY_ETWD "[written by etwd]"
#define FILTERED " filtered="
#define FROM " from="
#define UNTIL " until="
#define WIDER_LOSSES " losses=whole-trace"
#define COVERAGE " note="

/* A time that is not set stays 0. */
static int64_t read_filetime(struct reader *in)
{
    int64_t filetime = (int64_t)read_u64(in);
    return filetime > 0 ? ticks_to_ns(filetime - FILETIME_OF_1970, FILETIME_HZ) : 0;
}

static void set_clock(struct etl_header *header, uint32_t clock, int64_t counter_hz)
{
    struct timebase *base = &header->timebase;
    base->kind = clock == TICKS_SYSTEM_TIME || clock == TICKS_CYCLES ? clock : TICKS_COUNTER;
    int64_t hz = base->kind == TICKS_SYSTEM_TIME ? FILETIME_HZ
                 : base->kind == TICKS_CYCLES    ? header->cpu_mhz * INT64_C(1000000)
                                                 : counter_hz;
    header->is_clock_guessed = hz <= 0;
    base->frequency = hz > 0 ? (uint64_t)hz : FILETIME_HZ;
}

/* Leaves `in` at the session's name. */
static void read_fixed_part(struct reader *in, struct etl_header *header)
{
    header->buffer_size = read_u32(in);
    header->os_major = read_u8(in);
    header->os_minor = read_u8(in);
    read_u16(in); /* the layout's version */
    header->os_build = read_u32(in);
    header->processors = read_u32(in);
    header->end_utc_ns = read_filetime(in);
    read_bytes(in, 8); /* timer resolution and maximum file size */
    uint32_t mode = read_u32(in);
    header->is_circular = mode & MODE_CIRCULAR;
    header->is_compressed = mode & MODE_COMPRESSED;
    header->shares_its_buffers = mode & MODE_NO_PER_PROCESSOR_BUFFERING;
    if (header->shares_its_buffers && header->processors == 1) /* which counts sets of buffers */
        header->processors = 0;
    header->buffers_written = read_u32(in);
    read_bytes(in, 8); /* start buffers, and a pointer size that the record's kind also gives */
    header->events_lost = read_u32(in);
    header->cpu_mhz = read_u32(in);
    read_bytes(in, 2 * header->pointer_size + TIME_ZONE_BYTES);
    header->boot_utc_ns = read_filetime(in);
    int64_t counter_hz = (int64_t)read_u64(in);
    header->timebase.utc_ns = read_filetime(in);
    set_clock(header, read_u32(in), counter_hz);
    header->buffers_lost = read_u32(in);
}

static char *read_name(struct reader *in)
{
    const uint8_t *units = in->next;
    size_t count = 0;
    while (read_u16(in))
        count++;
    char *name = malloc(count * UTF8_MAX_GROWTH + 1);
    if (name)
        name[utf8_from_utf16(name, units, count)] = '\0';
    return name;
}

static bool skip(const char **text, const char *word)
{
    bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static void read_time_after(const char **text, const char *word, int64_t *utc_ns)
{
    if (!skip(text, word))
        return;
    char time[TIME_TEXT_BYTES];
    int size = (int)strcspn(*text, " ");
    (void)snprintf(time, sizeof time, "%.*s", size, *text);
    *text += size;
    int64_t parsed_ns;
    if (calendar_parse(time, &parsed_ns, &(int64_t){0}, &(struct error){0}))
        *utc_ns = parsed_ns;
}

void logfile_header_set_coverage(struct etl_header *header, const char *coverage)
{
    (void)snprintf(header->provenance.coverage, ETL_COVERAGE_BYTES, "%.*s",
                   (int)utf8_cut(coverage, strlen(coverage), ETL_COVERAGE_BYTES - 1), coverage);
}

static void read_provenance(const char *text, struct etl_header *header)
{
    struct etl_provenance *provenance = &header->provenance;
    *provenance = (struct etl_provenance){skip(&text, BY_ETWD), .window = ALL_TIME};
    if (!provenance->is_by_etwd)
        return;
    if (skip(&text, FILTERED))
        provenance->omits = (uint8_t)strtoul(text, (char **)&text, 10) | OMITS_EVENTS;
    read_time_after(&text, FROM, &provenance->window.from_utc_ns);
    read_time_after(&text, UNTIL, &provenance->window.until_utc_ns);
    provenance->has_wider_losses = skip(&text, WIDER_LOSSES);
    if (skip(&text, COVERAGE) && notice_is_coverage(text))
        logfile_header_set_coverage(header, text);
}

bool logfile_header_read(const struct record *record, struct etl_header *header, struct error *err)
{
    struct reader in = reader_over(record->payload, record->payload_size);
    header->pointer_size = record->pointer_size;
    header->timebase.ticks = record->ticks;
    read_fixed_part(&in, header);
    if (in.overrun)
        return fail(err, STATUS_DATA_LOSS, "the logfile header is cut off");
    memcpy(header->fixed_part, record->payload, record->payload_size - in.left);
    header->session = read_name(&in);
    char *file = read_name(&in);
    bool ok = header->session && file;
    if (ok)
        read_provenance(file, header);
    free(file);
    return ok || fail_no_memory(err);
}

static void append_filetime(struct buffer *out, int64_t utc_ns)
{
    int64_t units = utc_ns / FILETIME_NS + (utc_ns % FILETIME_NS > 0);
    buffer_append_le(out, utc_ns ? (uint64_t)(units + FILETIME_OF_1970) : 0, 8);
}

static void write_fixed_part(const struct etl_header *header, struct buffer *out)
{
    const struct reader old = reader_over(header->fixed_part, sizeof header->fixed_part);
    const struct timebase *base = &header->timebase;
    size_t pointers_bytes = 2 * (size_t)header->pointer_size;
    struct reader resolution = reader_at(old, AT_TIMER_RESOLUTION);
    struct reader zone = reader_at(old, AT_POINTERS + pointers_bytes);
    struct reader counter = reader_at(zone, TIME_ZONE_BYTES + 8);
    uint32_t timer_resolution = read_u32(&resolution);
    uint64_t counter_hz = base->kind == TICKS_COUNTER ? base->frequency : read_u64(&counter);

    buffer_append_le(out, header->buffer_size, 4);
    buffer_append_le(out, header->os_major, 1);
    buffer_append_le(out, header->os_minor, 1);
    buffer_append(out, header->is_compressed ? "\2\0" : "\1\5", 2); /* the layout's version */
    buffer_append_le(out, header->os_build, 4);
    buffer_append_le(out, MAX(header->processors, 1), 4);
    append_filetime(out, header->end_utc_ns);
    buffer_append_le(out, timer_resolution ? timer_resolution : USUAL_TIMER_RESOLUTION, 4);
    buffer_append_le(out, 0, 4); /* the maximum file size */
    buffer_append_le(out,
                     MODE_SEQUENTIAL | (header->is_compressed ? MODE_COMPRESSED : 0) |
                         (header->shares_its_buffers ? MODE_NO_PER_PROCESSOR_BUFFERING : 0),
                     4);
    buffer_append_le(out, header->buffers_written, 4);
    buffer_append_le(out, 1, 4); /* start buffers */
    buffer_append_le(out, header->pointer_size, 4);
    buffer_append_le(out, header->events_lost, 4);
    buffer_append_le(out, base->kind == TICKS_CYCLES ? base->frequency / 1000000 : header->cpu_mhz,
                     4);
    buffer_append(out, (const uint8_t[16]){0}, pointers_bytes);
    buffer_append(out, zone.next, TIME_ZONE_BYTES);
    append_filetime(out, header->boot_utc_ns);
    buffer_append_le(out, counter_hz ? counter_hz : FILETIME_HZ, 8);
    append_filetime(out, base->utc_ns);
    buffer_append_le(out, base->kind, 4);
    buffer_append_le(out, header->buffers_lost, 4);
}

static void write_time_after(struct buffer *text, const char *word, int64_t utc_ns)
{
    if (utc_ns == INT64_MIN || utc_ns == INT64_MAX)
        return;
    char time[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, time);
    buffer_printf(text, "%s%s", word, time);
}

static void write_provenance(const struct etl_provenance *provenance, struct buffer *out)
{
    struct buffer text = {0};
    buffer_append_text(&text, BY_ETWD);
    if (provenance->omits)
        buffer_printf(&text, FILTERED "%u", provenance->omits);
    write_time_after(&text, FROM, provenance->window.from_utc_ns);
    write_time_after(&text, UNTIL, provenance->window.until_utc_ns);
    buffer_printf(&text, "%s%s%s", provenance->has_wider_losses ? WIDER_LOSSES : "",
                  *provenance->coverage ? COVERAGE : "", provenance->coverage);
    utf16_append_text(out, buffer_text(&text));
    out->failed |= text.failed;
    buffer_release(&text);
}

void logfile_header_write(const struct etl_header *header, struct buffer *out)
{
    struct buffer payload = {0};
    write_fixed_part(header, &payload);
    utf16_append_text(&payload, header->session);
    write_provenance(&header->provenance, &payload);
    const struct record record = {.kind = RECORD_KERNEL,
                                  .ticks = header->timebase.ticks,
                                  .pid = ID_UNKNOWN,
                                  .tid = ID_UNKNOWN,
                                  .pointer_size = header->pointer_size,
                                  .version = 2,
                                  .payload = (const uint8_t *)payload.data,
                                  .payload_size = (uint32_t)payload.size};
    out->failed |= payload.failed || !record_write(&record, 0, out);
    buffer_release(&payload);
}

static uint32_t saturating_sum(uint32_t a, uint32_t b)
{
    return a + MIN(b, UINT32_MAX - a);
}

void logfile_header_join(struct etl_header *header, const struct etl_header *other)
{
    if (other->pointer_size > header->pointer_size) {
        header->pointer_size = other->pointer_size;
        memcpy(header->fixed_part, other->fixed_part, sizeof header->fixed_part);
    }
    header->buffer_size = MAX(header->buffer_size, other->buffer_size);
    header->processors = MAX(header->processors, other->processors);
    header->shares_its_buffers &= other->shares_its_buffers;
    header->is_compressed |= other->is_compressed;
    header->events_lost = saturating_sum(header->events_lost, other->events_lost);
    header->buffers_lost = saturating_sum(header->buffers_lost, other->buffers_lost);
    header->provenance.omits |= other->provenance.omits;
}

struct timebase logfile_header_rebase(const struct timebase *base, int64_t ticks)
{
    int64_t frequency = (int64_t)base->frequency;
    struct timebase best = {base->kind, base->frequency};
    __extension__ __int128 least = frequency;
    for (int64_t back = 0; least && back <= MIN(frequency / 1000, REBASE_MAX_TRIES); back++) {
        int64_t tried = ticks_add(ticks, -back);
        __extension__ __int128 units = (__int128)ticks_minus(tried, base->ticks) * FILETIME_HZ,
                               excess = (units % frequency + frequency) % frequency;
        if (excess < least) {
            least = excess;
            best.ticks = tried;
        }
    }
    int64_t utc_ns = timebase_utc_ns(base, best.ticks);
    best.utc_ns = ticks_add(utc_ns, -((utc_ns % FILETIME_NS + FILETIME_NS) % FILETIME_NS));
    return best;
}
