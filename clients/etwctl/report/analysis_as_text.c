/* Writes the report's sections on why a program is slow, as text. */
#include "clients/etwctl/report/text_section.h"
#include "proto/common/base/calendar.h"

#define MAX_PARTS 3     /* of a thread's causes, a process's types, and so on */
#define MAX_PROCESSES 5 /* that run .NET */
#define MAX_FRAMES 4    /* of a stack */

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Adds `text` as a cell, and releases it. */
static void add_text(struct grid *grid, enum style style, struct buffer *text)
{
    grid_add(grid, style, "%s", buffer_text(text));
    grid->cells.failed |= text->failed;
    buffer_release(text);
}

static void add_function(struct grid *grid, const struct function *function)
{
    struct buffer label = {0};
    function_append_label(&label, function);
    add_text(grid, STYLE_PLAIN, &label);
}

static void add_blanks(struct grid *grid, size_t count)
{
    while (count--)
        grid_add(grid, STYLE_PLAIN, "%s", "");
}

static void add_share(struct grid *grid, uint64_t part, uint64_t whole)
{
    grid_add(grid, STYLE_PLAIN, "%.1f%%", 100 * (double)part / (double)whole);
}

/* The innermost frames of every wait and every throw are the system's, and tell nothing apart. */
static bool is_plumbing(const struct function *function)
{
    static const char *const modules[] = {
        "ntoskrnl.exe", "ntkrnlmp.exe", "ntkrnlpa.exe",   "hal.dll", "ntdll.dll",   "wow64.dll",
        "wow64cpu.dll", "kernel32.dll", "kernelbase.dll", "clr.dll", "coreclr.dll", "mscorwks.dll"};
    for (size_t i = 0; function->module && i < COUNT(modules); i++)
        if (ascii_equal(function->module, modules[i]))
            return true;
    return false;
}

/* A row for each of a few frames, whose other `columns` are blank. */
static void add_stack(struct grid *grid, size_t columns, const struct named_stack *stack)
{
    size_t first = 0;
    while (stack && first < stack->depth && is_plumbing(stack->functions[first]))
        first++;
    if (stack && first == stack->depth)
        first = 0;
    for (size_t i = first; stack && i < MIN(stack->depth, first + MAX_FRAMES); i++) {
        struct buffer label = {0};
        buffer_append_text(&label, i == first && first ? "    … in " : "      in ");
        function_append_label(&label, stack->functions[i]);
        add_blanks(grid, columns);
        add_text(grid, STYLE_FAINT, &label);
    }
}

static void append_file(const struct page_text *page, struct buffer *out,
                        const struct process_row *row)
{
    if (!page->names_files || !row->file)
        return;
    buffer_append_text(out, " in ");
    utf8_append_printable(out, row->file, strlen(row->file));
    buffer_append_text(out, row->is_in_more_files ? " and more" : "");
}

static void append_process(struct buffer *out, const struct process_row *row)
{
    const char *name = process_row_name(row);
    utf8_append_printable(out, name, strlen(name));
    if (row->pid < ID_HIDDEN)
        buffer_printf(out, " (%u)", (unsigned)row->pid);
}

/* ---- Functions ---- */

static void add_samples(struct grid *grid, const struct sample_count *samples, uint64_t whole)
{
    grid_add_count(grid, STYLE_PLAIN, samples->own);
    add_share(grid, samples->own, whole);
    grid_add_count(grid, STYLE_PLAIN, samples->total);
    add_share(grid, samples->total, whole);
}

static void add_functions(struct grid *grid, struct function *const *list, size_t count,
                          uint64_t samples)
{
    grid_add_heading(grid, (const char *[]){"OWN", "", "TOTAL", "", "FUNCTION"});
    for (size_t i = 0; i < MIN(count, MAX_ROWS); i++) {
        add_samples(grid, &list[i]->samples, samples);
        add_function(grid, list[i]);
    }
}

