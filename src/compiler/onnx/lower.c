// The model's graph as a whole: its inputs and outputs, under the caller's options.
#include "compiler/onnx/lower.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"
#include "kernels/fused/elements.h"

enum { NAMES_SHOWN = 20 };

struct entry {
    const struct lower_options *options;
    struct translation *translation;
    struct scope *scope;
    struct builder *builder;
    struct arena *arena;
    struct map named_dims; // name -> dim
};

// ---- Options ----

static void require_known(struct arena *arena, const char *kind, const char *name, const onnx_names *known)
{
    for (int i = 0; i < known->count; i++)
        if (strcmp(known->items[i], name) == 0)
            return;
    struct text list = {.arena = arena};
    for (int i = 0; i < known->count && i < NAMES_SHOWN; i++)
        text_add(&list, "%s'%s'", i ? ", " : "", known->items[i]);
    if (known->count > NAMES_SHOWN)
        text_add(&list, " and %d more", known->count - NAMES_SHOWN);
    throw_error(INGOT_CODE_UNKNOWN_NAME, "the model has no %s named '%s'; it has %s", kind, name,
                known->count ? text_string(&list) : "none");
}

const char *input_dim_name(struct arena *arena, const struct onnx_port *port, int axis)
{
    const char *name = port->type.dims.items[axis].name;
    // Some exporters write "?" for every dim that they cannot name.
    return name[0] && strcmp(name, "?") != 0 ? name : arena_format(arena, "%s[%d]", port->name, axis);
}

static void check_dim_options(struct entry *entry)
{
    const struct onnx_graph *graph = entry->scope->graph;
    struct map seen = {0};
    onnx_names known = {0};
    for (int i = 0; i < graph->inputs.count && entry->options->dim_count; i++) {
        const struct onnx_port *port = &graph->inputs.items[i];
        for (int axis = 0; axis < port->type.dims.count; axis++) {
            const char *name = input_dim_name(entry->arena, port, axis);
            if (port->type.dims.items[axis].size >= 0 || map_get_name(&seen, name))
                continue;
            map_put_name(entry->arena, &seen, name, name);
            LIST_PUSH(entry->arena, &known, name);
        }
    }
    for (size_t i = 0; i < entry->options->dim_count; i++) {
        const ingot_dim_size *dim = &entry->options->dims[i];
        if (!entry->options->ignore_unknown_dims)
            require_known(entry->arena, "symbolic input dim", dim->name, &known);
        if (dim->size < 0 || dim->size > MAX_ELEMENTS)
            throw_error(INGOT_BAD_ARGUMENT, "dim '%s' cannot have the size %" PRId64, dim->name, dim->size);
        map_put_name(entry->arena, &entry->named_dims, dim->name, ir_dim(entry->builder, dim->size));
    }
}

static void check_input_options(struct entry *entry)
{
    const struct lower_options *options = entry->options;
    onnx_names known = {0};
    for (int i = 0; i < entry->scope->graph->inputs.count; i++)
        LIST_PUSH(entry->arena, &known, entry->scope->graph->inputs.items[i].name);
    for (size_t i = 0; i < options->constant_count; i++)
        require_known(entry->arena, "input", options->constants[i].name, &known);
    for (size_t i = 0; i < options->feed_count; i++)
        require_known(entry->arena, "input", options->feeds[i].name, &known);
}

static const ingot_tensor *find_tensor(const ingot_named_tensor *tensors, size_t count, const char *name)
{
    for (size_t i = count; i-- > 0;)
        if (strcmp(tensors[i].name, name) == 0)
            return &tensors[i].tensor;
    return NULL;
}

struct feed {
    const ingot_tensor *tensor; // or NULL
    unsigned fixed_axes;
};

static struct feed find_feed(const struct lower_options *options, const char *name)
{
    for (size_t i = options->feed_count; i-- > 0;)
        if (strcmp(options->feeds[i].name, name) == 0)
            return (struct feed){&options->feeds[i].tensor,
                                 options->fixed_axes ? options->fixed_axes[i] : ~0U};
    return (struct feed){0};
}

// ---- Inputs ----

