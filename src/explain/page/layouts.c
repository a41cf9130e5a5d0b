// Asks Graphviz for all of a page's layouts at once, and reads its answer.
#include "explain/page/layouts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/types.h"
#include "explain/drawing/graphviz.h"

// In inches of 72 pixels. A member is 198 pixels wide, as in web/place.js.
static const char heading[] = "digraph {splines=polyline; nodesep=0.25; ranksep=0.5;"
                              "node [shape=box, fixedsize=true, label=\"\", width=2.75, height=0.5];\n";
enum { PIXELS_PER_INCH = 72, RANK_PITCH = 72 };

// A vertex with more long edges than this, such as a mask that all layers read, would fill the layout with
// them.
enum { MOST_LONG_EDGES = 2 };

// ---- Asking ----

static void add_ports(struct text *dot, const struct wiring_diagram *diagram)
{
    for (int port = diagram->member_count; port < diagram->vertex_count; port++) {
        bool is_entrance = false;
        for (int i = 0; i < diagram->edge_count; i++)
            is_entrance |= diagram->edges[i].from == port;
        text_add(dot, "{rank=%s; %d [width=0.02]}\n", is_entrance ? "source" : "sink", port);
    }
}

// Edges between neighbouring ranks weigh more, which keeps the main path straight.
static void add_edges_from(struct text *dot, const struct wiring_diagram *diagram, const int *ranks,
                           int vertex)
{
    const struct edge *end = diagram->edges + diagram->edge_count, *nearest = NULL;
    int long_edges = 0;
    for (const struct edge *edge = diagram->edges; edge < end; edge++) {
        if (edge->from != vertex || edge->to >= diagram->member_count || ranks[edge->to] <= ranks[vertex])
            continue;
        long_edges += ranks[edge->to] > ranks[vertex] + 2;
        nearest = nearest && ranks[nearest->to] <= ranks[edge->to] ? nearest : edge;
    }
    for (const struct edge *edge = diagram->edges; edge < end; edge++) {
        int span = ranks[edge->to] - ranks[vertex];
        bool is_aside =
            span > 2 && long_edges > MOST_LONG_EDGES && edge != nearest && edge->to < diagram->member_count;
        if (edge->from == vertex && span > 0 && !is_aside)
            text_add(dot, "%d -> %d [weight=%d]\n", vertex, edge->to, span == 1 ? 8 : 1);
    }
}

int layout_number(struct layouts *layouts, struct wiring_diagram diagram)
{
    struct text *dot = &layouts->dot;
    size_t start = dot->length, edge_bytes = (size_t)diagram.edge_count * sizeof *diagram.edges;
    // The end of the text holds the key for a moment.
    text_append(dot, (const char *)&diagram.member_count, sizeof diagram.member_count);
    text_append(dot, (const char *)diagram.edges, edge_bytes);
    int *number = map_number(dot->arena, &layouts->numbers, dot->data + start, dot->length - start);
    dot->data[dot->length = start] = '\0';
    if (*number >= 0)
        return *number;

    diagram.edges = arena_copy(dot->arena, diagram.edges, edge_bytes);
    LIST_PUSH(dot->arena, &layouts->diagrams, diagram);
    const int *ranks = rank_vertices(dot->arena, diagram.vertex_count, diagram.edges, diagram.edge_count);
    text_add(dot, "%s", heading);
    for (int member = 0; member < diagram.member_count; member++)
        text_add(dot, "%d\n", member);
    add_ports(dot, &diagram);
    for (int vertex = 0; vertex < diagram.vertex_count; vertex++)
        add_edges_from(dot, &diagram, ranks, vertex);
    text_add(dot, "}\n");
    return *number = layouts->diagrams.count - 1;
}

// ---- Reading ----

// Of the format `plain`: "graph scale width height", "node name x y ...", "edge tail head n x y ..." and
// "stop".
struct reader {
    struct store *store;
    char *next;
    int height;
};

