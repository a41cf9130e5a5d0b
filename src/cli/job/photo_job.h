// `ingot run` on many photos.
#ifndef INGOT_CLI_JOB_PHOTO_JOB_H
#define INGOT_CLI_JOB_PHOTO_JOB_H

#include "session/classes.h"

// Whether there is a folder, a list, more than one photo, or an option that only a job has.
bool is_photo_job(const struct arguments *arguments);

// Writes or prints the results of each photo. If any was bad, it stops the program at the end.
void photo_job_run(const struct arguments *arguments, struct ranking *ranking);

#endif
