// The ONNX node that a piece of a program came from.
#ifndef INGOT_RUNTIME_SOURCE_H
#define INGOT_RUNTIME_SOURCE_H

struct source {
    const char *name; // never empty: a node without a name is given one
    const char *op;
};

#endif
