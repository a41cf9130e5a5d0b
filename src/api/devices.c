// Lists what can run a model here.
#include "api/json.h"
#include "cpu/pool.h"
#include "cpu/target.h"
#include "gpu/gpu.h"

static json_t *describe_gpu(const struct device *device, const char *kind)
{
    return json_pack("{ss ss so so sI sI si sb}", "name", device->name, "kind", kind, "product",
                     json_text(device->product), "compiler", json_text(device->compiler), "memory_bytes",
                     (json_int_t)device->memory_bytes, "cache_bytes", (json_int_t)device->l2_bytes,
                     "processors", device->processors, "float64", device->has_float64);
}

ingot_status ingot_devices(char **json)
{
    struct target target = target_host();
    json_t *devices = json_pack("[{ss ss ss sI si sb}]", "name", "cpu", "kind", "cpu", "product", target.name,
                                "cache_bytes", (json_int_t)target.last_level_bytes, "processors",
                                pool_default_threads(), "float64", true);
    json_t *missing = json_array();
    bool failed = false;
    for (enum device_kind kind = DEVICE_CUDA; kind <= DEVICE_OPENCL; kind++) {
        const struct gpu_survey *survey = gpu_survey(kind);
        const char *name = gpu_kind_name(kind);
        for (int i = 0; i < survey->count; i++)
            failed |= json_array_append_new(devices, describe_gpu(survey->devices[i], name)) != 0;
        if (survey->problem)
            failed |= json_array_append_new(missing, json_pack("{ss so}", "kind", name, "reason",
                                                               json_text(survey->problem))) != 0;
    }
    json_t *report = json_pack("{so so}", "devices", devices, "missing", missing);
    if (failed)
        json_decref(report);
    return handover_json(failed ? NULL : report, json);
}
