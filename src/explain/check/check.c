// Compares the optimised program with the plain one.
//
// Fetching a tensor keeps it from being fused or folded away, so there are two comparisons. One fetches every
// tensor, a batch at a time. The other runs the real program and, if an output differs, narrows the
// difference down by cutting the model short at one tensor after another. A NaN is traced likewise.
#include <ingot/explain.h>

#include <math.h>

#include "base/status.h"
#include "explain/check/check.h"
#include "model/options.h"

// ---- Running ----

// They last until the next call.
struct pair {
    const ingot_tensor *plain, *optimized;
};

static struct pair fetch_both(struct checker *checker, const char *const *names, int count)
{
    arena_free(checker->fetched);
    struct pair pair = {.plain = fetch_tensors(checker, PLAIN, names, count)};
    pair.optimized = fetch_tensors(checker, OPTIMIZED, names, count);
    return pair;
}

// ---- Findings ----

static bool has_found(const struct checker *checker, const char *key)
{
    return json_is_object(json_object_get(checker->report, key));
}

// Replaces any earlier finding.
static bool compare(struct checker *checker, const char *name, const ingot_tensor *optimized,
                    const ingot_tensor *plain, bool only_when_fused)
{
    const struct probe *probe = map_get_name(&checker->names, name);
    if (probe && probe->is_random)
        return false;
    struct difference difference = compare_tensors(optimized, plain, checker->tolerance);
    if (!difference.differs) {
        checker->largest_error = fmax(checker->largest_error, difference.error);
        return false;
    }
    if (differs_by_ties(probe, optimized, plain, difference))
        return false;
    checker->culprit = probe;
    json_t *finding = start_finding(checker, checker->report, "difference", name, plain);
    set_member(finding, "only_when_fused", json_boolean(only_when_fused));
    set_shape(finding, "optimized_shape", optimized);
    set_difference(finding, difference, (ingot_named_tensor[]){{"optimized", *optimized}, {"plain", *plain}});
    return true;
}

static const char *weight_with_nan(struct arena *arena, const struct probe *probe)
{
    for (int i = 0; i < probe->reads.count; i++) {
        const struct onnx_tensor *weight = probe->reads.items[i]->weight;
        if (weight && find_extremes(weight->type, onnx_tensor_data(arena, weight), weight->count).nans)
            return weight->name;
    }
    return NULL;
}

static bool is_unhealthy(const struct probe *probe, struct extremes extremes)
{
    return !probe->is_tested && (extremes.nans || (extremes.infinities && probe->masking != MASKING));
}

// Replaces any earlier finding.
static bool look_for_non_finite(struct checker *checker, struct probe *probe, const ingot_tensor *optimized,
                                const ingot_tensor *plain)
{
    const ingot_tensor *tensors[] = {[PLAIN] = plain, [OPTIMIZED] = optimized};
    struct extremes found[2];
    for (int side = PLAIN; side <= OPTIMIZED; side++)
        found[side] = find_extremes(tensors[side]->type, tensors[side]->data, element_count(tensors[side]));
    bool has_extreme = found[PLAIN].has_extreme || found[OPTIMIZED].has_extreme;
    probe->masking = has_extreme && probe->node && reads_masking(checker, probe) ? MASKING : NOT_MASKING;
    bool in_plain = is_unhealthy(probe, found[PLAIN]), in_optimized = is_unhealthy(probe, found[OPTIMIZED]);
    if (!in_plain && !in_optimized)
        return false;
    const ingot_tensor *tensor = in_plain ? plain : optimized;
    struct extremes extremes = found[in_plain ? PLAIN : OPTIMIZED];
    int64_t index = extremes.nans ? extremes.first_nan : extremes.first_infinity;
    const char *weight = extremes.nans ? weight_with_nan(checker->fetched, probe) : NULL;
    json_t *finding = start_finding(checker, checker->report, "non_finite", probe->name, tensor);
    set_integer(finding, "nans", extremes.nans);
    set_integer(finding, "infinities", extremes.infinities);
    set_text(finding, "program", !in_plain ? "optimized" : in_optimized ? "both" : "plain");
    set_index(finding, tensor, index);
    set_member(finding, "value", element_json(tensor, index));
    set_member(finding, "weight", weight ? json_text(weight) : json_null());
    return true;
}

// ---- Every tensor ----

