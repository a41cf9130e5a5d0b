// RNN, GRU and LSTM: one product of the input for all steps and directions, then the recurrence.
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "compiler/onnx/builtin.h"
#include "compiler/onnx/quantization.h"
#include "kernels/builtin/recurrence.h"

enum { X, W, R, BIAS, LENGTHS, INITIAL_HIDDEN, INITIAL_MEMORY, PEEPHOLES, W_SCALE, W_ZERO, R_SCALE, R_ZERO };
enum direction { FORWARD, REVERSE, BIDIRECTIONAL };

static const struct cell_info {
    int gates, activation_count;
    enum gate_function activations[3];
} cells[] = {
    [CELL_RNN] = {1, 1, {GATE_TANH}},
    [CELL_GRU] = {3, 2, {GATE_SIGMOID, GATE_TANH}},
    [CELL_LSTM] = {4, 3, {GATE_SIGMOID, GATE_TANH, GATE_TANH}},
};

static const struct function_info {
    const char *name;
    int parameter_count;
    float defaults[2];
} functions[] = {
    [GATE_SIGMOID] = {"Sigmoid", 0, {0}},
    [GATE_TANH] = {"Tanh", 0, {0}},
    [GATE_RELU] = {"Relu", 0, {0}},
    [GATE_AFFINE] = {"Affine", 2, {1, 0}},
    [GATE_LEAKY_RELU] = {"LeakyRelu", 1, {0.01F}},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
    [GATE_SCALED_TANH] = {"ScaledTanh", 2, {1, 1}},
    [GATE_HARD_SIGMOID] = {"HardSigmoid", 2, {0.2F, 0.5F}},
    [GATE_ELU] = {"Elu", 1, {1}},
    [GATE_SOFTSIGN] = {"Softsign", 0, {0}},
    [GATE_SOFTPLUS] = {"Softplus", 0, {0}},
};

struct layer {
    struct lowering *op;
    struct builder *builder;
    enum cell_kind kind;
    bool batch_first;
    ingot_type type;     // that it computes in
    int64_t size, width; // of the hidden state, and of all gates
    const struct dim *directions, *batch;
    struct value *x; // with time first
    struct recurrence recurrence;
};

// ---- Attributes ----

static enum gate_function function_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (strcasecmp(name, functions[i].name) == 0)
            return i;
    invalid("there is no activation function '%s'", name);
}

// Each function that has an alpha or a beta takes the next one in that list.
static void read_activations(const struct layer *layer, struct recurrence *recurrence)
{
    const struct cell_info *cell = &cells[layer->kind];
    const struct onnx_attribute *names = attr_of_kind(layer->op, "activations", ATTRIBUTE_STRING, true);
    const struct onnx_attribute *lists[] = {
        attr_of_kind(layer->op, "activation_alpha", ATTRIBUTE_FLOAT, true),
        attr_of_kind(layer->op, "activation_beta", ATTRIBUTE_FLOAT, true)};
    int count = cell->activation_count * (int)dim_value(layer->directions);
    int named = names ? names->strings.count : 0;
    if (named && named < count)
        invalid("expected %d functions in attribute 'activations', but found %d", count, named);
    int taken[2] = {0};
    for (int i = 0; i < count; i++) {
        int place = i % cell->activation_count;
        enum gate_function function =
            named ? function_named(names->strings.items[i]) : cell->activations[place];
        float numbers[2] = {0};
        for (int j = 0; j < 2 && j < functions[function].parameter_count; j++)
            numbers[j] = lists[j] && taken[j] < lists[j]->floats.count ? lists[j]->floats.items[taken[j]++]
                                                                       : functions[function].defaults[j];
        recurrence->activations[i / cell->activation_count][place] =
            (struct gate_activation){function, numbers[0], numbers[1]};
    }
}

static struct recurrence recurrence_of(const struct layer *layer, enum direction direction)
{
    struct recurrence recurrence = {.kind = layer->kind,
                                    .reverse = direction == REVERSE,
                                    .couples_forget = attr_int(layer->op, "input_forget", 0) != 0,
                                    .linear_before_reset = attr_int(layer->op, "linear_before_reset", 0) != 0,
                                    .clip = (float)attr_float(layer->op, "clip", INFINITY)};
    if (!(recurrence.clip > 0))
        invalid("attribute 'clip' must be positive, but is %g", recurrence.clip);
    read_activations(layer, &recurrence);
    return recurrence;
}

// ---- Operands ----

