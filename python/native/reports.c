// The reports on a model's file, for ingot/_reports.py. Each gives its text.
#include "request.h"
#include "watch.h"

#include <ingot/explain.h>

// Frees the text.
static PyObject *finish(struct watch *watch, ingot_status status, char *json)
{
    PyObject *report = watch_end(watch, status) ? PyUnicode_FromString(json ?: "") : NULL;
    ingot_free(json);
    return report;
}

static PyObject *explain(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct request request = {0};
    struct watch watch = {0};
    const char *path = NULL;
    PyObject *options = NULL, *report = NULL;
    int with_source = 0;
    if ((PyArg_ParseTuple(arguments, "yO!p:explain", &path, &PyTuple_Type, &options, &with_source) ||
         refuse("the path")) &&
        read_request(&request, options) &&
        watch_begin(&watch, &request.options.poll, &request.options.poll_argument)) {
        char *json = NULL;
        ingot_status status = ingot_explain(path, &request.options, with_source, &json);
        report = finish(&watch, status, json);
    }
    free_request(&request);
    return report;
}

static PyObject *check(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct request request = {0};
    struct watch watch = {0};
    struct tensors inputs = {0}, saved = {0};
    const char *path = NULL, *folder = NULL;
    PyObject *options = NULL, *feeds = NULL, *arrays = NULL, *report = NULL;
    double tolerance = 0;
    if ((PyArg_ParseTuple(arguments, "yO!O!d|O!y:check", &path, &PyTuple_Type, &options, &PyTuple_Type,
                          &feeds, &tolerance, &PyTuple_Type, &arrays, &folder) ||
         refuse("a path")) &&
        read_request(&request, options) && read_tensors(&inputs, feeds, "feeds") &&
        (!arrays || read_tensors(&saved, arrays, "expect")) &&
        watch_begin(&watch, &request.options.poll, &request.options.poll_argument)) {
        char *json = NULL;
        const ingot_expected expected = {folder, saved.items, saved.count};
        ingot_status status = ingot_check_against(path, &request.options, inputs.items, inputs.count,
                                                  arrays ? &expected : NULL, tolerance, &json);
        report = finish(&watch, status, json);
    }
    free_tensors(&inputs);
    free_tensors(&saved);
    free_request(&request);
    return report;
}

// Saves the drawing if there is a file for it, and otherwise gives the page.
static PyObject *draw(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct request request = {0};
    struct watch watch = {0};
    ingot_draw_options drawing = INGOT_DRAW_OPTIONS_INIT;
    const char *path = NULL, *file = NULL;
    PyObject *pairs = NULL, *options = NULL, *profile = NULL, *page = NULL;
    ingot_file *files = NULL;
    bool parsed = PyArg_ParseTuple(arguments, "yO!O!zziiO|y:draw", &path, &PyTuple_Type, &pairs,
                                   &PyTuple_Type, &options, &drawing.after, &drawing.around, &drawing.radius,
                                   &drawing.fold_depth, &profile, &file) ||
                  refuse("the drawing");
    if (parsed && (profile == Py_None || (drawing.profile = profile_from_python(profile))) &&
        (files = read_files(pairs)) && read_request(&request, options) &&
        watch_begin(&watch, &request.options.poll, &request.options.poll_argument)) {
        drawing.files = files;
        drawing.file_count = (size_t)PyTuple_Size(pairs);
        char *html = NULL;
        ingot_status status = file ? ingot_draw_file(path, &request.options, &drawing, file)
                                   : ingot_draw_page(path, &request.options, &drawing, &html);
        page = finish(&watch, status, html);
    }
    PyMem_Free(files);
    free_request(&request);
    return page;
}

bool reports_start(PyObject *module)
{
    static PyMethodDef functions[] = {{"explain", explain, METH_VARARGS, NULL},
                                      {"draw", draw, METH_VARARGS, NULL},
                                      {"check", check, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
