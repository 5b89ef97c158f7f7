/* `etwctl providers`: finds providers, kernel groups, events and fields by a word. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/calls.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/grid.h"
#include "clients/symbols/pdb/pdb_wpp.h"
#include "daemon/engine/search/provider_search.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/this_machine.h"

#define GROUPS_IN_A_ROW 4

static void begin_section(struct buffer *out)
{
    buffer_append_text(out, out->size ? "\n" : "");
}

static void list_providers(struct buffer *out, const Etwd__V1__ProvidersReply *reply, bool colour)
{
    struct grid grid = {"lll", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"GUID", "SOURCE", "PROVIDER"});
    for (size_t i = 0; i < reply->n_providers; i++) {
        grid_add(&grid, STYLE_PLAIN, "%s", reply->providers[i]->guid);
        grid_add(&grid, STYLE_PLAIN, "%s", reply->providers[i]->source);
        grid_add(&grid, STYLE_BOLD, "%s", reply->providers[i]->name);
    }
    grid_finish(&grid, out);
    if (reply->omitted)
        buffer_printf(out, "and %u more; give part of a name\n", (unsigned)reply->omitted);
}

static void list_keywords(struct buffer *out, const Etwd__V1__ProviderInfo *provider, bool colour)
{
    struct grid grid = {"rl", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"MASK", "KEYWORD"});
    for (size_t i = 0; i < provider->n_keywords; i++) {
        grid_add(&grid, STYLE_PLAIN, "%s", provider->keywords[i]->mask);
        grid_add(&grid, STYLE_BOLD, "%s", provider->keywords[i]->name);
    }
    begin_section(out);
    grid_finish(&grid, out);
}

static const char *join(struct buffer *text, char *const *names, size_t count)
{
    buffer_clear(text);
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%s%s", i ? ", " : "", names[i]);
    return buffer_text(text);
}

static void list_events(struct buffer *out, const Etwd__V1__ProviderInfo *provider, bool colour)
{
    struct grid grid = {"rrrrll", .colour = colour};
    struct buffer fields = {0};
    grid_add_heading(&grid,
                     (const char *[]){"ID", "VERSION", "LEVEL", "KEYWORDS", "EVENT", "FIELDS"});
    for (size_t i = 0; i < provider->n_events; i++) {
        const Etwd__V1__ProviderInfo__Event *event = provider->events[i];
        grid_add(&grid, STYLE_PLAIN, "%u", (unsigned)event->id);
        grid_add(&grid, STYLE_PLAIN, "%u", (unsigned)event->version);
        grid_add(&grid, STYLE_PLAIN, "%u", (unsigned)event->level);
        grid_add(&grid, STYLE_PLAIN, "%s", event->keywords);
        grid_add(&grid, STYLE_BOLD, "%s", event->name);
        grid_add(&grid, STYLE_PLAIN, "%s", join(&fields, event->fields, event->n_fields));
        out->failed |= fields.failed;
    }
    buffer_release(&fields);
    begin_section(out);
    grid_finish(&grid, out);
    if (provider->omitted_events)
        buffer_printf(out, "and %u more events\n", (unsigned)provider->omitted_events);
}

static void list_groups(struct buffer *out, const Etwd__V1__ProvidersReply *reply, bool colour)
{
    struct grid grid = {"llll", .colour = colour};
    grid_add_heading(&grid, (const char *[]){"KERNEL GROUPS", "", "", ""});
    for (size_t i = 0; i < reply->n_kernel_groups || i % GROUPS_IN_A_ROW; i++)
        grid_add(&grid, STYLE_PLAIN, "%s",
                 i < reply->n_kernel_groups ? reply->kernel_groups[i] : "");
    begin_section(out);
    grid_finish(&grid, out);
}

static void list_matches(struct buffer *out, const Etwd__V1__ProvidersReply *reply, bool colour)
{
    struct grid grid = {"ll", .colour = colour};
    struct buffer fields = {0};
    grid_add_heading(&grid, (const char *[]){"MATCHING EVENTS", "MATCHING FIELDS"});
    for (size_t i = 0; i < reply->n_events; i++) {
        const Etwd__V1__EventMatch *match = reply->events[i];
        grid_add(&grid, STYLE_BOLD, "%s:%s", match->provider, match->event);
        grid_add(&grid, STYLE_PLAIN, "%s", join(&fields, match->fields, match->n_fields));
        out->failed |= fields.failed;
    }
    buffer_release(&fields);
    begin_section(out);
    grid_finish(&grid, out);
    if (reply->omitted_events)
        buffer_printf(out, "and %u more; give a longer word\n", (unsigned)reply->omitted_events);
}

static void append_yaml(struct buffer *out, const char *yaml)
{
    buffer_append_text(out, "\n# To collect it, add this to the configuration:\n");
    for (size_t size; *yaml; yaml += size + (yaml[size] != '\0')) {
        size = strcspn(yaml, "\n");
        utf8_append_printable(out, yaml, size);
        buffer_append_char(out, '\n');
    }
}

static void describe(struct buffer *out, const ProtobufCMessage *message)
{
    const Etwd__V1__ProvidersReply *reply = (const Etwd__V1__ProvidersReply *)message;
    bool colour = console_has_colour(STANDARD_OUTPUT);
    if (reply->n_providers)
        list_providers(out, reply, colour);
    if (reply->n_providers && reply->providers[0]->n_keywords)
        list_keywords(out, reply->providers[0], colour);
    if (reply->n_providers && reply->providers[0]->n_events)
        list_events(out, reply->providers[0], colour);
    if (reply->n_kernel_groups)
        list_groups(out, reply, colour);
    if (reply->n_events)
        list_matches(out, reply, colour);
    if (reply->unsearched_providers)
        buffer_printf(out,
                      "%sThe events of %u installed providers were not searched. To search them "
                      "all, add --schemas C:\\Windows\\System32.\n",
                      out->size ? "\n" : "", (unsigned)reply->unsearched_providers);
    if (*reply->yaml)
        append_yaml(out, reply->yaml);
    if (!reply->n_providers && !reply->n_kernel_groups && !reply->n_events)
        buffer_printf(out, "Nothing matches. %s\n",
                      this_machine().os == OS_LINUX
                          ? "On Linux etwd traces only the groups of `etwctl providers kernel`."
                          : "A TraceLogging or EventSource provider is never listed: give its name "
                            "as \"*Name\".");
}

static struct schema_registry *load_schemas(const struct arguments *arguments, struct error *err)
{
    struct schema_registry *registry =
        schema_registry_with_pdbs(schema_registry_create(), pdb_wpp_read);
    struct words paths;
    bool ok = (registry || fail_no_memory(err)) &&
              argument_words(arguments, &schemas_option, &paths, err);
    for (size_t i = 0; ok && i < paths.count; i++)
        ok = schema_registry_add_path(registry, paths.items[i], err);
    struct buffer warning = {0};
    if (ok && schema_registry_take_warning(registry, &warning))
        console_warn(buffer_text(&warning));
    buffer_release(&warning);
    if (ok)
        return registry;
    schema_registry_drop(registry);
    return NULL;
}

/* Adds what etwctl itself knows to the daemon's reply, which may be NULL. */
static bool search_here(const struct arguments *arguments, const char *text,
                        const Etwd__V1__ProvidersReply *from_daemon, struct error *err)
{
    struct schema_registry *registry = load_schemas(arguments, err);
    struct search_scope scope = {registry, from_daemon};
    if (from_daemon) {
        scope.groups = (const char *const *)from_daemon->kernel_groups;
        scope.group_count = from_daemon->n_kernel_groups;
    }
    Etwd__V1__ProvidersReply reply;
    bool ok = registry && provider_search(text, &scope, arguments->arena, &reply, err) &&
              reply_print(arguments, &reply.base, describe, err);
    schema_registry_drop(registry);
    return ok;
}

