#include "proto/common/os/trust.h"

#include "proto/common/base/utf.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/path.h"
#include "proto/common/os/system.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define ACCOUNT_MAX_GROUPS 4096
#define PATH_MAX_LINKS 40
#define START_TIME_FIELD 22 /* of /proc/PID/stat */

int64_t process_start_ns(uint32_t pid)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%u/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file) /* `hidepid` hides a process from /proc, but not from a signal of 0 */
        return pid && (kill((pid_t)pid, 0) == 0 || errno == EPERM) ? INT64_MIN : NEVER_NS;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    /* Skip the second field, the command name, which may contain any character. */
    const char *next = strrchr(text, ')');
    for (int field = 2; next && field < START_TIME_FIELD; field++)
        next = strchr(next + 1, ' ');
    if (!next)
        return NEVER_NS;
    int64_t now_ns = clock_now_ns();
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    int64_t since_boot_ns = strtoll(next, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    return now_ns - (uptime.tv_sec * NS_PER_S + uptime.tv_nsec - since_boot_ns);
}

const char *process_name(uint32_t pid, struct arena *arena)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%u/comm", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return NULL;
    size_t size = fread(text, 1, sizeof text, file); /* with a line break */
    fclose(file);
    char well_formed[sizeof text * UTF8_MAX_GROWTH];
    struct buffer name = {0};
    utf8_append_printable(&name, well_formed, utf8_from_bytes(well_formed, text, size - !!size));
    const char *copy = name.size ? arena_text(arena, buffer_text(&name)) : NULL;
    buffer_release(&name);
    return copy;
}

bool identity_of_account(const char *name, struct arena *arena, struct identity *identity,
                         struct error *err)
{
    *identity = (struct identity){.user = account_id(ACCOUNT_USER, name, arena, err)};
    if (!identity->user)
        return false;
    uid_t uid = (uid_t)strtoul(identity->user, NULL, 10);
    identity->is_administrator = uid == 0 || uid == geteuid();

    char room[16 * KIB];
    struct passwd entry;
    struct passwd *found = NULL;
    if (getpwuid_r(uid, &entry, room, sizeof room, &found) != 0 || !found)
        return true; /* a uid with no passwd entry has no groups */
    gid_t gids[ACCOUNT_MAX_GROUPS];
    int count = ACCOUNT_MAX_GROUPS;
    if (getgrouplist(entry.pw_name, entry.pw_gid, gids, &count) < 0)
        return fail(err, STATUS_RESOURCE_EXHAUSTED, "'%s' is in more than %d groups", name,
                    ACCOUNT_MAX_GROUPS);
    const char **groups = arena_array(arena, (size_t)count, sizeof *groups);
    for (int i = 0; groups && i < count; i++) {
        snprintf(room, sizeof room, "%u", gids[i]);
        groups[i] = arena_text(arena, room);
        if (!groups[i])
            groups = NULL;
    }
    identity->groups = groups;
    identity->group_count = groups ? (size_t)count : 0;
    return groups || fail_no_memory(err);
}

static bool is_privileged(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return geteuid() == 0 || sets[0].effective || sets[1].effective;
}

/* The user who ran sudo is trusted too: they chose the path, and already have root's rights. */
static bool is_trusted_owner(uid_t uid)
{
    const char *invoker = secure_getenv("SUDO_UID");
    return uid == 0 || uid == geteuid() || (invoker && strtoul(invoker, NULL, 10) == uid);
}

static bool is_trusted_group(gid_t gid)
{
    const char *invoker = secure_getenv("SUDO_GID");
    return gid == 0 || (invoker && strtoul(invoker, NULL, 10) == gid);
}

/* With a POSIX ACL, the group bits are the mask: the most that any ACL entry grants. */
static bool others_can_write(const char *path, const struct stat *about)
{
    return about->st_mode & S_IWOTH ||
           (about->st_mode & S_IWGRP && (!is_trusted_group(about->st_gid) ||
                                         lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0));
}

/* A sticky folder such as /tmp is safe if the child exists, since no one else can replace that. */
static bool check_step(const char *path, const struct stat *about, bool holds_what_exists,
                       struct error *err)
{
    if (!is_trusted_owner(about->st_uid))
        return fail(
            err, STATUS_PERMISSION_DENIED,
            "%s belongs to uid %u, who could misuse this privileged daemon; run: chown root %s",
            path, about->st_uid, path);
    if (!(S_ISREG(about->st_mode) || S_ISDIR(about->st_mode)) || !others_can_write(path, about) ||
        (holds_what_exists && about->st_mode & S_ISVTX))
        return true;
    return fail(
        err, STATUS_PERMISSION_DENIED,
        "others can write to %s, and so could misuse this privileged daemon; run: chmod go-w %s",
        path, path);
}

struct path_walk {
    struct arena arena;
    int links;
    struct error *err;
};

static bool check_upwards(struct path_walk *walk, char *path, bool holds_what_exists);

/* `path` is absolute. */
static bool check_target(struct path_walk *walk, const char *path, bool holds_what_exists)
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof target - 1);
    if (size < 0 || ++walk->links > PATH_MAX_LINKS)
        return fail_system(walk->err, size < 0 ? errno : ELOOP, "%s", path);
    target[size] = '\0';
    const char *folder = arena_copy(&walk->arena, path, (size_t)(path_name(path) - path));
    return check_upwards(walk, folder ? path_join(&walk->arena, folder, target) : NULL,
                         holds_what_exists);
}

/* Checks an absolute path, all its parent folders and the targets of any links among them. It
 * truncates `path` in place. A NULL `path` means that the caller ran out of memory. */
static bool check_upwards(struct path_walk *walk, char *path, bool holds_what_exists)
{
    if (!path)
        return fail_no_memory(walk->err);
    for (;; strrchr(path, '/')[1] = '\0') {
        for (size_t size = strlen(path); size > 1 && path[size - 1] == '/';)
            path[--size] = '\0';
        struct stat about;
        bool exists = lstat(path, &about) == 0;
        if (exists && !(check_step(path, &about, holds_what_exists, walk->err) &&
                        (!S_ISLNK(about.st_mode) || check_target(walk, path, holds_what_exists))))
            return false;
        holds_what_exists = exists;
        if (!path[1])
            return true;
    }
}

bool path_check_trusted(const char *path, struct error *err)
{
    if (!is_privileged())
        return true;
    char folder[PATH_MAX] = "";
    if (!path_is_absolute(path) && !getcwd(folder, sizeof folder))
        return fail_system(err, errno, "cannot find the current folder");
    struct path_walk walk = {.err = err};
    bool ok = check_upwards(&walk, path_join(&walk.arena, folder, path), false);
    arena_release(&walk.arena);
    return ok;
}

bool folder_check_trusted(const char *folder, struct error *err)
{
    return path_check_trusted(folder, err);
}

bool path_make_private(const char *path, struct error *err)
{
    return chmod(path, 0640) == 0 || fail_system(err, errno, "cannot make %s private", path);
}

bool path_check_private(const char *path, struct error *err)
{
    struct stat about;
    if (stat(path, &about) != 0)
        return fail_system(err, errno, "%s", path);
    return !(about.st_mode & S_IROTH) ||
           fail(err, STATUS_PERMISSION_DENIED, "anyone can read %s", path);
}
