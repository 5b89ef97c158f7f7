#include "daemon/engine/cut/cut_copy.h"

#include "daemon/engine/cut/duplicates.h"
#include "daemon/engine/cut/last_switches.h"
#include "daemon/engine/cut/rundown_record.h"
#include "daemon/engine/etl/record_writer.h"
#include "daemon/engine/etl/switches.h"
#include "daemon/engine/files/etl_source.h"

#include <stdlib.h>

#define RECORDS_PER_CHECK 4096

/* Gives new times to the records that move to one edge of the window. They keep their order, and
 * those that shared a time still do, since that is how an image finds its identity. */
struct edge_clock {
    int64_t source_ticks, ticks;
};

/* A record that waits for the opening rundown to end. Its bytes follow. */
struct early_record {
    int64_t ticks;
    uint16_t cpu, size;
};

struct copy_state {
    struct cut_copy *copy;
    struct etl_writer *writer;
    int64_t from_ticks, until_ticks;
    bool keeps_compact_switches;
    bool has_batches; /* of those, some have been written */
    bool is_in_rundown;
    bool begins_in_gap; /* so no earlier switch says what runs at the window's start */
    bool has_several_files;
    struct duplicates duplicates;
    struct edge_clock clocks[2]; /* by enum rundown_edge */
    struct reader landmarks;     /* those after `landmark_number` */
    uint64_t landmark_number;    /* where to try skipping next */
    struct buffer early;
    struct buffer scratch;
    struct last_switches switches, batches; /* those before the window: ordinary, and compact */
    bool has_last_switch[ETL_MAX_PROCESSORS];
};

static void end_rundown(struct copy_state *state)
{
    state->is_in_rundown = false;
    struct reader in = reader_over(state->early.data, state->early.failed ? 0 : state->early.size);
    for (struct early_record early; in.left;) {
        memcpy(&early, read_bytes(&in, sizeof early), sizeof early);
        etl_writer_add(state->writer, early.cpu, early.ticks, read_bytes(&in, early.size),
                       early.size);
    }
    last_switches_write_all(&state->switches, ticks_add(state->from_ticks, -1), state->writer);
}

static inline void write_in_place(struct copy_state *state, uint16_t cpu, int64_t ticks,
                                  const void *bytes, size_t size)
{
    if (LIKELY(!state->is_in_rundown)) {
        etl_writer_add(state->writer, cpu, ticks, bytes, size);
        return;
    }
    const struct early_record early = {ticks, cpu, (uint16_t)size};
    buffer_append(&state->early, &early, sizeof early);
    buffer_append(&state->early, bytes, size);
}

static void write_at_edge(struct copy_state *state, const struct record *record)
{
    enum rundown_edge edge = record->ticks < state->from_ticks ? RUNDOWN_OPENING : RUNDOWN_CLOSING;
    struct edge_clock *clock = &state->clocks[edge];
    /* The opening rundown may run out of room, if the window is just after the trace's start. */
    if (record->ticks != clock->source_ticks &&
        (edge == RUNDOWN_CLOSING || ticks_add(clock->ticks, 1) < state->copy->plan->first_ticks))
        clock->ticks = ticks_add(clock->ticks, 1);
    clock->source_ticks = record->ticks;
    struct buffer *bytes = &state->scratch;
    bytes->size = 0;
    rundown_record_write(record, edge, clock->ticks, bytes);
    if (!bytes->failed)
        etl_writer_add(state->writer, record->cpu, clock->ticks, bytes->data, bytes->size);
}

/* It says only what runs when the window begins. Its old thread may have run on another processor
 * since, so to name that thread would begin a false wait. */
static void keep_opening_switch(struct copy_state *state, const struct record *record)
{
    struct buffer *bytes = &state->scratch;
    bytes->size = 0;
    switch_write_from_idle(record, bytes);
    if (!bytes->failed)
        last_switches_put(&state->switches, record->cpu, record->ticks, bytes->data, bytes->size);
}