static bool providers(const struct arguments *arguments, struct error *err)
{
    Etwd__V1__ProvidersRequest request = ETWD__V1__PROVIDERS_REQUEST__INIT;
    if (arguments->operands.count)
        request.text = (char *)arguments->operands.items[0];
    if (!provider_search_check(request.text, err))
        return false;
    ProtobufCMessage *reply = call_daemon(arguments, "Providers", &request.base, err);
    bool has_schemas = argument_given(arguments, &schemas_option);
    if (!reply) {
        if (argument_given(arguments, &socket_option) ||
            (err->status != STATUS_UNAVAILABLE && !has_schemas))
            return false;
        error_prefix(err, "kernel groups and installed providers are left out");
        console_warn(err->message);
    }
    bool ok = reply && !has_schemas
                  ? reply_print(arguments, reply, describe, err)
                  : search_here(arguments, request.text, (Etwd__V1__ProvidersReply *)reply, err);
    if (reply)
        protobuf_c_message_free_unpacked(reply, NULL);
    return ok;
}

const struct command providers_command = {
    .name = "providers",
    .operands = "[TEXT]",
    .max_operands = 1,
    .summary = "Find providers, kernel groups, events and fields by a word",
    .details = "TEXT is part of a name, or the start of a GUID. For a single or exact match it "
               "shows the keywords, the events and a configuration to copy. 'kernel' lists every "
               "kernel group, and \"*Name\" gives the GUID of a TraceLogging provider. Without a "
               "daemon it searches only --schemas and what is built into etwd.",
    .example = "etwctl providers dns-client",
    .options = {&schemas_option, &report_format_option, &socket_option},
    .run = providers,
};
