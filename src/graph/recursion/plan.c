/*
 * plan.c
 *	  Recognizes a recursive union that follows the edges of one table with a graph index.
 *
 *	WITH RECURSIVE r (id, depth) AS (
 *		any query, with a constant depth
 *		UNION SELECT e.dst, r.depth + 1 FROM r JOIN e ON e.src = r.id
 *			WHERE r.depth < 3 AND e.amount > 9)
 *
 * The depth, its bounds and the filters may be absent, and the edges may be followed backward.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "graph/included.h"
#include "graph/plan/path.h"
#include "graph/recursion/recursion.h"
#include "init.h"
#include "scan/ordinal.h"
#include "scan/scan.h"
#include "scan/translate.h"

/* The trip to the engine, in units of cpu_tuple_cost. */
#define TRIP_COST 8000.0

int gx_recursion_rows = 256;

static create_upper_paths_hook_type next_upper_hook;
static set_rel_pathlist_hook_type next_rel_hook;

typedef struct Recursion
{
	const SetOperationStmt *operation;
	PlannerInfo *step; /* the recursive term's level */
	int worktable;
	GxJoinMember edges;
	Var *near; /* the edge's end that equals the worktable's id */
	Var *far;
	Expr *join;
	GxRecursionSpec spec;
	List *filters;
	Node *labels;
	Expr *formula;
	GxTranslator translator;
	Expr *next_depth;
	List *bounds;
} Recursion;

static PlannerInfo *
level_of(PlannerInfo *root, Node *term)
{
	return IsA(term, RangeTblRef) ? find_base_rel(root, ((RangeTblRef *) term)->rtindex)->subroot
								  : NULL;
}

/* Whether a query level just gives its join's rows. */
static bool
is_plain_join(const PlannerInfo *level)
{
	const Query *query = level->parse;

	return query->setOperations == NULL && !query->hasAggs && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && !query->hasDistinctOn && query->groupClause == NIL &&
		   query->groupingSets == NIL && !level->hasHavingQual && query->limitCount == NULL &&
		   query->limitOffset == NULL && level->join_info_list == NIL && gx_join_is_allowed(level);
}

static bool
find_tables(Recursion *recursion)
{
	PlannerInfo *step = recursion->step;

	for (int table = -1; (table = bms_next_member(step->all_baserels, table)) >= 0;)
		if (planner_rt_fetch(table, step)->rtekind == RTE_CTE &&
			planner_rt_fetch(table, step)->self_reference)
			recursion->worktable = table;
		else
			recursion->edges.rel = step->simple_rel_array[table];
	return bms_num_members(step->all_baserels) == 2 && recursion->worktable != 0 &&
		   recursion->edges.rel != NULL && gx_join_rel_indexed(step, recursion->edges.rel);
}

static bool
is_column(Node *operand, int table, int number)
{
	const Var *column = gx_operand_column(operand);

	return column != NULL && (int) column->varno == table &&
		   (number < 0 || column->varattno == number + 1);
}

/* Whether an expression needs the plan around it, or must be evaluated just as often as there. */
static bool
is_tied(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		   expression_tree_walker(node, is_tied, context);
}

static bool
stands_alone(Node *node)
{
	return !is_tied(node, NULL) && !contain_volatile_functions(node);
}

/* A depth that changes by a constant never repeats, so the rows of each level are all new. */
static bool
is_next_depth(const Recursion *recursion, Node *node, int number)
{
	const OpExpr *sum = (const OpExpr *) node;
	const Const *change;
	Oid function;

	if (!IsA(sum, OpExpr) ||
		sum->opresulttype != list_nth_oid(recursion->operation->colTypes, number))
		return false;
	function = get_opcode(sum->opno);
	if (function != F_INT4PL && function != F_INT8PL && function != F_INT84PL &&
		function != F_INT4MI && function != F_INT8MI && function != F_INT84MI)
		return false;
	change = lsecond(sum->args);
	return is_column(linitial(sum->args), recursion->worktable, number) && IsA(change, Const) &&
		   !change->constisnull && gx_value_integer(change->consttype, change->constvalue) != 0;
}

