/* One request of the page about a source, and what all such requests share. The reply is JSON
 * lines: {"progress":…} while it takes long, perhaps rows, and at last {"answer":…}. The work stops
 * when the page hangs up. It belongs to its connection's thread. */
#pragma once
#include "clients/etwctl/dashboard/api_parameters.h"
#include "clients/etwctl/dashboard/dashboard_source.h"
#include "clients/etwctl/dashboard/http_server.h"

#define VIEW_MAX_COLUMNS 4096
#define VIEW_MAX_GAPS 500 /* in one picture; any more are merged into the last */

struct view_request {
    const struct http_request *request;
    struct http_reply *reply;
    struct locked_symbols *symbols;
    struct viewed_source *source;
    /* From `from` and `until`, or else the `last` so long; within the source's own. */
    struct time_window window;
    bool has_start, has_end; /* from the request */
    struct json json;

    /* Private. */
    int64_t reported_ns;
};

/* It calls view_open_answer, and adds the members. */
typedef bool view_handler(struct view_request *view, struct error *err);

/* `demand` is as for source_list_find. */
bool view_serve(view_handler *handler, const struct dashboard_source *all,
                const struct session_demand *demand, const struct http_request *request,
                struct http_reply *reply, struct error *err);

void view_open_answer(struct view_request *view);
/* Call it often, between records and without the source's mutex. It fails if the page has left. */
bool view_report(struct view_request *view, double share, struct error *err);

/* Leaves `*number` as it is if the parameter is absent. */
bool view_number(const struct view_request *view, const char *name, uint64_t *number,
                 struct error *err);
bool view_flag(const struct view_request *view, const char *name);

/* A window, divided into columns. The last may be shorter. */
struct time_columns {
    struct time_window window;
    int64_t column_ns;
    size_t count;
};

/* About as many as the parameter `columns` says, but no shorter than `least_ns`. `window` is not
 * empty. */
bool view_columns(const struct view_request *view, struct time_window window, int64_t least_ns,
                  struct time_columns *columns, struct error *err);

static inline size_t time_column_of(const struct time_columns *columns, int64_t utc_ns)
{
    int64_t offset_ns = MAX(ticks_minus(utc_ns, columns->window.from_utc_ns), 0);
    return MIN((size_t)(offset_ns / columns->column_ns), columns->count - 1);
}

/* Writes "from", "until" and "column_ns", and "gaps" as pairs of offsets from "from". The caller
 * has the source's mutex. */
void view_write_columns(struct view_request *view, const struct time_columns *columns);
void view_write_numbers(struct view_request *view, const char *name, const uint64_t *numbers,
                        size_t count);
