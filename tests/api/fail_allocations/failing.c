// Replaces malloc() and its kin, mmap() and pthread_create(). It is built without sanitizers, since they call
// it before they are ready.
#include "failing.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

// The function that ours hides: AddressSanitizer's if it is there, and otherwise glibc's.
#define UNDER(name) (under_sanitizer_##name ? under_sanitizer_##name : under_libc_##name)
#define DECLARE_UNDER(result, name, ...) \
    result under_sanitizer_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak)); \
    result under_libc_##name(__VA_ARGS__) __asm__("__libc_" #name)
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

DECLARE_UNDER(void *, malloc, size_t bytes);
DECLARE_UNDER(void *, calloc, size_t count, size_t size);
DECLARE_UNDER(void *, realloc, void *block, size_t bytes);
DECLARE_UNDER(void *, memalign, size_t alignment, size_t bytes);
DECLARE_UNDER(void, free, void *block);

enum { SITE_FRAMES = 7, MOST_DESCRIPTORS = 32 };

static atomic_bool is_counting;
static _Thread_local bool has_begun; // before that, a sanitizer allocates for a new thread and must succeed
static atomic_long requests, first_refused, last_refused;
static atomic_long blocks, mapped_bytes, threads;
static uint64_t *noted_sites;
static atomic_long site_capacity;

// ---- Refusing ----

static uint64_t hash_callers(void)
{
    void *frames[SITE_FRAMES];
    uint64_t hash = 0;
    for (int i = 0, count = backtrace(frames, SITE_FRAMES); i < count; i++)
        hash = (hash ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15U + (hash >> 32);
    return hash;
}

__attribute__((noinline)) static bool is_refused(void)
{
    if (!is_counting || !has_begun)
        return false;
    long number = requests++;
    if (number < site_capacity)
        noted_sites[number] = hash_callers();
    if (number < first_refused || number > last_refused)
        return false;
    errno = ENOMEM;
    return true;
}

void failing_start(long first, long last)
{
    first_refused = first;
    last_refused = last;
    requests = 0;
    is_counting = has_begun = true;
}

long failing_stop(void)
{
    is_counting = false;
    site_capacity = 0;
    return requests;
}

void failing_note_sites(uint64_t *sites, long capacity)
{
    hash_callers(); // the first call allocates
    noted_sites = sites;
    site_capacity = capacity;
}

// ---- Blocks ----

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

EXPORTED void *malloc(size_t bytes)
{
    return is_refused() ? NULL : counted(UNDER(malloc)(bytes));
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : counted(UNDER(calloc)(count, size));
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    if (!block)
        return malloc(bytes);
    return is_refused() ? NULL : UNDER(realloc)(block, bytes ? bytes : 1);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return is_refused() ? NULL : counted(UNDER(memalign)(alignment, bytes));
}

EXPORTED int posix_memalign(void **place, size_t alignment, size_t bytes)
{
    void *block = is_refused() ? NULL : counted(UNDER(memalign)(alignment, bytes));
    if (block)
        *place = block;
    return block ? 0 : ENOMEM;
}

EXPORTED void free(void *block)
{
    blocks -= block != NULL;
    UNDER(free)(block);
}

// The sanitizer's own would not call the malloc() above.
EXPORTED char *strdup(const char *text)
{
    size_t bytes = strlen(text) + 1;
    char *copy = malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

// ---- Mappings and threads ----

static long in_whole_pages(size_t bytes)
{
    long page = sysconf(_SC_PAGESIZE);
    return ((long)bytes + page - 1) / page * page;
}

EXPORTED void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    void *failed = MAP_FAILED; // NOLINT(performance-no-int-to-ptr)
    void *mapping = is_refused() ? failed : NEXT(mmap)(address, bytes, protection, flags, descriptor, offset);
    mapped_bytes += mapping == failed ? 0 : in_whole_pages(bytes);
    return mapping;
}

EXPORTED int munmap(void *address, size_t bytes)
{
    mapped_bytes -= in_whole_pages(bytes);
    return NEXT(munmap)(address, bytes);
}

struct start {
    void *(*work)(void *);
    void *argument;
};

static void *begin(void *argument)
{
    struct start start = *(struct start *)argument;
    UNDER(free)(argument);
    has_begun = true;
    return start.work(start.argument);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                            void *argument)
{
    struct start *start = is_refused() ? NULL : UNDER(malloc)(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){work, argument};
    int failure = NEXT(pthread_create)(thread, attributes, begin, start);
    if (failure)
        UNDER(free)(start);
    threads += !failure;
    return failure;
}

EXPORTED int pthread_join(pthread_t thread, void **result)
{
    threads--;
    return NEXT(pthread_join)(thread, result);
}

EXPORTED int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline)
{
    int status = NEXT(pthread_timedjoin_np)(thread, result, deadline);
    threads -= status == 0;
    return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// ---- What is held ----

static int count_builtin(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)library, (void)size;
    ++*(long *)count;
    return 0;
}

struct holdings holdings_now(void)
{
    dlerror(); // glibc keeps the last message, and frees it only at the call after it is read
    dlerror();
    struct holdings holdings = {.blocks = blocks, .mapped_bytes = mapped_bytes, .threads = threads};
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
        holdings.descriptors += fcntl(descriptor, F_GETFD) >= 0;
    dl_iterate_phdr(count_builtin, &holdings.libraries);
    holdings.children = waitpid(-1, NULL, WNOHANG) >= 0;
    return holdings;
}
