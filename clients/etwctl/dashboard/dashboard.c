#include "clients/etwctl/dashboard/dashboard.h"

#include "clients/c/reading.h"
#include "clients/etwctl/dashboard/dashboard_token.h"
#include "clients/etwctl/dashboard/routes.h"
#include "daemon/engine/files/trace_files.h"
#include "proto/common/os/clock.h"
#include "proto/common/os/this_machine.h"

#include <stdlib.h>

#define TURN_NS (100 * NS_PER_MS)

struct dashboard {
    struct site site;
    struct http_server *server;
    struct buffer token, page_data;
    struct files_reader *files;
    struct locked_symbols symbols;
};

static void write_file(struct json *json, const struct trace_facts *facts)
{
    json_open(json, NULL, '{');
    json_text(json, "path", facts->path);
    json_text(json, "session", facts->session);
    json_unsigned(json, "bytes", facts->bytes);
    json_unsigned(json, "processors", facts->machine.processors);
    json_time(json, "began", facts->timebase.utc_ns);
    json_unsigned(json, "lost_events", facts->events_lost);
    json_unsigned(json, "lost_buffers", facts->buffers_lost);
    json_close(json, '}');
}

/* Opens the files at startup, so that a bad path fails the command rather than the web page. */
static bool open_sources(struct dashboard *dashboard, struct error *err)
{
    struct dashboard_source *source = &dashboard->site.source;
    if (source->file_count &&
        !(dashboard->files = files_reader_open(source->files, source->file_count, &source->options,
                                               source->window, err)))
        return false;
    source->viewed = source_list_create(&source->options, dashboard->files);
    return source->viewed || fail_no_memory(err);
}

static bool list_files(struct dashboard *dashboard, struct error *err)
{
    const struct trace_files *files =
        dashboard->files ? files_reader_files(dashboard->files) : NULL;
    struct json json = {&dashboard->page_data};
    json_open(&json, NULL, '{');
    json_text(&json, "os", this_machine().os == OS_WINDOWS ? "windows" : "linux");
    json_window(&json, dashboard->site.source.window);
    json_open(&json, "files", '[');
    for (size_t i = 0; files && i < files->file_count; i++)
        write_file(&json, &files->facts[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    return *buffer_text(json.out) || fail_no_memory(err);
}

static bool start(struct dashboard *dashboard, const struct dashboard_settings *settings,
                  struct error *err)
{
    struct site *site = &dashboard->site;
    site->page = page_find("dashboard", err);
    if (!site->page || !dashboard_token_choose(settings->token_file, &dashboard->token, err) ||
        !open_sources(dashboard, err) || !list_files(dashboard, err))
        return false;
    site->token = buffer_text(&dashboard->token);
    site->page_data = buffer_text(&dashboard->page_data);

    int port = settings->port;
    uint16_t first_choice = port < 0 ? DASHBOARD_DEFAULT_PORT : (uint16_t)port;
    dashboard->server = http_server_create(first_choice, site_answer, site, err);
    if (!dashboard->server && port < 0)
        dashboard->server = http_server_create(0, site_answer, site, err);
    return dashboard->server != NULL;
}

struct dashboard *dashboard_create(const struct dashboard_source *source,
                                   const struct dashboard_settings *settings, struct error *err)
{
    struct dashboard *dashboard = calloc(1, sizeof *dashboard);
    if (!dashboard) {
        fail_no_memory(err);
        return NULL;
    }
    dashboard->site.source = *source;
    dashboard->site.origins = settings->origins;
    locked_symbols_init(&dashboard->symbols, settings->symbolizer);
    dashboard->site.source.symbols = &dashboard->symbols;
    if (start(dashboard, settings, err))
        return dashboard;
    dashboard_destroy(dashboard);
    return NULL;
}

void dashboard_destroy(struct dashboard *dashboard)
{
    if (!dashboard)
        return;
    http_server_destroy(dashboard->server);
    source_list_destroy(dashboard->site.source.viewed);
    files_reader_close(dashboard->files);
    query_scraper_poll(&dashboard->site.scraper, NEVER_NS);
    buffer_release(&dashboard->token);
    buffer_release(&dashboard->page_data);
    free(dashboard);
}

void dashboard_append_url(const struct dashboard *dashboard, bool with_token, struct buffer *out)
{
    buffer_printf(out, "http://127.0.0.1:%u/", http_server_port(dashboard->server));
    if (with_token)
        buffer_printf(out, "?token=%s", dashboard->site.token);
}

void dashboard_maintain(struct dashboard *dashboard)
{
    thread_sleep_until(clock_now_ns() + TURN_NS);
    source_list_sweep(dashboard->site.source.viewed);
    query_scraper_poll(&dashboard->site.scraper, clock_now_ns() - SCRAPER_IDLE_NS);
}
