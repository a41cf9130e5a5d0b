// State: an output that a context keeps and feeds to an input of its next run, such as a decoder's cache.
#ifndef INGOT_RUNTIME_STATE_H
#define INGOT_RUNTIME_STATE_H

#include <ingot/links.h>

#include "runtime/ports.h"
#include "runtime/program.h"

// A tensor whose rows along one axis may have room after them.
struct state_value {
    ingot_tensor tensor;
    int64_t shape[MAX_RANK];
    int axis;      // along which it grows, or NONE
    int64_t spare; // positions of room
    void *memory;  // from public_alloc(), or NULL
};

struct state {
    ingot_link link;
    int input, output;
    bool has_begun;
    struct state_value present;
    struct state_value next; // of the run in progress; its data is the present's if it is updated in place
};

struct states {
    int count;
    int switch_input; // a merged decoder's, or NONE
    bool has_cache;   // what that is fed
    struct state items[];
};

// Whether exporters give these names to an output and the input that it feeds.
bool is_usual_link(const char *output, const char *input);

// The input by which a merged decoder chooses between its first step and the later ones, or NONE.
int find_cache_switch(const struct ports *ports);

// With no links it finds those of the usual names. NULL on failure.
struct states *states_create(const struct ports *ports, const ingot_link *links, size_t count,
                             struct error *error);
void states_free(struct states *states); // accepts NULL

// Before a run: adds the states to the caller's feeds. Those that have not begun are empty, or zeros.
bool states_feed(struct states *states, const struct ports *ports, ingot_tensor *feeds, struct error *error);

void state_make_dense(struct state *state);

// Sets the tensor's data. It will have `room` positions along `axis`, which may be NONE.
bool state_provide(struct state *state, ingot_tensor *tensor, int axis, int64_t room, bool is_in_place,
                   struct quota *quota, struct error *error);

// Whether the run that has just succeeded gave no new value for it.
bool state_is_left_as_it_is(const struct states *states, const struct state *state);
void states_commit(struct states *states); // after a run that has succeeded

bool states_rewind(struct states *states, int64_t length, struct error *error);
void states_reset(struct states *states);
int64_t states_length(const struct states *states); // of the shortest cache, or 0

#endif
