// Lists what can run a model here.
#include "gpu/devices.h"
#include "base/status.h"
#include "io/json.h"
#include "io/result.h"
#include "kernels/target.h"
#include "os/machine.h"

static json_t *describe_gpu(const struct device *device, const char *kind)
{
    return json_pack("{ss ss so so sI sI si sb}", "name", device->name, "kind", kind, "product",
                     json_text(device->product), "compiler", json_text(device->compiler), "memory_bytes",
                     (json_int_t)device->memory_bytes, "cache_bytes", (json_int_t)device->l2_bytes,
                     "processors", device->processors, "float64", device->has_float64);
}

static const char *list_devices(struct arena *arena, void *unused)
{
    (void)unused;
    json_t *report = keep_json(arena, json_object());
    struct target target = target_host();
    json_t *devices = add_list(report, "devices"), *missing = add_list(report, "missing");
    add_item(devices, json_pack("{ss ss ss sI si sb}", "name", "cpu", "kind", "cpu", "product", target.name,
                                "cache_bytes", (json_int_t)target.last_level_bytes, "processors",
                                usable_cores(), "float64", true));
    for (enum device_kind kind = DEVICE_CUDA; kind <= DEVICE_OPENCL; kind++) {
        const struct gpu_list *found = gpu_enumerate(kind);
        const char *name = gpu_kind_name(kind);
        for (int i = 0; i < found->count; i++)
            add_item(devices, describe_gpu(found->devices[i], name));
        if (found->problem)
            add_item(missing, json_pack("{ss so}", "kind", name, "reason", json_text(found->problem)));
    }
    return serialize_json(arena, report, 0);
}

ingot_status ingot_devices(char **json)
{
    if (!json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the list of devices is NULL");
    return return_text(list_devices, NULL, json);
}
