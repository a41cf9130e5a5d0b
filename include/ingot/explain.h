// What the compiler makes of a model: its plan, drawings of it, and a check of its results.
//
// These calls read the model from its file. With the same options, a kernel has the id that it has in a
// profile of the loaded model. `options` may be NULL. All text that they hand over is for ingot_free().
#ifndef INGOT_EXPLAIN_H
#define INGOT_EXPLAIN_H

#include <ingot/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

// The plan as a JSON object: each kernel, what it costs, and why it ends where it does. Its "summary" is a
// screen of text for people. `with_source` adds the generated code. It needs no C compiler.
INGOT_API ingot_status ingot_explain(const char *path, const ingot_options *options, int with_source,
                                     char **json);

// Start from INGOT_DRAW_OPTIONS_INIT. Zero is every field's default, and fields are only added at the end.
typedef struct ingot_draw_options {
    size_t struct_size;
    // "onnx" for the graph as read, "lower", a pass's name for its last run, or a name that ingot_draw_passes
    // gives, such as "06-simplify". NULL for the kernels.
    const char *after;
    const char *around; // draw only what is near this node, tensor, module or "kernel N"
    int radius;         // in operators or kernels; 0 means 2
    // Draw each module that is this many names deep as one box. 0 folds as little as keeps each side of the
    // picture within 4,000 pixels.
    int fold_depth;
    int as_text;                  // the IR's text form in place of DOT
    const double *kernel_seconds; // by kernel id, to colour kernels by
    size_t kernel_count;
    const ingot_profile *profile; // of runs of this model, in place of `kernel_seconds`
    const ingot_file *files;      // the model, as for ingot_load_files(); the path then only names it
    size_t file_count;
} ingot_draw_options;

enum { INGOT_FOLD_NONE = -1 }; // for `fold_depth`

#define INGOT_DRAW_OPTIONS_INIT \
    { \
        sizeof(ingot_draw_options), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 \
    }

// The graph in Graphviz's DOT language. `drawing` may be NULL.
INGOT_API ingot_status ingot_draw(const char *path, const ingot_options *options,
                                  const ingot_draw_options *drawing, char **text);

// A web page in which to explore every stage. It is one file that needs no other. `after`, `around` and
// `fold_depth` say how it opens, and a `profile` adds its tables. Graphviz's `dot` must be on the PATH.
INGOT_API ingot_status ingot_draw_page(const char *path, const ingot_options *options,
                                       const ingot_draw_options *drawing, char **html);

// Saves a drawing in the format that the end of the file's name asks for: .html, .svg or .png, which need
// `dot`; .dot; or .txt for the text form. A failure leaves an existing file as it was.
INGOT_API ingot_status ingot_draw_file(const char *path, const ingot_options *options,
                                       const ingot_draw_options *drawing, const char *file);

// Calls `take` with a drawing of each stage, from "00-onnx" on, in which what the stage changed is marked.
// `after` is ignored. The name and the text are valid during the call.
typedef void ingot_drawing_taker(void *argument, const char *name, const char *text);
INGOT_API ingot_status ingot_draw_passes(const char *path, const ingot_options *options,
                                         const ingot_draw_options *drawing, ingot_drawing_taker *take,
                                         void *argument);

#define INGOT_DEFAULT_TOLERANCE 1e-3

// Runs the model as the options ask, and also with no rewriting, fusion or generated code. The JSON object
// names the first tensor where the two part, and the first with a NaN or an infinity. Such a finding is not a
// failure of the call: read "passed".
INGOT_API ingot_status ingot_check(const char *path, const ingot_options *options,
                                   const ingot_named_tensor *inputs, size_t input_count, double tolerance,
                                   char **json);

// Tensors that another engine gave for the same inputs: in files, in memory, or both.
typedef struct ingot_expected {
    const char *path; // a folder of .npy, .npz and .pb files, or one such file; or NULL
    const ingot_named_tensor *tensors;
    size_t count;
} ingot_expected;

// The same, and the JSON's "expected" names the first tensor of the graph that parts from the other engine's,
// and lists those that match no tensor. A name may be spelled as a file's would be. `expected` may be NULL.
INGOT_API ingot_status ingot_check_against(const char *path, const ingot_options *options,
                                           const ingot_named_tensor *inputs, size_t input_count,
                                           const ingot_expected *expected, double tolerance, char **json);

#ifdef __cplusplus
}
#endif

#endif
