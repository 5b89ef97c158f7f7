/* The compiled access rules, which say what rights a client has on a session. Reference counted,
 * and shared between threads. Immutable, except that an unknown account can be resolved later. */
#pragma once
#include "daemon/server/access/grant.h"
#include "proto/common/os/identity.h"

/* Holds `config`. A rule with an unknown account, or a bad pattern or filter, is an error. An
 * unknown provider is only a warning in the log. */
struct policy *policy_create(struct config *config, const struct policy_lookups *lookups,
                             struct error *err);
struct policy *policy_hold(struct policy *policy); /* returns it; any thread */
void policy_drop(struct policy *policy);           /* accepts NULL; any thread */

/* An entry of a rule's `who`. */
struct rule_account {
    const struct principal *who;
    _Atomic(const char *) id; /* NULL: it is unknown, and matches no one */
};

/* The next unknown account from `*position` on, or NULL. Start with a position of 0. Any thread. */
struct rule_account *policy_next_unknown_account(const struct policy *policy, size_t *position);
/* It may block. One thread at a time, while others use the policy. */
bool policy_look_up_account(struct policy *policy, struct rule_account *account,
                            account_lookup *look_up, struct error *err);

/* Below, a `session` of NULL is a temporary one, which only `create` rules cover. */

/* The next rule, from `*position` on, that names the identity and covers the session; or NULL.
 * `who`, which may be NULL, gets the entry that names it. Start with a position of 0. */
const struct grant *policy_next_grant(const struct policy *policy, const struct identity *identity,
                                      const char *session, size_t *position,
                                      const struct principal **who);

/* Bits of enum right. If there are none, the caller must not reveal that the session exists. */
unsigned policy_rights(const struct policy *policy, const struct identity *identity,
                       const char *session);

/* Whether a rule that gives `right` also shows every event, so that event counts reveal nothing
 * hidden. */
bool policy_allows_counts(const struct policy *policy, const struct identity *identity,
                          const char *session, enum right right);
/* Whether a rule that gives `right` hides nothing, so that the caller needs no view. */
bool policy_shows_everything(const struct policy *policy, const struct identity *identity,
                             const char *session, enum right right);
