// Fusion: groups nodes into kernels.
//
// Heavy ops take their epilogues first. Then the nodes are visited from last to first, so that a node's
// readers all have kernels. A node joins the first of those kernels if that can compute each of its elements
// just once, and is also stored there if any other needs it. Otherwise it becomes the root of a new kernel.
// Strided views and values that cost next to nothing are repeated in every kernel that reads them.
#include <string.h>

#include "compiler/passes/fuse/fusion.h"
#include "compiler/passes/passes.h"

enum { MAX_PIECES = 32, MAX_RESHAPES = 16, FREE_COST = 8 };

// A value is computed anew in each kernel, if that takes at most so many additions on one tensor in memory.
enum { CHEAP_COST = 2 };

// A transpose of fewer elements is read where it lies.
enum { LEAST_TRANSPOSED = 4096 };

// A kernel while it grows.
struct group {
    struct kernel *kernel;
    int size, pieces, operands;
    bool root_per_row;
    LIST(enum level) output_levels;
};

struct facts {
    LIST(struct use) uses;
    const struct node *reduction; // the one that it is a function of, element for element
    struct group *reducer;        // the last one made whose root reduces it
    int cost;       // of computing it from positions and dims alone; above FREE_COST if it cannot be
    int cheap_cost; // likewise from one tensor in memory, and what is broadcast to it; 0 if it cannot be
};

struct fuser {
    struct module *module;
    struct facts *facts;   // by value number
    struct group **groups; // by the position of the kernel's root
    bool enabled;
};

static struct frame frame_of(const struct node *reduction)
{
    return (struct frame){reduction->inputs[0], reduction->attributes.reduce.axes};
}

static int long_axes(const struct shape *shape)
{
    int count = 0;
    for (int i = 0; i < shape->rank; i++)
        count += !dim_is(shape->dims[i], 1);
    return count;
}

static int cheap_cost_of(const struct fuser *fuser, const struct node *node)
{
    int cost = op_info(node->op)->cost, tensors = 0;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        if (!shape_equal(&input->shape, &node->outputs[0]->shape) || (i && input == node->inputs[0]))
            continue;
        tensors += type_bits(input->type) > type_bits(node->outputs[0]->type) && node->op == OP_CAST ? 2 : 1;
        if (input->producer && !input->stored)
            cost += fuser->facts[input->number].cheap_cost ?: CHEAP_COST + 1;
    }
    return tensors == 1 && cost <= CHEAP_COST ? (int)max_int(cost, 1) : 0;
}

static void find_facts(struct fuser *fuser, const struct node *node)
{
    const struct value *result = node->outputs[0];
    struct facts *facts = &fuser->facts[result->number];
    bool scalar = op_info(node->op)->class == CLASS_SCALAR;
    bool may_be_free =
        node_is_strided_view(node) || (scalar && (long_axes(&result->shape) <= 1 || !node->input_count));
    facts->cost = may_be_free ? op_info(node->op)->cost : FREE_COST + 1;
    facts->cheap_cost = scalar && node->placement == ON_HOST ? cheap_cost_of(fuser, node) : 0;
    facts->reduction = node->op == OP_REDUCE ? node : NULL;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        const struct facts *operand = &fuser->facts[input->number];
        if (input->producer && node_is_fusable(input->producer))
            facts->cost += operand->cost;
        else if (!value_is_constant(input) || long_axes(&input->shape))
            facts->cost += FREE_COST + 1;
        if (!facts->reduction &&
            (node->op == OP_RESHAPE || (scalar && shape_equal(&input->shape, &result->shape))))
            facts->reduction = operand->reduction;
    }
    facts->cost = (int)min_int(facts->cost, FREE_COST + 1);
}

static bool is_aligned(struct use use)
{
    return use.level <= LEVEL_ROW;
}

static bool same_place(const struct fuser *fuser, struct use a, struct use b)
{
    if (a.group != b.group || !is_aligned(a) || !is_aligned(b))
        return false;
    const struct group *group = a.group;
    struct use *both[] = {&a, &b};
    for (int i = 0; i < 2; i++) {
        if (both[i]->level == LEVEL_ROOT && group->kernel->frame.input) {
            both[i]->level = group->root_per_row ? LEVEL_ROW : LEVEL_ELEMENT;
            both[i]->frame = group->kernel->frame;
        }
    }
    return a.level == b.level && (a.level != LEVEL_ROW || frames_match(fuser->module, a.frame, b.frame));
}

static void add_use(struct fuser *fuser, const struct value *value, struct use use)
{
    struct facts *facts = &fuser->facts[value->number];
    if (!value->producer)
        return;
    for (int i = facts->uses.count - 1; i >= 0 && facts->uses.items[i].group == use.group && is_aligned(use);
         i--) {
        struct use *known = &facts->uses.items[i];
        if (same_place(fuser, *known, use)) {
            known->cuttable &= use.cuttable;
            known->reshapes = (int)max_int(known->reshapes, use.reshapes);
            return;
        }
    }
    LIST_PUSH(fuser->module->pass_arena, &facts->uses, use);
}

