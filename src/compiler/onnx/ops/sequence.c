// Sequences and optionals.
#include "compiler/ir/control.h"
#include "compiler/onnx/builtin.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"

// A longer sequence is boxed, so that the graph stays small.
enum { MAX_LISTED_ITEMS = 256 };

static struct value *input_of_kind(struct lowering *op, int index, ingot_kind kind)
{
    if (kind_of(input(op, index)) != kind)
        invalid("expected a %s for input %d", kind == INGOT_KIND_TENSOR ? "tensor" : "sequence", index);
    return input(op, index);
}

static struct value *sequence_of(struct builder *b, ingot_type type, int count, struct value *const *items)
{
    return container_of_items(b, INGOT_KIND_SEQUENCE, type, count, items);
}

static void lower_empty(struct lowering *op)
{
    set_output(op, 0, sequence_of(op->builder, attr_type(op, "dtype", INGOT_FLOAT32), 0, NULL));
}

static void lower_construct(struct lowering *op)
{
    for (int i = 0; i < op->input_count; i++)
        input_of_kind(op, i, INGOT_KIND_TENSOR);
    set_output(op, 0, sequence_of(op->builder, input(op, 0)->type, op->input_count, op->inputs));
}

static void lower_length(struct lowering *op)
{
    struct builder *b = op->builder;
    set_output(op, 0, ir_dim_scalar(b, container_length(b, input_of_kind(op, 0, INGOT_KIND_SEQUENCE))));
}

// A position in the first input, counted from its start. It is the last one if it is left out.
static const struct dim *position_input(struct lowering *op, int index, bool may_be_end)
{
    struct builder *b = op->builder;
    const struct dim *zero = ir_dim(b, 0);
    const struct dim *length = container_length(b, input_of_kind(op, 0, INGOT_KIND_SEQUENCE));
    const struct dim *last = dim_plus(length, may_be_end ? 0 : -1);
    const struct dim *given =
        optional_input(op, index) ? dim_of(op, input_of_kind(op, index, INGOT_KIND_TENSOR)) : last;
    const struct dim *near = dim_max(dim_min(given, ir_dim(b, MAX_ELEMENTS)), ir_dim(b, -MAX_ELEMENTS));
    const struct dim *position = dim_add(near, dim_mul(dim_less(near, zero), length));
    ir_require(b, dim_mul(dim_less_equal(zero, position), dim_less_equal(position, last)),
               "position {} is out of range for a sequence of {} items", given, length);
    return given == last ? dim_max(last, zero) : dim_max(dim_min(position, last), zero);
}

static void lower_at(struct lowering *op)
{
    input(op, 1);
    set_output(op, 0, container_item(op, op->builder, input(op, 0), position_input(op, 1, false)));
}

// Puts `item` in at the position, or, if that is NULL, takes out the item that is there.
static struct value *edit(struct builder *b, struct value *x, const struct dim *position, struct value *item)
{
    const struct container *old = x->container;
    if (!old->boxes && dim_is_constant(position) && old->count < MAX_LISTED_ITEMS) {
        LIST(struct value *) items = {0};
        for (int i = 0; i <= old->count; i++) {
            if (item && dim_is(position, i))
                LIST_PUSH(b->module->arena, &items, item);
            if (i < old->count && (item || !dim_is(position, i)))
                LIST_PUSH(b->module->arena, &items, old->items[i]);
        }
        return sequence_of(b, old->form.type, items.count, items.items);
    }
    struct value *boxes = as_tensor(b, x);
    struct value *added = sequence_of(b, old->form.type, item != NULL, &item);
    struct item_form form = old->form;
    form_merge(&form, &added->container->form);
    const struct dim *rest = dim_plus(position, !item);
    struct value *parts[] = {first_along(b, boxes, 0, position), as_tensor(b, added),
                             slice_from(b, boxes, 0, rest, dim_sub(container_length(b, x), rest))};
    return container_of_boxes(b, INGOT_KIND_SEQUENCE, form, ir_concat(b, parts, COUNT_OF(parts), 0));
}

static void lower_insert(struct lowering *op)
{
    struct value *item = input_of_kind(op, 1, INGOT_KIND_TENSOR);
    set_output(op, 0, edit(op->builder, input(op, 0), position_input(op, 2, true), item));
}

static void lower_erase(struct lowering *op)
{
    set_output(op, 0, edit(op->builder, input(op, 0), position_input(op, 1, false), NULL));
}

static struct value *split_into_items(struct builder *b, struct value *x, int axis, struct dims lengths,
                                      bool drop)
{
    struct value **items = split_into(b, x, axis, lengths, "the lengths add up to {}, not to {}");
    for (int i = 0; drop && i < lengths.count; i++)
        items[i] = ir_squeeze(b, items[i], 1U << axis);
    return sequence_of(b, x->type, lengths.count, items);
}

