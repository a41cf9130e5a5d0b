// A profile's tables as text. A name comes last on its line, so that no name can spoil the columns.
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"
#include "explain/profile/profile.h"

struct page {
    struct text text;
    int most_rows;
    bool several_programs;
    double kernel_seconds;
};

static double number(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static const char *string(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

// Names come from a model.
static const char *name(const struct page *page, const json_t *row, const char *key)
{
    return printable(page->text.arena, string(row, key));
}

// With a dash for a null.
static void add_cell(struct page *page, const json_t *row, const char *key, double scale, int width,
                     int decimals)
{
    if (json_is_number(json_object_get(row, key)))
        text_add(&page->text, " %*.*f", width, decimals, number(row, key) * scale);
    else
        text_add(&page->text, " %*s", width, "-");
}

static void add_timing(struct page *page, const json_t *row)
{
    add_cell(page, row, "calls", 1, 7, 0);
    add_cell(page, row, "total_seconds", 1e3, 10, 3);
    add_cell(page, row, "self_seconds", 1e3, 10, 3);
    add_cell(page, row, "mean_seconds", 1e6, 10, 1);
    add_cell(page, row, "min_seconds", 1e6, 10, 1);
    add_cell(page, row, "max_seconds", 1e6, 10, 1);
    add_cell(page, row, "share", 100, 7, 1);
    text_add(&page->text, "  ");
}

static const char *kernel_id(const struct page *page, const json_t *row, const char *key)
{
    if (page->several_programs)
        return arena_format(page->text.arena, "%.0f:%.0f", number(row, "program"), number(row, key));
    return arena_format(page->text.arena, "%.0f", number(row, key));
}

static int indent(const json_t *row)
{
    return 2 * (int)number(row, "depth");
}

// ---- Rows ----

static void write_type(struct page *page, const json_t *row)
{
    add_timing(page, row);
    text_add(&page->text, "%s%s", string(row, "type"),
             json_is_true(json_object_get(row, "special")) ? " (special)" : "");
}

static void write_event(struct page *page, const json_t *row)
{
    add_timing(page, row);
    text_add(&page->text, "%-14s %*s%s", string(row, "type"), indent(row), "", name(page, row, "name"));
    if (!indent(row) && json_is_string(json_object_get(row, "parent")))
        text_add(&page->text, " (in %s)", name(page, row, "parent"));
}

static void write_kernel(struct page *page, const json_t *row)
{
    add_timing(page, row);
    text_add(&page->text, "%5s %-8s %s", kernel_id(page, row, "id"), string(row, "kind"),
             name(page, row, "name"));
    size_t nodes = json_array_size(json_object_get(row, "nodes"));
    if (nodes > 1)
        text_add(&page->text, " +%zu", nodes - 1);
    if (strcmp(string(row, "device"), "cpu") != 0)
        text_add(&page->text, " on %s", string(row, "device"));
    const json_t *inner = json_object_get(row, "inner");
    for (size_t i = 0; i < json_array_size(inner); i++) {
        const json_t *event = json_array_get(inner, i);
        text_add(&page->text, "\n");
        add_timing(page, event);
        text_add(&page->text, "%*s%s", 15 + indent(event), "", name(page, event, "name"));
    }
}

static void write_roofline(struct page *page, const json_t *row)
{
    add_cell(page, row, "threads", 1, 7, 0);
    add_cell(page, row, "gflops", 1, 8, 1);
    add_cell(page, row, "executed_gflops", 1, 8, 1);
    add_cell(page, row, "ceiling_gflops", 1, 7, 1);
    add_cell(page, row, "gbytes_per_second", 1, 7, 1);
    add_cell(page, row, "ceiling_gbytes_per_second", 1, 7, 1);
    text_add(&page->text, "  %-10s", *string(row, "bound") ? string(row, "bound") : "-");
    add_cell(page, row, "efficiency", 100, 9, 0);
    add_cell(page, row, "seconds_to_win", 100 / page->kernel_seconds, 8, 1);
    text_add(&page->text, " %5s %-15s %s", kernel_id(page, row, "id"),
             string(row, *string(row, "algorithm") ? "algorithm" : "kind"), name(page, row, "name"));
}

static void write_operator(struct page *page, const json_t *row)
{
    add_timing(page, row);
    text_add(&page->text, "%s", name(page, row, "op_type"));
}

static void write_module(struct page *page, const json_t *row)
{
    add_timing(page, row);
    text_add(&page->text, "%*s%s", indent(row), "", name(page, row, "path"));
}

// ---- Tables ----

#define TIMING_HEADS "   calls   total ms    self ms    mean us     min us     max us share %  "

static const struct table {
    const char *key, *title, *heads;
    void (*write_row)(struct page *page, const json_t *row);
} layouts[] = {
    {"overview", "By type", TIMING_HEADS "type", write_type},
    {"events", "By event", TIMING_HEADS "type           name", write_event},
    {"kernels", "By kernel (+N: other ONNX nodes fused into it)", TIMING_HEADS "   id kind     name",
     write_kernel},
    {"kernels",
     "Against this machine's ceilings (executed: less what Winograd saves; to win: of all kernels' time)",
     " threads  GFLOP/s executed ceiling    GB/s ceiling  bound by   reached % to win %    id algorithm      "
     " name",
     write_roofline},
    {"operators",
     "By ONNX operator (a fused kernel's time is shared among its nodes by their estimated cost)",
     TIMING_HEADS "operator", write_operator},
    {"modules", "By module", TIMING_HEADS "path", write_module},
};

static int descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

// The rows of a tree are not in order of their totals, so the limit becomes a least total.
static double least_total_shown(struct page *page, const json_t *rows)
{
    size_t count = json_array_size(rows);
    if (count <= (size_t)page->most_rows)
        return 0;
    double *totals = NEW_ARRAY(page->text.arena, double, count);
    for (size_t i = 0; i < count; i++)
        totals[i] = number(json_array_get(rows, i), "total_seconds");
    qsort(totals, count, sizeof *totals, descending);
    return totals[page->most_rows - 1];
}

static void write_table(struct page *page, const struct table *table, const json_t *rows)
{
    size_t count = json_array_size(rows), shown = 0;
    if (!count)
        return;
    text_add(&page->text, "\n%s\n%s\n", table->title, table->heads);
    double least = least_total_shown(page, rows);
    for (size_t i = 0; i < count && shown < (size_t)page->most_rows; i++) {
        if (number(json_array_get(rows, i), "total_seconds") < least)
            continue;
        table->write_row(page, json_array_get(rows, i));
        text_add(&page->text, "\n");
        shown++;
    }
    if (shown < count)
        text_add(&page->text, "  ... and %zu more\n", count - shown);
}

static void write_memory(struct page *page, const json_t *memory)
{
    const json_t *alive = json_object_get(memory, "alive");
    text_add(&page->text,
             "\nMemory: a workspace of %.1f KiB, with a peak of %.1f KiB alive in kernel %s, %s\n",
             number(memory, "workspace_bytes") / 1024, number(memory, "peak_bytes") / 1024,
             kernel_id(page, memory, "peak_kernel_id"), name(page, memory, "peak_kernel_name"));
    text_add(&page->text, "%12s  tensor\n", "KiB");
    size_t shown = 0;
    for (; shown < json_array_size(alive) && shown < (size_t)page->most_rows; shown++) {
        const json_t *tensor = json_array_get(alive, shown);
        text_add(&page->text, "%12.1f  %s\n", number(tensor, "bytes") / 1024, name(page, tensor, "name"));
    }
    if (number(memory, "alive_count") > (double)shown)
        text_add(&page->text, "  ... and %.0f more\n", number(memory, "alive_count") - (double)shown);
}

const char *profile_text(struct arena *arena, const json_t *tables, int most_rows)
{
    struct page page = {.text = {.arena = arena},
                        .most_rows = most_rows,
                        .several_programs = number(tables, "programs") > 1,
                        .kernel_seconds = number(tables, "kernel_seconds")};
    if (*string(tables, "summary"))
        text_add(&page.text, "%s\n", string(tables, "summary"));
    text_add(&page.text, "Events up to level %.0f: %.0f kept, %.0f dropped\n", number(tables, "level"),
             number(tables, "event_count"), number(tables, "dropped_events"));
    if (number(tables, "dropped_events") > 0)
        text_add(&page.text, "A thread's buffer was full, so the tables leave out its later events.\n");
    for (const struct table *table = layouts; table < layouts + COUNT_OF(layouts); table++)
        write_table(&page, table, json_object_get(tables, table->key));
    const json_t *memories = json_object_get(tables, "memory");
    for (size_t i = 0; i < json_array_size(memories); i++)
        write_memory(&page, json_array_get(memories, i));
    return text_string(&page.text);
}