static struct value *no_input(struct builder *b, ingot_type type)
{
    return ir_constant(b, type, 1, (int64_t[]){0}, "");
}

static struct value *as_computed(const struct layer *layer, struct value *x, const char *what)
{
    return layer->type == INGOT_FLOAT64 ? ir_cast(layer->builder, of_floats(x, what), layer->type)
                                        : as_float32(layer->op, x, what);
}

// Of the shape [directions, rows], and then `columns` unless that is NULL.
static struct value *weights_of(const struct layer *layer, int index, int64_t rows, const struct dim *columns,
                                const char *what)
{
    struct shape shape = {columns ? 3 : 2, {layer->directions, ir_dim(layer->builder, rows), columns}};
    struct value *weights = as_computed(layer, input(layer->op, index), what);
    return ir_reshape(layer->builder, with_shape(layer->builder, weights, &shape, what), &shape);
}

static struct value *rows_of(struct builder *b, struct value *weights, int64_t first, int64_t count)
{
    return slice_from(b, weights, 1, ir_dim(b, first), ir_dim(b, count));
}

// The gates that take the hidden state as it is, which are all but a GRU's candidate.
static int64_t plain_width(const struct layer *layer)
{
    return layer->kind == CELL_GRU ? 2 * layer->size : layer->width;
}

// The input's product as [steps, batch, directions, gates], with both biases where they simply add.
static struct value *input_shares(const struct layer *layer, struct value *gates, struct value *biases)
{
    struct builder *b = layer->builder;
    if (biases) {
        struct value *recurrent =
            pad_to(b, rows_of(b, biases, layer->width, plain_width(layer)), 1, ir_dim(b, layer->width));
        struct value *sum = ir_add(b, rows_of(b, biases, 0, layer->width), recurrent);
        gates = ir_add(b, gates, merge_axes(b, sum, 0));
    }
    const struct dim *steps = layer->x->shape.dims[0];
    struct shape shape = {4, {steps, layer->batch, layer->directions, ir_dim(b, layer->width)}};
    return ir_reshape(b, gates, &shape);
}

// Constant weights are packed now.
static struct value *packed(const struct layer *layer, struct value *weights, int64_t first, int64_t count)
{
    struct builder *b = layer->builder;
    if (count == 0)
        return no_input(b, INGOT_FLOAT32);
    int64_t floats = packed_recurrence_floats(&b->module->target, layer->size, count);
    struct builtin_request call = {.kernel = &pack_recurrence_kernel,
                                   {rows_of(b, weights, first, count)},
                                   {INGOT_FLOAT32},
                                   {{2, {layer->directions, ir_dim(b, floats)}}}};
    return call_builtin(b, &call)[0];
}

static struct value *extra_weights(const struct layer *layer, struct value *biases)
{
    if (layer->kind == CELL_GRU && biases)
        return rows_of(layer->builder, biases, 2 * layer->width - layer->size, layer->size);
    if (layer->kind == CELL_LSTM && optional_input(layer->op, PEEPHOLES))
        return weights_of(layer, PEEPHOLES, 3 * layer->size, NULL, "its peepholes");
    return no_input(layer->builder, INGOT_FLOAT32);
}

static struct value *lengths_of(const struct layer *layer)
{
    struct builder *b = layer->builder;
    struct value *lengths = optional_input(layer->op, LENGTHS);
    if (!lengths)
        return no_input(b, INGOT_INT64);
    with_shape(b, lengths, &(struct shape){1, {layer->batch}}, "its sequence lengths");
    return as_indices(b, lengths, "its sequence lengths");
}

// Between the node's layout of an input or a state, and the kernel's.
static struct value *swap_layout(const struct layer *layer, struct value *x)
{
    return layer->batch_first ? swap_axes(layer->builder, x, 0, 1) : x;
}

static struct value *initial_state(const struct layer *layer, int index, const struct shape *shape)
{
    if (!optional_input(layer->op, index))
        return no_input(layer->builder, INGOT_FLOAT32);
    struct value *state = as_computed(layer, input_of_rank(layer->op, index, 3, 3), "its initial state");
    return with_shape(layer->builder, swap_layout(layer, state), shape, "its initial state");
}

// ---- The layer ----

static void set_results(const struct layer *layer, struct value *const *results)
{
    struct lowering *op = layer->op;
    struct builder *b = layer->builder;
    ingot_type type = input(op, X)->type;
    struct value *y = layer->batch_first ? ir_permute(b, results[0], (int[]){2, 0, 1, 3}) : results[0];
    set_output(op, 0, ir_cast(b, y, type));
    for (int i = 1; i <= (layer->kind == CELL_LSTM ? 2 : 1); i++)
        set_output(op, i, ir_cast(b, swap_layout(layer, results[i]), type));
}

