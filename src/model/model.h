// A loaded model: its main program, and the variants that are specialised on first use.
#ifndef INGOT_MODEL_MODEL_H
#define INGOT_MODEL_MODEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "compiler/compile.h"
#include "model/description.h"
#include "model/stats.h"

// The variants that a model keeps; the least recently used makes way.
enum { MAX_VARIANTS = 16 };

struct variant {
    struct arena arena;
    struct weight_table *weights;
    struct compiled compiled;
    const int *input_indices;        // in the model, of each of the program's inputs
    struct assumptions *assumptions; // of the feeds; NULL for the main one
    atomic_int references;
};

// A change that is made to the ONNX model once it is read. The argument must outlive the model.
struct model_edit {
    const struct onnx_model *(*apply)(struct arena *arena, const struct onnx_model *onnx,
                                      const void *argument);
    const void *argument;
};

struct ingot_model {
    struct arena arena;
    ingot_options options;
    struct pool *pool;
    const struct onnx_model *onnx; // NULL if no run can need a variant
    struct description description;

    int feedable_count, input_count, output_count;
    ingot_port *inputs; // all that can be fed: those that a run needs, then those with a default
    struct map input_names, output_names; // to the ports
    ingot_port *outputs;

    struct variant *main;           // NULL if every run needs a variant
    bool main_assumes;              // that no Reshape copies a size for a computed 0
    struct opened_library *library; // in place of any variant, if ingot_load_compiled() made it
    atomic_size_t workspace_bytes;
    _Atomic(ingot_context *) idle_context;

    pthread_mutex_t specialising; // held while a variant is compiled

    pthread_mutex_t lock;     // for the rest; see model_lock()
    unsigned fork_generation; // in which `specialising` was made
    ingot_context *more_idle_contexts;
    int variant_count;
    struct variant *variants[MAX_VARIANTS]; // the most recently used first
    int kernels, kernels_compiled, cache_hits, specialisations;
    const char *jit_failure, *cache_problem;
    struct placement_summary placement;
    struct compile_times compile_times;
};

ingot_status load_edited(struct onnx_source source, const ingot_options *options, struct model_edit edit,
                         ingot_model **model);

// Nobody holds the lock for long, and no child is forked meanwhile.
void model_lock(const ingot_model *model);
void model_unlock(const ingot_model *model);

// Ties a variant's program to the model's inputs.
void connect_variant(ingot_model *model, struct variant *variant);

// `feeds` has a tensor for each input, of type INGOT_UNDEFINED where none is fed.
bool variant_fits(const ingot_model *model, const struct variant *variant, const ingot_tensor *feeds,
                  bool separate_dims);

// Finds or compiles one that fits, and gives the caller a reference to it. NULL on failure.
struct variant *variant_acquire(ingot_model *model, const ingot_tensor *feeds, bool separate_dims,
                                struct error *error);
struct variant *variant_create(void);          // with one reference; NULL for lack of memory
void variant_release(struct variant *variant); // accepts NULL

#endif
