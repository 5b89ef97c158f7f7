#include "daemon/engine/attribution/stacks.h"

#include "daemon/engine/attribution/image_ids.h"
#include "daemon/engine/attribution/images.h"
#include "daemon/engine/decode/extended.h"
#include "proto/event/event_copy.h"

/* A closed batch still grows by its stacks, but no further than this. */
#define JOINED_BATCH_MAX_BYTES (8 * BATCH_FULL_BYTES)

/* How many events before its own record a CLR stack's event may be. */
#define CLR_STACK_MAX_DISTANCE 2048
#define NESTED_EVENTS_MAX 16               /* of one thread, between an event and its stack */
#define METHOD_KEY_BIT (UINT64_C(1) << 63) /* tells a method's key from an image's */

static const struct store_limits split_limits = {"split_stacks", 8192, MIB};

struct split_thread {
    struct store_entry entry; /* by tid */
    uint64_t last_waiting;    /* the place of its newest event that lacks the user half */
};

void stacks_init(struct stacks *stacks, struct batch_window *window, struct process_table *table,
                 struct method_table *methods)
{
    stacks->methods = methods;
    stacks->window = window;
    stacks->table = table;
    stacks->changed_ticks = INT64_MIN;
    store_init(&stacks->split, &split_limits, NULL);
}

void stacks_forget_waiting(struct stacks *stacks)
{
    stacks->first_waiting = stacks->window->next * BATCH_EVENTS;
    store_clear(&stacks->split);
}

void stacks_note_change(struct stacks *stacks, int64_t ticks)
{
    stacks->changes++;
    stacks->changed_ticks = MAX(stacks->changed_ticks, ticks);
}

struct target {
    struct held_batch *held; /* NULL: none */
    size_t index;
};

static struct target target_at(const struct stacks *stacks, uint64_t place)
{
    return (struct target){window_batch(stacks->window, place / BATCH_EVENTS),
                           place % BATCH_EVENTS};
}

static const struct module *copy_module(struct process_table *table, struct held_batch *held,
                                        struct image_entry *image)
{
    /* `image->copy` remembers only one batch, and stacks arrive for several batches in turn. */
    struct module *module = table_get(&held->modules, image->entry.key);
    if (!module) {
        image_look_up(table, image, &held->batch->timebase);
        module = module_copy(&image->module, &held->batch->arena);
        if (!module || !table_put(&held->modules, image->entry.key, module))
            return NULL;
    }
    image->copy = (struct batch_copy){held->number, module};
    return module;
}

static void find_modules(struct process_table *table, struct held_batch *held, uint32_t pid,
                         int64_t ticks, struct stack_frame *frames, size_t count)
{
    const struct process_entry *process = store_get(&table->processes, pid);
    if (process && process->start_ticks > ticks)
        process = NULL;
    uint64_t base = 0;
    uint64_t size = 0;
    const struct module *module = NULL;
    for (struct stack_frame *frame = frames; frame < frames + count; frame++) {
        if (frame->address - base >= size) {
            struct image_entry *image = images_find(table, process, frame->address, ticks);
            if (!image) {
                frame->module = NULL;
                continue;
            }
            base = image->module.base;
            size = image->module.size;
            module = image->copy.batch == held->number ? image->copy.copy
                                                       : copy_module(table, held, image);
        }
        frame->module = module;
    }
}

static const struct managed_method *copy_method(struct held_batch *held,
                                                const struct method_entry *entry)
{
    uint64_t key = entry->entry.key | METHOD_KEY_BIT;
    struct managed_method *method = table_get(&held->modules, key);
    if (method)
        return method;
    method = method_copy(entry->method, &held->batch->arena);
    return method && table_put(&held->modules, key, method) ? method : NULL;
}

