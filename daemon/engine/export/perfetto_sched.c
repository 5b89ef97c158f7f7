#include "daemon/engine/export/perfetto_sched.h"

#include "daemon/engine/export/perfetto_packets.h"

#include <stdlib.h>

enum { WINDOWS_TERMINATED = 4, WINDOWS_WAITING = 5, WINDOWS_TRANSITION = 6 };
enum { LINUX_RUNNABLE = 0, LINUX_SLEEPING = 1, LINUX_UNINTERRUPTIBLE = 2, LINUX_EXITED = 16 };

static uint64_t end_state(int64_t state)
{
    return state == WINDOWS_WAITING      ? LINUX_SLEEPING
           : state == WINDOWS_TRANSITION ? LINUX_UNINTERRUPTIBLE
           : state == WINDOWS_TERMINATED ? LINUX_EXITED
                                         : LINUX_RUNNABLE;
}

static void put_switch(struct buffer *out, uint16_t cpu, const struct sched_switch *change)
{
    struct packet packet =
        packet_begin_ftrace(out, change->ns, cpu, change->from.tid, PF_FTRACE_SCHED_SWITCH);
    put_text(out, PF_SWITCH_PREV_COMM, change->from.name);
    put_number_always(out, PF_SWITCH_PREV_PID, change->from.tid);
    put_number(out, PF_SWITCH_PREV_PRIO, (uint64_t)change->from.priority);
    put_number_always(out, PF_SWITCH_PREV_STATE, end_state(change->from_state));
    put_text(out, PF_SWITCH_NEXT_COMM, change->to.name);
    put_number_always(out, PF_SWITCH_NEXT_PID, change->to.tid);
    put_number(out, PF_SWITCH_NEXT_PRIO, (uint64_t)change->to.priority);
    packet_end(out, &packet);
}

static void write_switch(struct perfetto_sched *sched, struct sched_cpu *track,
                         struct sched_switch change)
{
    change.ns = MAX(change.ns, track->since_ns);
    put_switch(sched->out, (uint16_t)(track - sched->cpus), &change);
    track->tid = change.to.tid;
    track->since_ns = change.ns;
}

/* The slice's start is already written. If its end is unknown, end it at that start time. */
static void end_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                      bool is_known)
{
    struct perfetto_sched *sched = CONTAINER(tracker, struct perfetto_sched, tracker);
    struct sched_cpu *track = cpu->track;
    if ((!is_known || !sched->has_switch) && track && track->tid)
        write_switch(sched, track,
                     (struct sched_switch){until_ns, {track->tid}, .from_state = WINDOWS_WAITING});
}

void sched_init(struct perfetto_sched *sched)
{
    sched->tracker = (struct cpu_tracker){end_slice, {.counts_in_gaps = true}};
}

void sched_release(struct perfetto_sched *sched)
{
    cpu_tracker_release(&sched->tracker);
}

/* Perfetto models one machine. If another source has this CPU number, take the next free one. */
static struct sched_cpu *claim_track(struct perfetto_sched *sched, size_t number)
{
    while (number < PERFETTO_MAX_CPUS && sched->cpus[number].is_claimed)
        number++;
    if (number >= PERFETTO_MAX_CPUS)
        return NULL;
    sched->cpus[number].is_claimed = true;
    return &sched->cpus[number];
}

bool sched_switch(struct perfetto_sched *sched, struct buffer *out, const struct event *event,
                  struct sched_switch change)
{
    struct tracked_cpu *cpu;
    sched->out = out;
    sched->has_switch = true;
    bool is_first = !cpu_tracker_find(&sched->tracker, event);
    out->failed |= !cpu_tracker_switch(&sched->tracker, event, change.ns, &cpu);
    if (cpu && is_first)
        cpu->track = claim_track(sched, event->cpu);
    struct sched_cpu *track = cpu ? cpu->track : NULL;
    if (!track)
        return false;
    /* Perfetto ends a slice only if the switch names that slice's thread as the outgoing one. */
    if (!is_first && track->tid != change.from.tid)
        change.from = (struct sched_side){track->tid};
    write_switch(sched, track, change);
    return true;
}

bool sched_wake(const struct perfetto_sched *sched, struct buffer *out, const struct event *event,
                int64_t ns, struct sched_side woken)
{
    const struct tracked_cpu *cpu = cpu_tracker_find(&sched->tracker, event);
    const struct sched_cpu *track = cpu ? cpu->track : NULL;
    size_t number = track ? (size_t)(track - sched->cpus) : event->cpu;
    if (number >= PERFETTO_MAX_CPUS)
        return false;
    struct packet packet = packet_begin_ftrace(out, ns, (uint16_t)number, track ? track->tid : 0,
                                               PF_FTRACE_SCHED_WAKING);
    put_text(out, PF_TASK_COMM, woken.name);
    put_number(out, PF_TASK_PID, woken.tid);
    packet_end(out, &packet);
    return true;
}

void sched_add_gap(struct perfetto_sched *sched, struct buffer *out, const struct batch *batch,
                   int64_t from_ns, int64_t until_ns)
{
    sched->out = out;
    sched->has_switch = false;
    cpu_tracker_add_gap(&sched->tracker, batch, from_ns, until_ns);
}

void sched_finish(struct perfetto_sched *sched, struct buffer *out)
{
    sched->out = out;
    sched->has_switch = false;
    cpu_tracker_finish(&sched->tracker);
}
