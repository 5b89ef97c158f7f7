#include "daemon/live/etw/provider_filter.h"

#include "daemon/engine/decode/extended.h"
#include "daemon/live/etw/delivery.h"
#include "proto/common/base/fold.h"
#include "proto/common/base/utf.h"

#define SHORTEST_CUT_NAME 14 /* an older Windows gives only this much of a process's name */
#define LONGEST_CUT_NAME 15

static uint64_t key_of(const struct guid *guid)
{
    return hash_bytes(guid, sizeof *guid, 0);
}

bool provider_filter_init(struct provider_filter *filter, const struct trace_spec *trace,
                          const struct etw_plan *plan)
{
    filter->trace = trace;
    filter->plan = plan;
    for (size_t i = 0; i < plan->provider_count; i++) {
        filter->has_groups |= trace->providers[i].is_group;
        if (!table_put(&filter->by_guid, key_of(&plan->providers[i].guid), &plan->providers[i]))
            return false;
    }
    return true;
}

void provider_filter_release(struct provider_filter *filter)
{
    table_release(&filter->by_guid);
    buffer_release(&filter->named_items);
}

static const struct etw_provider_settings *find(const struct provider_filter *filter,
                                                const struct guid *guid)
{
    const struct etw_provider_settings *provider = table_get(&filter->by_guid, key_of(guid));
    return provider && guid_equal(&provider->guid, guid) ? provider : NULL;
}

void provider_filter_name(struct provider_filter *filter, struct record *record)
{
    const struct etw_provider_settings *provider = find(filter, &record->guid);
    if (provider && provider->is_named)
        delivery_name_provider(record, provider->name, &filter->named_items);
}

static bool has_id(const struct id_list *list, uint32_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

/* As in ETW, letter case counts, and a name covers all of its opcodes. */
static bool has_event(const struct event_list *list, const struct schema *schema)
{
    for (size_t i = 0; i < list->names.count; i++) {
        size_t size = strlen(list->names.items[i].text);
        if (strncmp(schema->event, list->names.items[i].text, size) == 0 &&
            (!schema->event[size] || schema->event[size] == '/'))
            return true;
    }
    return has_id(&list->ids, schema->id);
}

static bool has_text(const struct text_list *list, const char *text, bool may_be_cut)
{
    size_t size = strlen(text);
    may_be_cut &= size >= SHORTEST_CUT_NAME && size <= LONGEST_CUT_NAME;
    for (size_t i = 0; i < list->count; i++)
        if (fold_equal(list->items[i].text, text) ||
            (may_be_cut && ascii_starts_with(list->items[i].text, text)))
            return true;
    return false;
}

/* ETW has already filtered a user-mode provider by process name, even where etwd does not know the
 * name. */
static bool is_writer_wanted(const struct provider_spec *spec, bool is_kernel_mode,
                             const struct event *event)
{
    const struct blob *container = event->extras ? event->extras->container : NULL;
    if ((spec->pids.count && !has_id(&spec->pids, event->pid)) ||
        (spec->container_ids.count &&
         !(container && has_text(&spec->container_ids, container->data, false))))
        return false;
    return !spec->processes.count || !is_kernel_mode ||
           (event->process && has_text(&spec->processes, event->process->name, true));
}

static bool passes(const struct provider_filter *filter, const struct record *record,
                   struct event *event)
{
    const struct etw_provider_settings *provider = find(filter, &record->guid);
    struct guid group;
    if (!provider && filter->has_groups && extended_provider_group(record, &group))
        provider = find(filter, &group);
    /* The rundown that etwd asked for has served its purpose. */
    const struct etw_clr_plan *clr = &filter->plan->clr;
    if (!provider && clr->runtime && guid_equal(&record->guid, &clr->rundown.guid))
        return false;
    if (!provider) /* the user-mode half of a stack is not a separate event */
        return !extended_is_user_stack(record);

    const struct provider_spec *spec =
        &filter->trace->providers[provider - filter->plan->providers];
    if (!event_list_is_empty(&spec->stack_events) && !has_event(&spec->stack_events, event->schema))
        event->stack = NULL;
    return (event_list_is_empty(&spec->events) ||
            has_event(&spec->events, event->schema) != spec->excludes_events) &&
           is_writer_wanted(spec, provider->is_kernel_mode, event);
}

bool provider_filter_passes(void *context, const struct record *record, struct event *event)
{
    struct provider_filter *filter = context;
    filter->has_dropped = !passes(filter, record, event);
    return !filter->has_dropped;
}
