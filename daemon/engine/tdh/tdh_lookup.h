/* Asks TDH, the part of Windows that knows the installed providers, for an event's layout. TDH is
 * used only for metadata, never to decode a payload. Any thread. */
#pragma once
#include "daemon/engine/decode/lookup.h"
#include "proto/common/base/reader.h"

/* A decoder_lookup that needs no context. Names are in English if Windows has that language. It may
 * take seconds, since TDH loads providers' files and may query WMI. NULL: TDH has no layout for the
 * record, or this is not Windows. */
decoder_lookup tdh_look_up;

/* Gets a TRACE_EVENT_INFO, or with `is_map` an EVENT_MAP_INFO. */
typedef void tdh_schema_taker(void *context, bool is_map, struct reader bytes);
/* Gives `take` what tdh_look_up makes the layout from: the event's value maps, and then the event's
 * own description. It gives nothing where that returns NULL. */
void tdh_fetch_schema(const struct record *record, struct arena *scratch, tdh_schema_taker *take,
                      void *context);
