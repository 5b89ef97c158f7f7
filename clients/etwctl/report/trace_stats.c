#include "clients/etwctl/report/trace_stats.h"

#include "proto/event/render.h"

#include <stdlib.h>

static struct event_count *create_event_count(struct trace_stats *stats,
                                              const struct schema *schema, const char *opcode,
                                              uint64_t key)
{
    struct event_count *row = arena_alloc(&stats->arena, sizeof *row);
    if (!row)
        return NULL;
    struct buffer title = {0};
    buffer_printf(&title, "%s%s%s%s", schema->event, *opcode ? " [" : "", opcode,
                  *opcode ? "]" : "");
    const char *text = buffer_text(&title);
    *row = (struct event_count){arena_text(&stats->arena, schema->provider),
                                arena_text(&stats->arena, schema->event), schema->guid,
                                arena_text(&stats->arena, opcode),
                                title.failed ? NULL : arena_text(&stats->arena, text)};
    buffer_release(&title);
    if (!row->provider || !row->event || !row->opcode || !row->title ||
        !array_reserve(&stats->event_counts, &stats->kind_capacity, stats->kind_count + 1,
                       sizeof *stats->event_counts) ||
        !table_put(&stats->by_name, key, row))
        return NULL;
    stats->event_counts[stats->kind_count++] = row;
    return row;
}

static struct event_count *find_event_count(struct trace_stats *stats, const struct schema *schema)
{
    static const struct schema other = {.provider = "(other)", .event = "(other)"};
    char spare[sizeof "opcode 255"];
    const char *opcode = opcode_suffix(schema, spare);
    uint64_t key = hash_bytes(&schema->guid, sizeof schema->guid, 0);
    key = hash_bytes(schema->provider, strlen(schema->provider), key);
    key = hash_bytes(schema->event, strlen(schema->event), key);
    for (struct event_count *row; (row = table_get(&stats->by_name, key)); key++)
        if (guid_equal(&row->guid, &schema->guid) && strcmp(row->event, schema->event) == 0 &&
            strcmp(row->provider, schema->provider) == 0 && strcmp(row->opcode, opcode) == 0)
            return row;
    if (stats->kind_count >= TRACE_STATS_MAX_KINDS && schema != &other)
        return find_event_count(stats, &other);
    return create_event_count(stats, schema, opcode, key);
}

bool trace_stats_add(struct trace_stats *stats, const struct event_span *span)
{
    if (span->coverage && !stats->snapshots++ &&
        !(stats->coverage = arena_text(&stats->arena, span->coverage)))
        return false;
    if (!span->count)
        return true;
    struct schema_map *map =
        schema_cache_map(&stats->by_schema, &(struct format_context){span->batch, span->session});
    if (!map)
        return false;
    stats->events += span->count;
    for (const struct event *event = span->events; event < span->events + span->count; event++) {
        struct event_count *row = schema_map_get(map, event->schema);
        if (UNLIKELY(!row))
            row = schema_map_put(map, event->schema, find_event_count(stats, event->schema));
        if (UNLIKELY(!row))
            return false;
        bool is_decoded = event->schema->is_decoded && !event->truncated;
        row->events++;
        row->decoded += is_decoded;
        stats->decoded += is_decoded;
        stats->truncated += event->truncated;
        if (event->extras && event->extras->surplus) {
            row->surplus++;
            stats->surplus++;
        }
    }
    return true;
}

static int compare_event_counts(const void *left, const void *right)
{
    const struct event_count *a = *(struct event_count *const *)left,
                             *b = *(struct event_count *const *)right;
    if (a->events != b->events)
        return a->events > b->events ? -1 : 1;
    int order = strcmp(a->provider, b->provider);
    order = order ? order : strcmp(a->title, b->title);
    return order ? order : memcmp(&a->guid, &b->guid, sizeof a->guid);
}

void trace_stats_sort(struct trace_stats *stats)
{
    if (stats->kind_count)
        qsort(stats->event_counts, stats->kind_count, sizeof *stats->event_counts,
              compare_event_counts);
}

void trace_stats_release(struct trace_stats *stats)
{
    free(stats->event_counts);
    arena_release(&stats->arena);
    table_release(&stats->by_name);
    schema_cache_release(&stats->by_schema);
}
