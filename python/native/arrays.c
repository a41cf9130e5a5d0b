// NumPy arrays as tensors and tensors as NumPy arrays, with no copy either way.
#include "dlpack.h"

#include <string.h>

_Static_assert(_Generic((Py_ssize_t)0, int64_t
                        : true, default
                        : false),
               "a buffer's shape is used as a tensor's");

enum { TYPE_COUNT = INGOT_INT2 + 1 };

static PyObject *ndarray, *make_dtype, *make_dense, *holds_strings, *dtype_attribute;
static PyTypeObject *memory_type;

// By ingot_type, and None where there is none; then the same as a tuple. NumPy gives nearly every array one
// of these very objects, so comparing pointers finds its type. Buffer formats cannot name ml_dtypes' types.
static PyObject *dtypes[TYPE_COUNT], *dtype_tuple;

// The base of a result: it owns the data and lends it as a buffer.
struct memory {
    PyObject base;
    ingot_value *value; // that owns the data, or NULL if ingot_free() frees it
    void *data;
    Py_ssize_t bytes;
};

static int memory_lend(PyObject *self, Py_buffer *view, int flags)
{
    struct memory *memory = (struct memory *)self;
    return PyBuffer_FillInfo(view, self, memory->data, memory->bytes, false, flags);
}

static void release(ingot_value *value, void *data)
{
    if (value)
        ingot_value_free(value);
    else
        ingot_free(data);
}

static void memory_free(PyObject *self)
{
    release(((struct memory *)self)->value, ((struct memory *)self)->data);
    PyObject_Free(self);
    Py_DECREF((PyObject *)memory_type);
}

static PyType_Spec memory_spec = {
    .name = "ingot._native.Memory",
    .basicsize = sizeof(struct memory),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_bf_getbuffer, memory_lend}, {Py_tp_dealloc, memory_free}, {0, NULL}},
};

static bool find_dtypes(void)
{
    make_dtype = import_member("numpy", "dtype");
    dtype_tuple = make_dtype ? PyTuple_New(TYPE_COUNT) : NULL;
    bool done = dtype_tuple != NULL;
    for (int type = 0; done && type < TYPE_COUNT; type++) {
        bool is_numeric = type != INGOT_UNDEFINED && type != INGOT_STRING;
        dtypes[type] =
            is_numeric ? PyObject_CallFunction(make_dtype, "s", ingot_type_name(type)) : Py_NewRef(Py_None);
        done = dtypes[type] && PyTuple_SetItem(dtype_tuple, type, dtypes[type]) == 0;
    }
    return done;
}

bool arrays_start(void)
{
    return (make_dense = import_member("ingot._arrays", "dense")) &&
           (holds_strings = import_member("ingot._arrays", "holds_strings")) &&
           (ndarray = import_member("numpy", "ndarray")) &&
           (dtype_attribute = PyUnicode_InternFromString("dtype")) &&
           (memory_type = (PyTypeObject *)PyType_FromSpec(&memory_spec)) && find_dtypes();
}

bool is_plain_array(PyObject *value)
{
    return (PyObject *)Py_TYPE(value) == ndarray;
}

PyObject *all_dtypes(void)
{
    return dtype_tuple;
}

PyObject *dtype_of(ingot_type type)
{
    return type == INGOT_STRING ? PyObject_CallFunction(make_dtype, "s", "object") : Py_NewRef(dtypes[type]);
}

// By equality it also finds an equal dtype, such as one that was unpickled. Sets no exception.
static ingot_type find_type(PyObject *array, bool by_equality)
{
    PyObject *dtype = PyObject_GetAttr(array, dtype_attribute);
    ingot_type found = INGOT_UNDEFINED;
    for (int type = INGOT_FLOAT32; dtype && !found && type < TYPE_COUNT; type++)
        if (dtype == dtypes[type] || (by_equality && type != INGOT_STRING &&
                                      PyObject_RichCompareBool(dtype, dtypes[type], Py_EQ) == 1))
            found = type;
    Py_XDECREF(dtype);
    if (!found)
        PyErr_Clear();
    return found;
}

static ingot_type type_of(PyObject *array)
{
    return find_type(array, false) ?: find_type(array, true);
}

