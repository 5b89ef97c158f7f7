/* Compiles a parsed filter for one schema into steps. Comparisons that the schema alone decides are
 * evaluated here, and produce no step. */
#include "daemon/engine/filter/program.h"
#include "daemon/engine/filter/text_tests.h"
#include "proto/common/base/buffer.h"

struct filter_compiler {
    const struct schema *schema;
    struct buffer *steps;
};

/* Turns a comparison of integers into one range check, unless it takes a set. */
static void choose_range(struct filter_step *step)
{
    const struct term *term = step->term;
    bool is_signed = step->field->type == FIELD_SIGNED;
    wide_int low = is_signed ? INT64_MIN : 0;
    wide_int high = is_signed ? (wide_int)INT64_MAX : (wide_int)UINT64_MAX;
    const struct number *number = term->numbers;
    if (term->relation == RELATION_EQUAL || term->relation == RELATION_AT_LEAST)
        low = MAX(low, number->ceiling);
    if (term->relation == RELATION_EQUAL || term->relation == RELATION_AT_MOST)
        high = MIN(high, number->floor);
    if (term->relation == RELATION_GREATER)
        low = MAX(low, number->floor + 1);
    if (term->relation == RELATION_LESS)
        high = MIN(high, number->ceiling - 1);

    step->method = METHOD_RANGE;
    step->low = (uint64_t)low;
    step->span = (uint64_t)(high - low);
    if (term->number_count > 1) {
        step->method = METHOD_SET;
    } else if (low > high) { /* an empty range: test an empty mask, which always fails */
        step->method = METHOD_ANY_BIT;
        step->low = 0;
    }
}

static void choose_method(struct filter_step *step)
{
    enum relation relation = step->term->relation;
    if (relation == RELATION_EXISTS) {
        step->method = METHOD_PRESENT;
    } else if (relation_tests_bits(relation)) {
        step->method = relation == RELATION_ANY_BIT ? METHOD_ANY_BIT : METHOD_ALL_BITS;
        step->low = (uint64_t)step->term->numbers->floor;
    } else if (step->operand == OPERAND_LABEL) {
        step->method = METHOD_TEXT;
    } else if (step->field->type == FIELD_REAL) {
        step->method = METHOD_REAL;
    } else if (step->field->type >= FIELD_TEXT) {
        step->method = METHOD_TEXT;
    } else {
        choose_range(step);
    }
}

/* False if no event of the schema has a value that the term can compare. */
static bool bind_operand(struct filter_step *step, const struct schema *schema)
{
    if (!step->term->path_size) {
        step->field = operand_header(step->operand);
        return step->operand != OPERAND_MESSAGE || schema->message;
    }
    struct lookup lookup;
    if (!term_look_up(step->term, schema, &lookup))
        return false;
    step->field = lookup.field;
    step->array_parts = lookup.array_parts;
    step->is_plain_field =
        step->operand == OPERAND_FIELD && lookup.depth == 1 && !lookup.array_parts;
    memcpy(step->positions, lookup.positions, sizeof step->positions);
    return term_fits(step->term, lookup.field);
}

static step_link compile_term(const struct filter_compiler *c, const struct term *term,
                              bool is_negated, step_link pass, step_link fail)
{
    struct filter_step step = {.term = term, .operand = (uint8_t)term->operand};
    step.next[OUTCOME_TRUE] = is_negated ? fail : pass;
    step.next[OUTCOME_FALSE] = is_negated ? pass : fail;
    step.next[OUTCOME_UNKNOWN] =
        term->relation == RELATION_EXISTS ? step.next[OUTCOME_FALSE] : fail;
    if (!bind_operand(&step, c->schema))
        return step.next[OUTCOME_UNKNOWN];
    choose_method(&step);
    if (term->operand == OPERAND_ANYWHERE && test_schema_names(&step, c->schema))
        return step.next[OUTCOME_TRUE];
    step.seeks_values = term->operand == OPERAND_ANYWHERE && may_be_in_values(&term->texts);
    if (term->operand < OPERAND_PID)
        return step.next[step_run(&step, &(struct event){.schema = c->schema}, NULL)];

    step_link link = (step_link)(c->steps->size / sizeof step);
    buffer_append(c->steps, &step, sizeof step);
    return link;
}

/* `not` is pushed down to the terms, by De Morgan's laws, so that an unknown outcome can always
 * count as failure. A term that the schema decides is constant-folded to a link, with no step. */
static step_link compile_node(const struct filter_compiler *c, const struct node *node,
                              bool is_negated, step_link pass, step_link fail)
{
    if (pass == fail)
        return pass;
    if (node->kind == NODE_TERM)
        return compile_term(c, node->term, is_negated, pass, fail);
    if (node->kind == NODE_NOT)
        return compile_node(c, node->left, !is_negated, pass, fail);
    step_link right = compile_node(c, node->right, is_negated, pass, fail);
    bool needs_both = (node->kind == NODE_AND) != is_negated;
    return compile_node(c, node->left, is_negated, needs_both ? right : pass,
                        needs_both ? fail : right);
}

step_link filter_compile(const struct filter *filter, const struct schema *schema,
                         struct buffer *steps, step_link otherwise)
{
    if (!filter->root)
        return LINK_ACCEPT;
    return compile_node(&(struct filter_compiler){schema, steps}, filter->root, false, LINK_ACCEPT,
                        otherwise);
}
