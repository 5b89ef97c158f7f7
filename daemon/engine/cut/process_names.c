#include "daemon/engine/cut/process_names.h"

#include "proto/common/base/utf.h"

#include <inttypes.h>
#include <stdio.h>

#define NAME_BYTES 64 /* a longer one is cut */
#define LISTED_BYTES (PROCESS_NAMES_BYTES / 2)

void process_names_release(struct process_names *names)
{
    buffer_release(&names->text);
    table_release(&names->seen);
    context_finder_release(&names->finder);
}

void process_names_add(struct process_names *names, const struct record *record)
{
    struct event event;
    if (context_finder_role(&names->finder, record) != ROLE_PROCESS ||
        !context_finder_decode(&names->finder, record, &event))
        return;
    const struct blob *name = text_at(&event, event.schema->meaning.name);
    uint64_t key = name ? hash_bytes(name->data, name->size, 0) : 0;
    if (!name || table_get(&names->seen, key) || !table_put(&names->seen, key, names))
        return;
    if (names->text.size >= LISTED_BYTES) {
        names->unlisted++;
        return;
    }
    buffer_append_text(&names->text, names->text.size ? ", " : "");
    utf8_append_printable(&names->text, name->data, utf8_cut(name->data, name->size, NAME_BYTES));
}

void process_names_format(const struct process_names *names, char text[PROCESS_NAMES_BYTES])
{
    char more[32] = "";
    if (names->unlisted)
        (void)snprintf(more, sizeof more, " and %" PRIu64 " more", names->unlisted);
    (void)snprintf(text, PROCESS_NAMES_BYTES, "%.*s%s", (int)names->text.size,
                   names->text.size ? names->text.data : "", more);
}
