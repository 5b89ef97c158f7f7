#include "clients/analysis/waits.h"

#include "proto/event/render.h"

#include <stdlib.h>

#define MAX_BLIND_SWITCHES 1024
#define WAIT_PER_UNSEEN_NS 20
#define UNSEEN_THROUGHOUT_NS (UINT64_C(1) << 48) /* days */

/* A wait that may only be idleness counts, in the ranking, up to this many times the time that its
 * thread ran. A thread that does nothing but wait thus ranks last. */
static const uint64_t weight_per_cpu_ns[WAIT_KINDS] = {[WAIT_OTHER] = 10, [WAIT_SLEEP] = 1};

enum { STATE_TERMINATED = 4, STATE_WAITING = 5, STATE_TRANSITION = 6 };
enum { REASON_PREEMPTED = -1, REASON_NOT_GIVEN = -2 };

/* One run of one session. */
struct wait_source {
    int64_t last_utc_ns; /* of its last switch */
    bool shows_exits;    /* otherwise a thread that has exited would seem to wait */
    /* Switches that do not say which thread comes in, as a processor's last compact one. */
    int64_t *blind_utc_ns;
    size_t blind_count;
};

static enum wait_kind kind_of(int reason)
{
    switch (reason) {
    case REASON_PREEMPTED:
        return WAIT_READY;
    case 1:  /* FreePage */
    case 2:  /* PageIn */
    case 3:  /* PoolAllocation */
    case 9:  /* WrPageIn */
    case 10: /* WrPoolAllocation */
    case 19: /* WrPageOut */
    case 23: /* WrProcessInSwap */
    case 24: /* WrCpuRateControl */
    case 27: /* WrResource */
    case 28: /* WrPushLock */
    case 29: /* WrMutex */
    case 34: /* WrFastMutex */
    case 35: /* WrGuardedMutex */
    case 36: /* WrRundown */
    case 39: /* WrPhysicalFault */
        return WAIT_CONTENTION;
    case 4:  /* DelayExecution */
    case 5:  /* Suspended */
    case 11: /* WrDelayExecution */
    case 12: /* WrSuspended */
        return WAIT_SLEEP;
    case 8:  /* WrFreePage, in which the memory manager's threads idle */
    case 13: /* WrUserRequest: for a window message */
    case 15: /* WrQueue */
    case 16: /* WrLpcReceive */
    case 18: /* WrVirtualMemory, as WrFreePage */
        return WAIT_IDLE;
    default:
        return WAIT_OTHER;
    }
}

static void charge_slice(struct cpu_tracker *tracker, struct tracked_cpu *cpu, int64_t until_ns,
                         bool is_known)
{
    const struct waits *waits = (const struct waits *)tracker;
    struct waiting_thread *thread = cpu->owner;
    if (thread && is_known)
        add_to(&thread->cpu_ns, interval_ns(waits->context, cpu->since_ns, until_ns));
}

void waits_init(struct waits *waits, struct analysis_context *context)
{
    waits->cpu.on_slice = charge_slice;
    waits->context = context;
}

void waits_release(struct waits *waits)
{
    cpu_tracker_release(&waits->cpu);
    free(waits->threads);
    free(waits->causes);
    table_release(&waits->by_tid);
    table_release(&waits->by_cause);
    table_release(&waits->sources);
    arena_release(&waits->arena);
}

static struct wait_source *find_source(struct waits *waits, const struct event *event)
{
    struct wait_source *source = table_get(&waits->sources, event->origin->source);
    if (LIKELY(source))
        return source;
    source = arena_alloc(&waits->arena, sizeof *source);
    if (!source || !table_put(&waits->sources, event->origin->source, source))
        return NULL;
    *source = (struct wait_source){INT64_MIN};
    return source;
}

static bool is_thread_id(uint32_t tid)
{
    return tid && tid < ID_HIDDEN; /* 0 is every processor's idle thread */
}

static bool is_in_scope(const struct waits *waits, const struct waiting_thread *thread)
{
    return context_has_process(waits->context, thread->process_row);
}

