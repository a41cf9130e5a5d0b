// Reads graphs and functions, with their nodes and opsets.
#include <string.h>

#include "compiler/onnx/reader.h"

static void check_length(int length, const char *excess)
{
    if (length > ONNX_MAX_SEARCHED)
        throw_error(INGOT_LIMIT, "%s than the limit of %d", excess, ONNX_MAX_SEARCHED);
}

static const char *read_domain(struct reader *reader, const struct field *field)
{
    const char *domain = field_string(reader->arena, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

void read_opset(struct reader *reader, const struct field *field, onnx_opsets *opsets)
{
    enum { DOMAIN = 1, VERSION = 2 };
    struct onnx_opset opset = {.domain = ""};
    struct wire wire = field_message(field, "OperatorSetIdProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == DOMAIN)
            opset.domain = read_domain(reader, &part);
        else if (part.number == VERSION)
            opset.version = field_int(&part);
    }
    LIST_PUSH(reader->arena, opsets, opset);
    check_length(opsets->count, "a model or function imports more opsets");
}

static struct onnx_node read_node(struct reader *reader, const struct field *field)
{
    enum { INPUT = 1, OUTPUT = 2, NAME = 3, OP = 4, ATTRIBUTE = 5, DOMAIN = 7, OVERLOAD = 8, METADATA = 9 };
    struct arena *arena = reader->arena;
    struct onnx_node node = {.name = "", .op = "", .domain = "", .overload = ""};
    struct wire wire = field_message(field, "NodeProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == INPUT)
            LIST_PUSH(arena, &node.inputs, field_string(arena, &part));
        else if (part.number == OUTPUT)
            LIST_PUSH(arena, &node.outputs, field_string(arena, &part));
        else if (part.number == NAME)
            node.name = field_string(arena, &part);
        else if (part.number == OP)
            node.op = field_string(arena, &part);
        else if (part.number == ATTRIBUTE)
            LIST_PUSH(arena, &node.attributes, read_attribute(reader, &part));
        else if (part.number == DOMAIN)
            node.domain = read_domain(reader, &part);
        else if (part.number == OVERLOAD)
            node.overload = field_string(arena, &part);
        else if (part.number == METADATA)
            read_module_path(arena, &part, &node.module_path);
    }
    check_length(node.attributes.count, "a node has more attributes");
    return node;
}

void read_graph(struct reader *reader, const struct field *field, struct onnx_graph *graph)
{
    enum { NODE = 1, NAME = 2, INITIALIZER = 5, DOC = 10, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };
    struct arena *arena = reader->arena;
    struct wire wire = field_message(field, "GraphProto");
    graph->name = "";
    reader_descend(reader);
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NODE)
            LIST_PUSH(arena, &graph->nodes, read_node(reader, &part));
        else if (part.number == NAME)
            graph->name = field_string(arena, &part);
        else if (part.number == DOC)
            graph->doc = field_string(arena, &part);
        else if (part.number == INITIALIZER)
            LIST_PUSH(arena, &graph->initializers, read_initializer(reader, &part));
        else if (part.number == SPARSE_INITIALIZER)
            LIST_PUSH(arena, &graph->initializers, read_sparse_tensor(reader, &part));
        else if (part.number == INPUT)
            LIST_PUSH(arena, &graph->inputs, read_port(reader, &part));
        else if (part.number == OUTPUT)
            LIST_PUSH(arena, &graph->outputs, read_port(reader, &part));
    }
    reader->nesting--;
}

struct onnx_function read_function(struct reader *reader, const struct field *field)
{
    enum { NAME = 1, INPUT = 4, OUTPUT = 5, NODE = 7, OPSET = 9, DOMAIN = 10, DEFAULT = 11, OVERLOAD = 13 };
    struct arena *arena = reader->arena;
    struct onnx_function function = {.name = "", .domain = "", .overload = ""};
    struct wire wire = field_message(field, "FunctionProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NAME)
            function.name = field_string(arena, &part);
        else if (part.number == INPUT)
            LIST_PUSH(arena, &function.body.inputs, {.name = field_string(arena, &part)});
        else if (part.number == OUTPUT)
            LIST_PUSH(arena, &function.body.outputs, {.name = field_string(arena, &part)});
        else if (part.number == NODE)
            LIST_PUSH(arena, &function.body.nodes, read_node(reader, &part));
        else if (part.number == OPSET)
            read_opset(reader, &part, &function.opsets);
        else if (part.number == DOMAIN)
            function.domain = read_domain(reader, &part);
        else if (part.number == DEFAULT)
            LIST_PUSH(arena, &function.defaults, read_attribute(reader, &part));
        else if (part.number == OVERLOAD)
            function.overload = field_string(arena, &part);
    }
    check_length(function.defaults.count, "a function has more attributes");
    function.body.name = function.name;
    return function;
}
