// A private folder that holds the runtime's sources, and the target's tools to work in it. All here throws
// on failure.
#ifndef INGOT_EXPORT_BUILD_FOLDER_H
#define INGOT_EXPORT_BUILD_FOLDER_H

#include "codegen/tools.h"
#include "kernels/target.h"

struct build_folder {
    struct arena *arena; // the folder is removed when it is freed
    struct target target;
    bool for_arm;
    struct cache cache;
    const struct work_folder *work;
    const char *compiler, *compiler_version, *archiver, *object_copier;
};

struct build_folder build_folder_open(struct arena *arena, const struct target *target);

// A command line that starts with the program.
struct words command_for(const struct build_folder *folder, const char *program);

// One that compiles a C file of the library, given the file and where its object goes.
struct words runtime_command(const struct build_folder *folder);

// Runs the commands, as many at once as there are cores.
void build_folder_run(const struct build_folder *folder, const struct words *commands, int count);

#endif