/* Ends a thread's wait without knowing how long it was. */
static void drop_wait(struct waits *waits, struct waiting_thread *thread, int64_t utc_ns)
{
    bool counts = thread->is_waiting && !thread->has_ended && is_in_scope(waits, thread) &&
                  interval_is_in_window(waits->context, thread->wait.start.utc_ns, utc_ns);
    waits->unknown += counts;
    thread->unknown += counts;
    thread->is_waiting = false;
}

/* One of an event's threads. `process` is its owner, or NULL. */
struct thread_identity {
    uint32_t tid;
    const struct process *process;
    uint32_t pid;
    bool is_new;
};

/* `*found` is NULL for the idle thread, a hidden one, or one too many. */
static bool find_thread(struct waits *waits, const struct analysed_event *seen,
                        struct thread_identity id, struct waiting_thread **found)
{
    *found = NULL;
    if (!is_thread_id(id.tid))
        return true;
    const struct origin *origin = seen->event->origin;
    uint64_t key = origin->source + id.tid;
    struct waiting_thread *thread = table_get(&waits->by_tid, key);
    if (thread && !id.is_new &&
        (!id.process || thread->process_row->key == process_key(origin, id.pid, id.process))) {
        *found = thread;
        return true;
    }
    const struct process_row *row =
        process_list_find(&waits->context->processes, origin, id.pid, id.process);
    if (!row)
        return false;
    /* An exec gives a running thread a new process, and only a start gives its id to another. */
    if (thread && !id.is_new && (thread->process_row == row || !*thread->process_row->name)) {
        thread->process_row = row;
        *found = thread;
        return true;
    }
    if (thread) {
        drop_wait(waits, thread, seen->utc_ns);
        table_remove(&waits->by_tid, key);
    }
    if (waits->count >= WAITS_MAX_THREADS)
        return true;
    struct wait_source *source = find_source(waits, seen->event);
    if (!source || !(thread = arena_alloc(&waits->arena, sizeof *thread)) ||
        !array_reserve(&waits->threads, &waits->capacity, waits->count + 1,
                       sizeof *waits->threads) ||
        !table_put(&waits->by_tid, key, thread))
        return false;
    *thread = (struct waiting_thread){waits->count, source, row, id.tid};
    *found = waits->threads[waits->count++] = thread;
    return true;
}

static bool find_subject(struct waits *waits, const struct analysed_event *seen, bool is_new,
                         struct waiting_thread **found)
{
    const struct event *event = seen->event;
    return find_thread(waits, seen,
                       (struct thread_identity){event->tid, event->process, event->pid, is_new},
                       found);
}

/* Returns whether this is the longest so far. */
static bool add_times(struct wait_times *times, uint64_t blocked_ns, uint64_t ready_ns,
                      int64_t utc_ns)
{
    add_to(&times->blocked_ns, blocked_ns);
    add_to(&times->ready_ns, ready_ns);
    if (times->count++ && blocked_ns + ready_ns <= times->longest_ns)
        return false;
    times->longest_ns = blocked_ns + ready_ns;
    times->longest_utc_ns = utc_ns;
    return true;
}

/* `*found` is NULL if there are too many. */
static bool find_cause(struct waits *waits, struct waiting_thread *thread,
                       const struct named_stack *stack, struct wait_cause **found)
{
    const struct open_wait *wait = &thread->wait;
    const uint64_t parts[] = {(uintptr_t)thread, (uint64_t)wait->reason, (uintptr_t)stack,
                              wait->waker_kind, (uintptr_t)wait->waker};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    if ((*found = table_get(&waits->by_cause, key)) || waits->cause_count >= WAITS_MAX_CAUSES)
        return true;
    struct wait_cause *cause = arena_alloc(&waits->arena, sizeof *cause);
    if (!cause ||
        !array_reserve(&waits->causes, &waits->cause_capacity, waits->cause_count + 1,
                       sizeof *waits->causes) ||
        !table_put(&waits->by_cause, key, cause))
        return false;
    const char *reason = wait->reason == REASON_PREEMPTED   ? "Preempted"
                         : wait->reason == REASON_NOT_GIVEN ? "Waiting"
                                                            : waits->reasons[wait->reason];
    *cause =
        (struct wait_cause){waits->cause_count, thread,     reason, kind_of(wait->reason), stack,
                            wait->waker_kind,   wait->waker};
    *found = waits->causes[waits->cause_count++] = cause;
    return true;
}

