#include "daemon/server/access/view.h"

#include "proto/common/base/utf.h"
#include "proto/common/base/wildcard.h"

#include <stdlib.h>

bool view_create(struct policy *policy, const struct identity *identity,
                 const struct viewer *viewer, const char *session, enum right right,
                 struct view **view, struct error *err)
{
    *view = NULL;
    if (identity->is_administrator)
        return true;
    struct view draft = {.holders = 1, .viewer = *viewer};
    const struct grant *grant;
    for (size_t at = 0; (grant = policy_next_grant(policy, identity, session, &at, NULL));) {
        if (!(grant->rule->rights & right))
            continue;
        if (rule_shows_everything(grant->rule))
            return true;
        if (draft.grant_count == VIEW_MAX_GRANTS)
            return fail(err, STATUS_RESOURCE_EXHAUSTED,
                        "more than %d access rules apply to you on this session", VIEW_MAX_GRANTS);
        draft.grants[draft.grant_count++] = grant;
    }

    size_t user_size = strlen(viewer->user) + 1;
    *view = malloc(sizeof draft + user_size);
    if (!*view)
        return fail_no_memory(err);
    **view = draft;
    (*view)->policy = policy_hold(policy);
    (*view)->viewer.user = memcpy((*view)->user, viewer->user, user_size);
    return true;
}

struct view *view_hold(struct view *view)
{
    if (view)
        atomic_fetch_add(&view->holders, 1);
    return view;
}

void view_drop(struct view *view)
{
    if (!view || atomic_fetch_sub(&view->holders, 1) > 1)
        return;
    policy_drop(view->policy);
    free(view);
}

bool view_shows_every_event(const struct view *view)
{
    for (size_t i = 0; view && i < view->grant_count; i++)
        if (rule_shows_every_event(view->grants[i]->rule))
            return true;
    return !view;
}

static bool means_the_same_people(enum scope scope, const struct viewer *a, const struct viewer *b)
{
    if (scope == SCOPE_SELF &&
        (a->pid != b->pid || a->started_ns != b->started_ns || a->connected_ns != b->connected_ns))
        return false;
    return !scope_is_narrow(scope) || strcmp(a->user, b->user) == 0;
}

static bool covers_events(const struct grant *wide, const struct pattern *narrow)
{
    for (size_t i = 0; i < wide->event_count; i++) {
        const struct pattern *pattern = &wide->events[i].pattern;
        bool covers_provider =
            pattern->kind == PROVIDER_ANY ||
            (pattern->kind == narrow->kind &&
             (pattern->kind == PROVIDER_KERNEL || guid_equal(&pattern->guid, &narrow->guid)));
        if (covers_provider &&
            wildcard_match(pattern->event, narrow->event)) /* a `*` only by a `*` */
            return true;
    }
    return false;
}

static bool covers_fields(const struct access_rule *wide, const struct access_rule *narrow)
{
    static const char *const derived[] = {"process", "path", "user", "duration"};
    for (size_t i = 0; i < COUNT(derived); i++)
        if (rule_shows_derived(narrow, derived[i]) && !rule_shows_derived(wide, derived[i]))
            return false;
    for (size_t i = 0; i < narrow->fields.count; i++)
        if (!rule_shows_field(wide, narrow->fields.items[i].text, false))
            return false;
    return narrow->limits_fields || !wide->limits_fields;
}

/* Two filters are compared as text, so one that was reworded counts as a change. */
static bool grant_covers(const struct grant *wide, const struct grant *narrow)
{
    const struct access_rule *w = wide->rule;
    const struct access_rule *n = narrow->rule;
    for (size_t i = 0; i < narrow->event_count; i++)
        if (!covers_events(wide, &narrow->events[i].pattern))
            return false;
    return MAX(w->scope, SCOPE_ALL) <= MAX(n->scope, SCOPE_ALL) && covers_fields(w, n) &&
           (!w->where.text || (n->where.text && strcmp(w->where.text, n->where.text) == 0)) &&
           w->shows_stacks >= n->shows_stacks &&
           w->shows_kernel_addresses >= n->shows_kernel_addresses;
}

static bool has_grant(const struct view *view, const struct grant *grant,
                      const struct viewer *viewer)
{
    for (size_t i = 0; i < view->grant_count; i++)
        if ((view->grants[i] == grant || grant_covers(view->grants[i], grant)) &&
            means_the_same_people(view->grants[i]->rule->scope, &view->viewer, viewer))
            return true;
    return false;
}

bool view_includes(const struct view *view, const struct view *earlier)
{
    if (!view || !earlier)
        return !view;
    for (size_t i = 0; i < earlier->grant_count; i++)
        if (!has_grant(view, earlier->grants[i], &earlier->viewer))
            return false;
    return true;
}

bool view_equal(const struct view *a, const struct view *b)
{
    return view_includes(a, b) && view_includes(b, a);
}

/* Whether some text could match both. With a `*` in each, only their ends can rule that out. */
static bool wildcards_overlap(const char *a, const char *b)
{
    if (!strchr(a, '*') || !strchr(b, '*'))
        return strchr(a, '*') ? wildcard_match(a, b) : wildcard_match(b, a);
    for (size_t i = 0; a[i] != '*' && b[i] != '*'; i++)
        if (ascii_lower(a[i]) != ascii_lower(b[i]) && (uint8_t)a[i] < 0x80)
            return false;
    for (a += strlen(a) - 1, b += strlen(b) - 1; *a != '*' && *b != '*'; a--, b--)
        if (ascii_lower(*a) != ascii_lower(*b) && (uint8_t)*a < 0x80)
            return false;
    return true;
}