// `hidden_axis` is where the recurrent weights have the hidden size.
static struct layer layer_of(struct lowering *op, int hidden_axis, ingot_type type)
{
    struct builder *b = op->builder;
    enum direction direction = attr_choice(op, "direction", "forward|reverse|bidirectional");
    int64_t size = static_size(op, input_of_rank(op, R, 3, 3)->shape.dims[hidden_axis], "its hidden size");
    if (size < 1 || attr_int(op, "hidden_size", size) != size)
        invalid("recurrent weights with %" PRId64 " %s do not fit its hidden size", size,
                hidden_axis == 2 ? "columns" : "rows");
    struct layer layer = {.op = op,
                          .builder = b,
                          .kind = op->variant,
                          .batch_first = attr_int(op, "layout", 0),
                          .type = type,
                          .size = size,
                          .width = cells[op->variant].gates * size,
                          .directions = ir_dim(b, direction == BIDIRECTIONAL ? 2 : 1)};
    layer.x = swap_layout(&layer, as_computed(&layer, input_of_rank(op, X, 3, 3), "its input"));
    layer.batch = layer.x->shape.dims[1];
    layer.recurrence = recurrence_of(&layer, direction);
    return layer;
}

// The call comes with its kernel and its recurrent weights.
static void call_recurrence(const struct layer *layer, struct builtin_request *call, struct value *projected)
{
    struct builder *b = layer->builder;
    struct value *biases = optional_input(layer->op, BIAS)
                               ? weights_of(layer, BIAS, 2 * layer->width, NULL, "its biases")
                               : NULL;
    struct shape state = {3, {layer->directions, layer->batch, ir_dim(b, layer->size)}};
    const struct dim *kept_steps = wants_output(layer->op, 0) ? layer->x->shape.dims[0] : ir_dim(b, 0);
    for (int i = 0; i <= (layer->kind == CELL_LSTM ? 2 : 1); i++) {
        call->types[i] = layer->type;
        call->shapes[i] = state;
    }
    call->shapes[0] = (struct shape){4, {kept_steps, state.dims[0], state.dims[1], state.dims[2]}};
    call->inputs[RECURRENCE_GATES] = input_shares(layer, projected, biases);
    call->inputs[RECURRENCE_EXTRA] = extra_weights(layer, biases);
    call->inputs[RECURRENCE_LENGTHS] = lengths_of(layer);
    call->inputs[RECURRENCE_HIDDEN] = initial_state(layer, INITIAL_HIDDEN, &state);
    call->inputs[RECURRENCE_MEMORY] = initial_state(layer, INITIAL_MEMORY, &state);
    set_results(layer, call_builtin(b, call));
}

static void lower_recurrent(struct lowering *op)
{
    struct builder *b = op->builder;
    bool is_float64 = input(op, X)->type == INGOT_FLOAT64;
    struct layer layer = layer_of(op, 2, is_float64 ? INGOT_FLOAT64 : INGOT_FLOAT32);
    struct value *weights =
        weights_of(&layer, R, layer.width, ir_dim(b, layer.size), "its recurrent weights");
    int64_t plain = is_float64 ? layer.width : plain_width(&layer);
    struct builtin_request call = {.kernel = is_float64 ? &float64_recurrence_kernel : &recurrence_kernel,
                                   PARAMETERS(layer.recurrence)};
    call.inputs[RECURRENCE_WEIGHTS] = is_float64 ? weights : packed(&layer, weights, 0, plain);
    call.inputs[RECURRENCE_CANDIDATE_WEIGHTS] = packed(&layer, weights, plain, layer.width - plain);
    weights = weights_of(&layer, W, layer.width, layer.x->shape.dims[2], "its input weights");
    call_recurrence(&layer, &call, ir_matmul(b, layer.x, swap_axes(b, merge_axes(b, weights, 0), 0, 1)));
}

// ---- With 8-bit weights ----

// A scale or zero point for each direction, or for each of its gates too, as [directions, gates].
static struct value *for_each_gate(const struct layer *layer, int index, const char *what)
{
    struct builder *b = layer->builder;
    struct shape all = {2, {layer->directions, ir_dim(b, layer->width)}}, given = all;
    given.rank = input_of_rank(layer->op, index, 1, 2)->shape.rank;
    struct value *parameter = ir_reshape(b, with_shape(b, input(layer->op, index), &given, what), &given);
    return ir_broadcast(b, given.rank == 1 ? ir_unsqueeze(b, parameter, 2) : parameter, &all);
}

