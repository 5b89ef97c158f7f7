#include "clients/etwctl/selftest/etl_reading.h"

#include "clients/etwctl/selftest/workspace.h"
#include "clients/etwctl/selftest/writer.h"
#include "daemon/engine/cut/cut.h"
#include "daemon/engine/etl/etl.h"
#include "proto/common/base/calendar.h"

#include <evntcons.h>
#include <stdlib.h>

#define TOLERANCE_NS 1000 /* Windows gives times in units of 100 ns */

/* What one reader finds of this process's provider events. */
struct etl_tally {
    uint64_t events;
    int64_t first_utc_ns, last_utc_ns;
};

static void tally_add(struct etl_tally *tally, int64_t utc_ns)
{
    tally->first_utc_ns = tally->events++ ? MIN(tally->first_utc_ns, utc_ns) : utc_ns;
    tally->last_utc_ns = MAX(tally->last_utc_ns, utc_ns);
}

static void WINAPI on_record(EVENT_RECORD *record)
{
    const EVENT_HEADER *header = &record->EventHeader;
    if (header->ProcessId == GetCurrentProcessId() &&
        !(header->Flags & EVENT_HEADER_FLAG_CLASSIC_HEADER))
        tally_add(record->UserContext, filetime_to_utc_ns((uint64_t)header->TimeStamp.QuadPart));
}

static ULONG read_with_windows(const char *path, struct etl_tally *tally)
{
    wchar_t *wide = wide_from_utf8(path);
    EVENT_TRACE_LOGFILEW log = {.LogFileName = wide,
                                .ProcessTraceMode = PROCESS_TRACE_MODE_EVENT_RECORD,
                                .EventRecordCallback = on_record,
                                .Context = tally};
    TRACEHANDLE handle = wide ? OpenTraceW(&log) : INVALID_PROCESSTRACE_HANDLE;
    ULONG code = handle == INVALID_PROCESSTRACE_HANDLE ? GetLastError()
                                                       : ProcessTrace(&handle, 1, NULL, NULL);
    if (handle != INVALID_PROCESSTRACE_HANDLE)
        CloseTrace(handle);
    free(wide);
    return code;
}

static void on_event(void *tally, const etwd_event *event)
{
    if (writer_number_of(event, &(uint32_t){0}))
        tally_add(tally, etwd_utc_ns(event));
}

static struct etl_tally read_with_etwd(struct selftest *test, const char *path)
{
    struct etl_tally tally = {0};
    etwd_trace *trace = etwd_begin_file(path);
    etwd_add_named(trace, NUMBERED_EVENT, NULL);
    while (selftest_read(trace, ETWD_FOREVER, on_event, &tally) >= 0) {
    }
    selftest_check_trace(test, trace);
    etwd_end(trace);
    return tally;
}

/* `ours` gets what etwd reads. */
static bool reads_alike(struct selftest *test, const char *path, struct etl_tally *ours)
{
    struct etl_tally theirs = {0};
    *ours = read_with_etwd(test, path);
    return selftest_check_call(test, "OpenTraceW or ProcessTrace",
                               read_with_windows(path, &theirs)) &&
           theirs.events == ours->events &&
           llabs(theirs.first_utc_ns - ours->first_utc_ns) <= TOLERANCE_NS &&
           llabs(theirs.last_utc_ns - ours->last_utc_ns) <= TOLERANCE_NS;
}

static bool is_by_etwd(const char *path)
{
    struct etl *etl = etl_open(path, &(struct error){0});
    bool is_own = etl && etl_get_file(etl)->header.provenance.is_by_etwd;
    etl_close(etl);
    return is_own;
}

/* A cut has a start time of its own, and a rundown that etwd has made. */
static bool second_half_reads_alike(struct selftest *test, const char *path, struct etl_tally whole)
{
    struct cut_request request = CUT_EVERYTHING;
    request.window.from_utc_ns = whole.first_utc_ns + (whole.last_utc_ns - whole.first_utc_ns) / 2;
    struct buffer half = {0};
    struct error err;
    struct etl_tally ours;
    bool is_alike = (cut_to_temporary(path, &request, &half, &(struct cut_summary){0}, &err) ||
                     selftest_fail(test, "cannot cut a file", &err)) &&
                    reads_alike(test, buffer_text(&half), &ours) && ours.events;
    buffer_release(&half);
    return is_alike;
}

void judge_etl_reading(struct selftest *test, const char *const *paths, size_t count)
{
    size_t merged = 0, alike = 0, tried = count;
    for (size_t i = 0; i < count; i++) {
        struct etl_tally ours;
        merged += is_by_etwd(paths[i]);
        alike += reads_alike(test, paths[i], &ours);
        if (tried == count && ours.events) {
            tried++;
            alike += second_half_reads_alike(test, paths[i], ours);
        }
    }
    selftest_report(test, ok_or_problem(count && merged == count), "etl.merged",
                    "etwd has merged %zu of the %zu files that ETW closed", merged, count);
    selftest_report(
        test, ok_or_problem(count && alike == tried), "etl.opens",
        "OpenTrace finds the same events and times as etwd in %zu of %zu files, of which "
        "one is a cut",
        alike, tried);
}
