// The operators of ai.onnx.ml that look keys up: the encoders of categories, and those on maps.
#include <inttypes.h>
#include <string.h>

#include "compiler/onnx/container.h"
#include "compiler/onnx/ml.h"
#include "kernels/builtin/text.h"

// ---- Tables ----

enum lookup {
    FIRST_COUNTS = 0,
    LAST_COUNTS = 1,
    MUST_BE_KNOWN = 2
}; // the first two are for keys that repeat

static ingot_type key_type(ingot_type type)
{
    if (type == INGOT_STRING)
        return type;
    return type_is_float(type) ? INGOT_FLOAT64 : INGOT_INT64;
}

// The positions of a constant's distinct keys, in the order of those.
static struct value *sorted_positions(struct lowering *op, struct value *keys, bool last_counts)
{
    int64_t count = length_of(keys);
    if (!ir_fold(op->builder, keys))
        throw_error(INGOT_LIMIT, "a table of %" PRId64 " keys is too large", count);
    int64_t *positions = NEW_ARRAY(op->arena, int64_t, count);
    ingot_tensor table = {keys->type, 1, &count, (void *)value_data(ir_fold(op->builder, keys))};
    return int64_vector(op->builder, sort_keys(&table, last_counts, positions), positions);
}

// Each element's position among the keys, or their number if it is none of them.
static struct value *look_up(struct lowering *op, struct value *x, struct value *keys, unsigned how)
{
    struct builder *b = op->builder;
    ingot_type type = key_type(keys->type);
    if (key_type(x->type) != type)
        invalid("cannot look up %s among keys of %s", type_name(x->type), type_name(keys->type));
    keys = ir_cast(b, keys, type);
    struct builtin_request call = {&look_up_kernel,
                                   {ir_cast(b, x, type), keys, sorted_positions(op, keys, how & LAST_COUNTS)},
                                   {INGOT_INT64},
                                   {x->shape},
                                   .dims = {ir_dim(b, (how & MUST_BE_KNOWN) != 0)}};
    return call_builtin(b, &call)[0];
}

static struct value *text_scalar(struct builder *b, const char *text)
{
    return ir_constant(b, INGOT_STRING, 0, NULL, &text);
}

// ---- Encoders ----

static struct value *default_of(struct lowering *op, ingot_type type)
{
    struct builder *b = op->builder;
    struct value *given = attr_constant(op, "default_tensor", ATTRIBUTE_TENSOR, false);
    if (given && (given->type != type || length_of(given) != 1))
        invalid("expected one element of %s in attribute 'default_tensor'", type_name(type));
    if (given)
        return given;
    if (type == INGOT_STRING)
        return text_scalar(b, attr_string(op, "default_string", "_Unused"));
    return type_is_float(type) ? ir_number(b, type, attr_float(op, "default_float", -0.0))
                               : ir_integer(b, type, attr_int(op, "default_int64", -1));
}

static void encode(struct lowering *op, struct value *keys, struct value *values, enum lookup how)
{
    enum { FIRST_TO_MATCH_NAN = 4 };
    struct builder *b = op->builder;
    if (!keys || !values || length_of(keys) != length_of(values))
        invalid("expected a value for each key, but found %" PRId64 " keys and %" PRId64 " values",
                length_of(keys), length_of(values));
    struct value *x = input(op, 0), *found = look_up(op, x, keys, how);
    if (type_is_float(x->type) && op->opset < FIRST_TO_MATCH_NAN)
        found = ir_select(b, is_nan(b, x), ir_integer(b, INGOT_INT64, length_of(keys)), found);
    struct value *parts[] = {values, flattened(b, default_of(op, values->type))};
    set_output(op, 0, ir_gather(b, ir_concat(b, parts, COUNT_OF(parts), 0), found, 0));
}

// From strings to integers or back, whichever the input is.
static void encode_either_way(struct lowering *op, struct value *strings, struct value *ints)
{
    bool from_strings = input(op, 0)->type == INGOT_STRING;
    encode(op, from_strings ? strings : ints, from_strings ? ints : strings, LAST_COUNTS);
}

static void lower_category_mapper(struct lowering *op)
{
    encode_either_way(op, attr_vector(op, "cats_strings", ATTRIBUTE_STRING),
                      attr_vector(op, "cats_int64s", ATTRIBUTE_INT));
}

static void lower_first_label_encoder(struct lowering *op)
{
    struct value *classes = attr_vector(op, "classes_strings", ATTRIBUTE_STRING);
    encode_either_way(op, classes, ir_iota(op->builder, ir_dim(op->builder, length_of(classes))));
}

// `side` is "keys" or "values".
static struct value *encoder_list(struct lowering *op, const char *side)
{
    struct value *tensor =
        attr_constant(op, arena_format(op->arena, "%s_tensor", side), ATTRIBUTE_TENSOR, false);
    return attr_vector(op, arena_format(op->arena, "%s_strings", side), ATTRIBUTE_STRING)
        ?: attr_vector(op, arena_format(op->arena, "%s_int64s", side), ATTRIBUTE_INT)
        ?: attr_vector(op, arena_format(op->arena, "%s_floats", side), ATTRIBUTE_FLOAT)
        ?: (tensor ? flattened(op->builder, tensor) : NULL);
}

static void lower_label_encoder(struct lowering *op)
{
    encode(op, encoder_list(op, "keys"), encoder_list(op, "values"), FIRST_COUNTS);
}

