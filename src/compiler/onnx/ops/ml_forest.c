// Lays a forest out for forest_kernel, which knows one kind of test: whether a number is above a threshold.
//
// Every other test, and where a missing value goes, is spelled with that one. A branch's two children lie
// side by side, and a child that several branches share has a copy of its one slot under each.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "compiler/onnx/ml.h"

enum { MOST_TARGETS = 1 << 20 };

// A tree or a part of one, whose root has yet to be put in a slot.
struct subtree {
    struct forest_slot root;
    int depth;
    enum { UNSEEN, OPEN, DONE } state;
};

struct layout {
    struct arena *arena;
    const struct forest *forest;
    struct subtree *subtrees; // for each node
    LIST(struct forest_slot) slots;
    LIST(struct forest_column) columns;
    struct map column_numbers;
    int64_t feature_count;
};

// ---- Branches ----

static void place(struct layout *layout, int slot, struct forest_slot root)
{
    root.next = root.column ? root.next : (uint32_t)slot;
    layout->slots.items[slot] = root;
}

static struct subtree split(struct layout *layout, int64_t feature, uint64_t threshold, bool missing_is_above,
                            struct subtree at_most, struct subtree above)
{
    struct forest_column column = {feature, missing_is_above ? UINT64_MAX : 0};
    int *number = map_number(layout->arena, &layout->column_numbers, &column, sizeof column);
    if (*number < 0) {
        *number = layout->columns.count;
        LIST_PUSH(layout->arena, &layout->columns, column);
    }
    int pair = layout->slots.count;
    for (int i = 0; i < 2; i++) {
        LIST_PUSH(layout->arena, &layout->slots, (struct forest_slot){0});
        place(layout, pair + i, i ? above.root : at_most.root);
    }
    return (struct subtree){
        {{threshold}, (uint32_t)*number, (uint32_t)pair}, 1 + (int)max_int(at_most.depth, above.depth), DONE};
}

struct membership {
    int64_t feature;
    bool missing_is_inside;
    struct subtree inside, outside;
};

// A binary search among the ends of a set's ranges, which are in order. Each is the last number before a
// change between outside and inside. A missing value goes down, to below the first.
static struct subtree search(struct layout *layout, const struct membership *test, const uint64_t *ends,
                             int first, int end)
{
    if (first == end)
        return first % 2 ? test->inside : test->outside;
    int middle = (first + end) / 2;
    struct subtree at_most = search(layout, test, ends, first, middle);
    return split(layout, test->feature, ends[middle], false, at_most,
                 search(layout, test, ends, middle + 1, end));
}

