// cmocka, after the headers that it needs.
#ifndef INGOT_TESTING_H
#define INGOT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

// cmocka's fail() would hide the one in base/error.h.
#undef fail
#undef fail_msg
#define fail_msg(format, ...) (print_error("ERROR: " format "\n", ##__VA_ARGS__), _fail(__FILE__, __LINE__))

// Emulation is slow, so tests then leave out the instruction sets that run natively, and some of their cases.
#define IS_EMULATED (getenv("INGOT_TEST_EMULATED") != NULL)

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