static void lower_one_hot_encoder(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *categories = strings_or_ints(op, "cats_strings", "cats_int64s");
    struct value *x = input_of_rank(op, 0, 0, MAX_RANK - 1);
    x = type_is_float(x->type) ? ir_cast(b, x, INGOT_INT64) : x;
    struct value *found =
        look_up(op, x, categories, LAST_COUNTS | (attr_int(op, "zeros", 1) ? 0 : MUST_BE_KNOWN));
    struct value *hot =
        ir_equal(b, ir_unsqueeze(b, found, 1U << x->shape.rank), ir_iota(b, categories->shape.dims[0]));
    set_output(op, 0, ir_cast(b, hot, INGOT_FLOAT32));
}

// ---- Maps ----

// ONNX Runtime's maps are in the order of their keys.
static void lower_zip_map(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *keys = strings_or_ints(op, "classlabels_strings", "classlabels_int64s");
    struct value *values = feature_rows(op, INGOT_FLOAT32);
    ir_require_equal(b, keys->shape.dims[0], values->shape.dims[1], "there are {} labels for {} columns");
    struct value *order = sorted_positions(op, keys, true);
    bool is_sorted = length_of(order) == length_of(keys);
    for (int64_t i = 0; is_sorted && i < length_of(order); i++)
        is_sorted = ((const int64_t *)value_data(order))[i] == i;
    if (!is_sorted) {
        keys = ir_gather(b, keys, order, 0);
        values = ir_gather(b, values, order, 1);
    }
    set_output(op, 0, list_of_maps(b, keys, values));
}

// `count` + 1 elements, with each value at its place and the padding elsewhere. The last takes what has no
// place.
static struct value *spread_out(struct builder *b, struct value *values, struct value *places, int64_t count,
                                struct value *padding)
{
    struct value *all = ir_broadcast(b, padding, &(struct shape){1, {ir_dim(b, count + 1)}});
    return scatter(b, all, places, values, (struct scattering){COMBINE_NONE, 0, false});
}

static void lower_dict_vectorizer(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *vocabulary = strings_or_ints(op, "string_vocabulary", "int64_vocabulary");
    struct map_parts map = map_input(op, 0);
    struct value *padding =
        map.values->type == INGOT_STRING ? text_scalar(b, "") : number_like(b, map.values, 0);
    struct value *row = spread_out(b, map.values, look_up(op, map.keys, vocabulary, FIRST_COUNTS),
                                   length_of(vocabulary), padding);
    // A word that is listed again has its value again.
    set_output(op, 0,
               ir_unsqueeze(b, ir_gather(b, row, look_up(op, vocabulary, vocabulary, FIRST_COUNTS), 0), 1));
}

static struct value *cast_values(struct builder *b, struct value *values, ingot_type type)
{
    if (values->type == INGOT_STRING && type != INGOT_STRING)
        values = text_to_number(b, values, type);
    if (values->type == INGOT_STRING || type != INGOT_STRING)
        return ir_cast(b, values, type);
    struct builtin_request call = {
        .kernel = &float_to_fixed_text_kernel, {ir_cast(b, values, INGOT_FLOAT32)}, {type}, {values->shape}};
    return call_builtin(b, &call)[0];
}

static void lower_cast_map(struct lowering *op)
{
    static const ingot_type types[] = {INGOT_FLOAT32, INGOT_STRING, INGOT_INT64};
    struct builder *b = op->builder;
    ingot_type type = types[attr_choice(op, "cast_to", "TO_FLOAT|TO_STRING|TO_INT64")];
    struct map_parts map = map_input(op, 0);
    struct value *keys = as_indices(b, map.keys, "its keys"), *row = cast_values(b, map.values, type);
    if (attr_choice(op, "map_form", "DENSE|SPARSE")) {
        int64_t count = attr_count(op, "max_map", 1);
        struct value *places = ir_min(b, as_natural(b, keys), ir_integer(b, INGOT_INT64, count));
        struct value *padding = type == INGOT_STRING ? text_scalar(b, "0.f") : ir_number(b, type, 0);
        row = first_along(b, spread_out(b, row, places, count, padding), 0, ir_dim(b, count));
    } else {
        bool largest = false;
        struct builtin_request sort = {&top_k_kernel,
                                       {keys},
                                       {INGOT_INT64, INGOT_INT64},
                                       {keys->shape, keys->shape},
                                       PARAMETERS(largest)};
        row = ir_gather(b, row, call_builtin(b, &sort)[1], 0);
    }
    set_output(op, 0, ir_unsqueeze(b, row, 1));
}

static const struct operator_row operators[] = {
    {ML, "CastMap", 1, NEWEST_ML, lower_cast_map, 0},
    {ML, "CategoryMapper", 1, NEWEST_ML, lower_category_mapper, 0},
    {ML, "DictVectorizer", 1, NEWEST_ML, lower_dict_vectorizer, 0},
    {ML, "LabelEncoder", 1, 1, lower_first_label_encoder, 0},
    {ML, "LabelEncoder", 2, NEWEST_ML, lower_label_encoder, 0},
    {ML, "OneHotEncoder", 1, NEWEST_ML, lower_one_hot_encoder, 0},
    {ML, "ZipMap", 1, NEWEST_ML, lower_zip_map, 0},
};
FAMILY(ml_categories, operators);
