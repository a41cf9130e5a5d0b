// A model's inputs and outputs.
#ifndef INGOT_RUNTIME_PORTS_H
#define INGOT_RUNTIME_PORTS_H

#include <ingot/types.h>

// Inputs past the required ones have a default.
struct ports {
    int input_count, required_count, output_count;
    const ingot_port *inputs, *outputs;
};

#endif
