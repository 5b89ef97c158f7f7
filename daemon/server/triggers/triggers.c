#include "daemon/server/triggers/triggers.h"

#include "config/kernel_groups.h"
#include "config/trace.h"
#include "daemon/engine/export/display.h"
#include "daemon/engine/query/result_text.h"
#include "daemon/server/triggers/condition.h"
#include "proto/common/base/utf.h"
#include "proto/event/render.h"

#include <stdlib.h>

struct trigger {
    const struct trigger_spec *spec;
    struct triggers *all;
    struct trigger_condition *condition; /* NULL if it fires only on request */
    int64_t armed_from_ns;
    struct trigger_counts counts;
};

struct triggers {
    const struct session_spec *session;
    struct triggers_options options;
    size_t count;
    struct trigger items[];
};

#define FOR_EACH_CONDITION(each, triggers)                                                         \
    for (size_t at = 0; at < (triggers)->count; at++)                                              \
        for (struct trigger_condition * (each) = (triggers)->items[at].condition; (each);          \
             (each) = NULL)

/* ---- Firing ---- */

static bool is_armed(struct trigger *trigger, int64_t time_ns)
{
    if (time_ns < trigger->armed_from_ns) {
        trigger->counts.suppressed++;
        return false;
    }
    trigger->armed_from_ns = ticks_add(time_ns, trigger_cooldown_ns(trigger->spec));
    trigger->counts.fired++;
    return true;
}

static void describe_event(struct buffer *out, const struct event *event)
{
    const struct schema *schema = event->schema;
    buffer_printf(out, "%s:%s", schema->provider, schema->event);
    if (event->process && *event->process->name)
        buffer_printf(out, ", process = %s", event->process->name);
    if (event->has_duration)
        buffer_printf(out, ", duration = %s%s", duration_format(event->duration_ns).text,
                      has_timed_out(event) ? " (timed out)" : "");
    for (size_t i = 0; i < event->value_count && out->size < TRIGGER_CAUSE_BYTES; i++) {
        buffer_printf(out, ", %s = ", schema->fields[i].name);
        render_value(out, &schema->fields[i], event->values[i]);
    }
}

static void describe(struct buffer *out, const struct trigger_spec *spec, const struct match *match)
{
    if (spec->count)
        buffer_printf(out, "%s events within %s", count_format(spec->count).text,
                      duration_format(spec->within_ns).text);
    if (match->row)
        row_append_readable(out, match->table, match->row);
    if (spec->lasting_ns)
        buffer_printf(out, ", for %s", duration_format(spec->lasting_ns).text);
    buffer_append_text(out, spec->count ? "; the last was " : "");
    if (match->event)
        describe_event(out, match->event);
}

static bool on_match(struct trigger_condition *condition, const struct match *match)
{
    struct trigger *trigger = condition->owner;
    const struct triggers_options *options = &trigger->all->options;
    if (!is_armed(trigger, options->is_in_daemon ? match->time_ns : match->utc_ns))
        return false;
    struct buffer text = {0}, cause = {0};
    describe(&text, trigger->spec, match);
    utf8_append_printable(&cause, buffer_text(&text), text.failed ? 0 : text.size);
    if (cause.size >= TRIGGER_CAUSE_BYTES) {
        cause.size = utf8_cut(cause.data, cause.size, TRIGGER_CAUSE_BYTES - sizeof "...");
        buffer_append_text(&cause, "...");
    }
    options->fire(options->context,
                  &(struct firing){trigger->spec, match->time_ns, match->utc_ns, match->event,
                                   match->table, match->row, buffer_text(&cause)});
    buffer_release(&text);
    buffer_release(&cause);
    return true;
}

bool triggers_fire(struct triggers *triggers, const struct trigger_spec *trigger, int64_t time_ns,
                   int64_t utc_ns)
{
    bool fires = is_armed(&triggers->items[trigger - triggers->session->triggers], time_ns);
    if (fires)
        triggers->options.fire(triggers->options.context,
                               &(struct firing){trigger, time_ns, utc_ns, .cause = "request"});
    return fires;
}

/* ---- The conditions ---- */

static void destroy_conditions(struct triggers *triggers)
{
    FOR_EACH_CONDITION(each, triggers)
    {
        each->methods->destroy(each);
        triggers->items[at].condition = NULL;
    }
}

