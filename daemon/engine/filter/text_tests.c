#include "daemon/engine/filter/text_tests.h"

#include "proto/common/base/utf.h"
#include "proto/event/render.h"

static bool text_satisfies(enum relation relation, const struct needle *needle, const char *text,
                           size_t size)
{
    switch (relation) {
    case RELATION_EQUAL:
        return size == needle->size && needle_is_at(needle, text, size, 0);
    case RELATION_CONTAINS:
        return needle_is_within(needle, text, size);
    case RELATION_STARTS_WITH:
        return size >= needle->size && needle_is_at(needle, text, size, 0);
    case RELATION_ENDS_WITH:
        return size >= needle->size && needle_is_at(needle, text, size, size - needle->size);
    default:
        return order_satisfies(relation, needle_order(needle, text, size));
    }
}

enum outcome test_text(const struct filter_step *step, const char *text, size_t size)
{
    const struct needles *needles = term_needles(step->term, step->field);
    for (size_t i = 0; i < needles->count; i++)
        if (text_satisfies(step->term->relation, &needles->items[i], text, size))
            return OUTCOME_TRUE;
    return step->method == METHOD_PRESENT;
}

/* Tests what has been rendered, and frees it. */
static enum outcome test_rendered(const struct filter_step *step, struct buffer *text, bool exists)
{
    enum outcome outcome =
        exists && !text->failed ? test_text(step, text->data, text->size) : OUTCOME_UNKNOWN;
    buffer_release(text);
    return outcome;
}

enum outcome test_message(const struct filter_step *step, const struct event *event)
{
    struct buffer message = {0};
    return test_rendered(step, &message, render_message(&message, event));
}

enum outcome test_label(const struct filter_step *step, union value value)
{
    struct buffer label = {0};
    return test_rendered(step, &label, render_label(&label, step->field, value));
}

enum outcome test_stack(const struct filter_step *step, const struct stack *stack)
{
    if (!stack || step->method == METHOD_PRESENT)
        return stack ? OUTCOME_TRUE : OUTCOME_UNKNOWN;
    struct buffer frame = {0};
    enum outcome outcome = OUTCOME_FALSE;
    for (size_t i = 0; i < stack->depth && outcome == OUTCOME_FALSE; i++) {
        buffer_clear(&frame);
        render_frame(&frame, &stack->frames[i]);
        outcome = frame.failed ? OUTCOME_UNKNOWN : test_text(step, frame.data, frame.size);
    }
    buffer_release(&frame);
    return outcome;
}

/* ---- Any text of an event ---- */

/* Each function below returns true once a text has matched. */
struct text_search {
    const struct filter_step *step;
    struct buffer scratch;
    bool is_unsure; /* some text could not be compared */
};

static bool search_scratch(struct text_search *search)
{
    struct buffer *text = &search->scratch;
    search->is_unsure |= text->failed;
    bool matches = !text->failed && test_text(search->step, text->data, text->size);
    buffer_clear(text);
    return matches;
}

/* Bytes may hold UTF-8, or UTF-16 that starts at an even or an odd offset. Nothing says where such
 * a text starts or ends, so only `contains` can be decided. */
static bool search_bytes(struct text_search *search, const struct blob *bytes)
{
    if (!bytes || !bytes->size)
        return false;
    if (search->step->term->relation != RELATION_CONTAINS) {
        search->is_unsure = true;
        return false;
    }
    if (test_text(search->step, bytes->data, bytes->size))
        return true;
    for (size_t start = 0; start < 2; start++) {
        size_t units = (bytes->size - start) / 2;
        char *text = buffer_reserve(&search->scratch, units * UTF8_MAX_GROWTH + 1);
        if (text)
            search->scratch.size = utf8_from_utf16(text, bytes->data + start, units);
        if (search_scratch(search))
            return true;
    }
    return false;
}

static bool search_fields(struct text_search *search, const struct field *fields,
                          const union value *values, size_t count);

/* The recursion follows a schema, so SCHEMA_MAX_DEPTH bounds it. */
static bool search_element(struct text_search *search, const struct field *field, union value value)
{
    if (field->type == FIELD_TEXT)
        return test_text(search->step, value.blob->data, value.blob->size);
    if (field->type == FIELD_BYTES)
        return search_bytes(search, value.blob);
    if (field->type == FIELD_STRUCT)
        return search_fields(search, field->members, value.list->items,
                             MIN(value.list->count, field->member_count));
    return render_label(&search->scratch, field, value) && search_scratch(search);
}

