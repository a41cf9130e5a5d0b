// A library's header, which needs no other of Ingot's and may be included beside them.
#ifndef INGOT_EXPORT_HEADER_H
#define INGOT_EXPORT_HEADER_H

#include "export/build_folder.h"
#include "export/export.h"

// The runtime's sources give the library's functions this prefix, in place of the model's name.
#define SOURCE_PREFIX "standalone_"

const char *print_header(struct build_folder *folder, const struct deployment *deployment);

// What follows SOURCE_PREFIX in the name of each function of the header.
struct words header_functions(struct build_folder *folder);

// True if there is no such file, or it is empty or a header from print_header().
bool header_may_be_replaced(struct arena *arena, const char *path);

#endif
