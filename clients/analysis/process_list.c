#include "clients/analysis/process_list.h"

#include <stdlib.h>

#define MAX_ANCESTORS 256 /* a longer chain is taken for a cycle, and cut */

void process_list_release(struct process_list *processes)
{
    free(processes->all);
    table_release(&processes->by_key);
    table_release(&processes->latest);
    table_release(&processes->files);
    arena_release(&processes->arena);
}

static struct process_row *append(struct process_list *processes, uint64_t key, uint64_t source,
                                  uint32_t pid, const char *name)
{
    struct process_row *row = arena_alloc(&processes->arena, sizeof *row);
    if (!row || !array_reserve(&processes->all, &processes->capacity, processes->count + 1,
                               sizeof *processes->all))
        return NULL;
    *row =
        (struct process_row){processes->count, key, source, pid, ID_UNKNOWN, .first_with_pid = row};
    copy_cut(row->name, sizeof row->name, name);
    return processes->all[processes->count++] = row;
}

static struct process_row *find(struct process_list *processes, uint64_t key, uint64_t source,
                                uint32_t pid, const char *name)
{
    struct process_row *row = table_get(&processes->by_key, key);
    if (LIKELY(row)) {
        if (UNLIKELY(*name && strcmp(row->name, name) != 0)) /* a cut name is completed later */
            copy_cut(row->name, sizeof row->name, name);
        return row;
    }
    if (processes->count >= PROCESS_LIST_MAX) {
        table_remove(&processes->latest, source + pid);
        if (!processes->other)
            processes->other = append(processes, 0, 0, ID_UNKNOWN, "(other)");
        return processes->other;
    }
    const struct process_row *before = table_get(&processes->latest, source + pid);
    row = append(processes, key, source, pid, name);
    if (row && before)
        row->first_with_pid = before->first_with_pid;
    return row && table_put(&processes->by_key, key, row) &&
                   table_put(&processes->latest, source + pid, row)
               ? row
               : NULL;
}

struct process_row *process_list_adopt(struct process_list *processes,
                                       const struct process_row *row)
{
    return find(processes, row->key, row->source, row->pid, row->name);
}

/* NULL: out of memory, or `row` was NULL. */
static struct process_row *with_file(struct process_list *processes, struct process_row *row,
                                     const char *file)
{
    if (LIKELY(!row || !file || file == row->origin_file || row->is_in_more_files ||
               row == processes->other))
        return row;
    row->origin_file = file;
    uint64_t hash = hash_bytes(file, strlen(file), 0);
    const char *known = table_get(&processes->files, hash);
    if (row->file) {
        row->is_in_more_files = known != row->file;
        return row;
    }
    if ((row->file = known))
        return row;
    row->file = keep_cut(&processes->arena, file, REPORT_NAME_BYTES);
    return row->file && table_put(&processes->files, hash, (char *)row->file) ? row : NULL;
}

static struct process_row *find_subject(struct process_list *processes, const struct event *event,
                                        const char *name)
{
    uint64_t key = process_key(event->origin, event->pid, event->process);
    return with_file(processes, find(processes, key, event->origin->source, event->pid, name),
                     event->origin->file);
}

struct process_row *process_list_subject(struct process_list *processes,
                                         const struct analysed_event *seen)
{
    const struct process *process = seen->event->process;
    return find_subject(processes, seen->event, process ? process->name : "");
}

struct process_row *process_list_find(struct process_list *processes, const struct origin *origin,
                                      uint32_t pid, const struct process *process)
{
    struct process_row *row = find(processes, process_key(origin, pid, process), origin->source,
                                   pid, process ? process->name : "");
    return with_file(processes, row, origin->file);
}

void process_list_rename(struct process_list *processes, const struct event *event)
{
    struct process_row *row =
        table_get(&processes->by_key, process_key(event->origin, event->pid, event->process));
    if (row && event->process && *event->process->name)
        copy_cut(row->name, sizeof row->name, event->process->name);
}

static bool keep_command_line(struct process_list *processes, struct process_row *row,
                              const char *text)
{
    if (row->command_line || !*text)
        return true;
    char cut[REPORT_TEXT_BYTES];
    copy_cut(cut, sizeof cut, text);
    row->command_line = arena_text(&processes->arena, cut);
    return row->command_line != NULL;
}

bool process_list_note(struct process_list *processes, const struct analysed_event *seen)
{
    const struct etwd_process *process = &seen->typed.process;
    bool is_start = seen->meaning->action == ACTION_START;
    struct process_row *row = find_subject(processes, seen->event, process->name);
    if (!row || row == processes->other)
        return row != NULL;
    row->is_described = true;
    if (row->parent_pid == ID_UNKNOWN)
        row->parent_pid = process->parent_pid;
    if (is_start) {
        row->has_started = true;
        row->start_utc_ns = seen->utc_ns;
        if (row->parent_pid != row->pid)
            row->parent = table_get(&processes->latest, row->source + row->parent_pid);
    } else if (seen->meaning->action == ACTION_EXIT) {
        row->has_ended = true;
        row->end_utc_ns = seen->utc_ns;
        row->exit_status = process->exit_status;
    }
    return keep_command_line(processes, row, process->command_line);
}

static bool descends_from(const struct process_row *row, const struct process_row *ancestor)
{
    for (size_t steps = 0; row && row != ancestor && steps < MAX_ANCESTORS; steps++)
        row = row->parent;
    return row != NULL;
}

/* Windows keeps a parent's pid after the parent exits, and may reuse it. So a process that started
 * during the trace cannot be the parent of one that already existed. */
void process_list_link(struct process_list *processes)
{
    for (size_t i = 0; i < processes->count; i++) {
        struct process_row *row = processes->all[i];
        if (row->parent || row->parent_pid == ID_UNKNOWN)
            continue;
        const struct process_row *holder =
            table_get(&processes->latest, row->source + row->parent_pid);
        if (holder && !holder->first_with_pid->has_started &&
            !descends_from(holder->first_with_pid, row))
            row->parent = holder->first_with_pid;
    }
}

void process_list_drop(struct process_list *processes)
{
    size_t kept = 0;
    for (size_t i = 0; i < processes->count; i++) {
        struct process_row *row = processes->all[i];
        if (row->parent && row->parent->is_dropped)
            row->parent = NULL;
        if (!row->is_dropped)
            processes->all[row->index = kept++] = row;
    }
    processes->count = kept;
}
