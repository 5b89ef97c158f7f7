/* The parser and syntax tree of filter expressions: comparisons, called terms, joined by `and`,
 * `or` and `not`. A parsed filter is immutable. */
#pragma once
#include "daemon/engine/filter/lexer.h"
#include "daemon/engine/filter/needle.h"
#include "daemon/engine/filter/number.h"
#include "proto/event/schema.h"

#define FILTER_MAX_BYTES 8192
#define FILTER_MAX_DEPTH 32 /* of parentheses and `not` */
#define FILTER_MAX_TERMS 128
#define FILTER_MAX_LIST 1024
#define FIELD_PATH_MAX_PARTS (SCHEMA_MAX_DEPTH + 1)

_Static_assert(FILTER_MAX_BYTES <= NEEDLE_MAX_BYTES, "any text in a filter can be a needle");

/* The left side of a comparison. */
enum term_operand {
    /* These are the same for all events of a schema. */
    OPERAND_PROVIDER,
    OPERAND_EVENT,
    OPERAND_GUID,
    OPERAND_ID,
    OPERAND_OPCODE,
    OPERAND_VERSION,
    OPERAND_LEVEL,
    OPERAND_KEYWORDS,
    /* These differ from event to event. */
    OPERAND_PID,
    OPERAND_TID,
    OPERAND_CPU,
    OPERAND_TICKS,
    OPERAND_TRUNCATED,
    OPERAND_PROCESS,
    OPERAND_PATH,
    OPERAND_MESSAGE,
    OPERAND_ACTIVITY,
    OPERAND_START_KEY,
    OPERAND_CONTAINER,
    OPERAND_TIME,
    OPERAND_DURATION,
    OPERAND_DURATION_NS, /* the same, as JSON prints it: a number with no unit */
    OPERAND_TIMED_OUT,
    OPERAND_MODULE,
    OPERAND_OLD_PROCESS,
    OPERAND_RELATED_ACTIVITY,
    OPERAND_USER,
    OPERAND_RAW,
    OPERAND_SURPLUS,
    OPERAND_FILE,
    OPERAND_HOST,
    OPERAND_SESSION,
    OPERAND_STATE,
    OPERAND_STACK,
    OPERAND_TEXT,
    OPERAND_ANYWHERE,
    /* These have a path. */
    OPERAND_LABEL,
    OPERAND_FIELD,
};

/* The name and type of a built-in operand, such as `pid`, described as a field. */
const struct field *operand_header(enum term_operand operand);

enum relation {
    RELATION_EQUAL, /* to any of the values, so `in` too */
    RELATION_LESS,
    RELATION_AT_MOST,
    RELATION_GREATER,
    RELATION_AT_LEAST,
    RELATION_CONTAINS,
    RELATION_STARTS_WITH,
    RELATION_ENDS_WITH,
    RELATION_ANY_BIT,
    RELATION_ALL_BITS,
    RELATION_EXISTS,
};

static inline bool relation_searches(enum relation relation)
{
    return relation >= RELATION_CONTAINS && relation <= RELATION_ENDS_WITH;
}

static inline bool relation_tests_bits(enum relation relation)
{
    return relation == RELATION_ANY_BIT || relation == RELATION_ALL_BITS;
}

struct needles {
    struct needle *items;
    size_t count;
};

/* One comparison. A field's type is not known until a schema is, so the values are kept in each
 * form that they can take. */
struct term {
    enum term_operand operand;
    const char *path[FIELD_PATH_MAX_PARTS]; /* a field's name, then those of members */
    size_t path_size;
    bool takes_duration; /* its values have a unit of time, and are kept in nanoseconds */
    enum relation relation;
    struct number *numbers; /* in ascending order */
    size_t number_count;
    struct needles texts;
    struct needles guids; /* the texts again, with GUIDs as events spell them */
    struct needles bytes; /* the texts that are pairs of hex digits */
    const struct term *next;
    const char **spellings; /* of `texts`, as typed; only for `event` and `provider` */
};

enum node_kind { NODE_TERM, NODE_NOT, NODE_AND, NODE_OR };

struct node {
    enum node_kind kind;
    const struct term *term;
    const struct node *left;
    const struct node *right; /* NODE_NOT has none */
};

struct filter {
    const char *text;
    const struct node *root;  /* NULL if the text is blank: every event passes */
    const struct term *terms; /* from left to right */
    size_t term_count;
    size_t render_cost; /* how often it may scan text that it has to render, for one event */
};

/* What the filter points to lives in `arena`. */
bool filter_parse(const char *text, struct arena *arena, struct filter *filter, struct error *err);

/* Reads the left side of each comparison, for a filter on something other than events. */
struct name_parser {
    bool (*parse)(struct name_parser *parser, struct lexer *lexer, struct arena *arena,
                  struct term *term);
};

bool filter_parse_with(const char *text, struct name_parser *names, struct arena *arena,
                       struct filter *filter, struct error *err);

/* Parses a name, such as `pid` or `fields.Size`, into the term's operand and path. */
bool term_parse_name(struct lexer *lexer, struct arena *arena, struct term *term);
/* Parses the rest of a comparison. `*is_negated` is set for `!=` and `not in`. */
bool term_parse(struct lexer *lexer, struct arena *arena, struct term *term, bool *is_negated);
/* Reads the value, or the list, of a term that has its operand and relation. */
bool term_parse_values(struct lexer *lexer, struct arena *arena, struct term *term, bool is_list);
/* Gives the term the one value `true`. False: out of memory. */
bool term_compare_with_true(struct term *term, struct arena *arena);

/* The values for a field of text or bytes. */
const struct needles *term_needles(const struct term *term, const struct field *field);
/* Whether the term has a value of the field's type, or for a label, whether the field has any. */
bool term_fits(const struct term *term, const struct field *field);

/* Its share of a filter's `render_cost`. */
size_t term_render_cost(const struct term *term);

/* The result of resolving a term's field path in a schema. */
struct lookup {
    size_t depth; /* the parts that were found */
    uint16_t positions[FIELD_PATH_MAX_PARTS];
    uint16_t array_parts;      /* a bit for each part that is an array */
    const struct field *field; /* of the last part found, or NULL */
};

/* True if the whole path exists. An exact match of a name is preferred to one that differs in
 * case. */
bool term_look_up(const struct term *term, const struct schema *schema, struct lookup *lookup);
