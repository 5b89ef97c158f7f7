#include "daemon/live/etw/merger.h"

#include "daemon/engine/attribution/volumes.h"
#include "daemon/engine/cut/context.h"
#include "daemon/engine/decode/embedded.h"
#include "daemon/engine/decode/extended.h"
#include "daemon/engine/decode/kernel/kernel.h"
#include "daemon/engine/tdh/tdh_lookup.h"
#include "daemon/live/etw/calls.h"
#include "daemon/live/mapped_image.h"
#include "proto/common/base/utf.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_KNOWN 65536 /* images and schemas together; any more get nothing added */

enum {
    OPCODE_IMAGE_INFO = 0,
    OPCODE_NO_PDB = 32,
    OPCODE_PDB = 36,
    OPCODE_SYSTEM_PATHS = 33,
    OPCODE_VOLUME = 35,
    IMAGE_ID_VERSION = 2,
};

struct known_image {
    bool is_identified;
    struct image_id id;
};

struct merger {
    struct record_supplement supplement;
    struct context_finder finder;
    struct volumes volumes;
    bool has_begun;
    struct table known; /* by a hash: each file's known_image; and the schemas that were sought */
    struct arena arena;
    struct arena scratch;
    struct buffer payload;
    /* During a call. */
    const struct record *record;
    struct etl_writer *writer;
};

/* Adds the payload as a classic record. It has the time, the processor and the ids of the record
 * that it comes before, which is how tools find what it is about. */
static void emit(struct merger *self, struct guid class_guid, uint8_t opcode, uint16_t version)
{
    const struct record *before = self->record;
    const struct record record = {RECORD_CLASSIC,
                                  before->ticks,
                                  before->pid,
                                  before->tid,
                                  before->cpu,
                                  before->pointer_size,
                                  .version = version,
                                  .opcode = opcode,
                                  .payload = (const uint8_t *)self->payload.data,
                                  .payload_size = (uint32_t)self->payload.size,
                                  .guid = class_guid};
    if (!self->payload.failed && self->payload.size < UINT16_MAX - KIB)
        etl_writer_add_record(self->writer, &record);
    buffer_clear(&self->payload);
}

/* False if it has been sought before, or too many have. */
static bool is_new(struct merger *self, uint64_t key)
{
    return !table_get(&self->known, key) && self->known.count < MAX_KNOWN &&
           table_put(&self->known, key, self);
}

/* ---- Drive letters ---- */

static void emit_paths(struct merger *self, uint8_t opcode, const char *first, const char *second)
{
    utf16_append_text(&self->payload, first);
    utf16_append_text(&self->payload, second);
    emit(self, kernel_class_guid(CLASS_SYS_CONFIG), opcode, 0);
}

static void add_volume(struct merger *self, const char *nt_path, const char *dos_path)
{
    char nt_folder[DRIVE_DEVICE_BYTES + 1], dos_folder[DRIVE_DEVICE_BYTES + 1];
    if (!*nt_path || !*dos_path)
        return;
    (void)snprintf(nt_folder, sizeof nt_folder, "%s\\", nt_path);
    (void)snprintf(dos_folder, sizeof dos_folder, "%s\\", dos_path);
    volumes_map(&self->volumes, nt_path, dos_path);
    emit_paths(self, OPCODE_VOLUME, nt_folder, dos_folder);
}

static void add_drives(struct merger *self)
{
    struct drives drives;
    etw_read_drives(&drives);
    char system[DRIVE_DEVICE_BYTES + sizeof "\\system32"], windows[DRIVE_DEVICE_BYTES + 1];
    (void)snprintf(system, sizeof system, "%s\\system32", drives.system_root);
    (void)snprintf(windows, sizeof windows, "%s\\", drives.system_root);
    if (*drives.system_root)
        emit_paths(self, OPCODE_SYSTEM_PATHS, system, windows);
    emit_paths(self, OPCODE_VOLUME, "\\??\\", "");
    add_volume(self, "\\SystemRoot", drives.system_root);
    for (size_t i = DRIVE_COUNT; i-- > 0;)
        add_volume(self, drives.devices[i], (char[]){(char)('A' + i), ':', 0});
}

/* ---- Images ---- */

/* A file is read once, for the first event that names it. NULL: there is no room. */
static const struct known_image *identify(struct merger *self, const struct event *event,
                                          const struct module *module)
{
    uint32_t checksum = (uint32_t)number_at(event, event->schema->meaning.checksum);
    const uint64_t numbers[] = {module->size, checksum, module->id.link_time};
    uint64_t key =
        hash_bytes(module->path, strlen(module->path), hash_bytes(numbers, sizeof numbers, 0));
    struct known_image *image = table_get(&self->known, key);
    if (image || self->known.count >= MAX_KNOWN)
        return image;
    image = arena_array(&self->arena, 1, sizeof *image);
    if (!image || !table_put(&self->known, key, image))
        return NULL;
    const struct image_request question = {
        .module = module,
        .checksum = checksum,
        .mapped_utc_ns = timebase_utc_ns(etl_writer_timebase(self->writer), event->ticks)};
    struct image_result answer = {0};
    image->is_identified = mapped_image_identify(&question, &answer) &&
                           (answer.id.pdb = arena_text(&self->arena, answer.pdb));
    image->id = answer.id;
    return image;
}

