// Reads this program's own disassembly: the inner loop of each GEMM tile, for AVX2 and for AVX-512, must not
// touch the stack.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/tuned/kernels.h"
#include "testing.h"

enum { MAX_INSTRUCTIONS = 8192, FMAS_PER_ROW = 8 }; // two vectors, four steps

extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));
extern void __ubsan_handle_type_mismatch_v1_abort(void *data, void *pointer) __attribute__((weak));

static struct instruction {
    unsigned long address, jump_target;
    bool is_fma, uses_stack;
} code[MAX_INSTRUCTIONS];

// Lines look like "  1960:<tab>jl     1900 <name+0x150>". Returns -1 if objdump could not be run.
static int disassemble(const char *pace, const char *build, int rows)
{
    char line[512];
    snprintf(line, sizeof line, "objdump --no-show-raw-insn --disassemble=%s_panels_%d_%s /proc/%d/exe", pace,
             rows, build, (int)getpid());
    FILE *listing = popen(line, "r");
    assert_non_null(listing);
    int count = 0;
    while (fgets(line, sizeof line, listing)) {
        char *text;
        unsigned long address = strtoul(line, &text, 16);
        if (strncmp(text, ":\t", 2) != 0 || count == MAX_INSTRUCTIONS)
            continue;
        text += 2;
        code[count++] = (struct instruction){
            .address = address,
            .jump_target = *text == 'j' ? strtoul(text + strcspn(text, " "), NULL, 16) : 0,
            .is_fma = strstr(text, "vfmadd") != NULL,
            .uses_stack = strstr(text, "(%rsp") || (strstr(text, "(%rbp)") && strstr(text, "vmov")),
        };
    }
    return pclose(listing) == 0 ? count : -1;
}

// The inner loop is a backward jump over a whole turn's FMAs and no other jump.
static void check_tile(int rows, int count)
{
    int loops = 0;
    for (int end = 0; end < count; end++) {
        unsigned long target = code[end].jump_target;
        if (target == 0 || target > code[end].address)
            continue;
        int fmas = 0, spills = 0, jumps = 0;
        for (int i = end - 1; i >= 0 && code[i].address >= target; i--) {
            fmas += code[i].is_fma;
            spills += code[i].uses_stack;
            jumps += code[i].jump_target != 0;
        }
        if (jumps > 0 || fmas < rows * FMAS_PER_ROW)
            continue;
        loops++;
        if (spills > 0)
            fail_msg("the inner loop of the %d-row tile uses the stack %d times", rows, spills);
    }
    if (loops == 0)
        fail_msg("found no unrolled inner loop in the %d-row tile", rows);
}

static const char *reason_to_skip(void)
{
#ifndef __x86_64__
    return "this build has no AVX2 kernels";
#else
    if (__asan_init || __tsan_init || __ubsan_handle_type_mismatch_v1_abort)
        return "sanitizers change the code";
    return disassemble("whole", "avx2", 1) < 0 ? "objdump is missing" : NULL;
#endif
}

static void check_tiles(const char *build, int tile_rows)
{
    print_message("%s\n", build);
    for (int rows = 1; rows <= tile_rows; rows++)
        check_tile(rows, disassemble("whole", build, rows));
    for (int rows = tile_rows - 1; rows <= tile_rows; rows++)
        check_tile(rows, disassemble("long", build, rows));
}

TEST(the_tiles_keep_their_sums_in_registers)
{
    const char *reason = reason_to_skip();
    if (reason) {
        print_message("not checked: %s\n", reason);
        skip();
    }
    for (enum isa isa = ISA_AVX2; isa <= ISA_AVX512; isa++) {
        struct target target = target_for(isa);
        const struct tile *tile = &tile_table[plain_tile(&target)];
        check_tiles(tile->name, tile->rows);
    }
    check_tiles("broad_avx2", BROAD_ROWS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_tiles_keep_their_sums_in_registers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
