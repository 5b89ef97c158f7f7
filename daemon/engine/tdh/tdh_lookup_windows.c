#include "daemon/engine/tdh/tdh_lookup.h"

#include "daemon/engine/decode/event_info.h"
#include "daemon/engine/decode/kernel/kernel.h"
#include "daemon/engine/tdh/sized_query_windows.h"

#include <evntrace.h>

#include <evntcons.h>
#include <stdlib.h>
#include <tdh.h>

#define LANGUAGE_LIST_UNITS 512

struct tdh_query {
    EVENT_RECORD *event;
    struct arena *arena;
    tdh_schema_taker *take; /* or NULL */
    void *context;
    wchar_t *map_name;
};

static ULONG ask_event(const void *subject, void *answer, ULONG *size)
{
    const struct tdh_query *query = subject;
    return TdhGetEventInformation(query->event, 0, NULL, answer, size);
}

static ULONG ask_map(const void *subject, void *answer, ULONG *size)
{
    const struct tdh_query *query = subject;
    return TdhGetEventMapInformation(query->event, query->map_name, answer, size);
}

/* The answer's buffer was zeroed and may be too large. What it holds ends with a string. */
static void give(const struct tdh_query *query, bool is_map, struct reader answer)
{
    size_t size = answer.left;
    while (size && !answer.next[size - 1])
        size--;
    if (query->take)
        query->take(query->context, is_map,
                    reader_over(answer.next, MIN(answer.left, size + size % 2 + sizeof(wchar_t))));
}

static const struct value_map *find_map(void *context, const char *name)
{
    struct tdh_query *query = context;
    struct reader info;
    query->map_name = wide_from_utf8(name);
    bool is_found =
        query->map_name && !query_with_growing_buffer(ask_map, query, query->arena, &info);
    free(query->map_name);
    if (is_found)
        give(query, true, info);
    return is_found ? event_map_parse(info, query->arena) : NULL;
}

static const struct layout *describe(const struct record *record, struct tdh_query query)
{
    EVENT_RECORD event = {
        .EventHeader =
            {
                .Size = sizeof event.EventHeader,
                .Flags = (record->pointer_size == 4 ? EVENT_HEADER_FLAG_32_BIT_HEADER
                                                    : EVENT_HEADER_FLAG_64_BIT_HEADER) |
                         (record->kind == RECORD_CLASSIC ? EVENT_HEADER_FLAG_CLASSIC_HEADER : 0),
                .ThreadId = record->tid,
                .ProcessId = record->pid,
                .EventDescriptor = {record->id, (UCHAR)record->version, record->channel,
                                    record->level, record->opcode, record->task, record->keywords},
            },
        .UserDataLength = (USHORT)record->payload_size,
        .UserData = (void *)record->payload,
    };
    memcpy(&event.EventHeader.ProviderId, &record->guid, sizeof record->guid);
    query.event = &event;
    struct reader info;
    if (query_with_growing_buffer(ask_event, &query, query.arena, &info))
        return NULL;
    const struct layout *layout = event_info_parse(info, find_map, &query, query.arena);
    if (layout)
        give(&query, false, info);
    return layout;
}

/* Wine's own tdh.dll ends the process when it is asked about an event. */
static bool is_wines_tdh(void)
{
    static const char mark[] = "Wine builtin DLL";
    const char *module = (const char *)GetModuleHandleW(L"tdh.dll");
    return module && memcmp(module + sizeof(IMAGE_DOS_HEADER), mark, strlen(mark)) == 0;
}

static const struct layout *look_up(const struct record *record, struct tdh_query query)
{
    /* TDH has no WPP formats of its own, and an event that fakes a kernel class must not get the
     * kernel's layout. */
    if (record->kind == RECORD_MESSAGE || kernel_class_of(&record->guid) >= 0 || is_wines_tdh())
        return NULL;
    /* An event's name is made of its task and opcode names. Use English, so that patterns and rules
     * match in any Windows language. The thread may be a program's own, so its choice is put back.
     */
    wchar_t languages[LANGUAGE_LIST_UNITS] = L"";
    ULONG count = 0;
    GetThreadPreferredUILanguages(MUI_LANGUAGE_NAME | MUI_THREAD_LANGUAGES, &count, languages,
                                  &(ULONG){COUNT(languages)});
    SetThreadPreferredUILanguages(MUI_LANGUAGE_NAME, L"en-US\0", NULL);
    struct record named = kernel_as_classic(record);
    const struct layout *layout = describe(&named, query);
    SetThreadPreferredUILanguages(MUI_LANGUAGE_NAME, count ? languages : NULL, NULL);
    return layout;
}

const struct layout *tdh_look_up(void *context, const struct record *record, struct arena *scratch)
{
    (void)context;
    return look_up(record, (struct tdh_query){.arena = scratch});
}

void tdh_fetch_schema(const struct record *record, struct arena *scratch, tdh_schema_taker *take,
                      void *context)
{
    look_up(record, (struct tdh_query){NULL, scratch, take, context});
}