/* The frames have no methods yet. */
static struct method_validity find_methods(struct stacks *stacks, struct held_batch *held,
                                           uint32_t pid, int64_t ticks, struct stack_frame *frames,
                                           size_t count)
{
    struct method_validity valid = {INT64_MIN, INT64_MAX};
    method_table_advance(stacks->methods, ticks);
    /* After event loss, this may be all that shows a method to be of an earlier process. */
    const struct process_entry *process = store_get(&stacks->table->processes, pid);
    int64_t start_ticks = process ? process->start_ticks : INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        /* A return address may be just past its method. The frame below the kernel's is none. */
        uint64_t address = frames[i].address;
        bool is_return = i && !(frames[i - 1].address >> 63);
        if (address >> 63)
            continue;
        const struct method_entry *entry =
            method_table_find(stacks->methods, pid, address - is_return);
        if (!entry && is_return)
            entry = method_table_find(stacks->methods, pid, address);
        if (!entry || !entry->method->name[0] || entry->last_ticks < start_ticks)
            continue;
        if (ticks < entry->from_ticks) {
            valid.until_ticks = MIN(valid.until_ticks, entry->from_ticks - 1);
        } else if (ticks > entry->until_ticks) {
            valid.from_ticks = MAX(valid.from_ticks, entry->until_ticks + 1);
        } else {
            valid.from_ticks = MAX(valid.from_ticks, entry->from_ticks);
            valid.until_ticks = MIN(valid.until_ticks, entry->until_ticks);
            frames[i].method = copy_method(held, entry);
        }
    }
    return valid;
}

static void note_record(const struct stacks *stacks, struct target target, enum stack_half halves)
{
    const struct held_batch *open = stacks->window->open;
    struct batch *batch = target.held->batch;
    if (!batch->stack_records)
        batch->stack_records =
            arena_array(&batch->arena, BATCH_EVENTS, sizeof *batch->stack_records);
    if (batch->stack_records)
        batch->stack_records[target.index][halves == HALF_USER] =
            (uint32_t)(open->first_event + open->batch->count -
                       (target.held->first_event + target.index));
}

static void mark_attached(const struct stacks *stacks, struct target target,
                          const struct stack_walk *walk, enum stack_half halves)
{
    if (UNLIKELY(stacks->notes_records))
        note_record(stacks, target, halves);
    struct stack_mark *mark = &target.held->marks[target.index];
    mark->halves |= (uint16_t)halves;
    mark->tid = walk->tid;
}

/* Adds the walk's frames to the target's stack. A user half goes after the existing frames, and
 * anything else before them. */
static struct method_validity attach(struct stacks *stacks, struct target target,
                                     const struct stack_walk *walk, enum stack_half halves)
{
    struct batch *batch = target.held->batch;
    struct event *event = &batch->events[target.index];
    mark_attached(stacks, target, walk, halves);
    if (batch->arena.bytes > JOINED_BATCH_MAX_BYTES)
        return (struct method_validity){0};

    size_t had = event->stack ? event->stack->depth : 0;
    size_t added = MIN(walk->frames->count, STACK_MAX_FRAMES - had);
    struct stack *stack =
        arena_alloc(&batch->arena, sizeof *stack + (had + added) * sizeof stack->frames[0]);
    if (!stack)
        return (struct method_validity){0};
    stack->depth = had + added;
    struct stack_frame *frames = stack->frames + (halves == HALF_USER ? had : 0);
    if (had)
        memcpy(stack->frames + (halves == HALF_USER ? 0 : added), event->stack->frames,
               had * sizeof *frames);
    for (size_t i = 0; i < added; i++)
        frames[i] = (struct stack_frame){walk->frames->items[i].u};
    find_modules(stacks->table, target.held, walk->pid, event->ticks, frames, added);
    event->stack = stack;
    if (LIKELY(!method_table_is_used(stacks->methods)))
        return (struct method_validity){INT64_MIN, INT64_MAX};
    return find_methods(stacks, target.held, walk->pid, event->ticks, frames, added);
}

enum fit { FIT_NONE, FIT_CPU, FIT_SERVED /* it has that half already */, FIT_THREAD, FIT_BOTH };

/* Ranks how well an event matches a stack. Several events can share a timestamp. A user half may be
 * logged on another processor, after its thread has moved; and each processor has an idle thread
 * with the same id. */
