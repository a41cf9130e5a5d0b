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

// The plan as a JSON object. It needs no C compiler, but a GPU that it names must be present.
//   summary, advice    a screen of text for people, and its advice as in <ingot/profile.h>
//   sizes              each symbol's nominal size, at which the numbers hold
//   flops, bytes       arithmetic as the operators define it, and the least that must be read and written
//   weight_bytes, peak_bytes, output_bytes
//   kernels            id, kind, device, placed_because, algorithm, name, nodes, operators, operations,
//                      registers, epilogue, inputs, outputs, flops, flops_formula, bytes, bytes_formula;
//                      within, if it is in a branch or a loop
//   their operands     name, role, type, shape, device, cache ("keep", "stream" or "by-size") and its reason;
//                      order, unless it is row-major; an input's writer; an output's readers, stored_because
//   transfers          name, from, to, type, bytes, bytes_formula
//   host_fallbacks     node, op and reason, for each node that has no GPU kernel
//   batch              the dim that several devices share; each tensor then has sharing and split_axis
//   specialisations    node, input, needs, reason and remedy, if there is no plan until the model is fed
//   defaults           the inputs that have a default value
// `with_source` adds each kernel's source, and the prelude that goes before those on the host.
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

// The graph in Graphviz's DOT language. `drawing` may be NULL. Each figure has one of the classes operator,
// transfer, value, weight, input, output, kernel and module, and perhaps added or changed.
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
//   tensors, tolerance, largest_error   of the tensors that were compared, and of those that agree
//   random_tensors     those left out, since they follow from a random operator with no seed
//   cuts               those that were given the plain program's values, to tell a tie from a fault
//   losses             of a lower precision, for each output; they do not decide whether it passes
//   difference         null, or tensor, node, operator, type, shape, elements and one element's index; count,
//                      error, optimized, plain, optimized_shape, only_when_fused
//   non_finite         null, or the same first seven; nans, infinities, value, program, weight
// An element's error is the difference over the largest of the two magnitudes and the tensor's root mean
// square. What happens inside an If, a Loop or a function is reported at that node's output.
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
// That member has compared, differing, cuts, largest_error, unmatched (each with file, array and reason) and
// difference, which adds file, array, saved_type, saved_shape, unsaved_operands, and the values ingot and
// saved. Ingot runs at the options' precision here, and floats of two types are compared in the narrower.
INGOT_API ingot_status ingot_check_against(const char *path, const ingot_options *options,
                                           const ingot_named_tensor *inputs, size_t input_count,
                                           const ingot_expected *expected, double tolerance, char **json);

#ifdef __cplusplus
}
#endif

#endif
