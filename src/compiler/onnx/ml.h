// What the operators of ai.onnx.ml share.
#ifndef INGOT_COMPILER_ONNX_ML_H
#define INGOT_COMPILER_ONNX_ML_H

#include "compiler/onnx/builtin.h"
#include "kernels/builtin/ml.h"

// ---- ops/ml_features.c ----

static inline int64_t length_of(const struct value *list) // of a constant, or 0 for NULL
{
    return list ? shape_fixed_count(&list->shape) : 0;
}

// A list as a constant. NULL if it is absent or empty.
struct value *attr_vector(struct lowering *op, const char *name, enum attribute_kind kind);
// Whichever of the two has items. It refuses both, and neither.
struct value *strings_or_ints(struct lowering *op, const char *strings, const char *ints);
struct value *int64_vector(struct builder *b, int64_t count, const int64_t *items);
// Input 0 as [rows, features] of that type. A vector is one row.
struct value *feature_rows(struct lowering *op, ingot_type type);

// ---- ops/ml_linear.c. Scores are [rows, columns]. ----

// As TreeEnsemble numbers them.
enum transform {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT
};
enum transform transform_of(struct lowering *op); // from the string attribute
// As in ONNX Runtime, a single column takes only the probit.
struct value *transformed(struct builder *b, struct value *scores, enum transform transform);
// Two classes' transformed scores, from the one column that speaks for the second. A share is out of 1; any
// other score is a margin about 0.
struct value *two_class_scores(struct builder *b, struct value *score, bool is_share,
                               enum transform transform);
// Each row's class, as int64 [rows].
struct value *greatest_column(struct builder *b, struct value *scores);
struct value *second_if_above(struct builder *b, struct value *score, double threshold);

// ---- ops/ml_forest.c ----

// As TreeEnsemble numbers them, and then a leaf.
enum node_mode { MODE_LEQ, MODE_LT, MODE_GTE, MODE_GT, MODE_EQ, MODE_NEQ, MODE_MEMBER, MODE_LEAF };

struct tree_node {
    enum node_mode mode;
    bool missing_is_true;
    int if_true, if_false;
    int value_count; // 1, but for a set
    const double *values;
    int64_t feature;
};

struct leaf_vote {
    int leaf;
    struct forest_vote vote;
};

// Every position in it is that of a node. Branches may share their children.
struct forest {
    int node_count, vote_count;
    struct tree_node *nodes;
    struct leaf_vote *votes;
    LIST(int) roots;
    int64_t target_count;
};

bool has_negative_weight(const struct forest *forest);
// What forest_kernel gives for these rows. It checks features and targets, and refuses a cycle.
struct value *run_forest(struct lowering *op, const struct forest *forest, struct value *rows,
                         enum forest_aggregate aggregate);

#endif
