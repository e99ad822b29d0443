/*
 * match.c
 *	  Plans calls of gpu_match, gpu_count and the algorithms as custom scans.
 *
 * A function scan would store every row before returning the first, and has no way to add to
 * EXPLAIN.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/index.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "graph/algorithm/call.h"
#include "graph/match.h"
#include "init.h"
#include "scan/counting.h"
#include "graph/plan/match.h"
#include "graph/plan/clause.h"
#include "scan/groups/groups.h"
#include "scan/scan.h"
#include "store/citus/shards.h"

#define STARTUP_COST 25.0

/* So many searches for a pair cost as much as listing all vertices. That is so on roads; among
 * hubs, thousands. */
#define PAIRS_PER_LISTING 16

/* The items of a path's custom_private. */
enum
{
	PATH_ITEMS, /* the plan's custom_private */
	PATH_ARGUMENTS,
	PATH_COLUMNS,	 /* of a count */
	PATH_GROUP_QUALS /* that counted groups must pass */
};

static set_rel_pathlist_hook_type next_rel_hook;
static create_upper_paths_hook_type next_upper_hook;

/*
 * The columns of gpu_match that the query uses. They come in the order of the relation's final
 * target, which often saves a projection.
 */
static List *
used_columns(RelOptInfo *rel, const Path *path, List *clauses)
{
	List *used = list_make3(rel->reltarget->exprs, path->pathtarget->exprs, clauses);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) used, PVC_RECURSE_PLACEHOLDERS))
		if (lfirst_node(Var, cell)->varno == (int) rel->relid)
			columns = list_append_unique(columns, lfirst(cell));
	return columns;
}

/* An id that is cast to a narrower integer, as mode "cypher" does, keeps its value. */
static Node *
before_narrowing(Node *operand)
{
	const FuncExpr *cast = (const FuncExpr *) operand;

	return IsA(cast, FuncExpr) && (cast->funcid == F_INT4_INT8 || cast->funcid == F_INT2_INT8) &&
				   IsA(linitial(cast->args), Var)
			   ? linitial(cast->args)
			   : operand;
}

/* The side of a clause that is a column which it holds to some values, or -1. */
static int
pinned_side(PlannerInfo *root, const RelOptInfo *rel, const RestrictInfo *clause, GxKeyTest *test)
{
	*test = gx_key_test(clause);
	for (int side = 0; side <= !test->array && test->strategy == BTEqualStrategyNumber; side++)
	{
		const Var *column = gx_operand_column(before_narrowing(test->operands[side]));
		Node *values = test->operands[!side];

		if (column == NULL || column->varno != (int) rel->relid ||
			bms_is_member((int) rel->relid, pull_varnos(root, values)) ||
			contain_subplans(values) || contain_volatile_functions(values))
			continue;
		test->operands[side] = (Node *) unconstify(Var *, column);
		return side;
	}
	return -1;
}

/* Adds the clauses that hold a column to some values, which then need not be searched for. */
static void
add_pins(PlannerInfo *root, CustomScan *scan, const RelOptInfo *rel, const List *clauses)
{
	List *pins = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		GxKeyTest test;
		int side = pinned_side(root, rel, lfirst(cell), &test);

		if (side < 0)
			continue;
		pins = lappend(pins, list_make3_oid(((Var *) test.operands[side])->varattno - 1,
											test.types[!side], test.array));
		scan->custom_exprs = lappend(list_copy(scan->custom_exprs), test.operands[!side]);
	}
	scan->custom_private = lappend(list_copy(scan->custom_private), pins);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	List *items = list_nth(path->custom_private, PATH_ITEMS);
	List *quals = list_concat(extract_actual_clauses(clauses, false),
							  list_nth(path->custom_private, PATH_GROUP_QUALS));
	CustomScan *scan = intVal(list_nth(items, GX_MATCH_SCAN_KIND)) <= GX_SCAN_DISTINCT
						   ? gx_scan_plan(path, tlist, used_columns(rel, &path->path, quals),
										  &gx_match_scan_methods)
						   : gx_scan_plan(path, tlist, list_nth(path->custom_private, PATH_COLUMNS),
										  &gx_count_scan_methods);

	if (gx_is_algorithm(linitial_oid(list_nth(items, GX_MATCH_SCAN_FUNCTION)), NULL))
		scan->methods = &gx_algorithm_scan_methods;
	scan->scan.plan.qual = quals;
	scan->custom_exprs = list_nth(path->custom_private, PATH_ARGUMENTS);
	scan->custom_private = items;
	add_pins(root, scan, rel,
			 scan->methods == &gx_algorithm_scan_methods ? clauses : rel->baserestrictinfo);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuMatch",
											   .PlanCustomPath = make_plan};

