/* Implements live.h for Windows, with ETW. */
#include "daemon/live/etw/autologger.h"
#include "daemon/live/etw/machine.h"
#include "daemon/live/etw/merger.h"
#include "daemon/live/etw/source.h"
#include "proto/common/base/fold.h"

struct source *live_open(const struct live_options *options, struct error *err)
{
    return etw_open(options, err);
}

void live_sync_boot(const char *endpoint, const struct config *config,
                    struct schema_registry *registry)
{
    autologger_sync(endpoint, config, registry);
}

void live_clean_up(const char *endpoint)
{
    etw_clean_up(endpoint, autologger_has_started);
}

bool live_find_provider(const char *name, struct guid *guid)
{
    struct arena arena = {0};
    struct etw_providers installed;
    struct error unused;
    bool is_listed = etw_list_providers(&arena, &installed, &unused);
    bool is_found = false;
    for (size_t i = 0; is_listed && !is_found && i < installed.count; i++) {
        *guid = installed.items[i].guid;
        is_found = fold_equal(installed.items[i].name, name);
    }
    arena_release(&arena);
    return is_found;
}

const char *live_kind_name(void)
{
    return "etw";
}

struct record_supplement *live_create_merger(void)
{
    return merger_create();
}

bool live_lacks_raw_records(const struct session_spec *spec)
{
    (void)spec;
    return false;
}
