#include "clients/etwctl/common/extensions.h"

#include "clients/etwctl/common/options.h"
#include "proto/common/base/utf.h"
#include "proto/common/os/path.h"

static const struct {
    const char *extensions, *advice;
} formats[] = {
    {".etl", "use .etwd for a recording; only 'etwctl dump' and 'etwctl snapshot' write an .etl"},
    {".html .htm .svg .png .jpg .jpeg .gif .pdf .doc .docx .rtf .md",
     "'etwctl report FILE -o FILE.html' makes a web page, with a flame graph"},
    {".xlsx .xls .ods .tsv .arrow .arrows .feather .avro .orc .h5 .hdf5 .npy .npz .pkl "
     ".pickle .db .sqlite .sqlite3 .duckdb .sql",
     "'etwctl dump' writes .csv and .parquet, and the Python package reads a trace into pandas or "
     "Arrow"},
    {".xml .evtx .yaml .yml .toml .ini .cbor .msgpack .bson .pcap .pcapng .pml",
     "'etwctl dump' writes .json and .csv"},
    {".pb .prof .speedscope .cpuprofile", "'etwctl dump' writes .pprof and .folded"},
    {".nettrace .etlx .perfetto .ctf .fxt .tracy",
     "'etwctl dump' writes .pftrace, for Perfetto's timeline"},
    {".gz .tgz .zip .xz .zst .bz2 .lz4 .br .7z .rar .cab .tar .diagsession",
     "'etwctl dump' writes .etwd, which is compressed"},
    {".json .jsonl .ndjson .csv .parquet .pftrace .perfetto-trace .folded .collapsed .pprof .etwd",
     "'etwctl dump' does"},
};

static bool is_among(const char *extension, const char *list)
{
    size_t size = strlen(extension);
    for (; (list = strchr(list, '.')); list++)
        if (ascii_starts_with(list, extension) && (!list[size] || list[size] == ' '))
            return true;
    return false;
}

bool extension_check(const struct arguments *arguments, const char *written, struct error *err)
{
    const char *path = output_path(arguments);
    const char *extension = path ? strrchr(path_name(path), '.') : NULL;
    if (!extension || is_among(extension, written))
        return true;
    for (size_t i = 0; i < COUNT(formats); i++)
        if (is_among(extension, formats[i].extensions))
            return fail(err, STATUS_INVALID_ARGUMENT, "-o %s: '%s' writes no %s files; %s", path,
                        arguments->command->name, extension, formats[i].advice);
    return true;
}
