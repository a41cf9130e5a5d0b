// What decides a job's lines, kept in a hidden file beside them, so that --resume never mixes two jobs.
#ifndef INGOT_CLI_JOB_JOB_RECORD_H
#define INGOT_CLI_JOB_JOB_RECORD_H

#include "job/results_file.h"
#include "session/classes.h"
#include "session/session.h"

// Stops if the earlier lines came from another job. Otherwise it records this one. The labels may change to
// those that the earlier lines have.
void job_record_keep(const struct results_file *results, const struct session *session,
                     struct ranking *ranking);

#endif
