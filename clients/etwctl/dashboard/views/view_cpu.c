/* The CPU screen: its rankings, and what its pictures make of each thread. */
#include "clients/analysis/sections.h"
#include "clients/etwctl/dashboard/views/cpu_pictures.h"
#include "clients/etwctl/dashboard/views/cpu_totals.h"
#include "clients/etwctl/dashboard/views/views.h"
#include "proto/common/base/fold.h"

#define RANKING_MAX_ROWS 500
#define CHART_PRESENT_PROCESSES (CHART_MAX_PROCESSES / 2)
#define RECENT_NS (2 * NS_PER_S)
#define LEAST_SAMPLES_IN_COLUMN 8 /* of a busy processor; with fewer, a chart shows only noise */

struct cpu_rank {
    uint64_t recent_ns, ns, samples;
    size_t index; /* of a process or a thread */
};

struct cpu_answer {
    struct view_request *view;
    const struct cpu_index *index;
    struct cpu_picture picture;
    struct cpu_totals whole, recent;
    bool has_recent;
    bool has_switches, lacks_switches; /* some trace's figures are from those */
    double sample_ns;                  /* the longest, of those whose figures are from samples */
    struct cpu_rank *ranks;
    struct drawn_owner *owners;
    bool *has_selected; /* by process */
};

/* ---- Rankings ---- */

struct cpu_usage {
    struct cpu_amounts amounts;
    struct cpu_period period;
};

static const struct process_row *process_at(const struct cpu_index *index, bool is_of_threads,
                                            size_t i)
{
    return is_of_threads ? index->threads[i]->process : index->processes.all[i];
}

static struct cpu_usage usage_at(const struct cpu_answer *answer, const struct cpu_totals *totals,
                                 bool is_of_threads, size_t i)
{
    return (struct cpu_usage){is_of_threads ? totals->by_owner[answer->index->threads[i]->owner]
                                            : totals->by_process[i],
                              totals->periods[process_at(answer->index, is_of_threads, i)->index]};
}

static uint64_t time_of(struct cpu_usage usage)
{
    return usage.amounts.cpu_ns
               ? usage.amounts.cpu_ns
               : (uint64_t)(cpu_period_time_ns(usage.period, 0, usage.amounts.counted_samples) +
                            0.5);
}

static void write_percent(struct json *json, const char *name, struct cpu_usage usage)
{
    double percent =
        cpu_period_percent(usage.period, usage.amounts.cpu_ns, usage.amounts.counted_samples);
    if (percent >= 0)
        json_real(json, name, percent);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct cpu_rank *a = left, *b = right;
    int order = larger_first(a->recent_ns, b->recent_ns);
    order = order ? order : larger_first(a->ns, b->ns);
    order = order ? order : larger_first(a->samples, b->samples);
    return order ? order : larger_first(b->index, a->index);
}

/* Sorts into `ranks` the processes, or the threads of the selected ones, that have run. Returns how
 * many. */
static size_t rank(struct cpu_answer *answer, bool is_of_threads, bool by_recent)
{
    const struct cpu_index *index = answer->index;
    size_t count = 0;
    for (size_t i = 0; i < (is_of_threads ? index->thread_count : index->processes.count); i++) {
        const struct process_row *process = process_at(index, is_of_threads, i);
        struct cpu_usage usage = usage_at(answer, &answer->whole, is_of_threads, i);
        if (!process_row_is_idle(process) && (usage.amounts.cpu_ns || usage.amounts.samples) &&
            (!is_of_threads || answer->has_selected[process->index]))
            answer->ranks[count++] = (struct cpu_rank){
                by_recent ? time_of(usage_at(answer, &answer->recent, is_of_threads, i)) : 0,
                time_of(usage), usage.amounts.samples, i};
    }
    qsort(answer->ranks, count, sizeof *answer->ranks, compare_ranks);
    return count;
}

