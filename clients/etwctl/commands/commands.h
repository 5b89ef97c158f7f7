/* The table of etwctl's commands, in the order that the help lists them, and the argument parser
 * and help printer that use it. `X(tail)` stands for `tail_command`, which a .c file in this folder
 * defines. */
#pragma once
#include "clients/etwctl/common/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(tail)         \
    X(dump)         \
    X(info)         \
    X(stats)        \
    X(report)       \
    X(record)       \
    X(status)       \
    X(top)          \
    X(dashboard)    \
    X(start)        \
    X(stop)         \
    X(trigger)      \
    X(firings)      \
    X(snapshot)     \
    X(forward)      \
    X(service)      \
    X(check)        \
    X(import)       \
    X(schemas)      \
    X(plan)         \
    X(reload)       \
    X(whoami)       \
    X(explain)      \
    X(token)        \
    X(providers)    \
    X(doctor)       \
    X(selftest)
/* clang-format on */

#define DECLARE_COMMAND(name) extern const struct command name##_command;
COMMANDS(DECLARE_COMMAND)

extern const struct command *const commands[]; /* ends with NULL */

/* Parses the words after the program's name into `arguments`, whose `arena` the caller has set.
 * After a failure, `arguments->command` is the command that was recognised, or NULL. */
bool arguments_parse(struct arguments *arguments, size_t count, char **words, struct error *err);

bool help_print(const struct command *command, struct error *err); /* NULL: list the commands */
