// Chooses the convolutions and pools that run channels-first: those with too few channels to fill a vector,
// and those that would take less time than the copies round them.
//
// A walk from last to first finds how many cycles more all that follows a value takes if it is
// channels-first. A walk from first to last then knows each node's input, and takes the cheaper layout for
// its result.
#include "compiler/passes/layout/planar.h"

#include <math.h>

#include "compiler/ir/node.h"
#include "compiler/passes/common/windows.h"
#include "kernels/tuned/window.h"

// Cycles, measured on Zen 5 with tensors of 0.1 to 10 MB. The bias keeps what is close channels-last, where
// convolutions can chain and concats cost nothing.
#define COPY_CYCLES 0.8
#define LARGE_COPY_CYCLES 1.5
#define LARGE_ELEMENTS 1e6
#define STAGING_CYCLES 0.6
#define LAUNCH_CYCLES 400
#define PLANAR_BIAS 1.05

struct choice {
    double dislike;        // of a channels-first value, by its readers: positive or negative
    double last, planar;   // what its producer takes, if that is a window
    bool is_channels_last; // or is best made so
};

static double nominal_elements(const struct value *value)
{
    double count = 1;
    for (int i = 0; i < value->shape.rank; i++)
        count *= (double)max_int(dim_nominal(value->shape.dims[i]), 1);
    return count;
}

static double cycles_to_move(double elements)
{
    return LAUNCH_CYCLES + elements * (elements < LARGE_ELEMENTS ? COPY_CYCLES : LARGE_COPY_CYCLES);
}

// With one channel or one pixel, the two layouts are the same.
static double copy_cycles(const struct value *value)
{
    if (value->shape.rank < 3)
        return 0;
    double elements = nominal_elements(value), channels = (double)dim_nominal(value->shape.dims[1]);
    bool is_both = channels <= 1 || elements <= channels * (double)dim_nominal(value->shape.dims[0]);
    return is_both ? 0 : cycles_to_move(elements);
}

static bool is_window(const struct node *node)
{
    return node->op == OP_CONV || node->op == OP_POOL;
}

static void estimate(const struct target *target, const struct node *node, struct choice *choice)
{
    choice->planar = INFINITY;
    if (node->placement != ON_HOST || node_is_integer(node))
        return;
    struct pooling sizes = nominal_pooling(node);
    if (node->op == OP_CONV) {
        struct conv_shape shape = nominal_conv_shape(node);
        choice->last = conv_cycles(target, &shape);
        choice->planar = planar_conv_cycles(target, &shape);
    } else {
        choice->last = pooling_cycles(target, &sizes);
        choice->planar = planar_pooling_cycles(target, &sizes);
    }
    // Nominal windows cut long axes short.
    double pixels =
        nominal_elements(node->outputs[0]) / (double)max_int(dim_nominal(node->outputs[0]->shape.dims[1]), 1);
    double scale = pixels / ((double)sizes.batch * (double)volume(sizes.window.output));
    choice->last *= scale;
    choice->planar *= scale * PLANAR_BIAS;
}

// For a window and all that follows it. One copy mends any dislike.
static double cycles_from(const struct node *node, const struct choice *choice, bool from_last, bool to_last)
{
    double copy = copy_cycles(node->inputs[0]), most = copy_cycles(node->outputs[0]);
    if (!to_last && node->op == OP_CONV) // it transposes as it stages
        copy = fmin(copy, STAGING_CYCLES * nominal_elements(node->inputs[0]));
    if (!to_last)
        return choice->planar + (from_last ? copy : 0) + fmax(fmin(choice->dislike, most), -most);
    return choice->last + (from_last || window_takes_any_layout(node) ? 0 : copy);
}

// Whether a node's result is channels-last when its operand is channels-first, and the reverse.
static bool swaps_layouts(const struct node *node)
{
    int last = node->outputs[0]->shape.rank - 1;
    return node->op == OP_PERMUTE && last > 1 &&
           (node->attributes.axes[last] == 1 || node->attributes.axes[1] == last);
}

// A built-in kernel does, and so does a reshape that merges channels with pixels, as group norm is spelled.
static bool needs_row_major(const struct node *node)
{
    if (node->op != OP_RESHAPE)
        return node->op != OP_MATMUL && !node_is_fusable(node);
    const struct shape *from = &node->inputs[0]->shape, *to = &node->outputs[0]->shape;
    return from->rank > 2 &&
           (to->rank < 3 || (to->rank < from->rank && dim_nominal(to->dims[1]) < dim_nominal(from->dims[1])));
}

// Whether the node's result follows that operand's layout.
static bool follows(const struct node *node, int input)
{
    if (node->op == OP_MATMUL || needs_row_major(node))
        return false;
    if (op_info(node->op)->class == CLASS_SCALAR)
        return nominal_elements(node->inputs[input]) >= nominal_elements(node->outputs[0]);
    return input == 0 || node->op == OP_CONCAT;
}

static void pass_back(const struct target *target, const struct node *node, struct choice *choices)
{
    struct choice *result = node->output_count ? &choices[node->outputs[0]->number] : NULL;
    if (result && is_window(node)) {
        estimate(target, node, result);
        for (int from_last = 0; from_last < 2; from_last++)
            choices[node->inputs[0]->number].dislike +=
                (from_last ? -1 : 1) *
                fmin(cycles_from(node, result, from_last, false), cycles_from(node, result, from_last, true));
        return;
    }
    for (int i = 0; i < node->input_count; i++) {
        struct choice *operand = &choices[node->inputs[i]->number];
        if (needs_row_major(node)) {
            operand->dislike -= copy_cycles(node->inputs[i]);
        } else if (result && follows(node, i) && node->op != OP_REDUCE) {
            double most = cycles_to_move(nominal_elements(node->outputs[0]));
            operand->dislike += (swaps_layouts(node) ? -1 : 1) * fmax(fmin(result->dislike, most), -most);
        }
    }
}

static void pass_on(struct node *node, struct choice *choices)
{
    struct choice *result = &choices[node->outputs[0]->number];
    if (is_window(node)) {
        bool from_last = choices[node->inputs[0]->number].is_channels_last;
        node->attributes.window.is_planar =
            cycles_from(node, result, from_last, false) < cycles_from(node, result, from_last, true);
        result->is_channels_last = !node->attributes.window.is_planar;
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        result->is_channels_last |= follows(node, i) && choices[node->inputs[i]->number].is_channels_last;
    result->is_channels_last ^= swaps_layouts(node);
}

void choose_planar_windows(struct graph *graph)
{
    bool has_windows = false;
    for (int i = 0; i < graph->nodes.count; i++)
        has_windows |= is_window(graph->nodes.items[i]);
    if (!has_windows)
        return;
    struct choice *choices = NEW_ARRAY(graph->module->pass_arena, struct choice, graph_number_values(graph));
    for (int i = 0; i < graph->outputs.count; i++)
        choices[graph->outputs.items[i].value->number].dislike -= copy_cycles(graph->outputs.items[i].value);
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        pass_back(&graph->module->target, graph->nodes.items[i], choices);
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->output_count)
            pass_on(graph->nodes.items[i], choices);
}
