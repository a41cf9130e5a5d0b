// A job's outputs as arrays with a row for each photo, held in memory until they are saved as a .npy or .npz.
#ifndef INGOT_CLI_JOB_STACKED_OUTPUTS_H
#define INGOT_CLI_JOB_STACKED_OUTPUTS_H

#include "support/checked.h"

struct stacked_outputs *stacked_create(const char *path, const ingot_model *model);

// A photo whose outputs are not set keeps its row, so that the rows match the list: NaN, or 0 for other
// types.
void stacked_add_photo(struct stacked_outputs *stacked, const char *photo);
void stacked_set_output(struct stacked_outputs *stacked, size_t index,
                        const ingot_tensor *row); // of the last photo

// A .npz also gets the paths, as "file". Nothing is written if no photo had outputs.
void stacked_save_and_free(struct stacked_outputs *stacked);

#endif
