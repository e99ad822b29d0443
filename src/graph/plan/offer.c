/*
 * offer.c
 *	  Offers the engine for a join once PostgreSQL has planned it, and then for its grouping step.
 *
 * The engine takes the core: the largest part of the join whose tables have graph indexes, or are
 * cheap to scan first. PostgreSQL joins any others to that. The result must beat the path that
 * PostgreSQL would have used, which a row join keeps as the other side of a switch.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/joininfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "graph/plan/path.h"
#include "graph/rowjoin/builder.h"
#include "graph/rowjoin/path.h"
#include "graph/rowjoin/switch.h"

/* A table without an index joins the core if its scan costs at most this share of the whole. */
#define GIVEN_SHARE 0.2

#define TOO_CHEAP "its own plan costs less than a trip to the engine"

/* The share of a relation's rows that the query will probably read, if they come in its order. */
static double
wanted_share(const PlannerInfo *root, const RelOptInfo *rel, double rows)
{
	const Query *query = root->parse;
	bool grouped = query->hasAggs || query->groupClause != NIL || root->hasHavingQual;

	if (root->tuple_fraction <= 0 || query->hasWindowFuncs || query->distinctClause != NIL ||
		(!IS_UPPER_REL(rel) && (grouped || !bms_is_subset(root->all_baserels, rel->relids))))
		return 1;
	return Min(root->tuple_fraction >= 1 ? root->tuple_fraction / rows : root->tuple_fraction, 1);
}

/* How many of the query's sort keys a path's order has. */
static int
presorted_keys(const PlannerInfo *root, const Path *path)
{
	int count;

	pathkeys_count_contained_in(root->sort_pathkeys, path->pathkeys, &count);
	return count;
}

/* What the query would pay for a path. */
static Cost
used_cost(const PlannerInfo *root, const Path *path)
{
	double share = root->sort_pathkeys == NIL || presorted_keys(root, path) > 0
					   ? wanted_share(root, path->parent, path->rows)
					   : 1;

	return path->startup_cost + share * (path->total_cost - path->startup_cost) +
		   (gx_path_is_disabled(path) ? disable_cost : 0);
}

static Path *
likely_path(const PlannerInfo *root, const RelOptInfo *rel)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
		if (((Path *) lfirst(cell))->param_info == NULL &&
			(best == NULL || used_cost(root, lfirst(cell)) < used_cost(root, best)))
			best = lfirst(cell);
	return best;
}

static Path *
cheaper(const PlannerInfo *root, Path *one, Path *other)
{
	return one == NULL || (other != NULL && used_cost(root, other) < used_cost(root, one)) ? other
																						   : one;
}

/* If PostgreSQL's plan would stop early in its order, both sides of the switch must have that. */
static Path *
switch_between(PlannerInfo *root, RelOptInfo *rel, Path *joining, Path *rival)
{
	int keys = wanted_share(root, rel, rival->rows) < 1 ? presorted_keys(root, rival) : 0;
	Path *path;

	if (keys > 0)
		joining = (Path *) create_sort_path(
			root, rel, joining, list_truncate(list_copy(root->sort_pathkeys), keys), -1);
	path = gx_switch_path(root, rel, joining, rival, keys > 0 ? joining->pathkeys : NIL);

	/* add_path would free it. */
	rel->pathlist = list_delete_ptr(rel->pathlist, rival);
	return path;
}

/* The largest join of some tables that has a tree, or NULL. */
static RelOptInfo *
largest_join(PlannerInfo *root, Relids tables, Relids graphs)
{
	RelOptInfo *best = NULL;
	int most = 0;
	ListCell *cell;

	foreach(cell, root->join_rel_list)
	{
		RelOptInfo *join = lfirst(cell);
		const GxJoinTree *tree = gx_join_tree(join);
		int size;

		if (tree == NULL || IS_DUMMY_REL(join) || !bms_overlap(join->relids, graphs) ||
			!bms_is_subset(bms_intersect(join->relids, root->all_baserels), tables))
			continue;
		size = bms_num_members(bms_intersect(join->relids, graphs)) * GX_JOIN_MAX_TABLES +
			   tree->ntables;
		best = size > most ? join : best;
		most = Max(size, most);
	}
	return best;
}

/* Joins one more relation to a join, a related one if that is legal. Returns NULL if none is. */
static RelOptInfo *
join_next(PlannerInfo *root, RelOptInfo *join, const RelOptInfo *top, List *rels)
{
	ListCell *cell;

	for (int related = 1; related >= 0; related--)
		foreach(cell, rels)
		{
			RelOptInfo *rel = lfirst(cell);
			RelOptInfo *next;

			if (bms_overlap(rel->relids, join->relids) ||
				!bms_is_subset(rel->relids, top->relids) ||
				have_relevant_joinclause(root, join, rel) != related)
				continue;
			if ((next = make_join_rel(root, join, rel)) != NULL)
				return next;
		}
	return NULL;
}

