// Tells a format by its extension, and knows what the two for arrays can hold.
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

void check_arrays_fit(const char *path, const ingot_model *model)
{
    if (result_format_of(path) == RESULTS_NPY && ingot_output_count(model) != 1)
        stop(EXIT_BAD_USAGE, "'%s' can hold one output, but the model has %zu; write a .npz", path,
             ingot_output_count(model));
}

void check_is_array(const ingot_named_tensor *output)
{
    ingot_type type = output->tensor.type;
    if (type == INGOT_SEQUENCE || type == INGOT_NONE)
        stop(EXIT_BAD_DATA, "a .npy file holds one tensor, but output '%s' is %s", output->name,
             type == INGOT_SEQUENCE ? "a sequence" : "an empty optional");
}

void save_arrays(const char *path, const ingot_named_tensor *arrays, size_t count)
{
    check(result_format_of(path) == RESULTS_NPY ? ingot_tensor_write(path, &arrays->tensor)
                                                : ingot_tensors_write(path, arrays, count));
}
