#include "daemon/engine/query/names.h"

#include "daemon/engine/export/digits.h"

#include <math.h>

#define NO_DATUM ((struct datum){DATUM_NONE})

bool filter_name_parse(struct lexer *lexer, struct arena *arena, struct filter_name *name)
{
    struct token first = lexer->token;
    if (!term_parse_name(lexer, arena, &name->term))
        return false;
    if (name->term.operand == OPERAND_TEXT)
        return fail_at_token(lexer, &first, "text can only be searched; try message, or a field");
    if (name->term.operand == OPERAND_ANYWHERE)
        return fail_at_token(lexer, &first, "anywhere can only be searched; name a field");
    size_t size = (size_t)(lexer->token.start - first.start);
    while (size > first.size && (uint8_t)first.start[size - 1] <= ' ')
        size--;
    return (name->text = arena_copy(arena, first.start, size)) || fail_no_memory(lexer->err);
}

bool group_name_parse(struct lexer *lexer, struct arena *arena, struct filter_name *name)
{
    if (!lexer_is(lexer, FUNCTION_NAME))
        return filter_name_parse(lexer, arena, name);
    *name = (struct filter_name){FUNCTION_NAME, {OPERAND_MODULE}, .is_function = true};
    return lexer_advance(lexer);
}

bool filter_name_equal(const struct filter_name *a, const struct filter_name *b)
{
    bool is_equal = a->term.operand == b->term.operand && a->term.path_size == b->term.path_size &&
                    a->is_function == b->is_function;
    for (size_t i = 0; is_equal && i < a->term.path_size; i++)
        is_equal = strcmp(a->term.path[i], b->term.path[i]) == 0;
    return is_equal;
}

struct bound_name filter_name_bind(const struct filter_name *name, const struct schema *schema)
{
    struct bound_name bound = {&name->term};
    if (!name->term.path_size)
        bound.field = operand_header(name->term.operand);
    else if (term_look_up(&name->term, schema, &bound.lookup))
        bound.field = bound.lookup.field;
    return bound;
}

static struct datum of_number(enum datum_type type, uint64_t number, bool exists)
{
    return (struct datum){exists ? type : DATUM_NONE, {number}};
}

static struct datum of_signed(int64_t number, bool exists)
{
    return of_number(number < 0 ? DATUM_NEGATIVE : DATUM_UNSIGNED, (uint64_t)number, exists);
}

static struct datum of_text(const char *text)
{
    return text && *text ? (struct datum){DATUM_TEXT, .text = text, strlen(text)} : NO_DATUM;
}

static struct datum of_blob(const struct blob *blob)
{
    return blob ? (struct datum){DATUM_TEXT, .text = blob->data, blob->size} : NO_DATUM;
}

static struct datum of_scratch(struct buffer *scratch, bool exists)
{
    return exists ? (struct datum){DATUM_TEXT, .text = buffer_text(scratch),
                                   scratch->failed ? 0 : scratch->size}
                  : NO_DATUM;
}

static struct datum of_bytes(const struct blob *bytes, struct buffer *scratch)
{
    if (bytes)
        append_hex_bytes(scratch, bytes->data, bytes->size);
    return of_scratch(scratch, bytes);
}

static struct datum of_guid(const struct guid *guid, struct buffer *scratch)
{
    char text[GUID_TEXT_BYTES];
    guid_format(guid, text);
    buffer_append_text(scratch, text);
    return of_scratch(scratch, !guid_is_zero(guid));
}

static struct datum of_stack(const struct stack *stack, struct buffer *scratch)
{
    for (size_t i = 0; stack && i < stack->depth; i++) {
        buffer_append_text(scratch, i ? ";" : "");
        render_frame(scratch, &stack->frames[i]);
    }
    return of_scratch(scratch, stack);
}

static struct datum of_field(const struct field *field, union value value, struct buffer *scratch)
{
    if (field->is_array || field->type >= FIELD_BYTES) {
        render_value(scratch, field, value);
        return of_scratch(scratch, true);
    }
    if (field->type == FIELD_TEXT)
        return of_blob(value.blob);
    if (field->type == FIELD_REAL) /* adding 0 turns -0 into 0 */
        return (struct datum){field->width == sizeof(float) ? DATUM_FLOAT : DATUM_REAL,
                              {.f = isnan(value.f) ? NAN : value.f + 0.0}};
    if (field->type == FIELD_BOOLEAN)
        return of_number(DATUM_BOOLEAN, value.u, true);
    if (field_is_hex(field))
        return of_number(DATUM_HEX,
                         field->type == FIELD_SIGNED ? integer_bits(field, value) : value.u, true);
    return field->type == FIELD_SIGNED ? of_signed(value.i, true)
                                       : of_number(DATUM_UNSIGNED, value.u, true);
}

/* A member of an array's elements has no single value. */
static struct datum read_field(const struct bound_name *name, const struct event *event,
                               struct buffer *scratch)
{
    const struct lookup *lookup = &name->lookup;
    if (!name->field || !has_field(event, lookup->positions[0]))
        return NO_DATUM;
    union value value = event->values[lookup->positions[0]];
    for (size_t part = 1; part < lookup->depth; part++) {
        if (lookup->array_parts >> (part - 1) & 1 || lookup->positions[part] >= value.list->count)
            return NO_DATUM;
        value = value.list->items[lookup->positions[part]];
    }
    if (name->term->operand == OPERAND_FIELD)
        return of_field(name->field, value, scratch);
    return of_scratch(scratch, field_is_integer(name->field) && field_has_labels(name->field) &&
                                   render_label(scratch, name->field, value));
}

