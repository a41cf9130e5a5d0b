// Takes the place of src/gpu in a build with INGOT_GPU=OFF: there is no device, and no driver is looked for.
#include "gpu/devices.h"

static const struct gpu_list nothing = {.problem = "this Ingot was built with INGOT_GPU=OFF"};

const struct gpu_list *gpu_enumerate(enum device_kind kind)
{
    (void)kind;
    return &nothing;
}

bool gpu_open(const char *names, struct gpu_list *list, struct error *error)
{
    *list = (struct gpu_list){0};
    return fail(error, INGOT_UNSUPPORTED, "there is no device '%s': %s", names, nothing.problem);
}
