#include "daemon/engine/etl/losses.h"

#include "proto/common/base/utf.h"

#include <stdlib.h>

static char *make_notice(struct losses *losses, const char *path, const char *notice)
{
    bool is_of_ending = notice && strstr(notice, CUT_NOTICE); /* which is never omitted */
    if (!notice || (losses->notice_count == LOSSES_MAX_NOTICES && !is_of_ending))
        return NULL;
    bool is_last = !is_of_ending && ++losses->notice_count == LOSSES_MAX_NOTICES;
    struct buffer text = {0};
    if (path)
        utf8_append_printable(&text, path, strlen(path));
    buffer_printf(&text, "%s%s%s", path ? ": " : "", notice,
                  is_last ? "; further damage is shown only as gaps" : "");
    buffer_append_char(&text, '\0');
    if (text.failed) {
        losses->failed = true;
        buffer_release(&text);
    }
    return text.data;
}

void losses_add(struct losses *losses, struct gap gap, int place, const char *path,
                const char *notice)
{
    char *text = make_notice(losses, path, notice);
    if (losses->count >= LOSSES_MAX && !text) {
        if (gap.stage != GAP_NONE)
            gap_merge(&losses->items[losses->count - 1].gap, &gap);
    } else if (array_reserve(&losses->items, &losses->capacity, losses->count + 1,
                             sizeof *losses->items)) {
        losses->items[losses->count] = (struct loss){gap, text, losses->count, place};
        losses->count++;
    } else {
        losses->failed = true;
        free(text);
    }
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left;
    const struct loss *b = right;
    if (a->gap.from_ticks != b->gap.from_ticks)
        return a->gap.from_ticks < b->gap.from_ticks ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void losses_finish(struct losses *losses, int64_t first_ticks, int64_t last_ticks)
{
    for (size_t i = 0; i < losses->count; i++) {
        struct gap *gap = &losses->items[i].gap;
        gap->from_ticks = MIN(MAX(gap->from_ticks, first_ticks), last_ticks);
        gap->until_ticks = MIN(MAX(gap->until_ticks, gap->from_ticks), last_ticks);
    }
    if (losses->count)
        qsort(losses->items, losses->count, sizeof *losses->items, compare_losses);
}

void losses_release(struct losses *losses)
{
    for (size_t i = 0; i < losses->count; i++)
        free(losses->items[i].notice);
    free(losses->items);
    *losses = (struct losses){0};
}
