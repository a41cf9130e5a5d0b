// Prints steps' kernels, groups them into modules, and takes each module from the cache or compiles it.
#include "gpu/codegen/build.h"

#include <string.h>

#include "codegen/cache.h"
#include "gpu/codegen/print.h"
#include "os/environment.h"
#include "os/machine.h"

enum { MOST_COMPILING_THREADS = 16 };

struct entry {
    const char *name;
    bool has_variant[HEAVY_VARIANTS];
    struct module *module;
    struct gpu_code code;
};

// Threads compile modules at once, so each has its own arenas.
struct module {
    struct text source;
    const char *name;
    int family_count;
    struct arena *keep, *scratch;
    const struct device *device;
    struct device_binary binary;
    void *loaded;
    struct error error;
};

struct build {
    struct arena *arena;   // for what is loaded
    struct arena *scratch; // for all that ends with the build
    const struct device *device;
    const struct gpu_blocking *blocking;
    int most_threads; // that all its kernels take
    struct map by_name;
    LIST(struct entry *) entries;
    LIST(struct module *) modules, missing;
    struct module *shared_module;
    struct cache cache;
    const char *keep_folder; // for the user to read, or NULL
    struct jit_result result;
};

// An OpenCL program is slow to start, so a model's own kernels share one. Those of a heavy step with no nest
// are the same in every model, and alone they are compiled once. NVRTC starts quickly and runs in parallel.
static struct module *module_for(struct build *build, bool common)
{
    bool shares = build->device->kind == DEVICE_OPENCL && !common;
    if (shares && build->shared_module)
        return build->shared_module;
    struct module *module = NEW(build->scratch, struct module);
    *module = (struct module){.source.arena = build->scratch,
                              .keep = child_arena(build->arena),
                              .scratch = child_arena(build->scratch),
                              .device = build->device};
    arena_defer(build->scratch, (void (*)(void *))error_clear, &module->error);
    print_gpu_prelude(&module->source, build->device, build->blocking);
    LIST_PUSH(build->scratch, &build->modules, module);
    if (shares)
        build->shared_module = module;
    return module;
}

static const char *kind_name(const struct step *step, int index)
{
    if (step->kind == STEP_NESTS)
        return nest_is_map(&step->nests[index].nest) ? "map" : "row";
    if (step->kind == STEP_BUILTIN)
        return step->builtin.kernel->name;
    return step->kind == STEP_MATMUL ? "matmul" : step->kind == STEP_CONV ? "conv" : "pool";
}

// Returns its name.
static const char *print_step(struct arena *arena, const struct step *step, int index, struct family *family)
{
    *family = step->kind == STEP_NESTS     ? print_gpu_nest(arena, &step->nests[index])
              : step->kind == STEP_BUILTIN ? print_gpu_update(arena, step)
                                           : print_gpu_heavy(arena, step);
    struct text nameless = {.arena = arena};
    print_family(&nameless, family, "");
    return name_by_content(arena, kind_name(step, index), text_string(&nameless), 0);
}

static struct entry *print_entry(struct build *build, struct arena *printing, const struct step *step,
                                 int index)
{
    struct family family;
    const char *name = print_step(printing, step, index, &family);
    struct entry *entry = map_get_name(&build->by_name, name);
    build->result.reused += entry != NULL;
    if (entry)
        return entry;
    entry = NEW(build->scratch, struct entry);
    entry->name = arena_text(build->arena, name);
    if (step->kind != STEP_NESTS && !build->blocking->large_tile)
        family.bodies[HEAVY_LARGE] = NULL;
    entry->code.blocking = build->blocking;
    for (int k = 0; k < HEAVY_VARIANTS; k++)
        entry->has_variant[k] = family.bodies[k] != NULL;
    entry->module = module_for(build, !step->nest_count && !step_weight_nest(step));
    entry->module->family_count++;
    print_family(&entry->module->source, &family, name);
    map_put_name(build->scratch, &build->by_name, name, entry);
    LIST_PUSH(build->scratch, &build->entries, entry);
    return entry;
}

static int family_count(const struct step *step)
{
    return step->kind == STEP_NESTS ? step->nest_count : 1;
}

const char *gpu_source(struct arena *arena, const struct step *step)
{
    struct text source = {.arena = arena};
    for (int k = 0; k < family_count(step); k++) {
        struct family family;
        const char *name = print_step(arena, step, k, &family);
        print_family(&source, &family, name);
    }
    return text_string(&source);
}

// Returns the entry of each family of each item, in order.
static struct entry **print_items(struct build *build, const struct gpu_item *items, int count)
{
    LIST(struct entry *) entries = {0};
    struct arena *printing = child_arena(build->scratch);
    for (int i = 0; i < count; i++) {
        const char *obstacle = gpu_step_obstacle(build->device, items[i].step);
        if (obstacle)
            throw_error(INGOT_UNSUPPORTED, "a kernel cannot run on %s: %s", build->device->name, obstacle);
        for (int k = 0; k < family_count(items[i].step); k++) {
            LIST_PUSH(build->scratch, &entries, print_entry(build, printing, items[i].step, k));
            arena_free(printing);
        }
    }
    build->result.generated = build->entries.count;
    return entries.items;
}

static const char *kept_path(const struct build *build, const struct module *module, const char *suffix)
{
    return arena_format(build->scratch, "%s/%s.%s", build->keep_folder, module->name, suffix);
}

