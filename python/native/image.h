// Images and their options as ingot/image.py hands them over. A function that returns false has set an
// exception.
#ifndef INGOT_PYTHON_IMAGE_H
#define INGOT_PYTHON_IMAGE_H

#include "native.h"

#include <ingot/image.h>

// Converters for "O&". An image comes from _source(), and is valid as long as that object.
int image_from_python(PyObject *source, void *target);
int image_options_from_python(PyObject *packed, void *options);

bool image_start(PyObject *module);  // adds the functions for one image
bool loader_start(PyObject *module); // and those of the loader
bool preprocess_start(PyObject *module);

#endif
