/* The CPU screen: its totals and rankings, and which processes its pictures show. */
#include "clients/analysis/sections.h"
#include "clients/etwctl/dashboard/views/cpu_pictures.h"
#include "clients/etwctl/dashboard/views/cpu_totals.h"
#include "clients/etwctl/dashboard/views/views.h"
#include "proto/common/base/fold.h"

#define RANKING_MAX_ROWS 500
#define RECENT_NS (2 * NS_PER_S)

struct cpu_rank {
    uint64_t recent, whole; /* time, or else samples */
    size_t index;           /* of a process or a thread */
};

struct cpu_answer {
    struct view *view;
    const struct cpu_index *index;
    struct cpu_picture picture;
    bool is_of_samples, has_recent;
    struct cpu_totals whole, recent;
    struct cpu_rank *ranks;
    uint8_t *series_of;
    bool *is_selected;
    bool *has_selected; /* by process */
};

static uint64_t amount_of(const struct cpu_answer *answer, struct cpu_amounts amounts)
{
    return answer->is_of_samples ? amounts.samples : amounts.cpu_ns;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct cpu_rank *a = left, *b = right;
    int order = larger_first(a->recent, b->recent);
    order = order ? order : larger_first(a->whole, b->whole);
    return order ? order : larger_first(b->index, a->index);
}

static bool find_selected(struct cpu_answer *answer, struct error *err)
{
    uint64_t pid = UINT64_MAX, tid = UINT64_MAX;
    const char *name = http_parameter(answer->view->request, "process");
    if (!view_number(answer->view, "pid", &pid, err) ||
        !view_number(answer->view, "tid", &tid, err))
        return false;
    for (size_t i = 0; i < answer->index->thread_count; i++) {
        const struct indexed_thread *thread = answer->index->threads[i];
        bool is_selected = (pid == UINT64_MAX || pid == thread->process->pid) &&
                           (tid == UINT64_MAX || tid == thread->tid) &&
                           (!*name || fold_equal(name, thread->process->name));
        answer->is_selected[thread->owner] = is_selected;
        answer->has_selected[thread->process->index] |= is_selected;
    }
    return true;
}

/* Sorts into `ranks` the processes, or the threads of the selected ones, that have any amount.
 * Returns how many. */
static size_t rank(struct cpu_answer *answer, bool is_of_threads, bool by_recent)
{
    const struct cpu_index *index = answer->index;
    const struct cpu_totals *whole = &answer->whole, *recent = by_recent ? &answer->recent : whole;
    size_t count = 0;
    for (size_t i = 0; i < (is_of_threads ? index->thread_count : index->processes.count); i++) {
        size_t owner = i + FIRST_THREAD_OWNER;
        answer->ranks[count] = (struct cpu_rank){
            amount_of(answer, is_of_threads ? recent->by_owner[owner] : recent->by_process[i]),
            amount_of(answer, is_of_threads ? whole->by_owner[owner] : whole->by_process[i]), i};
        count += answer->ranks[count].whole &&
                 (!is_of_threads || answer->has_selected[index->threads[i]->process->index]);
    }
    qsort(answer->ranks, count, sizeof *answer->ranks, compare_ranks);
    return count;
}

static void write_ranking(struct cpu_answer *answer, bool is_of_threads)
{
    const struct cpu_index *index = answer->index;
    struct json *json = &answer->view->json;
    size_t count = rank(answer, is_of_threads, answer->has_recent);
    report_open_rows(json, is_of_threads ? "threads" : "processes");
    for (const struct cpu_rank *row = answer->ranks;
         row < answer->ranks + MIN(count, RANKING_MAX_ROWS); row++) {
        const struct indexed_thread *thread = is_of_threads ? index->threads[row->index] : NULL;
        const struct process_row *process =
            thread ? thread->process : index->processes.all[row->index];
        if (thread)
            cpu_open_thread(json, thread);
        else
            cpu_open_process(json, process);
        json_unsigned(json, answer->is_of_samples ? "samples" : "cpu_ns", row->whole);
        if (answer->has_recent)
            json_unsigned(json, "recent", row->recent);
        if (process->has_ended && process->end_utc_ns < answer->picture.columns.window.until_utc_ns)
            json_time(json, "end", process->end_utc_ns);
        json_close(json, '}');
    }
    report_close_rows(json, count, RANKING_MAX_ROWS);
}

