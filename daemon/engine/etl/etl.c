#include "daemon/engine/etl/etl.h"

#include "daemon/engine/etl/buffer_cursor.h"
#include "proto/common/base/merge_heap.h"

#include <stdlib.h>

/* The buffer cursors share this much memory for their windows, within the limits below. */
#define WINDOWS_BYTES (4 * MIB)
#define MIN_STRIDE (2 * KIB)
#define MAX_STRIDE (32 * KIB)

struct etl {
    struct merge_heap merge; /* of the buffer cursors */
    bool is_first_taken;     /* the earliest cursor must advance before the next peek */
    bool is_loss_next;
    bool gives_batches;
    bool limits_switches;
    int64_t switches_from_ticks, switches_until_ticks;
    size_t losses_reported;
    struct buffer_cursor *cursors;
    size_t cursor_count;
    struct routes *routes;
    struct etl_prescan prescan;
    struct etl_file file;
};

struct etl *etl_open_handle(struct file *handle, const char *name, struct error *err)
{
    struct etl *etl = calloc(1, sizeof *etl);
    if (!etl) {
        file_close(handle);
        fail_no_memory(err);
    } else if (!etl_file_open(&etl->file, handle, name, err)) {
        etl_close(etl);
        return NULL;
    }
    return etl;
}

struct etl *etl_open(const char *path, struct error *err)
{
    struct file *handle = file_open(path, err);
    return handle ? etl_open_handle(handle, path, err) : NULL;
}

static void release_cursors(struct etl *etl)
{
    for (; etl->cursor_count > 0; etl->cursor_count--)
        etl_window_release(&etl->cursors[etl->cursor_count - 1].cursor.window);
    etl->merge.count = 0;
}

void etl_close(struct etl *etl)
{
    if (!etl)
        return;
    release_cursors(etl);
    free(etl->cursors);
    free(etl->merge.entries);
    routes_destroy(etl->routes);
    etl_prescan_release(&etl->prescan);
    etl_file_close(&etl->file);
    free(etl);
}

const struct etl_file *etl_get_file(const struct etl *etl)
{
    return &etl->file;
}

const struct etl_prescan *etl_prescan(struct etl *etl, const struct prescan_observer *observer,
                                      struct error *err)
{
    if (!etl_prescan_file(&etl->file, observer, &etl->prescan)) {
        *err = etl->file.failure;
        return NULL;
    }
    size_t max_cursors = 2 * etl->prescan.run_count + etl->prescan.header_part_count + 1;
    etl->cursors = calloc(max_cursors, sizeof *etl->cursors);
    etl->merge.entries = calloc(max_cursors, sizeof *etl->merge.entries);
    etl->routes = routes_create(&etl->file, &etl->prescan, ROUTES_QUEUED_OFFSETS);
    if (!etl->cursors || !etl->merge.entries || !etl->routes) {
        fail_no_memory(err);
        return NULL;
    }
    etl_rewind(etl);
    return &etl->prescan;
}

const struct etl_prescan *etl_get_prescan(const struct etl *etl)
{
    return &etl->prescan;
}

bool etl_add_final_gap(struct etl *etl, struct gap gap)
{
    losses_add(&etl->prescan.losses, gap, LOSS_ANYWHERE, NULL, NULL);
    return !etl->prescan.losses.failed;
}

void etl_limit_switches(struct etl *etl, int64_t from_ticks, int64_t until_ticks)
{
    etl->limits_switches = from_ticks != INT64_MIN || until_ticks != INT64_MAX;
    etl->switches_from_ticks = from_ticks;
    etl->switches_until_ticks = until_ticks;
}

void etl_give_switch_batches(struct etl *etl)
{
    etl->gives_batches = true;
}

static void add_buffer_cursor(struct etl *etl, size_t run_index, bool is_switches)
{
    const struct buffer_run *run = &etl->prescan.runs[run_index];
    size_t stride = MIN(MAX(WINDOWS_BYTES / etl->prescan.run_count, MIN_STRIDE), MAX_STRIDE);
    struct buffer_cursor *run_cursor = &etl->cursors[etl->cursor_count++];
    *run_cursor = (struct buffer_cursor){
        .cursor = {.window = {.file = &etl->file, .stride = stride},
                   .outline.ticks = run->first_ticks},
        .prescan = &etl->prescan,
        .routes = etl->routes,
        .route = 2 * run_index + is_switches,
        .ticks = is_switches ? run->first_switch_ticks : run->first_ticks,
        .gives_batches = etl->gives_batches,
        .is_switches = is_switches,
    };
    merge_add(&etl->merge, (struct merge_entry){run_cursor->ticks, run->first_offset, run_cursor});
}

