// Pictures of the ONNX graph and of the IR.
#ifndef INGOT_EXPLAIN_DRAWING_DRAW_H
#define INGOT_EXPLAIN_DRAWING_DRAW_H

#include "compiler/onnx/lower.h"
#include "explain/drawing/picture.h"
#include "io/json.h"

// Types and shapes come from as much of the model as was lowered. No pass may have run since.
void draw_onnx(struct picture *picture, struct module *module, const struct onnx_model *model,
               const struct lowered *lowered);

// A graph's nodes as they were when it was last drawn. Starts as {0}, and lives in the module's arena.
struct history {
    struct map signatures; // by node id
    LIST(const struct node *) nodes;
};

struct graph_drawing {
    // For the title. The finished graph has NULL, and is drawn in the model's words: the ops that one ONNX
    // node gives to a kernel are one figure.
    const char *stage;
    struct history *history;      // to mark changes by, and to bring up to date; or NULL
    const double *kernel_seconds; // by kernel id
    size_t kernel_count;
};

void draw_graph(struct picture *picture, const struct graph *graph, const struct graph_drawing *drawing);

// Each kernel's seconds in a run, by its id, from profile_tables(). Sets their "program" to the one that is
// the graph's, and "runs". Throws if there is none.
const double *kernel_times(struct arena *arena, json_t *tables, const struct graph *graph);

// Such as "float32[batch, 10]".
const char *value_label(struct picture *picture, struct module *module, const struct value *value);

#endif
