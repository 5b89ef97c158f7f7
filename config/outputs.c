#include "config/outputs.h"

#include "config/sections.h"
#include "config/trace.h"
#include "proto/common/os/path.h"

#include <stdio.h>

#define DEFAULT_QUEUE_BYTES (64 * MIB)
#define DEFAULT_FREE_BYTES (256 * MIB)
#define DEFAULT_ETL_BYTES GIB
#define FILES_PER_LIMIT 8
#define ROTATE_MIN_BYTES (4 * KIB)
#define LONGEST_NS (36500 * (86400 * NS_PER_S))

static struct output_spec *output_of(void *target)
{
    return target;
}

static bool read_folder(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_path(l, value, &output_of(target)->folder);
}

static bool read_format_among(struct loader *l, const struct yaml_value *value,
                              const struct keyword *formats, struct output_spec *output)
{
    unsigned format;
    if (!read_keyword(l, value, formats, &format))
        return false;
    output->format = (enum output_format)format;
    return true;
}

static bool read_format(struct loader *l, const struct yaml_value *value, void *target)
{
    static const struct keyword formats[] = {{"etwd", OUTPUT_ETWD},  {"json", OUTPUT_JSON},
                                             {"jsonl", OUTPUT_JSON}, {"csv", OUTPUT_CSV},
                                             {"etl", OUTPUT_ETL},    {0}};
    return read_format_among(l, value, formats, target);
}

static bool read_events(struct loader *l, const struct yaml_value *value, void *target)
{
    struct text_list *events = &output_of(target)->events;
    return read_array(l, value, read_text, sizeof *events->items, &events->items, &events->count);
}

static bool read_where(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_text(l, value, &output_of(target)->where);
}

static bool read_queue(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_size(l, value, 256 * KIB, 4 * GIB, &output_of(target)->queue_bytes);
}

static bool read_rotate_size(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_size(l, value, ROTATE_MIN_BYTES, INT64_MAX, &output_of(target)->rotate_bytes);
}

static bool read_rotate_every(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_duration(l, value, 10 * NS_PER_MS, LONGEST_NS, &output_of(target)->rotate_ns);
}

static bool read_rotate(struct loader *l, const struct yaml_value *value, void *target)
{
    static const struct key keys[] = {
        {"size", read_rotate_size}, {"every", read_rotate_every}, {0}};
    return read_map(l, value, keys, target);
}

static bool read_keep_age(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_duration(l, value, NS_PER_S, LONGEST_NS, &((struct retention *)target)->age_ns);
}

static bool read_keep_total(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_size(l, value, 4 * KIB, INT64_MAX, &((struct retention *)target)->total_bytes);
}

static bool read_keep_free(struct loader *l, const struct yaml_value *value, void *target)
{
    return read_size(l, value, 0, INT64_MAX, &((struct retention *)target)->free_bytes);
}

bool read_retention(struct loader *l, const struct yaml_value *value, struct retention *keep)
{
    static const struct key keys[] = {
        {"age", read_keep_age}, {"total", read_keep_total}, {"free", read_keep_free}, {0}};
    keep->free_bytes = DEFAULT_FREE_BYTES;
    return read_map(l, value, keys, keep);
}

static bool read_keep(struct loader *l, const struct yaml_value *value, void *target)
{
    output_of(target)->has_keep = true;
    return read_retention(l, value, &output_of(target)->keep);
}

static bool read_with(struct loader *l, const struct yaml_value *value, const struct key *keys,
                      struct output_spec *output)
{
    *output = (struct output_spec){.place = value->place,
                                   .queue_bytes = DEFAULT_QUEUE_BYTES,
                                   .keep.free_bytes = DEFAULT_FREE_BYTES};
    return value->kind == YAML_TEXT ? read_folder(l, value, output)
                                    : read_map(l, value, keys, output);
}

/* Retention deletes whole files, so a `keep` limit without `rotate` implies rotation. */
static void imply_rotation(struct output_spec *output)
{
    const struct retention *keep = &output->keep;
    if (keep->age_ns && !output->rotate_ns && !output->rotate_bytes)
        output->rotate_ns = keep->age_ns / FILES_PER_LIMIT;
    if (keep->total_bytes && !output->rotate_bytes)
        output->rotate_bytes = MAX(keep->total_bytes / FILES_PER_LIMIT,
                                   output->format == OUTPUT_ETL ? MIB : ROTATE_MIN_BYTES);
}

