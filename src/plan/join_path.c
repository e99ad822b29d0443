/*
 * join_path.c
 *	  Costs a pattern as a path, and turns that path into a plan.
 *
 * The costs are those of the engine on a few CPU threads, so that a plan stays a good one when the
 * GPU is busy or absent.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "plan/join_pattern.h"
#include "plan/scan.h"

/* In units of cpu_tuple_cost, which stands for about 40 ns. */
#define CALL_COST 20000.0	/* the trip to the engine, with room for it to be cold */
#define LISTING_COST 5000.0 /* further trips for the pieces of a listing */
#define MASK_COST 10000.0	/* starting a Level-CSR under a filter's mask */

/* The same for each row or match. */
#define INPUT_ROW_COST 0.15	   /* screening, and a share of building the Level-CSR */
#define MASKED_ROW_COST 0.8	   /* building it anew under a mask */
#define UNSURE_ROW_COST 0.3	   /* checking a row on a page that is not all-visible */
#define SELECTED_ROW_COST 0.5  /* putting a row that passed a filter in the mask */
#define MADE_EDGE_COST 4.0	   /* for a row with a NULL end, or whose values are compared */
#define RANK_COST 15.0		   /* sorting a compared value that is not its own key */
#define PARTIAL_MATCH_COST 0.1 /* a row of an intermediate result, in the engine */
#define MATCH_COST 2.0		   /* listing a match and making its tuple */
#define FETCH_COST 16.0		   /* finding and reading one table's row for a match */

/* The share of fetches that must read a page. */
#define FETCH_MISSES 0.01

/* The items of a path's custom_private. */
enum
{
	PATH_ITEMS, /* the plan's custom_private */
	PATH_COLUMNS,
	PATH_EXPRESSIONS,
	PATH_HAVING
};

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = gx_scan_plan(path, tlist, list_nth(path->custom_private, PATH_COLUMNS),
									&gx_join_scan_methods);

	scan->scan.plan.qual = list_nth(path->custom_private, PATH_HAVING);
	scan->custom_exprs = list_nth(path->custom_private, PATH_EXPRESSIONS);
	scan->custom_private = list_nth(path->custom_private, PATH_ITEMS);
	scan->custom_plans = children;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuJoin",
											   .PlanCustomPath = make_plan};

/* The cheapest of some paths that reads the heap, and so knows each row's TID. */
static Path *
cheapest_heap_scan(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL &&
			(path->pathtype == T_SeqScan || path->pathtype == T_IndexScan ||
			 path->pathtype == T_BitmapHeapScan || path->pathtype == T_TidScan ||
			 path->pathtype == T_TidRangeScan))
			return path;
	}
	return NULL;
}

static Expr *
column_of(PlannerInfo *root, const RelOptInfo *rel, AttrNumber column)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(planner_rt_fetch(rel->relid, root)->relid, column, &type, &typmod,
						  &collation);
	return (Expr *) makeVar((int) rel->relid, column, type, typmod, collation, 0);
}

/* Moves an expression's columns and parameters to a filter's target, and reads them from there. */
static Node *
move_operands(Node *node, PathTarget *target)
{
	if (node == NULL || !(IsA(node, Var) || IsA(node, Param)))
		return expression_tree_mutator(node, move_operands, target);
	add_column_to_pathtarget(target, (Expr *) node, 0);
	return (Node *) makeVar(OUTER_VAR, (AttrNumber) list_length(target->exprs), exprType(node),
							exprTypmod(node), exprCollation(node), 0);
}

/* The fields in terms of their filters' targets, which are laid out alike for all leaves. */
static List *
field_expressions(const GxJoinPattern *pattern)
{
	PathTarget targets[GX_JOIN_MAX_TABLES] = {0};
	List *expressions = NIL;

	for (int i = 0; i < pattern->spec.nfields; i++)
	{
		PathTarget *target = &targets[pattern->spec.fields[i].relation];

		while (list_length(target->exprs) < GX_SCANNED_OPERANDS)
			add_column_to_pathtarget(target, NULL, 0);
		expressions =
			lappend(expressions, move_operands(linitial(list_nth(pattern->fields, i)), target));
	}
	fix_opfuncids((Node *) expressions);
	return expressions;
}

