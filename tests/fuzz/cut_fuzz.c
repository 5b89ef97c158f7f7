/* Any file that opens can be cut, and the cut opens. The compressor must also give the input back.
 */
#include "daemon/engine/cut/cut.h"
#include "daemon/engine/etl/xpress.h"
#include "daemon/engine/etl/xpress_compress.h"
#include "tests/support/fuzz.h"

#include <stdlib.h>

#define MAX_CHECKS 16 /* a few compressed bytes can hold millions of records */

static void check_compression(const uint8_t *data, size_t size)
{
    struct buffer packed = {0};
    xpress_compress(data, size, &packed);
    uint8_t *again = malloc(size + 1);
    struct reader in = reader_over(packed.data, packed.size);
    size_t expanded = 0;
    if (!again || !xpress_expand(&(struct xpress){0}, &in, again, &expanded, size) ||
        expanded != size || (size && memcmp(again, data, size) != 0))
        abort();
    free(again);
    buffer_release(&packed);
}

static struct file *temporary_file(void)
{
    struct file *file = file_create_temporary("/tmp", &(struct error){0});
    if (!file)
        abort();
    return file;
}

static bool goes_on(void *checks, struct error *err)
{
    return ++*(int *)checks < MAX_CHECKS || fail(err, STATUS_CANCELLED, "it is too long");
}

static void cut_and_open(struct source *source, size_t choice)
{
    const struct file_source *whole = file_source_of(source);
    int64_t middle = whole->first_ticks / 2 + whole->last_ticks / 2;
    struct cut_request request = {ALL_TIME, .max_events = choice & 1 ? 5 : UINT64_MAX,
                                  .goes_on = goes_on, .context = &(int){0}};
    if (choice & 2)
        request.window.from_utc_ns = timebase_utc_ns(&whole->timebase, middle);
    struct error err;
    struct file *file = temporary_file();
    struct cut *cut = cut_create(&source, 1, &request, &err);
    if (cut && cut_write(cut, file, &(struct cut_summary){0}, &err)) {
        struct source *part = cut_open_source(file, "the cut", &err);
        if (!part)
            abort();
        source_destroy(part);
    } else {
        file_close(file);
    }
    cut_destroy(cut);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_compression(data, size);
    struct error err;
    struct file *file = temporary_file();
    if (!file_write(file, data, size, &err))
        abort();
    struct source *source = cut_open_source(file, "the input", &err);
    if (source)
        cut_and_open(source, size / 8 + size);
    source_destroy(source);
    return 0;
}
