/*
 * hooks.c
 *	  The planner's hooks for gpu indexes.
 *
 * They need no preloading, because the planner loads this library when it opens the index.
 */
#include "postgres.h"

#include <float.h>

#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "init.h"
#include "inverted/exec/batch.h"
#include "inverted/plan/citus.h"
#include "inverted/plan/hooks.h"
#include "inverted/plan/path.h"
#include "inverted/plan/semijoin.h"
#include "inverted/plan/shard.h"
#include "inverted/plan/total.h"
#include "store/citus/catalog.h"

static GxTableHook next_table_hook;
static set_rel_pathlist_hook_type next_scan_hook;
static create_upper_paths_hook_type next_upper_hook;

/* Rewrites a query, and those in its FROM and WITH, into forms that the custom scans can serve. */
static void
rewrite_levels(Query *query, ParamListInfo parameters)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_SUBQUERY)
			rewrite_levels(lfirst_node(RangeTblEntry, cell)->subquery, parameters);
	foreach(cell, query->cteList)
		rewrite_levels((Query *) lfirst_node(CommonTableExpr, cell)->ctequery, parameters);

	/* Citus would run a new subquery apart. Each shard's planner does this for itself. */
	foreach(cell, query->hasSubLinks || query->hasWindowFuncs || list_length(query->rtable) > 1
					  ? query->rtable
					  : NIL)
		if (gx_sharding_of(lfirst_node(RangeTblEntry, cell)->relid) != GX_UNSHARDED)
			return;
	gx_reduce_by_semijoins(query, parameters);
	gx_split_total(query);
	gx_count_beside_extremes(query);
}

void
gx_text_before_planning(Query *statement, ParamListInfo parameters)
{
	gx_bind_statement(statement, parameters);
	rewrite_levels(statement, parameters);
}

void
gx_text_after_planning(PlannedStmt *plan, const GxBinding *binding)
{
	plan->relationOids = list_concat(plan->relationOids, binding->dependencies);
	if (binding->single_use)
		gx_plan_for_single_use(plan);

	/* A generic plan that cannot run must lose to the custom ones. Nothing else can tell it so. */
	if (binding->needs_values)
		plan->planTree->total_cost = DBL_MAX;
}

/* Runs before the table's restrictions are estimated, or copied to it from its parent. */
static void
note_table(GX_TABLE_HOOK_PARAMETERS)
{
	if (next_table_hook != NULL)
		next_table_hook(GX_TABLE_HOOK_ARGUMENTS);
	gx_bind_level(root);
}

/*
 * PostgreSQL reads min or max as the first row of an ordered path, in a copy of the query. Some
 * versions leave WITH TIES in that copy, and then fail on a tie. Only while it plans that copy has
 * the parent its aggregates but not yet its relations.
 */
static void
mend_extreme(PlannerInfo *root)
{
	const PlannerInfo *parent = root->parent_root;

	if (parent != NULL && parent->agginfos != NIL && parent->simple_rel_array == NULL)
		root->parse->limitOption = LIMIT_OPTION_COUNT;
}

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *entry)
{
	ListCell *cell;

	if (next_scan_hook != NULL)
		next_scan_hook(root, rel, number, entry);
	mend_extreme(root);
	if (entry->rtekind != RTE_RELATION)
		gx_bind_level(root);
	if (entry->rtekind == RTE_SUBQUERY)
		gx_add_best_groups_path(root, rel);
	if (entry->rtekind == RTE_FUNCTION)
	{
		gx_supply_arguments(rel, entry);
		gx_add_batch_path(root, rel, entry);
	}
	foreach(cell, rel->indexlist)
	{
		GxTextSearch *search = gx_text_search(root, lfirst(cell), NULL);

		if (search == NULL || IS_DUMMY_REL(rel))
			continue;
		search->order = gx_text_order(search);
		gx_add_rows_path(search);
		gx_add_ranked_path(search);
		gx_add_sorted_path(search);
		gx_add_inner_paths(root, search->index);
	}
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);

	/* A query without FROM comes to no other hook. */
	gx_bind_level(root);
	if (input == NULL)
		return;
	if (IS_JOIN_REL(input))
		gx_pass_scores_through_joins(
			root, input, stage == UPPERREL_GROUP_AGG && root->parse->groupingSets == NIL);
	if (stage == UPPERREL_DISTINCT)
		gx_add_distinct_path(root, input, output);
	if (stage != UPPERREL_GROUP_AGG)
		return;
	if (IS_SIMPLE_REL(input))
		gx_pass_scores_to_aggregates(root, output);
	gx_add_count_path(root, input, output, extra);
}

void
gx_plan_text_init(void)
{
	for (int shape = 0; shape < GX_SHAPES; shape++)
		RegisterCustomScanMethods(&gx_text_scan_methods[shape]);
	RegisterCustomScanMethods(&gx_batch_scan_methods);
	next_table_hook = GX_TABLE_HOOK;
	GX_TABLE_HOOK = note_table;
	next_scan_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_scan_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
	gx_saved_init();
}
