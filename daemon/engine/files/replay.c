#include "daemon/engine/files/replay.h"

#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/clock.h"

#include <stdlib.h>

#define MIN_PERIOD_NS NS_PER_MS
#define MIN_ROUND_NS NS_PER_MS /* so that a file of one instant does not repeat without pause */

struct replay {
    struct source source;
    struct file_source *file;
    int64_t (*now_ns)(void);
    double ticks_per_ns; /* 0 if it is not paced */
    int64_t period_ns;
    uint64_t repeat;
    int64_t shift_ticks; /* from one round to the next */
    int64_t round_ticks; /* what a round takes to play */

    uint64_t rounds_done;
    bool is_started;
    int64_t start_ns;
    int64_t due_ns;
    int64_t woke_ns;
    bool is_playing; /* some events that were due at `woke_ns` are yet to be returned */
};

/* The time in the file that the replay had reached at `woke_ns`. It is before the file's start
 * until the previous round's time is over. */
static int64_t reached_ticks(const struct replay *replay)
{
    if (replay->ticks_per_ns == 0)
        return INT64_MAX;
    double played = (double)(replay->woke_ns - replay->start_ns) * replay->ticks_per_ns -
                    (double)replay->rounds_done * (double)replay->round_ticks;
    if (played >= (double)INT64_MAX)
        return INT64_MAX;
    return ticks_add(replay->file->play_from_ticks, (int64_t)MAX(played, -1));
}

/* Whether it is time to play. */
static bool wake(struct replay *replay)
{
    int64_t now_ns = replay->now_ns();
    if (!replay->is_started)
        replay->start_ns = replay->due_ns = now_ns;
    replay->is_started = true;
    if (now_ns < replay->due_ns)
        return false;
    replay->woke_ns = now_ns;
    replay->due_ns = ticks_add(now_ns, replay->period_ns);
    return true;
}

static enum source_result read_next(struct source *source, struct source_reading *reading,
                                    struct error *err)
{
    struct replay *replay = CONTAINER(source, struct replay, source);
    struct file_source *file = replay->file;
    replay->is_playing = replay->is_playing || wake(replay);
    *reading = (struct source_reading){.due_ns = replay->due_ns};
    while (replay->is_playing) {
        enum source_result result =
            file->methods->play(file, reached_ticks(replay), &reading->batch, err);
        if (result == SOURCE_WAIT) {
            replay->is_playing = false;
        } else if (result != SOURCE_ENDED || replay->rounds_done + 1 == replay->repeat) {
            return result;
        } else {
            replay->rounds_done++;
            file->methods->rewind(file, replay->shift_ticks);
        }
    }
    return SOURCE_WAIT;
}

static struct source *replayed_source(struct source *source)
{
    return &CONTAINER(source, struct replay, source)->file->source;
}

static struct batch *get_state(struct source *source)
{
    return replayed_source(source)->methods->state(replayed_source(source));
}

static size_t get_usage(struct source *source, struct table_usage usage[SOURCE_MAX_TABLES])
{
    return replayed_source(source)->methods->usage(replayed_source(source), usage);
}

static void defer_fields(struct source *source)
{
    source_defer_fields(replayed_source(source));
}

static void destroy(struct source *source)
{
    source_destroy(replayed_source(source));
    free(CONTAINER(source, struct replay, source));
}

struct source *replay_create(struct file_source *file, const struct replay_options *options,
                             int64_t (*now_ns)(void), struct error *err)
{
    static const struct source_methods methods = {read_next, get_state, get_usage, destroy,
                                                  .defer_fields = defer_fields};
    struct replay *replay = malloc(sizeof *replay);
    if (!replay) {
        source_destroy(&file->source);
        fail_no_memory(err);
        return NULL;
    }
    uint64_t frequency = file->timebase.frequency;
    int64_t shortest_ticks = MAX(ns_to_ticks(MIN_ROUND_NS, frequency), 1);
    *replay = (struct replay){
        .source.methods = &methods,
        .file = file,
        .now_ns = now_ns,
        .ticks_per_ns = options->speed * (double)frequency / NS_PER_S,
        /* The last quarter of the latency allows for late wake-ups and for delivery. */
        .period_ns = MAX(options->latency_ns / 4 * 3, MIN_PERIOD_NS),
        .repeat = options->repeat,
        .shift_ticks = replay_shift_ticks(file),
        .round_ticks = MAX(ticks_between(file->play_from_ticks, file->last_ticks), shortest_ticks),
    };
    return &replay->source;
}

struct source *replay_open(const struct replay_options *options, struct error *err)
{
    struct file_source *file = file_source_open(options->path, options->registry, err);
    return file ? replay_create(file, options, clock_now_ns, err) : NULL;
}
