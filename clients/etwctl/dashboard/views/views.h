/* The answers behind the page's screens. Each takes `source`, `from` and `until` in UTC, and those
 * that read events also `where`. web/dashboard/answers.ts has their types. */
#pragma once
#include "clients/etwctl/dashboard/views/view.h"

/* Its state, its extent, and what is missing from it. */
view_handler view_source;
/* Up to `count` rows: from `row` on, or from the first at the time `at`, or with `back` those
 * before that, the latest first. It goes no further than the row `stop`. */
view_handler view_rows;
/* How many events, and how many of those that pass, each of `columns` has, over all of the source;
 * and how many pass in the range. */
view_handler view_overview;
/* The rows of the slowest operations. */
view_handler view_slowest;
/* Rankings, a chart and a timeline. `pid`, `process` and `tid` choose what stands out, and with
 * `recent` the rankings go by the last moments. */
view_handler view_cpu;
/* The report's three flame graphs, and its modules that lack symbols. */
view_handler view_flame;
/* The names that a filter may use. */
view_handler view_names;
