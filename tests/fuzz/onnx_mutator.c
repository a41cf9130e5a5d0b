// Mutates ONNX files field by field, because a change to raw bytes seldom gets past the reader.
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "compiler/onnx/operators.h"
#include "fuzz/message_tree.h"
#include "fuzz/target.h"
#include "kernels/fused/elements.h"

enum { MOST_EDITS = 3, ROOM_TO_GROW = 8 };

struct mutation {
    struct arena arena;
    struct bytes input, other, output; // `other` is what a crossover takes from
    uint64_t seed, draws;
    struct branch *model;
};

// ---- Chance ----

static int draw(struct mutation *m, int choices)
{
    return choices > 1 ? (int)(random_bits(m->seed, m->draws++) % (uint64_t)choices) : 0;
}

static int64_t draw_integer(struct mutation *m, int64_t old)
{
    static const int powers[] = {4, 6, 8, 12, 16, 24, 30, 31, 32, 33, 45, 46, 62, 63, 63};
    if (draw(m, 2))
        return draw(m, 10) - 3;
    if (draw(m, 3) == 0)
        return (int64_t)((uint64_t)old + (uint64_t)draw(m, 5) - 2);
    uint64_t edge = ((uint64_t)1 << powers[draw(m, COUNT_OF(powers))]) + (uint64_t)draw(m, 3) - 1;
    return (int64_t)(draw(m, 4) ? edge : -edge);
}

static float draw_float(struct mutation *m)
{
    static const float edges[] = {0.5F, 1.5F, 1e-3F, 1e-40F, 1e9F, 1e19F, FLT_MAX, INFINITY, NAN};
    if (draw(m, 3) == 0)
        return (float)draw_integer(m, 0);
    return edges[draw(m, COUNT_OF(edges))] * (draw(m, 4) ? 1.0F : -1.0F);
}

static void draw_element(struct mutation *m, ingot_type type, void *data, int64_t index)
{
    if (type_is_float(type))
        element_from_double(type, data, index, draw_float(m));
    else
        element_from_int(type, data, index, draw_integer(m, element_as_int(type, data, index)));
}

// Throws if there is none, and the bytes are then mutated plainly.
static struct branch *draw_branch(struct mutation *m, const struct branch *root, enum meaning meaning)
{
    branch_list list = tree_list(&m->arena, root);
    int count = 0;
    for (int i = 0; i < list.count; i++)
        if (list.items[i]->meaning == meaning)
            list.items[count++] = list.items[i];
    if (count == 0)
        throw_error(INGOT_BAD_MODEL, "no such field");
    return list.items[draw(m, count)];
}

// Each meaning that the model has is about as likely as another, however many fields have it.
static struct branch *draw_any_branch(struct mutation *m, const struct branch *root)
{
    branch_list list = tree_list(&m->arena, root);
    if (list.count == 0)
        throw_error(INGOT_BAD_MODEL, "no field");
    bool present[OTHER + 1] = {0};
    for (int i = 0; i < list.count; i++)
        present[list.items[i]->meaning] = true;
    int meaning = draw(m, OTHER + 1);
    while (!present[meaning])
        meaning = draw(m, OTHER + 1);
    return draw_branch(m, root, meaning);
}

// ---- Edits ----

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static void add_integer(struct mutation *m, struct branch *message, uint32_t number, int64_t value)
{
    tree_insert(&m->arena, message, NULL,
                &(struct branch){number, WIRE_VARINT, INTEGER, .value = (uint64_t)value});
}

static void add_bytes(struct mutation *m, struct branch *message, uint32_t number, enum meaning meaning,
                      struct bytes bytes)
{
    tree_insert(&m->arena, message, NULL, &(struct branch){number, WIRE_BYTES, meaning, .bytes = bytes});
}

static bool is_number(ingot_type type)
{
    return type_is_float(type) || type_is_integer(type) || type == INGOT_BOOL;
}

static void change_integer(struct mutation *m)
{
    struct branch *branch = draw_branch(m, m->model, INTEGER);
    branch->value = (uint64_t)draw_integer(m, (int64_t)branch->value);
}

static void change_attribute(struct mutation *m)
{
    for (struct branch *part = draw_branch(m, m->model, ATTRIBUTE)->first; part; part = part->next) {
        float real = draw_float(m);
        if (part->type == WIRE_FIXED32 && draw(m, 2))
            memcpy(&part->value, &real, sizeof real);
        if (part->meaning == INTEGER && draw(m, 2))
            part->value = (uint64_t)draw_integer(m, (int64_t)part->value);
    }
}