static int compare_ends(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static struct subtree set_test(struct layout *layout, const struct tree_node *node, struct membership test)
{
    uint64_t *members = NEW_ARRAY(layout->arena, uint64_t, node->value_count);
    uint64_t *ends = NEW_ARRAY(layout->arena, uint64_t, 2 * (int64_t)node->value_count);
    int member_count = 0, count = 0;
    for (int i = 0; i < node->value_count; i++)
        if (!isnan(node->values[i]))
            members[member_count++] = order_of(node->values[i]);
    qsort(members, (size_t)member_count, sizeof *members, compare_ends);
    for (int i = 0; i < member_count; i++) {
        if (i > 0 && members[i] == members[i - 1])
            continue;
        ends[count++] = members[i] - 1;
        ends[count++] = members[i];
    }
    struct subtree present = search(layout, &test, ends, 0, count);
    return test.missing_is_inside ? split(layout, test.feature, 0, false, test.inside, present) : present;
}

static struct subtree branch(struct layout *layout, const struct tree_node *node)
{
    if (node->feature < 0 || node->feature >= MAX_ELEMENTS)
        invalid("a branch cannot test feature %" PRId64, node->feature);
    layout->feature_count = max_int(layout->feature_count, node->feature + 1);
    struct subtree yes = layout->subtrees[node->if_true], no = layout->subtrees[node->if_false];
    if (node->mode == MODE_NEQ) // which holds for a missing value
        return set_test(layout, node, (struct membership){node->feature, false, no, yes});
    if (node->mode == MODE_EQ || node->mode == MODE_MEMBER || isnan(node->values[0]))
        return set_test(layout, node, (struct membership){node->feature, node->missing_is_true, yes, no});
    uint64_t threshold = order_of(node->values[0]) - (node->mode == MODE_LT || node->mode == MODE_GTE);
    if (node->mode == MODE_LEQ || node->mode == MODE_LT)
        return split(layout, node->feature, threshold, !node->missing_is_true, yes, no);
    return split(layout, node->feature, threshold, node->missing_is_true, no, yes);
}

// Children first, on a stack of its own because a tree may be very deep.
static void lay_out_trees(struct layout *layout)
{
    const struct forest *forest = layout->forest;
    int *path = NEW_ARRAY(layout->arena, int, forest->node_count + 1);
    for (int tree = 0; tree < forest->roots.count; tree++) {
        path[0] = forest->roots.items[tree];
        for (int top = 0; layout->subtrees[path[0]].state != DONE;) {
            const struct tree_node *node = &forest->nodes[path[top]];
            int child = layout->subtrees[node->if_true].state == DONE ? node->if_false : node->if_true;
            layout->subtrees[path[top]].state = OPEN;
            if (layout->subtrees[child].state == OPEN)
                invalid("tree %d has a cycle: the node at position %d is below itself", tree, child);
            if (layout->subtrees[child].state == UNSEEN)
                path[++top] = child;
            else
                layout->subtrees[path[top--]] = branch(layout, node);
        }
    }
}

// ---- Leaves ----

bool has_negative_weight(const struct forest *forest)
{
    for (int i = 0; i < forest->vote_count; i++)
        if (forest->votes[i].vote.weight < 0)
            return true;
    return false;
}

// Gives each leaf its stretch of `votes`, and returns the longest. Old converters gave branches votes too.
static int64_t gather_votes(struct layout *layout, bool keeps_zeros, struct forest_vote *votes)
{
    const struct forest *forest = layout->forest;
    for (int i = 0; i < forest->vote_count; i++) {
        struct leaf_vote given = forest->votes[i];
        if (given.vote.target < 0 || given.vote.target >= forest->target_count)
            invalid("a leaf votes for class or target %" PRId64 ", but there are %" PRId64, given.vote.target,
                    forest->target_count);
        layout->subtrees[given.leaf].root.votes.count += keeps_zeros || given.vote.weight != 0;
    }
    int64_t most = 0, end = 0;
    for (int i = 0; i < forest->node_count; i++) {
        struct subtree *leaf = &layout->subtrees[i];
        leaf->state = forest->nodes[i].mode == MODE_LEAF ? DONE : UNSEEN;
        most = max_int(most, leaf->root.votes.count);
        leaf->root.votes.first = (uint32_t)(end += leaf->root.votes.count);
    }
    for (int i = forest->vote_count - 1; i >= 0; i--) {
        struct leaf_vote given = forest->votes[i];
        if (keeps_zeros || given.vote.weight != 0)
            votes[--layout->subtrees[given.leaf].root.votes.first] =
                (struct forest_vote){given.vote.target, given.vote.weight + 0.0};
    }
    return most;
}

static void put_votes_in_leaves(struct layout *layout, const struct forest_vote *votes)
{
    for (int i = 0; i < layout->slots.count; i++) {
        struct forest_slot *slot = &layout->slots.items[i];
        if (slot->column)
            continue;
        struct forest_vote only =
            slot->votes.count ? votes[slot->votes.first] : (struct forest_vote){0, -0.0};
        slot->vote.weight = (float)only.weight;
        slot->vote.target = (uint32_t)only.target;
    }
}

// ---- The call ----

static struct value *table_of(struct lowering *op, const void *rows, int64_t count)
{
    _Static_assert(sizeof(struct forest_slot) == 2 * sizeof(int64_t), "a row is two int64");
    return ir_constant(op->builder, INGOT_INT64, 2, (int64_t[]){count, 2},
                       arena_copy(op->arena, rows, (size_t)count * 2 * sizeof(int64_t)));
}

struct value *run_forest(struct lowering *op, const struct forest *forest, struct value *rows,
                         enum forest_aggregate aggregate)
{
    struct builder *b = op->builder;
    if (forest->target_count > MOST_TARGETS)
        throw_error(INGOT_LIMIT, "%" PRId64 " classes or targets are over the limit of %d",
                    forest->target_count, MOST_TARGETS);
    if (forest->roots.count == 0)
        invalid("expected at least one tree");
    struct arena *arena = child_arena(op->arena);
    struct layout layout = {
        .arena = arena, .forest = forest, .subtrees = NEW_ARRAY(arena, struct subtree, forest->node_count)};
    int64_t groups = divide_up(forest->roots.count, TREES_IN_GROUP);
    LIST_PUSH(arena, &layout.columns, (struct forest_column){0});
    for (int64_t i = 0; i < groups * TREES_IN_GROUP; i++) // those past the last tree stay leaves with no vote
        LIST_PUSH(arena, &layout.slots, (struct forest_slot){.next = (uint32_t)i});

    // Most leaves of a random forest vote 0 for all classes but one. That counts only against negative
    // scores.
    struct forest_vote *votes = NEW_ARRAY(arena, struct forest_vote, forest->vote_count);
    int64_t most_votes = gather_votes(&layout, aggregate != FOREST_SUM || has_negative_weight(forest), votes);
    lay_out_trees(&layout);
    int64_t *depths = NEW_ARRAY(op->arena, int64_t, groups);
    for (int tree = 0; tree < forest->roots.count; tree++) {
        struct subtree whole = layout.subtrees[forest->roots.items[tree]];
        place(&layout, tree, whole.root);
        depths[tree / TREES_IN_GROUP] = max_int(depths[tree / TREES_IN_GROUP], whole.depth);
    }
    if (aggregate == FOREST_SUM && most_votes <= 1 && rows->type == INGOT_FLOAT32) {
        aggregate = FOREST_SUM_OF_ONE;
        put_votes_in_leaves(&layout, votes);
    }

    const struct dim *needed = ir_dim(b, layout.feature_count);
    ir_require(b, dim_less_equal(needed, rows->shape.dims[1]), "the trees need {} features, but found {}",
               needed, rows->shape.dims[1]);
    struct builtin_request call = {
        &forest_kernel,
        {rows, table_of(op, layout.columns.items, layout.columns.count),
         table_of(op, layout.slots.items, layout.slots.count),
         table_of(op, votes, aggregate == FOREST_SUM_OF_ONE ? 0 : forest->vote_count),
         int64_vector(b, groups, depths)},
        {rows->type},
        {{2, {rows->shape.dims[0], ir_dim(b, forest->target_count)}}},
        .dims = {ir_dim(b, aggregate)}};
    arena_free(arena);
    return call_builtin(b, &call)[0];
}