/* Its members are those of the report's rows, and a few more. */
static void write_row(const struct cpu_answer *answer, bool is_of_threads, size_t i)
{
    struct json *json = &answer->view->json;
    const struct process_row *process = process_at(answer->index, is_of_threads, i);
    struct cpu_usage usage = usage_at(answer, &answer->whole, is_of_threads, i);
    if (is_of_threads)
        cpu_open_thread(json, answer->index->threads[i]);
    else
        cpu_open_process(json, process);
    json_unsigned(json, "cpu_ns", usage.amounts.cpu_ns);
    json_unsigned(json, "samples", usage.amounts.samples);
    if (!usage.amounts.cpu_ns && time_of(usage))
        json_unsigned(json, "estimated_ns", time_of(usage));
    if (time_of(usage) && !usage.period.lacks_edges) {
        write_percent(json, "cpu_percent", usage);
        json_signed(json, "period_ns", usage.period.ns);
    }
    if (time_of(usage) && answer->has_recent)
        write_percent(json, "recent_percent", usage_at(answer, &answer->recent, is_of_threads, i));
    if (process->has_ended && process->end_utc_ns < answer->picture.columns.window.until_utc_ns)
        json_time(json, "end", process->end_utc_ns);
    json_close(json, '}');
}

static void write_ranking(struct cpu_answer *answer, bool is_of_threads)
{
    size_t count = rank(answer, is_of_threads, answer->has_recent);
    report_open_rows(&answer->view->json, is_of_threads ? "threads" : "processes");
    for (size_t i = 0; i < MIN(count, RANKING_MAX_ROWS); i++)
        write_row(answer, is_of_threads, answer->ranks[i].index);
    report_close_rows(&answer->view->json, count, RANKING_MAX_ROWS);
}

/* ---- Pictures ---- */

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
        answer->owners[thread->owner].is_selected = is_selected;
        answer->has_selected[thread->process->index] |= is_selected;
    }
    return true;
}

/* The processes that are busiest now, which have places on the chart however little they did
 * before. Returns how many. */
static size_t find_present(struct cpu_answer *answer, size_t present[CHART_PRESENT_PROCESSES])
{
    size_t count = 0, ranked = answer->has_recent ? rank(answer, false, true) : 0;
    for (size_t i = 0; i < ranked && count < CHART_PRESENT_PROCESSES; i++)
        if (answer->ranks[i].recent_ns && answer->has_selected[answer->ranks[i].index])
            present[count++] = answer->ranks[i].index;
    return count;
}

