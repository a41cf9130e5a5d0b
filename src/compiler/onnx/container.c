// Makes containers, and moves their items into and out of boxes.
#include "compiler/onnx/container.h"

#include <string.h>

#include "compiler/ir/node.h"
#include "compiler/onnx/builtin.h"

struct item_form form_of_rank(ingot_type type, int rank)
{
    struct item_form form = {.type = type, .rank = rank};
    for (int axis = 0; axis < MAX_RANK; axis++)
        form.sizes[axis] = -1;
    return form;
}

struct item_form form_of(const struct value *x)
{
    if (x->container)
        return x->container->form;
    struct item_form form = form_of_rank(x->type, x->shape.rank);
    for (int axis = 0; axis < form.rank; axis++)
        if (dim_is_constant(dim_resolve(x->shape.dims[axis])))
            form.sizes[axis] = dim_value(dim_resolve(x->shape.dims[axis]));
    return form;
}

bool form_merge(struct item_form *form, const struct item_form *other)
{
    if (form->type != other->type)
        invalid("a sequence or optional of %s cannot also hold %s", type_name(form->type),
                type_name(other->type));
    struct item_form old = *form;
    form->rank = common_rank(old.rank, other->rank);
    form->undeclared = old.undeclared ? old.undeclared : other->undeclared;
    for (int axis = 0; axis < MAX_RANK && other->rank != NO_ITEMS; axis++)
        form->sizes[axis] =
            old.rank == NO_ITEMS || old.sizes[axis] == other->sizes[axis] ? other->sizes[axis] : -1;
    return form->rank != old.rank || form->undeclared != old.undeclared ||
           memcmp(form->sizes, old.sizes, sizeof old.sizes) != 0;
}

static struct value *wrap(struct builder *b, struct container container)
{
    struct value *value = value_create(b->module, INGOT_UNDEFINED, NULL);
    value->container = arena_copy(b->module->arena, &container, sizeof container);
    return value;
}

struct value *container_of_items(struct builder *b, ingot_kind kind, ingot_type type, int count,
                                 struct value *const *items)
{
    struct container container = {kind, form_of_rank(type, NO_ITEMS), NULL, count, items};
    for (int i = 0; i < count; i++) {
        struct item_form form = form_of(items[i]);
        form_merge(&container.form, &form);
    }
    return wrap(b, container);
}

struct value *container_of_boxes(struct builder *b, ingot_kind kind, struct item_form form,
                                 struct value *boxes)
{
    return wrap(b, (struct container){.kind = kind, .form = form, .boxes = boxes});
}

const struct dim *container_length(struct builder *b, const struct value *x)
{
    return x->container->boxes ? x->container->boxes->shape.dims[0] : ir_dim(b, x->container->count);
}

struct value *as_tensor(struct builder *b, struct value *x)
{
    const struct container *container = x->container;
    if (!container || container->boxes)
        return container ? container->boxes : x;
    if (container->count == 0)
        return ir_iota(b, ir_dim(b, 0));
    struct value **tensors = NEW_ARRAY(b->module->arena, struct value *, container->count);
    for (int i = 0; i < container->count; i++)
        tensors[i] = as_tensor(b, container->items[i]);
    struct builtin_request call = {&box_kernel,         {NULL},
                                   {INGOT_INT64},       {{1, {container_length(b, x)}}},
                                   .variadic = tensors, container->count};
    return call_builtin(b, &call)[0];
}

static int item_rank(struct lowering *op, const struct item_form *form)
{
    if (form->undeclared)
        static_size(op, form->undeclared, "the rank of its items");
    if (form->rank == MIXED_RANKS)
        unsupported(op, "it reads items of differing ranks from a sequence that exists only during the run");
    if (form->rank == NO_ITEMS)
        invalid("it needs an item, but there is none");
    return form->rank;
}

struct value *join_boxes(struct lowering *op, struct builder *b, struct value *boxes,
                         const struct item_form *form, int64_t axis, bool new_axis)
{
    int rank = item_rank(op, form) + new_axis;
    int joined = axis_index(axis, rank);
    struct builtin_request call = {
        .kernel = &joined_shape_kernel, {boxes}, {INGOT_INT64}, {{1, {ir_dim(b, rank)}}}};
    call.dims[0] = ir_dim(b, joined);
    call.dims[1] = ir_dim(b, new_axis);
    // This also checks that the items fit together.
    const struct dim *const *sizes = ir_bind(b, call_builtin(b, &call)[0], 0);
    call.shapes[0].rank = 0;
    for (int i = 0; i < rank; i++) {
        int64_t known = i == joined && new_axis ? 1 : form->sizes[i - (new_axis && i > joined)];
        const struct dim *repeats = i == joined ? boxes->shape.dims[0] : ir_dim(b, 1);
        shape_append(&call.shapes[0],
                     known >= 0 ? dim_times(repeats, known) : dim_min(sizes[i], ir_dim(b, MAX_ELEMENTS)));
    }
    call.kernel = &join_kernel;
    call.types[0] = form->type;
    return call_builtin(b, &call)[0];
}

