#include "daemon/engine/cut/cut_plan.h"

#include "daemon/engine/attribution/activities.h"
#include "daemon/engine/attribution/requests.h"
#include "daemon/engine/cut/cut_names.h"
#include "daemon/engine/decode/deferred.h"
#include "daemon/engine/files/etl_source.h"
#include "proto/event/schema_map.h"

#include <stdlib.h>

#define CONTEXT_MAX_BYTES (64 * MIB)

static const struct store_limits pending_limits = {"pending", 65536, 16 * MIB};

struct schema_rule {
    struct predicate predicate;
    enum context_role role;
    bool is_paired; /* its events start or end a request or an activity */
    bool has_edges; /* they are context switches, and all are wanted */
    bool is_needed; /* one of them is kept */
};

/* The start of a request or an activity that has not ended. */
struct pending_start {
    struct store_entry entry;
    uint64_t number;
    int64_t ticks;
    struct file_handle file;
};

/* A thread that a kept event is about. */
struct needed_thread {
    uint64_t process; /* see process_id */
    uint32_t tid;
    bool is_known; /* its process is */
};

/* A processor's last switch before the window, or its first after it. */
struct edge_switch {
    uint64_t number;
    bool is_set;
    struct needed_thread threads[2];
};

struct cut_planner {
    struct cut_plan *plan;
    struct cut_marks *marks;
    const struct cut_request *request;
    bool has_compact_switches;
    bool is_window_begun;
    uint64_t window_number; /* of the first record at or after the window's start */
    uint64_t number;        /* of the current event */
    struct schema_map rules;
    struct context_table objects;
    struct cut_names names;
    struct store pending;
    struct edge_switch edges[2][ETL_MAX_PROCESSORS]; /* before the window, and after it */
};

/* ---- Objects ---- */

/* Windows reuses pids, and an earlier process with the same one is not needed. */
static inline uint64_t process_id(const struct process *process, uint32_t pid)
{
    return process && process->pid == pid && pid != IDLE_ID ? process->instance : pid;
}

static inline void need_thread(struct cut_marks *marks, struct needed_thread thread)
{
    cut_marks_need(marks, need_of(NEED_PROCESS, thread.process));
    if (thread.is_known) {
        cut_marks_need(marks, need_of(NEED_ENDED_PROCESS, thread.process));
        cut_marks_need(marks, need_of(NEED_ENDED_THREAD, thread.process + thread.tid));
    }
}

static inline struct needed_thread subject_of(const struct event *event)
{
    return (struct needed_thread){process_id(event->process, event->pid), event->tid,
                                  event->process != NULL};
}

/* The thread that a switch takes off the processor; for other events, the subject again. */
static inline struct needed_thread other_of(const struct event *event)
{
    return event->other ? (struct needed_thread){process_id(event->other, event->other->pid),
                                                 id_at(event, event->schema->meaning.old_tid), true}
                        : subject_of(event);
}

static void keep_edge(struct cut_planner *planner, const struct edge_switch *edge)
{
    if (!edge->is_set || planner->has_compact_switches) /* those are cut with their batches */
        return;
    cut_marks_set(planner->marks, edge->number, MARK_CONTEXT, ROLE_SWITCH);
    need_thread(planner->marks, edge->threads[0]);
    need_thread(planner->marks, edge->threads[1]);
}

static void note_edge(struct cut_planner *planner, const struct event *event)
{
    bool is_after = planner->is_window_begun;
    struct edge_switch *edge = &planner->edges[is_after][event->cpu % ETL_MAX_PROCESSORS];
    if (is_after && (edge->is_set || event->ticks < planner->plan->until_ticks))
        return;
    *edge = (struct edge_switch){planner->number, true, {subject_of(event), other_of(event)}};
    if (is_after)
        keep_edge(planner, edge);
}

static uint64_t need_of_provider(const struct guid *guid)
{
    return need_of(NEED_SCHEMAS, hash_bytes(guid, sizeof *guid, 0));
}

