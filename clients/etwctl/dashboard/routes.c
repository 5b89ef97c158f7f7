#include "clients/etwctl/dashboard/routes.h"

#include "clients/c/include/etwd_control.h"
#include "clients/c/reading.h"
#include "clients/etwctl/dashboard/api_events.h"
#include "clients/etwctl/dashboard/api_stats.h"
#include "clients/etwctl/dashboard/metrics.h"
#include "clients/etwctl/dashboard/query_metrics.h"
#include "clients/etwctl/dashboard/snapshots.h"
#include "clients/etwctl/dashboard/views/views.h"
#include "daemon/engine/export/message_json.h"
#include "proto/common/os/clock.h"

#define QUESTION_TIMEOUT_MS 8000 /* less than Prometheus' scrape timeout */
/* A session stays subscribed this long after a poll. Browsers wake a hidden tab once a minute. */
#define VISIBLE_DEMAND_NS (4 * NS_PER_S)
#define HIDDEN_DEMAND_NS (150 * NS_PER_S)
#define JSON "application/json"
#define JSON_LINES "application/x-ndjson"
#define PUBLIC "/api/v1/"

struct exchange {
    struct site *site;
    const struct http_request *request;
    struct http_reply *reply;
};

static char *text_parameter(const struct exchange *exchange, const char *name)
{
    return (char *)http_parameter(exchange->request, name);
}

static bool get_page(const struct exchange *exchange, struct error *err)
{
    (void)err;
    exchange->reply->policy = exchange->site->page->policy;
    page_append(&exchange->reply->body, exchange->site->page, exchange->site->page_data);
    return true;
}

/* Each call has a connection of its own, so that none waits for another. */
static ProtobufCMessage *ask_daemon(const struct exchange *exchange, const char *method,
                                    const ProtobufCMessage *request, struct error *err)
{
    etwd_options options = exchange->site->source.options;
    if (strcmp(exchange->request->method, "GET") == 0)
        options.timeout_ms = QUESTION_TIMEOUT_MS;
    etwd_control *control = etwd_connect(&options);
    ProtobufCMessage *reply = NULL;
    if (etwd_control_error(control))
        error_set(err, (enum status)etwd_control_error_status(control), "%s",
                  etwd_control_error(control));
    else
        reply = control_call(control, method, request, err);
    etwd_disconnect(control);
    return reply;
}

static bool relay(const struct exchange *exchange, const char *method,
                  const ProtobufCMessage *request, struct error *err)
{
    ProtobufCMessage *reply = ask_daemon(exchange, method, request, err);
    if (!reply)
        return false;
    json_message(&(struct json){&exchange->reply->body}, NULL, reply);
    protobuf_c_message_free_unpacked(reply, NULL);
    return true;
}

static bool get_metrics(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__StatusRequest request = ETWD__V1__STATUS_REQUEST__INIT;
    ProtobufCMessage *status = ask_daemon(exchange, "Status", &request.base, err);
    if (!status && err->status != STATUS_UNAVAILABLE && err->status != STATUS_DEADLINE_EXCEEDED)
        return false;
    metrics_append(&exchange->reply->body, (Etwd__V1__StatusReply *)status);
    if (!status)
        return true;
    etwd_options options = exchange->site->source.options;
    options.timeout_ms = QUESTION_TIMEOUT_MS;
    query_metrics_append(&exchange->site->scraper, &options, (Etwd__V1__StatusReply *)status,
                         &exchange->reply->body);
    protobuf_c_message_free_unpacked(status, NULL);
    return true;
}

static bool get_status(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__StatusRequest request = ETWD__V1__STATUS_REQUEST__INIT;
    return relay(exchange, "Status", &request.base, err);
}

static bool get_identity(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__Empty request = ETWD__V1__EMPTY__INIT;
    return relay(exchange, "WhoAmI", &request.base, err);
}

static bool get_providers(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__ProvidersRequest request = ETWD__V1__PROVIDERS_REQUEST__INIT;
    request.text = text_parameter(exchange, "text");
    return relay(exchange, "Providers", &request.base, err);
}

