// PyTorch's dynamo exporter gives nodes flat names, and puts their modules in metadata as a Python list:
// "['', 'layer1', 'layer1.0', 'relu_1']" is the node relu_1 in "/layer1/0/".
#include <string.h>

#include "base/text.h"
#include "compiler/onnx/reader.h"

static const char *path_of_scopes(struct arena *arena, const char *list)
{
    struct text path = {.arena = arena};
    const char *outer = "";
    size_t outer_length = 0;
    text_add(&path, "/");
    // The last item, which no comma follows, is the node itself.
    for (const char *quote, *end; (quote = strchr(list, '\'')) && (end = strstr(quote + 1, "',"));
         list = end + 1) {
        const char *scope = quote + 1;
        size_t length = (size_t)(end - scope);
        bool extends =
            outer_length < length && memcmp(scope, outer, outer_length) == 0 && scope[outer_length] == '.';
        size_t skipped = extends ? outer_length + 1 : 0;
        text_append(&path, scope + skipped, length - skipped);
        if (length > skipped)
            text_add(&path, "/");
        outer = scope;
        outer_length = length;
    }
    return text_string(&path);
}

void read_module_path(struct arena *arena, const struct field *field, const char **path)
{
    enum { KEY = 1, VALUE = 2 };
    static const char wanted[] = "pkg.torch.onnx.name_scopes";
    struct bytes key = {"", 0}, value = {"", 0};
    struct wire wire = field_message(field, "StringStringEntryProto");
    for (struct field part; wire_next(&wire, &part);) {
        if (part.number == KEY)
            key = field_bytes(&part);
        else if (part.number == VALUE)
            value = field_bytes(&part);
    }
    if (key.size == strlen(wanted) && memcmp(key.data, wanted, key.size) == 0)
        *path = path_of_scopes(arena, arena_string(arena, value.data, value.size));
}