static enum fit fit_of(struct target target, const struct stack_walk *walk, enum stack_half halves)
{
    const struct event *event = &target.held->batch->events[target.index];
    const struct stack_mark *mark = &target.held->marks[target.index];
    bool is_on_cpu = event->cpu == walk->cpu;
    if (event->ticks != walk->event_ticks || (walk->tid == IDLE_ID && !is_on_cpu))
        return FIT_NONE;
    if (mark->tid != walk->tid)
        return is_on_cpu && !mark->halves ? FIT_CPU : FIT_NONE;
    if (mark->halves & halves)
        return FIT_SERVED;
    return is_on_cpu ? FIT_BOTH : FIT_THREAD;
}

static struct target if_fit(struct target target, enum fit fit)
{
    return fit == FIT_NONE || fit == FIT_SERVED ? (struct target){0} : target;
}

/* How many of the batch's events are no later than `ticks`. A late event takes the time of the
 * event before it. */
static size_t count_until(const struct held_batch *held, int64_t ticks)
{
    size_t low = 0;
    for (size_t high = held->batch->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        size_t probe = middle;
        while (probe > low && held->marks[probe].is_late)
            probe--;
        if (held->marks[probe].is_late || held->batch->events[probe].ticks <= ticks)
            low = middle + 1;
        else
            high = probe;
    }
    return low;
}

/* The best fit, and the newest among equals. */
static struct target find_target(const struct stacks *stacks, const struct stack_walk *walk,
                                 enum stack_half halves)
{
    struct target best = target_at(stacks, stacks->last_on_cpu[walk->cpu % STACKS_CPU_SLOTS]);
    enum fit best_fit = best.held ? fit_of(best, walk, halves) : FIT_NONE;
    size_t tried = 0; /* a coarse clock gives thousands of events the same timestamp */
    struct target at;
    for (uint64_t number = stacks->window->next - 1;
         best_fit != FIT_BOTH && (at.held = window_batch(stacks->window, number)); number--) {
        const struct batch *batch = at.held->batch;
        for (at.index = count_until(at.held, walk->event_ticks); at.index-- > 0;) {
            bool is_earlier = batch->events[at.index].ticks != walk->event_ticks &&
                              !at.held->marks[at.index].is_late;
            if (is_earlier || best_fit == FIT_BOTH || tried++ == BATCH_EVENTS)
                return if_fit(best, best_fit);
            enum fit fit = fit_of(at, walk, halves);
            if (fit > best_fit) {
                best = at;
                best_fit = fit;
            }
        }
    }
    return if_fit(best, best_fit);
}

/* Puts the event in its place in its thread's list. It is the newest, unless an interrupt logged
 * another event and its stack between this event and its own. */
static void await_user_half(const struct stacks *stacks, uint64_t *last_waiting,
                            struct target target)
{
    uint64_t place = place_of(target.held, target.index);
    uint64_t earlier = *last_waiting, later = 0;
    struct stack_mark *later_mark = NULL;
    for (size_t steps = 0; UNLIKELY(earlier > place); steps++) {
        struct target next = target_at(stacks, earlier);
        if (!next.held || steps == NESTED_EVENTS_MAX)
            return;
        later = earlier;
        later_mark = &next.held->marks[next.index];
        earlier = later_mark->previous ? later - later_mark->previous : 0;
    }
    if (earlier == place)
        return;
    uint64_t distance = place - earlier;
    target.held->marks[target.index].previous = distance <= UINT32_MAX ? (uint32_t)distance : 0;
    if (later_mark)
        later_mark->previous = (uint32_t)(later - place);
    else
        *last_waiting = place;
}

/* The kernel walks the user stack once, when the thread returns to user mode, and stamps it with
 * the time of the first event that requested it. It applies to that event and the thread's later
 * ones. Earlier events missed their user half, which may have differed. */
static void complete_waiting(struct stacks *stacks, struct thread_entry *thread,
                             const struct stack_walk *walk)
{
    for (uint64_t place = thread->last_waiting; place >= stacks->first_waiting;) {
        struct target target = target_at(stacks, place);
        if (!target.held || target.held->batch->events[target.index].ticks < walk->event_ticks)
            break;
        const struct stack_mark *mark = &target.held->marks[target.index];
        if (mark->halves == HALF_KERNEL)
            attach(stacks, target, walk, HALF_USER);
        if (!mark->previous)
            break;
        place -= mark->previous;
    }
}

