// The text files that are published beside a model. Every call throws on failure, and names the file.
#ifndef INGOT_PREPROCESS_MODEL_FOLDER_H
#define INGOT_PREPROCESS_MODEL_FOLDER_H

#include "io/json.h"

// Each is empty or ends in a slash.
typedef LIST(const char *) folder_list;

// Where a model's files may lie, the nearest first: its folder, the one above if that is named "onnx", as on
// Hugging Face's hub, and the same for where its links lead.
folder_list folders_of_model(struct arena *arena, const char *path);

const char *folder_of_file(struct arena *arena, const char *path);

// Its path, or NULL if the folder has no such entry.
const char *file_in(struct arena *arena, const char *folder, const char *name);

// Without a byte-order mark. A file that holds a NUL, as UTF-16 does, is refused.
char *read_text_file(struct arena *arena, const char *path);

// The value lasts as long as the arena.
json_t *parse_json(struct arena *arena, const char *path, const char *text);

// NULL if `path` is, or if the text does not hold `word`. A config.json may be any program's, and only one
// that looks relevant has to be valid.
json_t *read_json_with(struct arena *arena, const char *path, const char *word);

#endif
