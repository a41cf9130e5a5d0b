// Tells a format by its extension.
#include "files/result_format.h"

#include <sys/stat.h>

#include "arguments/operand.h"
#include "support/checked.h"

enum result_format result_format_of(const char *path)
{
    static const char *const extensions[] = {[RESULTS_JSON_LINES] = ".jsonl.ndjson.txt.log.",
                                             [RESULTS_CSV] = ".csv.",
                                             [RESULTS_JSON] = ".json.",
                                             [RESULTS_NPY] = ".npy.",
                                             [RESULTS_NPZ] = ".npz."};
    struct stat status;
    if (!path || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return RESULTS_UNNAMED;
    for (size_t format = RESULTS_JSON_LINES; format < COUNT_OF(extensions); format++)
        if (has_extension(path, extensions[format]))
            return (enum result_format)format;
    if (is_named_as_image(path) ||
        has_extension(
            path,
            ".arrow.db.feather.gz.h5.hdf5.html.mat.onnx.parquet.pb.pickle.pkl.pt.pth.safetensors.sqlite."
            "tsv.wav.xls.xlsx.xml.xz.yaml.yml.zip.zst."))
        stop(EXIT_BAD_USAGE, "-o writes .npy, .npz, .csv, .json and .jsonl files, or a folder, but got '%s'",
             path);
    return RESULTS_UNNAMED;
}
