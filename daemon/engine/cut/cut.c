#include "daemon/engine/cut/cut.h"

#include "daemon/engine/cut/cut_copy.h"
#include "daemon/engine/cut/duplicates.h"
#include "daemon/engine/etl/etl_copy.h"
#include "daemon/engine/files/etl_source.h"

#include <stdlib.h>

/* Files that were recorded together. */
struct cut_part {
    struct file_source *source;
    const struct etl_merge *files;
    struct cut_plan plan;
};

struct cut {
    const struct cut_request *request;
    struct time_window window;
    bool keeps_everything;
    size_t count;
    struct process_names process_names;
    struct cut_part parts[]; /* in time order; the window touches each, or else there is one */
};

static const struct etl_file *file_of(const struct cut_part *part, size_t index)
{
    return etl_get_file(part->files->files[index]);
}

static int64_t utc_of(const struct cut_part *part, int64_t ticks)
{
    return timebase_utc_ns(&part->source->timebase, ticks);
}

static int64_t end_utc_of(const struct cut_part *part)
{
    int64_t utc_ns = utc_of(part, part->source->last_ticks);
    for (size_t i = 0; i < part->files->file_count; i++)
        utc_ns = MAX(utc_ns, file_of(part, i)->header.end_utc_ns);
    return utc_ns;
}

/* ---- Planning ---- */

static int compare_parts(const void *left, const void *right)
{
    int64_t a = ((const struct cut_part *)left)->source->first_ticks;
    int64_t b = ((const struct cut_part *)right)->source->first_ticks;
    return (a > b) - (a < b);
}

static bool check_one_boot(const struct cut *cut, struct error *err)
{
    for (const struct cut_part *part = cut->parts + 1; part < cut->parts + cut->count; part++)
        if (!etl_are_of_one_boot(part[-1].files->files[0], part->files->files[0]) ||
            part->source->first_ticks <= part[-1].source->last_ticks)
            return fail(err, STATUS_INVALID_ARGUMENT,
                        "%s and %s are from different boots or clocks, and an .etl has only one; "
                        "write one file for each, or a recording (.etwd)",
                        file_of(part - 1, 0)->path, file_of(part, 0)->path);
    return true;
}

static void drop_parts_outside_window(struct cut *cut)
{
    size_t kept = 0;
    for (size_t i = 0; i < cut->count; i++) {
        const struct cut_part *part = &cut->parts[i];
        if (time_window_touches(cut->window, utc_of(part, part->source->first_ticks),
                                end_utc_of(part)))
            cut->parts[kept++] = *part;
    }
    cut->count = kept;
}

static bool plan_parts(struct cut *cut, struct error *err)
{
    uint64_t events_left = cut->request->max_events;
    for (size_t i = 0; i < cut->count; i++) {
        struct cut_part *part = &cut->parts[i];
        const struct timebase *base = &part->source->timebase;
        part->plan =
            (struct cut_plan){timebase_ticks_at(base, cut->window.from_utc_ns),
                              timebase_ticks_at(base, cut->window.until_utc_ns), events_left};
        if (!cut_plan_make(&part->plan, part->source, cut->request, err))
            return false;
        if (!(events_left = part->plan.events_left)) {
            cut->window.until_utc_ns = utc_of(part, part->plan.until_ticks);
            cut->count = i + 1;
        }
    }
    return true;
}

