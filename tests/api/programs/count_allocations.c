// Counts the allocations in three rounds of runs at three shapes: new shapes, the same again, and the same
// with each output taken. It stands in for glibc's allocator.
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <ingot/ingot.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_int allocations;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    allocations++;
    return __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = aligned_alloc(alignment, size);
    return *memory ? 0 : ENOMEM;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int count, char **arguments)
{
    static float image[2 * 3 * 40 * 40];
    static const int64_t shapes[3][4] = {{1, 3, 8, 8}, {2, 3, 40, 40}, {1, 3, 20, 20}};
    ingot_options options = INGOT_OPTIONS_INIT;
    options.threads = 2;
    options.no_jit = count > 2 && strcmp(arguments[2], "evaluator") == 0;
    ingot_model *model;
    ingot_context *context;
    if (ingot_load(arguments[1], &options, &model) || ingot_context_create(model, &context))
        return 1;
    for (int round = 0; round < 3; round++) {
        int before = allocations;
        for (int i = 0; i < 3; i++) {
            ingot_tensor output = {0};
            if (ingot_set_input(context, "x", &(ingot_tensor){INGOT_FLOAT32, 4, shapes[i], image}) ||
                ingot_run(context) || (round == 2 && ingot_take_output(context, 0, &output)))
                return 1;
            ingot_free(output.data);
        }
        printf("%d\n", allocations - before);
    }
    return 0;
}
