// Descriptions of types and shapes.
#include "value.h"

void type_info_free(struct type_info *info)
{
    for (int axis = 0; info && axis < MOST_AXES; axis++)
        free(info->names[axis]);
    free(info);
}

status type_info_copy(const struct type_info *info, struct type_info **copy)
{
    status failure = make_object(info, sizeof *info, (void *)copy);
    bool is_whole = true;
    for (int axis = 0; !failure && axis < MOST_AXES; axis++) {
        (*copy)->names[axis] = info->names[axis] ? strdup(info->names[axis]) : NULL;
        is_whole &= !info->names[axis] || (*copy)->names[axis];
    }
    if (is_whole)
        return failure;
    type_info_free(*copy);
    *copy = NULL;
    return no_memory();
}

static status GetTypeInfo(const struct value *value, struct type_info **info)
{
    struct type_info found = {.type = value->tensor.type, .rank = value->tensor.rank};
    memcpy(found.shape, value->shape, sizeof found.shape);
    if (value->items)
        found = (struct type_info){
            INGOT_KIND_SEQUENCE | value->maps,
            value->count ? value->items[value->count - 1]->tensor.type : INGOT_UNDEFINED, .rank = -1};
    *info = NULL;
    return value->tensor.type == INGOT_NONE ? NULL : type_info_copy(&found, info);
}

static status GetTensorTypeAndShape(const struct value *value, struct type_info **info)
{
    return check_tensor_value(value) ?: GetTypeInfo(value, info);
}

// ---- What holds the tensor ----

static int outermost(const struct type_info *info)
{
    return info->kind & INGOT_KIND_OPTIONAL                                              ? ONNX_OPTIONAL
           : (info->kind & (INGOT_KIND_MAP | INGOT_KIND_LIST_OF_MAPS)) == INGOT_KIND_MAP ? ONNX_MAP
           : info->kind & INGOT_KIND_SEQUENCE                                            ? ONNX_SEQUENCE
                                                                                         : ONNX_TENSOR;
}

static status GetOnnxTypeFromTypeInfo(const struct type_info *info, int *kind)
{
    *kind = outermost(info);
    return NULL;
}

#define CAST(name, kind) \
    static status name(const struct type_info *info, const struct type_info **cast) \
    { \
        *cast = outermost(info) == (kind) ? info : NULL; \
        return NULL; \
    }
CAST(CastTypeInfoToTensorInfo, ONNX_TENSOR)
CAST(CastTypeInfoToSequenceTypeInfo, ONNX_SEQUENCE)
CAST(CastTypeInfoToOptionalTypeInfo, ONNX_OPTIONAL)
CAST(CastTypeInfoToMapTypeInfo, ONNX_MAP)

static status get_inner_type(const struct type_info *info, struct type_info **inner)
{
    struct type_info found = *info;
    unsigned kind = info->kind, peeled = kind & INGOT_KIND_OPTIONAL ?: kind & INGOT_KIND_LIST_OF_MAPS ?: kind;
    found.kind &= ~peeled;
    found.rank = info->kind & INGOT_KIND_MAP ? -1 : info->rank;
    return type_info_copy(&found, inner);
}

static status GetMapKeyType(const struct type_info *info, int *type)
{
    *type = info->kind & INGOT_KIND_STRING_KEYS ? INGOT_STRING : INGOT_INT64;
    return NULL;
}

// ---- The tensor ----

static size_t count_axes(const struct type_info *info)
{
    return info->rank < 0 ? 0 : (size_t)info->rank;
}

static status CreateTensorTypeAndShapeInfo(struct type_info **info)
{
    return make_object(NULL, sizeof **info, (void *)info);
}

static status SetTensorElementType(struct type_info *info, int type)
{
    info->type = type;
    return NULL;
}

