// Loop and Scan.
#include "compiler/ir/control.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/formulas.h"
#include "compiler/onnx/scope.h"

// ---- What Loop and Scan share ----

struct loop {
    struct lowering *op;
    const struct onnx_graph *body;
    int carried_count;
    int first_result; // among the body's outputs
    bool *wanted;     // for each of them
    // For each carried value, what it is known to hold; and whether the body gives an optional's bare item.
    struct item_form *forms;
    bool *bare;
};

static struct loop open_loop(struct lowering *op, int carried_count, int input_count, int first_result)
{
    struct loop loop = {.op = op,
                        .body = attr_graph(op, "body"),
                        .carried_count = carried_count,
                        .first_result = first_result};
    int result_count = loop.body->outputs.count - first_result;
    if (loop.body->inputs.count != input_count)
        invalid("expected %d inputs in the body, but found %d", input_count, loop.body->inputs.count);
    if (result_count < carried_count || result_count < op->output_count)
        invalid("the body has only %d outputs", loop.body->outputs.count);
    loop.wanted = NEW_ARRAY(op->arena, bool, loop.body->outputs.count);
    for (int i = 0; i < result_count; i++)
        loop.wanted[first_result + i] = i < carried_count || wants_output(op, i);
    return loop;
}

static int wanted_scans(const struct loop *loop)
{
    int count = 0;
    for (int i = loop->first_result + loop->carried_count; i < loop->body->outputs.count; i++)
        count += loop->wanted[i];
    return count;
}

// Sets the iteration's results to the wanted ones, and returns all of the body's outputs.
static struct value **lower_body(const struct loop *loop, struct iteration *iteration,
                                 struct value *const *inputs)
{
    struct value **outputs = nested_lower(loop->op, loop->body, iteration->builder, inputs, loop->wanted);
    for (int i = loop->first_result, count = 0; i < loop->body->outputs.count; i++) {
        if (!loop->wanted[i])
            continue;
        if (outputs[i]->container && (!loop->forms || count >= loop->carried_count))
            invalid("expected a tensor for output %d of the body", i);
        iteration->results[count++] = outputs[i];
    }
    return outputs;
}

static void set_results(const struct loop *loop, struct value *const *results)
{
    for (int i = 0; i < loop->op->output_count; i++)
        if (loop->wanted[loop->first_result + i])
            set_output(loop->op, i, *results++);
}

// ---- Loop ----

static struct value *unboxed_carried(const struct loop *loop, struct builder *b, int index, struct value *x)
{
    ingot_kind kind = kind_of(input(loop->op, 2 + index));
    return kind == INGOT_KIND_TENSOR ? x : container_of_boxes(b, kind, loop->forms[index], x);
}

static struct value *boxed_carried(const struct loop *loop, struct iteration *iteration, int index)
{
    struct builder *b = iteration->builder;
    struct value *x = iteration->results[index];
    ingot_kind kind = kind_of(input(loop->op, 2 + index));
    loop->bare[index] = kind != kind_of(x);
    if (loop->bare[index] && kind != (kind_of(x) | INGOT_KIND_OPTIONAL))
        invalid("carried value %d changes its kind", index);
    if (loop->bare[index])
        x = container_of_items(b, kind, form_of(x).type, 1, &iteration->results[index]);
    if (x->container)
        iteration->again |= form_merge(&loop->forms[index], &x->container->form);
    return as_tensor(b, x);
}

static void loop_body(struct iteration *iteration, void *argument)
{
    const struct loop *loop = argument;
    struct builder *b = iteration->builder;
    struct value **inputs = NEW_ARRAY(loop->op->arena, struct value *, 2 + loop->carried_count);
    inputs[0] = iteration->number;
    inputs[1] = ir_integer(b, INGOT_BOOL, 1); // or the body would not run
    // Some exporters declare these two as lists of one.
    for (int i = 0; i < 2; i++)
        inputs[i] = ir_unsqueeze(b, inputs[i], loop->body->inputs.items[i].type.dims.count == 1);
    for (int i = 0; i < loop->carried_count; i++)
        inputs[2 + i] = unboxed_carried(loop, b, i, iteration->carried[i]);
    struct value **outputs = lower_body(loop, iteration, inputs);
    for (int i = 0; i < loop->carried_count; i++)
        iteration->results[i] = boxed_carried(loop, iteration, i);
    iteration->proceed = loop->wanted[0] ? as_condition(b, outputs[0]) : NULL;
}