static struct value *split_into_boxes(struct builder *b, struct value *x, int axis, struct value *lengths,
                                      bool drop)
{
    struct item_form form = form_of(x);
    form.rank -= drop;
    form.sizes[axis] = -1;
    for (int i = axis; i < MAX_RANK && drop; i++)
        form.sizes[i] = i < form.rank ? form.sizes[i + 1] : -1;
    lengths = ir_cast(b, lengths, INGOT_INT64);
    struct builtin_request call = {&split_kernel,
                                   {x, lengths},
                                   {INGOT_INT64},
                                   {lengths->shape},
                                   .dims = {ir_dim(b, axis), ir_dim(b, drop)}};
    return container_of_boxes(b, INGOT_KIND_SEQUENCE, form, call_builtin(b, &call)[0]);
}

// Chunks of one length, but for a shorter last one.
static struct value *chunk_lengths(struct builder *b, const struct dim *size, const struct dim *chunk)
{
    ir_require(b, dim_less(ir_dim(b, 0), chunk), "cannot split into chunks of {}", chunk, NULL);
    chunk = dim_max(dim_min(chunk, ir_dim(b, MAX_ELEMENTS)), ir_dim(b, 1));
    struct value *step = ir_dim_scalar(b, chunk);
    struct value *starts = ir_mul(b, ir_iota(b, dim_div(dim_add(size, dim_plus(chunk, -1)), chunk)), step);
    return ir_min(b, step, ir_sub(b, ir_dim_scalar(b, size), starts));
}

static void lower_split(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input(op, 0);
    int axis = axis_index(attr_int(op, "axis", 0), x->shape.rank);
    struct value *lengths = optional_input(op, 1) ? input_of_rank(op, 1, 0, 1) : NULL;
    bool drop = !lengths && !attr_int(op, "keepdims", 1);
    if (!lengths || lengths->shape.rank == 0)
        lengths = chunk_lengths(b, x->shape.dims[axis], lengths ? dim_of(op, lengths) : ir_dim(b, 1));
    int64_t count = shape_fixed_count(&lengths->shape);
    if (count >= 0 && count <= MAX_LISTED_ITEMS && ir_contents(b, lengths))
        set_output(op, 0, split_into_items(b, x, axis, dims_of(op, lengths), drop));
    else
        set_output(op, 0, split_into_boxes(b, x, axis, lengths, drop));
}

static void lower_concat(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = input_of_kind(op, 0, INGOT_KIND_SEQUENCE);
    const struct container *sequence = x->container;
    int64_t axis = attr_required_int(op, "axis");
    bool new_axis = attr_int(op, "new_axis", 0);
    ir_require(b, dim_less(ir_dim(b, 0), container_length(b, x)), "cannot join an empty sequence", NULL,
               NULL);
    if (sequence->boxes) {
        set_output(op, 0, join_boxes(op, b, sequence->boxes, &sequence->form, axis, new_axis));
        return;
    }
    int joined = axis_index(axis, sequence->items[0]->shape.rank + new_axis);
    struct value **parts = NEW_ARRAY(op->arena, struct value *, sequence->count);
    for (int i = 0; i < sequence->count; i++)
        parts[i] = ir_unsqueeze(b, sequence->items[i], (unsigned)new_axis << joined);
    set_output(op, 0, ir_concat(b, parts, sequence->count, joined));
}

// ---- SequenceMap ----

struct mapping {
    struct lowering *op;
    const struct onnx_graph *body;
    struct value **results; // of the last call
};

static void map_once(struct mapping *mapping, struct builder *b, const struct dim *position)
{
    struct lowering *op = mapping->op;
    struct value **inputs = NEW_ARRAY(op->arena, struct value *, op->input_count);
    for (int i = 0; i < op->input_count; i++) {
        inputs[i] = b == op->builder ? input(op, i) : capture_value(op->builder, b, input(op, i), true);
        if (inputs[i]->container)
            inputs[i] = container_item(op, b, inputs[i], position);
    }
    mapping->results = nested_lower(op, mapping->body, b, inputs, op->wanted);
    for (int i = 0; i < op->output_count; i++)
        if (op->wanted[i] && mapping->results[i]->container)
            invalid("expected a tensor for output %d of the body", i);
}

static void map_in_line(struct mapping *mapping, int count)
{
    struct lowering *op = mapping->op;
    struct value **items = NEW_ARRAY(op->arena, struct value *, (size_t)count * (size_t)op->output_count);
    for (int position = 0; position < count; position++) {
        map_once(mapping, op->builder, ir_dim(op->builder, position));
        for (int i = 0; i < op->output_count; i++)
            items[(size_t)i * (size_t)count + (size_t)position] = mapping->results[i];
    }
    for (int i = 0; i < op->output_count; i++, items += count) {
        if (!op->wanted[i])
            continue;
        ingot_type type = count ? items[0]->type : mapping->body->outputs.items[i].type.element;
        set_output(op, i, sequence_of(op->builder, known_type(type), count, items));
    }
}

