/* Compiles one access rule into a grant: its event patterns, with provider names resolved to GUIDs,
 * and its filter. Also says which fields a rule shows. A policy owns the grants. */
#pragma once
#include "config/config.h"
#include "daemon/engine/filter/pattern.h"
#include "daemon/engine/filter/selection.h"
#include "proto/common/os/identity.h"

/* One entry of a rule's `events`. */
struct granted_events {
    struct pattern pattern; /* its provider is any, the kernel or a GUID */
    const char *name;       /* what that provider calls itself, or NULL if that is not known */
    bool is_guessed;        /* the name was found nowhere, so the GUID was derived from it */
};

/* A printf format that takes the name twice. */
#define GUESSED_PROVIDER_FORMAT                                                                    \
    "no provider '%s' is known, so its GUID is derived from its name; if it is a TraceLogging or " \
    "EventSource provider write \"*%s\", and otherwise its GUID"

/* One rule, ready for use. */
struct grant {
    const struct access_rule *rule;
    const struct granted_events *events; /* "*" if the rule has none */
    size_t event_count;
    /* The same patterns, each with the rule's `where`. Only copied and visited, never compiled. */
    struct selection *selection;
};

/* Has the contract of account_id. */
typedef const char *account_lookup(enum account_kind kind, const char *name, struct arena *arena,
                                   struct error *err);

/* Callbacks that resolve the account and provider names in rules. */
struct policy_lookups {
    account_lookup *account; /* NULL leaves every account unknown */
    /* The GUID of a provider that the configuration's sessions do not give. May be NULL. */
    bool (*provider)(void *context, const char *name, struct guid *guid);
    void *context;
};

/* The caller destroys the grant's selection, even if this fails. The rest lives in `arena`. */
bool grant_compile(struct grant *grant, const struct config *config, const struct access_rule *rule,
                   const struct policy_lookups *lookups, struct arena *arena, struct error *err);

bool rule_shows_every_event(const struct access_rule *rule);
bool rule_shows_everything(const struct access_rule *rule); /* and all of each event */

/* `name` may be in any letter case. `is_kernel`: of one of the kernel's own events. */
bool rule_shows_field(const struct access_rule *rule, const char *name, bool is_kernel);

/* `name` is "process", "path", "user" or "duration": a value that etwd adds to an event, and that
 * may reveal a hidden field. */
bool rule_shows_derived(const struct access_rule *rule, const char *name);
/* Data that is copied from other events, or from the trace's header, is shown only by a rule that
 * shows those events too. */
bool rule_shows_related(const struct access_rule *rule);
