/* Lists the programs whose processes a cut keeps as context, so that its maker can be told. A
 * zeroed struct is empty. */
#pragma once
#include "daemon/engine/cut/context.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/table.h"

#define PROCESS_NAMES_BYTES 1024

struct process_names {
    struct buffer text; /* the first ones, each once, with commas between them */
    struct table seen;
    uint64_t unlisted;
    struct context_finder finder;
};

void process_names_release(struct process_names *names);
/* Does nothing unless the record describes a process. */
void process_names_add(struct process_names *names, const struct record *record);
/* "a.exe, b.exe and 3 more", safe for a terminal. */
void process_names_format(const struct process_names *names, char text[PROCESS_NAMES_BYTES]);
