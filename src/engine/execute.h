/*
 * execute.h
 *	  Hands jobs to the executors of one device.
 */
#ifndef GX_EXECUTE_H
#define GX_EXECUTE_H

#include "engine/host.h"
#include "gpu.h"

typedef struct GxJobBatch
{
	GxCudaStream *stream; /* NULL for the CPU */
	GxAccessMode mode;
	GxJob **jobs;
	int count;

	GxTraffic traffic;
	const char *broken; /* the error that has made the GPU unusable, or NULL */
} GxJobBatch;

/* Returns false on failure, which the scope then describes. Replies are in its memory. */
extern bool gx_execute(GxScope *scope, GxJobBatch *batch);

#endif
