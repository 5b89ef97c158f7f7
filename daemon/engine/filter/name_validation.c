#include "daemon/engine/filter/name_validation.h"

#include "proto/common/base/fold.h"
#include "proto/common/base/suggest.h"
#include "proto/common/base/utf.h"

#include <stdio.h>

#define NEAREST_MAX_BYTES 160
#define MAX_CHECKED_VALUES 16 /* of one filter */
/* Edit distance is slow, and any process can create schemas. The search stops after comparing this
 * many pairs of characters, and keeps the nearest name so far. */
#define NEAREST_MAX_WORK (4 * 1024 * 1024)

struct nearest {
    size_t distance;
    char name[NEAREST_MAX_BYTES]; /* "" until there is one */
};

struct field_validation {
    size_t depth;         /* the most parts of the path that any schema had */
    enum field_type type; /* set once the whole path has been found */
    bool was_comparable;
    struct nearest nearest; /* to the first part that was not found */
};

/* A name that the filter compares `event` or `provider` with. */
struct value_validation {
    const char *typed;
    bool is_provider, was_seen;
    struct nearest nearest;
};

struct name_validation {
    const struct pattern *pattern;
    const struct filter *filter;
    size_t work;
    struct value_validation *values;
    size_t value_count;
    bool has_matched;
    bool has_seen_provider;
    struct nearest nearest;           /* to the pattern */
    struct field_validation fields[]; /* one for each term */
};

/* Returns how many there are. `values` may be NULL. */
static size_t list_values(const struct filter *filter, struct value_validation *values)
{
    size_t count = 0;
    for (const struct term *term = filter->terms; term; term = term->next) {
        bool is_checked = term->spellings && term->relation == RELATION_EQUAL;
        for (size_t i = 0; is_checked && i < term->texts.count && count < MAX_CHECKED_VALUES;
             i++, count++)
            if (values)
                values[count] = (struct value_validation){term->spellings[i],
                                                          term->operand == OPERAND_PROVIDER};
    }
    return count;
}

struct name_validation *name_validation_create(struct arena *arena, const struct pattern *pattern,
                                               const struct filter *filter)
{
    struct name_validation *validation = arena_array(
        arena, 1, sizeof *validation + filter->term_count * sizeof validation->fields[0]);
    if (!validation)
        return NULL;
    *validation =
        (struct name_validation){pattern, filter, .value_count = list_values(filter, NULL)};
    if (validation->value_count &&
        !(validation->values =
              arena_array(arena, validation->value_count, sizeof *validation->values)))
        return NULL;
    list_values(filter, validation->values);
    return validation;
}

/* Keeps `offer` if `name` is the nearest yet to `typed`. */
static void consider(struct name_validation *validation, struct nearest *nearest, const char *typed,
                     const char *name, const char *offer)
{
    if (validation->work > NEAREST_MAX_WORK || strlen(offer) >= sizeof nearest->name)
        return;
    validation->work += (strlen(typed) + 1) * (strlen(name) + 1);
    struct suggestion one = {.typed = typed};
    suggestion_consider(&one, name);
    /* Treat a prefix or an operation as a near match: `Process` or `Start` suggests
     * Process/Start. TraceLogging leaves the opcode out, so `Request/Start` suggests Request. */
    const char *slash = strrchr(name, '/');
    if (ascii_starts_with(name, typed) || (slash && ascii_equal(slash + 1, typed)) ||
        (ascii_starts_with(typed, name) && typed[strlen(name)] == '/'))
        one.distance = MIN(one.distance, 1);
    if (!*nearest->name || one.distance < nearest->distance) {
        nearest->distance = one.distance;
        strcpy(nearest->name, offer); /* NOLINT(*.strcpy): its size was checked above */
    }
}

/* Looks for the nearest event of the pattern's provider, or for the nearest provider until that
 * provider has been seen. */
static void note_unmatched(struct name_validation *validation, const struct schema *schema)
{
    const struct pattern *pattern = validation->pattern;
    char spare[GUID_TEXT_BYTES];
    const char *provider = provider_match_name(schema, spare);
    char offer[NEAREST_MAX_BYTES + 1];
    if (pattern_matches_provider(pattern, schema)) {
        if (!validation->has_seen_provider)
            validation->nearest = (struct nearest){0};
        validation->has_seen_provider = true;
        bool is_bare = pattern->kind == PROVIDER_ANY;
        snprintf(offer, sizeof offer, "%s%s%s", is_bare ? "" : provider, is_bare ? "" : ":",
                 schema->event);
        consider(validation, &validation->nearest, pattern->event, schema->event, offer);
        const char *operation = strrchr(schema->event, '/');
        if (operation && ascii_starts_with(pattern->event, "*/"))
            consider(validation, &validation->nearest, pattern->event + 1, operation, offer);
        if (is_bare) { /* perhaps a provider was meant */
            snprintf(offer, sizeof offer, "%s:*", provider);
            consider(validation, &validation->nearest, pattern->event, provider, offer);
        }
    } else if (!validation->has_seen_provider && pattern->kind == PROVIDER_NAME) {
        snprintf(offer, sizeof offer, "%s:%s", provider, pattern->event);
        consider(validation, &validation->nearest, pattern->provider, provider, offer);
    }
}

