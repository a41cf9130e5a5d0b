// A Program: all that the compiler leaves behind. It is plain, immutable data, with no pointer into a graph.
//
// An `int` that is called a dim, size, stride, offset or count is a place in the program's table of dims.
#ifndef INGOT_RUNTIME_PROGRAM_H
#define INGOT_RUNTIME_PROGRAM_H

#include "kernels/builtin/builtin.h"
#include "kernels/fused/nest.h"
#include "kernels/tuned/integer.h"
#include "runtime/dims.h"
#include "runtime/host.h"
#include "runtime/source.h"
#include "trace/kernels.h"

enum buffer_kind {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_CONSTANT,
    BUFFER_WORKSPACE,
    BUFFER_BLOCK, // it passes between the links of a chain, or from sums to their epilogue, which hold a
                  // block of it at a time
    BUFFER_LATE   // its size is known only during the run, or a stream may give it memory
};

struct buffer {
    enum buffer_kind kind;
    int index; // of its input, its output, the late slot that it shares with others, or a GPU's constant
    int count, element_bytes;
    ingot_type type;
    const void *data; // of a constant on the host
    // Of a workspace or late buffer, for the profiler. The name lives as long as the kernel table.
    const char *profile_name;
    int first_step, last_step;
    int placement;
};

// A place in a buffer. The offset counts elements.
struct place {
    int buffer, offset; // `buffer` is NONE for an absent operand
};

struct operand {
    struct place place;
    ingot_type type;
    int rank;
    const int *sizes, *strides;
};

struct nest_launch {
    struct nest nest;
    nest_function *function; // NULL for the evaluator
    const char *name;        // of the function
    const struct place *buffers;
    const int *dims;
    const int *sites; // the source that each fault site belongs to, or NONE
    int cost;         // of an element, in additions
};

// What an 8-bit kernel has besides. The scales and the input's zero point are broadcast to the result's
// shape.
struct integer_step {
    struct operand zero, weight_zero; // the second only if the weights are not packed
    struct operand scale, row_scale;
    const int32_t *offset;
    const uint8_t *table;
    struct requantization requantization;
    int block; // the buffer through which a nest reads the sums, or NONE
};

// The operands of a matmul are broadcast to the result's rank.
struct heavy_step {
    struct operand input, weights, residual, result;
    // Of a conv, a factor for each image and input channel. Of an integer matmul, the scale with which it
    // quantises its input.
    struct operand gate;
    const void *packed; // NULL if the weights are known only during the run
    int64_t packed_bytes;
    const float *bias;
    float low, high;
    bool silu;               // of a conv on the host, in place of a nest
    struct conv_shape shape; // of a conv or pool, but for the sizes and pads
    const int *pads;
    struct weight_format format; // of a float matmul, only its halves, and the tile for reports
    enum pooling_kind pooling;
    int packed_buffer, bias_buffer; // on a GPU, in place of `packed` and `bias`; or NONE
    // On a GPU, in place of `weights`; or NULL. It has a loop for each axis of the weights whose size is not
    // 1, and its store, which has no buffer, gives the weight there.
    const struct nest_launch *weight_nest;
    const struct integer_step *integer; // NULL for floats
};

// A mask that is applied to a chain's scores. Where it puts the last columns of a row far below another, they
// weigh nothing and add nothing to the row's reductions, or else all are NaN. The row kernel's last dim is
// the number of columns that it takes.
struct chain_mask {
    struct operand operand; // of the scores' shape: floats that are added, or bools that choose
    bool hides_where;       // the bool at which a score is replaced
    float fill;             // and by what
    float gain;             // a score's magnitude is at most this times its product's; 0 if none matters
};

// The step's nests are those of all its links, in order.
struct chain_step {
    int link_count;
    const struct step *links;
    const struct chain_mask *mask; // or NULL
};

