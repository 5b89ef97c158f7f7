/* Measures CPU use by process for `etwctl top`, from a session's context switches or samples. The
 * daemon does not say what a session collects, so this subscribes to several sessions at once and
 * keeps the first that delivers events. A zeroed struct has no subscriptions. */
#pragma once
#include "clients/analysis/missing.h"
#include "clients/analysis/report.h"
#include "etwd/v1/service.pb-c.h"

#define TOP_MAX_WATCHES 8

struct cpu_watch {
    etwd_trace *trace; /* NULL once it has ended */
    char session[REPORT_NAME_BYTES];
    struct report *report;   /* of the present frame */
    struct missing *missing; /* likewise */
    bool has_events, wants_samples;
    int64_t from_ns, until_ns; /* what the report covers, on the session's clock */
};

struct top_cpu {
    struct cpu_watch watches[TOP_MAX_WATCHES]; /* in order of preference */
    size_t count;
    int64_t tried_ns, retry_ns;
    struct error unavailable; /* why none is chosen */
};

void top_cpu_release(struct top_cpu *cpu);

/* The watch that was chosen, or NULL. */
const struct cpu_watch *top_cpu_chosen(const struct top_cpu *cpu);

/* If there are no subscriptions, subscribes to the running sessions and to the live sessions that
 * start on demand. */
void top_cpu_attach(struct top_cpu *cpu, const char *endpoint, const Etwd__V1__StatusReply *status);

/* These return false if out of memory. top_cpu_read may return before the deadline. */
bool top_cpu_read(struct top_cpu *cpu, int64_t deadline_ns);
bool top_cpu_end_frame(struct top_cpu *cpu);
bool top_cpu_begin_frame(struct top_cpu *cpu);
