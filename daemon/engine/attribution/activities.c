#include "daemon/engine/attribution/activities.h"

static const struct store_limits activity_limits = {"activities", 16384, 4 * MIB};

struct open_activity {
    struct store_entry entry;
    int64_t ticks;
    /* It has started again before it stopped, so no stop can be matched with its own start. */
    bool is_ambiguous;
    uint64_t starts; /* that have had no stop */
};

size_t activity_name_size(const struct schema *schema)
{
    static const char *const endings[] = {"Start", "Stop", "Begin", "End"};
    const char *name = schema->event;
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (size > ending && strcmp(name + size - ending, endings[i]) == 0) {
            size -= ending;
            return size - (size > 1 && strchr("/_.- ", name[size - 1]));
        }
    }
    return size;
}

uint64_t activity_kind(const struct schema *schema)
{
    return hash_bytes(schema->event, activity_name_size(schema),
                      hash_bytes(&schema->guid, sizeof schema->guid, 0));
}

void activities_init(struct store *activities)
{
    store_init(activities, &activity_limits, NULL);
}

/* The pid is part of the key, so that no process learns when another logged an event. */
uint64_t activity_key(const struct event *event, const struct guid *id)
{
    return hash_bytes(id, sizeof *id, activity_kind(event->schema) + event->pid);
}

bool activities_apply(struct store *activities, struct event *event, const struct guid *id,
                      const struct timebase *timebase)
{
    if (guid_is_zero(id))
        return true;
    uint64_t key = activity_key(event, id);
    struct open_activity *open = store_get(activities, key);
    if (event->schema->meaning.phase == PHASE_BEGINS) {
        if (!open && !(open = store_add(activities, key, sizeof *open)))
            return false;
        open->ticks = event->ticks;
        open->is_ambiguous = open->starts++ > 0;
    } else if (open) {
        event->has_duration = !open->is_ambiguous && event->ticks >= open->ticks;
        if (event->has_duration)
            event->duration_ns =
                ticks_to_ns(ticks_between(open->ticks, event->ticks), timebase->frequency);
        if (--open->starts == 0)
            store_remove(activities, &open->entry);
    }
    return true;
}
