#include "proto/common/base/buffer.h"
#include "tests/support/check.h"
#include "tests/support/kernel_script.h"

#define KERNEL UINT64_C(0xfffff80000000000)
#define GAME UINT64_C(0x400000)

static struct script *start_game(void)
{
    struct script *s = script_create();
    script_image(s, OP_DC_START, 0, KERNEL, "\\nt");
    script_process(s, OP_DC_START, 8, "game", 18);
    script_thread(s, OP_DC_START, 8, 12);
    script_image(s, OP_DC_START, 8, GAME, "\\game");
    return s;
}

/* Opcode 32 takes a frame, and 37 and 38 a key. */
static size_t walk(struct script *s, uint8_t opcode, size_t event, uint32_t tid, uint64_t value)
{
    return script_add(s, 24, opcode, 2, "qddq", s->records[event].ticks, tid ? 8 : 0, tid, value);
}

static void check_stack(const char *label, const struct event *event, const char *expected)
{
    struct buffer text = {0};
    for (size_t i = 0; event->stack && i < event->stack->depth; i++) {
        const struct stack_frame *frame = &event->stack->frames[i];
        buffer_printf(&text, "%s+%d ", frame->module ? frame->module->name : "?",
                      (int)(frame->address & 0xfff));
    }
    CHECK_TEXT(label, buffer_text(&text), expected);
    buffer_release(&text);
}

static void user_half_serves_the_waiting(void)
{
    struct script *s = start_game();
    size_t samples[3];
    for (size_t i = 0; i < COUNT(samples); i++) {
        samples[i] = script_sample(s, 12);
        walk(s, 32, samples[i], 12, KERNEL + i);
    }
    script_image(s, OP_END, 8, GAME, "\\game");
    s->records[walk(s, 32, samples[1], 12, GAME + 7)].cpu = 3;
    size_t after = script_sample(s, 12);
    walk(s, 32, after, 12, GAME + 8);
    script_play(s);
    check_stack("missed its own", s->events[samples[0]], "nt+0 ");
    check_stack("named", s->events[samples[1]], "nt+1 game+7 ");
    check_stack("waiting", s->events[samples[2]], "nt+2 game+7 ");
    check_stack("unloaded", s->events[after], "?+8 ");
    script_destroy(s);
}

static void an_interrupt_may_come_between_an_event_and_its_stack(void)
{
    struct script *s = start_game();
    size_t first = script_sample(s, 12);
    walk(s, 32, first, 12, KERNEL);
    size_t interrupted = script_sample(s, 12);
    size_t nested = script_sample(s, 12);
    walk(s, 32, nested, 12, KERNEL + 2);
    walk(s, 32, interrupted, 12, KERNEL + 1);
    walk(s, 32, first, 12, GAME + 7);
    script_play(s);
    check_stack("first", s->events[first], "nt+0 game+7 ");
    check_stack("interrupted", s->events[interrupted], "nt+1 game+7 ");
    check_stack("nested", s->events[nested], "nt+2 game+7 ");
    script_destroy(s);
}

static void idle_threads_differ_by_processor(void)
{
    struct script *s = start_game();
    size_t first = script_sample(s, 0);
    s->ticks--;
    size_t second = script_sample(s, 0);
    s->records[second].cpu = 1;
    walk(s, 32, first, 0, KERNEL + 1);
    s->records[walk(s, 32, second, 0, KERNEL + 2)].cpu = 1;
    script_play(s);
    check_stack("first", s->events[first], "nt+1 ");
    check_stack("second", s->events[second], "nt+2 ");
    script_destroy(s);
}

static void cached_keys_are_reused(void)
{
    struct script *s = start_game();
    size_t first = script_sample(s, 12);
    walk(s, 37, first, 12, 0xA0);
    script_add(s, 24, 35, 2, "qq", UINT64_C(0xA0), KERNEL + 1);
    size_t second = script_sample(s, 12);
    walk(s, 38, second, 12, 0xA0);
    script_add(s, 24, 36, 2, "qq", UINT64_C(0xA0), GAME + 2);
    script_prescan(s);
    script_play(s);
    check_stack("deleted", s->events[first], "nt+1 ");
    check_stack("in the rundown", s->events[second], "game+2 ");
    script_destroy(s);
}

static void late_stack_keeps_one_pointer_a_module(void)
{
    struct script *s = start_game();
    size_t late = script_sample(s, 12);
    size_t prompt = script_sample(s, 12);
    walk(s, 32, prompt, 12, GAME + 1);
    for (int i = 0; i < 2 * BATCH_EVENTS; i++)
        walk(s, 32, script_sample(s, 12), 12, GAME);
    walk(s, 32, late, 12, GAME + 2);
    script_prescan(s);
    script_play(s);
    check_stack("late", s->events[late], "game+2 ");
    CHECK("module",
          s->events[late]->stack->frames[0].module == s->events[prompt]->stack->frames[0].module);
    script_destroy(s);
}

int main(void)
{
    RUN(user_half_serves_the_waiting);
    RUN(an_interrupt_may_come_between_an_event_and_its_stack);
    RUN(idle_threads_differ_by_processor);
    RUN(cached_keys_are_reused);
    RUN(late_stack_keeps_one_pointer_a_module);
    return check_finish();
}
