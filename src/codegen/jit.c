// Prints nests, takes what the cache has, and compiles the rest in batches.
#include "codegen/jit.h"

#include <string.h>
#include <xxhash.h>

#include "codegen/cache.h"
#include "codegen/cpu_nest.h"
#include "codegen/tools.h"
#include "kernels/cancel.h"
#include "os/environment.h"
#include "os/shared_object.h"
#include "runtime/executor/red_zones.h"

enum {
    // Starting a compiler and a linker takes as long as compiling two or three functions.
    LEAST_BATCH = 3,
    MOST_BATCHES = 16,
    // The time limit: this, and one second more for each function.
    BASE_SECONDS = 60,
    // A larger library is mapped, since it may be only rubbish.
    MOST_READ_BYTES = 64 << 20
};

// AddressSanitizer does not see what the prelude's builtins touch, so their first and last bytes are read
// too.
static const char sanitized_accesses[] =
    "#define TOUCH(p, n) ((void)((volatile char *)(p))[0], (void)((volatile char *)(p))[4 * (n) - 1])\n"
    "#define load_first_float32(from, count) (TOUCH(from, count), load_first_float32(from, count))\n"
    "#define load_first_int32(from, count) (TOUCH(from, count), load_first_int32(from, count))\n"
    "#ifdef __SSE2__\n"
    "#define store_streaming(to, a) (TOUCH(to, LANES), store_streaming(to, a))\n"
    "#endif\n";

// Everything but its own text that a function's machine code depends on.
struct setting {
    struct words flags;
    const char *prelude;
    uint64_t hash;
};

struct function {
    const char *name, *body;
    nest_function *address;
};

struct batch {
    struct text source;
    LIST(struct function *) functions;
    LIST(const char *) names, bodies;
};

struct build {
    struct arena *arena;   // the caller's
    struct arena *scratch; // for all that ends with the build
    struct arena *tools;   // for what ends with the compilers: their processes and their folder
    struct setting setting;
    int jobs;
    struct stage_log *log;
    struct cache cache;
    LIST(struct function *) functions, missing;
    struct jit_result result;
};

const char *compiler_name(void)
{
    return environment_value("INGOT_CC") ?: "cc";
}

