/*
 * terms.c
 *	  Works out the terms of a count, by inclusion and exclusion over vertex identifications.
 *
 * A tree that leaves some pairs unchecked counts too much. Each binding that it counts makes some
 * of those pairs equal, and so is a match of exactly one quotient: the pattern with each group of
 * equal vertices merged. So
 *
 *     matches(pattern) = count(tree) - the sum of matches(quotient), over the proper quotients
 *
 * Each quotient is planned in the same way, with the opposite sign. Quotients only shrink, so
 * taking the largest first settles each coefficient before it is used. Isomorphic quotients share a
 * term, and one whose coefficient cancels is never planned. README.md works through an example.
 */
#include "core/graph/plan/terms.h"

#define MAX_COEFFICIENT ((int64_t) 1 << 40)

/* Planning's share of the best plan's cost, and a merger's microseconds for each vertex. */
#define PLANNING_SHARE 0.3
#define MERGE_MICROSECONDS 0.4

const GxPermutation gx_unmerged = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
								   16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

void
gx_plan_append(GxPlan *plan, const GxTree *tree, int64_t coefficient)
{
	/* The size changes only at every fourth term. */
	plan->terms = gx_realloc(plan->terms, sizeof(GxTerm) * GX_ROUND_UP(plan->nterms + 1, 4));
	plan->terms[plan->nterms] = tree->term;
	plan->terms[plan->nterms++].coefficient = coefficient;
	plan->cost += tree->cost;
}

static void
spend(GxPlanner *planner, double microseconds)
{
	planner->spent += microseconds;
	planner->failed |= planner->spent > planner->allowed;
}

