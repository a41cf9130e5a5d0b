// The screen with which a plan and a profile open: where the time and memory go, and what could be done.
#ifndef INGOT_EXPLAIN_SUMMARY_H
#define INGOT_EXPLAIN_SUMMARY_H

#include "base/text.h"
#include "io/json.h"
#include "trace/kernels.h"
#include "trace/remedies.h"

struct kernel_cost {
    const struct trace_kernel *kernel;
    double time;         // of all its calls, measured or estimated, in any one unit
    double flops, bytes; // of one call
    unsigned remedies;   // those of the kernel's that hold in this report
};

// The report writes its own headings, and these add what goes under them.
struct summary {
    struct text text;
    LIST(struct kernel_cost) kernels;
    double time;         // of all the kernels
    double loader_share; // of all the time, that goes to waiting for a loader
};

void summary_add_kernel(struct summary *summary, struct kernel_cost cost);

void write_times(struct summary *summary); // by operator, and by kernels that are alike

// A line, with the size in a column.
void write_memory_line(struct summary *summary, double bytes, const char *format, ...) PRINTF_LIKE(3);
// `kernel` is where the tensors between kernels take the most, or NULL.
void write_weights_and_peak(struct summary *summary, double weight_bytes, double peak_bytes,
                            const struct trace_kernel *kernel);

// Adds the advice to the text, and sets the report's "advice" and "summary".
void finish_summary(struct summary *summary, json_t *report);

// With a unit that suits the number.
const char *bytes_text(struct arena *arena, double bytes);
const char *flops_text(struct arena *arena, double flops);

#endif
