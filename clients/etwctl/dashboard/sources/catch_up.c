#include "clients/etwctl/dashboard/sources/catch_up.h"

static uint64_t run_of(const struct event *event)
{
    return event->origin ? event->origin->source : 0;
}

void catch_up_note(struct catch_up *self, const struct event_span *span)
{
    if (!span->count || span->batch->is_state)
        return;
    const struct event *last = span->events + span->count - 1;
    size_t ties = 1;
    while (ties < span->count && (last - ties)->ticks == last->ticks)
        ties++;
    bool goes_on = self->ties && ties == span->count && self->ticks == last->ticks;
    self->ties = ties + (goes_on ? self->ties : 0);
    self->run = run_of(last);
    self->clock = span->batch->timebase;
    self->ticks = last->ticks;
}

bool catch_up_skip(struct catch_up *self, struct event_span *span)
{
    if (self->is_skipping && span->gap) {
        self->is_skipping = span->gap->until_ticks <= self->ticks;
        span->notice = self->is_skipping ? NULL : span->notice;
        span->gap = self->is_skipping ? NULL : span->gap;
    }
    while (self->is_skipping && span->count && !span->batch->is_state) {
        const struct event *event = span->events;
        if (run_of(event) != self->run || event->ticks > self->ticks) {
            self->is_skipping = false;
            return self->has_skipped && run_of(event) == self->run;
        }
        span->events++;
        span->count--;
        self->has_skipped = true;
        if (event->ticks == self->ticks && ++self->skipped_ties == self->ties) {
            self->is_skipping = false;
            return true;
        }
    }
    return false;
}
