/* Wildcards, event patterns, and selections of several. */
#include "daemon/engine/filter/selection.h"
#include "proto/common/base/wildcard.h"
#include "tests/support/check.h"
#include "tests/support/sample_event.h"

#include <stdio.h>

static struct sample_events samples;
static const struct schema kernel = {
    .provider = "Kernel", .event = "Process/Start", .is_kernel = true};
static const struct schema impostor = {.provider = "kernel", .event = "Process/Start"};
static const struct schema guid_impostor = {.provider = SAMPLE_GUID, .event = "Ui::Draw"};

/* Takes patterns and filters in turn, up to a NULL pattern. */
static struct selection *select_pairs(const char *const *pairs)
{
    struct selection *selection = selection_create();
    struct error err;
    for (REQUIRE(selection); *pairs; pairs += 2)
        REQUIRE(selection_add(selection, pairs[0], pairs[1], &err));
    return selection;
}
#define SELECT(...) select_pairs((const char *const[]){__VA_ARGS__, NULL})

static struct predicate compile(struct selection *selection, const struct schema *schema)
{
    struct predicate test;
    REQUIRE(selection_compile(selection, schema, &samples.arena, &test));
    return test;
}

static void wildcards_match_whole_names(void)
{
    static const struct {
        const char *pattern, *text;
        bool matches;
    } cases[] = {
        {"", "", true},          {"*", "", true},      {"", "a", false},      {"a", "", false},
        {"ab", "abc", false},    {"bc", "abc", false}, {"A*C", "abbc", true}, {"a**c*", "ac", true},
        {"*ab", "aab", true},    {"a*a", "a", false},  {"*b", "*ab", true},   {"?", "a", false},
        {"ÉΩЖŁ*", "éωжł", true}, {"É", "è", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        CHECK_INT(cases[i].pattern, wildcard_match(cases[i].pattern, cases[i].text),
                  cases[i].matches);

    char many[4096] = {0};
    memset(many, 'a', sizeof many - 1);
    CHECK("many stars", !wildcard_match("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", many));
}

static void the_schema_decides_what_it_can(void)
{
    const struct schema *game = &samples.schema;
    const struct {
        const char *pattern, *filter;
        const struct schema *schema;
        enum verdict verdict;
    } cases[] = {
        {"frame/end", NULL, game, VERDICT_ALWAYS},
        {"Frame", NULL, game, VERDICT_NEVER},
        {" studio.* : Frame/* ", " ", game, VERDICT_ALWAYS},
        {"*Studio.Game:Frame/End", NULL, game, VERDICT_ALWAYS},
        {"Other:*", NULL, game, VERDICT_NEVER},
        {SAMPLE_GUID ":*", NULL, game, VERDICT_ALWAYS},
        {"{1C95126E-7EEA-49A9-A3FE-A378B03DDB4D}:*/End", NULL, game, VERDICT_ALWAYS},
        {SAMPLE_GUID ":*", NULL, &guid_impostor, VERDICT_NEVER},
        {"*", "provider == '" SAMPLE_GUID "'", &guid_impostor, VERDICT_NEVER},
        {"Ui::Draw", NULL, &guid_impostor, VERDICT_ALWAYS},
        {"*:Ui::*", NULL, &guid_impostor, VERDICT_ALWAYS},
        {"KERNEL:process/*", NULL, &kernel, VERDICT_ALWAYS},
        {"Kernel:*", NULL, &impostor, VERDICT_NEVER},
        {"Kern*:*", NULL, &impostor, VERDICT_NEVER},
        {"*", "provider == 'Kernel'", &impostor, VERDICT_NEVER},
        {"*", "provider == 'Kernel'", &kernel, VERDICT_ALWAYS},
        {"*", "pid == 4 or id == 7", game, VERDICT_ALWAYS},
        {"*", "id == 7 or pid == 4", game, VERDICT_ALWAYS},
        {"*", "pid == 4 and level < 3", game, VERDICT_NEVER},
        {"*", "pid == 4 and not fields.Size > 0", &kernel, VERDICT_NEVER},
        {"*", "pid == 4 and id == 7", game, VERDICT_DEPENDS},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct selection *selection = SELECT(cases[i].pattern, cases[i].filter);
        CHECK_INT(cases[i].filter ? cases[i].filter : cases[i].pattern,
                  compile(selection, cases[i].schema).verdict, cases[i].verdict);
        selection_destroy(selection);
    }
}

static void each_filter_goes_with_its_pattern(void)
{
    struct selection *selection = SELECT("Frame/*", "cpu == 5", "Process/*", NULL, "*", "cpu == 6");
    struct predicate test = compile(selection, &samples.schema);
    for (uint16_t cpu = 4; cpu <= 7; cpu++)
        CHECK_INT(
            "either",
            predicate_passes(&test, &(struct event){&samples.schema, .cpu = cpu}, &samples.context),
            cpu == 5 || cpu == 6);
    CHECK_INT("unfiltered", compile(selection, &kernel).verdict, VERDICT_ALWAYS);
    selection_destroy(selection);
}

static void refusals_change_nothing(void)
{
    static const char *const cases[][3] = {
        {"", NULL, "there is no event name"},
        {"Kernel:", NULL, "event pattern 'Kernel:': there is no event name; write * for any"},
        {":Start", NULL, "no provider before the colon"},
        {"{1234}:*", NULL, "{1234} is not a GUID"},
        {"a\nb", NULL, "control character"},
        {"*", "pid ==", "column 7"},
    };
    struct selection *selection = SELECT("A", NULL);
    struct selection *before = selection_copy(selection);
    struct error err = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK(cases[i][0], !selection_add(selection, cases[i][0], cases[i][1], &err));
        CHECK_CONTAINS(cases[i][0], err.message, cases[i][2]);
    }
    CHECK("unchanged", selection_equal(selection, before));

    for (int i = 1; i <= SELECTION_MAX_SELECTORS; i++) {
        char pattern[16];
        snprintf(pattern, sizeof pattern, "E%d", i);
        CHECK_INT(pattern, selection_add(selection, pattern, NULL, &err),
                  i < SELECTION_MAX_SELECTORS);
    }
    CHECK_INT("full", err.status, STATUS_RESOURCE_EXHAUSTED);
    CHECK("a repeat needs no room", selection_add(selection, "a", "", &err));
    selection_destroy(selection);
    selection_destroy(before);
}

static void equality_ignores_order_and_spelling(void)
{
    const char *by_guid = SAMPLE_GUID ":B";
    const char *in_braces = "{" SAMPLE_GUID "}:b";
    struct selection *base = SELECT("A", "pid == 1", by_guid, NULL);
    const struct {
        const char *name;
        struct selection *other;
        bool is_equal;
    } cases[] = {
        {"a copy", selection_copy(base), true},
        {"respelt", SELECT(in_braces, "", "*:a", "pid == 1", "A", "pid == 1"), true},
        {"fewer", SELECT("A", "pid == 1"), false},
        {"another filter", SELECT("A", "pid == 2", by_guid, NULL), false},
        {"another provider", SELECT("A", "pid == 1", "B", NULL), false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CHECK_INT(cases[i].name, selection_equal(base, cases[i].other), cases[i].is_equal);
        CHECK_INT(cases[i].name, selection_equal(cases[i].other, base), cases[i].is_equal);
        selection_destroy(cases[i].other);
    }
    selection_destroy(base);
}

static bool list_name(void *list, const char *name, bool is_field)
{
    buffer_printf(list, "%s%s ", is_field ? "." : "", name);
    return true;
}

static bool list_pattern(void *list, const struct pattern *pattern, const char *filter)
{
    buffer_printf(list, "%s|%s|%d ", pattern->provider, pattern->event, filter != NULL);
    return true;
}

static void visits_show_all_that_is_read(void)
{
    struct selection *selection =
        SELECT("P:A", "not (fields.At.x == 1 or MESSAGE contains 'a')", "B", NULL);
    struct selection *cheap = SELECT("*", "pid == 1 and id == 2");
    struct buffer list = {0};
    selection_visit_names(selection, list_name, &list);
    selection_visit_patterns(selection, list_pattern, &list);
    CHECK_TEXT("visited", buffer_text(&list), ".At message P|A|1 *|B|0 ");
    CHECK("more selectors take more memory", selection_bytes(selection) > selection_bytes(cheap));
    buffer_release(&list);
    selection_destroy(selection);
    selection_destroy(cheap);
}

static void names_that_no_event_has_are_reported(void)
{
    static const char *const cases[][3] = {
        {"*", "fields.size > 1 and fields.Trail.x == 1", ""},
        {"Proces/Start", NULL, "no event matches 'Proces/Start'; the nearest is 'Process/Start'"},
        {"Frame", NULL, "no event matches 'Frame'; the nearest is 'Frame/End'"},
        {"start", NULL, "no event matches 'start'; the nearest is 'Process/Start'"},
        {"Studio.Game", NULL, "no event matches 'Studio.Game'; the nearest is 'Studio.Game:*'"},
        {"Kernle:*", NULL, "no event matches 'Kernle:*'; the nearest is 'Kernel:*'"},
        {"Kernel:Frame/End", NULL,
         "no event matches 'Kernel:Frame/End'; the nearest is 'Kernel:Process/Start'"},
        {"*", "id == 99 and fields.Szie > 1",
         "no event has fields.Szie; the nearest is fields.Size"},
        {"*", "fields.At.xx > 1", "no event has fields.At.xx; the nearest is fields.At.x"},
        {"Kernel:*", "fields.Size > 1", "no event that matches 'Kernel:*' has fields.Size"},
        {"*", "fields.Name > 1", "fields.Name is text, so the filter's comparison never holds"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct selection *selection = SELECT(cases[i][0], cases[i][1]);
        struct error err = {0};
        compile(selection, &kernel);
        compile(selection, &samples.schema);
        compile(selection, &guid_impostor);
        CHECK_INT(cases[i][0], selection_check_names(selection, &err), !*cases[i][2]);
        CHECK_TEXT(cases[i][0], err.message, cases[i][2]);
        selection_destroy(selection);
    }
}

int main(void)
{
    sample_events_fill(&samples);
    RUN(wildcards_match_whole_names);
    RUN(the_schema_decides_what_it_can);
    RUN(each_filter_goes_with_its_pattern);
    RUN(refusals_change_nothing);
    RUN(equality_ignores_order_and_spelling);
    RUN(visits_show_all_that_is_read);
    RUN(names_that_no_event_has_are_reported);
    arena_release(&samples.arena);
    return check_finish();
}