static _Noreturn void refuse_answer(void)
{
    throw_error(INGOT_UNSUPPORTED, "Graphviz's 'dot' gave a layout that cannot be read");
}

static int read_index(struct reader *reader, int count)
{
    long index = strtol(reader->next, &reader->next, 10);
    if (index < 0 || index >= count)
        refuse_answer();
    return (int)index;
}

// strtod() would look for the decimal mark of the program's locale.
static int read_pixels(struct reader *reader)
{
    double inches = (double)strtol(reader->next, &reader->next, 10), unit = 1;
    if (*reader->next == '.')
        while (*++reader->next >= '0' && *reader->next <= '9')
            inches += (*reader->next - '0') * (unit /= 10);
    inches = *reader->next == 'e' ? 0 : inches;
    reader->next += strcspn(reader->next, " \n");
    return (int)lround(fmin(fmax(inches, 0), 1e6) * PIXELS_PER_INCH);
}

static void read_point(struct reader *reader, int *x, int *y)
{
    *x = store_number(reader->store, read_pixels(reader));
    *y = store_number(reader->store, reader->height - read_pixels(reader));
}

// The points between a polyline's corners are its splines' controls.
static int read_route(struct reader *reader)
{
    enum { MOST_POINTS = 1000 };
    int count = read_index(reader, MOST_POINTS), points[2 * MOST_POINTS] = {0}, length = 0;
    for (int i = 0; i < count; i++) {
        read_point(reader, &points[length], &points[length + 1]);
        length += i % 3 == 0 ? 2 : 0;
    }
    bool is_short = length && abs(points[length - 1] - points[1]) < RANK_PITCH;
    return store_list(reader->store, points, is_short ? 0 : length);
}

static bool takes_word(struct reader *reader, const char *word)
{
    bool is_there = strncmp(reader->next, word, strlen(word)) == 0;
    reader->next += is_there ? strlen(word) : 0;
    return is_there;
}

static bool next_line(struct reader *reader)
{
    char *end = strchr(reader->next, '\n');
    if (!end)
        refuse_answer();
    reader->next = end + 1;
    return !takes_word(reader, "stop\n");
}

static int read_layout(struct reader *reader, const struct wiring_diagram *diagram)
{
    struct store *store = reader->store;
    int count = diagram->vertex_count;
    int *x = NEW_ARRAY(store->text.arena, int, 2 * count + diagram->edge_count), *y = x + count,
        *routes = y + count;
    for (int i = 0; i < diagram->edge_count; i++)
        routes[i] = store_list(store, NULL, 0);
    if (!takes_word(reader, "graph"))
        refuse_answer();
    for (int i = 0; i < 3; i++)
        reader->height = read_pixels(reader);
    while (next_line(reader)) {
        if (takes_word(reader, "node")) {
            int vertex = read_index(reader, count);
            read_point(reader, &x[vertex], &y[vertex]);
        } else if (takes_word(reader, "edge")) {
            int from = read_index(reader, count), to = read_index(reader, count), route = read_route(reader);
            for (int i = 0; i < diagram->edge_count; i++)
                if (diagram->edges[i].from == from && diagram->edges[i].to == to)
                    routes[i] = route;
        }
    }
    return STORE_RECORD(store, {"x", store_list(store, x, count)}, {"y", store_list(store, y, count)},
                        {"routes", store_list(store, routes, diagram->edge_count)});
}

int store_layouts(struct store *store, const struct layouts *layouts)
{
    struct arena *arena = store->text.arena;
    struct bytes answer = run_graphviz(arena, text_string(&layouts->dot), GRAPHVIZ_PLAIN);
    struct reader reader = {store, .next = arena_string(arena, answer.data, answer.size)};
    int *items = NEW_ARRAY(arena, int, layouts->diagrams.count);
    for (int i = 0; i < layouts->diagrams.count; i++)
        items[i] = read_layout(&reader, &layouts->diagrams.items[i]);
    return store_list(store, items, layouts->diagrams.count);
}
