/* The compiled form of filters for one schema: a graph of steps, each of which makes one comparison
 * and links to the next step for each outcome. The links implement `and`, `or` and `not`. */
#pragma once
#include "daemon/engine/filter/filter.h"
#include "daemon/engine/filter/predicate.h"
#include "proto/common/base/buffer.h"

/* A step's index, or one of the two final results below. */
typedef int16_t step_link;
#define LINK_REJECT ((step_link) - 1)
#define LINK_ACCEPT ((step_link) - 2)

/* A comparison with an absent value is neither true nor false, and so is its negation. */
enum outcome { OUTCOME_FALSE, OUTCOME_TRUE, OUTCOME_UNKNOWN };

enum step_method {
    METHOD_RANGE,   /* an integer is from `low` to `low + span`, wrapping round */
    METHOD_SET,     /* an integer is one of the term's numbers */
    METHOD_ANY_BIT, /* of the mask `low` */
    METHOD_ALL_BITS,
    METHOD_REAL,
    METHOD_TEXT,
    METHOD_PRESENT,
};

struct filter_step {
    uint64_t low;
    uint64_t span;
    const struct term *term;
    const struct field *field; /* or the header, as a field */
    uint16_t positions[FIELD_PATH_MAX_PARTS];
    uint16_t array_parts;
    step_link next[OUTCOME_UNKNOWN + 1];
    uint8_t operand; /* a copy of the term's, to save a pointer lookup */
    uint8_t method;
    bool is_plain_field; /* in no struct, and no array */
    bool seeks_values;   /* for `anywhere`: a needle may be in a number, or in Name=value */
};

struct filter_program {
    step_link first;
    struct filter_step steps[];
};

/* Appends the filter's steps to `steps`, and returns the link to the first. An event that passes
 * is accepted, and any other goes on to `otherwise`. */
step_link filter_compile(const struct filter *filter, const struct schema *schema,
                         struct buffer *steps, step_link otherwise);

/* If the operand is the same for all events of a schema, only `event->schema` need be set, and
 * `context` may be NULL. */
enum outcome step_run(const struct filter_step *step, const struct event *event,
                      const struct filter_context *context);
