// An executor holds all that running a program changes, and serves one thread at a time.
#ifndef INGOT_RUNTIME_EXECUTOR_H
#define INGOT_RUNTIME_EXECUTOR_H

#include <ingot/profile.h>

#include "base/text.h"
#include "runtime/program.h"

struct executor;

// All three outlive the executor, and the last two may be NULL. Returns NULL for lack of memory.
struct executor *executor_create(const struct program *program, struct pool *pool, struct quota *quota);
void executor_free(struct executor *executor); // accepts NULL

// Frees all that its runs have allocated.
void executor_release_memory(struct executor *executor);

// Checks one tensor for each of the program's inputs. Their data must last through the run. The
// code is INGOT_CODE_DIMS_DIFFER if that is the only fault.
bool executor_bind(struct executor *executor, const ingot_tensor *inputs, struct error *error);

// After executor_bind(), which gives the inputs no room to spare: sets that of an output that is updated in
// place, and how much to spare once it is outgrown.
void executor_set_room(struct executor *executor, int output, int64_t room, int64_t spare);
int64_t executor_room(const struct executor *executor, int output); // once the output is being provided
void executor_set_journal(struct executor *executor, struct journal *journal);

// After executor_bind(): the size of the workspace for those shapes.
bool executor_measure(struct executor *executor, size_t *bytes, struct error *error);

// Makes runs use the caller's memory, aligned to 64 bytes, as the workspace. NULL undoes it.
void executor_lend_workspace(struct executor *executor, void *memory, size_t bytes);

// Gives an output its memory, by setting tensor->data, once its shape is known. The shape is the executor's.
// Only a nested program has outputs on a GPU; theirs is a location (runtime/offload.h).
typedef bool output_provider(void *argument, int index, ingot_tensor *tensor, struct error *error);

// At sizes that the executor has seen before, it allocates nothing.
bool executor_run(struct executor *executor, output_provider *provide, void *argument, struct error *error);

// Ends the span, which is being recorded, as the event of the run that has just succeeded.
void executor_trace_run(const struct executor *executor, ingot_span span);

// Of the last run, or, before any, of a program with no symbols.
size_t executor_workspace_bytes(const struct executor *executor);

// Checks a tensor against a port's type, rank and fixed dims.
bool port_accepts(const ingot_port *port, const ingot_tensor *tensor, struct error *error);

// Such as "[batch, 3]".
const char *format_port_shape(char buffer[SHAPE_TEXT_BYTES], const ingot_port *port);

#endif
