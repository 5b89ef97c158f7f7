/* The data of the CPU screen's chart and timeline, at about one value for each column. The caller
 * has the source's mutex. */
#pragma once
#include "clients/etwctl/dashboard/views/view.h"

#define CHART_MAX_PROCESSES 8
#define TIMELINE_MAX_BARS 16384 /* about; with many processors, each gets fewer columns */

/* What each owner counts as. The numbers before these are the processes' that are charted. */
enum { SERIES_OTHERS = CHART_MAX_PROCESSES, SERIES_UNKNOWN, SERIES_IDLE, SERIES_COUNT };

struct drawn_owner {
    uint8_t slice_series, sample_series;
    bool is_selected;
    uint32_t sample_amount; /* 0 if its samples are not charted */
};

struct cpu_picture {
    struct view_request *view;
    struct time_columns columns;
    const struct drawn_owner *owners;
    size_t charted; /* processes */
    bool has_slices;
    bool counts_samples; /* in place of time, which is not known */
};

/* For both, false means that memory has run out. */

/* Writes "chart": for each series, the time or else the samples in each column. */
bool cpu_picture_write_chart(const struct cpu_picture *picture);
/* Writes "timeline". A bar stands for one slice, or for those that are too short to draw; idle time
 * has none. */
bool cpu_picture_write_timeline(const struct cpu_picture *picture);

/* Each opens an object in a list, with the members that name it. */
void cpu_open_process(struct json *json, const struct process_row *process);
void cpu_open_thread(struct json *json, const struct indexed_thread *thread);