/* `cpu` is negative if the gap is not of one processor. */
static void copy_gap(struct copy_state *state, const struct gap *gap, int cpu)
{
    if (gap->until_ticks < state->from_ticks)
        last_switches_release(&state->batches);
    if (gap->until_ticks < state->from_ticks || gap->from_ticks >= state->until_ticks)
        return;
    if (state->is_in_rundown && gap->from_ticks >= state->from_ticks)
        end_rundown(state);
    int64_t until_ticks = MIN(gap->until_ticks, state->until_ticks);
    /* A lost buffer breaks the chain of its own processor's compact switches. */
    if (cpu >= 0 && state->has_batches)
        etl_writer_add_gap_on(state->writer, (uint16_t)cpu, until_ticks);
    else if (state->has_batches)
        etl_writer_add_gap_between(state->writer, state->copy->last_cpu, gap->from_ticks,
                                   until_ticks);
    else
        etl_writer_add_gap(state->writer, until_ticks);
}

static inline void copy_record(struct copy_state *state, const struct etl *file,
                               const struct record *record, enum cut_mark mark)
{
    struct cut_copy *copy = state->copy;
    bool is_in_window = record->ticks >= state->from_ticks && record->ticks < state->until_ticks;
    if (UNLIKELY(record->layout)) { /* a compact switch, which is written with its batch */
        copy->extra_switches += !mark && is_in_window && state->keeps_compact_switches;
        return;
    }
    if (!mark || UNLIKELY(record_is_logfile_header(record)))
        return;
    if (UNLIKELY(state->has_several_files) && duplicates_add(&state->duplicates, file, record)) {
        copy->duplicates += mark == MARK_SELECTED;
        return;
    }
    if (UNLIKELY(state->is_in_rundown) && record->ticks >= state->from_ticks)
        end_rundown(state);
    copy->last_cpu = record->cpu;
    if (UNLIKELY(copy->request->supplement))
        copy->request->supplement->add_before(copy->request->supplement, record, state->writer);
    if (UNLIKELY(mark == MARK_CONTEXT) && copy->request->selection)
        process_names_add(copy->process_names, record);
    if (mark == MARK_CONTEXT && state->is_in_rundown && record_is_switch(record))
        keep_opening_switch(state, record);
    else if (mark == MARK_CONTEXT && !is_in_window)
        write_at_edge(state, record);
    else
        write_in_place(state, record->cpu, record->ticks, record_stored_bytes(record),
                       record->stored_size);
}

/* Leaves that part of the batch in `scratch`. False: it has none. */
static bool cut_batch(struct copy_state *state, const struct record *batch, enum switch_part part)
{
    state->scratch.size = 0;
    return switch_batch_cut(batch, state->from_ticks, state->until_ticks, part, &state->scratch) &&
           !state->scratch.failed;
}

static void copy_switches(struct copy_state *state, const struct record *batch)
{
    if (!state->keeps_compact_switches || state->has_last_switch[batch->cpu])
        return;
    struct buffer *bytes = &state->scratch;
    struct last_switches *before = &state->batches;
    if (!state->begins_in_gap && cut_batch(state, batch, SWITCHES_BEFORE))
        last_switches_put(before, batch->cpu, batch->ticks, bytes->data, bytes->size);
    int64_t ticks = MIN(MAX(batch->ticks, state->from_ticks), state->clocks[RUNDOWN_CLOSING].ticks);
    for (enum switch_part part = SWITCHES_WITHIN; part <= SWITCHES_AFTER; part++) {
        if (!cut_batch(state, batch, part))
            continue;
        if (batch->cpu < before->count && before->by_cpu[batch->cpu].size) {
            struct stored_switch *last = &before->by_cpu[batch->cpu];
            record_set_ticks(last->bytes, last->size, ticks);
            write_in_place(state, batch->cpu, ticks, last->bytes, last->size);
            last->size = 0;
            state->copy->edge_switches++;
        }
        record_set_ticks((uint8_t *)bytes->data, bytes->size, ticks);
        write_in_place(state, batch->cpu, ticks, bytes->data, bytes->size);
        state->has_batches = true;
        state->has_last_switch[batch->cpu] = part == SWITCHES_AFTER;
        state->copy->edge_switches += part == SWITCHES_AFTER;
    }
}

static void copy_loss(struct copy_state *state, const struct etl *file, const struct loss *loss)
{
    /* The new file is finished, so it needs a gap to say that its source was not. */
    bool is_unfinished = !etl_get_file(file)->header.end_utc_ns &&
                         loss->gap.from_ticks >= etl_get_prescan(file)->last_ticks;
    if ((loss->gap.stage || is_unfinished) && loss->place != LOSS_IN_HEADER)
        copy_gap(state, &loss->gap, loss->place);
}

