/* Writes the .etl of `dump` and `snapshot`, and says what is in it. */
#pragma once
#include "clients/etwctl/common/command.h"
#include "daemon/engine/source.h"
#include "daemon/engine/time_window.h"

/* Refuses the options that make no sense with an .etl, and an -o that is not a file. */
bool etl_output_check(const struct arguments *arguments, struct error *err);

/* Writes the events of the sources that are in the window, and that --event, --where and --count
 * select. The sources are of .etl files, and have not been read. `coverage` may be NULL. */
bool etl_output_write(const struct arguments *arguments, struct source *const *sources,
                      size_t count, struct time_window window, const char *coverage,
                      struct error *err);
