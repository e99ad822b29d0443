/*
 * wedges.c
 *	  Sums a 4-cycle whose marked vertex is before the others, with the counter of wedges.
 */
#include "core/graph/factor/device.h"

static GxWedgeSide
wedge_side(GxFormula *formula, const GxFactorGraph *graph, const uint8_t *cycle, int middle,
		   bool closing)
{
	GxFactor near = graph->edge[cycle[2]][cycle[middle]];
	GxFactor far = graph->edge[cycle[middle]][cycle[0]];
	GxWedgeSide side = {*gx_lists_of_factor(formula, &near), *gx_lists_of_factor(formula, &far)};

	if (side.far.neighbours == formula->either->neighbours)
		side.far = *formula->oriented;
	side.near_weights = gx_entry_weights(formula, &side.near, near, graph->vertex[cycle[middle]]);
	side.far_weights =
		gx_entry_weights(formula, &side.far, far, closing ? graph->vertex[cycle[0]] : GX_ONE);
	return side;
}

void
gx_sum_wedges(GxFormula *formula, const GxFactorGraph *graph, GxTotal *total)
{
	GxCsrDevice *device = gx_formula_device(formula);
	GxWedgeCount work = {.total = total, .size = 2};
	uint8_t cycle[GX_FACTOR_VERTICES + 1] = {0};
	int tallied;

	gx_follow_cycle(graph, graph->marked[0], cycle);
	tallied =
		gx_largest_tally(formula, graph, cycle, 1) <= gx_largest_tally(formula, graph, cycle, 3)
			? 1
			: 3;
	work.tallied = wedge_side(formula, graph, cycle, tallied, false);
	work.closing = wedge_side(formula, graph, cycle, 4 - tallied, true);
	work.pivot_weights = gx_vertex_weights(formula, graph->vertex[cycle[2]]);
	device->counters->wedges(device, &work);
}
