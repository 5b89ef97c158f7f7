/* Parses the name and the operator of a comparison, and resolves field paths in a schema. */
#include "daemon/engine/filter/filter.h"

#include "proto/common/base/fold.h"
#include "proto/common/base/suggest.h"

static const struct field headers[] = {
    [OPERAND_PROVIDER] = {"provider", FIELD_TEXT, HINT_GUID}, /* a nameless provider has its GUID */
    [OPERAND_EVENT] = {"event", FIELD_TEXT},
    [OPERAND_GUID] = {"guid", FIELD_TEXT, HINT_GUID},
    [OPERAND_ID] = {"id", FIELD_UNSIGNED},
    [OPERAND_OPCODE] = {"opcode", FIELD_UNSIGNED},
    [OPERAND_VERSION] = {"version", FIELD_UNSIGNED},
    [OPERAND_LEVEL] = {"level", FIELD_UNSIGNED},
    [OPERAND_KEYWORDS] = {"keywords", FIELD_UNSIGNED},
    [OPERAND_PID] = {"pid", FIELD_UNSIGNED},
    [OPERAND_TID] = {"tid", FIELD_UNSIGNED},
    [OPERAND_CPU] = {"cpu", FIELD_UNSIGNED},
    [OPERAND_TICKS] = {"ticks", FIELD_SIGNED},
    [OPERAND_TRUNCATED] = {"truncated", FIELD_BOOLEAN},
    [OPERAND_PROCESS] = {"process", FIELD_TEXT},
    [OPERAND_PATH] = {"path", FIELD_TEXT},
    [OPERAND_MESSAGE] = {"message", FIELD_TEXT},
    [OPERAND_ACTIVITY] = {"activity", FIELD_TEXT, HINT_GUID},
    [OPERAND_START_KEY] = {"start_key", FIELD_UNSIGNED},
    [OPERAND_CONTAINER] = {"container", FIELD_TEXT},
    [OPERAND_TIME] = {"time", FIELD_SIGNED},
    [OPERAND_DURATION] = {"duration", FIELD_SIGNED},
    [OPERAND_DURATION_NS] = {"duration_ns", FIELD_SIGNED},
    [OPERAND_TIMED_OUT] = {"timed_out", FIELD_BOOLEAN},
    [OPERAND_MODULE] = {"module", FIELD_TEXT},
    [OPERAND_OLD_PROCESS] = {"old_process", FIELD_TEXT},
    [OPERAND_RELATED_ACTIVITY] = {"related_activity", FIELD_TEXT, HINT_GUID},
    [OPERAND_USER] = {"user", FIELD_TEXT},
    [OPERAND_RAW] = {"raw", FIELD_BYTES},
    [OPERAND_SURPLUS] = {"surplus", FIELD_BYTES},
    [OPERAND_FILE] = {"file", FIELD_TEXT},
    [OPERAND_HOST] = {"host", FIELD_TEXT},
    [OPERAND_SESSION] = {"session", FIELD_TEXT},
    [OPERAND_STATE] = {"state", FIELD_BOOLEAN},
    [OPERAND_STACK] = {"stack", FIELD_TEXT},
    [OPERAND_TEXT] = {"text", FIELD_TEXT},
    [OPERAND_ANYWHERE] = {"anywhere", FIELD_TEXT},
    [OPERAND_LABEL] = {"labels", FIELD_TEXT},
    [OPERAND_FIELD] = {"fields"},
};

enum operand { ONE_VALUE, VALUE_OR_LIST, LIST, NO_VALUE };

static const struct operator_name {
    const char *spelling;
    enum relation relation;
    enum operand operand;
    bool negates;
} operations[] = {
    {"==", RELATION_EQUAL},
    {"=", RELATION_EQUAL},
    {"!=", RELATION_EQUAL, ONE_VALUE, true},
    {"<>", RELATION_EQUAL, ONE_VALUE, true},
    {"<", RELATION_LESS},
    {"<=", RELATION_AT_MOST},
    {">", RELATION_GREATER},
    {">=", RELATION_AT_LEAST},
    {"in", RELATION_EQUAL, LIST},
    {"contains", RELATION_CONTAINS, VALUE_OR_LIST},
    {"startswith", RELATION_STARTS_WITH, VALUE_OR_LIST},
    {"endswith", RELATION_ENDS_WITH, VALUE_OR_LIST},
    {"hasany", RELATION_ANY_BIT},
    {"hasall", RELATION_ALL_BITS},
    {"exists", RELATION_EXISTS, NO_VALUE},
};

const struct field *operand_header(enum term_operand operand)
{
    return &headers[operand];
}

static bool parse_path(struct lexer *lexer, struct arena *arena, struct term *term)
{
    if (!lexer_is(lexer, "."))
        return fail_here(lexer, "expected a dot and a field's name, as in %s",
                         term->operand == OPERAND_LABEL ? "labels.Status" : "fields.TransferSize");
    while (lexer_is(lexer, ".")) {
        if (!lexer_advance(lexer))
            return false;
        if (lexer->token.kind != TOKEN_WORD && lexer->token.kind != TOKEN_TEXT)
            return fail_here(lexer,
                             "expected a field's name; quote an odd one: fields.\"2nd try\"");
        if (term->path_size == FIELD_PATH_MAX_PARTS)
            return fail_here(lexer, "structs nest at most %d deep", SCHEMA_MAX_DEPTH);
        const char *name = lexer_text(lexer, arena);
        if (!name)
            return fail_no_memory(lexer->err);
        term->path[term->path_size++] = name;
        if (!lexer_advance(lexer))
            return false;
    }
    return !lexer_is(lexer, "[") ||
           fail_here(lexer, "an array takes no index; it matches if any element does");
}

