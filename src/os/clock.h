// Clocks and sleep, in nanoseconds.
#ifndef INGOT_OS_CLOCK_H
#define INGOT_OS_CLOCK_H

#include <stdint.h>

enum { NANOSECONDS_PER_MILLISECOND = 1000000, NANOSECONDS_PER_SECOND = 1000000000 };

int64_t monotonic_nanoseconds(void); // it never goes back
int64_t coarse_nanoseconds(void);    // the same, but a few milliseconds behind, and cheaper to read
int64_t calendar_nanoseconds(void);  // since 1970

// Writes calendar_nanoseconds() as local time to the second, like 2024-12-31_23-59-59, and returns `text`.
enum { MOMENT_TEXT_BYTES = 32 };
const char *format_moment(char text[MOMENT_TEXT_BYTES], int64_t nanoseconds);

void sleep_nanoseconds(int64_t nanoseconds); // a signal ends it early

struct timespec;
struct timespec timespec_from(int64_t nanoseconds); // for the rest of src/os

#endif
