/*
 * walk.h
 *	  Answers a small bound pattern from the rows of the vertices that it reaches.
 *
 * A walk builds nothing and needs no mask, so it costs what it touches even in a backend, just
 * after a write. Rows are stored by source, so it serves the patterns in which every vertex can be
 * reached from a bound one along the edges' directions.
 */
#ifndef GX_CORE_GRAPH_JOIN_WALK_H
#define GX_CORE_GRAPH_JOIN_WALK_H

#include "core/graph/request.h"

GX_BEGIN_C

typedef struct GxWalkSource
{
	/*
	 * Gives the visible rows of a relation that have both ends and this source, in any order and
	 * with the job's keys. They need only last until the next call. Returns false, best before
	 * checking any, if more than limit are stored.
	 */
	bool (*read)(struct GxWalkSource *source, uint32_t relation, GxKey id, uint64_t limit,
				 const GxGraphRow **rows, uint32_t *count);
} GxWalkSource;

/*
 * Answers a count or a whole listing, whatever its max_rows, into an empty buffer. The request's
 * relations need no parts. Returns false if the pattern does not suit a walk, or once the rows
 * read and the candidates tried exceed the budget.
 */
extern bool gx_graph_walk(const GxGraphRequest *request, GxWalkSource *source, uint64_t budget,
						  GxBuffer *reply);

GX_END_C

#endif
