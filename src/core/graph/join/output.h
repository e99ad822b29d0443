/*
 * output.h
 *	  Turns a whole match into a row of a listing.
 */
#ifndef GX_CORE_GRAPH_JOIN_OUTPUT_H
#define GX_CORE_GRAPH_JOIN_OUTPUT_H

#include "core/graph/plan/symmetry.h"

/* How a listing turns matches into rows. */
typedef struct GxOutput
{
	uint32_t ncolumns;
	const uint8_t *columns; /* the pattern vertex of each */
	GxPermutation depth_of; /* by pattern vertex */
	GxGroup group;			/* trivial unless each match must become the first of its class */
} GxOutput;

/* Writes the ids of a whole match, given by depth. */
GX_INLINE void
gx_output_row(const GxOutput *output, const GxVertices *vertices, const uint32_t *bound,
			  GxKey *cells)
{
	GxKey ids[GX_PATTERN_MAX_VERTICES];
	GxPermutation sources;
	GxVertexSet second_side = 0;

	if (output->group.trivial)
	{
		for (uint32_t column = 0; column < output->ncolumns; column++)
			cells[column] =
				gx_vertex_id(vertices, bound[output->depth_of[output->columns[column]]]);
		return;
	}
	for (int vertex = 0; vertex < output->group.nvertices; vertex++)
	{
		uint32_t number = bound[output->depth_of[vertex]];

		ids[vertex] = gx_vertex_id(vertices, number);
		second_side |= (GxVertexSet) gx_vertex_side(vertices, number) << vertex;
	}
	gx_first_of_class(&output->group, ids, second_side, sources);
	for (uint32_t column = 0; column < output->ncolumns; column++)
		cells[column] = ids[sources[output->columns[column]]];
}

#endif
