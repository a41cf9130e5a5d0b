// The option `preprocess` of a load.
#include "native.h"

#include <string.h>

bool read_preprocess(PyObject *packed, ingot_preprocess *preprocess, ingot_image_options *image)
{
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    int has_type = 0;
    unsigned long long seed = 0;
    *preprocess = (ingot_preprocess){.struct_size = sizeof *preprocess, .image = image};
    if (!PyArg_ParseTuple(packed, "y#pziiipppK:preprocess", &bytes, &size, &has_type, &preprocess->input,
                          &preprocess->usual_resize, &preprocess->short_side, &preprocess->long_side,
                          &preprocess->bgr_frames, &preprocess->skip_errors, &preprocess->placements, &seed))
        return false;
    // A pickle may come from another version, whose struct is shorter or longer.
    *image = (ingot_image_options){0};
    memcpy(image, bytes, (size_t)size < sizeof *image ? (size_t)size : sizeof *image);
    image->struct_size = sizeof *image;
    image->type = has_type ? image->type : INGOT_UNDEFINED;
    preprocess->seed = seed;
    return true;
}