/* ImageId events have the time and the pid of their image's event. */
static uint64_t need_of_image_id(const struct event *event)
{
    return need_of(NEED_IMAGE_ID, hash_bytes(&event->ticks, sizeof event->ticks,
                                             id_at(event, event->schema->meaning.pid)));
}

/* Without a filter the rundown is whole, as tools expect. */
static uint64_t need_met_by(const struct cut_planner *planner, enum context_role role,
                            uint64_t process)
{
    if (role == ROLE_METHOD)
        return need_of(NEED_CODE, process);
    return planner->request->selection ? need_of(NEED_PROCESS, process) : NEED_ALWAYS;
}

static void offer(struct cut_planner *planner, enum context_role role, uint64_t meets,
                  uint64_t needs)
{
    if (cut_marks_get(planner->marks, planner->number) == MARK_SELECTED)
        meets = NEED_ALWAYS;
    cut_marks_offer(planner->marks, (struct cut_candidate){planner->number, role, meets, needs});
}

/* Offers the processes, threads, images and methods that exist when the window begins. */
static void begin_window(struct cut_planner *planner)
{
    planner->is_window_begun = true;
    planner->window_number = planner->number;
    for (size_t cpu = 0; cpu < ETL_MAX_PROCESSORS; cpu++)
        keep_edge(planner, &planner->edges[0][cpu]);
    for (enum context_role role = ROLE_PROCESS; role <= ROLE_METHOD; role++) {
        struct store *store = &planner->objects.roles[role].store;
        for (size_t i = 0; i < 1U + (role <= ROLE_THREAD); i++) {
            FOR_EACH_LINK(at, i ? &store->ended : &store->live)
            {
                const struct object_note *note = object_note_of(context_entry_at(at));
                uint64_t meets = !i ? need_met_by(planner, role, note->process)
                                 : role == ROLE_THREAD
                                     ? need_of(NEED_ENDED_THREAD, note->process + note->detail)
                                     : need_of(NEED_ENDED_PROCESS, note->process);
                uint64_t needs = role == ROLE_IMAGE ? note->detail : NEED_ALWAYS;
                cut_marks_offer(planner->marks,
                                (struct cut_candidate){note->number, role, meets, needs, i > 0});
            }
        }
    }
}

/* Whether an event after the window shows its object to have existed during it. A reader assumes
 * that of an object whose first event is a rundown or its end, unless its process started during
 * the trace. A method's code may have moved since its last event, so its next one counts too. */
static bool shows_the_past(struct cut_planner *planner, const struct context *context)
{
    if (context->phase != PHASE_EXISTS && context->phase != PHASE_ENDS)
        return false;
    struct context_entry *known =
        context_table_find(&planner->objects, context->role, context->key);
    const struct context_entry *process =
        context_table_find(&planner->objects, ROLE_PROCESS, context_process_key(context->pid));
    bool has_started = process && process->context.phase == PHASE_BEGINS;
    if (context->role != ROLE_METHOD)
        return !known && !has_started;
    int64_t until_ticks = planner->plan->until_ticks;
    return !(has_started && process->context.ticks >= until_ticks) &&
           (!known || (known->context.ticks < until_ticks && !known->entry.is_ended));
}

static void note_object(struct cut_planner *planner, enum context_role role,
                        const struct event *event)
{
    struct context context = context_of(role, event);
    uint64_t needs = role == ROLE_IMAGE ? need_of_image_id(event) : NEED_ALWAYS;
    uint64_t process = process_id(event->process, context.pid);
    if (event->ticks < planner->plan->until_ticks ? planner->is_window_begun
                                                  : shows_the_past(planner, &context))
        offer(planner, role, need_met_by(planner, role, process), needs);
    struct context_entry *entry =
        context_table_apply(&planner->objects, &context, sizeof(struct object_note));
    if (entry)
        *object_note_of(entry) = (struct object_note){
            planner->number, role == ROLE_THREAD ? id_at(event, event->schema->meaning.tid) : needs,
            process};
}

