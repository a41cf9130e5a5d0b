// Estimates the size at which Graphviz will draw a picture.
#include "base/types.h"
#include "explain/drawing/picture.h"
#include "explain/drawing/ranks.h"

// In points, as measured in drawings that dot.c wrote.
enum {
    LETTER = 6,
    SMALL_LETTER = 5,
    LINE = 11,
    SMALL_LINE = 9,
    MARGIN = 16,       // in a figure
    BESIDE = 18,       // between two things in a rank
    BELOW = 18,        // between two ranks, but for an arrow's label
    FRAME = 36,        // round a cluster, with its label
    MOST_FIGURES = 400 // more are a thicket even if they fit
};

struct extent {
    int width, height;
};

struct row {
    int width, height, label_height;
    bool opens_frame;
};

// In letters and lines.
static struct extent text_extent(const char *text)
{
    struct extent extent = {0, 1};
    for (int letters = 0; *text; text++) {
        letters = *text == '\n' ? 0 : letters + 1;
        extent.width = (int)max_int(extent.width, letters);
        extent.height += *text == '\n';
    }
    return extent;
}

static void add_figure(struct row *row, const struct picture *picture, const struct figure *figure)
{
    struct extent text = text_extent(figure->label);
    text.height += figure->kind == FIGURE_MODULE && picture->seconds > 0;
    row->width += text.width * LETTER + MARGIN + BESIDE;
    row->height = (int)max_int(row->height, text.height * LINE + MARGIN);
}

// It takes room in every row that it passes, and its label pushes its neighbours aside.
static void add_arrow(struct row *rows, int first, int last, const struct arrow *arrow)
{
    struct extent text = text_extent(arrow->label);
    rows[first].label_height = (int)max_int(rows[first].label_height, (int64_t)text.height * SMALL_LINE);
    for (int rank = first + 1; rank < last; rank++)
        rows[rank].width += text.width * SMALL_LETTER + BESIDE;
    if (arrow->to->cluster && arrow->to->cluster->outer && arrow->to->cluster != arrow->from->cluster)
        rows[last].opens_frame = true;
}

bool picture_fits(struct picture *picture)
{
    struct arena *arena = picture->arena;
    int *vertices = NEW_ARRAY(arena, int, picture->figures.count), count = 0;
    for (int i = 0; i < picture->figures.count; i++)
        vertices[i] = figure_is_drawn(picture->figures.items[i]) ? count++ : NONE;
    if (count > MOST_FIGURES)
        return false;
    const struct arrow *arrows = picture->arrows.items;
    struct edge *edges = NEW_ARRAY(arena, struct edge, picture->arrows.count);
    for (int i = 0; i < picture->arrows.count; i++)
        edges[i] = (struct edge){vertices[arrows[i].from->id], vertices[arrows[i].to->id]};
    const int *ranks = rank_vertices(arena, count, edges, picture->arrows.count);

    struct row *rows = NEW_ARRAY(arena, struct row, count);
    for (int i = 0; i < picture->figures.count; i++)
        if (vertices[i] != NONE)
            add_figure(&rows[ranks[vertices[i]]], picture, picture->figures.items[i]);
    for (int i = 0; i < picture->arrows.count; i++) {
        int from = ranks[edges[i].from], to = ranks[edges[i].to];
        add_arrow(rows, (int)min_int(from, to), (int)max_int(from, to), &arrows[i]);
    }
    int height = FRAME;
    for (const struct row *row = rows; row < rows + count; row++) {
        if (row->height)
            height += row->height + BELOW + row->label_height + (row->opens_frame ? FRAME : 0);
        if (row->width > FITTING_POINTS)
            return false;
    }
    return height <= FITTING_POINTS;
}
