#include "daemon/engine/attribution/paths.h"

static const struct store_limits file_limits = {"file_names", 131072, 16 * MIB, 4096};
static const struct store_limits object_limits = {"open_files", 32768, 4 * MIB, 1024};
static const struct store_limits key_limits = {"registry_keys", 262144, 64 * MIB, 4096};

/* The name follows, as a blob. */
struct name_entry {
    struct store_entry entry;
    int64_t from_ticks;
    int64_t end_ticks;
};

void paths_init(struct paths *paths, const struct prescan *prescan, const struct timebase *timebase)
{
    store_init(&paths->files, &file_limits, NULL);
    store_init(&paths->objects, &object_limits, NULL);
    store_init(&paths->keys, &key_limits, NULL);
    paths->volumes.count = 0;
    paths->volumes.overflows = 0;
    paths->prescan = prescan;
    paths->linger_ticks = ns_to_ticks(NAME_LINGER_NS, timebase->frequency);
}

void paths_clear(struct paths *paths)
{
    store_clear(&paths->files);
    store_clear(&paths->objects);
    store_clear(&paths->keys);
}

static bool is_newer(const struct name_entry *entry, const struct path_request *request)
{
    return request->is_late && entry && entry->from_ticks > request->file_ticks;
}

static bool set_name(struct store *store, uint64_t key, const struct blob *name,
                     const struct path_request *request)
{
    if (request->is_late && is_newer(store_get(store, key), request))
        return true;
    if (!name || !key) {
        store_remove(store, store_get(store, key));
        return true;
    }
    size_t size = sizeof *name + name->size + 1;
    struct name_entry *entry = store_add(store, key, sizeof *entry + size);
    if (!entry)
        return false;
    entry->from_ticks = request->file_ticks;
    memcpy(entry + 1, name, size);
    return true;
}

static void end_name(struct store *store, uint64_t key, const struct path_request *request)
{
    struct name_entry *entry = store_get(store, key);
    if (entry && !entry->entry.is_ended && !is_newer(entry, request)) {
        entry->end_ticks = request->file_ticks;
        store_end(store, &entry->entry);
    }
}

static const struct blob *find_name(const struct paths *paths, struct store *store, uint64_t key,
                                    const struct path_request *request)
{
    struct name_entry *entry = store_get(store, key);
    if (!entry || is_newer(entry, request))
        return NULL;
    store_refresh(store, &entry->entry);
    uint64_t since_end = (uint64_t)request->file_ticks - (uint64_t)entry->end_ticks;
    bool is_current = !entry->entry.is_ended || since_end <= (uint64_t)paths->linger_ticks;
    return is_current ? (const struct blob *)(entry + 1) : NULL;
}

static struct store *store_of(struct paths *paths, enum topic topic)
{
    return topic == TOPIC_FILE_NAME ? &paths->files : &paths->keys;
}

static const struct blob *name_of(struct paths *paths, enum topic topic, uint64_t key,
                                  const struct path_request *request)
{
    if (!key)
        return NULL;
    const struct blob *name = find_name(paths, store_of(paths, topic), key, request);
    return name ? name : prescan_name(paths->prescan, topic, key, request->file_ticks);
}

/* Sets the event's path from `name`, which may be NULL. `is_own`: the name is a field of the event.
 * Otherwise it is in a map, and must be copied. */
static bool show_file(const struct paths *paths, const struct path_request *request,
                      const struct blob *name, bool is_own)
{
    if (!name)
        return true;
    const struct blob *path = volumes_translate(&paths->volumes, name, request->arena);
    if (path == name && !is_own)
        path = blob_create(request->arena, name->data, name->size);
    request->event->path = path;
    return path != NULL;
}

static bool learn_name(struct paths *paths, const struct path_request *request,
                       const struct blob *name)
{
    struct store *store = store_of(paths, request->meaning->topic);
    uint64_t key = number_at(request->event, request->meaning->key);
    if (!set_name(store, key, name, request))
        return false;
    if (request->meaning->phase == PHASE_ENDS)
        end_name(store, key, request);
    return true;
}

static bool apply_file_io(struct paths *paths, const struct path_request *request,
                          const struct blob *own_name)
{
    struct file_handle file = request->file;
    if (request->meaning->phase == PHASE_BEGINS)
        return set_name(&paths->objects, file.object, own_name, request) &&
               show_file(paths, request, own_name, true);

    const struct blob *name = name_of(paths, TOPIC_FILE_NAME, file.key, request);
    if (!name)
        name = find_name(paths, &paths->objects, file.object, request);
    if (!name) /* a cut trace has FileIo/Name events for the files that were opened before it */
        name = find_name(paths, &paths->files, file.object, request);
    bool is_shown = show_file(paths, request, name ? name : own_name, !name);
    if (request->meaning->phase == PHASE_ENDS)
        end_name(&paths->objects, file.object, request);
    return is_shown;
}

static bool apply_key_io(struct paths *paths, const struct path_request *request,
                         const struct blob *own_name)
{
    struct event *event = request->event;
    uint64_t handle = number_at(event, request->meaning->key);
    if (!handle) {
        event->path = own_name;
        return true;
    }
    const struct blob *parent = name_of(paths, TOPIC_KEY_NAME, handle, request);
    if (!parent)
        return true;
    const char *child = own_name ? own_name->data : "";
    event->path =
        blob_join(request->arena, parent->data, *child && *child != '\\' ? "\\" : "", child);
    return event->path != NULL;
}

bool paths_apply(struct paths *paths, const struct path_request *request)
{
    const struct blob *name = text_at(request->event, request->meaning->name);
    const struct blob *drive = text_at(request->event, request->meaning->drive);
    switch (request->meaning->topic) {
    case TOPIC_VOLUME:
        if (name && drive)
            volumes_map(&paths->volumes, name->data, drive->data);
        return true;
    case TOPIC_IMAGE:
        return show_file(paths, request, name, true);
    case TOPIC_FILE_NAME:
        return learn_name(paths, request, name) && show_file(paths, request, name, true);
    case TOPIC_FILE_IO:
        return apply_file_io(paths, request, name);
    case TOPIC_KEY_NAME:
        request->event->path = name;
        return learn_name(paths, request, name);
    case TOPIC_KEY_IO:
        return apply_key_io(paths, request, name);
    default:
        return true;
    }
}

void paths_forget(struct paths *paths, const struct path_request *request)
{
    const struct meaning *meaning = request->meaning;
    if (meaning->topic == TOPIC_FILE_NAME || meaning->topic == TOPIC_KEY_NAME)
        set_name(store_of(paths, meaning->topic), number_at(request->event, meaning->key), NULL,
                 request);
    else if (meaning->topic == TOPIC_FILE_IO && meaning->phase == PHASE_BEGINS)
        set_name(&paths->objects, request->file.object, NULL, request);
}
