/*
 * shortcut.c
 *	  Plans a count over a join of whole tables without PostgreSQL's planner.
 *
 * Costing the scans and joins of a many-way self-join takes ten times as long as the GPU needs for
 * its count. And any plan reads a table and looks for each row's partners. Where the pattern costs
 * less than those two alone, nothing else need be tried.
 *
 * The planner is still called, on the statement without its FROM clause, so that privileges, locks
 * and invalidation are set up as ever. Only the plan tree is replaced. A statement that this hook
 * declines or misses, such as the one that loads the library, is left to join.c.
 */
#include "postgres.h"

#include <math.h>

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "scan/counting.h"
#include "graph/plan/path.h"

/* Planning one join, in units of cpu_tuple_cost, and its growth with each of the first few more. */
#define PLANNING_COST 1500.0
#define PLANNING_GROWTH 4
#define PLANNING_JOINS 4

/* The FROM and WHERE clauses of a statement, flattened. */
typedef struct FlatJoin
{
	const Query *query;
	Relids tables;
	List *conditions;
} FlatJoin;

bool gx_planning_cursor;

static planner_hook_type next_planner_hook;

/* Whether a statement is SELECT count(*) with no clause but FROM and WHERE. */
static bool
is_bare_count(const Query *query)
{
	return query->hasAggs && query->commandType == CMD_SELECT && list_length(query->rtable) > 1 &&
		   list_length(query->targetList) == 1 &&
		   gx_counts_rows((Node *) linitial_node(TargetEntry, query->targetList)->expr) &&
		   !query->hasSubLinks && query->cteList == NIL && query->groupClause == NIL &&
		   query->groupingSets == NIL && query->havingQual == NULL && query->windowClause == NIL &&
		   query->distinctClause == NIL && query->sortClause == NIL && query->limitCount == NULL &&
		   query->limitOffset == NULL;
}

static bool
is_table_column(const FlatJoin *join, Node *operand)
{
	const Var *column = gx_operand_column(operand);

	return column != NULL && rt_fetch(column->varno, join->query->rtable)->rtekind == RTE_RELATION;
}

static bool flatten(FlatJoin *join, Node *node);

static bool
flatten_all(FlatJoin *join, List *nodes)
{
	ListCell *cell;

	foreach(cell, nodes)
		if (!flatten(join, lfirst(cell)))
			return false;
	return true;
}

/* Takes inner joins whose conditions each compare two columns. Returns false at anything else. */
static bool
flatten(FlatJoin *join, Node *node)
{
	const JoinExpr *pair = (const JoinExpr *) node;
	const OpExpr *call = (const OpExpr *) node;

	check_stack_depth();
	if (node == NULL)
		return true;
	switch (nodeTag(node))
	{
		case T_RangeTblRef:
			join->tables = bms_add_member(join->tables, ((RangeTblRef *) node)->rtindex);
			return true;
		case T_FromExpr:
			return flatten(join, ((FromExpr *) node)->quals) &&
				   flatten_all(join, ((FromExpr *) node)->fromlist);
		case T_JoinExpr:
			return pair->jointype == JOIN_INNER && flatten(join, pair->quals) &&
				   flatten(join, pair->larg) && flatten(join, pair->rarg);
		case T_BoolExpr:
			return ((BoolExpr *) node)->boolop == AND_EXPR &&
				   flatten_all(join, ((BoolExpr *) node)->args);
		case T_OpExpr:
			join->conditions = lappend(join->conditions, node);
			return list_length(call->args) == 2 && is_table_column(join, linitial(call->args)) &&
				   is_table_column(join, lsecond(call->args));
		default:
			return false;
	}
}

/* What PostgreSQL needs at least to plan and run a join whose smallest table has so many rows. */
static Cost
least_join_cost(const FlatJoin *join, double rows)
{
	int joins = bms_num_members(join->tables) - 1;
	double planning = PLANNING_COST * pow(PLANNING_GROWTH, Min(joins, PLANNING_JOINS) - 1);

	return planning * cpu_tuple_cost + joins * rows * 2 * (cpu_tuple_cost + cpu_operator_cost);
}

/* Whether an entry of the FROM list is all of one table, and large enough to look at closely. */
static bool
is_large_table(const FlatJoin *join, const RangeTblEntry *entry)
{
	Relation table;
	bool large;

	if (entry->rtekind != RTE_RELATION || entry->tablesample != NULL || entry->securityQuals != NIL)
		return false;
	table = table_open(entry->relid, NoLock);
	large = table->rd_tableam != NULL && !table->rd_rel->relhassubclass &&
			least_join_cost(join, table->rd_rel->reltuples) > gx_join_least_cost(0, true);
	table_close(table, NoLock);
	return large;
}

