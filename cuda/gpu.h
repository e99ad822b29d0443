/*
 * gpu.h
 *	  All that the engine sees of CUDA.
 */
#ifndef GX_GPU_H
#define GX_GPU_H

#include "core/job.h"

GX_BEGIN_C

/* A stream with its working memory, used by one thread. */
typedef struct GxLane GxLane;

/*
 * The GPU executors. Jobs that arrived together, over any indexes, come in one call so that they
 * can share launches. Each reply equals the CPU executor's. If the call fails, the engine runs
 * its jobs again one by one.
 */
extern void gx_inverted_run_gpu(GxLane *lane, GxJob **jobs, int count);
extern void gx_graph_run_gpu(GxLane *lane, GxJob *job);

GX_END_C

#endif