static void describe_functions(const struct page_text *page, const struct functions *functions)
{
    if (!functions->count)
        return;
    size_t with_own = 0, listed = 0;
    struct function *by_total[2 * FUNCTIONS_MAX_ROWS];
    for (size_t i = 0; i < functions->count; i++) {
        with_own += functions->all[i]->samples.own != 0;
        if (functions->all[i]->is_listed)
            by_total[listed++] = functions->all[i];
    }
    struct grid grid = begin_section(
        page, "rrrrl", "Functions by own samples",
        "shares of %s sample%s that %s not idle; %s of their %s frames have a name%s",
        count_format(functions->samples).text, plural(functions->samples),
        functions->samples == 1 ? "is" : "are", count_format(functions->named_frames).text,
        count_format(functions->frames).text,
        functions->has_overflowed ? "; there were too many to keep" : "");
    add_functions(&grid, functions->all, with_own, functions->samples);
    end_section(page, &grid, with_own);
    if (functions->frames <= functions->samples && with_own == functions->count)
        return; /* there are no stacks, so the totals are the same */
    grid = begin_section(page, "rrrrl", "Functions by total samples",
                         "shares of the same samples, with the functions that they call");
    sort_pointers(by_total, listed, function_compare_total);
    add_functions(&grid, by_total, listed, functions->samples);
    end_section(page, &grid, functions->count);
}

static void describe_missing_symbols(const struct page_text *page,
                                     const struct functions *functions)
{
    if (!functions->unnamed_count)
        return;
    struct grid grid = begin_section(page, "rrrrll", "Missing symbols",
                                     "shares of the same samples; give their place with --symbols");
    grid_add_heading(&grid, (const char *[]){"OWN", "", "TOTAL", "", "MODULE", "WHY"});
    for (size_t i = 0; i < MIN(functions->unnamed_count, MAX_ROWS); i++) {
        const struct unnamed_module *row = functions->unnamed[i];
        add_samples(&grid, &row->samples, functions->samples);
        grid_add(&grid, STYLE_PLAIN, "%s", row->name ? row->name : NO_MODULE);
        grid_add(&grid, STYLE_PLAIN, "%s", row->reason);
    }
    end_section(page, &grid, functions->unnamed_count);
}

/* ---- Waits ---- */

static void append_thread(struct buffer *out, const struct waiting_thread *thread)
{
    append_process(out, thread->process_row);
    buffer_printf(out, " thread %u", (unsigned)thread->tid);
    if (thread->name)
        buffer_printf(out, " \"%s\"", thread->name);
}

static void add_wait_times(struct grid *grid, const struct wait_times *times)
{
    grid_add(grid, STYLE_PLAIN, "%s", times->blocked_ns ? time_span(times->blocked_ns).text : "-");
    grid_add(grid, STYLE_PLAIN, "%s", times->ready_ns ? time_span(times->ready_ns).text : "-");
    grid_add_count(grid, STYLE_PLAIN, times->count);
    grid_add(grid, STYLE_PLAIN, "%s", time_span(times->longest_ns).text);
}

static void add_cause(struct grid *grid, const struct wait_cause *cause)
{
    struct buffer text = {0};
    buffer_printf(&text, "  %s%s", cause->reason,
                  cause->waker_kind == WAKER_DPC      ? ", woken by a DPC or an interrupt"
                  : cause->waker_kind == WAKER_NOBODY ? ", until the trace ended"
                  : cause->waker                      ? ", woken by "
                                                      : "");
    if (cause->waker)
        append_thread(&text, cause->waker);
    add_wait_times(grid, &cause->times);
    add_text(grid, STYLE_PLAIN, &text);
    add_stack(grid, 4, cause->stack);
}

static void describe_doubts(struct buffer *out, const struct waits *waits)
{
    if (waits->unknown)
        buffer_printf(out, "  Left out: %s wait%s during which events are missing.\n",
                      count_format(waits->unknown).text, plural(waits->unknown));
    if (waits->unsplit)
        buffer_printf(out,
                      "  No ReadyThread event ends %s wait%s, so their waker is unknown, and their "
                      "ready time counts as blocked.\n",
                      count_format(waits->unsplit).text, plural(waits->unsplit));
    if (waits->unplaced)
        buffer_printf(out, "  There were too many causes to keep those of %s wait%s.\n",
                      count_format(waits->unplaced).text, plural(waits->unplaced));
    if (waits_lack_processors(waits))
        buffer_append_text(out, "  Some processors have no context switches. If a filter removed "
                                "them, time that a thread ran there shows as waiting.\n");
}

