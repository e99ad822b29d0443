/*
 * count.c
 *	  Plans count(*), alone or by a key column, onto a gpu index.
 *
 * The scan of each table or partition yields partial counts, and an ordinary Finalize Aggregate
 * adds them up. That step also serves HAVING and expressions of the key column, and lets a scan
 * whose conditions turn out to need a recheck yield each row as a count of one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "compat.h"
#include "scan/counting.h"
#include "scan/scan.h"
#include "inverted/plan/path.h"

/* Counting is never slower than listing the rows, even where a low estimate makes it look alike. */
#define STARTUP_SHARE 0.9

static bool
is_never_null(const PlannerInfo *root, const RelOptInfo *rel, const Node *node)
{
	const Var *column = (const Var *) node;
	HeapTuple tuple;
	bool declared;

	if (!IsA(node, Var) || column->varno != (int) rel->relid || column->varattno < 1)
		return false;
	if (!gx_not_null_is_valid(rel, column->varattno))
		return false;
	tuple = SearchSysCache2(ATTNUM, ObjectIdGetDatum(root->simple_rte_array[rel->relid]->relid),
							Int16GetDatum(column->varattno));
	declared = ((Form_pg_attribute) GETSTRUCT(tuple))->attnotnull;
	ReleaseSysCache(tuple);
	return declared;
}

/* Whether an aggregate counts every row of a table. */
static bool
counts_rows(const PlannerInfo *root, const RelOptInfo *rel, const Aggref *call)
{
	const Node *argument;

	return gx_counts_rows((const Node *) call, &argument) ||
		   (argument != NULL && is_never_null(root, rel, argument));
}

/* What partial aggregation must yield: the groups' keys, and the aggregates' partial forms. */
static PathTarget *
partial_target(PlannerInfo *root, const RelOptInfo *grouped, Node *having)
{
	PathTarget *target = create_empty_pathtarget();
	List *others = list_make1(having);
	ListCell *cell;

	foreach(cell, grouped->reltarget->exprs)
	{
		Index reference =
			get_pathtarget_sortgroupref(grouped->reltarget, foreach_current_index(cell));

		if (reference != 0 &&
			get_sortgroupref_clause_noerr(reference, gx_group_clause(root)) != NULL)
			add_column_to_pathtarget(target, lfirst(cell), reference);
		else
			others = lappend(others, lfirst(cell));
	}
	others = pull_var_clause((Node *) others, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												  PVC_INCLUDE_PLACEHOLDERS);
	add_new_columns_to_pathtarget(target, copyObject(others));
	foreach(cell, target->exprs)
		if (IsA(lfirst(cell), Aggref))
			mark_partial_aggref(lfirst(cell), AGGSPLIT_INITIAL_SERIAL);
	return set_pathtarget_cost_width(root, target);
}

/*
 * Finds the one column that the target and the residual quals depend on, or -1. Returns false if
 * the index cannot yield all that they need.
 */
