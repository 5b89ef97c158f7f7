#include "proto/common/os/clock.h"

#include "proto/common/base/calendar.h"
#include "proto/common/base/macros.h"

#include <windows.h>

int64_t clock_now_ns(void)
{
    LARGE_INTEGER ticks;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return ticks.QuadPart / frequency.QuadPart * NS_PER_S +
           ticks.QuadPart % frequency.QuadPart * NS_PER_S / frequency.QuadPart;
}

static int64_t units_of(FILETIME time)
{
    return (int64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

int64_t clock_utc_ns(void)
{
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (units_of(now) - FILETIME_OF_1970) * FILETIME_NS;
}

int64_t clock_thread_ns(void)
{
    FILETIME unused;
    FILETIME kernel = {0};
    FILETIME user = {0};
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
    return (units_of(kernel) + units_of(user)) * FILETIME_NS;
}
