#include "clients/etwctl/dashboard/views/cpu_totals.h"

static void sum_owners(struct cpu_amounts *by_owner, const struct cpu_index *index,
                       struct time_window window)
{
    for (size_t i = 0; i < index->track_count; i++)
        for (struct slice_cursor slice = slice_cursor_at(&index->tracks[i], window);
             slice_cursor_next(&slice);)
            add_to(&by_owner[slice.owner].cpu_ns, slice_ns(&slice));
    const struct owner_series *samples = &index->samples;
    size_t end = owner_series_find(samples, window.until_utc_ns);
    for (size_t i = owner_series_find(samples, window.from_utc_ns); i < end; i++) {
        struct cpu_amounts *amounts = &by_owner[samples->owners[i] & ~SAMPLE_IN_GAP];
        amounts->samples++;
        amounts->counted_samples += !(samples->owners[i] & SAMPLE_IN_GAP);
    }
}

/* A period takes a while to work out, and most traces have many processes. */
static bool find_periods(struct cpu_period *periods, const struct cpu_index *index,
                         struct time_window window)
{
    struct table by_source = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < index->processes.count; i++) {
        uint64_t source = index->processes.all[i]->source;
        const struct cpu_period *known = table_get(&by_source, source);
        periods[i] = known ? *known : cpu_index_period(index, source, window);
        ok = known || table_put(&by_source, source, &periods[i]);
    }
    table_release(&by_source);
    return ok;
}

bool cpu_totals_sum(struct cpu_totals *totals, const struct cpu_index *index,
                    struct time_window window)
{
    totals->by_owner = calloc(cpu_index_owners(index), sizeof *totals->by_owner);
    totals->by_process = calloc(index->processes.count + 1, sizeof *totals->by_process);
    totals->periods = calloc(index->processes.count + 1, sizeof *totals->periods);
    if (!totals->by_owner || !totals->by_process || !totals->periods ||
        !find_periods(totals->periods, index, window))
        return false;
    sum_owners(totals->by_owner, index, window);
    for (size_t i = 0; i < index->thread_count; i++) {
        size_t process = index->threads[i]->process->index;
        struct cpu_amounts *own = &totals->by_owner[index->threads[i]->owner];
        if (totals->periods[process].basis != CPU_FROM_SWITCHES)
            own->cpu_ns = 0;
        add_to(&totals->by_process[process].cpu_ns, own->cpu_ns);
        totals->by_process[process].samples += own->samples;
        totals->by_process[process].counted_samples += own->counted_samples;
    }
    return true;
}

void cpu_totals_release(struct cpu_totals *totals)
{
    free(totals->by_owner);
    free(totals->by_process);
    free(totals->periods);
}
