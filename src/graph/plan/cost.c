/*
 * cost.c
 *	  Costs a pattern as a path.
 *
 * The costs are those of the engine on a few CPU threads, so that a plan stays a good one when the
 * GPU is busy or absent.
 */
#include "postgres.h"

#include <math.h>

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "graph/plan/path.h"

/* In units of cpu_tuple_cost, which stands for about 40 ns. */
#define CALL_COST 8000.0	 /* the trip to the engine, with room for it to be cold */
#define LISTING_COST 17000.0 /* further trips for the pieces of a listing */
#define LOOP_COST 200.0		 /* a walk from one outer row of a nested loop */
#define MASK_COST 20000.0	 /* starting a Level-CSR under a filter's mask */
#define WALK_COST 2500.0 /* for each table of a walk, so that a B-tree keeps the smallest joins */

/* The same for each row or match. */
#define INPUT_ROW_COST 0.15	   /* screening, and a share of building the Level-CSR */
#define MASKED_ROW_COST 0.8	   /* building it anew under a mask */
#define UNSURE_ROW_COST 0.3	   /* checking a row on a page that is not all-visible */
#define SELECTED_ROW_COST 0.5  /* putting a row that passed a filter in the mask */
#define NULL_END_COST 4.0	   /* making an edge of a row with a NULL end */
#define PARTIAL_MATCH_COST 0.1 /* a row of an intermediate result, in the engine */
#define MATCH_COST 2.0		   /* listing a match and making its tuple */
#define REPEAT_COST 0.3		   /* giving the same tuple again */
#define FETCH_COST 16.0		   /* finding and reading one table's row for a match */

/* The share of fetches that must read a page. */
#define FETCH_MISSES 0.01

/* About the most rows that a walk reads before it leaves the query to the engine. */
#define WALK_ROWS 4000

Cost
gx_join_least_cost(double rows, bool counted)
{
	return (CALL_COST + LISTING_COST * !counted + rows * INPUT_ROW_COST) * cpu_tuple_cost;
}

Cost
gx_join_least_scan_cost(void)
{
	return MASK_COST * cpu_tuple_cost;
}

Cost
gx_join_least_walk_cost(int tables)
{
	return WALK_COST * tables * cpu_tuple_cost;
}

/* Whether the query would read one of the tables from its index even without the pattern. */
static bool
has_lookup(const GxJoinPattern *pattern)
{
	bool found = pattern->spec.ntables == 1;

	for (int i = 0; i < pattern->spec.ntables && !found; i++)
		found = gx_join_is_looked_up(pattern->members[i].rel);
	return found;
}

/* Whether each edge starts at a bound vertex or at the end of another, and nothing is scanned. */
static bool
is_walk(const GxJoinPattern *pattern)
{
	const GxJoinSpec *spec = &pattern->spec;
	uint64 reached = 0;

	for (int i = 0; i < spec->ntables; i++)
		if (pattern->spec.tables[i].masked ||
			memchr(spec->tables[i].vertex, GX_ANY_VERTEX, 2) != NULL)
			return false;
	for (int i = 0; i < spec->nconstants; i++)
		reached |= (uint64) !spec->constants[i].label << spec->constants[i].subject;

	/* Each round over the tables reaches another one, or none ever will. */
	for (int i = 0; i < spec->ntables * spec->ntables && reached != 0; i++)
	{
		const GxJoinTable *table = &spec->tables[i % spec->ntables];

		if (table->role != GX_ROLE_NOT_EXISTS)
			reached |= (reached >> table->vertex[GX_SOURCE] & 1) << table->vertex[GX_TARGET];
	}
	return spec->action != GX_GRAPH_COUNT_GROUPS && reached + 1 == (uint64) 1 << spec->nvertices;
}

/* What a walk costs in place of a trip to the engine. Its pages are charged as a B-tree's are. */
static Cost
walk_cost(const GxJoinPattern *pattern, double matches)
{
	Cost cost = pattern->parameter != NULL ? LOOP_COST * cpu_tuple_cost
										   : gx_join_least_walk_cost(pattern->spec.ntables);

	/* A walk that meets a hub needs the engine, which may be cold. A B-tree would be safer. */
	if (!has_lookup(pattern) || matches > WALK_ROWS || !is_walk(pattern))
		return INFINITY;
	for (int i = 0; i < pattern->spec.ntables; i++)
	{
		const GxJoinMember *member = &pattern->members[i];

		cost += (list_length(member->leaves) - 1) * random_page_cost;
		if (pattern->spec.tables[i].fetched)
			cost += matches * random_page_cost;
	}
	return cost;
}

