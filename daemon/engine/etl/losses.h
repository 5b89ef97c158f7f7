/* A bounded list of the gaps and warnings found in an .etl file. etl_prescan.c fills it, and the
 * reader reports its items in time order. */
#pragma once
#include "proto/event/batch.h"

#define LOSSES_MAX 1024       /* further gaps are merged into the last item */
#define LOSSES_MAX_NOTICES 16 /* the last says that further notices are omitted */

struct loss {
    struct gap gap; /* GAP_NONE for a notice alone; `from_ticks` still gives its time */
    char *notice;   /* or NULL */
    size_t number;  /* in the order found */
    int place;      /* the processor whose buffer has it, or one of the two below */
};

#define LOSS_ANYWHERE (-1)
#define LOSS_IN_HEADER (-2) /* it is the logfile header's count, which says nothing of when */

/* A zeroed struct is an empty list. */
struct losses {
    struct loss *items;
    size_t count;
    size_t capacity;
    size_t notice_count;
    bool failed; /* out of memory */
};

/* `notice` may be NULL. It is copied, with `path` as a prefix unless that is NULL. */
void losses_add(struct losses *losses, struct gap gap, int place, const char *path,
                const char *notice);
/* Clamps each gap to the trace's time range, and sorts the losses by start time. */
void losses_finish(struct losses *losses, int64_t first_ticks, int64_t last_ticks);
void losses_release(struct losses *losses);
