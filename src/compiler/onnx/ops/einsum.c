// Einsum, as matrix products of pairs of operands in the cheapest order.
#include <math.h>
#include <string.h>

#include "compiler/onnx/builtin.h"

// A label is a letter's place in this list, or after them an axis of the ellipsis. A set has a bit for each.
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof letters - 1, LABEL_COUNT = LETTER_COUNT + MAX_RANK };
_Static_assert(LABEL_COUNT <= 64, "a set of labels is one word");

struct labelled {
    struct value *value;
    int rank;
    int labels[MAX_RANK];
};

static uint64_t bit(int label)
{
    return (uint64_t)1 << label;
}

static uint64_t labels_of(const struct labelled *term)
{
    uint64_t set = 0;
    for (int i = 0; i < term->rank; i++)
        set |= bit(term->labels[i]);
    return set;
}

static int axis_of(const struct labelled *term, int label)
{
    for (int i = 0; i < term->rank; i++)
        if (term->labels[i] == label)
            return i;
    return -1;
}

static void add_label(struct labelled *term, int label)
{
    if (term->rank == MAX_RANK)
        throw_error(INGOT_LIMIT, "a term of the equation has more than the limit of %d axes", MAX_RANK);
    term->labels[term->rank++] = label;
}

// Adds those labels of `source` that are in the set, in its order.
static void add_labels(struct labelled *term, const struct labelled *source, uint64_t set)
{
    for (int i = 0; i < source->rank; i++)
        if (set & bit(source->labels[i]))
            add_label(term, source->labels[i]);
}

// ---- The equation ----

// Ellipses line up at their last axis, as broadcasting does.
static void add_ellipsis(struct labelled *term, int axes)
{
    for (int i = axes; i > 0; i--)
        add_label(term, LABEL_COUNT - i);
}

// Reads up to a comma, an arrow or the end.
static struct labelled parse_term(const char **cursor, int ellipsis_axes)
{
    struct labelled term = {0};
    bool has_ellipsis = false;
    const char *at = *cursor;
    for (; *at && *at != ',' && *at != '-'; at++) {
        const char *letter = strchr(letters, *at);
        if (letter) {
            add_label(&term, (int)(letter - letters));
        } else if (!has_ellipsis && strncmp(at, "...", 3) == 0) {
            add_ellipsis(&term, ellipsis_axes);
            has_ellipsis = true;
            at += 2;
        } else if (*at != ' ') {
            invalid("expected a letter or one ellipsis in the equation, but found '%s'", at);
        }
    }
    *cursor = at;
    return term;
}

static struct labelled parse_operand(struct lowering *op, const char **cursor, int index)
{
    struct value *x = input(op, index);
    if (index > 0 && *(*cursor)++ != ',')
        invalid("the equation has %d terms for %d inputs", index, op->input_count);
    const char *ahead = *cursor;
    struct labelled term = parse_term(cursor, x->shape.rank - parse_term(&ahead, 0).rank);
    if (term.rank != x->shape.rank)
        invalid("the equation gives input %d %d axes, but it has %d", index, term.rank, x->shape.rank);
    term.value = x;
    return term;
}

// Without an arrow, the result has the ellipsis and then the letters that appear once.
static struct labelled parse_result(const char *rest, const struct labelled *operands, int count)
{
    uint64_t seen = 0;
    uint64_t repeated = 0;
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < operands[i].rank; axis++) {
            repeated |= seen & bit(operands[i].labels[axis]);
            seen |= bit(operands[i].labels[axis]);
        }
    }
    int ellipsis_axes = __builtin_popcountll(seen >> LETTER_COUNT);
    struct labelled result = {0};
    if (strncmp(rest, "->", 2) == 0) {
        rest += 2;
        result = parse_term(&rest, ellipsis_axes);
    } else {
        add_ellipsis(&result, ellipsis_axes);
        for (int label = 0; label < LETTER_COUNT; label++)
            if (seen & ~repeated & bit(label))
                add_label(&result, label);
    }
    if (*rest)
        invalid("the equation goes on with '%s' after its terms for %d inputs", rest, count);
    if (labels_of(&result) & ~seen || __builtin_popcountll(labels_of(&result)) != result.rank)
        invalid("the equation's result repeats a letter, or has one that no input has");
    return result;
}

// ---- The arithmetic ----

