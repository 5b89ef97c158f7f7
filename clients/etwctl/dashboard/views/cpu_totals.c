#include "clients/etwctl/dashboard/views/cpu_totals.h"

static void add_amounts(struct cpu_amounts *sum, struct cpu_amounts more)
{
    add_to(&sum->cpu_ns, more.cpu_ns);
    sum->samples += more.samples;
}

bool cpu_totals_sum(struct cpu_totals *totals, const struct cpu_index *index,
                    struct time_window window)
{
    struct cpu_amounts *by_owner = totals->by_owner =
        calloc(index->thread_count + FIRST_THREAD_OWNER, sizeof *by_owner);
    totals->by_process = calloc(index->processes.count + 1, sizeof *totals->by_process);
    if (!by_owner || !totals->by_process)
        return false;
    for (size_t i = 0; i < index->track_count; i++)
        for (struct slice_cursor slice = slice_cursor_at(&index->tracks[i], window);
             slice_cursor_next(&slice);)
            add_to(&by_owner[slice.owner].cpu_ns, slice_ns(&slice));
    const struct owner_series *samples = &index->samples;
    size_t end = owner_series_find(samples, window.until_utc_ns);
    for (size_t i = owner_series_find(samples, window.from_utc_ns); i < end; i++)
        by_owner[samples->owners[i]].samples++;
    for (size_t i = 0; i < index->thread_count; i++) {
        const struct indexed_thread *thread = index->threads[i];
        add_amounts(&totals->by_process[thread->process->index], by_owner[thread->owner]);
        add_amounts(&totals->busy, by_owner[thread->owner]);
    }
    return true;
}

void cpu_totals_release(struct cpu_totals *totals)
{
    free(totals->by_owner);
    free(totals->by_process);
}
