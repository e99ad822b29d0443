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
#include "utils/selfuncs.h"

#include "plan/join_pattern.h"
#include "plan/scan.h"

/* In units of cpu_tuple_cost, which stands for about 40 ns. */
#define CALL_COST 8000.0	 /* the trip to the engine, with room for it to be cold */
#define LISTING_COST 17000.0 /* further trips for the pieces of a listing */
#define LOOP_COST 200.0		 /* a walk from one outer row of a nested loop */
#define MASK_COST 20000.0	 /* starting a Level-CSR under a filter's mask */
#define WALK_COST 2500.0 /* for each table of a walk, so that a B-tree keeps the smallest joins */

/* The same for each row or match. */
#define INPUT_ROW_COST 0.15	   /* screening, and a share of building the Level-CSR */
#define MASKED_ROW_COST 0.8	   /* building it anew under a mask */
#define UNSURE_ROW_COST 0.3	   /* checking a row on a page that is not all-visible */
#define SELECTED_ROW_COST 0.5  /* putting a row that passed a filter in the mask */
#define NULL_END_COST 4.0	   /* making an edge of a row with a NULL end */
#define VALUED_ROW_COST 3.0	   /* handing the engine a row whose values it compares */
#define RANK_COST 15.0		   /* sorting a compared value that is not its own key */
#define PARTIAL_MATCH_COST 0.1 /* a row of an intermediate result, in the engine */
#define MATCH_COST 2.0		   /* listing a match and making its tuple */
#define REPEAT_COST 0.3		   /* giving the same tuple again */
#define FETCH_COST 16.0		   /* finding and reading one table's row for a match */

/* The share of fetches that must read a page. */
#define FETCH_MISSES 0.01

/* About the most rows that a walk reads before it leaves the query to the engine. */
#define WALK_ROWS 10000

