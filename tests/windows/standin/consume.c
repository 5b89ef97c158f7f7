/* The consumer: OpenTraceW, ProcessTrace and CloseTrace. */
#include "tests/windows/standin/file_reader.h"
#include "tests/windows/standin/logfile.h"
#include "tests/windows/standin/order.h"
#include "tests/windows/standin/rights.h"
#include "tests/windows/standin/session.h"

#include <stdlib.h>
#include <wchar.h>

#define MAX_CONSUMERS 256
#define MAX_ITEMS 32
#define FIRST_HANDLE 0x10000 /* apart from controllers' handles, so that a mix-up shows */
#define POISON 0xDD

struct consumer {
    TRACEHANDLE handle; /* 0: the place is free */
    EVENT_TRACE_LOGFILEW logfile;
    wchar_t name[NAME_UNITS + 1];
    struct buffer file; /* its bytes, unless the consumer is live */
    bool is_processing;
    volatile bool is_closed;
};

/* This process's, under the machine's lock. */
static struct consumer consumers[MAX_CONSUMERS];
static TRACEHANDLE next_handle = FIRST_HANDLE;

/* One call of ProcessTrace. */
struct reading {
    struct consumer *consumer;
    const volatile struct session *slot;
    struct session session; /* a copy, since the slot may pass to another */
    struct order order;
    int64_t from, until; /* FILETIMEs */
    struct buffer entries, lent;
    uint64_t callback_cycles; /* for the benchmark */
};

static struct consumer *find_consumer(TRACEHANDLE handle)
{
    for (size_t i = 0; i < MAX_CONSUMERS; i++)
        if (consumers[i].handle == handle)
            return &consumers[i];
    return NULL;
}

static ULONG open_file(struct call *call, EVENT_TRACE_LOGFILEW *logfile, TRACEHANDLE *handle)
{
    call_note_text(call, "file", logfile->LogFileName);
    struct consumer *consumer = find_consumer(0);
    if (logfile->ProcessTraceMode & PROCESS_TRACE_MODE_REAL_TIME || !consumer ||
        !(logfile->ProcessTraceMode & PROCESS_TRACE_MODE_EVENT_RECORD) ||
        !logfile->EventRecordCallback)
        return call_breach(call, ERROR_INVALID_PARAMETER,
                           "not a consumer of a file's event records");
    struct buffer bytes = {0};
    ULONG status = file_reader_open(logfile, &bytes);
    if (status)
        buffer_release(&bytes);
    else
        *consumer = (struct consumer){*handle = next_handle++, *logfile, .file = bytes};
    return status;
}

/* A missing session is not reported here, since Windows need not report it here. */
static ULONG open_trace(struct call *call, EVENT_TRACE_LOGFILEW *logfile, TRACEHANDLE *handle)
{
    const ULONG needed = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD;
    if (!logfile || !logfile->LoggerName == !logfile->LogFileName)
        return call_breach(call, ERROR_INVALID_PARAMETER, "name either a session or a file");
    if (logfile->LogFileName)
        return open_file(call, logfile, handle);
    call_note_text(call, "session", logfile->LoggerName);
    call_note(call, "mode", logfile->ProcessTraceMode);
    if ((logfile->ProcessTraceMode & needed) != needed || !logfile->EventRecordCallback ||
        wcslen(logfile->LoggerName) > NAME_UNITS)
        return call_breach(call, ERROR_INVALID_PARAMETER, "not a live consumer of event records");
    if (!caller_may_trace())
        return ERROR_ACCESS_DENIED;
    struct consumer *consumer = find_consumer(0);
    if (!consumer)
        return call_breach(call, ERROR_NO_SYSTEM_RESOURCES, "consumers' handles are never closed");
    const struct session *session = session_named(logfile->LoggerName);
    if (session) {
        logfile->LogfileHeader = logfile_header(session);
        logfile->BufferSize = logfile->LogfileHeader.BufferSize;
        logfile->IsKernelTrace = session->is_system;
    }
    *consumer = (struct consumer){*handle = next_handle++, *logfile};
    consumer->logfile.LoggerName = wcscpy(consumer->name, logfile->LoggerName);
    return ERROR_SUCCESS;
}

static TRACEHANDLE WINAPI standin_OpenTraceW(EVENT_TRACE_LOGFILEW *logfile)
{
    TRACEHANDLE handle = INVALID_PROCESSTRACE_HANDLE;
    struct call call;
    SetLastError(CALL(&call, "OpenTraceW", open_trace(&call, logfile, &handle)));
    return handle;
}
SUPPLY(OpenTraceW);

