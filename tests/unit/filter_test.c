/* What filters mean, and how bad ones are explained. */
#include "daemon/engine/filter/selection.h"
#include "tests/support/check.h"
#include "tests/support/sample_event.h"

#include <stdio.h>

static struct sample_events samples;

enum truth { NO, NEITHER, YES }; /* in this order, `and` is MIN and `or` is MAX */

static bool passes(const char *filter, const struct event *event)
{
    struct selection *selection = selection_create();
    struct error err = {0};
    struct arena arena = {0};
    struct predicate test;
    REQUIRE(selection);
    selection_add(selection, "*", filter, &err);
    CHECK_TEXT(filter, err.message, "");
    REQUIRE(selection_compile(selection, event->schema, &arena, &test));
    bool result = predicate_passes(&test, event, &samples.context);
    arena_release(&arena);
    selection_destroy(selection);
    return result;
}

static void check_truth(const char *filter, const struct event *event, enum truth want)
{
    struct buffer negated = {0};
    buffer_printf(&negated, "not (%s)", filter);
    CHECK_INT(filter, passes(filter, event), want == YES);
    CHECK_INT(buffer_text(&negated), passes(buffer_text(&negated), event), want == NO);
    buffer_release(&negated);
}

static const struct filter_case {
    const char *filter;
    enum truth full;
    enum truth bare;
} meanings[] = {
    {"provider == 'studio.game'", YES, YES},
    {"provider == '{" SAMPLE_GUID "}'", YES, YES},
    {"guid == '{1C95126E-7EEA-49A9-A3FE-A378B03DDB4D}'", YES, YES},
    {"event startswith \"Frame/\" AND id = 7 && opcode == 2 and version <> 4", YES, YES},
    {"level <= warning", YES, YES},
    {"level in [Critical, 'error']", NO, NO},
    {"keywords hasany 0x11", YES, YES},
    {"keywords hasall 0x11", NO, NO},
    {"keywords hasall 0x8000000000000010", YES, YES},
    {"pid == 6052", YES, NEITHER},
    {"pid != 4", YES, NEITHER},
    {"tid > 0", YES, NEITHER},
    {"pid == 4294967295", NO, NEITHER},
    {"pid < 0", NO, NEITHER},
    {"pid exists", YES, NO},
    {"tid not exists", NO, YES},
    {"pid in [9, 6052, -1, 4,]", YES, NEITHER},
    {"pid not in (4, 8)", YES, NEITHER},
    {"cpu == 1 || ticks < 0", YES, NO},
    {"ticks >= 1321741268743", YES, NO},
    {"truncated", NO, YES},
    {"!truncated", YES, NO},
    {"process != \"lsass.exe\"", YES, NEITHER},
    {"process == 'GAME.EXE'", YES, NEITHER},
    {"process == 'game'", NO, NEITHER},
    {"process > 'f' and process < 'H'", YES, NEITHER},
    {"path == \"c:\\game\\new\\level.pak\"", YES, NEITHER},
    {"path == \"C:\\\\game\\\\new\\\\level.pak\"", YES, NEITHER},
    {"path startswith \"C:\\game\\\"", YES, NEITHER},
    {"path endswith ['.dll', '.PAK']", YES, NEITHER},
    {"path not contains '\\new\\'", NO, NEITHER},
    {"path contains ''", YES, NEITHER},
    {"process endswith 'longer than game.exe'", NO, NEITHER},
    {"activity == '0000000a-000b-000c-000d-00000000000e'", YES, NEITHER},
    {"fields.Size == 1MiB and fields.Size == 1024 KB and fields.Size == 0x100000", YES, NEITHER},
    {"fields.Size > 1048575.5 and fields.Size < 1048576.5", YES, NEITHER},
    {"fields.Size == 1048576.5", NO, NEITHER},
    {"fields.Size in [1048576.5, 1048575.5, 1]", NO, NEITHER},
    {"fields.Size < 1e30 and fields.Size > -1E+30", YES, NEITHER},
    {"fields.Top == 18446744073709551615", YES, NEITHER},
    {"fields.Top == 18446744073709551614", NO, NEITHER},
    {"fields.Top > 0xffffffffffffffff", NO, NEITHER},
    {"fields.Top == -1", NO, NEITHER},
    {"fields.Top in [-1, 0]", NO, NEITHER},
    {"fields.Bottom == -9223372036854775808", YES, NEITHER},
    {"fields.Bottom == 0x8000000000000000", NO, NEITHER},
    {"fields.Bottom < -9223372036854775807", YES, NEITHER},
    {"fields.Delta<18446744073709551615 and fields.Delta>-5.5 and fields.Delta<=-5", YES, NEITHER},
    {"fields.Delta in [7, -5]", YES, NEITHER},
    {"fields.Irp == \"0xfffffa8004c1e010\"", YES, NEITHER},
    {"fields.Ok", YES, NEITHER},
    {"fields.Ok == FALSE", NO, NEITHER},
    {"fields.ms > 16 and fields.ms == 1.65e1 and fields.ms >= .5", YES, NEITHER},
    {"fields.Single == 0.1", YES, NEITHER},
    {"fields.Huge == 9007199254740992", YES, NEITHER},
    {"fields.Huge < 9007199254740993", YES, NEITHER},
    {"fields.NaN != 1", NEITHER, NEITHER},
    {"fields.Name startswith 'éMILE''s \"иГРА\"'", YES, NEITHER},
    {"fields.Name contains \"\"\" aaa\"", YES, NEITHER},
    {"fields.Name contains 'aab'", YES, NEITHER},
    {"fields.Name contains 'aaaa'", NO, NEITHER},
    {"fields.name == 'lower'", YES, NEITHER},
    {"fields.Share == '\\\\server\\share'", YES, NEITHER},
    {"fields.Share startswith '\\\\server'", YES, NEITHER},
    {"fields.Key == '{" SAMPLE_GUID "}'", YES, NEITHER},
    {"fields.Data == '4D5a9001'", YES, NEITHER},
    {"fields.Data startswith '6d'", NO, NEITHER},
    {"fields.processid == 77 and pid != 77", YES, NEITHER},
    {"fields.\"odd name.1\" == 1", YES, NEITHER},
    {"fields.Ports == 443", YES, NEITHER},
    {"fields.Ports != 443", NO, NEITHER},
    {"fields.Ports > 443", NO, NEITHER},
    {"fields.None == 0", NO, NEITHER},
    {"fields.None exists", YES, NO},
    {"fields.At.y == -4", YES, NEITHER},
    {"fields.Trail.y == 6", YES, NEITHER},
    {"fields.Trail.x == 6", NO, NEITHER},
    {"fields.At exists", YES, NO},
    {"fields.At == 1", NEITHER, NEITHER},
    {"fields.Size.x == 1", NEITHER, NEITHER},
    {"fields.Missing != 1", NEITHER, NEITHER},
    {"fields.Missing exists", NO, NO},
    {"fields.Size != 'big'", NEITHER, NEITHER},
    {"fields.Name != 5", NEITHER, NEITHER},
    {"fields.ms hasany 1", NEITHER, NEITHER},
    {"time == '2026-03-01T09:30:00.576288200Z'", YES, NO},
    {"time == '2026-03-01 09:30:00.576288Z'", YES, NO},
    {"time == '2026-03-01T09:30:00.576289Z'", NO, NO},
    {"time > '2026-03-01T09:30:00.576288Z' and time < '2026-03-01T11:31+02:00'", YES, NO},
    {"time >= '2026-03-01T04:30:01-0500'", NO, NO},
    {"time in ['2026-03-01', '2026-03-01T10:00', '2026-03-01T11:00']", YES, NO},
    {"time > '2024-02-29' and time < '2100-03-01 00:00 UTC'", YES, YES},
    {"duration > 100us and duration < 0.2 ms and duration == 150µs", YES, NEITHER},
    {"duration in [1s, '150 us', 1h30m] and duration_ns == 150000", YES, NEITHER},
    {"duration <= 0", NO, NEITHER},
    {"duration exists", YES, NO},
    {"module == 'NDIS.sys'", YES, NEITHER},
    {"old_process == 'tool.exe'", YES, NEITHER},
    {"related_activity == '{0000000a-000b-000c-000d-00000000000f}'", YES, NEITHER},
    {"user endswith '-18'", YES, NEITHER},
    {"file == 'game.etl'", YES, NEITHER},
    {"host == 'web1' and session == 'game' and not state", YES, YES},
    {"stack == 'ndis.sys+0x2c'", YES, NEITHER},
    {"stack == '0x7ff0'", YES, NEITHER},
    {"stack contains 'ntdll'", NO, NEITHER},
    {"stack exists", YES, NO},
    {"raw startswith '01'", NEITHER, YES},
    {"surplus contains '6c6566'", YES, NEITHER},
    {"labels.Ports == 'https'", YES, NEITHER},
    {"labels.Ports == 'ssh'", NEITHER, NEITHER},
    {"labels.trail.y == 'six'", YES, NEITHER},
    {"labels.At.y exists", NO, NO},
    {"labels.None exists", NO, NO},
    {"labels.Size != 'x'", NEITHER, NEITHER},
    {"text contains 'игра'", YES, YES},
    {"text contains 'level.pak'", YES, NO},
    {"text contains 'read 1048576'", YES, NO},
    {"text contains ['six', 'nowhere']", YES, NO},
    {"text contains 'LEFT OVER'", YES, NO},
    {"text contains 'mz'", YES, NO},
    {"text contains 'plain'", NO, YES},
    {"text contains 'even'", NO, YES},
    {"text contains 'Game.exe'", NO, NO},
    {"text contains 'Size'", NO, NO},
    {"anywhere contains 'Game.exe'", YES, NO},
    {"anywhere contains 'level.pak'", YES, NO},
    {"anywhere contains 'size'", YES, YES},
    {"anywhere contains 'Size=1048576'", YES, NO},
    {"anywhere contains 'Size=1048577'", NO, NO},
    {"anywhere contains 'nowhere'", NO, NO},
    {"text == 'lower'", YES, NEITHER},
    {"text == 'plain'", NEITHER, NEITHER},
    {"cpu == 1 or cpu == 2 and cpu == 3", YES, NO},
    {"not cpu == 1 and cpu == 0", NO, YES},
};

