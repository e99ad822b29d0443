/*
 * text_path.c
 *	  Offers the planner custom scans over gpu indexes: ranked rows, and matching rows.
 *
 * The hooks need no preloading, because the planner loads this library when it opens the index.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"

#include "init.h"
#include "plan/scan.h"
#include "plan/text_batch.h"
#include "plan/text_bind.h"
#include "plan/text_path.h"
#include "plan/text_shard.h"

/* Rows to ask for at first when only some are wanted, and when all are. */
#define FEW_ROWS 128
#define ALL_RANKED_ROWS 4096
#define ALL_ROWS 262144

/* A tie-break reads on to the end of the last tie, and to ask twice would cost a second search. */
#define TIED_ROWS 2.5f

/*
 * A prepared statement is planned anew at each execution until its generic plan looks no dearer
 * than the plans for known values, and planning takes longer than most searches. So a scan that is
 * best whatever the values are has these bounds on its estimates while they are unknown.
 */
#define GENERIC_COST (100 * cpu_tuple_cost)
#define GENERIC_ROWS 100

/* The share of the postings that a ranked search reads; bounds on scores exclude the rest. */
#define RANKED_SHARE 0.1

/* Enough of a discount that the planner does not take two costs to be equal. */
#define REPLACING_SHARE 0.98

/* The members of a path's custom_private. */
enum
{
	PATH_PLAN,
	PATH_EXPRS,
	PATH_COLUMNS,
	PATH_LEFTOVER
};

static get_relation_info_hook_type next_table_hook;
static set_rel_pathlist_hook_type next_scan_hook;
static create_upper_paths_hook_type next_upper_hook;

static const GxTextPlan *
plan_of(const CustomPath *path)
{
	return (GxTextPlan *) DatumGetPointer(
		((Const *) list_nth(path->custom_private, PATH_PLAN))->constvalue);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	List *private = path->custom_private;
	CustomScan *scan = gx_scan_plan(path, tlist, list_nth(private, PATH_COLUMNS),
									&gx_text_scan_methods[plan_of(path)->shape]);

	/* clauses are in the order in which they should run. */
	scan->scan.plan.qual = extract_actual_clauses(
		list_difference_ptr(clauses,
							list_difference_ptr(clauses, list_nth(private, PATH_LEFTOVER))),
		false);
	scan->scan.scanrelid = rel->relid;
	scan->custom_plans = children;
	scan->custom_exprs = list_nth(private, PATH_EXPRS);
	scan->custom_private = list_make1(list_nth(private, PATH_PLAN));
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuIndex",
											   .PlanCustomPath = make_plan};

/* The columns of the table, and the aggregates, that some expressions mention. */
static List *
mentioned_columns(List *expressions)
{
	return list_concat_unique(
		NIL,
		pull_var_clause((Node *) expressions, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS));
}

/* Whether the query's LIMIT counts rows in the order in which a scan of this shape gives them. */
static bool
limit_applies(const PlannerInfo *root, GxTextShape shape)
{
	const Query *query = root->parse;

	return query->limitCount != NULL && !query->hasAggs && !query->hasWindowFuncs &&
		   query->groupClause == NIL && query->distinctClause == NIL &&
		   (shape == GX_SHAPE_RANKED || query->sortClause == NIL);
}

/* LIMIT and OFFSET, if the scan may evaluate them too. */
static List *
limit_expressions(const PlannerInfo *root, GxTextShape shape)
{
	List *limits = list_make1(root->parse->limitCount);

	if (root->parse->limitOffset != NULL)
		limits = lappend(limits, root->parse->limitOffset);
	if (!limit_applies(root, shape) || !gx_is_scan_constant((Node *) limits) ||
		contain_subplans((Node *) limits))
		return NIL;
	return copyObject(limits);
}

/* The table's column that the index includes, or none. */
static AttrNumber
included_attribute(const GxTextSearch *search)
{
	const IndexOptInfo *index = search->index;

	return (AttrNumber) (index->ncolumns > index->nkeycolumns ? index->indexkeys[index->nkeycolumns]
															  : InvalidAttrNumber);
}

static Selectivity
selectivity_of(const GxTextSearch *search, List *clauses)
{
	return clauselist_selectivity(search->root, clauses, (int) search->index->rel->relid,
								  JOIN_INNER, NULL);
}

