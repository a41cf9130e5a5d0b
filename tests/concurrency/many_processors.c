// Linked into a program or preloaded, this shows the pool a large machine, so that all of its threads work.
#include <pthread.h>
#include <string.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int pthread_getaffinity_np(pthread_t thread, size_t bytes,
                                                                  cpu_set_t *mask)
{
    (void)thread;
    memset(mask, 0xff, bytes);
    return 0;
}
