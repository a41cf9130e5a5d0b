// What the programs here share. Their models take one int64 scalar, `n`.
#ifndef INGOT_TESTS_CALLER_H
#define INGOT_TESTS_CALLER_H

#include <stdio.h>
#include <stdlib.h>

#include <ingot/ingot.h>

#define EXPECT(condition) \
    ((condition) \
         ? (void)0 \
         : (fprintf(stderr, "line %d: %s; %s\n", __LINE__, #condition, ingot_error_message()), exit(1)))

static inline ingot_status run_with(ingot_context *context, int64_t n)
{
    static int64_t fed;
    fed = n;
    EXPECT(ingot_set_input(context, "n", &(ingot_tensor){INGOT_INT64, 0, NULL, &fed}) == INGOT_OK);
    return ingot_run(context);
}

#endif
