// The calls for one image. Options and placements cross as the bytes of their structs.
#include "image.h"

#include <string.h>

// The memory stays lent to the memoryview, and so in place, after this view of it is released.
static bool view_plane(PyObject *memoryview, const void **data, Py_ssize_t shape[2], int64_t *stride)
{
    Py_buffer view;
    if (PyObject_GetBuffer(memoryview, &view, PyBUF_STRIDES) != 0)
        return false;
    *data = view.buf;
    shape[0] = view.ndim > 0 ? view.shape[0] : 0;
    shape[1] = view.ndim > 1 ? view.shape[1] : 0;
    *stride = shape[0] > 1 ? view.strides[0] : 0;
    PyBuffer_Release(&view);
    return true;
}

int image_from_python(PyObject *source, void *target)
{
    ingot_image *image = target;
    *image = (ingot_image){0};
    if (PyBytes_Check(source))
        return PyBytes_AsStringAndSize(source, (char **)&image->name, NULL) == 0;
    int kind = 0;
    PyObject *data = NULL, *chroma = NULL;
    Py_ssize_t shape[2], chroma_shape[2];
    if (!PyArg_ParseTuple(source, "iO!|O!", &kind, &PyMemoryView_Type, &data, &PyMemoryView_Type, &chroma) ||
        !view_plane(data, &image->data, shape, &image->stride) ||
        (chroma && !view_plane(chroma, &image->chroma, chroma_shape, &image->chroma_stride)))
        return false;
    image->kind = (ingot_image_kind)kind;
    image->size = (size_t)shape[0];
    image->height = (int)Py_MIN(shape[0], INT_MAX);
    image->width = (int)Py_MIN(shape[1], INT_MAX);
    return true;
}

int image_options_from_python(PyObject *packed, void *options)
{
    if (!PyBytes_Check(packed) || PyBytes_Size(packed) != sizeof(ingot_image_options)) {
        PyErr_SetString(PyExc_TypeError, "expected what image_options() returns");
        return false;
    }
    memcpy(options, PyBytes_AsString(packed), sizeof(ingot_image_options));
    return true;
}

static PyObject *image_options(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    ingot_image_options o;
    memset(&o, 0, sizeof o); // the padding too, so that equal options give equal bytes
    o.struct_size = sizeof o;
    if (!PyArg_ParseTuple(arguments, "(ii)ii(iiii)(iii)p(dd)(dd)ippp(bbb)iiid(ddd)(ddd)lp", &o.height,
                          &o.width, &o.interpolation, &o.crop, &o.box.left, &o.box.top, &o.box.width,
                          &o.box.height, &o.resize, &o.resize_height, &o.resize_width, &o.center_rounds_down,
                          &o.min_area, &o.max_area, &o.min_aspect, &o.max_aspect, &o.attempts, &o.flip,
                          &o.ignore_exif, &o.fast, &o.fill[0], &o.fill[1], &o.fill[2], &o.type, &o.layout,
                          &o.channels, &o.rescale, &o.mean[0], &o.mean[1], &o.mean[2], &o.std[0], &o.std[1],
                          &o.std[2], &o.max_pixels, &o.horizontal_first))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)&o, sizeof o);
}

// With no result to write to, it reads only the header.
static PyObject *image_decode(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    ingot_image image;
    ingot_image_options options;
    ingot_sample sample;
    Py_buffer result = {0};
    if (!PyArg_ParseTuple(arguments, "O&O&(kkk)|w*", image_from_python, &image, image_options_from_python,
                          &options, &sample.seed, &sample.epoch, &sample.index, &result))
        return NULL;
    ingot_placement placement;
    PyThreadState *state = PyEval_SaveThread();
    ingot_status status =
        result.obj ? ingot_image_decode(&image, &options, &sample, result.buf, (size_t)result.len, &placement)
                   : ingot_image_place(&image, &options, &sample, &placement);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&result);
    return succeeded(status) ? PyBytes_FromStringAndSize((const char *)&placement, sizeof placement) : NULL;
}

bool image_start(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"image_options", image_options, METH_VARARGS, NULL},
        {"image_decode", image_decode, METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions) == 0 && loader_start(module) && preprocess_start(module);
}
