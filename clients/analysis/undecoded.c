#include "clients/analysis/undecoded.h"

#include "daemon/engine/export/display.h"

static void note_provider(struct undecoded *undecoded, const char *provider)
{
    char name[REPORT_NAME_BYTES];
    copy_cut(name, sizeof name, provider);
    for (size_t i = 0; i < undecoded->provider_count; i++)
        if (strcmp(undecoded->providers[i], name) == 0)
            return;
    if (undecoded->provider_count < UNDECODED_MAX_PROVIDERS)
        memcpy(undecoded->providers[undecoded->provider_count++], name, sizeof name);
    else
        undecoded->has_more_providers = true;
}

void undecoded_add(struct undecoded *undecoded, const struct event_span *span,
                   struct time_window window)
{
    for (const struct event *event = span->events; event < span->events + span->count; event++) {
        const struct schema *schema = event->schema;
        if (LIKELY(schema->is_decoded && !event->truncated) ||
            !time_window_holds(window, timebase_utc_ns(&span->batch->timebase, event->ticks)))
            continue;
        if (schema->is_decoded) {
            undecoded->truncated++;
        } else if (schema->is_kernel) {
            undecoded->of_kernel++;
        } else {
            undecoded->without_schema++;
            if (!undecoded->has_more_providers)
                note_provider(undecoded, schema->provider);
        }
    }
}

void undecoded_describe_unknown(struct buffer *out, const struct undecoded *undecoded)
{
    bool is_one = undecoded->without_schema == 1;
    if (!undecoded->without_schema)
        return;
    buffer_printf(out, "%s event%s not decoded, since no schema describes %s from ",
                  count_format(undecoded->without_schema).text, is_one ? " is" : "s are",
                  is_one ? "it; it comes" : "them; they come");
    for (size_t i = 0; i < undecoded->provider_count; i++)
        buffer_printf(out, "%s%s", i ? ", " : "", undecoded->providers[i]);
    buffer_append_text(out, undecoded->has_more_providers ? " and other providers" : "");
}

void undecoded_describe_rest(struct buffer *out, const struct undecoded *undecoded)
{
    if (undecoded->of_kernel)
        buffer_printf(out, "%s of the kernel's events %s not decoded, since etwd lacks %s layout",
                      count_format(undecoded->of_kernel).text,
                      undecoded->of_kernel == 1 ? "is" : "are",
                      undecoded->of_kernel == 1 ? "its" : "their");
    if (undecoded->truncated)
        buffer_printf(out, "%s%s event%s shorter than %s schema says, so some fields are absent",
                      undecoded->of_kernel ? "; " : "", count_format(undecoded->truncated).text,
                      undecoded->truncated == 1 ? " is" : "s are",
                      undecoded->truncated == 1 ? "its" : "their");
}
