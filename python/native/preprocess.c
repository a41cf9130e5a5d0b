// The option `preprocess` of a load, and a model's labels.
#include "image.h"

#include <string.h>

bool read_preprocess(PyObject *packed, ingot_preprocess *preprocess, ingot_image_options *image)
{
    const char *bytes = NULL;
    Py_ssize_t size = 0, config_length = 0;
    int has_type = 0;
    *preprocess = (ingot_preprocess){.struct_size = sizeof *preprocess, .image = image};
    if (!PyArg_ParseTuple(packed, "y#pziiipppkz#I:preprocess", &bytes, &size, &has_type, &preprocess->input,
                          &preprocess->usual_resize, &preprocess->short_side, &preprocess->long_side,
                          &preprocess->bgr_frames, &preprocess->skip_errors, &preprocess->placements,
                          &preprocess->seed, &preprocess->config, &config_length, &preprocess->overrides))
        return false;
    // A pickle may come from another version, whose struct is shorter or longer.
    *image = (ingot_image_options){0};
    memcpy(image, bytes, (size_t)size < sizeof *image ? (size_t)size : sizeof *image);
    image->struct_size = sizeof *image;
    image->type = has_type ? image->type : INGOT_UNDEFINED;
    return true;
}

static PyObject *model_preprocess(PyObject *Py_UNUSED(module), PyObject *model)
{
    const ingot_preprocess *chosen = ingot_model_preprocess(((struct model *)model)->compiled);
    return Py_BuildValue("y#ii", chosen->image, sizeof *chosen->image, chosen->short_side, chosen->long_side);
}

static PyObject *labels(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path = NULL;
    int is_model = 0;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &is_model))
        return NULL;
    char *json = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    ingot_status status = (is_model ? ingot_labels_find : ingot_labels_read)(path, &json);
    PyEval_RestoreThread(thread);
    PyObject *text = succeeded(status) ? PyUnicode_FromString(json) : NULL;
    ingot_free(json);
    return text;
}

bool preprocess_start(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"model_preprocess", model_preprocess, METH_O, NULL},
        {"labels", labels, METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
