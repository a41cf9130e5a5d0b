// Prints the kernel that writes a slice into a cache.
#include "gpu/codegen/print.h"

struct family print_gpu_update(struct arena *arena, const struct step *step)
{
    struct family family =
        start_family(arena, "struct gpu_splice splice;",
                     ", const GLOBAL char *past, const GLOBAL char *slice, GLOBAL char *result", "",
                     (struct nest_counts){0});
    family.bodies[0] = arena_format(arena, "typedef u%d element;\n%s",
                                    8 * (int)type_size(step->builtin.operands->type), gpu_text_splice);
    return family;
}