/* The column definition list alone. */
static RangeTblFunction *
column_definitions(const RangeTblFunction *function)
{
	RangeTblFunction *copy;

	if (function == NULL)
		return NULL;
	copy = makeNode(RangeTblFunction);
	*copy = *function;
	copy->funcexpr = NULL;
	return copy;
}

static Path *
make_path(PlannerInfo *root, RelOptInfo *rel, GxMatchScanKind kind, const FuncExpr *call,
		  const RangeTblFunction *definitions, List *columns)
{
	CustomPath *path = gx_scan_path(root, rel, &path_methods);
	bool alone = bms_membership(root->all_baserels) == BMS_SINGLETON;
	int limit = alone && root->limit_tuples > 0 && root->parse->sortClause == NIL
					? (int) Min(root->limit_tuples, INT_MAX)
					: 0;
	List *items =
		list_make5(makeInteger(kind), list_make1_oid(call->funcid), makeInteger(limit),
				   column_definitions(definitions),
				   gx_is_algorithm(call->funcid, NULL) ? gx_algorithm_best(root, rel) : NIL);

	path->custom_private = list_make4(lappend(items, NIL), call->args, columns, NIL);
	path->path.rows = 1;
	if (IS_SIMPLE_REL(rel))
		path->path.rows =
			path->path.param_info != NULL ? path->path.param_info->ppi_rows : rel->rows;
	path->path.startup_cost = STARTUP_COST;
	path->path.total_cost =
		STARTUP_COST + Max(rel->tuples, 1) * (cpu_tuple_cost + rel->baserestrictcost.per_tuple);
	return &path->path;
}

/* Makes a scan the only way to compute rel. The hooks may remove paths as well as add them. */
static Path *
replace_paths(PlannerInfo *root, RelOptInfo *rel, GxMatchScanKind kind, const FuncExpr *call,
			  const RangeTblFunction *definitions, List *columns)
{
	rel->pathlist = list_make1(make_path(root, rel, kind, call, definitions, columns));
	rel->partial_pathlist = NIL;
	return linitial(rel->pathlist);
}

/* Whether a worker can read a table, named by itself or by an index, as the leader would. */
static bool
workers_can_read(PlannerInfo *root, const Const *name)
{
	Oid table = DatumGetObjectId(name->constvalue);
	HeapTuple tuple;
	Form_pg_class class;
	bool can;

	if (name->constisnull)
		return true;
	if (OidIsValid(IndexGetRelation(table, true)))
		table = IndexGetRelation(table, true);
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	if (!HeapTupleIsValid(tuple))
		return false;
	class = (Form_pg_class) GETSTRUCT(tuple);
	can = class->relpersistence != RELPERSISTENCE_TEMP && !class->relrowsecurity;
	ReleaseSysCache(tuple);

	/* The plan must not outlive that. */
	root->glob->relationOids = lappend_oid(root->glob->relationOids, table);
	return can;
}

/* A literal is cast to regclass when the plan runs, which only reads the catalogs. */
static bool
is_literal_name(const void *argument)
{
	const FuncExpr *cast = argument;

	return IsA(cast, FuncExpr) && cast->funcformat == COERCE_IMPLICIT_CAST &&
		   IsA(linitial(cast->args), Const);
}

