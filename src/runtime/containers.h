// Sequences, optionals, maps and strings, between the forms that callers and programs give them.
#ifndef INGOT_RUNTIME_CONTAINERS_H
#define INGOT_RUNTIME_CONTAINERS_H

#include "runtime/program.h"

// Checks what is fed to a sequence, optional or map input.
bool check_container(const ingot_port *port, const ingot_tensor *fed, struct error *error);

// The rank of all the tensors in it, or NO_ITEMS or MIXED_RANKS.
int container_item_rank(const ingot_tensor *fed);

// Copies it into the heap, as a list of boxes.
bool container_to_boxes(struct heap *heap, const ingot_port *port, const ingot_tensor *fed,
                        ingot_tensor *boxes, struct error *error);

// Whether a program's output points to memory that lasts only for the run.
static inline bool needs_packing(const struct program_port *port)
{
    return port->kind != INGOT_KIND_TENSOR || port->port.type == INGOT_STRING;
}

// Copies such an output, with all that it points to, into a block of packed_bytes(), which is the result's
// data. The result's shape is still the run's.
size_t packed_bytes(const struct program_port *port, const ingot_tensor *made);
ingot_tensor pack_output(const struct program_port *port, const ingot_tensor *made, void *block);

#endif
