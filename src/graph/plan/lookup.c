/*
 * lookup.c
 *	  Offers a pattern of one edge in place of a sequential scan for some vertices' edges.
 *
 * The vertices are constants, parameters, or the outer rows of a nested loop.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "graph/method.h"
#include "graph/plan/path.h"
#include "planner.h"

/* In units of cpu_tuple_cost: a cheaper scan does not repay the planning of nested loops. */
#define LEAST_LOOP_SAVING 5000.0

static set_rel_pathlist_hook_type next_rel_hook;

bool
gx_join_may_be_pinned(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		GxKeyTest test = gx_key_test(lfirst(cell));

		if (gx_pinned_side(&test) >= 0)
			return true;
	}
	return false;
}

bool
gx_join_is_looked_up(const RelOptInfo *rel)
{
	return rel->cheapest_total_path != NULL && rel->cheapest_total_path->pathtype == T_CustomScan;
}

/*
 * The cost of scanning all of a table, or 0 if there is a cheaper way, such as a B-tree. It is 0
 * too in a LATERAL union, where every path has parameters whose clauses a pattern would have to
 * test.
 */
static Cost
cost_without_index(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);

		if (path->param_info == NULL)
			return path->pathtype == T_SeqScan ? path->total_cost : 0;
	}
	return 0;
}

static GxJoinPattern *
lookup_of(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *parameter, List *outputs)
{
	GxJoinPattern *pattern = palloc0(sizeof(GxJoinPattern));

	pattern->members[pattern->spec.ntables++].rel = rel;
	pattern->parameter = parameter;
	return gx_join_pattern_build(root, pattern, outputs) && gx_join_is_bound(&pattern->spec)
			   ? pattern
			   : NULL;
}

/* Offers the rows that join one outer row. The loop's other clauses filter them. */
static void
offer_for_loop(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause)
{
	ParamPathInfo *loop =
		get_baserel_parampathinfo(root, rel, bms_difference(clause->clause_relids, rel->relids));
	List *quals = extract_actual_clauses(loop->ppi_clauses, false);
	List *outputs = list_copy(rel->reltarget->exprs);
	GxJoinPattern *pattern;
	Path *path;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) quals, 0))
		if (lfirst_node(Var, cell)->varno == (int) rel->relid)
			outputs = lappend(outputs, lfirst(cell));
	pattern = lookup_of(root, rel, clause, outputs);
	if (pattern == NULL)
		return;
	pattern->spec.action = GX_GRAPH_LIST;
	pattern->quals = quals;
	path = &gx_join_path(root, rel, pattern, NIL, 0, loop->ppi_rows)->path;
	path->param_info = loop;
	add_path(rel, path);
}

static bool
is_source(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
		  void *index)
{
	const Var *column = gx_operand_column((Node *) member->em_expr);

	return column != NULL && column->varno == (int) rel->relid &&
		   column->varattno == ((IndexOptInfo *) index)->indexkeys[GX_SOURCE];
}

/* The equalities with other tables that could give a table's sources. */
static List *
loop_clauses(PlannerInfo *root, RelOptInfo *rel)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rel->indexlist)
		if (gx_graph_is_planned_index(lfirst(cell)) && rel->has_eclass_joins)
			clauses = list_concat_unique_ptr(
				clauses, generate_implied_equalities_for_column(root, rel, is_source, lfirst(cell),
																rel->lateral_referencers));
	foreach(cell, rel->joininfo)
	{
		RestrictInfo *clause = lfirst(cell);

		if (clause->can_join && clause->mergeopfamilies != NIL &&
			join_clause_is_movable_to(clause, rel) &&
			(bms_equal(clause->left_relids, rel->relids) ||
			 bms_equal(clause->right_relids, rel->relids)))
			clauses = lappend(clauses, clause);
	}
	return clauses;
}

/* Whether some index already serves nested loops. */
static bool
has_loop_path(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
		if (((Path *) lfirst(cell))->param_info != NULL)
			return true;
	return false;
}

/* The fraction gives away a cursor that loads the library, and so is planned without its hook. */
static bool
is_for_cursor(const PlannerInfo *root)
{
	return (gx_planning_cursor && root->query_level == 1) ||
		   (root->tuple_fraction > 0 && root->tuple_fraction < 1);
}

static void
plan_table(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	GxJoinPattern *pattern;
	Cost scanning;
	ListCell *cell;

	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, index, entry);

	/* WHERE CURRENT OF needs a cursor to scan the table itself. */
	if (entry->inh || !gx_join_rel_indexed(root, rel) || !gx_join_is_allowed(root) ||
		is_for_cursor(root))
		return;
	scanning = cost_without_index(rel);

	/* A join of partitions would have to rewrite the path's expressions for its own children. */
	if (scanning > LEAST_LOOP_SAVING * cpu_tuple_cost && !has_loop_path(rel) &&
		!enable_partitionwise_join)
		foreach(cell, loop_clauses(root, rel))
			offer_for_loop(root, rel, lfirst(cell));
	if (scanning <= gx_join_least_walk_cost(1) || !gx_join_may_be_pinned(rel))
		return;
	pattern = lookup_of(root, rel, NULL, rel->reltarget->exprs);
	if (pattern != NULL)
		add_path(rel, gx_join_rows_path(root, rel, pattern, 0));
}

void
gx_join_lookup_init(void)
{
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = plan_table;
}
