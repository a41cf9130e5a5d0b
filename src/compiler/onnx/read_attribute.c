// Reads an AttributeProto.
#include <string.h>

#include "compiler/onnx/reader.h"

// By AttributeProto's type.
static const struct attribute_form {
    uint32_t field;
    enum attribute_kind kind;
    bool is_list, is_sparse;
} attribute_forms[] = {
    {0, ATTRIBUTE_NONE, false, false},   {2, ATTRIBUTE_FLOAT, false, false},
    {3, ATTRIBUTE_INT, false, false},    {4, ATTRIBUTE_STRING, false, false},
    {5, ATTRIBUTE_TENSOR, false, false}, {6, ATTRIBUTE_GRAPH, false, false},
    {7, ATTRIBUTE_FLOAT, true, false},   {8, ATTRIBUTE_INT, true, false},
    {9, ATTRIBUTE_STRING, true, false},  {10, ATTRIBUTE_TENSOR, true, false},
    {11, ATTRIBUTE_GRAPH, true, false},  {22, ATTRIBUTE_TENSOR, false, true},
    {23, ATTRIBUTE_TENSOR, true, true},  {14, ATTRIBUTE_TYPE, false, false},
    {15, ATTRIBUTE_TYPE, true, false},
};

// Old files leave the type out, and then the field that is present tells it.
static const struct attribute_form *find_attribute_form(struct wire wire)
{
    enum { TYPE = 20 };
    const struct attribute_form *present = attribute_forms;
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == TYPE && field_int(&part) > 0 && field_int(&part) < COUNT_OF(attribute_forms))
            return &attribute_forms[field_int(&part)];
        for (int i = 0; i < COUNT_OF(attribute_forms); i++)
            if (attribute_forms[i].field == part.number)
                present = &attribute_forms[i];
    }
    return present;
}

static void read_attribute_numbers(struct reader *reader, const struct field *field,
                                   struct onnx_attribute *attribute)
{
    enum wire_type type = attribute->kind == ATTRIBUTE_INT ? WIRE_VARINT : WIRE_FIXED32;
    struct wire numbers = field_numbers(field, type);
    for (uint64_t number; wire_number(&numbers, type, &number);) {
        float real;
        memcpy(&real, &number, sizeof real);
        if (attribute->kind == ATTRIBUTE_INT)
            LIST_PUSH(reader->arena, &attribute->ints, (int64_t)number);
        else
            LIST_PUSH(reader->arena, &attribute->floats, real);
    }
}

static void read_attribute_value(struct reader *reader, const struct field *field, bool is_sparse,
                                 struct onnx_attribute *attribute)
{
    struct arena *arena = reader->arena;
    if (attribute->kind == ATTRIBUTE_STRING) {
        LIST_PUSH(arena, &attribute->strings, field_string(arena, field));
    } else if (attribute->kind == ATTRIBUTE_TENSOR) {
        LIST_PUSH(arena, &attribute->tensors,
                  is_sparse ? read_sparse_tensor(reader, field) : read_tensor(reader, field));
    } else if (attribute->kind == ATTRIBUTE_TYPE) {
        LIST_PUSH(arena, &attribute->types, read_type(reader, field));
    } else if (attribute->kind == ATTRIBUTE_GRAPH) {
        struct onnx_graph *graph = NEW(arena, struct onnx_graph);
        read_graph(reader, field, graph);
        LIST_PUSH(arena, &attribute->graphs, graph);
    } else {
        read_attribute_numbers(reader, field, attribute);
    }
}

// A writer may leave out a value that is zero or empty.
static void supply_zero(struct reader *reader, struct onnx_attribute *attribute)
{
    if (attribute->kind == ATTRIBUTE_INT)
        LIST_PUSH(reader->arena, &attribute->ints, 0);
    else if (attribute->kind == ATTRIBUTE_FLOAT)
        LIST_PUSH(reader->arena, &attribute->floats, 0);
    else if (attribute->kind == ATTRIBUTE_STRING)
        LIST_PUSH(reader->arena, &attribute->strings, "");
    else
        attribute->kind = ATTRIBUTE_NONE;
}

struct onnx_attribute read_attribute(struct reader *reader, const struct field *field)
{
    enum { NAME = 1, REFERENCE = 21 };
    struct wire wire = field_message(field, "AttributeProto");
    const struct attribute_form *form = find_attribute_form(wire);
    struct onnx_attribute attribute = {
        .name = "", .reference = "", .kind = form->kind, .is_list = form->is_list};
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NAME)
            attribute.name = field_string(reader->arena, &part);
        else if (part.number == REFERENCE)
            attribute.reference = field_string(reader->arena, &part);
        else if (part.number == form->field)
            read_attribute_value(reader, &part, form->is_sparse, &attribute);
    }
    if (!attribute.is_list && attribute.ints.count == 0)
        supply_zero(reader, &attribute);
    return attribute;
}