static void comparisons_mean_what_the_manual_says(void)
{
    for (size_t i = 0; i < COUNT(meanings); i++) {
        check_truth(meanings[i].filter, &samples.full, meanings[i].full);
        check_truth(meanings[i].filter, &samples.bare, meanings[i].bare);
    }
    check_truth("message == 'read 1048576 bytes'", &samples.full, YES);

    struct schema classic = {.provider = "P", .event = "E"};
    struct event event = {.schema = &classic, .process = &(struct process){.name = ""}};
    check_truth("level < 9 or keywords == 0 or message != 'x' or process != 'x'", &event, NEITHER);
}

/* Writes a random filter, and works out its truth for both events by Kleene's tables. */
static struct filter_case write_random(struct buffer *text, uint64_t *seed, int depth)
{
    uint64_t choice = depth ? random_next(seed) % 4 : 0;
    if (choice == 0) {
        struct filter_case leaf = meanings[random_next(seed) % COUNT(meanings)];
        buffer_printf(text, "(%s)", leaf.filter);
        return leaf;
    }
    buffer_append_text(text, choice == 1 ? "not " : "(");
    struct filter_case a = write_random(text, seed, depth - 1);
    if (choice == 1)
        return (struct filter_case){NULL, YES - a.full, YES - a.bare};
    buffer_append_text(text, choice == 2 ? " and " : " or ");
    struct filter_case b = write_random(text, seed, depth - 1);
    buffer_append_char(text, ')');
    return choice == 2 ? (struct filter_case){NULL, MIN(a.full, b.full), MIN(a.bare, b.bare)}
                       : (struct filter_case){NULL, MAX(a.full, b.full), MAX(a.bare, b.bare)};
}

