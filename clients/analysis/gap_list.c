#include "clients/analysis/gap_list.h"

#include "clients/analysis/sections.h"
#include "daemon/engine/export/display.h"
#include "proto/common/base/calendar.h"

static void add_totals(struct gap_list *list, const struct timed_gap *timed, bool is_whole)
{
    list->from_utc_ns =
        list->count ? MIN(list->from_utc_ns, timed->from_utc_ns) : timed->from_utc_ns;
    list->until_utc_ns =
        list->count ? MAX(list->until_utc_ns, timed->until_utc_ns) : timed->until_utc_ns;
    list->count++;
    bool is_counted = is_whole && timed->gap.events != COUNT_UNKNOWN;
    list->has_uncounted |= !is_counted || timed->gap.buffers;
    add_to(&list->lost_events, is_counted ? timed->gap.events : 0);
    add_to(&list->lost_buffers, is_whole ? timed->gap.buffers : 0);
}

static void add_cause(struct gap_list *list, const char *cause)
{
    size_t i = 0;
    while (i < GAP_LIST_MAX_CAUSES && list->causes[i] && strcmp(list->causes[i], cause) != 0)
        i++;
    if (i < GAP_LIST_MAX_CAUSES)
        list->causes[i] = cause;
    list->explained++;
}

void gap_list_add(struct gap_list *list, const struct event_span *span, struct time_window window,
                  bool keeps_latest)
{
    const struct timebase *clock = &span->batch->timebase;
    const struct origin *origin = span->batch->gap_origin;
    if (!time_window_touches_gap(window, clock, span->gap))
        return;
    struct timed_gap timed = {*span->gap, timebase_utc_ns(clock, span->gap->from_ticks),
                              timebase_utc_ns(clock, span->gap->until_ticks)};
    copy_cut(timed.file, sizeof timed.file, origin && origin->file ? origin->file : "");
    copy_cut(timed.session, sizeof timed.session, span->session ? span->session : "");
    if ((timed.cause = span->gap_cause))
        add_cause(list, timed.cause);
    if (list->count < GAP_LIST_MAX) {
        list->rows[list->count] = timed;
    } else if (keeps_latest) {
        list->rows[list->oldest] = timed;
        list->oldest = (list->oldest + 1) % GAP_LIST_MAX;
    }
    add_totals(list, &timed, time_window_holds_gap(window, clock, span->gap));
}

const struct timed_gap *gap_list_at(const struct gap_list *list, size_t index)
{
    return index < MIN(list->count, GAP_LIST_MAX)
               ? &list->rows[(list->oldest + index) % GAP_LIST_MAX]
               : NULL;
}

static void append_count(struct buffer *out, uint64_t count, const char *noun)
{
    buffer_printf(out, "%s %s%s", count_format(count).text, noun, count == 1 ? "" : "s");
}

static void describe_loss(struct buffer *out, const struct gap_list *list)
{
    if (list->has_uncounted && !list->lost_events && !list->lost_buffers) {
        buffer_append_text(out, "an unknown number of events were lost");
        return;
    }
    buffer_append_text(out, list->has_uncounted ? "at least " : "");
    if (list->lost_events || !list->lost_buffers)
        append_count(out, list->lost_events, "event");
    buffer_append_text(out, list->lost_events && list->lost_buffers ? " and " : "");
    if (list->lost_buffers)
        append_count(out, list->lost_buffers, "buffer");
    bool is_one =
        (list->lost_events | list->lost_buffers) == 1 && list->lost_events != list->lost_buffers;
    buffer_append_text(out, is_one ? " was lost" : " were lost");
}

static void append_causes(struct buffer *out, const struct gap_list *list)
{
    for (size_t i = 0; i < GAP_LIST_MAX_CAUSES && list->causes[i]; i++)
        buffer_printf(out, "%s%s", i ? " or " : "", list->causes[i]);
}

/* The file that all the gaps are in; or NULL. */
static const char *only_file(const struct gap_list *list)
{
    for (size_t i = 1; i < MIN(list->count, GAP_LIST_MAX); i++)
        if (strcmp(list->rows[i].file, list->rows->file) != 0)
            return NULL;
    return list->count <= GAP_LIST_MAX && *list->rows->file ? list->rows->file : NULL;
}

void gap_list_describe(struct buffer *out, const struct gap_list *list)
{
    if (!list->count)
        return;
    if (list->explained == list->count)
        append_causes(out, list);
    else
        describe_loss(out, list);
    buffer_append_text(out, ", in ");
    append_count(out, list->count, "gap");
    if (only_file(list))
        buffer_printf(out, " of %s", only_file(list));
    char from[TIME_TEXT_BYTES], until[TIME_TEXT_BYTES];
    calendar_format_ns(list->from_utc_ns, from);
    calendar_format_ns(list->until_utc_ns, until);
    bool is_instant = list->from_utc_ns == list->until_utc_ns, is_one = list->count == 1;
    buffer_printf(out, " %s %.10s %.12sZ",
                  is_instant ? "at"
                  : is_one   ? "from"
                             : "between",
                  from, from + 11);
    if (!is_instant)
        buffer_printf(out, " %s %.10s %.12sZ", is_one ? "to" : "and", until, until + 11);
    if (list->explained && list->explained < list->count) {
        buffer_printf(out, "; in %s of those, ", count_format(list->explained).text);
        append_causes(out, list);
    }
}

void gap_list_write(struct json *json, const struct gap_list *list)
{
    json_open(json, "gaps", '{');
    json_unsigned(json, "lost_events", list->lost_events);
    json_unsigned(json, "lost_buffers", list->lost_buffers);
    json_open(json, "rows", '[');
    const struct timed_gap *timed;
    for (size_t i = 0; (timed = gap_list_at(list, i)); i++) {
        json_open(json, NULL, '{');
        json_time(json, "from", timed->from_utc_ns);
        json_time(json, "until", timed->until_utc_ns);
        json_text(json, "stage", gap_stage_name(timed->gap.stage));
        if (timed->gap.events != COUNT_UNKNOWN)
            json_unsigned(json, "events", timed->gap.events);
        json_unsigned(json, "buffers", timed->gap.buffers);
        if (timed->cause)
            json_text(json, "cause", timed->cause);
        if (*timed->file)
            json_text(json, "file", timed->file);
        if (*timed->session)
            json_text(json, "session", timed->session);
        json_close(json, '}');
    }
    report_close_rows(json, list->count, GAP_LIST_MAX);
}
