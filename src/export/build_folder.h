// A private folder that holds the runtime's sources, and the target's tools to work in it. All here throws
// on failure.
#ifndef INGOT_EXPORT_BUILD_FOLDER_H
#define INGOT_EXPORT_BUILD_FOLDER_H

#include "codegen/cache.h"
#include "codegen/tools.h"
#include "kernels/target.h"
#include "os/file.h"

// Starts as {.arena = arena}.
struct words {
    struct arena *arena;
    LIST(const char *) list;
};

void add_word(struct words *words, const char *format, ...) PRINTF_LIKE(2);
void add_words(struct words *words, const char *const *more); // up to a NULL
#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

struct build_folder {
    struct arena *arena; // the folder is removed when it is freed
    struct target target;
    bool for_arm;
    struct cache cache;
    struct toolbox tools;
    const char *compiler, *compiler_version, *archiver, *object_copier;
};

struct build_folder build_folder_open(struct arena *arena, const struct target *target);

const char *build_folder_path(const struct build_folder *folder, const char *name);
const char *build_folder_write(const struct build_folder *folder, const char *name,
                               const struct bytes *pieces,
                               int piece_count); // returns its path
const char *build_folder_write_text(const struct build_folder *folder, const char *name, const char *text);

// A command line that starts with the program.
struct words command_for(const struct build_folder *folder, const char *program);

// One that compiles a C file of the library, given the file and where its object goes.
struct words runtime_command(const struct build_folder *folder);

// Runs the commands, as many at once as there are cores.
void build_folder_run(const struct build_folder *folder, struct words *commands, int count);

#endif