/* Whether the thread may have run during its wait. Linux omits some threads' switches several times
 * a second, which would leave no long wait. It gives no reasons that two joined waits could mix up,
 * so there the error is only held to a small part of the wait. */
static bool may_have_run(const struct waits *waits, const struct open_wait *wait, int64_t utc_ns)
{
    uint64_t tolerated_ns = wait->reason == REASON_NOT_GIVEN
                                ? ns_between(wait->start.utc_ns, utc_ns) / WAIT_PER_UNSEEN_NS
                                : 0;
    return waits->unseen_ns - wait->unseen_ns > tolerated_ns;
}

static bool end_wait(struct waits *waits, struct waiting_thread *thread, int64_t utc_ns,
                     const struct stack *stack)
{
    struct analysis_context *context = waits->context;
    const struct open_wait *wait = &thread->wait;
    if (!interval_is_whole(context, wait->start, utc_ns) || may_have_run(waits, wait, utc_ns))
        drop_wait(waits, thread, utc_ns);
    if (!thread->is_waiting)
        return true;
    thread->is_waiting = false;
    int64_t from_ns = wait->start.utc_ns;
    if (!interval_is_in_window(context, from_ns, utc_ns) || !is_in_scope(waits, thread))
        return true;

    int64_t woken_ns = wait->is_ready ? MIN(MAX(wait->ready_utc_ns, from_ns), utc_ns) : utc_ns;
    uint64_t blocked_ns = interval_ns(context, from_ns, woken_ns);
    uint64_t ready_ns = interval_ns(context, woken_ns, utc_ns);
    waits->unsplit += !wait->is_ready && wait->waker_kind != WAKER_NOBODY;
    add_times(&thread->times, blocked_ns, ready_ns, from_ns);
    add_to(&thread->blocked_ns[kind_of(wait->reason)], blocked_ns);

    const struct named_stack *kept;
    struct wait_cause *cause;
    if (!functions_keep_stack(&context->functions, stack, &kept) ||
        !find_cause(waits, thread, kept, &cause))
        return false;
    waits->unplaced += !cause;
    if (cause && add_times(&cause->times, blocked_ns, ready_ns, from_ns))
        cause->waker_stack = wait->waker_stack;
    return true;
}

static bool keep_reason(struct waits *waits, const struct event *event, uint8_t reason)
{
    if (LIKELY(waits->reasons[reason]))
        return true;
    const struct field *field = &event->schema->fields[event->schema->meaning.wait_reason];
    struct buffer text = {0};
    if (!render_label(&text, field, (union value){.u = reason}))
        buffer_printf(&text, "Reason %u", reason);
    if (!text.failed)
        waits->reasons[reason] = keep_cut(&waits->arena, buffer_text(&text), REPORT_NAME_BYTES);
    buffer_release(&text);
    return waits->reasons[reason] != NULL;
}

static bool begin_wait(struct waits *waits, struct waiting_thread *thread,
                       const struct analysed_event *seen)
{
    const struct event *event = seen->event;
    drop_wait(waits, thread, seen->utc_ns); /* if it is in one, its switch in is missing */
    uint64_t state = number_at(event, seen->meaning->old_state);
    if (state == STATE_TERMINATED)
        return true;
    thread->is_waiting = true;
    thread->wait = (struct open_wait){{seen->utc_ns, waits->context->gaps}, waits->unseen_ns};
    if (!has_field(event, seen->meaning->old_state)) {
        drop_wait(waits, thread, seen->utc_ns);
    } else if (state != STATE_WAITING && state != STATE_TRANSITION) {
        thread->wait.reason = REASON_PREEMPTED;
        thread->wait.is_ready = true;
        thread->wait.ready_utc_ns = seen->utc_ns;
    } else if (has_field(event, seen->meaning->wait_reason)) {
        uint8_t reason = (uint8_t)number_at(event, seen->meaning->wait_reason);
        thread->wait.reason = reason;
        thread->source->shows_exits = true; /* Windows, which has a state for them */
        return keep_reason(waits, event, reason);
    } else {
        thread->wait.reason = REASON_NOT_GIVEN;
    }
    return true;
}

