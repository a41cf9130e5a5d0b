// Reads a TensorProto in any of its forms: raw, typed fields, external data or sparse.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "compiler/ir/weights.h"
#include "compiler/onnx/reader.h"

enum tensor_field {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_STRINGS = 6,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14
};
enum sparse_field { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_DIMS = 3 };
enum { LOCATION_EXTERNAL = 1 };

struct sizes {
    int rank;
    int64_t items[MAX_RANK];
};

static void read_sizes(const struct field *field, struct sizes *sizes)
{
    struct wire numbers = field_numbers(field, WIRE_VARINT);
    for (uint64_t size; wire_number(&numbers, WIRE_VARINT, &size);) {
        if (sizes->rank == MAX_RANK)
            throw_error(INGOT_LIMIT, "a tensor has more than the limit of %d axes", MAX_RANK);
        sizes->items[sizes->rank++] = (int64_t)size;
    }
}

static void set_shape(struct reader *reader, struct onnx_tensor *tensor, const struct sizes *sizes)
{
    char text[SHAPE_TEXT_BYTES];
    if (!count_elements(sizes->rank, sizes->items, &tensor->count))
        throw_error(INGOT_BAD_MODEL, "tensor '%s' has the impossible shape %s", tensor->name,
                    format_sizes(text, sizes->rank, sizes->items));
    tensor->rank = sizes->rank;
    tensor->shape = arena_copy(reader->arena, sizes->items, (size_t)sizes->rank * sizeof(int64_t));
}

static void check_amount(const struct onnx_tensor *tensor, size_t expected, size_t found, const char *unit)
{
    char text[SHAPE_TEXT_BYTES];
    if (found != expected)
        throw_error(INGOT_BAD_MODEL, "tensor '%s' is %s %s, so expected %zu %s, but found %zu", tensor->name,
                    type_name(tensor->type), format_sizes(text, tensor->rank, tensor->shape), expected, unit,
                    found);
}

// ---- Elements ----

static bool is_packed(ingot_type type)
{
    return type != INGOT_BOOL && type_bits(type) < 8;
}

static size_t stored_bytes(const struct onnx_tensor *tensor)
{
    if (is_packed(tensor->type))
        return (size_t)divide_up(tensor->count * type_bits(tensor->type), 8);
    return (size_t)tensor->count * type_size(tensor->type);
}

static void *room_for(struct reader *reader, const struct onnx_tensor *tensor)
{
    return arena_alloc(reader->arena, (size_t)tensor->count, type_size(tensor->type));
}

// A large tensor of a model stays where it is.
static void take_raw(struct reader *reader, struct onnx_tensor *tensor, struct file_part part)
{
    check_amount(tensor, stored_bytes(tensor), part.bytes.size, "bytes");
    struct stored_tensor stored = {tensor->name, tensor->type, tensor->count, .part = part};
    if (reader->model && tensor->count > SMALL_CONSTANT) {
        int64_t place[] = {(intptr_t)part.bytes.data, tensor->type, tensor->count};
        digest_add(&stored.digest, place, sizeof place);
        tensor->stored = arena_copy(reader->arena, &stored, sizeof stored);
        LIST_PUSH(reader->arena, &reader->model->stored, tensor->stored);
        reader->model->stored_bytes += part.bytes.size;
    } else if (!reader->model && type_bits(tensor->type) >= 8) {
        tensor->data = part.bytes.data;
    } else {
        void *data = room_for(reader, tensor);
        read_stored(&stored, NULL, data);
        tensor->data = data;
    }
}

// The bytes of a small one are at hand.
static struct file_part part_of(const struct reader *reader, const struct onnx_tensor *tensor,
                                const struct field *field)
{
    struct bytes bytes = field_within(field, reader->whole.bytes);
    if (tensor->count > SMALL_CONSTANT || bytes.size != stored_bytes(tensor))
        return (struct file_part){reader->whole.file, bytes};
    return (struct file_part){NULL, field_bytes(field)};
}

// Where a type's elements are when there is no raw data.
struct typed_field {
    enum tensor_field number;
    enum wire_type wire_type;
    size_t bytes; // that each number gives
};

