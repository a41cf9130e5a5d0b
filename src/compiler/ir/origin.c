// Joining origins, and listing their sources.
#include <stdlib.h>

#include "compiler/ir/graph.h"

// Of the branches and leaves in one list that an earlier list has had.
enum { MOST_REPEATED = 1024 };

const struct origin *origin_create(struct module *module, struct source source)
{
    struct origin *origin = NEW(module->arena, struct origin);
    origin->source = module->sources.count;
    LIST_PUSH(module->arena, &module->sources, source);
    return origin;
}

void origin_note_heavy(const struct origin *leaf, const struct graph *graph, int first)
{
    for (int i = first; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (node->origin == leaf && op_info(node->op)->class == CLASS_HEAVY)
            ((struct origin *)leaf)->heavy = leaf;
    }
}

const struct origin *origin_union(struct module *module, const struct origin *a, const struct origin *b)
{
    if (!a || !b || a == b || a->right == b)
        return a ? a : b;
    struct origin *origin = NEW(module->arena, struct origin);
    *origin =
        (struct origin){.source = a->source, .left = a, .right = b, .heavy = a->heavy ? a->heavy : b->heavy};
    return origin;
}

int node_source(const struct node *node)
{
    const struct origin *origin = node->origin;
    // A conv that is rebuilt in place of the batch norm after it is still the conv.
    if (origin && origin->heavy && op_info(node->op)->class == CLASS_HEAVY)
        return origin->heavy->source;
    return origin ? origin->source : NONE;
}

struct source source_of(const struct module *module, const struct node *node)
{
    int source = node_source(node);
    return source == NONE ? (struct source){"", op_info(node->op)->name, NULL}
                          : module->sources.items[source];
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

struct listing {
    const void *lister; // or NULL
    bool repeats;       // what another has listed
    LIST(int) sources;
};

// False if it would repeat too much.
static bool find_sources(struct module *module, struct listing *listing, const struct origin *const *origins,
                         int count)
{
    int visit = ++module->visits;
    int repeated = 0;
    LIST(const struct origin *) pending = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(module->scratch, &pending, origins[i]);
    while (pending.count) {
        struct origin *next = (struct origin *)pending.items[--pending.count];
        if (!next || next->visit == visit)
            continue;
        next->visit = visit;
        bool is_repeat = listing->lister && next->lister && next->lister != listing->lister;
        if (is_repeat && !listing->repeats)
            continue;
        if (is_repeat && ++repeated > MOST_REPEATED)
            return false;
        next->lister = next->lister ? next->lister : listing->lister;
        if (next->left) {
            LIST_PUSH(module->scratch, &pending, next->left);
            LIST_PUSH(module->scratch, &pending, next->right);
        } else {
            LIST_PUSH(module->scratch, &listing->sources, next->source);
        }
    }
    return true;
}

int origins_listed_by(struct module *module, const void *lister, const struct origin *const *origins,
                      int count, int **sources)
{
    struct listing listing = {.lister = lister, .repeats = true};
    if (!find_sources(module, &listing, origins, count)) {
        listing = (struct listing){.lister = lister};
        find_sources(module, &listing, origins, count);
    }
    if (listing.sources.count)
        qsort(listing.sources.items, (size_t)listing.sources.count, sizeof(int), compare_ints);
    *sources = listing.sources.items;
    return listing.sources.count;
}

int origin_sources(struct module *module, const struct origin *origin, int **sources)
{
    return origins_listed_by(module, NULL, &origin, 1, sources);
}
