/* Works out what a selection leaves out, for the file or the stream that has only its events. */
#pragma once
#include "daemon/engine/filter/selection.h"
#include "daemon/engine/omissions.h"

/* Whether its filters read only what is the same for all of a process's events of one kind. */
bool selection_goes_by_process(const struct selection *selection);

/* Adds the OMISSION_SELECTION of these patterns and this filter, unless they select everything. No
 * patterns mean all events, and `filter` may be NULL. */
bool omissions_add_selection(struct omissions *list, struct arena *arena,
                             const char *const *patterns, size_t count, const char *filter,
                             struct error *err);
