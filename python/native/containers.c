// Lists, dicts, None and arrays of strings, as the C API's sequences, maps, optionals and string tensors.
#include "dlpack.h"

#include <string.h>

static PyObject *call_helper(const char *name, PyObject *first, PyObject *second)
{
    PyObject *helper = import_member("ingot._arrays", name);
    PyObject *result = helper ? PyObject_CallFunctionObjArgs(helper, first, second, NULL) : NULL;
    Py_XDECREF(helper);
    return result;
}

// ---- Inputs. `kept` is a list that owns all that the tensor points to. ----

// Takes over the reference, and returns a borrowed one.
static PyObject *keep(PyObject *kept, PyObject *object)
{
    bool done = object && PyList_Append(kept, object) == 0;
    Py_XDECREF(object);
    return done ? object : NULL;
}

static void *keep_memory(PyObject *kept, Py_ssize_t count, size_t size)
{
    PyObject *memory = keep(kept, PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)size));
    return memory ? PyByteArray_AsString(memory) : NULL;
}

static bool read_strings(PyObject *kept, PyObject *name, PyObject *value, ingot_tensor *tensor)
{
    PyObject *pair = keep(kept, call_helper("encoded", name, value));
    PyObject *shape = NULL, *texts = NULL;
    if (!pair || !PyArg_ParseTuple(pair, "O!O!", &PyTuple_Type, &shape, &PyTuple_Type, &texts))
        return false;
    int64_t *sizes = keep_memory(kept, PyTuple_Size(shape), sizeof *sizes);
    const char **strings = sizes ? keep_memory(kept, PyTuple_Size(texts), sizeof *strings) : NULL;
    if (!strings)
        return false;
    for (Py_ssize_t i = 0; i < PyTuple_Size(shape); i++)
        sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    for (Py_ssize_t i = 0; i < PyTuple_Size(texts); i++)
        strings[i] = PyBytes_AsString(PyTuple_GetItem(texts, i));
    *tensor = (ingot_tensor){INGOT_STRING, (int)PyTuple_Size(shape), sizes, strings};
    return true;
}

static bool read_item(PyObject *kept, ingot_type type, PyObject *name, PyObject *value, ingot_tensor *tensor)
{
    if (type == INGOT_STRING)
        return read_strings(kept, name, value, tensor);
    Py_buffer view;
    if (!view_numbers(ingot_type_name(type), name, value, &view, tensor))
        return false;
    int64_t *sizes = keep(kept, Py_NewRef(view.obj)) ? keep_memory(kept, tensor->rank, sizeof *sizes) : NULL;
    for (int axis = 0; sizes && axis < tensor->rank; axis++)
        sizes[axis] = tensor->shape[axis];
    tensor->shape = sizes;
    PyBuffer_Release(&view);
    return sizes != NULL;
}

static bool read_sequence(PyObject *kept, ingot_type type, PyObject *name, PyObject *value,
                          ingot_tensor *tensor)
{
    if (!PyList_Check(value) && !PyTuple_Check(value)) {
        PyErr_Format(error_class(INGOT_BAD_INPUT), "input %R: expected a list of %s arrays, but got a %R",
                     name, ingot_type_name(type), Py_TYPE(value));
        return false;
    }
    PyObject *values = keep(kept, PySequence_Tuple(value));
    int64_t *length = values ? keep_memory(kept, 1, sizeof *length) : NULL;
    ingot_tensor *items = length ? keep_memory(kept, PyTuple_Size(values), sizeof *items) : NULL;
    if (!items)
        return false;
    *length = PyTuple_Size(values);
    *tensor = (ingot_tensor){INGOT_SEQUENCE, 1, length, items};
    for (Py_ssize_t i = 0; i < *length; i++)
        if (!read_item(kept, type, name, PyTuple_GetItem(values, i), &items[i]))
            return false;
    return true;
}

static bool read_map(PyObject *kept, ingot_kind kind, ingot_type type, PyObject *name, PyObject *value,
                     ingot_tensor *tensor)
{
    static const int64_t two = 2;
    PyObject *types = keep(kept, Py_BuildValue("NN", dtype_of(key_type(kind)), dtype_of(type)));
    PyObject *helper = types ? keep(kept, import_member("ingot._arrays", "keys_and_values")) : NULL;
    PyObject *pair =
        helper ? keep(kept, PyObject_CallFunctionObjArgs(helper, name, value, types, NULL)) : NULL;
    ingot_tensor *parts = pair ? keep_memory(kept, two, sizeof *parts) : NULL;
    *tensor = (ingot_tensor){INGOT_SEQUENCE, 1, &two, parts};
    return parts && read_item(kept, key_type(kind), name, PyTuple_GetItem(pair, 0), &parts[0]) &&
           read_item(kept, type, name, PyTuple_GetItem(pair, 1), &parts[1]);
}

