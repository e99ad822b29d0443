/*
 * rival.c
 *	  PostgreSQL's own plan for a join, which the engine must beat.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "graph/plan/rival.h"

/* Microseconds for a unit of cost. From so many rows on, skew evens out. */
#define MANY_ROWS 10000
#define STEADY_UNIT_TIME 0.5
#define SKEWED_UNIT_TIME 0.002
#define LEAST_PATIENCE 100.0

static void
add_scans(GxRival *rival, const Path *path)
{
	if (IS_SIMPLE_REL(path->parent))
	{
		if (path->param_info != NULL)
			return;
		rival->scanned = bms_add_members(rival->scanned, path->parent->relids);
		rival->rows = Max(rival->rows, path->parent->rows);
	}
	else if (IsA(path, NestPath) || IsA(path, HashPath) || IsA(path, MergePath))
	{
		add_scans(rival, ((const JoinPath *) path)->outerjoinpath);
		add_scans(rival, ((const JoinPath *) path)->innerjoinpath);
	}
	else if (IsA(path, GatherPath))
		add_scans(rival, ((const GatherPath *) path)->subpath);
	else if (IsA(path, MaterialPath))
		add_scans(rival, ((const MaterialPath *) path)->subpath);
}

/* Counts the nested loops that read all of their inner side for each row, and adds up a pass of
 * each. */
static int
count_rereads(const Path *path, Cost *passes)
{
	const JoinPath *join = (const JoinPath *) path;

	if (IsA(path, MaterialPath))
		return count_rereads(((const MaterialPath *) path)->subpath, passes);
	if (!IsA(path, NestPath))
		return 0;
	if (join->innerjoinpath->param_info != NULL)
		return count_rereads(join->outerjoinpath, passes);
	*passes += join->innerjoinpath->total_cost;
	return 1 + count_rereads(join->outerjoinpath, passes) +
		   count_rereads(join->innerjoinpath, passes);
}

GxRival
gx_rival_of(const Path *path, Cost cost)
{
	GxRival rival = {cost};
	Cost passes = 0;

	add_scans(&rival, path);

	/* A plan that stops early reads only a part of its tables, and one that is ruled out is no
	 * option. */
	if (cost >= disable_cost)
		return (GxRival){cost, path->parent->relids, MANY_ROWS};
	if (cost >= path->total_cost / 2)
		return rival;
	if (rival.rows >= MANY_ROWS && count_rereads(path, &passes) > 1)
		return (GxRival){cost + passes, NULL, rival.rows, path->total_cost, .gambles = true};
	return (GxRival){cost, NULL, rival.rows * cost / path->total_cost,
					 rival.rows >= MANY_ROWS ? path->total_cost : 0};
}

Cost
gx_rival_scan_cost(const GxRival *rival, const RelOptInfo *table, const Path *scan)
{
	return scan->total_cost *
		   (bms_is_subset(table->relids, rival->scanned) ? 1 : GX_PROBE_DISCOUNT);
}

double
gx_rival_patience(const GxRival *rival, bool cyclic)
{
	if ((cyclic || rival->gambles) && rival->unlucky > 0)
		return rival->unlucky * STEADY_UNIT_TIME;
	return Max(rival->cost * (rival->rows >= MANY_ROWS ? STEADY_UNIT_TIME : SKEWED_UNIT_TIME),
			   LEAST_PATIENCE);
}