struct cut *cut_create(struct source *const *sources, size_t count,
                       const struct cut_request *request, struct error *err)
{
    struct cut *cut = calloc(1, sizeof *cut + count * sizeof cut->parts[0]);
    if (!cut) {
        fail_no_memory(err);
        return NULL;
    }
    *cut = (struct cut){request, request->window,
                        time_window_is_all(request->window) && !request->selection &&
                            request->max_events == UINT64_MAX,
                        count};
    for (size_t i = 0; i < count; i++) {
        cut->parts[i].source = file_source_of(sources[i]);
        cut->parts[i].files = etl_source_files(cut->parts[i].source);
    }
    qsort(cut->parts, count, sizeof cut->parts[0], compare_parts);
    bool ok = check_one_boot(cut, err);
    drop_parts_outside_window(cut);
    if (ok && !cut->count)
        ok = fail(err, STATUS_OUT_OF_RANGE, "the trace has nothing in that time window");
    for (size_t i = 0; ok && i < cut->count; i++)
        ok = duplicates_check_batches(cut->parts[i].files, err);
    if (ok && (cut->keeps_everything || plan_parts(cut, err)))
        return cut;
    cut_destroy(cut);
    return NULL;
}

void cut_destroy(struct cut *cut)
{
    for (size_t i = 0; cut && i < cut->count; i++)
        cut_marks_release(&cut->parts[i].plan.marks);
    if (cut)
        process_names_release(&cut->process_names);
    free(cut);
}

/* ---- The header ---- */

static void add_provenance(const struct cut *cut, const struct etl_header *source,
                           struct etl_provenance *provenance)
{
    const struct etl_provenance *own = &source->provenance;
    bool is_cut =
        cut->window.from_utc_ns > MAX(own->window.from_utc_ns, source->timebase.utc_ns) ||
        cut->window.until_utc_ns <
            MIN(own->window.until_utc_ns, source->end_utc_ns ? source->end_utc_ns : INT64_MAX);
    provenance->has_wider_losses |=
        (source->events_lost || source->buffers_lost) && (own->has_wider_losses || is_cut);
    provenance->window.from_utc_ns =
        MIN(provenance->window.from_utc_ns, MAX(own->window.from_utc_ns, cut->window.from_utc_ns));
    provenance->window.until_utc_ns = MAX(provenance->window.until_utc_ns,
                                          MIN(own->window.until_utc_ns, cut->window.until_utc_ns));
}

static void add_to_header(const struct cut *cut, const struct etl *file, struct etl_header *header)
{
    const struct etl_header *source = &etl_get_file(file)->header;
    logfile_header_join(header, source);
    if (cut->count > 1 || cut->parts->files->file_count > 1)
        header->provenance.omits |= omits_when_joined(source->provenance.omits);
    if (cut->request->supplement || !etl_can_copy(file)) /* records may be larger than it says */
        header->buffer_size = UINT32_MAX;
    add_provenance(cut, source, &header->provenance);
}

/* The file starts early enough for its opening rundown to have a tick for each record. */
static struct timebase find_start(const struct cut *cut)
{
    const struct cut_part *first = &cut->parts[0];
    const struct timebase *base = &first->source->timebase;
    int64_t ticks = first->source->first_ticks;
    if (!cut->keeps_everything)
        ticks =
            MAX(ticks, ticks_add(first->plan.first_ticks, -(int64_t)first->plan.moved_count - 1));
    struct timebase start = logfile_header_rebase(base, ticks);
    return ticks >= base->ticks && start.ticks < base->ticks ? *base : start;
}

static struct etl_header make_header(const struct cut *cut)
{
    const struct cut_part *first = &cut->parts[0], *last = &cut->parts[cut->count - 1];
    struct etl_header header = file_of(first, 0)->header;
    const char *coverage = cut->request->coverage;
    if (!coverage && cut->keeps_everything && cut->count == 1 && first->files->file_count == 1)
        coverage = file_of(first, 0)->header.provenance.coverage;
    header.provenance = (struct etl_provenance){true, (uint8_t)cut->request->omits,
                                                .window = {INT64_MAX, INT64_MIN}};
    if (coverage)
        logfile_header_set_coverage(&header, coverage);
    header.events_lost = header.buffers_lost = 0;
    for (const struct cut_part *part = first; part <= last; part++)
        for (size_t i = 0; i < part->files->file_count; i++)
            add_to_header(cut, part->files->files[i], &header);
    /* Each processor's last buffer is partly empty, so small buffers make a small file. */
    header.buffer_size = (uint32_t)MIN(header.buffer_size, ETL_ANY_RECORD_BUFFER_BYTES);
    header.timebase = find_start(cut);
    header.end_utc_ns = MIN(end_utc_of(last), cut->window.until_utc_ns);
    return header;
}

