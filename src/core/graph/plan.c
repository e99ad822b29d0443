/*
 * plan.c
 *	  Chooses the terms of a count, by inclusion and exclusion.
 *
 * A tree that neglects to keep some pairs apart counts the pattern's matches and, once each, the
 * matches of every pattern in which groups connected by such pairs are merged. Those are planned
 * in turn and subtracted, largest first; isomorphic ones share a term. Neglecting more makes
 * trees cheaper and terms more numerous, so several degrees of neglect are tried while planning
 * stays small beside the best plan so far.
 */
#include "core/graph/plan_tree.h"

#include <math.h>

#define MAX_TERMS 1000
#define MAX_COEFFICIENT ((int64_t) 1 << 40)

/* Planning's share of the best plan's cost, and its limits, in microseconds. */
#define PLANNING_SHARE 0.3
#define PLANNING_LIMIT 100000.0
#define FIRST_SEARCH_LIMIT 4000.0
#define LATER_SEARCH_LIMIT 500.0
#define LISTING_SEARCH_LIMIT 300.0
#define MERGE_MICROSECONDS 0.4 /* for each vertex */

/* A listing's order must not depend on the device. */
static const GxCosts listing_costs = {.step = 0, .row = 0.002, .probe = 0.0005};

/* A pattern with merged vertices that may need a term. */
typedef struct Merger
{
	GxPermutation merged_into;
	GxPermutation preference; /* from the tree that called for it */
	GxAnchor anchor;
	uint64_t fingerprint;
	int64_t coefficient;
	int nvertices;
} Merger;

typedef struct Planner
{
	const GxPatternQuery *query;
	const GxFacts *facts;
	GxTreeRules rules;
	double spent; /* microseconds, by a count of work */
	double allowed;
	bool failed;

	Merger *mergers;
	int nmergers;
	const Merger *parent; /* being expanded, with its quotient and tree */
	GxQuotient quotient;
	GxTree tree;
	GxQuotient child;
	GxQuotient known;
} Planner;

static const GxPermutation unmerged = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
									   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
									   22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

static Planner *
start_planner(const GxPatternQuery *query, const GxFacts *facts)
{
	Planner *planner = GX_NEW(Planner, 1);

	planner->query = query;
	planner->facts = facts;
	planner->rules = (GxTreeRules){.root = -1};
	planner->mergers = NULL;
	gx_quotient_build(&planner->quotient, query, facts, unmerged, (GxAnchor){0}, true);
	memset(planner->tree.preference, 0, sizeof(GxPermutation));
	gx_tree_guess(&planner->quotient, planner->tree.preference);
	return planner;
}

static void
append_tree(GxPlan *plan, const GxTree *tree, int64_t coefficient)
{
	plan->terms = gx_realloc(plan->terms, sizeof(GxTerm) * GX_ROUND_UP(plan->nterms + 1, 4));
	plan->terms[plan->nterms] = tree->term;
	plan->terms[plan->nterms++].coefficient = coefficient;
	plan->cost += tree->cost;
}

static void
spend(Planner *planner, double microseconds)
{
	planner->spent += microseconds;
	planner->failed |= planner->spent > planner->allowed;
}

/* The merger that is isomorphic to planner->child, or NULL. */
static Merger *
find_merger(Planner *planner, uint64_t fingerprint, GxAnchor anchor)
{
	for (int i = 0; i < planner->nmergers; i++)
	{
		Merger *merger = &planner->mergers[i];

		if (merger->fingerprint != fingerprint)
			continue;
		if (merger->anchor.vertex == anchor.vertex &&
			memcmp(merger->merged_into, planner->child.merged_into, sizeof(GxPermutation)) == 0)
			return merger;
		spend(planner, 2 * MERGE_MICROSECONDS * planner->query->nvertices);
		gx_quotient_build(&planner->known, planner->query, planner->facts, merger->merged_into,
						  merger->anchor, false);
		if (gx_isomorphic(&planner->child.coloring, &planner->known.coloring))
			return merger;
	}
	return NULL;
}