static struct shape declared_shape(struct entry *entry, const struct onnx_port *port)
{
    struct shape shape = {0};
    int64_t room = MAX_ELEMENTS;
    for (int axis = 0; axis < port->type.dims.count; axis++) {
        int64_t size = port->type.dims.items[axis].size;
        if (size > room)
            throw_error(INGOT_LIMIT,
                        "input '%s' has the size %" PRId64 ", which takes it over the limit of %" PRId64
                        " elements",
                        port->name, size, MAX_ELEMENTS);
        room /= max_int(size, 1);
        if (size >= 0) {
            shape_append(&shape, ir_dim(entry->builder, size));
            continue;
        }
        const char *name = input_dim_name(entry->arena, port, axis);
        const struct dim *dim = map_get_name(&entry->named_dims, name);
        if (!dim) {
            dim = dim_symbol(&entry->builder->module->dims, name, 0, MAX_ELEMENTS, false);
            if (!entry->options->separate_dims)
                map_put_name(entry->arena, &entry->named_dims, name, dim);
        }
        shape_append(&shape, dim);
    }
    return shape;
}

static bool fits(const struct shape *declared, int rank, const int64_t *sizes)
{
    bool fitting = declared->rank == rank;
    for (int axis = 0; axis < rank && fitting; axis++)
        fitting = !dim_is_constant(declared->dims[axis]) || dim_is(declared->dims[axis], sizes[axis]);
    return fitting;
}

static _Noreturn void refuse_shape(struct entry *entry, ingot_status status, const char *name,
                                   const struct shape *declared, const ingot_tensor *given)
{
    char text[SHAPE_TEXT_BYTES];
    throw_error(status, "expected the shape %s for input '%s', but found %s",
                shape_text(entry->builder->module, declared), name,
                format_sizes(text, given->rank, given->shape));
}

static int64_t count_given(const char *name, const ingot_tensor *given)
{
    int64_t count = 0;
    if (given->rank < 0 || given->rank > MAX_RANK || !count_elements(given->rank, given->shape, &count))
        throw_error(INGOT_BAD_ARGUMENT, "the value for input '%s' has an impossible shape", name);
    return count;
}

// Spreads a scalar or a list over the declared shape. The last symbolic dim takes what the fixed ones leave.
static void spread(const struct shape *declared, int64_t count, int64_t *sizes)
{
    int open = -1;
    for (int axis = 0; axis < declared->rank; axis++) {
        bool fixed = dim_is_constant(declared->dims[axis]);
        sizes[axis] = fixed ? dim_value(declared->dims[axis]) : 1;
        count /= max_int(sizes[axis], 1);
        open = fixed ? open : axis;
    }
    if (open >= 0)
        sizes[open] = count;
}

static bool is_number(ingot_type type)
{
    return type_is_float(type) || type_is_integer(type) || type == INGOT_BOOL;
}

static const void *converted(struct arena *arena, const struct onnx_port *port, const ingot_tensor *given,
                             int64_t count)
{
    ingot_type type = port->type.element;
    if (given->type == type && (count > 0 || type == INGOT_STRING))
        return given->data;
    if (!is_number(given->type) || !is_number(type))
        throw_error(INGOT_BAD_ARGUMENT, "expected %s for input '%s', but found %s", type_name(type),
                    port->name, type_name(given->type));
    void *data = arena_alloc(arena, (size_t)count, type_size(type));
    for (int64_t i = 0; i < count; i++) {
        double number = element_as_double(given->type, given->data, i);
        if (type_is_float(given->type) || type_is_float(type))
            element_from_double(type, data, i, number);
        else
            element_from_int(type, data, i, element_as_int(given->type, given->data, i));
        if (!type_is_float(type) && element_as_double(type, data, i) != number)
            throw_error(INGOT_BAD_ARGUMENT, "input '%s' is %s, which cannot hold %.17g", port->name,
                        type_name(type), number);
    }
    return data;
}

static struct value *fixed_input(struct entry *entry, const struct onnx_port *port, const ingot_tensor *given)
{
    int64_t count = count_given(port->name, given);
    budget_widen(&entry->builder->module->budget, count * (int64_t)type_size(given->type), 0);
    const void *data = converted(entry->arena, port, given, count);
    struct shape declared = declared_shape(entry, port);
    if (!port->type.has_shape || fits(&declared, given->rank, given->shape))
        return ir_constant(entry->builder, port->type.element, given->rank, given->shape, data);
    int64_t sizes[MAX_RANK];
    int64_t spread_count = 0;
    spread(&declared, count, sizes);
    if (given->rank > 1 || !count_elements(declared.rank, sizes, &spread_count) || spread_count != count)
        refuse_shape(entry, INGOT_BAD_ARGUMENT, port->name, &declared, given);
    return ir_constant(entry->builder, port->type.element, declared.rank, sizes, data);
}

