// The tree ensembles of ai.onnx.ml: their attributes as a forest, and its votes as scores and labels.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "compiler/onnx/ml.h"
#include "kernels/fused/elements.h"

// ---- Attributes ----

struct numbers {
    int count;
    const double *items;
};

// From a list of floats, or from a tensor. Either name may be NULL.
static struct numbers numbers_in(struct lowering *op, const char *list_name, const char *tensor_name)
{
    const struct onnx_attribute *list = list_name ? attr_of_kind(op, list_name, ATTRIBUTE_FLOAT, true) : NULL;
    const struct onnx_attribute *given = attr_of_kind(op, tensor_name, ATTRIBUTE_TENSOR, false);
    struct onnx_tensor tensor = {.type = INGOT_FLOAT32};
    if (list && list->floats.count) {
        tensor.count = list->floats.count;
        tensor.data = list->floats.items;
    } else if (given) {
        tensor = given->tensors.items[0];
    }
    if (known_type(tensor.type) == INGOT_STRING || tensor.count > INT32_MAX / 4)
        invalid("expected at most %d numbers in attribute '%s'", INT32_MAX / 4, tensor_name);
    double *items = NEW_ARRAY(op->arena, double, tensor.count);
    const void *data = tensor.count ? onnx_tensor_data(op->arena, &tensor) : NULL;
    for (int64_t i = 0; i < tensor.count; i++)
        items[i] = element_as_double(tensor.type, data, i);
    return (struct numbers){(int)tensor.count, items};
}

static void expect_count(const char *name, int found, int64_t count)
{
    if (found != count)
        invalid("expected %" PRId64 " items in attribute '%s', but found %d", count, name, found);
}

static const int64_t *ints_in(struct lowering *op, const char *name, int count)
{
    expect_count(name, attr_ints(op, name).count, count);
    return attr_ints(op, name).items;
}

// With all but their modes and children.
static struct tree_node *start_nodes(struct lowering *op, struct numbers thresholds, int more)
{
    struct tree_node *nodes = NEW_ARRAY(op->arena, struct tree_node, thresholds.count + more);
    const int64_t *features = ints_in(op, "nodes_featureids", thresholds.count);
    const char *name = "nodes_missing_value_tracks_true";
    const int64_t *missing = attr_ints(op, name).count ? ints_in(op, name, thresholds.count) : NULL;
    for (int i = 0; i < thresholds.count; i++)
        nodes[i] = (struct tree_node){.missing_is_true = missing && missing[i] == 1,
                                      .value_count = 1,
                                      .values = &thresholds.items[i],
                                      .feature = features[i]};
    return nodes;
}

// ---- Up to opset 4, where a node has the number of its tree and its number in that ----

static enum node_mode mode_named(const char *name)
{
    static const char *const names[] = {
        [MODE_LEQ] = "BRANCH_LEQ",       [MODE_LT] = "BRANCH_LT", [MODE_GTE] = "BRANCH_GTE",
        [MODE_GT] = "BRANCH_GT",         [MODE_EQ] = "BRANCH_EQ", [MODE_NEQ] = "BRANCH_NEQ",
        [MODE_MEMBER] = "BRANCH_MEMBER", [MODE_LEAF] = "LEAF"};
    for (int mode = 0; mode < COUNT_OF(names); mode++)
        if (mode != MODE_MEMBER && strcmp(name, names[mode]) == 0)
            return mode;
    invalid("a node cannot have the mode '%s'", name);
}

struct numbering {
    struct arena *arena;
    struct map nodes, trees;
};

static int *position_slot(struct numbering *numbering, int64_t tree, int64_t node)
{
    return map_number(numbering->arena, &numbering->nodes, (int64_t[]){tree, node}, 2 * sizeof tree);
}

static int position_of(struct numbering *numbering, int64_t tree, int64_t node)
{
    int position = *position_slot(numbering, tree, node);
    if (position < 0)
        invalid("tree %" PRId64 " has no node %" PRId64 ", but a branch or a weight names it", tree, node);
    return position;
}

// A tree's first node is its root.
static void read_numbered_nodes(struct lowering *op, struct numbering *numbering, struct forest *forest)
{
    const struct onnx_attribute *modes = attr_of_kind(op, "nodes_modes", ATTRIBUTE_STRING, true);
    int count = forest->node_count = modes ? modes->strings.count : 0;
    struct numbers thresholds = numbers_in(op, "nodes_values", "nodes_values_as_tensor");
    expect_count("nodes_values", thresholds.count, count);
    const int64_t *trees = ints_in(op, "nodes_treeids", count), *ids = ints_in(op, "nodes_nodeids", count);
    const int64_t *if_true = ints_in(op, "nodes_truenodeids", count);
    const int64_t *if_false = ints_in(op, "nodes_falsenodeids", count);
    forest->nodes = start_nodes(op, thresholds, 0);
    for (int i = 0; i < count; i++) {
        int *position = position_slot(numbering, trees[i], ids[i]);
        if (*position >= 0)
            invalid("tree %" PRId64 " has two nodes with the number %" PRId64, trees[i], ids[i]);
        *position = i;
        int *root = map_number(numbering->arena, &numbering->trees, &trees[i], sizeof trees[i]);
        if (*root < 0)
            LIST_PUSH(op->arena, &forest->roots, *root = i);
    }
    for (int i = 0; i < count; i++) {
        struct tree_node *node = &forest->nodes[i];
        node->mode = mode_named(modes->strings.items[i]);
        node->if_true = node->mode == MODE_LEAF ? i : position_of(numbering, trees[i], if_true[i]);
        node->if_false = node->mode == MODE_LEAF ? i : position_of(numbering, trees[i], if_false[i]);
    }
}