// A cubin serves every GPU of its architecture, but an OpenCL binary only the product that made it.
static void search_cache(struct build *build)
{
    const struct device *device = build->device;
    const char *setting = arena_format(build->scratch, "%s %s %s", INGOT_VERSION, device->compiler,
                                       device->kind == DEVICE_OPENCL ? device->product : "");
    build->cache = cache_open(build->scratch);
    for (int i = 0; i < build->modules.count; i++) {
        struct module *module = build->modules.items[i];
        const char *key = arena_format(module->scratch, "%s\n%s", setting, text_string(&module->source));
        module->name = name_by_content(build->scratch, CACHED_GPU_MODULE, key, 0);
        // The cache holds no PTX, so a module that the user has yet to see is compiled again.
        bool unseen = build->keep_folder && path_status(kept_path(build, module, "log")).kind == FILE_ABSENT;
        struct bytes code = unseen ? (struct bytes){0}
                                   : cache_read(&build->cache, module->name, text_string(&module->source));
        module->loaded = code.size ? device->calls->load(device, module->keep, code) : NULL;
        if (module->loaded)
            build->result.cache_hits += module->family_count;
        else
            LIST_PUSH(build->scratch, &build->missing, module);
    }
}

static void keep_file(const struct build *build, const struct module *module, const char *suffix,
                      const char *text)
{
    if (!build->keep_folder || !text)
        return;
    struct error error = {0};
    if (!file_replace(kept_path(build, module, suffix), &(struct bytes){text, strlen(text)}, 1, &error))
        rethrow(&error);
}

static void compile_module(void *argument)
{
    struct module *module = argument;
    module->loaded = module->device->calls->compile(
        module->device, module->keep, text_string(&module->source), module->scratch, &module->binary);
}

static void compile_task(void *argument, int64_t index, int thread)
{
    (void)thread;
    struct module *module = ((struct module **)argument)[index];
    try_call(compile_module, module, &module->error);
}

static void compile_missing(struct build *build)
{
    bool is_cuda = build->device->kind == DEVICE_CUDA;
    for (int i = 0; i < build->missing.count; i++)
        keep_file(build, build->missing.items[i], is_cuda ? "cu" : "cl",
                  build->missing.items[i]->source.data);
    // With no pool, this thread does all the work.
    int threads = (int)min_int(min_int(usable_cores(), MOST_COMPILING_THREADS), build->missing.count);
    struct error ignored = {0};
    struct pool *pool = is_cuda && threads > 1 ? pool_create(threads, &ignored) : NULL;
    error_clear(&ignored);
    pool_run(pool, build->missing.count, compile_task, (void *)build->missing.items);
    pool_free(pool);
    for (int i = 0; is_cancelled(0) && i < build->missing.count; i++)
        error_clear(&build->missing.items[i]->error);
    throw_if_cancelled();
    for (int i = 0; i < build->missing.count; i++) {
        struct module *module = build->missing.items[i];
        if (!module->loaded)
            rethrow(&module->error);
        build->result.compiled += module->family_count;
        if (module->binary.code.size)
            cache_write(&build->cache, module->binary.code, &module->name,
                        (const char *[]){module->source.data}, 1);
        keep_file(build, module, "ptx", module->binary.assembly);
        keep_file(build, module, "log", module->binary.log);
    }
    cache_trim(&build->cache);
}

static void find_kernels(struct build *build, struct entry *entry)
{
    const struct device *device = build->device;
    for (int k = 0; k < HEAVY_VARIANTS; k++) {
        if (!entry->has_variant[k])
            continue;
        struct device_kernel kernel =
            device->calls->find_kernel(device, entry->module->keep, entry->module->loaded,
                                       arena_format(build->scratch, "%s_%d", entry->name, k));
        entry->code.variants[k] = kernel.handle;
        build->most_threads = (int)min_int(build->most_threads, kernel.most_threads);
    }
}

static void build_items(struct build *build, struct gpu_item *items, int count, struct stage_log *log)
{
    build->keep_folder = environment_value("INGOT_KEEP_KERNELS");
    if (build->keep_folder)
        make_folders(build->scratch, build->keep_folder);

    stage_begin(log, "emit");
    struct entry **entries = print_items(build, items, count);
    stage_end(log);

    stage_begin(log, "link and load");
    search_cache(build);
    stage_end(log);

    if (build->missing.count) {
        stage_begin(log, build->device->kind == DEVICE_CUDA ? "NVRTC" : "OpenCL compiler");
        compile_missing(build);
        stage_end(log);
    }

    stage_begin(log, "link and load");
    for (int i = 0; i < build->entries.count; i++)
        find_kernels(build, build->entries.items[i]);
    for (int i = 0; i < count; i++) {
        int families = family_count(items[i].step);
        struct gpu_code *code = NEW_ARRAY(build->arena, struct gpu_code, families);
        items[i].code = code;
        items[i].name = families ? (*entries)->name : NULL;
        for (int k = 0; k < families; k++)
            code[k] = (*entries++)->code;
    }
    stage_end(log);
    if (build->cache.problem)
        build->result.cache_problem = arena_text(build->arena, build->cache.problem);
}

// How many threads a kernel's registers allow is known only once it is compiled.
struct jit_result gpu_build(struct arena *arena, const struct device *device, struct gpu_item *items,
                            int count, struct stage_log *log)
{
    for (int threads = device->most_threads; count;) {
        struct build build = {child_arena(arena), child_arena(arena), device, gpu_blocking_within(threads),
                              .most_threads = threads};
        if (!build.blocking)
            throw_error(INGOT_UNSUPPORTED,
                        "%s runs a kernel in blocks of at most %d threads, and Ingot needs %d", device->name,
                        threads, LEAST_THREADS);
        build_items(&build, items, count, log);
        arena_free(build.scratch);
        if (build.most_threads >= build.blocking->threads)
            return build.result;
        threads = build.most_threads;
        arena_free(build.arena);
    }
    return (struct jit_result){0};
}