// [directions, rows, gates]. Their scale is input `scale`, and their zero point the next.
static struct quantized byte_weights(const struct layer *layer, int index, const struct dim *rows, int scale,
                                     const char *what)
{
    struct builder *b = layer->builder;
    struct shape shape = {3, {layer->directions, rows, ir_dim(b, layer->width)}};
    struct quantized weights = {
        ir_reshape(b, with_shape(b, input(layer->op, index), &shape, what), &shape),
        as_float32(layer->op, for_each_gate(layer, scale, "its scales"), "its scales"),
        for_each_gate(layer, scale + 1, "its zero points")};
    ingot_type type = weights.value->type;
    if ((type != INGOT_INT8 && type != INGOT_UINT8) || weights.zero->type != type)
        invalid("expected one 8-bit type for %s and their zero points, but found %s and %s", what,
                type_name(type), type_name(weights.zero->type));
    return weights;
}

// Steps past the end of the longest sequence do not count towards the input's range.
static struct value *input_in_use(const struct layer *layer)
{
    struct builder *b = layer->builder;
    if (!optional_input(layer->op, LENGTHS))
        return layer->x;
    struct value *longest = ir_reduce(b, REDUCE_MAX, lengths_of(layer), 1);
    struct value *is_used = ir_less(b, positions(b, layer->x->shape.dims[0], 0, 3), longest);
    return zero_unless(b, is_used, layer->x);
}

static struct value *project_bytes(const struct layer *layer)
{
    struct builder *b = layer->builder;
    struct quantized weights = byte_weights(layer, W, layer->x->shape.dims[2], W_SCALE, "its input weights");
    weights = (struct quantized){merge_axes(b, swap_axes(b, weights.value, 0, 1), 1),
                                 merge_axes(b, weights.scale, 0), merge_axes(b, weights.zero, 0)};
    return real_product(b, quantize_dynamically(b, input_in_use(layer)), weights, NULL);
}

static void lower_dynamic_quantize_lstm(struct lowering *op)
{
    struct builder *b = op->builder;
    struct layer layer = layer_of(op, 1, INGOT_FLOAT32);
    // ONNX Runtime reads each state back from output 0 if the node has it, and there padding is zeros.
    layer.recurrence.clears_ended = op->node->outputs.count > 0 && op->node->outputs.items[0][0];

    struct quantized weights =
        byte_weights(&layer, R, ir_dim(b, layer.size), R_SCALE, "its recurrent weights");
    const struct value *zeros = ir_fold(b, weights.zero);
    struct weight_format *format = &layer.recurrence.format;
    *format = integer_recurrence_format(&b->module->target, layer.size,
                                        zeros ? shape_fixed_count(&zeros->shape) : layer.width,
                                        zeros ? value_data(zeros) : NULL, weights.zero->type == INGOT_INT8);
    int64_t bytes = packed_integer_recurrence_bytes(*format, layer.size, layer.width);
    struct builtin_request packing = {.kernel = &pack_integer_recurrence_kernel,
                                      {weights.value, weights.zero},
                                      {INGOT_UINT8},
                                      {{2, {layer.directions, ir_dim(b, bytes)}}},
                                      PARAMETERS(*format)};
    struct builtin_request call = {.kernel = &integer_recurrence_kernel, PARAMETERS(layer.recurrence)};
    call.inputs[RECURRENCE_WEIGHTS] = call_builtin(b, &packing)[0];
    call.inputs[RECURRENCE_CANDIDATE_WEIGHTS] = no_input(b, INGOT_UINT8);
    call.inputs[RECURRENCE_SCALES] = weights.scale;
    call_recurrence(&layer, &call, project_bytes(&layer));
}

static const struct operator_row operators[] = {
    {STANDARD, "GRU", 3, NEWEST, lower_recurrent, CELL_GRU},
    {STANDARD, "LSTM", 1, NEWEST, lower_recurrent, CELL_LSTM},
    {STANDARD, "RNN", 1, NEWEST, lower_recurrent, CELL_RNN},
    {MICROSOFT, "DynamicQuantizeLSTM", 1, 1, lower_dynamic_quantize_lstm, CELL_LSTM},
};
FAMILY(recurrent, operators);
