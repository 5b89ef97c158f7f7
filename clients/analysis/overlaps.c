#include "clients/analysis/overlaps.h"

#include "proto/common/base/calendar.h"
#include "proto/common/base/machine_facts.h"

/* One trace in one file. */
struct compared_file {
    uint64_t source, host;
    int64_t boot_utc_ns;
    const char *name;
    uint64_t number;
    const struct compared_file *machine; /* the first file of the same boot */
    struct compared_file *next_machine;
};

/* The latest events of one kind on one machine, since they were last from another file. */
struct kind_run {
    const struct compared_file *file;
    int64_t from_utc_ns, until_utc_ns;
    uint32_t tid; /* of the last */
};

void overlaps_release(struct overlaps *overlaps)
{
    table_release(&overlaps->files);
    table_release(&overlaps->kinds);
    table_release(&overlaps->kinds_of_files);
    arena_release(&overlaps->arena);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static void find_machine(struct overlaps *overlaps, struct compared_file *file)
{
    struct compared_file **link = &overlaps->first_machine;
    while (*link &&
           ((*link)->host != file->host || !is_same_boot((*link)->boot_utc_ns, file->boot_utc_ns)))
        link = &(*link)->next_machine;
    file->machine = *link = *link ? *link : file;
}

/* `*found` is NULL if there are too many. */
static bool find_file(struct overlaps *overlaps, const struct origin *origin, const char *host,
                      struct compared_file **found)
{
    uint64_t key = hash_text(origin->file, origin->source);
    if ((*found = table_get(&overlaps->files, key)) ||
        overlaps->files.count == OVERLAPS_MAX_ENTRIES)
        return true;
    struct compared_file file = {
        origin->source, hash_text(host, 0), origin->boot_utc_ns,
        keep_cut(&overlaps->arena, origin->file ? origin->file : "a file", REPORT_NAME_BYTES),
        overlaps->files.count};
    if (!file.name || !(*found = arena_copy(&overlaps->arena, &file, sizeof file)))
        return false;
    find_machine(overlaps, *found);
    return table_put(&overlaps->files, key, *found);
}

static void note_overlap(struct overlaps *overlaps, const struct compared_file *a,
                         const struct compared_file *b, int64_t from_utc_ns, int64_t until_utc_ns)
{
    struct overlap found = {a->number < b->number ? a : b, a->number < b->number ? b : a,
                            from_utc_ns, until_utc_ns};
    for (struct overlap *pair = overlaps->pairs; pair < overlaps->pairs + overlaps->count; pair++)
        if (pair->first == found.first && pair->second == found.second) {
            pair->from_utc_ns = MIN(pair->from_utc_ns, from_utc_ns);
            pair->until_utc_ns = MAX(pair->until_utc_ns, until_utc_ns);
            return;
        }
    if (overlaps->count < OVERLAPS_MAX)
        overlaps->pairs[overlaps->count++] = found;
    else
        overlaps->has_more = true;
}

/* Separate traces of a boot overlap if their events of a kind take turns. So may the consecutive
 * files of one trace, whose processors fill their buffers apart, and files whose machine is not
 * known. Those must have an event in common. */
static bool change_file(struct overlaps *overlaps, struct kind_run *run, uint64_t kind,
                        const struct kind_run *next)
{
    const struct compared_file *file = next->file;
    uint64_t key = hash_bytes(&file->number, sizeof file->number, kind);
    bool returns = table_get(&overlaps->kinds_of_files, key) != NULL;
    if (run->file && run->until_utc_ns == next->from_utc_ns && run->tid == next->tid)
        note_overlap(overlaps, run->file, file, run->until_utc_ns, run->until_utc_ns);
    else if (run->file && returns && file->boot_utc_ns && file->source != run->file->source)
        note_overlap(overlaps, run->file, file, run->from_utc_ns, run->until_utc_ns);
    *run = *next;
    return returns || overlaps->kinds_of_files.count == OVERLAPS_MAX_ENTRIES ||
           table_put(&overlaps->kinds_of_files, key, run);
}

/* `*found` is NULL if there are too many. */
static bool find_run(struct overlaps *overlaps, uint64_t kind, struct kind_run **found)
{
    if ((*found = table_get(&overlaps->kinds, kind)) ||
        overlaps->kinds.count == OVERLAPS_MAX_ENTRIES)
        return true;
    return (*found = arena_array(&overlaps->arena, 1, sizeof **found)) &&
           table_put(&overlaps->kinds, kind, *found);
}

static bool add_event(struct overlaps *overlaps, const struct compared_file *file,
                      const struct event *event, int64_t utc_ns)
{
    const struct schema *schema = event->schema;
    uint64_t kind = hash_text(schema->event, hash_text(schema->provider, file->machine->number));
    struct kind_run *run;
    if (!find_run(overlaps, kind, &run))
        return false;
    if (run && run->file != file)
        return change_file(overlaps, run, kind,
                           &(struct kind_run){file, utc_ns, utc_ns, event->tid});
    if (run)
        *run = (struct kind_run){file, run->from_utc_ns, utc_ns, event->tid};
    return true;
}

bool overlaps_add(struct overlaps *overlaps, const struct event_span *span,
                  struct time_window window, bool has_several)
{
    if (span->batch->is_state)
        return true;
    const struct origin *origin = NULL;
    struct compared_file *file = NULL;
    for (const struct event *event = span->events; event < span->events + span->count; event++) {
        if (event->origin != origin && (origin = event->origin) &&
            !find_file(overlaps, origin, span->batch->host, &file))
            return false;
        if (!origin || !file || (!has_several && overlaps->files.count == 1) ||
            event->schema->meaning.traits & TRAIT_DESCRIBES)
            continue;
        int64_t utc_ns = timebase_utc_ns(&span->batch->timebase, event->ticks);
        if (time_window_holds(window, utc_ns) && !add_event(overlaps, file, event, utc_ns))
            return false;
    }
    return true;
}

const char *overlap_describe(struct buffer *out, const struct overlap *overlap)
{
    const char *first = overlap->first->name, *second = overlap->second->name;
    char from[TIME_TEXT_BYTES], until[TIME_TEXT_BYTES];
    calendar_format_ns(overlap->from_utc_ns, from);
    calendar_format_ns(overlap->until_utc_ns, until);
    if (strcmp(first, second) == 0)
        buffer_printf(out, "%s has two traces that overlap", first);
    else
        buffer_printf(out, "%s and %s overlap", first, second);
    buffer_printf(out,
                  " from %.10s %.12sZ to %.10s %.12sZ, so events and CPU time that are in both "
                  "are counted twice",
                  from, from + 11, until, until + 11);
    return first;
}