static bool is_kernel_address(union value address, uint8_t pointer_size)
{
    return address.u >> (pointer_size == 4 ? 31 : 63);
}

static inline struct recent_stack *find_recent(struct stacks *stacks, const struct stack_walk *walk)
{
    const struct list *frames = walk->frames;
    size_t bytes = frames->count * sizeof frames->items[0];
    uint64_t batch = stacks->window->open->number;
    struct recent_stack *recent =
        &stacks->recent[hash_bytes(frames->items, bytes, walk->pid) >> (64 - RECENT_STACK_BITS)];
    if (recent->batch != batch || recent->pid != walk->pid ||
        recent->is_in_batch != walk->is_in_batch || recent->frames->count != frames->count ||
        memcmp(recent->frames->items, frames->items, bytes) != 0)
        *recent = (struct recent_stack){batch, walk->pid, walk->is_in_batch, frames};
    return recent;
}

/* Two events can share a stack if no module or method came or went between them, or since. */
__attribute__((always_inline)) static inline void
attach_or_share(struct stacks *stacks, struct target target, const struct stack_walk *walk,
                enum stack_half halves, struct recent_stack *recent)
{
    struct event *event = &target.held->batch->events[target.index];
    bool can_share = !event->stack && target.held == stacks->window->open &&
                     event->ticks > stacks->changed_ticks;
    if (UNLIKELY(method_table_is_used(stacks->methods)))
        method_table_advance(stacks->methods, event->ticks);
    uint64_t changes = stacks->changes + stacks->methods->changes;
    if (can_share && recent->stack && recent->changes == changes &&
        recent->validity.from_ticks <= event->ticks &&
        event->ticks <= recent->validity.until_ticks) {
        mark_attached(stacks, target, walk, halves);
        event->stack = recent->stack;
        return;
    }
    struct method_validity validity = attach(stacks, target, walk, halves);
    if (can_share) {
        recent->validity = validity;
        recent->stack = event->stack;
        recent->changes = changes;
    }
}

const struct list *stacks_join(struct stacks *stacks, const struct stack_walk *walk)
{
    const struct list *frames = walk->frames;
    if (!frames || !frames->count)
        return frames;
    struct recent_stack *recent = find_recent(stacks, walk);
    enum stack_half halves = HALF_USER;
    if (is_kernel_address(frames->items[0], walk->pointer_size))
        halves = is_kernel_address(frames->items[frames->count - 1], walk->pointer_size)
                     ? HALF_KERNEL
                     : HALF_BOTH;

    struct target target = find_target(stacks, walk, halves);
    if (target.held)
        attach_or_share(stacks, target, walk, halves, recent);

    struct thread_entry *thread =
        walk->tid == IDLE_ID ? NULL : store_get(&stacks->table->threads, walk->tid);
    if (!thread || halves == HALF_BOTH || walk->is_late)
        return recent->frames;
    if (halves == HALF_USER) {
        complete_waiting(stacks, thread, walk);
        thread->last_waiting = 0;
    } else if (target.held) {
        await_user_half(stacks, &thread->last_waiting, target);
    }
    return recent->frames;
}

static void await_match(struct stacks *stacks, uint32_t tid, uint64_t match_id)
{
    struct split_thread *thread = store_get(&stacks->split, tid);
    if (!thread && !(thread = store_add(&stacks->split, tid, sizeof *thread)))
        return;
    struct target target = {stacks->window->open, stacks->window->open->batch->count};
    target.held->match_ids[target.index] = match_id;
    await_user_half(stacks, &thread->last_waiting, target);
}

/* The waiting event of the same thread before `target`, if that is still held. */
static struct target previous_of(const struct stacks *stacks, struct target target)
{
    uint32_t distance = target.held->marks[target.index].previous;
    return distance ? target_at(stacks, place_of(target.held, target.index) - distance)
                    : (struct target){0};
}

/* As for kernel events, the user half applies to the event with `match_id` and to that thread's
 * later events. */