/* Describes a table for the planner, or copies the description of an earlier use of it. */
static RelOptInfo *
describe_table(PlannerInfo *root, int number)
{
	RangeTblEntry *entry = planner_rt_fetch(number, root);

	entry->inh = false;
	for (int twin = 1; twin < number; twin++)
		if (root->simple_rel_array[twin] != NULL &&
			planner_rt_fetch(twin, root)->relid == entry->relid)
		{
			RelOptInfo *copy = palloc(sizeof(RelOptInfo));

			*copy = *root->simple_rel_array[twin];
			copy->relid = number;
			copy->relids = bms_make_singleton(number);
			return copy;
		}
	return build_simple_rel(root, number, NULL);
}

/* The pattern of a join, or NULL. *smallest is the number of rows in its smallest table. */
static GxJoinPattern *
pattern_of(PlannerInfo *root, const FlatJoin *join, double *smallest)
{
	GxJoinPattern *pattern = palloc0(sizeof(GxJoinPattern));
	ListCell *cell;

	setup_simple_rel_arrays(root);
	for (int table = -1; (table = bms_next_member(join->tables, table)) >= 0;)
	{
		RelOptInfo *rel = describe_table(root, table);

		if (!gx_join_rel_indexed(root, rel))
			return NULL;
		pattern->members[pattern->spec.ntables++].rel = rel;
		*smallest = Min(*smallest, rel->tuples);
	}
	foreach(cell, join->conditions)
		pattern->clauses = lappend(pattern->clauses, make_simple_restrictinfo(root, lfirst(cell)));
	pattern->spec.action = GX_GRAPH_COUNT;
	pattern->spec.counted = true;
	return gx_join_pattern_build(root, pattern, NIL) && pattern->checks == NIL ? pattern : NULL;
}

/* The finished plan of a count's path: it has no expression that refers to a table. */
static Plan *
plan_of(PlannerInfo *root, CustomPath *path, const FlatJoin *join)
{
	TargetEntry *output = flatCopyTargetEntry(linitial(join->query->targetList));
	Plan *plan;

	output->expr = (Expr *) makeVar(INDEX_VAR, 1, INT8OID, -1, InvalidOid, 0);
	plan =
		path->methods->PlanCustomPath(root, path->path.parent, path, list_make1(output), NIL, NIL);
	plan->startup_cost = path->path.startup_cost;
	plan->total_cost = path->path.total_cost;
	plan->plan_rows = 1;
	plan->plan_width = sizeof(int64);
	((CustomScan *) plan)->custom_relids = join->tables;
	return plan;
}

/* The plan of a bare count, if a pattern is sure to be the best. */
static Plan *
plan_count(Query *query)
{
	FlatJoin join = {query};
	double smallest = INFINITY;
	PlannerInfo *root;
	GxJoinPattern *pattern;
	CustomPath *path;

	if (!flatten(&join, (Node *) query->jointree) || bms_num_members(join.tables) < 2 ||
		bms_num_members(join.tables) > GX_JOIN_MAX_TABLES)
		return NULL;
	for (int table = -1; (table = bms_next_member(join.tables, table)) >= 0;)
		if (!is_large_table(&join, rt_fetch(table, query->rtable)))
			return NULL;
	root = makeNode(PlannerInfo);
	root->parse = query;
	root->glob = makeNode(PlannerGlobal);
	root->query_level = 1;
	root->planner_cxt = CurrentMemoryContext;
	pattern = pattern_of(root, &join, &smallest);
	if (pattern == NULL)
		return NULL;
	path = gx_join_path(root, fetch_upper_rel(root, UPPERREL_GROUP_AGG, NULL), pattern,
						list_make1(linitial_node(TargetEntry, query->targetList)->expr), 0, 0);
	return path->path.total_cost < least_join_cost(&join, smallest) ? plan_of(root, path, &join)
																	: NULL;
}

/* Another extension's planner must see the whole statement, since it may add to its meaning. */
static PlannedStmt *
plan_whole(Query *query, const char *text, int options, ParamListInfo parameters)
{
	Plan *plan = NULL;
	PlannedStmt *statement;

	if (next_planner_hook != NULL)
		return next_planner_hook(query, text, options, parameters);
	if (gx_enable_join && is_bare_count(query) && (options & CURSOR_OPT_SCROLL) == 0)
		plan = plan_count(query);
	if (plan == NULL)
		return standard_planner(query, text, options, parameters);
	query->jointree = makeFromExpr(NIL, NULL);
	query->hasAggs = false;
	linitial_node(TargetEntry, query->targetList)->expr =
		(Expr *) makeNullConst(INT8OID, -1, InvalidOid);
	statement = standard_planner(query, text, options & ~CURSOR_OPT_PARALLEL_OK, parameters);
	statement->planTree = plan;
	return statement;
}

/* Planning may call functions that plan statements of their own. */
static PlannedStmt *
plan_statement(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool enclosing = gx_planning_cursor;
	PlannedStmt *statement;

	gx_planning_cursor = (options & CURSOR_OPT_FAST_PLAN) != 0;
	PG_TRY();
	{
		statement = plan_whole(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		gx_planning_cursor = enclosing;
	}
	PG_END_TRY();
	return statement;
}

void
gx_join_shortcut_init(void)
{
	next_planner_hook = planner_hook;
	planner_hook = plan_statement;
}