static struct typed_field typed_field_of(ingot_type type)
{
    if (type == INGOT_FLOAT32 || type == INGOT_COMPLEX64)
        return (struct typed_field){TENSOR_FLOATS, WIRE_FIXED32, 4};
    if (type == INGOT_FLOAT64 || type == INGOT_COMPLEX128)
        return (struct typed_field){TENSOR_DOUBLES, WIRE_FIXED64, 8};
    if (type == INGOT_UINT32 || type == INGOT_UINT64)
        return (struct typed_field){TENSOR_UINT64S, WIRE_VARINT, type_size(type)};
    return (struct typed_field){type == INGOT_INT64 ? TENSOR_INT64S : TENSOR_INT32S, WIRE_VARINT,
                                type_size(type)};
}

// Counts the field's numbers, and stores them unless `stored` is NULL.
static size_t read_numbers(struct wire wire, struct typed_field typed, uint8_t *stored)
{
    size_t count = 0;
    for (struct field field; wire_next(&wire, &field);) {
        if (field.number != typed.number)
            continue;
        struct wire numbers = field_numbers(&field, typed.wire_type);
        for (uint64_t number; wire_number(&numbers, typed.wire_type, &number); count++)
            if (stored)
                memcpy(stored + count * typed.bytes, &number, typed.bytes);
    }
    return count;
}

// Floats that are all in one packed field lie as raw data does.
static bool find_packed_floats(const struct onnx_tensor *tensor, struct wire wire, struct field *packed)
{
    struct typed_field typed = typed_field_of(tensor->type);
    int count = 0;
    for (struct field field; typed.wire_type != WIRE_VARINT && count < 2 && wire_next(&wire, &field);) {
        if (field.number == typed.number) {
            *packed = field;
            count++;
        }
    }
    return count == 1 && packed->type == WIRE_BYTES &&
           (size_t)(packed->payload.end - packed->payload.next) == stored_bytes(tensor);
}

static const void *from_numbers(struct reader *reader, const struct onnx_tensor *tensor, struct wire wire)
{
    struct typed_field typed = typed_field_of(tensor->type);
    check_amount(tensor, stored_bytes(tensor) / typed.bytes, read_numbers(wire, typed, NULL), "numbers");
    uint8_t *data = room_for(reader, tensor);
    read_numbers(wire, typed, data);
    unpack_elements(tensor->type, tensor->count, data);
    return data;
}

static const void *from_strings(struct reader *reader, const struct onnx_tensor *tensor, struct wire wire)
{
    onnx_names strings = {0};
    for (struct field field; wire_next(&wire, &field);)
        if (field.number == TENSOR_STRINGS)
            LIST_PUSH(reader->arena, &strings, field_string(reader->arena, &field));
    check_amount(tensor, (size_t)tensor->count, (size_t)strings.count, "strings");
    return strings.count ? (const void *)strings.items : "";
}

// ---- Tensors ----

static void replace(struct reader *reader, struct onnx_tensor *tensor, const ingot_tensor *given)
{
    char expected[SHAPE_TEXT_BYTES], got[SHAPE_TEXT_BYTES];
    if (given->type != tensor->type || given->rank != tensor->rank ||
        (given->rank && memcmp(given->shape, tensor->shape, (size_t)given->rank * sizeof *given->shape) != 0))
        throw_error(INGOT_BAD_ARGUMENT, "expected %s %s for initializer '%s', got %s %s",
                    type_name(tensor->type), format_sizes(expected, tensor->rank, tensor->shape),
                    tensor->name, type_name(given->type), format_sizes(got, given->rank, given->shape));
    tensor->data = given->data;
    reader->model->file_bytes += tensor->count * (int64_t)type_size(tensor->type);
    map_put_name(reader->arena, &reader->replaced, tensor->name, given);
}

static struct onnx_tensor read_tensor_message(struct reader *reader, struct wire message, bool is_initializer)
{
    struct onnx_tensor tensor = {.name = ""};
    struct sizes sizes = {0};
    struct field raw = {0};
    struct external external = {.location = ""};
    bool is_external = false;
    struct wire wire = message;
    for (struct field field; wire_next(&wire, &field);) {
        if (field.number == TENSOR_DIMS)
            read_sizes(&field, &sizes);
        else if (field.number == TENSOR_TYPE)
            tensor.type = (ingot_type)field_int(&field);
        else if (field.number == TENSOR_NAME)
            tensor.name = field_string(reader->arena, &field);
        else if (field.number == TENSOR_RAW)
            raw = field;
        else if (field.number == TENSOR_EXTERNAL)
            read_external_entry(reader, &field, &external);
        else if (field.number == TENSOR_LOCATION)
            is_external = field_int(&field) == LOCATION_EXTERNAL;
    }
    set_shape(reader, &tensor, &sizes);
    if (type_size(tensor.type) == 0)
        return tensor;
    bool is_raw = raw.number && field_within(&raw, reader->whole.bytes).size > 0;
    const ingot_tensor *given = is_initializer ? map_get_name(&reader->replacements, tensor.name) : NULL;
    if (given)
        replace(reader, &tensor, given);
    else if (tensor.type == INGOT_STRING)
        tensor.data = from_strings(reader, &tensor, message);
    else if (is_external)
        take_raw(reader, &tensor, find_external(reader, &tensor, &external, stored_bytes(&tensor)));
    else if (is_raw || find_packed_floats(&tensor, message, &raw))
        take_raw(reader, &tensor, part_of(reader, &tensor, &raw));
    else
        tensor.data = from_numbers(reader, &tensor, message);
    return tensor;
}

