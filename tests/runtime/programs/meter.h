// What the process has allocated and not freed.
#ifndef INGOT_TESTS_METER_H
#define INGOT_TESTS_METER_H

#include <stdatomic.h>

extern atomic_long meter_blocks, meter_bytes;
extern atomic_long meter_allocations; // all that it has ever made
extern atomic_long meter_peak_bytes;  // set it to start afresh

#endif
