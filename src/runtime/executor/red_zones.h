// The test mode in which AddressSanitizer watches generated kernels. It is on in a build with that sanitizer,
// when INGOT_SANITIZE_KERNELS is 1. The kernels are then instrumented, the workspace's buffers lie apart, and
// all of the workspace but the live tensors is poisoned.
#ifndef INGOT_RUNTIME_EXECUTOR_RED_ZONES_H
#define INGOT_RUNTIME_EXECUTOR_RED_ZONES_H

#include <stdbool.h>

enum { RED_ZONE_BYTES = 256 };

struct executor;
struct step;

#ifdef __SANITIZE_ADDRESS__

bool kernels_are_sanitized(void);

// Before each step of a run, in order.
void mark_live_buffers(const struct executor *executor, const struct step *step);

#else

#define kernels_are_sanitized() false
#define mark_live_buffers(executor, step) ((void)0)

#endif

#endif
