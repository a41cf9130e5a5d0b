// What an executor asks of GPUs. It is a table, so that a program with none links none of their code.
//
// A *location* is a pointer to the data if that is on the host, and otherwise to its `struct device_address`.
#ifndef INGOT_RUNTIME_OFFLOAD_H
#define INGOT_RUNTIME_OFFLOAD_H

#include "memory/region.h"
#include "runtime/device.h"
#include "runtime/program.h"

struct executor;

// An executor shares its offload with those inside it. Work is queued, and is done when the run ends.
struct offload {
    // Once the workspaces are laid out: makes room for them, and finds the constants.
    bool (*prepare)(struct executor *executor, struct error *error);
    bool (*give_memory)(struct executor *executor, int buffer, struct error *error); // workspace or late
    bool (*run_step)(struct executor *executor, const struct step *step, struct error *error);

    // Gives a region on a GPU a new capacity, keeping its first bytes.
    bool (*resize)(struct offload *offload, struct region *region, size_t kept, size_t capacity,
                   struct error *error);
    void (*release)(struct offload *offload, struct region region);
    bool (*copy)(struct offload *offload, int placement, struct device_address to, struct device_address from,
                 size_t bytes, struct error *error);
};

#endif