/* ---- Writing ---- */

static bool write_parts(struct cut *cut, struct etl_writer *writer, struct cut_summary *summary,
                        struct error *err)
{
    struct etl_header *header = &summary->header;
    struct cut_copy copy = {cut->request, NULL, writer, header->timebase.ticks,
                            &cut->process_names};
    for (const struct cut_part *part = cut->parts; part < cut->parts + cut->count; part++) {
        if (part > cut->parts) /* nothing was traced between them */
            etl_writer_add_gap_between(writer, copy.last_cpu, part[-1].source->last_ticks,
                                       part->source->first_ticks);
        copy.plan = cut->keeps_everything ? NULL : &part->plan;
        if (!cut_copy_source(&copy, part->source, err))
            return false;
        summary->selected += part->plan.selected;
        summary->has_overflowed |= part->plan.has_overflowed;
        for (size_t role = 0; role < ROLE_COUNT; role++)
            summary->context[role] += part->plan.marks.kept[role];
    }
    const struct cut_plan *plan = &cut->parts[0].plan;
    summary->selected =
        (cut->keeps_everything ? copy.records : summary->selected) - copy.duplicates;
    summary->duplicates = copy.duplicates;
    summary->extra_switches = copy.extra_switches;
    summary->lead_ns =
        ticks_to_ns(ticks_between(plan->first_ticks, plan->from_ticks), header->timebase.frequency);
    summary->context[ROLE_SWITCH] += copy.edge_switches;
    process_names_format(&cut->process_names, summary->process_names);
    return etl_writer_finish(writer, header->end_utc_ns, err);
}

bool cut_write(struct cut *cut, struct file *file, struct cut_summary *summary, struct error *err)
{
    const struct etl_merge *files = cut->parts[0].files;
    *summary = (struct cut_summary){.header = make_header(cut)};
    if (cut->keeps_everything && !cut->request->supplement && cut->count == 1 &&
        files->file_count == 1 && etl_can_copy(files->files[0])) {
        summary->selected = etl_get_prescan(files->files[0])->record_count;
        return etl_copy(files->files[0], file, cut->request->goes_on, cut->request->context,
                        &summary->bytes, err);
    }
    struct etl_writer *writer = etl_writer_create(file, &summary->header, err);
    bool ok = writer && write_parts(cut, writer, summary, err);
    summary->bytes = writer ? etl_writer_bytes(writer) : 0;
    etl_writer_destroy(writer);
    return ok;
}

struct source *cut_open_source(struct file *file, const char *name, struct error *err)
{
    struct etl *etl = file ? etl_open_handle(file, name, err) : NULL;
    struct file_source *source =
        etl ? etl_source_create(&etl, 1, &(struct trace_options){0}, NULL, 0, err) : NULL;
    return source ? &source->source : NULL;
}

bool cut_to_temporary(const char *path, const struct cut_request *request, struct buffer *temporary,
                      struct cut_summary *summary, struct error *err)
{
    buffer_printf(temporary, "%s" CUT_TEMPORARY_SUFFIX, path);
    if (temporary->failed)
        return fail_no_memory(err);
    struct source *source = cut_open_source(file_open(path, err), path, err);
    struct cut *cut = source ? cut_create(&source, 1, request, err) : NULL;
    struct error ignored;
    path_remove(buffer_text(temporary), &ignored);
    struct file *file = cut ? file_create(buffer_text(temporary), FILE_NEW, true, err) : NULL;
    bool ok = file && cut_write(cut, file, summary, err);
    file_close(file);
    if (file && !ok)
        path_remove(buffer_text(temporary), &ignored);
    cut_destroy(cut);
    source_destroy(source);
    return ok;
}