static Merger *
add_merger(Planner *planner, uint64_t fingerprint, const uint8_t *group_of)
{
	Merger *merger = &planner->mergers[planner->nmergers++];
	GxVertexSet placed = 0;

	*merger = (Merger){.anchor = planner->parent->anchor, .fingerprint = fingerprint};
	memcpy(merger->merged_into, planner->child.merged_into, sizeof(GxPermutation));
	for (int place = 0; place < planner->parent->nvertices; place++)
	{
		uint8_t vertex = group_of[planner->tree.preference[place]];

		if (!GX_HAS(placed, vertex))
			merger->preference[merger->nvertices++] = vertex;
		placed |= GX_ONLY(vertex);
	}
	return merger;
}

/* Subtracts the pattern in which each of the parent's vertices is merged into group_of[vertex]. */
static void
subtract_merger(Planner *planner, const uint8_t *group_of)
{
	GxPermutation merged_into = {0};
	uint64_t fingerprint;
	Merger *merger;

	gx_check_cancel();
	for (int vertex = 0; vertex < planner->query->nvertices; vertex++)
		merged_into[vertex] = group_of[planner->parent->merged_into[vertex]];
	spend(planner, MERGE_MICROSECONDS * planner->query->nvertices);
	gx_quotient_build(&planner->child, planner->query, planner->facts, merged_into,
					  planner->parent->anchor, false);

	/* A join has no way to link a vertex to itself. */
	gx_for_each_vertex(vertex, planner->child.coloring.vertices)
		planner->failed |= GX_HAS(planner->child.tied[vertex], vertex);
	fingerprint = gx_fingerprint(&planner->child.coloring);
	merger = find_merger(planner, fingerprint, planner->parent->anchor);
	planner->failed |= merger == NULL && planner->nmergers == MAX_TERMS;
	if (planner->failed)
		return;
	if (merger == NULL)
		merger = add_merger(planner, fingerprint, group_of);
	merger->coefficient -= planner->parent->coefficient;
	planner->failed |= GX_MAX(merger->coefficient, -merger->coefficient) > MAX_COEFFICIENT;
}

static void merge_among(Planner *planner, uint8_t *group_of, GxVertexSet open, bool merged);

/*
 * Goes through the ways to complete a group from the open vertices, each once. Those in barred
 * were passed over, or cannot equal a member.
 */
static void
extend_group(Planner *planner, uint8_t *group_of, GxVertexSet open, GxVertexSet group,
			 GxVertexSet barred, bool merged)
{
	GxVertexSet reached = 0;

	merge_among(planner, group_of, open, merged);
	gx_for_each_vertex(member, group)
	{
		GxVertexSet neglected = planner->tree.neglected[member];

		reached |= neglected;
		barred |=
			planner->quotient.distinct[member] | (planner->quotient.apart[member] & ~neglected);
	}
	gx_for_each_vertex(vertex, reached & open & ~barred)
	{
		if (planner->failed)
			return;
		group_of[vertex] = (uint8_t) gx_lowest_bit(group);
		extend_group(planner, group_of, open & ~GX_ONLY(vertex), group | GX_ONLY(vertex), barred,
					 true);
		group_of[vertex] = (uint8_t) vertex;
		barred |= GX_ONLY(vertex);
	}
}

/* Goes through the partitions of the open vertices into groups connected by neglected pairs. */
static void
merge_among(Planner *planner, uint8_t *group_of, GxVertexSet open, bool merged)
{
	if (open != 0)
		extend_group(planner, group_of, open & (open - 1), open & ~(open - 1), 0, merged);
	else if (merged)
		subtract_merger(planner, group_of);
}