static void run_loop(struct loop *loop, struct value *trip_count)
{
    struct lowering *op = loop->op;
    struct builder *b = op->builder;
    int count = loop->carried_count;
    struct value **initial = NEW_ARRAY(op->arena, struct value *, count);
    loop->forms = NEW_ARRAY(op->arena, struct item_form, count);
    loop->bare = NEW_ARRAY(op->arena, bool, count);
    for (int i = 0; i < count; i++) {
        initial[i] = as_tensor(b, input(op, 2 + i));
        loop->forms[i] = form_of(input(op, 2 + i));
    }
    struct loop_spec spec = {trip_count, count, wanted_scans(loop), initial, loop_body, loop};
    set_results(loop, ir_loop(b, &spec));
    for (int i = 0; i < count; i++) {
        if (!wants_output(op, i))
            continue;
        struct value *result = unboxed_carried(loop, b, i, op->outputs[i]);
        set_output(op, i, loop->bare[i] ? optional_item(op, result) : result);
    }
}

static void lower_loop(struct lowering *op)
{
    struct builder *b = op->builder;
    int carried_count = (int)max_int(op->input_count - 2, 0);
    struct loop loop = open_loop(op, carried_count, 2 + carried_count, 1);
    struct value *trip_count = optional_scalar(op, 0);
    if (trip_count && trip_count->type != INGOT_INT64)
        invalid("expected an int64 for the trip count, but found %s", type_name(trip_count->type));
    struct value *condition = optional_input(op, 1);
    // With a trip count and no condition, the specification ignores the body's.
    loop.wanted[0] = condition || !trip_count;
    trip_count = trip_count ? trip_count : ir_integer(b, INGOT_INT64, INT64_MAX);
    if (condition)
        trip_count = ir_select(b, as_condition(b, condition), trip_count, ir_integer(b, INGOT_INT64, 0));
    double trips = 0;
    if (value_as_number(trip_count, &trips) && trips <= 0 && wanted_scans(&loop) == 0) {
        for (int i = 0; i < carried_count; i++)
            set_output(op, i, input(op, 2 + i));
        return;
    }
    run_loop(&loop, trip_count);
}

// ---- Scan ----

struct scan {
    struct loop loop;
    int scanned_count;
    struct ints directions, axes;
    struct value *const *inputs; // the states, then what is scanned
    const struct dim *length;
    struct value *lengths; // before opset 9: one for each of the batch, or NULL
};

static int64_t item_or_zero(struct ints list, int index)
{
    return index < list.count ? list.items[index] : 0;
}

static int scan_axis(const struct scan *scan, int index)
{
    return axis_index(item_or_zero(scan->axes, index),
                      scan->inputs[scan->loop.carried_count + index]->shape.rank);
}

static void scan_body(struct iteration *iteration, void *argument)
{
    const struct scan *scan = argument;
    struct builder *b = iteration->builder;
    int state_count = scan->loop.carried_count;
    struct value **inputs = NEW_ARRAY(b->module->arena, struct value *, state_count + scan->scanned_count);
    for (int i = 0; i < state_count; i++)
        inputs[i] = iteration->carried[i];
    // A slice, unlike a gather, is read in place, and asks nothing of an empty axis until it runs.
    const struct dim *turn = dim_min(ir_bind(b, iteration->number, 0)[0], ir_dim(b, MAX_ELEMENTS));
    for (int i = 0; i < scan->scanned_count; i++) {
        struct value *whole = ir_capture(b, scan->inputs[state_count + i]);
        int axis = scan_axis(scan, i);
        const struct dim *at =
            item_or_zero(scan->directions, i) ? dim_sub(dim_plus(scan->length, -1), turn) : turn;
        if (dim_is(scan->length, 0))
            whole = pad_to(b, whole, axis, dim_plus(whole->shape.dims[axis], 1));
        at = dim_is(scan->length, 0) ? scan->length : at;
        inputs[state_count + i] = ir_squeeze(b, slice_from(b, whole, axis, at, ir_dim(b, 1)), 1U << axis);
    }
    lower_body(&scan->loop, iteration, inputs);
}

static const struct dim *common_length(struct builder *b, const struct scan *scan)
{
    const struct dim *length = NULL;
    for (int i = 0; i < scan->scanned_count; i++) {
        const struct dim *size = scan->inputs[scan->loop.carried_count + i]->shape.dims[scan_axis(scan, i)];
        length = ir_require_equal(b, length ? length : size, size, "cannot scan {} items together with {}");
    }
    return length;
}

