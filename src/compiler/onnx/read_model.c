// Reads a ModelProto from a file or from memory.
#include <string.h>

#include "compiler/onnx/reader.h"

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
        read_opset(reader, field, &model->opsets);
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
    struct wire wire;
};

static void read_model(void *argument)
{
    enum { TELLING_BYTES = 32 };
    struct reading *reading = argument;
    const struct onnx_model *model = reading->reader.model;
    const char *format = recognise(wire_peek(&reading->wire, TELLING_BYTES));
    if (format)
        throw_error(INGOT_BAD_MODEL, "found %s", format);
    for (struct field field; wire_next(&reading->wire, &field);)
        read_model_field(&reading->reader, &field);
    if (!model->graph.name || model->opsets.count == 0)
        throw_error(INGOT_BAD_MODEL, "the data is truncated or is not a model: found no %s in its %zu bytes",
                    model->graph.name ? "opset" : "graph", reading->reader.whole.bytes.size);
}

static const struct onnx_model *read_source(struct reading *reading)
{
    struct reader *reader = &reading->reader;
    reader->model = NEW(reader->arena, struct onnx_model);
    *reader->model = (struct onnx_model){.producer_name = "",
                                         .producer_version = "",
                                         .domain = "",
                                         .doc = "",
                                         .file_bytes = (int64_t)reader->whole.bytes.size};
    struct arena *while_reading = child_arena(reader->arena);
    if (reader->given_files.count)
        reader->whole = reader_given_file(reader, reader->path);
    reading->wire = wire_open(reader->whole.bytes.data, reader->whole.bytes.size, "ModelProto");
    if (reader->path && !reader->given_files.count) {
        struct open_file file = file_open(while_reading, reader->path);
        reader->whole = reader_add_file(reader, reader->path, &file);
        reading->wire = wire_open_file(while_reading, &file, "ModelProto");
    }
    struct error error = {0};
    bool is_read = try_call(read_model, reading, &error);
    arena_free(while_reading);
    if (is_read)
        return reader->model;
    if (error.status == INGOT_BAD_MODEL)
        error.code = INGOT_CODE_MALFORMED_FILE;
    if (reader->path)
        error_context(&error, "cannot read '%s' as an ONNX model", reader->path);
    else
        error_context(&error, "cannot read the bytes as an ONNX model");
    rethrow(&error);
}

const struct onnx_model *onnx_read(struct arena *arena, struct onnx_source source)
{
    const ingot_options *options = source.options ?: &(const ingot_options){0};
    struct reading reading = {.reader = {.arena = arena, .path = source.path, .whole.bytes = source.bytes}};
    struct reader *reader = &reading.reader;
    const ingot_file *files = source.files;
    if (source.file_count == 1 && !files->name && files->bytes) {
        reader->whole.bytes = (struct bytes){files->bytes, files->size};
        source.file_count = 0;
    }
    for (size_t i = 0; i < source.file_count; i++) {
        if (!files[i].name || (!files[i].bytes && files[i].size))
            throw_error(INGOT_BAD_ARGUMENT, "the name or the bytes of file %zu are NULL", i);
        map_put_name(arena, &reader->given_files, files[i].name, &files[i]);
        reader->path = files->name;
    }
    reader->data_folder = source.file_count ? NULL : options->data_folder;
    reader->dims = options->dims;
    reader->dim_count = options->dim_count;
    for (size_t i = 0; i < options->initializer_count; i++)
        map_put_name(arena, &reader->replacements, options->initializers[i].name,
                     &options->initializers[i].tensor);
    const struct onnx_model *model = read_source(&reading);
    size_t required = options->ignore_unknown_names ? (size_t)options->required_initializers : SIZE_MAX;
    for (size_t i = 0; i < options->initializer_count && i < required; i++)
        if (!map_get_name(&reader->replaced, options->initializers[i].name))
            throw_error(INGOT_CODE_UNKNOWN_NAME, "the model has no initializer named '%s'",
                        options->initializers[i].name);
    return model;
}