// New axes are open.
static status set_rank(struct type_info *info, size_t rank)
{
    if (rank > MOST_AXES)
        return refuse(ORT_NOT_IMPLEMENTED, "Ingot takes at most %d axes, got %zu", MOST_AXES, rank);
    for (size_t axis = count_axes(info); axis < rank; axis++)
        info->shape[axis] = -1;
    info->rank = (int)rank;
    return NULL;
}

static status SetDimensions(struct type_info *info, const int64_t *shape, size_t rank)
{
    status failure = set_rank(info, rank);
    for (size_t axis = 0; !failure && axis < rank; axis++)
        info->shape[axis] = shape[axis];
    return failure;
}

// Rust does this for every port of a session.
static status SetSymbolicDimensions(struct type_info *info, const char *const *names, size_t rank)
{
    status failure = rank > count_axes(info) ? set_rank(info, rank) : NULL;
    for (size_t axis = 0; !failure && axis < MOST_AXES; axis++) {
        free(info->names[axis]);
        info->names[axis] = axis < rank ? strdup(names[axis]) : NULL;
        failure = axis < rank && !info->names[axis] ? no_memory() : NULL;
    }
    return failure;
}

static status GetTensorElementType(const struct type_info *info, int *type)
{
    *type = info->type;
    return NULL;
}

static bool TensorTypeAndShape_HasShape(const struct type_info *info)
{
    return info->rank >= 0;
}

static status GetDimensionsCount(const struct type_info *info, size_t *rank)
{
    *rank = count_axes(info);
    return NULL;
}

static status GetDimensions(const struct type_info *info, int64_t *shape, size_t room)
{
    for (size_t axis = 0; axis < count_axes(info) && axis < room; axis++)
        shape[axis] = info->shape[axis];
    return NULL;
}

static status GetSymbolicDimensions(const struct type_info *info, const char **names, size_t room)
{
    for (size_t axis = 0; axis < count_axes(info) && axis < room; axis++)
        names[axis] = info->names[axis] ?: "";
    return NULL;
}

// As -1 if a size is open.
static status GetTensorShapeElementCount(const struct type_info *info, size_t *count)
{
    *count = 1;
    for (size_t axis = 0; axis < count_axes(info) && *count != SIZE_MAX; axis++)
        *count = info->shape[axis] < 0 ? SIZE_MAX : *count * (size_t)info->shape[axis];
    return NULL;
}

const struct entry type_entries[] = {
    ENTRY(GetTypeInfo),
    ENTRY(GetTensorTypeAndShape),
    ENTRY(GetOnnxTypeFromTypeInfo),
    ENTRY(CastTypeInfoToTensorInfo),
    ENTRY(CastTypeInfoToSequenceTypeInfo),
    ENTRY(CastTypeInfoToOptionalTypeInfo),
    ENTRY(CastTypeInfoToMapTypeInfo),
    ENTRY_AS(GetSequenceElementType, get_inner_type),
    ENTRY_AS(GetOptionalContainedTypeInfo, get_inner_type),
    ENTRY_AS(GetMapValueType, get_inner_type),
    ENTRY(GetMapKeyType),
    ENTRY(CreateTensorTypeAndShapeInfo),
    ENTRY(SetTensorElementType),
    ENTRY(SetDimensions),
    ENTRY(SetSymbolicDimensions),
    ENTRY(GetTensorElementType),
    ENTRY(TensorTypeAndShape_HasShape),
    ENTRY(GetDimensionsCount),
    ENTRY(GetDimensions),
    ENTRY(GetSymbolicDimensions),
    ENTRY(GetTensorShapeElementCount),
    ENTRY_AS(ReleaseTypeInfo, type_info_free),
    ENTRY_AS(ReleaseTensorTypeAndShapeInfo, type_info_free),
    ENTRY_AS(ReleaseSequenceTypeInfo, do_nothing), // only a cast gives one of these
    ENTRY_AS(ReleaseMapTypeInfo, do_nothing),
    {0},
};
