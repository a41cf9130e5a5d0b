// The page of `ingot graph`: a web page that holds every stage of a model's compilation.
//
// groups.c describes each stage's outline, and layouts.c has Graphviz place the members of each group, all
// folded. The scripts in web/ nest those layouts as the reader unfolds them. store.c carries the data there.
#ifndef INGOT_EXPLAIN_PAGE_PAGE_H
#define INGOT_EXPLAIN_PAGE_PAGE_H

#include <ingot/explain.h>

#include "explain/drawing/picture.h"
#include "io/json.h"
#include "model/analysis.h"

struct page *page_create(struct arena *arena);

// The picture is whole and unfolded, and need not outlast the call.
void page_add_stage(struct page *page, const char *name, struct picture *picture);

// `tables` are the profile's, and `problem` is why the model cannot be compiled. Either may be NULL.
const char *page_html(struct page *page, struct analysis *analysis, const ingot_draw_options *drawing,
                      const json_t *tables, const char *problem);

#endif
