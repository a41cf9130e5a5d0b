// Writes the first array to a .npy, or all to a .npz.
#include "files/arrays_file.h"

void check_arrays_fit(const char *path, const ingot_model *model)
{
    if (result_format_of(path) == RESULTS_NPY && ingot_output_count(model) != 1)
        stop(EXIT_BAD_USAGE, "'%s' can hold one output, but the model has %zu; write a .npz", path,
             ingot_output_count(model));
}

void check_is_array(const char *name, const ingot_tensor *tensor)
{
    if (tensor->type == INGOT_SEQUENCE || tensor->type == INGOT_NONE)
        stop(EXIT_BAD_DATA, "a .npy file holds one tensor, but output '%s' is %s", name,
             tensor->type == INGOT_SEQUENCE ? "a sequence" : "an empty optional");
}

void save_arrays(const char *path, const ingot_named_tensor *arrays, size_t count)
{
    if (result_format_of(path) == RESULTS_NPY)
        check(ingot_tensor_write(path, &arrays->tensor));
    else
        check(ingot_tensors_write(path, arrays, count));
}
