// Finds things in a model that has been read.
#include "compiler/onnx/model.h"

#include <string.h>

#include "compiler/onnx/operators.h"

int64_t onnx_opset_version(const onnx_opsets *opsets, const char *domain)
{
    // ONNX Runtime's tools have written its operators without importing their domain.
    int64_t version = strcmp(domain, MICROSOFT) == 0;
    for (int i = 0; i < opsets->count; i++)
        if (strcmp(opsets->items[i].domain, domain) == 0)
            version = opsets->items[i].version;
    return version;
}

const struct onnx_attribute *onnx_find_attribute(const struct onnx_node *node, const char *name)
{
    for (int i = 0; i < node->attributes.count; i++)
        if (strcmp(node->attributes.items[i].name, name) == 0)
            return &node->attributes.items[i];
    return NULL;
}
