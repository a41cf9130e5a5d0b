// The options of a load, from what pack_options() gives. A function that returns false has set an exception.
#ifndef INGOT_PYTHON_REQUEST_H
#define INGOT_PYTHON_REQUEST_H

#include "native.h"

// A list of the options, and the views that hold its data.
struct tensors {
    ingot_named_tensor *items;
    Py_buffer *views;
    size_t count;
};

// Options, and what keeps their contents alive during a load.
struct request {
    ingot_options options;
    ingot_dim_size *dims;
    struct tensors constants, initializers;
    const char **outputs;
    ingot_pin *pins;
    ingot_preprocess preprocess;
    ingot_image_options image;
};

bool read_request(struct request *request, PyObject *options); // the request is to be freed either way
void free_request(struct request *request);

// From a tuple of (name, array), or of (name, list of arrays of bytes) for images. Likewise to be freed.
bool read_tensors(struct tensors *tensors, PyObject *pairs, const char *option);
void free_tensors(struct tensors *tensors);

void *allocate_for(PyObject *tuple, size_t item_size); // zeroed, for PyMem_Free()

// Python's own complaint about a number out of range or a NUL in a string becomes ours. Returns false.
bool refuse(const char *option);

#endif
