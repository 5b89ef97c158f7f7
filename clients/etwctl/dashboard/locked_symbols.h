/* The dashboard's one symbolizer, which the threads of all requests share. */
#pragma once
#include "clients/symbols/symbolizer.h"
#include "proto/common/os/thread.h"

struct locked_symbols {
    struct frame_namer namer;      /* takes the mutex for each frame */
    struct mutex mutex;            /* for any other use of the symbolizer */
    struct symbolizer *symbolizer; /* borrowed */
};

void locked_symbols_init(struct locked_symbols *symbols, struct symbolizer *symbolizer);