static const char *what_etw_cannot_do(const struct output_spec *output)
{
    if (output->events.count || output->where.text)
        return "filter events for the file alone";
    if (output->queue_bytes != DEFAULT_QUEUE_BYTES)
        return "use a queue besides the session's 'buffers'";
    if (output->rotate_ns && output->rotate_ns < NS_PER_S)
        return "rotate more than once a second";
    return output->rotate_bytes && output->rotate_bytes < MIB ? "rotate at less than 1MiB" : NULL;
}

static bool use_as_etl(struct loader *l, const struct output_spec *output,
                       struct session_spec *session)
{
    struct trace_spec *trace = (struct trace_spec *)session->trace; /* it is still being read */
    if (!trace || trace->attach)
        return refuse_at(
            l->err, output->place,
            "only a session with 'kernel' or 'providers' can write an .etl; use 'format: etwd'");
    if (trace->etl.file.text)
        return refuse_at(
            l->err, output->place,
            "ETW writes one .etl for a session, and this one already has it, at line %u",
            (unsigned)trace->etl.file.place.line);
    if (what_etw_cannot_do(output))
        return refuse_at(l->err, output->place,
                         "ETW writes an .etl itself, and cannot %s; use 'format: etwd'",
                         what_etw_cannot_do(output));
    if (strchr(output->folder.text, '%'))
        return refuse_at(l->err, output->folder.place, "the path of an .etl cannot hold '%%'");
    char name[SESSION_NAME_MAX_BYTES + sizeof ".etl"];
    (void)snprintf(name, sizeof name, "%s.etl", session->name);
    trace->etl = (struct etl_spec){
        .file = {path_join(l->arena, output->folder.text, name), output->place},
        .mode = ETL_NUMBERED,
        .size_bytes = output->rotate_bytes ? output->rotate_bytes : DEFAULT_ETL_BYTES,
        .rotate_ns = output->rotate_ns,
        .keep = output->has_keep ? output->keep : (struct retention){0},
    };
    return trace->etl.file.text || fail_no_memory(l->err);
}

static bool read_output(struct loader *l, const struct yaml_value *value, void *target)
{
    static const struct key keys[] = {
        {"folder", read_folder, .is_required = true},
        {"format", read_format},
        {"events", read_events},
        {"where", read_where},
        {"queue", read_queue},
        {"rotate", read_rotate},
        {"keep", read_keep},
        {0},
    };
    return read_with(l, value, keys, target);
}

bool read_outputs(struct loader *l, const struct yaml_value *value, void *target)
{
    struct session_spec *session = target;
    struct output_spec *outputs;
    size_t count;
    if (!read_array(l, value, read_output, sizeof *outputs, &outputs, &count))
        return false;
    if (count > SESSION_MAX_OUTPUTS)
        return refuse(l, value, "a session has at most %d outputs", SESSION_MAX_OUTPUTS);
    session->outputs = outputs;
    for (size_t i = 0; i < count; i++) {
        imply_rotation(&outputs[i]);
        if (outputs[i].format != OUTPUT_ETL)
            outputs[session->output_count++] = outputs[i];
        else if (!use_as_etl(l, &outputs[i], session))
            return false;
    }
    return true;
}

static bool read_snapshot_format(struct loader *l, const struct yaml_value *value, void *target)
{
    static const struct keyword formats[] = {{"etwd", OUTPUT_ETWD}, {"etl", OUTPUT_ETL}, {0}};
    output_of(target)->format_place = value->place;
    return read_format_among(l, value, formats, target);
}

bool read_snapshots(struct loader *l, const struct yaml_value *value, void *target)
{
    static const struct key keys[] = {{"folder", read_folder, .is_required = true},
                                      {"format", read_snapshot_format},
                                      {"keep", read_keep},
                                      {0}};
    struct output_spec *output = arena_alloc(l->arena, sizeof *output);
    ((struct session_spec *)target)->snapshots = output;
    return output ? read_with(l, value, keys, output) : fail_no_memory(l->err);
}
