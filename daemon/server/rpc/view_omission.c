#include "daemon/server/rpc/view_omission.h"

#include "daemon/engine/files/selection_omission.h"
#include "proto/common/base/wildcard.h"
#include "proto/common/os/path.h"

#define MAX_DESCRIBED_RULES 4
#define MAX_DESCRIBED_NAMES 8

static void append_list(struct buffer *out, const struct text_list *list)
{
    for (size_t i = 0; i < MIN(list->count, MAX_DESCRIBED_NAMES); i++)
        buffer_printf(out, "%s%s", i ? ", " : "", list->items[i].text);
    if (list->count > MAX_DESCRIBED_NAMES)
        buffer_printf(out, " and %zu more", list->count - MAX_DESCRIBED_NAMES);
}

static void describe_events(struct buffer *out, const struct access_rule *rule)
{
    bool has_all = !scope_is_narrow(rule->scope) && !rule->events.count && !rule->where.text;
    buffer_append_text(out, has_all ? "every event" : "only the events");
    if (scope_is_narrow(rule->scope))
        buffer_append_text(out, rule->scope == SCOPE_SELF ? " of the process that subscribed"
                                                          : " of the subscriber's own user");
    buffer_append_text(out, rule->events.count ? " that match " : "");
    append_list(out, &rule->events);
    if (rule->where.text)
        buffer_printf(out, " where %s", rule->where.text);
}

static void describe_parts(struct buffer *out, const struct access_rule *rule)
{
    if (rule->limits_fields) {
        buffer_append_text(out, rule->fields.count ? ", with no fields but " : ", with no fields");
        append_list(out, &rule->fields);
    }
    if (!rule->shows_stacks || !rule->shows_kernel_addresses)
        buffer_printf(out, ", without %s%s%s", rule->shows_stacks ? "" : "stacks",
                      rule->shows_stacks || rule->shows_kernel_addresses ? "" : " or ",
                      rule->shows_kernel_addresses ? "" : "kernel addresses");
}

static void describe_place(struct buffer *out, const struct access_rule *rule)
{
    buffer_printf(out, " (the rule at %s:%u", path_name(rule->place.file),
                  (unsigned)rule->place.line);
    if (scope_is_narrow(rule->scope))
        buffer_printf(out, ", scope: %s", scope_name(rule->scope));
    buffer_printf(out, "%s%s%s)", rule->events.count ? ", events" : "",
                  rule->where.text ? ", where" : "", rule->limits_fields ? ", fields" : "");
}

void view_describe(struct buffer *out, const struct view *view)
{
    for (size_t i = 0; i < MIN(view->grant_count, MAX_DESCRIBED_RULES); i++) {
        const struct access_rule *rule = view->grants[i]->rule;
        buffer_append_text(out, i ? "; and " : "");
        describe_events(out, rule);
        describe_parts(out, rule);
        describe_place(out, rule);
    }
    if (view->grant_count > MAX_DESCRIBED_RULES)
        buffer_printf(out, "; and what %zu more rules show",
                      view->grant_count - MAX_DESCRIBED_RULES);
}

static bool may_show(const struct grant *grant, enum category category)
{
    const char *names[CATEGORY_MAX_PATTERNS];
    size_t count = category_patterns((int)category, names);
    for (size_t i = 0; i < grant->event_count; i++)
        for (size_t n = 0; n < count; n++)
            if (wildcard_match(grant->events[i].pattern.event, strchr(names[n], ':') + 1))
                return true;
    return false;
}

/* A rule is applied to each side of a switch, so one that goes by process shows whole slices. */
static unsigned omits_of(const struct view *view, enum category category, unsigned if_thinned)
{
    unsigned omits = 0;
    for (size_t i = 0; i < view->grant_count; i++) {
        const struct grant *grant = view->grants[i];
        if (!may_show(grant, category))
            continue;
        if (!scope_is_narrow(grant->rule->scope) && !grant->rule->where.text) {
            if (!grant->rule->events.count)
                return 0;
        } else {
            omits |= selection_goes_by_process(grant->selection) ? OMITS_PROCESSES | OMITS_EDGES
                                                                 : if_thinned;
        }
    }
    return omits;
}

unsigned view_omits(const struct view *view)
{
    return OMITS_EVENTS | omits_of(view, CATEGORY_SWITCH, OMITS_SWITCHES) |
           omits_of(view, CATEGORY_SAMPLE, OMITS_SAMPLES);
}
