// Rebuilding dims: substitution, what checks have taught, recombining divisions, and nominal values.
#include "compiler/ir/dims/polynomial.h"

typedef const struct dim *atom_mapper(const struct atom *atom, void *argument);

// NULL if each of its atoms maps to itself.
static const struct dim *map_term(const struct term *term, atom_mapper *map, void *argument)
{
    const struct dim *factors[MAX_DEGREE];
    const struct dim *product = NULL;
    for (int i = 0; i < term->degree; i++) {
        factors[i] = map(term->atoms[i], argument);
        if (!product && factors[i] != term->atoms[i]->self)
            product = dim_constant(factors[i]->pool, term->coefficient);
    }
    for (int i = 0; i < term->degree && product; i++)
        product = dim_mul(product, factors[i]);
    return product;
}

static const struct dim *map_atoms(const struct dim *dim, atom_mapper *map, void *argument)
{
    dim_spend_work(dim->pool, dim->term_count);
    const struct dim *sum = NULL; // until a term has changed
    for (int i = 0; i < dim->term_count; i++) {
        const struct dim *product = map_term(&dim->terms[i], map, argument);
        if (product && !sum)
            sum = dim_of_terms(dim->pool, dim->terms, i);
        if (sum)
            sum = dim_add(sum, product ? product : dim_of_term(dim->pool, &dim->terms[i]));
    }
    return sum ? sum : dim;
}

static const struct dim *rebuild(const struct atom *atom, const struct dim *left, const struct dim *right)
{
    return left == atom->left && right == atom->right ? atom->self : dim_apply(atom->kind, left, right);
}

struct substitution {
    int number;
    atom_replacer *replace;
    void *argument;
};

static const struct dim *substitute(const struct dim *dim, struct substitution *substitution);

static const struct dim *substitute_atom(const struct atom *atom, void *argument)
{
    struct substitution *substitution = argument;
    if (atom->right)
        return rebuild(atom, substitute(atom->left, substitution), substitute(atom->right, substitution));
    const struct dim *replacement = substitution->replace(substitution->argument, atom);
    return replacement ? replacement : atom->self;
}

static const struct dim *substitute(const struct dim *dim, struct substitution *substitution)
{
    if (dim_is_constant(dim))
        return dim;
    if (dim->memo->substitution != substitution->number) {
        dim->memo->substituted = map_atoms(dim, substitute_atom, substitution);
        dim->memo->substitution = substitution->number;
    }
    return dim->memo->substituted;
}

const struct dim *dim_substitute(const struct dim *dim, atom_replacer *replace, void *argument)
{
    return substitute(dim, &(struct substitution){++dim->pool->substitutions, replace, argument});
}

static bool contains(const struct dim *dim, const struct atom *wanted, int visit)
{
    if (dim->memo->visit == visit)
        return false;
    dim->memo->visit = visit;
    dim_spend_work(dim->pool, dim->term_count);
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            if (atom == wanted)
                return true;
            if (atom->id > wanted->id && atom->right &&
                (contains(atom->left, wanted, visit) || contains(atom->right, wanted, visit)))
                return true;
        }
    }
    return false;
}

bool dim_contains(const struct dim *dim, const struct atom *atom)
{
    return contains(dim, atom, ++dim->pool->visits);
}

struct leaf_search {
    int number;
    enum atom_kind kind;
    leaf_visitor *visit;
    void *argument;
};

static void find_leaves(const struct dim *dim, const struct leaf_search *search)
{
    if ((search->kind == ATOM_VARIABLE && !dim->varies) || dim->memo->visit == search->number)
        return;
    dim->memo->visit = search->number;
    dim_spend_work(dim->pool, dim->term_count);
    for (int i = 0; i < dim->term_count; i++) {
        for (int j = 0; j < dim->terms[i].degree; j++) {
            const struct atom *atom = dim->terms[i].atoms[j];
            if (atom->kind == search->kind) {
                search->visit(search->argument, atom);
            } else if (atom->right) {
                find_leaves(atom->left, search);
                find_leaves(atom->right, search);
            }
        }
    }
}

void dim_each_leaf(const struct dim *dim, enum atom_kind kind, leaf_visitor *visit, void *argument)
{
    find_leaves(dim, &(struct leaf_search){++dim->pool->visits, kind, visit, argument});
}

static int newest_atom(const struct dim *dim)
{
    int newest = 0;
    for (int i = 0; i < dim->term_count && dim->terms[i].degree; i++)
        newest = (int)max_int(newest, dim->terms[i].atoms[0]->id);
    return newest;
}

// An atom gives way only to older ones, so that resolving ends.
static bool learn_atom(const struct dim *a, const struct dim *b)
{
    struct atom *atom = (struct atom *)dim_as_atom(a);
    if (!atom || atom->id <= newest_atom(b))
        return false;
    atom->equals = b;
    a->pool->facts++;
    return true;
}

void dim_learn(const struct dim *a, const struct dim *b)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (!learn_atom(a, b))
        learn_atom(b, a);
}