static void
plan_merger(Planner *planner, GxPlan *plan, const Merger *merger)
{
	GxPermutation group_of;

	planner->parent = merger;
	gx_quotient_build(&planner->quotient, planner->query, planner->facts, merger->merged_into,
					  merger->anchor, true);
	planner->rules.root =
		planner->quotient.anchor.later != 0 ? planner->quotient.anchor.vertex : -1;
	memcpy(planner->tree.preference, merger->preference, sizeof(GxPermutation));
	spend(planner, gx_tree_search(&planner->tree, &planner->quotient, &planner->rules,
								  plan->nterms == 0 ? FIRST_SEARCH_LIMIT : LATER_SEARCH_LIMIT));
	gx_tree_break_symmetry(&planner->tree, &planner->quotient, 0);
	append_tree(plan, &planner->tree, merger->coefficient);
	memcpy(group_of, unmerged, sizeof(group_of));
	merge_among(planner, group_of, planner->quotient.coloring.vertices, false);
}

/* Adds the whole pattern under an anchor to the mergers. */
static void
add_whole(Planner *planner, const uint8_t *preference, GxAnchor anchor)
{
	Merger whole = {.anchor = anchor, .nvertices = planner->query->nvertices};
	Merger *merger;

	gx_quotient_build(&planner->child, planner->query, planner->facts, unmerged, anchor, false);
	whole.fingerprint = gx_fingerprint(&planner->child.coloring);
	memcpy(whole.merged_into, unmerged, sizeof(GxPermutation));
	memcpy(whole.preference, preference, sizeof(GxPermutation));
	merger = find_merger(planner, whole.fingerprint, anchor);
	if (merger == NULL)
		*(merger = &planner->mergers[planner->nmergers++]) = whole;
	merger->coefficient++;
}

/* Replaces the best plan if the one under other rules is cheaper. Each of the anchors has its turn.
 */