/* The items of a path's custom_private. */
enum
{
	PATH_ITEMS, /* the plan's custom_private */
	PATH_COLUMNS,
	PATH_EXPRESSIONS,
	PATH_QUALS
};

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = gx_scan_plan(path, tlist, list_nth(path->custom_private, PATH_COLUMNS),
									&gx_join_scan_methods);

	scan->scan.plan.qual = list_nth(path->custom_private, PATH_QUALS);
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
	bool valued = false;

	add_column_to_pathtarget(target, column_of(root, leaf->rel, SelfItemPointerAttributeNumber), 0);
	for (int i = 0; i < pattern->spec.nfields; i++)
		valued |= pattern->spec.fields[i].relation == relation;
	*cost += VALUED_ROW_COST * valued;
	for (int end = 0; end < 2 && valued; end++)
		add_column_to_pathtarget(
			target,
			column_of(root, leaf->rel,
					  (AttrNumber) leaf->index->indexkeys[Min(end, leaf->index->nkeycolumns - 1)]),
			0);
	for (int i = 0; i < pattern->spec.nfields; i++)
		if (pattern->spec.fields[i].relation == relation)
		{
			Node *field = list_nth(list_nth(pattern->fields, i), number);
			QualCost computing;

			move_operands(field, target);
			cost_qual_eval_node(&computing, field, root);
			*cost += cpu_tuple_cost > 0 ? computing.per_tuple / cpu_tuple_cost : 0;
			*cost += RANK_COST * OidIsValid(pattern->spec.fields[i].less);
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
	bool masked = pattern->spec.tables[table].masked;
	double per_row =
		NULL_END_COST * gx_join_null_share(root, leaf, pattern->spec.tables[table].null_ends);

	if (gx_join_is_scanned(pattern, table))
	{
		double per_selected = SELECTED_ROW_COST * masked;
		Path *filter =
			filter_path(root, leaf->rel,
						filter_target(root, pattern, pattern->spec.tables[table].relation, leaf,
									  number, &per_selected));

		path->custom_paths = lappend(path->custom_paths, filter);
		path->path.startup_cost +=
			filter->total_cost + (MASK_COST + filter->rows * per_selected) * cpu_tuple_cost;
	}
	per_row += masked ? MASKED_ROW_COST : UNSURE_ROW_COST * (1 - leaf->rel->allvisfrac);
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
		*filters = lappend_int(
			*filters, gx_join_is_scanned(pattern, i) ? list_length(path->custom_paths) : -1);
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

static char *
column_name(const RangeTblEntry *table, const char *column)
{
	return psprintf("%s.%s", table->eref->aliasname, column);
}

/* Names each vertex after the first column that it stands for, then each table and each value. */
static List *
names_of(PlannerInfo *root, const GxJoinPattern *pattern)
{
	char *names[GX_PATTERN_MAX_VERTICES] = {0};
	const GxJoinSpec *spec = &pattern->spec;
	List *list = NIL;

	for (int end = 0; end < 2 * spec->ntables; end++)
	{
		const GxJoinMember *member = &pattern->members[end / 2];
		RangeTblEntry *entry = planner_rt_fetch(member->rel->relid, root);
		int vertex = spec->tables[end / 2].vertex[end % 2];
		AttrNumber column = member->keys[end % 2];

		if (vertex != GX_ANY_VERTEX && names[vertex] == NULL)
			names[vertex] = column == 0 ? psprintf("#%d", vertex + 1)
										: column_name(entry, get_rte_attribute_name(entry, column));
	}
	for (int i = 0; i < spec->nvertices; i++)
		list = lappend(list, makeString(names[i]));
	for (int i = 0; i < spec->ntables; i++)
		list = lappend(
			list,
			makeString(planner_rt_fetch(pattern->members[i].rel->relid, root)->eref->aliasname));
	for (int i = 0; i < spec->nvalues; i++)
	{
		RangeTblEntry *entry =
			planner_rt_fetch(pattern->members[spec->values[i].table].rel->relid, root);
		const Var *column = gx_operand_column(list_nth(pattern->values, i));

		list = lappend(list,
					   makeString(column_name(
						   entry, column != NULL ? get_rte_attribute_name(entry, column->varattno)
												 : psprintf("expr%d", spec->values[i].field + 1))));
	}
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

Cost
gx_join_least_scanning_cost(double rows)
{
	return gx_join_least_cost(rows) + MASK_COST * cpu_tuple_cost;
}

Cost
gx_join_least_walk_cost(int tables)
{
	return WALK_COST * tables * cpu_tuple_cost;
}

/* Whether each edge starts at a bound vertex or at the end of another, and nothing is scanned. */
static bool
is_walk(const GxJoinPattern *pattern)
{
	const GxJoinSpec *spec = &pattern->spec;
	uint64 reached = 0;

	for (int i = 0; i < spec->ntables; i++)
		if (gx_join_is_scanned(pattern, i) ||
			memchr(spec->tables[i].vertex, GX_ANY_VERTEX, 2) != NULL)
			return false;
	for (int i = 0; i < spec->nconstants; i++)
		reached |= (uint64) !spec->constants[i].label << spec->constants[i].subject;
	for (int i = 0; i < spec->ntables * spec->ntables && reached != 0; i++)
	{
		const GxJoinTable *table = &spec->tables[i % spec->ntables];

		if (table->role != GX_ROLE_NOT_EXISTS)
			reached |= (reached >> table->vertex[GX_SOURCE] & 1) << table->vertex[GX_TARGET];
	}
	return spec->action != GX_GRAPH_COUNT_GROUPS && reached + 1 == (uint64) 1 << spec->nvertices;
}

/* What a walk costs in place of a trip to the engine. Its pages are charged as a B-tree's are. */
static Cost
walk_cost(const GxJoinPattern *pattern, double matches)
{
	Cost cost = pattern->parameter != NULL ? LOOP_COST * cpu_tuple_cost
										   : gx_join_least_walk_cost(pattern->spec.ntables);

	if (matches > WALK_ROWS || !is_walk(pattern))
		return INFINITY;
	for (int i = 0; i < pattern->spec.ntables; i++)
	{
		const GxJoinMember *member = &pattern->members[i];

		cost += (list_length(member->leaves) - 1) * random_page_cost;
		if (pattern->spec.tables[i].fetched)
			cost += matches * random_page_cost;
	}
	return cost;
}

/* What it costs to give each of a listing's matches. */
static Cost
match_cost(const GxJoinSpec *spec)
{
	Cost cost = (spec->action == GX_GRAPH_LIST ? MATCH_COST : REPEAT_COST) * cpu_tuple_cost;

	for (int i = 0; i < spec->ntables; i++)
		if (spec->tables[i].fetched)
			cost += FETCH_COST * cpu_tuple_cost + FETCH_MISSES * random_page_cost;
	return cost;
}

/* Adds the cost of the join itself, and of producing its rows. */
static void
add_join_cost(PlannerInfo *root, Path *path, const GxJoinPattern *pattern, double work,
			  double matches)
{
	const GxJoinSpec *spec = &pattern->spec;
	double listed = matches * pattern->overcount;
	Cost joining = (work + listed) * PARTIAL_MATCH_COST * cpu_tuple_cost;
	QualCost checks;

	path->rows = matches;
	if (spec->counted)
		path->rows = spec->ncolumns == 0 ? 1 : ((Path *) linitial(path->parent->pathlist))->rows;
	else
		path->startup_cost += LISTING_COST * cpu_tuple_cost;
	path->startup_cost = Min(path->startup_cost, walk_cost(pattern, listed));
	if (spec->action != GX_GRAPH_LIST)
	{
		if (spec->distinct)
			path->rows = estimate_num_groups(root, pattern->columns, matches, NULL, NULL);
		path->startup_cost += joining;
		path->total_cost = path->startup_cost + path->rows * match_cost(spec);
		return;
	}

	/* The planner knows nothing of clustering, so it expects too few cycles. Checks drop them late.
	 */
	if (pattern->overcount > 1)
		listed = Max(listed, sqrt(listed * work));
	cost_qual_eval(&checks, pattern->checks, root);
	path->startup_cost += checks.startup;
	path->total_cost =
		path->startup_cost + joining + listed * (match_cost(spec) + checks.per_tuple);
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
		pattern->quals);
	return path;
}
