// What the files of ingot_check() share.
#ifndef INGOT_EXPLAIN_CHECK_CHECK_H
#define INGOT_EXPLAIN_CHECK_CHECK_H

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
    double tolerance;
    struct map names;            // to probes
    LIST(struct probe *) probes; // the results that depend on the inputs, each after those that it reads
    LIST(struct probe *) cuts;   // none, until a difference may be a tie
    int visits;

    struct arena *fetched; // the tensors that are being compared
    json_t *report;
    double largest_error;
    const struct probe *culprit; // of the difference, or NULL
};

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

// ---- loss.c ----

// Adds to the list how far the lower precision takes each output from the exact one.
void report_loss(const struct checker *checker, const char *const *names, int count, json_t *losses);

// ---- ties.c ----

bool may_tie(const struct probe *probe); // accepts NULL
// Lists the cuts. The caller sets their `plain_input`.
void choose_cuts(struct checker *checker);
// A model's edit, whose argument is the checker.
const struct onnx_model *apply_cuts(struct arena *arena, const struct onnx_model *onnx, const void *argument);
// Whether it is a quantiser that is cut, and differs by one step in a few elements. `probe` may be NULL.
bool differs_by_ties(const struct probe *probe, const ingot_tensor *optimized, const ingot_tensor *plain,
                     struct difference difference);

#endif
