/* Reads and writes the logfile header, which is the first record of an .etl file. */
#pragma once
#include "daemon/engine/record.h"
#include "daemon/engine/time_window.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/error.h"

#define ETL_EXTENSION ".etl"
#define LOGFILE_FIXED_BYTES 280 /* before the names, with pointers of 8 bytes */
#define ETL_COVERAGE_BYTES 768

/* What etwd says of a file that it has cut or saved. It takes the place of the file's own name in
 * the header, so the file has no record that Windows would not have written. */
struct etl_provenance {
    bool is_by_etwd; /* otherwise the rest is 0, and `window` is ALL_TIME */
    /* Bits of enum omitted. The file does not have the filter itself, which can name the very thing
     * that was to be left out. */
    uint8_t omits;
    bool has_wider_losses; /* the loss counts are those of a longer trace */
    struct time_window window;
    char coverage[ETL_COVERAGE_BYTES]; /* of a snapshot, as batch_coverage gives it; or "" */
};

struct etl_header {
    char *session;
    uint32_t buffer_size;
    uint32_t os_major, os_minor, os_build;
    uint32_t processors;     /* 0 if the trace does not say */
    bool shares_its_buffers; /* among the processors, so its records name none */
    uint32_t cpu_mhz;
    uint8_t pointer_size;
    struct timebase timebase;
    bool is_clock_guessed; /* the header gives no usable frequency */
    int64_t boot_utc_ns;
    int64_t end_utc_ns; /* 0 if the file was never finished */
    uint32_t buffers_written;
    uint32_t events_lost;
    uint32_t buffers_lost;
    bool is_circular;
    bool is_compressed;
    struct etl_provenance provenance;
    /* The payload as it was read, or zeros. What the members above omit, such as the time zone, is
     * written from here. */
    uint8_t fixed_part[LOGFILE_FIXED_BYTES];
};

static inline bool record_is_logfile_header(const struct record *record)
{
    return record->kind == RECORD_KERNEL && !record->group && !record->opcode;
}

/* The caller frees `header->session`. DATA_LOSS: the record is cut off. */
bool logfile_header_read(const struct record *record, struct etl_header *header, struct error *err);
/* Appends the whole record, as that of a sequential file. */
void logfile_header_write(const struct etl_header *header, struct buffer *out);

void logfile_header_set_coverage(struct etl_header *header,
                                 const char *coverage); /* cuts it to fit */
/* Widens a header to describe the records of another file of the same boot too. It leaves the
 * times, the session and the provenance's window as they are. */
void logfile_header_join(struct etl_header *header, const struct etl_header *other);

/* A timebase that begins at `ticks`, or up to a millisecond before. A header holds its time to
 * 100 ns, so this is the nearby instant that changes the events' times the least: by a nanosecond
 * at most, and on a clock of 10 MHz not at all. */
struct timebase logfile_header_rebase(const struct timebase *base, int64_t ticks);
