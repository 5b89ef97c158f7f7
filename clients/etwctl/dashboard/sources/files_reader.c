#include "clients/etwctl/dashboard/sources/files_reader.h"

#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/path.h"

#include <stdio.h>

#define MACHINE_MAX_FILES 4 /* that are named */

struct viewed_machine {
    struct viewed_source *source;
    int64_t boot_utc_ns; /* or 0 */
    uint64_t
        origin_source; /* what tells it apart if its boot is not known; 0 until its first event */
    uint64_t host;     /* the hash of the name that it was forwarded under; or 0 */
    const char *files[MACHINE_MAX_FILES];
    size_t file_count;
};

struct files_reader {
    etwd_trace *trace;
    struct time_window window;
    atomic_bool is_closing;

    struct mutex mutex; /* guards the members below, but against reading by the thread */
    struct thread *thread;
    bool has_ended;
    struct viewed_machine machines[MACHINES_MAX];
    size_t count;
    struct arena names;
};

/* ---- Machines ---- */

/* Its host is not known until its first event. */
static struct viewed_machine *find_machine(struct files_reader *reader, int64_t boot_utc_ns,
                                           uint64_t origin_source, uint64_t host)
{
    for (struct viewed_machine *machine = reader->machines;
         machine < reader->machines + reader->count; machine++)
        if ((machine->host == host || !machine->origin_source) &&
            is_same_boot(machine->boot_utc_ns, boot_utc_ns) &&
            (boot_utc_ns || machine->host || machine->origin_source == origin_source))
            return machine;
    return NULL;
}

static uint64_t host_of(const struct batch *batch)
{
    return batch->host ? hash_bytes(batch->host, strlen(batch->host), 0) | 1 : 0;
}

static struct viewed_machine *add_machine(struct files_reader *reader, int64_t boot_utc_ns,
                                          struct error *err)
{
    char name[32];
    snprintf(name, sizeof name, "machine:%zu", reader->count + 1);
    if (reader->count == MACHINES_MAX) {
        error_set(err, STATUS_RESOURCE_EXHAUSTED, "the files are of more than %d machines",
                  MACHINES_MAX);
        return NULL;
    }
    struct viewed_source *source = viewed_source_create(name, false, reader->window);
    if (!source) {
        fail_no_memory(err);
        return NULL;
    }
    mutex_lock(&reader->mutex);
    struct viewed_machine *machine = &reader->machines[reader->count++];
    *machine = (struct viewed_machine){source, boot_utc_ns};
    mutex_unlock(&reader->mutex);
    return machine;
}

static bool name_file(struct files_reader *reader, struct viewed_machine *machine, const char *name,
                      struct error *err)
{
    mutex_lock(&reader->mutex);
    bool ok = machine->file_count >= MACHINE_MAX_FILES ||
              (machine->files[machine->file_count] = arena_text(&reader->names, name));
    machine->file_count += ok;
    mutex_unlock(&reader->mutex);
    return ok || fail_no_memory(err);
}

/* The files are numbered in the order given, whichever has the first event. */
static bool add_announced_machines(struct files_reader *reader, struct error *err)
{
    const struct trace_files *files = trace_files_of(reader->trace);
    for (const struct trace_facts *facts = files->facts; facts < files->facts + files->file_count;
         facts++) {
        int64_t boot_utc_ns = facts->machine.boot_utc_ns;
        if (!boot_utc_ns)
            continue;
        struct viewed_machine *machine = find_machine(reader, boot_utc_ns, 0, 0);
        if ((!machine && !(machine = add_machine(reader, boot_utc_ns, err))) ||
            !name_file(reader, machine, path_name(facts->path), err))
            return false;
        viewed_source_add_file(machine->source, facts);
    }
    return reader->count || add_machine(reader, 0, err);
}

/* For a machine that no header names. It may be in any recording, or in a file with no boot time.
 * The first takes the place that was kept for it, if there is one. */
static struct viewed_machine *add_found_machine(struct files_reader *reader,
                                                const struct origin *origin, struct error *err)
{
    struct viewed_machine *machine = find_machine(reader, 0, 0, 0);
    if (!machine && !(machine = add_machine(reader, 0, err)))
        return NULL;
    machine->boot_utc_ns = origin->boot_utc_ns;
    const struct trace_files *files = trace_files_of(reader->trace);
    for (size_t i = 0; i < files->file_count; i++)
        if (files->facts[i].is_recording || !files->facts[i].machine.boot_utc_ns)
            viewed_source_add_file(machine->source, &files->facts[i]);
    return !origin->file || name_file(reader, machine, origin->file, err) ? machine : NULL;
}

static struct viewed_machine *machine_of(struct files_reader *reader, const struct batch *batch,
                                         const struct origin *origin)
{
    return find_machine(reader, origin->boot_utc_ns, origin->source, host_of(batch));
}

/* ---- Reading ---- */