static void add_image_id(struct merger *self)
{
    struct event event;
    if (!context_finder_decode(&self->finder, self->record, &event))
        return;
    const struct meaning *meaning = &event.schema->meaning;
    const struct blob *logged = text_at(&event, meaning->name);
    const struct blob *path =
        logged ? volumes_translate(&self->volumes, logged, &self->scratch) : NULL;
    if (!path)
        return;
    const struct module module = {NULL,
                                  path->data,
                                  number_at(&event, meaning->key),
                                  number_at(&event, meaning->size),
                                  {(uint32_t)number_at(&event, meaning->link_time)}};
    const struct known_image *image = identify(self, &event, &module);
    if (!image || !image->is_identified)
        return;
    size_t width = self->record->pointer_size;
    struct buffer *payload = &self->payload;
    const char *folder_end = strrchr(module.path, '\\');
    buffer_append_le(payload, module.base, width);
    buffer_append_le(payload, module.size, width);
    buffer_append_le(payload, owner_pid(&event), 4);
    buffer_append_le(payload, image->id.link_time, 4);
    utf16_append_text(payload, folder_end ? folder_end + 1 : module.path);
    emit(self, kernel_class_guid(CLASS_IMAGE_ID), OPCODE_IMAGE_INFO, IMAGE_ID_VERSION);

    bool has_pdb = image->id.debug_id_size == sizeof(struct guid);
    buffer_append_le(payload, module.base, width);
    buffer_append_le(payload, owner_pid(&event), 4);
    if (has_pdb) {
        buffer_append(payload, image->id.debug_id, sizeof(struct guid));
        buffer_append_le(payload, image->id.pdb_age, 4);
        buffer_append(payload, image->id.pdb, strlen(image->id.pdb) + 1);
    }
    emit(self, kernel_class_guid(CLASS_IMAGE_ID), has_pdb ? OPCODE_PDB : OPCODE_NO_PDB,
         IMAGE_ID_VERSION);
}

/* ---- Schemas ---- */

static void take_schema(void *context, bool is_map, struct reader bytes)
{
    struct merger *self = context;
    const struct guid *provider = &self->record->guid;
    if (is_map && !is_new(self, hash_bytes(bytes.next, bytes.left,
                                           hash_bytes(provider, sizeof *provider, 0))))
        return;
    buffer_append(&self->payload, provider, is_map ? sizeof *provider : 0);
    buffer_append(&self->payload, bytes.next, bytes.left);
    emit(self, (struct guid)METADATA_CLASS_GUID, is_map ? OPCODE_MAP_INFO : OPCODE_EVENT_INFO, 0);
}

static void add_schema(struct merger *self)
{
    const struct record *record = self->record;
    struct extended extended;
    extended_parse(record, &extended);
    if (extended.tracelogging.left || record->is_string || embedded_is_schema(record))
        return;
    uint64_t id = record->kind == RECORD_CLASSIC ? 1U << 16 | record->opcode : record->id;
    if (is_new(self, hash_bytes(&record->guid, sizeof record->guid, id << 16 | record->version)))
        tdh_fetch_schema(record, &self->scratch, take_schema, self);
}

static void add_before(struct record_supplement *supplement, const struct record *record,
                       struct etl_writer *writer)
{
    struct merger *self = CONTAINER(supplement, struct merger, supplement);
    self->record = record;
    self->writer = writer;
    if (UNLIKELY(!self->has_begun))
        add_drives(self);
    self->has_begun = true;
    if (record->kind == RECORD_KERNEL) {
        if (LIKELY(context_finder_role(&self->finder, record) != ROLE_IMAGE))
            return;
        add_image_id(self);
    } else if (record->kind != RECORD_MESSAGE) {
        add_schema(self);
    }
    arena_clear(&self->scratch);
}

static void destroy(struct record_supplement *supplement)
{
    struct merger *self = CONTAINER(supplement, struct merger, supplement);
    context_finder_release(&self->finder);
    table_release(&self->known);
    arena_release(&self->arena);
    arena_release(&self->scratch);
    buffer_release(&self->payload);
    free(self);
}

struct record_supplement *merger_create(void)
{
    struct merger *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->supplement = (struct record_supplement){add_before, destroy};
    return &self->supplement;
}
