// Finds and opens GPUs. Their drivers are loaded on first use, so one build works with or without them.
#ifndef INGOT_GPU_DEVICES_H
#define INGOT_GPU_DEVICES_H

#include "runtime/device.h"

enum { MOST_DEVICES = 16 }; // of one kind

struct gpu_list {
    int count;
    const struct device *devices[MOST_DEVICES];
    const char *problem; // why a driver offers none, or why some were left out; or NULL
};

// What one driver offers. It lasts as long as the process. Only a device's description may be used until it
// is opened.
const struct gpu_list *gpu_enumerate(enum device_kind kind);

static inline const char *gpu_kind_name(enum device_kind kind)
{
    return kind == DEVICE_CUDA ? "cuda" : "opencl";
}

// Opens "cuda", "opencl:1" or "cuda:0,1". Fails, and says why, if one is missing or the text is not of that
// form.
//
// "cuda:sm_90" is a device that needs no GPU: it compiles for that architecture, takes memory and uploads
// without keeping them, and refuses to launch or download.
bool gpu_open(const char *names, struct gpu_list *list, struct error *error);

#endif