/* What it costs to give each of a listing's matches. */
static Cost
match_cost(const GxJoinSpec *spec)
{
	Cost cost = (spec->action == GX_GRAPH_LIST ? MATCH_COST : REPEAT_COST) * cpu_tuple_cost;

	for (int i = 0; i < spec->ntables; i++)
		if (spec->tables[i].fetched)
			cost += FETCH_COST * cpu_tuple_cost + FETCH_MISSES * random_page_cost;
	return cost;
}

/* The engine's cost over so many rows, before any match. Groups take a pass over all vertices. */
static Cost
trip_cost(const GxJoinPattern *pattern, double rows)
{
	const GxJoinSpec *spec = &pattern->spec;
	Cost pass = rows * INPUT_ROW_COST * cpu_tuple_cost;
	Cost groups = pass * (spec->ntables > 1 && spec->action == GX_GRAPH_COUNT_GROUPS);

	/* A plan with a lookup risks a cold engine just as much. */
	if (has_lookup(pattern))
		return gx_join_least_walk_cost(spec->ntables) + pass + groups;
	return gx_join_least_cost(rows, spec->counted) + groups;
}

/* The cost of getting the tables' rows to the engine. *nulls gets what even a walk must pay. */
static Cost
reading_cost(PlannerInfo *root, const GxJoinPattern *pattern, List *scans, Cost *nulls)
{
	int relations = 0;
	int scanned = 0;
	double rows = 0;
	Cost cost = 0;

	for (int i = 0; i < pattern->spec.ntables; i++)
	{
		const GxJoinTable *table = &pattern->spec.tables[i];
		ListCell *cell;

		rows += pattern->members[i].rel->tuples;
		if (table->relation < relations)
			continue;
		relations++;
		foreach(cell, pattern->members[i].leaves)
		{
			const GxJoinLeaf *leaf = lfirst(cell);
			Cost each = leaf->index->tuples * cpu_tuple_cost;
			const Path *scan = pattern->spec.tables[i].masked ? list_nth(scans, scanned++) : NULL;

			*nulls += each * NULL_END_COST * gx_join_null_share(root, leaf, table->null_ends);
			cost += each * (table->masked ? MASKED_ROW_COST
										  : UNSURE_ROW_COST * (1 - leaf->rel->allvisfrac));
			if (scan != NULL)
				cost += scan->total_cost + gx_join_least_scan_cost() +
						scan->rows * SELECTED_ROW_COST * cpu_tuple_cost;
		}
	}
	return cost + trip_cost(pattern, rows);
}

void
gx_join_cost(PlannerInfo *root, CustomPath *custom, const GxJoinPattern *pattern, double work,
			 double matches)
{
	Path *path = &custom->path;
	Cost nulls = 0;
	Cost reading = reading_cost(root, pattern, custom->custom_paths, &nulls);
	const GxJoinSpec *spec = &pattern->spec;
	double listed = matches * pattern->overcount;
	Cost joining = (work + listed) * PARTIAL_MATCH_COST * cpu_tuple_cost;
	QualCost checks;

	path->rows = matches;
	if (spec->counted)
		path->rows = spec->ncolumns == 0 ? 1 : ((Path *) linitial(path->parent->pathlist))->rows;
	path->startup_cost = nulls + Min(reading, walk_cost(pattern, listed));
	if (spec->action != GX_GRAPH_LIST)
	{
		if (spec->distinct)
			path->rows = estimate_num_groups(root, pattern->columns, matches, NULL, NULL);
		path->startup_cost += joining;
		path->total_cost = path->startup_cost + path->rows * match_cost(spec);
		return;
	}

	/* The planner knows nothing of clustering, and expects too few cycles for checks to drop. */
	if (pattern->overcount > 1)
		listed = Max(listed, sqrt(listed * work));
	cost_qual_eval(&checks, pattern->checks, root);
	path->startup_cost += checks.startup;
	path->total_cost =
		path->startup_cost + joining + listed * (match_cost(spec) + checks.per_tuple);
}
