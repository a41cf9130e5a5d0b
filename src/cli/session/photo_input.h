// The photos of the command line as one input, for the commands that run a model on a single batch.
#ifndef INGOT_CLI_SESSION_PHOTO_INPUT_H
#define INGOT_CLI_SESSION_PHOTO_INPUT_H

#include "arguments/arguments.h"
#include "files/whole_file.h"

enum { MOST_AXES = 12 };

struct photo_input {
    ingot_tensor sequence;
    int64_t length; // of the sequence; the photos are repeated to fill a fixed batch
    size_t count;
    const char **paths;
    struct whole_file *files;
    int64_t shape[MOST_AXES]; // of the last output that was cut
};

struct photo_input *photo_input_read(const struct arguments *arguments);
void photo_input_free(struct photo_input *photos);

// Stops with the path, if the message of a failed run is about one of the photos.
void photo_input_blame(const struct photo_input *photos, const char *message);

// Cuts an output's first axis down to the photos that were given.
void photo_input_drop_filling(struct photo_input *photos, ingot_tensor *output);

#endif
