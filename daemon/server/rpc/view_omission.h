/* Tells a client what its view hides, and by which rules. It reads only the rules that make up the
 * view, which Explain shows to the same client, and never an event. */
#pragma once
#include "daemon/engine/omissions.h"
#include "daemon/server/access/view.h"

/* Appends the `text` of an OMISSION_VIEW, such as "only the events of your own user's processes
 * (etwd.yaml:12, scope: user)". `view` is not NULL. */
void view_describe(struct buffer *out, const struct view *view);
unsigned view_omits(const struct view *view); /* bits of enum omitted */