static void compute_in(struct fuser *fuser, struct node *node, struct use use)
{
    struct kernel *kernel = use.group->kernel;
    if (!kernel->nodes.count || kernel->nodes.items[kernel->nodes.count - 1] != node)
        LIST_PUSH(fuser->module->arena, &kernel->nodes, node);
    for (int i = 0; i < node->input_count; i++)
        add_use(fuser, node->inputs[i], node_is_fusable(node) ? use_of_input(use, node, i) : use);
}

static void add_output(struct fuser *fuser, struct group *group, struct value *value, enum level level,
                       const char *why)
{
    value->stored = value->stored ? value->stored : why;
    group->operands++;
    LIST_PUSH(fuser->module->arena, &group->kernel->outputs, (struct kernel_output){value, false});
    LIST_PUSH(fuser->module->pass_arena, &group->output_levels, level);
}

static int piece_count(const struct node *node)
{
    return node->op == OP_PAD ? 3 : node->op == OP_CONCAT ? node->input_count : 1;
}

static void admit(struct fuser *fuser, struct node *node, struct use use)
{
    struct group *group = use.group;
    const struct node *reduction = use.level == LEVEL_ROW || node->op == OP_REDUCE
                                       ? fuser->facts[node->outputs[0]->number].reduction
                                       : NULL;
    if (reduction && !group->kernel->frame.input) {
        group->kernel->kind = KERNEL_ROW;
        group->kernel->frame = frame_of(reduction);
        group->root_per_row = use.level == LEVEL_ROOT;
    }
    node->kernel = group->kernel;
    group->size++;
    group->operands += operands_added(node);
    group->pieces *= piece_count(node);
    compute_in(fuser, node, use);
}

static struct group *group_of(struct fuser *fuser, struct kernel *kernel)
{
    struct group **group = &fuser->groups[kernel->root->position];
    if (!*group) {
        *group = NEW(fuser->module->pass_arena, struct group);
        **group = (struct group){.kernel = kernel, .pieces = 1, .operands = 1 + kernel->epilogue_operands};
    }
    return *group;
}

static struct group *start_group(struct fuser *fuser, struct node *root, enum kernel_kind kind,
                                 const char *why)
{
    struct kernel *kernel = NEW(fuser->module->arena, struct kernel);
    kernel->kind = kind;
    kernel->root = root;
    root->kernel = kernel;
    struct group *group = group_of(fuser, kernel);
    for (int i = 0; i < root->output_count; i++)
        add_output(fuser, group, root->outputs[i], LEVEL_ROOT, why);
    return group;
}

// Whether the kernel can run over the rows of this reduction, with the use at one element a row.
static const char *why_not_by_rows(const struct fuser *fuser, struct use use, const struct node *reduction)
{
    const struct group *group = use.group;
    struct frame frame = frame_of(reduction);
    if (group->kernel->heavy)
        return "its reader is a tuned kernel's epilogue, which cannot reduce";
    if (group->pieces > 1)
        return "its reader's loops are cut by a pad or concat";
    if (use.level == LEVEL_ROW ? !frames_match(fuser->module, use.frame, frame) : use.level != LEVEL_ROOT)
        return "it is not read row by row, so it would be reduced again";
    if (group->kernel->frame.input && (!frames_match(fuser->module, group->kernel->frame, frame) ||
                                       (use.level == LEVEL_ROOT && !group->root_per_row)))
        return "its reader already reduces over other axes";
    return NULL;
}

static const char *why_not_in(const struct fuser *fuser, const struct node *node, struct use use,
                              bool needed_elsewhere)
{
    const struct group *group = use.group;
    const struct node *reduction = fuser->facts[node->outputs[0]->number].reduction;
    if (!fuser->enabled)
        return "fusion is off";
    if (use.across && node->op == OP_PERMUTE && node->outputs[0]->stored)
        return node->outputs[0]->stored;
    if (use.level == LEVEL_MEMORY)
        return "its reader needs it in memory";
    if (group->size >= MAX_KERNEL_NODES || use.reshapes >= MAX_RESHAPES)
        return "its reader's kernel has reached the size limit";
    if (takes_few_arguments(fuser->module, node) &&
        group->operands + operands_added(node) + needed_elsewhere >
            (group->kernel->heavy ? FEW_EPILOGUE_OPERANDS : FEW_OPERANDS))
        return "its reader's kernel has as many operands as the device takes";
    if (needed_elsewhere && (group->kernel->heavy || !is_aligned(use)))
        return "several kernels read it, and the first cannot store it on the way";
    if (node->op == OP_REDUCE || (reduction && use.level == LEVEL_ROW))
        return why_not_by_rows(fuser, use, reduction);
    if (use.across && node->op == OP_GATHER)
        return "its reader goes across the rows that it gathers";
    if (use.repeated)
        return "it is read many times over, through a broadcast or a gather";
    if (piece_count(node) > 1 && (!use.cuttable || group->kernel->kind != KERNEL_MAP ||
                                  group->pieces > MAX_PIECES / piece_count(node)))
        return "its reader's loops cannot be cut at its seams";
    return NULL;
}

