/* `etwctl firings`: lists a session's triggers, their latest firings and their snapshots. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/calls.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/grid.h"

#define HIDDEN "hidden"

static void describe_triggers(struct buffer *out, const Etwd__V1__FiringsReply *reply)
{
    static const char *const titles[] = {"TRIGGER", "FIRED", "IN COOLDOWN", "THEN", "WHEN"};
    struct grid grid = {"lrrll", .colour = console_has_colour(STANDARD_OUTPUT)};
    grid_add_heading(&grid, titles);
    for (size_t i = 0; i < reply->n_triggers; i++) {
        const Etwd__V1__FiringsReply__Trigger *trigger = reply->triggers[i];
        grid_add(&grid, STYLE_BOLD, "%s", trigger->name);
        grid_add(&grid, STYLE_PLAIN, "%s",
                 trigger->has_fired_case ? count_format(trigger->fired).text : HIDDEN);
        grid_add(&grid, STYLE_PLAIN, "%s",
                 trigger->has_suppressed_case ? count_format(trigger->suppressed).text : HIDDEN);
        grid_add(&grid, STYLE_PLAIN, "%s", *reply->causes_denied ? HIDDEN : trigger->action);
        grid_add(&grid, STYLE_PLAIN, "%s", *reply->causes_denied ? HIDDEN : trigger->condition);
    }
    grid_finish(&grid, out);
}

/* `snapshot` may be NULL. */
static void add_firing(struct grid *grid, const Etwd__V1__FiringsReply__Firing *firing,
                       const Etwd__V1__FiringsReply__Snapshot *snapshot, bool is_denied)
{
    grid_add(grid, STYLE_PLAIN, "%s", *firing->time ? firing->time : "not known");
    grid_add(grid, STYLE_BOLD, "%s", firing->trigger);
    if (*firing->error)
        grid_add(grid, STYLE_RED, "none: %s", firing->error);
    else
        grid_add(grid, STYLE_PLAIN, "%s", snapshot ? snapshot->id : is_denied ? HIDDEN : "none");
    grid_add(grid, STYLE_PLAIN, "%s",
             !snapshot              ? ""
             : snapshot->unfinished ? "being written"
                                    : size_format(snapshot->bytes).text);
    grid_add(grid, STYLE_PLAIN, "%s",
             is_denied        ? HIDDEN
             : *firing->cause ? firing->cause
                              : "no longer known");
}

static void describe_firings(struct buffer *out, const Etwd__V1__FiringsReply *reply)
{
    static const char *const titles[] = {"FIRED AT", "TRIGGER", "SNAPSHOT", "SIZE", "ON"};
    struct grid grid = {"lllrl", .colour = console_has_colour(STANDARD_OUTPUT)};
    grid_add_heading(&grid, titles);
    for (size_t i = 0; i < reply->n_firings; i++) {
        const Etwd__V1__FiringsReply__Firing *firing = reply->firings[i];
        for (size_t j = 0; j < MAX(firing->n_snapshots, 1); j++)
            add_firing(&grid, firing, firing->n_snapshots ? firing->snapshots[j] : NULL,
                       *reply->causes_denied);
    }
    grid_finish(&grid, out);
}

static void describe(struct buffer *out, const ProtobufCMessage *message)
{
    const Etwd__V1__FiringsReply *reply = (const Etwd__V1__FiringsReply *)message;
    if (reply->n_triggers)
        describe_triggers(out, reply);
    else
        buffer_append_text(out, "The session has no triggers.\n");
    if (reply->n_firings) {
        buffer_append_char(out, '\n');
        describe_firings(out, reply);
    }
    if (reply->omitted_snapshots)
        buffer_printf(out, "and %s older snapshots\n", count_format(reply->omitted_snapshots).text);
}

static void warn(const char *what, const char *why)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s: %s", what, why);
    if (*why)
        console_warn(buffer_text(&text));
    buffer_release(&text);
}

static bool firings(const struct arguments *arguments, struct error *err)
{
    Etwd__V1__SessionRequest request = ETWD__V1__SESSION_REQUEST__INIT;
    request.session = (char *)arguments->operands.items[0];
    Etwd__V1__FiringsReply *reply = (void *)call_daemon(arguments, "Firings", &request.base, err);
    if (!reply)
        return false;
    bool ok = reply_print(arguments, &reply->base, describe, err);
    if (!wants_json(arguments)) {
        warn("firings are hidden", reply->firings_denied);
        warn("conditions, causes and snapshots are hidden", reply->causes_denied);
        warn("the snapshots cannot be listed", reply->snapshots_error);
    }
    protobuf_c_message_free_unpacked(&reply->base, NULL);
    return ok;
}

const struct command firings_command = {
    .name = "firings",
    .operands = "SESSION",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List a session's triggers, their latest firings and their snapshots",
    .details = "`etwctl snapshot SESSION --saved ID` fetches one of the snapshots.",
    .example = "etwctl firings hitch",
    .options = {&report_format_option, &socket_option},
    .run = firings,
};
