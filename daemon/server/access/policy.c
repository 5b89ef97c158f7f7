#include "daemon/server/access/policy.h"

#include "daemon/server/access/grant.h"

#include <stdlib.h>

struct compiled_rule {
    struct grant grant;
    struct rule_account *accounts; /* one for each of its principals, among the policy's */
};

struct policy {
    atomic_size_t holders;
    struct config *config;
    struct arena arena;
    struct rule_account *accounts; /* of all the rules */
    size_t account_count;
    struct compiled_rule rules[];
};

static bool list_accounts(struct policy *policy, struct error *err)
{
    const struct config *config = policy->config;
    for (size_t i = 0; i < config->rule_count; i++)
        policy->account_count += config->rules[i].who_count;
    policy->accounts =
        arena_array(&policy->arena, MAX(policy->account_count, 1), sizeof *policy->accounts);
    if (!policy->accounts)
        return fail_no_memory(err);
    struct rule_account *next = policy->accounts;
    for (size_t i = 0; i < config->rule_count; i++) {
        policy->rules[i].accounts = next;
        for (size_t j = 0; j < config->rules[i].who_count; j++)
            *next++ = (struct rule_account){.who = &config->rules[i].who[j]};
    }
    return true;
}

struct rule_account *policy_next_unknown_account(const struct policy *policy, size_t *position)
{
    while (*position < policy->account_count) {
        struct rule_account *account = &policy->accounts[(*position)++];
        if (account->who->kind != PRINCIPAL_EVERYONE && !atomic_load(&account->id))
            return account;
    }
    return NULL;
}

bool policy_look_up_account(struct policy *policy, struct rule_account *account,
                            account_lookup *look_up, struct error *err)
{
    const struct principal *who = account->who;
    const char *id = look_up(who->kind == PRINCIPAL_USER ? ACCOUNT_USER : ACCOUNT_GROUP,
                             who->name.text, &policy->arena, err);
    atomic_store(&account->id, id);
    return id || fail_at(err, who->name.place);
}

static bool compile(struct policy *policy, const struct policy_lookups *lookups, struct error *err)
{
    const struct config *config = policy->config;
    bool ok = list_accounts(policy, err);
    for (size_t i = 0; ok && i < config->rule_count; i++)
        ok = grant_compile(&policy->rules[i].grant, config, &config->rules[i], lookups,
                           &policy->arena, err);
    struct rule_account *account;
    for (size_t at = 0;
         ok && lookups->account && (account = policy_next_unknown_account(policy, &at));)
        ok = policy_look_up_account(policy, account, lookups->account, err);
    return ok;
}

struct policy *policy_create(struct config *config, const struct policy_lookups *lookups,
                             struct error *err)
{
    struct policy *policy =
        calloc(1, sizeof *policy + config->rule_count * sizeof policy->rules[0]);
    if (!policy) {
        fail_no_memory(err);
        return NULL;
    }
    policy_hold(policy)->config = config_hold(config);
    if (compile(policy, lookups, err))
        return policy;
    policy_drop(policy);
    return NULL;
}

struct policy *policy_hold(struct policy *policy)
{
    atomic_fetch_add(&policy->holders, 1);
    return policy;
}

void policy_drop(struct policy *policy)
{
    if (!policy || atomic_fetch_sub(&policy->holders, 1) > 1)
        return;
    for (size_t i = 0; i < policy->config->rule_count; i++)
        selection_destroy(policy->rules[i].grant.selection);
    config_drop(policy->config);
    arena_release(&policy->arena);
    free(policy);
}

static bool is_member(const struct identity *identity, const char *group)
{
    for (size_t i = 0; i < identity->group_count; i++)
        if (strcmp(identity->groups[i], group) == 0)
            return true;
    return false;
}

static bool account_matches(const struct rule_account *account, const struct identity *identity)
{
    if (account->who->kind == PRINCIPAL_EVERYONE)
        return true;
    const char *id = atomic_load(&account->id);
    return id && (account->who->kind == PRINCIPAL_USER ? strcmp(id, identity->user) == 0
                                                       : is_member(identity, id));
}

static const struct principal *find_principal(const struct compiled_rule *compiled,
                                              const struct identity *identity)
{
    for (size_t i = 0; i < compiled->grant.rule->who_count; i++)
        if (account_matches(&compiled->accounts[i], identity))
            return compiled->accounts[i].who;
    return NULL;
}

const struct grant *policy_next_grant(const struct policy *policy, const struct identity *identity,
                                      const char *session, size_t *position,
                                      const struct principal **who)
{
    while (*position < policy->config->rule_count) {
        const struct compiled_rule *compiled = &policy->rules[(*position)++];
        const struct access_rule *rule = compiled->grant.rule;
        if (session ? !rule_covers_session(rule, session) : !(rule->rights & RIGHT_CREATE))
            continue;
        if (rule->scope == SCOPE_SELF && identity->is_from_token)
            continue;
        const struct principal *principal = find_principal(compiled, identity);
        if (who)
            *who = principal;
        if (principal)
            return &compiled->grant;
    }
    return NULL;
}

unsigned policy_rights(const struct policy *policy, const struct identity *identity,
                       const char *session)
{
    unsigned rights = identity->is_administrator ? ~0U : 0;
    const struct grant *grant;
    for (size_t at = 0; (grant = policy_next_grant(policy, identity, session, &at, NULL));)
        rights |= grant->rule->rights;
    return rights & (session ? ~(unsigned)RIGHT_CREATE : RIGHT_CREATE);
}

static bool has_rule(const struct policy *policy, const struct identity *identity,
                     const char *session, enum right right,
                     bool (*is_enough)(const struct access_rule *rule))
{
    const struct grant *grant;
    for (size_t at = 0; (grant = policy_next_grant(policy, identity, session, &at, NULL));)
        if (grant->rule->rights & right && is_enough(grant->rule))
            return true;
    return identity->is_administrator;
}

bool policy_allows_counts(const struct policy *policy, const struct identity *identity,
                          const char *session, enum right right)
{
    return has_rule(policy, identity, session, right, rule_shows_every_event);
}

bool policy_shows_everything(const struct policy *policy, const struct identity *identity,
                             const char *session, enum right right)
{
    return has_rule(policy, identity, session, right, rule_shows_everything);
}
