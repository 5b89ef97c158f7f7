#include "proto/common/base/calendar.h"

#include "proto/common/base/units.h"

#include <stdio.h>
#include <string.h>

#define SECONDS_FROM_YEAR_0_TO_1970 INT64_C(62167219200)
#define LAST_SECOND_OF_9999 INT64_C(253402300799)
#define DAYS_IN_400_YEARS 146097

static void put_digits(char *text, size_t count, uint32_t value)
{
    for (; count > 0; value /= 10)
        text[--count] = (char)('0' + value % 10);
}

void calendar_format(int64_t seconds, uint32_t nanoseconds, char text[TIME_TEXT_BYTES])
{
    seconds = MIN(MAX(seconds, -SECONDS_FROM_YEAR_0_TO_1970), LAST_SECOND_OF_9999) +
              SECONDS_FROM_YEAR_0_TO_1970;
    uint32_t second = (uint32_t)(seconds % 86400);

    /* Count from 1 March of the year -400, so that a leap day is the last of its year. */
    uint32_t day = (uint32_t)(seconds / 86400) + DAYS_IN_400_YEARS - 60;
    uint32_t century = (4 * day + 3) / DAYS_IN_400_YEARS;
    day -= century * DAYS_IN_400_YEARS / 4;
    uint32_t year = (4 * day + 3) / 1461;
    day -= year * 1461 / 4;
    uint32_t month = (5 * day + 2) / 153; /* 0 is March */
    day -= (153 * month + 2) / 5;

    memcpy(text, "0000-00-00T00:00:00.000000000Z", TIME_TEXT_BYTES);
    put_digits(text, 4, century * 100 + year + (month >= 10) - 400);
    put_digits(text + 5, 2, (month + 2) % 12 + 1);
    put_digits(text + 8, 2, day + 1);
    put_digits(text + 11, 2, second / 3600);
    put_digits(text + 14, 2, second / 60 % 60);
    put_digits(text + 17, 2, second % 60);
    put_digits(text + 20, 9, nanoseconds);
}

void calendar_format_ns(int64_t utc_ns, char text[TIME_TEXT_BYTES])
{
    int64_t rest = utc_ns % NS_PER_S;
    calendar_format(utc_ns / NS_PER_S - (rest < 0), (uint32_t)(rest < 0 ? rest + NS_PER_S : rest),
                    text);
}

void calendar_format_for_name(int64_t utc_ns, int decimals, char text[TIME_TEXT_BYTES])
{
    char time[TIME_TEXT_BYTES];
    calendar_format_ns(utc_ns, time);
    (void)snprintf(text, TIME_TEXT_BYTES, "%.4s%.2s%.5s%.2s%.*sZ", time, time + 5, time + 8,
                   time + 14, decimals > 0 ? 3 + MIN(decimals, 9) : 2, time + 17);
}

void calendar_format_filetime(uint64_t filetime, char text[TIME_TEXT_BYTES])
{
    calendar_format((int64_t)(filetime / FILETIME_HZ) - SECONDS_FROM_1601_TO_1970,
                    (uint32_t)(filetime % 10000000) * 100, text);
}

/* Steps over exactly `count` digits, if their value is at most `limit`. */
static bool take_digits(const char **text, size_t count, int64_t limit, int64_t *value)
{
    for (*value = 0; count > 0; count--, ++*text) {
        if (**text < '0' || **text > '9')
            return false;
        *value = *value * 10 + (**text - '0');
    }
    return *value <= limit;
}

static bool take_one_of(const char **text, const char *characters)
{
    bool is_there = **text && strchr(characters, **text);
    *text += is_there;
    return is_there;
}

