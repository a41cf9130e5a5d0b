// `ingot devices`: lists what can run a model here, and why the rest cannot.
#include "commands/command.h"

static void print_device(const json_t *device)
{
    show(device, "{name:%-10s} {product}: {processors} ");
    bool is_gpu = show_if_known(device, "compute units, {memory_bytes:bytes} of memory, ");
    print("%s", is_gpu ? "" : "threads, ");
    show(device, "{cache_bytes:bytes} of cache");
    print_line("%s", json_is_true(json_object_get(device, "float64")) ? "" : ", no float64");
    if (is_gpu)
        show(device, "           {compiler}\n");
}

static void print_devices(json_t *report)
{
    print_each(report, "devices", print_device);
    show_each(report, "missing", "{kind:%-10s} not available: {reason}\n");
}

void devices_command(const struct arguments *arguments)
{
    char *text = NULL;
    check(ingot_devices(&text));
    print_report(json_from_api(text), arguments->json, print_devices);
}
