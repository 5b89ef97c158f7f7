#include "daemon/engine/query/groups.h"

#include <stdlib.h>

/* The rest of the memory is for the groups' values to grow in, and for `other`. */
#define NEW_GROUPS_UNTIL(max_bytes) ((max_bytes) / 2)
#define GROWTH_UNTIL(max_bytes) ((max_bytes) / 4 * 3)

static struct summary_options options_of(const struct groups *groups, size_t index)
{
    const struct query *query = groups->query;
    const struct measure *measure = &query->measures[index];
    /* A set has up to four slots for each hash. All those of `other` take an eighth of the memory.
     */
    size_t bytes_per_hash = query->measure_count * 8 * 4 * sizeof(struct table_slot);
    return (struct summary_options){measure->functions & groups->functions,
                                    measure->name->term.operand == OPERAND_DURATION ||
                                        measure->name->term.operand == OPERAND_DURATION_NS,
                                    measure->functions & FUNCTION_BIT(FUNCTION_DISTINCT)
                                        ? groups->max_bytes / bytes_per_hash
                                        : 0};
}

static size_t own_bytes(const struct groups *groups)
{
    return sizeof(struct group) + groups->query->measure_count * sizeof(struct summary);
}

/* With its slots in the index, and its row and key in a result. */
static size_t fixed_bytes(const struct groups *groups, size_t key_size)
{
    size_t cells = groups->query->by_count + groups->query->value_count;
    return own_bytes(groups) + 2 * key_size + 4 * sizeof(struct table_slot) + sizeof(result_row) +
           cells * (sizeof(result_cell) + sizeof(result_cell *));
}

struct group *group_create(const struct groups *groups, size_t key_size)
{
    return calloc(1, own_bytes(groups) + key_size);
}

void group_destroy(const struct groups *groups, struct group *group)
{
    for (size_t i = 0; group && i < groups->query->measure_count; i++)
        summary_release(&group->summaries[i]);
    for (struct cpu_tally *tally = group ? group->tallies : NULL, *next; tally; tally = next) {
        next = tally->next;
        free(tally);
    }
    free(group);
}

void groups_clear(struct groups *groups)
{
    for (size_t i = 0; i < groups->by_key.capacity; i++)
        group_destroy(groups, groups->by_key.slots[i].value);
    table_release(&groups->by_key);
    group_destroy(groups, groups->other);
    *groups =
        (struct groups){groups->query, groups->functions, groups->max_count, groups->max_bytes};
}

static struct group *find_other(struct groups *groups)
{
    if (!groups->other && !(groups->other = group_create(groups, 0)))
        groups->has_failed = true;
    return groups->other;
}

static struct group *add_group(struct groups *groups, const struct buffer *key, uint64_t hash)
{
    size_t bytes = fixed_bytes(groups, key->size);
    if (groups->other || groups->by_key.count >= groups->max_count ||
        groups->bytes + bytes > NEW_GROUPS_UNTIL(groups->max_bytes))
        return find_other(groups);
    struct group *group = group_create(groups, key->size);
    if (!group || !table_put(&groups->by_key, hash, group)) {
        free(group);
        return find_other(groups);
    }
    group->hash = hash;
    group->key_size = key->size;
    group->key = memcpy((char *)group + own_bytes(groups), key->size ? key->data : "", key->size);
    groups->bytes += bytes;
    return group;
}

struct group *groups_find(struct groups *groups, const struct buffer *key)
{
    if (UNLIKELY(key->failed))
        return find_other(groups);
    uint64_t hash = hash_bytes(key->data, key->size, (uintptr_t)groups);
    struct group *group = table_get(&groups->by_key, hash);
    if (UNLIKELY(!group))
        return add_group(groups, key, hash);
    bool is_same =
        group->key_size == key->size && (!key->size || !memcmp(group->key, key->data, key->size));
    return LIKELY(is_same) ? group : find_other(groups);
}

/* NULL: there is none, and `may_add` is false or memory has run out. */
static struct cpu_tally *find_tally(struct group *group, const struct tracked_source *source,
                                    bool may_add, size_t *bytes)
{
    struct cpu_tally *tally = group->tallies;
    while (tally && tally->source != source)
        tally = tally->next;
    if (LIKELY(tally) || !may_add || !(tally = malloc(sizeof *tally)))
        return tally;
    *tally = (struct cpu_tally){source, .next = group->tallies};
    *bytes += sizeof *tally;
    return group->tallies = tally;
}

struct cpu_tally *groups_find_tally(struct groups *groups, struct group *group,
                                    const struct tracked_source *source)
{
    struct cpu_tally *tally =
        find_tally(group, source, groups->bytes < groups->max_bytes, &groups->bytes);
    group->is_incomplete |= !tally;
    return tally;
}

void groups_add_value(struct groups *groups, struct group *group, size_t measure,
                      const struct datum *datum)
{
    struct summary *summary = &group->summaries[measure];
    struct summary_options options = options_of(groups, measure);
    groups->bytes -= summary_bytes(summary);
    group->is_incomplete |= !summary_add(summary, datum, &options);
    groups->bytes += summary_bytes(summary);
}

bool group_merge(const struct groups *groups, struct group *group, const struct group *more)
{
    bool ok = true;
    group->count += more->count;
    for (const struct cpu_tally *from = more->tallies; from; from = from->next) {
        struct cpu_tally *to = find_tally(group, from->source, true, &(size_t){0});
        ok &= to != NULL;
        if (to) {
            to->cpu_ns += from->cpu_ns;
            to->samples += from->samples;
            to->has_unknown_slice |= from->has_unknown_slice;
        }
    }
    for (size_t i = 0; i < groups->query->measure_count; i++) {
        struct summary_options options = options_of(groups, i);
        ok &= summary_merge(&group->summaries[i], &more->summaries[i], &options);
    }
    group->is_incomplete |= more->is_incomplete || !ok;
    return ok;
}

static size_t grown_bytes(const struct groups *groups, const struct group *group)
{
    size_t bytes = 0;
    for (size_t i = 0; i < groups->query->measure_count; i++)
        bytes += summary_bytes(&group->summaries[i]);
    return bytes;
}

bool groups_settle(struct groups *groups, struct group *group)
{
    if (LIKELY(groups->bytes <= GROWTH_UNTIL(groups->max_bytes)) || group == groups->other ||
        !find_other(groups))
        return true;
    groups->bytes -= fixed_bytes(groups, group->key_size) + grown_bytes(groups, group) +
                     grown_bytes(groups, groups->other);
    group_merge(groups, groups->other, group);
    groups->bytes += grown_bytes(groups, groups->other);
    table_remove(&groups->by_key, group->hash);
    group_destroy(groups, group);
    return false;
}