struct onnx_tensor read_tensor(struct reader *reader, const struct field *field)
{
    return read_tensor_message(reader, field_message(field, "TensorProto"), false);
}

struct onnx_tensor read_initializer(struct reader *reader, const struct field *field)
{
    return read_tensor_message(reader, field_message(field, "TensorProto"), true);
}

struct onnx_tensor onnx_read_tensor(struct arena *arena, const void *data, size_t size)
{
    struct reader reader = {.arena = arena, .whole.bytes = {data, size}};
    struct onnx_tensor tensor = read_tensor_message(&reader, wire_open(data, size, "TensorProto"), false);
    if (tensor.type == INGOT_UNDEFINED)
        throw_error(INGOT_BAD_MODEL, "expected a TensorProto, but found no element type in %zu bytes", size);
    if (!tensor.data)
        throw_error(INGOT_UNSUPPORTED, "the tensor's element type, number %d, is not supported",
                    (int)tensor.type);
    return tensor;
}

// ---- Sparse tensors ----

// Indices are either positions in the flattened tensor, or a row of coordinates for each value.
static int64_t sparse_position(const struct onnx_tensor *dense, const struct onnx_tensor *indices,
                               int64_t value)
{
    int axes = indices->rank == 1 ? 1 : dense->rank;
    int64_t position = 0;
    for (int axis = 0; axis < axes; axis++) {
        int64_t size = indices->rank == 1 ? dense->count : dense->shape[axis];
        int64_t index;
        memcpy(&index, (const char *)indices->data + (value * axes + axis) * sizeof index, sizeof index);
        if (index < 0 || index >= size)
            throw_error(INGOT_BAD_MODEL,
                        "sparse tensor '%s' has the index %" PRId64 " into %" PRId64 " elements", dense->name,
                        index, size);
        position = position * size + index;
    }
    return position;
}

static const void *densify(struct reader *reader, const struct onnx_tensor *dense,
                           const struct onnx_tensor *values, const struct onnx_tensor *indices)
{
    int64_t index_count = values->count * (indices->rank == 1 ? 1 : dense->rank);
    if (values->count && (indices->type != INGOT_INT64 || indices->count != index_count))
        throw_error(INGOT_BAD_MODEL,
                    "expected %" PRId64 " int64 indices in sparse tensor '%s', but found %" PRId64 " of %s",
                    index_count, dense->name, indices->count, type_name(indices->type));
    reader_count_tensor(reader, dense);

    size_t size = type_size(dense->type);
    char *data = room_for(reader, dense);
    for (int64_t i = 0; dense->type == INGOT_STRING && i < dense->count; i++)
        ((const char **)data)[i] = "";
    for (int64_t i = 0; i < values->count; i++)
        memcpy(data + sparse_position(dense, indices, i) * size, (const char *)values->data + i * size, size);
    return data;
}

struct onnx_tensor read_sparse_tensor(struct reader *reader, const struct field *field)
{
    struct onnx_tensor values = {.name = ""};
    struct onnx_tensor indices = {0};
    struct sizes sizes = {0};
    struct wire wire = field_message(field, "SparseTensorProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == SPARSE_VALUES)
            values = read_tensor(reader, &part);
        else if (part.number == SPARSE_INDICES)
            indices = read_tensor(reader, &part);
        else if (part.number == SPARSE_DIMS)
            read_sizes(&part, &sizes);
    }
    struct onnx_tensor dense = {.name = values.name, .type = values.type};
    set_shape(reader, &dense, &sizes);
    values.data = onnx_tensor_data(reader->arena, &values);
    indices.data = onnx_tensor_data(reader->arena, &indices);
    if (values.data)
        dense.data = densify(reader, &dense, &values, &indices);
    return dense;
}