/* Gives a series to the selected threads of each of the busiest processes that have any. */
static void choose_series(struct cpu_answer *answer)
{
    const struct cpu_index *index = answer->index;
    struct json *json = &answer->view->json;
    size_t charted[CHART_MAX_PROCESSES], count = 0;
    json_open(json, "charted", '[');
    for (size_t i = 0, ranked = rank(answer, false, false); i < ranked && count < COUNT(charted);
         i++) {
        if (answer->has_selected[answer->ranks[i].index]) {
            charted[count++] = answer->ranks[i].index;
            cpu_open_process(json, index->processes.all[answer->ranks[i].index]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
    answer->series_of[OWNER_UNKNOWN] = SERIES_UNKNOWN;
    answer->series_of[OWNER_IDLE] = SERIES_IDLE;
    for (size_t i = 0; i < index->thread_count; i++) {
        const struct indexed_thread *thread = index->threads[i];
        answer->series_of[thread->owner] = SERIES_OTHERS;
        for (size_t series = 0; series < count && answer->is_selected[thread->owner]; series++)
            if (charted[series] == thread->process->index)
                answer->series_of[thread->owner] = (uint8_t)series;
    }
    answer->picture.charted = count;
}

/* False: out of memory. */
static bool prepare(struct cpu_answer *answer)
{
    const struct cpu_index *index = answer->index;
    struct time_window window = answer->picture.columns.window, recent = window;
    recent.from_utc_ns = MAX(ticks_add(window.until_utc_ns, -RECENT_NS), window.from_utc_ns);
    size_t owners = index->thread_count + FIRST_THREAD_OWNER;
    answer->ranks = calloc(MAX(owners, index->processes.count), sizeof *answer->ranks);
    answer->picture.series_of = answer->series_of = calloc(owners, sizeof *answer->series_of);
    answer->picture.is_selected = answer->is_selected = calloc(owners, sizeof(bool));
    answer->has_selected = calloc(index->processes.count + 1, sizeof(bool));
    if (answer->has_recent)
        json_unsigned(&answer->view->json, "recent_ns",
                      ns_between(recent.from_utc_ns, recent.until_utc_ns));
    return answer->ranks && answer->series_of && answer->is_selected && answer->has_selected &&
           cpu_totals_sum(&answer->whole, index, window) &&
           (!answer->has_recent || cpu_totals_sum(&answer->recent, index, recent));
}

static bool write_answer(struct cpu_answer *answer, struct error *err)
{
    struct view *view = answer->view;
    const struct cpu_index *index = answer->index;
    struct time_window window = view->window, shown = viewed_source_shown(view->source);
    window.from_utc_ns = view->has_start ? window.from_utc_ns : shown.from_utc_ns;
    window.until_utc_ns = view->has_end ? window.until_utc_ns : shown.until_utc_ns;
    bool has_switches = index->tracker.switches && cpu_tracker_is_reliable(&index->tracker);
    view_open_answer(view);
    if (time_window_is_empty(window) || (!has_switches && !index->samples.end))
        return true;
    answer->is_of_samples = !has_switches;
    if (!view_columns(view, window, &answer->picture.columns, err) ||
        !(prepare(answer) || fail_no_memory(err)) || !find_selected(answer, err))
        return false;
    json_text(&view->json, "source", has_switches ? "switches" : "samples");
    view_write_columns(view, &answer->picture.columns);
    json_unsigned(&view->json, "busy", amount_of(answer, answer->whole.busy));
    json_unsigned(&view->json, "idle", amount_of(answer, answer->whole.by_owner[OWNER_IDLE]));
    write_ranking(answer, false);
    write_ranking(answer, true);
    choose_series(answer);
    return (cpu_picture_write_chart(&answer->picture, answer->is_of_samples) &&
            (!has_switches || cpu_picture_write_timeline(&answer->picture))) ||
           fail_no_memory(err);
}

bool view_cpu(struct view *view, struct error *err)
{
    struct cpu_answer answer = {
        view, &view->source->cpu, {view}, .has_recent = view_flag(view, "recent")};
    mutex_lock(&view->source->mutex);
    bool ok = write_answer(&answer, err);
    mutex_unlock(&view->source->mutex);
    cpu_totals_release(&answer.whole);
    cpu_totals_release(&answer.recent);
    free(answer.ranks);
    free(answer.series_of);
    free(answer.is_selected);
    free(answer.has_selected);
    return ok;
}
