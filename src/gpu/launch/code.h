// The kernels of a step, and what their printer and their launcher must agree on.
#ifndef INGOT_GPU_LAUNCH_CODE_H
#define INGOT_GPU_LAUNCH_CODE_H

#include "gpu/launch/arguments.h"
#include "gpu/launch/launch.h"

// A nest's kernels. The first that exists and suits the sizes is launched.
enum nest_variant {
    NEST_QUADS,   // a thread takes four neighbours along the vector loop; 32-bit positions
    NEST_SINGLES, // 32-bit positions
    NEST_LONG,    // 64-bit positions
    NEST_VARIANTS
};

// A heavy step's. Pooling, and convolution in small groups, have only HEAVY_WINDOWS.
enum heavy_variant { HEAVY_SMALL, HEAVY_LARGE, HEAVY_THIN, HEAVY_SUM_SPLITS, HEAVY_WINDOWS, HEAVY_VARIANTS };

// The sizes that kernels are compiled and launched with.
struct gpu_blocking {
    int threads;                // of a block
    int side;                   // the threads along each side of a tile, which is square
    int small_tile, large_tile; // the results along each side: 4 and 8 for each thread. The second may be 0
    int thin_columns;           // at most threads / THIN_ROWS
};

// The largest of no more threads, or NULL.
const struct gpu_blocking *gpu_blocking_within(int threads);

// A STEP_NESTS has one of these for each nest, and any other step has one. A variant may be NULL.
struct gpu_code {
    void *variants[HEAVY_VARIANTS];
    const struct gpu_blocking *blocking;
};

enum { STREAM_MEMORIES = 2, HEAVY_MEMORIES = 5, SPLICE_MEMORIES = 3 };

// What a nest adds to a kernel's arguments.
struct nest_counts {
    int buffers, dims, sites;
};

struct nest_counts count_nest(const struct nest_launch *launch); // accepts NULL

// The nest that decodes a step's weights, or NULL.
static inline const struct nest_launch *step_weight_nest(const struct step *step)
{
    return step->kind == STEP_MATMUL || step->kind == STEP_CONV ? step->heavy.weight_nest : NULL;
}

// Of a heavy step's weights in memory, unless it decodes them.
static inline ingot_type weight_type(const struct heavy_step *step)
{
    return step->weights.type ?: step->input.type;
}

// Whether NEST_QUADS moves four of its elements at once with no test, so that they must be aligned.
static inline bool access_is_quad(const struct nest *nest, const struct instruction *instruction)
{
    struct amount stride = instruction->access.strides[nest_vector_loop(nest)];
    return instruction->operands[0] == NO_OPERAND && amount_is(stride, 1);
}

bool stage_reduces(const struct nest *nest, const struct stage *stage);
int nest_site_count(const struct nest *nest);

// The arguments of a launch, in the stream's memory.
struct gpu_arguments {
    struct device_launch launch;
    void **memories;
    void *head; // the gpu_grid or gpu_heavy
    const int64_t *offsets, *dims;
};

// Fills in the stream's and the nests'. `nest` may be NULL.
bool gpu_gather_arguments(struct gpu_stream *stream, const struct gpu_call *call,
                          const struct nest_launch *nest, struct gpu_arguments *arguments,
                          struct error *error);
struct device_address gpu_address(const struct gpu_call *call, struct place place);
bool gpu_enqueue(struct gpu_stream *stream, struct gpu_arguments *arguments, void *kernel, int64_t blocks,
                 struct error *error);

// The choice depends on sizes alone.
struct gpu_grid gpu_choose_grid(const struct device *device, int threads, const struct nest *nest,
                                const int64_t *dims, int width);

bool gpu_launch_nest(struct gpu_stream *stream, const struct gpu_call *call, int index, struct error *error);
bool gpu_launch_heavy(struct gpu_stream *stream, const struct gpu_call *call, struct error *error);

// With the kernel of an update step. The addresses are those of the past, the slice and the result.
bool gpu_launch_splice(struct gpu_stream *stream, const struct gpu_code *code, struct gpu_splice splice,
                       const struct device_address addresses[SPLICE_MEMORIES], struct error *error);

#endif
