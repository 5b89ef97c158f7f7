#include "daemon/engine/query/group_rows.h"

#include <math.h>
#include <stdlib.h>

struct row_maker {
    const struct groups *groups;
    const struct period_facts *facts;
    struct arena *arena;
};

struct ranked_group {
    long double amount; /* of its first value */
    const struct group *group;
};

struct cpu_use {
    double ns;
    int64_t period_ns; /* of the sources in which the group ran */
    bool has_run;      /* even if it is not known for how long */
    bool is_incomplete, is_estimate;
};

static struct cpu_use cpu_use_of(const struct group *group)
{
    struct cpu_use use = {0};
    for (const struct cpu_tally *tally = group->tallies; tally; tally = tally->next) {
        struct cpu_period period = tally->source->period;
        bool is_estimate = period.basis == CPU_FROM_SAMPLES;
        double ns = period.ns ? cpu_period_time_ns(period, tally->cpu_ns, tally->samples) : 0;
        use.ns += ns;
        use.period_ns = ticks_add(use.period_ns, ns ? period.ns : 0);
        use.has_run |= is_estimate ? tally->samples : tally->cpu_ns || tally->has_unknown_slice;
        use.has_run |= period.basis == CPU_UNKNOWN && period.ns && tally->samples;
        use.is_incomplete |= tally->has_unknown_slice && !is_estimate;
        use.is_estimate |= is_estimate && ns;
    }
    return use;
}

static bool is_incomplete(const struct row_maker *maker, const struct group *group)
{
    return maker->facts->is_incomplete || group->is_incomplete || cpu_use_of(group).is_incomplete;
}

/* With no groups, the traces in which nothing ran count too. */
static void compute_cpu_percent(const struct row_maker *maker, const struct group *group,
                                result_cell *cell)
{
    struct cpu_use use = cpu_use_of(group);
    int64_t period_ns = use.period_ns && maker->groups->query->by_count
                            ? use.period_ns
                            : maker->facts->cpu_period_ns;
    if (period_ns)
        cell_set(cell, &(struct datum){DATUM_REAL, {.f = 100 * use.ns / (double)period_ns}});
}

static bool compute(const struct row_maker *maker, const struct group *group,
                    const struct query_value *value, result_cell *cell)
{
    etwd__v1__table__cell__init(cell);
    if (!(FUNCTION_BIT(value->function) & maker->groups->functions))
        return true;
    if (value->function == FUNCTION_CPU_PERCENT) {
        compute_cpu_percent(maker, group, cell);
    } else if (!value->argument.text || (value->function == FUNCTION_SUM && !group->count)) {
        cell_set(cell, &(struct datum){DATUM_UNSIGNED, {group->count}});
    } else if (!summary_compute(&group->summaries[value->measure], value, maker->arena, cell)) {
        return false;
    }
    /* Where a gap may have hidden all that there was, the value is not known to be zero. */
    bool has_nothing = value->function == FUNCTION_CPU_PERCENT ? !cell->real : !group->count;
    if (has_nothing && is_incomplete(maker, group))
        etwd__v1__table__cell__init(cell);
    return true;
}

static int compare_datums(const struct datum *a, const struct datum *b)
{
    if (a->type != b->type) /* negative numbers come first */
        return a->type == DATUM_NEGATIVE   ? -1
               : b->type == DATUM_NEGATIVE ? 1
                                           : (int)a->type - (int)b->type;
    if (a->type == DATUM_TEXT)
        return strcmp(a->text, b->text);
    if (a->type == DATUM_FLOAT || a->type == DATUM_REAL)
        return isnan(a->number.f) || isnan(b->number.f)
                   ? !!isnan(a->number.f) - !!isnan(b->number.f)
                   : (a->number.f > b->number.f) - (a->number.f < b->number.f);
    return (a->number.u > b->number.u) - (a->number.u < b->number.u);
}

/* Equal amounts are ordered by their keys, so that a result never depends on a hash. */
static int compare_groups(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    int order = (a->amount < b->amount) - (a->amount > b->amount);
    const char *end = a->group->key + a->group->key_size;
    for (const char *x = a->group->key, *y = b->group->key; !order && x < end;) {
        struct datum first = key_next(&x), second = key_next(&y);
        order = compare_datums(&first, &second);
    }
    return order;
}

