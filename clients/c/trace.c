/* Implements the lifecycle of an etwd_trace: beginning, selecting, waiting, errors and ending. */
#include "clients/c/trace.h"

#include "clients/c/connection.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"

#include <stdlib.h>

/* Returned when a trace cannot be allocated. Nothing writes to a trace that has no event source. */
static const etwd_trace no_trace = {{STATUS_RESOURCE_EXHAUSTED, "out of memory"},
                                    .ready.waitable = {-1},
                                    .watermark_ns = INT64_MIN};

static bool check_names(const char *const *names, size_t count, const char *what, struct error *err)
{
    bool are_given = names && count;
    for (size_t i = 0; are_given && i < count; i++)
        are_given = names[i] != NULL;
    return are_given || fail(err, STATUS_INVALID_ARGUMENT, "no %s is given", what);
}

/* The new trace has no event source yet, and may have failed already. */
static etwd_trace *create(void)
{
    etwd_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return (etwd_trace *)&no_trace;
    trace->ready.waitable = WAITABLE_NONE;
    trace->watermark_ns = trace->watermark_utc_ns = INT64_MIN;
    if (waitable_open(&trace->ready.waitable, &trace->error))
        ready_signal_set(&trace->ready); /* the first read has to look, or to report a failure */
    return trace;
}

static void take_event_source(etwd_trace *trace, struct event_source *input)
{
    if (!input)
        return;
    trace->input = input;
    trace->uses_daemon = !input->files;
    trace->error.status = STATUS_OK;
    trace->key_maps = calloc(input->source_count + 1, sizeof *trace->key_maps);
    if (!trace->key_maps)
        fail_no_memory(&trace->error);
}

/* The variable is shared with other tools, and must not stop a program that needs no names. */
static bool open_symbols(etwd_trace *trace, const char *path, struct error *err)
{
    struct error failure;
    trace->symbols = shared_symbols_create(path, &failure);
    if (!trace->symbols && !path && (trace->symbols = shared_symbols_create("", &failure)))
        trace_keep_warning(trace, failure.message);
    if (!trace->symbols)
        *err = failure;
    return trace->symbols != NULL;
}

static etwd_trace *begin(event_source_open *open, const char *const *names, size_t count,
                         const char *what, const etwd_options *given)
{
    etwd_trace *trace = create();
    struct error *err = &trace->error;
    etwd_options options;
    if (!err->status && check_names(names, count, what, err) &&
        options_read(given, &options, err) && open_symbols(trace, options.symbol_path, err))
        take_event_source(trace, open(names, count, &options, &trace->ready, err));
    return trace;
}

etwd_trace *trace_begin_temporary(const struct ProtobufCMessage *request,
                                  const etwd_options *options)
{
    etwd_trace *trace = create();
    struct error *err = &trace->error;
    etwd_options known;
    if (!err->status && options_read(options, &known, err) &&
        open_symbols(trace, known.symbol_path, err))
        take_event_source(trace, temporary_event_source_open(request, &known, &trace->ready, err));
    return trace;
}

etwd_trace *trace_begin_sessions(const char *const *sessions, size_t count,
                                 const etwd_options *options)
{
    return begin(sessions_event_source_open, sessions, count, "session", options);
}

etwd_trace *etwd_begin_with(const char *session, const etwd_options *options)
{
    return trace_begin_sessions(&session, 1, options);
}

etwd_trace *etwd_begin(const char *session)
{
    return etwd_begin_with(session, NULL);
}

etwd_trace *etwd_begin_files(const char *const *paths, size_t count, const etwd_options *options)
{
    return begin(files_event_source_open, paths, count, "file", options);
}

etwd_trace *etwd_begin_file(const char *path)
{
    return etwd_begin_files(&path, 1, NULL);
}

const struct trace_files *trace_files_of(etwd_trace *trace)
{
    return trace && trace->input ? trace->input->files : NULL;
}

const char *trace_view_of(etwd_trace *trace, size_t index, struct omission *view)
{
    return trace && trace->uses_daemon && index < trace->input->source_count
               ? trace->input->methods->view_of(trace->input, index, view)
               : NULL;
}

bool trace_describe_views(etwd_trace *trace, void (*take)(void *context, const char *sentence),
                          void *context)
{
    struct buffer text = {0};
    struct omission view;
    const char *session;
    for (size_t i = 0; !text.failed && (session = trace_view_of(trace, i, &view)); i++) {
        if (view.kind != OMISSION_VIEW || !view.omits)
            continue;
        buffer_clear(&text);
        omission_describe_view(&text, session, view.text);
        take(context, buffer_text(&text));
    }
    bool ok = !text.failed;
    buffer_release(&text);
    return ok;
}