static void map_body(struct iteration *iteration, void *argument)
{
    struct mapping *mapping = argument;
    struct builder *b = iteration->builder;
    map_once(mapping, b, dim_min(ir_bind(b, iteration->number, 0)[0], ir_dim(b, MAX_ELEMENTS)));
    for (int i = 0, count = 0; i < mapping->op->output_count; i++) {
        struct value **result = &mapping->results[i];
        if (*result)
            iteration->results[count++] =
                ir_squeeze(b, as_tensor(b, sequence_of(b, (*result)->type, 1, result)), 1);
    }
}

static void lower_map(struct lowering *op)
{
    struct builder *b = op->builder;
    struct mapping mapping = {.op = op, .body = attr_graph(op, "body")};
    if (mapping.body->inputs.count != op->input_count || mapping.body->outputs.count != op->output_count)
        invalid("the node has %d inputs and %d outputs, but its body has %d and %d", op->input_count,
                op->output_count, mapping.body->inputs.count, mapping.body->outputs.count);
    const struct dim *length = container_length(b, input_of_kind(op, 0, INGOT_KIND_SEQUENCE));
    for (int i = 1; i < op->input_count; i++)
        if (input(op, i)->container)
            length =
                ir_require_equal(b, length, container_length(b, input_of_kind(op, i, INGOT_KIND_SEQUENCE)),
                                 "cannot map over sequences of {} and {} items");
    if (dim_is_constant(length) && dim_value(length) <= MAX_LISTED_ITEMS) {
        map_in_line(&mapping, (int)dim_value(length));
        return;
    }
    struct loop_spec spec = {.trip_count = ir_dim_scalar(b, length), .body = map_body, .argument = &mapping};
    for (int i = 0; i < op->output_count; i++)
        spec.scan_count += op->wanted[i];
    struct value *const *boxes = ir_loop(b, &spec);
    for (int i = 0; i < op->output_count; i++)
        if (op->wanted[i])
            set_output(op, i,
                       container_of_boxes(b, INGOT_KIND_SEQUENCE, form_of(mapping.results[i]), *boxes++));
}

// ---- Optionals. Since opset 18 a tensor or a sequence counts as one that is there. ----

static void lower_optional(struct lowering *op)
{
    struct value *x = optional_input(op, 0);
    const struct onnx_attribute *declared = attr_of_kind(op, "type", ATTRIBUTE_TYPE, false);
    const struct onnx_type *tensor = NULL;
    ingot_kind kind = x ? kind_of(x) : INGOT_KIND_TENSOR;
    if (!x && (!declared || !declared_kind(&declared->types.items[0], &kind, &tensor)))
        invalid("expected an input, or a tensor or sequence type in attribute 'type'");
    if (kind & INGOT_KIND_OPTIONAL)
        invalid("an optional cannot hold another");
    ingot_type type = x ? form_of(x).type : known_type(tensor->element);
    set_output(op, 0,
               container_of_items(op->builder, kind | INGOT_KIND_OPTIONAL, type, x != NULL, op->inputs));
}

static void lower_has_element(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *x = optional_input(op, 0);
    const struct dim *count =
        x && kind_of(x) & INGOT_KIND_OPTIONAL ? container_length(b, x) : ir_dim(b, x != NULL);
    const struct dim *present = dim_less(ir_dim(b, 0), count);
    set_output(op, 0, ir_dims(b, INGOT_BOOL, &(struct shape){0}, &present));
}

static void lower_get_element(struct lowering *op)
{
    struct value *x = input(op, 0);
    set_output(op, 0, kind_of(x) & INGOT_KIND_OPTIONAL ? optional_item(op, x) : x);
}

static const struct operator_row operators[] = {
    {STANDARD, "ConcatFromSequence", 11, NEWEST, lower_concat, 0},
    {STANDARD, "Optional", 15, NEWEST, lower_optional, 0},
    {STANDARD, "OptionalGetElement", 15, NEWEST, lower_get_element, 0},
    {STANDARD, "OptionalHasElement", 15, NEWEST, lower_has_element, 0},
    {STANDARD, "SequenceAt", 11, NEWEST, lower_at, 0},
    {STANDARD, "SequenceConstruct", 11, NEWEST, lower_construct, 0},
    {STANDARD, "SequenceEmpty", 11, NEWEST, lower_empty, 0},
    {STANDARD, "SequenceErase", 11, NEWEST, lower_erase, 0},
    {STANDARD, "SequenceInsert", 11, NEWEST, lower_insert, 0},
    {STANDARD, "SequenceLength", 11, NEWEST, lower_length, 0},
    {STANDARD, "SequenceMap", 17, NEWEST, lower_map, 0},
    {STANDARD, "SplitToSequence", 11, NEWEST, lower_split, 0},
};
FAMILY(sequence, operators);
