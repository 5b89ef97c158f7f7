/* What a cut keeps of each record of a source, by the record's number in time order. Some records
 * are marked at once. Others are *candidates*, which are kept only if some kept record turns out to
 * need them. One thread. */
#pragma once
#include "daemon/engine/cut/context.h"
#include "proto/common/base/buffer.h"
#include "proto/common/base/table.h"

#define RECENT_NEED_BITS 10

/* A record's mark only ever rises. */
enum cut_mark {
    MARK_NONE,
    MARK_CONTEXT,  /* if it is outside the window, it moves to the window's edge */
    MARK_IN_PLACE, /* context that keeps its time, because a duration depends on it */
    MARK_SELECTED,
};

/* A need is one of these with an id. */
enum need_kind {
    NEED_PROCESS = 1,   /* with its threads and images */
    NEED_CODE,          /* the .NET methods of a process */
    NEED_ENDED_PROCESS, /* these two for events that come after the end of their subject */
    NEED_ENDED_THREAD,
    NEED_IMAGE_ID,
    NEED_FILE_VERSION,
    NEED_SCHEMAS, /* of a provider */
};

#define NEED_ALWAYS 0

static inline uint64_t need_of(enum need_kind kind, uint64_t id)
{
    return (id << 4 | kind) * UINT64_C(0x9e3779b97f4a7c15);
}

struct cut_candidate {
    uint64_t number : 56, role : 8;
    uint64_t meets;
    uint64_t needs; /* or NEED_ALWAYS */
    bool has_ended; /* its object had, before the window */
};

/* The time of one record in many. A reader can skip from one to the next if none between is marked.
 */
struct cut_landmark {
    uint64_t number;
    int64_t ticks;
};

/* Set `count`, call cut_marks_init, and leave the rest zeroed. */
struct cut_marks {
    uint64_t count;
    uint8_t *bits;             /* two for each record */
    uint64_t end;              /* no record from here on is marked */
    uint64_t kept[ROLE_COUNT]; /* the context that is marked */
    struct buffer candidates;  /* `failed` also stands for the table */
    struct buffer landmarks;   /* in order; some are missing if memory ran out */
    struct table needs;
    uint64_t recent_needs[1 << RECENT_NEED_BITS];
};

bool cut_marks_init(struct cut_marks *marks); /* false: out of memory */
void cut_marks_release(struct cut_marks *marks);

static inline enum cut_mark cut_marks_get(const struct cut_marks *marks, uint64_t number)
{
    return number < marks->end ? marks->bits[number / 4] >> number % 4 * 2 & 3 : MARK_NONE;
}

static inline void cut_marks_set(struct cut_marks *marks, uint64_t number, enum cut_mark mark,
                                 enum context_role role)
{
    enum cut_mark old = cut_marks_get(marks, number);
    if (mark <= old || UNLIKELY(number >= marks->count))
        return;
    marks->bits[number / 4] ^= (uint8_t)((old ^ mark) << number % 4 * 2);
    marks->end = MAX(marks->end, number + 1);
    if (mark != MARK_SELECTED)
        marks->kept[role] += old == MARK_NONE;
    else if (old != MARK_NONE)
        marks->kept[role]--;
}

static inline void cut_marks_need(struct cut_marks *marks, uint64_t need)
{
    uint64_t *recent = &marks->recent_needs[need >> (64 - RECENT_NEED_BITS)];
    if (LIKELY(*recent == need))
        return;
    *recent = need;
    marks->candidates.failed |= !table_put(&marks->needs, need, marks);
}

/* Call it for records in order. It keeps few of them. */
void cut_marks_add_landmark(struct cut_marks *marks, struct cut_landmark landmark);
/* Whether no record from `from` to before `until` is marked. It may be false if one nearby is. */
bool cut_marks_are_clear(const struct cut_marks *marks, uint64_t from, uint64_t until);

void cut_marks_offer(struct cut_marks *marks, struct cut_candidate candidate);
/* Keeps every candidate of the roles from `first` to `last`. */
void cut_marks_take_all(struct cut_marks *marks, enum context_role first, enum context_role last);
/* Marks the candidates that are needed. False: memory ran out, now or earlier. */
bool cut_marks_settle(struct cut_marks *marks);