static bool providers_overlap(const struct pattern *asked, const struct granted_events *granted)
{
    if (asked->kind == PROVIDER_ANY || granted->pattern.kind == PROVIDER_ANY)
        return true;
    if (granted->pattern.kind == PROVIDER_KERNEL) /* a GUID may be that of a kernel class */
        return asked->kind != PROVIDER_NAME || wildcard_match(asked->provider, KERNEL_PROVIDER);
    if (asked->kind == PROVIDER_GUID)
        return guid_equal(&asked->guid, &granted->pattern.guid);
    if (!granted->name)
        return true;
    char guid[GUID_TEXT_BYTES]; /* its name where no schema is at hand */
    guid_format(&granted->pattern.guid, guid);
    return asked->kind == PROVIDER_NAME && (wildcard_match(asked->provider, granted->name) ||
                                            wildcard_match(asked->provider, guid));
}

static bool could_serve(const struct grant *grant, const struct pattern *asked)
{
    for (size_t i = 0; i < grant->event_count; i++)
        if (providers_overlap(asked, &grant->events[i]) &&
            wildcards_overlap(asked->event, grant->events[i].pattern.event))
            return true;
    return false;
}

/* The rules that could serve one selector. */
struct candidates {
    const struct access_rule *rules[VIEW_MAX_GRANTS];
    size_t count;
    bool is_kernel; /* the selector may well mean the kernel's events */
    struct error *err;
};

/* What the rule lacks for a filter to read a header, in the words of an error; or NULL. `text`
 * needs nothing, since it searches whatever is shown. */
static const char *lacks_for_header(const struct access_rule *rule, const char *name)
{
    enum need { NEEDS_LISTING, NEEDS_ALL_FIELDS, NEEDS_STACKS, NEEDS_RELATED };
    static const struct {
        const char *name;
        enum need need;
        const char *listed_as;
    } headers[] = {
        {"process", NEEDS_LISTING, "process"},
        {"old_process", NEEDS_LISTING, "process"},
        {"start_key", NEEDS_LISTING, "process"},
        {"container", NEEDS_LISTING, "process"},
        {"path", NEEDS_LISTING, "path"},
        {"user", NEEDS_LISTING, "user"},
        {"duration", NEEDS_LISTING, "duration"},
        {"duration_ns", NEEDS_LISTING, "duration"},
        {"message", NEEDS_ALL_FIELDS},
        {"raw", NEEDS_ALL_FIELDS},
        {"surplus", NEEDS_ALL_FIELDS},
        {"stack", NEEDS_STACKS},
        {"module", NEEDS_STACKS},
        {"file", NEEDS_RELATED},
    };
    size_t i = 0;
    while (strcmp(name, headers[i].name) != 0)
        if (++i == COUNT(headers))
            return NULL;
    if (headers[i].need == NEEDS_STACKS)
        return rule->shows_stacks ? NULL : "with 'stacks'";
    if (headers[i].need == NEEDS_RELATED)
        return rule_shows_related(rule) ? NULL : "by having no 'events', 'where' or 'fields'";
    const char *listed_as = headers[i].listed_as;
    bool is_shown = !rule->limits_fields || (listed_as && rule_shows_derived(rule, listed_as));
    if (listed_as && strcmp(listed_as, "duration") == 0)
        is_shown |= rule_shows_field(rule, RESPONSE_TIME_FIELD, true);
    return is_shown ? NULL : "in its 'fields'";
}

static bool name_is_granted(void *context, const char *name, bool is_field)
{
    const struct candidates *candidates = context;
    const char *grant = "in its 'fields'";
    for (size_t i = 0; i < candidates->count; i++) {
        const struct access_rule *rule = candidates->rules[i];
        if (is_field ? rule_shows_field(rule, name, candidates->is_kernel)
                     : !(grant = lacks_for_header(rule, name)))
            return true;
        if (is_field && rule_shows_field(rule, name, false))
            grant = kernel_field_is_page_table(name) ? "with 'kernel_addresses'"
                                                     : "with a wider 'scope'";
    }
    return fail(candidates->err, STATUS_PERMISSION_DENIED,
                "the filter reads '%s%s', and no access rule grants you that %s",
                is_field ? "fields." : "", name, grant);
}

static bool find_candidates(const struct view *view, const struct pattern *asked,
                            struct candidates *candidates)
{
    candidates->is_kernel = asked->kind == PROVIDER_ANY || asked->kind == PROVIDER_KERNEL;
    bool needs_stacks = (candidates->is_kernel && ascii_starts_with(asked->event, STACK_EVENTS)) ||
                        is_clr_stack_name(asked->event);
    const char *grant = "in its 'events'";
    for (size_t i = 0; i < view->grant_count; i++) {
        if (!could_serve(view->grants[i], asked))
            continue;
        grant = "with 'stacks'";
        if (!needs_stacks || view->grants[i]->rule->shows_stacks)
            candidates->rules[candidates->count++] = view->grants[i]->rule;
    }
    return candidates->count || fail(candidates->err, STATUS_PERMISSION_DENIED,
                                     "no access rule grants you '%s' %s", asked->text, grant);
}

bool view_permits(const struct view *view, const char *pattern, const char *filter,
                  struct error *err)
{
    if (!view)
        return true;
    struct candidates candidates = {.err = err};
    struct arena arena = {0};
    struct pattern parsed;
    struct selection *asked = selection_create();
    bool ok = (asked || fail_no_memory(err)) && selection_add(asked, pattern, filter, err) &&
              pattern_parse(pattern, &arena, &parsed, err) &&
              find_candidates(view, &parsed, &candidates) &&
              selection_visit_names(asked, name_is_granted, &candidates);
    selection_destroy(asked);
    arena_release(&arena);
    return ok;
}