// NULL if its rank is not known.
static struct value *fed_input(struct entry *entry, const struct onnx_port *port)
{
    struct feed feed = find_feed(entry->options, port->name);
    const ingot_tensor *given = feed.tensor;
    struct shape shape = declared_shape(entry, port);
    if (!given && !port->type.has_shape) {
        LIST_PUSH(entry->arena, &entry->translation->result.needs,
                  {port->name, false, 0, port->name, "the input declares no rank"});
        return NULL;
    }
    if (given) {
        count_given(port->name, given);
        if (port->type.has_shape && !fits(&shape, given->rank, given->shape))
            refuse_shape(entry, INGOT_BAD_INPUT, port->name, &shape, given);
        shape.rank = given->rank;
    }
    for (int axis = 0; given && axis < given->rank; axis++) {
        if (feed.fixed_axes >> axis & 1)
            shape.dims[axis] = ir_dim(entry->builder, given->shape[axis]);
        else if (!port->type.has_shape)
            shape.dims[axis] =
                dim_symbol(&entry->builder->module->dims,
                           arena_format(entry->arena, "%s[%d]", port->name, axis), 0, MAX_ELEMENTS, false);
        note_fed_size(entry->translation, shape.dims[axis], given->shape[axis]);
    }
    return ir_input(entry->builder, port->name, port->type.element, &shape);
}

// A list of images stands in for a tensor, whose dims it keeps. Its length is that tensor's batch.
static const struct dim *container_length_of(struct entry *entry, const struct onnx_port *port)
{
    const struct dim *batch = port->type.dims.count == 4 ? declared_shape(entry, port).dims[0] : NULL;
    if (batch && !dim_is_constant(batch))
        return batch;
    return dim_symbol(&entry->builder->module->dims, arena_format(entry->arena, "len(%s)", port->name), 0,
                      MAX_ELEMENTS, false);
}

// Of its items' declared shape only the rank is relied on, and that only by what reads an item.
static struct value *container_input(struct entry *entry, const struct onnx_port *port, ingot_kind kind,
                                     const struct onnx_type *tensor)
{
    struct builder *b = entry->builder;
    const char *name = port->name;
    struct feed feed = find_feed(entry->options, name);
    const ingot_tensor *given = feed.fixed_axes ? feed.tensor : NULL;
    if (find_tensor(entry->options->constants, entry->options->constant_count, name))
        throw_error(INGOT_BAD_ARGUMENT, "input '%s' is not a tensor, so it cannot be a constant", name);
    if (tensor->dims.count > MAX_RANK)
        throw_error(INGOT_LIMIT, "input '%s' has more than %d axes", name, MAX_RANK);
    const struct dim *length = kind & INGOT_KIND_MAP ? ir_dim(b, 2) : container_length_of(entry, port);
    struct item_form form = form_of_rank(tensor->element, tensor->has_shape ? tensor->dims.count : NO_ITEMS);
    form.rank = given ? given->rank : form.rank;
    form.undeclared = given || tensor->has_shape ? NULL : length;
    struct value *boxes = ir_input(b, name, INGOT_INT64, &(struct shape){1, {length}});
    b->graph->inputs.items[b->graph->inputs.count - 1].kind = kind;
    if (given && given->rank == NO_ITEMS && kind == INGOT_KIND_SEQUENCE)
        return container_of_items(b, kind, tensor->element, 0, NULL);
    return container_of_boxes(b, kind, form, boxes);
}

// NULL if Ingot can take such an input. `type` is that of the tensors in it.
static const char *why_unsupported(struct arena *arena, const struct onnx_port *port,
                                   const struct onnx_type *type)
{
    static const char *const kinds[] = {[ONNX_SEQUENCE] = "nested sequence",
                                        [ONNX_OPTIONAL] = "nested optional",
                                        [ONNX_MAP] = "optional, nested or oddly keyed map",
                                        [ONNX_SPARSE] = "sparse",
                                        [ONNX_OPAQUE] = "opaque"};
    if (type->kind == ONNX_UNTYPED || (type->kind == ONNX_TENSOR && type->element == INGOT_UNDEFINED))
        invalid("input '%s' declares no type", port->name);
    if (type->kind != ONNX_TENSOR)
        return arena_format(arena, "%s inputs are not implemented", kinds[type->kind]);
    if (type_size(type->element) == 0)
        return arena_format(arena, "element type number %d is not implemented", (int)type->element);
    if (!is_number(type->element) && type->element != INGOT_STRING)
        return arena_format(arena, "%s tensors are not implemented", type_name(type->element));
    return NULL;
}

