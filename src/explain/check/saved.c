// Compares the model's tensors with those that another engine saved, in the graph's order.
#include <math.h>

#include "explain/check/check.h"
#include "io/tensor_file.h"
#include "kernels/fused/elements.h"
#include "model/options.h"

struct comparison {
    struct checker *checker;
    json_t *report;
    LIST(struct probe *) probes; // that have a saved tensor
    const struct probe *culprit;
    int compared, differing;
    double largest_error;
};

static ingot_tensor read_saved(struct arena *arena, const struct saved *saved)
{
    return saved->key ? saved->tensor : tensor_file_read(arena, saved->file, NULL).items->tensor;
}

static ingot_tensor converted(struct arena *arena, ingot_tensor tensor, ingot_type type)
{
    if (tensor.type == type)
        return tensor;
    int64_t count = element_count(&tensor);
    void *data = arena_alloc(arena, (size_t)count, type_size(type));
    for (int64_t i = 0; i < count; i++)
        element_from_double(type, data, i, element_as_double(tensor.type, tensor.data, i));
    return (ingot_tensor){type, tensor.rank, tensor.shape, data};
}

// NumPy lacks bfloat16, and scripts widen what they save. Floats agree only as far as the narrower type goes.
static ingot_type common_type(ingot_type a, ingot_type b)
{
    if (a == b || (type_is_float(a) && type_is_float(b)))
        return type_size(a) <= type_size(b) ? a : b;
    return INGOT_FLOAT64;
}

static void set_source(json_t *object, const struct saved *saved)
{
    set_member(object, "file", saved->file ? json_text(saved->file) : json_null());
    set_member(object, "array", saved->key ? json_text(saved->key) : json_null());
}

// With those saved too, the search could go further back.
static void list_unsaved_operands(json_t *finding, const struct probe *probe)
{
    json_t *list = add_list(finding, "unsaved_operands");
    for (int i = 0; i < probe->reads.count; i++)
        if (probe->reads.items[i]->is_compared && !probe->reads.items[i]->saved)
            add_item(list, json_text(probe->reads.items[i]->name));
}

static void compare_one(struct comparison *comparison, const struct probe *probe, const ingot_tensor *own,
                        struct saved *saved)
{
    struct checker *checker = comparison->checker;
    struct arena *arena = child_arena(checker->fetched);
    ingot_tensor as_saved = read_saved(arena, saved), ours = *own, theirs = as_saved;
    if (holds_numbers(own->type) && holds_numbers(as_saved.type)) {
        ours = converted(arena, ours, common_type(own->type, as_saved.type));
        theirs = converted(arena, theirs, ours.type);
    }
    // Integers must be equal, whatever type they were saved in.
    double tolerance = type_is_float(own->type) ? checker->tolerance : 0;
    struct difference difference = compare_tensors(&ours, &theirs, tolerance);
    saved->fits = difference.same_shape && own->type == as_saved.type;
    comparison->compared++;
    if (!difference.differs) {
        comparison->largest_error = fmax(comparison->largest_error, difference.error);
    } else if (!(saved->fits && differs_by_ties(probe, &ours, &theirs, difference)) &&
               !comparison->differing++) {
        comparison->culprit = probe;
        json_t *finding = start_finding(checker, comparison->report, "difference", probe->name, own);
        set_source(finding, saved);
        set_text(finding, "saved_type", type_name(as_saved.type));
        set_shape(finding, "saved_shape", &as_saved);
        set_difference(finding, difference, (ingot_named_tensor[]){{"ingot", *own}, {"saved", as_saved}});
        list_unsaved_operands(finding, probe);
    }
    arena_free(arena);
}

static void compare_all(struct comparison *comparison)
{
    struct checker *checker = comparison->checker;
    struct probe **probes = comparison->probes.items;
    const char **names = NEW_ARRAY(checker->analysis->arena, const char *, comparison->probes.count);
    comparison->largest_error = comparison->compared = comparison->differing = 0;
    set_member(comparison->report, "difference", json_null());
    for (int begin = 0, end = 0; begin < comparison->probes.count; begin = end) {
        end = fill_batch(probes, begin, comparison->probes.count, names);
        arena_free(checker->fetched);
        const ingot_tensor *own = fetch_tensors(checker, LOWERED, names + begin, end - begin);
        for (int i = begin; i < end; i++)
            for (struct saved *saved = probes[i]->saved; saved; saved = saved->next)
                compare_one(comparison, probes[i], &own[i - begin], saved);
    }
}

// As ties.c says, with the other engine in the plain program's place. Returns whether there is any cut.
static bool cut_at_saved(struct checker *checker)
{
    struct arena *arena = checker->analysis->arena;
    choose_cuts(checker);
    int kept = 0;
    for (int i = 0; i < checker->cuts.count; i++) {
        struct probe *probe = checker->cuts.items[i];
        probe->is_cut = probe->saved && probe->saved->fits;
        if (!probe->is_cut)
            continue;
        arena_free(checker->fetched);
        ingot_tensor saved = read_saved(checker->fetched, probe->saved);
        probe->plain_input = (ingot_named_tensor){arena_format(arena, "%s as saved", probe->name),
                                                  copy_tensor(arena, &saved, true)};
        checker->cuts.items[kept++] = probe;
    }
    checker->cuts.count = kept;
    return kept > 0;
}

// Agreeing inputs prove nothing, and an array that matches no name may be an output that is not compared.
// Returns whether neither is the case.
static bool covers_results(const struct comparison *comparison, saved_list all)
{
    const struct checker *checker = comparison->checker;
    bool has_result = false, has_stray = false;
    for (int i = 0; i < comparison->probes.count; i++)
        has_result |= comparison->probes.items[i]->is_compared;
    for (int i = 0; i < all.count; i++)
        has_stray |= all.items[i]->is_stray;
    onnx_names outputs = list_outputs(checker);
    json_t *unsaved = add_list(comparison->report, "unsaved_outputs");
    for (int i = 0; i < outputs.count; i++) {
        const struct probe *probe = map_get_name(&checker->names, outputs.items[i]);
        if (probe && probe->saved)
            has_result = true;
        else if (!probe || !probe->is_random)
            add_item(unsaved, json_text(outputs.items[i]));
    }
    return has_result && !(has_stray && json_array_size(unsaved));
}

bool compare_with_saved(struct checker *checker, saved_list all)
{
    struct comparison comparison = {checker,
                                    .report = set_member(checker->report, "expected", json_object())};
    for (int i = 0; i < checker->all.count; i++)
        if (checker->all.items[i]->saved)
            LIST_PUSH(checker->analysis->arena, &comparison.probes, checker->all.items[i]);
    compare_all(&comparison);
    if (may_tie(comparison.culprit) && cut_at_saved(checker))
        compare_all(&comparison);
    set_members(comparison.report,
                json_pack("{si si si sf}", "compared", comparison.compared, "differing", comparison.differing,
                          "cuts", checker->cuts.count, "largest_error", comparison.largest_error));
    json_t *unmatched = add_list(comparison.report, "unmatched");
    for (int i = 0; i < all.count; i++)
        if (all.items[i]->unmatched)
            set_source(add_item(unmatched, json_pack("{so}", "reason", json_text(all.items[i]->unmatched))),
                       all.items[i]);
    forget_cuts(checker);
    bool is_conclusive = covers_results(&comparison, all);
    set_member(comparison.report, "conclusive", json_boolean(is_conclusive));
    return is_conclusive && !comparison.differing;
}