/* Whether a call of gpu_match is one listing of the engine's, the same in every process. */
static bool
can_share(PlannerInfo *root, List *arguments)
{
	const Const *values[GX_MATCH_ARGUMENTS];

	for (int i = 0; i < GX_MATCH_ARGUMENTS; i++)
	{
		values[i] = list_nth(arguments, i);
		if ((i == GX_ARGUMENT_GRAPH || i == GX_ARGUMENT_VERTICES) && is_literal_name(values[i]))
			values[i] = (Const *) estimate_expression_value(root, list_nth(arguments, i));
		if (!IsA(values[i], Const) ||
			(i != GX_ARGUMENT_VERTICES && values[i]->constisnull != (i == GX_ARGUMENT_BIND)))
			return false;
	}

	/* A path that may have no edges takes several listings. */
	return !gx_is_cypher_mode(values[GX_ARGUMENT_MODE]->constvalue) &&
		   strpbrk(TextDatumGetCString(values[GX_ARGUMENT_PATTERN]->constvalue), "*{") == NULL &&
		   workers_can_read(root, values[GX_ARGUMENT_GRAPH]) &&
		   workers_can_read(root, values[GX_ARGUMENT_VERTICES]);
}

/*
 * One process aggregates far fewer rows than the engine lists. gpu_match is PARALLEL RESTRICTED for
 * the sake of the calls that can_share declines, so PostgreSQL has ruled the relation out.
 */
static void
offer_shared_listing(PlannerInfo *root, RelOptInfo *rel, const FuncExpr *call)
{
	int workers = max_parallel_workers_per_gather;
	CustomPath *path;

	if (!root->glob->parallelModeOK || workers == 0 || root->query_level > 1 ||
		!root->parse->hasAggs || rel->reloptkind != RELOPT_BASEREL ||
		bms_membership(root->all_baserels) != BMS_SINGLETON || rel->baserestrictinfo != NIL ||
		!is_parallel_safe(root, (Node *) rel->reltarget->exprs) || !can_share(root, call->args))
		return;
	rel->consider_parallel = true;
	path = makeNode(CustomPath);
	*path = *linitial_node(CustomPath, rel->pathlist);
	path->path.parallel_aware = path->path.parallel_safe = true;
	path->path.parallel_workers = workers;
	path->path.rows = clamp_row_est(path->path.rows / (workers + 1));
	path->path.total_cost = STARTUP_COST + (path->path.total_cost - STARTUP_COST) / (workers + 1);
	add_partial_path(rel, &path->path);
}

/* Whether the clauses of a nested loop give gpu_shortest_paths its target. */
static bool
gives_target(PlannerInfo *root, const RelOptInfo *rel, const ParamPathInfo *loop)
{
	ListCell *cell;

	foreach(cell, loop->ppi_clauses)
	{
		GxKeyTest test;
		int side = pinned_side(root, rel, lfirst(cell), &test);

		if (side >= 0 && !test.array && ((Var *) test.operands[side])->varattno == 1)
			return true;
	}
	return false;
}

/* Offers a search for each row of a relation that is joined to the ids, in place of a listing. */
static void
offer_pairs(PlannerInfo *root, RelOptInfo *rel)
{
	CustomPath listing = *linitial_node(CustomPath, rel->pathlist);

	if (listing.path.param_info != NULL && gives_target(root, rel, listing.path.param_info))
		return;
	for (int other = -1; (other = bms_next_member(root->all_baserels, other)) >= 0;)
	{
		ParamPathInfo *loop;
		CustomPath *path;

		if (other == (int) rel->relid || bms_is_member(other, rel->lateral_referencers))
			continue;
		loop = get_baserel_parampathinfo(root, rel,
										 bms_add_member(bms_copy(rel->lateral_relids), other));
		if (!gives_target(root, rel, loop))
			continue;
		path = makeNode(CustomPath);
		*path = listing;
		path->path.param_info = loop;
		path->path.rows = loop->ppi_rows;
		path->path.startup_cost = path->path.total_cost =
			STARTUP_COST + (listing.path.total_cost - STARTUP_COST) / PAIRS_PER_LISTING;
		add_path(rel, &path->path);
	}
}

/* The function that an entry of the FROM list consists of, or NULL. */
static RangeTblFunction *
lone_function(const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
		list_length(entry->functions) != 1)
		return NULL;
	return linitial(entry->functions);
}

static bool
is_for_shards(PlannerInfo *root, const Node *call)
{
	return IsA(call, FuncExpr) && gx_call_may_be_sharded(root, (const FuncExpr *) call);
}

