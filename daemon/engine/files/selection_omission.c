#include "daemon/engine/files/selection_omission.h"

#include "daemon/engine/decode/decoder.h"

#define VERDICT_BIT(verdict) (1U << (verdict))

/* The verdicts that the selection gives for the kernel's schemas of each kind, as bits. */
struct verdicts {
    struct selection *selection;
    unsigned of_switches, of_samples;
};

static void note_schema(void *context, const struct schema *schema)
{
    struct verdicts *verdicts = context;
    enum category category = schema->meaning.category;
    if (category != CATEGORY_SWITCH && category != CATEGORY_SAMPLE)
        return;
    struct arena arena = {0};
    struct predicate test;
    if (!selection_compile(verdicts->selection, schema, &arena, &test))
        test.verdict = VERDICT_DEPENDS;
    arena_release(&arena);
    *(category == CATEGORY_SWITCH ? &verdicts->of_switches : &verdicts->of_samples) |=
        VERDICT_BIT(test.verdict);
}

static bool keeps_only_some(unsigned verdicts)
{
    return verdicts != VERDICT_BIT(VERDICT_ALWAYS) && verdicts != VERDICT_BIT(VERDICT_NEVER);
}

static bool is_of_process(void *context, const char *name, bool is_field)
{
    static const char *const names[] = {"process", "pid", "event", "provider"};
    (void)context;
    for (size_t i = 0; !is_field && i < COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool selection_goes_by_process(const struct selection *selection)
{
    return selection_visit_names(selection, is_of_process, NULL);
}

/* A sample has no `old_process`. */
static bool is_of_sampled_process(void *context, const char *name, bool is_field)
{
    return is_of_process(context, name, is_field) ||
           (!is_field && strcmp(name, "old_process") == 0);
}

/* Bits of enum omitted. A filter by process keeps the switches into its threads, and not those out
 * of them. If memory runs out, anything may be left out. */
static unsigned omits_of(struct selection *selection)
{
    if (selection_is_everything(selection))
        return 0;
    struct verdicts verdicts = {selection};
    if (!decoder_visit_kernel_schemas(note_schema, &verdicts))
        return OMITS_OF_EVERY_KIND;
    unsigned omits = OMITS_EVENTS | (keeps_only_some(verdicts.of_switches) ? OMITS_SWITCHES : 0);
    if (!keeps_only_some(verdicts.of_samples))
        return omits;
    bool goes_by_process = selection_visit_names(selection, is_of_sampled_process, NULL);
    return omits | (goes_by_process ? OMITS_PROCESSES | OMITS_EDGES : OMITS_SAMPLES);
}

bool omissions_add_selection(struct omissions *list, struct arena *arena,
                             const char *const *patterns, size_t count, const char *filter,
                             struct error *err)
{
    struct selection *selection = selection_create();
    struct buffer text = {0};
    bool ok = selection || fail_no_memory(err);
    bool has_any_event = !count;
    for (size_t i = 0; ok && i < MAX(count, 1); i++) {
        const char *pattern = count ? patterns[i] : "*";
        has_any_event |= strcmp(pattern, "*") == 0;
        buffer_printf(&text, "%s%s", i ? ", " : "", pattern);
        ok = selection_add(selection, pattern, filter, err);
    }
    struct omission omission = {OMISSION_SELECTION, ok ? omits_of(selection) : 0,
                                has_any_event ? "" : buffer_text(&text), filter};
    if (omission.omits && (text.failed || !omissions_add(list, arena, &omission)))
        ok = fail_no_memory(err);
    buffer_release(&text);
    selection_destroy(selection);
    return ok;
}