// Reductions of one value over the same axes, such as its least and its greatest, read it once between them.
static bool join_sibling(struct fuser *fuser, struct node *node, const struct use *first, const char *why)
{
    struct group *group =
        node->op == OP_REDUCE && fuser->enabled ? fuser->facts[node->inputs[0]->number].reducer : NULL;
    if (!group || group->kernel->frame.axes != node->attributes.reduce.axes ||
        group->size >= MAX_KERNEL_NODES || node->placement != ON_HOST ||
        group->kernel->root->placement != ON_HOST || !first ||
        first->group->kernel->root->position <= group->kernel->root->position)
        return false;
    add_output(fuser, group, node->outputs[0], LEVEL_ROW, why);
    admit(fuser, node, (struct use){.group = group, .level = LEVEL_ROW, .frame = frame_of(node)});
    return true;
}

static void place_computed(struct fuser *fuser, struct node *node)
{
    struct value *value = node->outputs[0];
    const struct facts *facts = &fuser->facts[value->number];
    const struct use *first = NULL;
    for (int i = 0; i < facts->uses.count; i++)
        if (!first ||
            facts->uses.items[i].group->kernel->root->position < first->group->kernel->root->position)
            first = &facts->uses.items[i];

    const char *why = value->stored;
    if (first) {
        struct use use = *first;
        bool needed_elsewhere = value->stored != NULL;
        bool one_place = true;
        for (const struct use *other = facts->uses.items; other < facts->uses.items + facts->uses.count;
             other++) {
            needed_elsewhere |= other->group != use.group;
            one_place &= other == first || other->group != use.group || same_place(fuser, *other, use);
            use.cuttable &= other->group != use.group || other->cuttable;
        }
        why = one_place ? why_not_in(fuser, node, use, needed_elsewhere)
                        : "its reader needs it at several places at once";
        if (!why) {
            if (needed_elsewhere)
                add_output(fuser, use.group, value, use.level, "several kernels read it");
            admit(fuser, node, use);
            return;
        }
    }
    if (join_sibling(fuser, node, first, why))
        return;
    struct group *group = start_group(fuser, node, KERNEL_MAP, why);
    if (node->op == OP_REDUCE)
        fuser->facts[node->inputs[0]->number].reducer = group;
    bool across = node->op == OP_PERMUTE && first && first->across;
    admit(fuser, node, (struct use){.group = group, .level = LEVEL_ROOT, .across = across, .cuttable = true});
}

static bool has_several_readers(const struct facts *facts)
{
    for (int i = 1; i < facts->uses.count; i++)
        if (facts->uses.items[i].group != facts->uses.items[0].group)
            return true;
    return false;
}

static bool is_repeated_in_readers(const struct fuser *fuser, const struct node *node)
{
    const struct facts *facts = &fuser->facts[node->outputs[0]->number];
    if (node->outputs[0]->stored)
        return false;
    // Bytes and halves are quicker to read again and widen than floats are to store.
    bool widens = (node->op == OP_DEQUANTIZE && type_bits(node->inputs[0]->type) == 8) ||
                  (node->op == OP_CAST && type_is_half(node->inputs[0]->type) &&
                   node->outputs[0]->type == INGOT_FLOAT32);
    bool is_cheap = facts->cheap_cost && has_several_readers(facts);
    for (int i = 0; i < facts->uses.count; i++)
        is_cheap &= facts->uses.items[i].level <= LEVEL_ELEMENT && !facts->uses.items[i].group->kernel->heavy;
    return node_is_strided_view(node) || node->outputs[0]->is_decoded ||
           (fuser->enabled && (facts->cost <= FREE_COST || widens || is_cheap));
}

static int innermost_axis(const struct value *value)
{
    int place = value->shape.rank - 1;
    while (place > 0 && dim_is(value->shape.dims[value_axis(value, place)], 1))
        place--;
    return value_axis(value, place);
}