/* A file's version is logged once, with the first of its images. */
static void note_image_id(struct cut_planner *planner, const struct event *event)
{
    const struct meaning *meaning = &event->schema->meaning;
    uint64_t version = need_of(NEED_FILE_VERSION, number_at(event, meaning->size) << 28 ^
                                                      number_at(event, meaning->link_time));
    if (meaning->pid != FIELD_ABSENT)
        offer(planner, ROLE_IMAGE_ID, need_of_image_id(event), version);
    else if (meaning->link_time != FIELD_ABSENT)
        offer(planner, ROLE_IMAGE_ID, version, NEED_ALWAYS);
}

/* A manifest comes from its provider. What merging adds begins with the GUID of the provider, and
 * for a classic event goes on with that of its class. */
static void note_schema(struct cut_planner *planner, const struct event *event)
{
    uint64_t first = NEED_ALWAYS;
    for (size_t i = 0; i < MIN(event->value_count, 2U); i++) {
        struct guid guid;
        const struct blob *text = event->values[i].blob;
        if (event->schema->fields[i].hint != HINT_GUID ||
            !guid_parse(text->data, text->size, &guid))
            break;
        offer(planner, ROLE_SCHEMA, need_of_provider(&guid), first);
        first = need_of_provider(&guid);
    }
    if (first == NEED_ALWAYS)
        offer(planner, ROLE_SCHEMA, need_of_provider(&event->schema->guid), NEED_ALWAYS);
}

static void note_context(struct cut_planner *planner, enum context_role role,
                         const struct event *event)
{
    if (role <= ROLE_METHOD)
        note_object(planner, role, event);
    else if (role <= ROLE_KEY_NAME || role == ROLE_CACHED_STACK)
        cut_names_note(&planner->names, role, event, planner->number);
    else if (role == ROLE_SCHEMA)
        note_schema(planner, event);
    else if (role == ROLE_IMAGE_ID)
        note_image_id(planner, event);
    else if (role == ROLE_MACHINE)
        offer(planner, role, NEED_ALWAYS, NEED_ALWAYS);
}

/* ---- What a kept event needs ---- */

static inline void need_context(struct cut_planner *planner, struct schema_rule *rule,
                                const struct batch *batch, const struct event *event,
                                struct file_handle file)
{
    struct cut_marks *marks = planner->marks;
    const struct meaning *meaning = &event->schema->meaning;
    if (UNLIKELY(!rule->is_needed)) {
        rule->is_needed = true;
        cut_marks_need(marks, need_of_provider(&event->schema->guid));
        planner->plan->keeps_compact_switches |=
            meaning->topic == TOPIC_SWITCH && planner->has_compact_switches;
    }
    need_thread(marks, subject_of(event));
    if (event->other)
        need_thread(marks, other_of(event));
    if (event->stack || meaning->routine != FIELD_ABSENT || rule->role == ROLE_STACK) {
        cut_marks_need(marks, need_of(NEED_CODE, process_id(event->process, event->pid)));
        cut_marks_need(marks, need_of(NEED_PROCESS, IDLE_ID)); /* which has the kernel's images */
    }
    for (size_t half = 0; event->stack && batch->stack_records && half < 2; half++) {
        uint32_t distance = batch->stack_records[event - batch->events][half];
        if (distance)
            cut_marks_set(marks, planner->number + distance, MARK_CONTEXT, ROLE_STACK);
    }
    if (meaning->topic == TOPIC_FILE_IO || meaning->topic == TOPIC_KEY_IO ||
        meaning->topic == TOPIC_STACK)
        cut_names_use(&planner->names, event, file);
}

/* ---- Requests and activities ---- */

/* If either end is selected, so that a tool can pair them, the other is kept. An activity may last
 * for any time, so its start is kept only within the window. Returns the request's file. */
