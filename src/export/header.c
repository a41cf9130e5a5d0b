// Makes a library's header out of the ones that it was built with.
#include "export/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static const char first_line[] = "// Written by `ingot compile`.";
static const char functions_path[] = "src/export/standalone/model.h";

static char *read_source(struct build_folder *folder, const char *path)
{
    struct bytes bytes = file_read(folder->arena, work_path(folder->work, path));
    return arena_string(folder->arena, bytes.data, bytes.size);
}

static void add_source(struct text *header, char *source, const char *name)
{
    static const char include[] = "#include <ingot/";
    text_add(header, "\n");
    for (char *line; (line = strsep(&source, "\n")) && source;) {
        if (strncmp(line, include, strlen(include)) == 0) {
            source += *source == '\n';
            continue;
        }
        for (char *place; (place = strstr(line, SOURCE_PREFIX)); line = place + strlen(SOURCE_PREFIX))
            text_add(header, "%.*s%s_", (int)(place - line), line, name);
        text_add(header, "%s\n", line);
    }
}

static void describe_shape(struct text *header, const ingot_port *port)
{
    text_add(header, port->rank < 0 ? "of any shape" : "[");
    for (int axis = 0; axis < port->rank; axis++) {
        text_add(header, "%s", axis ? ", " : "");
        if (port->shape[axis] < 0)
            text_add(header, "?");
        else
            text_add(header, "%" PRId64, port->shape[axis]);
    }
    text_add(header, port->rank < 0 ? "\n" : "]\n");
}

// A header is source, so the names of the ports and their dims, which are the model's text, stay out of it.
static void describe_ports(struct text *header, const char *side, const ingot_port *ports, int count)
{
    for (int i = 0; i < count; i++) {
        text_add(header, "//   %s %d: %s%s ", side, i, kind_prefix(ports[i].kind), type_name(ports[i].type));
        describe_shape(header, &ports[i]);
    }
}

const char *print_header(struct build_folder *folder, const struct deployment *deployment)
{
    const char *name = deployment->destination.name;
    struct text header = {.arena = folder->arena};
    text_add(&header, "%s The model %s, for %s, from Ingot %s.\n//\n", first_line, name, folder->target.name,
             INGOT_VERSION);
    describe_ports(&header, "input", deployment->inputs, deployment->program->input_count);
    describe_ports(&header, "output", deployment->outputs, deployment->program->output_count);
    if (deployment->images)
        text_add(&header, "//\n// Images: %s.\n", deployment->images);
    text_add(&header, "//\n// %s_input() and %s_output() give their names.\n", name, name);
    add_source(&header, read_source(folder, "include/ingot/types.h"), name);
    add_source(&header, read_source(folder, "include/ingot/entry.h"), name);
    add_source(&header, read_source(folder, "include/ingot/controls.h"), name);
    add_source(&header, read_source(folder, "include/ingot/links.h"), name);
    add_source(&header, read_source(folder, functions_path), name);
    return text_string(&header);
}

struct words header_functions(struct build_folder *folder)
{
    struct words functions = {.arena = folder->arena};
    for (const char *place = read_source(folder, functions_path); (place = strstr(place, SOURCE_PREFIX));) {
        place += strlen(SOURCE_PREFIX);
        size_t length = strspn(place, "abcdefghijklmnopqrstuvwxyz_");
        if (place[length] == '(')
            add_word(&functions, "%.*s", (int)length, place);
    }
    return functions;
}

bool header_may_be_replaced(struct arena *arena, const char *path)
{
    if (path_status(path).kind == FILE_ABSENT)
        return true;
    struct bytes bytes = file_read(arena, path);
    return !bytes.size ||
           (bytes.size >= strlen(first_line) && memcmp(bytes.data, first_line, strlen(first_line)) == 0);
}
