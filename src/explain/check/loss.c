// Measures what a lower precision costs each output.
#include <math.h>

#include "explain/check/check.h"
#include "kernels/fused/elements.h"

static json_t *ratio_json(double amount, double per, double for_nothing)
{
    double ratio = per > 0 || amount != 0 ? amount / per : for_nothing;
    return isfinite(ratio) ? json_real(ratio) : json_null();
}

// Elements that are not finite in the exact tensor, such as a mask's, do not count.
static json_t *measure_loss(const char *name, const ingot_tensor *lowered, const ingot_tensor *exact)
{
    double errors = 0, exacts = 0, others = 0, products = 0;
    bool comparable = holds_numbers(exact->type) && compare_tensors(lowered, exact, 0).same_shape;
    for (int64_t i = comparable ? element_count(exact) - 1 : -1; i >= 0; i--) {
        double x = element_as_double(exact->type, exact->data, i),
               y = element_as_double(exact->type, lowered->data, i);
        if (!isfinite(x))
            continue;
        errors += (x - y) * (x - y);
        exacts += x * x;
        others += y * y;
        products += x * y;
    }
    return json_pack("{so so so}", "output", json_text(name), "relative_error",
                     comparable ? ratio_json(sqrt(errors), sqrt(exacts), 0) : json_null(), "cosine",
                     comparable ? ratio_json(products, sqrt(exacts) * sqrt(others), errors == 0)
                                : json_null());
}

void report_loss(const struct checker *checker, const char *const *names, int count, json_t *losses)
{
    const ingot_tensor *exact = fetch_tensors(checker, OPTIMIZED, names, count);
    const ingot_tensor *lowered = fetch_tensors(checker, LOWERED, names, count);
    for (int i = 0; i < count; i++)
        add_item(losses, measure_loss(names[i], &lowered[i], &exact[i]));
}