/* What the filter of a relation's number-th leaf returns. Adds the cost of its edges to *cost. */
static PathTarget *
filter_target(PlannerInfo *root, const GxJoinPattern *pattern, int relation, const GxJoinLeaf *leaf,
			  int number, double *cost)
{
	PathTarget *target = create_empty_pathtarget();

	add_column_to_pathtarget(target, column_of(root, leaf->rel, SelfItemPointerAttributeNumber), 0);
	for (int end = 0; end < 2 && pattern->spec.end_inputs[relation] != 0; end++)
	{
		add_column_to_pathtarget(
			target,
			column_of(root, leaf->rel,
					  (AttrNumber) leaf->index->indexkeys[Min(end, leaf->index->nkeycolumns - 1)]),
			0);
		*cost += MADE_EDGE_COST;
	}
	for (int i = 0; i < pattern->spec.nfields; i++)
		if (pattern->spec.fields[i].relation == relation)
		{
			Node *field = list_nth(list_nth(pattern->fields, i), number);
			QualCost computing;

			move_operands(field, target);
			cost_qual_eval_node(&computing, field, root);
			*cost += cpu_tuple_cost > 0 ? computing.per_tuple / cpu_tuple_cost : 0;
			*cost += MADE_EDGE_COST + RANK_COST * OidIsValid(pattern->spec.fields[i].less);
		}
	return set_pathtarget_cost_width(root, target);
}

/* A path that gives a target for the rows which pass a table's clauses. */
static Path *
filter_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target)
{
	Path *serial = cheapest_heap_scan(rel->pathlist);
	Path *partial = cheapest_heap_scan(rel->partial_pathlist);

	if (serial == NULL)
		serial = create_seqscan_path(root, rel, NULL, 0);
	serial = (Path *) create_projection_path(root, rel, serial, target);
	if (partial == NULL || !is_parallel_safe(root, (Node *) target->exprs))
		return serial;
	partial = (Path *) create_projection_path(root, rel, partial, target);
	partial = (Path *) create_gather_path(root, rel, partial, target, NULL, &rel->rows);
	return partial->total_cost < serial->total_cost ? partial : serial;
}

/* Adds the cost of reading a table's number-th leaf, and its filter if it has one. */
static void
add_leaf(PlannerInfo *root, CustomPath *path, const GxJoinPattern *pattern, int table, int number)
{
	const GxJoinLeaf *leaf = list_nth(pattern->members[table].leaves, number);
	double per_row =
		MADE_EDGE_COST * gx_join_null_share(root, leaf, pattern->spec.tables[table].null_ends);

	if (pattern->members[table].filtered)
	{
		double per_selected = SELECTED_ROW_COST;
		Path *filter =
			filter_path(root, leaf->rel,
						filter_target(root, pattern, pattern->spec.tables[table].relation, leaf,
									  number, &per_selected));

		path->custom_paths = lappend(path->custom_paths, filter);
		path->path.startup_cost +=
			filter->total_cost + (MASK_COST + filter->rows * per_selected) * cpu_tuple_cost;
		per_row += MASKED_ROW_COST;
	}
	else
		per_row += UNSURE_ROW_COST * (1 - leaf->rel->allvisfrac);
	path->path.startup_cost += leaf->index->tuples * per_row * cpu_tuple_cost;
}

/* Lists each relation's indexes and filters, and adds their cost. */
static void
add_relations(PlannerInfo *root, CustomPath *path, const GxJoinPattern *pattern, List **indexes,
			  List **filters)
{
	double rows = 0;

	for (int i = 0; i < pattern->spec.ntables; i++)
	{
		const GxJoinMember *member = &pattern->members[i];
		List *oids = NIL;
		ListCell *cell;

		rows += member->rel->tuples;
		if (pattern->spec.tables[i].relation < list_length(*indexes))
			continue;
		*filters = lappend_int(*filters, member->filtered ? list_length(path->custom_paths) : -1);
		foreach(cell, member->leaves)
		{
			oids = lappend_oid(oids, ((GxJoinLeaf *) lfirst(cell))->index->indexoid);
			add_leaf(root, path, pattern, i, foreach_current_index(cell));
		}
		*indexes = lappend(*indexes, oids);
	}
	path->path.startup_cost += gx_join_least_cost(rows);
}

static List *
fetched_columns(const GxJoinPattern *pattern)
{
	List *columns = NIL;

	for (int i = 0; i < pattern->spec.ncolumns; i++)
	{
		const GxJoinColumn *column = &pattern->spec.columns[i];
		const Var *var = list_nth(pattern->columns, i);
		List *leaves = OidIsValid(column->type) ? NIL : pattern->members[column->subject].leaves;
		List *numbers = NIL;
		ListCell *cell;

		foreach(cell, leaves)
			numbers = lappend_int(numbers, gx_join_leaf_column(lfirst(cell), var->varattno));
		columns = lappend(columns, numbers);
	}
	return columns;
}

