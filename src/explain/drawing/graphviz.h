// Running Graphviz's dot.
#ifndef INGOT_EXPLAIN_DRAWING_GRAPHVIZ_H
#define INGOT_EXPLAIN_DRAWING_GRAPHVIZ_H

#include "base/arena.h"

enum graphviz_format { GRAPHVIZ_SVG, GRAPHVIZ_PNG, GRAPHVIZ_PLAIN };

// Lays out the graphs of a DOT text. Throws if dot is missing or fails. The result is in the arena.
struct bytes run_graphviz(struct arena *arena, const char *source, enum graphviz_format format);

#endif
