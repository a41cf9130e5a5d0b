// Reads a TypeProto, and the ValueInfoProto that gives one to a name.
#include <strings.h>

#include <ingot/onnxruntime.h>

#include "compiler/onnx/reader.h"

// What the options say, or -1.
static int64_t denoted_size(const struct reader *reader, const struct field *denotation)
{
    const char *name = arena_format(reader->arena, INGOT_ONNXRUNTIME_DENOTATION "%s",
                                    field_string(reader->arena, denotation));
    for (size_t i = 0; i < reader->dim_count; i++)
        if (strcasecmp(reader->dims[i].name, name) == 0)
            return reader->dims[i].size;
    return -1;
}

static struct onnx_dim read_dim(struct reader *reader, const struct field *field)
{
    enum { SIZE = 1, NAME = 2, DENOTATION = 3 };
    int64_t denoted = -1;
    struct onnx_dim dim = {-1, ""};
    struct wire wire = field_message(field, "Dimension");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == SIZE)
            dim = (struct onnx_dim){max_int(field_int(&part), -1), ""};
        else if (part.number == NAME)
            dim = (struct onnx_dim){-1, field_string(reader->arena, &part)};
        else if (part.number == DENOTATION && reader->dim_count)
            denoted = denoted_size(reader, &part);
    }
    return dim.size < 0 && denoted >= 0 ? (struct onnx_dim){denoted, ""} : dim;
}

static struct onnx_type read_tensor_type(struct reader *reader, const struct field *field,
                                         enum onnx_type_kind kind)
{
    enum { ELEMENT = 1, SHAPE = 2, SHAPE_DIM = 1 };
    struct onnx_type type = {.kind = kind};
    struct wire wire = field_message(field, "TypeProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == ELEMENT)
            type.element = (ingot_type)field_int(&part);
        if (part.number != SHAPE)
            continue;
        type.has_shape = true;
        struct wire shape = field_message(&part, "TensorShapeProto");
        for (struct field dim; wire_next(&shape, &dim);)
            if (dim.number == SHAPE_DIM)
                LIST_PUSH(reader->arena, &type.dims, read_dim(reader, &dim));
    }
    return type;
}

static struct onnx_type read_container_type(struct reader *reader, const struct field *field,
                                            enum onnx_type_kind kind)
{
    enum { ELEMENT = 1, MAP_KEY = 1, MAP_VALUE = 2 };
    struct onnx_type *inner = NEW(reader->arena, struct onnx_type);
    struct onnx_type type = {.kind = kind, .inner = inner};
    struct wire wire = field_message(field, "TypeProto");
    reader_descend(reader);
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == (kind == ONNX_MAP ? MAP_VALUE : ELEMENT))
            *inner = read_type(reader, &part);
        else if (part.number == MAP_KEY)
            type.element = (ingot_type)field_int(&part);
    }
    reader->nesting--;
    return type;
}

struct onnx_type read_type(struct reader *reader, const struct field *field)
{
    enum { TENSOR = 1, SEQUENCE = 4, MAP = 5, OPAQUE = 7, SPARSE = 8, OPTIONAL = 9 };
    struct onnx_type type = {0};
    struct wire wire = field_message(field, "TypeProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == TENSOR || part.number == SPARSE)
            type = read_tensor_type(reader, &part, part.number == TENSOR ? ONNX_TENSOR : ONNX_SPARSE);
        else if (part.number == SEQUENCE)
            type = read_container_type(reader, &part, ONNX_SEQUENCE);
        else if (part.number == OPTIONAL)
            type = read_container_type(reader, &part, ONNX_OPTIONAL);
        else if (part.number == MAP)
            type = read_container_type(reader, &part, ONNX_MAP);
        else if (part.number == OPAQUE)
            type = (struct onnx_type){.kind = ONNX_OPAQUE};
    }
    return type;
}

struct onnx_port read_port(struct reader *reader, const struct field *field)
{
    enum { NAME = 1, TYPE = 2 };
    struct onnx_port port = {.name = ""};
    struct wire wire = field_message(field, "ValueInfoProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NAME)
            port.name = field_string(reader->arena, &part);
        else if (part.number == TYPE)
            port.type = read_type(reader, &part);
    }
    return port;
}
