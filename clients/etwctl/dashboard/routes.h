/* The dashboard's HTTP request handler and its routes. Only /, /metrics and /api/v1 are stable
 * interfaces; the other routes are private to the web page and change with it. */
#pragma once
#include "clients/etwctl/dashboard/dashboard_source.h"
#include "clients/etwctl/dashboard/http_server.h"
#include "clients/etwctl/dashboard/origins.h"
#include "clients/etwctl/dashboard/page.h"
#include "clients/etwctl/metrics/query_scraper.h"

#include <stdatomic.h>

/* Shared by the connections' threads, which change only the last two members, and the sources. */
struct site {
    struct dashboard_source source;
    const char *token;
    struct origins origins;
    const struct page *page;
    const char *page_data;
    struct query_scraper scraper;
    atomic_int open_streams;
};

http_handler site_answer; /* its context is a struct site */