// False, with no exception, unless the array is contiguous and aligned.
static bool view_as_is(PyObject *array, ingot_type type, int flags, Py_buffer *view, ingot_tensor *tensor)
{
    if (type == INGOT_UNDEFINED || PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS | flags) != 0) {
        PyErr_Clear();
        return false;
    }
    bool is_complex = type == INGOT_COMPLEX64 || type == INGOT_COMPLEX128;
    uintptr_t alignment = (uintptr_t)view->itemsize >> is_complex;
    if (view->len > 0 && (uintptr_t)view->buf & (alignment - 1)) {
        PyBuffer_Release(view);
        return false;
    }
    *tensor = (ingot_tensor){type, view->ndim, view->shape, view->buf};
    return true;
}

bool view_numbers(const char *expected, PyObject *name, PyObject *value, Py_buffer *view,
                  ingot_tensor *tensor)
{
    PyObject *dense = PyObject_CallFunction(make_dense, "OOsO", name, value, expected, dtype_tuple);
    if (!dense)
        return false;
    bool done = view_as_is(dense, find_type(dense, true), 0, view, tensor);
    if (!done)
        PyErr_Format(error_class(INGOT_BAD_INPUT), "input %R: NumPy does not lend the array's memory", name);
    Py_DECREF(dense);
    return done;
}

// NULL for a constant, or an input that has a default.
static const ingot_port *input_named(const ingot_model *model, PyObject *name)
{
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    for (size_t i = 0; model && text && i < ingot_input_count(model); i++)
        if (strcmp(ingot_input(model, i)->name, text) == 0)
            return ingot_input(model, i);
    return NULL;
}

bool view_input(const ingot_model *model, PyObject *name, PyObject *value, Py_buffer *view,
                ingot_tensor *tensor)
{
    if (is_plain_array(value) && view_as_is(value, type_of(value), 0, view, tensor))
        return true;
    const ingot_port *port = input_named(model, name);
    if (port && (port->kind != INGOT_KIND_TENSOR || port->type == INGOT_STRING))
        return view_container(port->kind, port->type, name, value, view, tensor);
    PyObject *is_text = port ? Py_NewRef(Py_False) : PyObject_CallFunctionObjArgs(holds_strings, value, NULL);
    if (!is_text)
        return false;
    Py_DECREF(is_text);
    if (is_text == Py_True)
        return view_container(INGOT_KIND_TENSOR, INGOT_STRING, name, value, view, tensor);
    return view_numbers(port ? ingot_type_name(port->type) : "numbers", name, value, view, tensor);
}

bool view_output(PyObject *name, PyObject *value, Py_buffer *view, ingot_tensor *tensor)
{
    if (PyObject_TypeCheck(value, (PyTypeObject *)ndarray) &&
        view_as_is(value, type_of(value), PyBUF_WRITABLE, view, tensor))
        return true;
    PyErr_Format(error_class(INGOT_BAD_ARGUMENT),
                 "out[%R] must be a NumPy array of numbers that is writable, C-contiguous, aligned and in "
                 "native byte order",
                 name);
    return false;
}

PyObject *shape_of(const ingot_tensor *tensor)
{
    PyObject *shape = PyTuple_New(tensor->rank);
    for (int axis = 0; shape && axis < tensor->rank; axis++) {
        PyObject *size = PyLong_FromSsize_t(tensor->shape[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

PyObject *array_over(PyObject *shape, ingot_type type, PyObject *memory)
{
    return PyObject_CallFunctionObjArgs(ndarray, shape, dtypes[type], memory, NULL);
}

static PyObject *array_owning(const ingot_tensor *tensor, ingot_value *value)
{
    struct memory *memory = PyObject_New(struct memory, memory_type);
    if (!memory) {
        release(value, tensor->data);
        return NULL;
    }
    memory->value = value;
    memory->data = tensor->data;
    memory->bytes = (Py_ssize_t)ingot_type_size(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++)
        memory->bytes *= tensor->shape[axis];
    PyObject *shape = shape_of(tensor);
    PyObject *array = shape ? array_over(shape, tensor->type, (PyObject *)memory) : NULL;
    Py_XDECREF(shape);
    Py_DECREF((PyObject *)memory);
    return array;
}

PyObject *array_from_tensor(const ingot_tensor *tensor)
{
    return array_owning(tensor, NULL);
}

PyObject *array_from_value(ingot_value *value)
{
    return array_owning(ingot_value_tensor(value), value);
}
