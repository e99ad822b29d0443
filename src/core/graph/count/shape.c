/*
 * shape.c
 *	  Recognizes the shapes that have counters, and their symmetries.
 */
#include "core/graph/count/steps.h"

/* Whether all but two vertices hang on those two alone. Fills in the book that they would make. */
static bool
hangs_on_pair(const uint32_t *neighbours, uint32_t nvertices, uint32_t a, uint32_t b,
			  GxShape *shape)
{
	*shape = (GxShape){.kind = GX_SHAPE_BOOK};
	for (uint32_t v = 0; v < nvertices; v++)
	{
		if (v == a || v == b)
			continue;
		if (neighbours[v] == (1u << a | 1u << b))
			shape->size++;
		else if (neighbours[v] == 1u << a || neighbours[v] == 1u << b)
			shape->leaves[neighbours[v] == 1u << b]++;
		else
			return false;
	}
	return true;
}

bool
gx_shape_of(const uint32_t *neighbours, uint32_t nvertices, GxShape *shape)
{
	bool complete = nvertices >= 3;

	for (uint32_t v = 0; v < nvertices; v++)
		complete &= (uint32_t) gx_popcount(neighbours[v]) == nvertices - 1;
	*shape = (GxShape){.kind = GX_SHAPE_CLIQUE, .size = nvertices};
	if (complete)
		return true;
	for (uint32_t a = 0; a < nvertices; a++)
		for (uint32_t b = 0; b < a; b++)
		{
			if (!hangs_on_pair(neighbours, nvertices, a, b, shape))
				continue;
			if ((neighbours[a] >> b & 1) != 0)
			{
				if (shape->size > 0 || (shape->leaves[0] > 0 && shape->leaves[1] > 0))
					return true;
			}
			else if (shape->size >= 2 && shape->size == nvertices - 2)
			{
				shape->kind = GX_SHAPE_BICLIQUE;
				return true;
			}
		}
	return false;
}

/* A book is met once for each ordered pair of its vertices that can be its spine. */
uint64_t
gx_shape_times_counted(const GxShape *shape)
{
	if (shape->kind != GX_SHAPE_BOOK)
		return 1;
	if (shape->size == 1 && GX_MIN(shape->leaves[0], shape->leaves[1]) == 0)
		return 2;
	return shape->leaves[0] == shape->leaves[1] ? 2 : 1;
}

static uint64_t
times_factorial(uint64_t value, uint32_t n)
{
	for (; n > 1; n--)
		value = gx_saturating_multiply(value, n);
	return value;
}

uint64_t
gx_shape_automorphisms(const GxShape *shape)
{
	uint64_t count = times_factorial(gx_shape_times_counted(shape), shape->size);

	if (shape->kind == GX_SHAPE_BICLIQUE)
		return gx_saturating_multiply(count, shape->size == 2 && !shape->directed ? 4 : 2);
	return times_factorial(times_factorial(count, shape->leaves[0]), shape->leaves[1]);
}
