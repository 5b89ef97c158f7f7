/* `etwctl status`: prints the daemon's sessions, subscribers, outputs and per-user usage. */
#include "clients/etwctl/commands/commands.h"
#include "clients/etwctl/common/calls.h"
#include "clients/etwctl/common/options.h"
#include "clients/etwctl/terminal/console.h"
#include "clients/etwctl/terminal/grid.h"

#include <stdio.h>

static enum style loss_style(uint64_t lost)
{
    return lost ? STYLE_RED : STYLE_PLAIN;
}

static void add_counts(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    grid_add_count(grid, STYLE_PLAIN, session->events);
    grid_add_count(grid, loss_style(session->gaps), session->gaps);
    if (session->lost_buffers)
        grid_add(grid, STYLE_RED, "%s + %s buffers", count_format(session->lost_events).text,
                 count_format(session->lost_buffers).text);
    else
        grid_add_count(grid, loss_style(session->lost_events), session->lost_events);
}

static void add_busiest(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    for (size_t i = 0; i < session->n_busiest; i++) {
        grid_add(grid, STYLE_BOLD, "%s", session->name);
        grid_add(grid, STYLE_PLAIN, "%s", session->busiest[i]->provider);
        grid_add_count(grid, STYLE_PLAIN, session->busiest[i]->events);
    }
}

static void add_session(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    grid_add(grid, STYLE_BOLD, "%s", session->name);
    grid_add(grid,
             strcmp(session->state, "running") == 0  ? STYLE_GREEN
             : strcmp(session->state, "failed") == 0 ? STYLE_RED
                                                     : STYLE_PLAIN,
             "%s", session->state);
    grid_add(grid, STYLE_PLAIN, "%s", session->source);
    grid_add(grid, STYLE_PLAIN, "%s", session->start);
    if (session->has_events_case)
        add_counts(grid, session);
    else
        for (int i = 0; i < 3; i++)
            grid_add(grid, STYLE_PLAIN, "hidden");
    grid_add_count(grid, STYLE_PLAIN, session->n_subscribers);
    grid_add(grid, STYLE_RED, "%s", session->error);
}

static void add_skips(struct grid *grid, uint64_t skips)
{
    if (skips)
        grid_add(grid, STYLE_RED, "events skipped before the filter; gaps: %s",
                 count_format(skips).text);
    else
        grid_add(grid, STYLE_PLAIN, "%s", "");
}

static void add_subscribers(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    for (size_t i = 0; i < session->n_subscribers; i++) {
        const Etwd__V1__SubscriberStatus *subscriber = session->subscribers[i];
        grid_add(grid, STYLE_BOLD, "%s", session->name);
        grid_add(grid, STYLE_PLAIN, "%u", (unsigned)subscriber->pid);
        grid_add(grid, STYLE_PLAIN, "%s", subscriber->program);
        grid_add(grid, STYLE_PLAIN, "%s", subscriber->user);
        grid_add_count(grid, STYLE_PLAIN, subscriber->matched);
        grid_add_count(grid, STYLE_PLAIN, subscriber->delivered);
        grid_add_count(grid, loss_style(subscriber->dropped), subscriber->dropped);
        grid_add_count(grid, STYLE_PLAIN, subscriber->queued);
        grid_add(grid, STYLE_PLAIN, "%s of %s", size_format(subscriber->queued_bytes).text,
                 size_format(subscriber->queue_limit_bytes).text);
        grid_add(grid, STYLE_PLAIN, "%sms", count_format(subscriber->lag_ms).text);
        add_skips(grid, subscriber->skips);
    }
}

static void add_outputs(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    for (size_t i = 0; i < session->n_outputs; i++) {
        const Etwd__V1__OutputStatus *output = session->outputs[i];
        grid_add(grid, STYLE_BOLD, "%s", session->name);
        grid_add(grid, STYLE_PLAIN, "%s", output->folder);
        grid_add_count(grid, STYLE_PLAIN, output->files);
        grid_add(grid, STYLE_PLAIN, "%s", size_format(output->bytes).text);
        grid_add_count(grid, STYLE_PLAIN, output->delivered);
        grid_add_count(grid, loss_style(output->dropped), output->dropped);
        grid_add_count(grid, STYLE_PLAIN, output->queued);
        if (*output->error)
            grid_add(grid, STYLE_RED, "%s", output->error);
        else
            add_skips(grid, output->skips);
    }
}

static void add_history(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    const Etwd__V1__HistoryStatus *history = session->history;
    if (!history)
        return;
    grid_add(grid, STYLE_BOLD, "%s", session->name);
    grid_add(grid, STYLE_PLAIN, "%s of %s", size_format(history->bytes).text,
             size_format(history->limit_bytes).text);
    grid_add(grid, STYLE_PLAIN, "%s",
             duration_format((int64_t)(history->span_ms * NS_PER_MS)).text);
}

static void add_triggers(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    for (size_t i = 0; i < session->n_triggers; i++) {
        grid_add(grid, STYLE_BOLD, "%s", session->name);
        grid_add(grid, STYLE_PLAIN, "%s", session->triggers[i]->name);
        grid_add_count(grid, STYLE_PLAIN, session->triggers[i]->fired);
        grid_add_count(grid, STYLE_PLAIN, session->triggers[i]->suppressed);
    }
}

/* Unless `all` is set, lists only the session's tables that have overflowed. */
static void add_tables(struct grid *grid, const Etwd__V1__SessionStatus *session, bool all)
{
    for (size_t i = 0; i < session->n_tables; i++) {
        const Etwd__V1__TableStatus *table = session->tables[i];
        if (!all && !table->overflows)
            continue;
        grid_add(grid, STYLE_BOLD, "%s", session->name);
        grid_add(grid, STYLE_PLAIN, "%s", table->name);
        grid_add_count(grid, STYLE_PLAIN, table->entries);
        grid_add_count(grid, STYLE_PLAIN, table->limit);
        grid_add_count(grid, loss_style(table->overflows), table->overflows);
    }
}