bool term_parse_name(struct lexer *lexer, struct arena *arena, struct term *term)
{
    if (lexer->token.kind != TOKEN_WORD)
        return fail_here(lexer, "expected a name, such as pid, process or fields.TransferSize");
    struct suggestion nearest = {.typed = lexer_text(lexer, arena)};
    if (!nearest.typed)
        return fail_no_memory(lexer->err);
    for (size_t i = 0; i < COUNT(headers); i++) {
        if (lexer_is(lexer, headers[i].name)) {
            term->operand = (enum term_operand)i;
            term->takes_duration = i == OPERAND_DURATION;
            return lexer_advance(lexer) && (i < OPERAND_LABEL || parse_path(lexer, arena, term));
        }
        suggestion_consider(&nearest, headers[i].name);
    }
    if (suggestion_is_close(&nearest))
        return fail_here(lexer, "unknown name; did you mean '%s', or the field fields.%.64s?",
                         nearest.best, nearest.typed);
    return fail_here(lexer, "unknown name; for a field of the event, write fields.%.64s",
                     nearest.typed);
}

static bool fail_without_operator(struct lexer *lexer, struct arena *arena)
{
    if (lexer_is(lexer, "&"))
        return fail_here(lexer, "to test bits, write 'hasany' or 'hasall' and the mask");
    struct suggestion nearest = {.typed = lexer_text(lexer, arena)};
    if (!nearest.typed)
        return fail_no_memory(lexer->err);
    for (size_t i = 0; i < COUNT(operations); i++)
        if (operations[i].spelling[0] >= 'a')
            suggestion_consider(&nearest, operations[i].spelling);
    if (lexer->token.kind == TOKEN_WORD && suggestion_is_close(&nearest))
        return fail_here(lexer, "unknown operator; did you mean '%s'?", nearest.best);
    return fail_here(lexer, "expected one of == != < <= > >= in contains startswith endswith "
                            "hasany hasall exists");
}

static bool check_header_type(struct lexer *lexer, const struct term *term)
{
    const struct field *header = &headers[term->operand];
    bool is_text = header->type >= FIELD_TEXT;
    if (term->operand == OPERAND_FIELD)
        return true;
    if (term->operand == OPERAND_ANYWHERE && term->relation != RELATION_CONTAINS)
        return fail_here(lexer, "write 'anywhere contains'");
    if (term->operand == OPERAND_TIME &&
        (relation_tests_bits(term->relation) || relation_searches(term->relation)))
        return fail_here(lexer, "compare a time with one of == != < <= > >=");
    if (is_text ? relation_tests_bits(term->relation) : relation_searches(term->relation))
        return fail_here(lexer, "%s is %s, which this operator does not take", header->name,
                         is_text ? "text" : "a number");
    return true;
}

/* A name that stands alone is short for `name == true`. */
static bool stands_alone(const struct lexer *lexer, const struct term *term)
{
    static const char *const followers[] = {"", ")", "and", "or", "&&", "||"};
    if (term->operand != OPERAND_FIELD && headers[term->operand].type != FIELD_BOOLEAN)
        return false;
    for (size_t i = 0; i < COUNT(followers); i++)
        if (lexer_is(lexer, followers[i]))
            return true;
    return false;
}

bool term_parse(struct lexer *lexer, struct arena *arena, struct term *term, bool *is_negated)
{
    *is_negated = lexer_is(lexer, "not");
    if (stands_alone(lexer, term))
        return term_compare_with_true(term, arena) || fail_no_memory(lexer->err);
    if (*is_negated && !lexer_advance(lexer))
        return false;

    const struct operator_name *operation = operations;
    while (!lexer_is(lexer, operation->spelling))
        if (++operation == operations + COUNT(operations))
            return fail_without_operator(lexer, arena);
    term->relation = operation->relation;
    *is_negated ^= operation->negates;
    if (!check_header_type(lexer, term) || !lexer_advance(lexer))
        return false;
    if (operation->operand == NO_VALUE)
        return true;

    bool is_list = lexer_is(lexer, "[") || lexer_is(lexer, "(");
    if (is_list && operation->operand == ONE_VALUE)
        return fail_here(lexer, "'%s' takes one value; for a list, write 'in' or 'not in'",
                         operation->spelling);
    if (!is_list && operation->operand == LIST)
        return fail_here(lexer, "'in' takes a list, such as [1, 2]");
    return term_parse_values(lexer, arena, term, is_list);
}

size_t term_render_cost(const struct term *term)
{
    bool renders = term->operand == OPERAND_MESSAGE || term->operand == OPERAND_STACK ||
                   term->operand == OPERAND_TEXT || term->operand == OPERAND_ANYWHERE ||
                   term->operand == OPERAND_LABEL;
    return renders ? 1 + term->texts.count : 0;
}

static const struct field *find_field(const struct field *fields, size_t count, const char *name)
{
    const struct field *other_case = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
        if (!other_case && fold_equal(fields[i].name, name))
            other_case = &fields[i];
    }
    return other_case;
}

bool term_look_up(const struct term *term, const struct schema *schema, struct lookup *lookup)
{
    *lookup = (struct lookup){0};
    const struct field *siblings = schema->fields;
    size_t count = schema->field_count;
    for (; lookup->depth < term->path_size; lookup->depth++) {
        const struct field *field = find_field(siblings, count, term->path[lookup->depth]);
        if (!field)
            return false;
        lookup->field = field;
        lookup->positions[lookup->depth] = (uint16_t)(field - siblings);
        lookup->array_parts |= field->is_array << lookup->depth;
        siblings = field->members;
        count = field->member_count;
    }
    return true;
}