struct value *container_item(struct lowering *op, struct builder *b, struct value *x,
                             const struct dim *position)
{
    const struct container *container = x->container;
    if (dim_is(container_length(b, x), 0))
        invalid("it needs an item, but there is none");
    if (!container->boxes && dim_is_constant(position))
        return container->items[dim_value(position)];
    struct value *one = ir_slice(b, as_tensor(b, x), 0, position, ir_dim(b, 1), ir_dim(b, 1));
    bool nested = container->kind == INGOT_KIND_OPTIONAL_SEQUENCE;
    struct item_form form = nested ? form_of_rank(INGOT_INT64, 1) : container->form;
    struct value *item = ir_squeeze(b, join_boxes(op, b, one, &form, 0, true), 1);
    return nested ? container_of_boxes(b, INGOT_KIND_SEQUENCE, container->form, item) : item;
}

struct value *optional_item(struct lowering *op, struct value *x)
{
    struct builder *b = op->builder;
    ir_require(b, dim_less(ir_dim(b, 0), container_length(b, x)), "the optional is empty", NULL, NULL);
    return container_item(op, b, x, ir_dim(b, 0));
}

struct value *list_of_maps(struct builder *b, struct value *keys, struct value *values)
{
    struct container pair = {.count = 2, .items = (struct value *[]){keys, values}};
    unsigned kind = INGOT_KIND_SEQUENCE | INGOT_KIND_MAP | INGOT_KIND_LIST_OF_MAPS;
    return container_of_boxes(b, kind | (keys->type == INGOT_STRING ? INGOT_KIND_STRING_KEYS : 0),
                              form_of(values), as_tensor(b, wrap(b, pair)));
}

struct map_parts map_input(struct lowering *op, int index)
{
    struct builder *b = op->builder;
    struct value *map = input(op, index), *parts[2];
    if ((kind_of(map) & (INGOT_KIND_MAP | INGOT_KIND_LIST_OF_MAPS)) != INGOT_KIND_MAP)
        invalid("expected a map for input %d", index);
    for (int i = 0; i < 2; i++) {
        struct item_form form = form_of_rank(i ? form_of(map).type : map_key_type(kind_of(map)), 1);
        parts[i] = join_boxes(op, b, slice_from(b, as_tensor(b, map), 0, ir_dim(b, i), ir_dim(b, 1)), &form,
                              0, false);
    }
    return (struct map_parts){parts[0], with_shape(b, parts[1], &parts[0]->shape, "its values")};
}

static bool takes_maps(const char *name)
{
    return strcmp(name, "Identity") == 0 || strcmp(name, "DictVectorizer") == 0 ||
           strcmp(name, "CastMap") == 0;
}

// The operators that check for themselves.
static bool takes_containers(const char *name)
{
    return strstr(name, "Sequence") == name || strstr(name, "Optional") == name ||
           strcmp(name, "Loop") == 0 || strcmp(name, "Identity") == 0 ||
           strcmp(name, "ConcatFromSequence") == 0 || strcmp(name, "PrepareImages") == 0;
}

void check_containers(const struct lowering *op)
{
    for (int i = 0; i < op->input_count; i++) {
        ingot_kind kind = op->inputs[i] ? kind_of(op->inputs[i]) : INGOT_KIND_TENSOR;
        bool is_map = kind & INGOT_KIND_MAP;
        if (kind != INGOT_KIND_TENSOR && !(is_map ? takes_maps : takes_containers)(op->node->op))
            invalid("expected a tensor for input %d, but found %s", i,
                    is_map ? "a map" : "a sequence or an optional");
    }
}

const char *declared_dim_name(struct arena *arena, const struct onnx_port *port, const struct onnx_dim *dim,
                              int axis)
{
    return *dim->name ? arena_text(arena, dim->name) : arena_format(arena, "%s[%d]", port->name, axis);
}

bool declared_kind(const struct onnx_type *type, ingot_kind *kind, const struct onnx_type **tensor)
{
    bool optional = type->kind == ONNX_OPTIONAL && type->inner;
    type = optional ? type->inner : type;
    bool sequence = type->kind == ONNX_SEQUENCE && type->inner;
    *tensor = sequence ? type->inner : type;
    if (optional)
        *kind = sequence ? INGOT_KIND_OPTIONAL_SEQUENCE : INGOT_KIND_OPTIONAL;
    else
        *kind = sequence ? INGOT_KIND_SEQUENCE : INGOT_KIND_TENSOR;
    const struct onnx_type *map = *tensor;
    if (map->kind == ONNX_MAP && !optional && (map->element == INGOT_INT64 || map->element == INGOT_STRING)) {
        *kind = INGOT_KIND_SEQUENCE | INGOT_KIND_MAP | (sequence ? INGOT_KIND_LIST_OF_MAPS : 0) |
                (map->element == INGOT_STRING ? INGOT_KIND_STRING_KEYS : 0);
        *tensor = map->inner;
    }
    return (*tensor)->kind == ONNX_TENSOR;
}
