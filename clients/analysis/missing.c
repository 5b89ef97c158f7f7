#include "clients/analysis/missing.h"

#include "clients/analysis/overlaps.h"
#include "clients/analysis/undecoded.h"
#include "daemon/engine/export/display.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/path.h"

#define MAX_TEXT_BYTES (3 * OMISSION_TEXT_BYTES)
/* Only an .etl has the context switches just beyond the edges of its time. */
#define AT_AN_EDGE ", so a thread that was running at an edge may lack some CPU time"

/* Files that lack the same thing share an item, as the rotated files of an output do. */
struct kept_item {
    struct kept_item *next;
    const char *file;      /* or NULL */
    const char *predicate; /* the sentence, less the file's name */
    uint64_t more_files;
};

struct item_list {
    struct kept_item *first, *last;
    uint64_t count; /* with those that were not kept */
};

struct missing {
    struct time_window window;
    struct arena arena;
    struct item_list items[MISSING_KINDS];
    struct table by_hash;
    struct table files; /* their names, by the hashes of their paths */
    bool has_recordings, has_etls;
    /* These two are known only if there are recordings. */
    bool has_snapshot;
    bool has_switches;        /* that no filter has thinned, so that they give CPU time */
    unsigned explained_omits; /* those that an item accounts for */

    struct buffer views; /* for each session that has one, its sentence and a NUL */
    struct buffer switches;
    struct gap_list gaps;
    struct overlaps overlaps;
    struct undecoded undecoded;
};

struct missing *missing_create(struct time_window window)
{
    struct missing *missing = calloc(1, sizeof *missing);
    if (missing)
        missing->window = window;
    return missing;
}

void missing_destroy(struct missing *missing)
{
    if (!missing)
        return;
    arena_release(&missing->arena);
    table_release(&missing->by_hash);
    table_release(&missing->files);
    buffer_release(&missing->views);
    buffer_release(&missing->switches);
    overlaps_release(&missing->overlaps);
    free(missing);
}

const struct gap_list *missing_gaps(const struct missing *missing)
{
    return &missing->gaps;
}

static uint64_t limit_of(enum missing_kind kind)
{
    return kind == MISSING_WARNING ? MISSING_MAX_WARNINGS : MISSING_MAX_ITEMS;
}

/* An item that has the same hash stands for this one too. */
static bool keep(struct missing *missing, enum missing_kind kind, uint64_t hash, const char *file,
                 const char *predicate)
{
    struct item_list *list = &missing->items[kind];
    struct kept_item *item = table_get(&missing->by_hash, hash);
    if (item) {
        item->more_files += file && item->file && strcmp(file, item->file) != 0;
        return true;
    }
    if (list->count++ >= limit_of(kind))
        return true;
    if (!(item = arena_array(&missing->arena, 1, sizeof *item)) ||
        !(item->predicate = keep_cut(&missing->arena, predicate, MAX_TEXT_BYTES)) ||
        (file && !(item->file = keep_cut(&missing->arena, file, REPORT_TEXT_BYTES))) ||
        !table_put(&missing->by_hash, hash, item))
        return false;
    *(list->first ? &list->last->next : &list->first) = item;
    list->last = item;
    return true;
}

/* ---- What is known at the start ---- */

static bool add_omission(struct missing *missing, const char *file, bool is_recording,
                         const struct omission *omission)
{
    enum missing_kind kind = omission->kind == OMISSION_VIEW      ? MISSING_HIDDEN
                             : omission->kind == OMISSION_UNKNOWN ? MISSING_UNKNOWN
                                                                  : MISSING_FILTERED;
    struct buffer text = {0};
    omission_describe(&text, omission);
    if (omission->kind == OMISSION_WINDOW && is_recording)
        buffer_append_text(&text, AT_AN_EDGE);
    const char *predicate = buffer_text(&text);
    bool ok =
        !text.failed && keep(missing, kind, hash_bytes(predicate, text.size, 0), file, predicate);
    buffer_release(&text);
    missing->explained_omits |= omission->omits;
    return ok;
}

bool missing_add_file(struct missing *missing, const struct trace_facts *facts)
{
    uint64_t hash = hash_bytes(facts->path, strlen(facts->path), 0);
    if (table_get(&missing->files, hash))
        return true;
    const char *path_end = path_name(facts->path);
    char *name = arena_utf8(&missing->arena, path_end, strlen(path_end));
    if (!name || !table_put(&missing->files, hash, name))
        return false;
    *(facts->is_recording ? &missing->has_recordings : &missing->has_etls) = true;
    for (size_t i = 0; i < facts->omissions.count; i++)
        if (!add_omission(missing, name, facts->is_recording, &facts->omissions.items[i]))
            return false;
    return true;
}