static void describe_waits(const struct page_text *page, const struct waits *waits)
{
    if (!cpu_tracker_is_reliable(&waits->cpu)) {
        begin_section(page, "l", "Waits", "cannot be known, since context switches are missing");
        return;
    }
    if (!waits->count && !waits->unknown)
        return;
    struct grid grid =
        begin_section(page, "rrrrl", "Waits", "%s thread%s; those that merely sleep come last",
                      count_format(waits->count).text, plural(waits->count));
    if (waits->count)
        grid_add_heading(
            &grid, (const char *[]){"BLOCKED", "READY", "WAITS", "LONGEST", "THREAD AND REASONS"});
    for (size_t i = 0; i < MIN(waits->count, MAX_ROWS); i++) {
        const struct waiting_thread *thread = waits->threads[i];
        struct buffer text = {0};
        append_thread(&text, thread);
        append_file(page, &text, thread->process_row);
        buffer_printf(&text, ", which ran for %s", time_span(thread->cpu_ns).text);
        if (thread->unknown)
            buffer_printf(&text, "; %s wait%s left out", count_format(thread->unknown).text,
                          plural(thread->unknown));
        add_wait_times(&grid, &thread->times);
        add_text(&grid, STYLE_CYAN, &text);
        for (size_t j = 0; j < MIN(thread->cause_count, i < MAX_PARTS ? MAX_PARTS : 1); j++)
            add_cause(&grid, thread->causes[j]);
    }
    end_section(page, &grid, waits->count);
    describe_doubts(page->out, waits);
}

/* ---- .NET ---- */

static void append_unknown(struct buffer *out, const struct interval_ranking *ranking,
                           const char *what)
{
    if (ranking->unknown)
        buffer_printf(out, "; left out: %s %s%s of unknown length",
                      count_format(ranking->unknown).text, what, plural(ranking->unknown));
}

static void add_collections(struct grid *grid, const struct dotnet_process *process)
{
    const struct interval_ranking *pauses = &process->pauses;
    if (!pauses->count && !pauses->unknown && !process->collections)
        return;
    struct buffer text = {0};
    if (pauses->count)
        buffer_printf(&text, "%s pause%s for ", count_format(pauses->count).text,
                      plural(pauses->count));
    buffer_printf(&text, "%s collection%s", count_format(process->collections).text,
                  plural(process->collections));
    if (process->background_collections)
        buffer_printf(&text, " (%s in the background)",
                      count_format(process->background_collections).text);
    append_unknown(&text, pauses, "pause");
    grid_add(grid, STYLE_PLAIN, "GC");
    grid_add(grid, STYLE_PLAIN, "%s", pauses->count ? time_span(pauses->total_ns).text : "-");
    add_text(grid, STYLE_PLAIN, &text);
    for (size_t i = 0; i < MIN(pauses->count, MAX_PARTS); i++) {
        const struct collection *collection = &pauses->longest[i].collection;
        char time[TIME_TEXT_BYTES];
        calendar_format_ns(pauses->longest[i].utc_ns, time);
        buffer_printf(&text, "  at %.23sZ", time);
        if (collection->is_known && collection->generation >= 0)
            buffer_printf(&text, ", generation %d", collection->generation);
        buffer_printf(&text, "%s%s%s", collection->is_background ? ", background" : "",
                      *collection->reason ? ", " : "", collection->reason);
        add_blanks(grid, 1);
        grid_add(grid, STYLE_PLAIN, "%s", time_span(pauses->longest[i].duration_ns).text);
        add_text(grid, STYLE_PLAIN, &text);
    }
}

static void add_compilations(struct grid *grid, const struct interval_ranking *jit)
{
    if (!jit->count && !jit->unknown)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s method%s", count_format(jit->count).text, plural(jit->count));
    append_unknown(&text, jit, "compilation");
    grid_add(grid, STYLE_PLAIN, "JIT");
    grid_add(grid, STYLE_PLAIN, "%s", jit->count ? time_span(jit->total_ns).text : "-");
    add_text(grid, STYLE_PLAIN, &text);
    for (size_t i = 0; i < MIN(jit->count, MAX_PARTS); i++) {
        add_blanks(grid, 1);
        grid_add(grid, STYLE_PLAIN, "%s", time_span(jit->longest[i].duration_ns).text);
        grid_add(grid, STYLE_PLAIN, "  %s",
                 *jit->longest[i].method ? jit->longest[i].method : "(unknown)");
    }
}

