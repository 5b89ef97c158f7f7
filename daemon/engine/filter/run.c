/* Evaluates a compiled filter on an event. */
#include "daemon/engine/filter/program.h"

#include "daemon/engine/filter/pattern.h"
#include "daemon/engine/filter/text_tests.h"

#include <math.h>

static bool is_in_set(const struct filter_step *step, uint64_t bits)
{
    wide_int value = step->field->type == FIELD_SIGNED ? (wide_int)(int64_t)bits : (wide_int)bits;
    const struct number *numbers = step->term->numbers;
    for (size_t low = 0, high = step->term->number_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (numbers[middle].floor < value)
            low = middle + 1;
        else if (numbers[middle].ceiling > value)
            high = middle;
        else
            return true;
    }
    return false;
}

static inline enum outcome test_integer(const struct filter_step *step, uint64_t value)
{
    if (LIKELY(step->method == METHOD_RANGE))
        return value - step->low <= step->span;
    if (step->method == METHOD_ANY_BIT)
        return (value & step->low) != 0;
    if (step->method == METHOD_ALL_BITS)
        return (value & step->low) == step->low;
    return step->method == METHOD_PRESENT || is_in_set(step, value);
}

static enum outcome test_real(const struct filter_step *step, double value)
{
    if (isnan(value))
        return OUTCOME_UNKNOWN;
    for (size_t i = 0; i < step->term->number_count; i++) {
        const struct number *number = &step->term->numbers[i];
        double real = number->real;
        /* A 32-bit field that shows as 0.1 should equal 0.1. */
        if (step->field->width == sizeof(float) && number->floor != number->ceiling)
            real = (float)real;
        int order = value == real ? number->rounding : (value > real) - (value < real);
        if (order_satisfies(step->term->relation, order))
            return OUTCOME_TRUE;
    }
    return OUTCOME_FALSE;
}

static enum outcome test_name(const struct filter_step *step, const char *name)
{
    return name ? test_text(step, name, strlen(name)) : OUTCOME_UNKNOWN;
}

static enum outcome test_blob(const struct filter_step *step, const struct blob *blob)
{
    return blob ? test_text(step, blob->data, blob->size) : OUTCOME_UNKNOWN;
}

static inline enum outcome test_value(const struct filter_step *step, union value value)
{
    if (step->method == METHOD_TEXT)
        return test_text(step, value.blob->data, value.blob->size);
    return step->method == METHOD_REAL ? test_real(step, value.f) : test_integer(step, value.u);
}

static enum outcome test_part(const struct filter_step *step, size_t part, union value value);

/* `value` is that of one part of the path, or one element of it. */
static enum outcome test_element(const struct filter_step *step, size_t part, union value value)
{
    if (part + 1 == step->term->path_size)
        return step->operand == OPERAND_LABEL ? test_label(step, value) : test_value(step, value);
    size_t member = step->positions[part + 1];
    return member < value.list->count ? test_part(step, part + 1, value.list->items[member])
                                      : OUTCOME_UNKNOWN;
}

static enum outcome test_part(const struct filter_step *step, size_t part, union value value)
{
    bool is_array = step->array_parts >> part & 1;
    bool is_whole_array = step->method == METHOD_PRESENT && step->operand == OPERAND_FIELD &&
                          part + 1 == step->term->path_size;
    if (!is_array || is_whole_array)
        return test_element(step, part, value);
    enum outcome outcome = OUTCOME_FALSE;
    for (size_t i = 0; i < value.list->count && outcome != OUTCOME_TRUE; i++) {
        enum outcome one = test_element(step, part, value.list->items[i]);
        if (one != OUTCOME_FALSE)
            outcome = one;
    }
    return outcome;
}

static enum outcome test_guid(const struct filter_step *step, const struct guid *guid)
{
    char text[GUID_TEXT_BYTES];
    guid_format(guid, text);
    return test_name(step, text);
}

static enum outcome test_provider(const struct filter_step *step, const struct schema *schema)
{
    char spare[GUID_TEXT_BYTES];
    if (step->term->relation == RELATION_EQUAL && test_guid(step, &schema->guid))
        return OUTCOME_TRUE;
    return test_name(step, provider_match_name(schema, spare));
}

static inline enum outcome test_id(const struct filter_step *step, uint32_t id)
{
    return id == ID_UNKNOWN || id == ID_HIDDEN ? OUTCOME_UNKNOWN : test_integer(step, id);
}

static enum outcome test_process(const struct filter_step *step, const struct process *process)
{
    return process && *process->name ? test_name(step, process->name) : OUTCOME_UNKNOWN;
}

static enum outcome test_activity(const struct filter_step *step, const struct guid *activity)
{
    return guid_is_zero(activity) ? OUTCOME_UNKNOWN : test_guid(step, activity);
}

