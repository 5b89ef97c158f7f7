#include "daemon/engine/cut/cut_marks.h"

#include <stdlib.h>

#define LANDMARK_SPACING 8192 /* records */

bool cut_marks_init(struct cut_marks *marks)
{
    marks->bits = calloc(marks->count / 4 + 1, 1);
    return marks->bits != NULL;
}

void cut_marks_release(struct cut_marks *marks)
{
    free(marks->bits);
    buffer_release(&marks->candidates);
    buffer_release(&marks->landmarks);
    table_release(&marks->needs);
}

void cut_marks_add_landmark(struct cut_marks *marks, struct cut_landmark landmark)
{
    if (landmark.number / LANDMARK_SPACING > marks->landmarks.size / sizeof landmark)
        buffer_append(&marks->landmarks, &landmark, sizeof landmark);
}

bool cut_marks_are_clear(const struct cut_marks *marks, uint64_t from, uint64_t until)
{
    uint8_t any = 0;
    for (uint64_t at = from / 4, end = (MIN(until, marks->end) + 3) / 4; at < end; at++)
        any |= marks->bits[at];
    return !any;
}

/* False: it is not needed so far. */
static bool take_if_needed(struct cut_marks *marks, const struct cut_candidate *candidate)
{
    if (candidate->meets != NEED_ALWAYS && !table_get(&marks->needs, candidate->meets))
        return false;
    cut_marks_set(marks, candidate->number, MARK_CONTEXT, candidate->role);
    if (candidate->needs != NEED_ALWAYS)
        cut_marks_need(marks, candidate->needs);
    return true;
}

void cut_marks_offer(struct cut_marks *marks, struct cut_candidate candidate)
{
    if (!take_if_needed(marks, &candidate))
        buffer_append(&marks->candidates, &candidate, sizeof candidate);
}

void cut_marks_take_all(struct cut_marks *marks, enum context_role first, enum context_role last)
{
    struct cut_candidate *candidates = (void *)marks->candidates.data;
    for (size_t i = 0; i < marks->candidates.size / sizeof *candidates; i++)
        if (candidates[i].role >= first && candidates[i].role <= last && !candidates[i].has_ended)
            candidates[i].meets = NEED_ALWAYS;
}

/* One candidate may need another that came before it, as an image needs its identity. */
bool cut_marks_settle(struct cut_marks *marks)
{
    struct cut_candidate *candidates = (void *)marks->candidates.data;
    for (size_t count = marks->candidates.size / sizeof *candidates, left;; count = left) {
        left = 0;
        for (size_t i = 0; i < count; i++)
            if (!take_if_needed(marks, &candidates[i]))
                candidates[left++] = candidates[i];
        if (left == count)
            return !marks->candidates.failed;
    }
}