static ULONG close_trace(struct call *call, TRACEHANDLE handle)
{
    struct consumer *consumer = handle ? find_consumer(handle) : NULL;
    if (!consumer || consumer->is_closed)
        return call_breach(call, ERROR_INVALID_HANDLE, "not an open consumer's handle");
    call_note_text(call, "session", consumer->name);
    consumer->is_closed = true;
    if (consumer->is_processing)
        return ERROR_CTX_CLOSE_PENDING;
    consumer->handle = 0;
    buffer_release(&consumer->file);
    return ERROR_SUCCESS;
}

static ULONG WINAPI standin_CloseTrace(TRACEHANDLE handle)
{
    struct call call;
    return CALL(&call, "CloseTrace", close_trace(&call, handle));
}
SUPPLY(CloseTrace);

/* All that the callback sees lies in one block, which is spoilt when it returns. */
struct callback_record {
    EVENT_RECORD event;
    EVENT_HEADER_EXTENDED_DATA_ITEM items[MAX_ITEMS];
    uint8_t bytes[];
};

static uint8_t *lend_item(struct callback_record *callback_record, uint8_t *end, struct item item)
{
    EVENT_RECORD *event = &callback_record->event;
    end += -(uintptr_t)end % 8;
    if (event->ExtendedDataCount)
        callback_record->items[event->ExtendedDataCount - 1].Linkage = true;
    event->ExtendedData = callback_record->items;
    callback_record->items[event->ExtendedDataCount++] = (EVENT_HEADER_EXTENDED_DATA_ITEM){
        .ExtType = item.type,
        .DataSize = (USHORT)item.data.left,
        .DataPtr = (uintptr_t)memcpy(end, item.data.next, item.data.left),
    };
    return end + item.data.left;
}

/* The counters in a kernel header come as an item too. */
static void lend_items(struct callback_record *callback_record, const struct record *record)
{
    uint8_t *end = callback_record->bytes + record->payload_size;
    struct reader in = reader_over(record->extended, record->extended_size);
    struct item item = {ITEM_COUNTERS,
                        reader_over(record->counters, record->counter_count * sizeof(uint64_t))};
    if (record->counter_count)
        end = lend_item(callback_record, end, item);
    while (callback_record->event.ExtendedDataCount < MAX_ITEMS && item_next(&in, &item))
        end = lend_item(callback_record, end, item);
}

static void deliver_at(void *context, const struct record *record, int64_t filetime)
{
    struct reading *reading = context;
    EVENT_TRACE_LOGFILEW *logfile = &reading->consumer->logfile;
    logfile->CurrentTime = filetime;
    if (logfile->CurrentTime < reading->from || logfile->CurrentTime > reading->until)
        return;
    buffer_clear(&reading->lent);
    buffer_fill(&reading->lent, (char)POISON,
                sizeof(struct callback_record) + record_stored_size(record));
    struct callback_record *callback_record = (void *)reading->lent.data;
    callback_record->event = (EVENT_RECORD){
        .EventHeader = record_header(record),
        .BufferContext = {.ProcessorIndex = record->cpu,
                          .LoggerId = reading->slot
                                          ? (USHORT)session_handle((const void *)reading->slot)
                                          : 0},
        .UserDataLength = (USHORT)record->payload_size,
        .UserData = memcpy(callback_record->bytes, record->payload, record->payload_size),
        .UserContext = logfile->Context,
    };
    lend_items(callback_record, record);
    if (!(logfile->ProcessTraceMode & PROCESS_TRACE_MODE_RAW_TIMESTAMP))
        callback_record->event.EventHeader.TimeStamp.QuadPart = logfile->CurrentTime;
    call_set_in_callback(true);
    uint64_t called = __builtin_ia32_rdtsc();
    logfile->EventRecordCallback(&callback_record->event);
    reading->callback_cycles += __builtin_ia32_rdtsc() - called;
    call_set_in_callback(false);
    memset(callback_record, POISON, reading->lent.size);
}

static void deliver(struct reading *reading, const struct record *record)
{
    deliver_at(reading, record, session_filetime(&reading->session, record->ticks));
}

static bool is_over(const struct reading *reading)
{
    return reading->slot->serial != reading->session.serial;
}

static bool has_news(const struct reading *reading)
{
    return is_over(reading) || reading->consumer->is_closed ||
           reading->slot->closed != reading->order.listed ||
           (reading->order.waiting.size && reading->slot->flushes != reading->order.flushes) ||
           session_is_flush_due((const struct session *)reading->slot);
}

