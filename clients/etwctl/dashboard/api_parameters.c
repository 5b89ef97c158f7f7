#include "clients/etwctl/dashboard/api_parameters.h"

#include "proto/common/base/calendar.h"
#include "proto/common/base/units.h"

#include <string.h>

#define invalid(err, ...) fail(err, STATUS_INVALID_ARGUMENT, __VA_ARGS__)

bool api_parameters_check(const struct http_request *request, const struct api_parameter *known,
                          bool is_of_files, struct error *err)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        const char *name = request->parameters[i].name;
        const struct api_parameter *found = known;
        while (found->name && strcmp(found->name, name) != 0)
            found++;
        if (!found->name && strcmp(name, "token") != 0)
            return invalid(err, "%s has no parameter '%s'", request->path, name);
        if (api_list(request, name).count > 1 && !(found->flags & API_REPEATS))
            return invalid(err, "'%s' is given more than once", name);
    }
    for (; known->name; known++)
        if (known->flags & (is_of_files ? API_FOR_SESSIONS : API_FOR_FILES) &&
            *http_parameter(request, known->name))
            return invalid(err, "'%s' is for %s", known->name,
                           is_of_files ? "sessions, and this request reads files"
                                       : "files, and this request reads a session");
    return true;
}

struct api_list api_list(const struct http_request *request, const char *name)
{
    struct api_list list = {0};
    for (size_t i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].name, name) == 0 && *request->parameters[i].value)
            list.items[list.count++] = request->parameters[i].value;
    return list;
}

bool api_number(const struct http_request *request, const char *name, uint64_t *number,
                struct error *err)
{
    const char *text = http_parameter(request, name);
    return !*text ||
           (number_parse(text, number, err) &&
            (*number || invalid(err, "it must be at least 1"))) ||
           fail_within(err, "%s", name);
}

bool api_duration(const struct http_request *request, const char *name, uint64_t *ns,
                  struct error *err)
{
    const char *text = http_parameter(request, name);
    int64_t parsed;
    if (!*text)
        return true;
    if (!duration_parse(text, &parsed, err))
        return fail_within(err, "%s", name);
    *ns = (uint64_t)parsed;
    return parsed > 0 || invalid(err, "%s: it must be more than 0", name);
}

bool api_boolean(const struct http_request *request, const char *name, bool *value,
                 struct error *err)
{
    const char *text = http_parameter(request, name);
    if (!*text)
        return true;
    *value = strcmp(text, "true") == 0;
    return *value || strcmp(text, "false") == 0 ||
           invalid(err, "%s: '%s' is neither true nor false", name, text);
}

bool api_time(const struct http_request *request, const char *name, int64_t first_utc_ns,
              int64_t *utc_ns, struct error *err)
{
    const char *text = http_parameter(request, name);
    return !*text || calendar_parse_or_offset(text, first_utc_ns, utc_ns, err) ||
           fail_within(err, "%s", name);
}

bool api_window(const struct http_request *request, int64_t first_utc_ns,
                struct time_window *window, struct error *err)
{
    struct time_window asked = ALL_TIME;
    if (!api_time(request, "from", first_utc_ns, &asked.from_utc_ns, err) ||
        !api_time(request, "until", first_utc_ns, &asked.until_utc_ns, err))
        return false;
    *window = (struct time_window){time_window_clamp(*window, asked.from_utc_ns),
                                   time_window_clamp(*window, asked.until_utc_ns)};
    return asked.from_utc_ns < asked.until_utc_ns || invalid(err, "'until' is not after 'from'");
}
