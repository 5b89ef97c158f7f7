/* A list of omissions as the Omissions message of docs/recording-format.md. */
#pragma once
#include "daemon/engine/omissions.h"
#include "proto/common/base/reader.h"

/* Appends the message's fields: nothing, for an empty list. */
void omissions_put(struct buffer *out, const struct omissions *list);
/* Adds the message's omissions to `list`. False: it is malformed, or memory ran out. */
bool omissions_read(struct reader message, struct arena *arena, struct omissions *list);