bool view_container(ingot_kind kind, ingot_type type, PyObject *name, PyObject *value, Py_buffer *view,
                    ingot_tensor *tensor)
{
    PyObject *kept = PyList_New(0);
    bool done = kept != NULL;
    *tensor = (ingot_tensor){.type = INGOT_NONE};
    if (done && kind & INGOT_KIND_MAP)
        done = read_map(kept, kind, type, name, value, tensor);
    else if (done && (value != Py_None || !(kind & INGOT_KIND_OPTIONAL)))
        done = (kind & INGOT_KIND_SEQUENCE ? read_sequence : read_item)(kept, type, name, value, tensor);
    done = done && PyBuffer_FillInfo(view, kept, NULL, 0, true, PyBUF_SIMPLE) == 0;
    Py_XDECREF(kept);
    return done;
}

// ---- Outputs ----

static PyObject *string_at(const ingot_tensor *tensor, Py_ssize_t index)
{
    const char *text = ((const char *const *)tensor->data)[index];
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
}

static PyObject *copy_strings(const ingot_tensor *tensor, PyObject *shape, Py_ssize_t count)
{
    PyObject *texts = PyList_New(count);
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        PyObject *string = string_at(tensor, i);
        if (!string || PyList_SetItem(texts, i, string) != 0)
            Py_CLEAR(texts);
    }
    PyObject *array = texts ? call_helper("of_strings", shape, texts) : NULL;
    Py_XDECREF(texts);
    return array;
}

static PyObject *copy_array(const ingot_tensor *tensor)
{
    PyObject *shape = shape_of(tensor);
    if (!shape)
        return NULL;
    Py_ssize_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    PyObject *array = NULL;
    if (tensor->type == INGOT_STRING) {
        array = copy_strings(tensor, shape, count);
    } else {
        PyObject *memory =
            PyByteArray_FromStringAndSize(tensor->data, count * (Py_ssize_t)ingot_type_size(tensor->type));
        array = memory ? array_over(shape, tensor->type, memory) : NULL;
        Py_XDECREF(memory);
    }
    Py_DECREF(shape);
    return array;
}

static PyObject *copy_sequence(const ingot_tensor *sequence)
{
    PyObject *list = PyList_New(sequence->shape[0]);
    for (Py_ssize_t i = 0; list && i < sequence->shape[0]; i++) {
        PyObject *item = copy_array((const ingot_tensor *)sequence->data + i);
        if (!item || PyList_SetItem(list, i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *copy_keys(const ingot_tensor *keys)
{
    PyObject *tuple = PyTuple_New(keys->shape[0]);
    for (Py_ssize_t i = 0; tuple && i < keys->shape[0]; i++) {
        PyObject *key = keys->type == INGOT_STRING ? string_at(keys, i)
                                                   : PyLong_FromLongLong(((const int64_t *)keys->data)[i]);
        if (!key || PyTuple_SetItem(tuple, i, key) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *dict_of_floats(PyObject *keys, const float *values)
{
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0, count = PyTuple_Size(keys); dict && i < count; i++) {
        PyObject *number = PyFloat_FromDouble(values[i]);
        if (!number || PyDict_SetItem(dict, PyTuple_GetItem(keys, i), number) != 0)
            Py_CLEAR(dict);
        Py_XDECREF(number);
    }
    return dict;
}

// Only ZipMap makes these, so the values are float32.
static PyObject *copy_maps(const ingot_tensor parts[2])
{
    PyObject *keys = copy_keys(&parts[0]);
    PyObject *list = keys ? PyList_New(parts[1].shape[0]) : NULL;
    for (Py_ssize_t i = 0; list && i < parts[1].shape[0]; i++) {
        PyObject *dict = dict_of_floats(keys, (const float *)parts[1].data + i * parts[1].shape[1]);
        if (!dict || PyList_SetItem(list, i, dict) != 0)
            Py_CLEAR(list);
    }
    Py_XDECREF(keys);
    return list;
}

static PyObject *copy_map(const ingot_tensor *map)
{
    PyObject *parts = copy_sequence(map);
    PyObject *dict = parts ? call_helper("of_keys_and_values", parts, NULL) : NULL;
    Py_XDECREF(parts);
    return dict;
}

PyObject *object_from_value(ingot_value *value, ingot_kind kind)
{
    const ingot_tensor *tensor = ingot_value_tensor(value);
    PyObject *object = NULL;
    if (tensor->type == INGOT_ON_DEVICE)
        return device_tensor_from_value(value);
    if (tensor->type == INGOT_NONE)
        object = Py_NewRef(Py_None);
    else if (kind & INGOT_KIND_MAP)
        object = kind & INGOT_KIND_LIST_OF_MAPS ? copy_maps(tensor->data) : copy_map(tensor);
    else if (tensor->type == INGOT_SEQUENCE)
        object = copy_sequence(tensor);
    else if (tensor->type == INGOT_STRING)
        object = copy_array(tensor);
    else
        return array_from_value(value);
    ingot_value_free(value);
    return object;
}
