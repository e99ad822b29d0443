/*
 * rival.c
 *	  PostgreSQL's own plan for a join, which the engine must beat.
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "graph/plan/path.h"
#include "graph/plan/rival.h"

#define MANY_ROWS 10000

/* Microseconds: for a unit of cost, and for any rival. */
#define UNIT_TIME 0.5
#define LEAST_PATIENCE 100.0

/*
 * Plans up to this cost and these rows often take next to no time, since their probes find little.
 * Scans that cost more for a row could not be stopped soon enough.
 */
#define LEADING_COST 50000
#define LEADING_ROWS 100000
#define LEADING_STEP 200

/* The tables that a path reads once, and the fewest and the most rows that one of them gives. */
typedef struct Scans
{
	Relids tables;
	double fewest;
	double most;
	Cost step;	/* the most that one of them costs for a row */
	bool walks; /* another table is probed through its graph index, for want of a B-tree */
} Scans;

static void
add_scans(Scans *scans, const Path *path)
{
	if (IS_SIMPLE_REL(path->parent))
	{
		if (path->param_info != NULL)
		{
			scans->walks |= gx_join_is_pattern_path(path);
			return;
		}
		scans->tables = bms_add_members(scans->tables, path->parent->relids);
		scans->fewest = Min(scans->fewest, path->parent->rows);
		scans->most = Max(scans->most, path->parent->rows);
		scans->step = Max(scans->step, path->startup_cost + path->total_cost / Max(path->rows, 1));
	}
	else if (IsA(path, NestPath) || IsA(path, HashPath) || IsA(path, MergePath))
	{
		add_scans(scans, ((const JoinPath *) path)->outerjoinpath);
		add_scans(scans, ((const JoinPath *) path)->innerjoinpath);
	}
	else if (IsA(path, GatherPath))
		add_scans(scans, ((const GatherPath *) path)->subpath);
	else if (IsA(path, MaterialPath))
		add_scans(scans, ((const MaterialPath *) path)->subpath);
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
	double whole = Max(Max(cost, path->total_cost) * UNIT_TIME, LEAST_PATIENCE);
	GxRival rival = {cost, NULL, {LEAST_PATIENCE, whole}};
	Scans scans = {NULL, MANY_ROWS, 0};
	Cost passes = 0;

	/* A plan that is ruled out is no option. */
	if (cost >= disable_cost)
		return (GxRival){cost, path->parent->relids, {whole, whole}};
	add_scans(&scans, path);
	if (cost >= path->total_cost / 2)
	{
		/* A few rows may lead nowhere, and a join with an empty side skips its other one. */
		if (scans.tables != NULL && scans.fewest >= MANY_ROWS)
			rival.patience.first = Max(cost * UNIT_TIME, LEAST_PATIENCE);
		rival.scanned = scans.tables;
	}
	else if (scans.most >= MANY_ROWS && count_rereads(path, &passes) > 1)
	{
		rival.cost += passes;
		rival.gambles = true;
	}

	/* A few dozen walks take as long as a trip, and they cannot meet in the middle. */
	rival.patience.leads = rival.patience.first == LEAST_PATIENCE && rival.cost < LEADING_COST &&
						   path->rows * cost < LEADING_ROWS * path->total_cost &&
						   scans.step < LEADING_STEP && !scans.walks;
	return rival;
}

Cost
gx_rival_scan_cost(const GxRival *rival, const RelOptInfo *table, const Path *scan)
{
	return scan->total_cost *
		   (bms_is_subset(table->relids, rival->scanned) ? 1 : GX_PROBE_DISCOUNT);
}
