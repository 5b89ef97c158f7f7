/* Maps from kernel handles to the paths of files and registry keys. Most file and registry events
 * carry only a handle, and get their path from here. Part of a pipeline, and used on its thread. */
#pragma once
#include "daemon/engine/attribution/prescan.h"

/* I/O that was under way can complete after its file's name is deleted. */
#define NAME_LINGER_NS NS_PER_S

struct paths {
    struct store files;   /* by the FileKey field */
    struct store objects; /* by FileObject: one opening of a file */
    struct store keys;
    struct volumes volumes;
    const struct prescan *prescan; /* borrowed */
    int64_t linger_ticks;          /* how long a name is kept after its deletion */
};

/* The handles by which an operation identifies its file. Either may be 0. */
struct file_handle {
    uint64_t key;
    uint64_t object;
};

/* An event whose path is to be looked up. */
struct path_request {
    struct event *event;
    const struct meaning *meaning;
    struct arena *arena;     /* of its batch */
    int64_t file_ticks;      /* its time before a replay shifted it */
    struct file_handle file; /* for TOPIC_FILE_IO */
    bool is_late;            /* the event is out of order, so the maps may hold newer names */
};

void paths_init(struct paths *paths, const struct prescan *prescan,
                const struct timebase *timebase);
void paths_clear(struct paths *paths); /* frees all but the volumes, and leaves it usable */

/* Updates the maps from the event, and sets its path if it has one. False: out of memory. */
bool paths_apply(struct paths *paths, const struct path_request *request);
/* Removes the mapping that the event added, for when a lost event may have changed it since. */
void paths_forget(struct paths *paths, const struct path_request *request);
