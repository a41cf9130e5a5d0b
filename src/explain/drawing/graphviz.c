// Hands dot its input, and takes its output, through a private folder.
#include "explain/drawing/graphviz.h"

#include <string.h>

#include "codegen/tools.h"
#include "os/file.h"

enum { MOST_SECONDS = 3600 };

static const struct {
    const char *option, *ending;
} formats[] = {[GRAPHVIZ_SVG] = {"-Tsvg", "</svg>\n"},
               [GRAPHVIZ_PNG] = {"-Tpng", "IEND\xae\x42\x60\x82"},
               [GRAPHVIZ_PLAIN] = {"-Tplain", "stop\n"}};

static bool ends_with(struct bytes bytes, const char *ending)
{
    size_t length = strlen(ending);
    return bytes.size >= length &&
           memcmp((const char *)bytes.data + bytes.size - length, ending, length) == 0;
}

struct bytes run_graphviz(struct arena *arena, const char *source, enum graphviz_format format)
{
    struct arena *scratch = child_arena(arena);
    const struct work_folder *work = work_folder_open(scratch, &(struct cache){0});
    const char *output = work_path(work, "output");
    // With -o in place of its standard output, dot writes several graphs out of order.
    struct tool_run run = {.role = "Graphviz's", .command.arena = scratch, .result = output};
    ADD_WORDS(&run.command, "dot", formats[format].option, work_write_text(work, "input", source));
    run_tools(work, &run, 1, 1, MOST_SECONDS);
    if (run.failure && !run.begin)
        throw_error(INGOT_UNSUPPORTED,
                    "%s. A page, an SVG and a PNG need it, so install graphviz, or write a .dot file",
                    run.failure);
    if (run.failure)
        throw_error(INGOT_UNSUPPORTED, "%s", run.failure);
    struct bytes result = file_read(arena, output);
    // dot does not notice a full disk.
    if (!ends_with(result, formats[format].ending))
        throw_error(INGOT_IO_ERROR, "Graphviz's 'dot' left '%s' unfinished; is that disk full?", output);
    arena_free(scratch);
    return result;
}
