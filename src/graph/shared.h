/*
 * shared.h
 *	  A listing that the processes of a parallel query share.
 *
 * They take turns to fetch the next piece with one cursor, and then read their pieces side by side.
 * A cursor holds vertex numbers, which depend on the segments. So a process that sees other
 * segments than the first one did takes no part.
 */
#ifndef GX_GRAPH_SHARED_H
#define GX_GRAPH_SHARED_H

#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "utils/wait_event.h"

#include "core/graph/request.h"

typedef struct GxSharedListing
{
	pg_atomic_uint32 taken;
	ConditionVariable released;

	/* For the process whose turn it is. */
	bool begun;
	GxId segments; /* a digest */
	GxGraphCursor cursor;
} GxSharedListing;

static inline void
gx_shared_listing_init(GxSharedListing *shared)
{
	memset(shared, 0, sizeof(*shared));
	pg_atomic_init_u32(&shared->taken, 0);
	ConditionVariableInit(&shared->released);
}

/* A turn waits for the engine, so it is no LWLock. An error in it ends all the processes. */
static inline void
gx_take_turn(GxSharedListing *shared)
{
	while (pg_atomic_exchange_u32(&shared->taken, 1) != 0)
		ConditionVariableSleep(&shared->released, PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
}

static inline void
gx_end_turn(GxSharedListing *shared)
{
	pg_atomic_exchange_u32(&shared->taken, 0);
	ConditionVariableBroadcast(&shared->released);
}

#endif
