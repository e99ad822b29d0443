/*
 * shape.c
 *	  Recognizes the shapes that have counters, and their symmetries.
 */
#include "core/graph/count/steps.h"

bool
gx_shape_of(const uint32_t *neighbours, uint32_t nvertices, GxShape *shape)
{
	bool complete = nvertices >= 3;

	for (uint32_t v = 0; v < nvertices; v++)
		complete &= (uint32_t) gx_popcount(neighbours[v]) == nvertices - 1;
	*shape = (GxShape){.kind = GX_SHAPE_CLIQUE, .size = nvertices};

	/* Otherwise all but two vertices must hang on both of those, and on no other. */
	for (uint32_t v = 0; v < nvertices && nvertices >= 4 && !complete; v++)
	{
		GxVertexSet pair = neighbours[v];
		uint32_t size = 0;

		for (uint32_t other = 0; other < nvertices; other++)
			size += neighbours[other] == pair;
		if (gx_popcount(pair) == 2 && size == nvertices - 2)
		{
			bool joined = (neighbours[gx_lowest_bit(pair)] & pair) != 0;

			*shape = (GxShape){joined ? GX_SHAPE_BOOK : GX_SHAPE_BICLIQUE, size};
			return true;
		}
	}
	return complete;
}

uint64_t
gx_shape_automorphisms(const GxShape *shape)
{
	bool square = shape->kind == GX_SHAPE_BICLIQUE && shape->size == 2 && !shape->directed;
	uint64_t count = shape->kind == GX_SHAPE_CLIQUE ? 1 : square ? 4 : 2;

	for (uint32_t n = 2; n <= shape->size; n++)
		count = gx_saturating_multiply(count, n);
	return count;
}
