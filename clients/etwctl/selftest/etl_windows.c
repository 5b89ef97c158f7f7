/* The check "etl": makes a kernel session write numbered .etl files, and reads each one back. */
#include "clients/etwctl/selftest/etl_reading.h"
#include "clients/etwctl/selftest/private_daemon.h"
#include "clients/etwctl/selftest/writer.h"
#include "proto/common/os/disk.h"
#include "proto/common/os/path.h"
#include "proto/common/os/security.h"
#include "proto/common/os/trust.h"

#define FOLDER "traces"
#define FILES_WANTED 3
#define MAX_FILES 1024
#define EVENT_BYTES 8000
#define EVENTS_PER_SLEEP 4

struct etl_counts {
    uint32_t written;
    size_t read, with_rundown, private;
    bool has_rundown; /* the file that is being read */
};

static struct path_list list_files(struct selftest *test, struct arena *arena)
{
    struct path_list list = {0};
    struct error ignored; /* the session creates the folder */
    if (!folder_paths(workspace_path(test, FOLDER), MAX_FILES, arena, &list, &ignored))
        return (struct path_list){0};
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++)
        if (path_has_extension(list.paths[i], ".etl")) /* and not one that is being merged */
            list.paths[count++] = list.paths[i];
    list.count = count;
    return list;
}

static void fill_files(struct selftest *test, struct event_writer *writer,
                       struct etl_counts *counts)
{
    size_t count = 0;
    for (int64_t deadline_ns = selftest_deadline_ns(test);
         count < FILES_WANTED && etwd_now_ns() < deadline_ns; selftest_sleep()) {
        for (int i = 0; i < EVENTS_PER_SLEEP; i++)
            counts->written += !writer_write_numbered(writer, counts->written, EVENT_BYTES);
        struct arena arena = {0};
        count = list_files(test, &arena).count;
        arena_release(&arena);
    }
}

static void count_event(void *context, const etwd_event *event)
{
    struct etl_counts *counts = context;
    counts->read += writer_number_of(event, &(uint32_t){0});
    counts->has_rundown |= event->type == ETWD_PROCESS && event->action == ETWD_EXISTS &&
                           event->pid == GetCurrentProcessId();
}

static void read_file(struct selftest *test, const char *path, struct etl_counts *counts)
{
    struct error ignored;
    etwd_trace *trace = etwd_begin_file(path);
    etwd_add_named(trace, "*", NULL);
    counts->has_rundown = false;
    while (selftest_read(trace, ETWD_FOREVER, count_event, counts) >= 0) {
    }
    selftest_check_trace(test, trace);
    etwd_end(trace);
    counts->with_rundown += counts->has_rundown;
    counts->private += path_check_private(path, &ignored);
}

static void judge_files(struct selftest *test, struct etl_counts *counts)
{
    struct path_list files = list_files(test, test->findings.arena);
    for (size_t i = 0; i < files.count; i++)
        read_file(test, files.paths[i], counts);
    selftest_report(test,
                    ok_or_problem(files.count >= FILES_WANTED && counts->read == counts->written &&
                                  counts->with_rundown == files.count),
                    "etl.rotation",
                    "a kernel session wrote %zu files; %zu begin with a rundown, and together they "
                    "hold %zu of %u events",
                    files.count, counts->with_rundown, counts->read, (unsigned)counts->written);
    selftest_report(test, ok_or_problem(files.count && counts->private == files.count),
                    "etl.private",
                    "in a folder that all users can read, %zu of the %zu files are closed to them",
                    counts->private, files.count);
    judge_etl_reading(test, (const char *const *)files.paths, files.count);
}

static bool create_open_folder(struct selftest *test)
{
    struct error err;
    const char *folder = workspace_path(test, FOLDER);
    return (folder_create(folder, &err) && security_reset_folder(folder, USERS_MAY_READ, &err)) ||
           selftest_fail(test, "cannot create a folder", &err);
}

static void write_and_judge(struct selftest *test, struct event_writer *writer,
                            struct etl_counts *counts)
{
    if (!writer_await_enabling(test, writer)) {
        selftest_report(
            test, SEVERITY_PROBLEM, "etl.private",
            "the session did not run; etwd stops one whose file Windows has opened to other users");
        return;
    }
    fill_files(test, writer, counts);
    if (private_daemon_stop_session(test, "s", &(int64_t){0}))
        judge_files(test, counts);
}

static void check_etl(struct selftest *test)
{
    struct event_writer writer = {0};
    struct etl_counts counts = {0};
    if (create_open_folder(test) &&
        private_daemon_start(test,
                             "sessions: {s: {kernel: [process], providers: ['*" SAMPLE_PROVIDER
                             "'], etl: {file: " FOLDER "/s.etl, size: 1MiB, mode: numbered}}}") &&
        writer_open(test, &writer))
        write_and_judge(test, &writer, &counts);
    writer_close(&writer);
}

const struct check etl_check = {"etl", check_etl, true};