static void bind_input(struct entry *entry, const struct onnx_port *port, bool has_default)
{
    const struct lower_options *options = entry->options;
    const ingot_tensor *constant = find_tensor(options->constants, options->constant_count, port->name);
    if (has_default && !constant && !find_feed(options, port->name).tensor)
        return;
    struct value *value = NULL;
    ingot_kind kind;
    const struct onnx_type *tensor;
    declared_kind(&port->type, &kind, &tensor);
    const char *why = kind & INGOT_KIND_LIST_OF_MAPS ? "inputs that are sequences of maps are not implemented"
                                                     : why_unsupported(entry->arena, port, tensor);
    if (why)
        LIST_PUSH(entry->arena, &entry->translation->result.unsupported,
                  {"input", STANDARD, port->name, why, onnx_opset_version(entry->scope->opsets, STANDARD)});
    else if (kind != INGOT_KIND_TENSOR)
        value = container_input(entry, port, kind, tensor);
    else
        value = constant ? fixed_input(entry, port, constant) : fed_input(entry, port);
    if (value) {
        value->name = port->name;
        scope_bind(entry->scope, port->name, value);
    } else {
        scope_block(entry->scope, port->name);
    }
}

struct map inputs_with_defaults(struct arena *arena, const struct onnx_graph *graph)
{
    struct map inputs = {0}, defaults = {0};
    for (int i = 0; i < graph->inputs.count; i++)
        map_put_name(arena, &inputs, graph->inputs.items[i].name, graph);
    for (int i = 0; i < graph->initializers.count; i++)
        if (map_get_name(&inputs, graph->initializers.items[i].name))
            map_put_name(arena, &defaults, graph->initializers.items[i].name, graph);
    return defaults;
}

static void bind_inputs(struct entry *entry)
{
    const struct onnx_graph *graph = entry->scope->graph;
    struct map defaults = inputs_with_defaults(entry->arena, graph);
    struct map seen = {0};
    for (int i = 0; i < graph->inputs.count; i++) {
        const struct onnx_port *port = &graph->inputs.items[i];
        if (map_get_name(&seen, port->name))
            invalid("the graph has two inputs named '%s'", port->name);
        map_put_name(entry->arena, &seen, port->name, port);
        bind_input(entry, port, map_get_name(&defaults, port->name) != NULL);
    }
}

// ---- Outputs ----

static onnx_names output_names(struct entry *entry)
{
    const struct onnx_graph *graph = entry->scope->graph;
    onnx_names names = {0};
    for (int i = 0; i < graph->outputs.count; i++)
        LIST_PUSH(entry->arena, &names, graph->outputs.items[i].name);
    if (entry->options->output_count == 0)
        return names;

    struct map listed = {0};
    for (int i = 0; i < names.count; i++)
        map_put_name(entry->arena, &listed, names.items[i], names.items[i]);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.items[i].outputs.count; j++) {
            const char *name = graph->nodes.items[i].outputs.items[j];
            if (*name && !map_get_name(&listed, name))
                LIST_PUSH(entry->arena, &names, name);
        }
    onnx_names chosen = {0};
    for (size_t i = 0; i < entry->options->output_count; i++) {
        const char *name = entry->options->outputs[i];
        if (!scope_defines(entry->scope, name))
            require_known(entry->arena, "tensor", name, &names);
        LIST_PUSH(entry->arena, &chosen, arena_text(entry->arena, name));
    }
    return chosen;
}

struct lowered lower_model(struct module *module, const struct onnx_model *model,
                           const struct lower_options *options)
{
    struct translation translation = {
        .module = module, .model = model, .scope_arena = child_arena(module->arena)};
    budget_watch(&module->budget, translation.scope_arena);
    struct builder builder = {.module = module, .graph = graph_create(module)};
    budget_widen(&module->budget, model->file_bytes, 0);
    index_functions(&translation);
    limit_expansion(&translation);
    struct entry entry = {.options = options,
                          .translation = &translation,
                          .scope = scope_open_model(&translation, &builder),
                          .builder = &builder,
                          .arena = module->arena};
    check_dim_options(&entry);
    check_input_options(&entry);
    bind_inputs(&entry);

    onnx_names names = output_names(&entry);
    if (names.count == 0)
        invalid("the graph has no outputs");
    struct value **values = scope_lower(entry.scope, names.items, names.count);
    trace_needs(&translation, builder.graph);
    arena_free(translation.scope_arena);
    if (!values || translation.result.unsupported.count || translation.result.needs.count)
        return translation.result;
    for (int i = 0; i < names.count; i++) {
        if (!values[i])
            invalid("output %d of the graph has no name", i);
        ir_output(&builder, names.items[i], as_tensor(&builder, values[i]));
        builder.graph->outputs.items[i].kind = kind_of(values[i]);
        builder.graph->outputs.items[i].item_type = form_of(values[i]).type;
    }
    graph_settle_dims(builder.graph);
    translation.result.graph = builder.graph;
    return translation.result;
}