static void keep_view(void *views, const char *sentence)
{
    buffer_append(views, sentence, strlen(sentence) + 1);
}

bool missing_add_trace(struct missing *missing, struct etwd_trace *trace)
{
    const struct trace_files *files = trace_files_of(trace);
    for (size_t i = 0; files && i < files->file_count; i++)
        if (!missing_add_file(missing, &files->facts[i]))
            return false;
    buffer_clear(&missing->views);
    return trace_describe_views(trace, keep_view, &missing->views) && !missing->views.failed;
}

/* ---- What the spans show ---- */

/* A file's notice starts with its path. A report gets shared, so only the name is kept. */
static bool add_notice(struct missing *missing, const char *notice)
{
    enum missing_kind kind = strstr(notice, CUT_NOTICE) ? MISSING_CUT : MISSING_WARNING;
    uint64_t hash = hash_bytes(notice, strlen(notice), 1);
    for (const char *end = notice; (end = strstr(end, ": ")); end++) {
        const char *name =
            table_get(&missing->files, hash_bytes(notice, (size_t)(end - notice), 0));
        if (name)
            return keep(missing, kind, hash, name, end);
    }
    return keep(missing, kind, hash, NULL, notice);
}

/* Events bear the mark of a filter even where its words are not at hand, as in a replay. */
static bool check_origin(struct missing *missing, const struct origin *origin)
{
    unsigned omits = origin ? origin->omits & ~missing->explained_omits : 0;
    missing->explained_omits |= omits;
    if (omits & OMITS_EVENTS)
        return keep(missing, MISSING_FILTERED, OMITS_EVENTS, NULL,
                    "the events come from a file that was filtered, so others are missing");
    return !(omits & OMITS_UNKNOWN) ||
           keep(missing, MISSING_UNKNOWN, OMITS_UNKNOWN, NULL,
                "the events come from a file that does not say whether it was filtered");
}

static void look_for_snapshot_edges(struct missing *missing, const struct event_span *span)
{
    missing->has_snapshot |= span->coverage != NULL;
    for (size_t i = 0; !missing->has_switches && i < span->count; i++) {
        const struct event *event = &span->events[i];
        missing->has_switches = event->schema->meaning.category == CATEGORY_SWITCH &&
                                !(event->origin && event->origin->omits & OMITS_SWITCHES);
    }
}

bool missing_add(struct missing *missing, const struct event_span *span)
{
    bool is_of_files = missing->files.count != 0;
    if (missing->has_recordings)
        look_for_snapshot_edges(missing, span);
    if (span->gap)
        gap_list_add(&missing->gaps, span, missing->window, !is_of_files);
    if (span->notice && is_of_files && !add_notice(missing, span->notice))
        return false;
    if (!span->count)
        return true;
    undecoded_add(&missing->undecoded, span, missing->window);
    bool has_several = missing->files.count > 1;
    if ((has_several || missing->has_recordings) &&
        !overlaps_add(&missing->overlaps, span, missing->window, has_several))
        return false;
    return check_origin(missing, span->events->origin);
}

bool missing_check_switches(struct missing *missing, const struct cpu_tracker *tracker)
{
    buffer_clear(&missing->switches);
    if (!cpu_tracker_is_reliable(tracker)) {
        cpu_tracker_explain(&missing->switches, tracker);
        buffer_append_char(&missing->switches, '\0');
    }
    return !missing->switches.failed;
}

bool missing_check_switches_of(struct missing *missing, const struct cpu_tracker *tracker,
                               const char *file)
{
    if (cpu_tracker_is_reliable(tracker))
        return true;
    struct buffer text = {0};
    buffer_append_text(&text, ": ");
    cpu_tracker_explain(&text, tracker);
    const char *predicate = buffer_text(&text);
    bool ok = !text.failed &&
              keep(missing, MISSING_SWITCHES, hash_bytes(file, strlen(file), 2), file, predicate);
    buffer_release(&text);
    return ok;
}

/* ---- The statement ---- */

struct statement {
    void (*visit)(void *context, const struct missing_item *item);
    void *context;
    struct buffer text;
    bool has_failed;
};

/* Gives the text so far as an item, if there is any. */
static void state(struct statement *s, enum missing_kind kind, const char *advice, const char *file)
{
    const char *text = buffer_text(&s->text);
    s->has_failed |= s->text.failed;
    if (*text)
        s->visit(s->context, &(struct missing_item){kind, text, advice, file});
    buffer_clear(&s->text);
}

