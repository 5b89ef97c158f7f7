/* Where the dashboard's events come from: the daemon, or files. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/dashboard/locked_symbols.h"
#include "clients/etwctl/dashboard/sources/source_list.h"

/* Everything that this struct points to must outlive the dashboard. */
struct dashboard_source {
    etwd_options options;
    const char *const *files;
    size_t file_count;         /* 0: the daemon */
    struct time_window window; /* of the files */

    /* Set by the dashboard. */
    struct source_list *viewed;
    struct locked_symbols *symbols;
};