static void add_all_tables(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    add_tables(grid, session, true);
}

static void add_overflowing_tables(struct grid *grid, const Etwd__V1__SessionStatus *session)
{
    add_tables(grid, session, false);
}

struct section {
    const char *alignment;
    const char *titles[GRID_MAX_COLUMNS];
    void (*add)(struct grid *grid, const Etwd__V1__SessionStatus *session);
};

/* Leaves out a table that has only its heading. */
static void describe_section(struct buffer *out, const Etwd__V1__StatusReply *reply,
                             const struct section *section)
{
    struct grid grid = {section->alignment, .colour = console_has_colour(STANDARD_OUTPUT)};
    grid_add_heading(&grid, section->titles);
    for (size_t i = 0; i < reply->n_sessions; i++)
        section->add(&grid, reply->sessions[i]);
    if (grid.cell_count > strlen(grid.alignment))
        buffer_append_text(out, out->size ? "\n" : "");
    else
        grid.cell_count = 0;
    grid_finish(&grid, out);
}

static void add_share(struct grid *grid, enum style style, const char *used, const char *limit)
{
    grid_add(grid, style, "%s%s%s", used, limit ? " of " : "", limit ? limit : "");
}

static void add_user(struct grid *grid, const Etwd__V1__UserStatus *user)
{
    bool is_limited = !user->administrator;
    char cpu[32] = "hidden";
    char cpu_limit[32];
    if (user->has_cpu_percent_case)
        snprintf(cpu, sizeof cpu, "%u%%", (unsigned)user->cpu_percent);
    snprintf(cpu_limit, sizeof cpu_limit, "%u%%", (unsigned)user->cpu_limit_percent);
    grid_add(grid, STYLE_BOLD, "%s", user->user);
    grid_add_count(grid, STYLE_PLAIN, user->connections);
    grid_add_count(grid, STYLE_PLAIN, user->subscriptions);
    add_share(grid, user->slowed ? STYLE_RED : STYLE_PLAIN, cpu, is_limited ? cpu_limit : NULL);
    add_share(grid, STYLE_PLAIN,
              user->has_memory_bytes_case ? size_format(user->memory_bytes).text : "hidden",
              is_limited ? size_format(user->memory_limit_bytes).text : NULL);
    add_share(grid, STYLE_PLAIN, size_format(user->queue_bytes).text,
              is_limited ? size_format(user->queue_limit_bytes).text : NULL);
    grid_add(grid, user->slowed ? STYLE_RED : STYLE_PLAIN, "%s",
             user->slowed ? "slowed by 'limits: cpu'"
             : is_limited ? ""
                          : "not limited");
}

static void describe_users(struct buffer *out, const Etwd__V1__StatusReply *reply)
{
    static const char *const titles[GRID_MAX_COLUMNS] = {
        "USER", "CONNECTIONS", "SUBSCRIPTIONS", "CPU", "MEMORY", "QUEUES", ""};
    struct grid grid = {"lrrrrrl", .colour = console_has_colour(STANDARD_OUTPUT)};
    buffer_append_text(out, "\n");
    grid_add_heading(&grid, titles);
    for (size_t i = 0; i < reply->n_users; i++)
        add_user(&grid, reply->users[i]);
    grid_finish(&grid, out);
}

static void describe(struct buffer *out, const ProtobufCMessage *message)
{
    const Etwd__V1__StatusReply *reply = (const Etwd__V1__StatusReply *)message;
    const struct section sections[] = {
        {"llllrrrrl",
         {"SESSION", "STATE", "SOURCE", "START", "EVENTS", "GAPS", "LOST", "SUBSCRIBERS", ""},
         add_session},
        {"lrllrrrrrrl",
         {"SESSION", "PID", "PROGRAM", "USER", "MATCHED", "DELIVERED", "DROPPED", "QUEUED", "QUEUE",
          "LAG", ""},
         add_subscribers},
        {"llrrrrrl",
         {"SESSION", "FOLDER", "FILES", "SIZE", "WRITTEN", "DROPPED", "QUEUED", ""},
         add_outputs},
        {"lrr", {"SESSION", "HISTORY", "REACHES BACK"}, add_history},
        {"llrr", {"SESSION", "TRIGGER", "FIRED", "IN COOLDOWN"}, add_triggers},
        {"llr", {"SESSION", "BUSIEST", "EVENTS"}, add_busiest},
        {"llrrr",
         {"SESSION", "TABLE", "ENTRIES", "LIMIT", "OVERFLOWS"},
         reply->n_sessions == 1 ? add_all_tables : add_overflowing_tables},
    };
    for (size_t i = 0; i < COUNT(sections); i++)
        describe_section(out, reply, &sections[i]);
    if (!reply->n_sessions)
        buffer_append_text(out, "The daemon has no sessions that you may see.\n");
    if (reply->n_users)
        describe_users(out, reply);
}

static bool status(const struct arguments *arguments, struct error *err)
{
    Etwd__V1__StatusRequest request = ETWD__V1__STATUS_REQUEST__INIT;
    if (arguments->operands.count)
        request.session = (char *)arguments->operands.items[0];
    return call_and_print(arguments, "Status", &request.base, describe, err);
}

const struct command status_command = {
    .name = "status",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Show the daemon's sessions, their subscribers, and what each user takes",
    .details = "For each subscriber, matched = delivered + dropped + queued.",
    .example = "etwctl status --format json",
    .options = {&report_format_option, &socket_option},
    .run = status,
};
