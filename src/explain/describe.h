// How the reports describe ports, tensors and kernels, so that each has the same members in all of them.
//
// A report is a file or a folder here, with a public call. One on a model's file hands a function to
// analyse_model(), as inspect.c does. Any other hands one to return_text(), as devices.c does.
#ifndef INGOT_EXPLAIN_DESCRIBE_H
#define INGOT_EXPLAIN_DESCRIBE_H

#include "compiler/onnx/model.h"
#include "compiler/placement_summary.h"
#include "io/json.h"
#include "trace/kernels.h"

// Sets "inputs" and "outputs", each with a name, a type and a shape.
void set_ports(json_t *report, const ingot_model *model);

// Appends its name and type and, with several devices, how they share it. Returns that object.
json_t *add_tensor(json_t *list, const struct module *module, const char *name, const struct value *value);

// Appends its id, name, kind, device and ONNX nodes, with their operators under the key. Returns that object.
json_t *add_kernel(json_t *list, const struct trace_kernel *kernel, const char *device,
                   const char *operators_key);

// Sets "host_fallbacks".
void set_fallbacks(json_t *report, const struct placement_summary *summary);

// What ingot_explain() gives, without sources. It lives in the analysis's arena.
struct analysis;
json_t *explain_plan(struct analysis *analysis);

// Such as "Conv" or "com.microsoft.Gelu".
const char *operator_name(struct arena *arena, const struct onnx_node *node);

#endif