static void complete_match(struct stacks *stacks, const struct event *user_half, uint64_t match_id)
{
    struct split_thread *thread = store_get(&stacks->split, user_half->tid);
    if (!thread)
        return;
    struct target newest = target_at(stacks, thread->last_waiting);
    store_remove(&stacks->split, &thread->entry);
    size_t count = 0;
    size_t passed = 0;
    for (struct target at = newest; at.held; at = previous_of(stacks, at)) {
        passed++;
        if (at.held->match_ids[at.index] == match_id)
            count = passed;
    }

    const struct stack *stack = user_half->stack;
    struct list *frames =
        count ? list_create(&stacks->window->open->batch->arena, stack->depth) : NULL;
    for (size_t i = 0; frames && i < stack->depth; i++)
        frames->items[i].u = stack->frames[i].address;
    struct stack_walk walk = {.pid = user_half->pid, .tid = user_half->tid, .frames = frames};
    for (struct target at = newest; frames && count--; at = previous_of(stacks, at))
        if (at.held->batch->events[at.index].ticks <= user_half->ticks)
            attach(stacks, at, &walk, HALF_USER);
}

bool stacks_resolve(struct stacks *stacks, const struct record *record, struct event *event)
{
    struct stack *stack = (struct stack *)event->stack; /* the open batch is not shared yet */
    find_modules(stacks->table, stacks->window->open, event->pid, event->ticks, stack->frames,
                 stack->depth);
    if (UNLIKELY(method_table_is_used(stacks->methods)))
        find_methods(stacks, stacks->window->open, event->pid, event->ticks, stack->frames,
                     stack->depth);
    uint64_t match_id = extended_stack_match_id(record);
    if (match_id && extended_is_user_stack(record))
        complete_match(stacks, event, match_id);
    else if (match_id)
        await_match(stacks, event->tid, match_id);
    return match_id != 0;
}

static uint64_t *last_dropped(struct stacks *stacks, uint32_t tid)
{
    return &stacks->last_dropped[tid / 4 % STACKS_THREAD_SLOTS]; /* ids are multiples of 4 */
}

void stacks_note_dropped(struct stacks *stacks, const struct record *record)
{
    const struct held_batch *open = stacks->window->open;
    *last_dropped(stacks, record->tid) = place_of(open, open->batch->count);
}

/* The thread's last event from the record's provider, with no gap since. */
static struct target find_clr_target(struct stacks *stacks, const struct record *record)
{
    uint64_t first = MAX(stacks->first_waiting, *last_dropped(stacks, record->tid));
    size_t distance = 0;
    struct target at;
    for (uint64_t number = stacks->window->next - 1;
         (at.held = window_batch(stacks->window, number)); number--)
        for (at.index = at.held->batch->count; at.index-- > 0;) {
            const struct event *event = &at.held->batch->events[at.index];
            if (distance++ == CLR_STACK_MAX_DISTANCE || place_of(at.held, at.index) < first)
                return (struct target){0};
            if (event->tid == record->tid && event->pid == record->pid &&
                guid_equal(&event->schema->guid, &record->guid))
                return at;
        }
    return (struct target){0};
}

void stacks_join_clr(struct stacks *stacks, const struct record *record)
{
    struct target target = find_clr_target(stacks, record);
    if (!target.held)
        return;
    /* An event keeps the first stack that it gets. */
    const struct event *event = &target.held->batch->events[target.index];
    if (event->schema->meaning.traits & TRAIT_CLR_STACK || event->ticks > record->ticks ||
        target.held->marks[target.index].halves & HALF_USER)
        return;
    struct stack_walk walk = {
        .pid = record->pid,
        .tid = record->tid,
        .frames = clr_read_stack(record, &stacks->window->open->batch->arena),
        .is_in_batch = true,
    };
    if (walk.frames && walk.frames->count)
        attach_or_share(stacks, target, &walk, event->stack ? HALF_USER : HALF_BOTH,
                        find_recent(stacks, &walk));
}

void stacks_find_routine(struct stacks *stacks, struct event *event)
{
    struct stack_frame frame = {number_at(event, event->schema->meaning.routine)};
    find_modules(stacks->table, stacks->window->open, event->pid, event->ticks, &frame, 1);
    event->module = frame.module;
}