static void compare_every_tensor(struct checker *checker)
{
    struct probe **probes = checker->probes.items;
    const char **names = NEW_ARRAY(checker->analysis->arena, const char *, checker->probes.count);
    for (int begin = 0, end = 0; begin < checker->probes.count; begin = end) {
        end = fill_batch(probes, begin, checker->probes.count, names);
        struct pair pair = fetch_both(checker, names + begin, end - begin);
        for (int i = begin; i < end; i++) {
            const ingot_tensor *plain = &pair.plain[i - begin], *optimized = &pair.optimized[i - begin];
            if (!has_found(checker, "non_finite"))
                look_for_non_finite(checker, probes[i], optimized, plain);
            if (!has_found(checker, "difference"))
                compare(checker, names[i], optimized, plain, false);
        }
    }
}

// ---- The real program ----

// Gives the probes that `last` is made from the checker's latest visit.
static void visit_ancestors(struct checker *checker, const struct probe *last)
{
    int visit = ++checker->visits;
    LIST(const struct probe *) pending = {0};
    LIST_PUSH(checker->fetched, &pending, last);
    while (pending.count) {
        const struct probe *probe = pending.items[--pending.count];
        for (int i = 0; i < probe->reads.count; i++) {
            if (probe->reads.items[i]->visit != visit)
                LIST_PUSH(checker->fetched, &pending, probe->reads.items[i]);
            probe->reads.items[i]->visit = visit;
        }
    }
}

// The middle suspect. At the end it is each operand of the culprit that has only been cleared along with some
// other tensor, which may have hidden its error as an ArgMax would.
static struct probe *next_suspect(const struct checker *checker, const struct probe *culprit)
{
    int count = 0;
    for (int i = 0; i < checker->probes.count; i++)
        count += checker->probes.items[i]->standing == SUSPECT;
    for (int i = 0, passed = 0; i < checker->probes.count; i++)
        if (checker->probes.items[i]->standing == SUSPECT && passed++ == count / 2)
            return checker->probes.items[i];
    for (int i = 0; i < culprit->reads.count; i++)
        if (culprit->reads.items[i]->is_compared && culprit->reads.items[i]->standing != AGREES)
            return culprit->reads.items[i];
    return NULL;
}

// Each makes a finding if it is true.
typedef bool test(struct checker *checker, struct probe *probe, const ingot_tensor *optimized,
                  const ingot_tensor *plain);

static bool differs_when_fused(struct checker *checker, struct probe *probe, const ingot_tensor *optimized,
                               const ingot_tensor *plain)
{
    return compare(checker, probe->name, optimized, plain, true);
}

// With one tensor as the only output, all that leads to it is still fused and folded.
static void bisect(struct checker *checker, const struct probe *culprit, test *is_faulty)
{
    struct probe **probes = checker->probes.items;
    visit_ancestors(checker, culprit);
    for (int i = 0; i < checker->probes.count; i++)
        probes[i]->standing = probes[i]->visit == checker->visits ? SUSPECT : UNRELATED;
    for (struct probe *probe; (probe = next_suspect(checker, culprit));) {
        struct pair pair = fetch_both(checker, &probe->name, 1);
        bool faulty = is_faulty(checker, probe, pair.optimized, pair.plain);
        visit_ancestors(checker, probe);
        for (int i = 0; i < checker->probes.count; i++)
            if (probes[i]->standing == SUSPECT && (probes[i]->visit == checker->visits) != faulty)
                probes[i]->standing = faulty ? UNRELATED : CLEARED;
        probe->standing = faulty ? UNRELATED : AGREES;
        culprit = faulty ? probe : culprit;
    }
}

// The cuts are outputs too, or what leads to them would not run.
onnx_names list_outputs(const struct checker *checker)
{
    const struct analysis *analysis = checker->analysis;
    const struct onnx_graph *graph = &analysis->compilation.onnx->graph;
    int count = analysis->options.output_count ? (int)analysis->options.output_count : graph->outputs.count;
    onnx_names names = {0};
    for (int i = 0; i < checker->cuts.count; i++)
        LIST_PUSH(analysis->arena, &names, checker->cuts.items[i]->name);
    for (int i = 0; i < count; i++) {
        const char *name =
            analysis->options.output_count ? analysis->options.outputs[i] : graph->outputs.items[i].name;
        const struct probe *probe = map_get_name(&checker->names, name);
        if (!probe || !probe->is_cut)
            LIST_PUSH(analysis->arena, &names, name);
    }
    return names;
}

// Looks for whichever of a difference and a NaN has not been found yet.
static void compare_outputs(struct checker *checker)
{
    onnx_names names = list_outputs(checker);
    struct pair pair = fetch_both(checker, names.items, names.count);
    const struct probe *differing = NULL, *non_finite = NULL;
    for (int i = 0; i < names.count; i++) {
        struct probe *probe = map_get_name(&checker->names, names.items[i]);
        if (!has_found(checker, "difference") &&
            compare(checker, names.items[i], &pair.optimized[i], &pair.plain[i], true))
            differing = probe;
        if (!has_found(checker, "non_finite") && probe && probe->is_compared &&
            look_for_non_finite(checker, probe, &pair.optimized[i], &pair.plain[i]))
            non_finite = probe;
    }
    if (differing)
        bisect(checker, differing, differs_when_fused);
    if (non_finite)
        bisect(checker, non_finite, look_for_non_finite);
}