static struct labelled take_diagonals(struct builder *b, struct labelled term)
{
    struct labelled result = {0};
    struct shape shape = {0};
    int from[MAX_RANK] = {0};
    for (int i = 0; i < term.rank; i++) {
        const struct dim *size = term.value->shape.dims[i];
        from[i] = axis_of(&result, term.labels[i]);
        if (from[i] >= 0) {
            ir_require_equal(b, shape.dims[from[i]], size, "axes with one letter differ in size: {} and {}");
            continue;
        }
        from[i] = result.rank;
        add_label(&result, term.labels[i]);
        shape_append(&shape, size);
    }
    result.value = result.rank == term.rank ? term.value : ir_index(b, term.value, from, NULL, &shape);
    return result;
}

static struct labelled sum_others(struct builder *b, struct labelled term, uint64_t kept)
{
    unsigned axes = 0;
    for (int i = 0; i < term.rank; i++)
        axes |= kept & bit(term.labels[i]) ? 0 : 1U << i;
    struct labelled result = {.value = reduce_away(b, REDUCE_SUM, term.value, axes)};
    add_labels(&result, &term, kept);
    return result;
}

static struct value *arrange(struct builder *b, const struct labelled *term, const struct labelled *order)
{
    int axes[MAX_RANK] = {0};
    for (int i = 0; i < order->rank; i++)
        axes[i] = axis_of(term, order->labels[i]);
    return ir_permute(b, term->value, axes);
}

// Puts the batch's axes first, and merges the rows' axes into one and the columns' into another.
static struct value *as_matrices(struct builder *b, const struct labelled *term, const struct labelled *batch,
                                 const struct labelled *rows, const struct labelled *columns)
{
    struct labelled order = *batch;
    add_labels(&order, rows, UINT64_MAX);
    add_labels(&order, columns, UINT64_MAX);
    struct value *x = arrange(b, term, &order);
    struct shape shape = x->shape;
    shape.rank = batch->rank;
    shape_append(&shape, count_over(b, x, axes_between(batch->rank, batch->rank + rows->rank)));
    shape_append(&shape, count_over(b, x, axes_between(batch->rank + rows->rank, order.rank)));
    return ir_reshape(b, x, &shape);
}

static void stretch(struct builder *b, struct labelled *term, int label, const struct dim *size)
{
    struct shape shape = term->value->shape;
    shape.dims[axis_of(term, label)] = size;
    term->value = ir_broadcast(b, term->value, &shape);
}

// A summed axis of size 1 broadcasts, so the other side can be summed alone. Returns the labels that do not.
// One that may turn out to be 1 is broadcast in fact.
static uint64_t matching_labels(struct builder *b, struct labelled *x, struct labelled *y, uint64_t summed)
{
    const struct dim *one = ir_dim(b, 1);
    for (int i = 0; i < x->rank; i++) {
        int label = x->labels[i];
        if (!(summed & bit(label)))
            continue;
        const struct dim *left = dim_resolve(x->value->shape.dims[i]);
        const struct dim *right = dim_resolve(y->value->shape.dims[axis_of(y, label)]);
        if (left == one || right == one) {
            summed &= ~bit(label);
            continue;
        }
        ir_require(b, dim_max(dim_equal(left, right), dim_max(dim_equal(left, one), dim_equal(right, one))),
                   "axes with one letter differ in size: {} and {}", left, right);
        stretch(b, x, label, dim_broadcast(left, right));
        stretch(b, y, label, dim_broadcast(left, right));
    }
    return summed;
}

static struct labelled contract(struct builder *b, struct labelled x, struct labelled y, uint64_t kept)
{
    uint64_t shared = labels_of(&x) & labels_of(&y);
    uint64_t summed = matching_labels(b, &x, &y, shared & ~kept);
    x = sum_others(b, x, kept | summed);
    y = sum_others(b, y, kept | summed);
    struct labelled batch = {0}, rows = {0}, depth = {0}, columns = {0};
    add_labels(&batch, &x, shared & kept);
    add_labels(&rows, &x, ~shared);
    add_labels(&depth, &x, summed);
    add_labels(&columns, &y, ~shared);
    struct value *left = as_matrices(b, &x, &batch, &rows, &depth);
    struct value *right = as_matrices(b, &y, &batch, &depth, &columns);
    struct value *product = summed ? matrix_product(b, left, right) : ir_mul(b, left, right);

    struct labelled result = batch;
    add_labels(&result, &rows, UINT64_MAX);
    add_labels(&result, &columns, UINT64_MAX);
    struct shape shape = product->shape;
    shape.rank = result.rank;
    for (int i = batch.rank; i < result.rank; i++) {
        const struct labelled *source = i < batch.rank + rows.rank ? &x : &y;
        shape.dims[i] = source->value->shape.dims[axis_of(source, result.labels[i])];
    }
    result.value = ir_reshape(b, product, &shape);
    return result;
}

