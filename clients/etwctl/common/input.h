/* A command's source of events: trace files, the daemon's sessions or NATS, behind one read call.
 * The events are selected by --event and --where. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/c/reading.h"
#include "clients/etwctl/common/command.h"
#include "clients/etwctl/forward/fleet.h"
#include "clients/etwctl/terminal/progress.h"

/* Must not be moved or copied once open. Call input_close even if opening failed. */
struct input {
    etwd_trace *trace;
    struct progress progress;
    struct fleet *fleet;      /* used instead of `trace` when reading from NATS */
    struct span_input *spans; /* with --start and --stop; or NULL */
    bool has_warned_of_spans;
    struct time_window window; /* of files, from --from and --until */
    bool tells_coverage;       /* set by the caller: say what time a snapshot covers */
};

/* The command's operands name the files, which are decoded with --schemas, or the sessions. */
bool input_open_files(struct input *input, const struct arguments *arguments, struct error *err);
/* Selects nothing. */
bool input_begin_files(struct input *input, const struct arguments *arguments, struct error *err);
/* Also reads what is outside `input->window`, for a caller that needs to know what went before. */
bool input_open_whole_files(struct input *input, const struct arguments *arguments,
                            struct error *err);
bool input_open_sessions(struct input *input, const struct arguments *arguments,
                         const etwd_options *options, struct error *err);
/* As trace_begin_temporary. */
bool input_open_temporary(struct input *input, const struct arguments *arguments,
                          const struct ProtobufCMessage *request, const etwd_options *options,
                          struct error *err);
/* Reads from NATS. Adds --event and --where to `options`. */
bool input_open_fleet(struct input *input, const struct arguments *arguments,
                      struct fleet_options options, struct error *err);
/* What a file of the input's events lacks: by the command's options, by the marks of its own files,
 * and by access rules. It is added to `list`, in the arguments' arena. */
bool input_find_omissions(struct input *input, const struct arguments *arguments,
                          struct omissions *list, struct error *err);
void input_close(struct input *input);

/* Like trace_read_span, and fills `err` when it returns ETWD_FAILED. The caller must show the
 * span's notice. */
int input_read(struct input *input, struct event_span *span, int timeout_ms, struct error *err);
/* Fails if the trace has. */
bool input_check(const struct input *input, struct error *err);
void input_warn(struct input *input, const char *notice);
/* Says what access rules hide of each session, if anything. */
void input_tell_of_views(struct input *input);
