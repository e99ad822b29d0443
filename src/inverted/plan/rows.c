/*
 * rows.c
 *	  Offers the planner a scan of a gpu index that returns the matching rows, and their scores.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "inverted/plan/path.h"

bool
gx_scans_same_rows(const GxTextSearch *search, const Path *path)
{
	const IndexPath *scan =
		(IndexPath *) (IsA(path, BitmapHeapPath) ? ((BitmapHeapPath *) path)->bitmapqual : path);
	ListCell *cell;

	if (path->param_info != search->join || !IsA(scan, IndexPath) ||
		scan->indexinfo != search->index)
		return false;
	foreach(cell, scan->indexclauses)
		if (!list_member_ptr(search->clauses, lfirst_node(IndexClause, cell)->rinfo))
			return false;
	return true;
}

/* What a bitmap scan would cost if it could take all the keys. */
static Cost
own_rows_cost(const GxTextSearch *search)
{
	const RelOptInfo *rel = search->index->rel;
	double rows = gx_candidate_rows(search);
	double pages = Min(index_pages_fetched(rows, rel->pages, 0, search->root), rel->pages);
	double density = sqrt(pages / Max(rel->pages, 1));

	return gx_search_startup_cost() + search->predicate_cost + search->policy_cost +
		   gx_search_run_cost(search->root, search->index, search->term_clauses) +
		   pages * (random_page_cost - (random_page_cost - seq_page_cost) * density) +
		   rows * cpu_index_tuple_cost + gx_filter_cost(search, rows);
}

/*
 * The cost of reading the matching rows from the table, or -1 if the planner has found better ways
 * than this index. The custom scan then replaces the access method's: it reads the same pages in
 * the same order, never turns lossy, and can tell EXPLAIN its device.
 */
static Cost
table_rows_cost(const GxTextSearch *search)
{
	Cost own = enable_bitmapscan && search->beyond_class ? own_rows_cost(search) : -1;
	ListCell *cell;

	/* Paths are sorted by cost. */
	foreach(cell, enable_bitmapscan ? search->index->rel->pathlist : NIL)
		if (gx_scans_same_rows(search, lfirst(cell)))
		{
			Cost replacing = GX_REPLACING_SHARE * ((Path *) lfirst(cell))->total_cost;

			return own >= 0 ? Min(own, replacing) : replacing;
		}
	return own;
}

/* Whether an expression has anything that a scan cannot compute from the rows as it reads them. */
static bool
is_computed_later(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0 || gx_var_is_nulled((Var *) node);
	return IsA(node, PlaceHolderVar) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		   IsA(node, GroupingFunc) || expression_tree_walker(node, is_computed_later, context);
}

/* Lists the largest parts of an expression that could be scores. As in score.c, CASE hides them. */
static bool
collect_candidates(Node *node, void *context)
{
	List **candidates = context;

	if (node == NULL || IsA(node, PlaceHolderVar) || IsA(node, CaseExpr))
		return false;
	if (!IsA(node, OpExpr) || exprType(node) != FLOAT8OID || is_computed_later(node, NULL))
		return expression_tree_walker(node, collect_candidates, context);
	*candidates = lappend(*candidates, node);
	return false;
}

/*
 * Those parts of the query's results, in the terms of a partition or a branch of UNION ALL. The
 * whole list cannot be translated: a branch's computed column has no form above an outer join.
 */
static List *
targets_in_child(PlannerInfo *root, RelOptInfo *child)
{
	List *candidates = NIL;

	(void) collect_candidates((Node *) root->processed_tlist, &candidates);
	return (List *) gx_translate_to_child(root, (Node *) candidates, child);
}

List *
gx_score_readers(const GxTextSearch *search)
{
	RelOptInfo *rel = search->index->rel;

	return list_make2(extract_actual_clauses(search->residual, false),
					  rel->reloptkind == RELOPT_OTHER_MEMBER_REL
						  ? targets_in_child(search->root, rel)
						  : search->root->processed_tlist);
}

/* A score that the query's results or the residual quals need of the matching rows, or NULL. */
static const GxTextOrder *
wanted_score(const GxTextSearch *search)
{
	if (search->join != NULL)
		return NULL;
	if (search->order != NULL && !gx_order_spans_indexes(&search->order->planned) &&
		!gx_is_distance((Node *) search->order->score) &&
		search->order->planned.parts->similarity == 0)
		return search->order;
	return gx_find_score(search, gx_score_readers(search));
}

/*
 * The columns that the table yields only for join clauses, all of which the search takes over.
 * Equalities, placeholders and lateral references could need them without showing in those.
 */
