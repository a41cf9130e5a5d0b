// What -o does with the outputs of one run.
#ifndef INGOT_CLI_SESSION_SAVING_H
#define INGOT_CLI_SESSION_SAVING_H

#include "session/session.h"

// After session_outputs(). Writes a file or a folder, as the name says, and sets "file" in each output's
// report.
void save_outputs(const struct session *session, const char *path, json_t *reports);

#endif