static bool check(const struct copy_state *state, const struct etl_merge *merge, struct error *err)
{
    const struct error *failure =
        merge->failure ? merge->failure : etl_writer_failure(state->writer);
    if (failure) {
        *err = *failure;
        return false;
    }
    return !state->early.failed && !state->scratch.failed && !state->duplicates.ties.failed
               ? cut_goes_on(state->copy->request, err)
               : fail_no_memory(err);
}

/* Skips what is not kept, from one landmark to the next. Returns the next record's number. */
static uint64_t skip_unmarked(struct copy_state *state, struct etl_merge *merge, uint64_t number)
{
    const struct cut_marks *marks = &state->copy->plan->marks;
    for (struct cut_landmark next; state->landmarks.left;) {
        memcpy(&next, read_bytes(&state->landmarks, sizeof next), sizeof next);
        state->landmark_number = next.number;
        if (number >= marks->end || !cut_marks_are_clear(marks, number, next.number))
            return number;
        number += etl_merge_skip(merge, next.ticks);
    }
    state->landmark_number = UINT64_MAX;
    return number;
}

static bool copy_items(struct copy_state *state, struct etl_merge *merge, struct error *err)
{
    const struct cut_marks *marks = state->copy->plan ? &state->copy->plan->marks : NULL;
    uint64_t number = 0;
    for (; etl_merge_has_item(merge); etl_merge_advance(merge)) {
        if (marks && number >= marks->end && merge->entries[0].ticks >= state->until_ticks &&
            !state->keeps_compact_switches)
            break;
        if (UNLIKELY(number >= state->landmark_number)) {
            number = skip_unmarked(state, merge, number);
            if (!etl_merge_has_item(merge))
                break;
        }
        struct etl *file = merge->entries[0].sequence;
        struct record record;
        const struct loss *loss;
        enum etl_item item = etl_take(file, &record, &loss);
        if (LIKELY(item == ETL_RECORD)) {
            copy_record(state, file, &record, marks ? cut_marks_get(marks, number) : MARK_SELECTED);
            if (UNLIKELY(++number % RECORDS_PER_CHECK == 0) && !check(state, merge, err))
                return false;
        } else if (item == ETL_SWITCH_BATCH) {
            copy_switches(state, &record);
        } else if (item == ETL_LOSS) {
            copy_loss(state, file, loss);
        }
    }
    if (state->is_in_rundown)
        end_rundown(state);
    state->copy->records += number;
    return check(state, merge, err);
}

/* A batch of switches may come before the gap that it follows, so this looks ahead. */
static bool is_in_gap(const struct etl_merge *files, int64_t ticks)
{
    for (size_t i = 0; i < files->file_count; i++) {
        const struct losses *losses = &etl_get_prescan(files->files[i])->losses;
        for (const struct loss *loss = losses->items; loss < losses->items + losses->count; loss++)
            if (loss->gap.stage && loss->place != LOSS_IN_HEADER && loss->gap.from_ticks < ticks &&
                ticks < loss->gap.until_ticks)
                return true;
    }
    return false;
}

bool cut_copy_source(struct cut_copy *copy, struct file_source *source, struct error *err)
{
    const struct cut_plan *plan = copy->plan;
    struct copy_state *state = malloc(sizeof *state);
    if (!state)
        return fail_no_memory(err);
    int64_t until_ticks = plan ? plan->until_ticks : INT64_MAX;
    *state = (struct copy_state){
        .copy = copy,
        .writer = copy->writer,
        .from_ticks = plan ? plan->from_ticks : INT64_MIN,
        .until_ticks = until_ticks,
        .keeps_compact_switches = !plan || plan->keeps_compact_switches,
        .is_in_rundown = plan && plan->from_ticks > source->first_ticks,
        .begins_in_gap = plan && is_in_gap(etl_source_files(source), plan->from_ticks),
        .has_several_files = etl_source_files(source)->file_count > 1,
        .clocks = {{source->first_ticks, copy->start_ticks}, {INT64_MIN, until_ticks}},
    };
    if (state->keeps_compact_switches) /* their batches have no marks */
        state->landmark_number = UINT64_MAX;
    else
        state->landmarks = reader_over(plan->marks.landmarks.data, plan->marks.landmarks.size);
    bool ok = copy_items(state, etl_source_reread(source), err);
    last_switches_release(&state->switches);
    last_switches_release(&state->batches);
    duplicates_release(&state->duplicates);
    buffer_release(&state->early);
    buffer_release(&state->scratch);
    free(state);
    return ok;
}
