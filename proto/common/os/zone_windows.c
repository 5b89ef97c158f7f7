#include "proto/common/os/zone.h"

#include "proto/common/base/calendar.h"

#include <stdbool.h>
#include <windows.h>

/* The C library would apply this year's rules to every year, and reads the zone only once. */
int32_t zone_offset_s(int64_t utc_s)
{
    int64_t ticks = (utc_s + SECONDS_FROM_1601_TO_1970) * FILETIME_HZ;
    FILETIME time = {.dwLowDateTime = (DWORD)ticks, .dwHighDateTime = (DWORD)(ticks >> 32)};
    DYNAMIC_TIME_ZONE_INFORMATION zone;
    TIME_ZONE_INFORMATION rules;
    SYSTEMTIME utc;
    SYSTEMTIME local;
    if (!FileTimeToSystemTime(&time, &utc))
        return 0;
    /* A zone that is not in the registry has no rules by year. Passing NULL uses its current
     * rules. */
    bool has_rules = GetDynamicTimeZoneInformation(&zone) != TIME_ZONE_ID_INVALID &&
                     GetTimeZoneInformationForYear(utc.wYear, &zone, &rules);
    if (!SystemTimeToTzSpecificLocalTime(has_rules ? &rules : NULL, &utc, &local) ||
        !SystemTimeToFileTime(&local, &time))
        return 0;
    return (int32_t)((((int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) - ticks) /
                     FILETIME_HZ);
}