/* Writes "charted": the busiest processes that have a selected thread. */
static void choose_charted(struct cpu_answer *answer, size_t charted[CHART_MAX_PROCESSES])
{
    struct json *json = &answer->view->json;
    size_t *count = &answer->picture.charted;
    size_t present[CHART_PRESENT_PROCESSES], present_count = find_present(answer, present);
    size_t free_places = CHART_MAX_PROCESSES - present_count;
    json_open(json, "charted", '[');
    for (size_t i = 0, ranked = rank(answer, false, false);
         i < ranked && *count < CHART_MAX_PROCESSES; i++) {
        const struct cpu_rank *row = &answer->ranks[i];
        bool is_present = false;
        for (size_t place = 0; place < present_count; place++)
            is_present |= present[place] == row->index;
        if (answer->has_selected[row->index] && (row->ns || answer->picture.counts_samples) &&
            (is_present || free_places)) {
            free_places -= !is_present;
            charted[(*count)++] = row->index;
            cpu_open_process(json, answer->index->processes.all[row->index]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

static void choose_series(struct cpu_answer *answer)
{
    size_t charted[CHART_MAX_PROCESSES] = {0};
    choose_charted(answer, charted);
    answer->owners[OWNER_UNKNOWN].slice_series = SERIES_UNKNOWN;
    for (size_t i = 0; i < answer->index->thread_count; i++) {
        const struct process_row *process = answer->index->threads[i]->process;
        struct drawn_owner *owner = &answer->owners[answer->index->threads[i]->owner];
        struct cpu_period period = answer->whole.periods[process->index];
        uint8_t series = process_row_is_idle(process) ? SERIES_IDLE : SERIES_OTHERS;
        for (size_t place = 0; place < answer->picture.charted && owner->is_selected; place++)
            series = charted[place] == process->index ? (uint8_t)place : series;
        owner->slice_series = period.basis == CPU_FROM_SWITCHES ? series : SERIES_UNKNOWN;
        owner->sample_series = series;
        owner->sample_amount =
            answer->picture.counts_samples ? 1 : (uint32_t)(cpu_period_time_ns(period, 0, 1) + 0.5);
    }
}

/* ---- The answer ---- */

/* False: out of memory. */
static bool sum(struct cpu_answer *answer, struct time_window window)
{
    const struct cpu_index *index = answer->index;
    struct time_window recent = {
        MAX(ticks_add(window.until_utc_ns, -RECENT_NS), window.from_utc_ns), window.until_utc_ns};
    size_t owners = cpu_index_owners(index);
    answer->ranks = calloc(MAX(owners, index->processes.count), sizeof *answer->ranks);
    answer->picture.owners = answer->owners = calloc(owners, sizeof *answer->owners);
    answer->has_selected = calloc(index->processes.count + 1, sizeof(bool));
    if (!answer->ranks || !answer->owners || !answer->has_selected ||
        !cpu_totals_sum(&answer->whole, index, window) ||
        (answer->has_recent && !cpu_totals_sum(&answer->recent, index, recent)))
        return false;
    for (size_t i = 0; i < index->processes.count; i++) {
        struct cpu_period period = answer->whole.periods[i];
        answer->has_switches |= period.basis == CPU_FROM_SWITCHES;
        answer->lacks_switches |= period.basis == CPU_FROM_SWITCHES && period.lacks_switches;
        answer->sample_ns = MAX(answer->sample_ns, period.sample_ns);
    }
    answer->picture.counts_samples = !answer->has_switches && answer->sample_ns == 0;
    answer->picture.has_slices = answer->has_switches;
    return true;
}

static bool write_answer(struct cpu_answer *answer, struct error *err)
{
    struct view_request *view = answer->view;
    struct json *json = &view->json;
    struct time_window window = view->window, shown = viewed_source_shown(view->source);
    window.from_utc_ns = view->has_start ? window.from_utc_ns : shown.from_utc_ns;
    window.until_utc_ns = view->has_end ? window.until_utc_ns : shown.until_utc_ns;
    view_open_answer(view);
    if (time_window_is_empty(window))
        return true;
    if (!(sum(answer, window) || fail_no_memory(err)) || !find_selected(answer, err))
        return false;
    if (answer->picture.counts_samples && !answer->index->samples.end)
        return true;
    int64_t least_ns =
        answer->has_switches ? 1 : (int64_t)answer->sample_ns * LEAST_SAMPLES_IN_COLUMN;
    if (!view_columns(view, window, least_ns, &answer->picture.columns, err))
        return false;
    json_text(json, "unit", answer->picture.counts_samples ? "samples" : "ns");
    json_boolean(json, "has_estimates", answer->sample_ns != 0);
    json_boolean(json, "is_lower_limit", answer->lacks_switches);
    if (answer->has_recent)
        json_signed(json, "recent_ns", RECENT_NS);
    view_write_columns(view, &answer->picture.columns);
    write_ranking(answer, false);
    write_ranking(answer, true);
    choose_series(answer);
    return (cpu_picture_write_chart(&answer->picture) &&
            (!answer->has_switches || cpu_picture_write_timeline(&answer->picture))) ||
           fail_no_memory(err);
}

bool view_cpu(struct view_request *view, struct error *err)
{
    struct cpu_answer answer = {
        view, &view->source->cpu, {view}, .has_recent = view_flag(view, "recent")};
    mutex_lock(&view->source->mutex);
    bool ok = write_answer(&answer, err);
    mutex_unlock(&view->source->mutex);
    cpu_totals_release(&answer.whole);
    cpu_totals_release(&answer.recent);
    free(answer.ranks);
    free(answer.owners);
    free(answer.has_selected);
    return ok;
}