static bool search_fields(struct text_search *search, const struct field *fields,
                          const union value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct field *field = &fields[i];
        if (field->type < FIELD_TEXT && !field_has_labels(field))
            continue;
        const union value *elements = field->is_array ? values[i].list->items : &values[i];
        for (size_t e = 0; e < (field->is_array ? values[i].list->count : 1); e++)
            if (search_element(search, field, elements[e]))
                return true;
    }
    return false;
}

enum outcome test_any_text(const struct filter_step *step, const struct event *event)
{
    struct text_search search = {step};
    const struct event_extras *extras = event->extras;
    bool matches =
        search_fields(&search, event->schema->fields, event->values, event->value_count) ||
        (event->path && test_text(step, event->path->data, event->path->size)) ||
        (extras &&
         (search_bytes(&search, extras->raw) || search_bytes(&search, extras->surplus))) ||
        (render_message(&search.scratch, event) && search_scratch(&search));
    buffer_release(&search.scratch);
    return matches ? OUTCOME_TRUE : search.is_unsure ? OUTCOME_UNKNOWN : OUTCOME_FALSE;
}

/* ---- Anywhere in an event ---- */

static bool is_in_name(const struct filter_step *step, const char *name)
{
    return test_text(step, name, strlen(name)) == OUTCOME_TRUE;
}

/* This recursion and the next follow a schema, so SCHEMA_MAX_DEPTH bounds them. */
static bool is_in_field_names(const struct filter_step *step, const struct field *fields,
                              size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_in_name(step, fields[i].name) ||
            (fields[i].type == FIELD_STRUCT &&
             is_in_field_names(step, fields[i].members, fields[i].member_count)))
            return true;
    return false;
}

bool test_schema_names(const struct filter_step *step, const struct schema *schema)
{
    return is_in_name(step, schema->provider) || is_in_name(step, schema->event) ||
           is_in_field_names(step, schema->fields, schema->field_count);
}

bool may_be_in_values(const struct needles *needles)
{
    for (size_t i = 0; i < needles->count; i++) {
        const struct needle *needle = &needles->items[i];
        static const char of_numbers[] = "0123456789abcdefx.+-", words[] = "true false nan -inf";
        size_t size = 0;
        while (size < needle->size && strchr(of_numbers, needle->bytes[size]))
            size++;
        if (size == needle->size || memchr(needle->bytes, '=', needle->size) ||
            needle_is_within(needle, words, sizeof words - 1))
            return true;
    }
    return false;
}

static void begin_pair(struct buffer *out, const struct field *field)
{
    buffer_clear(out);
    buffer_append_text(out, field->name);
    buffer_append_char(out, '=');
}

/* Searches each field as Name=value, and as Name=label. */
static bool search_pairs(struct text_search *search, const struct field *fields,
                         const union value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct field element = fields[i];
        element.is_array = false;
        const union value *items = fields[i].is_array ? values[i].list->items : &values[i];
        for (size_t e = 0; e < (fields[i].is_array ? values[i].list->count : 1); e++) {
            if (element.type == FIELD_STRUCT) {
                if (search_pairs(search, element.members, items[e].list->items,
                                 MIN(items[e].list->count, element.member_count)))
                    return true;
                continue;
            }
            begin_pair(&search->scratch, &element);
            render_value(&search->scratch, &element, items[e]);
            if (search_scratch(search))
                return true;
            if (!field_has_labels(&element))
                continue;
            begin_pair(&search->scratch, &element);
            if (render_label(&search->scratch, &element, items[e]) && search_scratch(search))
                return true;
        }
    }
    return false;
}

enum outcome test_anywhere(const struct filter_step *step, const struct event *event)
{
    struct text_search search = {step};
    bool matches = (event->process && is_in_name(step, event->process->name)) ||
                   (event->module && is_in_name(step, event->module->name)) ||
                   (step->seeks_values && search_pairs(&search, event->schema->fields,
                                                       event->values, event->value_count));
    buffer_release(&search.scratch);
    enum outcome outcome = matches ? OUTCOME_TRUE : test_any_text(step, event);
    return outcome == OUTCOME_FALSE && search.is_unsure ? OUTCOME_UNKNOWN : outcome;
}