static bool note_blind_switch(struct waits *waits, struct wait_source *source, int64_t utc_ns)
{
    if (!source->blind_utc_ns &&
        !(source->blind_utc_ns = arena_array(&waits->arena, MAX_BLIND_SWITCHES, sizeof(int64_t))))
        return false;
    if (source->blind_count < MAX_BLIND_SWITCHES)
        source->blind_utc_ns[source->blind_count++] = utc_ns;
    else
        waits->unseen_ns += UNSEEN_THROUGHOUT_NS;
    return true;
}

static bool add_switch(struct waits *waits, const struct analysed_event *seen)
{
    const struct event *event = seen->event;
    uint64_t unmatched = waits->cpu.unmatched;
    struct tracked_cpu *cpu = cpu_tracker_find(&waits->cpu, event);
    int64_t since_ns = cpu ? cpu->since_ns : 0;
    if (!cpu_tracker_switch(&waits->cpu, event, seen->utc_ns, &cpu))
        return false;
    if (!cpu) {
        waits->unseen_ns += UNSEEN_THROUGHOUT_NS;
        return true;
    }
    struct wait_source *source = find_source(waits, event);
    if (!source)
        return false;
    source->last_utc_ns = MAX(source->last_utc_ns, seen->utc_ns);
    /* Any thread may have run between two switches that do not match. But Linux may have lost the
     * id of a thread that is exiting. */
    uint32_t old_tid = id_at(event, seen->meaning->old_tid);
    bool is_exit = old_tid == ID_UNKNOWN && has_field(event, seen->meaning->old_tid);
    if (waits->cpu.unmatched != unmatched && !is_exit)
        waits->unseen_ns += MAX(ns_between(since_ns, seen->utc_ns), 1);
    if (event->tid == ID_UNKNOWN && !note_blind_switch(waits, source, seen->utc_ns))
        return false;

    struct waiting_thread *old, *new;
    struct thread_identity id = {old_tid, event->other,
                                 event->other ? event->other->pid : ID_UNKNOWN};
    if (!find_thread(waits, seen, id, &old) || (old && !begin_wait(waits, old, seen)) ||
        !find_subject(waits, seen, false, &new))
        return false;
    waits->unknown += !old && is_thread_id(old_tid);
    cpu->owner = new;
    return !new || !new->is_waiting || end_wait(waits, new, seen->utc_ns, event->stack);
}

/* The event's ids are those of the thread that is woken. The waker is whichever thread runs on the
 * event's processor, unless a DPC has interrupted it. Then the stack is that thread's too. */
static bool add_wake(struct waits *waits, const struct analysed_event *seen)
{
    const struct event *event = seen->event;
    waits->wakes++;
    struct waiting_thread *thread =
        is_thread_id(event->tid) ? table_get(&waits->by_tid, event->origin->source + event->tid)
                                 : NULL;
    /* A thread whose stack is paged out is readied again, by the thread that pages it in. */
    if (!thread || !thread->is_waiting || thread->wait.is_ready)
        return true;
    struct open_wait *wait = &thread->wait;
    wait->is_ready = true;
    wait->ready_utc_ns = seen->utc_ns;
    if (!has_field(event, seen->meaning->ready_flags))
        return true;
    const struct tracked_cpu *cpu =
        event->origin->lacks_processors ? NULL : cpu_tracker_find(&waits->cpu, event);
    bool is_known = cpu && cpu->is_running;
    if (number_at(event, seen->meaning->ready_flags) & READY_FROM_DPC || (is_known && !cpu->tid)) {
        wait->waker_kind = WAKER_DPC;
    } else if (is_known && cpu->owner) {
        wait->waker_kind = WAKER_THREAD;
        wait->waker = cpu->owner;
        return !is_in_scope(waits, thread) ||
               functions_keep_stack(&waits->context->functions, event->stack, &wait->waker_stack);
    }
    return true;
}

static bool add_thread(struct waits *waits, const struct analysed_event *seen)
{
    struct waiting_thread *thread;
    if (!find_subject(waits, seen, seen->meaning->phase == PHASE_BEGINS, &thread))
        return false;
    if (!thread)
        return true;
    thread->source->shows_exits |= seen->meaning->topic == TOPIC_THREAD;
    thread->has_ended |= seen->meaning->phase == PHASE_ENDS;
    const struct blob *name = text_at(seen->event, seen->meaning->name);
    if (!name)
        return true;
    char *kept = thread->name ? thread->name : arena_alloc(&waits->arena, REPORT_NAME_BYTES);
    if (kept)
        copy_cut(thread->name = kept, REPORT_NAME_BYTES, name->data);
    return kept != NULL;
}