static void compare_programs(struct checker *checker)
{
    compare_every_tensor(checker);
    if (!has_found(checker, "difference") || !has_found(checker, "non_finite"))
        compare_outputs(checker);
}

// ---- Ties ----

static void compare_with_cuts(struct checker *checker)
{
    struct arena *arena = checker->analysis->arena;
    choose_cuts(checker);
    if (!checker->cuts.count)
        return;
    onnx_names names = list_outputs(checker);
    arena_free(checker->fetched);
    const ingot_tensor *plain = fetch_tensors(checker, PLAIN, names.items, checker->cuts.count);
    for (int i = 0; i < checker->cuts.count; i++)
        checker->cuts.items[i]->plain_input =
            (ingot_named_tensor){arena_format(arena, "%s of the plain program", checker->cuts.items[i]->name),
                                 copy_tensor(arena, &plain[i], true)};
    set_member(checker->report, "difference", json_null());
    checker->largest_error = 0;
    compare_programs(checker);
}

static void check_inputs(const struct checker *checker)
{
    for (size_t i = 0; i < checker->input_count; i++) {
        struct error error = {0};
        size_t bytes;
        if (!checker->inputs[i].name)
            throw_error(INGOT_BAD_ARGUMENT, "the name of input %zu is NULL", i);
        if (checker->analysis->options.preprocess && checker->inputs[i].tensor.type == INGOT_SEQUENCE)
            continue; // images, which are checked when they are fed
        if (!check_tensor(&checker->inputs[i].tensor, "input", checker->inputs[i].name, &bytes, &error))
            rethrow(&error);
    }
}

static const char *check_model(struct analysis *analysis, void *argument)
{
    struct checker *checker = argument;
    checker->analysis = analysis;
    checker->fetched = child_arena(analysis->arena);
    check_inputs(checker);
    find_probes(checker);
    saved_list saved = checker->expected ? match_saved(checker) : (saved_list){0};
    int random = 0;
    for (int i = 0; i < checker->probes.count; i++)
        random += checker->probes.items[i]->is_random;
    json_t *report = checker->report =
        keep_json(analysis->arena, json_pack("{sb si si sf sn sn}", "passed", true, "tensors",
                                             checker->probes.count - random, "random_tensors", random,
                                             "tolerance", checker->tolerance, "difference", "non_finite"));
    for (size_t i = 0; i < checker->input_count && !has_found(checker, "non_finite"); i++)
        look_for_non_finite(checker, map_get_name(&checker->names, checker->inputs[i].name),
                            &checker->inputs[i].tensor, &checker->inputs[i].tensor);
    compare_programs(checker);
    if (may_tie(checker->culprit))
        compare_with_cuts(checker);
    set_members(report, json_pack("{sb si}", "passed",
                                  !has_found(checker, "difference") && !has_found(checker, "non_finite"),
                                  "cuts", checker->cuts.count));
    set_member(checker->report, "largest_error", json_real(checker->largest_error));
    json_t *losses = add_list(report, "losses");
    forget_cuts(checker);
    onnx_names outputs = list_outputs(checker);
    if (analysis->options.precision != INGOT_PRECISION_EXACT)
        report_loss(checker, outputs.items, outputs.count, losses);
    if (checker->expected && !compare_with_saved(checker, saved))
        set_member(report, "passed", json_false());
    return serialize_json(analysis->arena, report, 0);
}

ingot_status ingot_check_against(const char *path, const ingot_options *options,
                                 const ingot_named_tensor *inputs, size_t input_count,
                                 const ingot_expected *expected, double tolerance, char **json)
{
    if (!json || (input_count && !inputs) || (expected && expected->count && !expected->tensors))
        return api_refuse(INGOT_BAD_ARGUMENT, "a list of tensors or the place for the result is NULL");
    if (!(tolerance >= 0 && tolerance < 1))
        return api_refuse(INGOT_BAD_ARGUMENT, "expected a tolerance from 0 to below 1, got %g", tolerance);
    struct checker checker = {
        .inputs = inputs, .input_count = input_count, .expected = expected, .tolerance = tolerance};
    return analyse_model(path, options, check_model, &checker, json);
}

ingot_status ingot_check(const char *path, const ingot_options *options, const ingot_named_tensor *inputs,
                         size_t input_count, double tolerance, char **json)
{
    return ingot_check_against(path, options, inputs, input_count, NULL, tolerance, json);
}