static void change_element(struct mutation *m)
{
    struct branch *raw = draw_branch(m, m->model, RAW_DATA);
    const struct branch *declared = tree_child(raw->parent, TENSOR_ELEMENT);
    ingot_type type = declared ? (ingot_type)declared->value : INGOT_UNDEFINED;
    if (!is_number(type) || raw->bytes.size < type_size(type))
        return;
    void *data = arena_copy(&m->arena, raw->bytes.data, raw->bytes.size);
    draw_element(m, type, data, draw(m, (int)(raw->bytes.size / type_size(type))));
    raw->bytes.data = data;
}

// Changes every port of one type, so that the operands of a node still agree.
static void change_type(struct mutation *m)
{
    uint64_t old = draw_branch(m, m->model, ELEMENT_TYPE)->value;
    uint64_t type = (uint64_t)draw(m, TYPE_COUNT + 1);
    bool all = draw(m, 2);
    branch_list list = tree_list(&m->arena, m->model);
    for (int i = 0; i < list.count; i++)
        if (list.items[i]->meaning == ELEMENT_TYPE && list.items[i]->value == old && (all || draw(m, 2)))
            list.items[i]->value = type;
}

static void change_dim(struct mutation *m)
{
    static const char *const names[] = {"n", "m", "batch", ""};
    struct branch *dim = draw_branch(m, m->model, DIM);
    dim->first = NULL;
    if (draw(m, 2))
        add_bytes(m, dim, DIM_NAME, OTHER, bytes_of(names[draw(m, COUNT_OF(names))]));
    else
        add_integer(m, dim, DIM_SIZE, draw(m, 2) ? draw(m, 3) : draw_integer(m, 16));
}

static void change_operator(struct mutation *m)
{
    static int count;
    while (operator_at(count))
        count++;
    draw_branch(m, m->model, OPERATOR_NAME)->bytes = bytes_of(operator_at(draw(m, count))->name);
}

static void change_opset(struct mutation *m)
{
    draw_branch(m, m->model, OPSET_VERSION)->value = 1 + (uint64_t)draw(m, NEWEST);
}

static void rewire(struct mutation *m)
{
    struct branch *node = draw_branch(m, m->model, NODE);
    struct bytes name = draw(m, 8) ? draw_branch(m, node->parent, TENSOR_NAME)->bytes : bytes_of("");
    draw_branch(m, node, TENSOR_NAME)->bytes = name;
}

// Makes a node read a new initializer, of a small shape and with values at the edges.
static void feed_constant(struct mutation *m)
{
    static const ingot_type types[] = {INGOT_INT64,   INGOT_INT64, INGOT_INT64, INGOT_FLOAT32,
                                       INGOT_FLOAT32, INGOT_INT32, INGOT_BOOL,  INGOT_UINT8};
    struct branch *node = draw_branch(m, m->model, NODE);
    struct branch *graph = node->parent;
    struct branch *reader = draw_branch(m, node, TENSOR_NAME);
    if (graph->meaning != GRAPH || reader->parent != node)
        return;
    if (reader->number != NODE_INPUT) {
        reader = tree_insert(&m->arena, node, reader, reader);
        reader->number = NODE_INPUT;
    }
    reader->bytes = bytes_of(arena_format(&m->arena, "c%d", draw(m, 1000)));
    struct branch *tensor = tree_insert(&m->arena, graph, NULL,
                                        &(struct branch){GRAPH_INITIALIZER, WIRE_BYTES, .meaning = TENSOR});
    int64_t count = 1;
    for (int rank = draw(m, 3) ? draw(m, 2) : draw(m, 5); rank > 0; rank--) {
        int size = draw(m, 5);
        add_integer(m, tensor, TENSOR_DIMS, size);
        count *= size;
    }
    ingot_type type = types[draw(m, COUNT_OF(types))];
    void *data = arena_alloc(&m->arena, (size_t)count, type_size(type));
    for (int64_t i = 0; i < count; i++)
        draw_element(m, type, data, i);
    add_integer(m, tensor, TENSOR_ELEMENT, type);
    add_bytes(m, tensor, TENSOR_OWN_NAME, TENSOR_NAME, reader->bytes);
    add_bytes(m, tensor, TENSOR_RAW, RAW_DATA, (struct bytes){data, (size_t)count * type_size(type)});
}

static void add_output(struct mutation *m)
{
    struct branch *graph = draw_branch(m, m->model, GRAPH);
    struct bytes name = draw_branch(m, graph, TENSOR_NAME)->bytes;
    struct branch *port =
        tree_insert(&m->arena, graph, NULL, &(struct branch){GRAPH_OUTPUT, WIRE_BYTES, .meaning = PORT});
    add_bytes(m, port, PORT_NAME, TENSOR_NAME, name);
}

static void drop(struct mutation *m)
{
    tree_remove(draw_any_branch(m, m->model));
}

static void duplicate(struct mutation *m)
{
    struct branch *branch = draw_any_branch(m, m->model);
    for (int count = draw(m, 8) ? 1 : draw(m, 2 * MAX_RANK); count > 0; count--)
        tree_insert(&m->arena, branch->parent, branch, branch);
}

