/* Windows only: has Windows' own OpenTrace read .etl files that etwd wrote, as WPA and PerfView do,
 * and compares what it delivers with what etwd reads. */
#pragma once
#include "clients/etwctl/selftest/selftest.h"

/* `paths` are of a session's closed files, with the self-test's numbered events. It reports
 * etl.merged and etl.opens. */
void judge_etl_reading(struct selftest *test, const char *const *paths, size_t count);
