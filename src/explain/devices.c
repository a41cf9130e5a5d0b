// Lists what can run a model here.
#include "gpu/devices.h"
#include "base/status.h"
#include "io/json_result.h"
#include "kernels/target.h"
#include "kernels/thread_pool.h"

static json_t *describe_gpu(const struct device *device, const char *kind)
{
    return json_pack("{ss ss so so sI sI si sb}", "name", device->name, "kind", kind, "product",
                     json_text(device->product), "compiler", json_text(device->compiler), "memory_bytes",
                     (json_int_t)device->memory_bytes, "cache_bytes", (json_int_t)device->l2_bytes,
                     "processors", device->processors, "float64", device->has_float64);
}

static void describe_devices(struct arena *arena, json_t *answer, const void *nothing)
{
    (void)arena, (void)nothing;
    struct target target = target_host();
    json_t *devices = add_list(answer, "devices"), *missing = add_list(answer, "missing");
    add_item(devices, json_pack("{ss ss ss sI si sb}", "name", "cpu", "kind", "cpu", "product", target.name,
                                "cache_bytes", (json_int_t)target.last_level_bytes, "processors",
                                pool_default_threads(), "float64", true));
    for (enum device_kind kind = DEVICE_CUDA; kind <= DEVICE_OPENCL; kind++) {
        const struct gpu_survey *survey = gpu_survey(kind);
        const char *name = gpu_kind_name(kind);
        for (int i = 0; i < survey->count; i++)
            add_item(devices, describe_gpu(survey->devices[i], name));
        if (survey->problem)
            add_item(missing, json_pack("{ss so}", "kind", name, "reason", json_text(survey->problem)));
    }
}

ingot_status ingot_devices(char **json)
{
    if (!json)
        return api_refuse(INGOT_BAD_ARGUMENT, "the place for the list of devices is NULL");
    return answer_in_json(describe_devices, NULL, json);
}
