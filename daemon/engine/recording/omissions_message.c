#include "daemon/engine/recording/omissions_message.h"

#include "proto/wire/protobuf.h"
#include "proto/wire/schema_reader.h"

enum { ID_OMISSIONS_ITEM = 1 };

enum {
    ID_OMISSION_KIND = 1,
    ID_OMISSION_OMITS,
    ID_OMISSION_TEXT,
    ID_OMISSION_FILTER,
    ID_OMISSION_FROM,
    ID_OMISSION_UNTIL,
    ID_OMISSION_FROM_FILE,
    OMISSION_IDS
};

void omissions_put(struct buffer *out, const struct omissions *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct omission *omission = &list->items[i];
        size_t message = put_begin(out, ID_OMISSIONS_ITEM);
        put_number(out, ID_OMISSION_KIND, omission->kind);
        put_number(out, ID_OMISSION_OMITS, omission->omits);
        put_text(out, ID_OMISSION_TEXT, omission->text);
        put_text(out, ID_OMISSION_FILTER, omission->filter);
        put_number(out, ID_OMISSION_FROM, zigzag(omission->window.from_utc_ns));
        put_number(out, ID_OMISSION_UNTIL, zigzag(omission->window.until_utc_ns));
        put_text(out, ID_OMISSION_FROM_FILE, omission->from_file);
        put_end(out, message);
    }
}

/* A later release may have more kinds. Their `text` says what was kept. */
static bool read_omission(struct reader message, struct arena *arena, struct omissions *list)
{
    struct wire_field fields[OMISSION_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return false;
    struct arena scratch = {0};
    uint64_t kind = fields[ID_OMISSION_KIND].number;
    struct omission omission = {
        .kind = kind <= OMISSION_UNKNOWN ? (enum omission_kind)kind : OMISSION_PART,
        .omits = (unsigned)(fields[ID_OMISSION_OMITS].number & OMITS_ANY),
        .text = wire_text(&scratch, fields[ID_OMISSION_TEXT].bytes),
        .filter = wire_text(&scratch, fields[ID_OMISSION_FILTER].bytes),
        .window = {unzigzag(fields[ID_OMISSION_FROM].number),
                   unzigzag(fields[ID_OMISSION_UNTIL].number)},
        .from_file = wire_text(&scratch, fields[ID_OMISSION_FROM_FILE].bytes),
    };
    bool ok = omission.text && omission.filter && omission.from_file &&
              omissions_add(list, arena, &omission);
    arena_release(&scratch);
    return ok;
}

bool omissions_read(struct reader message, struct arena *arena, struct omissions *list)
{
    size_t count = 0;
    for (struct wire_field field; read_field(&message, &field);)
        if (field.id == ID_OMISSIONS_ITEM && count++ < OMISSIONS_MAX &&
            !read_omission(field.bytes, arena, list))
            return false;
    return !message.overrun;
}