static struct file_handle note_pair(struct cut_planner *planner, const struct event *event,
                                    bool is_in_window)
{
    const struct meaning *meaning = &event->schema->meaning;
    bool is_request = meaning->topic == TOPIC_FILE_IO;
    struct file_handle file = {number_at(event, meaning->key), number_at(event, meaning->object)};
    bool has_activity = is_in_window && event->extras && !guid_is_zero(&event->extras->activity);
    uint64_t key = is_request     ? request_key(event)
                   : has_activity ? activity_key(event, &event->extras->activity)
                                  : 0;
    struct pending_start *start = key ? store_get(&planner->pending, key) : NULL;
    if (is_request ? meaning->subject != SUBJECT_ISSUER : meaning->phase == PHASE_BEGINS) {
        if (key && (start = store_add(&planner->pending, key, sizeof *start)))
            *start = (struct pending_start){start->entry, planner->number, event->ticks, file};
        return file;
    }
    if (!start)
        return file;
    if (cut_marks_get(planner->marks, planner->number) == MARK_SELECTED) {
        cut_marks_set(planner->marks, start->number, MARK_IN_PLACE, ROLE_REQUEST);
        planner->plan->first_ticks = MIN(planner->plan->first_ticks, start->ticks);
    } else if (is_in_window && cut_marks_get(planner->marks, start->number) == MARK_SELECTED) {
        cut_marks_set(planner->marks, planner->number, MARK_IN_PLACE, ROLE_REQUEST);
    }
    if (!file.key && !file.object)
        file = start->file;
    store_remove(&planner->pending, &start->entry);
    return file;
}

/* ---- Reading ---- */

/* NULL: out of memory. */
static struct schema_rule *make_rule(struct cut_planner *planner, const struct schema *schema)
{
    const struct cut_request *request = planner->request;
    struct arena *arena = &planner->rules.arena;
    struct schema_rule *rule = arena_alloc(arena, sizeof *rule);
    if (!rule)
        return NULL;
    *rule = (struct schema_rule){{VERDICT_ALWAYS},
                                 context_role_of(schema),
                                 schema->meaning.topic == TOPIC_FILE_IO ||
                                     (request->selection && is_activity(schema))};
    if (request->names)
        name_check_note(request->names, schema);
    if (request->selection &&
        !selection_compile(request->selection, schema, arena, &rule->predicate))
        return NULL;
    rule->has_edges =
        schema->meaning.topic == TOPIC_SWITCH && rule->predicate.verdict == VERDICT_ALWAYS;
    planner->plan->keeps_compact_switches |= rule->has_edges && planner->has_compact_switches;
    return schema_map_put(&planner->rules, schema, rule);
}

static inline void select_event(struct cut_planner *planner, const struct schema_rule *rule,
                                const struct event *event)
{
    struct cut_plan *plan = planner->plan;
    cut_marks_set(planner->marks, planner->number, MARK_SELECTED, rule->role);
    plan->selected++;
    if (UNLIKELY(--plan->events_left == 0))
        planner->names.until_ticks = plan->until_ticks = ticks_add(event->ticks, 1);
}

/* False: out of memory. */
static inline bool visit(struct cut_planner *planner, const struct batch *batch, uint32_t position)
{
    const struct event *event = &batch->events[position];
    const struct cut_plan *plan = planner->plan;
    struct schema_rule *rule = schema_map_get(&planner->rules, event->schema);
    if (UNLIKELY(!rule) && !(rule = make_rule(planner, event->schema)))
        return false;
    if (UNLIKELY(!planner->is_window_begun) && event->ticks >= plan->from_ticks)
        begin_window(planner);
    bool is_in_window = event->ticks >= plan->from_ticks && event->ticks < plan->until_ticks;
    if (!is_in_window && rule->has_edges)
        note_edge(planner, event);
    if (!is_in_window && !rule->role)
        return true;
    if (UNLIKELY(event->is_deferred) &&
        (rule->role || rule->is_paired || rule->predicate.reads_fields) &&
        !deferred_decode_at(batch, &position, 1))
        return false;

    if (is_in_window && plan->events_left &&
        predicate_passes(&rule->predicate, event, &(struct filter_context){batch}))
        select_event(planner, rule, event);
    struct file_handle file = {0};
    if (rule->is_paired)
        file = note_pair(planner, event, is_in_window);
    if (cut_marks_get(planner->marks, planner->number) != MARK_NONE)
        need_context(planner, rule, batch, event, file);
    if (rule->role)
        note_context(planner, rule->role, event);
    return true;
}