bool triggers_restart(struct triggers *triggers, bool rearms, struct error *err)
{
    destroy_conditions(triggers);
    for (struct trigger *item = triggers->items; item < triggers->items + triggers->count; item++) {
        const struct trigger_spec *spec = item->spec;
        if (rearms)
            item->armed_from_ns = INT64_MIN;
        if (!spec->when.text && !spec->span)
            continue;
        item->condition = (spec->query ? query_condition_create : event_condition_create)(
            spec, triggers->options.is_in_daemon, err);
        if (!item->condition)
            return false;
        item->condition->on_match = on_match;
        item->condition->owner = item;
    }
    return true;
}

struct triggers *triggers_create(const struct session_spec *session,
                                 const struct triggers_options *options, struct error *err)
{
    struct triggers *triggers =
        calloc(1, sizeof *triggers + session->trigger_count * sizeof triggers->items[0]);
    if (!triggers) {
        fail_no_memory(err);
        return NULL;
    }
    *triggers = (struct triggers){session, *options, session->trigger_count};
    for (size_t i = 0; i < triggers->count; i++)
        triggers->items[i] = (struct trigger){&session->triggers[i], triggers};
    if (triggers_restart(triggers, true, err))
        return triggers;
    triggers_destroy(triggers);
    return NULL;
}

void triggers_destroy(struct triggers *triggers)
{
    if (triggers)
        destroy_conditions(triggers);
    free(triggers);
}

bool triggers_add(struct triggers *triggers, const struct batch *batch, const struct event *events,
                  size_t count)
{
    const struct filter_context context = {batch, triggers->session->name};
    bool ok = true;
    FOR_EACH_CONDITION(each, triggers)
    {
        if (count)
            each->methods->add(each, &context, events, count);
        ok &= !each->has_failed;
        each->has_failed = false;
    }
    return ok;
}

void triggers_add_gap(struct triggers *triggers, const struct batch *batch)
{
    FOR_EACH_CONDITION(each, triggers)
    each->methods->add_gap(each, batch);
}

void triggers_advance(struct triggers *triggers, const struct timebase *timebase, int64_t ticks)
{
    FOR_EACH_CONDITION(each, triggers)
    if (ticks != INT64_MIN)
        each->methods->advance(each, timebase, ticks);
}

void triggers_finish(struct triggers *triggers)
{
    FOR_EACH_CONDITION(each, triggers)
    if (each->methods->finish)
        each->methods->finish(each);
}

struct trigger_counts triggers_counts(const struct triggers *triggers, size_t index)
{
    return triggers->items[index].counts;
}

/* ---- Warnings ---- */

void triggers_warn(const struct triggers *triggers, config_warning_taker *take, void *context)
{
    FOR_EACH_CONDITION(each, triggers)
    if (each->methods->warn)
        each->methods->warn(each, take, context);
}

static bool takes_cpu_for_a_share(const char *text)
{
    struct arena arena = {0};
    struct filter filter;
    struct error ignored;
    bool is_mistaken = false;
    for (const struct term *term = filter_parse(text, &arena, &filter, &ignored) ? filter.terms
                                                                                 : NULL;
         term; term = term->next)
        is_mistaken |= term->operand == OPERAND_CPU && term->relation >= RELATION_LESS &&
                       term->relation <= RELATION_AT_LEAST;
    arena_release(&arena);
    return is_mistaken;
}

static void warn_of_cpu_percent(const struct query_spec *query, config_warning_taker *take,
                                void *context)
{
    for (size_t i = 0; i < query->values.count; i++) {
        struct error warning;
        if (!ascii_equal(query->values.items[i].text, "cpu_percent"))
            continue;
        refuse_at(&warning, query->values.items[i].place,
                  "query '%s': cpu_percent needs the kernel group 'cswitch' or 'profile'",
                  query->name);
        take(context, warning.message);
    }
}

void triggers_warn_of_mistakes(const struct session_spec *session, config_warning_taker *take,
                               void *context)
{
    const struct trace_spec *trace = session->trace;
    if (trace && !trace->attach &&
        !(trace->groups & (GROUP_BIT(GROUP_CSWITCH) | GROUP_BIT(GROUP_PROFILE))))
        for (size_t i = 0; i < session->query_count; i++)
            warn_of_cpu_percent(&session->queries[i], take, context);
    for (size_t i = 0; i < session->trigger_count; i++) {
        const struct trigger_spec *spec = &session->triggers[i];
        struct error warning;
        if (!spec->when.text || !takes_cpu_for_a_share(spec->when.text))
            continue;
        refuse_at(&warning, spec->when.place,
                  "trigger '%s': cpu is the processor's number; for how busy a process is, use a "
                  "query with cpu_percent",
                  spec->name);
        take(context, warning.message);
    }
}
