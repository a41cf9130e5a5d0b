// `ingot devices`: lists what can run a model here, and why the rest cannot.
#include "commands/command.h"

static void print_device(const json_t *device)
{
    bool is_gpu = json_object_get(device, "memory_bytes");
    print("%-10s %s: %.0f %s, ", text_at(device, "name"), text_at(device, "product"),
          number_at(device, "processors"), is_gpu ? "compute units" : "threads");
    if (is_gpu) {
        print_bytes(number_at(device, "memory_bytes"));
        print(" of memory, ");
    }
    print_bytes(number_at(device, "cache_bytes"));
    print_line(" of cache%s", json_is_true(json_object_get(device, "float64")) ? "" : ", no float64");
    if (is_gpu)
        print_line("%-10s %s", "", text_at(device, "compiler"));
}

static void list_devices(const struct arguments *arguments)
{
    char *text = NULL;
    check(ingot_devices(&text));
    json_t *report = json_from_library(text);
    const json_t *devices = json_object_get(report, "devices"), *missing = json_object_get(report, "missing");
    if (arguments->json) {
        print_json(report);
    } else {
        for (size_t i = 0; i < json_array_size(devices); i++)
            print_device(json_array_get(devices, i));
        for (size_t i = 0; i < json_array_size(missing); i++)
            print_line("%-10s not available: %s", text_at(json_array_get(missing, i), "kind"),
                       text_at(json_array_get(missing, i), "reason"));
    }
    json_decref(report);
}

const struct command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List what can run a model here, and why anything cannot",
    .option_groups = REPORT_OPTIONS,
    .run = list_devices,
};
