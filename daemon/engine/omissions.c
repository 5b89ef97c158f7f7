#include "daemon/engine/omissions.h"

#include "proto/common/base/calendar.h"
#include "proto/common/base/table.h"
#include "proto/common/base/utf.h"

/* NULL: out of memory. */
static const char *copy_text(struct arena *arena, const char *text)
{
    static const char ellipsis[] = "…";
    size_t size = text ? strlen(text) : 0;
    if (size <= OMISSION_TEXT_BYTES)
        return arena_text(arena, text ? text : "");
    size = utf8_cut(text, size, OMISSION_TEXT_BYTES - strlen(ellipsis));
    char *copy = arena_copy(arena, text, size + strlen(ellipsis));
    if (copy)
        memcpy(copy + size, ellipsis, sizeof ellipsis);
    return copy;
}

static uint64_t hash_optional_text(const char *text, uint64_t seed)
{
    return hash_bytes(text ? text : "", (text ? strlen(text) : 0) + 1, seed);
}

uint64_t omission_hash(const struct omission *omission)
{
    uint64_t hash = hash_bytes(&omission->window, sizeof omission->window, omission->kind);
    return hash_optional_text(omission->filter, hash_optional_text(omission->text, hash));
}

bool omissions_add(struct omissions *list, struct arena *arena, const struct omission *omission)
{
    uint64_t hash = omission_hash(omission);
    for (size_t i = 0; i < list->count; i++)
        if (omission_hash(&list->items[i]) == hash)
            return true;
    if (list->count == OMISSIONS_MAX)
        return true;
    struct omission copy = *omission;
    struct omission *items = arena_array(arena, list->count + 1, sizeof *items);
    if (!items || !(copy.text = copy_text(arena, copy.text)) ||
        !(copy.filter = copy_text(arena, copy.filter)) ||
        !(copy.from_file = copy_text(arena, copy.from_file)))
        return false;
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count++] = copy;
    list->items = items;
    return true;
}

bool omissions_add_all(struct omissions *list, struct arena *arena, const struct omissions *more,
                       const char *from_file)
{
    for (size_t i = 0; i < more->count; i++) {
        struct omission omission = more->items[i];
        if (!*omission.from_file)
            omission.from_file = from_file;
        if (!omissions_add(list, arena, &omission))
            return false;
    }
    return true;
}

unsigned omissions_bits(const struct omissions *list)
{
    unsigned omits = 0;
    for (size_t i = 0; i < list->count; i++)
        omits |= list->items[i].omits;
    return omits;
}

static void append_time(struct buffer *out, const char *word, int64_t utc_ns)
{
    char text[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, text);
    buffer_printf(out, " %s %.10s %.12sZ", word, text, text + 11);
}

void omission_describe(struct buffer *out, const struct omission *omission)
{
    if (*omission->from_file)
        buffer_printf(out, " was made from %s, which", omission->from_file);
    switch (omission->kind) {
    case OMISSION_SELECTION:
        buffer_printf(out, " was filtered, and has only the events%s%s%s%s",
                      *omission->text ? " that match " : "", omission->text,
                      *omission->filter ? " where " : "", omission->filter);
        break;
    case OMISSION_WINDOW:
        buffer_append_text(out, " was cut to a window, and has only the events");
        if (omission->window.from_utc_ns != INT64_MIN)
            append_time(out, "from", omission->window.from_utc_ns);
        if (omission->window.until_utc_ns != INT64_MAX)
            append_time(out, "until", omission->window.until_utc_ns);
        break;
    case OMISSION_VIEW:
        buffer_printf(out, " was recorded under access rules, which showed %s", omission->text);
        break;
    case OMISSION_UNKNOWN:
        buffer_printf(out, " does not say whether it was filtered, since %s", omission->text);
        break;
    default:
        buffer_printf(out, " has only %s", *omission->text ? omission->text : "some of the events");
    }
}

void omission_describe_view(struct buffer *out, const char *session, const char *text)
{
    buffer_printf(out, "access rules hide part of session '%s': you see %s", session, text);
}