static void add_header_cursor(struct etl *etl, const struct header_part *part)
{
    struct buffer_cursor *cursor = &etl->cursors[etl->cursor_count++];
    *cursor = (struct buffer_cursor){.cursor.window = {.file = &etl->file, .stride = MIN_STRIDE},
                                     .part_from = part->from,
                                     .ticks = part->first_ticks};
    etl_cursor_open_part(&cursor->cursor, &etl->prescan.header_buffer, part->from, part->until);
    cursor->cursor.outline.ticks = part->first_ticks;
    merge_add(&etl->merge, (struct merge_entry){part->first_ticks, part->from, cursor});
}

void etl_rewind(struct etl *etl)
{
    release_cursors(etl);
    routes_rewind(etl->routes);
    for (size_t i = 0; i < etl->prescan.header_part_count; i++)
        add_header_cursor(etl, &etl->prescan.header_parts[i]);
    for (size_t i = 0; i < etl->prescan.run_count; i++) {
        add_buffer_cursor(etl, i, false);
        if (etl->prescan.runs[i].has_switches)
            add_buffer_cursor(etl, i, true);
    }
    etl->is_first_taken = false;
    etl->losses_reported = 0;
}

/* Call it when the cursor at the top of the heap has peeked. */
PER_RECORD void sort_first_cursor(struct merge_heap *merge, bool has_record)
{
    struct buffer_cursor *run_cursor = merge->entries[0].sequence;
    if (LIKELY(has_record)) {
        run_cursor->is_started = true;
        uint64_t place = run_cursor->cursor.buffer.offset + run_cursor->part_from;
        merge_replace_first(merge, (struct merge_entry){run_cursor->ticks, place, run_cursor});
    } else {
        etl_window_release(&run_cursor->cursor.window);
        merge_remove_first(merge);
    }
}

/* Advances cursors until the one at the top of the heap has peeked its next record. */
static void advance_cursors(struct etl *etl)
{
    struct merge_heap *merge = &etl->merge;
    for (bool must_move = etl->is_first_taken; merge->count; must_move = false) {
        struct buffer_cursor *run_cursor = merge->entries[0].sequence;
        if (!must_move && LIKELY(run_cursor->is_started))
            break;
        sort_first_cursor(merge, buffer_cursor_peek(run_cursor));
    }
    etl->is_first_taken = false;
}

bool etl_peek(struct etl *etl, int64_t *ticks)
{
    advance_cursors(etl);
    bool has_record = etl->merge.count > 0;
    *ticks = etl->merge.entries[0].ticks;
    etl->is_loss_next = false;
    if (UNLIKELY(etl->losses_reported < etl->prescan.losses.count)) {
        int64_t from_ticks = etl->prescan.losses.items[etl->losses_reported].gap.from_ticks;
        etl->is_loss_next = !has_record || from_ticks < *ticks;
        if (etl->is_loss_next)
            *ticks = MIN(from_ticks, etl->prescan.last_ticks);
    }
    return (has_record || etl->is_loss_next) && !etl_file_failed(&etl->file);
}

static inline bool is_at_switch_batch(const struct buffer_cursor *run_cursor)
{
    return UNLIKELY(run_cursor->cursor.outline.is_switch_batch) && !run_cursor->is_switches;
}

PER_RECORD bool take_record(const struct etl *etl, struct buffer_cursor *run_cursor,
                            struct record *record)
{
    return buffer_cursor_take(run_cursor, record) &&
           !(UNLIKELY(etl->limits_switches) && record_is_switch(record) &&
             (record->ticks < etl->switches_from_ticks ||
              record->ticks >= etl->switches_until_ticks));
}

/* Each cursor goes all the way by itself, which leaves them where merging would have. */
uint64_t etl_skip(struct etl *etl, int64_t until_ticks)
{
    struct merge_heap *merge = &etl->merge;
    uint64_t count = 0;
    for (advance_cursors(etl); merge->count && merge->entries[0].ticks < until_ticks;
         advance_cursors(etl)) {
        struct buffer_cursor *run_cursor = merge->entries[0].sequence;
        bool has_record;
        do {
            struct record record;
            count += take_record(etl, run_cursor, &record) && !is_at_switch_batch(run_cursor);
            has_record = buffer_cursor_peek(run_cursor);
        } while (has_record && run_cursor->ticks < until_ticks);
        sort_first_cursor(merge, has_record);
    }
    return count;
}

enum etl_item etl_take(struct etl *etl, struct record *record, const struct loss **loss)
{
    if (UNLIKELY(etl->is_loss_next)) {
        *loss = &etl->prescan.losses.items[etl->losses_reported++];
        return ETL_LOSS;
    }
    etl->is_first_taken = true;
    struct buffer_cursor *run_cursor = etl->merge.entries[0].sequence;
    if (UNLIKELY(!take_record(etl, run_cursor, record)))
        return ETL_NOTHING;
    return is_at_switch_batch(run_cursor) ? ETL_SWITCH_BATCH : ETL_RECORD;
}