/* Names each vertex after the first column, or the row, that it stands for, and then each table. */
static List *
names_of(PlannerInfo *root, const GxJoinPattern *pattern)
{
	char *names[GX_PATTERN_MAX_VERTICES + GX_JOIN_MAX_TABLES] = {0};
	const GxJoinSpec *spec = &pattern->spec;
	List *list = NIL;

	for (int end = 0; end < 2 * spec->ntables; end++)
	{
		const GxJoinMember *member = &pattern->members[end / 2];
		RangeTblEntry *entry = planner_rt_fetch(member->rel->relid, root);
		char **name = &names[spec->tables[end / 2].vertex[end % 2]];
		AttrNumber column = member->keys[end % 2];

		names[spec->nvertices + end / 2] = entry->eref->aliasname;
		if (spec->tables[end / 2].row_vertex != 0)
			names[spec->tables[end / 2].row_vertex] = entry->eref->aliasname;
		if (*name == NULL)
			*name = column == 0 ? psprintf("#%d", spec->tables[end / 2].vertex[end % 2] + 1)
								: psprintf("%s.%s", entry->eref->aliasname,
										   get_rte_attribute_name(entry, column));
	}
	for (int i = 0; i < spec->nvalues; i++)
	{
		const Var *column = gx_operand_column(list_nth(pattern->values, i));

		names[spec->values[i].vertex] =
			psprintf("%s.%s", names[spec->nvertices + spec->values[i].table],
					 column != NULL ? get_rte_attribute_name(planner_rt_fetch(column->varno, root),
															 column->varattno)
									: psprintf("expr%d", spec->values[i].field + 1));
	}
	for (int i = 0; i < spec->nvertices + spec->ntables; i++)
		list = lappend(list, makeString(names[i]));
	return list;
}

static Const *
pack_spec(const GxJoinSpec *spec)
{
	text *bytes = cstring_to_text_with_len((const char *) spec, sizeof(GxJoinSpec));

	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

Cost
gx_join_least_cost(double rows)
{
	return (CALL_COST + rows * INPUT_ROW_COST) * cpu_tuple_cost;
}

/* Adds the cost of the join itself, and of producing its rows. */
static void
add_join_cost(PlannerInfo *root, Path *path, const GxJoinPattern *pattern, double work,
			  double matches)
{
	Cost joining = (work + matches * pattern->overcount) * PARTIAL_MATCH_COST * cpu_tuple_cost;
	Cost per_match = MATCH_COST * cpu_tuple_cost;
	QualCost checks;

	if (pattern->spec.action != GX_GRAPH_LIST)
	{
		path->rows = pattern->spec.action == GX_GRAPH_COUNT
						 ? 1
						 : ((Path *) linitial(path->parent->pathlist))->rows;
		path->startup_cost += joining;
		path->total_cost = path->startup_cost + path->rows * cpu_tuple_cost;
		return;
	}
	cost_qual_eval(&checks, pattern->checks, root);
	for (int i = 0; i < pattern->spec.ntables; i++)
		per_match += pattern->spec.tables[i].fetched *
					 (FETCH_COST * cpu_tuple_cost + FETCH_MISSES * random_page_cost);
	path->rows = matches;
	path->startup_cost += LISTING_COST * cpu_tuple_cost + checks.startup;

	/* The planner knows nothing of clustering, so it expects too few cycles. Checks drop them late.
	 */
	matches *= pattern->overcount;
	if (pattern->overcount > 1)
		matches = Max(matches, sqrt(matches * work));
	path->total_cost = path->startup_cost + joining + matches * (per_match + checks.per_tuple);
}

CustomPath *
gx_join_path(PlannerInfo *root, RelOptInfo *rel, const GxJoinPattern *pattern, List *aggregates,
			 double work, double matches)
{
	CustomPath *path = gx_scan_path(root, rel, &path_methods);
	List *indexes = NIL;
	List *filters = NIL;
	List *items;

	add_relations(root, path, pattern, &indexes, &filters);
	add_join_cost(root, &path->path, pattern, work, matches);
	items = list_make5(pack_spec(&pattern->spec), indexes, filters, fetched_columns(pattern),
					   names_of(root, pattern));
	items = lappend(items, field_expressions(pattern));
	path->custom_private = list_make4(
		items, list_concat_copy(pattern->columns, aggregates),
		list_concat_copy(pattern->constants, extract_actual_clauses(pattern->checks, false)),
		pattern->having);
	return path;
}