static uint64
unread_attributes(const GxTextSearch *search)
{
	const RelOptInfo *rel = search->index->rel;
	uint64 unread = 0;
	Bitmapset *needed = NULL;
	ListCell *cell;

	if (search->join == NULL || rel->reloptkind != RELOPT_BASEREL || rel->has_eclass_joins ||
		search->root->placeholder_list != NIL || !bms_is_empty(rel->lateral_referencers))
		return 0;
	foreach(cell,
			list_concat(list_difference_ptr(rel->joininfo, search->clauses), search->residual))
		pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, rel->relid, &needed);
	foreach(cell, rel->reltarget->exprs)
	{
		const Var *column = lfirst_node(Var, cell);

		if (column->varattno > 0 && column->varattno < 64 &&
			!bms_is_member(column->varattno - FirstLowInvalidHeapAttributeNumber, needed) &&
			!bms_is_member(0, rel->attr_needed[column->varattno - rel->min_attr]))
			unread |= (uint64) 1 << column->varattno;
	}
	return unread;
}

/*
 * Whether a statement's parameters are unknown, and no value of theirs would make another plan much
 * better: the index decides every condition, and the rows may come in any order.
 */
static bool
suits_any_parameter(const GxTextSearch *search)
{
	const PlannerInfo *root = search->root;

	return search->unknown && search->exact && search->residual == NIL &&
		   root->query_pathkeys == NIL && root->parent_root == NULL && gx_is_only_table(root) &&
		   !bms_is_empty(pull_paramids((Expr *) search->arguments));
}

void
gx_add_rows_path(const GxTextSearch *search)
{
	RelOptInfo *rel = search->index->rel;
	Cost startup = gx_search_startup_cost();
	bool generic = suits_any_parameter(search);
	const GxTextOrder *score;
	GxTextPlan *plan;
	Cost total;
	Path *path;

	if (search->clauses == NIL)
		return;
	if (generic || (search->join == NULL && enable_indexonlyscan && gx_needs_only_id(search, NIL)))
		total = startup + gx_text_visible_cost(search) +
				gx_capped_if_unknown(search, gx_filter_cost(search, gx_candidate_rows(search)));
	else
		total = table_rows_cost(search);
	score = wanted_score(search);
	if (total < 0 && score != NULL && search->term_clauses != NIL)
		total = own_rows_cost(search);
	if (total < 0)
		return;
	path = &gx_text_path(search, GX_SHAPE_ROWS, rel->reltarget, score, &plan)->path;
	plan->unread_attributes = unread_attributes(search);
	path->rows = search->join != NULL ? search->join->ppi_rows : rel->rows;
	if (generic)
		path->rows = Min(path->rows, GX_GENERIC_ROWS);
	path->startup_cost = GX_REPLACING_SHARE * startup;
	path->total_cost = total;

	/* The first few rows by that score are a ranked scan's to give. */
	if (score != NULL && search->term_clauses != NIL &&
		(search->order == NULL || search->root->tuple_fraction <= 0))
		gx_undercut_scoring(search, path);
	add_path(rel, path);
}

/*
 * The joins by an extension's operator, such as a.name % b.name. PostgreSQL offers no path for
 * them, since no operator class of ours can list it.
 */
static List *
foreign_joins(PlannerInfo *root, IndexOptInfo *index)
{
	RelOptInfo *rel = index->rel;
	List *joins = NIL;
	ListCell *cell;

	foreach(cell, bms_is_empty(rel->lateral_relids) ? rel->joininfo : NIL)
	{
		RestrictInfo *join = lfirst(cell);
		const GxTextSearch *search;
		ParamPathInfo *outer;

		if (!IsA(join->clause, OpExpr) || ((OpExpr *) join->clause)->opno < FirstNormalObjectId ||
			!join_clause_is_movable_to(join, rel))
			continue;
		outer =
			get_baserel_parampathinfo(root, rel, bms_difference(join->clause_relids, rel->relids));
		search = outer != NULL ? gx_text_search(root, index, outer) : NULL;
		if (search != NULL && search->beyond_class && list_member_ptr(search->term_clauses, join))
			joins = list_append_unique_ptr(joins, outer);
	}
	return joins;
}

void
gx_add_inner_paths(PlannerInfo *root, IndexOptInfo *index)
{
	List *joins;
	ListCell *cell;

	/* A join of partitions would have to translate the path's expressions. */
	if (index->rel->consider_partitionwise_join)
		return;
	joins = foreign_joins(root, index);
	foreach(cell, index->rel->pathlist)
		if (((Path *) lfirst(cell))->param_info != NULL)
			joins = list_append_unique_ptr(joins, ((Path *) lfirst(cell))->param_info);
	foreach(cell, joins)
	{
		const GxTextSearch *search = gx_text_search(root, index, lfirst(cell));

		if (search != NULL)
			gx_add_rows_path(search);
	}
}
