// Reports, which are JSON values, as text for people.
#ifndef INGOT_CLI_SUPPORT_REPORT_H
#define INGOT_CLI_SUPPORT_REPORT_H

#include "support/checked.h"

// Prints a template on standard output, with members of the object in place of its fields:
//   {key}                      as print_element() does
//   {key:%9.4f}, {key:%-10s}   as printf() prints a double or a string
//   {key:shape}                [1, n, 3]
//   {key:bytes}, {key:flops}   with a unit that suits the number
//   {key:s}                    "s", unless the number is 1
void show(const json_t *object, const char *template);

// The same, unless a member that it names is absent, null, false or "". Returns whether it printed.
bool show_if_known(const json_t *object, const char *template);

// For each item of the list that the object has under that key.
void show_each(const json_t *object, const char *key, const char *template);
void print_each(const json_t *object, const char *key, void print_item(const json_t *item));

void print_element(const json_t *element); // a number, a bool or a string

// Prints the report as JSON or through the function, and frees it.
void print_report(json_t *report, bool as_json, void print_text(json_t *report));

#endif
