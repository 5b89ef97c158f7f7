/* The part of the controller that rotates and deletes numbered .etl files, and checks that they are
 * private. */
#include "daemon/live/etw/controller.h"

#include "proto/common/os/clock.h"
#include "proto/common/os/trust.h"

#define FILE_CHECK_NS (100 * NS_PER_MS)
#define SWEEP_NS (10 * NS_PER_S)

/* ETW has been seen to write into the existing file, but nothing guarantees that it will not
 * replace the file and so lose its permissions. */
bool files_check_private(struct controller *c)
{
    const char *path = c->etw->files.path.data;
    if (path_check_private(path, &c->err))
        return true;
    path_make_private(path, &(struct error){0});
    return fail_within(&c->err, "ETW gave its file the permissions of the folder, so use a folder "
                                "that only administrators can read");
}

static void mark_open(struct controller *c)
{
    if (c->groups) /* so that the rundown is in the file */
        etw_control(c->plan->name, ETW_FLUSH, &(struct etw_session_info){0});
    etl_files_mark_open(&c->etw->files, clock_now_ns());
}

void files_begin_rotation(struct controller *c)
{
    if (c->plan->etl.mode != ETL_NUMBERED)
        return;
    mark_open(c);
    c->file_check_ns = 0;
}

/* Switching files passes only the first word of the group masks, so the other groups were briefly
 * off. Enables them again and reports a gap. */
static void restore_extended_groups(struct controller *c, int64_t off_ticks)
{
    struct etw_session *etw = c->etw;
    struct etw_masks masks = etw_masks_of(c->plan, c->groups);
    if (c->groups < GROUP_BIT(GROUP_MEMORY))
        return;
    if (!controller_check(c, STEP_GROUPS, etw_set_groups(c->plan, c->handle, &masks), NULL))
        etw_session_fail(etw, &c->err);
    mutex_lock(&etw->mutex);
    gap_merge(&etw->gap, &(struct gap){GAP_SOURCE, COUNT_UNKNOWN, 0, off_ticks,
                                       etw_read_clock(c->plan->clock)});
    mutex_unlock(&etw->mutex);
}

/* Each file must be readable on its own: it ends with a closing rundown, for the names that only
 * that has, and the next file begins with an opening rundown. */
static bool rotate(struct controller *c)
{
    struct etl_files *files = &c->etw->files;
    if (!etl_files_add(files, &c->err))
        return false;
    if (c->groups)
        etw_request_rundown(c->handle, ETW_CLOSING_RUNDOWN);
    int64_t ticks = etw_read_clock(c->plan->clock);
    uint32_t flags = etw_masks_of(c->plan, c->groups).words[0];
    if (!controller_check(c, STEP_NEXT_FILE, etw_switch_file(c->plan, files->path.data, flags),
                          NULL)) {
        etl_files_undo(files);
        return false;
    }
    if (!files_check_private(c)) {
        etw_session_fail(c->etw, &c->err);
        return true;
    }
    restore_extended_groups(c, ticks);
    file_merger_add(c->etw, files->earlier_path.data);
    if (c->groups && etw_request_rundown(c->handle, ETW_OPENING_RUNDOWN))
        etw_session_ask_for_rundown(c->etw);
    for (size_t i = 0; i < c->plan->provider_count; i++)
        controller_capture_state(c, i);
    clr_schedule_rundown(c);
    mark_open(c);
    c->sweep_ns = 0;
    return true;
}

void files_rotate_if_due(struct controller *c)
{
    struct etl_files *files = &c->etw->files;
    if (etl_files_is_full(files, clock_now_ns()) && controller_begin_call(c, NULL))
        controller_report(c, rotate(c), &c->has_rotation_failed);
    int64_t now_ns = clock_now_ns();
    c->file_check_ns = now_ns + (c->has_rotation_failed ? CONTROLLER_RETRY_NS : FILE_CHECK_NS);
    if (now_ns >= c->sweep_ns) {
        controller_report(c, etl_files_sweep(files, &c->err), &c->has_sweep_failed);
        c->sweep_ns = now_ns + SWEEP_NS;
    }
}