static void
try_rules(Planner *planner, GxPlan *best, const uint8_t *preference, GxVertexSet loose,
		  bool forgetful, GxVertexSet anchors)
{
	GxPlan plan = {.anchored = anchors != 0};
	int count = planner->query->nvertices;

	planner->rules.loose = loose;
	planner->rules.forgetful = forgetful;
	planner->spent = 0;
	planner->allowed = GX_MIN(best->cost * PLANNING_SHARE, PLANNING_LIMIT);
	planner->failed = false;
	planner->nmergers = 0;
	if (anchors == 0)
		add_whole(planner, preference, (GxAnchor){0});
	gx_for_each_vertex(vertex, anchors)
		add_whole(planner, preference,
				  (GxAnchor){(int) vertex, anchors & ~GX_ONLY(vertex),
							 anchors & ~GX_FIRST_VERTICES(vertex + 1)});
	for (int size = count; size > 0 && !planner->failed; size--)
		for (int i = 0; i < planner->nmergers && !planner->failed; i++)
			if (planner->mergers[i].nvertices == size && planner->mergers[i].coefficient != 0)
			{
				plan_merger(planner, &plan, &planner->mergers[i]);
				planner->failed |= plan.cost >= best->cost;
			}
	gx_free(planner->failed ? plan.terms : best->terms);
	if (!planner->failed)
		*best = plan;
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

static bool
is_clique(const GxQuotient *quotient, GxVertexSet vertices)
{
	gx_for_each_vertex(vertex, vertices)
		if ((vertices & ~quotient->joined[vertex]) != GX_ONLY(vertex))
			return false;
	return true;
}

/* What is left once vertices whose neighbours are a clique are pruned: cycles that have no chord.
 */
static GxVertexSet
cyclic_vertices(const GxQuotient *quotient)
{
	GxVertexSet left = quotient->coloring.vertices;

	for (GxVertexSet before = 0; before != left;)
	{
		before = left;
		gx_for_each_vertex(vertex, before)
			if (is_clique(quotient, quotient->joined[vertex] & left))
				left &= ~GX_ONLY(vertex);
	}
	return left;
}

/* Makes the planner's tree the only term of a plan. */
static void
single_term(GxPlan *plan, const Planner *planner)
{
	*plan = (GxPlan){0};
	append_tree(plan, &planner->tree, 1);
}

/* Each further term takes about as many steps again, and planning them takes time too. */
static bool
repays_more_terms(const Planner *planner, const GxPlan *plan, int terms)
{
	return plan->cost > terms * (4 * planner->facts->costs.step * planner->query->nvertices + 200);
}

void
gx_plan_count(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts)
{
	Planner *planner = start_planner(query, facts);
	GxVertexSet all = planner->quotient.coloring.vertices;
	GxVertexSet few = outer_vertices(&planner->quotient, 3);
	GxVertexSet many = outer_vertices(&planner->quotient, 6);
	GxVertexSet cyclic = cyclic_vertices(&planner->quotient);
	GxVertexSet neglectable = 0;
	GxPermutation preference;

	gx_for_each_vertex(vertex, all)
		neglectable |= planner->quotient.apart[vertex] & ~planner->quotient.tied[vertex] &
					   ~planner->quotient.twins[vertex];
	gx_tree_search(&planner->tree, &planner->quotient, &planner->rules,
				   neglectable != 0 ? LATER_SEARCH_LIMIT : FIRST_SEARCH_LIMIT);
	gx_tree_break_symmetry(&planner->tree, &planner->quotient, 0);
	single_term(plan, planner);
	memcpy(preference, planner->tree.preference, sizeof(preference));

	planner->mergers = GX_NEW(Merger, MAX_TERMS);
	if (neglectable != 0 && repays_more_terms(planner, plan, 1))
	{
		bool small = gx_popcount(neglectable) <= 8;

		if (!small && gx_popcount(few & neglectable) > 1)
			try_rules(planner, plan, preference, few, false, 0);
		try_rules(planner, plan, preference, all, true, 0);
		if (planner->failed || plan->cost > PLANNING_LIMIT)
			try_rules(planner, plan, preference, all, false, 0);
		if (planner->failed && !small && many != few)
			try_rules(planner, plan, preference, many, false, 0);
	}
	if (cyclic != 0 && repays_more_terms(planner, plan, gx_popcount(cyclic)))
		try_rules(planner, plan, preference, 0, false, cyclic);
	if (cyclic != 0 && neglectable != 0 && repays_more_terms(planner, plan, gx_popcount(cyclic)))
		try_rules(planner, plan, preference, all, true, cyclic);
	gx_free(planner->mergers);
	gx_free(planner);
}

void
gx_plan_groups(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts, int root)
{
	Planner *planner = start_planner(query, facts);

	planner->rules.root = root;
	gx_tree_search(&planner->tree, &planner->quotient, &planner->rules, FIRST_SEARCH_LIMIT);
	gx_tree_break_symmetry(&planner->tree, &planner->quotient, GX_ONLY(root));
	single_term(plan, planner);
	gx_free(planner);
}

void
gx_plan_listing(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts,
				const uint8_t *order)
{
	GxFacts neutral = *facts;
	Planner *planner;

	neutral.costs = listing_costs;
	planner = start_planner(query, &neutral);
	planner->rules.chain = true;
	if (order == NULL)
		gx_tree_search(&planner->tree, &planner->quotient, &planner->rules, LISTING_SEARCH_LIMIT);
	else
	{
		memcpy(planner->tree.preference, order, sizeof(GxPermutation));
		gx_tree_grow(&planner->tree, &planner->quotient, &planner->rules);
	}
	if (query->request->mode == GX_MODE_SUBGRAPHS)
	{
		/* The classes are the query's, whatever the filters have found to be alike. */
		gx_color_query(&planner->quotient.coloring, query, unmerged, query->alike);
		gx_tree_break_symmetry(&planner->tree, &planner->quotient, 0);
	}
	single_term(plan, planner);
	gx_free(planner);
}
