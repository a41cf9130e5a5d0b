// What the files of ingot_check() share.
#ifndef INGOT_EXPLAIN_CHECK_CHECK_H
#define INGOT_EXPLAIN_CHECK_CHECK_H

#include <ingot/explain.h>

#include "io/json.h"
#include "model/analysis.h"

// A result of a node of the model's own graph, an input, or an initializer.
struct probe {
    const char *name;
    const struct onnx_node *node;     // NULL unless it is a result
    const char *node_name;            // likewise
    const struct value *value;        // of a result, lowered for the sizes that are fed
    const struct onnx_tensor *weight; // of an initializer that is not fed
    size_t bytes;                     // of a result; a guess if its size depends on data
    bool is_compared;                 // it is among the checker's probes
    LIST(struct probe *) reads;       // its node's inputs, and what the node's graphs read from outside
    bool is_random;                   // it follows from an operator that has no seed, so no two runs agree
    bool is_tested;                   // an IsNaN or IsInf reads it, so the model expects such elements
    struct saved *saved;              // the first of those that another engine gave for it, or NULL
    bool is_cut;                      // see ties.c
    ingot_named_tensor plain_input;   // of one that is cut: the input that takes its plain value
    enum masking { MASKING_UNKNOWN, MASKING, NOT_MASKING } masking; // see reads_masking()
    enum standing { UNRELATED, SUSPECT, CLEARED, AGREES } standing; // see bisect()
    int visit; // the last walk of the graph that reached it
};

struct checker {
    struct analysis *analysis;
    const ingot_named_tensor *inputs;
    size_t input_count;
    const ingot_expected *expected; // or NULL
    double tolerance;
    LIST(struct probe *) all;    // in the graph's order
    struct map names;            // to probes
    LIST(struct probe *) probes; // the results that depend on the inputs, each after those that it reads
    LIST(struct probe *) cuts;   // none, until a difference may be a tie
    int visits;

    struct arena *fetched; // the tensors that are being compared
    json_t *report;
    double largest_error;
    const struct probe *culprit; // of the difference, or NULL
};

// ---- check.c ----

onnx_names list_outputs(const struct checker *checker);

// ---- probes.c ----

void find_probes(struct checker *checker);

// Whether its node reads a constant that holds an infinity or its type's largest number, or a tensor that got
// one in that way. Those of its reads that are not constants must have their `masking` set.
bool reads_masking(struct checker *checker, struct probe *probe);

// ---- fetch.c ----

enum side { PLAIN, OPTIMIZED, LOWERED }; // only the last has the precision that the options ask for

// They are in the arena `fetched`. The optimised program is cut where the checker says.
ingot_tensor *fetch_tensors(const struct checker *checker, enum side side, const char *const *names,
                            int count);

// Puts the names of as many probes from `begin` on as one run should fetch in their places. Returns their
// end.
int fill_batch(struct probe *const *probes, int begin, int count, const char **names);

// ---- compare.c ----

struct extremes {
    int64_t nans, infinities;
    int64_t first_nan, first_infinity;
    bool has_extreme; // an infinity, or the largest number of a floating-point type
};

struct extremes find_extremes(ingot_type type, const void *data, int64_t count);

struct difference {
    bool differs;
    bool same_shape; // and type; the index and the count are set only if so
    double error;    // the largest, relative; infinite if the element is not a finite number on both sides
    int64_t index, count; // of that element, and of all that are beyond the tolerance
};

struct difference compare_tensors(const ingot_tensor *optimized, const ingot_tensor *plain, double tolerance);

bool holds_numbers(ingot_type type);

// ---- findings.c ----

// Sets the report's member to an object with the tensor's name, node, type and shape, and returns that.
json_t *start_finding(const struct checker *checker, json_t *report, const char *key, const char *name,
                      const ingot_tensor *tensor);
void set_shape(json_t *finding, const char *key, const ingot_tensor *tensor);
void set_index(json_t *finding, const ingot_tensor *tensor, int64_t index);
json_t *element_json(const ingot_tensor *tensor, int64_t index);
// If the shapes agree: the worst element, with its value on each side under that side's name.
void set_difference(json_t *finding, struct difference difference, const ingot_named_tensor sides[2]);

// ---- saved_names.c and saved.c ----

// A tensor from another engine.
struct saved {
    const char *file, *key; // the second is its name in a .npz or in memory; either may be NULL
    ingot_tensor tensor;    // only if it has a key; a file of one tensor is read when it is wanted
    const char *unmatched;  // why it belongs to no probe, or NULL
    bool is_stray;          // it is an array, and its name fits no tensor, or several
    struct saved *next;     // of the same probe
    bool fits;              // it has the type and shape of Ingot's
};
typedef LIST(struct saved *) saved_list;

saved_list match_saved(struct checker *checker); // gives each to its probe
// Sets the report's "expected". Returns whether the comparison is conclusive, and all agree.
bool compare_with_saved(struct checker *checker, saved_list all);

// ---- loss.c ----

// Adds to the list how far the lower precision takes each output from the exact one.
void report_loss(const struct checker *checker, const char *const *names, int count, json_t *losses);

// ---- ties.c ----

bool may_tie(const struct probe *probe); // accepts NULL
// Lists the cuts. The caller sets their `plain_input`.
void choose_cuts(struct checker *checker);
void forget_cuts(struct checker *checker);
// A model's edit, whose argument is the checker.
const struct onnx_model *apply_cuts(struct arena *arena, const struct onnx_model *onnx, const void *argument);
// Whether it is a quantiser that is cut, and differs by one step in a few elements. `probe` may be NULL.
bool differs_by_ties(const struct probe *probe, const ingot_tensor *optimized, const ingot_tensor *plain,
                     struct difference difference);

#endif
