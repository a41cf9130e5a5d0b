// Finds and opens GPUs. Their drivers are loaded on first use, so one build works with or without them.
#ifndef INGOT_GPU_DEVICES_H
#define INGOT_GPU_DEVICES_H

#include "runtime/device.h"

enum { MOST_DEVICES = 16 }; // of one kind

// What one driver offers. It lasts as long as the process.
struct gpu_survey {
    int count;
    const struct device *devices[MOST_DEVICES]; // only their descriptions may be used until they are opened
    const char *problem;                        // why there are none, or why some were left out; or NULL
};

const struct gpu_survey *gpu_survey(enum device_kind kind);
const char *gpu_kind_name(enum device_kind kind); // "cuda" or "opencl"

struct gpu_list {
    int count;
    const struct device *devices[MOST_DEVICES];
};

// Opens "cuda", "opencl:1" or "cuda:0,1". Fails, and says why, if one is missing or the text is not of that
// form.
//
// "cuda:sm_90" is a device that needs no GPU: it compiles for that architecture, takes memory and uploads
// without keeping them, and refuses to launch or download.
bool gpu_open(const char *names, struct gpu_list *list, struct error *error);

#endif
