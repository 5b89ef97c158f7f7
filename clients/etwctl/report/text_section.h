/* The sections of the report's text: a title with a note, and then a table. */
#pragma once
#include "clients/etwctl/report/trace_report.h"

#define MAX_ROWS 10

struct page_text {
    struct buffer *out;
    bool colour;
    bool names_files; /* there are several, so each row says which it is from */
    bool gives_times; /* there are several files or days, so each operation says when it was */
};

/* Writes a section's title and note, and returns the grid for its rows. */
struct grid begin_section(const struct page_text *page, const char *alignment, const char *title,
                          const char *note, ...) PRINTF(4, 5);
/* Writes the grid, and says how many of the `rows` are beyond MAX_ROWS. */
void end_section(const struct page_text *page, struct grid *grid, uint64_t rows);
void grid_add_time(struct grid *grid, int64_t utc_ns);

static inline struct unit_text time_span(uint64_t ns)
{
    return duration_format((int64_t)MIN(ns, INT64_MAX));
}

/* The sections on functions, waits, .NET and drivers, where the trace has their events. */
void describe_analysis(const struct page_text *page, const struct analysis *analysis);
