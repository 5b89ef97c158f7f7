/* OS queries for access control: a process's start time and name, an account's groups, and whether
 * ordinary users can change or read a path. */
#pragma once
#include "proto/common/os/identity.h"

/* A process's start time on clock_now_ns(). It may be slightly early, but is never late. NEVER_NS:
 * there is no such process. INT64_MIN: the OS does not reveal it. */
int64_t process_start_ns(uint32_t pid);
/* Printable, and only for people: a process can choose it. NULL: it is not known. */
const char *process_name(uint32_t pid, struct arena *arena);

/* The identity that a new login of the user would have, with no pid. It may wait for a directory
 * server. */
bool identity_of_account(const char *name, struct arena *arena, struct identity *identity,
                         struct error *err);

/* If this process is privileged, fails when an ordinary user could change or replace what is at
 * `path`, or create it. */
bool path_check_trusted(const char *path, struct error *err);
/* The same, for a folder that this process will create with private permissions if it is
 * missing. */
bool folder_check_trusted(const char *folder, struct error *err);

/* Removes ordinary users' access to a file. It works while another program has the file open. */
bool path_make_private(const char *path, struct error *err);
/* Fails if an ordinary user may read the file. */
bool path_check_private(const char *path, struct error *err);