bool waits_add(struct waits *waits, const struct analysed_event *seen)
{
    return seen->meaning->topic == TOPIC_SWITCH  ? add_switch(waits, seen)
           : seen->meaning->topic == TOPIC_READY ? add_wake(waits, seen)
                                                 : add_thread(waits, seen);
}

/* A thread that hangs never ends its wait, so that counts for as long as it is known to last. */
static bool end_last_wait(struct waits *waits, struct waiting_thread *thread)
{
    const struct wait_source *source = thread->source;
    if (!thread->is_waiting || thread->has_ended || !source->shows_exits)
        return true;
    int64_t utc_ns = source->last_utc_ns;
    for (size_t i = 0; i < source->blind_count; i++)
        if (source->blind_utc_ns[i] >= thread->wait.start.utc_ns)
            utc_ns = MIN(utc_ns, source->blind_utc_ns[i]);
    if (!thread->wait.is_ready)
        thread->wait.waker_kind = WAKER_NOBODY;
    return utc_ns <= thread->wait.start.utc_ns || end_wait(waits, thread, utc_ns, NULL);
}

/* The part of a thread's blocked time of one kind that counts in the ranking. */
static uint64_t weigh(const struct waiting_thread *thread, enum wait_kind kind)
{
    uint64_t limit;
    if (kind == WAIT_CONTENTION ||
        __builtin_mul_overflow(thread->cpu_ns, weight_per_cpu_ns[kind], &limit))
        limit = UINT64_MAX;
    return MIN(thread->blocked_ns[kind], limit);
}

static int compare_threads(const void *left, const void *right)
{
    const struct waiting_thread *a = *(struct waiting_thread *const *)left,
                                *b = *(struct waiting_thread *const *)right;
    int order = larger_first(a->weight_ns, b->weight_ns);
    order = order ? order : larger_first(a->times.blocked_ns, b->times.blocked_ns);
    return order ? order : larger_first(b->index, a->index);
}

/* By thread, so that each thread's are together. */
static int compare_causes(const void *left, const void *right)
{
    const struct wait_cause *a = *(struct wait_cause *const *)left,
                            *b = *(struct wait_cause *const *)right;
    int order = larger_first(b->thread->index, a->thread->index);
    order = order ? order : larger_first(a->weight_ns, b->weight_ns);
    order = order ? order : larger_first(a->times.blocked_ns, b->times.blocked_ns);
    return order ? order : larger_first(b->index, a->index);
}

static void rank_causes(struct waits *waits)
{
    for (size_t i = 0; i < waits->cause_count; i++) {
        struct wait_cause *cause = waits->causes[i];
        uint64_t whole = cause->thread->blocked_ns[cause->kind];
        double share = whole ? (double)weigh(cause->thread, cause->kind) / (double)whole : 0;
        cause->weight_ns = (uint64_t)(share * (double)MIN(cause->times.blocked_ns, INT64_MAX));
        add_to(&cause->weight_ns, cause->times.ready_ns);
    }
    sort_pointers(waits->causes, waits->cause_count, compare_causes);
    for (size_t i = 0; i < waits->cause_count; i++)
        if (!waits->causes[i]->thread->cause_count++)
            waits->causes[i]->thread->causes = &waits->causes[i];
}

bool waits_finish(struct waits *waits)
{
    cpu_tracker_finish(&waits->cpu);
    if (!cpu_tracker_is_reliable(&waits->cpu)) {
        waits->count = waits->cause_count = 0;
        waits->unknown = waits->unsplit = waits->unplaced = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < waits->count; i++) {
        struct waiting_thread *thread = waits->threads[i];
        if (!end_last_wait(waits, thread))
            return false;
        thread->weight_ns = thread->times.ready_ns;
        for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++)
            add_to(&thread->weight_ns, weigh(thread, kind));
        if (thread->times.count)
            waits->threads[kept++] = thread;
    }
    waits->count = kept;
    sort_pointers(waits->threads, waits->count, compare_threads);
    rank_causes(waits);
    return true;
}
