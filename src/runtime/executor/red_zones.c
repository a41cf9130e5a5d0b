// Tells AddressSanitizer which bytes of the workspace a step may touch.
#include "runtime/executor/red_zones.h"

#ifdef __SANITIZE_ADDRESS__

#include <sanitizer/asan_interface.h>
#include <string.h>

#include "os/environment.h"
#include "runtime/executor/state.h"

bool kernels_are_sanitized(void)
{
    const char *wanted = environment_value("INGOT_SANITIZE_KERNELS");
    return wanted && strcmp(wanted, "1") == 0;
}

static void mark_buffers(const struct executor *executor, const int *buffers, int count,
                         void (*mark)(const volatile void *memory, size_t bytes))
{
    for (int i = 0; i < count; i++) {
        const struct buffer *buffer = &executor->program->buffers[buffers[i]];
        if (buffer->kind == BUFFER_WORKSPACE && buffer->placement == ON_HOST)
            mark(executor->workspace.data + executor->layout.offsets[buffers[i]],
                 (size_t)(executor->dims[buffer->count] * buffer->element_bytes));
    }
}

// Memory that was lent goes back to its owner, so it is never poisoned.
void mark_live_buffers(const struct executor *executor, const struct step *step)
{
    if (!executor->layout.red_zone || executor->workspace_is_lent)
        return;
    if (step == executor->program->steps)
        __asan_poison_memory_region(executor->workspace.data, executor->workspace.capacity);
    else
        mark_buffers(executor, step[-1].dying, step[-1].dying_count, __asan_poison_memory_region);
    mark_buffers(executor, step->born, step->born_count, __asan_unpoison_memory_region);
}

#endif
