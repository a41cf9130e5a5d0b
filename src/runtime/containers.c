// Boxes what callers feed, and unboxes what they get back.
#include "runtime/containers.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/builtin/boxes.h"
#include "kernels/fused/elements.h"
#include "memory/bump.h"
#include "memory/public.h"
#include "runtime/tensor_checks.h"

// A program holds float16 and bfloat16 items as float32.
static ingot_type held_type(ingot_type type)
{
    return type == INGOT_FLOAT16 || type == INGOT_BFLOAT16 ? INGOT_FLOAT32 : type;
}

static void copy_elements(const ingot_tensor *to, const ingot_tensor *from)
{
    int64_t count = element_count(from);
    if (count && to->type == from->type)
        memcpy(to->data, from->data, (size_t)count * type_size(from->type));
    for (int64_t i = 0; i < count && to->type != from->type; i++)
        element_from_double(to->type, to->data, i, element_as_double(from->type, from->data, i));
}

// ---- Inputs ----

static bool check_item(const ingot_port *port, const ingot_tensor *item, struct error *error)
{
    if (item->type != port->type)
        return fail(error, INGOT_CODE_WRONG_TYPE, "input '%s': expected type %s, got %s", port->name,
                    type_name(port->type), type_name(item->type));
    return check_tensor(item, "input", port->name, &(size_t){0}, error) &&
           check_strings(item, port->name, error);
}

static bool check_map(const ingot_port *port, const ingot_tensor *fed, struct error *error)
{
    const ingot_tensor *parts = fed->data;
    if (fed->type != INGOT_SEQUENCE || fed->rank != 1 || !fed->shape || fed->shape[0] != 2 || !parts)
        return fail(error, INGOT_CODE_WRONG_TYPE,
                    "input '%s': expected a %s%s, as a sequence of its keys and its values", port->name,
                    kind_prefix(port->kind), type_name(port->type));
    if (!check_item(&(ingot_port){.name = port->name, .type = map_key_type(port->kind)}, &parts[0], error) ||
        !check_item(port, &parts[1], error))
        return false;
    return (parts[0].rank == 1 && parts[1].rank == 1 && parts[0].shape[0] == parts[1].shape[0]) ||
           fail(error, INGOT_CODE_WRONG_SHAPE,
                "input '%s': a map's keys and values are vectors of one length", port->name);
}

bool check_container(const ingot_port *port, const ingot_tensor *fed, struct error *error)
{
    if (port->kind & INGOT_KIND_MAP)
        return check_map(port, fed, error);
    if (fed->type == INGOT_NONE && port->kind & INGOT_KIND_OPTIONAL)
        return fed->rank == 0 ||
               fail(error, INGOT_BAD_ARGUMENT, "input '%s': INGOT_NONE has rank 0", port->name);
    if (!(port->kind & INGOT_KIND_SEQUENCE))
        return check_item(port, fed, error);
    if (fed->type != INGOT_SEQUENCE)
        return fail(error, INGOT_CODE_WRONG_TYPE, "input '%s': expected a sequence of %s tensors, got %s",
                    port->name, type_name(port->type), type_name(fed->type));
    if (fed->rank != 1 || !fed->shape || fed->shape[0] < 0 || (fed->shape[0] && !fed->data))
        return fail(error, INGOT_BAD_ARGUMENT, "input '%s': a sequence has rank 1, a length and its items",
                    port->name);
    for (int64_t i = 0; i < fed->shape[0]; i++)
        if (!check_item(port, (const ingot_tensor *)fed->data + i, error))
            return fail(error, error->status, "%s (item %" PRId64 ")", error_message(error), i);
    return true;
}

int container_item_rank(const ingot_tensor *fed)
{
    if (fed->type != INGOT_SEQUENCE)
        return fed->type == INGOT_NONE ? NO_ITEMS : fed->rank;
    int rank = NO_ITEMS;
    for (int64_t i = 0; i < fed->shape[0]; i++)
        rank = common_rank(rank, ((const ingot_tensor *)fed->data)[i].rank);
    return rank;
}

