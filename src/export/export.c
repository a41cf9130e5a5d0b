// Builds a library in three steps. The program, its fused kernels and what they use of the runtime become one
// object, in which only the header's functions are global. The weights become another. The two are then
// linked or archived.
#include "export/export.h"

#include <string.h>

#include "codegen/jit.h"
#include "export/header.h"
#include "export/program_source.h"
#include "export/runtime_archive.h"
#include "os/file_writing.h"
#include "os/object_file.h"

// Code reaches its data by offsets of 32 bits, so gigabytes of weights must not lie between the two. On
// x86-64 the linker puts this section after all others by itself; on AArch64 it has to be told.
#define WEIGHTS_SECTION ".lrodata"
static const char weights_last[] =
    "SECTIONS { " WEIGHTS_SECTION " ALIGN(CONSTANT(MAXPAGESIZE)) : { *(" WEIGHTS_SECTION
    ") } } INSERT AFTER .bss;\n";

struct build {
    struct build_folder folder;
    const struct destination *destination;
    struct program_source source;
    struct words unused, functions, libraries;
    const char *weights_symbol; // global in a static library, so it too has the model's prefix
};

static struct words compile_program(struct build *build, const char *object)
{
    const struct build_folder *folder = &build->folder;
    const char *machine = folder->for_arm ? "aarch64" : "x86_64";
    struct text source = {.arena = folder->arena};
    text_add(&source, "#ifndef __%s__\n#error the target needs a compiler for %s\n#endif\n", machine,
             machine);
    text_add(&source, "#define model_weights %s\n%s%s", build->weights_symbol,
             text_string(&build->source.declarations), text_string(&build->source.data.text));
    text_add(&source, "static void left_out(void) { __builtin_trap(); }\n");
    for (int i = 0; i < build->unused.list.count; i++)
        text_add(&source, "void __wrap_%s(void) __attribute__((alias(\"left_out\")));\n",
                 build->unused.list.items[i]);
    struct words command = runtime_command(folder);
    ADD_WORDS(&command, work_write_text(folder->work, "program.c", text_string(&source)), "-o", object);
    return command;
}

static struct words compile_functions(struct build *build, const char *object)
{
    const struct build_folder *folder = &build->folder;
    struct words command = command_for(folder, folder->compiler);
    add_compiler_flags(&command, &folder->target);
    ADD_WORDS(&command, "-c",
              work_write_text(folder->work, "functions.c", text_string(&build->source.functions)), "-o",
              object);
    return command;
}

// For the inside of an assembler's string.
static const char *escaped(struct arena *arena, const char *path)
{
    struct text text = {.arena = arena};
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++)
        text_add(&text, *byte >= ' ' && *byte <= '~' && !strchr("\"\\", *byte) ? "%c" : "\\%03o", *byte);
    return text_string(&text);
}

static struct words assemble_weights(struct build *build, const char *object)
{
    const struct build_folder *folder = &build->folder;
    const char *symbol = build->weights_symbol;
    work_write(folder->work, "weights.bin", build->source.data.weights.items,
               build->source.data.weights.count);
    const char *source =
        arena_format(folder->arena,
                     ".section .note.GNU-stack,\"\",%%progbits\n"
                     ".section " WEIGHTS_SECTION ",\"a\",%%progbits\n"
                     ".balign 64\n.globl %s\n.hidden %s\n%s:\n.incbin \"%s\"\n.byte 0\n",
                     symbol, symbol, symbol, escaped(folder->arena, work_path(folder->work, "weights.bin")));
    struct words command = command_for(folder, folder->compiler);
    ADD_WORDS(&command, "-c", work_write_text(folder->work, "weights.s", source), "-o", object);
    return command;
}

static void add_runtime(struct build *build, struct words *command, const struct source_set *sources)
{
    ADD_WORDS(command, runtime_archive(&build->folder, sources));
    add_words(&build->libraries, sources->libraries);
}

static void join_code(struct build *build, const char *program, const char *functions, const char *object)
{
    struct words command = command_for(&build->folder, build->folder.compiler);
    ADD_WORDS(&command, "-r", "-nostdlib", "-Wl,--gc-sections", "-o", object, program, functions);
    for (int i = 0; i < build->functions.list.count; i++)
        add_word(&command, "-Wl,--undefined=" SOURCE_PREFIX "%s", build->functions.list.items[i]);
    for (int i = 0; i < build->unused.list.count; i++)
        add_word(&command, "-Wl,--wrap=%s", build->unused.list.items[i]);
    if (build->source.parts.images)
        add_runtime(build, &command, &image_sources);
    if (build->source.parts.builtin)
        add_runtime(build, &command, &builtin_sources);
    add_runtime(build, &command, &runtime_sources);
    build_folder_run(&build->folder, &command, 1);
}