// Notes whether a permute's one reader goes across its memory. A row kernel would wait for a cache line at
// each element, so there the permute is stored, in the order of the rows.
static void note_crossing(struct fuser *fuser, const struct node *permute)
{
    struct value *value = permute->outputs[0];
    struct facts *facts = &fuser->facts[value->number];
    struct use *use = facts->uses.items;
    if (!fuser->enabled || permute->placement != ON_HOST || value->stored || facts->uses.count != 1 ||
        use->level > LEVEL_ELEMENT || use->group->kernel->heavy)
        return;
    const struct kernel *kernel = use->group->kernel;
    const struct value *domain = kernel->frame.input ? kernel->frame.input : kernel->root->outputs[0];
    int along = innermost_axis(domain);
    if (!shape_equal(&value->shape, &domain->shape) || innermost_axis(value) == along ||
        dim_nominal(domain->shape.dims[along]) < 2 * (int64_t)SHORT_LOOP ||
        dim_nominal(shape_count(fuser->module, &value->shape)) < LEAST_TRANSPOSED)
        return;
    use->across = true;
    if (kernel->frame.input) {
        value->stored = "its reader reduces rows that lie across its memory";
        value->has_order = domain->has_order;
        memcpy(value->order, domain->order, sizeof value->order);
    }
}

// A transfer is no kernel, but what it reads must not be left to a kernel that runs after it.
static void read_by_transfer(struct fuser *fuser, struct node *node)
{
    struct group *group = NEW(fuser->module->pass_arena, struct group);
    group->kernel = NEW(fuser->module->pass_arena, struct kernel);
    group->kernel->root = node;
    add_use(fuser, node->inputs[0], (struct use){.group = group, .level = LEVEL_MEMORY});
}

static void place(struct fuser *fuser, struct node *node)
{
    if (node->op == OP_PERMUTE && !node->kernel)
        note_crossing(fuser, node);
    if (node->op == OP_TRANSFER) {
        read_by_transfer(fuser, node);
    } else if (node->kernel) {
        struct group *group = group_of(fuser, node->kernel);
        bool in_registers = node->position <= node->kernel->registers.result->producer->position;
        compute_in(fuser, node,
                   (struct use){.group = group, .level = in_registers ? LEVEL_MEMORY : LEVEL_ROOT});
    } else if (!node_is_fusable(node)) {
        struct group *group = start_group(fuser, node, KERNEL_NODE, "a built-in op writes it");
        compute_in(fuser, node, (struct use){.group = group, .level = LEVEL_MEMORY});
    } else if (is_repeated_in_readers(fuser, node)) {
        const struct facts *facts = &fuser->facts[node->outputs[0]->number];
        for (int i = 0; i < facts->uses.count; i++)
            compute_in(fuser, node, facts->uses.items[i]);
    } else {
        place_computed(fuser, node);
    }
}

static void finish_group(struct graph *graph, const struct group *group)
{
    struct kernel *kernel = group->kernel;
    for (int i = 0; i < group->output_levels.count; i++) {
        enum level level = group->output_levels.items[i];
        kernel->outputs.items[i].per_row = level == LEVEL_ROW || (level == LEVEL_ROOT && group->root_per_row);
    }
    for (int i = 0, j = kernel->nodes.count - 1; i < j; i++, j--) {
        struct node *later = kernel->nodes.items[i];
        kernel->nodes.items[i] = kernel->nodes.items[j];
        kernel->nodes.items[j] = later;
    }
    LIST_PUSH(graph->module->arena, &graph->kernels, kernel);
}

static void form_kernels(struct graph *graph, bool enabled)
{
    struct module *module = graph->module;
    int value_count = graph_number_values(graph);
    struct fuser fuser = {module, NEW_ARRAY(module->pass_arena, struct facts, value_count),
                          NEW_ARRAY(module->pass_arena, struct group *, graph->nodes.count), enabled};
    graph_count_uses(graph);
    form_epilogues(graph, value_count, enabled ? MAX_KERNEL_NODES : 0);
    for (int i = 0; i < graph->nodes.count; i++)
        if (node_is_fusable(graph->nodes.items[i]))
            find_facts(&fuser, graph->nodes.items[i]);
    for (int i = graph->nodes.count - 1; i >= 0; i--)
        if (graph->nodes.items[i]->op != OP_CHECK)
            place(&fuser, graph->nodes.items[i]);
    for (int i = 0; i < graph->nodes.count; i++)
        if (fuser.groups[i])
            finish_group(graph, fuser.groups[i]);
    if (enabled && !graph_uses_gpu(graph))
        form_chains(graph, value_count);
    for (int i = 0; i < graph->kernels.count; i++) {
        graph->kernels.items[i]->id = module->kernels.count;
        LIST_PUSH(module->arena, &module->kernels, graph->kernels.items[i]);
    }
}

void fuse(struct graph *graph)
{
    form_kernels(graph, true);
}

void keep_apart(struct graph *graph)
{
    form_kernels(graph, false);
}
