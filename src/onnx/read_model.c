// Reads a ModelProto and the messages inside it. The field numbers are those of onnx.proto.
#include <string.h>

#include "onnx/reader.h"

static void read_graph(struct reader *reader, const struct field *field, struct onnx_graph *graph);

static void descend(struct reader *reader)
{
    if (++reader->nesting > ONNX_MAX_NESTING)
        abandon(INGOT_LIMIT, "graphs or types are nested deeper than the limit of %d", ONNX_MAX_NESTING);
}

static const char *read_domain(struct reader *reader, const struct field *field)
{
    const char *domain = field_string(reader->arena, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

struct onnx_property read_property(struct reader *reader, const struct field *field)
{
    enum { KEY = 1, VALUE = 2 };
    struct onnx_property property = {"", ""};
    struct wire wire = field_message(field, "StringStringEntryProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == KEY)
            property.key = field_string(reader->arena, &part);
        else if (part.number == VALUE)
            property.value = field_string(reader->arena, &part);
    }
    return property;
}

static struct onnx_opset read_opset(struct reader *reader, const struct field *field)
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
    return opset;
}

// ---- Types ----

static struct onnx_type read_type(struct reader *reader, const struct field *field);

static struct onnx_dim read_dim(struct reader *reader, const struct field *field)
{
    enum { SIZE = 1, NAME = 2 };
    struct onnx_dim dim = {-1, ""};
    struct wire wire = field_message(field, "Dimension");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == SIZE)
            dim = (struct onnx_dim){max_int(field_int(&part), -1), ""};
        else if (part.number == NAME)
            dim = (struct onnx_dim){-1, field_string(reader->arena, &part)};
    }
    return dim;
}

static struct onnx_type read_tensor_type(struct reader *reader, const struct field *field,
                                         enum onnx_type_kind kind)
{
    enum { ELEMENT = 1, SHAPE = 2, SHAPE_DIM = 1 };
    struct onnx_type type = {.kind = kind};
    struct wire wire = field_message(field, "TypeProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == ELEMENT)
            type.element = (ingot_type)field_int(&part);
        if (part.number != SHAPE)
            continue;
        type.has_shape = true;
        struct wire shape = field_message(&part, "TensorShapeProto");
        for (struct field dim; wire_next(&shape, &dim);)
            if (dim.number == SHAPE_DIM)
                LIST_PUSH(reader->arena, &type.dims, read_dim(reader, &dim));
    }
    return type;
}

static struct onnx_type read_container_type(struct reader *reader, const struct field *field,
                                            enum onnx_type_kind kind)
{
    enum { ELEMENT = 1, MAP_KEY = 1, MAP_VALUE = 2 };
    struct onnx_type *inner = NEW(reader->arena, struct onnx_type);
    struct onnx_type type = {.kind = kind, .inner = inner};
    struct wire wire = field_message(field, "TypeProto");
    descend(reader);
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == (kind == ONNX_MAP ? MAP_VALUE : ELEMENT))
            *inner = read_type(reader, &part);
        else if (part.number == MAP_KEY)
            type.element = (ingot_type)field_int(&part);
    }
    reader->nesting--;
    return type;
}

static struct onnx_type read_type(struct reader *reader, const struct field *field)
{
    enum { TENSOR = 1, SEQUENCE = 4, MAP = 5, OPAQUE = 7, SPARSE = 8, OPTIONAL = 9 };
    struct onnx_type type = {0};
    struct wire wire = field_message(field, "TypeProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == TENSOR || part.number == SPARSE)
            type = read_tensor_type(reader, &part, part.number == TENSOR ? ONNX_TENSOR : ONNX_SPARSE);
        else if (part.number == SEQUENCE)
            type = read_container_type(reader, &part, ONNX_SEQUENCE);
        else if (part.number == OPTIONAL)
            type = read_container_type(reader, &part, ONNX_OPTIONAL);
        else if (part.number == MAP)
            type = read_container_type(reader, &part, ONNX_MAP);
        else if (part.number == OPAQUE)
            type = (struct onnx_type){.kind = ONNX_OPAQUE};
    }
    return type;
}