static void state_kept(struct statement *s, const struct missing *missing, enum missing_kind kind)
{
    const struct item_list *list = &missing->items[kind];
    for (const struct kept_item *item = list->first; item; item = item->next) {
        buffer_append_text(&s->text, item->file ? item->file : "");
        if (item->more_files)
            buffer_printf(&s->text, ", like %s more file%s,", count_format(item->more_files).text,
                          item->more_files == 1 ? "" : "s");
        buffer_append_text(&s->text, item->predicate);
        state(s, kind, NULL, item->file);
    }
    if (list->count > limit_of(kind))
        buffer_printf(&s->text, "%s more like these are not listed",
                      count_format(list->count - limit_of(kind)).text);
    state(s, kind, NULL, NULL);
}

static void state_each(struct statement *s, enum missing_kind kind, const struct buffer *sentences,
                       const char *advice)
{
    for (size_t at = 0; at < sentences->size; at += strlen(sentences->data + at) + 1) {
        buffer_append_text(&s->text, sentences->data + at);
        state(s, kind, advice, NULL);
    }
}

static void state_overlaps(struct statement *s, const struct missing *missing)
{
    const struct overlaps *overlaps = &missing->overlaps;
    const char *advice =
        missing->has_recordings
            ? "open one of them at a time"
            : "open one of them at a time, or join them with 'etwctl dump -o FILE.etl'";
    for (size_t i = 0; i < overlaps->count; i++)
        state(s, MISSING_OVERLAP, advice, overlap_describe(&s->text, &overlaps->pairs[i]));
    buffer_append_text(&s->text, overlaps->has_more ? "more files overlap than are listed" : "");
    state(s, MISSING_OVERLAP, NULL, NULL);
}

static const char *schema_advice(const struct missing *missing)
{
    if (missing->has_etls)
        return "give their manifests, binaries or .tmf files with --schemas PATH; 'etwctl schemas "
               "export' saves them on the traced machine";
    return missing->has_recordings
               ? "a recording is not decoded later, so make it again with their schemas at hand"
               : "add their manifests or .tmf files to 'schemas' in the daemon's configuration";
}

bool missing_visit(const struct missing *missing,
                   void (*visit)(void *context, const struct missing_item *item), void *context)
{
    struct statement s = {visit, context};
    gap_list_describe(&s.text, &missing->gaps);
    state(&s, MISSING_GAPS, "counts may be too low, and no CPU time is counted in a gap", NULL);
    state_kept(&s, missing, MISSING_CUT);
    state_overlaps(&s, missing);
    state_each(&s, MISSING_HIDDEN, &missing->views,
               "an administrator sees everything, and 'etwctl explain SESSION' shows your rules");
    state_kept(&s, missing, MISSING_HIDDEN);
    state_kept(&s, missing, MISSING_FILTERED);
    if (missing->has_snapshot && missing->has_switches)
        buffer_append_text(
            &s.text,
            "a snapshot saved as .etwd has only the context switches of its own time" AT_AN_EDGE);
    state(&s, MISSING_FILTERED, NULL, NULL);
    state_each(&s, MISSING_SWITCHES, &missing->switches, NULL);
    state_kept(&s, missing, MISSING_SWITCHES);
    undecoded_describe_unknown(&s.text, &missing->undecoded);
    state(&s, MISSING_UNDECODED, schema_advice(missing), NULL);
    undecoded_describe_rest(&s.text, &missing->undecoded);
    state(&s, MISSING_UNDECODED, NULL, NULL);
    state_kept(&s, missing, MISSING_UNKNOWN);
    state_kept(&s, missing, MISSING_WARNING);
    buffer_release(&s.text);
    return !s.has_failed;
}

static void write_item(void *json, const struct missing_item *item)
{
    static const char *const kinds[MISSING_KINDS] = {"gaps",      "cut",      "overlap",
                                                     "hidden",    "filtered", "switches",
                                                     "undecoded", "unknown",  "warning"};
    json_open(json, NULL, '{');
    json_text(json, "kind", kinds[item->kind]);
    json_text(json, "text", item->text);
    if (item->advice)
        json_text(json, "advice", item->advice);
    if (item->file)
        json_text(json, "file", item->file);
    json_close(json, '}');
}

void missing_write(struct json *json, const struct missing *missing)
{
    json_open(json, "missing", '{');
    json_open(json, "items", '[');
    if (!missing_visit(missing, write_item, json))
        json->out->failed = true;
    json_close(json, ']');
    gap_list_write(json, &missing->gaps);
    json_close(json, '}');
}
