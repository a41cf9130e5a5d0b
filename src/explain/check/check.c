// Compares the optimised program with the plain one.
//
// Fetching a tensor keeps it from being fused or folded away, so there are two comparisons. One fetches every
// tensor, a batch at a time. The other runs the real program and, if an output differs, narrows the
// difference down by cutting the model short at one tensor after another. A NaN is traced likewise.
#include <ingot/explain.h>

#include <math.h>

#include "base/status.h"
#include "explain/check/check.h"
#include "kernels/fused/elements.h"
#include "model/options.h"

// What one run fetches, unless a single tensor is larger. Two batches and one model are in memory at a time.
enum { BATCH_BYTES = 128 << 20 };

struct verdict {
    struct checker checker;
    struct arena fetched; // the tensors that are being compared
    json_t *result;
    double largest_error;
    const struct probe *culprit; // of the difference, or NULL
};

// ---- Running ----

// They last until the next call.
struct pair {
    const ingot_tensor *plain, *optimized;
};

static struct pair fetch_both(struct verdict *verdict, const char *const *names, int count)
{
    arena_free(&verdict->fetched);
    struct pair pair = {.plain = fetch_tensors(&verdict->checker, &verdict->fetched, PLAIN, names, count)};
    pair.optimized = fetch_tensors(&verdict->checker, &verdict->fetched, OPTIMIZED, names, count);
    return pair;
}

// ---- Findings ----

