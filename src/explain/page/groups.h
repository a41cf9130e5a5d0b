// A picture as a page holds it.
#ifndef INGOT_EXPLAIN_PAGE_GROUPS_H
#define INGOT_EXPLAIN_PAGE_GROUPS_H

#include "explain/drawing/picture.h"
#include "explain/page/layouts.h"

// Stores its outline, and asks for a layout of each group. web/stage.js lists the fields.
int store_groups(struct store *store, struct layouts *layouts, struct picture *picture);

#endif