static bool
gives_rows(const RangeTblFunction *function)
{
	return gx_is_match_call(function->funcexpr) || gx_is_algorithm_call(function->funcexpr);
}

static void
plan_from_item(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	RangeTblFunction *function = lone_function(entry);
	Var *count;

	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, index, entry);

	/* Only a function scan can replay a row for a recheck, or rows from volatile arguments. */
	if (function == NULL || root->rowMarks != NIL || IS_DUMMY_REL(rel) ||
		(bms_membership(root->all_baserels) != BMS_SINGLETON &&
		 gx_may_be_volatile(root, function->funcexpr)))
		return;
	if (is_for_shards(root, function->funcexpr))
		return;
	if (gives_rows(function))
	{
		bool distinct = !rel->consider_startup && gx_ignores_repeats(root, rel);

		replace_paths(root, rel, distinct ? GX_SCAN_DISTINCT : GX_SCAN_MATCHES,
					  (FuncExpr *) function->funcexpr, function, NIL);
		if (!distinct && gx_is_match_call(function->funcexpr))
			offer_shared_listing(root, rel, (FuncExpr *) function->funcexpr);
		if (rel->reloptkind == RELOPT_BASEREL && gx_is_search_for_all(function->funcexpr))
			offer_pairs(root, rel);
	}
	else if (gx_is_count_call(function->funcexpr))
	{
		count = makeVar((int) index, 1, INT8OID, -1, InvalidOid, 0);
		replace_paths(root, rel, GX_SCAN_COUNT, (FuncExpr *) function->funcexpr, NULL,
					  list_make1(count));
	}
}

/* The value of a LIMIT or an OFFSET, or -1 unless that is a small constant. */
static int
constant_rows(const Node *clause)
{
	const Const *value = (const Const *) clause;

	if (clause == NULL || !IsA(value, Const) || value->constisnull ||
		(uint64) DatumGetInt64(value->constvalue) > PG_INT32_MAX / 2)
		return -1;
	return (int) DatumGetInt64(value->constvalue);
}

/* How many groups a query reads in the order of falling count, as a list of one, or NIL for all. */
static List *
best_groups(PlannerInfo *root, const Aggref *count)
{
	const Query *query = root->parse;
	int limit = constant_rows(query->limitCount);
	int offset = query->limitOffset != NULL ? constant_rows(query->limitOffset) : 0;
	SortGroupClause *first = query->sortClause != NIL ? linitial(query->sortClause) : NULL;

	if (limit <= 0 || offset < 0 || first == NULL || root->hasHavingQual || query->hasWindowFuncs ||
		query->hasTargetSRFs || query->distinctClause != NIL ||
		!equal(get_sortgroupclause_expr(first, root->processed_tlist), count) ||
		first->sortop != lookup_type_cache(INT8OID, TYPECACHE_GT_OPR)->gt_opr ||
		gx_may_be_volatile(root, (Node *) root->processed_tlist))
		return NIL;
	return list_make1_int(limit + offset);
}

static void
set_item(Path *scan, GxMatchScanItem item, void *value)
{
	lfirst(list_nth_cell(list_nth(castNode(CustomPath, scan)->custom_private, PATH_ITEMS), item)) =
		value;
}

/*
 * Counts for each value of a column. Two ids can be one value of the column's type, and some modes
 * give each match by itself, so the scan's counts are partial ones that an aggregate adds up.
 */