static void random_filters_follow_three_valued_logic(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        struct buffer text = {0};
        struct filter_case want = write_random(&text, &seed, 4);
        check_truth(buffer_text(&text), &samples.full, want.full);
        check_truth(buffer_text(&text), &samples.bare, want.bare);
        buffer_release(&text);
    }
}

static void check_refused(const char *filter, const char *error)
{
    struct selection *selection = selection_create();
    struct error err = {0};
    REQUIRE(selection);
    CHECK(error, !selection_add(selection, "*", filter, &err));
    CHECK_CONTAINS(error, err.message, error);
    CHECK_INT(error, err.status, STATUS_INVALID_ARGUMENT);
    selection_destroy(selection);
}

static void errors_point_at_the_place(void)
{
    static const char *const cases[][2] = {
        {"pid == 1 and proces == 'a'",
         "filter, column 14, at 'proces': unknown name; did you mean 'process'"},
        {"TransferSize > 1", "write fields.TransferSize"},
        {"pid == 1\nand path == 'é' x", "line 2, column 17, at 'x': expected 'and', 'or' or the"},
        {"pid ==", "column 7, at the end: expected a number"},
        {"pid", "column 4, at the end: expected one of =="},
        {"4 == pid", "column 1, at '4': expected a name"},
        {"process == game.exe", "column 12, at 'game': expected a value; text needs quotes"},
        {"process == 'game", "column 12, at 'game: this quote is never closed"},
        {"process == “game”", "at '“': expected a number, or text in straight quotes"},
        {"process == 4", "process is text"},
        {"pid == 'four'", "pid is a number"},
        {"pid contains '4'", "column 5, at 'contains': pid is a number"},
        {"path contain 'a'", "did you mean 'contains'?"},
        {"keywords & 4", "write 'hasany' or 'hasall'"},
        {"keywords hasany 1.5", "a mask of bits is a whole number"},
        {"level == warnig", "did you mean 'warning'?"},
        {"guid == '1234'", "not a GUID"},
        {"pid == 18446744073709551616", "does not fit in 64 bits"},
        {"ticks == -9223372036854775809", "does not fit in 64 bits"},
        {"fields.a == 10.0.0.1", "at '10.0.0.1': this is not a number"},
        {"fields.a > 10m", "this is not a number"},
        {"fields.a > 1e999", "this is not a number"},
        {"fields.a > 1XB", "not a size"},
        {"fields.a == null", "write 'exists'"},
        {"fields.a[0] == 1", "an array takes no index"},
        {"fields == 1", "expected a dot"},
        {"fields.2nd == 1", "quote an odd one"},
        {"fields.a.b.c.d.e.f.g.h.i.j", "structs nest at most 8 deep"},
        {"pid in 4", "'in' takes a list"},
        {"pid == [4]", "write 'in'"},
        {"pid in []", "column 9, at ']': expected a number"},
        {"pid in [1 2]", "expected a comma or ']'"},
        {"cpu == 0 and (pid == 1", "column 14, at '(': this parenthesis is never closed"},
        {"pid == 1)", "never opened"},
        {"duration > 100", "column 12, at '100': a duration is a number and a unit"},
        {"duration_ns > 1ms", "this is not a number"},
        {"time > 2026-03-01", "a time is in quotes"},
        {"time > '2.5s'", "not a time such as"},
        {"time > '2026-02-29'", "not a time such as"},
        {"time > '2026-03-01T24:00'", "not a time such as"},
        {"time > '9999-01-01'", "in the years 1678 to 2261"},
        {"time contains '2026'", "compare a time with"},
        {"anywhere == 'x'", "write 'anywhere contains'"},
        {"labels == 'x'", "as in labels.Status"},
        {"labels.Status == 5", "labels is text"},
        {"raw contains 'MZ'", "write 'text contains'"},
        {"related_activity == 'x'", "not a GUID"},
        {"pid == \x1b", "at '\\x1b'"},
        {"path == '\xff'", "not valid UTF-8 at byte 10"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
}

static void limits_are_named(void)
{
    static const struct {
        const char *start, *repeated;
        int count;
        const char *error;
    } cases[] = {
        {"", "(", 33, "column 33, at '(': a filter nests at most 32 deep"},
        {"", "not ", 33, "nests at most 32 deep"},
        {"pid == 0", " or pid == 1", 128, "at most 128 comparisons"},
        {"pid in [0", ",1", 1024, "at most 1024 values"},
        {"", " ", 8193, "the limit is 8192"},
        {"pid == ", "0", 65, "at most 64 characters"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct buffer text = {0};
        buffer_append_text(&text, cases[i].start);
        for (int n = 0; n < cases[i].count; n++)
            buffer_append_text(&text, cases[i].repeated);
        check_refused(buffer_text(&text), cases[i].error);
        buffer_release(&text);
    }
}

/* A search that started again at each byte would take 10^11 steps, and the test would time out. */
static void contains_is_linear(void)
{
    enum { NEEDLE_BYTES = 8000, TEXT_BYTES = 16 << 20 };
    struct blob *path = arena_array(&samples.arena, 1, sizeof *path + TEXT_BYTES + 1);
    REQUIRE(path);
    path->size = TEXT_BYTES;
    memset(path->data, 'a', TEXT_BYTES);
    char filter[NEEDLE_BYTES + 32];
    snprintf(filter, sizeof filter, "path contains '%.*sb'", NEEDLE_BYTES, path->data);
    path->data[TEXT_BYTES - 1] = 'B';
    CHECK("at the very end", passes(filter, &(struct event){&samples.schema, .path = path}));
}

int main(void)
{
    sample_events_fill(&samples);
    RUN(comparisons_mean_what_the_manual_says);
    RUN(random_filters_follow_three_valued_logic);
    RUN(errors_point_at_the_place);
    RUN(limits_are_named);
    RUN(contains_is_linear);
    arena_release(&samples.arena);
    return check_finish();
}
