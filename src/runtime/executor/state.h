// What the executor's files share.
#ifndef INGOT_RUNTIME_EXECUTOR_STATE_H
#define INGOT_RUNTIME_EXECUTOR_STATE_H

#include "runtime/executor.h"
#include "runtime/executor/workspace.h"
#include "runtime/offload.h"

struct executor {
    const struct program *program;
    struct pool *pool;
    int threads;
    struct quota *quota;
    struct journal *journal;
    const struct cancel_token *token; // of the present run
    int64_t work;                     // since it last asked whether that is cancelled
    const ingot_tensor *inputs;

    int64_t *symbols, *dims;
    int *binders;  // for each symbol, the input that gave it its value
    bool prepared; // the early dims, checks and layout are those of the present symbols
    char **addresses;
    struct workspace layout;
    struct region workspace, *late_slots;
    bool workspace_is_lent;
    struct heap *heap, own_heap;         // a nested executor uses the outermost one's
    struct region *scratch, own_scratch; // likewise
    struct batch_share share;
    struct fault *faults;      // one a thread
    struct control **controls; // for each if and loop, once it has run

    // Only for a program that uses GPUs.
    struct offload *offload;
    struct device_address *gpu_addresses; // by buffer
    struct region *gpu_workspaces;        // by placement
    size_t *gpu_sizes;                    // of their layouts

    // Room for one launch's arguments.
    void **call_buffers;
    int64_t *call_dims, *call_shapes;
    ingot_tensor *call_tensors;
};

static inline void *executor_address(const struct executor *executor, struct place place)
{
    if (place.buffer == NONE)
        return NULL;
    // The offset of an empty view may lie anywhere.
    uintptr_t bytes = (uintptr_t)executor->dims[place.offset] *
                      (uintptr_t)executor->program->buffers[place.buffer].element_bytes;
    return displaced(executor->addresses[place.buffer], bytes);
}

static inline struct device_address executor_gpu_address(const struct executor *executor, struct place place)
{
    struct device_address address = executor->gpu_addresses[place.buffer];
    uint64_t bytes = (uint64_t)executor->dims[place.offset] *
                     (uint64_t)executor->program->buffers[place.buffer].element_bytes;
    address.offset = (int64_t)((uint64_t)address.offset + bytes);
    return address;
}

// Tells the executor where an input or output is. See offload.h for what a location is.
static inline void executor_locate(struct executor *executor, int buffer, void *location)
{
    if (executor->program->buffers[buffer].placement == ON_HOST)
        executor->addresses[buffer] = location;
    else
        executor->gpu_addresses[buffer] = *(const struct device_address *)location;
}

// Growing loses its contents.
static inline bool reserve_scratch(struct executor *executor, size_t bytes, struct error *error)
{
    return (executor->scratch->data && bytes <= executor->scratch->capacity) ||
           region_reserve(executor->quota, executor->scratch, bytes, "scratch", error);
}

// For a region at any placement. It is left empty.
void release_region(const struct executor *executor, struct region *region);

// fail_if_cancelled(), for a step or a turn of a loop. That may take a few nanoseconds, so a small one only
// tests the token's flag.
static inline bool may_go_on(struct executor *executor, int64_t work, struct error *error)
{
    enum { LEAST_WORK = 1 << 10 };
    executor->work += LEAST_WORK + min_int(work, MUCH_WORK);
    if (executor->work < MUCH_WORK && !(executor->token && executor->token->stopped))
        return true;
    executor->work = 0;
    return fail_if_cancelled(MUCH_WORK, error);
}

// Puts the source's name, if there is one, in front of the error. Returns false.
bool blame(const struct executor *executor, int source, struct error *error);

// Such an error is blamed on the node that asked for the memory. Others name their own cause.
static inline bool is_about_memory(const struct error *error)
{
    return error->status == INGOT_LIMIT || error->status == INGOT_NO_MEMORY;
}

// Sets a stretch of the table of dims: the early ones, or the late.
bool evaluate_dims(struct executor *executor, int begin, int end, bool late, struct error *error);
bool check_passes(const struct executor *executor, const struct check *check, struct error *error);

// For the present symbols. The first allocates nothing; the second also gives the workspace its memory.
bool executor_lay_out(struct executor *executor, struct error *error);
bool executor_prepare(struct executor *executor, struct error *error);

// A nest that is ready for any thread to run a part of.
struct nest_job {
    struct executor *executor;
    const struct nest_launch *launch;
    size_t scratch_bytes; // for each thread, from the start of the executor's scratch
};

void call_nest(const struct executor *executor, const struct nest_launch *launch,
               const struct nest_call *call);
struct nest_job nest_job_prepare(struct executor *executor, const struct nest_launch *launch);
tile_hook nest_job_run;
bool nest_job_finish(const struct nest_job *job, struct error *error); // reports a fault

// In a chain, each thread calls the step's nests with arguments of its own. It keeps them at the start of its
// `memory`, before the nest's scratch. The caller redirects buffers there, and sets the call's ranges.
struct nest_room {
    size_t argument_bytes, scratch_bytes;
};

struct nest_room nest_room_for(struct executor *executor, const struct step *step);
struct nest_call nest_call_in(const struct executor *executor, const struct nest_launch *launch,
                              struct nest_room room, char *memory, int thread);

static inline size_t nest_room_bytes(struct nest_room room)
{
    return room.argument_bytes + room.scratch_bytes;
}

// For run_block_epilogue(), which uses such memory at the start of the executor's scratch.
struct block_epilogue {
    const struct executor *executor;
    const struct nest_launch *launch;
    struct nest_room room;
    int buffer; // that is held a block at a time, or NONE
};

block_hook run_block_epilogue;

// A block of a product or a pool cannot be stopped, and only memory bounds its work. So a matrix or an image
// that is a broadcast must fit in the memory that it would take if it were stored.
bool admit_broadcasts(struct executor *executor, const struct step *step, struct error *error);

bool run_nests(struct executor *executor, const struct step *step, struct error *error);
struct matmul matmul_of(const struct executor *executor, const struct heavy_step *step); // with no hook
bool run_chain(struct executor *executor, const struct step *step, struct error *error);
struct conv conv_of(const struct executor *executor, const struct heavy_step *step);     // likewise
bool run_bands(struct executor *executor, const struct step *step, struct error *error); // a chain of convs
bool run_heavy(struct executor *executor, const struct step *step, struct error *error);
bool run_integer(struct executor *executor, const struct step *step, struct error *error); // for run_heavy()
// A matmul's operand has its result's batch axes. An image has one, and a row for each pixel of a line.
// `matrix` starts as zeros.
void fill_matrix(const struct executor *executor, const struct operand *operand, bool is_image,
                 struct matrix *matrix);
// Also sets the window's sizes and pads.
struct images images_of(const struct executor *executor, const struct heavy_step *step,
                        struct window *window);
// More than the channels if the result is a part of a concat.
int64_t pixel_stride(const struct executor *executor, const struct operand *result);
bool run_builtin(struct executor *executor, const struct step *step, struct error *error);

// For a program inside the outer executor's, whose symbols it shares.
struct executor *executor_create_nested(const struct program *program, const struct executor *outer);

bool executor_run_steps(struct executor *executor, output_provider *provide, void *argument,
                        struct error *error);

bool run_if(struct executor *executor, const struct step *step, struct error *error);
bool run_loop(struct executor *executor, const struct step *step, struct error *error);
bool place_results(struct executor *executor, const struct step *step, struct error *error);
size_t control_bytes(const struct control *control);                      // accepts NULL
void control_free(const struct executor *outer, struct control *control); // likewise

#endif
