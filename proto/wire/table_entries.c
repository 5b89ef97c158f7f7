#include "proto/wire/table_entries.h"

#include "proto/common/base/table.h"
#include "proto/wire/frame_ids.h"
#include "proto/wire/schema_reader.h"

void subject_entry_put(struct buffer *out, uint32_t field, struct subject_entry subject,
                       bool with_owner)
{
    const struct process *process = subject.process;
    size_t message = put_begin(out, field);
    put_number(out, ID_SUBJECT_PID, subject.pid);
    put_number(out, ID_SUBJECT_TID, subject.tid);
    if (process) {
        put_number(out, ID_SUBJECT_KNOWN, true);
        put_text(out, ID_SUBJECT_PROCESS, process->name);
        put_number(out, ID_SUBJECT_INSTANCE, process->instance);
    }
    if (process && with_owner) {
        put_text(out, ID_SUBJECT_USER, process->user);
        put_number(out, ID_SUBJECT_START, (uint64_t)process->start_ticks ^ (uint64_t)INT64_MIN);
        put_number(out, ID_SUBJECT_UNCONFIRMED, process->is_unconfirmed);
    }
    put_end(out, message);
}

/* Accepts both kinds of slash, since the image may have been linked on any OS. */
static const char *without_folder(const char *path)
{
    for (const char *slash; path && (slash = strpbrk(path, "\\/"));)
        path = slash + 1;
    return path;
}

void module_entry_put(struct buffer *out, uint32_t field, const struct module *module,
                      bool hides_paths)
{
    const struct image_id *id = &module->id;
    size_t message = put_begin(out, field);
    put_text(out, ID_MODULE_NAME, module->name);
    put_number(out, ID_MODULE_ADDRESS, module->base);
    put_number(out, ID_MODULE_SIZE, module->size);
    put_text(out, ID_MODULE_PATH, hides_paths ? NULL : module->path);
    put_number(out, ID_MODULE_LINK_TIME, id->link_time);
    put_bytes(out, ID_MODULE_DEBUG_ID, id->debug_id, id->debug_id_size);
    put_number(out, ID_MODULE_PDB_AGE, id->pdb_age);
    put_text(out, ID_MODULE_PDB, hides_paths ? without_folder(id->pdb) : id->pdb);
    put_end(out, message);
}

void origin_entry_put(struct buffer *out, uint32_t field, const struct origin *origin,
                      bool hides_paths)
{
    size_t message = put_begin(out, field);
    put_number(out, ID_ORIGIN_SOURCE, origin->source);
    if (!hides_paths) {
        put_number(out, ID_ORIGIN_BOOT, zigzag(origin->boot_utc_ns));
        put_text(out, ID_ORIGIN_FILE, origin->file);
    }
    put_number(out, ID_ORIGIN_LACKS_PROCESSORS, origin->lacks_processors);
    put_number(out, ID_ORIGIN_OMITS, origin->omits);
    put_end(out, message);
}

/* An absent field leaves `*text` as it is. False: out of memory. */
static bool read_text(struct arena *arena, const struct wire_field *field, const char **text)
{
    return !field->bytes.left || (*text = wire_text(arena, field->bytes));
}

enum entry_result subject_entry_read(struct reader message, struct arena *arena,
                                     struct subject_entry *subject)
{
    struct wire_field fields[SUBJECT_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return ENTRY_MALFORMED;
    *subject = (struct subject_entry){(uint32_t)fields[ID_SUBJECT_PID].number,
                                      (uint32_t)fields[ID_SUBJECT_TID].number};
    if (!fields[ID_SUBJECT_KNOWN].number)
        return ENTRY_READ;
    struct process *process = arena_alloc(arena, sizeof *process);
    if (!process)
        return ENTRY_NO_MEMORY;
    *process = (struct process){
        .pid = subject->pid,
        .instance = fields[ID_SUBJECT_INSTANCE].number,
        .name = "",
        .user = "",
        .start_ticks = (int64_t)(fields[ID_SUBJECT_START].number ^ (uint64_t)INT64_MIN),
        .is_unconfirmed = fields[ID_SUBJECT_UNCONFIRMED].number,
    };
    subject->process = process;
    return read_text(arena, &fields[ID_SUBJECT_PROCESS], &process->name) &&
                   read_text(arena, &fields[ID_SUBJECT_USER], &process->user)
               ? ENTRY_READ
               : ENTRY_NO_MEMORY;
}

enum entry_result module_entry_read(struct reader message, struct arena *arena,
                                    struct module *module)
{
    struct wire_field fields[MODULE_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return ENTRY_MALFORMED;
    *module = (struct module){
        .name = "",
        .base = fields[ID_MODULE_ADDRESS].number,
        .size = fields[ID_MODULE_SIZE].number,
        .id = {(uint32_t)fields[ID_MODULE_LINK_TIME].number,
               (uint32_t)fields[ID_MODULE_PDB_AGE].number},
        .fingerprint = hash_bytes(message.next, message.left, 0),
    };
    struct reader debug_id = fields[ID_MODULE_DEBUG_ID].bytes;
    if (debug_id.left && debug_id.left <= DEBUG_ID_MAX_BYTES) {
        module->id.debug_id_size = (uint8_t)debug_id.left;
        memcpy(module->id.debug_id, debug_id.next, debug_id.left);
    }
    return read_text(arena, &fields[ID_MODULE_NAME], &module->name) &&
                   read_text(arena, &fields[ID_MODULE_PATH], &module->path) &&
                   read_text(arena, &fields[ID_MODULE_PDB], &module->id.pdb)
               ? ENTRY_READ
               : ENTRY_NO_MEMORY;
}

enum entry_result origin_entry_read(struct reader message, struct arena *arena,
                                    struct origin *origin)
{
    struct wire_field fields[ORIGIN_IDS];
    if (!read_fields(message, fields, COUNT(fields)))
        return ENTRY_MALFORMED;
    *origin =
        (struct origin){fields[ID_ORIGIN_SOURCE].number, unzigzag(fields[ID_ORIGIN_BOOT].number)};
    origin->lacks_processors = fields[ID_ORIGIN_LACKS_PROCESSORS].number;
    origin->omits = (uint8_t)(fields[ID_ORIGIN_OMITS].number & OMITS_ANY);
    return read_text(arena, &fields[ID_ORIGIN_FILE], &origin->file) ? ENTRY_READ : ENTRY_NO_MEMORY;
}
