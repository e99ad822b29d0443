/*
 * shard.c
 *	  gpu_arguments, by which a view on a shard takes its search from a WHERE clause.
 *
 * postgres_fdw can send a shard conditions on columns, but no arguments. gpu_arguments() stands
 * for the table of all possible rows, so once each column is equated with a value it is that one
 * row, which the planner puts in its place.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "inverted/plan/operand.h"
#include "inverted/plan/origin.h"
#include "inverted/plan/path.h"
#include "inverted/plan/shard.h"
#include "planner.h"

PG_FUNCTION_INFO_V1(gx_arguments);
PG_FUNCTION_INFO_V1(gx_arguments_support);

/* Runs only if the planner found no value for a column. */
Datum
gx_arguments(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("each column of gpu_arguments() needs a value"),
			errhint("Add a condition such as WHERE query = 'words' to the query on the view."));
	PG_RETURN_VOID();
}

/* Being asked loads the library in time for the planner's hook. */
Datum
gx_arguments_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

static bool
is_column(Node *node, AttrNumber column)
{
	node = gx_strip_relabels(node);
	return IsA(node, Var) && ((Var *) node)->varattno == column;
}

/* What a restriction equates a column with, or NULL. */
static Node *
equated_value(const RelOptInfo *rel, AttrNumber column)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		const OpExpr *clause = (OpExpr *) lfirst_node(RestrictInfo, cell)->clause;

		if (!IsA(clause, OpExpr) || list_length(clause->args) != 2 ||
			!op_mergejoinable(clause->opno, exprType(linitial(clause->args))))
			continue;
		for (int side = 0; side < 2; side++)
			if (is_column(list_nth(clause->args, side), column) &&
				gx_is_scan_constant(list_nth(clause->args, 1 - side)))
				return copyObject(list_nth(clause->args, 1 - side));
	}
	return NULL;
}

void
gx_supply_arguments(const RelOptInfo *rel, const RangeTblEntry *entry)
{
	RangeTblFunction *function = linitial(entry->functions);
	RowExpr *row;

	if (!IsA(function->funcexpr, FuncExpr) ||
		!gx_function_is(((FuncExpr *) function->funcexpr)->funcid, gx_arguments))
		return;
	row = makeNode(RowExpr);
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->colnames = function->funccolnames;
	row->location = -1;
	for (int i = 0; i < function->funccolcount; i++)
	{
		Node *value = equated_value(rel, (AttrNumber) (i + 1));

		if (value != NULL)
			value = coerce_to_target_type(NULL, value, exprType(value),
										  list_nth_oid(function->funccoltypes, i),
										  list_nth_int(function->funccoltypmods, i),
										  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
		if (value == NULL)
			return;
		row->args = lappend(row->args, value);
	}
	function->funcexpr = (Node *) row;
}