static bool
find_facet(const GxTextSearch *search, const PathTarget *target, int *facet)
{
	Node *needed =
		(Node *) list_make2(target->exprs, extract_actual_clauses(search->residual, false));
	List *inputs = pull_var_clause(needed, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	ListCell *cell;

	*facet = -1;
	foreach(cell, inputs)
	{
		Node *input = lfirst(cell);
		int column = -1;

		if (IsA(input, Aggref))
		{
			if (!counts_rows(search->root, search->index->rel, (Aggref *) input))
				return false;
			continue;
		}
		for (int i = 0; IsA(input, Var) && i < search->index->nkeycolumns; i++)
			if (search->description->columns[i].class->decode != NULL &&
				search->index->indexkeys[i] != 0 &&
				search->index->indexkeys[i] == ((Var *) input)->varattno)
				column = i;
		if (column < 0 || (*facet >= 0 && column != *facet))
			return false;
		*facet = column;
	}
	return !gx_may_be_volatile(search->root, needed);
}

/* A scan that yields partial counts from one index, or NULL. */
static Path *
index_count_path(PlannerInfo *root, IndexOptInfo *index, PathTarget *target, double groups)
{
	const GxTextSearch *search = gx_text_search(root, index, NULL);
	GxTextPlan *plan;
	Path *path;
	int facet;

	if (search == NULL || !search->exact || !find_facet(search, target, &facet) ||
		(search->clauses == NIL && facet < 0))
		return NULL;
	path = &gx_text_path(search, GX_SHAPE_COUNT, target, NULL, &plan)->path;
	plan->facet_column = facet;
	plan->covered_attribute =
		(AttrNumber) (facet >= 0 ? index->indexkeys[facet] : InvalidAttrNumber);
	path->rows = Min(groups, index->rel->rows);
	path->startup_cost = STARTUP_SHARE * gx_search_startup_cost() + gx_text_visible_cost(search);
	path->total_cost = path->startup_cost + path->rows * cpu_tuple_cost;
	return path;
}

/* The cheapest such scan of a table, or NULL. */
static Path *
table_count_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, double groups)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, gx_scan_may_skip_heap(root, rel) ? rel->indexlist : NIL)
	{
		Path *path = index_count_path(root, lfirst(cell), target, groups);

		if (path != NULL && (best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

/*
 * Appends a scan for a table, or for each partition that pruning left. Returns false if one fails.
 */
static bool
collect_scans(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, double groups, List **scans)
{
	if (rel->part_rels == NULL)
	{
		*scans = lappend(*scans, table_count_path(root, rel, target, groups));
		return llast(*scans) != NULL;
	}
	for (int i = -1; (i = bms_next_member(rel->live_parts, i)) >= 0;)
	{
		RelOptInfo *partition = rel->part_rels[i];
		PathTarget *translated = copy_pathtarget(target);

		if (partition == NULL || IS_DUMMY_REL(partition))
			continue;
		translated->exprs = (List *) adjust_appendrel_attrs(
			root, (Node *) target->exprs, 1, &root->append_rel_array[partition->relid]);
		if (!collect_scans(root, partition, translated, groups, scans))
			return false;
	}
	return true;
}

/* Whether any table of the query has a gpu index. */
static bool
any_inverted_index(const PlannerInfo *root)
{
	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (root->simple_rel_array[i] != NULL && gx_has_inverted_index(root->simple_rel_array[i]))
			return true;
	return false;
}

/* Spares other aggregates the work of finding out that no index can compute them. */
static bool
only_counts(const PlannerInfo *root)
{
	ListCell *cell;

	foreach(cell, root->aggtransinfos)
	{
		Oid function = ((AggTransInfo *) lfirst(cell))->transfn_oid;

		if (function != F_INT8INC && function != F_INT8INC_ANY)
			return false;
	}
	return true;
}

static AggStrategy
strategy_for(const PlannerInfo *root)
{
	if (root->parse->groupClause == NIL)
		return AGG_PLAIN;

	/*
	 * If WHERE fixes every key there is one group, but unlike AGG_PLAIN's it needs a row to exist.
	 */
	return gx_group_clause(root) == NIL ? AGG_SORTED : AGG_HASHED;
}

void
gx_add_count_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
				  const GroupPathExtraData *extra)
{
	AggClauseCosts costs = {0};
	PathTarget *target;
	List *scans = NIL;
	double groups;
	Path *path;

	if (!any_inverted_index(root) || !enable_indexonlyscan || !root->parse->hasAggs ||
		!only_counts(root) || root->parse->groupingSets != NIL || root->parse->hasTargetSRFs ||
		IS_DUMMY_REL(input) || !grouping_is_hashable(gx_group_clause(root)))
		return;
	target = partial_target(root, grouped, extra->havingQual);
	groups =
		estimate_num_groups(root, get_sortgrouplist_exprs(gx_group_clause(root), extra->targetList),
							input->rows, NULL, NULL);
	if (!collect_scans(root, input, target, groups, &scans) || scans == NIL)
		return;

	path = linitial(scans);
	if (path->parent != input)
	{
		path = gx_append_path(root, input, scans);
		path->pathtarget = target;
	}
	get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
	add_path(grouped, &create_agg_path(root, grouped, path, grouped->reltarget, strategy_for(root),
									   AGGSPLIT_FINAL_DESERIAL, gx_group_clause(root),
									   (List *) extra->havingQual, &costs, groups)
						   ->path);
}
