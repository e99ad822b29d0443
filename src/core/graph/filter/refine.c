/*
 * refine.c
 *	  Drops the candidates that no candidate of a linked class touches.
 *
 * Each round is a semijoin along one route. Refinement starts from the class with the fewest
 * candidates and works outward, once; it does not go on to a fixed point. A round is made only if
 * it is expected to spare the join more entries than it costs.
 */
#include "core/graph/filter/stages.h"

#include <math.h>

/* Drops from the targets of a class's arcs on one route the vertices that it does not touch. */
static void
refine_along(GxFilter *filter, int source, int route, double touched, double *candidates)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	GxVertexSet targets = 0;
	uint64_t shares = 0;

	for (int i = 0; i < run->narcs; i++)
		if (filter->binding[i] && run->arcs[i].from == source && run->arcs[i].route == route)
			targets |= GX_ONLY(run->arcs[i].to);

	/* A mark is the number of the round that made it, so one clearing serves all rounds. */
	if (pass->round++ == 0)
		gx_run_clear(run, pass->marks, pass->vertices.count * sizeof(uint32_t));
	pass->adjacency = *run->adjacencies[route];
	for (int level = 0; level < GX_LEVELS; level++)
		shares += gx_level_shares(pass, level);
	gx_filter_pass(filter, GX_PASS_TOUCH, GX_ONLY(source), shares);
	gx_filter_pass(filter, GX_PASS_CULL, targets, pass->vertices.count);
	gx_for_each_vertex(target, targets)
		candidates[target] = GX_MIN(candidates[target], touched);
}

/*
 * Whether it pays to touch so many entries along an arc. A vertex is dropped if none of its entries
 * is touched, and the join spends its time on vertices that have more than the mean.
 */
static bool
worth_refining(const GxFilter *filter, int number, double touched)
{
	const GxRun *run = filter->run;
	const GxArc *arc = &run->arcs[number];
	const GxSurvey *back = &filter->screened[arc->reverse];
	double degree = sqrt((double) back->squares /
						 (double) gx_survey_of_class(filter, filter->screened, arc->to)->entries);

	/* Each of a vertex's entries is touched independently, so none is with a Poisson chance. */
	double spared = (double) back->entries * exp(-degree * touched / arc->lists.entries);

	if (!run->device->holds(run->adjacencies[arc->route]))
		return false;
	return spared * gx_reads_of_list(run) >
		   gx_graph_tuning.round_entries + 2.0 * run->facts.vertices + touched;
}

/* Gives a class its turn. Returns the classes next to it. */
static GxVertexSet
refine_from(GxFilter *filter, int source, double *candidates)
{
	GxRun *run = filter->run;
	double left =
		candidates[source] / (double) gx_survey_of_class(filter, filter->screened, source)->entries;
	GxVertexSet next = 0;
	bool *followed = GX_NEW_ZERO(bool, run->query.nroutes);

	for (int i = 0; i < run->narcs; i++)
	{
		const GxArc *arc = &run->arcs[i];
		double touched = (double) filter->screened[i].entries * left;

		if (!filter->binding[i] || arc->from != source)
			continue;
		next |= GX_ONLY(arc->to);
		if (!followed[arc->route] && worth_refining(filter, i, touched))
		{
			refine_along(filter, source, arc->route, touched, candidates);
			followed[arc->route] = true;
		}
	}
	gx_free(followed);
	return next;
}

void
gx_filter_refine(GxFilter *filter)
{
	double candidates[GX_PATTERN_MAX_VERTICES]; /* estimated, as refinement goes on */
	GxVertexSet waiting = filter->classes;
	GxVertexSet reached = 0;

	gx_for_each_vertex(member, waiting)
		candidates[member] =
			(double) gx_survey_of_class(filter, filter->screened, (int) member)->entries;
	while (waiting != 0)
	{
		GxVertexSet choice = (reached & waiting) != 0 ? reached & waiting : waiting;
		int source = gx_lowest_bit(choice);

		gx_for_each_vertex(member, choice)
			if (candidates[member] < candidates[source])
				source = (int) member;
		reached |= refine_from(filter, source, candidates);
		waiting &= ~GX_ONLY(source);
	}
}
