#include "clients/etwctl/dashboard/locked_symbols.h"

static bool name_frame(struct frame_namer *namer, const struct module *module, uint64_t offset,
                       struct frame_name *name)
{
    struct locked_symbols *symbols = CONTAINER(namer, struct locked_symbols, namer);
    struct frame_namer *inner = symbolizer_namer(symbols->symbolizer);
    mutex_lock(&symbols->mutex);
    bool is_named = inner->name(inner, module, offset, name);
    mutex_unlock(&symbols->mutex);
    return is_named;
}

void locked_symbols_init(struct locked_symbols *symbols, struct symbolizer *symbolizer)
{
    *symbols = (struct locked_symbols){{name_frame}, .symbolizer = symbolizer};
}