// The end of a run of atoms that each equal the next. All are pointed at it, so the run is followed once.
static const struct dim *last_equal(const struct atom *first)
{
    const struct dim *last = first->equals;
    for (const struct atom *next = dim_as_atom(last); next && next->equals; next = dim_as_atom(last))
        last = next->equals;
    for (struct atom *atom = (struct atom *)first; atom->equals != last;) {
        struct atom *next = (struct atom *)dim_as_atom(atom->equals);
        atom->equals = last;
        atom = next;
    }
    return last;
}

static const struct dim *resolve(const struct dim *dim, int depth);

static const struct dim *resolve_atom(const struct atom *atom, void *outer_depth)
{
    int depth = *(const int *)outer_depth + 1;
    if (atom->equals)
        return resolve(last_equal(atom), depth);
    if (!atom->right)
        return atom->self;
    const struct dim *rebuilt = rebuild(atom, resolve(atom->left, depth), resolve(atom->right, depth));
    const struct atom *known = dim_as_atom(rebuilt);
    return known && known->equals && newest_atom(known->equals) < atom->id ? resolve(known->equals, depth)
                                                                           : rebuilt;
}

static const struct dim *resolve(const struct dim *dim, int depth)
{
    int facts = dim->pool->facts;
    if (!facts || dim_is_constant(dim))
        return dim;
    if (depth > MAX_DEPTH)
        dim_refuse_depth();
    if (dim->memo->facts != facts) {
        dim->memo->facts = facts;
        dim->memo->resolved = dim; // what a cycle of facts would find
        dim->memo->resolved = map_atoms(dim, resolve_atom, &depth);
    }
    return dim->memo->resolved;
}

const struct dim *dim_resolve(const struct dim *dim)
{
    return resolve(dim, 0);
}

static int count_divisions(const struct dim *dim)
{
    int count = 0;
    for (int i = 0; i < dim->term_count; i++)
        for (int j = 0; j < dim->terms[i].degree; j++)
            count += dim->terms[i].atoms[j]->right && dim->terms[i].atoms[j]->self->varies;
    return count;
}

// The distinct modulos of variables in a dim, each written with a division. Large sizes repeat one in
// hundreds of terms.
enum { MAX_MODULOS = 4 * MAX_RANK };

struct modulos {
    int count;
    const struct atom *atoms[MAX_MODULOS];
    const struct dim *expansions[MAX_MODULOS];
    const struct atom *only; // the one to expand, or NULL for all
};

static int place_of(const struct modulos *modulos, const struct atom *atom)
{
    int place = 0;
    while (place < modulos->count && modulos->atoms[place] != atom)
        place++;
    return place;
}

static void note_modulo(struct modulos *modulos, const struct atom *atom)
{
    if (atom->kind != ATOM_MOD || !atom->self->varies || modulos->count == MAX_MODULOS ||
        place_of(modulos, atom) < modulos->count)
        return;
    modulos->atoms[modulos->count] = atom;
    modulos->expansions[modulos->count++] =
        dim_sub(atom->left, dim_mul(atom->right, dim_div(atom->left, atom->right)));
}

static const struct dim *expand_modulo(const struct atom *atom, void *argument)
{
    const struct modulos *modulos = argument;
    int place = place_of(modulos, atom);
    bool expands = place < modulos->count && (!modulos->only || atom == modulos->only);
    return expands ? modulos->expansions[place] : atom->self;
}

static const struct dim *recombine_once(const struct dim *dim)
{
    int divisions = count_divisions(dim);
    if (divisions < 2)
        return NULL;
    struct modulos modulos = {0};
    for (int i = 0; i < dim->term_count; i++)
        for (int j = 0; j < dim->terms[i].degree; j++)
            note_modulo(&modulos, dim->terms[i].atoms[j]);
    for (int i = -1; i < modulos.count; i++) {
        modulos.only = i < 0 ? NULL : modulos.atoms[i];
        const struct dim *expanded = map_atoms(dim, expand_modulo, &modulos);
        if (count_divisions(expanded) < divisions)
            return expanded;
    }
    return NULL;
}

const struct dim *dim_recombine(const struct dim *dim)
{
    for (const struct dim *better = dim; better; better = recombine_once(dim))
        dim = better;
    return dim;
}

// Formats are chosen for latency at batch 1. Any other symbol is taken for the side of an image or the length
// of a text.
static const struct dim *typical_size(void *unused, const struct atom *atom)
{
    enum { TYPICAL_LENGTH = 192 };
    (void)unused;
    bool batch = atom->kind == ATOM_SYMBOL && atom->is_batch;
    return dim_constant(atom->self->pool, batch ? 1 : min_int(TYPICAL_LENGTH, atom->self->high));
}

static void find_nominal(void *argument)
{
    const struct dim *dim = argument;
    dim->memo->nominal = dim_value(dim_substitute(dim, typical_size, NULL));
}

int64_t dim_nominal(const struct dim *dim)
{
    if (dim_is_constant(dim))
        return dim_value(dim);
    if (!dim->memo->has_nominal) {
        struct error error = {0};
        if (!try_call(find_nominal, (void *)dim, &error)) {
            if (error.status == INGOT_NO_MEMORY)
                rethrow(&error);
            error_clear(&error);
            dim->memo->nominal = MAX_ELEMENTS;
        }
        dim->memo->has_nominal = true;
    }
    return dim->memo->nominal;
}