/* Learns of the buffers that have been closed. False: there will be no more. */
static bool fetch(struct reading *reading)
{
    struct session *session = (struct session *)reading->slot;
    while (!has_news(reading))
        Sleep(POLL_MS);
    machine_lock();
    if (!is_over(reading) && session_is_flush_due(session))
        session_flush(session);
    bool has_more =
        !is_over(reading) && session_is_real_time(session) && !reading->consumer->is_closed;
    order_learn(&reading->order, is_over(reading) ? UINT64_MAX : session->closed,
                has_more ? session->flushes : UINT32_MAX);
    machine_unlock();
    return has_more;
}

/* The buffers go back to the pool only after the callbacks, so a slow consumer causes loss. */
static void deliver_entries(struct reading *reading, uint64_t used)
{
    struct session *session = (struct session *)reading->slot;
    const struct order *order = &reading->order;
    uint64_t taken = order->listed - order->waiting.size / sizeof(struct closed_buffer);
    struct reader in = reader_over(reading->entries.data, reading->entries.size);
    for (struct entry entry; entry_next(&in, &entry);)
        deliver(reading, &entry.record);
    machine_lock();
    if (!is_over(reading) && taken > session->consumed) {
        session->consumed = taken;
        session->held_bytes -= MIN(used, session->held_bytes - session->unflushed_bytes);
    }
    machine_unlock();
}

static ULONG read_session(struct reading *reading)
{
    EVENT_TRACE_LOGFILEW *logfile = &reading->consumer->logfile;
    struct record header = logfile_header_record(&reading->session, &reading->entries);
    deliver(reading, &header);
    for (bool has_more = true; has_more;) {
        has_more = fetch(reading);
        for (uint64_t used = 0; order_next(&reading->order, &reading->entries, &used); used = 0) {
            deliver_entries(reading, used);
            if (!reading->entries.size)
                continue;
            logfile->BuffersRead++;
            if (logfile->BufferCallback && !logfile->BufferCallback(logfile))
                return ERROR_CANCELLED;
        }
    }
    return ERROR_SUCCESS;
}

static ULONG begin_reading(struct call *call, const TRACEHANDLE *handles, ULONG count,
                           struct reading *reading)
{
    if (!handles)
        return call_breach(call, ERROR_INVALID_PARAMETER, "no handles");
    if (count != 1)
        return call_breach(call, ERROR_BAD_LENGTH, "one live handle at a time");
    if (*handles < FIRST_HANDLE || *handles >= next_handle)
        return call_breach(call, ERROR_INVALID_HANDLE, "not a consumer's handle");
    struct consumer *consumer = find_consumer(*handles);
    if (!consumer) /* CloseTrace may fairly win the race */
        return ERROR_INVALID_HANDLE;
    if (consumer->is_processing)
        return call_breach(call, ERROR_INVALID_PARAMETER, "the handle is being processed already");
    if (consumer->file.size) {
        reading->consumer = consumer;
        return ERROR_SUCCESS;
    }
    call_note_text(call, "session", consumer->name);
    const struct session *session = session_named(consumer->name);
    if (!session || !session_is_real_time(session))
        return ERROR_WMI_INSTANCE_NOT_FOUND;
    if (reading->from && session->is_system)
        call_breach(call, ERROR_SUCCESS, "a start time discards the opening rundown");
    consumer->is_processing = true;
    reading->consumer = consumer;
    reading->slot = session;
    reading->session = *session;
    reading->order = (struct order){session->serial, session->consumed};
    return ERROR_SUCCESS;
}

static int64_t filetime_or(const FILETIME *time, int64_t otherwise)
{
    return time ? (int64_t)time->dwHighDateTime << 32 | time->dwLowDateTime : otherwise;
}

static ULONG WINAPI standin_ProcessTrace(TRACEHANDLE *handles, ULONG count, FILETIME *from,
                                         FILETIME *until)
{
    struct reading reading = {.from = filetime_or(from, 0), .until = filetime_or(until, INT64_MAX)};
    struct call call;
    ULONG status = CALL(&call, "ProcessTrace", begin_reading(&call, handles, count, &reading));
    if (!reading.consumer)
        return status;
    const struct consumer *consumer = reading.consumer;
    status = consumer->file.size ? file_reader_read(&consumer->logfile.LogfileHeader,
                                                    &consumer->file, deliver_at, &reading)
                                 : read_session(&reading);
    order_release(&reading.order);
    buffer_release(&reading.entries);
    buffer_release(&reading.lent);
    call_begin(&call, "return from ProcessTrace");
    call_note(&call, "callback_cycles", reading.callback_cycles);
    reading.consumer->is_processing = false;
    if (reading.consumer->is_closed)
        reading.consumer->handle = 0;
    return call_end(&call, call.injected ? call.injected : status);
}
SUPPLY(ProcessTrace);