/* The union then gives its rows level by level. */
static bool
starts_at_one_depth(const PlannerInfo *start, int number)
{
	const Const *depth =
		(Const *) list_nth_node(TargetEntry, start->parse->targetList, number)->expr;

	return start->parse->groupingSets == NIL && IsA(depth, Const) && !depth->constisnull;
}

static bool
read_columns(Recursion *recursion, const PlannerInfo *start)
{
	const SetOperationStmt *operation = recursion->operation;
	GxRecursionSpec *spec = &recursion->spec;
	Oid collation;

	for (int i = 0; i < list_length(operation->colTypes); i++)
	{
		Expr *value = list_nth_node(TargetEntry, recursion->step->parse->targetList, i)->expr;

		if (spec->id < 0 && is_column((Node *) value, (int) recursion->edges.rel->relid, -1))
		{
			spec->id = i;
			recursion->far = gx_operand_column((Node *) value);
		}
		else if (spec->depth < 0 && is_next_depth(recursion, (Node *) value, i) && start != NULL &&
				 starts_at_one_depth(start, i))
		{
			spec->depth = i;
			recursion->next_depth = value;
		}
		else
			return false;
	}
	if (spec->id < 0)
		return false;
	spec->type = list_nth_oid(operation->colTypes, spec->id);
	spec->type = spec->type == VARCHAROID ? TEXTOID : spec->type;
	collation = list_nth_oid(operation->colCollations, spec->id);
	return gx_value_kind(spec->type) != GX_VALUE_NONE &&
		   (spec->type != TEXTOID ||
			(OidIsValid(collation) && get_collation_isdeterministic(collation)));
}

/* Takes the join's one equality, and the bounds on the depth. The table's own conditions come
 * later. */
static bool
read_clause(Recursion *recursion, Expr *clause)
{
	Relids tables = pull_varnos(recursion->step, (Node *) clause);
	GxKeyTest test = gx_key_test(&(RestrictInfo){.clause = clause});
	Bitmapset *columns = NULL;

	if (bms_equal(tables, recursion->edges.rel->relids))
		return true;
	if (bms_membership(tables) == BMS_SINGLETON)
	{
		pull_varattnos((Node *) clause, recursion->worktable, &columns);
		recursion->bounds = lappend(recursion->bounds, clause);
		return recursion->spec.depth >= 0 && stands_alone((Node *) clause) &&
			   bms_equal(columns, bms_make_singleton(recursion->spec.depth + 1 -
													 FirstLowInvalidHeapAttributeNumber));
	}
	for (int side = 0; side < 2 && test.strategy == BTEqualStrategyNumber && !test.array; side++)
		if (recursion->join == NULL &&
			is_column(test.operands[side], recursion->worktable, recursion->spec.id) &&
			is_column(test.operands[!side], (int) recursion->edges.rel->relid, -1))
		{
			recursion->join = clause;
			recursion->near = gx_operand_column(test.operands[!side]);
			return gx_value_kind(test.types[side]) == gx_value_kind(recursion->spec.type);
		}
	return false;
}

static bool
read_clauses(Recursion *recursion, Node *tree)
{
	List *parts = NIL;
	Node *clauses = NULL;
	ListCell *cell;

	if (IsA(tree, FromExpr))
	{
		parts = ((FromExpr *) tree)->fromlist;
		clauses = ((FromExpr *) tree)->quals;
	}
	else if (IsA(tree, JoinExpr))
	{
		if (((JoinExpr *) tree)->jointype != JOIN_INNER)
			return false;
		parts = list_make2(((JoinExpr *) tree)->larg, ((JoinExpr *) tree)->rarg);
		clauses = ((JoinExpr *) tree)->quals;
	}
	foreach(cell, parts)
		if (!read_clauses(recursion, lfirst(cell)))
			return false;
	foreach(cell, (List *) clauses)
		if (!read_clause(recursion, lfirst(cell)))
			return false;
	return true;
}