static json_t *number_json(double number)
{
    if (isfinite(number))
        return json_real(number);
    return json_string(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

static json_t *element_json(const ingot_tensor *tensor, int64_t index)
{
    if (tensor->type == INGOT_STRING)
        return json_text(((char **)tensor->data)[index]);
    if (tensor->type == INGOT_SEQUENCE)
        return json_string("a tensor");
    return number_json(element_as_double(tensor->type, tensor->data, index));
}

static void set_shape(json_t *finding, const char *key, const ingot_tensor *tensor)
{
    json_t *shape = add_list(finding, key);
    for (int i = 0; i < tensor->rank; i++)
        add_item(shape, json_integer(tensor->shape[i]));
}

static void set_index(json_t *finding, const ingot_tensor *tensor, int64_t index)
{
    json_t *position = add_list(finding, "index");
    int64_t stride = element_count(tensor);
    for (int i = 0; i < tensor->rank; i++) {
        stride /= tensor->shape[i];
        add_item(position, json_integer(index / stride % tensor->shape[i]));
    }
}

static json_t *start_finding(struct verdict *verdict, const char *key, const char *name,
                             const ingot_tensor *tensor)
{
    const struct probe *probe = map_get_name(&verdict->checker.names, name);
    bool made = probe && probe->node;
    json_t *finding = set_member(verdict->result, key,
                                 json_pack("{so so so ss}", "tensor", json_text(name), "node",
                                           made ? json_text(probe->node_name) : json_null(), "operator",
                                           made ? json_text(probe->node->op) : json_null(), "type",
                                           type_name(tensor->type)));
    set_shape(finding, "shape", tensor);
    set_member(finding, "elements", json_integer(element_count(tensor)));
    return finding;
}

static bool has_found(const struct verdict *verdict, const char *key)
{
    return json_is_object(json_object_get(verdict->result, key));
}

// Replaces any earlier finding.
static bool compare(struct verdict *verdict, const char *name, const ingot_tensor *optimized,
                    const ingot_tensor *plain, bool only_when_fused)
{
    const struct probe *probe = map_get_name(&verdict->checker.names, name);
    if (probe && probe->is_random)
        return false;
    struct gap gap = measure_gap(optimized, plain, verdict->checker.tolerance);
    if (!gap.parts) {
        verdict->largest_error = fmax(verdict->largest_error, gap.error);
        return false;
    }
    if (differs_by_ties(probe, optimized, plain, gap))
        return false;
    verdict->culprit = probe;
    json_t *finding = start_finding(verdict, "difference", name, plain);
    set_member(finding, "only_when_fused", json_boolean(only_when_fused));
    set_shape(finding, "optimized_shape", optimized);
    if (gap.same_shape) {
        set_members(finding,
                    json_pack("{sI so}", "count", (json_int_t)gap.count, "error", number_json(gap.error)));
        set_index(finding, plain, gap.index);
        set_member(finding, "optimized", element_json(optimized, gap.index));
        set_member(finding, "plain", element_json(plain, gap.index));
    }
    return true;
}

static const char *weight_with_nan(const struct probe *probe)
{
    for (int i = 0; i < probe->reads.count; i++) {
        const struct onnx_tensor *weight = probe->reads.items[i]->weight;
        if (weight && take_census(weight->type, weight->data, weight->count).nans)
            return weight->name;
    }
    return NULL;
}

static bool is_unhealthy(const struct probe *probe, struct census census)
{
    return !probe->is_tested && (census.nans || (census.infinities && probe->masking != MASKING));
}

// Replaces any earlier finding.
static bool look_for_non_finite(struct verdict *verdict, struct probe *probe, const ingot_tensor *optimized,
                                const ingot_tensor *plain)
{
    const ingot_tensor *tensors[] = {[PLAIN] = plain, [OPTIMIZED] = optimized};
    struct census censuses[2];
    for (int side = PLAIN; side <= OPTIMIZED; side++)
        censuses[side] = take_census(tensors[side]->type, tensors[side]->data, element_count(tensors[side]));
    bool has_extreme = censuses[PLAIN].has_extreme || censuses[OPTIMIZED].has_extreme;
    probe->masking =
        has_extreme && probe->node && reads_masking(&verdict->checker, probe) ? MASKING : NOT_MASKING;
    bool in_plain = is_unhealthy(probe, censuses[PLAIN]),
         in_optimized = is_unhealthy(probe, censuses[OPTIMIZED]);
    if (!in_plain && !in_optimized)
        return false;
    const ingot_tensor *tensor = in_plain ? plain : optimized;
    struct census census = censuses[in_plain ? PLAIN : OPTIMIZED];
    int64_t index = census.nans ? census.first_nan : census.first_infinity;
    const char *weight = census.nans ? weight_with_nan(probe) : NULL;
    json_t *finding = start_finding(verdict, "non_finite", probe->name, tensor);
    set_members(finding, json_pack("{sI sI ss}", "nans", (json_int_t)census.nans, "infinities",
                                   (json_int_t)census.infinities, "program",
                                   !in_plain      ? "optimized"
                                   : in_optimized ? "both"
                                                  : "plain"));
    set_index(finding, tensor, index);
    set_member(finding, "value", element_json(tensor, index));
    set_member(finding, "weight", weight ? json_text(weight) : json_null());
    return true;
}

// ---- Every tensor ----

static void compare_every_tensor(struct verdict *verdict)
{
    struct checker *checker = &verdict->checker;
    struct probe **probes = checker->probes.items;
    const char **names = NEW_ARRAY(checker->study->arena, const char *, checker->probes.count);
    for (int begin = 0, end = 0; begin < checker->probes.count; begin = end) {
        for (size_t bytes = 0;
             end < checker->probes.count && (end == begin || bytes + probes[end]->bytes <= BATCH_BYTES);
             end++) {
            bytes += probes[end]->bytes;
            names[end] = probes[end]->name;
        }
        struct pair pair = fetch_both(verdict, names + begin, end - begin);
        for (int i = begin; i < end; i++) {
            const ingot_tensor *plain = &pair.plain[i - begin], *optimized = &pair.optimized[i - begin];
            if (!has_found(verdict, "non_finite"))
                look_for_non_finite(verdict, probes[i], optimized, plain);
            if (!has_found(verdict, "difference"))
                compare(verdict, names[i], optimized, plain, false);
        }
    }
}

// ---- The real program ----

enum standing { UNRELATED, SUSPECT, CLEARED, AGREES };

// The probes that `last` is made from, by their places.
static bool *find_ancestors(struct verdict *verdict, const struct probe *last)
{
    const struct checker *checker = &verdict->checker;
    bool *ancestors = NEW_ARRAY(checker->study->arena, bool, checker->probes.count);
    struct map seen = {0};
    LIST(const struct probe *) pending = {0};
    LIST_PUSH(&verdict->fetched, &pending, last);
    while (pending.count) {
        const struct probe *probe = pending.items[--pending.count];
        for (int i = 0; i < probe->reads.count; i++) {
            const struct probe *read = probe->reads.items[i];
            if (map_get_name(&seen, read->name))
                continue;
            map_put_name(&verdict->fetched, &seen, read->name, read);
            LIST_PUSH(&verdict->fetched, &pending, read);
            if (read->place >= 0)
                ancestors[read->place] = true;
        }
    }
    return ancestors;
}

// The middle suspect. At the end it is each operand of the culprit that has only been cleared along with some
// other tensor, which may have hidden its error as an ArgMax would.
static struct probe *next_suspect(const struct checker *checker, const struct probe *culprit,
                                  const enum standing *standings)
{
    int count = 0;
    for (int i = 0; i < checker->probes.count; i++)
        count += standings[i] == SUSPECT;
    for (int i = 0, passed = 0; i < checker->probes.count; i++)
        if (standings[i] == SUSPECT && passed++ == count / 2)
            return checker->probes.items[i];
    for (int i = 0; i < culprit->reads.count; i++)
        if (culprit->reads.items[i]->place >= 0 && standings[culprit->reads.items[i]->place] != AGREES)
            return culprit->reads.items[i];
    return NULL;
}

// Each makes a finding if it is true.
typedef bool test(struct verdict *verdict, struct probe *probe, const ingot_tensor *optimized,
                  const ingot_tensor *plain);

static bool differs_when_fused(struct verdict *verdict, struct probe *probe, const ingot_tensor *optimized,
                               const ingot_tensor *plain)
{
    return compare(verdict, probe->name, optimized, plain, true);
}

// With one tensor as the only output, all that leads to it is still fused and folded.
static void bisect(struct verdict *verdict, const struct probe *culprit, test *is_faulty)
{
    const struct checker *checker = &verdict->checker;
    enum standing *standings = NEW_ARRAY(checker->study->arena, enum standing, checker->probes.count);
    const bool *ancestors = find_ancestors(verdict, culprit);
    for (int i = 0; i < checker->probes.count; i++)
        standings[i] = ancestors[i] ? SUSPECT : UNRELATED;
    for (struct probe *probe; (probe = next_suspect(checker, culprit, standings));) {
        struct pair pair = fetch_both(verdict, &probe->name, 1);
        bool parts = is_faulty(verdict, probe, pair.optimized, pair.plain);
        ancestors = find_ancestors(verdict, probe);
        for (int i = 0; i < checker->probes.count; i++)
            if (standings[i] == SUSPECT && ancestors[i] != parts)
                standings[i] = parts ? UNRELATED : CLEARED;
        standings[probe->place] = parts ? UNRELATED : AGREES;
        culprit = parts ? probe : culprit;
    }
}

// The cuts are outputs too, or what leads to them would not run.
static onnx_names list_outputs(const struct checker *checker)
{
    const struct study *study = checker->study;
    const struct onnx_graph *graph = &study->compilation.onnx->graph;
    int count = study->options.output_count ? (int)study->options.output_count : graph->outputs.count;
    onnx_names names = {0};
    for (int i = 0; i < checker->cuts.count; i++)
        LIST_PUSH(study->arena, &names, checker->cuts.items[i]->name);
    for (int i = 0; i < count; i++) {
        const char *name =
            study->options.output_count ? study->options.outputs[i] : graph->outputs.items[i].name;
        const struct probe *probe = map_get_name(&checker->names, name);
        if (!probe || !probe->is_cut)
            LIST_PUSH(study->arena, &names, name);
    }
    return names;
}

// Looks for whichever of a difference and a NaN has not been found yet.
static void compare_outputs(struct verdict *verdict)
{
    onnx_names names = list_outputs(&verdict->checker);
    struct pair pair = fetch_both(verdict, names.items, names.count);
    const struct probe *differing = NULL, *spoilt = NULL;
    for (int i = 0; i < names.count; i++) {
        struct probe *probe = map_get_name(&verdict->checker.names, names.items[i]);
        if (!has_found(verdict, "difference") &&
            compare(verdict, names.items[i], &pair.optimized[i], &pair.plain[i], true))
            differing = probe;
        if (!has_found(verdict, "non_finite") && probe && probe->place >= 0 &&
            look_for_non_finite(verdict, probe, &pair.optimized[i], &pair.plain[i]))
            spoilt = probe;
    }
    if (differing)
        bisect(verdict, differing, differs_when_fused);
    if (spoilt)
        bisect(verdict, spoilt, look_for_non_finite);
}

static void compare_programs(struct verdict *verdict)
{
    compare_every_tensor(verdict);
    if (!has_found(verdict, "difference") || !has_found(verdict, "non_finite"))
        compare_outputs(verdict);
}

// ---- Ties ----

static void compare_with_cuts(struct verdict *verdict)
{
    struct checker *checker = &verdict->checker;
    struct arena *arena = checker->study->arena;
    choose_cuts(checker);
    if (!checker->cuts.count)
        return;
    onnx_names names = list_outputs(checker);
    arena_free(&verdict->fetched);
    const ingot_tensor *plain =
        fetch_tensors(&verdict->checker, &verdict->fetched, PLAIN, names.items, checker->cuts.count);
    for (int i = 0; i < checker->cuts.count; i++)
        checker->cuts.items[i]->stand_in =
            (ingot_named_tensor){arena_format(arena, "%s of the plain program", checker->cuts.items[i]->name),
                                 copy_tensor(arena, &plain[i], true)};
    set_member(verdict->result, "difference", json_null());
    verdict->largest_error = 0;
    compare_programs(verdict);
}

static void check_inputs(const struct checker *checker)
{
    for (size_t i = 0; i < checker->input_count; i++) {
        struct error error = {0};
        size_t bytes;
        if (!checker->inputs[i].name)
            throw_error(INGOT_BAD_ARGUMENT, "the name of input %zu is NULL", i);
        if (checker->study->options.preprocess && checker->inputs[i].tensor.type == INGOT_SEQUENCE)
            continue; // images, which are checked when they are fed
        if (!check_tensor(&checker->inputs[i].tensor, "input", checker->inputs[i].name, &bytes, &error))
            rethrow(&error);
    }
}

static void check_model(struct study *study, json_t *answer, void *argument)
{
    struct verdict *verdict = argument;
    struct checker *checker = &verdict->checker;
    checker->study = study;
    check_inputs(checker);
    find_probes(checker);
    int random = 0;
    for (int i = 0; i < checker->probes.count; i++)
        random += checker->probes.items[i]->is_random;
    verdict->result = answer;
    set_members(answer, json_pack("{sb si si sf sn sn}", "passed", true, "tensors",
                                  checker->probes.count - random, "random_tensors", random, "tolerance",
                                  checker->tolerance, "difference", "non_finite"));
    for (size_t i = 0; i < checker->input_count && !has_found(verdict, "non_finite"); i++)
        look_for_non_finite(verdict, map_get_name(&checker->names, checker->inputs[i].name),
                            &checker->inputs[i].tensor, &checker->inputs[i].tensor);
    compare_programs(verdict);
    if (may_tie(verdict->culprit))
        compare_with_cuts(verdict);
    set_members(answer, json_pack("{sb si}", "passed",
                                  !has_found(verdict, "difference") && !has_found(verdict, "non_finite"),
                                  "cuts", checker->cuts.count));
    set_member(verdict->result, "largest_error", json_real(verdict->largest_error));
    json_t *losses = add_list(answer, "losses");
    checker->cuts.count = 0;
    onnx_names outputs = list_outputs(checker);
    if (study->options.precision != INGOT_PRECISION_EXACT)
        report_loss(checker, &verdict->fetched, outputs.items, outputs.count, losses);
}

ingot_status ingot_check(const char *path, const ingot_options *options, const ingot_named_tensor *inputs,
                         size_t input_count, double tolerance, char **json)
{
    if (!json || (input_count && !inputs))
        return api_refuse(INGOT_BAD_ARGUMENT, "the inputs or the place for the result is NULL");
    if (!(tolerance >= 0 && tolerance < 1))
        return api_refuse(INGOT_BAD_ARGUMENT, "expected a tolerance from 0 to below 1, got %g", tolerance);
    struct verdict verdict = {
        .checker = {.inputs = inputs, .input_count = input_count, .tolerance = tolerance}};
    ingot_status status = study_in_json(path, options, check_model, &verdict, json);
    arena_free(&verdict.fetched);
    return status;
}
