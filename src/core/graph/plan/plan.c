/*
 * plan.c
 *	  Plans a count or a listing.
 *
 * A count starts from a plan of one term, whose tree checks every pair that must differ. A tree
 * that leaves pairs unchecked can branch, so it is cheaper, but it needs more terms to correct it.
 * Looser rules are tried in turn, while planning stays small beside the best plan so far.
 */
#include "core/graph/plan/terms.h"

#include <math.h>

#define SHORTEST_CYCLE 4 /* without a chord */

#define LISTING_SEARCH_LIMIT 300.0

static const GxCosts listing_costs = {.step = 0, .row = 0.002, .probe = 0.0005};

static GxPlanner *
start_planner(const GxPatternQuery *query, const GxFacts *facts)
{
	GxPlanner *planner = GX_NEW(GxPlanner, 1);

	planner->query = query;
	planner->facts = facts;
	planner->rules = (GxTreeRules){.root = -1};
	planner->anchor_gain = 0;
	planner->mergers = NULL;
	planner->hurried = false;
	gx_quotient_build(&planner->quotient, query, facts, gx_unmerged, (GxAnchor){0}, true);
	memset(planner->tree.preference, 0, sizeof(GxPermutation));
	gx_tree_guess(&planner->quotient, planner->quotient.coloring.vertices,
				  planner->tree.preference);
	return planner;
}

/* Up to count vertices, no two of them tied, with the fewest links and the most candidates. */
static GxVertexSet
outer_vertices(const GxQuotient *quotient, int count)
{
	GxVertexSet open = quotient->coloring.vertices;
	GxVertexSet chosen = 0;

	for (; count > 0 && open != 0; count--)
	{
		double least = INFINITY;
		int best = 0;

		gx_for_each_vertex(vertex, open)
		{
			double score = gx_popcount(quotient->tied[vertex]) + 1 / quotient->candidates[vertex];

			if (score < least)
			{
				least = score;
				best = (int) vertex;
			}
		}
		chosen |= quotient->twins[best];
		open &= ~(quotient->twins[best] | quotient->tied[best]);
	}
	return chosen;
}

static void
search(GxPlanner *planner, double limit)
{
	gx_plan_note_hurry(planner,
					   gx_tree_search(&planner->tree, &planner->quotient, &planner->rules, limit));
}

/* Makes the planner's tree the only term of a plan. */
static void
single_term(GxPlan *plan, const GxPlanner *planner)
{
	*plan = (GxPlan){.hurried = planner->hurried};
	gx_plan_append(plan, &planner->tree, 1);
}

void
gx_plan_count(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts)
{
	GxPlanner *planner = start_planner(query, facts);
	GxVertexSet all = planner->quotient.coloring.vertices;
	GxVertexSet few = outer_vertices(&planner->quotient, 3);
	GxVertexSet many = outer_vertices(&planner->quotient, 6);
	bool cyclic = gx_cyclic_vertices(&planner->quotient) != 0;
	GxVertexSet skippable = 0;
	GxPermutation preference;
	bool small;

	/* Linked vertices and twins share a branch anyway, so only other pairs can go unchecked. */
	gx_for_each_vertex(vertex, all)
		skippable |= planner->quotient.apart[vertex] & ~planner->quotient.tied[vertex] &
					 ~planner->quotient.twins[vertex];

	/* The terms grow with the partitions of these vertices, as the Bell numbers do. */
	small = gx_popcount(skippable) <= 8;

	/* This plan is always right. Where looser rules may beat it, it gets only a short search. */
	search(planner, skippable != 0 ? GX_LATER_SEARCH_LIMIT : GX_FIRST_SEARCH_LIMIT);
	gx_tree_break_symmetry(&planner->tree, &planner->quotient, 0);
	single_term(plan, planner);
	memcpy(preference, planner->tree.preference, sizeof(preference));

	planner->mergers = GX_NEW(GxMerger, GX_MAX_TERMS);
	if (skippable != 0 && gx_plan_repays(planner, plan->cost, 1))
	{
		/* A cheap attempt first: a better plan bounds the dearer attempts sooner. */
		if (!small && gx_popcount(few & skippable) > 1)
			gx_plan_try_rules(planner, plan, preference, few, false);
		gx_plan_try_rules(planner, plan, preference, all, true);
		if (planner->failed || plan->cost > GX_PLANNING_LIMIT)
			gx_plan_try_rules(planner, plan, preference, all, false);

		/* Loosening every vertex gave too many terms or no gain, so try something between. */
		if (planner->failed && !small && many != few)
			gx_plan_try_rules(planner, plan, preference, many, false);
	}

	/* Now with anchors. A pattern without a cycle can gain too, if merging closes one. */
	planner->anchor_gain = gx_graph_tuning.anchor_gain;
	if (cyclic && gx_plan_repays(planner, plan->cost, SHORTEST_CYCLE))
		gx_plan_try_rules(planner, plan, preference, 0, false);
	if (skippable != 0 && small && gx_plan_repays(planner, plan->cost, SHORTEST_CYCLE))
		gx_plan_try_rules(planner, plan, preference, all, true);
	plan->hurried = planner->hurried;
	gx_free(planner->mergers);
	gx_free(planner);
}

double
gx_plan_guess(const GxPatternQuery *query, const GxFacts *facts)
{
	GxPlanner *planner = start_planner(query, facts);
	double cost;

	gx_tree_grow(&planner->tree, &planner->quotient, &planner->rules);
	cost = planner->tree.cost;
	gx_free(planner);
	return cost;
}

void
gx_plan_groups(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts, int root)
{
	GxPlanner *planner = start_planner(query, facts);

	planner->rules.root = root;
	search(planner, GX_FIRST_SEARCH_LIMIT);
	gx_tree_break_symmetry(&planner->tree, &planner->quotient, GX_ONLY(root));
	single_term(plan, planner);
	gx_free(planner);
}

void
gx_plan_listing(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts,
				const uint8_t *order)
{
	GxFacts neutral = *facts;
	GxPlanner *planner;

	/* The next piece of the listing may run on another device, and must go in the same order. */
	neutral.costs = listing_costs;
	planner = start_planner(query, &neutral);
	planner->rules.chain = true;
	if (order == NULL)
		search(planner, LISTING_SEARCH_LIMIT);
	else
	{
		memcpy(planner->tree.preference, order, sizeof(GxPermutation));
		gx_tree_grow(&planner->tree, &planner->quotient, &planner->rules);
	}
	if (query->request->mode == GX_MODE_SUBGRAPHS)
	{
		/* The classes are the query's, whatever the filters have found to be alike. */
		gx_color_query(&planner->quotient.coloring, query, gx_unmerged, query->alike);
		gx_tree_break_symmetry(&planner->tree, &planner->quotient, 0);
	}
	single_term(plan, planner);
	gx_free(planner);
}
