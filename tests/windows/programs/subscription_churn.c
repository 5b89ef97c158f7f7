/* subscription_churn SESSION COUNT: four threads begin and end that many subscriptions in all. Some
 * end before they select anything, some with frames in flight, and some after reading.
 * subscription_churn PID: prints how many handles that process has. */
#include "clients/c/include/etwd.h"
#include "proto/common/os/thread.h"
#include "tests/support/check.h"

#include <stdatomic.h>
#include <stdio.h>
#include <windows.h>

#define THREADS 4
#define MAX_HANDLES 4096

static const char *session;
static atomic_int left;

static void churn(void *unused)
{
    (void)unused;
    for (int turn; (turn = left--) > 0;) {
        etwd_trace *trace = etwd_begin(session);
        if (turn % 8)
            etwd_add_named(trace, "*", NULL);
        etwd_event event;
        if (turn % 2)
            REQUIRE(etwd_read(trace, &event, 1, ETWD_FOREVER) == 1 || etwd_error(trace));
        if (etwd_error(trace)) {
            fprintf(stderr, "with %d left: %s\n", turn, etwd_error(trace));
            exit(1);
        }
        etwd_end(trace);
    }
}

/* Wine's GetProcessHandleCount always says 0, and listing every process's handles can crash its
 * server. So this tries each value that a handle can have. */
static unsigned count_handles(ULONG pid)
{
    HANDLE process = OpenProcess(PROCESS_DUP_HANDLE, false, pid), copy;
    REQUIRE(process);
    unsigned count = 0;
    for (ULONG number = 1; number <= MAX_HANDLES; number++)
        if (DuplicateHandle(process, ULongToHandle(4 * number), GetCurrentProcess(), &copy, 0,
                            false, DUPLICATE_SAME_ACCESS))
            count += CloseHandle(copy) != 0;
    CloseHandle(process);
    return count;
}

int main(int count, char **arguments)
{
    if (count == 2)
        return printf("%u\n", count_handles(strtoul(arguments[1], NULL, 10))) < 0;
    REQUIRE(count == 3);
    session = arguments[1];
    left = (int)strtol(arguments[2], NULL, 10);
    struct thread *threads[THREADS];
    struct error err;
    for (int i = 0; i < THREADS; i++)
        REQUIRE((threads[i] = thread_start("churn", churn, NULL, &err)));
    for (int i = 0; i < THREADS; i++)
        thread_join(threads[i]);
    return printf("%u\n", count_handles(GetCurrentProcessId())) < 0;
}
