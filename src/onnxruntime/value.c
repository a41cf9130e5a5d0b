// Tensors, sequences and maps.
#include "value.h"

char empty_string[] = "";

struct value *value_retain(const struct value *value)
{
    ((struct value *)value)->references++;
    return (struct value *)value;
}

void value_release(struct value *value)
{
    if (!value || --value->references > 0)
        return;
    for (size_t i = 0; value->tensor.type == INGOT_STRING && i < value->count; i++)
        set_string(value, i, "");
    for (size_t i = 0; value->items && i < value->count; i++)
        value_release(value->items[i]);
    if (value->allocator)
        value->allocator->release(value->allocator, value->tensor.data);
    ingot_value_free(value->result);
    free((void *)value->items);
    free(value);
}

void value_swap(struct value *a, struct value *b)
{
    enum { BYTES = offsetof(struct value, references) };
    char contents[BYTES];
    memcpy(contents, a, BYTES);
    memcpy(a, b, BYTES);
    memcpy(b, contents, BYTES);
    a->tensor.shape = a->shape;
    b->tensor.shape = b->shape;
}

static status finish(status failure, struct value **made)
{
    if (failure) {
        value_release(*made);
        *made = NULL;
    }
    return failure;
}

// One with no data yet.
static status start(const int64_t *shape, size_t rank, int type, struct value **made)
{
    struct value value = {{type, (int)rank, NULL, NULL}, .count = 1, .references = 1};
    size_t bytes = 0;
    *made = NULL;
    if (rank > MOST_AXES)
        return refuse(ORT_NOT_IMPLEMENTED, "Ingot takes at most %d axes, got %zu", MOST_AXES, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        value.shape[axis] = shape[axis];
        if (shape[axis] < 0)
            return refuse(ORT_INVALID_ARGUMENT, "a tensor cannot have a negative size");
        if (__builtin_mul_overflow(value.count, shape[axis], &value.count) ||
            __builtin_mul_overflow(value.count, 32, &bytes))
            return refuse(ORT_INVALID_ARGUMENT, "the tensor would have too many elements");
    }
    status failure = make_object(&value, sizeof value, (void *)made);
    if (!failure)
        (*made)->tensor.shape = (*made)->shape;
    return failure;
}

// ONNX Runtime packs the narrower ones, and Ingot does not.
static status start_tensor(const int64_t *shape, size_t rank, int type, struct value **made)
{
    *made = NULL;
    if (type <= INGOT_UNDEFINED || type >= INGOT_UINT4)
        return refuse(ORT_NOT_IMPLEMENTED, "Ingot's table does not take tensors of the element type %d",
                      type);
    return start(shape, rank, type, made);
}

static size_t bytes_of(const struct value *value)
{
    return value->count * ingot_type_size(value->tensor.type);
}

status create_tensor_value(struct allocator *allocator, const int64_t *shape, size_t rank, int type,
                           struct value **made)
{
    status failure = start_tensor(shape, rank, type, made)
                         ?: allocate(allocator, bytes_of(*made), (void *)&(*made)->tensor.data);
    if (failure && *made)
        (*made)->count = 0;
    if (failure)
        return finish(failure, made);
    (*made)->allocator = allocator;
    for (size_t i = 0; type == INGOT_STRING && i < (*made)->count; i++)
        ((char **)(*made)->tensor.data)[i] = empty_string;
    return NULL;
}

static status CreateTensorWithDataAsOrtValue(const struct memory_info *info, void *data, size_t bytes,
                                             const int64_t *shape, size_t rank, int type, struct value **made)
{
    if (type == INGOT_STRING)
        return refuse(ORT_INVALID_ARGUMENT, "a tensor of strings cannot use the caller's memory");
    *made = NULL;
    status failure = check_host_memory(info) ?: start_tensor(shape, rank, type, made);
    if (!failure && bytes < bytes_of(*made))
        failure = refuse(ORT_INVALID_ARGUMENT, "the tensor needs %zu bytes, but its memory has %zu",
                         bytes_of(*made), bytes);
    if (!failure)
        (*made)->tensor.data = data;
    return finish(failure, made);
}

static status CreateTensorWithDataAndDeleterAsOrtValue(struct allocator *deleter, void *data, size_t bytes,
                                                       const int64_t *shape, size_t rank, int type,
                                                       struct value **made)
{
    status failure =
        CreateTensorWithDataAsOrtValue(deleter->info(deleter), data, bytes, shape, rank, type, made);
    if (!failure)
        (*made)->allocator = deleter;
    return failure;
}

// ---- Sequences ----