static enum outcome test_extra(const struct filter_step *step, const struct event_extras *extras)
{
    switch (step->operand) {
    case OPERAND_START_KEY:
        return extras->start_key ? test_integer(step, extras->start_key) : OUTCOME_UNKNOWN;
    case OPERAND_CONTAINER:
        return test_blob(step, extras->container);
    case OPERAND_USER:
        return test_blob(step, extras->user);
    case OPERAND_RAW:
        return test_blob(step, extras->raw);
    case OPERAND_SURPLUS:
        return test_blob(step, extras->surplus);
    case OPERAND_RELATED_ACTIVITY:
        return test_activity(step, &extras->related_activity);
    default:
        return test_activity(step, &extras->activity);
    }
}

/* The times of a list are ranges, which may overlap, so they cannot be searched as a set. */
static enum outcome test_time(const struct filter_step *step, int64_t utc_ns)
{
    if (step->method != METHOD_SET)
        return test_integer(step, (uint64_t)utc_ns);
    for (size_t i = 0; i < step->term->number_count; i++)
        if (step->term->numbers[i].ceiling <= utc_ns && utc_ns <= step->term->numbers[i].floor)
            return OUTCOME_TRUE;
    return OUTCOME_FALSE;
}

/* When and where the event was logged. */
static enum outcome test_context(const struct filter_step *step, const struct event *event,
                                 const struct filter_context *context)
{
    const struct batch *batch = context->batch;
    switch (step->operand) {
    case OPERAND_TIME:
        return test_time(step, timebase_utc_ns(&batch->timebase, event->ticks));
    case OPERAND_FILE: /* the redactor leaves the name in place, for the encoder to omit */
        return test_name(step, event->origin && !event->hides_paths ? event->origin->file : NULL);
    case OPERAND_HOST:
        return test_name(step, batch->host);
    case OPERAND_SESSION:
        return test_name(step, context->session);
    default:
        return test_integer(step, batch->is_state);
    }
}

static enum outcome test_header(const struct filter_step *step, const struct event *event,
                                const struct filter_context *context)
{
    const struct schema *schema = event->schema;
    switch (step->operand) {
    case OPERAND_PROVIDER:
        return test_provider(step, schema);
    case OPERAND_EVENT:
        return test_name(step, schema->event);
    case OPERAND_GUID:
        return test_guid(step, &schema->guid);
    case OPERAND_ID:
        return test_integer(step, schema->id);
    case OPERAND_OPCODE:
        return test_integer(step, schema->opcode);
    case OPERAND_VERSION:
        return test_integer(step, schema->version);
    case OPERAND_LEVEL:
        return schema->has_level ? test_integer(step, schema->level) : OUTCOME_UNKNOWN;
    case OPERAND_KEYWORDS:
        return schema->has_level ? test_integer(step, schema->keywords) : OUTCOME_UNKNOWN;
    case OPERAND_PID:
        return test_id(step, event->pid);
    case OPERAND_TID:
        return test_id(step, event->tid);
    case OPERAND_CPU:
        return test_integer(step, event->cpu);
    case OPERAND_TICKS:
        return test_integer(step, (uint64_t)event->ticks);
    case OPERAND_DURATION:
    case OPERAND_DURATION_NS:
        return event->has_duration ? test_integer(step, (uint64_t)event->duration_ns)
                                   : OUTCOME_UNKNOWN;
    case OPERAND_TIMED_OUT:
        return test_integer(step, has_timed_out(event));
    case OPERAND_MODULE:
        return test_name(step, event->module ? event->module->name : NULL);
    case OPERAND_TRUNCATED:
        return test_integer(step, event->truncated);
    case OPERAND_PROCESS:
        return test_process(step, event->process);
    case OPERAND_OLD_PROCESS:
        return test_process(step, event->other);
    case OPERAND_PATH:
        return test_blob(step, event->path);
    case OPERAND_MESSAGE:
        return test_message(step, event);
    case OPERAND_STACK:
        return test_stack(step, event->stack);
    case OPERAND_TEXT:
        return test_any_text(step, event);
    case OPERAND_ANYWHERE:
        return test_anywhere(step, event);
    case OPERAND_TIME:
    case OPERAND_FILE:
    case OPERAND_HOST:
    case OPERAND_SESSION:
    case OPERAND_STATE:
        return test_context(step, event, context);
    default:
        return event->extras ? test_extra(step, event->extras) : OUTCOME_UNKNOWN;
    }
}

enum outcome step_run(const struct filter_step *step, const struct event *event,
                      const struct filter_context *context)
{
    if (step->operand < OPERAND_LABEL)
        return test_header(step, event, context);
    if (UNLIKELY(step->positions[0] >= event->value_count))
        return OUTCOME_UNKNOWN;
    union value value = event->values[step->positions[0]];
    return LIKELY(step->is_plain_field) ? test_value(step, value) : test_part(step, 0, value);
}

static inline bool passes_from(const struct filter_program *program, step_link link,
                               const struct event *event, const struct filter_context *context)
{
    do {
        const struct filter_step *step = &program->steps[link];
        link = step->next[step_run(step, event, context)];
    } while (link >= 0);
    return link == LINK_ACCEPT;
}

bool filter_program_run(const struct filter_program *program, const struct event *event,
                        const struct filter_context *context)
{
    return passes_from(program, program->first, event, context);
}
