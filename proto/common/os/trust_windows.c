#include "proto/common/os/trust.h"

#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"
#include "proto/common/os/security.h"

#include "proto/common/base/calendar.h"

#include <authz.h>
#include <sddl.h>

#define START_TIME_MARGIN_NS (16 * NS_PER_MS) /* a tick of the system clock */

int64_t process_start_ns(uint32_t pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    if (!process)
        return GetLastError() == ERROR_INVALID_PARAMETER ? NEVER_NS : INT64_MIN;
    FILETIME created;
    FILETIME unused;
    bool is_known = GetProcessTimes(process, &created, &unused, &unused, &unused);
    CloseHandle(process);
    if (!is_known)
        return INT64_MIN;
    int64_t created_ns =
        filetime_to_utc_ns((uint64_t)created.dwHighDateTime << 32 | created.dwLowDateTime);
    return clock_now_ns() - (clock_utc_ns() - created_ns) - START_TIME_MARGIN_NS;
}

const char *process_name(uint32_t pid, struct arena *arena)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
    if (!process)
        return NULL;
    wchar_t wide[4 * MAX_PATH];
    DWORD units = COUNT(wide);
    bool is_known = QueryFullProcessImageNameW(process, 0, wide, &units);
    CloseHandle(process);
    const char *path = is_known ? arena_wide_text(arena, wide) : NULL;
    return path ? path_name(path) : NULL;
}

static bool keep_groups(AUTHZ_CLIENT_CONTEXT_HANDLE context, struct arena *arena,
                        struct identity *identity, struct error *err)
{
    DWORD size = 0;
    AuthzGetInformationFromContext(context, AuthzContextInfoGroupsSids, 0, &size, NULL);
    TOKEN_GROUPS *groups = arena_alloc(arena, size);
    if (!groups)
        return fail_no_memory(err);
    if (!AuthzGetInformationFromContext(context, AuthzContextInfoGroupsSids, size, &size, groups))
        return fail_last_error(err, "cannot list the groups of %s", identity->user);
    const char **ids = arena_array(arena, groups->GroupCount, sizeof *ids);
    if (!ids)
        return fail_no_memory(err);
    for (DWORD i = 0; i < groups->GroupCount; i++) {
        ids[i] = sid_text(groups->Groups[i].Sid, arena);
        if (!ids[i])
            return fail_no_memory(err);
        identity->is_administrator |= strcmp(ids[i], SID_ADMINISTRATORS) == 0;
    }
    identity->groups = ids;
    identity->group_count = groups->GroupCount;
    return true;
}

bool identity_of_account(const char *name, struct arena *arena, struct identity *identity,
                         struct error *err)
{
    *identity = (struct identity){.user = account_id(ACCOUNT_USER, name, arena, err)};
    if (!identity->user)
        return false;
    identity->is_administrator = strcmp(identity->user, SID_SYSTEM) == 0;
    PSID sid = NULL;
    AUTHZ_RESOURCE_MANAGER_HANDLE manager = NULL;
    AUTHZ_CLIENT_CONTEXT_HANDLE context = NULL;
    bool ok =
        ConvertStringSidToSidA(identity->user, &sid) &&
        AuthzInitializeResourceManager(AUTHZ_RM_FLAG_NO_AUDIT, NULL, NULL, NULL, NULL, &manager) &&
        AuthzInitializeContextFromSid(0, sid, manager, NULL, (LUID){0}, NULL, &context);
    ok = ok ? keep_groups(context, arena, identity, err)
            : fail_last_error(err, "cannot list the groups of '%s'", name);
    if (context)
        AuthzFreeContext(context);
    if (manager)
        AuthzFreeResourceManager(manager);
    LocalFree(sid);
    return ok;
}
