/* What the dashboard uses of an HTTP request, and the checks of its site and its token. Requests
 * with a body are rejected. */
#pragma once
#include "proto/common/base/error.h"

#define HTTP_MAX_PARAMETERS 32

struct http_request {
    const char *method;
    const char *path;
    const char *host, *origin, *authorization, *accept, *last_event_id; /* each NULL if absent */
    size_t parameter_count;
    struct {
        const char *name, *value; /* of the query, decoded */
    } parameters[HTTP_MAX_PARAMETERS];
};

/* `request` then points into the arguments of these two. `query` is split and decoded in place. */
bool http_request_add_header(struct http_request *request, const char *name, const char *value,
                             struct error *err);
bool http_request_set_query(struct http_request *request, char *query, struct error *err);

const char *http_parameter(const struct http_request *request, const char *name); /* "": absent */

/* Refuses a request that may come from another site's page (PERMISSION_DENIED). */
bool http_request_check_site(const struct http_request *request, bool is_origin_allowed,
                             struct error *err);
/* Refuses a request that lacks the token (UNAUTHENTICATED). */
bool http_request_check_token(const struct http_request *request, const char *token,
                              struct error *err);
