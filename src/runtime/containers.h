// Sequences, optionals and strings, between the forms that callers and programs give them.
#ifndef INGOT_RUNTIME_CONTAINERS_H
#define INGOT_RUNTIME_CONTAINERS_H

#include "runtime/program.h"

// Checks what is fed to a sequence or optional input.
bool check_container(const ingot_port *port, const ingot_tensor *fed, struct error *error);

// The rank of all the tensors in it, or NO_ITEMS or MIXED_RANKS.
int container_item_rank(const ingot_tensor *fed);

// Copies it into the heap, as a list of boxes.
bool container_to_boxes(struct heap *heap, const ingot_port *port, const ingot_tensor *fed,
                        ingot_tensor *boxes, struct error *error);

// Whether a program's output points to memory that lasts only for the run.
static inline bool needs_export(const struct program_port *port)
{
    return port->kind != INGOT_KIND_TENSOR || port->port.type == INGOT_STRING;
}

// Counts the block that export_output() will make for such an output.
bool count_export(struct quota *quota, const struct program_port *port, const ingot_tensor *made,
                  struct error *error);

// Copies such an output, with all that it points to, into one block from public_alloc(), which is the
// result's data. `shape` is room for its shape. False for lack of memory.
bool export_output(const struct program_port *port, const ingot_tensor *made, ingot_tensor *result,
                   int64_t shape[MAX_RANK]);

#endif
