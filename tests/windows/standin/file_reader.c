#include "tests/windows/standin/file_reader.h"

#include "daemon/engine/etl/records.h"
#include "tests/windows/standin/logfile.h"

#include <stdio.h>

#define SYSTEM_HEADER_SIZE 32
#define AT_TIMESTAMP 16 /* in a system header */
#define AT_PROCESSOR 40 /* these two in a buffer's */
#define AT_FILLED 48
#define FILETIME_HZ 10000000

ULONG file_reader_open(EVENT_TRACE_LOGFILEW *logfile, struct buffer *bytes)
{
    FILE *file = _wfopen(logfile->LogFileName, L"rb");
    if (!file)
        return ERROR_FILE_NOT_FOUND;
    char part[4096];
    for (size_t size; (size = fread(part, 1, sizeof part, file));)
        buffer_append(bytes, part, size);
    (void)fclose(file);
    TRACE_LOGFILE_HEADER *header = &logfile->LogfileHeader;
    size_t start = BUFFER_HEADER_SIZE + SYSTEM_HEADER_SIZE;
    if (bytes->failed || bytes->size < start + sizeof *header)
        return ERROR_FILE_CORRUPT;
    memcpy(header, bytes->data + start, sizeof *header);
    logfile->BufferSize = header->BufferSize;
    bool is_whole = (uint64_t)header->BufferSize * header->BuffersWritten == bytes->size;
    return is_whole && header->PointerSize == sizeof(void *) && header->PerfFreq.QuadPart &&
                   header->EndTime.QuadPart >= header->StartTime.QuadPart
               ? ERROR_SUCCESS
               : ERROR_FILE_CORRUPT;
}

ULONG file_reader_read(const TRACE_LOGFILE_HEADER *header, const struct buffer *bytes,
                       void (*take)(void *context, const struct record *record, int64_t filetime),
                       void *context)
{
    int64_t start_ticks;
    memcpy(&start_ticks, bytes->data + BUFFER_HEADER_SIZE + AT_TIMESTAMP, sizeof start_ticks);
    for (size_t offset = 0; offset < bytes->size; offset += header->BufferSize) {
        const uint8_t *buffer = (const uint8_t *)bytes->data + offset;
        ULONG size, filled;
        memcpy(&size, buffer, sizeof size);
        memcpy(&filled, buffer + AT_FILLED, sizeof filled);
        if (size != header->BufferSize || filled > size ||
            buffer[AT_PROCESSOR] >= header->NumberOfProcessors)
            return ERROR_FILE_CORRUPT;
        struct outline outline;
        for (size_t at = BUFFER_HEADER_SIZE; at < filled; at += (outline.size + 7U) & ~7U) {
            struct record record;
            if (!record_outline(buffer + at, filled - at, &outline) || outline.size > filled - at ||
                !record_parse(buffer + at, &outline, &record))
                return ERROR_FILE_CORRUPT;
            record.cpu = buffer[AT_PROCESSOR];
            take(context, &record,
                 header->StartTime.QuadPart +
                     (record.ticks - start_ticks) * FILETIME_HZ / header->PerfFreq.QuadPart);
        }
    }
    return ERROR_SUCCESS;
}
