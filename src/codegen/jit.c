// Prints nests, takes what the cache has, and compiles the rest in batches.
#include "codegen/jit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "codegen/cache.h"
#include "codegen/compiler.h"
#include "codegen/cpu_nest.h"
#include "codegen/library.h"

enum {
    // Starting a compiler and a linker takes as long as compiling two or three functions.
    LEAST_BATCH = 3,
    MOST_BATCHES = 16,
    // The time limit: this, and one second more for each function.
    BASE_SECONDS = 60
};

struct function {
    const char *name, *body;
    nest_function *address;
};

struct batch {
    struct text source;
    LIST(struct function *) functions;
    LIST(const char *) names;
    LIST(size_t) lengths; // of the functions' bodies
};

struct build {
    struct arena *arena;   // the caller's
    struct arena *scratch; // for all that ends with the build
    const struct target *target;
    struct stage_log *log;
    struct cache cache;
    LIST(struct function *) functions, missing;
    struct jit_result result;
};

// Everything but its own text that a function's machine code depends on. The compiler is left out, so that a
// filled cache serves where there is none.
static uint64_t hash_setting(const struct target *target)
{
#if defined(__x86_64__)
    static const char machine[] = "x86-64";
#elif defined(__aarch64__)
    static const char machine[] = "aarch64";
#else
    static const char machine[] = "other";
#endif
    const char *flags[MOST_COMPILER_FLAGS];
    compiler_flags(target, flags);
    uint64_t hash =
        XXH3_64bits_withSeed(cpu_prelude, strlen(cpu_prelude), XXH3_64bits(machine, sizeof machine));
    for (const char **flag = flags; *flag; flag++)
        hash = XXH3_64bits_withSeed(*flag, strlen(*flag), hash);
    return hash;
}

static void add_definition(struct text *source, const char *name, const char *body)
{
    text_add(source, "void %s(const struct nest_call *call)\n%s", name, body);
}

const char *jit_source(struct arena *arena, const struct target *target, const struct nest *nest)
{
    const char *body = print_cpu_nest(arena, nest);
    struct text source = {.arena = arena};
    add_definition(&source, name_by_content(arena, "nest", body, hash_setting(target)), body);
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
    struct map by_name = {0};
    uint64_t setting = hash_setting(build->target);
    for (int i = 0; i < count; i++) {
        const char *body = print_cpu_nest(printing, items[i].nest);
        const char *name = name_by_content(printing, "nest", body, setting);
        functions[i] = map_get_name(&by_name, name);
        if (!functions[i]) {
            functions[i] = NEW(build->scratch, struct function);
            functions[i]->name = arena_string(build->arena, name, strlen(name));
            functions[i]->body = arena_string(build->scratch, body, strlen(body));
            map_put_name(build->scratch, &by_name, name, functions[i]);
            LIST_PUSH(build->scratch, &build->functions, functions[i]);
        }
        arena_free(printing);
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
        function->address = cache_find(&build->cache, build->arena, function->name);
        if (function->address)
            build->result.cache_hits++;
        else
            LIST_PUSH(build->scratch, &build->missing, function);
    }
}

static void note_failure(struct build *build, const char *failure)
{
    if (!build->result.failure)
        build->result.failure = arena_string(build->arena, failure, strlen(failure));
}

// Each function joins the batch with the least text so far.
static struct batch *share_out(struct build *build, int count)
{
    struct batch *batches = NEW_ARRAY(build->scratch, struct batch, count);
    for (int k = 0; k < count; k++) {
        batches[k].source.arena = build->scratch;
        text_append(&batches[k].source, cpu_prelude, strlen(cpu_prelude));
    }
    for (int i = 0; i < build->missing.count; i++) {
        struct function *function = build->missing.items[i];
        struct batch *least = batches;
        for (int k = 1; k < count; k++)
            least = batches[k].source.length < least->source.length ? &batches[k] : least;
        add_definition(&least->source, function->name, function->body);
        LIST_PUSH(build->scratch, &least->functions, function);
        LIST_PUSH(build->scratch, &least->names, function->name);
        LIST_PUSH(build->scratch, &least->lengths, strlen(function->body));
    }
    return batches;
}

// Either the work folder or the cache may be mounted noexec, so both copies are tried.
static void load_batch(struct build *build, const struct batch *batch, const char *path)
{
    void *library = library_open(build->arena, path);
    const char *problem = library ? NULL : dlerror();
    problem = arena_format(build->scratch, "cannot load generated code: %s",
                           problem ? problem : "a function is missing");
    if (!library || library_function(library, batch->names.items[0]))
        cache_add(&build->cache, path, batch->names.items, batch->names.count);
    for (int i = 0; i < batch->functions.count; i++) {
        struct function *function = batch->functions.items[i];
        function->address = library ? library_function(library, function->name)
                                    : cache_find(&build->cache, build->arena, function->name);
        if (function->address)
            build->result.compiled++;
        else
            note_failure(build, problem);
    }
}

static void compile_missing(struct build *build, int jobs)
{
    const char *failure = NULL;
    const char *folder = find_work_folder(build->scratch, build->cache.folder, &failure);
    if (!folder) {
        note_failure(build, failure);
        return;
    }
    stage_begin(build->log, "C compiler");
    int count = (int)max_int(1, min_int(min_int(jobs, MOST_BATCHES), build->missing.count / LEAST_BATCH));
    struct batch *batches = share_out(build, count);
    struct compilation *compilations = NEW_ARRAY(build->scratch, struct compilation, count);
    for (int k = 0; k < count; k++)
        compilations[k].source = text_string(&batches[k].source);
    compile_all(build->scratch, build->target, folder, compilations, count,
                BASE_SECONDS + build->missing.count);
    for (int k = 0; k < count; k++) {
        if (compilations[k].end)
            stage_add_batch(build->log, compilations[k].begin, compilations[k].end, batches[k].names.items,
                            batches[k].lengths.items, batches[k].names.count);
    }
    stage_end(build->log);

    stage_begin(build->log, "link and load");
    for (int k = 0; k < count; k++) {
        if (compilations[k].failure)
            note_failure(build, compilations[k].failure);
        else
            load_batch(build, &batches[k], compilations[k].library);
    }
    if (build->result.compiled)
        cache_trim(&build->cache);
    stage_end(build->log);
}

struct jit_result jit_build(struct arena *arena, const struct target *target, struct jit_item *items,
                            int count, int jobs, struct stage_log *log)
{
    if (!count)
        return (struct jit_result){0};
    struct build build = {.arena = arena, .scratch = child_arena(arena), .target = target, .log = log};

    stage_begin(log, "emit");
    struct function **functions = print_functions(&build, items, count);
    stage_end(log);

    stage_begin(log, "link and load");
    search_cache(&build);
    stage_end(log);

    if (build.missing.count)
        compile_missing(&build, jobs);
    for (int i = 0; i < count; i++) {
        items[i].name = functions[i]->name;
        items[i].function = functions[i]->address;
    }
    arena_free(build.scratch);
    return build.result;
}
