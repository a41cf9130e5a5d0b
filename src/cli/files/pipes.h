// Operands that can be read only once: standard input, which is "-", and other pipes.
#ifndef INGOT_CLI_FILES_PIPES_H
#define INGOT_CLI_FILES_PIPES_H

enum pipe_contents { NO_PIPE, PIPE_OF_TEXT, PIPE_OF_DATA };

// Waits for the first bytes. Text on standard input is left there, so that a list is answered as it comes.
// All else is read to its end, and `*path` then names a regular file that holds it.
enum pipe_contents pipe_prepare(const char **path);

#endif
