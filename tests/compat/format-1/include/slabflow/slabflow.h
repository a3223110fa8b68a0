/* Runs slabflow jobs inside an MPI program, on arrays that the program holds.
 *
 * The caller starts MPI, with MPI_THREAD_FUNNELED or more, and ends it. Nothing here exits, prints or handles a signal.
 * Only slabflow_job_run communicates. It also reports what was wrong with any call before it, so that all ranks learn
 * of a mistake together. Run one job at a time in a process. */
#ifndef SLABFLOW_H
#define SLABFLOW_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <mpi.h>

#include "slabflow/plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct slabflow_job slabflow_job;

/* The statuses of the program. After a mistake, nothing was changed. */
typedef enum slabflow_status { SLABFLOW_OK = 0, SLABFLOW_FAILED = 1, SLABFLOW_MISTAKE = 2 } slabflow_status;

typedef enum slabflow_memory { SLABFLOW_HOST_MEMORY, SLABFLOW_DEVICE_MEMORY } slabflow_memory;

/* These give NULL only if memory has run out. All strings that are passed in are copied. */
slabflow_job* slabflow_job_from_file(const char* path);
slabflow_job* slabflow_job_from_text(const char* yaml);
void slabflow_job_free(slabflow_job* job);

/* As `--set PARAM=VALUE`. */
void slabflow_job_set(slabflow_job* job, const char* param, const char* value);

/* As the options of `slabflow run`: "backend", "memory", "threads", "scratch", and "force" with "true" or "false". */
void slabflow_job_option(slabflow_job* job, const char* option, const char* value);

/* Makes `name` an input, in place of any that the job has by that name. Every rank binds its own box, which may be
 * empty, and together they cover the array once. Strides that are all 0 stand for a dense box in C order; otherwise
 * the last is 1. The description is copied, and the elements are read during each run. */
void slabflow_job_bind_input(slabflow_job* job, const char* name, const slabflow_block* box, slabflow_memory memory);

/* Has this rank's box of the step or result `name` written there. Every rank binds one, but they may overlap or leave
 * gaps. They are written when all else has been read, so they may be the memory of an input. */
void slabflow_job_bind_output(slabflow_job* job, const char* name, const slabflow_block* box, slabflow_memory memory);

/* Collective over `comm`, whose ranks all get the same status and message. A job can be run again and again, also
 * after an error; setting or binding a name again replaces what it had. */
slabflow_status slabflow_job_run(slabflow_job* job, MPI_Comm comm);

/* A scalar result of the last run, such as "energy" or "mesh.count". An integer must be whole, and fit. */
slabflow_status slabflow_job_real(slabflow_job* job, const char* name, double* value);
slabflow_status slabflow_job_integer(slabflow_job* job, const char* name, int64_t* value);

/* Why the last call with a status failed; after a good run its warnings, one on a line. It is never NULL, and lasts
 * until the next call. */
const char* slabflow_job_message(const slabflow_job* job);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */
#endif
