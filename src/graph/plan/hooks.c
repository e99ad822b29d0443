/*
 * hooks.c
 *	  Planner hooks that offer a pattern in place of a join, or of a count over one.
 *
 * The planner builds each join from two smaller ones and the clauses between them. Noting one
 * such way for each join, in its otherwise unused fdw_private, is enough to list its tables and
 * clauses later, with no need to read equivalence classes or outer-join rules.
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

#define ANCHOR_ROWS 100

/* A way to build a join whose tables all have graph indexes. */
typedef struct Recipe
{
	const void *tag;
	RelOptInfo *outer;
	RelOptInfo *inner;
	GxJoinRole role; /* of inner, which is one table unless this is GX_ROLE_INNER */
	List *clauses;
	int ntables;
	bool cyclic;
	double input_rows;
	double work;		 /* the fewest rows in intermediate results, of all the ways seen */
	double offered_work; /* when a path was last offered; 0 if none was, -1 if none can be */
} Recipe;

bool gx_enable_join = true;

static set_join_pathlist_hook_type next_join_hook;
static create_upper_paths_hook_type next_upper_hook;

static Recipe *
recipe_of(const RelOptInfo *rel)
{
	Recipe *recipe = rel->fdw_private;

	if (rel->reloptkind != RELOPT_JOINREL || rel->fdwroutine != NULL || recipe == NULL)
		return NULL;
	return recipe->tag == &gx_enable_join ? recipe : NULL;
}

static bool
is_candidate(PlannerInfo *root, RelOptInfo *rel)
{
	return rel->reloptkind == RELOPT_BASEREL ? gx_join_rel_indexed(root, rel)
											 : recipe_of(rel) != NULL;
}

/* Adds a side's tables, rows and work to a recipe's. */
static void
add_side(Recipe *recipe, const RelOptInfo *side)
{
	const Recipe *below = recipe_of(side);

	recipe->ntables += below != NULL ? below->ntables : 1;
	recipe->input_rows += below != NULL ? below->input_rows : side->tuples;
	recipe->work += side->rows + (below != NULL ? below->work : 0);
}

/* Adds a relation's tables and clauses to a pattern. */
static void
collect(GxJoinPattern *pattern, RelOptInfo *rel)
{
	const Recipe *recipe = recipe_of(rel);
	GxJoinMember *last;
	ListCell *cell;

	if (recipe == NULL)
	{
		pattern->members[pattern->spec.ntables++].rel = rel;
		return;
	}
	collect(pattern, recipe->outer);
	collect(pattern, recipe->inner);
	last = &pattern->members[pattern->spec.ntables - 1];
	if (recipe->role != GX_ROLE_INNER)
		last->role = recipe->role;
	foreach(cell, recipe->clauses)
	{
		RestrictInfo *clause = lfirst(cell);
		bool inside = recipe->role != GX_ROLE_INNER &&
					  (bms_overlap(clause->clause_relids, recipe->inner->relids) ||
					   !RINFO_IS_PUSHED_DOWN(clause, rel->relids));

		if (inside)
			last->conditions = lappend(last->conditions, clause);
		else
			pattern->clauses = lappend(pattern->clauses, clause);
	}
}

/* Whether a clause above an outer join reads its NULL-extended side. */
static bool
reads_absent_rows(const GxJoinPattern *pattern, RelOptInfo *rel)
{
	const Recipe *recipe = recipe_of(rel);
	ListCell *cell;

	if (recipe == NULL)
		return false;
	foreach(cell, recipe->clauses)
		for (int i = 0; i < pattern->spec.ntables; i++)
		{
			const GxJoinMember *member = &pattern->members[i];
			RestrictInfo *clause = lfirst(cell);

			if ((member->role == GX_ROLE_NOT_EXISTS || member->role == GX_ROLE_OPTIONAL) &&
				bms_overlap(clause->clause_relids, member->rel->relids) &&
				(member->rel != recipe->inner || RINFO_IS_PUSHED_DOWN(clause, rel->relids)))
				return true;
		}
	return reads_absent_rows(pattern, recipe->outer) || reads_absent_rows(pattern, recipe->inner);
}

static GxJoinPattern *
pattern_of(PlannerInfo *root, RelOptInfo *join, List *outputs, GxJoinScans scans)
{
	GxJoinPattern *pattern = palloc0(sizeof(GxJoinPattern));

	pattern->scans = scans;
	collect(pattern, join);
	if (!reads_absent_rows(pattern, join) && gx_join_pattern_build(root, pattern, outputs))
		return pattern;
	pfree(pattern);
	return NULL;
}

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
anchor_of(PlannerInfo *root)
{
	int anchor = 0;

	for (int table = -1; (table = bms_next_member(root->all_baserels, table)) >= 0;)
	{
		RelOptInfo *rel = root->simple_rel_array[table];
		NodeTag scan = rel->cheapest_total_path->pathtype;

		if (!gx_join_rel_indexed(root, rel))
			return 0;
		if (anchor == 0 && rel->rows <= ANCHOR_ROWS && rel->baserestrictinfo != NIL &&
			(scan == T_IndexScan || scan == T_IndexOnlyScan || scan == T_BitmapHeapScan))
			anchor = table;
	}
	return anchor;
}

static bool
may_be_pinned(const RelOptInfo *rel)
{
	const Recipe *recipe = recipe_of(rel);

	return recipe != NULL ? may_be_pinned(recipe->outer) || may_be_pinned(recipe->inner)
						  : gx_join_may_be_pinned(rel);
}

/*
 * Whether some pattern for a join could cost less than a path does. A query with an anchor runs in
 * less time than it is planned, so it is spared walks, and patterns that leave the anchor out.
 */