static void add_amount(struct grid *grid, const struct type_tally *tally, bool has_bytes)
{
    grid_add(grid, STYLE_PLAIN, "%s",
             (has_bytes ? size_format(tally->bytes) : count_format(tally->count)).text);
}

static void add_types(struct grid *grid, const struct type_tally *all, bool has_bytes)
{
    if (!all->count)
        return;
    grid_add(grid, STYLE_PLAIN, "%s", has_bytes ? "Allocated" : "Exceptions");
    add_amount(grid, all, has_bytes);
    grid_add(grid, STYLE_PLAIN, "%s type%s%s", count_format(all->part_count).text,
             plural(all->part_count), has_bytes ? ", estimated from samples" : "");
    for (size_t i = 0; i < MIN(all->part_count, MAX_PARTS); i++) {
        const struct type_tally *type = all->parts[i];
        add_blanks(grid, 1);
        add_amount(grid, type, has_bytes);
        grid_add(grid, STYLE_PLAIN, "  %s%s%s", type->type, type->message ? ": " : "",
                 type->message ? type->message : "");
        add_stack(grid, 2, type->part_count ? type->parts[0]->stack : NULL);
    }
}

static void describe_dotnet(const struct page_text *page, const struct dotnet *dotnet)
{
    for (size_t i = 0; i < MIN(dotnet->count, MAX_PROCESSES); i++) {
        const struct dotnet_process *process = dotnet->all[i];
        struct buffer name = {0};
        append_process(&name, process->process_row);
        append_file(page, &name, process->process_row);
        struct grid grid = begin_section(page, "lrl", ".NET", "%s", buffer_text(&name));
        page->out->failed |= name.failed;
        buffer_release(&name);
        add_collections(&grid, process);
        add_compilations(&grid, &process->jit);
        add_types(&grid, &process->allocations, true);
        add_types(&grid, &process->exceptions, false);
        end_section(page, &grid, 0);
    }
    if (dotnet->count > MAX_PROCESSES)
        begin_section(page, "l", ".NET", "and %s more; choose one with --process",
                      count_format(dotnet->count - MAX_PROCESSES).text);
    if (dotnet->has_overflowed)
        begin_section(page, "l", ".NET", "there were too many processes, types or stacks to keep");
}

/* ---- Drivers ---- */

static void describe_drivers(const struct page_text *page, const struct drivers *drivers)
{
    if (!drivers->count)
        return;
    struct grid grid =
        begin_section(page, "rrrll", "DPCs and interrupts", "of the whole machine, by driver");
    grid_add_heading(&grid, (const char *[]){"TOTAL", "LONGEST", "COUNT", "KIND", "DRIVER"});
    /* One long run causes a glitch however small the total, so the longest is always listed. */
    size_t longest = 0;
    for (size_t i = 0; i < drivers->count; i++)
        if (drivers->all[i]->longest_ns > drivers->all[longest]->longest_ns)
            longest = i;
    for (size_t i = 0; i < MIN(drivers->count, MAX_ROWS); i++) {
        const struct driver_row *row = drivers->all[i == MAX_ROWS - 1 ? MAX(i, longest) : i];
        grid_add(&grid, STYLE_PLAIN, "%s", row->timed ? time_span(row->total_ns).text : "-");
        grid_add(&grid, STYLE_PLAIN, "%s", row->timed ? time_span(row->longest_ns).text : "-");
        grid_add_count(&grid, STYLE_PLAIN, row->count);
        grid_add(&grid, STYLE_PLAIN, "%s", row->is_interrupt ? "interrupt" : "DPC");
        grid_add(&grid, STYLE_PLAIN, "%s", row->module ? row->module : NO_MODULE);
    }
    end_section(page, &grid, drivers->count);
}

void describe_analysis(const struct page_text *page, const struct analysis *analysis)
{
    describe_functions(page, &analysis->context.functions);
    describe_missing_symbols(page, &analysis->context.functions);
    describe_dotnet(page, &analysis->dotnet);
    describe_waits(page, &analysis->waits);
    describe_drivers(page, &analysis->drivers);
}
