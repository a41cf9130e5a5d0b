// Reads the system's clocks.
#include "os/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

int64_t monotonic_nanoseconds(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t coarse_nanoseconds(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t calendar_nanoseconds(void)
{
    return read_clock(CLOCK_REALTIME);
}

const char *format_moment(char text[MOMENT_TEXT_BYTES], int64_t nanoseconds)
{
    struct tm local = {0};
    localtime_r(&(time_t){nanoseconds / NANOSECONDS_PER_SECOND}, &local);
    strftime(text, MOMENT_TEXT_BYTES, "%F_%H-%M-%S", &local);
    return text;
}

struct timespec timespec_from(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NANOSECONDS_PER_SECOND, nanoseconds % NANOSECONDS_PER_SECOND};
}

void sleep_nanoseconds(int64_t nanoseconds)
{
    struct timespec length = timespec_from(nanoseconds);
    nanosleep(&length, NULL);
}
