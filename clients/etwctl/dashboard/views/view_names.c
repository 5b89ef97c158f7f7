/* Lists the names with which the page completes a filter. */
#include "clients/etwctl/dashboard/views/views.h"
#include "daemon/engine/filter/filter.h"
#include "proto/event/render.h"

#define NAMES_MAX 8192 /* in each list */

struct name_lister {
    struct json *json;
    struct table seen;
    struct buffer name;
};

static void list(struct name_lister *lister, const char *name)
{
    uint64_t key = hash_bytes(name, strlen(name), 0);
    if (*name && lister->seen.count < NAMES_MAX && !table_get(&lister->seen, key) &&
        table_put(&lister->seen, key, lister))
        json_text(lister->json, NULL, name);
}

static void append_part(struct buffer *name, const char *part)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    bool is_plain = *part > '9' && !part[strspn(part, plain)];
    buffer_append_text(name, is_plain ? "." : ".\"");
    for (; *part; part++)
        buffer_append(name, *part == '"' ? "\"\"" : part, *part == '"' ? 2 : 1);
    buffer_append_text(name, is_plain ? "" : "\"");
}

/* The recursion follows a schema, so SCHEMA_MAX_DEPTH bounds it. */
static void list_members(struct name_lister *lister, const struct field *fields, size_t count,
                         bool needs_labels)
{
    for (size_t i = 0, size = lister->name.size; i < count; i++, lister->name.size = size) {
        append_part(&lister->name, fields[i].name);
        if (fields[i].type == FIELD_STRUCT)
            list_members(lister, fields[i].members, fields[i].member_count, needs_labels);
        else if (!needs_labels || field_has_labels(&fields[i]))
            list(lister, buffer_text(&lister->name));
    }
}

static void list_fields(void *context, const struct schema *schema)
{
    struct name_lister *lister = context;
    for (int needs_labels = 0; needs_labels < 2; needs_labels++) {
        buffer_clear(&lister->name);
        buffer_append_text(&lister->name, needs_labels ? "labels" : "fields");
        list_members(lister, schema->fields, schema->field_count, needs_labels);
    }
}

static void list_event(void *lister, const struct schema *schema)
{
    list(lister, schema->event);
}

static void list_provider(void *lister, const struct schema *schema)
{
    list(lister, schema->provider);
}

static void begin_list(struct name_lister *lister, const char *name)
{
    table_release(&lister->seen);
    json_open(lister->json, name, '[');
}

static void write_lists(struct name_lister *lister, const struct viewed_source *source)
{
    begin_list(lister, "names");
    for (enum term_operand operand = 0; operand < OPERAND_LABEL; operand++)
        list(lister, operand_header(operand)->name);
    event_store_visit_schemas(source->store, list_fields, lister);
    json_close(lister->json, ']');
    begin_list(lister, "event");
    event_store_visit_schemas(source->store, list_event, lister);
    json_close(lister->json, ']');
    begin_list(lister, "provider");
    event_store_visit_schemas(source->store, list_provider, lister);
    json_close(lister->json, ']');
    begin_list(lister, "process");
    for (size_t i = source->cpu.processes.count; i-- > 0;)
        list(lister, source->cpu.processes.all[i]->name);
    json_close(lister->json, ']');
}

bool view_names(struct view_request *view, struct error *err)
{
    (void)err;
    struct name_lister lister = {&view->json};
    view_open_answer(view);
    mutex_lock(&view->source->mutex);
    write_lists(&lister, view->source);
    mutex_unlock(&view->source->mutex);
    table_release(&lister.seen);
    buffer_release(&lister.name);
    return true;
}
