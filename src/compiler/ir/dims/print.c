// Dims as text, such as "(height + 1) / 2".
#include <inttypes.h>

#include "compiler/ir/dim.h"

enum { LONGEST_DIM = 200 };

struct printer {
    struct text *text;
    size_t limit;
};

static void print_dim(struct printer *printer, const struct dim *dim);

static bool is_infix(const struct atom *atom)
{
    return atom->kind == ATOM_DIV || atom->kind == ATOM_MOD || atom->kind == ATOM_PRODUCT;
}

static void print_operand(struct printer *printer, const struct dim *dim)
{
    const struct atom *atom = dim_as_atom(dim);
    bool plain = dim_is_constant(dim) || (atom && !is_infix(atom));
    text_add(printer->text, "%s", plain ? "" : "(");
    print_dim(printer, dim);
    text_add(printer->text, "%s", plain ? "" : ")");
}

static void print_atom(struct printer *printer, const struct atom *atom)
{
    static const char *const spellings[] = {
        [ATOM_DIV] = "/",   [ATOM_MOD] = "%",     [ATOM_PRODUCT] = "*",           [ATOM_MIN] = "min",
        [ATOM_MAX] = "max", [ATOM_LESS] = "less", [ATOM_BROADCAST] = "broadcast", [ATOM_EQUAL] = "equal",
    };
    if (atom->kind == ATOM_SYMBOL) {
        text_add(printer->text, "%s", atom->name);
    } else if (atom->kind == ATOM_VARIABLE) {
        text_add(printer->text, "i%d", atom->id);
    } else if (is_infix(atom)) {
        print_operand(printer, atom->left);
        text_add(printer->text, " %s ", spellings[atom->kind]);
        print_operand(printer, atom->right);
    } else {
        text_add(printer->text, "%s(", spellings[atom->kind]);
        print_dim(printer, atom->left);
        text_add(printer->text, ", ");
        print_dim(printer, atom->right);
        text_add(printer->text, ")");
    }
}

static void print_term(struct printer *printer, const struct term *term, bool first)
{
    bool negative = term->coefficient < 0;
    uint64_t magnitude = negative ? -(uint64_t)term->coefficient : (uint64_t)term->coefficient;
    if (first)
        text_add(printer->text, "%s", negative ? "-" : "");
    else
        text_add(printer->text, " %c ", negative ? '-' : '+');
    bool shows_number = magnitude != 1 || term->degree == 0;
    if (shows_number)
        text_add(printer->text, "%" PRIu64, magnitude);
    for (int i = (int)term->degree - 1; i >= 0; i--) {
        if (shows_number || i < term->degree - 1)
            text_add(printer->text, " * ");
        if (term->degree == 1 && term->coefficient == 1)
            print_atom(printer, term->atoms[i]);
        else
            print_operand(printer, term->atoms[i]->self);
    }
}

static void print_dim(struct printer *printer, const struct dim *dim)
{
    if (dim->term_count == 0)
        text_add(printer->text, "0");
    for (int i = 0; i < dim->term_count; i++) {
        if (printer->text->length > printer->limit) {
            text_add(printer->text, "...");
            return;
        }
        print_term(printer, &dim->terms[i], i == 0);
    }
}

void dim_print(struct text *text, const struct dim *dim)
{
    print_dim(&(struct printer){text, text->length + LONGEST_DIM}, dim);
}

const char *dim_text(const struct dim *dim)
{
    struct text text = {.arena = dim->pool->arena};
    dim_print(&text, dim);
    return text_string(&text);
}