// The attributes of its votes start with `prefix`.
static struct forest numbered_forest(struct lowering *op, const char *prefix, int64_t target_count)
{
    struct numbering numbering = {.arena = child_arena(op->arena)};
    struct arena *arena = numbering.arena;
    struct forest forest = {.target_count = target_count};
    read_numbered_nodes(op, &numbering, &forest);
    struct numbers weights = numbers_in(op, arena_format(arena, "%s_weights", prefix),
                                        arena_format(arena, "%s_weights_as_tensor", prefix));
    const int64_t *trees = ints_in(op, arena_format(arena, "%s_treeids", prefix), weights.count);
    const int64_t *leaves = ints_in(op, arena_format(arena, "%s_nodeids", prefix), weights.count);
    const int64_t *targets = ints_in(op, arena_format(arena, "%s_ids", prefix), weights.count);
    forest.vote_count = weights.count;
    forest.votes = NEW_ARRAY(op->arena, struct leaf_vote, weights.count);
    for (int i = 0; i < weights.count; i++)
        forest.votes[i] =
            (struct leaf_vote){position_of(&numbering, trees[i], leaves[i]), {targets[i], weights.items[i]}};
    arena_free(arena);
    return forest;
}

// ---- From opset 5, where branches and leaves are each known by their position ----

static int position_among(int64_t position, int count, const char *name)
{
    if (position < 0 || position >= count)
        invalid("attribute '%s' holds %" PRId64 ", which is out of range for %d", name, position, count);
    return (int)position;
}

// The leaves come after the branches.
static void read_children(struct lowering *op, struct forest *forest, bool side)
{
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    int branches = forest->node_count - forest->vote_count;
    const int64_t *children = ints_in(op, name, branches);
    const int64_t *is_leaf = ints_in(op, side ? "nodes_trueleafs" : "nodes_falseleafs", branches);
    for (int i = 0; i < branches; i++)
        *(side ? &forest->nodes[i].if_true : &forest->nodes[i].if_false) =
            is_leaf[i] ? branches + position_among(children[i], forest->vote_count, name)
                       : position_among(children[i], branches, name);
}

// Each set of members ends with a NaN, or with the list.
static void read_modes(struct lowering *op, struct tree_node *nodes, int count)
{
    struct numbers modes = numbers_in(op, NULL, "nodes_modes"),
                   members = numbers_in(op, NULL, "membership_values");
    expect_count("nodes_modes", modes.count, count);
    for (int i = 0, next = 0; i < count; i++) {
        if (!(modes.items[i] >= 0 && modes.items[i] <= MODE_MEMBER))
            invalid("a node cannot have the mode %g", modes.items[i]);
        nodes[i].mode = (int)modes.items[i];
        if (nodes[i].mode != MODE_MEMBER)
            continue;
        if (next >= members.count)
            invalid("attribute 'membership_values' has no set for node %d", i);
        nodes[i].values = members.items + next;
        for (nodes[i].value_count = 0; next < members.count && !isnan(members.items[next++]);)
            nodes[i].value_count++;
    }
}

static struct forest positional_forest(struct lowering *op)
{
    struct numbers splits = numbers_in(op, NULL, "nodes_splits"),
                   weights = numbers_in(op, NULL, "leaf_weights");
    struct forest forest = {.node_count = splits.count + weights.count,
                            .vote_count = weights.count,
                            .nodes = start_nodes(op, splits, weights.count),
                            .votes = NEW_ARRAY(op->arena, struct leaf_vote, weights.count),
                            .target_count = attr_count(op, "n_targets", 0)};
    read_modes(op, forest.nodes, splits.count);
    read_children(op, &forest, true);
    read_children(op, &forest, false);
    const int64_t *targets = ints_in(op, "leaf_targetids", weights.count);
    for (int i = 0; i < weights.count; i++) {
        forest.nodes[splits.count + i].mode = MODE_LEAF;
        forest.votes[i] = (struct leaf_vote){splits.count + i, {targets[i], weights.items[i]}};
    }
    struct ints roots = attr_ints(op, "tree_roots");
    for (int i = 0; i < roots.count; i++)
        LIST_PUSH(op->arena, &forest.roots, position_among(roots.items[i], splits.count, "tree_roots"));
    return forest;
}

// ---- Scores ----

enum aggregate { AVERAGE, SUM, MIN, MAX }; // as TreeEnsemble numbers them