/* A group that has only samples has nothing to show once context switches are used. */
static bool has_something(const struct group *group)
{
    return group->count || group->is_incomplete || cpu_use_of(group).has_run;
}

/* Returns how many there are. */
static size_t rank(const struct row_maker *maker, struct ranked_group *ranked)
{
    const struct table *index = &maker->groups->by_key;
    const struct query_value *first = maker->groups->query->values;
    size_t count = 0;
    for (size_t i = 0; i < index->capacity; i++) {
        const struct group *group = index->slots[i].value;
        if (!group || !has_something(group))
            continue;
        result_cell cell;
        if (first->function == FUNCTION_HISTOGRAM)
            cell_set(&cell,
                     &(struct datum){DATUM_UNSIGNED, {group->summaries[first->measure].numbers}});
        else
            compute(maker, group, first, &cell);
        ranked[count++] = (struct ranked_group){
            cell.value_case == CELL_NONE ? -INFINITY : cell_amount(&cell), group};
    }
    qsort(ranked, count, sizeof *ranked, compare_groups);
    return count;
}

/* NULL: out of memory. */
static result_row *make_row(const struct row_maker *maker, const struct group *group)
{
    const struct query *query = maker->groups->query;
    size_t by_count = group->key ? query->by_count : 0, count = by_count + query->value_count;
    result_row *row = arena_alloc(maker->arena, sizeof *row);
    result_cell *cells = arena_alloc(maker->arena, count * sizeof *cells);
    result_cell **list = arena_alloc(maker->arena, count * sizeof *list);
    if (!row || !cells || !list)
        return NULL;
    etwd__v1__table__row__init(row);
    row->by = list;
    row->n_by = by_count;
    row->values = list + by_count;
    row->n_values = query->value_count;
    row->incomplete = is_incomplete(maker, group);
    row->approximate = maker->facts->is_from_samples || cpu_use_of(group).is_estimate;
    for (size_t i = 0; i < query->measure_count; i++)
        row->approximate |= group->summaries[i].distinct_bits != 0;
    const char *key = group->key;
    for (size_t i = 0; i < count; i++) {
        etwd__v1__table__cell__init(list[i] = &cells[i]);
        if (i < by_count) {
            struct datum datum = key_next(&key);
            cell_set(&cells[i], &datum);
        } else if (!compute(maker, group, &query->values[i - by_count], &cells[i])) {
            return NULL;
        }
    }
    return row;
}

/* A row of no single group: `other`, which takes in the `rest` so that totals are exact; or one
 * that shows that nothing came. */
static result_row *make_last_row(const struct row_maker *maker, const struct ranked_group *rest,
                                 size_t rest_count)
{
    const struct groups *groups = maker->groups;
    struct group *sum = group_create(groups, 0);
    if (sum && groups->other)
        group_merge(groups, sum, groups->other);
    for (size_t i = 0; sum && i < rest_count; i++)
        group_merge(groups, sum, rest[i].group);
    result_row *row = sum ? make_row(maker, sum) : NULL;
    if (row)
        row->other = groups->other && groups->query->by_count;
    group_destroy(groups, sum);
    return row;
}

bool group_rows_fill(const struct groups *groups, const struct period_facts *facts,
                     struct arena *arena, result_table *table)
{
    const struct row_maker maker = {groups, facts, arena};
    struct ranked_group *ranked = malloc((groups->by_key.count + 1) * sizeof *ranked);
    if (!ranked)
        return false;
    size_t count = rank(&maker, ranked);
    size_t shown = facts->top ? MIN(count, facts->top) : count;
    bool has_last = groups->other || (!count && (facts->is_incomplete || !groups->query->by_count));
    table->omitted_groups = groups->other ? 0 : count - shown;
    table->n_rows = shown + has_last;
    bool ok = (table->rows = arena_array(arena, table->n_rows + 1, sizeof *table->rows)) != NULL;
    for (size_t i = 0; ok && i < table->n_rows; i++)
        ok = (table->rows[i] = i < shown ? make_row(&maker, ranked[i].group)
                                         : make_last_row(&maker, ranked + shown, count - shown));
    free(ranked);
    return ok;
}
