/* The interface through which an etwd_trace gets its events. There are two implementations:
 * sessions of the daemon, and trace files. Used on the reader's thread. */
#pragma once
#include "clients/c/options.h"
#include "clients/c/reading.h"
#include "clients/c/ready_signal.h"

/* An event span, which may be empty, with its source and timing. It is valid until the next call of
 * `next`, unless the caller holds its batch. */
struct source_span {
    struct event_span span;
    size_t source;               /* which session or source: each has one catalog at a time */
    int64_t shift_ns;            /* added to its times, to give several files one origin */
    int64_t watermark_ticks;     /* applies once the span has been read; INT64_MIN if unchanged */
    const struct blocks *blocks; /* in place of the span's events, or NULL; see `keeps_blocks` */
    const struct blob *result;   /* of a query that the daemon runs, or NULL */
};

enum event_source_result {
    EVENT_SOURCE_SPAN,
    EVENT_SOURCE_BUSY,  /* no span yet, but more input to scan: call again */
    EVENT_SOURCE_EMPTY, /* nothing until the ready signal is set */
    EVENT_SOURCE_ENDED,
    EVENT_SOURCE_FAILED,
};

/* Each implementation embeds this. */
struct event_source {
    const struct event_source_methods *methods;
    size_t source_count;
    const struct trace_files *files; /* or NULL */
    struct time_window window;       /* for files; see trace_set_window */
    bool keeps_blocks; /* set by the caller: `next` may return the blocks that a daemon sent */
};

struct event_source_methods {
    bool (*add)(struct event_source *input, const char *const *patterns, size_t count,
                const char *filter, struct error *err);
    enum event_source_result (*next)(struct event_source *input, struct source_span *next_span,
                                     struct error *err);
    void (*destroy)(struct event_source *input);
    /* Only for the daemon's sessions. `request` is a SelectQueryRequest. */
    bool (*add_query)(struct event_source *input, const struct ProtobufCMessage *request,
                      struct error *err);
    /* Likewise; as trace_view_of. */
    const char *(*view_of)(struct event_source *input, size_t source, struct omission *view);
};

/* `names` has at least one session or path. NULL: it failed. */
typedef struct event_source *event_source_open(const char *const *names, size_t count,
                                               const etwd_options *options,
                                               struct ready_signal *ready, struct error *err);
event_source_open sessions_event_source_open;
event_source_open files_event_source_open;
/* As trace_begin_temporary. */
struct event_source *temporary_event_source_open(const struct ProtobufCMessage *request,
                                                 const etwd_options *options,
                                                 struct ready_signal *ready, struct error *err);

/* Creates a batch that has only a notice, for an event source's own warnings. The caller drops
 * it. */
struct batch *notice_create(const struct timebase *timebase, const char *text, struct error *err);
