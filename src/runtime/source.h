// The ONNX node that a piece of a program came from.
#ifndef INGOT_RUNTIME_SOURCE_H
#define INGOT_RUNTIME_SOURCE_H

enum { NONE = -1 }; // in place of the number of a source, or of anything else in a program

struct source {
    const char *name; // never empty: a node without a name is given one
    const char *op;
    const char *module_path; // such as "/layer1/0/" if the model gives one; NULL in a Program
};

#endif
