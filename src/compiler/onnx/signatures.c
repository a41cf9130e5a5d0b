// Refuses a node that has an input or an attribute which its operator lacks at that opset. A lowering would
// pass over it, and compute something other than what the node's author meant.
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "compiler/onnx/scope.h"

enum { ANY_NUMBER = INT_MAX };

// It holds until the operator's next row.
struct signature {
    const char *domain, *name;
    int first_opset;
    int most_inputs;
    const char *attributes; // with spaces between; NULL allows any
};

static const struct signature signatures[] = {
#include "compiler/onnx/signatures.inc"
};

static const struct signature *signature_of(const struct onnx_node *node, int64_t opset)
{
    const struct signature *found = NULL;
    for (const struct signature *row = signatures; row < signatures + COUNT_OF(signatures); row++)
        if (row->name[0] == node->op[0] && strcmp(row->name, node->op) == 0 &&
            strcmp(row->domain, node->domain) == 0 && (!found || row->first_opset <= opset))
            found = row;
    return found;
}

static bool is_listed(const char *name, const char *list)
{
    for (size_t length = 0; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    }
    return false;
}

// ONNX leaves names that start with two underscores to tools. The other was a hint about memory, and
// converters leave it behind.
static bool has_no_meaning(const char *name)
{
    return strncmp(name, "__", 2) == 0 || strcmp(name, "consumed_inputs") == 0;
}

void check_signature(const struct lowering *op)
{
    const struct onnx_node *node = op->node;
    const struct signature *signature = signature_of(node, op->opset);
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.items[i].name;
        if (onnx_find_attribute(node, name) != &node->attributes.items[i])
            invalid("attribute '%s' is given twice", name);
        if (signature && signature->attributes && !is_listed(name, signature->attributes) &&
            !has_no_meaning(name) && attr_any(op, name))
            invalid("the operator has no attribute '%s' in opset %" PRId64 "; it has %s%s", name, op->opset,
                    signature->attributes[0] ? "these: " : "none", signature->attributes);
    }
    for (int i = signature ? signature->most_inputs : op->input_count; i < op->input_count; i++)
        if (op->inputs[i])
            invalid("the operator has no input %d in opset %" PRId64 ", but the node gives it '%s'", i,
                    op->opset, node->inputs.items[i]);
}