static bool
may_beat(PlannerInfo *root, const RelOptInfo *join, Cost cost, bool counted)
{
	const Recipe *recipe = recipe_of(join);
	int anchor = anchor_of(root);

	if (cost > gx_join_least_cost(recipe->input_rows, counted))
		return anchor == 0 || bms_is_member(anchor, join->relids);
	return anchor == 0 && cost > gx_join_least_walk_cost(recipe->ntables) && may_be_pinned(join);
}

/* The most that such a pattern could afford to scan for. */
static GxJoinScans
affordable_scans(const Recipe *recipe, Cost cost, bool counted)
{
	return cost > gx_join_least_cost(recipe->input_rows, counted) + gx_join_least_scan_cost()
			   ? GX_SCAN_FOR_VALUES
			   : GX_SCAN_FOR_NOTHING;
}

static void
offer_listing(PlannerInfo *root, RelOptInfo *join, Recipe *recipe, GxJoinPattern *pattern)
{
	gx_join_offer_rows(root, join, pattern, recipe->work);
	recipe->offered_work = recipe->work;
	recipe->cyclic = pattern->spec.ntables >= pattern->spec.nvertices;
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
offer_rows(PlannerInfo *root, RelOptInfo *join, Recipe *recipe)
{
	GxJoinPattern *pattern;
	Cost best;

	if (recipe->offered_work < 0 ||
		(recipe->offered_work > 0 && recipe->work > recipe->offered_work / 2))
		return;
	best = best_cost(join, gx_join_rows_wanted(root, join));
	if (!may_beat(root, join, best, false))
		return;
	recipe->offered_work = -1;
	pattern = pattern_of(root, join, join->reltarget->exprs, affordable_scans(recipe, best, false));
	if (pattern != NULL && pattern->spec.nvalues > 0)
	{
		offer_listing(root, join, recipe, pattern);
		pattern = pattern_of(root, join, join->reltarget->exprs, GX_SCAN_FOR_FILTERS);
	}
	if (pattern != NULL && gx_join_is_bound(&pattern->spec) && has_inner_mask(pattern))
	{
		offer_listing(root, join, recipe, pattern);
		pattern = pattern_of(root, join, join->reltarget->exprs, GX_SCAN_FOR_NOTHING);
	}
	if (pattern != NULL)
		offer_listing(root, join, recipe, pattern);
}

/* Row locks, security barriers and expressions computed inside the join all need its real rows. */
bool
gx_join_is_allowed(const PlannerInfo *root)
{
	return gx_enable_join && root->rowMarks == NIL &&
		   (root->parse->commandType == CMD_SELECT || root->parse->commandType == CMD_INSERT) &&
		   root->qual_security_level == 0 && root->placeholder_list == NIL &&
		   !root->hasPseudoConstantQuals;
}

static void
plan_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
		  JoinPathExtraData *extra)
{
	Recipe way = {&gx_enable_join, outer, inner, GX_ROLE_INNER, extra->restrictlist};
	Recipe *recipe = recipe_of(join);

	if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
	if (type == JOIN_SEMI)
		way.role = GX_ROLE_EXISTS;
	else if (type == JOIN_ANTI)
		way.role = GX_ROLE_NOT_EXISTS;
	else if (type == JOIN_LEFT)
		way.role = GX_ROLE_OPTIONAL;
	if (way.role == GX_ROLE_INNER ? type != JOIN_INNER : inner->reloptkind != RELOPT_BASEREL)
		return;
	if (!is_candidate(root, outer) || !is_candidate(root, inner) || !gx_join_is_allowed(root) ||
		join->reloptkind != RELOPT_JOINREL || !bms_is_empty(join->lateral_relids) ||
		!bms_is_empty(outer->lateral_relids) || !bms_is_empty(inner->lateral_relids) ||
		(recipe == NULL && join->fdw_private != NULL))
		return;
	add_side(&way, outer);
	add_side(&way, inner);
	if (way.ntables > GX_JOIN_MAX_TABLES)
		return;
	if (recipe == NULL)
		recipe = join->fdw_private = memcpy(palloc(sizeof(Recipe)), &way, sizeof(Recipe));
	recipe->work = Min(recipe->work, way.work);
	offer_rows(root, join, recipe);
}

bool
gx_join_is_candidate(PlannerInfo *root, RelOptInfo *rel)
{
	return is_candidate(root, rel) && gx_join_is_allowed(root);
}

bool
gx_join_is_best_as_cycle(const RelOptInfo *join)
{
	const Recipe *recipe = recipe_of(join);

	return recipe != NULL && recipe->cyclic && IsA(join->cheapest_total_path, CustomPath);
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
	const Recipe *recipe = recipe_of(join);
	List *keys;
	Node *count;
	GxJoinPattern *pattern;

	if (recipe == NULL || IS_DUMMY_REL(join) || grouped->pathlist == NIL ||
		!may_beat(root, join, best_cost(grouped, 0), true))
		return;
	count = gx_lone_count(root, grouped, having, &keys);
	if (count == NULL)
		return;
	pattern = pattern_of(root, join, keys, affordable_scans(recipe, best_cost(grouped, 0), true));
	if (pattern == NULL || pattern->checks != NIL ||
		(keys != NIL && !groups_by_key(pattern, query)))
		return;
	pattern->spec.action = keys != NIL ? GX_GRAPH_COUNT_GROUPS : GX_GRAPH_COUNT;
	pattern->spec.counted = true;
	pattern->quals = (List *) having;
	add_path(
		grouped,
		&gx_join_path(root, grouped, pattern, list_make1(count), recipe->work, join->rows)->path);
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
							 &gx_enable_join, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	RegisterCustomScanMethods(&gx_join_scan_methods);
	gx_join_search_init();
	gx_join_lookup_init();
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = plan_join;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
