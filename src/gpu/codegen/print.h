// The GPU's schedules, printed in a language that is CUDA or OpenCL C according to the prelude before it.
#ifndef INGOT_GPU_CODEGEN_PRINT_H
#define INGOT_GPU_CODEGEN_PRINT_H

#include "codegen/c_printer.h"
#include "gpu/launch/code.h"

// The kernels that one struct gpu_code holds. They have the same parameters.
struct family {
    const char *numbers;                // the members of their last parameter
    const char *memories;               // the parameters before it
    const char *bodies[HEAVY_VARIANTS]; // NULL for a variant that it lacks
};

struct family print_gpu_nest(struct arena *arena, const struct nest_launch *launch);
struct family print_gpu_heavy(struct arena *arena, const struct step *step);
struct family print_gpu_update(struct arena *arena, const struct step *step);

// The kernel for variant k is called <name>_<k>.
void print_family(struct text *source, const struct family *family, const char *name);
void print_gpu_prelude(struct text *source, const struct device *device, const struct gpu_blocking *blocking);

// The rest is for the printers.

// An equal nest in which no stage puts or gets a LOCAL_ELEMENT: each computes such values again.
struct nest recompute_elements(struct arena *arena, const struct nest *nest);

// `head` is the first of the numbers, and `qualifier` goes with the nests' memories.
struct family start_family(struct arena *arena, const char *head, const char *own_memories,
                           const char *qualifier, struct nest_counts counts);

// Declares the nest's buffers and dims, whose arguments follow `before`. The kernel has declared the type ix
// of offsets, and the type ux in which positions are counted.
void print_operands(struct code *code, const struct nest *nest, struct nest_counts before);

// Declares the positions of the loops from `begin` up to `end`, given their row-major count.
void print_positions(struct code *code, const struct nest *nest, int begin, int end, const char *count);

struct gpu_stage {
    struct code *code;
    const struct nest *nest;
    const struct stage *stage;
    int width;                 // 1, or QUAD positions of the vector loop from the present one
    const char *may_store;     // a condition, or NULL
    const bool *holds_value;   // or NULL: for each buffer, whether a load of it gives the variable `value`
    bool stores_weight;        // its store sets the variable `weight`
    struct nest_counts before; // the arguments of another nest
};

void print_gpu_stage(const struct gpu_stage *plan);

// The build makes these from the files of text/ and the headers that kernels share with the host.
extern const char gpu_text_cuda[], gpu_text_opencl[], gpu_text_common[];
extern const char gpu_text_tiles[], gpu_text_thin[], gpu_text_sum_splits[], gpu_text_windows[],
    gpu_text_splice[];

#endif
