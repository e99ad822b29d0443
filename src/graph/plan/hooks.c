/*
 * hooks.c
 *	  Planner hooks that offer a pattern in place of a join, or of a count over one.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "init.h"
#include "scan/counting.h"
#include "graph/plan/path.h"
#include "graph/plan/tree.h"

/* A table of which a B-tree picks at most this many rows is where a join should start. */
#define DRIVING_ROWS 100

static bool enable_join = true;

static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

/* The cost of the best path that rel has so far, for so many rows or for all. */
static Cost
best_cost(const RelOptInfo *rel, double wanted)
{
	Cost best = INFINITY;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);
		double share = wanted > 0 ? Min(wanted / path->rows, 1) : 1;

		if (path->param_info == NULL && !gx_path_is_disabled(path))
			best = Min(best, path->startup_cost + share * (path->total_cost - path->startup_cost));
	}
	return best;
}

/* The table from which a B-tree picks a few rows to start with, if all tables are candidates. */
static int
driving_table(PlannerInfo *root)
{
	int driving = 0;

	for (int table = -1; (table = bms_next_member(root->all_baserels, table)) >= 0;)
	{
		RelOptInfo *rel = root->simple_rel_array[table];
		NodeTag scan;

		if (!gx_join_rel_indexed(root, rel))
			return 0;
		scan = rel->cheapest_total_path->pathtype;
		if (driving == 0 && rel->rows <= DRIVING_ROWS && rel->baserestrictinfo != NIL &&
			(scan == T_IndexScan || scan == T_IndexOnlyScan || scan == T_BitmapHeapScan))
			driving = table;
	}
	return driving;
}

static bool
may_be_pinned(const RelOptInfo *rel)
{
	const GxJoinTree *tree = gx_join_tree(rel);

	return tree != NULL ? may_be_pinned(tree->outer) || may_be_pinned(tree->inner)
						: gx_join_may_be_pinned(rel);
}

/*
 * Whether some pattern for a join could cost less than a path does. A query with a driving table
 * runs in less time than it is planned, so it is spared walks, and patterns that leave that table
 * out.
 */
static bool
may_beat(PlannerInfo *root, const RelOptInfo *join, Cost cost, bool counted)
{
	const GxJoinTree *tree = gx_join_tree(join);
	int driving = driving_table(root);

	if (cost > gx_join_least_cost(tree->input_rows, counted))
		return driving == 0 || bms_is_member(driving, join->relids);
	return driving == 0 && cost > gx_join_least_walk_cost(tree->ntables) && may_be_pinned(join);
}

/* The most that such a pattern could afford to scan for. */
static GxJoinScans
affordable_scans(const GxJoinTree *tree, Cost cost, bool counted)
{
	return cost > gx_join_least_cost(tree->input_rows, counted) + gx_join_least_scan_cost()
			   ? GX_SCAN_FOR_VALUES
			   : GX_SCAN_FOR_NOTHING;
}

static void
offer_listing(PlannerInfo *root, RelOptInfo *join, GxJoinTree *tree, GxJoinPattern *pattern)
{
	gx_join_offer_rows(root, join, pattern, tree->work);
	tree->offered_work = tree->work;
	tree->cyclic = pattern->spec.ntables >= pattern->spec.nvertices;
}

static bool
has_inner_mask(const GxJoinPattern *pattern)
{
	for (int i = 0; i < pattern->spec.ntables; i++)
		if (pattern->spec.tables[i].masked && pattern->members[i].role == GX_ROLE_INNER)
			return true;
	return false;
}

/*
 * Offers the join's rows, again whenever a much better order shows that they cost less. Comparing
 * values in the engine costs a pass over the tables, so checking them instead is offered too. The
 * same goes for filters, if a bind makes the matches few.
 */
static void
offer_rows(PlannerInfo *root, RelOptInfo *join, GxJoinTree *tree)
{
	GxJoinPattern *pattern;
	Cost best;

	if (tree->offered_work < 0 || (tree->offered_work > 0 && tree->work > tree->offered_work / 2))
		return;
	best = best_cost(join, gx_join_rows_wanted(root, join));
	if (!may_beat(root, join, best, false))
		return;
	tree->offered_work = -1; /* stands unless some pattern below is offered */
	pattern = gx_join_tree_pattern(root, join, join->reltarget->exprs,
								   affordable_scans(tree, best, false));
	if (pattern != NULL && pattern->spec.nvalues > 0)
	{
		offer_listing(root, join, tree, pattern);
		pattern = gx_join_tree_pattern(root, join, join->reltarget->exprs, GX_SCAN_FOR_FILTERS);
	}
	if (pattern != NULL && gx_join_is_bound(&pattern->spec) && has_inner_mask(pattern))
	{
		offer_listing(root, join, tree, pattern);
		pattern = gx_join_tree_pattern(root, join, join->reltarget->exprs, GX_SCAN_FOR_NOTHING);
	}
	if (pattern != NULL)
		offer_listing(root, join, tree, pattern);
}