static struct datum read_extra(enum term_operand operand, const struct event_extras *extras,
                               struct buffer *scratch)
{
    switch (operand) {
    case OPERAND_START_KEY:
        return of_number(DATUM_HEX, extras->start_key, extras->start_key);
    case OPERAND_CONTAINER:
        return of_blob(extras->container);
    case OPERAND_USER:
        return of_blob(extras->user);
    case OPERAND_RAW:
        return of_bytes(extras->raw, scratch);
    case OPERAND_SURPLUS:
        return of_bytes(extras->surplus, scratch);
    case OPERAND_RELATED_ACTIVITY:
        return of_guid(&extras->related_activity, scratch);
    default:
        return of_guid(&extras->activity, scratch);
    }
}

static struct datum read_schema(enum term_operand operand, const struct schema *schema,
                                struct buffer *scratch)
{
    switch (operand) {
    case OPERAND_PROVIDER:
        return of_text(schema->provider);
    case OPERAND_EVENT:
        return of_text(schema->event);
    case OPERAND_GUID:
        return of_guid(&schema->guid, scratch);
    case OPERAND_ID:
        return of_number(DATUM_UNSIGNED, schema->id, true);
    case OPERAND_OPCODE:
        return of_number(DATUM_UNSIGNED, schema->opcode, true);
    case OPERAND_VERSION:
        return of_number(DATUM_UNSIGNED, schema->version, true);
    case OPERAND_LEVEL:
        return of_number(DATUM_UNSIGNED, schema->level, schema->has_level);
    default:
        return of_number(DATUM_HEX, schema->keywords, schema->has_level);
    }
}

struct datum bound_name_read(const struct bound_name *name, const struct event *event,
                             const struct filter_context *context, struct buffer *scratch)
{
    enum term_operand operand = name->term->operand;
    buffer_clear(scratch);
    switch (operand) {
    case OPERAND_FIELD:
    case OPERAND_LABEL:
        return read_field(name, event, scratch);
    case OPERAND_PID:
        return of_number(DATUM_UNSIGNED, event->pid, event->pid < ID_HIDDEN);
    case OPERAND_TID:
        return of_number(DATUM_UNSIGNED, event->tid, event->tid < ID_HIDDEN);
    case OPERAND_CPU:
        return of_number(DATUM_UNSIGNED, event->cpu,
                         !event->origin || !event->origin->lacks_processors);
    case OPERAND_TICKS:
        return of_signed(event->ticks, true);
    case OPERAND_TIME:
        return of_signed(timebase_utc_ns(&context->batch->timebase, event->ticks), true);
    case OPERAND_DURATION:
    case OPERAND_DURATION_NS:
        return of_signed(event->duration_ns, event->has_duration);
    case OPERAND_TIMED_OUT:
        return of_number(DATUM_BOOLEAN, (uint64_t)has_timed_out(event), true);
    case OPERAND_TRUNCATED:
        return of_number(DATUM_BOOLEAN, event->truncated, true);
    case OPERAND_STATE:
        return of_number(DATUM_BOOLEAN, context->batch->is_state, true);
    case OPERAND_PROCESS:
        return of_text(event->process ? event->process->name : NULL);
    case OPERAND_OLD_PROCESS:
        return of_text(event->other ? event->other->name : NULL);
    case OPERAND_PATH:
        return of_blob(event->path);
    case OPERAND_MODULE:
        return of_text(event->module ? event->module->name : NULL);
    case OPERAND_MESSAGE:
        return of_scratch(scratch, render_message(scratch, event));
    case OPERAND_STACK:
        return of_stack(event->stack, scratch);
    case OPERAND_FILE: /* the redactor leaves the name in place */
        return of_text(event->origin && !event->hides_paths ? event->origin->file : NULL);
    case OPERAND_HOST:
        return of_text(context->batch->host);
    case OPERAND_SESSION:
        return of_text(context->session);
    default:
        if (operand < OPERAND_PID)
            return read_schema(operand, event->schema, scratch);
        return event->extras ? read_extra(operand, event->extras, scratch) : NO_DATUM;
    }
}

/* Each value is its type, and then eight bytes or text with a NUL after it. So a NUL within a text
 * becomes U+FFFD. */
void key_append(struct buffer *key, const struct datum *datum)
{
    buffer_append_char(key, (char)datum->type);
    if (datum->type < DATUM_TEXT)
        buffer_append(key, &datum->number, sizeof datum->number);
    if (datum->type != DATUM_TEXT)
        return;
    const char *text = datum->text, *end = text + datum->size;
    for (const char *nul; (nul = memchr(text, '\0', (size_t)(end - text))); text = nul + 1) {
        buffer_append(key, text, (size_t)(nul - text));
        append_literal(key, "\xEF\xBF\xBD");
    }
    buffer_append(key, text, (size_t)(end - text));
    buffer_append_char(key, '\0');
}

struct datum key_next(const char **key)
{
    struct datum datum = {(enum datum_type) * (*key)++};
    if (datum.type < DATUM_TEXT) {
        memcpy(&datum.number, *key, sizeof datum.number);
        *key += sizeof datum.number;
    } else if (datum.type == DATUM_TEXT) {
        datum.text = *key;
        datum.size = strlen(*key);
        *key += datum.size + 1;
    }
    return datum;
}