static struct onnx_port read_port(struct reader *reader, const struct field *field)
{
    enum { NAME = 1, TYPE = 2 };
    struct onnx_port port = {.name = ""};
    struct wire wire = field_message(field, "ValueInfoProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NAME)
            port.name = field_string(reader->arena, &part);
        else if (part.number == TYPE)
            port.type = read_type(reader, &part);
    }
    return port;
}

// ---- Attributes ----

// By AttributeProto's type.
static const struct attribute_form {
    uint32_t field;
    enum attribute_kind kind;
    bool is_list, is_sparse;
} attribute_forms[] = {
    {0, ATTRIBUTE_NONE, false, false},   {2, ATTRIBUTE_FLOAT, false, false},
    {3, ATTRIBUTE_INT, false, false},    {4, ATTRIBUTE_STRING, false, false},
    {5, ATTRIBUTE_TENSOR, false, false}, {6, ATTRIBUTE_GRAPH, false, false},
    {7, ATTRIBUTE_FLOAT, true, false},   {8, ATTRIBUTE_INT, true, false},
    {9, ATTRIBUTE_STRING, true, false},  {10, ATTRIBUTE_TENSOR, true, false},
    {11, ATTRIBUTE_GRAPH, true, false},  {22, ATTRIBUTE_TENSOR, false, true},
    {23, ATTRIBUTE_TENSOR, true, true},  {14, ATTRIBUTE_TYPE, false, false},
    {15, ATTRIBUTE_TYPE, true, false},
};

// Old files leave the type out, and then the field that is present tells it.
static const struct attribute_form *find_attribute_form(struct wire wire)
{
    enum { TYPE = 20 };
    const struct attribute_form *present = attribute_forms;
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == TYPE && field_int(&part) > 0 && field_int(&part) < COUNT_OF(attribute_forms))
            return &attribute_forms[field_int(&part)];
        for (int i = 0; i < COUNT_OF(attribute_forms); i++)
            if (attribute_forms[i].field == part.number)
                present = &attribute_forms[i];
    }
    return present;
}

static void read_attribute_numbers(struct reader *reader, const struct field *field,
                                   struct onnx_attribute *attribute)
{
    enum wire_type type = attribute->kind == ATTRIBUTE_INT ? WIRE_VARINT : WIRE_FIXED32;
    struct wire numbers = field_numbers(field, type);
    for (uint64_t number; wire_number(&numbers, type, &number);) {
        float real;
        memcpy(&real, &number, sizeof real);
        if (attribute->kind == ATTRIBUTE_INT)
            LIST_PUSH(reader->arena, &attribute->ints, (int64_t)number);
        else
            LIST_PUSH(reader->arena, &attribute->floats, real);
    }
}

static void read_attribute_value(struct reader *reader, const struct field *field, bool is_sparse,
                                 struct onnx_attribute *attribute)
{
    struct arena *arena = reader->arena;
    if (attribute->kind == ATTRIBUTE_STRING) {
        LIST_PUSH(arena, &attribute->strings, field_string(arena, field));
    } else if (attribute->kind == ATTRIBUTE_TENSOR) {
        LIST_PUSH(arena, &attribute->tensors,
                  is_sparse ? read_sparse_tensor(reader, field) : read_tensor(reader, field));
    } else if (attribute->kind == ATTRIBUTE_TYPE) {
        LIST_PUSH(arena, &attribute->types, read_type(reader, field));
    } else if (attribute->kind == ATTRIBUTE_GRAPH) {
        struct onnx_graph *graph = NEW(arena, struct onnx_graph);
        read_graph(reader, field, graph);
        LIST_PUSH(arena, &attribute->graphs, graph);
    } else {
        read_attribute_numbers(reader, field, attribute);
    }
}

// A writer may leave out a value that is zero or empty.
static void supply_zero(struct reader *reader, struct onnx_attribute *attribute)
{
    if (attribute->kind == ATTRIBUTE_INT)
        LIST_PUSH(reader->arena, &attribute->ints, 0);
    else if (attribute->kind == ATTRIBUTE_FLOAT)
        LIST_PUSH(reader->arena, &attribute->floats, 0);
    else if (attribute->kind == ATTRIBUTE_STRING)
        LIST_PUSH(reader->arena, &attribute->strings, "");
    else
        attribute->kind = ATTRIBUTE_NONE;
}

