// Kernels that turn numbers into strings and back, and change case.
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "kernels/builtin/rows.h"
#include "kernels/builtin/text.h"
#include "kernels/fused/elements.h"
#include "os/fork.h"

enum { NUMBER_BYTES = 40 };

typedef bool conversion(const struct builtin_call *call, int64_t index, struct error *error);

// Converts each element in one of libc's locales, whatever the process has chosen.
static bool convert_in_locale(const char *name, conversion *convert, const struct builtin_call *call,
                              struct error *error)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, name, (locale_t)0);
    if (!locale && errno == ENOMEM)
        return fail_no_memory(error);
    if (!locale)
        return fail(error, INGOT_UNSUPPORTED, "the C library has no locale '%s'", name);
    locale_t callers = uselocale(locale);
    bool done = true;
    for (int64_t i = 0, count = element_count(call->inputs); done && i < count && !is_cancelled(STRING_WORK);
         i++)
        done = convert(call, i, error);
    uselocale(callers);
    freelocale(locale);
    return done;
}

// With the fewest digits that read back as the same number.
static void print_float(char text[NUMBER_BYTES], double number, bool single)
{
    if (!isfinite(number)) {
        snprintf(text, NUMBER_BYTES, "%s%s", number < 0 ? "-" : "", isnan(number) ? "NaN" : "INF");
        return;
    }
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, NUMBER_BYTES, "%.*g", digits, number);
        if ((single ? (double)strtof(text, NULL) : strtod(text, NULL)) == number)
            return;
    }
}

static bool print_number(const struct builtin_call *call, int64_t index, struct error *error)
{
    const ingot_tensor *x = &call->inputs[0];
    const char **texts = call->outputs[0].data;
    char text[NUMBER_BYTES];
    if (x->type == INGOT_INT64)
        snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)x->data)[index]);
    else if (x->type == INGOT_UINT64)
        snprintf(text, sizeof text, "%" PRIu64, ((const uint64_t *)x->data)[index]);
    else
        print_float(text, element_as_double(x->type, x->data, index), x->type == INGOT_FLOAT32);
    texts[index] = heap_string(call->heap, text, strlen(text), error);
    return texts[index] != NULL;
}

static bool print_fixed(const struct builtin_call *call, int64_t index, struct error *error)
{
    const char **texts = call->outputs[0].data;
    char text[FLT_MAX_10_EXP + sizeof "-0.000000"];
    snprintf(text, sizeof text, "%f", ((const float *)call->inputs[0].data)[index]);
    texts[index] = heap_string(call->heap, text, strlen(text), error);
    return texts[index] != NULL;
}

static bool run_fixed(const struct builtin_call *call, struct error *error)
{
    return convert_in_locale("C", print_fixed, call, error);
}

static bool ends_here(const char *text, const char *end)
{
    return end != text && !end[strspn(end, " \t\r\n")];
}

// An integer is read exactly, and any other number is truncated.
static bool parse_number(const char *text, const ingot_tensor *result, int64_t index)
{
    char *end = NULL;
    errno = 0;
    if (result->type != INGOT_FLOAT64) {
        ((uint64_t *)result->data)[index] =
            result->type == INGOT_INT64 ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10);
        if (ends_here(text, end))
            return errno == 0;
    }
    element_from_double(result->type, result->data, index, strtod(text, &end));
    return ends_here(text, end);
}

static bool read_number(const struct builtin_call *call, int64_t index, struct error *error)
{
    const char *text = ((const char *const *)call->inputs[0].data)[index];
    return parse_number(text, call->outputs, index) ||
           fail(error, INGOT_BAD_INPUT, "expected a number that %s can hold, got '%.60s'",
                type_name(call->outputs[0].type), text);
}

static bool change_case(const struct builtin_call *call, int64_t index, struct error *error)
{
    const char *text = ((const char *const *)call->inputs[0].data)[index];
    char **changed = call->outputs[0].data;
    size_t length = mbstowcs(NULL, text, 0);
    if (length == (size_t)-1)
        return fail(error, INGOT_BAD_INPUT, "a string is not UTF-8");
    wchar_t *wide = builtin_scratch(call, (length + 1) * sizeof *wide, error);
    if (!wide)
        return false;
    mbstowcs(wide, text, length + 1);
    for (size_t i = 0; i < length; i++)
        wide[i] = (wchar_t)(call->dims[0] ? towupper : towlower)((wint_t)wide[i]);
    size_t bytes = wcstombs(NULL, wide, 0) + 1;
    changed[index] = heap_alloc(call->heap, bytes, error);
    if (changed[index])
        wcstombs(changed[index], wide, bytes);
    return changed[index] != NULL;
}

static bool run_number_to_text(const struct builtin_call *call, struct error *error)
{
    return convert_in_locale("C", print_number, call, error);
}

static bool run_text_to_number(const struct builtin_call *call, struct error *error)
{
    return convert_in_locale("C", read_number, call, error);
}

static bool run_case(const struct builtin_call *call, struct error *error)
{
    forks_postpone(); // libc takes locks to load any locale but "C"
    bool done = convert_in_locale("C.UTF-8", change_case, call, error);
    forks_allow();
    return done;
}

const struct builtin_kernel number_to_text_kernel = {"number-to-text", run_number_to_text, FOLD_NEVER};
const struct builtin_kernel float_to_fixed_text_kernel = {"float-to-fixed-text", run_fixed, FOLD_NEVER};
const struct builtin_kernel text_to_number_kernel = {"text-to-number", run_text_to_number, FOLD_NEVER};
const struct builtin_kernel text_case_kernel = {"text-case", run_case, FOLD_NEVER};