// Its items are NULL.
static status start_sequence(size_t count, struct value **made)
{
    status failure = start(&(int64_t){(int64_t)count}, 1, INGOT_SEQUENCE, made)
                         ?: make_object(NULL, (count + 1) * sizeof(struct value *), (void *)&(*made)->items)
                                ?: allocate(&host_allocator, count * sizeof(ingot_tensor), (void *)&(*made)->tensor.data);
    if (!failure)
        (*made)->allocator = &host_allocator;
    return finish(failure, made);
}

static void set_item(struct value *sequence, size_t index, struct value *item)
{
    sequence->items[index] = item;
    ((ingot_tensor *)sequence->tensor.data)[index] = item->tensor;
}

static status check_items(const struct value *const *items, size_t count)
{
    if (count == 0)
        return refuse(ORT_FAIL, "a sequence is made of at least one value");
    for (size_t i = 0; i < count; i++)
        if (items[i]->tensor.type >= INGOT_SEQUENCE || items[i]->tensor.type != items[0]->tensor.type)
            return refuse(ORT_FAIL, "the items of a sequence must be tensors of one type");
    return NULL;
}

static status check_map(const struct value *const *items, size_t count)
{
    bool fits = count == 2 &&
                (items[0]->tensor.type == INGOT_INT64 || items[0]->tensor.type == INGOT_STRING) &&
                items[1]->tensor.type < INGOT_SEQUENCE && items[0]->tensor.rank == 1 &&
                items[1]->tensor.rank == 1 && items[0]->count == items[1]->count;
    return fits ? NULL
                : refuse(ORT_FAIL, "a map is made of a list of int64 or string keys, and as many values");
}

static status CreateValue(const struct value *const *items, size_t count, int kind, struct value **made)
{
    *made = NULL;
    if (kind != ONNX_SEQUENCE && kind != ONNX_MAP)
        return refuse(ORT_INVALID_ARGUMENT, "only a sequence or a map is made of other values");
    status failure =
        (kind == ONNX_MAP ? check_map : check_items)(items, count) ?: start_sequence(count, made);
    for (size_t i = 0; !failure && i < count; i++) {
        struct value *item = kind == ONNX_MAP ? NULL : value_retain(items[i]); // a map holds copies
        if (item || !(failure = copy_tensor_value(&host_allocator, &items[i]->tensor, &item)))
            set_item(*made, i, item);
    }
    if (!failure && kind == ONNX_MAP)
        (*made)->maps = INGOT_KIND_MAP | (items[0]->tensor.type == INGOT_STRING ? INGOT_KIND_STRING_KEYS : 0);
    return finish(failure, made);
}

static size_t count_items(const struct value *value)
{
    return value->maps & INGOT_KIND_LIST_OF_MAPS ? (size_t)value->items[1]->shape[0] : value->count;
}

static status GetValueCount(const struct value *value, size_t *count)
{
    *count = count_items(value);
    return value->items ? NULL : refuse(ORT_FAIL, "the value is not a sequence or a map");
}

static status copy_map(const struct value *list, size_t index, struct value **made)
{
    const ingot_tensor *rows = &list->items[1]->tensor;
    size_t row_bytes = (size_t)rows->shape[1] * ingot_type_size(rows->type);
    ingot_tensor parts[] = {list->items[0]->tensor,
                            {rows->type, 1, &rows->shape[1], (char *)rows->data + index * row_bytes}};
    status failure =
        copy_tensor_value(&host_allocator, &(ingot_tensor){INGOT_SEQUENCE, 1, &(int64_t){2}, parts}, made);
    if (*made)
        (*made)->maps = list->maps & ~INGOT_KIND_LIST_OF_MAPS;
    return failure;
}

static status GetValue(const struct value *value, int index, struct allocator *allocator, struct value **item)
{
    if (!value->items || index < 0 || (size_t)index >= count_items(value))
        return refuse(ORT_FAIL, "the value has no item %d", index);
    return value->maps & INGOT_KIND_LIST_OF_MAPS
               ? copy_map(value, (size_t)index, item)
               : copy_tensor_value(allocator, &value->items[index]->tensor, item);
}

// ---- Copies and results ----

static status copy_sequence(const ingot_tensor *sequence, struct value **made)
{
    status failure = start_sequence((size_t)sequence->shape[0], made);
    for (size_t i = 0; !failure && i < (*made)->count; i++) {
        struct value *item = NULL;
        failure = copy_tensor_value(&host_allocator, (const ingot_tensor *)sequence->data + i, &item);
        if (!failure)
            set_item(*made, i, item);
    }
    return finish(failure, made);
}

