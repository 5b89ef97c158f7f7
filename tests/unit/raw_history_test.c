/* The ring of raw records behind .etl snapshots. Only ETW fills it, so this is where the sanitizers
 * see it. */
#include "daemon/engine/decode/kernel/kernel.h"
#include "daemon/server/history/raw_history.h"
#include "proto/common/os/thread.h"
#include "tests/support/check.h"
#include "tests/support/kernel_script.h"

#define CAPACITY (512 * KIB)
#define FILLING 40000 /* samples, which take more than twice the capacity */

struct rig {
    struct raw_history *history;
    struct script *script;
    struct record sample;
    atomic_bool is_done;
};

/* What a reader has got. */
struct reading {
    size_t processes, threads, images, samples, gaps;
    size_t unsaid_jumps; /* between samples, with no gap that covers them */
    int64_t sample_ticks;
    struct gap gap;
};

static struct rig rig_create(void)
{
    struct rig rig = {raw_history_create(CAPACITY), script_create()};
    REQUIRE(rig.history);
    rig.sample = rig.script->records[script_sample(rig.script, 104)];
    return rig;
}

static void rig_destroy(struct rig *rig)
{
    raw_history_drop(rig->history);
    script_destroy(rig->script);
}

static void add(struct rig *rig, const struct record *record)
{
    struct record_tap *tap = raw_history_tap(rig->history);
    tap->add(tap, record, 0);
}

static void add_program(struct rig *rig, uint32_t pid)
{
    struct script *s = rig->script;
    add(rig, &s->records[script_process(s, OP_START, pid, "a.exe", 18)]);
    add(rig, &s->records[script_thread(s, OP_START, pid, pid + 4)]);
    add(rig, &s->records[script_image(s, OP_LOAD, pid, 0x400000, "\\a.exe")]);
}

static void add_samples(struct rig *rig, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        rig->sample.ticks = ++rig->script->ticks;
        add(rig, &rig->sample);
    }
    raw_history_flush(rig->history);
}

static void note_sample(struct reading *got, int64_t ticks)
{
    got->unsaid_jumps += got->samples++ && ticks != got->sample_ticks + 1 &&
                         !(got->gap.stage && got->gap.from_ticks <= got->sample_ticks + 1 &&
                           got->gap.until_ticks >= ticks - 1);
    got->sample_ticks = ticks;
    got->gap.stage = GAP_NONE;
}

static void read_all(struct raw_reader *reader, struct reading *got)
{
    struct record record;
    struct gap gap;
    for (enum raw_item item; (item = raw_reader_next(reader, &record, &gap)) != RAW_NOTHING;) {
        if (item == RAW_GAP) {
            got->gaps++;
            gap_merge(&got->gap, &gap);
        } else if (record.group == CLASS_PERF_INFO) {
            note_sample(got, record.ticks);
        } else {
            got->processes += record.group == CLASS_PROCESS && record.opcode == OP_START;
            got->threads += record.group == CLASS_THREAD;
            got->images += record.opcode == OP_LOAD;
        }
    }
}

static struct reading read_history(struct rig *rig)
{
    struct reading got = {0};
    struct raw_reader *reader = raw_reader_create(rig->history);
    REQUIRE(reader);
    read_all(reader, &got);
    raw_reader_destroy(reader);
    return got;
}

static void only_what_still_exists_outlasts_its_eviction(void)
{
    struct rig rig = rig_create();
    add_program(&rig, 100);
    add_program(&rig, 200);
    add(&rig, &rig.script->records[script_process(rig.script, OP_END, 200, "a.exe", 18)]);
    add_samples(&rig, FILLING);
    struct reading got = read_history(&rig);
    struct raw_extent extent = raw_history_extent(rig.history);
    CHECK("one program", got.processes == 1 && got.threads == 1 && got.images == 1);
    CHECK("no hole", !got.gaps && !got.unsaid_jumps);
    CHECK_INT("the last sample", got.sample_ticks, rig.script->ticks);
    CHECK_INT("the extent", got.sample_ticks - (int64_t)got.samples + 1, extent.from_ticks);
    CHECK("within its bytes", extent.bytes <= CAPACITY && extent.bytes > CAPACITY / 2);
    rig_destroy(&rig);
}

static void a_new_source_is_a_gap_and_ends_the_context(void)
{
    struct rig rig = rig_create();
    add_program(&rig, 100);
    raw_history_begin_source(rig.history);
    add_samples(&rig, 1);
    CHECK_INT("a gap", read_history(&rig).gaps, 1);
    add_samples(&rig, FILLING);
    CHECK_INT("no process", read_history(&rig).processes, 0);
    rig_destroy(&rig);
}

static void a_slow_reader_has_twice_the_capacity_and_then_a_gap(void)
{
    struct rig rig = rig_create();
    struct raw_reader *reader = raw_reader_create(rig.history);
    REQUIRE(reader);
    struct reading got = {0};
    size_t count = 0;
    for (; raw_history_extent(rig.history).bytes < CAPACITY * 3 / 2 && count < FILLING;
         count += 100)
        add_samples(&rig, 100);
    read_all(reader, &got);
    CHECK("it was waited for", got.samples == count && !got.gaps);
    add_samples(&rig, FILLING);
    CHECK("but not for ever", raw_history_extent(rig.history).bytes <= 2 * CAPACITY);
    rig_destroy(&rig); /* the reader holds the history */
    read_all(reader, &got);
    CHECK("it is told", got.gaps == 1 && !got.unsaid_jumps && got.samples < count + FILLING);
    raw_reader_destroy(reader);
}

static void fill(void *argument)
{
    struct rig *rig = argument;
    for (int round = 0; round < 1000; round++)
        add_samples(rig, 200);
    rig->is_done = true;
}

static void a_reader_on_another_thread_misses_nothing_unsaid(void)
{
    struct rig rig = rig_create();
    struct raw_reader *reader = raw_reader_create(rig.history);
    struct thread *writer = thread_start("writer", fill, &rig, &(struct error){0});
    REQUIRE(reader && writer);
    struct reading got = {0};
    while (!rig.is_done)
        read_all(reader, &got);
    thread_join(writer);
    read_all(reader, &got);
    CHECK_INT("unsaid", got.unsaid_jumps, 0);
    CHECK_INT("the last sample", got.sample_ticks, rig.script->ticks);
    raw_reader_destroy(reader);
    rig_destroy(&rig);
}

int main(void)
{
    RUN(only_what_still_exists_outlasts_its_eviction);
    RUN(a_new_source_is_a_gap_and_ends_the_context);
    RUN(a_slow_reader_has_twice_the_capacity_and_then_a_gap);
    RUN(a_reader_on_another_thread_misses_nothing_unsaid);
    return check_finish();
}
