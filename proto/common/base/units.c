#include "proto/common/base/units.h"

#include "proto/common/base/utf.h"

#include <stdio.h>

struct unit {
    uint64_t factor;
    const char *names[6]; /* the first is the one shown */
};

/* Largest first, ending in a factor of 1. */
static const struct unit size_units[] = {
    {1024 * GIB, {"TiB", "TB", "T"}}, {GIB, {"GiB", "GB", "G"}},       {MIB, {"MiB", "MB", "M"}},
    {KIB, {"KiB", "KB", "K"}},        {1, {"B", "", "byte", "bytes"}},
};

static const struct unit time_units[] = {
    {86400 * NS_PER_S, {"d", "day", "days"}},
    {3600 * NS_PER_S, {"h", "hr", "hrs", "hour", "hours"}},
    {60 * NS_PER_S, {"m", "min", "mins", "minute", "minutes"}},
    {NS_PER_S, {"s", "sec", "secs", "second", "seconds"}},
    {NS_PER_MS, {"ms", "msec", "millisecond", "milliseconds"}},
    {1000, {"us", "\xC2\xB5s", "usec", "microsecond", "microseconds"}},
    {1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_spaces(const char *text)
{
    for (;; text++)
        if (text[0] == '\xC2' && text[1] == '\xA0') /* a no-break space */
            text++;
        else if (*text != ' ' && *text != '\t')
            return text;
}

bool number_parse(const char *text, uint64_t *number, struct error *err)
{
    int base = ascii_starts_with(text, "0x") ? 16 : 10;
    const char *next = base == 16 ? text + 2 : text;
    *number = 0;
    do {
        int digit = hex_digit_value(*next);
        if (digit < 0 || digit >= base)
            return fail(err, STATUS_INVALID_ARGUMENT, "'%s' is not a whole number", text);
        if (__builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit, number))
            return fail(err, STATUS_INVALID_ARGUMENT, "%s does not fit in 64 bits", text);
    } while (*++next);
    return true;
}

/* Steps over a unit's name. Returns its factor, or 0. */
static uint64_t read_unit(const char **text, const struct unit *unit)
{
    const char *name = *text;
    size_t size = strcspn(name, "0123456789 \t");
    *text = skip_spaces(name + size);
    do {
        for (size_t i = 0; i < COUNT(unit->names) && unit->names[i]; i++)
            if (strlen(unit->names[i]) == size && ascii_starts_with(name, unit->names[i]))
                return unit->factor;
    } while (unit++->factor != 1);
    return 0;
}

/* Steps over a number and its unit, and adds their product to `*total`. */
static bool add_amount(const char **text, const struct unit *units, uint64_t *total)
{
    const char *next = skip_spaces(*text);
    if (!is_digit(*next) && !(*next == '.' && is_digit(next[1])))
        return false;
    __uint128_t digits = 0;
    uint64_t scale = 1;
    for (bool in_fraction = false; is_digit(*next) || (*next == '.' && !in_fraction); next++) {
        if (*next == '.') {
            in_fraction = true;
            continue;
        }
        digits = digits * 10 + (unsigned)(*next - '0');
        scale *= in_fraction ? 10 : 1;
        if (digits > UINT64_MAX || scale > UINT64_MAX / 10)
            return false;
    }
    *text = skip_spaces(next);
    uint64_t factor = read_unit(text, units);
    __uint128_t sum = digits * factor / scale + *total;
    *total = (uint64_t)sum;
    return factor && sum <= INT64_MAX;
}

bool size_parse(const char *text, uint64_t *bytes, struct error *err)
{
    const char *next = text;
    *bytes = 0;
    if (!add_amount(&next, size_units, bytes) || *next)
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "'%s' is not a size; write one such as 256KiB, 64MB or 1.5GiB", text);
    return true;
}

bool duration_parse(const char *text, int64_t *ns, struct error *err)
{
    uint64_t total = 0;
    const char *next = text;
    if (strcmp(text, "0") != 0) {
        do {
            if (!add_amount(&next, time_units, &total))
                return fail(err, STATUS_INVALID_ARGUMENT,
                            "'%s' is not a duration; write one such as 20ms, 30s, 1h30m or 14d",
                            text);
        } while (*next);
    }
    *ns = (int64_t)total;
    return true;
}

static struct unit_text format(uint64_t amount, const struct unit *unit)
{
    while (unit->factor > MAX(amount, 1))
        unit++;
    struct unit_text out;
    uint64_t tenths = (uint64_t)(((__uint128_t)amount * 10 + unit->factor / 2) / unit->factor);
    char fraction[3] = {tenths % 10 ? '.' : '\0', (char)('0' + tenths % 10)};
    snprintf(out.text, sizeof out.text, "%llu%s%s", (unsigned long long)(tenths / 10), fraction,
             unit->names[0]);
    return out;
}

struct unit_text size_format(uint64_t bytes)
{
    return format(bytes, size_units);
}

struct unit_text duration_format(int64_t ns)
{
    return ns > 0 ? format((uint64_t)ns, time_units) : (struct unit_text){"0s"};
}

struct unit_text count_format(uint64_t count)
{
    char reversed[sizeof(struct unit_text)];
    size_t size = 0;
    do {
        if (size % 4 == 3)
            reversed[size++] = ',';
        reversed[size++] = (char)('0' + count % 10);
        count /= 10;
    } while (count);
    struct unit_text result = {{0}};
    for (size_t i = 0; i < size; i++)
        result.text[i] = reversed[size - 1 - i];
    return result;
}
