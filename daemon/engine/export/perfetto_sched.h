/* Writes context switches and ready-thread events as the ftrace scheduler events from which
 * Perfetto draws its CPU tracks. If memory runs out, the output buffer's `failed` flag is set. */
#pragma once
#include "daemon/engine/attribution/cpu_tracker.h"
#include "proto/common/base/buffer.h"

#define PERFETTO_MAX_CPUS 4096 /* Perfetto refuses a trace that has more */

struct sched_side {
    uint32_t tid; /* 0: idle, or hidden */
    int64_t priority;
    const char *name;
};

struct sched_switch {
    int64_t ns;
    struct sched_side from, to;
    int64_t from_state; /* in Windows' numbers */
};

struct perfetto_sched {
    struct cpu_tracker tracker; /* a processor's `track` is one of `cpus` */
    struct buffer *out;         /* during a call */
    bool has_switch;            /* the call is for a switch, which will end the slice */
    struct sched_cpu {
        bool is_claimed;
        uint32_t tid; /* the thread that was last written as running there */
        int64_t since_ns;
    } cpus[PERFETTO_MAX_CPUS];
};

void sched_init(struct perfetto_sched *sched); /* of a zeroed struct */
void sched_release(struct perfetto_sched *sched);

/* `change` describes `event`. False: there is no track for its processor. */
bool sched_switch(struct perfetto_sched *sched, struct buffer *out, const struct event *event,
                  struct sched_switch change);
/* Writes a ready-thread event. False: there is no track for its processor. */
bool sched_wake(const struct perfetto_sched *sched, struct buffer *out, const struct event *event,
                int64_t ns, struct sched_side woken);

/* As cpu_tracker_add_gap and cpu_tracker_finish. */
void sched_add_gap(struct perfetto_sched *sched, struct buffer *out, const struct batch *batch,
                   int64_t from_ns, int64_t until_ns);
void sched_finish(struct perfetto_sched *sched, struct buffer *out);
