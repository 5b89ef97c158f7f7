/* The local web server of `etwctl dashboard`. It shows either the daemon's sessions, as an ordinary
 * client, or trace files. The caller calls dashboard_maintain in a loop. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/dashboard/dashboard_source.h"
#include "clients/etwctl/dashboard/origins.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/error.h"

#define DASHBOARD_DEFAULT_PORT 8377

struct dashboard;

/* Everything that this struct points to must outlive the dashboard. */
struct dashboard_settings {
    int port;               /* negative: the default port, or any free port if that is taken */
    const char *token_file; /* or NULL; see dashboard_token_choose */
    struct origins origins;
    struct symbolizer *symbolizer;
};

struct dashboard *dashboard_create(const struct dashboard_source *source,
                                   const struct dashboard_settings *settings, struct error *err);
void dashboard_destroy(struct dashboard *dashboard); /* accepts NULL */

void dashboard_append_url(const struct dashboard *dashboard, bool with_token, struct buffer *out);
/* Waits a fraction of a second, and then tends what lasts between requests. */
void dashboard_maintain(struct dashboard *dashboard);