static bool post_start_or_stop(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__SessionRequest request = ETWD__V1__SESSION_REQUEST__INIT;
    request.session = text_parameter(exchange, "session");
    bool starts = strcmp(exchange->request->path, "/api/start") == 0;
    return relay(exchange, starts ? "Start" : "Stop", &request.base, err);
}

static bool post_trigger(const struct exchange *exchange, struct error *err)
{
    Etwd__V1__TriggerRequest request = ETWD__V1__TRIGGER_REQUEST__INIT;
    request.session = text_parameter(exchange, "session");
    request.trigger = text_parameter(exchange, "trigger");
    return relay(exchange, "Trigger", &request.base, err);
}

static bool get_firings(const struct exchange *exchange, struct error *err)
{
    static const struct api_parameter parameters[] = {{"session"}, {0}};
    Etwd__V1__SessionRequest request = ETWD__V1__SESSION_REQUEST__INIT;
    request.session = text_parameter(exchange, "session");
    return api_parameters_check(exchange->request, parameters, false, err) &&
           relay(exchange, "Firings", &request.base, err);
}

static bool send_snapshot_part(void *context, const Etwd__V1__ReadSnapshotReply *part,
                               struct error *err)
{
    struct http_reply *reply = context;
    buffer_append(&reply->body, part->data.data, part->data.len);
    return http_reply_flush(reply, err);
}

static bool get_snapshot(const struct exchange *exchange, struct error *err)
{
    static const struct api_parameter parameters[] = {{"session"}, {"id"}, {0}};
    return api_parameters_check(exchange->request, parameters, false, err) &&
           snapshot_get(&exchange->site->source.options, text_parameter(exchange, "session"),
                        text_parameter(exchange, "id"), send_snapshot_part, exchange->reply, err);
}

static bool post_open_snapshot(const struct exchange *exchange, struct error *err)
{
    struct buffer name = {0};
    bool ok = snapshot_open(&exchange->site->source, text_parameter(exchange, "session"),
                            text_parameter(exchange, "id"), &name, err);
    json_text(&(struct json){&exchange->reply->body}, NULL, buffer_text(&name));
    buffer_release(&name);
    return ok;
}

static bool get_sources(const struct exchange *exchange, struct error *err)
{
    (void)err;
    source_list_write(exchange->site->source.viewed, &(struct json){&exchange->reply->body}, NULL);
    return true;
}

static bool post_source(const struct exchange *exchange, struct error *err)
{
    const struct http_request *request = exchange->request;
    struct session_demand demand = {0};
    bool is_hidden = false;
    if (!api_boolean(request, "hidden", &is_hidden, err) ||
        !api_boolean(request, "history", &demand.has_history, err) ||
        !api_boolean(request, "outlast", &demand.outlasts_runs, err) ||
        !api_boolean(request, "again", &demand.starts_again, err))
        return false;
    demand.until_ns = clock_now_ns() + (is_hidden ? HIDDEN_DEMAND_NS : VISIBLE_DEMAND_NS);
    return view_serve(view_source, &exchange->site->source, &demand, request, exchange->reply, err);
}

static bool get_sessions(const struct exchange *exchange, struct error *err)
{
    static const struct api_parameter parameters[] = {{"session"}, {0}};
    if (!api_parameters_check(exchange->request, parameters, false, err))
        return false;
    Etwd__V1__StatusRequest request = ETWD__V1__STATUS_REQUEST__INIT;
    request.session = text_parameter(exchange, "session");
    Etwd__V1__StatusReply *status = (void *)ask_daemon(exchange, "Status", &request.base, err);
    if (!status)
        return false;
    struct json json = {&exchange->reply->body};
    json_open(&json, NULL, '{');
    json_open(&json, "sessions", '[');
    for (size_t i = 0; i < status->n_sessions; i++)
        json_message(&json, NULL, &status->sessions[i]->base);
    json_close(&json, ']');
    json_close(&json, '}');
    protobuf_c_message_free_unpacked(&status->base, NULL);
    return true;
}