static bool
choose_indexes(Recursion *recursion)
{
	GxJoinMember *edges = &recursion->edges;
	GxValueKind kind = gx_value_kind(recursion->spec.type);
	bool backward;

	if (recursion->join == NULL || !gx_join_choose_indexes(recursion->step, edges,
														   list_make1(make_simple_restrictinfo(
															   recursion->step, recursion->join)),
														   list_make1(recursion->far)))
		return false;
	recursion->spec.backward = backward = edges->keys[GX_TARGET] == recursion->near->varattno;
	return edges->keys[backward] == recursion->near->varattno &&
		   edges->keys[!backward] == recursion->far->varattno &&
		   gx_value_kind(edges->types[GX_SOURCE]) == kind &&
		   gx_value_kind(edges->types[GX_TARGET]) == kind;
}

/* The place that a column has in the index of every leaf, as a GxEdgeCondition numbers it; or -1.
 */
static int
stored_column(const GxJoinMember *edges, AttrNumber column)
{
	int found = -1;
	ListCell *cell;

	foreach(cell, edges->leaves)
	{
		const GxJoinLeaf *leaf = lfirst(cell);
		const IndexOptInfo *index = leaf->index;
		int place = 0;

		while (place < index->ncolumns &&
			   index->indexkeys[place] != gx_join_leaf_column(leaf, column))
			place++;
		if (place == index->ncolumns || index->indexkeys[place] == 0)
			return -1;
		if (place >= index->nkeycolumns)
			place += GX_GRAPH_COLUMNS - index->nkeycolumns;
		if (found >= 0 && place != found)
			return -1;
		found = place;
	}
	return found;
}

static int
condition_input(Expr *expression, void *context)
{
	Recursion *recursion = context;
	const Var *column = (const Var *) expression;

	if (!IsA(column, Var) || column->varattno <= 0 || !gx_is_dimension(column->vartype))
		return -1;
	return gx_condition_input(&recursion->spec.condition,
							  stored_column(&recursion->edges, column->varattno), column->vartype);
}

static bool
take_labels(Recursion *recursion, const RestrictInfo *clause)
{
	GxKeyTest test = gx_key_test(clause);
	int side = gx_pinned_side(&test);

	if (side < 0 || recursion->labels != NULL ||
		gx_operand_column(test.operands[side])->varattno != recursion->edges.keys[GX_LABEL] ||
		gx_value_kind(test.types[side]) != gx_value_kind(recursion->edges.types[GX_LABEL]))
		return false;
	recursion->labels = test.operands[!side];
	recursion->spec.label_type = test.types[!side];
	recursion->spec.label_array = test.array;
	return true;
}

/* Turns the table's conditions into labels and a formula. Returns false if some cannot be. */
static bool
translate_filters(Recursion *recursion)
{
	const RelOptInfo *rel = recursion->edges.rel;
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, recursion->step);
	const GxJoinLeaf *first = linitial(recursion->edges.leaves);
	List *rest = NIL;
	ListCell *cell;

	/* The branches of a UNION ALL can have conditions of their own. */
	if (entry->rtekind != RTE_RELATION)
		return false;
	foreach(cell, entry->inh ? rel->baserestrictinfo : first->index->indrestrictinfo)
		if (!take_labels(recursion, lfirst(cell)))
			rest = lappend(rest, lfirst_node(RestrictInfo, cell)->clause);
	recursion->translator = (GxTranslator){condition_input, recursion};
	if (rest != NIL)
		recursion->formula =
			gx_translate(&recursion->translator, make_ands_explicit(rest), &(bool){false});
	return rest == NIL || recursion->formula != NULL;
}

static bool
read_filters(Recursion *recursion)
{
	bool filtered = false;
	ListCell *cell;

	foreach(cell, recursion->edges.leaves)
	{
		const GxJoinLeaf *leaf = lfirst(cell);

		recursion->filters =
			lappend(recursion->filters, get_actual_clauses(leaf->index->indrestrictinfo));
		recursion->spec.rows += leaf->index->tuples;
		filtered |= llast(recursion->filters) != NIL;
		if (!stands_alone(llast(recursion->filters)) ||
			gx_has_security_quals(recursion->step, leaf->rel))
			return false;
	}
	if (filtered &&
		!stands_alone((Node *) get_actual_clauses(recursion->edges.rel->baserestrictinfo)))
		return false;
	recursion->spec.scans = filtered && !translate_filters(recursion);
	return true;
}