// The runtime's own names are made local first, since the model's may be among them, as conv_run is.
static void name_functions(struct build *build, const char *object)
{
    const struct build_folder *folder = &build->folder;
    struct words hide = command_for(folder, folder->object_copier);
    struct words rename = command_for(folder, folder->object_copier);
    ADD_WORDS(&hide, object, "--strip-unneeded");
    ADD_WORDS(&rename, object);
    for (int i = 0; i < build->functions.list.count; i++) {
        const char *function = build->functions.list.items[i];
        add_word(&hide, "--keep-global-symbol=" SOURCE_PREFIX "%s", function);
        add_word(&rename, "--redefine-sym=" SOURCE_PREFIX "%s=%s_%s", function, build->destination->name,
                 function);
    }
    build_folder_run(folder, &hide, 1);
    build_folder_run(folder, &rename, 1);
}

// A program looks for libNAME.so where it looks for any library. A file with another name cannot be linked
// with -lNAME, and is looked for beside the program.
static const char *shared_name(struct arena *arena, const char *path)
{
    const char *name = file_name_of(path);
    return strncmp(name, "lib", strlen("lib")) == 0 ? name : arena_format(arena, "$ORIGIN/%s", name);
}

static const char *pack(struct build *build, const char *code, const char *weights)
{
    const struct build_folder *folder = &build->folder;
    bool is_static = build->destination->is_static;
    const char *library = work_path(folder->work, is_static ? "model.a" : "model.so");
    struct words command = command_for(folder, is_static ? folder->archiver : folder->compiler);
    if (is_static) {
        ADD_WORDS(&command, "rcsD", library, code, weights);
    } else {
        ADD_WORDS(&command, "-shared", "-s", "-Wl,--as-needed,--no-undefined,--build-id=none,-Bsymbolic",
                  "-o", library, code, weights);
        ADD_WORDS(&command, "-Xlinker",
                  arena_format(folder->arena, "-soname=%s",
                               shared_name(folder->arena, build->destination->library)));
        for (int i = 0; i < build->libraries.list.count; i++)
            ADD_WORDS(&command, build->libraries.list.items[i]);
        if (folder->for_arm)
            ADD_WORDS(&command, "-T", work_write_text(folder->work, "weights.ld", weights_last));
    }
    build_folder_run(folder, &command, 1);
    return library;
}

static const char *build_library(struct build *build)
{
    const struct build_folder *folder = &build->folder;
    const char *program = work_path(folder->work, "program.o"),
               *functions = work_path(folder->work, "functions.o");
    const char *code = work_path(folder->work, "code.o"), *weights = work_path(folder->work, "weights.o");
    struct words commands[] = {compile_program(build, program), compile_functions(build, functions),
                               assemble_weights(build, weights)};
    build_folder_run(folder, commands, COUNT_OF(commands));
    remove_tree(work_path(folder->work, "weights.bin"));
    join_code(build, program, functions, code);
    name_functions(build, code);
    ADD_WORDS(&build->libraries, "-lm", "-pthread");
    const char *library = pack(build, code, weights);
    remove_tree(weights);
    return library;
}

static struct staged_file *stage(struct arena *arena, const char *path, struct bytes contents)
{
    struct staged_file *file = NEW(arena, struct staged_file);
    arena_defer(arena, file_discard, file);
    struct error error = {0};
    if (!file_stage(file, path, &contents, 1, &error))
        rethrow(&error);
    return file;
}

// The library comes last, so that a kill between the two renames leaves one that is still out of date to
// make.
static void save(const struct build *build, struct bytes library, const char *header)
{
    const struct destination *destination = build->destination;
    if (!(destination->is_static ? object_is_archive(library) : shared_object_is_whole(library)))
        throw_error(INGOT_IO_ERROR, "what '%s' made is not a whole library",
                    destination->is_static ? build->folder.archiver : build->folder.compiler);
    struct staged_file *header_file =
        stage(build->folder.arena, destination->header, (struct bytes){header, strlen(header)});
    struct staged_file *library_file = stage(build->folder.arena, destination->library, library);
    check_interrupts(build->folder.work->interrupts);
    struct error error = {0};
    if (!file_commit(header_file, &error) || !file_commit(library_file, &error))
        rethrow(&error);
}

struct deployed deploy(struct arena *arena, const struct deployment *deployment)
{
    const struct destination *destination = &deployment->destination;
    struct build build = {.folder = build_folder_open(arena, &destination->target),
                          .destination = destination,
                          .source = print_program(arena, deployment),
                          .libraries.arena = arena,
                          .weights_symbol = arena_format(arena, "%s_packed_weights", destination->name)};
    build.unused = unused_symbols(arena, build.source.parts, &deployment->program->target);
    build.functions = header_functions(&build.folder);
    struct open_file built = file_open(arena, build_library(&build));
    struct bytes library = file_map(arena, &built);
    save(&build, library, print_header(&build.folder, deployment));
    return (struct deployed){library.size, build.source.data.weight_bytes, join_words(&build.libraries)};
}