void add_compiler_flags(struct words *command, const struct target *target)
{
    ADD_WORDS(command, "-std=gnu11", "-O2", "-fwrapv", "-ffp-contract=off", "-fno-math-errno",
              "-fno-trapping-math", "-fopenmp-simd", "-fno-strict-aliasing", "-fPIC", "-fno-stack-protector",
              "-shared", "-nostartfiles", "-pipe", "-w");
    if (target->isa == ISA_AVX2 || target->isa == ISA_AVX512)
        ADD_WORDS(command, "-mavx2", "-mfma", "-mf16c");
    if (target->isa == ISA_AVX512)
        ADD_WORDS(command, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq");
}

// The compiler is left out of the hash, so that a filled cache serves where there is none.
static struct setting setting_for(struct arena *arena, const struct target *target)
{
#if defined(__x86_64__)
    static const char machine[] = "x86-64";
#elif defined(__aarch64__)
    static const char machine[] = "aarch64";
#else
    static const char machine[] = "other";
#endif
    struct setting setting = {.flags.arena = arena, .prelude = cpu_prelude};
    add_compiler_flags(&setting.flags, target);
    if (kernels_are_sanitized()) {
        ADD_WORDS(&setting.flags, "-fsanitize=address", "-O1"); // which compiles faster
        setting.prelude = arena_format(arena, "%s%s", cpu_prelude, sanitized_accesses);
    }
    const char *options = arena_format(arena, "%s %s", machine, join_words(&setting.flags));
    setting.hash =
        XXH3_64bits_withSeed(setting.prelude, strlen(setting.prelude), XXH3_64bits(options, strlen(options)));
    return setting;
}

static void add_definition(struct text *source, const char *name, const char *body)
{
    text_add(source, "void %s(const struct nest_call *call)\n%s", name, body);
}

const char *jit_source(struct arena *arena, const struct target *target, const struct nest *nest)
{
    const char *body = print_cpu_nest(arena, nest);
    struct text source = {.arena = arena};
    add_definition(&source, name_by_content(arena, CACHED_NEST, body, setting_for(arena, target).hash), body);
    return text_string(&source);
}

const char *jit_prelude(void)
{
    return cpu_prelude;
}

// Returns each item's function.
static struct function **print_functions(struct build *build, const struct jit_item *items, int count)
{
    struct function **functions = NEW_ARRAY(build->scratch, struct function *, count);
    struct arena *printing = child_arena(build->scratch);
    struct map by_body = {0};
    for (int i = 0; i < count; i++) {
        const char *body = print_cpu_nest(printing, items[i].nest);
        functions[i] = map_get_name(&by_body, body);
        if (!functions[i]) {
            functions[i] = NEW(build->scratch, struct function);
            functions[i]->name = name_by_content(build->arena, CACHED_NEST, body, build->setting.hash);
            functions[i]->body = arena_text(build->scratch, body);
            map_put_name(build->scratch, &by_body, functions[i]->body, functions[i]);
            LIST_PUSH(build->scratch, &build->functions, functions[i]);
        }
        arena_free(printing);
        throw_if_cancelled();
    }
    build->result.generated = build->functions.count;
    build->result.reused = count - build->functions.count;
    return functions;
}

static void search_cache(struct build *build)
{
    build->cache = cache_open(build->scratch);
    for (int i = 0; i < build->functions.count; i++) {
        struct function *function = build->functions.items[i];
        throw_if_cancelled();
        function->address =
            (nest_function *)cache_find(&build->cache, build->arena, function->name, function->body);
        if (function->address)
            build->result.cache_hits++;
        else
            LIST_PUSH(build->scratch, &build->missing, function);
    }
}

static void note_failure(struct build *build, const char *failure)
{
    if (!build->result.failure)
        build->result.failure = arena_text(build->scratch, failure);
}

// Each function joins the batch with the least text so far.
static struct batch *split_into_batches(struct build *build, int count)
{
    struct batch *batches = NEW_ARRAY(build->scratch, struct batch, count);
    for (int k = 0; k < count; k++) {
        batches[k].source.arena = build->scratch;
        text_add(&batches[k].source, "%s", build->setting.prelude);
    }
    for (int i = 0; i < build->missing.count; i++) {
        struct function *function = build->missing.items[i];
        struct batch *least = batches;
        for (int k = 1; k < count; k++)
            least = batches[k].source.length < least->source.length ? &batches[k] : least;
        add_definition(&least->source, function->name, function->body);
        LIST_PUSH(build->scratch, &least->functions, function);
        LIST_PUSH(build->scratch, &least->names, function->name);
        LIST_PUSH(build->scratch, &least->bodies, function->body);
    }
    return batches;
}

// Only a library that loads and has all its functions enters the cache.
static void load_batch(struct build *build, const struct batch *batch, const char *path)
{
    struct open_file file = file_open(build->tools, path);
    struct bytes contents =
        file.size > MOST_READ_BYTES ? file_map(build->tools, &file) : file_read_all(build->tools, &file);
    struct shared_object library = shared_object_load(build->arena, build->tools, contents,
                                                      XXH3_64bits(contents.data, contents.size), path);
    int found = 0;
    for (int i = 0; i < batch->functions.count; i++) {
        struct function *function = batch->functions.items[i];
        function->address = (nest_function *)shared_object_symbol(library.handle, function->name);
        found += function->address != NULL;
    }
    build->result.compiled += found;
    if (found == batch->functions.count)
        cache_write(&build->cache, contents, batch->names.items, batch->bodies.items, found);
    else
        note_failure(build, arena_format(build->tools, "cannot load generated code from '%s': %s",
                                         compiler_name(), library.problem ?: "a function is missing"));
}

static struct tool_run *run_compilers(struct build *build, const struct batch *batches, int count)
{
    struct arena *arena = build->tools;
    const struct work_folder *work = work_folder_open(arena, &build->cache);
    struct tool_run *runs = NEW_ARRAY(arena, struct tool_run, count);
    for (int k = 0; k < count; k++) {
        const char *source =
            work_write_text(work, arena_format(arena, "batch%d.c", k), batches[k].source.data);
        const char *library = work_path(work, arena_format(arena, "batch%d.so", k));
        runs[k] = (struct tool_run){.role = "the C compiler", .command.arena = arena, .product = library};
        ADD_WORDS(&runs[k].command, compiler_name(), source, "-o", library, "-lm");
        for (int i = 0; i < build->setting.flags.list.count; i++)
            ADD_WORDS(&runs[k].command, build->setting.flags.list.items[i]);
    }
    run_tools(work, runs, count, count, BASE_SECONDS + build->missing.count);
    for (int k = 0; k < count; k++) {
        if (runs[k].end)
            stage_add_batch(build->log, runs[k].begin, runs[k].end, batches[k].names.items,
                            batches[k].bodies.items, batches[k].names.count);
    }
    return runs;
}

// It ends, or throws, with one stage of the log open.
static void compile_and_load(void *argument)
{
    struct build *build = argument;
    stage_begin(build->log, "C compiler");
    int count =
        (int)max_int(1, min_int(min_int(build->jobs, MOST_BATCHES), build->missing.count / LEAST_BATCH));
    struct batch *batches = split_into_batches(build, count);
    struct tool_run *runs = run_compilers(build, batches, count);
    stage_end(build->log);

    stage_begin(build->log, "link and load");
    for (int k = 0; k < count; k++) {
        if (runs[k].failure)
            note_failure(build, runs[k].failure);
        else
            load_batch(build, &batches[k], runs[k].product);
    }
}

// A file that cannot be written or read is a failure like the compiler's own.
static void compile_missing(struct build *build)
{
    struct error *error = NEW(build->scratch, struct error);
    arena_defer(build->scratch, (void (*)(void *))error_clear, error);
    build->tools = child_arena(build->scratch);
    bool finished = try_call(compile_and_load, build, error);
    arena_free(build->tools);
    if (!finished && error->status != INGOT_IO_ERROR)
        rethrow(error);
    if (!finished)
        note_failure(build, error_message(error));
    if (build->result.compiled)
        cache_trim(&build->cache);
    stage_end(build->log);
}

// Where there is no compiler, the cache's problem may be the one to mend.
static void keep_reasons(struct build *build)
{
    const char *failure = build->result.failure, *problem = build->cache.problem;
    if (problem)
        build->result.cache_problem = arena_text(build->arena, problem);
    if (failure)
        build->result.failure =
            arena_format(build->arena, "%s%s%s", failure, problem ? "; " : "", problem ?: "");
}

struct jit_result jit_build(struct arena *arena, const struct target *target, struct jit_item *items,
                            int count, int jobs, struct stage_log *log)
{
    if (!count)
        return (struct jit_result){0};
    struct build build = {.arena = arena, .scratch = child_arena(arena), .jobs = jobs, .log = log};
    build.setting = setting_for(build.scratch, target);

    stage_begin(log, "emit");
    struct function **functions = print_functions(&build, items, count);
    stage_end(log);

    stage_begin(log, "link and load");
    search_cache(&build);
    stage_end(log);

    if (build.missing.count)
        compile_missing(&build);
    keep_reasons(&build);
    for (int i = 0; i < count; i++) {
        items[i].name = functions[i]->name;
        items[i].function = functions[i]->address;
    }
    arena_free(build.scratch);
    return build.result;
}
