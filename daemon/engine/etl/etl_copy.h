/* Rewrites a whole .etl file buffer by buffer. Records of equal time on different processors are in
 * the order of their buffers, so only this keeps the order of every event. */
#pragma once
#include "daemon/engine/etl/etl.h"

/* False if the file is damaged or unfinished. It must have had its prescan. */
bool etl_can_copy(const struct etl *etl);
/* It calls `goes_on`, unless that is NULL, after each buffer, and fails if that does. `*bytes` gets
 * the size of the buffers that were written whole. */
bool etl_copy(const struct etl *etl, struct file *file,
              bool (*goes_on)(void *context, struct error *err), void *context, uint64_t *bytes,
              struct error *err);