/* The merger that is isomorphic to planner->child, or NULL. */
static GxMerger *
find_merger(GxPlanner *planner, uint64_t fingerprint, GxAnchor anchor)
{
	/* Merger 0 is the whole pattern, which no quotient equals. */
	for (int i = 1; i < planner->nmergers; i++)
	{
		GxMerger *merger = &planner->mergers[i];

		if (merger->fingerprint != fingerprint)
			continue;

		/* Equal fingerprints are no proof. The same merge is, and otherwise a map must be found. */
		if (memcmp(&merger->anchor, &anchor, sizeof(anchor)) == 0 &&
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

static GxMerger *
new_merger(GxPlanner *planner, uint64_t fingerprint, const uint8_t *group_of, GxAnchor anchor)
{
	GxMerger *merger = &planner->mergers[planner->nmergers++];
	GxVertexSet placed = 0;

	*merger = (GxMerger){.anchor = anchor, .fingerprint = fingerprint};
	memcpy(merger->merged_into, planner->child.merged_into, sizeof(GxPermutation));

	/* The parent's best order, with each group at its first member's place, starts the search. */
	for (int place = 0; place < planner->parent->nvertices; place++)
	{
		uint8_t vertex = group_of[planner->tree.preference[place]];

		if (!GX_HAS(placed, vertex))
			merger->preference[merger->nvertices++] = vertex;
		placed |= GX_ONLY(vertex);
	}
	return merger;
}

void
gx_plan_add_merger(GxPlanner *planner, const uint8_t *group_of, GxAnchor anchor, int64_t times)
{
	GxPermutation merged_into = {0};
	uint64_t fingerprint;
	GxMerger *merger;

	gx_check_cancel();
	for (int vertex = 0; vertex < planner->query->nvertices; vertex++)
		merged_into[vertex] = group_of[planner->parent->merged_into[vertex]];
	spend(planner, MERGE_MICROSECONDS * planner->query->nvertices);
	gx_quotient_build(&planner->child, planner->query, planner->facts, merged_into, anchor, false);

	/* A join has no way to link a vertex to itself. */
	gx_for_each_vertex(vertex, planner->child.coloring.vertices)
		planner->failed |= GX_HAS(planner->child.tied[vertex], vertex);
	fingerprint = gx_fingerprint(&planner->child.coloring);
	merger = find_merger(planner, fingerprint, anchor);
	planner->failed |= merger == NULL && planner->nmergers == GX_MAX_TERMS;
	if (planner->failed)
		return;
	if (merger == NULL)
		merger = new_merger(planner, fingerprint, group_of, anchor);

	/* plan_mergers has not come to it yet. */
	GX_ASSERT(merger->nvertices < planner->parent->nvertices ||
			  (merger->anchor.later != 0 && planner->parent->anchor.later == 0));
	merger->coefficient += times;
	planner->failed |= GX_MAX(merger->coefficient, -merger->coefficient) > MAX_COEFFICIENT;
}

static void merge_among(GxPlanner *planner, uint8_t *group_of, GxVertexSet open, bool merged);

/*
 * Goes through the ways to complete a group from the open vertices, each once. Those in barred
 * were passed over, or cannot equal a member.
 */
static void
extend_group(GxPlanner *planner, uint8_t *group_of, GxVertexSet open, GxVertexSet group,
			 GxVertexSet barred, bool merged)
{
	GxVertexSet reached = 0;

	/* Either the group is complete, or it takes one more vertex. */
	merge_among(planner, group_of, open, merged);
	gx_for_each_vertex(member, group)
	{
		GxVertexSet unchecked = planner->tree.unchecked[member];

		reached |= unchecked;
		barred |=
			planner->quotient.distinct[member] | (planner->quotient.apart[member] & ~unchecked);
	}
	gx_for_each_vertex(vertex, reached & open & ~barred)
	{
		if (planner->failed)
			return;
		group_of[vertex] = (uint8_t) gx_lowest_bit(group);
		extend_group(planner, group_of, open & ~GX_ONLY(vertex), group | GX_ONLY(vertex), barred,
					 true);
		group_of[vertex] = (uint8_t) vertex;

		/* The groups that hold this vertex have all been seen. */
		barred |= GX_ONLY(vertex);
	}
}

/* Goes through the partitions of the open vertices into groups connected by unchecked pairs. */
static void
merge_among(GxPlanner *planner, uint8_t *group_of, GxVertexSet open, bool merged)
{
	if (open != 0)
		/* The lowest open vertex starts the next group. */
		extend_group(planner, group_of, open & (open - 1), open & ~(open - 1), 0, merged);
	else if (merged)
		gx_plan_add_merger(planner, group_of, planner->parent->anchor,
						   -planner->parent->coefficient);
}

void
gx_plan_find_tree(GxPlanner *planner, const GxMerger *merger, GxAnchor anchor, double limit)
{
	GxQuotient *quotient = &planner->quotient;

	gx_quotient_build(quotient, planner->query, planner->facts, merger->merged_into, anchor, true);
	planner->rules.root = quotient->anchor.later != 0 ? quotient->anchor.vertex : -1;
	memcpy(planner->tree.preference, merger->preference, sizeof(GxPermutation));
	spend(planner, gx_tree_search(&planner->tree, quotient, &planner->rules, limit));
	gx_tree_break_symmetry(&planner->tree, quotient, 0);
}

static void
plan_merger(GxPlanner *planner, GxPlan *plan, const GxMerger *merger)
{
	GxPermutation group_of;

	planner->parent = merger;
	gx_plan_find_tree(planner, merger, merger->anchor,
					  plan->nterms == 0 ? GX_FIRST_SEARCH_LIMIT : GX_LATER_SEARCH_LIMIT);
	if (planner->anchor_gain > 0 && merger->anchor.later == 0 && gx_plan_share_out(planner))
		plan->anchored = true;
	else
		gx_plan_append(plan, &planner->tree, merger->coefficient);

	/* Whether by one tree or by anchors, the unchecked pairs now need their corrections. */
	memcpy(group_of, gx_unmerged, sizeof(group_of));
	merge_among(planner, group_of, planner->quotient.coloring.vertices, false);
}

/* Plans the mergers of one size. Those with no anchor go first, as they may add to the others. */
static void
plan_mergers(GxPlanner *planner, GxPlan *plan, int size, double bound)
{
	for (int anchored = 0; anchored <= 1; anchored++)
		for (int i = 0; i < planner->nmergers && !planner->failed; i++)
		{
			const GxMerger *merger = &planner->mergers[i];

			if (merger->nvertices == size && merger->coefficient != 0 &&
				(merger->anchor.later != 0) == anchored)
				plan_merger(planner, plan, merger);

			/* Terms only add cost, so the attempt can stop as soon as it has lost. */
			planner->failed |= plan->cost >= bound;
		}
}

void
gx_plan_try_rules(GxPlanner *planner, GxPlan *best, const uint8_t *preference, GxVertexSet loose,
				  bool loose_if_memoized)
{
	GxPlan plan = {0};
	int count = planner->query->nvertices;

	planner->rules.loose = loose;
	planner->rules.loose_if_memoized = loose_if_memoized;
	planner->spent = 0;
	planner->allowed = GX_MIN(best->cost * PLANNING_SHARE, GX_PLANNING_LIMIT);
	planner->allowed = gx_beside_rival(planner->facts, planner->allowed);
	planner->failed = false;
	planner->nmergers = 1;
	planner->mergers[0] = (GxMerger){.coefficient = 1, .nvertices = count};
	memcpy(planner->mergers[0].merged_into, gx_unmerged, sizeof(GxPermutation));
	memcpy(planner->mergers[0].preference, preference, sizeof(GxPermutation));
	for (int size = count; size > 0; size--)
		plan_mergers(planner, &plan, size,
					 best->cost / (planner->anchor_gain > 0 ? planner->anchor_gain : 1));
	gx_plan_note_hurry(planner, planner->spent);
	gx_free(planner->failed ? plan.terms : best->terms);
	if (!planner->failed)
		*best = plan;
}