static struct onnx_attribute read_attribute(struct reader *reader, const struct field *field)
{
    enum { NAME = 1, REFERENCE = 21 };
    struct wire wire = field_message(field, "AttributeProto");
    const struct attribute_form *form = find_attribute_form(wire);
    struct onnx_attribute attribute = {
        .name = "", .reference = "", .kind = form->kind, .is_list = form->is_list};
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NAME)
            attribute.name = field_string(reader->arena, &part);
        else if (part.number == REFERENCE)
            attribute.reference = field_string(reader->arena, &part);
        else if (part.number == form->field)
            read_attribute_value(reader, &part, form->is_sparse, &attribute);
    }
    if (!attribute.is_list && attribute.ints.count == 0)
        supply_zero(reader, &attribute);
    return attribute;
}

// ---- Graphs ----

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
    return node;
}

static void read_graph(struct reader *reader, const struct field *field, struct onnx_graph *graph)
{
    enum { NODE = 1, NAME = 2, INITIALIZER = 5, DOC = 10, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };
    struct arena *arena = reader->arena;
    struct wire wire = field_message(field, "GraphProto");
    graph->name = "";
    descend(reader);
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == NODE)
            LIST_PUSH(arena, &graph->nodes, read_node(reader, &part));
        else if (part.number == NAME)
            graph->name = field_string(arena, &part);
        else if (part.number == DOC)
            graph->doc = field_string(arena, &part);
        else if (part.number == INITIALIZER)
            LIST_PUSH(arena, &graph->initializers, read_tensor(reader, &part));
        else if (part.number == SPARSE_INITIALIZER)
            LIST_PUSH(arena, &graph->initializers, read_sparse_tensor(reader, &part));
        else if (part.number == INPUT)
            LIST_PUSH(arena, &graph->inputs, read_port(reader, &part));
        else if (part.number == OUTPUT)
            LIST_PUSH(arena, &graph->outputs, read_port(reader, &part));
    }
    reader->nesting--;
}

static struct onnx_function read_function(struct reader *reader, const struct field *field)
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
            LIST_PUSH(arena, &function.opsets, read_opset(reader, &part));
        else if (part.number == DOMAIN)
            function.domain = read_domain(reader, &part);
        else if (part.number == DEFAULT)
            LIST_PUSH(arena, &function.defaults, read_attribute(reader, &part));
        else if (part.number == OVERLOAD)
            function.overload = field_string(arena, &part);
    }
    function.body.name = function.name;
    return function;
}

// ---- Models ----

static void read_model_field(struct reader *reader, const struct field *field)
{
    enum {
        IR_VERSION = 1,
        PRODUCER = 2,
        PRODUCER_VERSION = 3,
        DOMAIN = 4,
        VERSION = 5,
        DOC = 6,
        GRAPH = 7,
        OPSET = 8,
        METADATA = 14,
        FUNCTION = 25
    };
    struct arena *arena = reader->arena;
    struct onnx_model *model = reader->model;
    if (field->number == IR_VERSION)
        model->ir_version = field_int(field);
    else if (field->number == PRODUCER)
        model->producer_name = field_string(arena, field);
    else if (field->number == PRODUCER_VERSION)
        model->producer_version = field_string(arena, field);
    else if (field->number == DOMAIN)
        model->domain = field_string(arena, field);
    else if (field->number == VERSION)
        model->model_version = field_int(field);
    else if (field->number == DOC)
        model->doc = field_string(arena, field);
    else if (field->number == GRAPH)
        read_graph(reader, field, &model->graph);
    else if (field->number == OPSET)
        LIST_PUSH(arena, &model->opsets, read_opset(reader, field));
    else if (field->number == METADATA)
        LIST_PUSH(arena, &model->metadata, read_property(reader, field));
    else if (field->number == FUNCTION)
        LIST_PUSH(arena, &model->functions, read_function(reader, field));
}