struct builtin_step {
    const struct builtin_kernel *kernel;
    int input_count, output_count, dim_count;
    const struct operand *operands; // inputs, then outputs
    const int *dims;
    const void *parameters;
};

// Reads int64 elements into consecutive symbols.
struct bind_step {
    struct place values;
    int first_symbol, symbol_count;
    int64_t least;
};

// Between the host and the step's placement.
struct transfer_step {
    struct place from, to;
    // The program's input or output that is at the host's end, if the host does nothing else with it; or
    // NONE.
    int port;
    const char *profile_name; // lives as long as the kernel table
};

struct check {
    int condition;
    int values[2]; // for the "{}" in the message, or NONE
    const char *message;
    int source;
};

// An if or a loop, as OP_IF and OP_LOOP describe them. The STEP_RESULTS after it fills its buffers.
struct control_step {
    int number; // among the program's
    int program_count, carried_count, result_count;
    const struct program *programs[2]; // they share the outermost one's symbols, sources and kernel table
    const struct operand *operands;    // its inputs; in STEP_RESULTS, its results
    const int *const *symbols;         // for each axis of each result: the one that takes its size, or NONE
};

enum step_kind {
    STEP_NESTS,
    STEP_MATMUL,
    STEP_CONV,
    STEP_POOL,
    STEP_CHAIN,
    STEP_BUILTIN,
    STEP_BIND,
    STEP_CHECK,
    STEP_IF,
    STEP_LOOP,
    STEP_RESULTS,
    STEP_TRANSFER
};

struct step {
    enum step_kind kind;
    int kernel;   // its id, or NONE for a check or a transfer
    int source;   // that an error names, or NONE
    int dims_end; // the late dims before this place in the table can be evaluated by now, and are all it
                  // needs
    int flops, bytes;
    int placement;
    int born_count, dying_count;
    const int *born, *dying; // the buffers that it is the first, and the last, to touch
    int nest_count;
    struct nest_launch *nests; // of a map or row, or the one of an epilogue
    union {
        struct heavy_step heavy;
        struct chain_step chain;
        struct builtin_step builtin;
        struct bind_step bind;
        struct check check;
        struct transfer_step transfer;
        struct control_step control;
    };
};

static inline int step_program_count(const struct step *step)
{
    return step->kind == STEP_IF || step->kind == STEP_LOOP ? step->control.program_count : 0;
}

static inline bool step_is_integer(const struct step *step)
{
    return (step->kind == STEP_MATMUL || step->kind == STEP_CONV || step->kind == STEP_POOL) &&
           step->heavy.integer;
}

// In the outermost program, each of an input's dims is a constant or a symbol.
struct program_port {
    ingot_port port;
    const int *dims;
    int buffer;
    ingot_kind kind; // of an output: for all but a tensor, `port` describes a list of boxes
                     // (kernels/builtin/boxes.h)
    ingot_type item_type;
    // Among several devices: the axis that holds the batch, or NONE if each has all of the tensor; and the
    // consecutive positions along it that belong to one row.
    int split_axis, split_inner;
    // Of an output: whether it may take the memory of the input `past`. Unless `room_axis` is NONE, both have
    // room along that axis: the input as much as the symbol `past_room` says, and the output `room`. That is
    // the same until it is outgrown, and then the length plus the symbol `spare`.
    bool is_in_place;
    int past, room_axis, room, past_room, spare;
};

struct program {
    struct target target;
    int input_count, output_count, dim_count, symbol_count, check_count;
    int buffer_count, late_slot_count, step_count, source_count, control_count;
    const struct program_port *inputs, *outputs;
    const struct dim_entry *dims;
    const struct check *checks; // those that need no late dim
    const struct buffer *buffers;
    const struct step *steps;
    const struct source *sources;
    int kernel_count;
    const struct kernel_table *kernels; // for the profiler
    int widest_step;                    // the most buffers, dims or operands that one launch takes
    int gpu_placements;                 // numbered from 1
};

#endif
