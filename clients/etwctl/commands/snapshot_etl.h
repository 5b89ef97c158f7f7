/* `etwctl snapshot -o FILE.etl`: fetches a session's raw records, and cuts them to the snapshot. */
#pragma once
#include "clients/c/include/etwd.h"
#include "clients/etwctl/common/command.h"

bool snapshot_save_etl(const struct arguments *arguments, const etwd_options *options,
                       struct error *err);
