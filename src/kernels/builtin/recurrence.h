// The recurrence of RNN, GRU and LSTM. The input's share of the gates is computed beforehand, for all steps.
#ifndef INGOT_KERNELS_BUILTIN_RECURRENCE_H
#define INGOT_KERNELS_BUILTIN_RECURRENCE_H

#include "kernels/builtin/builtin.h"
#include "kernels/tuned/integer.h"

enum cell_kind { CELL_RNN, CELL_GRU, CELL_LSTM };

enum gate_function {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS
};

struct gate_activation {
    enum gate_function function;
    float alpha, beta;
};

struct recurrence {
    enum cell_kind kind;
    int reverse; // the first direction; a second always is
    int couples_forget, linear_before_reset;
    float clip;
    struct gate_activation activations[2][3]; // by direction
    // Only for 8-bit weights.
    struct weight_format format;
    int clears_ended; // the state of a sequence that has ended no longer counts towards the range
};

// All are float32 but the lengths and 8-bit weights. One that may be left out is then empty.
enum recurrence_input {
    RECURRENCE_GATES,             // [steps, batch, directions, gates * hidden], in ONNX's order
    RECURRENCE_WEIGHTS,           // from pack_recurrence_kernel; without a GRU's candidate
    RECURRENCE_CANDIDATE_WEIGHTS, // likewise, of a GRU
    RECURRENCE_EXTRA,   // optional: a GRU's candidate bias [directions, hidden], or an LSTM's peepholes
    RECURRENCE_LENGTHS, // optional: int64 [batch]
    RECURRENCE_HIDDEN,  // optional: [directions, batch, hidden]
    RECURRENCE_MEMORY,  // likewise, of an LSTM
    RECURRENCE_SCALES,  // only for 8-bit weights: [directions, gates * hidden]
};

// Gives every hidden state [steps, or 0 for none, directions, batch, hidden], the last hidden state, and the
// last memory of an LSTM. A sequence whose length is given as 0 ends with zeros.
extern const struct builtin_kernel recurrence_kernel;

// The same in float64. Its weights are as ONNX has them, with a GRU's candidate.
extern const struct builtin_kernel float64_recurrence_kernel;

// Float32 [directions, columns, hidden] -> [directions, packed_recurrence_floats()].
extern const struct builtin_kernel pack_recurrence_kernel;
int64_t packed_recurrence_floats(const struct target *target, int64_t hidden, int64_t columns);

// ---- An LSTM with 8-bit weights, which quantises the whole batch's hidden state at each step ----

extern const struct builtin_kernel integer_recurrence_kernel;

// Bytes [directions, hidden, columns] and their zero points [directions, columns] -> uint8
// [directions, packed_integer_recurrence_bytes()]. Its parameter is the format.
extern const struct builtin_kernel pack_integer_recurrence_kernel;
// `zeros` holds the zero points of all the columns, or is NULL if they are known only during the run.
struct weight_format integer_recurrence_format(const struct target *target, int64_t hidden, int64_t columns,
                                               const void *zeros, bool is_signed);
int64_t packed_integer_recurrence_bytes(struct weight_format format, int64_t hidden, int64_t columns);

// ---- The arithmetic of one step of one sequence, which isa/cells.c builds for each instruction set ----

struct cell {
    const struct recurrence *recurrence;
    const struct gate_activation *activations;
    int64_t size;
    float *gates;           // with the hidden state's share added; a step overwrites them
    float *hidden, *memory; // a GRU's memory is room for a vector
    const float *peepholes; // or NULL
    const float *input;     // the input's share of a GRU's candidate
};

typedef void cell_step(const struct cell *cell);

struct cell_steps {
    cell_step *finish[CELL_LSTM + 1];
    // Activates the update and reset gates, and leaves the reset hidden state in the memory.
    cell_step *reset_gru;
    // Widens a range, from range[0] to range[1], to hold these.
    void (*widen_range)(const float *x, int64_t count, float *range);
    // Turns int32 sums into gates where they lie: sum x scale x its own scale + its share of the input.
    void (*scale_sums)(float *gates, int64_t count, float scale, const float *scales, const float *shares);
};

extern const struct cell_steps EACH_BUILD(cell_steps);

#endif