/*
 * The best path for the whole join that has a given one for its core, or NULL. The joins on the way
 * get empty lists, so that add_path cannot free what PostgreSQL's own paths are made of.
 */
static Path *
complete(PlannerInfo *root, RelOptInfo *top, List *rels, RelOptInfo *core, Path *path)
{
	int known = list_length(root->join_rel_list);
	RelOptInfo *join = core;
	List *joins = NIL;
	List *saved = NIL;
	ListCell *cell;
	ListCell *copy;

	if (core == top || path == NULL)
		return path;
	foreach(cell, root->join_rel_list)
	{
		RelOptInfo *rel = lfirst(cell);

		if (!bms_is_subset(core->relids, rel->relids))
			continue;
		if (IS_DUMMY_REL(rel) || IS_PARTITIONED_REL(rel) || gx_join_has_grouped_twin(rel))
			return NULL;
		joins = lappend(joins, rel);
	}
	rels = list_concat_copy(rels, root->join_rel_list);
	foreach(cell, joins)
	{
		RelOptInfo *rel = lfirst(cell);

		saved = lappend(saved, list_make2(rel->pathlist, rel->partial_pathlist));
		rel->pathlist = rel == core ? list_make1(path) : NIL;
		rel->partial_pathlist = NIL;
	}
	for (; join != NULL && join != top && join->pathlist != NIL;
		 join = join_next(root, join, top, rels))
		set_cheapest(join);
	path = join == top ? likely_path(root, top) : NULL;
	gx_forget_joins(root, known);
	forboth(cell, joins, copy, saved)
	{
		RelOptInfo *rel = lfirst(cell);

		rel->pathlist = linitial(lfirst(copy));
		rel->partial_pathlist = lsecond(lfirst(copy));
		set_cheapest(rel);
	}
	return path;
}

/* EXPLAIN names an anonymous record's fields from the plan that makes it, which a switch hides. */
static bool
gives_record(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->reltarget->exprs)
		if (IsA(lfirst(cell), Var) && ((Var *) lfirst(cell))->varattno != InvalidAttrNumber &&
			exprType(lfirst(cell)) == RECORDOID)
			return true;
	return false;
}

/* Whether both sides of a switch may have a scan of each relation outside the core. */
static bool
may_switch(PlannerInfo *root, const RelOptInfo *top, const RelOptInfo *core)
{
	Relids outside = bms_intersect(bms_difference(top->relids, core->relids), root->all_baserels);

	for (int table = -1; (table = bms_next_member(outside, table)) >= 0;)
	{
		if (!gx_may_plan_twice(root, root->simple_rel_array[table]))
			return gx_join_decline("another relation of the join cannot be planned twice");
		if (gives_record(root->simple_rel_array[table]))
			return gx_join_decline("another relation of the join has a column of type record");
	}
	return true;
}

/* The tables of a join that have graph indexes, and those that may be scanned for the engine. */
static Relids
sort_tables(PlannerInfo *root, const RelOptInfo *top, const GxRival *rival, Relids *given)
{
	Relids tables = bms_intersect(top->relids, root->all_baserels);
	Relids graphs = NULL;

	for (int table = -1; (table = bms_next_member(tables, table)) >= 0;)
	{
		RelOptInfo *rel = root->simple_rel_array[table];

		if (gx_join_reads_graph(root, rel))
			graphs = bms_add_member(graphs, table);
		else if (gx_rival_scan_cost(rival, rel, rel->cheapest_total_path) <=
					 GIVEN_SHARE * rival->cost &&
				 gx_may_plan_twice(root, rel))
			*given = bms_add_member(*given, table);
	}
	return graphs;
}

static Path *
row_join(PlannerInfo *root, RelOptInfo *top, List *rels, RelOptInfo *core, const GxRival *rival)
{
	if (core == NULL || (rival->cost <= gx_row_least_cost() && !gx_join_decline(TOO_CHEAP)) ||
		!may_switch(root, top, core))
		return NULL;
	return complete(root, top, rels, core, gx_row_listing_path(root, core, rival));
}

static bool
wins(const PlannerInfo *root, const Path *path, Cost rival)
{
	if (path == NULL)
		return false;
	return used_cost(root, path) < rival ||
		   gx_join_decline("it would cost %.0f, and PostgreSQL's plan costs %.0f",
						   used_cost(root, path), rival);
}

/*
 * A pattern has no switch, and may have to build and screen its whole tables. So it needs a wide
 * margin over a plan that only probes some of them, unless it is a walk.
 */
