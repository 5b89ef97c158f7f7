#include "clients/etwctl/dashboard/snapshots.h"

#include "clients/c/reading.h"
#include "daemon/engine/export/event_recording.h"
#include "daemon/engine/recording/recording.h"
#include "proto/common/base/calendar.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"
#include "proto/common/os/scratch_folder.h"
#include "proto/common/os/this_machine.h"

#include <stdio.h>

#define READ_TIMEOUT_MS 30000
#define PART_BYTES (256 * KIB)

/* ---- The history ---- */

struct history_copy {
    const char *session;
    snapshot_part_taker *take;
    void *context;
    char file[128];
    struct formatter *formatter;
    struct buffer pending;
    bool has_events; /* or a gap; the state does not count */
    bool has_never_run;
};

static bool pass_on(struct history_copy *copy, struct error *err)
{
    Etwd__V1__ReadSnapshotReply part = ETWD__V1__READ_SNAPSHOT_REPLY__INIT;
    part.file = copy->file;
    part.data = (ProtobufCBinaryData){copy->pending.size, (uint8_t *)copy->pending.data};
    bool ok = copy->pending.failed ? fail_no_memory(err) : copy->take(copy->context, &part, err);
    buffer_clear(&copy->pending);
    return ok;
}

static void add_span(struct history_copy *copy, const struct event_span *span)
{
    struct format_context context = {span->batch, span->session};
    if (span->notice)
        recording_format.notice(copy->formatter, &copy->pending, span->notice);
    if (span->coverage)
        recording_format.notice(copy->formatter, &copy->pending, span->coverage);
    if (span->gap)
        recording_format.gap(copy->formatter, &copy->pending, &context, span->gap);
    if (span->count)
        recording_format.events(copy->formatter, &copy->pending, &context, span->events,
                                span->count);
    copy->has_events |= span->gap || (span->count && !span->batch->is_state);
    copy->has_never_run |= span->notice && strcmp(span->notice, COVERAGE_OF_NO_RUN) == 0;
}

static bool copy_events(struct history_copy *copy, etwd_trace *trace, struct error *err)
{
    recording_format.begin(copy->formatter, &copy->pending);
    struct event_span span;
    int result;
    while ((result = trace_read_span(trace, &span, READ_TIMEOUT_MS)) > 0) {
        add_span(copy, &span);
        if (copy->has_events && copy->pending.size >= PART_BYTES && !pass_on(copy, err))
            return false;
    }
    recording_format.end(copy->formatter, &copy->pending);
    if (!trace_check(trace, err))
        return false;
    if (!result)
        return fail(err, STATUS_DEADLINE_EXCEEDED, "the daemon stopped sending the snapshot");
    if (!copy->has_events)
        return fail(err, STATUS_FAILED_PRECONDITION, "the snapshot would be empty: session '%s' %s",
                    copy->session,
                    copy->has_never_run ? "has not run"
                                        : "has no event in its history that you may see");
    return pass_on(copy, err);
}

bool snapshot_get(const etwd_options *options, const char *session, const char *id,
                  snapshot_part_taker *take, void *context, struct error *err)
{
    if (*id)
        return snapshot_fetch(options, session, id, take, context, err);
    struct history_copy copy = {session, take, context};
    char time[TIME_TEXT_BYTES];
    calendar_format_for_name(clock_utc_ns(), 3, time);
    snprintf(copy.file, sizeof copy.file, "%.64s-%s" RECORDING_EXTENSION, session, time);

    etwd_options of_history = *options;
    of_history.snapshot = 1;
    of_history.state = 1;
    of_history.no_reconnect = 1;
    etwd_trace *trace = etwd_begin_with(session, &of_history);
    etwd_add_named(trace, "*", NULL);
    struct recording_facts facts = {session};
    struct arena arena = {0};
    if (trace_add_omissions(trace, &facts.omissions, &arena))
        copy.formatter = recording_format.create(
            &(struct format_options){.facts = &facts, .live_machine = this_machine()});
    arena_release(&arena);
    bool ok = copy.formatter ? copy_events(&copy, trace, err) : fail_no_memory(err);
    formatter_destroy(copy.formatter);
    buffer_release(&copy.pending);
    etwd_end(trace);
    return ok;
}

/* ---- As a source ---- */

struct scratch_copy {
    struct scratch_folder folder;
    const char *path;
    struct file *file;
};

static bool create_scratch_file(struct scratch_copy *copy, const char *name, struct error *err)
{
    const char *folder = scratch_folder_path(&copy->folder, err);
    if (!folder)
        return false;
    copy->path = path_join(copy->folder.arena, folder, path_name(name));
    if (!copy->path)
        return fail_no_memory(err);
    copy->file = file_create(copy->path, FILE_SECRET, true, err);
    return copy->file != NULL;
}

static bool write_scratch_part(void *context, const Etwd__V1__ReadSnapshotReply *part,
                               struct error *err)
{
    struct scratch_copy *copy = context;
    return (copy->file || create_scratch_file(copy, part->file, err)) &&
           file_write(copy->file, part->data.data, part->data.len, err);
}

bool snapshot_open(const struct dashboard_source *source, const char *session, const char *id,
                   struct buffer *name, struct error *err)
{
    struct arena arena = {0};
    struct scratch_copy copy = {{&arena}};
    bool ok = snapshot_get(&source->options, session, id, write_scratch_part, &copy, err);
    file_close(copy.file);
    etwd_options options = source->options;
    options.state = 1;
    ok = ok && source_list_add_snapshot(source->viewed, path_name(copy.path),
                                        etwd_begin_files(&copy.path, 1, &options), err);
    if (ok)
        buffer_printf(name, SNAPSHOT_PREFIX "%s", path_name(copy.path));
    scratch_folder_remove(&copy.folder);
    arena_release(&arena);
    return ok && (!name->failed || fail_no_memory(err));
}