static void
plan_groups(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *output, Expr *key,
			const Aggref *count, List *having)
{
	const RangeTblFunction *function = lone_function(planner_rt_fetch(input->relid, root));
	List *grouping = root->parse->groupClause;
	double groups = ((Path *) linitial(output->pathlist))->rows;
	PathTarget *target = create_empty_pathtarget();
	Aggref *partial = copyObject(unconstify(Aggref *, count));
	AggClauseCosts costs = {0};
	Path *scan;

	mark_partial_aggref(partial, AGGSPLIT_INITIAL_SERIAL);
	add_column_to_pathtarget(
		target, key,
		grouping != NIL ? linitial_node(SortGroupClause, grouping)->tleSortGroupRef : 0);
	add_column_to_pathtarget(target, (Expr *) partial, 0);
	scan = replace_paths(root, output, GX_SCAN_GROUPS, (FuncExpr *) function->funcexpr, function,
						 target->exprs);
	scan->pathtarget = set_pathtarget_cost_width(root, target);
	scan->rows = groups;
	if (gx_is_match_call(function->funcexpr))
		set_item(scan, GX_MATCH_SCAN_BEST, best_groups(root, count));
	get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
	output->pathlist = list_make1(create_agg_path(
		root, output, scan, output->reltarget, grouping != NIL ? AGG_HASHED : AGG_PLAIN,
		AGGSPLIT_FINAL_DESERIAL, grouping, having, &costs, groups));
}

/*
 * SELECT count(*) FROM gpu_match(...), grouped by one column or not, need not list the matches.
 * Nor need an algorithm's count with a bound on the cost or the rank. Returns false for other
 * queries.
 */
static bool
plan_count_star(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, List *having)
{
	RangeTblFunction *function = lone_function(planner_rt_fetch(input->relid, root));
	List *best = NIL;
	List *keys;
	Node *count = gx_lone_count(root, output, (Node *) having, &keys);

	if (count == NULL)
		return false;
	if (input->baserestrictinfo != NIL && gx_is_algorithm_call(function->funcexpr))
		best = gx_algorithm_best(root, input);
	if (keys == NIL && having == NIL &&
		(input->baserestrictinfo == NIL || gx_algorithm_best_is_exact(input, function, best)))
		set_item(replace_paths(root, output, GX_SCAN_COUNT_STAR, (FuncExpr *) function->funcexpr,
							   function, list_make1(count)),
				 GX_MATCH_SCAN_BEST, best);
	else if (input->baserestrictinfo == NIL && keys != NIL &&
			 gx_operand_column(linitial(keys)) != NULL &&
			 grouping_is_hashable(root->parse->groupClause))
		plan_groups(root, input, output, linitial(keys), (Aggref *) count, having);
	else
		return false;
	return true;
}

static bool
supplies_value(GxGroupInput input, void *column)
{
	return input.reading == GX_READ_VALUE && equal(input.expression, column);
}

static bool
supplies_totals(GxGroupInput input, void *column)
{
	return (input.reading == GX_READ_ADDEND || input.reading == GX_READ_ORDER) &&
		   equal(input.expression, column);
}

/* Has a scan of one column supply the grouping step. Returns false if that needs more. */
static bool
plan_cells(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
		   const GroupPathExtraData *extra, GxMatchScanKind kind, Var *column, List *quals)
{
	const RangeTblFunction *function = lone_function(planner_rt_fetch(input->relid, root));
	GxGroupAnalysis *analysis =
		gx_analyze_groups(root, &(GxGroupSource){input, .no_nulls = true}, output, extra,
						  kind == GX_SCAN_CELLS ? supplies_value : supplies_totals, column);
	List *sets = NIL;
	Path *scan;

	if (analysis == NULL || (kind == GX_SCAN_TOTALS && analysis->nsets > 1))
		return false;
	for (int i = 0; i < analysis->nsets; i++)
		sets = lappend(sets, gx_scan_pack(&analysis->sets[i], sizeof(GxGroupSet)));
	scan = make_path(root, output, kind, (FuncExpr *) function->funcexpr, function,
					 list_make2(column, linitial(analysis->target->exprs)));
	scan->pathtarget = analysis->target;
	scan->rows = estimate_num_groups(root, list_make1(column), input->rows, NULL, NULL);
	lfirst(list_nth_cell(((CustomPath *) scan)->custom_private, PATH_GROUP_QUALS)) = quals;
	set_item(scan, GX_MATCH_SCAN_BEST, gx_algorithm_best(root, input));
	set_item(scan, GX_MATCH_SCAN_SETS, sets);
	output->pathlist = list_make1(gx_groups_path(analysis, output, scan, 1));
	return true;
}

static bool
yields_floats(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, yields_floats, context);
	return ((Aggref *) node)->aggtype == FLOAT4OID || ((Aggref *) node)->aggtype == FLOAT8OID;
}