/* A gap or a notice is for the machines of its batch. If those are not known, it is for all. */
static void add_remarks(struct files_reader *reader, const struct event_span *span)
{
    const struct batch *batch = span->batch;
    bool is_concerned[MACHINES_MAX] = {0}, is_known = false;
    for (size_t i = 0; i < batch->origin_count; i++) {
        const struct viewed_machine *machine =
            machine_of(reader, batch, batch->gap_origin ? batch->gap_origin : &batch->origins[i]);
        if (machine)
            is_known = is_concerned[machine - reader->machines] = true;
    }
    struct event_span remarks = *span;
    remarks.count = 0;
    for (size_t i = 0; i < reader->count; i++)
        if (is_concerned[i] || !is_known)
            viewed_source_add(reader->machines[i].source, &remarks);
}

static bool add_span(struct files_reader *reader, const struct event_span *span, struct error *err)
{
    if (span->gap || span->notice)
        add_remarks(reader, span);
    for (size_t first = 0, end = 1; first < span->count; first = end++) {
        const struct origin *origin = span->events[first].origin;
        while (end < span->count && span->events[end].origin == origin)
            end++;
        struct viewed_machine *machine = machine_of(reader, span->batch, origin);
        if (!machine && !(machine = add_found_machine(reader, origin, err)))
            return false;
        machine->origin_source = origin->source;
        machine->host = host_of(span->batch);
        viewed_source_add(machine->source, &(struct event_span){span->batch, span->session,
                                                                .events = span->events + first,
                                                                .count = end - first});
    }
    return true;
}

static void run(void *argument)
{
    struct files_reader *reader = argument;
    struct error err;
    struct event_span span;
    bool ok = true;
    etwd_add_named(reader->trace, "*", NULL);
    while (ok && !atomic_load(&reader->is_closing) &&
           trace_read_span(reader->trace, &span, ETWD_FOREVER) > 0)
        ok = add_span(reader, &span, &err);
    ok = ok && trace_check(reader->trace, &err);
    etwd_end(reader->trace);
    mutex_lock(&reader->mutex);
    reader->trace = NULL;
    reader->has_ended = true;
    mutex_unlock(&reader->mutex);
    for (size_t i = 0; i < reader->count; i++) {
        viewed_source_publish(reader->machines[i].source, INT64_MIN);
        viewed_source_set_state(reader->machines[i].source, false, ok ? NULL : &err);
    }
}

static void note_progress(void *context, double share)
{
    struct files_reader *reader = context;
    mutex_lock(&reader->mutex);
    for (size_t i = 0; i < reader->count; i++)
        atomic_store(&reader->machines[i].source->percent_read, (int)(100 * share));
    mutex_unlock(&reader->mutex);
}

struct files_reader *files_reader_open(const char *const *paths, size_t count,
                                       const etwd_options *options, struct time_window window,
                                       struct error *err)
{
    struct files_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        fail_no_memory(err);
        return NULL;
    }
    etwd_options own = *options;
    own.state = 1; /* for the names of threads */
    own.progress = note_progress;
    own.context = reader;
    reader->window = window;
    reader->trace = etwd_begin_files(paths, count, &own);
    if (trace_check(reader->trace, err) && add_announced_machines(reader, err))
        return reader;
    files_reader_close(reader);
    return NULL;
}

void files_reader_close(struct files_reader *reader)
{
    if (!reader)
        return;
    atomic_store(&reader->is_closing, true);
    thread_join(reader->thread);
    etwd_end(reader->trace);
    for (size_t i = 0; i < reader->count; i++)
        viewed_source_drop(reader->machines[i].source);
    arena_release(&reader->names);
    free(reader);
}

const struct trace_files *files_reader_files(const struct files_reader *reader)
{
    return trace_files_of(reader->trace);
}

static struct viewed_source *find(struct files_reader *reader, const char *name, struct error *err)
{
    if (!reader->thread && !(reader->thread = thread_start("view files", run, reader, err)))
        return NULL;
    for (size_t i = 0; i < reader->count; i++)
        if (strcmp(reader->machines[i].source->name, name) == 0)
            return viewed_source_hold(reader->machines[i].source);
    if (reader->has_ended)
        error_set(err, STATUS_NOT_FOUND, "this dashboard's files have no source '%s'", name);
    else
        error_set(err, STATUS_UNAVAILABLE, "the files have shown no source '%s' so far", name);
    return NULL;
}

struct viewed_source *files_reader_find(struct files_reader *reader, const char *name,
                                        struct error *err)
{
    mutex_lock(&reader->mutex);
    struct viewed_source *source = find(reader, name, err);
    mutex_unlock(&reader->mutex);
    return source;
}

void files_reader_write(struct files_reader *reader, struct json *json)
{
    mutex_lock(&reader->mutex);
    for (const struct viewed_machine *machine = reader->machines;
         machine < reader->machines + reader->count; machine++) {
        json_open(json, NULL, '{');
        json_text(json, "name", machine->source->name);
        json_unsigned(json, "file_count", machine->file_count);
        json_open(json, "files", '[');
        for (size_t i = 0; i < MIN(machine->file_count, MACHINE_MAX_FILES); i++)
            json_text(json, NULL, machine->files[i]);
        json_close(json, ']');
        json_close(json, '}');
    }
    mutex_unlock(&reader->mutex);
}