static GxTextPlan *
make_text_plan(const GxTextSearch *search, GxTextShape shape)
{
	Size size = offsetof(GxTextPlan, keys) + list_length(search->keys) * sizeof(GxPlannedKey);
	GxTextPlan *plan = palloc0(size);
	ListCell *cell;

	SET_VARSIZE(plan, size);
	plan->shape = shape;
	plan->index = search->index->indexoid;
	plan->facet_column = -1;
	plan->free_attribute = included_attribute(search);
	plan->first_piece = shape == GX_SHAPE_RANKED ? ALL_RANKED_ROWS : ALL_ROWS;
	if (search->root->tuple_fraction > 0 && !search->root->parse->hasAggs)
		plan->first_piece = FEW_ROWS;
	plan->rows_per_result = (float) (1 / Max(selectivity_of(search, search->leftover), 0.001));
	foreach(cell, search->keys)
		plan->keys[plan->nkeys++] = *(GxPlannedKey *) lfirst(cell);
	return plan;
}

CustomPath *
gx_text_path(const GxTextSearch *search, GxTextShape shape, PathTarget *target,
			 const GxTextOrder *order, GxTextPlan **plan)
{
	CustomPath *path = gx_scan_path(search->root, search->index->rel, &path_methods);
	List *conditions = extract_actual_clauses(search->clauses, false);
	List *quals = extract_actual_clauses(search->leftover, false);
	List *columns = mentioned_columns(list_make3(target->exprs, conditions, quals));
	List *exprs = list_make2(conditions, search->arguments);

	*plan = make_text_plan(search, shape);
	if (order != NULL)
	{
		(*plan)->order = order->planned;
		columns = list_concat_unique(columns, mentioned_columns(list_make1(order->score)));
		columns = lappend(columns, order->score);
		exprs = list_concat(
			exprs,
			list_make4(order->queries, order->factors, list_make1(gx_score_from_row(order->score)),
					   shape == GX_SHAPE_RANKED ? gx_score_thresholds(order, quals) : NIL));
	}
	else
		exprs = list_concat(exprs, list_make4(NIL, NIL, NIL, NIL));
	exprs = lappend(exprs, limit_expressions(search->root, shape));

	path->path.pathtarget = target;
	path->custom_private =
		list_make4(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(*plan), false, false),
				   exprs, columns, search->leftover);
	return path;
}

/* How many of the index's rows pass the keys. */
static double
candidate_rows(const GxTextSearch *search)
{
	return clamp_row_est(selectivity_of(search, search->clauses) * search->index->tuples);
}

/* The cost of checking in the heap those of some rows whose pages are not all-visible. */
static Cost
visibility_cost(const RelOptInfo *rel, double rows)
{
	return Min(rows, rel->pages) * (1 - rel->allvisfrac) * seq_page_cost;
}

static Cost
capped_if_unknown(const GxTextSearch *search, Cost cost)
{
	return search->unknown && search->leftover == NIL ? Min(cost, GENERIC_COST) : cost;
}

Cost
gx_text_visible_cost(const GxTextSearch *search)
{
	return capped_if_unknown(search,
							 gx_search_run_cost(search->root, search->index, search->term_clauses) +
								 visibility_cost(search->index->rel, candidate_rows(search)));
}

/* Whether the query needs no column but the id, given those that only the score reads. */
static bool
needs_only_id(const GxTextSearch *search, List *scored)
{
	List *columns = mentioned_columns(list_make2(search->index->rel->reltarget->exprs,
												 extract_actual_clauses(search->leftover, false)));
	AttrNumber id = included_attribute(search);
	ListCell *cell;

	foreach(cell, columns)
	{
		const Var *column = lfirst(cell);

		if ((id == InvalidAttrNumber || column->varattno != id) && !list_member(scored, column))
			return false;
	}
	return search->exact;
}

/* The cost of passing some rows through the quals. */
static Cost
filter_cost(const GxTextSearch *search, double rows)
{
	QualCost quals;

	cost_qual_eval(&quals, search->exact ? search->leftover : search->index->rel->baserestrictinfo,
				   search->root);
	return rows * (cpu_tuple_cost + quals.per_tuple);
}

bool
gx_scans_same_rows(const GxTextSearch *search, const Path *path)
{
	const IndexPath *scan =
		(IndexPath *) (IsA(path, BitmapHeapPath) ? ((BitmapHeapPath *) path)->bitmapqual : path);
	ListCell *cell;

	if (path->param_info != NULL || !IsA(scan, IndexPath) || scan->indexinfo != search->index)
		return false;
	foreach(cell, scan->indexclauses)
		if (!list_member_ptr(search->clauses, lfirst_node(IndexClause, cell)->rinfo))
			return false;
	return true;
}