bool trace_add_omissions(etwd_trace *trace, struct omissions *list, struct arena *arena)
{
    const struct trace_files *files = trace_files_of(trace);
    for (size_t i = 0; files && i < files->file_count; i++)
        if (!omissions_add_all(list, arena, &files->facts[i].omissions,
                               path_name(files->facts[i].path)))
            return false;
    struct omission view;
    for (size_t i = 0; trace_view_of(trace, i, &view); i++)
        if (view.omits && !omissions_add(list, arena, &view))
            return false;
    return true;
}

void trace_set_window(etwd_trace *trace, struct time_window window)
{
    if (trace->input)
        trace->input->window = window;
}

void etwd_end(etwd_trace *trace)
{
    if (!trace || trace == &no_trace || trace_is_inherited(trace))
        return;
    etwd_give_back(trace);
    for (size_t i = 0; trace->key_maps && i < trace->input->source_count; i++)
        schema_map_release(&trace->key_maps[i]);
    free(trace->key_maps);
    formatter_destroy(trace->json);
    shared_symbols_drop(trace->symbols);
    if (trace->input)
        trace->input->methods->destroy(trace->input);
    waitable_close(trace->ready.waitable);
    for (size_t i = 0; i < trace->warning_count; i++)
        free(trace->warnings[i]);
    free(trace->taken_warning);
    for (size_t i = 0; i < trace->key_count; i++)
        free(trace->keys[i]);
    free(trace->keys);
    free(trace->lent);
    block_read_destroy(trace->block_read);
    query_reader_destroy(trace->query_reader);
    buffer_release(&trace->draft);
    arena_release(&trace->texts);
    free(trace);
}

/* ---- Selecting ---- */

/* An event loop learns of the failure from its next read. */
void trace_stop(etwd_trace *trace, const struct error *err)
{
    if (trace_has_failed(trace))
        return;
    trace->error = *err;
    ready_signal_set(&trace->ready);
}

void trace_run_out_of_memory(etwd_trace *trace)
{
    trace_stop(trace, &no_trace.error);
}

void trace_add_patterns(etwd_trace *trace, const char *const *patterns, size_t count,
                        const char *filter)
{
    if (trace_has_failed(trace) || trace->has_ended)
        return;
    struct error err;
    trace->has_selected = true;
    if ((trace->query_reader && !fail(&err, STATUS_FAILED_PRECONDITION, QUERY_NEEDS_A_TRACE)) ||
        !check_names(patterns, count, "pattern", &err) ||
        !trace->input->methods->add(trace->input, patterns, count,
                                    filter && *filter ? filter : NULL, &err))
        trace_stop(trace, &err);
}

void etwd_add_named(etwd_trace *trace, const char *pattern, const char *filter)
{
    trace_add_patterns(trace, &pattern, 1, filter);
}

void etwd_add(etwd_trace *trace, int type)
{
    const char *patterns[CATEGORY_MAX_PATTERNS];
    size_t count = category_patterns(type, patterns);
    if (count) {
        trace_add_patterns(trace, patterns, count, NULL);
    } else if (type != ETWD_GAP) {
        struct error err;
        fail(&err, STATUS_INVALID_ARGUMENT,
             "etwd_add: %d is not a kernel type; etwd_add_named adds other events", type);
        trace_stop(trace, &err);
    }
}

static bool add_key(etwd_trace *trace, const char *name, struct error *err)
{
    if (trace->key_count == TRACE_MAX_KEYS)
        return fail(err, STATUS_RESOURCE_EXHAUSTED, "no key for '%s': a trace may have %d", name,
                    TRACE_MAX_KEYS);
    if (!array_reserve(&trace->keys, &trace->key_capacity, trace->key_count + 1, sizeof(char *)))
        return fail_no_memory(err);
    trace->keys[trace->key_count] = strdup(name);
    return trace->keys[trace->key_count] || fail_no_memory(err);
}

int etwd_key(etwd_trace *trace, const char *name)
{
    if (trace_has_failed(trace) || !name)
        return -1;
    for (size_t i = 0; i < trace->key_count; i++)
        if (strcmp(trace->keys[i], name) == 0)
            return (int)i;
    struct error err;
    if (add_key(trace, name, &err))
        return (int)trace->key_count++;
    trace_stop(trace, &err);
    return -1;
}

/* ---- Waiting ---- */

