/*
 * context.h
 *	  Helpers for memory contexts.
 */
#ifndef GX_STORE_CONTEXT_H
#define GX_STORE_CONTEXT_H

#include "utils/memutils.h"

/* Makes a child of the current memory context current, until gx_scratch_end deletes it. */
static inline MemoryContext
gx_scratch_begin(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index scratch", ALLOCSET_DEFAULT_SIZES));
}

static inline void
gx_scratch_end(MemoryContext outer)
{
	MemoryContextDelete(MemoryContextSwitchTo(outer));
}

/* Calls function when a memory context is reset or deleted. */
static inline void
gx_on_reset(MemoryContext context, MemoryContextCallback *callback, void (*function)(void *),
			void *arg)
{
	callback->func = function;
	callback->arg = arg;
	MemoryContextRegisterResetCallback(context, callback);
}

#endif
