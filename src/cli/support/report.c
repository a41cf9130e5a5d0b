// Fills in templates from JSON objects.
#include "support/report.h"

#include <string.h>

#include "support/json.h"

void print_element(const json_t *element)
{
    if (json_is_real(element))
        print("%g", json_real_value(element));
    else if (json_is_integer(element))
        print("%lld", json_integer_value(element));
    else if (json_is_boolean(element))
        print("%s", json_is_true(element) ? "true" : "false");
    else
        print("%s", json_string_value(element) ?: "?");
}

static void print_shape(const json_t *shape)
{
    print("%s", json_is_array(shape) ? "[" : "of any shape");
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        print("%s", axis ? ", " : "");
        print_element(json_array_get(shape, axis));
    }
    print("%s", json_is_array(shape) ? "]" : "");
}

// `units` ends in NULL, and each is `factor` times the one before.
static void print_with_unit(double number, double factor, const char *const *units)
{
    size_t unit = 0;
    for (; number >= factor && units[unit + 1]; unit++)
        number /= factor;
    print("%.*f %s", unit ? 1 : 0, number, units[unit]);
}

static void print_field(const json_t *value, const char *form)
{
    double number = json_number_value(value);
    if (!form)
        print_element(value);
    else if (strcmp(form, "shape") == 0)
        print_shape(value);
    else if (strcmp(form, "bytes") == 0)
        print_with_unit(number, 1024, (const char *[]){"bytes", "KiB", "MiB", "GiB", NULL});
    else if (strcmp(form, "flops") == 0)
        print_with_unit(number, 1000, (const char *[]){"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", NULL});
    else if (strcmp(form, "s") == 0)
        print("%s", number == 1 ? "" : "s");
    else if (strchr(form, 's'))
        print(form, json_string_value(value) ?: "");
    else
        print(form, number);
}

void show(const json_t *object, const char *template)
{
    AUTO_FREE char *copy = format_text("%s", template);
    for (char *rest = copy; rest;) {
        print_own_text(strsep(&rest, "{"));
        char *form = strsep(&rest, "}"), *key = strsep(&form, ":");
        if (key)
            print_field(json_object_get(object, key), form);
    }
}

bool show_if_known(const json_t *object, const char *template)
{
    for (const char *field = template; (field = strchr(field, '{')); field++) {
        AUTO_FREE char *key = format_text("%.*s", (int)strcspn(field + 1, ":}"), field + 1);
        const json_t *value = json_object_get(object, key);
        if (!value || json_is_null(value) || json_is_false(value) ||
            (json_is_string(value) && !json_string_length(value)))
            return false;
    }
    show(object, template);
    return true;
}

void show_each(const json_t *object, const char *key, const char *template)
{
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(object, key), i, item) show(item, template);
}

void print_each(const json_t *object, const char *key, void print_item(const json_t *item))
{
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(object, key), i, item) print_item(item);
}

void print_report(json_t *report, bool as_json, void print_text(json_t *report))
{
    AUTO_FREE char *text = as_json ? json_to_text(report, 2) : NULL;
    if (as_json)
        print_lines(text);
    else
        print_text(report);
    json_decref(report);
}