/* Sets `*days` to the days since 1970. */
static bool take_date(const char **text, int64_t *days)
{
    static const uint8_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int64_t year, month, day;
    if (!take_digits(text, 4, 9999, &year) || !take_one_of(text, "-") ||
        !take_digits(text, 2, 12, &month) || !month || !take_one_of(text, "-"))
        return false;
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (!take_digits(text, 2, lengths[month - 1] + (month == 2 && is_leap), &day) || !day)
        return false;
    *days = year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400 + day - 1 +
            (month > 2 && is_leap) - SECONDS_FROM_YEAR_0_TO_1970 / 86400;
    for (int64_t earlier = 1; earlier < month; earlier++)
        *days += lengths[earlier - 1];
    return true;
}

static bool take_time_of_day(const char **text, int64_t *ns, int64_t *step_ns)
{
    int64_t hour, minute, part;
    if (!take_digits(text, 2, 23, &hour) || !take_one_of(text, ":") ||
        !take_digits(text, 2, 59, &minute))
        return false;
    *step_ns = 60 * NS_PER_S;
    *ns = (hour * 60 + minute) * *step_ns;
    if (!take_one_of(text, ":"))
        return true;
    if (!take_digits(text, 2, 59, &part))
        return false;
    *step_ns = NS_PER_S;
    *ns += part * NS_PER_S;
    if (!take_one_of(text, ".,"))
        return true;
    while (*step_ns > 1 && take_digits(text, 1, 9, &part)) {
        *step_ns /= 10;
        *ns += part * *step_ns;
    }
    return *step_ns < NS_PER_S;
}

/* Sets `*ahead_ns` to how far the zone is ahead of UTC. */
static bool take_zone(const char **text, int64_t *ahead_ns)
{
    *text += strspn(*text, " ");
    int64_t sign = **text == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (strncmp(*text, "UTC", 3) == 0)
        *text += 3;
    else if (!take_one_of(text, "Zz") && take_one_of(text, "+-") &&
             (!take_digits(text, 2, 23, &hours) ||
              ((take_one_of(text, ":") || **text) && !take_digits(text, 2, 59, &minutes))))
        return false;
    *ahead_ns = sign * (hours * 60 + minutes) * 60 * NS_PER_S;
    return true;
}

bool calendar_parse(const char *text, int64_t *utc_ns, int64_t *step_ns, struct error *err)
{
    const char *next = text + strspn(text, " ");
    int64_t days, ns = 0, ahead_ns;
    *step_ns = 86400 * NS_PER_S;
    if (!take_date(&next, &days) ||
        (take_one_of(&next, "Tt ") && *next && !take_time_of_day(&next, &ns, step_ns)) ||
        !take_zone(&next, &ahead_ns) || next[strspn(next, " ")])
        return fail(err, STATUS_INVALID_ARGUMENT,
                    "this is not a time such as 2026-03-01T09:30:00.5Z");
    __int128_t all = (__int128_t)days * 86400 * NS_PER_S + ns - ahead_ns;
    *utc_ns = (int64_t)all;
    return all == *utc_ns ||
           fail(err, STATUS_INVALID_ARGUMENT, "a time must be in the years 1678 to 2261");
}

int64_t filetime_to_utc_ns(uint64_t filetime)
{
    __int128_t ns =
        (__int128_t)filetime * FILETIME_NS - (__int128_t)SECONDS_FROM_1601_TO_1970 * NS_PER_S;
    return (int64_t)MIN(MAX(ns, INT64_MIN), INT64_MAX);
}

bool calendar_parse_or_offset(const char *text, int64_t first_utc_ns, int64_t *utc_ns,
                              struct error *err)
{
    int64_t ns;
    struct error ignored;
    if (duration_parse(text + (*text == '+'), &ns, &ignored)) {
        if (__builtin_add_overflow(first_utc_ns, ns, utc_ns))
            *utc_ns = INT64_MAX;
        return true;
    }
    return calendar_parse(text, utc_ns, &ns, &ignored) ||
           fail(err, STATUS_INVALID_ARGUMENT,
                "'%s' is neither a UTC time, such as 2026-03-01T09:30:00Z, nor an offset from the "
                "first event, such as 2.5s",
                text);
}
