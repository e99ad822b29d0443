/*
 * host.h
 *	  The limit on a job's working memory, which holds in the engine and in the backend.
 */
#ifndef GX_WORKER_HOST_H
#define GX_WORKER_HOST_H

#include "worker/call.h"

/* The most working memory that the size of a call's segments can explain. */
extern uint64 gx_ordinary_memory(const GxCall *call);

/* gpu_index.work_memory_limit in bytes, or its default for this call. */
extern uint64 gx_work_limit(const GxCall *call);

/* A child of the current memory context, in which gx_alloc keeps to the call's limit. */
extern MemoryContext gx_job_context(const GxCall *call);

/* Runs the build of a derived structure, whose memory follows the index and is not limited. */
extern void *gx_job_build(GxDeriveBody body, GxDerived *into, void *arg);

#endif