// The files that people most often have in place of a model. No model starts as they do.
static const char *recognise(struct bytes bytes)
{
    static const struct {
        size_t offset;
        const char *start, *what;
    } formats[] = {
        {0, "version https://git-lfs",
         "a Git LFS pointer; `git lfs pull` fetches the file that it stands for"},
        {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint; export the model to ONNX first"},
        {0, "\x80\2\x8a\n", "a PyTorch checkpoint; export the model to ONNX first"},
        {0, "\x1f\x8b", "a gzip archive"},
        {0, "\177ELF",
         "native code, which this call never runs; a library from `ingot compile` is opened by "
         "ingot.load_compiled() or ingot_load_compiled(), and by `ingot run` if its name ends in .so"},
        {0, "!<arch>\n", "a static library, which is for linking into a program"},
        {0, "<!", "a web page"},
        {0, "<html", "a web page"},
        {0, "\x93NUMPY", "a NumPy array"},
        {0, "GGUF", "a GGUF file"},
        {4, "ORTM", "a model in ONNX Runtime's own format"},
        {4, "TFL3", "a TensorFlow Lite model"},
    };
    for (int i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].start);
        if (bytes.size >= formats[i].offset + length &&
            memcmp((const char *)bytes.data + formats[i].offset, formats[i].start, length) == 0)
            return formats[i].what;
    }
    return bytes.size ? NULL : "an empty file";
}

struct reading {
    struct reader reader;
    struct bytes bytes;
};

static void read_model(void *argument)
{
    struct reading *reading = argument;
    const struct onnx_model *model = reading->reader.model;
    const char *format = recognise(reading->bytes);
    if (format)
        abandon(INGOT_BAD_MODEL, "found %s", format);
    struct wire wire = wire_open(reading->bytes.data, reading->bytes.size, "ModelProto");
    for (struct field field; wire_next(&wire, &field);)
        read_model_field(&reading->reader, &field);
    if (!model->graph.name || model->opsets.count == 0)
        abandon(INGOT_BAD_MODEL, "the data is truncated or is not a model: found no %s in its %zu bytes",
                model->graph.name ? "opset" : "graph", reading->bytes.size);
}

static const struct onnx_model *read_source(struct reading *reading)
{
    struct reader *reader = &reading->reader;
    reader->model = NEW(reader->arena, struct onnx_model);
    *reader->model =
        (struct onnx_model){.producer_name = "", .producer_version = "", .domain = "", .doc = ""};
    if (reader->path)
        reading->bytes = reader_map(reader, reader->path);
    struct error error = {0};
    if (attempt(read_model, reading, &error))
        return reader->model;
    if (reader->path)
        error_context(&error, "cannot read '%s' as an ONNX model", reader->path);
    else
        error_context(&error, "cannot read the bytes as an ONNX model");
    abandon_with(&error);
}

struct bytes reader_map(struct reader *reader, const char *path)
{
    const ingot_file *given = map_get_name(&reader->given_files, path);
    if (given)
        return (struct bytes){given->size ? given->bytes : "", given->size};
    if (reader->given_files.count)
        abandon(INGOT_IO_ERROR, "'%s' is not among the files that were given", path);
    struct onnx_file file = {arena_string(reader->arena, path, strlen(path)), file_map(reader->arena, path)};
    LIST_PUSH(reader->arena, &reader->model->files, file);
    return file.bytes;
}

const struct onnx_model *onnx_read_file(struct arena *arena, const char *path, enum onnx_weights weights)
{
    return read_source(&(struct reading){.reader = {.arena = arena, .path = path, .weights = weights}});
}

const struct onnx_model *onnx_read_bytes(struct arena *arena, const void *data, size_t size,
                                         enum onnx_weights weights)
{
    return read_source(&(struct reading){{.arena = arena, .weights = weights}, {data, size}});
}

const struct onnx_model *onnx_read_files(struct arena *arena, const ingot_file *files, size_t count)
{
    if (count == 1 && !files->name && files->bytes)
        return onnx_read_bytes(arena, files->bytes, files->size, ONNX_BORROW);
    struct reading reading = {.reader = {.arena = arena, .path = files->name, .weights = ONNX_BORROW}};
    for (size_t i = 0; i < count; i++) {
        if (!files[i].name || (!files[i].bytes && files[i].size))
            abandon(INGOT_BAD_ARGUMENT, "the name or the bytes of file %zu are NULL", i);
        map_put_name(arena, &reading.reader.given_files, files[i].name, &files[i]);
    }
    return read_source(&reading);
}

int64_t onnx_opset_version(const onnx_opsets *opsets, const char *domain)
{
    int64_t version = 0;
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
