#include "daemon/server/triggers/trigger_text.h"

#include "daemon/server/triggers/triggers.h"
#include "proto/common/base/units.h"

static void append_alternatives(struct buffer *out, const char *before,
                                const struct text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s", i ? " or " : before, list->items[i].text);
}

void trigger_append_condition(struct buffer *out, const struct trigger_spec *trigger)
{
    if (trigger->query)
        buffer_printf(out, "a row of query '%s'", trigger->query->name);
    else if (trigger->count)
        buffer_printf(out, "%llu %s%s within %s", (unsigned long long)trigger->count,
                      trigger->span ? "span" : "event", trigger->count == 1 ? "" : "s",
                      duration_format(trigger->within_ns).text);
    else
        buffer_append_text(out, trigger->span        ? "a span"
                                : trigger->when.text ? "an event"
                                                     : "only on request");
    if (trigger->span) {
        append_alternatives(out, " from ", &trigger->span->start);
        append_alternatives(out, " to ", &trigger->span->stop);
    }
    if (trigger->when.text)
        buffer_printf(out, " where %s", trigger->when.text);
    if (trigger->lasting_ns)
        buffer_printf(out, ", lasting %s", duration_format(trigger->lasting_ns).text);
}

void trigger_append_action(struct buffer *out, const struct trigger_spec *trigger)
{
    if (trigger->saves_snapshot) {
        if (trigger->before_ns == NEVER_NS)
            buffer_append_text(out, "saves the history");
        else
            buffer_printf(out, "saves %s before", duration_format(trigger->before_ns).text);
        if (trigger->after_ns)
            buffer_printf(out, " and %s after", duration_format(trigger->after_ns).text);
        buffer_append_text(out, "; ");
    }
    if (trigger->run.text)
        buffer_printf(out, "runs session '%s' for %s; ", trigger->run.text,
                      duration_format(trigger->run_ns).text);
    buffer_printf(out, "cooldown %s", duration_format(trigger_cooldown_ns(trigger)).text);
}