static void change_bytes(struct mutation *m)
{
    struct branch *branch = draw_any_branch(m, m->model);
    if (branch->meaning <= LAST_MESSAGE)
        return;
    if (branch->type != WIRE_BYTES) {
        branch->value = (uint64_t)draw_integer(m, (int64_t)branch->value);
        return;
    }
    size_t room = branch->bytes.size + ROOM_TO_GROW;
    uint8_t *data = memcpy(arena_alloc(&m->arena, room, 1), branch->bytes.data, branch->bytes.size);
    branch->bytes = (struct bytes){data, LLVMFuzzerMutate(data, branch->bytes.size, room)};
}

static void edit(void *argument)
{
    // Those that are listed twice are drawn twice as often.
    static void (*const edits[])(struct mutation *) = {
        change_integer, change_integer, change_attribute, change_attribute, change_element,
        change_element, change_dim,     change_dim,       change_type,      change_operator,
        change_opset,   rewire,         feed_constant,    feed_constant,    add_output,
        drop,           duplicate,      change_bytes};
    struct mutation *m = argument;
    edits[draw(m, COUNT_OF(edits))](m);
}

static void mutate(void *argument)
{
    struct mutation *m = argument;
    m->model = tree_read(&m->arena, m->input);
    for (int left = draw(m, 2) ? 1 : 1 + draw(m, MOST_EDITS), tries = 0; left > 0 && tries < 8; tries++) {
        struct error error = {0};
        left -= try_call(edit, m, &error);
        error_clear(&error);
    }
    m->output = tree_write(&m->arena, m->model);
}

// ---- Crossover ----

// Puts a field of the other model into a message of the same kind.
static void splice(struct mutation *m, const struct branch *other)
{
    struct branch *taken = draw(m, 2) ? draw_any_branch(m, other) : draw_branch(m, other, ATTRIBUTE);
    enum meaning kind = taken->parent->meaning;
    struct branch *parent = kind == MODEL ? m->model : draw_branch(m, m->model, kind);
    struct branch *replaced = draw(m, 2) ? tree_child(parent, taken->number) : NULL;
    tree_insert(&m->arena, parent, replaced, taken);
    if (replaced)
        tree_remove(replaced);
}

// Joins the other graph to this one, its first input reading this one's first output, for passes to work on.
static void chain(struct mutation *m, const struct branch *other)
{
    struct branch *graph = tree_child(m->model, MODEL_GRAPH);
    struct branch *added = tree_child(other, MODEL_GRAPH);
    struct branch *output = tree_child(tree_child(graph, GRAPH_OUTPUT), PORT_NAME);
    struct branch *input = tree_child(tree_child(added, GRAPH_INPUT), PORT_NAME);
    if (!output || !input)
        throw_error(INGOT_BAD_MODEL, "nothing to join");
    struct bytes joint = input->bytes;
    tree_remove(input->parent);
    if (draw(m, 4))
        tree_remove(output->parent);

    int suffix = draw(m, 100);
    branch_list list = tree_list(&m->arena, added);
    for (int i = 0; i < list.count; i++) {
        struct bytes *name = &list.items[i]->bytes;
        if (list.items[i]->meaning != TENSOR_NAME || name->size == 0)
            continue;
        if (name->size == joint.size && memcmp(name->data, joint.data, joint.size) == 0)
            *name = output->bytes;
        else
            *name = bytes_of(
                arena_format(&m->arena, "%s_%d", arena_string(&m->arena, name->data, name->size), suffix));
    }
    struct branch *last = NULL;
    for (const struct branch *part = added->first; part; part = part->next)
        last = tree_insert(&m->arena, graph, last, part);
}

static void cross(void *argument)
{
    struct mutation *m = argument;
    m->model = tree_read(&m->arena, m->input);
    (draw(m, 2) ? chain : splice)(m, tree_read(&m->arena, m->other));
    m->output = tree_write(&m->arena, m->model);
}

// ---- What libFuzzer calls ----

// The size of the result, or 0 if there is none that fits.
static size_t apply(void (*change)(void *mutation), struct mutation *m, uint8_t *result, size_t room)
{
    struct error error = {0};
    size_t size = try_call(change, m, &error) && m->output.size <= room ? m->output.size : 0;
    if (size)
        memcpy(result, m->output.data, size);
    error_clear(&error);
    arena_free(&m->arena);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct mutation m = {.input = {data, size}, .seed = seed};
    size_t mutated = draw(&m, 16) ? apply(mutate, &m, data, room) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *result, size_t room, unsigned seed)
{
    struct mutation m = {.input = {first, first_size}, .other = {second, second_size}, .seed = seed};
    return apply(cross, &m, result, room);
}