/* Row locks, security barriers and expressions computed inside the join all need its real rows. */
bool
gx_join_is_allowed(const PlannerInfo *root)
{
	return enable_join && root->rowMarks == NIL &&
		   (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT) &&
		   root->qual_security_level == 0 && root->placeholder_list == NIL &&
		   !root->hasPseudoConstantQuals;
}

/* The role of a join's inner side. Returns false for the kinds of join that no pattern has. */
static bool
role_in(JoinType type, const RelOptInfo *inner, GxJoinRole *role)
{
	if (type == JOIN_SEMI)
		*role = GX_ROLE_EXISTS;
	else if (type == JOIN_ANTI)
		*role = GX_ROLE_NOT_EXISTS;
	else if (type == JOIN_LEFT)
		*role = GX_ROLE_OPTIONAL;
	else
	{
		*role = GX_ROLE_INNER;
		return type == JOIN_INNER;
	}
	return inner->reloptkind == RELOPT_BASEREL;
}

static void
plan_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
		  JoinPathExtraData *extra)
{
	GxJoinRole role;
	GxJoinTree *tree;

	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
	if (!role_in(type, inner, &role) || !gx_join_is_candidate(root, outer) ||
		!gx_join_is_candidate(root, inner) || !gx_join_is_allowed(root) ||
		gx_join_is_prescribed(root, extra) || join->reloptkind != RELOPT_JOINREL ||
		!bms_is_empty(join->lateral_relids) || !bms_is_empty(outer->lateral_relids) ||
		!bms_is_empty(inner->lateral_relids))
		return;
	tree = gx_join_tree_add(join, outer, inner, role, extra->restrictlist);
	if (tree != NULL)
		offer_rows(root, join, tree);
}

/* Whether grouping by an expression is grouping by an id's key. */
static bool
groups_by_key(const GxJoinPattern *pattern, const Query *query)
{
	const SortGroupClause *group = linitial(query->groupClause);
	Oid collation = exprCollation(linitial(pattern->columns));
	Oid type = pattern->spec.columns[0].type;

	return OidIsValid(type) && group->eqop == lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr &&
		   (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

/* Offers count(*) over a join, in all or for each value of one id column. */
static void
offer_count(PlannerInfo *root, RelOptInfo *join, RelOptInfo *grouped, Node *having)
{
	const Query *query = root->parse;
	const GxJoinTree *tree = gx_join_tree(join);
	List *keys;
	Node *count;
	GxJoinPattern *pattern;

	if (tree == NULL || IS_DUMMY_REL(join) || grouped->pathlist == NIL ||
		!may_beat(root, join, best_cost(grouped, 0), true))
		return;
	count = gx_lone_count(root, grouped, having, &keys);
	if (count == NULL)
		return;
	pattern =
		gx_join_tree_pattern(root, join, keys, affordable_scans(tree, best_cost(grouped, 0), true));
	if (pattern == NULL || pattern->checks != NIL ||
		(keys != NIL && !groups_by_key(pattern, query)))
		return;
	pattern->spec.action = keys != NIL ? GX_GRAPH_COUNT_GROUPS : GX_GRAPH_COUNT;
	pattern->spec.counted = true;
	pattern->quals = (List *) having;
	add_path(
		grouped,
		&gx_join_path(root, grouped, pattern, list_make1(count), tree->work, join->rows)->path);
}

static void
plan_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG)
		offer_count(root, input, output, ((GroupPathExtraData *) extra)->havingQual);
}

void
gx_plan_join_init(void)
{
	DefineCustomBoolVariable("gpu_index.enable_join",
							 "Lets the planner run joins over gpu_graph indexes as patterns.", NULL,
							 &enable_join, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	RegisterCustomScanMethods(&gx_join_scan_methods);
	gx_join_search_init();
	gx_join_lookup_init();
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = plan_join;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