static Path *
if_safe(const PlannerInfo *root, Path *pattern, const RelOptInfo *core, const GxRival *rival)
{
	bool safe = pattern == NULL ||
				bms_is_subset(bms_intersect(core->relids, root->all_baserels), rival->scanned) ||
				gx_join_has_lookup(core) ||
				used_cost(root, pattern) * GX_PROBE_DISCOUNT < rival->cost;

	return safe ? pattern : NULL;
}

void
gx_join_offer(PlannerInfo *root, RelOptInfo *top, List *rels)
{
	GxJoinTree *tree = gx_join_tree(top);
	Path *rival = IS_DUMMY_REL(top) ? NULL : likely_path(root, top);
	Path *rows = NULL;
	Relids given = NULL;
	Relids graphs;
	RelOptInfo *core;
	RelOptInfo *wider;
	GxJoinPattern *pattern;
	Path *path;
	GxRival own;

	if (rival == NULL ||
		gx_rival_of(rival, used_cost(root, rival)).cost <= gx_join_least_walk_cost(2) ||
		!bms_is_empty(top->lateral_relids))
	{
		gx_join_decline(TOO_CHEAP);
		return;
	}
	if (top->partial_pathlist != NIL && bms_is_subset(root->all_baserels, top->relids))
		generate_useful_gather_paths(root, top, false);
	rival = likely_path(root, top);
	own = gx_rival_of(rival, used_cost(root, rival));
	if (own.gambles && gx_trace_join)
		ereport(NOTICE,
				errmsg("gpu_index does not count on PostgreSQL's nested scans to stop early"));
	if (tree != NULL)
		tree->rival = own;
	graphs = sort_tables(root, top, &own, &given);
	core = largest_join(root, graphs, graphs);
	wider = given != NULL ? largest_join(root, bms_union(graphs, given), graphs) : core;
	if (wider == NULL)
		gx_join_decline("no two of its tables have gpu_graph indexes or are cheap to scan");
	pattern =
		core != NULL ? gx_join_tree_pattern(root, core, core->reltarget->exprs, own.cost) : NULL;
	if (wider != core)
		rows = row_join(root, top, rels, wider, &own);
	if (rows == NULL && !gx_join_is_plain(root, pattern))
		rows = row_join(root, top, rels, core, &own);

	/* A check in a pattern would meet every match of the ids, with nothing to bound that. */
	if (pattern != NULL && pattern->checks != NIL &&
		(rows != NULL || gx_join_is_bound(&pattern->spec)))
		pattern = NULL;
	path = pattern != NULL
			   ? complete(root, top, rels, core,
						  gx_join_rows_path(root, core, pattern, gx_join_tree(core)->work))
			   : NULL;
	if (core != top || !gx_join_is_plain(root, pattern))
		path = if_safe(root, path, core, &own);
	path = cheaper(root, path, rows);
	if (wins(root, path, own.cost))
	{
		if (own.gambles)
			top->pathlist = NIL;
		add_path(top, path == rows ? switch_between(root, top, path, rival) : path);
		if (tree != NULL && path == rows)
			tree->taken = GX_TAKEN_BY_ROWS;
		else if (tree != NULL)
		{
			tree->taken =
				pattern->spec.action == GX_GRAPH_LIST ? GX_TAKEN_BY_PATTERN : GX_TAKEN_BY_COUNTS;
			tree->cyclic = pattern->spec.ntables >= pattern->spec.nvertices;
		}
	}
	set_cheapest(top);
}

/*
 * If a row join gives the rows already, its groups get the benefit of the doubt: an estimate of
 * next to no rows, as cycles get, would hide what listing them costs.
 */
void
gx_join_offer_groups(PlannerInfo *root, RelOptInfo *join, RelOptInfo *grouped,
					 GroupPathExtraData *extra)
{
	const GxJoinTree *tree = gx_join_tree(join);
	Path *rival = tree != NULL && tree->rival.cost > 0 && !IS_DUMMY_REL(join)
					  ? likely_path(root, grouped)
					  : NULL;
	Path *rows = NULL;
	Path *path;
	bool plain;

	if (rival == NULL)
		return;
	path = gx_join_count_path(root, join, grouped, extra->havingQual, &plain);
	if (!plain && tree->taken != GX_TAKEN_BY_COUNTS && tree->rival.cost > gx_row_least_cost() &&
		!contain_volatile_functions((Node *) grouped->reltarget->exprs))
		rows = gx_row_groups_path(root, join, &tree->rival, grouped, extra);
	path = cheaper(root, plain ? path : if_safe(root, path, join, &tree->rival), rows);
	if (!wins(root, path, used_cost(root, rival) * (tree->taken == GX_TAKEN_BY_ROWS ? 2 : 1)))
		return;
	if (path == rows)
	{
		gx_switch_bypass(rival);
		path = switch_between(root, grouped, path, rival);
	}
	grouped->pathlist = list_make1(path);
}
