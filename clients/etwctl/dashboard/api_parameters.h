/* Reads the query parameters of the public API. An empty value is like an absent one. */
#pragma once
#include "clients/etwctl/dashboard/http_request.h"
#include "daemon/engine/time_window.h"

enum api_parameter_flag { API_REPEATS = 1, API_FOR_SESSIONS = 2, API_FOR_FILES = 4 };

struct api_parameter {
    const char *name;
    unsigned flags;
};

/* Refuses a parameter that is neither "token" nor in `known`, whose last has no name: a mistyped
 * filter would otherwise select everything. */
bool api_parameters_check(const struct http_request *request, const struct api_parameter *known,
                          bool is_of_files, struct error *err);

struct api_list {
    const char *items[HTTP_MAX_PARAMETERS];
    size_t count;
};

struct api_list api_list(const struct http_request *request, const char *name);

/* Each leaves the result as it is if the parameter is absent. The first two refuse 0. */
bool api_number(const struct http_request *request, const char *name, uint64_t *number,
                struct error *err);
bool api_duration(const struct http_request *request, const char *name, uint64_t *ns,
                  struct error *err);
bool api_boolean(const struct http_request *request, const char *name, bool *value,
                 struct error *err);
/* A UTC time, or an offset from `first_utc_ns`. */
bool api_time(const struct http_request *request, const char *name, int64_t first_utc_ns,
              int64_t *utc_ns, struct error *err);
/* Narrows `window` by `from` and `until`. */
bool api_window(const struct http_request *request, int64_t first_utc_ns,
                struct time_window *window, struct error *err);