static bool get_events(const struct exchange *exchange, struct error *err)
{
    return api_stream_serve(&api_events, &exchange->site->source, &exchange->site->open_streams,
                            exchange->request, exchange->reply, err);
}

static bool get_stats(const struct exchange *exchange, struct error *err)
{
    return api_stream_serve(&api_stats, &exchange->site->source, &exchange->site->open_streams,
                            exchange->request, exchange->reply, err);
}

static bool get_description(const struct exchange *exchange, struct error *err)
{
    (void)err;
    static const uint8_t description[] = {
#include "openapi_json.inc"
    };
    buffer_append(&exchange->reply->body, description, sizeof description);
    return true;
}

static const struct http_route {
    const char *method, *path, *type;
    bool (*answer)(const struct exchange *exchange, struct error *err);
    bool needs_daemon;
    view_handler *view; /* in place of `answer` */
} routes[] = {
    {"GET", "/", "text/html; charset=utf-8", get_page},
    {"GET", "/metrics", "text/plain; version=0.0.4; charset=utf-8", get_metrics, true},
    {"GET", PUBLIC "openapi.json", JSON, get_description},
    {"GET", PUBLIC "sessions", JSON, get_sessions, true},
    {"GET", PUBLIC "events", NULL, get_events},
    {"GET", PUBLIC "stats", NULL, get_stats},
    {"GET", PUBLIC "firings", JSON, get_firings, true},
    {"GET", PUBLIC "snapshot", "application/octet-stream", get_snapshot, true},
    {"GET", "/api/status", JSON, get_status, true},
    {"GET", "/api/whoami", JSON, get_identity, true},
    {"GET", "/api/providers", JSON, get_providers, true},
    {"POST", "/api/start", JSON, post_start_or_stop, true},
    {"POST", "/api/stop", JSON, post_start_or_stop, true},
    {"POST", "/api/trigger", JSON, post_trigger, true},
    {"POST", "/api/open-snapshot", JSON, post_open_snapshot, true},
    {"GET", "/api/sources", JSON, get_sources},
    {"POST", "/api/source", JSON_LINES, post_source},
    {"GET", "/api/overview", JSON_LINES, .view = view_overview},
    {"GET", "/api/rows", JSON_LINES, .view = view_rows},
    {"GET", "/api/slowest", JSON_LINES, .view = view_slowest},
    {"GET", "/api/cpu", JSON_LINES, .view = view_cpu},
    {"GET", "/api/flame", JSON_LINES, .view = view_flame},
    {"GET", "/api/names", JSON_LINES, .view = view_names},
};

bool site_answer(void *context, const struct http_request *request, struct http_reply *reply,
                 struct error *err)
{
    struct site *site = context;
    if (strncmp(request->path, PUBLIC, strlen(PUBLIC)) == 0 &&
        origins_allow(&site->origins, request->origin))
        reply->origin = request->origin;
    if (!http_request_check_site(request, reply->origin != NULL, err))
        return false;
    /* A browser's preflight, which never has the token. */
    reply->is_empty = reply->origin && strcmp(request->method, "OPTIONS") == 0;
    if (reply->is_empty)
        return true;
    if (!http_request_check_token(request, site->token, err))
        return false;
    for (const struct http_route *route = routes; route < routes + COUNT(routes); route++) {
        if (strcmp(route->path, request->path) != 0)
            continue;
        if (route->needs_daemon && site->source.file_count)
            return fail(err, STATUS_NOT_FOUND, "this dashboard shows files, and no daemon");
        if (strcmp(route->method, request->method) != 0) {
            reply->allow = route->method;
            return fail(err, STATUS_INVALID_ARGUMENT, "%s takes only %s", route->path,
                        route->method);
        }
        reply->type = route->type;
        return route->view ? view_serve(route->view, &site->source, NULL, request, reply, err)
                           : route->answer(&(struct exchange){site, request, reply}, err);
    }
    return fail(err, STATUS_NOT_FOUND, "there is no such page");
}
