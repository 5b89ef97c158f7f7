#include "daemon/server/access/grant.h"

#include "config/trace.h"

#include "proto/common/base/utf.h"
#include "proto/common/base/wildcard.h"
#include "proto/common/os/log.h"

static bool find_in_sessions(const struct config *config, const char *name, struct guid *guid)
{
    for (size_t s = 0; s < config->session_count; s++) {
        const struct trace_spec *trace = config->sessions[s].trace;
        for (size_t i = 0; trace && i < trace->provider_count; i++) {
            const struct provider_spec *provider = &trace->providers[i];
            if (provider->has_guid && provider->name && ascii_equal(provider->name, name)) {
                *guid = provider->guid;
                return true;
            }
        }
    }
    return false;
}

struct rule_compiler {
    const struct config *config;
    const struct policy_lookups *lookups;
    struct arena *arena;
    struct error *err;
};

/* Any process can claim a provider's name, so a rule means the GUID that goes with it. */
static struct guid find_provider(const struct rule_compiler *c, const char *name, bool is_starred,
                                 struct granted_events *events)
{
    struct guid derived = provider_guid_of_name(name);
    struct guid guid;
    events->name = name;
    if (is_starred)
        return derived;
    if (find_in_sessions(c->config, name, &guid)) {
        if (!guid_equal(&guid, &derived))
            events->name = NULL; /* with an explicit `guid`, the name is only a label */
        return guid;
    }
    if (c->lookups->provider && c->lookups->provider(c->lookups->context, name, &guid))
        return guid;
    events->is_guessed = c->lookups->provider != NULL; /* an offline check cannot tell */
    return derived;
}

static bool compile_events(const struct rule_compiler *c, const char *text,
                           struct granted_events *events)
{
    struct pattern *pattern = &events->pattern;
    if (!pattern_parse(text, c->arena, pattern, c->err))
        return false;
    if (pattern->kind != PROVIDER_NAME)
        return true;
    bool is_starred = pattern->provider[0] == '*';
    const char *name = pattern->provider + is_starred;
    if (strchr(name, '*'))
        return fail(c->err, STATUS_INVALID_ARGUMENT,
                    "'%s': a rule matches its provider by GUID, so the name cannot hold a '*'",
                    text);
    struct guid guid = find_provider(c, name, is_starred, events);
    char guid_text[GUID_TEXT_BYTES];
    guid_format(&guid, guid_text);
    struct buffer pinned = {0};
    buffer_printf(&pinned, "%s:%s", guid_text, pattern->event);
    bool ok = pinned.failed ? fail_no_memory(c->err)
                            : pattern_parse(buffer_text(&pinned), c->arena, pattern, c->err);
    buffer_release(&pinned);
    return ok;
}

static bool add_events(const struct rule_compiler *c, const struct placed_text *entry,
                       struct grant *grant, struct granted_events *events)
{
    if (!compile_events(c, entry->text, events) ||
        !selection_add(grant->selection, events->pattern.text, grant->rule->where.text, c->err))
        return fail_within(c->err, "events"), fail_at(c->err, entry->place);
    if (events->is_guessed)
        log_write(LOG_WARNING, "%s:%u:%u: events: " GUESSED_PROVIDER_FORMAT, entry->place.file,
                  (unsigned)entry->place.line, (unsigned)entry->place.column, events->name,
                  events->name);
    return true;
}

static bool where_is_valid(const struct access_rule *rule, struct error *err)
{
    struct selection *trial = selection_create();
    bool ok = trial ? selection_add(trial, "*", rule->where.text, err) : fail_no_memory(err);
    selection_destroy(trial);
    return ok || (fail_within(err, "where"), fail_at(err, rule->where.place));
}

bool grant_compile(struct grant *grant, const struct config *config, const struct access_rule *rule,
                   const struct policy_lookups *lookups, struct arena *arena, struct error *err)
{
    size_t count = MAX(rule->events.count, 1);
    struct granted_events *events = arena_array(arena, count, sizeof *events);
    *grant = (struct grant){rule, events, count, selection_create()};
    if (!events || !grant->selection)
        return fail_no_memory(err);
    if (rule->where.text && !where_is_valid(rule, err))
        return false;
    struct rule_compiler compiler = {config, lookups, arena, err};
    struct placed_text all = {"*", rule->place};
    for (size_t i = 0; i < count; i++)
        if (!add_events(&compiler, rule->events.count ? &rule->events.items[i] : &all, grant,
                        &events[i]))
            return false;

    return true;
}

bool rule_shows_every_event(const struct access_rule *rule)
{
    return !scope_is_narrow(rule->scope) && !rule->events.count && !rule->where.text &&
           rule->shows_stacks;
}

bool rule_shows_everything(const struct access_rule *rule)
{
    return rule_shows_every_event(rule) && !rule->limits_fields && rule->shows_kernel_addresses;
}

bool rule_shows_field(const struct access_rule *rule, const char *name, bool is_kernel)
{
    if (is_kernel && ((rule->scope == SCOPE_SELF && kernel_field_is_parent(name)) ||
                      (!rule->shows_kernel_addresses && kernel_field_is_page_table(name))))
        return false;
    for (size_t i = 0; i < rule->fields.count; i++)
        if (wildcard_match(rule->fields.items[i].text, name))
            return true;
    return !rule->limits_fields;
}

bool rule_shows_derived(const struct access_rule *rule, const char *name)
{
    for (size_t i = 0; i < rule->fields.count; i++)
        if (strcmp(rule->fields.items[i].text, name) == 0)
            return true;
    return !rule->limits_fields;
}

bool rule_shows_related(const struct access_rule *rule)
{
    return !rule->limits_fields && !rule->events.count && !rule->where.text;
}
