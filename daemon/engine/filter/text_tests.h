/* A filter's comparisons of text: with one string, and with the texts that must be rendered or
 * gathered from an event first. Any thread. */
#pragma once
#include "daemon/engine/filter/program.h"

/* `order` is negative if the event's value is the smaller. */
static inline bool order_satisfies(enum relation relation, int order)
{
    switch (relation) {
    case RELATION_LESS:
        return order < 0;
    case RELATION_AT_MOST:
        return order <= 0;
    case RELATION_GREATER:
        return order > 0;
    case RELATION_AT_LEAST:
        return order >= 0;
    default:
        return order == 0;
    }
}

/* Compares text, or bytes if the step's field is of bytes. */
enum outcome test_text(const struct filter_step *step, const char *text, size_t size);

/* Each of these is unknown if the event has no such text, or memory runs out. */
enum outcome test_message(const struct filter_step *step, const struct event *event);
enum outcome test_label(const struct filter_step *step,
                        union value value); /* of the step's field */
enum outcome test_stack(const struct filter_step *step, const struct stack *stack); /* any frame */

/* The operand `text`: true if any text of the event is. */
enum outcome test_any_text(const struct filter_step *step, const struct event *event);

/* The operand `anywhere` has two parts: the names of the provider, the event and the fields, which
 * a schema decides, and the rest. */
bool test_schema_names(const struct filter_step *step, const struct schema *schema);
enum outcome test_anywhere(const struct filter_step *step, const struct event *event);
/* False if rendering an event's numbers cannot help to find any of them. */
bool may_be_in_values(const struct needles *needles);