static box box_of(struct heap *heap, const ingot_tensor *x, struct error *error);

static box box_of_list(struct heap *heap, const ingot_tensor *items, int64_t count, struct error *error)
{
    box list = box_create(heap, INGOT_INT64, 1, &count, error);
    for (int64_t i = 0; list && i < count; i++) {
        box item = ((box *)list->data)[i] = box_of(heap, &items[i], error);
        list = item ? list : NULL;
    }
    return list;
}

static box box_of(struct heap *heap, const ingot_tensor *x, struct error *error)
{
    if (x->type == INGOT_SEQUENCE)
        return box_of_list(heap, x->data, x->shape[0], error);
    box copy = box_create(heap, held_type(x->type), x->rank, x->shape, error);
    if (copy)
        copy_elements(copy, x);
    return copy;
}

bool container_to_boxes(struct heap *heap, const ingot_port *port, const ingot_tensor *fed,
                        ingot_tensor *boxes, struct error *error)
{
    box list = port->kind & INGOT_KIND_OPTIONAL ? box_of_list(heap, fed, fed->type != INGOT_NONE, error)
                                                : box_of(heap, fed, error);
    if (list)
        *boxes = *list;
    return list != NULL;
}

// ---- Outputs ----

static void *put(struct bump *bump, const void *data, size_t bytes, size_t alignment)
{
    void *place = bump_take(bump, bytes, alignment);
    return place ? memcpy(place, data, bytes) : NULL;
}

static ingot_tensor pack_tensor(struct bump *bump, ingot_type type, const ingot_tensor *x)
{
    int64_t count = element_count(x);
    ingot_tensor copy = {type, x->rank, x->shape,
                         bump_take(bump, (size_t)count * type_size(type), _Alignof(max_align_t))};
    if (copy.data)
        copy_elements(&copy, x);
    for (int64_t i = 0; type == INGOT_STRING && i < count; i++) {
        const char *text = ((const char *const *)x->data)[i];
        text = put(bump, text, strlen(text) + 1, 1);
        if (copy.data)
            ((const char **)copy.data)[i] = text;
    }
    return copy;
}

static ingot_tensor pack(struct bump *bump, const struct program_port *port, const ingot_tensor *x)
{
    ingot_kind kind = port->kind;
    ingot_type type = kind == INGOT_KIND_TENSOR ? x->type : port->item_type;
    if (kind & INGOT_KIND_OPTIONAL && x->shape[0] == 0)
        return (ingot_tensor){INGOT_NONE, 0, NULL, bump->block};
    x = kind & INGOT_KIND_OPTIONAL ? *(const box *)x->data : x;
    if (!(kind & INGOT_KIND_SEQUENCE))
        return pack_tensor(bump, type, x);
    ingot_tensor *items = bump_take(bump, (size_t)x->shape[0] * sizeof *items, _Alignof(ingot_tensor));
    for (int64_t i = 0; i < x->shape[0]; i++) {
        ingot_tensor item = pack_tensor(bump, kind & INGOT_KIND_MAP && i == 0 ? map_key_type(kind) : type,
                                        ((const box *)x->data)[i]);
        item.shape = put(bump, item.shape, (size_t)item.rank * sizeof *item.shape, _Alignof(int64_t));
        if (items)
            items[i] = item;
    }
    return (ingot_tensor){INGOT_SEQUENCE, 1, x->shape, items};
}

size_t packed_bytes(const struct program_port *port, const ingot_tensor *made)
{
    struct bump counter = {0};
    pack(&counter, port, made);
    return counter.used;
}

ingot_tensor pack_output(const struct program_port *port, const ingot_tensor *made, void *block)
{
    return pack(&(struct bump){block, 0}, port, made);
}