/*
 * An algorithm can count its rows for each number of steps, or for each component. Those counts
 * answer any grouping step that, like the conditions below it, reads only that column; but floats
 * would be rounded differently. The scan adds up costs or ranks itself, in the order of their rows.
 */
static void
plan_aggregates(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
				const GroupPathExtraData *extra)
{
	const RangeTblFunction *function = lone_function(planner_rt_fetch(input->relid, root));
	List *quals = gx_cheapest_first(root, extract_actual_clauses(input->baserestrictinfo, false));
	Var *tallied = gx_algorithm_column(function, input->relid, GX_FIELD_STEPS);
	Var *measure = gx_algorithm_column(function, input->relid, GX_FIELD_MEASURE);

	if (tallied == NULL)
		tallied = gx_algorithm_column(function, input->relid, GX_FIELD_COMPONENT);
	if (tallied != NULL && !contain_volatile_functions((Node *) quals) &&
		!contain_subplans((Node *) quals) &&
		list_difference(pull_var_clause((Node *) quals, PVC_INCLUDE_PLACEHOLDERS),
						list_make1(tallied)) == NIL &&
		!yields_floats((Node *) list_make2(output->reltarget->exprs, extra->havingQual), NULL) &&
		plan_cells(root, input, output, extra, GX_SCAN_CELLS, tallied, quals))
		return;
	if (measure != NULL && (quals == NIL || gx_algorithm_best_is_exact(
												input, function, gx_algorithm_best(root, input))))
		(void) plan_cells(root, input, output, extra, GX_SCAN_TOTALS, measure, NIL);
}

static void
plan_grouping(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output,
			  const GroupPathExtraData *extra)
{
	const RangeTblFunction *function;

	if (input->reloptkind != RELOPT_BASEREL || input->rtekind != RTE_FUNCTION ||
		root->hasPseudoConstantQuals || IS_DUMMY_REL(input) || output->pathlist == NIL)
		return;
	function = lone_function(planner_rt_fetch(input->relid, root));
	if (function == NULL || !gives_rows(function) || is_for_shards(root, function->funcexpr) ||
		plan_count_star(root, input, output, (List *) extra->havingQual))
		return;
	if (gx_is_algorithm_call(function->funcexpr))
		plan_aggregates(root, input, output, extra);
}

/*
 * Whether the statement is an EXPLAIN that the client sent. Within a function it may only seem so,
 * and PL/pgSQL insists that a query without FROM is planned as a Result.
 */
static bool
explaining(void)
{
	return ActivePortal != NULL && ActivePortal->commandTag == CMDTAG_EXPLAIN &&
		   error_context_stack == NULL;
}

/* SELECT gpu_count(...), with no other clause. */
static void
plan_bare_count(PlannerInfo *root, RelOptInfo *output)
{
	const Query *query = root->parse;
	Path *path = output->pathlist != NIL ? linitial(output->pathlist) : NULL;
	ListCell *cell;

	if (path != NULL && IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (path == NULL || !IsA(path, GroupResultPath) || ((GroupResultPath *) path)->quals != NIL ||
		query->hasAggs || query->groupingSets != NIL || root->hasHavingQual)
		return;
	foreach(cell, root->processed_tlist)
	{
		Expr *call = lfirst_node(TargetEntry, cell)->expr;

		if (gx_is_count_call((Node *) call) && !is_for_shards(root, (Node *) call))
		{
			replace_paths(root, output, GX_SCAN_COUNT, (FuncExpr *) call, NULL, list_make1(call))
				->pathtarget = root->upper_targets[UPPERREL_FINAL];
			return;
		}
	}
}

static void
plan_upper(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
		   void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG)
		plan_grouping(root, input, output, extra);
	else if (stage == UPPERREL_FINAL && explaining())
		plan_bare_count(root, output);
}

void
gx_plan_match_init(void)
{
	RegisterCustomScanMethods(&gx_match_scan_methods);
	RegisterCustomScanMethods(&gx_count_scan_methods);
	RegisterCustomScanMethods(&gx_algorithm_scan_methods);
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = plan_from_item;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = plan_upper;
}