static bool visit_batch(struct cut_planner *planner, const struct batch *batch, struct error *err)
{
    if (batch->gap.stage == GAP_DAEMON) /* a record has no event, so the numbers would be wrong */
        return fail_no_memory(err);
    if (batch->gap.stage != GAP_NONE) {
        context_table_note_gap(&planner->objects);
        store_clear(&planner->pending);
        if (!batch->gap.is_unplaced)
            memset(planner->edges[0], 0, sizeof planner->edges[0]);
    }
    if (batch->count)
        cut_marks_add_landmark(planner->marks,
                               (struct cut_landmark){planner->number, batch->events[0].ticks});
    for (uint32_t i = 0; i < batch->count; i++, planner->number++)
        if (!visit(planner, batch, i))
            return fail_no_memory(err);
    return cut_goes_on(planner->request, err);
}

static bool read_source(struct cut_planner *planner, struct source *source, struct error *err)
{
    for (;;) {
        struct source_reading reading;
        enum source_result result = source->methods->read(source, &reading, err);
        if (result != SOURCE_BATCH)
            return result == SOURCE_ENDED;
        bool ok = visit_batch(planner, reading.batch, err);
        batch_drop(reading.batch);
        if (!ok)
            return false;
    }
}

static bool finish(struct cut_planner *planner, struct error *err)
{
    struct cut_plan *plan = planner->plan;
    if (!planner->is_window_begun)
        begin_window(planner);
    /* Compact switches cannot be filtered, and may be of any process. */
    if (plan->keeps_compact_switches)
        cut_marks_take_all(planner->marks, ROLE_PROCESS, ROLE_THREAD);
    if (!cut_marks_settle(planner->marks))
        return fail_no_memory(err);
    for (size_t role = 0; role < ROLE_COUNT; role++)
        plan->moved_count += plan->marks.kept[role];
    plan->moved_count = MIN(plan->moved_count, planner->window_number);
    plan->has_overflowed = planner->objects.overflows > 0;
    return true;
}

bool cut_plan_make(struct cut_plan *plan, struct file_source *source,
                   const struct cut_request *request, struct error *err)
{
    struct cut_planner *planner = calloc(1, sizeof *planner);
    if (!planner)
        return fail_no_memory(err);
    planner->plan = plan;
    planner->marks = &plan->marks;
    planner->request = request;
    const struct etl_merge *files = etl_source_files(source);
    for (size_t i = 0; i < files->file_count; i++) {
        const struct etl_prescan *prescan = etl_get_prescan(files->files[i]);
        plan->marks.count += prescan->record_count;
        planner->has_compact_switches |= prescan->has_compact_switches;
    }
    plan->first_ticks = plan->from_ticks;
    context_table_init(&planner->objects, CONTEXT_MAX_BYTES);
    store_init(&planner->pending, &pending_limits, NULL);
    planner->names = (struct cut_names){&plan->marks, &planner->objects, plan->until_ticks,
                                        ns_to_ticks(NAME_LINGER_NS, source->timebase.frequency)};
    etl_source_note_stack_records(source);
    source_defer_fields(&source->source);
    bool ok = (cut_marks_init(&plan->marks) || fail_no_memory(err)) &&
              read_source(planner, &source->source, err) && finish(planner, err);
    cut_names_release(&planner->names);
    store_clear(&planner->pending);
    context_table_clear(&planner->objects);
    schema_map_release(&planner->rules);
    free(planner);
    return ok;
}
