// Tensors on a GPU, as they cross into and out of Python.
#ifndef INGOT_PYTHON_DLPACK_H
#define INGOT_PYTHON_DLPACK_H

#include "native.h"

#include <ingot/dlpack.h>

bool dlpack_start(PyObject *module);

// An `ingot.DeviceTensor`. It takes over the tensor, even on failure.
PyObject *device_tensor_from(struct DLManagedTensor *tensor);
PyObject *device_tensor_from_value(ingot_value *value); // likewise

// The tensor has no data if the value is not on a GPU. Otherwise it is valid until PyBuffer_Release(view).
bool view_on_device(PyObject *value, Py_buffer *view, ingot_tensor *tensor);

// In arrays.c: whether it is a NumPy array, and of no subclass.
bool is_plain_array(PyObject *value);

#endif