/* The union's own columns belong to no table, which EXPLAIN could not name. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	Node *start = root->parse->setOperations;
	List *columns = NIL;
	CustomScan *scan;
	ListCell *cell;

	while (!IsA(start, RangeTblRef))
		start = castNode(SetOperationStmt, start)->larg;
	foreach(cell, linitial_node(RecursiveUnion, children)->plan.targetlist)
		columns = lappend(columns,
						  makeVarFromTargetEntry(((RangeTblRef *) start)->rtindex, lfirst(cell)));
	scan = gx_scan_plan(path, NIL, columns, &gx_recursion_methods);
	scan->scan.plan.targetlist = copyObject(scan->custom_scan_tlist);
	scan->custom_plans = children;
	return &scan->scan.plan;
}

static void
replace_path(PlannerInfo *root, RelOptInfo *rel, Recursion *recursion, RecursiveUnionPath *plain)
{
	static const CustomPathMethods methods = {.CustomName = "GpuRecursion",
											  .PlanCustomPath = make_plan};
	CustomPath *path = makeNode(CustomPath);
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, recursion->edges.leaves)
		indexes = lappend_oid(indexes, ((GxJoinLeaf *) lfirst(cell))->index->indexoid);
	recursion->spec.eager =
		plain->rightpath->total_cost > (recursion->spec.rows + TRIP_COST) * cpu_tuple_cost;
	path->path = plain->path;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	path->custom_paths = list_make1(plain);
	path->custom_private = list_make4(gx_scan_pack(&recursion->spec, sizeof(GxRecursionSpec)),
									  indexes, recursion->filters, recursion->labels);
	path->custom_private = list_concat(
		path->custom_private, list_make4(recursion->formula, recursion->translator.arguments,
										 recursion->next_depth, recursion->bounds));
	path->methods = &methods;
	rel->pathlist = list_make1(path);
}

static void
offer_recursion(PlannerInfo *root, RelOptInfo *rel)
{
	Recursion recursion = {(SetOperationStmt *) root->parse->setOperations,
						   .spec = {.id = -1, .depth = -1}};

	if (list_length(rel->pathlist) != 1 || !IsA(linitial(rel->pathlist), RecursiveUnionPath) ||
		recursion.operation->all)
		return;
	recursion.step = level_of(root, recursion.operation->rarg);
	if (recursion.step != NULL && is_plain_join(recursion.step) && find_tables(&recursion) &&
		read_columns(&recursion, level_of(root, recursion.operation->larg)) &&
		read_clauses(&recursion, (Node *) recursion.step->parse->jointree) &&
		stands_alone((Node *) recursion.step->parse->targetList) && choose_indexes(&recursion) &&
		read_filters(&recursion))
		replace_path(root, rel, &recursion, linitial(rel->pathlist));
}

static void
plan_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_SETOP && root->hasRecursion)
		offer_recursion(root, output);
	else if (stage == UPPERREL_GROUP_AGG)
		gx_recursion_offer_count(root, input, output);
}

static void
plan_relation(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, index, entry);
	gx_recursion_offer_rows(root, rel);
}

void
gx_plan_recursion_init(void)
{
	DefineCustomIntVariable(
		"gpu_index.recursion_rows", "Sets the rows of a recursion that are left to PostgreSQL.",
		"With 0, the engine makes every step.", &gx_recursion_rows, gx_recursion_rows, 0, INT_MAX,
		PGC_USERSET, GUC_EXPLAIN | GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	RegisterCustomScanMethods(&gx_recursion_methods);
	RegisterCustomScanMethods(&gx_recursion_count_methods);
	RegisterCustomScanMethods(&gx_recursion_rows_methods);
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = plan_relation;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