/*
 * The cost of reading the matching rows from the table, or -1 if the planner has found better ways
 * than this index. The custom scan then replaces the access method's: it reads the same pages in
 * the same order, never turns lossy, and can tell EXPLAIN its device.
 */
static Cost
table_rows_cost(const GxTextSearch *search)
{
	ListCell *cell;

	/* Paths are sorted by cost. */
	foreach(cell, enable_bitmapscan ? search->index->rel->pathlist : NIL)
		if (gx_scans_same_rows(search, lfirst(cell)))
			return REPLACING_SHARE * ((Path *) lfirst(cell))->total_cost;
	return -1;
}

/* Whether the query joins nothing, so that a scan's rows go straight to its LIMIT and targets. */
static bool
is_only_table(const PlannerInfo *root)
{
	return bms_membership(root->all_baserels) == BMS_SINGLETON;
}

/* A score that the query's results or the leftover quals need of the matching rows, or NULL. */
static const GxTextOrder *
wanted_score(const GxTextSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = search->index->rel;
	Node *targets = is_only_table(root) ? (Node *) root->processed_tlist : NULL;

	if (targets != NULL && rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
#if PG_VERSION_NUM >= 160000
		targets = adjust_appendrel_attrs_multilevel(root, targets, rel, rel->top_parent);
#else
		targets =
			adjust_appendrel_attrs_multilevel(root, targets, rel->relids, rel->top_parent_relids);
#endif
	return gx_find_score(search,
						 list_make2(extract_actual_clauses(search->leftover, false), targets));
}

static void
add_rows_path(const GxTextSearch *search)
{
	RelOptInfo *rel = search->index->rel;
	Cost startup = gx_search_startup_cost();
	GxTextPlan *plan;
	Cost total;
	Path *path;

	if (search->clauses == NIL)
		return;
	if (enable_indexonlyscan && needs_only_id(search, NIL))
		total = startup + gx_text_visible_cost(search) +
				capped_if_unknown(search, filter_cost(search, candidate_rows(search)));
	else
		total = table_rows_cost(search);
	if (total < 0)
		return;
	path = &gx_text_path(search, GX_SHAPE_ROWS, rel->reltarget, wanted_score(search), &plan)->path;
	path->rows = rel->rows;
	path->startup_cost = REPLACING_SHARE * startup;
	path->total_cost = total;
	add_path(rel, path);
}

/* The cost of returning some ranked rows. */
static Cost
ranked_rows_cost(const GxTextSearch *search, const GxTextOrder *order, double rows)
{
	const RelOptInfo *rel = search->index->rel;
	Cost pages = visibility_cost(rel, rows);
	bool merges = gx_order_spans_indexes(&order->planned);
	QualCost scoring = {0};

	if (merges || !needs_only_id(search, mentioned_columns(list_make1(order->score))))
		pages = random_page_cost *
				index_pages_fetched(rows, rel->pages, search->index->pages, search->root);
	if (merges)
	{
		cost_qual_eval_node(&scoring, (Node *) order->score, search->root);
		return pages + rows * scoring.per_tuple + filter_cost(search, rows);
	}

	/* The planner will charge each result for computing a score that this scan hands over. */
	if (is_only_table(search->root))
		cost_qual_eval_node(&scoring, (Node *) order->score, search->root);
	return Max(pages - rows * selectivity_of(search, search->leftover) * scoring.per_tuple, 0) +
		   filter_cost(search, rows);
}

/* How many of a ranked scan's rows can reach the result, about; 0 if that may be any of them. */
static double
rows_within_limit(const GxTextSearch *search)
{
	const PlannerInfo *root = search->root;
	const Query *query = root->parse;

	if (limit_expressions(root, GX_SHAPE_RANKED) == NIL || !is_only_table(root) ||
		query->limitOption != LIMIT_OPTION_COUNT || query->hasTargetSRFs ||
		query->groupingSets != NIL || root->hasHavingQual || root->rowMarks != NIL)
		return 0;
	return root->limit_tuples > 0 ? root->limit_tuples : GENERIC_ROWS;
}

/* Gives a ranked path a tail, if one is cheaper than to read on in the index. */
static void
add_tail(const GxTextSearch *search, const GxTextOrder *order, CustomPath *path, GxTextPlan *plan)
{
	List *quals = extract_actual_clauses(search->leftover, false);
	Path *tail;

	if ((quals == NIL && list_length(search->root->query_pathkeys) == 1) ||
		search->term_clauses != NIL || gx_is_distance((Node *) order->score) ||
		gx_score_thresholds(order, quals) != NIL)
		return;
	quals = extract_actual_clauses(search->index->rel->baserestrictinfo, false);
	if (contain_volatile_functions((Node *) quals) || contain_subplans((Node *) quals))
		return;
	tail = gx_tail_path(search, rows_within_limit(search),
						ranked_rows_cost(search, order, candidate_rows(search)),
						&plan->tail_is_ordered);
	path->custom_paths = tail != NULL ? list_make1(tail) : NIL;
}

/*
 * Under quals that no index tests, a merge may read every row that has a query word. So it is
 * planned only when the quals' selectivity is more than a guess.
 */
static bool
is_blind_merge(const GxTextSearch *search, const GxTextOrder *order)
{
	ListCell *cell;

	if (search->leftover == NIL || !gx_order_spans_indexes(&order->planned))
		return false;
	foreach(cell, order->queries)
		if (!IsA(lfirst(cell), Const))
			return true;
	return false;
}

static void
add_ranked_path(const GxTextSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = search->index->rel;
	const GxTextOrder *order =
		root->query_pathkeys != NIL ? gx_text_order(search, linitial(root->query_pathkeys)) : NULL;
	double share = 1;
	CustomPath *custom;
	GxTextPlan *plan;
	Path *path;

	if (order == NULL || is_blind_merge(search, order))
		return;

	/* The planner takes a LIMIT that it does not know to be a tenth of the path's rows. */
	if (limit_applies(root, GX_SHAPE_RANKED) && root->limit_tuples < 0 &&
		root->tuple_fraction > 0 && is_only_table(root))
		share = Min(1, GENERIC_ROWS / rel->rows);

	custom = gx_text_path(search, GX_SHAPE_RANKED, rel->reltarget, order, &plan);
	add_tail(search, order, custom, plan);
	path = &custom->path;
	path->pathkeys = list_make1(linitial(root->query_pathkeys));
	if (list_length(root->query_pathkeys) > 1)
		plan->rows_per_result *= TIED_ROWS;
	path->rows = rel->rows * share;
	path->startup_cost =
		gx_search_startup_cost() +
		capped_if_unknown(
			search, RANKED_SHARE * gx_search_run_cost(root, search->index, search->term_clauses));
	path->total_cost =
		path->startup_cost +
		capped_if_unknown(search, ranked_rows_cost(search, order, candidate_rows(search) * share));
	add_path(rel, path);
}

/* Runs before the table's restrictions are estimated, or copied to it from its parent. */
static void
note_table(PlannerInfo *root, Oid table, bool is_parent, RelOptInfo *rel)
{
	if (next_table_hook != NULL)
		next_table_hook(root, table, is_parent, rel);
	if (gx_has_inverted_index(rel))
		gx_bind_arrays(root, rel);
}

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel, Index number, RangeTblEntry *entry)
{
	ListCell *cell;

	if (next_scan_hook != NULL)
		next_scan_hook(root, rel, number, entry);
	if (entry->rtekind == RTE_SUBQUERY || entry->rtekind == RTE_CTE)
		gx_bind_arrays(root, rel);
	if (entry->rtekind == RTE_FUNCTION)
	{
		gx_supply_arguments(rel, entry);
		gx_add_batch_path(root, rel, entry);
	}
	foreach(cell, rel->indexlist)
	{
		const GxTextSearch *search = gx_text_search(root, lfirst(cell));

		if (search == NULL || IS_DUMMY_REL(rel))
			continue;
		add_rows_path(search);
		add_ranked_path(search);
	}
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				void *extra)
{
	if (next_upper_hook != NULL)
		next_upper_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG && IS_SIMPLE_REL(input))
		gx_add_count_path(root, input, output, extra);
}

void
gx_plan_text_init(void)
{
	for (int shape = 0; shape < GX_SHAPES; shape++)
		RegisterCustomScanMethods(&gx_text_scan_methods[shape]);
	RegisterCustomScanMethods(&gx_batch_scan_methods);
	gx_inverted_costestimate = gx_text_costestimate;
	next_table_hook = get_relation_info_hook;
	get_relation_info_hook = note_table;
	next_scan_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_scan_paths;
	next_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = add_upper_paths;
}