static struct value *const *run_scan(struct builder *b, struct scan *scan)
{
    struct value *trip_count = ir_dim_scalar(b, scan->length);
    struct loop_spec spec = {
        trip_count, scan->loop.carried_count, wanted_scans(&scan->loop), scan->inputs, scan_body, scan};
    return ir_loop(b, &spec);
}

static struct scan open_scan(struct lowering *op, int first_input, const char *directions)
{
    int count = op->input_count - first_input;
    int64_t scanned_count = attr_required_int(op, "num_scan_inputs");
    if (scanned_count < 1 || scanned_count > count)
        invalid("expected from 1 to %d in attribute 'num_scan_inputs'", count);
    for (int i = 0; i < count; i++)
        input(op, first_input + i);
    return (struct scan){.loop = open_loop(op, count - (int)scanned_count, count, 0),
                         .scanned_count = (int)scanned_count,
                         .directions = attr_ints(op, directions),
                         .axes = attr_ints(op, "scan_input_axes"),
                         .inputs = op->inputs + first_input};
}

static void lower_scan(struct lowering *op)
{
    struct builder *b = op->builder;
    struct scan scan = open_scan(op, 0, "scan_input_directions");
    scan.length = common_length(b, &scan);
    set_results(&scan.loop, run_scan(b, &scan));
    struct ints directions = attr_ints(op, "scan_output_directions");
    struct ints axes = attr_ints(op, "scan_output_axes");
    for (int i = 0; i < op->output_count - scan.loop.carried_count; i++) {
        struct value **y = &op->outputs[scan.loop.carried_count + i];
        if (*y && item_or_zero(directions, i))
            *y = reversed(b, *y, 0);
        if (*y)
            *y = move_axis(b, *y, 0, axis_index(item_or_zero(axes, i), (*y)->shape.rank));
    }
}

// One of the batch. Its scan outputs are padded with zeros to the full length.
static void batch_body(struct iteration *iteration, void *argument)
{
    struct scan scan = *(const struct scan *)argument;
    struct builder *b = iteration->builder;
    int state_count = scan.loop.carried_count;
    struct value **inputs = NEW_ARRAY(b->module->arena, struct value *, state_count + scan.scanned_count);
    for (int i = 0; i < state_count + scan.scanned_count; i++)
        inputs[i] = ir_gather(b, ir_capture(b, scan.inputs[i]), iteration->number, 0);
    scan.inputs = inputs;
    const struct dim *full = scan.length = common_length(b, &scan);
    if (scan.lengths) {
        scan.length = ir_bind(b, ir_gather(b, ir_capture(b, scan.lengths), iteration->number, 0), 0)[0];
        ir_require(b, dim_less_equal(scan.length, full), "a sequence length of {} exceeds the {} items",
                   scan.length, full);
        scan.length = dim_min(scan.length, full);
    }
    // The body's outer names come in through both loops.
    struct lowering op = *scan.loop.op;
    op.scope = scope_open(scan.loop.op, NEW(op.arena, struct onnx_graph), b);
    op.builder = b;
    scan.loop.op = arena_copy(op.arena, &op, sizeof op);
    struct value *const *results = run_scan(b, &scan);
    for (int i = 0; i < state_count + wanted_scans(&scan.loop); i++)
        iteration->results[i] = i < state_count ? results[i] : pad_to(b, results[i], 0, full);
}

// In opset 8 everything has a batch axis first, and the scanned axis is the second.
static void lower_batched_scan(struct lowering *op)
{
    struct builder *b = op->builder;
    struct scan scan = open_scan(op, 1, "directions");
    scan.lengths = optional_of_rank(op, 0, 1);
    const struct dim *batch = input_of_rank(op, op->input_count - 1, 2, MAX_RANK)->shape.dims[0];
    for (int i = 1; i < op->input_count; i++)
        batch = ir_require_equal(b, batch, input_of_rank(op, i, 1, MAX_RANK)->shape.dims[0],
                                 "the batch sizes {} and {} differ");
    struct loop_spec spec = {.trip_count = ir_dim_scalar(b, batch),
                             .scan_count = scan.loop.carried_count + wanted_scans(&scan.loop),
                             .body = batch_body,
                             .argument = &scan};
    set_results(&scan.loop, ir_loop(b, &spec));
}

static const struct operator_row operators[] = {
    {STANDARD, "Loop", 1, NEWEST, lower_loop, 0},
    {STANDARD, "Scan", 8, 8, lower_batched_scan, 0},
    {STANDARD, "Scan", 9, NEWEST, lower_scan, 0},
};
FAMILY(loop, operators);