// ---- The order ----

// Every order of this many operands is tried. More are taken so many at a time.
enum { GROUP = 8 };

// For each subset of a group of operands, which has a bit for each.
struct order {
    const struct labelled *operands;
    uint64_t kept[1 << GROUP]; // the labels that its product has
    int first[1 << GROUP];     // its product is that of this part of it and the rest
};

static double size_of(const double *sizes, uint64_t labels)
{
    double size = 1;
    for (; labels; labels &= labels - 1)
        size *= sizes[__builtin_ctzll(labels)];
    return size;
}

// A symbolic size counts as several, even where it is a batch, lest an outer product with it look free.
static void note_sizes(double *sizes, const struct labelled *term)
{
    enum { LEAST_SYMBOLIC = 32 };
    for (int i = 0; i < term->rank; i++) {
        const struct dim *size = dim_resolve(term->value->shape.dims[i]);
        int64_t nominal = max_int(dim_nominal(size), dim_is_constant(size) ? 1 : LEAST_SYMBOLIC);
        sizes[term->labels[i]] = fmax(sizes[term->labels[i]], (double)nominal);
    }
}

// A product costs its multiplications, and several more for each element that it stores.
static void find_order(struct order *order, int count, uint64_t needed_after)
{
    enum { STORE_COST = 16 };
    int all = (1 << count) - 1;
    double sizes[LABEL_COUNT] = {0};
    uint64_t labels[1 << GROUP] = {0};
    double costs[1 << GROUP] = {0};
    for (int i = 0; i < count; i++)
        note_sizes(sizes, &order->operands[i]);
    for (int set = 1; set <= all; set++)
        labels[set] = labels[set & (set - 1)] | labels_of(&order->operands[__builtin_ctz((unsigned)set)]);
    for (int set = 1; set <= all; set++) {
        order->kept[set] = labels[set] & (needed_after | labels[all & ~set]);
        order->first[set] = 0;
        // The part with the lowest operand goes first.
        for (int part = (set - 1) & set; part; part = (part - 1) & set) {
            if (!(part & set & -set))
                continue;
            int rest = set & ~part;
            double cost = costs[part] + costs[rest] + size_of(sizes, order->kept[part] | order->kept[rest]) +
                          STORE_COST * size_of(sizes, order->kept[set]);
            if (!order->first[set] || cost < costs[set]) {
                costs[set] = cost;
                order->first[set] = part;
            }
        }
        if (__builtin_popcountll(order->kept[set]) > MAX_RANK)
            costs[set] = INFINITY;
    }
}

static struct labelled product_of(struct builder *b, const struct order *order, int set)
{
    int first = order->first[set];
    if (!first)
        return sum_others(b, order->operands[__builtin_ctz((unsigned)set)], order->kept[set]);
    struct labelled x = product_of(b, order, first);
    return contract(b, x, product_of(b, order, set & ~first), order->kept[set]);
}

static void lower_einsum(struct lowering *op)
{
    struct builder *b = op->builder;
    int count = (int)max_int(op->input_count, 1);
    const char *cursor = attr_string(op, "equation", "");
    struct labelled *operands = NEW_ARRAY(op->arena, struct labelled, count);
    for (int i = 0; i < count; i++)
        operands[i] = parse_operand(op, &cursor, i);
    struct labelled result = parse_result(cursor, operands, count);

    uint64_t *needed_after = NEW_ARRAY(op->arena, uint64_t, count);
    needed_after[count - 1] = labels_of(&result);
    for (int i = count - 1; i > 0; i--)
        needed_after[i - 1] = needed_after[i] | labels_of(&operands[i]);
    for (int i = 0; i < count; i++)
        operands[i] = take_diagonals(b, operands[i]);
    // Each group's product takes the place of its last operand, and so opens the next group.
    int first = 0;
    do {
        int last = (int)min_int(first + GROUP, count) - 1;
        struct order order = {.operands = operands + first};
        find_order(&order, last - first + 1, needed_after[last]);
        operands[last] = product_of(b, &order, (2 << (last - first)) - 1);
        first = last;
    } while (first < count - 1);
    set_output(op, 0, arrange(b, &operands[first], &result));
}

static const struct operator_row operators[] = {
    {STANDARD, "Einsum", 12, NEWEST, lower_einsum, 0},
};
FAMILY(einsum, operators);
