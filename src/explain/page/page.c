// Gathers a page's data, and puts it into the page's HTML.
#include "explain/page/page.h"

#include <string.h>
#include <zlib.h>

#include "explain/describe.h"
#include "explain/page/groups.h"
#include "model/description.h"

// From the files of web/; see cmake/page.cmake.
extern const unsigned char page_template[];
extern const unsigned page_template_bytes, page_template_length;
static const char place_of_data[] = "/* data */";

struct page {
    struct arena *arena;
    struct store store;
    struct layouts layouts;
    references stages;
    int root; // of the last stage
    bool is_fused;
};

struct page *page_create(struct arena *arena)
{
    struct page *page = NEW(arena, struct page);
    page->arena = page->store.text.arena = page->store.entry.arena = page->layouts.dot.arena = arena;
    return page;
}

static bool is_fused(const struct picture *picture)
{
    bool has_kernels = false;
    for (int i = 0; i < picture->parts.count; i++)
        has_kernels |= picture->parts.items[i]->kernel != NO_KERNEL;
    return has_kernels;
}

static bool has_changed(const struct page *page, const struct picture *picture)
{
    enum { UNMARKED_STAGES = 2 }; // the graph as read, and as lowered
    bool changed =
        page->stages.count < UNMARKED_STAGES || picture->removed.count || is_fused(picture) != page->is_fused;
    for (int i = 0; i < picture->figures.count; i++)
        changed |= picture->figures.items[i]->mark != MARK_NONE;
    return changed;
}

void page_add_stage(struct page *page, const char *name, struct picture *picture)
{
    struct store *store = &page->store;
    bool changed = has_changed(page, picture);
    if (changed)
        page->root = store_groups(store, &page->layouts, picture);
    page->is_fused = is_fused(picture);
    int *removed = NEW_ARRAY(picture->arena, int, picture->removed.count);
    for (int i = 0; i < picture->removed.count; i++)
        removed[i] = STORE_RECORD(store, {"op", store_text(store, picture->removed.items[i].op)},
                                  {"name", store_text(store, picture->removed.items[i].name)});
    LIST_PUSH(page->arena, &page->stages,
              STORE_RECORD(store, {"name", store_text(store, name)}, {"root", page->root},
                           {"changed", store_number(store, changed)},
                           {"removed", store_list(store, removed, picture->removed.count)}));
}

static char *inflate_template(struct arena *arena)
{
    enum { GZIP = 16 };
    char *html = arena_alloc(arena, page_template_length + 1, 1);
    z_stream stream = {.next_in = (unsigned char *)page_template,
                       .avail_in = page_template_bytes,
                       .next_out = (unsigned char *)html,
                       .avail_out = page_template_length};
    bool is_whole =
        inflateInit2(&stream, GZIP + MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    if (!is_whole)
        throw_error(INGOT_NO_MEMORY, "out of memory");
    return html;
}

static int store_seconds(struct page *page, const ingot_draw_options *drawing)
{
    int *seconds = NEW_ARRAY(page->arena, int, drawing->kernel_count);
    for (size_t i = 0; i < drawing->kernel_count; i++)
        seconds[i] = store_number(&page->store, drawing->kernel_seconds[i]);
    return store_list(&page->store, seconds, (int)drawing->kernel_count);
}

// A line of the message each.
static int store_problem(struct page *page, const char *problem)
{
    LIST(const char *) lines = {0};
    while (problem && *problem) {
        size_t length = strcspn(problem, "\n");
        LIST_PUSH(page->arena, &lines, arena_string(page->arena, problem, length));
        problem += length + (problem[length] != '\0');
    }
    return store_texts(&page->store, lines.items, lines.count);
}

const char *page_html(struct page *page, struct analysis *analysis, const ingot_draw_options *drawing,
                      const json_t *tables, const char *problem)
{
    struct store *store = &page->store;
    struct arena *arena = page->arena;
    int layouts = store_layouts(store, &page->layouts); // first, as it fails if Graphviz is missing
    const json_t *about =
        keep_json(arena, json_loads(describe_model(arena, analysis->as_read).json, 0, NULL));
    const json_t *plan = problem ? NULL : explain_plan(analysis);
    // The last entry is the whole.
    STORE_RECORD(store, {"name", store_text(store, file_name_of(analysis->path))},
                 {"about", store_json(store, about)}, {"problem", store_problem(page, problem)},
                 {"stages", store_list(store, page->stages.items, page->stages.count)}, {"layouts", layouts},
                 {"plan", store_json(store, plan)}, {"profile", store_json(store, problem ? NULL : tables)},
                 {"seconds", store_seconds(page, drawing)}, {"after", store_text(store, drawing->after)},
                 {"around", store_text(store, drawing->around)},
                 {"fold", store_number(store, drawing->fold_depth)});

    const char *html = inflate_template(arena), *place = strstr(html, place_of_data);
    return arena_format(arena, "%.*s[%s]%s", (int)(place - html), html, text_string(&store->text),
                        place + strlen(place_of_data));
}