status copy_tensor_value(struct allocator *allocator, const ingot_tensor *tensor, struct value **made)
{
    if (tensor->type == INGOT_NONE)
        return start(NULL, 0, INGOT_NONE, made);
    if (tensor->type == INGOT_SEQUENCE)
        return copy_sequence(tensor, made);
    status failure = create_tensor_value(allocator, tensor->shape, (size_t)tensor->rank, tensor->type, made);
    for (size_t i = 0; !failure && tensor->type == INGOT_STRING && i < (*made)->count; i++)
        failure = set_string(*made, i, ((const char *const *)tensor->data)[i]);
    if (!failure && tensor->type != INGOT_STRING && (*made)->count)
        memcpy((*made)->tensor.data, tensor->data, bytes_of(*made));
    return finish(failure, made);
}

status value_from_result(ingot_value *result, struct value **made)
{
    const ingot_tensor *tensor = ingot_value_tensor(result);
    bool is_numeric = holds_numbers(tensor);
    status failure = is_numeric ? start_tensor(tensor->shape, (size_t)tensor->rank, tensor->type, made)
                                : copy_tensor_value(&host_allocator, tensor, made);
    if (failure || !is_numeric) {
        ingot_value_free(result);
        return failure;
    }
    (*made)->tensor.data = tensor->data;
    (*made)->result = result;
    return NULL;
}

// ---- Reading ----

status check_tensor_value(const struct value *value)
{
    return value && value->tensor.type < INGOT_SEQUENCE
               ? NULL
               : refuse(ORT_INVALID_ARGUMENT, "the value is not a tensor");
}

static status IsTensor(const struct value *value, int *result)
{
    *result = value->tensor.type < INGOT_SEQUENCE;
    return NULL;
}

static status IsSparseTensor(const struct value *value __attribute__((unused)), int *result)
{
    *result = false;
    return NULL;
}

static status HasValue(const struct value *value, int *result)
{
    *result = value->tensor.type != INGOT_NONE;
    return NULL;
}

static status GetValueType(const struct value *value, int *kind)
{
    bool is_map = value->maps && !(value->maps & INGOT_KIND_LIST_OF_MAPS);
    *kind = is_map                             ? ONNX_MAP
            : value->items                     ? ONNX_SEQUENCE
            : value->tensor.type == INGOT_NONE ? ONNX_UNKNOWN
                                               : ONNX_TENSOR;
    return NULL;
}

static status check_numbers(const struct value *value)
{
    return check_tensor_value(value)
               ?: value->tensor.type == INGOT_STRING
                  ? refuse(ORT_INVALID_ARGUMENT, "strings have calls of their own")
                  : NULL;
}

static status GetTensorData(const struct value *value, void **data)
{
    *data = value ? value->tensor.data : NULL;
    return check_numbers(value);
}

static status GetTensorSizeInBytes(const struct value *value, size_t *bytes)
{
    *bytes = value ? bytes_of(value) : 0;
    return check_numbers(value);
}

static status TensorAt(const struct value *value, const int64_t *position, size_t rank, void **element)
{
    status failure = check_numbers(value);
    if (failure)
        return failure;
    bool is_inside = rank == (size_t)value->tensor.rank;
    size_t index = 0;
    for (size_t axis = 0; axis < rank && is_inside; axis++) {
        is_inside = position[axis] >= 0 && position[axis] < value->shape[axis];
        index = index * (size_t)value->shape[axis] + (size_t)position[axis];
    }
    if (!is_inside)
        return refuse(ORT_INVALID_ARGUMENT, "the position is not inside the tensor");
    *element = (char *)value->tensor.data + index * ingot_type_size(value->tensor.type);
    return NULL;
}

static status GetTensorElementTypeAndShapeDataReference(const struct value *value, int *type,
                                                        const int64_t **shape, size_t *rank)
{
    status failure = check_tensor_value(value);
    if (failure)
        return failure;
    *type = value->tensor.type;
    *shape = value->tensor.rank ? value->shape : NULL;
    *rank = (size_t)value->tensor.rank;
    return NULL;
}

const struct entry value_entries[] = {
    ENTRY_AS(CreateTensorAsOrtValue, create_tensor_value),
    ENTRY(CreateTensorWithDataAsOrtValue),
    ENTRY(CreateTensorWithDataAndDeleterAsOrtValue),
    ENTRY(CreateValue),
    ENTRY(GetValueCount),
    ENTRY(GetValue),
    ENTRY(IsTensor),
    ENTRY(IsSparseTensor),
    ENTRY(HasValue),
    ENTRY(GetValueType),
    ENTRY(GetTensorData),
    ENTRY_AS(GetTensorMutableData, GetTensorData),
    ENTRY(GetTensorSizeInBytes),
    ENTRY(TensorAt),
    ENTRY(GetTensorElementTypeAndShapeDataReference),
    ENTRY_AS(ReleaseValue, value_release),
    {0},
};
