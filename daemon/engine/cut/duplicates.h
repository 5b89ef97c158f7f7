/* Finds the records that several files of a cut have in common, as two snapshots of a session may.
 * One thread. */
#pragma once
#include "daemon/engine/files/etl_merge.h"

/* A zeroed struct is ready. */
struct duplicates {
    int64_t ticks;
    struct buffer ties; /* the records of that time; `failed` if memory has run out */
};

void duplicates_release(struct duplicates *duplicates);
/* Give it the records in the order of their merge. True: another file has had this one. */
bool duplicates_add(struct duplicates *duplicates, const struct etl *file,
                    const struct record *record);

/* Compact switches are copied in batches, so those cannot be kept once. It fails if two files have
 * them for the same time. */
bool duplicates_check_batches(const struct etl_merge *files, struct error *err);