static enum event_source_result fetch_span(etwd_trace *trace)
{
    struct error err;
    enum event_source_result result = trace->input->methods->next(trace->input, &trace->rest, &err);
    if (result != EVENT_SOURCE_SPAN)
        trace->rest.span = (struct event_span){0};
    if (result == EVENT_SOURCE_FAILED)
        trace_stop(trace, &err);
    trace->has_ended = result == EVENT_SOURCE_ENDED;
    return result;
}

/* Gets the next span, and clears the ready signal only if a read would have nothing to return. */
static enum event_source_result next_or_clear_ready(etwd_trace *trace)
{
    enum event_source_result result = fetch_span(trace);
    if (result != EVENT_SOURCE_EMPTY)
        return result;
    ready_signal_clear(&trace->ready);
    result = fetch_span(trace);
    if (result != EVENT_SOURCE_EMPTY || atomic_load(&trace->is_interrupted))
        ready_signal_set(&trace->ready);
    return result;
}

bool trace_advance_if_ready(etwd_trace *trace)
{
    return !trace->error.status && !trace->has_ended && fetch_span(trace) == EVENT_SOURCE_SPAN;
}

int64_t trace_deadline_ns(int timeout_ms)
{
    if (timeout_ms < 0)
        return NEVER_NS;
    return timeout_ms ? clock_now_ns() + timeout_ms * NS_PER_MS : NO_WAIT_NS;
}

int trace_advance(etwd_trace *trace, int64_t deadline_ns)
{
    if (trace_has_failed(trace))
        return ETWD_FAILED;
    bool is_set = atomic_load(&trace->ready.is_set);
    while (!trace->error.status && !trace->has_ended) {
        if (trace_take_interrupt(trace))
            return 0;
        enum event_source_result result = is_set ? next_or_clear_ready(trace) : EVENT_SOURCE_EMPTY;
        if (result == EVENT_SOURCE_SPAN)
            return 1;
        if (result == EVENT_SOURCE_BUSY && deadline_ns != NO_WAIT_NS &&
            clock_now_ns() >= deadline_ns)
            return 0;
        if (result == EVENT_SOURCE_EMPTY &&
            (deadline_ns == NO_WAIT_NS || !waitable_wait(trace->ready.waitable, deadline_ns)))
            return 0;
        is_set = true;
    }
    return trace->error.status ? ETWD_FAILED : ETWD_ENDED;
}

void etwd_interrupt(etwd_trace *trace)
{
    if (!trace->input || trace_is_inherited(trace))
        return;
    atomic_store(&trace->is_interrupted, true);
    ready_signal_set(&trace->ready);
}

intptr_t etwd_wait_handle(const etwd_trace *trace)
{
    return trace_is_inherited(trace) ? WAITABLE_NONE.handle : trace->ready.waitable.handle;
}

/* ---- Errors and warnings ---- */

static const struct error *error_of(const etwd_trace *trace)
{
    return trace_is_inherited(trace) && !trace->error.status ? &connection_fork_error
                                                             : &trace->error;
}

const char *etwd_error(const etwd_trace *trace)
{
    return trace_has_failed(trace) ? error_of(trace)->message : NULL;
}

int etwd_error_status(const etwd_trace *trace)
{
    return (int)error_of(trace)->status;
}

bool trace_check(const etwd_trace *trace, struct error *err)
{
    if (!trace_has_failed(trace))
        return true;
    *err = *error_of(trace);
    return false;
}

const char *etwd_status_name(int status)
{
    bool is_known = status >= 0 && status <= STATUS_UNAUTHENTICATED;
    return status_name(is_known ? (enum status)status : STATUS_UNKNOWN);
}

static char *take_warning(etwd_trace *trace)
{
    char *oldest = trace->warnings[0];
    memmove(trace->warnings, trace->warnings + 1, --trace->warning_count * sizeof(char *));
    return oldest;
}

void trace_keep_warning(etwd_trace *trace, const char *text)
{
    if (trace->warning_count == TRACE_MAX_WARNINGS)
        free(take_warning(trace));
    trace->warnings[trace->warning_count] = strdup(text);
    if (trace->warnings[trace->warning_count])
        trace->warning_count++;
    else
        trace_run_out_of_memory(trace);
}

const char *etwd_next_warning(etwd_trace *trace)
{
    if (!trace->input || trace_is_inherited(trace))
        return NULL;
    free(trace->taken_warning);
    trace->taken_warning = trace->warning_count ? take_warning(trace) : NULL;
    return trace->taken_warning;
}

const char *etwd_version(void)
{
    return ETWD_RELEASE;
}
