/* `etwctl snapshot --saved`: copies the file of a snapshot that a trigger has saved. */
#pragma once
#include "clients/etwctl/common/command.h"

extern const struct option saved_option;

/* Refuses the options that would choose or convert events. */
bool saved_snapshot_check(const struct arguments *arguments, struct error *err);
bool saved_snapshot_copy(const struct arguments *arguments, struct error *err);
