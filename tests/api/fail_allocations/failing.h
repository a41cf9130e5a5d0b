// Stands in for the C library's ways of getting memory and threads, in this program and in all that it loads.
#ifndef INGOT_TESTS_FAILING_H
#define INGOT_TESTS_FAILING_H

#include <stdbool.h>
#include <stdint.h>

// Counts requests from 0 again, on all threads, and refuses those from `first` to `last`.
void failing_start(long first, long last);
long failing_stop(void); // gives the number of requests since the start

// Until the next stop, writes a hash of each request's callers at the request's number.
void failing_note_sites(uint64_t *sites, long capacity);

struct holdings {
    long blocks, mapped_bytes, threads, descriptors, libraries, children;
};

struct holdings holdings_now(void);

#endif