static void note_field(struct name_validation *validation, struct field_validation *seen,
                       const struct term *term, const struct schema *schema)
{
    struct lookup lookup;
    bool is_found = term_look_up(term, schema, &lookup);
    if (lookup.depth < seen->depth)
        return;
    if (lookup.depth > seen->depth)
        *seen = (struct field_validation){.depth = lookup.depth};
    if (is_found) {
        seen->type = lookup.field->type;
        seen->was_comparable = term_fits(term, lookup.field);
        return;
    }
    const struct field *siblings = lookup.field ? lookup.field->members : schema->fields;
    size_t count = lookup.field ? lookup.field->member_count : schema->field_count;
    for (size_t i = 0; i < count; i++)
        consider(validation, &seen->nearest, term->path[lookup.depth], siblings[i].name,
                 siblings[i].name);
}

static void note_value(struct name_validation *validation, struct value_validation *value,
                       const struct schema *schema)
{
    char spare[GUID_TEXT_BYTES];
    const char *name = value->is_provider ? provider_match_name(schema, spare) : schema->event;
    struct guid guid;
    value->was_seen =
        fold_equal(value->typed, name) ||
        (value->is_provider && guid_parse(value->typed, strlen(value->typed), &guid) &&
         guid_equal(&guid, &schema->guid));
    consider(validation, &value->nearest, value->typed, name, name);
}

void name_validation_note(struct name_validation *validation, const struct schema *schema,
                          bool pattern_matched)
{
    for (size_t i = 0; i < validation->value_count; i++)
        if (!validation->values[i].was_seen)
            note_value(validation, &validation->values[i], schema);
    if (!pattern_matched) {
        if (!validation->has_matched)
            note_unmatched(validation, schema);
        return;
    }
    if (!validation->has_matched)
        validation->work = 0;
    validation->has_matched = true;
    struct field_validation *seen = validation->fields;
    for (const struct term *term = validation->filter->terms; term; term = term->next, seen++)
        if (term->path_size && !seen->was_comparable)
            note_field(validation, seen, term, schema);
}

static void append_path(struct buffer *out, const struct term *term, size_t parts)
{
    buffer_append_text(out, operand_header(term->operand)->name);
    for (size_t i = 0; i < parts; i++)
        buffer_printf(out, ".%s", term->path[i]);
}

static const char *describe_type(enum field_type type)
{
    switch (type) {
    case FIELD_REAL:
        return "a real number";
    case FIELD_TEXT:
        return "text";
    case FIELD_BYTES:
        return "bytes, which are written as hex digits in quotes";
    case FIELD_STRUCT:
        return "a struct, whose members follow a dot";
    default:
        return "an integer";
    }
}

static void describe_field(struct buffer *out, const struct name_validation *validation,
                           const struct term *term, const struct field_validation *seen)
{
    if (seen->depth == term->path_size && term->operand == OPERAND_LABEL) {
        append_path(out, term, term->path_size);
        buffer_append_text(out, " never exists: the values of that field have no names");
        return;
    }
    if (seen->depth == term->path_size) {
        append_path(out, term, term->path_size);
        buffer_printf(out, " is %s, so the filter's comparison never holds",
                      describe_type(seen->type));
        return;
    }
    if (strcmp(validation->pattern->text, "*") == 0)
        buffer_append_text(out, "no event has ");
    else
        buffer_printf(out, "no event that matches '%s' has ", validation->pattern->text);
    append_path(out, term, term->path_size);
    if (*seen->nearest.name) {
        buffer_append_text(out, "; the nearest is ");
        append_path(out, term, seen->depth);
        buffer_printf(out, ".%s", seen->nearest.name);
    }
}

/* Appends nothing if all is well. */
static void describe_problem(struct buffer *out, const struct name_validation *validation)
{
    if (!validation->has_matched) {
        if (validation->pattern->kind == PROVIDER_ANY &&
            strcmp(validation->pattern->event, "*") == 0)
            return; /* no spelling is at fault: there were no events */
        buffer_printf(out, "no event matches '%s'", validation->pattern->text);
        if (*validation->nearest.name)
            buffer_printf(out, "; the nearest is '%s'", validation->nearest.name);
        return;
    }
    const struct field_validation *seen = validation->fields;
    for (const struct term *term = validation->filter->terms; term && !out->size;
         term = term->next, seen++)
        if (term->path_size && !seen->was_comparable)
            describe_field(out, validation, term, seen);
}

/* Fails unless `problem` is empty, and frees it. */
static bool report_problem(struct buffer problem, struct error *err)
{
    struct buffer printable = {0}; /* the names come from whoever wrote the events */
    bool ok = !problem.size && !problem.failed;
    if (!ok) {
        utf8_append_printable(&printable, buffer_text(&problem), problem.size);
        error_set(err, STATUS_INVALID_ARGUMENT, "%s", buffer_text(&printable));
    }
    if (problem.failed || printable.failed)
        fail_no_memory(err);
    buffer_release(&problem);
    buffer_release(&printable);
    return ok;
}

bool name_validation_check(const struct name_validation *validation, struct error *err)
{
    struct buffer problem = {0};
    describe_problem(&problem, validation);
    return report_problem(problem, err);
}

bool name_validation_check_values(const struct name_validation *validation, struct error *err)
{
    struct buffer problem = {0};
    for (size_t i = 0; i < validation->value_count && !problem.size; i++) {
        const struct value_validation *value = &validation->values[i];
        if (value->was_seen)
            continue;
        buffer_printf(&problem, "no %s is called '%s'", value->is_provider ? "provider" : "event",
                      value->typed);
        if (*value->nearest.name)
            buffer_printf(&problem, "; the nearest is '%s'", value->nearest.name);
    }
    return report_problem(problem, err);
}

bool name_validation_has_match(const struct name_validation *validation)
{
    return validation->has_matched;
}
