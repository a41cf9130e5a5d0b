// Finds a library's entry point in its file, and then loads it.
#include "model/entry_point.h"

#include <string.h>

#include "os/object_file.h"
#include "os/shared_object.h"

static const char entry_suffix[] = "_ingot_entry";

static const char *find_entry(struct arena *arena, struct bytes file)
{
    if (object_is_archive(file))
        throw_error(INGOT_BAD_MODEL, "it is a static library, which is for linking into a program");
    if (!object_is_shared(file))
        throw_error(INGOT_BAD_MODEL,
                    "it is not a shared library; an ONNX model is opened by ingot.load() or ingot_load()");
    struct words symbols = shared_object_exports(arena, file);
    const char *found = NULL;
    for (int i = 0; i < symbols.list.count; i++) {
        const char *name = symbols.list.items[i];
        if (strlen(name) < strlen(entry_suffix) ||
            strcmp(name + strlen(name) - strlen(entry_suffix), entry_suffix) != 0)
            continue;
        if (found)
            throw_error(INGOT_BAD_MODEL, "it holds more than one model: %s and %s", found, name);
        found = name;
    }
    if (!found)
        throw_error(INGOT_BAD_MODEL, "it is not from `ingot compile`: no symbol ends in %s", entry_suffix);
    return found;
}

const ingot_entry_v1 *open_entry_point(struct arena *keep, struct arena *scratch, const char *path,
                                       const ingot_entry_v2 **controls, const ingot_entry_v3 **streams)
{
    struct shared_file file = shared_file_open(scratch, path);
    const char *name = find_entry(scratch, file_map(scratch, &file.open));
    struct shared_object library = shared_file_load(keep, scratch, &file);
    ingot_entry_point *entry_point = (ingot_entry_point *)shared_object_symbol(library.handle, name);
    if (!entry_point)
        throw_error(library.lacked_memory ? INGOT_NO_MEMORY : INGOT_BAD_MODEL, "it cannot be loaded: %s",
                    library.problem ?: "its entry point is NULL");
    const ingot_entry_v1 *entry = entry_point(1);
    *controls = entry_point(2);
    *streams = entry_point(3);
    if (!entry || !*controls)
        throw_error(INGOT_UNSUPPORTED,
                    "it is from a newer release than Ingot %s, and lacks version %d of the entry point",
                    INGOT_VERSION, entry ? 2 : 1);
    return entry;
}