static struct value *votes_of(struct lowering *op, const struct forest *forest, enum aggregate aggregate)
{
    static const enum forest_aggregate kinds[] = {FOREST_SUM, FOREST_SUM, FOREST_MIN, FOREST_MAX};
    struct builder *b = op->builder;
    struct value *rows =
        feature_rows(op, input(op, 0)->type == INGOT_FLOAT64 ? INGOT_FLOAT64 : INGOT_FLOAT32);
    struct value *votes = run_forest(op, forest, rows, kinds[aggregate]);
    return aggregate == AVERAGE ? ir_div(b, votes, number_like(b, votes, forest->roots.count)) : votes;
}

static struct numbers base_values(struct lowering *op)
{
    return numbers_in(op, "base_values", "base_values_as_tensor");
}

// Base values that are left out are 0. So is a score that had no vote.
static struct value *scores_of(struct lowering *op, struct value *votes)
{
    struct builder *b = op->builder;
    struct numbers base = base_values(op);
    if (base.count > dim_value(votes->shape.dims[1]))
        expect_count("base_values", base.count, dim_value(votes->shape.dims[1]));
    if (base.count) {
        struct value *list = ir_constant(b, INGOT_FLOAT64, 1, (int64_t[]){base.count}, base.items);
        votes = ir_add(b, votes, pad_to(b, ir_cast(b, list, votes->type), 0, votes->shape.dims[1]));
    }
    return ir_select(b, is_zero(b, votes), number_like(b, votes, 0), votes);
}

static void lower_tree_ensemble(struct lowering *op)
{
    struct forest forest = positional_forest(op);
    struct value *votes =
        votes_of(op, &forest, (int)attr_between(op, "aggregate_function", SUM, AVERAGE, MAX));
    enum transform transform = (int)attr_between(op, "post_transform", 0, TRANSFORM_NONE, TRANSFORM_PROBIT);
    of_floats(input(op, 0), "its input");
    set_result(op, transformed(op->builder, scores_of(op, votes), transform));
}

static void lower_regressor(struct lowering *op)
{
    static const enum aggregate aggregates[] = {SUM, AVERAGE, MIN, MAX};
    struct forest forest = numbered_forest(op, "target", attr_count(op, "n_targets", 0));
    if (base_values(op).count)
        expect_count("base_values", base_values(op).count, forest.target_count);
    struct value *votes =
        votes_of(op, &forest, aggregates[attr_choice(op, "aggregate_function", "SUM|AVERAGE|MIN|MAX")]);
    struct value *scores = ir_cast(op->builder, scores_of(op, votes), INGOT_FLOAT32);
    set_output(op, 0, transformed(op->builder, scores, transform_of(op)));
}

// The class that all the votes are for, or -1.
static int64_t only_class(const struct forest *forest)
{
    for (int i = 1; i < forest->vote_count; i++)
        if (forest->votes[i].vote.target != forest->votes[0].vote.target)
            return -1;
    return forest->vote_count ? forest->votes[0].vote.target : -1;
}

// A class with neither a vote nor a base value cannot win. Its votes are -0.
static struct value *without_unscored(struct builder *b, struct value *votes)
{
    struct value *least = number_like(b, votes, -INFINITY);
    return ir_select(b, ir_and(b, is_zero(b, votes), ir_equal(b, reciprocal(b, votes), least)), least, votes);
}

// Converters give two classes one column of votes, as class 0, though it speaks for the second.
static void lower_classifier(struct lowering *op)
{
    struct builder *b = op->builder;
    struct value *labels = strings_or_ints(op, "classlabels_strings", "classlabels_int64s");
    struct forest forest = numbered_forest(op, "class", length_of(labels));
    int64_t column = length_of(labels) == 2 ? only_class(&forest) : -1;
    bool is_share = !has_negative_weight(&forest);
    struct value *votes = votes_of(op, &forest, SUM), *scores = scores_of(op, votes), *classes;
    if (column >= 0) {
        struct value *score = slice_from(b, scores, 1, ir_dim(b, column), ir_dim(b, 1));
        classes = second_if_above(b, score, is_share ? 0.5 : 0);
        scores = column == 0 ? score : scores;
    } else {
        classes = greatest_column(b, is_share || base_values(op).count ? scores : without_unscored(b, votes));
    }
    set_output(op, 0, ir_gather(b, labels, classes, 0));
    scores = column == 0 ? two_class_scores(b, scores, is_share, transform_of(op))
                         : transformed(b, scores, transform_of(op));
    set_output(op, 1, ir_cast(b, scores, INGOT_FLOAT32));
}

static const struct operator_row operators[] = {
    {ML, "TreeEnsemble", 5, NEWEST_ML, lower_tree_ensemble, 0},
    {ML, "TreeEnsembleClassifier", 1, NEWEST_ML, lower_classifier, 0},
    {ML, "TreeEnsembleRegressor", 1, NEWEST_ML, lower_regressor, 0},
};
FAMILY(ml_trees, operators);
